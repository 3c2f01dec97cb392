//! Our Backend, and Gateway API's BackendTLSPolicy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reference::{ObjectRef, TargetRef};

/// Fixed endpoints for a `backendRef` to name, where there is no Service.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    /// Where requests go. With none, requests get 503.
    #[schemars(length(max = 4096))]
    pub endpoints: Box<[BackendEndpoint]>,
    /// As on a Service's port: `kubernetes.io/h2c` makes HTTPRoutes speak HTTP/2. GRPCRoutes always do.
    pub app_protocol: Option<Box<str>>,
}

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct BackendEndpoint {
    /// An IPv4 or IPv6 address, or a DNS name that each proxy resolves.
    #[schemars(length(min = 1, max = 253))]
    pub address: Box<str>,
    /// The port at that address.
    #[schemars(range(min = 1))]
    pub port: u16,
    /// Where it is, for a BackendPolicy's `failover.preferZone`.
    #[schemars(length(min = 1, max = 63))]
    pub zone: Option<std::sync::Arc<str>>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendTlsPolicy {
    pub target_refs: Vec<TargetRef>,
    pub validation: Validation,
    pub options: BTreeMap<String, String>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Validation {
    pub hostname: String,
    pub ca_certificate_refs: Vec<ObjectRef>,
    #[serde(rename = "wellKnownCACertificates")]
    pub well_known_ca_certificates: Option<String>,
    pub subject_alt_names: Vec<SubjectAltName>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "type")]
pub enum SubjectAltName {
    Hostname {
        hostname: String,
    },
    #[serde(rename = "URI")]
    Uri {
        uri: String,
    },
}
