//! An object of any kind, read from JSON, and the changes that sources send.

use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Key, Kind, Name, Policy, ProxyState,
    backend::{Backend, BackendTlsPolicy},
    core::{Data, EndpointSlice, Namespace, Service},
    gateway::{Gateway, GatewayClass, ListenerSet},
    ingress::{Ingress, IngressClass},
    parameters::GatewayParameters,
    reference::{ReferenceGrant, TargetRef},
    rollout::{RolloutNote, RolloutPolicy},
    route::Route,
};

#[derive(Clone, PartialEq)]
pub enum Change {
    Put(Object),
    Delete(Key),
    /// What a Gateway's proxies in the cluster are doing, or that it has none.
    Proxies(Name, Option<ProxyState>),
    /// The distinct bundle versions of the installed Gateway API CRDs, such as `v1.7.0`; empty for a CRD without one.
    CrdVersions(Vec<String>),
    /// Why proxies reject configuration, for each object at fault. Replaces the last such list.
    Rejections(BTreeMap<Key, String>),
    /// The clusters that proxies use in place of what they reject, each with its Gateway. Replaces the last such list.
    LastGoodClusters(Vec<(Name, Arc<str>)>),
    /// How rollouts stand, for each RolloutPolicy and each object that is held. Replaces the last such list.
    Rollouts(BTreeMap<Key, RolloutNote>),
    /// The policy is deleted, but stays in force until a `Delete` follows, [`HOLD_SECONDS`] later.
    Hold(Key),
    /// The routes that stay closed while an AuthPolicy lacks its target. Replaces the last such list.
    Quarantine(BTreeMap<Key, Arc<Quarantined>>),
    /// The certificates that were in use of a Secret or ConfigMap before it was replaced. They go with its deletion.
    LastGood(Key, Arc<Data>),
    /// The time by which certificates are judged.
    Time(Timestamp),
    /// What is known of the remote document with this id, or that it is no longer followed.
    Document(Arc<str>, Option<Document>),
}

/// What has come of fetching an issuer's keys or its discovery document.
#[derive(Clone, Default, PartialEq)]
pub struct Document {
    /// From the last fetch that succeeded.
    pub text: Option<Arc<str>>,
    /// Why the latest fetch failed. It quotes nothing of the answer.
    pub failure: Option<Arc<str>>,
}

pub const HOLD_SECONDS: u64 = 10;

#[derive(Clone, PartialEq)]
pub struct Quarantined {
    /// The Gateways and ListenerSets on which the route is closed.
    pub parents: Vec<Key>,
    /// A policy that may be meant for it.
    pub policy: Key,
}

#[derive(PartialEq)]
pub struct Manifest<S> {
    pub key: Key,
    pub uid: Box<str>,
    pub generation: Option<i64>,
    pub created: Option<Timestamp>,
    pub spec: S,
    /// Why the object could not be read. Its `spec` then says no more than what it attaches to.
    pub unreadable: Option<Box<str>>,
}

/// Orders rivals as Gateway API does: the oldest first, then by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Age {
    pub created: Option<Timestamp>,
    pub name: Name,
}

impl Ord for Age {
    fn cmp(&self, other: &Self) -> Ordering {
        fn printed(name: &Name) -> impl Iterator<Item = u8> {
            name.namespace.bytes().chain([b'/']).chain(name.name.bytes())
        }
        self.created.cmp(&other.created).then_with(|| {
            if self.name.namespace == other.name.namespace {
                return self.name.name.cmp(&other.name.name);
            }
            printed(&self.name).cmp(printed(&other.name))
        })
    }
}

