//! Ingress and IngressClass.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::reference::ObjectRef;

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Annotated<S: Default> {
    pub metadata: Metadata,
    pub spec: S,
}

pub type Ingress = Annotated<IngressSpec>;
pub type IngressClass = Annotated<ClassSpec>;

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Metadata {
    annotations: Annotations,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(from = "Option<BTreeMap<Box<str>, Box<str>>>")]
struct Annotations(Box<[(Box<str>, Box<str>)]>);

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct ClassSpec {
    pub controller: Box<str>,
    /// Its group is not read: only one group has a kind Gateway that could be ours.
    pub parameters: Option<ObjectRef>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressSpec {
    ingress_class_name: Option<Box<str>>,
    pub default_backend: Option<Box<Backend>>,
    pub rules: Box<[Rule]>,
    pub tls: Box<[Tls]>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Rule {
    /// Empty for every host.
    pub host: Box<str>,
    pub http: Paths,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Paths {
    pub paths: Box<[Path]>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Path {
    #[serde(default)]
    pub path: Box<str>,
    pub path_type: PathType,
    pub backend: Backend,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum PathType {
    Exact,
    Prefix,
    ImplementationSpecific,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct Backend {
    /// None for a `resource`.
    pub service: Option<ServiceBackend>,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct ServiceBackend {
    pub name: Box<str>,
    #[serde(default)]
    pub port: ServicePort,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub struct ServicePort {
    pub name: Option<Box<str>>,
    pub number: Option<u16>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    pub hosts: Box<[Box<str>]>,
    pub secret_name: Box<str>,
}

impl From<Option<BTreeMap<Box<str>, Box<str>>>> for Annotations {
    fn from(all: Option<BTreeMap<Box<str>, Box<str>>>) -> Self {
        let is_a_copy = |key: &str| key == "kubectl.kubernetes.io/last-applied-configuration";
        Self(all.into_iter().flatten().filter(|(key, _)| !is_a_copy(key)).collect())
    }
}

impl Serialize for Annotations {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<S: Default> Annotated<S> {
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.metadata.annotations.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().find(|(own, _)| *own == key).map(|(_, value)| value.trim())
    }
}

impl Ingress {
    pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

    pub fn class(&self) -> Option<&str> {
        self.spec.ingress_class_name.as_deref().or(self.annotation(Self::CLASS_ANNOTATION)).filter(|it| !it.is_empty())
    }
}

impl IngressClass {
    pub fn is_default(&self) -> bool {
        self.annotation("ingressclass.kubernetes.io/is-default-class") == Some("true")
    }
}
