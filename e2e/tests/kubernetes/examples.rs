//! The manifests that `deploy/` and `examples/` offer, used as their comments say.

use e2e::{Ca, Client, chancery_bin};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::{ECHO, GATEWAY, ROUTE, ip, name, names, until_status};
use crate::controller::{DebugPort, image, replicas, until_no_controller, until_replicas_agree};
use crate::harness::{SYSTEM, exclusive, get, items, kubectl, repository, run, shared, until};

/// The image that the manifests name.
const RELEASE: &str = "chancery:0.2.0";

#[tokio::test]
async fn unmanaged_proxies_are_served() {
    let namespace = shared("unmanaged").await;
    namespace.apply(&[&read("deploy/examples/unmanaged.yaml"), &ROUTE.replace("web", "edge"), ECHO].concat()).await;
    let address = namespace.programmed("edge").await;
    assert_eq!(address, ip(&namespace.get("service/edge-envoy").await["spec"]["clusterIP"]));
    until_status(&Client::new((address, 8080).into()), "/", 200).await;
    assert_eq!(names(&namespace.get("deployments").await), ["echo"]);
}

#[tokio::test]
async fn a_sidecar_follows_its_config_map() {
    let namespace = shared("sidecar").await;
    let bootstrap = chancery(&["bootstrap", "--gateway", "default/web"], "").await;
    let metadata = json!({"name": "sidecar-bootstrap"});
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"bootstrap.yaml": bootstrap}});
    namespace.apply(&map.to_string()).await;
    let example = read("deploy/examples/sidecar.yaml").replace(RELEASE, &image().await);
    namespace.apply(&[&example, ECHO].concat()).await;
    let client = Client::new((ip(&namespace.get("service/sidecar").await["spec"]["clusterIP"]), 80).into());
    until_status(&client, "/echo", 200).await;

    namespace.apply(&example.replace("/echo", "/moved")).await;
    // A change to its pod makes the kubelet update a volume now, and not within a minute.
    namespace.kubectl("annotate pods --selector app=sidecar edited=yes").await;
    until_status(&client, "/moved", 200).await;
    client.get("/echo").await.assert_status(404);
}

#[tokio::test]
async fn the_plain_manifests_install_what_the_chart_removed() {
    let namespace = exclusive("plain").await;
    let path = std::env::var("CHANCERY_MANIFESTS").unwrap_or("deploy/chancery.yaml".into());
    let manifests = read(&path).replace(&format!("{RELEASE:?}"), &image().await).replace("=LoadBalancer", "=ClusterIP");
    run("helm", &["uninstall", "--namespace", SYSTEM, "chancery", "--wait"], "").await.unwrap();
    // Pods outlive their installation, and would stand behind the next one's Service with their account gone.
    until_no_controller().await;
    assert_eq!(get("gatewayclass/chancery").await, Value::Null);
    assert_ne!(get("crd/authpolicies.chancery.dev").await, Value::Null);

    run("kubectl", &["apply", "--server-side", "--filename", "-"], &manifests).await.unwrap();
    namespace.serve_echo(GATEWAY).await;

    kubectl("delete gatewayclass/chancery").await;
    let labelled = ["delete", "--ignore-not-found", "--selector", "app.kubernetes.io/name=chancery", "--filename", "-"];
    run("kubectl", &labelled, &manifests).await.unwrap();
    until_no_controller().await;
}

#[tokio::test]
async fn the_grpc_gateway_is_the_same_from_the_cluster_and_from_files() {
    let namespace = shared("grpc").await;
    let certificate = Ca::new().issue(&["grpc.example.com"]);
    let keys = [
        e2e::manifest::tls_secret("grpc/grpc-example-com", &certificate),
        e2e::manifest::config_map("grpc/idp-keys", &[("jwks.json", &e2e::jwt::jwks([&e2e::jwt::Key::es256()]))]),
    ];
    let example = read("examples/grpc-gateway.yaml");
    let example = serde_yaml::Deserializer::from_str(&example).map(|text| Value::deserialize(text).unwrap());
    let documents: Vec<_> = example.map(|object| with_services(object).to_string()).chain(keys).collect();
    namespace.apply(&format!("{ECHO}---\n{}", documents.join("\n---\n"))).await;
    namespace.programmed("grpc").await;
    namespace.kubectl("rollout status deployment/echo --timeout 3m").await;

    let debug = DebugPort::of(name(&replicas().await[0])).await;
    let of_type = |dump: &Value, r#type: &str| -> Vec<Value> {
        items(&dump["resources"]).iter().filter(|resource| resource["type"] == r#type).cloned().collect()
    };
    let both = async || {
        let files = namespace
            .kubectl("get gateways,grpcroutes,chancery,services,endpointslices,secrets,configmaps -o yaml")
            .await;
        let files: Value =
            serde_json::from_str(&chancery(&["translate", "-", "--output", "json"], &files).await).unwrap();
        [&debug.get("/debug/snapshots/grpc/grpc").await, &files["gateways"][0]]
            .map(|dump| ["route", "cluster", "endpoint"].map(|r#type| of_type(dump, r#type)))
    };
    let is_populated = |assignment: &Value| !items(&assignment["resource"]["endpoints"]).is_empty();
    let agree = |[cluster, files]: &[[Vec<Value>; 3]; 2]| cluster == files && cluster[2].iter().all(is_populated);
    let [served, _] = until("the cluster and its files to agree", both, agree).await;
    assert_eq!(served.map(|resources| resources.len()), [2, 3, 3]);
    until_replicas_agree("grpc/grpc").await;
}

/// An object of the example, with a Service in front of the `echo` pods in place of each Backend.
fn with_services(mut object: Value) -> Value {
    if object["kind"] == "Backend" {
        let spec = json!({"selector": {"app": "echo"}, "ports": [{"port": 80, "targetPort": 3000}]});
        return json!({"apiVersion": "v1", "kind": "Service", "metadata": object["metadata"], "spec": spec});
    }
    fn each(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
        list.and_then(Value::as_array_mut).into_iter().flatten()
    }
    for target in each(object.pointer_mut("/spec/targetRefs")).filter(|target| target["kind"] == "Backend") {
        *target = json!({"group": "", "kind": "Service", "name": target["name"]});
    }
    for backend in each(object.pointer_mut("/spec/rules")).flat_map(|rule| each(rule.get_mut("backendRefs"))) {
        *backend = json!({"name": backend["name"], "port": 80});
    }
    object
}

async fn chancery(arguments: &[&str], input: &str) -> String {
    run(chancery_bin(), arguments, input).await.unwrap()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}
