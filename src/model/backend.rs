//! Where traffic goes: clusters and their endpoints.

use std::{net::SocketAddr, sync::Arc};

use serde::{Serialize, Serializer};

use super::{Origins, Secret, Settings, SubjectAltName, digest};
use crate::api::{Key, Kind, Name};

/// Identifies a cluster. Every rule with an equal one shares it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Upstream {
    Backend {
        backend: BackendPort,
        protocol: Protocol,
        tls: bool,
        purpose: Purpose,
    },
    /// An issuer's host, or the rate limit service.
    Remote {
        host: Arc<str>,
        port: u16,
        protocol: Protocol,
        tls: Option<Authorities>,
    },
    /// All backends of a UDP listener, by weight. The share of one that is invalid is dropped.
    Udp {
        port: u16,
        backends: Arc<[(u32, Option<BackendPort>)]>,
    },
}

/// Why a backend may have a further cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    General,
    /// It gives clients the cookie that it hashes. Envoy crashes if a request without a client, such as a mirror's,
    /// goes to a cluster that does.
    Sticky,
    /// Envoy fails the authorisation calls in flight when their cluster changes, so other settings make another cluster.
    Authorization {
        settings: Arc<str>,
        /// Whether the calls are those of forward authentication.
        is_forward: bool,
    },
}

/// A Service and one of its ports, or a Backend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BackendPort {
    pub key: Key,
    pub port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Protocol {
    Http1,
    Http2,
    Tcp,
    Udp,
}

#[derive(PartialEq)]
pub struct Cluster {
    pub name: Arc<str>,
    pub protocol: Protocol,
    pub discovery: Discovery,
    /// Which addresses count of a name that has both kinds.
    pub prefers_ipv6: bool,
    pub tls: Option<ClientTls>,
    /// That of each backend to fail over to.
    pub failover_tls: Vec<Option<ClientTls>>,
    pub settings: Settings,
    pub purpose: Purpose,
    /// The `Host` of a probe that names none.
    pub authority: String,
    pub origins: Origins,
}

#[derive(Debug, PartialEq)]
pub enum Discovery {
    /// The endpoints are an [`Assignment`] of the same name.
    Assigned,
    /// The proxy resolves these hosts, some of which may be addresses.
    Dns(Vec<Group<(Box<str>, u16)>>),
}

#[derive(PartialEq)]
pub struct Assignment {
    pub name: Arc<str>,
    pub groups: Vec<Group<SocketAddr>>,
    pub origins: Origins,
}

/// Endpoints that share a weight and a standing. Only those of a UDP cluster differ in weight, and it drops the share
/// of an empty one.
#[derive(Debug, PartialEq)]
pub struct Group<E> {
    pub weight: u32,
    pub standing: Standing,
    pub endpoints: Vec<E>,
}

/// When a group of endpoints gets requests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Always,
    /// From the proxies of these zones, and from others that have no healthy endpoint of their own.
    Zones(Vec<Arc<str>>),
    /// While no endpoint of the backend, or of an earlier one to fail over to, is healthy.
    Failover(u32),
}

#[derive(Clone, PartialEq)]
pub struct ClientTls {
    /// Sent as SNI unless it is an address, and what the certificate must be for unless there are `names`.
    pub hostname: String,
    pub names: Vec<SubjectAltName>,
    pub authorities: Authorities,
    pub certificate: Option<Arc<Secret>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Authorities {
    /// The roots of the proxy's own system.
    System,
    Pem(Arc<str>),
    /// Any certificate is taken.
    Unverified,
}

impl Upstream {
    pub fn with_purpose(mut self, wanted: Purpose) -> Self {
        if let Self::Backend { purpose, .. } = &mut self {
            *purpose = wanted;
        }
        self
    }

    pub fn authorizes(&self) -> bool {
        matches!(self, Self::Backend { purpose: Purpose::Authorization { .. }, .. })
    }

    /// Whether the Gateway's client certificate is among the settings that its cluster is named after.
    pub fn varies_with_client_certificate(&self) -> bool {
        matches!(self, Self::Backend { tls: true, purpose: Purpose::Authorization { .. }, .. })
    }

    /// Such as `service/shop/web/80/http1`.
    pub fn name(&self) -> Arc<str> {
        match self {
            Self::Backend { backend: BackendPort { key, port }, protocol, tls, purpose } => {
                let port = port.map(|port| format!("/{port}")).unwrap_or_default();
                let tls = if *tls { "-tls" } else { "" };
                let purpose = match purpose {
                    Purpose::General => String::new(),
                    Purpose::Sticky => "-sticky".into(),
                    Purpose::Authorization { settings, is_forward: false } => format!("-auth-{settings}"),
                    Purpose::Authorization { settings, is_forward: true } => format!("-forward-auth-{settings}"),
                };
                format!("{}/{}{port}/{protocol:?}{tls}{purpose}", key.kind, key.name).to_lowercase()
            }
            Self::Remote { host, port, protocol, tls } => {
                let tls = match tls {
                    None => String::new(),
                    Some(Authorities::System | Authorities::Unverified) => "-tls".into(),
                    Some(Authorities::Pem(pem)) => format!("-tls-{}", digest(pem)),
                };
                format!("host/{host}/{port}/{protocol:?}{tls}").to_lowercase()
            }
            Self::Udp { port, .. } => format!("udp/{port}"),
        }
        .into()
    }

    /// The backend that has this [name](Self::name), if it is one that a rule forwards or mirrors to.
    pub fn named(name: &str) -> Option<Self> {
        let (key, port) = match name.split('/').collect::<Vec<_>>()[..] {
            ["service", namespace, own, port, _] => (Kind::Service.key(&Name::new(namespace, own)), port.parse().ok()),
            ["backend", namespace, own, _] => (Kind::Backend.key(&Name::new(namespace, own)), None),
            _ => return None,
        };
        let (tls, backend) = (name.rsplit('/').next()?.contains("-tls"), BackendPort { key, port });
        let mut candidates = [Protocol::Http1, Protocol::Http2, Protocol::Tcp].into_iter().flat_map(|protocol| {
            [Purpose::General, Purpose::Sticky].map(|purpose| Self::Backend {
                backend: backend.clone(),
                protocol,
                tls,
                purpose,
            })
        });
        candidates.find(|candidate| *candidate.name() == *name)
    }
}

impl Serialize for Upstream {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name())
    }
}
