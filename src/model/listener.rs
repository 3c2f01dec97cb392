//! A port, and what happens to the connections that reach it.
//!
//! Nothing here depends on an HTTPRoute, a GRPCRoute or their policies, so that those never drain a connection.

use std::{net::IpAddr, sync::Arc};

use ipnet::IpNet;

use super::{Hostname, Origins, Port, Settings, Transport, Upstream};
use crate::api::Name;

/// Ends the name of every route table. Raise it in a release that changes the list of HTTP filters: the connections that
/// drain on an earlier list then keep their own table, and never get settings for a filter that they lack. For the same reason,
/// a filter that is configured over ECDS needs a new name when the names by which routes refer to its parts change.
pub const FILTERS_REVISION: &str = "v2";

#[derive(PartialEq)]
pub struct Listener {
    pub gateway: Name,
    pub address: IpAddr,
    pub port: Port,
    pub proxy_protocol: bool,
    pub serves: Serves,
    /// Whether its proxies tell Chancery what became of requests, while a change rolls out.
    pub reports: bool,
    pub origins: Origins,
}

#[derive(PartialEq)]
pub enum Serves {
    Plain(Box<Chain>),
    /// Chosen by server name, which is distinct in each; never empty. A name that none has gets closed.
    Tls(Vec<TlsChain>),
    /// Without an upstream, datagrams are dropped.
    Udp(Option<Upstream>, Admitted),
}

#[derive(PartialEq)]
pub struct TlsChain {
    pub server_name: Hostname,
    /// Without it, the bytes pass through.
    pub terminate: Option<ServerTls>,
    /// Whether it is served over QUIC too, on the UDP port of the same number.
    pub quic: bool,
    pub chain: Chain,
}

#[derive(PartialEq)]
pub struct Chain {
    pub handler: Handler,
    pub admitted: Admitted,
    pub settings: Settings,
}

/// The clients whose connections or datagrams are passed on.
#[derive(Clone, Default, PartialEq)]
pub enum Admitted {
    #[default]
    All,
    /// On a chain or a UDP listener it is never empty: one that admits no one has no backend instead.
    Only(Arc<[IpNet]>),
}

#[derive(Clone, PartialEq)]
pub enum Handler {
    Http {
        table: Arc<str>,
        is_sharded: bool,
    },
    /// Weights are above 0. The share of a backend without an upstream is closed, as is everything if there is none.
    Tcp(Vec<(u32, Option<Upstream>)>),
}

#[derive(Clone, PartialEq)]
pub struct ServerTls {
    /// Never empty.
    pub certificates: Vec<Arc<Secret>>,
    pub clients: Option<ClientValidation>,
}

#[derive(Clone, PartialEq)]
pub struct ClientValidation {
    pub authorities: Arc<Secret>,
    /// If not, a certificate is asked for, and the client admitted whatever it sends.
    pub enforced: bool,
    /// Whether a client without a certificate is refused.
    pub required: bool,
}

/// Served over SDS, so that its rotation changes nothing that refers to it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Secret {
    pub name: Arc<str>,
    pub content: SecretContent,
    pub origins: Origins,
}

/// Certificates and their keys are in PEM.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SecretContent {
    Certificate {
        chain: String,
        key: String,
    },
    Authorities(Arc<str>),
    /// What a filter reads.
    Text(String),
}

/// Whose `X-Forwarded-For` gives the client's address.
#[derive(Clone, Default, PartialEq)]
pub enum TrustedProxies {
    #[default]
    None,
    Hops(u32),
    Ranges(Vec<IpNet>),
}

impl Listener {
    pub fn name(&self) -> Arc<str> {
        let transport = if self.port.transport == Transport::Udp { "udp" } else { "tcp" };
        format!("{transport}/{}", self.port.number).into()
    }

    pub fn quic_chains(&self) -> impl Iterator<Item = &TlsChain> {
        let chains = if let Serves::Tls(chains) = &self.serves { &chains[..] } else { &[] };
        chains.iter().filter(|chain| chain.quic)
    }

    pub fn chains(&self) -> Vec<&Chain> {
        match &self.serves {
            Serves::Plain(chain) => vec![chain],
            Serves::Tls(chains) => chains.iter().map(|tls| &tls.chain).collect(),
            Serves::Udp(..) => Vec::new(),
        }
    }

    pub fn upstreams(&self) -> Vec<&Upstream> {
        if let Serves::Udp(upstream, _) = &self.serves {
            return upstream.iter().collect();
        }
        let mut upstreams = Vec::new();
        for chain in self.chains() {
            upstreams.extend(chain.settings.upstreams());
            if let Handler::Tcp(backends) = &chain.handler {
                upstreams.extend(backends.iter().filter_map(|(_, upstream)| upstream.as_ref()));
            }
        }
        upstreams
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Arc<Secret>> {
        let chains = if let Serves::Tls(chains) = &self.serves { &chains[..] } else { &[] };
        let terminations = chains.iter().filter_map(|chain| chain.terminate.as_ref());
        terminations
            .flat_map(|tls| tls.certificates.iter().chain(tls.clients.as_ref().map(|clients| &clients.authorities)))
    }
}
