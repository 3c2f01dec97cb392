//! What a `backendRef` leads to, and where tenants may not aim a proxy.

use super::{
    Resolver, policy,
    reference::{fetch, follow},
};
use crate::{
    api::{
        Key, Kind, Manifest, Problem, Transport,
        backend::Backend,
        core::{Service, ServicePort},
        reference::BackendRef,
        text,
    },
    feature::LoadBalancer,
    model::{BackendPort, Protocol, Purpose, Upstream},
};

/// A backend that exists, and that its referrer may use.
#[derive(Clone, PartialEq)]
pub struct Destination {
    pub backend: BackendPort,
    port_name: Option<Box<str>>,
    speaks_http2: bool,
}

impl Destination {
    /// For the requests of a rule's own clients. None if its BackendTLSPolicy is broken.
    pub fn for_clients(&self, db: &Resolver, grpc: bool) -> Option<Upstream> {
        let mut upstream = self.for_requests(db, grpc)?;
        let settings = policy::backend_settings(db, &self.backend.key, self.port_name.as_deref(), &mut Vec::new());
        if let Upstream::Backend { purpose, .. } = &mut upstream
            && settings.get().is_some_and(LoadBalancer::gives_out_a_cookie)
        {
            *purpose = Purpose::Sticky;
        }
        Some(upstream)
    }

    /// None if its BackendTLSPolicy is broken.
    pub fn for_requests(&self, db: &Resolver, grpc: bool) -> Option<Upstream> {
        self.secured(db, if grpc || self.speaks_http2 { Protocol::Http2 } else { Protocol::Http1 })
    }

    /// None if its BackendTLSPolicy is broken.
    pub fn secured(&self, db: &Resolver, protocol: Protocol) -> Option<Upstream> {
        let tls = match policy::backend_tls(db, &self.backend.key, self.port_name.as_deref()) {
            Some((_, tls)) => tls.and(Some(true))?,
            None => false,
        };
        Some(Upstream::Backend { backend: self.backend.clone(), protocol, tls, purpose: Purpose::General })
    }

    /// For bytes that the proxy passes on as they come.
    pub fn plain(&self) -> Upstream {
        Upstream::Backend {
            backend: self.backend.clone(),
            protocol: Protocol::Tcp,
            tls: false,
            purpose: Purpose::General,
        }
    }
}

pub fn destination(
    db: &Resolver,
    from: &Key,
    reference: &BackendRef,
    transport: Transport,
    at: &str,
) -> Result<Destination, Problem> {
    let key = follow(db, from, &reference.object, &[Kind::Service, Kind::Backend], at)?;
    let absent = |problem: Problem| problem.because("BackendNotFound");
    let unusable = |problem: Problem| Problem {
        pointer: at.into(),
        message: format!("{key} cannot be used: {}", problem.message).into(),
        ..absent(problem)
    };
    let (port, port_name, app_protocol) = if key.kind == Kind::Backend {
        let backend = fetch::<Backend>(db, &key, at).map_err(absent)?;
        // An `auth-url` may lead out of the cluster. The service gets only a GET, which no client can shape.
        let checked = if key.is_made() && from.kind == Kind::AuthPolicy {
            check_hosts(db, &backend)
        } else {
            check(db, &backend)
        };
        checked.map_err(unusable)?;
        (None, None, backend.spec.app_protocol.clone())
    } else {
        let service = fetch::<Service>(db, &key, at).map_err(absent)?;
        let port = reference.port.and_then(|number| port_of(&service.spec, number, transport));
        match external_name(&service.spec) {
            Some(name) => check_external_name(db, name).map_err(unusable)?,
            None if port.is_none() => return Err(no_such_port(&service, transport, at)),
            None => {}
        }
        let number = reference.port.ok_or_else(|| no_such_port(&service, transport, at))?;
        (Some(number), port.map(|port| port.name.clone()), port.and_then(|port| port.app_protocol.clone()))
    };
    let app_protocol = app_protocol.unwrap_or_default().to_ascii_lowercase();
    let carries_requests = !matches!(from.kind, Kind::TlsRoute | Kind::TcpRoute | Kind::UdpRoute | Kind::BackendPolicy);
    if app_protocol == "kubernetes.io/wss"
        && carries_requests
        && policy::backend_tls(db, &key, port_name.as_deref()).is_none()
    {
        let message = format!("{key} takes WebSockets over TLS, and has no BackendTLSPolicy");
        return Err(Problem::new("UnsupportedProtocol", at, message, "add one").missing());
    }
    let speaks_http2 = matches!(app_protocol.as_str(), "kubernetes.io/h2c" | "h2c" | "h2" | "http2" | "grpc");
    Ok(Destination { backend: BackendPort { key, port }, port_name, speaks_http2 })
}

/// The section that policies know a backend's TCP port by.
pub fn port_name(db: &Resolver, BackendPort { key, port }: &BackendPort) -> Option<Box<str>> {
    Some(port_of(&db.get::<Service>(key)?.spec, (*port)?, Transport::Tcp)?.name.clone())
}

pub fn port_of(service: &Service, number: u16, transport: Transport) -> Option<&ServicePort> {
    ports(service, transport).find(|port| port.port == number)
}

fn ports(service: &Service, transport: Transport) -> impl Iterator<Item = &ServicePort> {
    service.ports.iter().filter(move |port| port.protocol.as_deref().unwrap_or("TCP") == protocol_name(transport))
}

fn protocol_name(transport: Transport) -> &'static str {
    if transport == Transport::Udp { "UDP" } else { "TCP" }
}

fn no_such_port(service: &Manifest<Service>, transport: Transport, at: &str) -> Problem {
    let choices: Vec<String> = ports(&service.spec, transport).map(|port| port.port.to_string()).collect();
    let remedy =
        if choices.is_empty() { "add it to the Service".into() } else { format!("use {}", choices.join(" or ")) };
    let message = format!("this is no {} port of {}", protocol_name(transport), service.key);
    Problem::new("BackendNotFound", &format!("{at}/port"), message, remedy)
}

pub fn external_name(service: &Service) -> Option<&str> {
    service.external_name.as_deref().filter(|_| service.r#type.as_deref() == Some("ExternalName"))
}

pub fn check_external_name(db: &Resolver, name: &str) -> Result<(), Problem> {
    if db.settings.tenants.as_ref().is_some_and(|tenants| !tenants.allow_external_names) {
        let remedy = "have Chancery's operator turn them on, with --allow-external-names";
        return Err(Problem::invalid("/spec/type", "ExternalName Services are turned off", remedy));
    }
    text::host(name, db.in_cluster(), "/spec/externalName")
}

pub fn check(db: &Resolver, backend: &Manifest<Backend>) -> Result<(), Problem> {
    if let Some(why) = &backend.unreadable {
        return Err(Problem::unreadable(why));
    }
    if db.settings.tenants.as_ref().is_some_and(|tenants| !tenants.allow_backends) {
        let remedy = "have Chancery's operator turn them on, with --allow-backends";
        return Err(Problem::invalid("/spec", "Backends are turned off", remedy));
    }
    check_hosts(db, backend)
}

fn check_hosts(db: &Resolver, backend: &Manifest<Backend>) -> Result<(), Problem> {
    let mut endpoints = backend.spec.endpoints.iter().enumerate();
    endpoints.try_for_each(|(index, own)| {
        text::host(&own.address, db.in_cluster(), &format!("/spec/endpoints/{index}/address"))
    })
}
