//! Routes that serve plain HTTP by a slip: they attach to all listeners, and so come before the redirect to HTTPS.

use std::sync::Arc;

use crate::{
    api::{Manifest, Problem, route::Route},
    model::{Action, Match, PathMatch},
    resolve::{
        Resolver,
        ids::{RouteRank, VirtualHostId},
        placement::{PlacedMatch, Placement},
    },
};

/// A certificate's issuer asks for this over plain HTTP.
const ACME: &str = "/.well-known/acme-challenge";

/// The matches that send a whole prefix from plain HTTP to HTTPS.
pub fn to_https(placement: &Placement) -> Vec<(VirtualHostId, RouteRank, Arc<PlacedMatch>)> {
    let redirects = |PlacedMatch { route, .. }: &PlacedMatch| {
        let Match { path, method, headers, query } = &*route.matcher;
        let is_whole = matches!(path, PathMatch::Prefix(_)) && method.is_none() && headers.len() + query.len() == 0;
        let is_to_https = matches!(&route.rule.action, Action::Redirect(to) if to.scheme.as_deref() == Some("https"));
        !route.listener.https && is_whole && is_to_https
    };
    if !placement.requests.iter().any(|placed| redirects(placed)) {
        return Vec::new();
    }
    placement.virtual_hosts().into_iter().filter(|(.., placed)| redirects(placed)).collect()
}

/// The warning for the `parentRef` at this position.
pub fn shadowed(db: &Resolver, route: &Manifest<Route>, index: usize) -> Option<Problem> {
    let reference = route.spec.parent_refs.get(index).filter(|own| own.section_name.is_none() && own.port.is_none())?;
    let (parent, attachments) = (reference.key(route.name())?, db.attachments.get(&route.key)?);
    let listeners = || attachments.listeners.iter().filter(|(_, listener)| listener.owner == parent);
    let (gateway, secure) = listeners().find(|(_, listener)| listener.protocol_name() == "HTTPS")?;
    let redirect = db.placements.get(&route.key)?.virtual_hosts().into_iter().find_map(|(host_id, rank, placed)| {
        let (PathMatch::Exact(path) | PathMatch::Prefix(path) | PathMatch::Regex(path)) = &placed.route.matcher.path;
        let is_plain = !host_id.frontend.https && listeners().any(|(_, own)| own.port.number == host_id.frontend.port);
        let forwards = matches!(placed.route.rule.action, Action::Forward(_));
        if host_id.gateway != *gateway || !is_plain || !forwards || is_within(path, ACME) {
            return None;
        }
        host_id.domain.widening().find_map(|domain| {
            let (is_wider, host_id) = (domain != host_id.domain, VirtualHostId { domain, ..host_id.clone() });
            let mut redirects = db.https_redirects.keys(&host_id).into_iter().zip(db.https_redirects.values(&host_id));
            redirects.find_map(|(theirs, redirect)| {
                let covers = matches!(&redirect.route.matcher.path, PathMatch::Prefix(own) if is_within(path, own));
                (covers && (is_wider || rank < theirs) && theirs.route() != route.key).then(|| theirs.route())
            })
        })
    })?;
    let message = format!("the route is served over plain HTTP too, where it comes before the redirect of {redirect}");
    let remedy = format!("write sectionName: {}; if plain HTTP is meant, name that listener too", secure.name);
    Some(Problem::new("RedirectShadowed", &format!("/spec/parentRefs/{index}"), message, remedy).warning())
}

fn is_within(path: &str, prefix: &str) -> bool {
    prefix.is_empty() || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
