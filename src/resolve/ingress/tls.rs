//! What Ingresses ask of TLS on their Gateway's HTTPS port.
//!
//! A certificate adds a filter chain to the listener that has its name, and so serves that listener's routes too. A name
//! whose clients are validated, or whose connections are passed through, gets a copy of that listener to itself. Policies
//! know the copy as they know the original.

use std::sync::Arc;

use super::{Host, class};
use crate::{
    api::{Key, Kind, Name, Port, Problem, ingress::Ingress, reason, reference::ObjectRef},
    ingress::{Handshake, NGINX, Tls, pointer},
    model::{ClientValidation, Hostname, Secret, SecretContent},
    resolve::{
        Resolver,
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
        let protocol =
            Some(if *handshake == Handshake::Passthrough { Protocol::TlsPassthrough } else { Protocol::Https });
        let copy =
            Listener { hostname: tls.name.clone(), protocol, is_for_ingress: true, ..Listener::clone(&original) };
        Some((gateway.clone(), Arc::new(copy)))
    });
    Some(copies.collect::<Vec<_>>()).filter(|all| !all.is_empty())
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
        let (port, mut problems) = (original(db, asking.into_iter().next()?, &tls.name)?.port, Vec::new());
        let (certificate, clients) = match &tls.handshake {
            Some((_, Handshake::Passthrough)) => (None, None),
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
