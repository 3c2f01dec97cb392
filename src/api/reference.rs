//! How objects refer to each other, and the grants that let them cross namespaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GATEWAY_GROUP, Key, Kind, Name};

/// A reference to another object.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ObjectRef {
    /// Its API group; empty for core kinds.
    pub group: Option<Box<str>>,
    /// Its kind.
    pub kind: Option<Box<str>>,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: Box<str>,
    /// Its namespace. Another one than this object's needs a ReferenceGrant there.
    pub namespace: Option<Box<str>>,
}

/// A Service, or a Backend (`group: chancery.dev`, `kind: Backend`).
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct BackendRef {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// The Service's port. A Backend's endpoints have their own.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
}

/// An entry of a Secret or a ConfigMap.
#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataRef {
    /// The object's name.
    pub name: String,
    /// Its namespace. Another one than the policy's needs a ReferenceGrant there.
    pub namespace: Option<String>,
    /// The entry, if it is not the usual one.
    pub key: Option<String>,
}

/// An object in the policy's own namespace.
#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// Its API group; empty for a Service.
    #[schemars(length(max = 253))]
    pub group: Box<str>,
    /// Its kind.
    #[schemars(length(min = 1, max = 63))]
    pub kind: Box<str>,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: Box<str>,
    /// One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
    #[schemars(length(min = 1, max = 253))]
    pub section_name: Option<Box<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentRef {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Box<str>>,
    pub name: Box<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section_name: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub struct ReferenceGrant {
    pub from: Vec<GrantFrom>,
    pub to: Vec<GrantTo>,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct GrantFrom {
    pub group: String,
    pub kind: String,
    pub namespace: String,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct GrantTo {
    pub group: String,
    pub kind: String,
    pub name: Option<String>,
}

impl ObjectRef {
    /// What this means when written in `owner`, unless its kind is unknown to us. `default` is a core kind.
    pub fn key(&self, owner: &Name, default: Kind) -> Option<Key> {
        let kind = Kind::find(self.group.as_deref().unwrap_or(""), self.kind.as_deref().unwrap_or(default.name()))?;
        Some(Key { kind, name: owner.refer(self.namespace.as_deref(), &self.name) })
    }
}

impl TargetRef {
    pub fn key(&self, policy: &Name) -> Option<Key> {
        Some(Key { kind: Kind::find(&self.group, &self.kind)?, name: policy.refer(None, &self.name) })
    }
}

impl ParentRef {
    pub fn key(&self, child: &Name) -> Option<Key> {
        let (group, kind) = (self.group.as_deref().unwrap_or(GATEWAY_GROUP), self.kind.as_deref().unwrap_or("Gateway"));
        Some(Key { kind: Kind::find(group, kind)?, name: child.refer(self.namespace.as_deref(), &self.name) })
    }

    pub fn to(key: &Key) -> Self {
        Self {
            group: Some(key.kind.group().into()),
            kind: Some(key.kind.name().into()),
            namespace: Some((*key.name.namespace).into()),
            name: (*key.name.name).into(),
            ..Self::default()
        }
    }
}

impl ReferenceGrant {
    /// Whether this grant, in the namespace of `to`, lets `from` refer to it.
    pub fn permits(&self, from: &Key, to: &Key) -> bool {
        let is = |key: &Key, group: &str, kind: &str| key.kind.group() == group && key.kind.name() == kind;
        self.from.iter().any(|peer| is(from, &peer.group, &peer.kind) && *peer.namespace == *from.name.namespace)
            && self.to.iter().any(|peer| {
                is(to, &peer.group, &peer.kind) && peer.name.as_deref().is_none_or(|name| *name == *to.name.name)
            })
    }
}
