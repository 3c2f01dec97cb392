//! The headers that a backend takes on trust because some policy vouches for them.
//!
//! A backend cannot tell which rule a request came by, so every rule that leads to it removes a client's own copies.

use std::{collections::BTreeSet, sync::Arc};

use super::precedence::{on_listeners, on_object};
use crate::{
    api::{Key, Kind, text},
    resolve::{
        Resolver, lost,
        rules::{ResolvedRule, Rules},
    },
};

const VOUCHING: [Kind; 2] = [Kind::AuthPolicy, Kind::TrafficPolicy];
/// These carry a client's own credentials, which a backend checks for itself.
const CREDENTIALS: [&str; 2] = ["authorization", "cookie"];

/// Each backend of a route, with each header that a policy above its rule vouches for. Neither a broken policy nor a
/// route that is not served takes that back.
pub fn vouches(db: &Resolver, route: &Key, rules: &Rules) -> Option<Vec<(Key, Arc<str>)>> {
    let attachments = db.attachments.get(route)?;
    let listeners = attachments.listeners.iter();
    let inherited = listeners
        .flat_map(|(gateway, listener)| VOUCHING.iter().flat_map(|kind| on_listeners(db, *kind, gateway, &[listener])));
    let astray = lost::quarantine(db, route).and_then(|own| db.policies.get(&own.policy));
    let inherited: Vec<_> = inherited.flatten().map(|attached| attached.policy).chain(astray).collect();
    let mut vouches = Vec::new();
    for rule in &rules.requests {
        let targeting =
            VOUCHING.iter().flat_map(|kind| on_object(db, *kind, route, rule.section.as_deref().as_slice()));
        let named = rule.auth_policies.iter().chain(rule.made_policies()).filter_map(|key| db.policies.get(key));
        let own = targeting.into_iter().flatten().map(|attached| attached.policy).chain(named);
        let policies: Vec<_> = own.chain(inherited.iter().cloned()).collect();
        let of_policies = policies.iter().flat_map(|policy| &policy.fields).flat_map(|own| &own.guard.vouches);
        for header in usable(of_policies.chain(rule.external_auth.iter().flat_map(|own| &own.vouches))) {
            vouches.extend(rule.backends.iter().map(|backend| (backend.clone(), header.clone())));
        }
    }
    vouches.sort();
    vouches.dedup();
    (!vouches.is_empty()).then_some(vouches)
}

/// The headers that any backend of the rule takes on trust.
pub fn vouched(db: &Resolver, rule: &ResolvedRule) -> Arc<[Arc<str>]> {
    let headers: BTreeSet<_> = rule.backends.iter().flat_map(|backend| db.vouched.keys(backend)).collect();
    if headers.is_empty() { Arc::default() } else { headers.into_iter().collect() }
}

fn usable<'a>(names: impl Iterator<Item = &'a String>) -> impl Iterator<Item = Arc<str>> {
    let names = names.map(|name| name.to_ascii_lowercase());
    let usable = names.filter(|name| text::modified_header(name, "").is_ok());
    usable.filter(|name| !CREDENTIALS.contains(&name.as_str())).map(Arc::from)
}
