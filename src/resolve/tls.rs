//! The certificates of a parent's listeners. Routes read none of this, so a rotation touches no route.

use std::sync::Arc;

use super::{
    Resolver,
    gateway::Parent,
    listener::{Listener, Protocol},
    pem::{NO_AUTHORITIES, NO_CERTIFICATE},
    reference::{fetch, follow},
};
use crate::{
    api::{
        Key, Kind, Manifest, Problem,
        core::Data,
        gateway::{Gateway, ValidationMode},
        reference::ObjectRef,
    },
    model::{ClientValidation, Secret, SecretContent, ServerTls},
};

#[derive(PartialEq)]
pub struct Secured {
    pub parent: Arc<Parent>,
    /// One for each of the parent's listeners.
    pub terminations: Vec<Termination>,
    /// What a Gateway shows to its backends.
    pub client: Option<Result<Arc<Secret>, Problem>>,
}

#[derive(Default, PartialEq)]
pub struct Termination {
    pub tls: Option<ServerTls>,
    /// It should terminate TLS and cannot, so it closes its connections.
    pub broken: bool,
    /// Clients are to be validated, and there is nothing to do it with.
    pub lacks_authorities: bool,
    pub unresolved: Vec<Problem>,
}

impl Secured {
    pub fn listeners(&self) -> impl Iterator<Item = (&Listener, &Termination)> {
        self.parent.listeners.iter().map(Arc::as_ref).zip(&self.terminations)
    }

    pub fn serves_any(&self) -> bool {
        self.listeners().any(|(listener, termination)| listener.is_served() && !termination.broken)
    }

    pub fn client_certificate(&self) -> Option<Arc<Secret>> {
        self.client.clone()?.ok()
    }
}

pub fn secure(db: &Resolver, parent: &Arc<Parent>) -> Option<Secured> {
    let gateway = db.get::<Gateway>(&Kind::Gateway.key(&parent.gateway))?;
    let reference = gateway.spec.tls.backend.client_certificate_ref.as_ref().filter(|_| parent.key == gateway.key);
    let client = reference.map(|reference| {
        let found = certificate(db, &gateway.key, reference, "/spec/tls/backend/clientCertificateRef");
        found.map_err(|problem| problem.because("InvalidClientCertificateRef"))
    });
    let terminations = parent.listeners.iter().map(|listener| terminate(db, &gateway, listener)).collect();
    Some(Secured { parent: parent.clone(), terminations, client })
}

fn terminate(db: &Resolver, gateway: &Manifest<Gateway>, listener: &Listener) -> Termination {
    if !matches!(listener.protocol, Some(Protocol::Https | Protocol::TlsTerminate)) {
        return Termination::default();
    }
    let at = format!("{}/tls/certificateRefs", listener.pointer());
    let (mut certificates, mut unresolved) = (Vec::new(), Vec::new());
    if listener.certificate_refs.is_empty() {
        let remedy = "name a TLS Secret in tls.certificateRefs";
        unresolved.push(Problem::new("InvalidCertificateRef", &at, "the listener has no certificate", remedy));
    }
    for (index, reference) in listener.certificate_refs.iter().enumerate() {
        match certificate(db, &listener.owner, reference, &format!("{at}/{index}")) {
            Ok(secret) if certificates.contains(&secret) => {}
            Ok(secret) => certificates.push(secret),
            Err(problem) => unresolved.push(problem.because("InvalidCertificateRef")),
        }
    }
    let clients = validate_clients(db, gateway, listener, &mut unresolved);
    let lacks_authorities = matches!(clients, Some(None));
    let broken = certificates.is_empty() || lacks_authorities;
    let tls = (!broken).then(|| ServerTls { certificates, clients: clients.flatten() });
    Termination { tls, broken, lacks_authorities, unresolved }
}

/// `None` if the Gateway asks for no validation on this listener, and `Some(None)` if it cannot be done.
fn validate_clients(
    db: &Resolver,
    gateway: &Manifest<Gateway>,
    listener: &Listener,
    unresolved: &mut Vec<Problem>,
) -> Option<Option<ClientValidation>> {
    let (frontend, port) = (&gateway.spec.tls.frontend, listener.port.number);
    let (at, tls) = match frontend.per_port.iter().position(|own| own.port == port) {
        Some(index) => (format!("perPort/{index}/tls"), &frontend.per_port[index].tls),
        None => ("default".into(), &frontend.default),
    };
    let validation = tls.validation.as_ref().filter(|_| listener.protocol == Some(Protocol::Https))?;
    let at = format!("/spec/tls/frontend/{at}/validation/caCertificateRefs");
    let (pem, problems) = authorities(db, &gateway.key, &validation.ca_certificate_refs, &at);
    unresolved.extend(problems.into_iter().map(|problem| match problem.reason {
        "InvalidKind" => problem.because("InvalidCACertificateKind"),
        _ => problem,
    }));
    Some(pem.map(|pem| {
        let (name, origins) = (format!("authorities/{port}").into(), vec![gateway.key.to_string().into()]);
        let authorities = Arc::new(Secret { name, content: SecretContent::Authorities(pem), origins });
        ClientValidation { authorities, enforced: validation.mode == ValidationMode::AllowValidOnly }
    }))
}

fn certificate(db: &Resolver, from: &Key, reference: &ObjectRef, at: &str) -> Result<Arc<Secret>, Problem> {
    let key = follow(db, from, reference, &[Kind::Secret], at)?;
    fetch::<Data>(db, &key, at)?;
    db.pems.get(&key).map_or(Err(NO_CERTIFICATE), |contents| contents.certificate.clone()).map_err(|why| {
        Problem::invalid(at, format!("{key} {why}"), "store a certificate chain in tls.crt and its key in tls.key")
    })
}

/// The CA certificates of those references that are good, if any is, and what is wrong with the others.
pub fn authorities(db: &Resolver, from: &Key, references: &[ObjectRef], at: &str) -> (Option<Arc<str>>, Vec<Problem>) {
    let (mut bundle, mut problems) = (String::new(), Vec::new());
    for (index, reference) in references.iter().enumerate() {
        let at = format!("{at}/{index}");
        let read = |key: Key| {
            fetch::<Data>(db, &key, &at)?;
            let pem = db.pems.get(&key).map_or(Err(NO_AUTHORITIES), |contents| contents.authorities.clone());
            pem.map_err(|why| Problem::invalid(&at, format!("{key} {why}"), "store the CA's certificate in ca.crt"))
        };
        let key = follow(db, from, reference, &[Kind::ConfigMap, Kind::Secret], &at);
        match key.and_then(|key| read(key).map_err(|problem| problem.because("InvalidCACertificateRef"))) {
            Ok(pem) => bundle.push_str(&pem),
            Err(problem) => problems.push(problem),
        }
    }
    ((!bundle.is_empty()).then(|| bundle.into()), problems)
}
