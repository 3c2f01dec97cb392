//! One listener of a Gateway or ListenerSet, and who gets a port when several want it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::Resolver;
use crate::{
    api::{
        Age, GATEWAY_GROUP, Key, Kind, Port, Problem, Transport,
        gateway::{self, Namespaces, TlsMode},
        reason,
        reference::ObjectRef,
    },
    model::Hostname,
};

#[derive(Clone, PartialEq)]
pub struct Listener {
    pub owner: Key,
    /// The age of its ListenerSet. The Gateway's own listeners have none, and so sort first.
    pub seniority: Option<Age>,
    pub index: usize,
    pub name: Arc<str>,
    pub port: Port,
    pub hostname: Hostname,
    pub protocol: Option<Protocol>,
    pub kinds: Vec<Kind>,
    pub namespaces: Namespaces,
    pub certificate_refs: Vec<ObjectRef>,
    /// Why it is not served. Routes attach to it all the same.
    pub refusal: Option<Problem>,
    pub unknown_kinds: Option<Problem>,
    /// Another TLS listener on its port takes some of the same names.
    pub overlaps: bool,
    /// It is a copy of its owner's listener, for one host of an Ingress.
    pub is_for_ingress: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Http,
    Https,
    TlsTerminate,
    TlsPassthrough,
    Tcp,
    Udp,
}

impl Protocol {
    pub fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }

    pub fn is_tls(self) -> bool {
        matches!(self, Self::Https | Self::TlsTerminate | Self::TlsPassthrough)
    }

    fn shares_port_with(self, other: Self) -> bool {
        self == other || self.is_tls() && other.is_tls()
    }

    fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Http | Self::Https => &[Kind::HttpRoute, Kind::GrpcRoute],
            Self::TlsTerminate | Self::TlsPassthrough => &[Kind::TlsRoute],
            Self::Tcp => &[Kind::TcpRoute],
            Self::Udp => &[Kind::UdpRoute],
        }
    }
}

impl Listener {
    pub fn new(db: &Resolver, owner: &Key, seniority: Option<Age>, index: usize, spec: &gateway::Listener) -> Self {
        let at = |field: &str| format!("/spec/listeners/{index}/{field}");
        let protocol = match spec.protocol.as_str() {
            "HTTP" => Some(Protocol::Http),
            "HTTPS" => Some(Protocol::Https),
            "TLS" if spec.tls.as_ref().is_some_and(|tls| tls.mode == TlsMode::Passthrough) => {
                Some(Protocol::TlsPassthrough)
            }
            "TLS" => Some(Protocol::TlsTerminate),
            "TCP" => Some(Protocol::Tcp),
            "UDP" => Some(Protocol::Udp),
            _ => None,
        };
        let transport = if protocol == Some(Protocol::Udp) { Transport::Udp } else { Transport::Tcp };
        let refusal = if protocol.is_none() {
            let message = format!("the protocol {} is not supported", spec.protocol);
            Some(Problem::new("UnsupportedProtocol", &at("protocol"), message, "use HTTP, HTTPS, TLS, TCP or UDP"))
        } else if transport == Transport::Tcp && db.settings.reserved_ports.contains(&spec.port) {
            let message = format!("the proxies use port {} themselves", spec.port);
            Some(Problem::new("PortUnavailable", &at("port"), message, "choose another port"))
        } else if spec.filters.values().any(|filters| !filters.is_empty()) {
            Some(Problem::unimplemented(&at("filters"), "a listener's filters"))
        } else if spec.tls.as_ref().is_some_and(|tls| !tls.options.is_empty()) {
            Some(Problem::invalid(&at("tls/options"), "Chancery has no TLS options", "use the tls of a ListenerPolicy"))
        } else {
            None
        };

        let (possible, wanted) = (protocol.map_or(&[][..], Protocol::kinds), &spec.allowed_routes.kinds);
        let find = |wanted: &gateway::RouteKind| {
            Kind::find(wanted.group.as_deref().unwrap_or(GATEWAY_GROUP), &wanted.kind)
                .filter(|kind| possible.contains(kind))
        };
        let is_wanted = |kind: &Kind| wanted.is_empty() || wanted.iter().any(|wanted| find(wanted) == Some(*kind));
        let unknown_kinds = wanted.iter().position(|wanted| find(wanted).is_none()).map(|position| {
            let message = format!("a listener of the protocol {} takes no {}", spec.protocol, wanted[position].kind);
            Problem::new(
                "InvalidRouteKinds",
                &at(&format!("allowedRoutes/kinds/{position}")),
                message,
                "remove that kind",
            )
        });
        Self {
            owner: owner.clone(),
            seniority,
            index,
            name: spec.name.as_str().into(),
            port: Port { number: spec.port, transport },
            hostname: Hostname::new(spec.hostname.as_deref()),
            protocol,
            kinds: possible.iter().copied().filter(is_wanted).collect(),
            namespaces: spec.allowed_routes.namespaces.clone(),
            certificate_refs: spec.tls.as_ref().map(|tls| tls.certificate_refs.clone()).unwrap_or_default(),
            refusal,
            unknown_kinds,
            overlaps: false,
            is_for_ingress: false,
        }
    }

