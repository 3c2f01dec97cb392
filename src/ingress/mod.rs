//! Ingresses as the rules of HTTPRoutes and the fields of policies, read as ingress-nginx reads them.
//!
//! [`lower`] is pure, and takes the Ingresses of one host. The resolver serves its result, and `convert` prints it.
//! Nothing is dropped in silence: what has no equivalent is a problem of its Ingress, and closes its paths if it guards.

mod annotations;
mod auth;
mod backend;
mod canary;
mod class;
mod escapes;
mod host;
mod location;
mod party;
mod redirect;
mod rules;
mod snippet;
mod tls;
mod traffic;
mod wishes;

use std::{collections::BTreeSet, sync::Arc};

pub use annotations::{NGINX, pointer};
pub use class::{CONTROLLER, Class, NGINX_CONTROLLER, port_among};
pub use host::lower;
use serde_json::{Value, json};
pub use tls::{Handshake, Tls};

use crate::{
    api::{
        Key, Kind, Manifest, Name, Problem,
        core::{Data, Service},
        ingress::Ingress,
        reason,
    },
    model::{Hostname, digest},
};

/// The other objects, as far as lowering needs them.
pub trait Surroundings {
    fn service(&self, name: &Name) -> Option<Arc<Manifest<Service>>>;

    /// A Secret or a ConfigMap.
    fn data(&self, key: &Key) -> Option<Arc<Manifest<Data>>>;

    /// Whether an Ingress on the same Gateway has rules for exactly this hostname.
    fn is_claimed(&self, host: &Hostname) -> bool;

    /// The policies that target an Ingress.
    fn policies(&self, ingress: &Name) -> Vec<Key>;
}

/// An Ingress that names a host.
pub type Member = (Arc<Manifest<Ingress>>, Arc<Class>);

pub struct Host {
    /// One for each member, in their order.
    pub shares: Vec<Share>,
    /// For each of its names that has more than the Gateway's own TLS.
    pub tls: Vec<Tls>,
}

/// What one Ingress comes to on one host.
#[derive(Default)]
pub struct Share {
    /// Each as an HTTPRoute has it. Those of one path are in sequence.
    pub rules: Vec<(Value, Terms)>,
    /// What its rules refer to, apart from what its class has made.
    pub made: Vec<Made>,
    pub problems: Vec<Problem>,
    /// Ports by name that have no number. Their rules have none either.
    pub unresolved: Vec<Problem>,
}

/// What holds for a rule, and is said outside the rule in Gateway API.
#[derive(Clone, PartialEq)]
pub struct Terms {
    /// Of the path that it comes from.
    pub pointer: Box<str>,
    pub hostnames: Arc<[Hostname]>,
    pub schemes: Schemes,
    pub rank: Rank,
    pub policies: Box<[Key]>,
    /// For a backend that speaks gRPC, the path as it is written.
    pub grpc: Option<Box<str>>,
    /// Whether its first backend also gets the host's TLS connections.
    pub passes_through: bool,
    /// Whether its host validates clients or passes TLS through, which takes a listener of its own.
    pub needs_own_listener: bool,
    /// Why it must answer 500.
    pub closed: Option<Arc<Problem>>,
}

impl Terms {
    /// Another listener's authorities may vouch for other clients, and it would end TLS that a backend means to end.
    pub fn closes_on(&self, is_own_listener: bool, is_https: bool) -> bool {
        self.closed.is_some() || self.needs_own_listener && is_https && !is_own_listener
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Schemes {
    Http,
    Https,
    Both,
}

/// Where a path stands among the paths of routes, which win a tie. A regular expression stands as the prefix that it
/// starts with, so that a route with that prefix takes over from it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rank {
    pub is_exact: bool,
    pub length: u16,
    /// Among the paths of Ingresses, the greater wins.
    pub order: u16,
}

/// A policy with one field, or a Backend. Its name follows from its content, and no written object can have it.
#[derive(Clone, PartialEq)]
pub struct Made {
    pub key: Key,
    pub spec: Value,
    /// Of the annotation that asks for it.
    pub pointer: Box<str>,
}

impl Made {
    fn new(kind: Kind, after: &Name, purpose: &str, spec: Value, pointer: &str) -> Self {
        let name = after.refer(None, &format!("{}:{purpose}:{}", after.name, &digest(&spec)[..8]));
        Self { key: kind.key(&name), spec, pointer: pointer.into() }
    }

    fn field(kind: Kind, after: &Name, field: &str, value: Value, pointer: &str) -> Self {
        Self::new(kind, after, field, json!({field: value}), pointer)
    }

    pub fn sets(&self, field: &str) -> bool {
        self.spec.get(field).is_some()
    }

    /// Whether rules name it. The others have targets, or are named by a policy.
    pub fn is_for_rules(&self) -> bool {
        matches!(self.key.kind, Kind::AuthPolicy | Kind::TrafficPolicy)
    }
}

/// Every host whose lowering an Ingress has a part in.
pub fn hosts(ingress: &Ingress) -> BTreeSet<Hostname> {
    let spec = &ingress.spec;
    let of_rules = spec.rules.iter().map(|rule| &*rule.host).chain(spec.default_backend.as_ref().map(|_| ""));
    of_rules.chain(spec.tls.iter().flat_map(|entry| &entry.hosts).map(|host| &**host)).map(hostname).collect()
}

/// Whether it has a rule for the host, with or without paths.
pub fn claims(ingress: &Ingress, host: &Hostname) -> bool {
    let spec = &ingress.spec;
    spec.rules.iter().any(|rule| is_for(&rule.host, host))
        || host.is_any() && spec.rules.is_empty() && spec.default_backend.is_some()
}

fn hostname(written: &str) -> Hostname {
    Hostname::new(Some(written).filter(|host| !host.is_empty()))
}

fn is_for(written: &str, host: &Hostname) -> bool {
    written == host.as_str() || written.is_empty() && host.is_any()
}

fn differs(pointer: &str, how: impl Into<Box<str>>) -> Problem {
    Problem::new(reason::DIFFERS, pointer, how, "do without it, or write a policy for the Ingress").warning()
}

fn closes(pointer: &str, why: &str) -> Problem {
    let message = format!("it may guard access, and cannot be honoured: {why}");
    Problem::new(reason::CLOSED, pointer, message, "change it, or put a policy on the Ingress in its place")
}
