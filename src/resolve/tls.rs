//! The certificates of a parent's listeners. Routes read none of this, so a rotation touches no route.

use std::sync::Arc;

use super::{
    Resolver,
    certificates::{InUse, Phase},
    gateway::Parent,
    listener::{Listener, Protocol},
    pem::{KeyPair, NO_AUTHORITIES, NO_CERTIFICATE, UNREADABLE},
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
    pub client: Option<Presented>,
    pub client_unresolved: Vec<Problem>,
}

/// The key pair that a reference leads to.
#[derive(PartialEq)]
pub struct Presented {
    pub key: Key,
    /// The reference's pointer.
    pub at: String,
    pub pair: Arc<KeyPair>,
    pub phase: Phase,
}

#[derive(Default, PartialEq)]
pub struct Termination {
    pub clients: Option<ClientValidation>,
    pub presented: Vec<Presented>,
    /// It should terminate TLS and cannot, so it closes its connections.
    pub broken: bool,
    /// Clients are to be validated, and there is nothing to do it with.
    pub lacks_authorities: bool,
    pub unresolved: Vec<Problem>,
}

impl Termination {
    /// With an Ingress's certificate, if there is one, and what else validates clients. None where it must close: two
    /// sets of authorities cannot both hold.
    pub fn server(&self, own: Option<&Arc<Secret>>, others: &[&Option<ClientValidation>]) -> Option<ServerTls> {
        let usual = || self.presented.iter().map(|own| own.pair.secret.clone()).collect();
        let certificates: Vec<_> = own.map_or_else(usual, |own| vec![own.clone()]);
        let clients = match (&self.clients, others) {
            (clients, []) => clients.clone(),
            (None, [only]) => Some((*only).clone()?),
            _ => return None,
        };
        (!certificates.is_empty() && !self.lacks_authorities).then_some(ServerTls { certificates, clients })
    }
}

impl Secured {
    pub fn listeners(&self) -> impl Iterator<Item = (&Listener, &Termination)> {
        self.parent.listeners.iter().map(Arc::as_ref).zip(&self.terminations)
    }

    pub fn serves_any(&self) -> bool {
        self.listeners().any(|(listener, termination)| listener.is_served() && !termination.broken)
    }

    pub fn client_certificate(&self) -> Option<Arc<Secret>> {
        Some(self.client.as_ref()?.pair.secret.clone())
    }
}

pub fn secure(db: &Resolver, parent: &Arc<Parent>) -> Option<Secured> {
    let gateway = db.get::<Gateway>(&Kind::Gateway.key(&parent.gateway))?;
    let reference = gateway.spec.tls.backend.client_certificate_ref.as_ref().filter(|_| parent.key == gateway.key);
    let at = "/spec/tls/backend/clientCertificateRef";
    let (client, problem) = reference.map(|own| certificate(db, &gateway.key, own, at)).unwrap_or_default();
    let client_unresolved = Vec::from_iter(problem.map(|problem| problem.because("InvalidClientCertificateRef")));
    let terminations = parent.listeners.iter().map(|listener| terminate(db, &gateway, listener)).collect();
    Some(Secured { parent: parent.clone(), terminations, client, client_unresolved })
}

/// Also true of an HTTPS listener that is closed, since that has its own report.
pub fn validates_clients(db: &Resolver, listener: &Listener) -> bool {
    if listener.is_for_ingress {
        return true;
    }
    let Some(secured) = db.secured.get(&listener.owner) else { return false };
    let mut own = secured.listeners().filter(|(own, _)| own.name == listener.name);
    own.any(|(_, own)| own.broken || own.clients.is_some())
}

