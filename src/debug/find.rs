//! `/debug/routes?url=URL`: the routes that are written for a URL's host and path.
//!
//! Unlike `explain` it minds no port, method or header, and lists routes that fail or are not attached. So a URL from a
//! browser finds its routes behind any load balancer.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::Response,
};
use serde_json::json;

use super::{Server, aside, inspect::each_route, not_ready, pretty, refuse};
use crate::{
    api::Key,
    explain::Request,
    model::{Hostname, Match},
    resolve::Resolver,
};

/// A match of a route that takes the host.
struct Entry {
    /// Of two entries that take a request, the one with the greater rank gets it.
    rank: (usize, [u16; 5]),
    /// None for a route that takes whole connections.
    matcher: Option<Arc<Match>>,
}

/// The most specific come first. A host alone stands for all its paths, and finds no route that takes every host.
pub async fn routes(State(server): State<Server>, Query(query): Query<HashMap<String, String>>) -> Response {
    let url = query.get("url").map_or("", String::as_str);
    let (host, path) = match Request::new("GET", url, &[]) {
        Ok(request) => (request.host, url.contains('/').then_some(request.path)),
        Err(error) => return refuse(StatusCode::BAD_REQUEST, &error.to_string()),
    };
    let is_host_alone = path.is_none();
    let question = move |db: &Resolver, key: &Key| Some((key.to_string(), entries(db, key, &host, is_host_alone)?));
    let Some(routes) = each_route(&server.engine, question).await else { return not_ready() };
    aside(move || {
        let fits = |entry: &&Entry| match (&entry.matcher, &path) {
            (Some(matcher), Some(path)) => matcher.path.takes(path),
            _ => true,
        };
        let best = |entries: &[Entry]| entries.iter().filter(fits).map(|entry| entry.rank).max();
        let mut found: Vec<_> = routes.iter().filter_map(|(id, entries)| Some((Reverse(best(entries)?), id))).collect();
        found.sort();
        pretty(&json!({"routes": found.iter().map(|(_, id)| id).collect::<Vec<_>>()}))
    })
    .await
}

fn entries(db: &Resolver, key: &Key, host: &Hostname, must_be_named: bool) -> Option<Vec<Entry>> {
    let route = db.route(key)?;
    let mut listeners = route.listeners.iter().map(|(_, own)| &own.hostname).filter(|own| own.covers(host)).peekable();
    if listeners.peek().is_none() && !route.listeners.is_empty() {
        return None;
    }
    let listener_names_it = listeners.any(|own| !own.is_any());
    let closeness = |hostnames: &[Hostname], must_be_named: bool| {
        let covering = hostnames.iter().filter(|own| own.covers(host));
        covering.filter(|own| !must_be_named || listener_names_it || !own.is_any()).map(Hostname::specificity).max()
    };
    if !route.rules.streams.is_empty() {
        return Some(vec![Entry { rank: (closeness(&route.hostnames, true)?, [0; 5]), matcher: None }]);
    }
    let mut entries = Vec::new();
    for rule in &route.rules.requests {
        let hostnames = rule.terms.as_ref().map_or(&route.hostnames[..], |terms| &terms.hostnames);
        let Some(closeness) = closeness(hostnames, must_be_named) else { continue };
        for (matcher, precedence) in &rule.matches {
            entries.push(Entry { rank: (closeness, *precedence), matcher: Some(matcher.clone()) });
        }
    }
    Some(entries)
}
