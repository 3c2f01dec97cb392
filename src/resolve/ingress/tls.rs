//! What Ingresses ask of TLS on their Gateway's HTTPS port.
//!
//! A certificate adds a filter chain to the listener that has its name, and so serves that listener's routes too. A name
//! whose clients are validated, or whose connections are passed through, gets a copy of that listener to itself. Policies
//! know the copy as they know the original. No route is on the copy, so a name that a route has gets none, and the paths
//! that need it are closed.

use std::sync::Arc;

use super::{Host, class};
use crate::{
    api::{Key, Kind, Name, Object, Port, Problem, ingress::Ingress, reason, reference::ObjectRef, route::Route},
    ingress::{Handshake, NGINX, Terms, Tls, pointer},
    model::{ClientValidation, Hostname, Secret, SecretContent},
    resolve::{
        Resolver, attachment,
        listener::{Listener, Protocol},
        status, tls,
    },
};

/// One name's certificate and clients. Routes read none of this.
#[derive(PartialEq)]
pub struct Secured {
    pub gateway: Name,
    pub port: Port,
    pub name: Hostname,
    /// Without one, it has its listener's.
    pub certificate: Option<Arc<Secret>>,
    /// `Some(None)` where clients are to be validated, and there is nothing to do it with.
    pub clients: Option<Option<ClientValidation>>,
    /// Each with its Ingress.
    pub problems: Vec<(Name, Problem)>,
}

pub fn listeners(db: &Resolver, host: &Host) -> Option<Vec<(Name, Arc<Listener>)>> {
    let copies = host.tls.iter().filter_map(|(gateway, tls)| {
        let (ingress, handshake) = tls.handshake.as_ref()?;
        let original = original(db, ingress, &tls.name)?;
        let is_free = |other: &Arc<Listener>| other.port != original.port || other.hostname != tls.name;
        db.gateways.get(&Kind::Gateway.key(gateway))?.listening().all(is_free).then_some(())?;
        rival(db, &original, &tls.name).is_none().then_some(())?;
        let protocol =
            Some(if *handshake == Handshake::Passthrough { Protocol::TlsPassthrough } else { Protocol::Https });
        let copy =
            Listener { hostname: tls.name.clone(), protocol, is_for_ingress: true, ..Listener::clone(&original) };
        Some((gateway.clone(), Arc::new(copy)))
    });
    Some(copies.collect::<Vec<_>>()).filter(|all| !all.is_empty())
}

/// Each hostname that is written on a route of requests, with the route.
pub fn route_hosts(object: &Object) -> Vec<(Hostname, Key, ())> {
    match object {
        Object::Route(route) if matches!(route.key.kind, Kind::HttpRoute | Kind::GrpcRoute) => {
            route.spec.hostnames.iter().map(|name| (Hostname::new(Some(name)), route.key.clone(), ())).collect()
        }
        _ => Vec::new(),
    }
}

/// Why a name must stay with its listener, and the remedy.
fn rival(db: &Resolver, listener: &Listener, name: &Hostname) -> Option<(String, &'static str)> {
    if name.is_wildcard() {
        return Some(("it is a wildcard, and may cover the hosts of others".into(), "list the aliases one by one"));
    }
    let is_on_listener = |key: &Key| {
        let attachments = db.get::<Route>(key).and_then(|route| attachment::attach(db, &route));
        attachments.is_some_and(|all| all.listeners.iter().any(|(_, own)| **own == *listener))
    };
    let route = db.route_hosts.keys(name).into_iter().find(is_on_listener)?;
    Some((format!("{route} has that host"), "give one of them another host, or convert all Ingresses of the host"))
}

/// For each Ingress whose paths a rival closes.
fn displaced(db: &Resolver, host: &Host, listener: &Listener, tls: &Tls) -> Vec<(Name, Problem)> {
    let Some((asking, handshake)) = &tls.handshake else { return Vec::new() };
    let Some((why, remedy)) = rival(db, listener, &tls.name) else { return Vec::new() };
    let annotation = handshake.annotation();
    let message = format!("HTTPS requests for {} get 500, for {annotation} cannot apply to it: {why}", tls.name);
    let needs_it = |terms: &Terms| terms.needs_own_listener && terms.hostnames.contains(&tls.name);
    let closed = host.shares.iter().filter(|share| share.rules.iter().any(|(_, terms)| needs_it(terms)));
    let problem = |ingress: &Name| {
        let at = if ingress == asking { pointer(&format!("{NGINX}{annotation}")) } else { "/spec/rules".into() };
        (ingress.clone(), Problem::new(reason::CLOSED, &at, message.as_str(), remedy))
    };
    closed.map(|share| problem(&share.ingress)).collect()
}