fn terminate(db: &Resolver, gateway: &Manifest<Gateway>, listener: &Listener) -> Termination {
    if !matches!(listener.protocol, Some(Protocol::Https | Protocol::TlsTerminate)) {
        return Termination::default();
    }
    let at = format!("{}/tls/certificateRefs", listener.pointer());
    let (mut presented, mut unresolved) = (Vec::<Presented>::new(), Vec::new());
    if listener.certificate_refs.is_empty() {
        let remedy = "name a TLS Secret in tls.certificateRefs";
        unresolved.push(Problem::new("InvalidCertificateRef", &at, "the listener has no certificate", remedy));
    }
    for (index, reference) in listener.certificate_refs.iter().enumerate() {
        let (found, problem) = certificate(db, &listener.owner, reference, &format!("{at}/{index}"));
        presented.extend(found.filter(|found| presented.iter().all(|other| other.key != found.key)));
        unresolved.extend(problem.map(|problem| problem.because("InvalidCertificateRef")));
    }
    let clients = validate_clients(db, gateway, listener, &mut unresolved);
    let lacks_authorities = matches!(clients, Some(None));
    let broken = presented.is_empty() || lacks_authorities;
    Termination { clients: clients.flatten(), presented, broken, lacks_authorities, unresolved }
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
        let (name, origins) = (format!("authorities/{port}").into(), vec![gateway.key.clone()]);
        let authorities = Arc::new(Secret { name, content: SecretContent::Authorities(pem), origins });
        let enforced = validation.mode == ValidationMode::AllowValidOnly;
        ClientValidation { authorities, enforced, required: enforced }
    }))
}

/// Gives both where the last good key pair stands in for a bad one.
pub fn certificate(db: &Resolver, from: &Key, reference: &ObjectRef, at: &str) -> (Option<Presented>, Option<Problem>) {
    let found = follow(db, from, reference, &[Kind::Secret], at).and_then(|key| fetch::<Data>(db, &key, at));
    let key = match found {
        Ok(secret) => secret.key.clone(),
        Err(problem) => return (None, Some(problem)),
    };
    let problem = |why: &str, outcome: &str| {
        let remedy = match why {
            UNREADABLE => "let that user read the certificate and its key, and enter the folders that lead to them",
            _ => "store a valid certificate chain in tls.crt and its key in tls.key",
        };
        Some(Problem::invalid(at, format!("{key} {why}{outcome}"), remedy))
    };
    let Some(used) = db.certificates.get(&key) else { return (None, problem(NO_CERTIFICATE, "")) };
    let problem = match &used.pair {
        InUse::Own(_) => None,
        InUse::LastGood(last, why) => {
            problem(why, &format!(", so its last good certificate is served until {}, or a restart", last.not_after))
        }
        InUse::Nothing(why) => problem(why, ""),
    };
    (used.pair.get().map(|pair| Presented { key, at: at.into(), pair: pair.clone(), phase: used.phase }), problem)
}

/// The CA certificates of those references that have any, and what is wrong with the references.
pub fn authorities(db: &Resolver, from: &Key, references: &[ObjectRef], at: &str) -> (Option<Arc<str>>, Vec<Problem>) {
    let (mut bundle, mut problems) = (String::new(), Vec::new());
    for (index, reference) in references.iter().enumerate() {
        let at = format!("{at}/{index}");
        let key = follow(db, from, reference, &[Kind::ConfigMap, Kind::Secret], &at);
        let add = |key| add_authorities(db, &key, &at, &mut bundle).map_err(|it| it.because("InvalidCACertificateRef"));
        problems.extend(key.and_then(add).err());
    }
    ((!bundle.is_empty()).then(|| bundle.into()), problems)
}

/// Adds the last good ones even though it fails.
fn add_authorities(db: &Resolver, key: &Key, at: &str, bundle: &mut String) -> Result<(), Problem> {
    fetch::<Data>(db, key, at)?;
    let problem = |why: &str| Problem::invalid(at, format!("{key} {why}"), "store the CA's certificate in ca.crt");
    let used = db.certificates.get(key).ok_or_else(|| problem(NO_AUTHORITIES))?;
    bundle.extend(used.authorities.get().map(|own| &*own.pem));
    match &used.authorities {
        InUse::Own(_) => Ok(()),
        InUse::LastGood(_, why) => Err(problem(&format!("{why}, so its last good authorities are still trusted"))),
        InUse::Nothing(why) => Err(problem(why)),
    }
}
