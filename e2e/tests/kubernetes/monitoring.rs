//! The chart's monitors, alert rules and dashboard, tried in a real Prometheus on what the pods export.

use std::collections::BTreeSet;
use std::process::Command;

use e2e::{Ca, Client, Process};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::app::{GATEWAY, name, text};
use crate::harness::{SYSTEM, items, repository, run, shared, until};

#[tokio::test]
async fn every_panel_has_data_and_a_failing_backend_raises_its_alert() {
    let namespace = shared("monitoring").await;
    namespace.apply(&e2e::manifest::tls_secret("monitoring/web", &Ca::new().issue(&["example.com"]))).await;
    let https = "{name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: web}]}}";
    let client = namespace.serve_echo(&GATEWAY.replace("listeners: [", &format!("listeners: [{https}, "))).await;
    namespace.apply(&e2e::manifest::policy("TrafficPolicy", "monitoring/stats", "Gateway/web", "stats: {}")).await;
    namespace.apply(&e2e::manifest::policy("RolloutPolicy", "monitoring/web", "Gateway/web", "{}")).await;

    let [dashboard, controller, proxies, rules] = rendered().await;
    let jobs = [job(&controller, SYSTEM), job(&proxies, &namespace.name)];
    let prometheus = Prometheus::start(&jobs, &rules["spec"]);

    let dashboard: Value = serde_json::from_str(text(&dashboard["data"]["chancery.json"])).unwrap();
    let panels = items(&dashboard["panels"]).iter().map(|panel| {
        let query = text(&panel["targets"][0]["expr"]);
        query.replace("$namespace", "monitoring").replace("$gateway", "web").replace("$__rate_interval", "1m")
    });
    let alerts = items(&rules["spec"]["groups"][0]["rules"]).iter().flat_map(|rule| metrics(text(&rule["expr"])));
    let failing = r#"ALERTS{alertname="ChanceryBackendFailing", gateway="web"}"#.to_owned();
    let queries: BTreeSet<String> = panels.chain(alerts).chain([failing]).collect();
    assert!(queries.len() > 15, "{queries:?}");
    for query in &queries {
        let look = async || {
            client.get("/status/500").await.assert_status(500);
            prometheus.query(query).await
        };
        until(query, look, |answer| !items(&answer["data"]["result"]).is_empty()).await;
    }
    let outages = r#"ALERTS{alertname=~"ChanceryDown|ChanceryProxyDisconnected"}"#;
    until("no outage", async || prometheus.query(outages).await, |answer| answer["data"]["result"] == json!([])).await;
}

#[tokio::test]
async fn each_alert_fires_on_its_fault_and_none_on_a_hiccup() {
    let cases = repository("e2e/tests/kubernetes/alerts.yaml");
    run(repository(".tools/bin/promtool"), &["test", "rules", cases.to_str().unwrap()], "").await.unwrap();
}

/// By kind and name.
async fn rendered() -> [Value; 4] {
    let chart = repository("deploy/helm/chancery");
    let all = "monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true";
    let arguments = ["template", "chancery", chart.to_str().unwrap(), "-s", "templates/monitoring.yaml", "--set", all];
    let yaml = run("helm", &arguments, "").await.unwrap();
    let objects = serde_yaml::Deserializer::from_str(&yaml).map(|text| Value::deserialize(text).unwrap());
    let mut objects: Vec<_> = objects.collect();
    objects.sort_by_key(|object| format!("{} {}", text(&object["kind"]), name(object)));
    objects.try_into().unwrap()
}

fn metrics(query: &str) -> impl Iterator<Item = String> {
    let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_label = |word: &str| ["envoy_cluster_name", "envoy_response_code_class"].contains(&word);
    words
        .filter(move |word| (word.starts_with("chancery_") || word.starts_with("envoy_")) && !is_label(word))
        .map(Into::into)
}

/// The scrape configuration that the Prometheus Operator would make of a PodMonitor, for one namespace.
fn job(monitor: &Value, namespace: &str) -> Value {
    let labels = monitor["spec"]["selector"]["matchLabels"].as_object().unwrap();
    let selector: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
    let endpoint = &monitor["spec"]["podMetricsEndpoints"][0];
    let mut relabelings = vec![
        json!({"action": "keep", "source_labels": ["__meta_kubernetes_pod_container_port_name"], "regex": endpoint["port"]}),
        json!({"target_label": "namespace", "source_labels": ["__meta_kubernetes_namespace"]}),
        json!({"target_label": "pod", "source_labels": ["__meta_kubernetes_pod_name"]}),
    ];
    relabelings.extend(items(&endpoint["relabelings"]).iter().map(|own| {
        let replacement = own["replacement"].as_str().unwrap_or("$1");
        json!({"target_label": own["targetLabel"], "source_labels": own["sourceLabels"], "replacement": replacement})
    }));
    let pods = json!({
        "role": "pod",
        "kubeconfig_file": std::env::var("KUBECONFIG").unwrap(),
        "namespaces": {"names": [namespace]},
        "selectors": [{"role": "pod", "label": selector.join(",")}],
    });
    json!({"job_name": name(monitor), "kubernetes_sd_configs": [pods], "relabel_configs": relabelings})
}

struct Prometheus {
    client: Client,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    fn start(jobs: &[Value], rules: &Value) -> Self {
        let folder = TempDir::new().unwrap();
        let global = json!({"scrape_interval": "2s", "evaluation_interval": "2s"});
        let config = json!({"global": global, "rule_files": ["rules.yml"], "scrape_configs": jobs});
        std::fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        std::fs::write(folder.path().join("rules.yml"), rules.to_string()).unwrap();
        // The cluster's network is the tests' alone, so a fixed port is free.
        let address = "127.0.0.1:9090";
        let mut command = Command::new(repository(".tools/prometheus/bin/prometheus"));
        command.args(["--web.listen-address", address]).current_dir(&folder);
        let _process = Process::spawn(&mut command, &folder.path().join("prometheus"));
        Self { client: Client::new(address.parse().unwrap()), _process, _folder: folder }
    }

    /// Null while Prometheus starts.
    async fn query(&self, query: &str) -> Value {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let reply = self.client.get(&format!("/api/v1/query?query={escaped}")).send().await;
        reply.ok().filter(|reply| reply.status != 503).map(|reply| reply.json()).unwrap_or_default()
    }
}
