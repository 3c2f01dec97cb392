//! The listeners that an Ingress is on. Its class admits it, whatever their `allowedRoutes` say.

use std::{collections::BTreeSet, sync::Arc};

use super::{class, whole};
use crate::{
    api::{Manifest, Name, Problem, ingress::Ingress, reason},
    ingress::{self, Schemes, Terms},
    model::Hostname,
    resolve::{
        Resolver,
        attachment::Attachments,
        hosts::is_taken,
        listener::{Listener, Protocol},
    },
};

/// None for an Ingress of another controller's class.
pub fn attach(db: &Resolver, manifest: &Manifest<Ingress>) -> Option<Attachments> {
    let (class, terms) = (class::of(db, &manifest.spec)?, whole(db, manifest).terms);
    let hostnames: BTreeSet<&Hostname> = terms.iter().flat_map(|own| &*own.hostnames).collect();
    let (mut listeners, mut absent) = (Vec::new(), Vec::new());
    match &class.lowered {
        Ok(lowered) => {
            let own = ingress::hosts(&manifest.spec).into_iter().filter_map(|host| db.ingress_listeners.get(&host));
            let own = own.flatten().filter(|(gateway, _)| *gateway == lowered.gateway).map(|(_, listener)| listener);
            let all: Vec<Arc<Listener>> = class.listeners.iter().cloned().chain(own).collect();
            let is_on = |terms: &Terms, listener: &Listener| is_on(db, terms, &lowered.gateway, listener);
            let stranded = terms.iter().find(|terms| !all.iter().any(|listener| is_on(terms, listener)));
            absent.extend(stranded.map(|terms| stranded_problem(terms, &lowered.gateway)));
            let used = all.into_iter().filter(|listener| terms.iter().any(|terms| is_on(terms, listener)));
            listeners.extend(used.map(|listener| (lowered.gateway.clone(), listener)));
        }
        Err(problem) => absent.push(Problem {
            reason: reason::UNSERVED,
            pointer: "/spec/ingressClassName".into(),
            message: format!("{} cannot be served: {}", class.key, problem.message).into(),
            ..problem.clone()
        }),
    }
    Some(Attachments {
        age: manifest.age(),
        hostnames: hostnames.into_iter().cloned().collect(),
        parents: Box::default(),
        listeners: listeners.into(),
        meant: Box::default(),
        absent: absent.into(),
    })
}

/// Whether a listener gets any of a rule's requests, or its connections.
pub fn is_on(db: &Resolver, terms: &Terms, gateway: &Name, listener: &Listener) -> bool {
    let fits = match listener.protocol {
        Some(Protocol::Http) => terms.schemes != Schemes::Https,
        Some(Protocol::Https) => terms.schemes != Schemes::Http,
        _ => terms.passes_through,
    };
    let mut names = terms.hostnames.iter().filter_map(|own| own.intersect(&listener.hostname));
    fits && names.any(|name| !is_taken(db, gateway, listener.port.number, &listener.hostname, name))
}

fn stranded_problem(terms: &Terms, gateway: &Name) -> Problem {
    let protocol = if terms.schemes == Schemes::Https { "HTTPS" } else { "HTTP" };
    let message = format!("Gateway {gateway} has no {protocol} listener of its own that gets {}", terms.hostnames[0]);
    let remedy = "give it one without a hostname, and see that no ListenerSet or passthrough has the host";
    Problem::new(reason::UNSERVED, &terms.pointer, message, remedy).warning()
}
