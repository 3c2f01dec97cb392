//! Matches of HTTPRoutes and GRPCRoutes, host by host.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::identity::{Identity, cite, identity};
use super::{
    Class, Finding, Side,
    cover::Host,
    forwards,
    guards::{self, Former},
};
use crate::{
    api::{Name, Port},
    feature::{self, Differences, OnInvalid},
    model::{Action, Frontend, Hostname, Route},
    resolve::{PlacedMatch, VirtualHostId},
};

/// A hostname on a port of a Gateway.
type Place = (Name, Frontend, Hostname);

/// What one side has at a place.
struct Standing {
    host: Host,
    /// The matches that are written for this hostname, rather than for a wider one.
    own: HashMap<Identity, Arc<PlacedMatch>>,
}

pub fn findings(old: Side, new: Side) -> Vec<Finding> {
    let virtual_hosts = [old, new].map(|side| side.translator.inspect(|db| db.virtual_hosts.groups()));
    let places: BTreeSet<Place> =
        virtual_hosts.into_iter().flatten().map(|own| (own.gateway, own.frontend, own.domain)).collect();
    let mut findings = Vec::new();
    let mut arrivals: Vec<(&Place, Arc<PlacedMatch>)> = Vec::new();
    let (mut former, mut remaining) = (HashMap::<Identity, Vec<Arc<PlacedMatch>>>::new(), HashSet::new());
    for place in &places {
        let (before, after) = (Standing::of(old, place), Standing::of(new, place));
        let mut report =
            |class, side, placed: &PlacedMatch, detail| findings.push(finding(class, side, place, placed, detail));
        for (_, placed) in before.own.iter().filter(|(id, _)| !after.own.contains_key(id)) {
            let heir = after.host.winner(&[&placed.route]);
            let heir = heir.map_or("no rule".into(), |heir| heir.claim.rank.route().to_string());
            report(Class::Removed, old, placed, format!("{heir} takes its requests"));
        }
        for (id, placed) in &after.own {
            let previous = before.own.get(id);
            match previous.map(|previous| differences(&previous.route, &placed.route)) {
                None => report(Class::Added, new, placed, action(&placed.route)),
                Some(differences) if differences.is_empty() => {}
                Some(differences) => report(Class::Changed, new, placed, differences.join("; ")),
            }
            if let Some(by) = after.shadow(placed).filter(|_| previous.is_none_or(|old| before.shadow(old).is_none())) {
                report(Class::Shadowed, new, placed, format!("{} takes all its requests", cite(by)));
            }
        }
        for (placed, detail) in guards::bypasses([old, new], &before.host, &after.host) {
            report(Class::Unprotected, new, placed, detail);
        }
        let arrived = after.own.iter().filter(|(id, _)| !before.own.contains_key(*id));
        arrivals.extend(arrived.map(|(_, placed)| (place, placed.clone())));
        remaining.extend(after.own.into_keys());
        for (id, placed) in before.own {
            former.entry(id).or_default().push(placed);
        }
    }
    let former = Former::new(former, &remaining);
    for (place, placed) in arrivals {
        findings.extend(
            former.loss_of([old, new], &placed).map(|detail| finding(Class::Unprotected, new, place, &placed, detail)),
        );
    }
    findings
}

impl Standing {
    fn of(side: Side, (gateway, frontend, domain): &Place) -> Self {
        let (routes, own) = side.translator.inspect(|db| {
            let Some(listener) = db.listener_for(gateway, Port::tcp(frontend.port), domain) else {
                return Default::default();
            };
            let listener = listener.hostname.clone();
            let host_id =
                VirtualHostId { gateway: gateway.clone(), frontend: *frontend, listener, domain: domain.clone() };
            (db.routes_for(gateway, *frontend, &host_id.listener, domain), db.virtual_hosts.values(&host_id))
        });
        // Of a route's equal matches the first counts, and a map keeps the last.
        Self { host: Host::new(routes), own: own.into_iter().rev().map(|own| (identity(&own), own)).collect() }
    }

    fn shadow(&self, placed: &PlacedMatch) -> Option<&Arc<PlacedMatch>> {
        self.host.winner(&[&placed.route]).filter(|winner| identity(winner) != identity(placed))
    }
}

fn finding(
    class: Class,
    side: Side,
    (gateway, frontend, domain): &Place,
    placed: &PlacedMatch,
    detail: String,
) -> Finding {
    let (route, (rule, index)) = (placed.claim.rank.route(), placed.claim.rank.rule);
    let pointer = format!("/spec/rules/{rule}/matches/{index}");
    Finding {
        gateway: gateway.to_string(),
        r#match: Some(placed.route.matcher.to_string()),
        hosts: vec![format!("{domain}:{}", frontend.port)],
        ..Finding::at(class, side, &route, &pointer, detail)
    }
}

fn action(route: &Route) -> String {
    match &route.rule.action {
        Action::Forward(backends) => forwards(backends.iter().map(|own| (own.weight, &own.target))),
        Action::Redirect(_) => "redirects".into(),
        Action::Respond(response) => format!("answers {} itself", response.status),
        Action::Fail(why) => format!("answers 500, since {why}"),
    }
}

fn differences(old: &Route, new: &Route) -> Vec<String> {
    let (was, is) = (action(old), action(new));
    let own = [
        ("action", was == is && old.rule.action != new.rule.action),
        ("filters", old.rule.filters != new.rule.filters),
    ];
    let own = own.into_iter().filter(|(_, differs)| *differs).map(|(field, _)| field.to_owned());
    let Differences { changed, weakened } = feature::differences(&old.policies.settings, &new.policies.settings);
    let policies = changed.iter().map(|field| {
        let is_looser = weakened.contains(field) && field.on_invalid == OnInvalid::Skip;
        format!("{}{}", field.name, if is_looser { " (looser)" } else { "" })
    });
    let fields: Vec<_> = own.chain(policies).collect();
    let action = (was != is).then(|| format!("{is} (before: {was})"));
    action.into_iter().chain((!fields.is_empty()).then(|| format!("differs in {}", fields.join(", ")))).collect()
}
