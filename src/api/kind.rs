//! The kinds that we read, and how an object is named.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, LazyLock},
};

use super::{Interned, Pool};

pub const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";
pub const CHANCERY_GROUP: &str = "chancery.dev";

/// Identifies an object. Prints as `Kind namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub name: Name,
}

/// Prints as `namespace/name`. The namespace of a cluster-scoped object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Interned<NameParts>);

static NAMES: LazyLock<Pool<NameParts>> = LazyLock::new(Pool::default);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameParts {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

macro_rules! kinds {
    ($($variant:ident $name:literal $plural:literal $group:expr, $versions:expr, $status:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($variant),* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$variant => $plural),* }
            }

            pub fn group(self) -> &'static str {
                match self { $(Self::$variant => $group),* }
            }

            /// The versions that we read, the preferred one first.
            pub fn versions(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &$versions),* }
            }

            /// Whether we write its status.
            pub fn has_status(self) -> bool {
                match self { $(Self::$variant => $status),* }
            }
        }
    };
}

// A row is all that watching a kind, writing its status and granting both in the chart need.
kinds! {
    GatewayClass      "GatewayClass"      "gatewayclasses"     GATEWAY_GROUP, ["v1", "v1beta1"], true;
    Gateway           "Gateway"           "gateways"           GATEWAY_GROUP, ["v1", "v1beta1"], true;
    ListenerSet       "ListenerSet"       "listenersets"       GATEWAY_GROUP, ["v1"], true;
    GrpcRoute         "GRPCRoute"         "grpcroutes"         GATEWAY_GROUP, ["v1"], true;
    HttpRoute         "HTTPRoute"         "httproutes"         GATEWAY_GROUP, ["v1", "v1beta1"], true;
    TlsRoute          "TLSRoute"          "tlsroutes"          GATEWAY_GROUP, ["v1", "v1alpha3", "v1alpha2"], true;
    TcpRoute          "TCPRoute"          "tcproutes"          GATEWAY_GROUP, ["v1", "v1alpha2"], true;
    UdpRoute          "UDPRoute"          "udproutes"          GATEWAY_GROUP, ["v1", "v1alpha2"], true;
    ReferenceGrant    "ReferenceGrant"    "referencegrants"    GATEWAY_GROUP, ["v1", "v1beta1"], false;
    BackendTlsPolicy  "BackendTLSPolicy"  "backendtlspolicies" GATEWAY_GROUP, ["v1", "v1alpha3"], true;
    Namespace         "Namespace"         "namespaces"         "", ["v1"], false;
    Service           "Service"           "services"           "", ["v1"], false;
    Secret            "Secret"            "secrets"            "", ["v1"], false;
    ConfigMap         "ConfigMap"         "configmaps"         "", ["v1"], false;
    EndpointSlice     "EndpointSlice"     "endpointslices"     "discovery.k8s.io", ["v1"], false;
    IngressClass      "IngressClass"      "ingressclasses"     "networking.k8s.io", ["v1"], false;
    Ingress           "Ingress"           "ingresses"          "networking.k8s.io", ["v1"], true;
    Backend           "Backend"           "backends"           CHANCERY_GROUP, ["v1alpha1"], true;
    AuthPolicy        "AuthPolicy"        "authpolicies"       CHANCERY_GROUP, ["v1alpha1"], true;
    TrafficPolicy     "TrafficPolicy"     "trafficpolicies"    CHANCERY_GROUP, ["v1alpha1"], true;
    ExtensionPolicy   "ExtensionPolicy"   "extensionpolicies"  CHANCERY_GROUP, ["v1alpha1"], true;
    BackendPolicy     "BackendPolicy"     "backendpolicies"    CHANCERY_GROUP, ["v1alpha1"], true;
    ListenerPolicy    "ListenerPolicy"    "listenerpolicies"   CHANCERY_GROUP, ["v1alpha1"], true;
    RolloutPolicy     "RolloutPolicy"     "rolloutpolicies"    CHANCERY_GROUP, ["v1alpha1"], true;
    GatewayParameters "GatewayParameters" "gatewayparameters"  CHANCERY_GROUP, ["v1alpha1"], false;
}

impl Kind {
    pub fn find(group: &str, name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name && kind.group() == group)
    }

    /// The kind that a user means, in the singular or the plural and in any case, as kubectl takes it.
    pub fn spelt(word: &str) -> Option<Self> {
        let is_meant = |kind: &Self| [kind.name(), kind.plural()].iter().any(|name| name.eq_ignore_ascii_case(word));
        Self::ALL.iter().copied().find(is_meant)
    }

    pub fn is_route(self) -> bool {
        use Kind::*;
        matches!(self, GrpcRoute | HttpRoute | TlsRoute | TcpRoute | UdpRoute | Ingress)
    }

    /// Whether its edits roll out. The other kinds follow the world, or grant access, and so are live in every revision.
    pub fn is_staged(self) -> bool {
        use Kind::*;
        self.is_route()
            || matches!(self, Gateway | ListenerSet | IngressClass | BackendTlsPolicy)
            || matches!(self, AuthPolicy | TrafficPolicy | ExtensionPolicy | BackendPolicy | ListenerPolicy)
    }

    pub fn namespaced(self) -> bool {
        !matches!(self, Self::GatewayClass | Self::IngressClass | Self::Namespace)
    }

    pub fn key(self, name: &Name) -> Key {
        Key { kind: self, name: name.clone() }
    }
}

impl Key {
    /// Whether it is made from an Ingress or its class, and not written.
    pub fn is_made(&self) -> bool {
        self.name.name.contains(':')
    }
}

impl Name {
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self(NAMES.intern(NameParts { namespace: namespace.into(), name: name.into() }))
    }

    /// From what it prints as.
    pub fn parse(text: &str) -> Self {
        let (namespace, name) = text.split_once('/').unwrap_or(("", text));
        Self::new(namespace, name)
    }

    /// The name that a reference written in this object means.
    pub fn refer(&self, namespace: Option<&str>, name: &str) -> Self {
        Self::new(namespace.map_or_else(|| self.namespace.clone(), Arc::from), name)
    }
}

impl Deref for Name {
    type Target = NameParts;

    fn deref(&self) -> &NameParts {
        &self.0
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl serde::Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl serde::Serialize for Name {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Key {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let key = text.split_once(' ').and_then(|(kind, name)| Some(Kind::spelt(kind)?.key(&Name::parse(name))));
        key.ok_or_else(|| serde::de::Error::custom("expected KIND NAMESPACE/NAME"))
    }
}

impl<'de> serde::Deserialize<'de> for Name {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::parse(&text))
    }
}
