//! Ingresses in a cluster: the chart's class, status, events, and edits of annotations.

use e2e::Client;
use e2e::guide::{commands, opening_manifest, page, section};
use serde_json::{Value, json};

use crate::app::{ECHO, ip, until_status};
use crate::guides::{follow, terminal};
use crate::harness::{SYSTEM, exclusive, items};

fn ingress(name: &str, class: &str, annotations: Value) -> String {
    let backend = json!({"service": {"name": "echo", "port": {"name": "http"}}});
    let rule = json!({"http": {"paths": [{"path": format!("/{name}"), "pathType": "Prefix", "backend": backend}]}});
    let (metadata, spec) =
        (json!({"name": name, "annotations": annotations}), json!({"ingressClassName": class, "rules": [rule]}));
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}).to_string()
}

#[tokio::test]
async fn one_value_installs_a_class_whose_ingresses_get_addresses_and_events() {
    let team = exclusive("ingress").await;
    let theirs = "{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: k8s.io/ingress-nginx},
                   metadata: {name: nginx, annotations: {chancery.dev/config-map: ingress/settings}}}";
    team.apply(&format!("{theirs}\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}}}\n{ECHO}"))
        .await;
    team.apply(&[ingress("ours", "chancery", json!({})), ingress("theirs", "nginx", json!({}))].join("\n---\n")).await;

    let (guide, site) = (page("docs/ingress.md"), terminal("ingress").await);
    site.write("gateway.yaml", opening_manifest(&guide));
    let printed = follow(&site, &commands(section(&guide, "The move, step by step"))[..2]).await;
    assert!(printed.contains("served exactly"), "{printed}");

    team.cluster("install --set ingress.enabled=true,ingress.adopt=nginx").await;

    let address = |ingress: &Value| ingress["status"]["loadBalancer"]["ingress"][0]["ip"].clone();
    let ours = team.wait("ingress/ours", |ingress| address(ingress).is_string()).await;
    let gateway = crate::harness::get(&format!("--namespace {SYSTEM} gateway/chancery-ingress")).await;
    assert_eq!(address(&ours), gateway["status"]["addresses"][0]["value"]);
    let client = Client::new((ip(&address(&ours)), 80).into());
    until_status(&client, "/ours", 200).await;
    until_status(&client, "/theirs", 200).await;
    assert_eq!(address(&team.get("ingress/theirs").await), Value::Null);

    team.apply(&ingress("ours", "chancery", json!({"nginx.ingress.kubernetes.io/auth-type": "digest"}))).await;
    until_status(&client, "/ours", 500).await;
    let says_why = |event: &Value| {
        event["message"].as_str().is_some_and(|text| text.contains("auth-type") && text.contains("basic"))
    };
    team.wait("events --field-selector involvedObject.kind=Ingress", |list| items(&list["items"]).iter().any(says_why))
        .await;
    team.kubectl("delete ingressclass nginx").await;
}
