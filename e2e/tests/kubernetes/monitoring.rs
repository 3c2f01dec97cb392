//! The chart's monitors, alert rules and dashboard fit what the controller and the proxies export.

use std::collections::BTreeSet;

use e2e::{Ca, Client};
use serde::Deserialize;
use serde_json::Value;

use crate::app::{GATEWAY, ip, text};
use crate::harness::{SYSTEM, get, items, repository, run, shared, until};

#[tokio::test]
async fn the_monitors_find_every_metric_that_alerts_and_dashboard_use() {
    let namespace = shared("monitoring").await;
    namespace.apply(&e2e::manifest::tls_secret("monitoring/web", &Ca::new().issue(&["example.com"]))).await;
    let https = "{name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: web}]}}";
    namespace.serve_echo(&GATEWAY.replace("listeners: [", &format!("listeners: [{https}, "))).await;

    let chart = repository("deploy/helm/chancery");
    let all = "monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true";
    let arguments = ["template", "chancery", chart.to_str().unwrap(), "-s", "templates/monitoring.yaml", "--set", all];
    let rendered = run("helm", &arguments, "").await.unwrap();
    let words = rendered.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_label = |word: &&str| ["envoy_cluster_name", "envoy_response_code_class"].contains(word);
    let used: BTreeSet<_> = words
        .filter(|word| word.starts_with("chancery_") || word.starts_with("envoy_"))
        .filter(|word| !is_label(word))
        .collect();
    assert!(used.len() > 10, "{used:?}");

    let objects = serde_yaml::Deserializer::from_str(&rendered).map(|text| Value::deserialize(text).unwrap());
    let monitors: Vec<_> = objects.filter(|object| object["kind"] == "PodMonitor").collect();
    let missing = async || {
        let page = scrape(&monitors[0], SYSTEM).await + &scrape(&monitors[1], &namespace.name).await;
        let exported: BTreeSet<_> = page.lines().filter_map(|line| line.split([' ', '{']).next()).collect();
        used.iter().filter(|name| !exported.contains(*name)).collect::<Vec<_>>()
    };
    until("every metric to be exported", missing, Vec::is_empty).await;
}

/// The metrics of the first pod that a PodMonitor selects.
async fn scrape(monitor: &Value, namespace: &str) -> String {
    let labels = monitor["spec"]["selector"]["matchLabels"].as_object().unwrap();
    let selector: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
    let pods = get(&format!("--namespace {namespace} pods --selector {}", selector.join(","))).await;
    let pod = items(&pods["items"]).iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null()).unwrap();
    let is_scraped = |port: &&Value| port["name"] == monitor["spec"]["podMetricsEndpoints"][0]["port"];
    let port = items(&pod["spec"]["containers"][0]["ports"]).iter().find(is_scraped).unwrap();
    let address = (ip(&pod["status"]["podIP"]), u16::deserialize(&port["containerPort"]).unwrap());
    Client::new(address.into()).get("/metrics").await.assert_status(200).text()
}