impl PartialOrd for Age {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The content of one variant of [`Object`].
pub trait Spec: Sized {
    fn of(object: &Object) -> Option<&Arc<Manifest<Self>>>;
}

macro_rules! objects {
    ($($variant:ident($spec:ty) for $kinds:pat => $body:expr;)*) => {
        #[derive(Clone, PartialEq)]
        pub enum Object { $($variant(Arc<Manifest<$spec>>)),* }

        impl Object {
            /// Cannot fail: an object that does not fit its type is kept, marked as unreadable.
            pub fn parse(kind: Kind, json: Value) -> Self {
                use Kind::*;
                match kind { $($kinds => Self::$variant(Arc::new(Manifest::parse(kind, json, $body)))),* }
            }

            /// The reverse of [`Self::to_json`].
            pub fn from_json(kind: Kind, json: Value) -> Self {
                use Kind::*;
                let unreadable = json["unreadable"].as_str().map(Box::from);
                match kind {
                    $($kinds => Self::$variant(Arc::new(Manifest { unreadable, ..Manifest::parse(kind, json, $body) }))),*
                }
            }

            pub fn key(&self) -> &Key {
                match self { $(Self::$variant(manifest) => &manifest.key),* }
            }

            pub fn generation(&self) -> Option<i64> {
                match self { $(Self::$variant(manifest) => manifest.generation),* }
            }

            pub fn unreadable(&self) -> Option<&str> {
                match self { $(Self::$variant(manifest) => manifest.unreadable.as_deref()),* }
            }
        }

        $(impl Spec for $spec {
            fn of(object: &Object) -> Option<&Arc<Manifest<Self>>> {
                if let Object::$variant(manifest) = object { Some(manifest) } else { None }
            }
        })*
    };
}

objects! {
    GatewayClass(GatewayClass) for GatewayClass => spec;
    Gateway(Gateway) for Gateway => spec;
    ListenerSet(ListenerSet) for ListenerSet => spec;
    Route(Route) for HttpRoute | GrpcRoute | TlsRoute | TcpRoute | UdpRoute => spec;
    ReferenceGrant(ReferenceGrant) for ReferenceGrant => spec;
    BackendTlsPolicy(BackendTlsPolicy) for BackendTlsPolicy => spec;
    Namespace(Namespace) for Namespace => whole;
    Service(Service) for Service => spec;
    Data(Data) for Secret | ConfigMap => whole;
    EndpointSlice(EndpointSlice) for EndpointSlice => whole;
    IngressClass(IngressClass) for IngressClass => whole;
    Ingress(Ingress) for Ingress => whole;
    Backend(Backend) for Backend => spec;
    Policy(Policy) for AuthPolicy | TrafficPolicy | ExtensionPolicy | BackendPolicy | ListenerPolicy => spec;
    RolloutPolicy(RolloutPolicy) for RolloutPolicy => spec;
    GatewayParameters(GatewayParameters) for GatewayParameters => spec;
}

impl Object {
    /// All that was read of it, if it is of a kind that [rolls out](Kind::is_staged).
    pub fn to_json(&self) -> Value {
        match self {
            Self::Gateway(own) => own.with(json!({"spec": own.spec})),
            Self::ListenerSet(own) => own.with(json!({"spec": own.spec})),
            Self::Route(own) => own.with(json!({"spec": own.spec})),
            Self::BackendTlsPolicy(own) => own.with(json!({"spec": own.spec})),
            Self::Policy(own) => own.with(json!({"spec": own.spec})),
            Self::Ingress(own) => own.with(json!(own.spec)),
            Self::IngressClass(own) => own.with(json!(own.spec)),
            _ => Value::Null,
        }
    }

    /// Empty unless it is a policy.
    pub fn targets(&self) -> &[TargetRef] {
        match self {
            Self::Policy(policy) => &policy.spec.target_refs,
            Self::BackendTlsPolicy(policy) => &policy.spec.target_refs,
            _ => &[],
        }
    }
}

fn spec(json: &Value) -> &Value {
    &json["spec"]
}

fn whole(json: &Value) -> &Value {
    json
}

/// The fields that say whose an object is. They are salvaged from an unreadable one, so that it gets a status and,
/// if it is an AuthPolicy, closes its targets.
const ATTACHMENT_FIELDS: [&str; 5] = ["controllerName", "gatewayClassName", "parentRef", "parentRefs", "targetRefs"];

impl<S: DeserializeOwned + Default> Manifest<S> {
    fn parse(kind: Kind, mut json: Value, body: fn(&Value) -> &Value) -> Self {
        // Items of a list from the API server carry no kind.
        if let Some(fields) = json.as_object_mut() {
            fields.insert("kind".into(), kind.name().into());
        }
        let (metadata, body) = (&json["metadata"], body(&json));
        let text = |field: &str| metadata[field].as_str().filter(|text| !text.is_empty());
        let namespace = if kind.namespaced() { text("namespace").unwrap_or("default") } else { "" };
        let (spec, unreadable) = match serde_path_to_error::deserialize::<_, Option<S>>(body) {
            Ok(spec) => (spec.unwrap_or_default(), None),
            // Serde's message quotes the value.
            Err(error) if kind == Kind::Secret => (S::default(), Some(format!("{} is malformed", error.path()).into())),
            Err(error) => {
                let fields = ATTACHMENT_FIELDS.into_iter().filter_map(|field| Some((field, body.get(field)?.clone())));
                (serde_json::from_value(fields.collect()).unwrap_or_default(), Some(error.to_string().into()))
            }
        };
        Self {
            key: Key { kind, name: Name::new(namespace, text("name").unwrap_or_default()) },
            uid: text("uid").unwrap_or_default().into(),
            generation: metadata["generation"].as_i64(),
            created: text("creationTimestamp").and_then(|time| time.parse().ok()),
            spec,
            unreadable,
        }
    }
}

impl<S> Manifest<S> {
    fn with(&self, mut json: Value) -> Value {
        (json["kind"], json["unreadable"]) = (self.key.kind.name().into(), json!(self.unreadable));
        let (metadata, name) = (&mut json["metadata"], self.name());
        (metadata["namespace"], metadata["name"], metadata["uid"]) =
            (json!(name.namespace), json!(name.name), json!(self.uid));
        (metadata["generation"], metadata["creationTimestamp"]) = (json!(self.generation), json!(self.created));
        json
    }

    pub fn name(&self) -> &Name {
        &self.key.name
    }

    pub fn age(&self) -> Age {
        Age { created: self.created, name: self.name().clone() }
    }
}
