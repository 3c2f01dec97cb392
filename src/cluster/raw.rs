//! An object as the API server sent it.
//!
//! Only its identity is parsed on arrival, so nothing that one object holds can fail the list or watch that carries it.

use std::{borrow::Cow, fmt};

use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json, value::RawValue};

use crate::api::{Kind, Name};

#[derive(Clone)]
pub struct Raw {
    /// Holds the name, namespace, UID and resource version, and nothing else.
    pub metadata: ObjectMeta,
    text: Box<RawValue>,
}

impl Raw {
    /// The objects of one namespace, or of all if it is empty.
    pub fn api(client: &Client, resource: &ApiResource, namespace: &str) -> Api<Self> {
        Api::all_with(client.clone(), resource).constrain(namespace)
    }

    pub fn name(&self) -> Name {
        let ObjectMeta { namespace, name, .. } = &self.metadata;
        Name::new(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    /// An API server stores deeper JSON than a `Value` may hold. Such an object gets a `spec` that fits no kind.
    pub fn json(&self) -> Value {
        self.parse().unwrap_or_else(|_| json!({"metadata": self.metadata, "spec": "nested too deeply"}))
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.text.get())
    }
}

pub fn resource(group: &str, version: &str, kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}

pub fn resource_of(kind: Kind, version: &str) -> ApiResource {
    resource(kind.group(), version, kind.name(), kind.plural())
}

/// The elements of an array; none for anything else.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            uid: Option<String>,
            resource_version: Option<String>,
        }
        let text = Box::<RawValue>::deserialize(deserializer)?;
        let head: Head = serde_json::from_str(text.get()).map_err(D::Error::custom)?;
        let Identity { name, namespace, uid, resource_version } = head.metadata;
        Ok(Self { metadata: ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() }, text })
    }
}

/// Leaves out the content, which may be a Secret's.
impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name())
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
