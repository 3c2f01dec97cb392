//! IPv4, IPv6 or both, as the variable `FAMILIES` has set the cluster up.

use e2e::Client;
use serde_json::json;

use crate::app::{ECHO, GATEWAY, OF_WEB, ROUTE, ip, until_status};
use crate::harness::{exclusive, items, shared};

#[tokio::test]
async fn a_gateway_serves_and_is_watched_in_each_family_of_the_cluster() {
    let namespace = shared("families").await;
    let families = std::env::var("FAMILIES").unwrap_or("ipv4".into());
    namespace.apply(&[GATEWAY, ROUTE, ECHO].concat()).await;
    let gateway = namespace.until_condition("gateway/web", "Programmed", "True").await;
    let addresses: Vec<_> = items(&gateway["status"]["addresses"]).iter().map(|own| ip(&own["value"])).collect();
    let served: Vec<_> = addresses.iter().map(|own| if own.is_ipv4() { "ipv4" } else { "ipv6" }).collect();
    assert_eq!(served.join(" "), families);
    for address in addresses {
        until_status(&Client::new((address, 80).into()), "/", 200).await;
    }
    let pods = namespace.get(&format!("pods {OF_WEB}")).await;
    let own = items(&pods["items"][0]["status"]["podIPs"]);
    assert_eq!(own.len(), served.len());
    for address in own {
        until_status(&Client::new((ip(&address["ip"]), 19002).into()), "/metrics", 200).await;
    }
}

#[tokio::test]
async fn a_name_with_addresses_of_both_families_is_reached_by_one_that_the_cluster_has() {
    let namespace = exclusive("both-families").await;
    namespace.cluster("install --set allow.backends=true").await;
    let client = namespace.serve_echo(GATEWAY).await;
    let pods = namespace.get("pods --selector app=echo").await;
    let own: Vec<_> = items(&pods["items"][0]["status"]["podIPs"]).iter().map(|own| ip(&own["ip"])).collect();
    namespace.apply("{apiVersion: v1, kind: Service, metadata: {name: both}, spec: {clusterIP: None}}").await;
    for (family, unreachable) in [("IPv4", "10.244.255.254"), ("IPv6", "fd00:244::fffe")] {
        let address = own.iter().find(|own| own.is_ipv4() == (family == "IPv4"));
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": family,
            "metadata": {"name": family.to_lowercase(), "labels": {"kubernetes.io/service-name": "both"}},
            "endpoints": [{"addresses": [address.map_or(unreachable.into(), ToString::to_string)]}],
            "ports": [{"port": 3000}],
        });
        namespace.apply(&slice.to_string()).await;
    }
    let endpoints = "endpoints: [{address: both.both-families.svc.cluster.local, port: 3000}]";
    namespace.apply(&e2e::manifest::object("Backend", "both-families/both", endpoints)).await;
    let rule = "{matches: [{path: {value: /both}}], backendRefs: [{group: chancery.dev, kind: Backend, name: both}]}";
    namespace.apply(&ROUTE.replace("{backendRefs: [{name: echo, port: 80}]}", rule)).await;
    until_status(&client, "/", 404).await;
    until_status(&client, "/both", 200).await;
}