/// The most specific HTTPS listener of an Ingress's class that takes a name.
fn original(db: &Resolver, ingress: &Name, name: &Hostname) -> Option<Arc<Listener>> {
    let class = class::of(db, &db.get::<Ingress>(&Kind::Ingress.key(ingress))?.spec)?;
    let secure = class.listeners.iter().filter(|own| own.protocol == Some(Protocol::Https) && own.is_served());
    secure.filter(|own| own.hostname.covers(name)).max_by_key(|own| own.hostname.specificity()).cloned()
}

pub fn secure(db: &Resolver, host: &Host) -> Option<Vec<Arc<Secured>>> {
    let secured = host.tls.iter().filter(|(_, tls)| !tls.name.is_any()).filter_map(|(gateway, tls)| {
        let asking =
            tls.handshake.iter().map(|(ingress, _)| ingress).chain(tls.certificates.iter().map(|own| &own.ingress));
        let listener = original(db, asking.into_iter().next()?, &tls.name)?;
        let (port, mut problems) = (listener.port, displaced(db, host, &listener, tls));
        let (certificate, clients) = match &tls.handshake {
            Some((_, Handshake::Passthrough)) if problems.is_empty() => (None, None),
            _ => (certificate(db, tls, &mut problems), clients(db, tls, &mut problems)),
        };
        Some(Arc::new(Secured {
            gateway: gateway.clone(),
            port,
            name: tls.name.clone(),
            certificate,
            clients,
            problems,
        }))
    });
    Some(secured.collect::<Box<[_]>>().into_vec()).filter(|all| !all.is_empty())
}

fn certificate(db: &Resolver, tls: &Tls, problems: &mut Vec<(Name, Problem)>) -> Option<Arc<Secret>> {
    let mut astray = None;
    for wanted in &tls.certificates {
        let (from, at) = (Kind::Ingress.key(&wanted.ingress), format!("/spec/tls/{}/secretName", wanted.index));
        let (found, problem) = tls::certificate(db, &from, &reference(&Kind::Secret.key(&wanted.secret)), &at);
        let is_good = found.as_ref().is_some_and(|found| status::covers(found, &tls.name));
        if is_good || wanted.is_meant {
            let faults = found.iter().flat_map(|found| status::faults(found, &tls.name));
            // An issuer makes the Secret after the Ingress, and until then the default certificate is served.
            let unusable = problem.map(|problem| if problem.missing { problem.warning() } else { problem });
            problems.extend(faults.chain(unusable).map(|problem| (wanted.ingress.clone(), problem)));
        }
        let secret = found.map(|found| found.pair.secret.clone());
        if is_good {
            return secret;
        }
        astray = astray.or(secret.filter(|_| wanted.is_meant));
    }
    let listener = tls.certificates.first().and_then(|first| original(db, &first.ingress, &tls.name));
    let default = listener.and_then(|listener| Some((db.secured.get(&listener.owner)?, listener.index)));
    let is_covered = default
        .is_some_and(|(own, index)| own.terminations[index].presented.iter().any(|own| status::covers(own, &tls.name)));
    astray.filter(|_| !is_covered)
}

fn clients(db: &Resolver, tls: &Tls, problems: &mut Vec<(Name, Problem)>) -> Option<Option<ClientValidation>> {
    let Some((ingress, Handshake::Clients(clients))) = &tls.handshake else { return None };
    let (from, at) = (Kind::Ingress.key(ingress), pointer(&format!("{NGINX}auth-tls-secret")));
    let secret = Kind::Secret.key(&clients.authorities);
    let (mut pem, mut faults) = tls::authorities(db, &from, &[reference(&secret)], &at);
    if pem.is_some() && db.get::<crate::api::core::Data>(&secret).is_some_and(|own| own.spec.0.contains_key("ca.crl")) {
        pem = None;
        faults.push(Problem::invalid(&at, format!("{secret} has a ca.crl, which Chancery cannot apply"), "remove it"));
    }
    let closed =
        |problem| (ingress.clone(), Problem { reason: reason::CLOSED, pointer: at.as_str().into(), ..problem });
    problems.extend(faults.into_iter().map(closed));
    Some(pem.map(|pem| {
        let name = format!("authorities/{}", clients.authorities).into();
        let authorities = Arc::new(Secret { name, content: SecretContent::Authorities(pem), origins: vec![secret] });
        ClientValidation { authorities, enforced: true, required: !clients.is_optional }
    }))
}

fn reference(Key { kind, name }: &Key) -> ObjectRef {
    let namespace = Some((*name.namespace).into());
    ObjectRef { group: None, kind: Some(kind.name().into()), name: (*name.name).into(), namespace }
}
