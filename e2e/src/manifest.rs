//! Short ways to write the objects that most tests need. Each function gives one document for [`crate::Site::apply`].
//!
//! A name is `name` or `namespace/name`. Specs are YAML at any indentation, so they can be laid out with the test.

use serde_json::{Value, json};

use crate::{Backend, Ca, Certificate};

/// The Gateway of [`gateway`] and [`gateway_with`].
pub const GATEWAY: &str = "default/web";
pub const HTTP_PORT: u16 = 8080;
pub const HTTPS_PORT: u16 = 8443;

/// Any object with a `spec`. The kind decides the API version.
#[track_caller]
pub fn object(kind: &str, name: &str, spec: &str) -> String {
    document(kind, name, json!({"spec": yaml(spec)}))
}

/// The Gateway `web`, with the listener `http` on [`HTTP_PORT`].
pub fn gateway() -> String {
    gateway_with(&format!("[{{name: http, protocol: HTTP, port: {HTTP_PORT}}}]"))
}

/// The Gateway `web` with this list of listeners.
#[track_caller]
pub fn gateway_with(listeners: &str) -> String {
    document("Gateway", GATEWAY, json!({"spec": {"gatewayClassName": "chancery", "listeners": yaml(listeners)}}))
}

/// An HTTPRoute on the Gateway `web` that sends a path prefix to a Backend.
pub fn route(name: &str, prefix: &str, backend: &str) -> String {
    let backend = backend_ref(backend);
    attached(
        "HTTPRoute",
        name,
        &format!("rules: [{{matches: [{{path: {{value: '{prefix}'}}}}], backendRefs: [{backend}]}}]"),
    )
}

/// A route of any kind on the Gateway `web`; `spec` is the rest of its spec.
#[track_caller]
pub fn attached(kind: &str, name: &str, spec: &str) -> String {
    let mut spec = yaml(spec);
    spec["parentRefs"] = json!([{"namespace": "default", "name": "web"}]);
    document(kind, name, json!({"spec": spec}))
}

/// An HTTPRoute on the Gateway `web` that sends `/NAME` to port 80 of a Service.
pub fn route_to(name: &str, service: &str) -> String {
    let rule = format!("{{matches: [{{path: {{value: /{name}}}}}], backendRefs: [{{name: {service}, port: 80}}]}}");
    attached("HTTPRoute", name, &format!("rules: [{rule}]"))
}

/// A route of any kind that sends everything to port 80 of a Service; `spec` holds its `parentRefs` and the like.
#[track_caller]
pub fn forward(kind: &str, name: &str, service: &str, spec: &str) -> String {
    let mut spec = yaml(spec);
    spec["rules"] = json!([{"backendRefs": [{"name": service, "port": 80}]}]);
    document(kind, name, json!({"spec": spec}))
}

/// The same object, created in this year.
pub fn created(year: u16, document: String) -> String {
    let mut object = yaml(&document);
    object["metadata"]["creationTimestamp"] = json!(format!("{year}-01-01T00:00:00Z"));
    format!("{object:#}")
}

/// A policy on one target, which is `Kind/name` or `Kind/name/section`; `spec` is the rest of its spec.
#[track_caller]
pub fn policy(kind: &str, name: &str, target: &str, spec: &str) -> String {
    let parts: Vec<_> = target.split('/').collect();
    let group = api_version(parts[0]).split_once('/').map_or("", |(group, _)| group);
    let mut target = json!({"group": group, "kind": parts[0], "name": parts[1]});
    if let Some(section) = parts.get(2) {
        target["sectionName"] = json!(section);
    }
    let mut spec = yaml(spec);
    spec["targetRefs"] = json!([target]);
    document(kind, name, json!({"spec": spec}))
}

/// A RolloutPolicy for the Gateway `web` with this list of steps.
#[track_caller]
pub fn rollout_policy(steps: &str) -> String {
    policy("RolloutPolicy", "web", "Gateway/web", &format!("steps: {steps}"))
}

/// A Backend with these servers as its endpoints.
pub fn backend<'a>(name: &str, servers: impl IntoIterator<Item = &'a Backend>) -> String {
    let endpoint = |server: &Backend| json!({"address": server.address.ip(), "port": server.address.port()});
    document("Backend", name, json!({"spec": {"endpoints": servers.into_iter().map(endpoint).collect::<Value>()}}))
}

/// A `backendRefs` entry for a Backend.
pub fn backend_ref(name: &str) -> String {
    format!("{{group: chancery.dev, kind: Backend, name: {name}}}")
}

/// A Service with the port 80, named `main`.
pub fn service(name: &str) -> String {
    object("Service", name, "ports: [{name: main, port: 80}]")
}

/// An EndpointSlice that adds one server to a [`service`].
pub fn slice(service: &str, server: &Backend) -> String {
    slice_with(service, server, "{ready: true}")
}

/// A [`slice`] whose endpoint has these conditions.
pub fn slice_with(service: &str, server: &Backend, conditions: &str) -> String {
    let address = server.address;
    let mut metadata = metadata(&format!("{service}-{}", server.name()));
    metadata["labels"] = json!({"kubernetes.io/service-name": service.rsplit('/').next()});
    let body = json!({
        "metadata": metadata,
        "addressType": if address.is_ipv4() { "IPv4" } else { "IPv6" },
        "ports": [{"name": "main", "port": address.port()}],
        "endpoints": [{"addresses": [address.ip()], "conditions": yaml(conditions)}],
    });
    document("EndpointSlice", service, body)
}

pub fn tls_secret(name: &str, certificate: &Certificate) -> String {
    let data = json!({"tls.crt": certificate.pem, "tls.key": certificate.key_pem});
    document("Secret", name, json!({"type": "kubernetes.io/tls", "stringData": data}))
}

pub fn secret(name: &str, data: &[(&str, &str)]) -> String {
    document("Secret", name, json!({"stringData": data.iter().copied().collect::<Value>()}))
}

pub fn config_map(name: &str, data: &[(&str, &str)]) -> String {
    document("ConfigMap", name, json!({"data": data.iter().copied().collect::<Value>()}))
}

/// A ConfigMap that `caCertificateRefs` can name.
pub fn ca_config_map(name: &str, ca: &Ca) -> String {
    config_map(name, &[("ca.crt", &ca.pem())])
}

/// An object of any shape: `body` holds its top-level fields, `metadata` too if a name is not enough.
pub fn document(kind: &str, name: &str, mut body: Value) -> String {
    body["apiVersion"] = json!(api_version(kind));
    body["kind"] = json!(kind);
    if body["metadata"].is_null() {
        body["metadata"] = metadata(name);
    }
    format!("{body:#}")
}

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

fn metadata(name: &str) -> Value {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    json!({"namespace": namespace, "name": name})
}

fn api_version(kind: &str) -> &'static str {
    match kind {
        "Service" | "Secret" | "ConfigMap" | "Namespace" | "ServiceAccount" | "Event" => "v1",
        "Deployment" => "apps/v1",
        "Ingress" | "IngressClass" => "networking.k8s.io/v1",
        "Lease" => "coordination.k8s.io/v1",
        "EndpointSlice" => "discovery.k8s.io/v1",
        "Backend" | "AuthPolicy" | "TrafficPolicy" | "ExtensionPolicy" | "BackendPolicy" | "ListenerPolicy"
        | "GatewayParameters" | "RolloutPolicy" => "chancery.dev/v1alpha1",
        _ => "gateway.networking.k8s.io/v1",
    }
}
