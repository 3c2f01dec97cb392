//! One encoded xDS resource, with its type and version.

use std::{
    collections::HashSet,
    fmt,
    ops::BitXor,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::{Frame, Hooks, Need, Part};

#[derive(Clone)]
pub struct Resource {
    pub r#type: Type,
    pub name: Arc<str>,
    pub version: Version,
    /// The encoded message: the value of its `Any`.
    pub body: Bytes,
    /// A route table has a part for each virtual host, and a filter's configuration one for each provider,
    /// requirement or limit. Any other resource is a single part.
    pub parts: Vec<Arc<Part>>,
    layout: Layout,
    pub hooks: Hooks,
    needs: OnceLock<Arc<HashSet<Need>>>,
}

/// How the parts make the message.
#[derive(Clone, Copy)]
enum Layout {
    /// The only part is all of it.
    Whole,
    Framed(Frame),
    Arranged(fn(name: &str, parts: &[Arc<Part>]) -> Vec<u8>),
}

impl Resource {
    /// A resource of one part, whose id is the resource's name and whose bytes are the whole message.
    pub fn whole(r#type: Type, part: Part) -> Self {
        Self::new(r#type, part.id.clone(), part.bytes.clone(), vec![Arc::new(part)], Layout::Whole)
    }

    pub fn assembled(r#type: Type, name: Arc<str>, parts: Vec<Arc<Part>>, frame: Frame) -> Self {
        let joined = parts.iter().map(|part| &part.bytes[..]).collect::<Vec<_>>().concat();
        let body = Bytes::from(frame(&name, joined));
        Self::new(r#type, name, body, parts, Layout::Framed(frame))
    }

    pub fn arranged(
        r#type: Type,
        name: Arc<str>,
        parts: Vec<Arc<Part>>,
        arrange: fn(&str, &[Arc<Part>]) -> Vec<u8>,
    ) -> Self {
        let body = Bytes::from(arrange(&name, &parts));
        Self::new(r#type, name, body, parts, Layout::Arranged(arrange))
    }

    pub fn with_hooks(self, hooks: Hooks) -> Self {
        Self { hooks, ..self }
    }

    /// The same resource made of other parts. `None` if they cannot make one: a whole resource needs exactly one.
    pub fn with_parts(&self, parts: Vec<Arc<Part>>) -> Option<Self> {
        let resource = match (self.layout, &parts[..]) {
            (Layout::Framed(frame), _) => Self::assembled(self.r#type, self.name.clone(), parts, frame),
            (Layout::Arranged(arrange), _) => Self::arranged(self.r#type, self.name.clone(), parts, arrange),
            (Layout::Whole, [part]) => Self::whole(self.r#type, Part::clone(part)),
            (Layout::Whole, _) => return None,
        };
        Some(resource.with_hooks(self.hooks))
    }

    /// What its parts need. They are gathered once, however many proxies ask.
    pub fn needs(&self) -> &HashSet<Need> {
        self.needs.get_or_init(|| Arc::new(self.parts.iter().flat_map(|part| &part.needs).cloned().collect()))
    }

    fn new(r#type: Type, name: Arc<str>, body: Bytes, parts: Vec<Arc<Part>>, layout: Layout) -> Self {
        Self {
            r#type,
            name,
            version: Version::of(&body),
            body,
            parts,
            layout,
            hooks: Hooks::None,
            needs: OnceLock::new(),
        }
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        (self.r#type, self.version) == (other.r#type, other.version)
            && self.name == other.name
            && self.parts == other.parts
    }
}

impl Eq for Resource {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    Cluster,
    Endpoint,
    Secret,
    Extension,
    Listener,
    /// Leads to one shard of a route table.
    Scope,
    Route,
}

impl Type {
    pub const ALL: [Self; 7] =
        [Self::Cluster, Self::Endpoint, Self::Secret, Self::Extension, Self::Listener, Self::Scope, Self::Route];

    pub fn url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoint => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            Self::Extension => "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Scope => "type.googleapis.com/envoy.config.route.v3.ScopedRouteConfiguration",
            Self::Route => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
        }
    }

    /// The word for the type in debug routes, logs and metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Endpoint => "endpoint",
            Self::Secret => "secret",
            Self::Extension => "extension",
            Self::Listener => "listener",
            Self::Scope => "scope",
            Self::Route => "route",
        }
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.label())
    }
}

/// A hash of canonical bytes: the same on every replica and after every restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u64);

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes))
    }

    /// The version as it prints, without the cost of formatting.
    pub fn digits(self) -> [u8; 16] {
        std::array::from_fn(|place| b"0123456789abcdef"[(self.0 >> (60 - 4 * place)) as usize & 0xf])
    }
}

impl BitXor for Version {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self(self.0 ^ other.0)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
