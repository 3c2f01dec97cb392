//! AuthPolicies above a TLSRoute, TCPRoute or UDPRoute, where a client is known only by its address.
//!
//! A policy that targets such a route or its listener by name must apply whole, or it closes them. One on the whole
//! Gateway or ListenerSet binds them with its rules by address, and is told what else of it does not.

use super::{
    Policy,
    precedence::{Attached, decide, named, on_listeners},
};
use crate::{
    api::{Key, Kind, Name},
    feature::{Authorization, Objection},
    ingress::Terms,
    model::Admitted,
    resolve::{Resolver, listener::Listener, status::Note},
};

pub fn admitted(
    db: &Resolver,
    gateway: &Name,
    listener: &Listener,
    (route, terms): (&Key, Option<&Terms>),
    notes: &mut Vec<(Key, Note)>,
) -> Admitted {
    let mut levels = on_listeners(db, Kind::AuthPolicy, gateway, &[listener]);
    levels.push(named(db, Kind::AuthPolicy, terms.map_or(&[], |terms| &terms.policies)));
    let on_route = db.attached_policies.values(&(Kind::AuthPolicy, route.clone()));
    // An annotation must be no way out from under the guards of a listener that carries requests.
    let is_binding = |attached: &&Attached| attached.section.is_some() || listener.is_for_ingress;
    let by_name = levels.iter().flatten().filter(is_binding).chain(&on_route);
    let mut is_closed = false;
    for Attached { policy, closes, .. } in by_name {
        let fields = unenforceable(policy);
        is_closed |= *closes || !fields.is_empty();
        let objection = Objection::Closes(format!("the listener {} carries no requests", listener.name));
        let note = |field| Note::Objects { gateway: gateway.clone(), field, objection: objection.clone() };
        notes.extend(fields.into_iter().map(|field| (policy.key.clone(), note(field))));
    }
    for Attached { policy, closes, .. } in levels.iter().flatten().filter(|attached| !is_binding(attached)) {
        is_closed |= *closes && judges_connections(policy);
        let note = |field| Note::Inapplicable { gateway: gateway.clone(), field, listener: listener.name.clone() };
        notes.extend(unenforceable(policy).into_iter().map(|field| (policy.key.clone(), note(field))));
    }
    if is_closed {
        return Admitted::Only([].into());
    }
    levels.push(on_route);
    levels.iter_mut().for_each(|level| level.retain(|attached| judges_connections(&attached.policy)));
    Authorization::admitted(decide(&levels).settings().all())
}

/// The fields that need a request to look at.
fn unenforceable(policy: &Policy) -> Vec<&'static str> {
    policy.fields.iter().filter(|own| own.guard.judges_requests).map(|own| own.field.name).collect()
}

/// A policy that cannot be read at all may have had such rules.
fn judges_connections(policy: &Policy) -> bool {
    policy.fields.is_empty() || policy.fields.iter().any(|own| own.guard.judges_connections)
}
