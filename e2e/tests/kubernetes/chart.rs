//! The chart's values do what `docs/kubernetes.md` says.

use serde_json::Value;

use crate::app::{GATEWAY, OF_WEB};
use crate::harness::{Namespace, SYSTEM, condition, exclusive, items, kubectl, repository, run, try_kubectl};

#[tokio::test]
async fn a_confined_controller_serves_its_namespaces_with_the_class_parameters() {
    let watched = exclusive("watched").await;
    let other = Namespace::create("unwatched").await;
    let parameters = "{apiVersion: chancery.dev/v1alpha1, kind: GatewayParameters, metadata: {name: class},
                       spec: {scheduling: {tolerations: [{key: edge, operator: Exists}]}}}";
    run("kubectl", &["apply", "--namespace", SYSTEM, "--filename", "-"], parameters).await.unwrap();
    watched.cluster("install --set watchNamespaces={watched},gatewayClass.parameters=class").await;

    other.apply(GATEWAY).await;
    watched.serve_echo(GATEWAY).await;
    let proxies = watched.deployed("deployments", |_| true).await;
    assert_eq!(proxies["spec"]["template"]["spec"]["tolerations"][0]["key"], "edge");

    let ignored = other.get("gateway/web").await;
    assert_eq!(*condition(&ignored, &ignored["status"], "Accepted"), Value::Null);
    assert!(items(&other.get(&format!("deployments {OF_WEB}")).await["items"]).is_empty());
    let read_secrets =
        format!("auth can-i --quiet --as system:serviceaccount:{SYSTEM}:chancery get secrets --namespace");
    kubectl(&format!("{read_secrets} watched")).await;
    try_kubectl(&format!("{read_secrets} unwatched")).await.expect_err("it is confined");
}

#[tokio::test]
async fn helm_refuses_a_misspelt_or_impossible_value() {
    let chart = repository("deploy/helm/chancery");
    for (value, named) in
        [("replica=3", "replica"), ("proxy.service.type=Ingress", "type"), ("allow.backend=true", "backend")]
    {
        let refusal = run("helm", &["template", chart.to_str().unwrap(), "--set", value], "").await.expect_err(value);
        let (_, reason) = refusal.split_once("schema").expect(&refusal);
        assert!(reason.contains(named), "{refusal}");
    }
}
