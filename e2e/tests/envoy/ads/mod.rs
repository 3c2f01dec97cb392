//! The xDS server: what proxies are sent, in which order, and what follows when they reject it or misbehave.

mod access;
mod bad_clients;
mod closing;
mod delivery;
pub mod rejections;
mod shards;
mod under_load;
mod warming;

use std::net::SocketAddr;

use anyhow::ensure;
use e2e::manifest::*;
use e2e::{Chancery, Client, Envoy, EnvoyBuilder, Load, Request, Site, eventually};
use serde_json::{Value, json};

/// Two Gateways with the same routes, so that one test covers both variants: each name, and its ports' offset.
const TWINS: [(&str, u16); 2] = [("delta", 0), ("sotw", 1)];

/// The [`TWINS`], each with these listeners.
fn twins_with(listeners: &str) -> [String; 2] {
    TWINS.map(|(name, offset)| {
        let mut listeners = yaml(listeners);
        for listener in listeners.as_array_mut().unwrap() {
            listener["port"] = json!(listener["port"].as_u64().unwrap() + u64::from(offset));
        }
        document("Gateway", name, json!({"spec": {"gatewayClassName": "chancery", "listeners": listeners}}))
    })
}

fn twins() -> [String; 2] {
    twins_with(&format!("[{{name: http, protocol: HTTP, port: {HTTP_PORT}}}]"))
}

/// An HTTPRoute on both twins; `spec` is the rest of its spec.
fn twin_route(name: &str, spec: &str) -> String {
    let mut spec = yaml(spec);
    spec["parentRefs"] = TWINS.iter().map(|(name, _)| json!({"name": name})).collect();
    document("HTTPRoute", name, json!({"spec": spec}))
}

/// Sends `/NAME` to a Service, on both twins.
fn twin_route_to(name: &str, service: &str) -> String {
    let rule = format!("{{matches: [{{path: {{value: /{name}}}}}], backendRefs: [{{name: {service}, port: 80}}]}}");
    twin_route(name, &format!("rules: [{rule}]"))
}

fn twin_proxies(site: &Site, xds: SocketAddr) -> [EnvoyBuilder; 2] {
    TWINS.map(|(name, _)| EnvoyBuilder::new(site, xds, &format!("default/{name}")).sotw(name == "sotw"))
}

async fn start_twins(site: &Site, xds: SocketAddr) -> [Envoy; 2] {
    let [delta, sotw] = twin_proxies(site, xds);
    tokio::join!(delta.start(), sotw.start()).into()
}

fn twin_clients(site: &Site, port: u16) -> [Client; 2] {
    TWINS.map(|(_, offset)| site.client(port + offset))
}

fn twin_requests(site: &Site, path: &str) -> [Request; 2] {
    twin_clients(site, HTTP_PORT).map(|client| client.get(path))
}

async fn until_backend(requests: &[Request], name: &str) {
    for request in requests {
        request.until_backend(name).await;
    }
}

async fn assert_no_failure(loads: impl IntoIterator<Item = Load>) {
    for load in loads {
        load.advance(20).await;
        load.stop().await.assert_no_failure();
    }
}

/// Waits until a proxy has answered all of its Gateway's newest version, and returns its entry in `/debug/nodes`.
async fn until_synced(chancery: &Chancery, envoy: &Envoy) -> Value {
    until_node(chancery, &envoy.node_id, "is in sync", async |node| {
        let gateways = chancery.get("/debug/snapshots").await;
        let is_held = |it: &Value| it["gateway"] == node["gateway"] && it["version"] == node["version"];
        gateways["gateways"].as_array().unwrap().iter().any(is_held)
    })
    .await
}

async fn until_node(chancery: &Chancery, id: &str, what: &str, holds: impl AsyncFn(&Value) -> bool) -> Value {
    eventually(&format!("{id} {what}"), async || {
        let node =
            Client::new(chancery.debug).get(&format!("/debug/nodes/{id}")).send().await?.with_status(200)?.json();
        ensure!(holds(&node).await, "{node:#}");
        Ok(node)
    })
    .await
}

/// The names of a Gateway's resources of one type.
async fn resource_names(chancery: &Chancery, gateway: &str, r#type: &str) -> Vec<String> {
    let dump = chancery.get(&format!("/debug/snapshots/{gateway}?type={type}")).await;
    dump["resources"].as_array().unwrap().iter().map(|resource| resource["name"].as_str().unwrap().into()).collect()
}

/// Waits until the proxy's own dump of its configuration holds a text, or no longer does.
async fn until_holds(envoy: &Envoy, text: &str, expected: bool) {
    eventually(&format!("whether {} holds {text} is {expected}", envoy.node_id), async || {
        ensure!(envoy.config_dump().await.to_string().contains(text) == expected);
        Ok(())
    })
    .await
}
