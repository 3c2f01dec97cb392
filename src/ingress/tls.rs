//! How a host's TLS connections are taken: its certificate, its clients' certificates, or passthrough.

use serde_json::{Value, json};

use super::{
    annotations::{Annotations, reference},
    is_for,
};
use crate::{
    api::{Manifest, Name, ingress::Ingress},
    model::Hostname,
};

#[derive(Clone, PartialEq)]
pub struct Tls {
    pub name: Hostname,
    /// The first that covers the name is served, and else the Gateway's own.
    pub certificates: Vec<Certificate>,
    /// With the Ingress that asks for it. Such a name needs a listener of its own.
    pub handshake: Option<(Name, Handshake)>,
}

#[derive(Clone, PartialEq)]
pub struct Certificate {
    pub ingress: Name,
    /// Its position in `spec.tls`.
    pub index: usize,
    pub secret: Name,
    /// Whether the entry names the host, or no host. It is then served even if it does not cover the name.
    pub is_meant: bool,
}

#[derive(Clone, PartialEq)]
pub enum Handshake {
    Clients(Clients),
    Passthrough,
}

#[derive(Clone, PartialEq)]
pub struct Clients {
    pub authorities: Name,
    pub is_optional: bool,
    forwards: bool,
}

impl Handshake {
    pub(super) fn read(annotations: &mut Annotations, owner: &Name, host: &Hostname) -> Option<Self> {
        let clients = Clients::read(annotations, owner).map(Self::Clients);
        let own =
            if annotations.flag("ssl-passthrough") == Some(true) { Some(Self::Passthrough) } else { clients.clone() }?;
        if clients.is_some_and(|clients| clients != own) {
            annotations.close("auth-tls-secret", "TLS is passed through");
        } else if host.is_wildcard() {
            annotations.close(own.annotation(), "it needs a host that is no wildcard");
            return None;
        }
        Some(own)
    }

    pub fn annotation(&self) -> &'static str {
        match self {
            Self::Clients(_) => "auth-tls-secret",
            Self::Passthrough => "ssl-passthrough",
        }
    }
}

impl Clients {
    fn read(annotations: &mut Annotations, owner: &Name) -> Option<Self> {
        let is_optional = annotations.read("auth-tls-verify-client", |text| match text {
            "on" | "optional" => Ok(Some(text == "optional")),
            "off" => Ok(None),
            _ => Err("it is not on, off or optional"),
        });
        let (Some(secret), Some(is_optional)) =
            (annotations.text("auth-tls-secret"), is_optional.unwrap_or(Some(false)))
        else {
            if is_optional.flatten() == Some(false) {
                annotations.close("auth-tls-verify-client", "auth-tls-secret is missing");
            }
            annotations.ignore("auth-tls-pass-");
            return None;
        };
        let secret = reference(secret);
        Some(Self {
            authorities: owner.refer(secret["namespace"].as_str(), secret["name"].as_str().unwrap_or_default()),
            is_optional,
            forwards: annotations.flag("auth-tls-pass-certificate-to-upstream") == Some(true),
        })
    }

    /// Entries of a TrafficPolicy's `forwardedHeaders`.
    pub(super) fn facts(&self) -> Vec<Value> {
        let all = [
            ("ssl-client-verify", "CertificateVerdict"),
            ("ssl-client-subject-dn", "CertificateSubject"),
            ("ssl-client-issuer-dn", "CertificateIssuer"),
        ];
        let whole = self.forwards.then_some(("ssl-client-cert", "Certificate"));
        all.into_iter().chain(whole).map(|(name, from)| json!({"name": name, "from": from})).collect()
    }
}

/// The entry that names the host, or else one whose wildcard covers it, or else one that names no host; then the others.
pub fn certificates(ingress: &Manifest<Ingress>, host: &Hostname) -> Vec<Certificate> {
    let entries = &ingress.spec.spec.tls;
    let naming = |name: Hostname| entries.iter().position(|entry| entry.hosts.iter().any(|own| is_for(own, &name)));
    let meant =
        host.widening().take(2).find_map(naming).or_else(|| entries.iter().position(|own| own.hosts.is_empty()));
    let chosen = meant.map_or(0..entries.len(), |index| index..index + 1);
    let certificate = |index: usize| Certificate {
        ingress: ingress.name().clone(),
        index,
        secret: ingress.name().refer(None, &entries[index].secret_name),
        is_meant: meant.is_some(),
    };
    chosen.filter(|index| !entries[*index].secret_name.is_empty()).map(certificate).collect()
}
