//! Kubernetes' own kinds: Namespace, Service, EndpointSlice, Secret and ConfigMap.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{ByteString, apimachinery::pkg::util::intstr::IntOrString};
use serde::Deserialize;

use super::{Key, Kind, Name};

#[derive(Default, PartialEq, Deserialize)]
pub struct Namespace {
    pub metadata: Labelled<BTreeMap<String, String>>,
}

#[derive(Default, PartialEq, Deserialize)]
pub struct Labelled<L> {
    #[serde(default)]
    pub labels: L,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    pub r#type: Option<Box<str>>,
    pub external_name: Option<Box<str>>,
    pub ports: Box<[ServicePort]>,
    pub ip_families: Box<[Box<str>]>,
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Option<Box<str>>,
    pub traffic_distribution: Option<Box<str>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub name: Box<str>,
    pub port: u16,
    pub target_port: Option<IntOrString>,
    pub protocol: Option<Box<str>>,
    pub app_protocol: Option<Box<str>>,
}

/// The API server writes `null` for a slice's empty lists.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EndpointSlice {
    pub metadata: Labelled<SliceLabels>,
    pub ports: Option<Box<[SlicePort]>>,
    pub endpoints: Option<Box<[Endpoint]>>,
}

#[derive(Default, PartialEq, Deserialize)]
pub struct SliceLabels {
    #[serde(rename = "kubernetes.io/service-name")]
    pub service: Option<Box<str>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SlicePort {
    pub name: Box<str>,
    pub port: Option<u16>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    pub addresses: Box<[Box<str>]>,
    pub conditions: EndpointConditions,
    pub zone: Option<Arc<str>>,
    pub hints: Option<Box<Hints>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hints {
    pub for_zones: Box<[Hint]>,
}

#[derive(PartialEq, Deserialize)]
pub struct Hint {
    pub name: Arc<str>,
}

#[derive(Default, PartialEq, Deserialize)]
pub struct EndpointConditions {
    pub ready: Option<bool>,
    pub serving: Option<bool>,
    pub terminating: Option<bool>,
}

/// The content of a Secret or a ConfigMap. It has no `Debug`, so that it cannot be logged.
#[derive(Default, PartialEq, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Data(pub BTreeMap<String, Vec<u8>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    kind: String,
    data: serde_json::Map<String, serde_json::Value>,
    string_data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, ByteString>,
}

impl TryFrom<Stored> for Data {
    type Error = serde_json::Error;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let (encoded, plain) = match stored.kind.as_str() {
            "Secret" => (serde_json::from_value(stored.data.into())?, stored.string_data),
            _ => (stored.binary_data, serde_json::from_value(stored.data.into())?),
        };
        let encoded = encoded.into_iter().map(|(key, value)| (key, value.0));
        Ok(Self(encoded.chain(plain.into_iter().map(|(key, value)| (key, value.into_bytes()))).collect()))
    }
}

impl Data {
    /// An entry that no real object can have. It marks what `diff` and `explain` put in place of one that is absent.
    pub const STAND_IN: &str = "\0stand-in";

    /// The only entry of a Secret whose PEM files may not be read.
    pub const UNREADABLE: &str = "chancery.dev-unreadable";

    /// The ConfigMap that a descriptor set among the served files is read as.
    pub fn key_of_file(name: &str) -> Key {
        let name = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Kind::ConfigMap.key(&Name::new("chancery-files", name.trim_matches('-')))
    }
}
