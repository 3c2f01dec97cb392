//! GatewayClass, Gateway and ListenerSet.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reference::{ObjectRef, ParentRef};

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayClass {
    pub controller_name: String,
    pub parameters_ref: Option<ObjectRef>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Gateway {
    pub gateway_class_name: String,
    pub listeners: Vec<Listener>,
    pub addresses: Vec<Address>,
    pub infrastructure: Infrastructure,
    pub allowed_listeners: AllowedListeners,
    pub tls: GatewayTls,
    pub default_scope: Option<String>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerSet {
    pub parent_ref: ParentRef,
    pub listeners: Vec<Listener>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listener {
    pub name: String,
    pub hostname: Option<String>,
    pub port: u16,
    pub protocol: String,
    pub tls: Option<ListenerTls>,
    pub allowed_routes: AllowedRoutes,
    /// Not implemented: read only to be refused.
    pub filters: BTreeMap<String, Vec<Value>>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerTls {
    pub mode: TlsMode,
    pub certificate_refs: Vec<ObjectRef>,
    pub options: BTreeMap<String, String>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub enum TlsMode {
    #[default]
    Terminate,
    Passthrough,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct AllowedRoutes {
    pub namespaces: Namespaces,
    pub kinds: Vec<RouteKind>,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct RouteKind {
    pub group: Option<String>,
    pub kind: String,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct AllowedListeners {
    pub namespaces: Namespaces,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Namespaces {
    /// Without it, routes come from the same namespace and ListenerSets from none.
    pub from: Option<FromNamespaces>,
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum FromNamespaces {
    All,
    Same,
    Selector,
    None,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct Address {
    pub r#type: Option<String>,
    pub value: Option<String>,
    pub routability: Option<String>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Infrastructure {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub parameters_ref: Option<ObjectRef>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct GatewayTls {
    pub backend: BackendTls,
    pub frontend: FrontendTls,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackendTls {
    pub client_certificate_ref: Option<ObjectRef>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FrontendTls {
    pub default: PortTls,
    pub per_port: Vec<PerPort>,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct PerPort {
    pub port: u16,
    pub tls: PortTls,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub struct PortTls {
    pub validation: Option<ClientValidation>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientValidation {
    pub ca_certificate_refs: Vec<ObjectRef>,
    pub mode: ValidationMode,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub enum ValidationMode {
    #[default]
    AllowValidOnly,
    AllowInsecureFallback,
}