    pub fn pointer(&self) -> String {
        format!("/spec/listeners/{}", self.index)
    }

    pub fn protocol_name(&self) -> &'static str {
        match self.protocol {
            Some(Protocol::Http) => "HTTP",
            Some(Protocol::Https) => "HTTPS",
            Some(Protocol::TlsTerminate | Protocol::TlsPassthrough) => "TLS",
            Some(Protocol::Tcp) => "TCP",
            Some(Protocol::Udp) => "UDP",
            None => "an unsupported protocol",
        }
    }

    pub fn is_http(&self) -> bool {
        self.protocol.is_some_and(Protocol::is_http)
    }

    pub fn is_served(&self) -> bool {
        self.refusal.is_none()
    }

    /// One that is refused only for a setting keeps its port and hostname, so that no wider listener gets its requests.
    pub fn is_listening(&self) -> bool {
        self.refusal.as_ref().is_none_or(|refusal| refusal.reason == reason::UNSUPPORTED_VALUE)
    }

    pub fn is_conflicted(&self) -> bool {
        self.refusal
            .as_ref()
            .is_some_and(|refusal| [reason::HOSTNAME_CONFLICT, reason::PROTOCOL_CONFLICT].contains(&refusal.reason))
    }

    /// Its protocol, if it listens.
    fn listening(&self) -> Option<Protocol> {
        self.protocol.filter(|_| self.is_listening())
    }

    fn conflict(&self, same_protocol: bool, rival: &str) -> Problem {
        let (at, port) = (self.pointer(), self.port.number);
        if same_protocol {
            let message = format!("{rival} has the same hostname on port {port}");
            Problem::new(reason::HOSTNAME_CONFLICT, &at, message, "give one of them another hostname or port")
        } else {
            let message = format!("{rival} has another protocol on port {port}");
            Problem::new(reason::PROTOCOL_CONFLICT, &at, message, "give one of them another port")
        }
    }
}

/// The ports and hostnames that one Gateway has given out.
#[derive(Default)]
pub struct Claims(BTreeMap<Port, (Protocol, BTreeSet<Hostname>)>);

impl Claims {
    /// Takes the listeners of the next parent. They lose to earlier parents, and all lose a conflict among themselves.
    pub fn settle(&mut self, listeners: &mut [Listener]) {
        for listener in listeners.iter_mut() {
            let Some((protocol, (taken, hostnames))) = listener.listening().zip(self.0.get(&listener.port)) else {
                continue;
            };
            let fits = protocol.shares_port_with(*taken);
            if !fits || hostnames.contains(&listener.hostname) {
                listener.refusal =
                    Some(listener.conflict(fits, "a listener of the Gateway or of an older ListenerSet"));
            }
        }
        let conflict = |own: &Listener| {
            let protocol = own.listening()?;
            let neighbours = listeners.iter().filter(|other| other.index != own.index && other.port == own.port);
            let fits = neighbours.filter_map(|other| Some((other.listening()?.shares_port_with(protocol), other)));
            let rivals = fits.filter(|(fits, other)| !fits || other.hostname == own.hostname);
            let (fits, rival) = rivals.min_by_key(|(fits, _)| *fits)?;
            Some((own.index, own.conflict(fits, &format!("the listener {}", rival.name))))
        };
        for (index, problem) in listeners.iter().filter_map(conflict).collect::<Vec<_>>() {
            listeners[index].refusal = Some(problem);
        }
        for listener in listeners {
            if let Some(protocol) = listener.listening() {
                self.0.entry(listener.port).or_insert((protocol, BTreeSet::new())).1.insert(listener.hostname.clone());
            }
        }
    }

    /// Every TLS hostname that covers another on its port, or is covered by one.
    pub fn overlaps(&self) -> BTreeSet<(Port, Hostname)> {
        let mut overlaps = BTreeSet::new();
        for (port, (_, hostnames)) in self.0.iter().filter(|(_, (protocol, _))| protocol.is_tls()) {
            for own in hostnames {
                for wider in own.widening().skip(1).filter(|wider| hostnames.contains(wider)) {
                    overlaps.extend([(*port, own.clone()), (*port, wider)]);
                }
            }
        }
        overlaps
    }
}
