//! No request fails while backends, proxies, the controller or the API server come and go.

use std::time::Duration;

use e2e::{Client, Load, chancery_bin};
use serde_json::Value;

use crate::app::{GATEWAY, OF_WEB, ROUTE, ip, name, names, text, until_status};
use crate::controller::{leader, replicas, until_no_controller, until_replicas_agree};
use crate::harness::{Namespace, SYSTEM, condition, exclusive, items, kubectl, shared, try_kubectl};

#[tokio::test]
async fn through_a_backends_rolling_update() {
    let namespace = shared("backend-rollout").await;
    let traffic = Traffic::start(&namespace.serve_echo(GATEWAY).await).await;
    roll(&namespace, "echo", "--selector app=echo").await;
    traffic.assert_no_failure().await;
}

#[tokio::test]
async fn through_a_proxys_rolling_update() {
    let namespace = shared("proxy-rollout").await;
    let traffic = Traffic::start(&namespace.serve_echo(GATEWAY).await).await;
    roll(&namespace, "web-chancery", OF_WEB).await;
    traffic.assert_no_failure().await;
}

#[tokio::test]
async fn through_the_leaders_death() {
    let namespace = exclusive("leader").await;
    let client = namespace.serve_echo(GATEWAY).await;
    let traffic = Traffic::start(&client).await;
    let old = leader().await;
    let pod = replicas().await.into_iter().find(|pod| old == name(pod)).expect("a replica leads");

    namespace.cluster(&format!("kill {}", container(&pod))).await;
    kubectl(&format!("delete --namespace {SYSTEM} pod/{} --force", name(&pod))).await;

    assert_change_is_served_and_reported(&namespace, &client).await;
    assert_ne!(leader().await, old);
    kubectl(&format!("rollout status --namespace {SYSTEM} deployment/chancery --timeout 3m")).await;
    until_replicas_agree("leader/web").await;
    traffic.assert_no_failure().await;
}

#[tokio::test]
async fn through_an_upgrade_that_neither_rolls_nor_drains_a_proxy() {
    let namespace = exclusive("upgrade").await;
    let client = namespace.serve_echo(GATEWAY).await;
    let traffic = Traffic::start(&client).await;
    let mut connection = client.connect().await.unwrap();
    connection.send(&client.get("/")).await.unwrap().assert_status(200);
    let proxies = async || {
        let generation = namespace.get("deployment/web-chancery").await["metadata"]["generation"].take();
        (generation, names(&namespace.get(&format!("pods {OF_WEB}")).await))
    };
    let before = proxies().await;

    let program = chancery_bin();
    namespace
        .cluster(&format!("image docker.io/library/chancery:next {}:/usr/local/bin/chancery", program.display()))
        .await;
    namespace.cluster("install --set image.repository=chancery --set-string image.tag=next").await;
    assert!(replicas().await.iter().all(|pod| pod["spec"]["containers"][0]["image"] == "chancery:next"));

    assert_change_is_served_and_reported(&namespace, &client).await;
    assert_eq!(proxies().await, before);
    assert_eq!(connection.send(&client.get("/")).await.unwrap().assert_status(200).header("connection"), None);
    traffic.assert_no_failure().await;
}

#[tokio::test]
async fn through_an_outage_of_the_api_server_in_which_a_replica_restarts() {
    let namespace = exclusive("outage").await;
    let client = namespace.serve_echo(GATEWAY).await;
    let traffic = Traffic::start(&client).await;
    let pods = replicas().await;
    let probes = |pod: &Value| Client::new((ip(&pod["status"]["podIP"]), 18002).into());

    namespace.cluster("api stop").await;
    let outage = tokio::time::sleep(Duration::from_secs(30));
    namespace.cluster(&format!("kill {}", container(&pods[0]))).await;
    until_status(&probes(&pods[0]), "/readyz", 503).await;
    outage.await;
    probes(&pods[0]).get("/readyz").await.assert_status(503);
    probes(&pods[1]).get("/readyz").await.assert_status(200);
    namespace.cluster("api start").await;

    until_status(&probes(&pods[0]), "/readyz", 200).await;
    assert_change_is_served_and_reported(&namespace, &client).await;
    traffic.assert_no_failure().await;
}

#[tokio::test]
async fn without_a_controller_old_proxies_serve_and_new_ones_are_not_ready() {
    let namespace = exclusive("no-controller").await;
    let traffic = Traffic::start(&namespace.serve_echo(GATEWAY).await).await;
    let old = namespace.deployed("pods", |_| true).await;
    namespace.cluster("install --set replicas=0").await;
    until_no_controller().await;

    namespace.kubectl("scale deployment/web-chancery --replicas 2").await;
    let is_new = |pod: &&Value| name(pod) != name(&old) && pod["status"]["phase"] == "Running";
    let pods =
        namespace.wait(&format!("pods {OF_WEB}"), |pods| items(&pods["items"]).iter().any(|pod| is_new(&pod))).await;
    let new = items(&pods["items"]).iter().find(is_new).unwrap();
    // Longer than two probes take.
    let ready = format!("--namespace no-controller wait --for condition=Ready --timeout 6s pod/{}", name(new));
    try_kubectl(&ready).await.expect_err("it has no configuration");

    namespace.cluster("install").await;
    namespace.deployed("deployments", |now| now["status"]["readyReplicas"] == 2).await;
    traffic.assert_no_failure().await;
}

/// Requests over kept-alive connections, and over a new connection each.
pub struct Traffic([Load; 2]);

impl Traffic {
    pub async fn start(client: &Client) -> Self {
        let request = client.get("/");
        let kept_alive = Load::http(request.clone());
        let one_each = Load::of(move || {
            let request = request.clone();
            async move {
                // Each closed connection holds a port for a minute.
                tokio::time::sleep(Duration::from_millis(100)).await;
                request.send().await?.with_status(200).map(|_| String::new())
            }
        });
        one_each.advance(4).await;
        Self([kept_alive, one_each])
    }

    pub async fn assert_no_failure(self) {
        for load in self.0 {
            load.advance(8).await;
            load.stop().await.assert_no_failure();
        }
    }
}

/// Replaces a Deployment's pod, and waits until the old one is gone.
async fn roll(namespace: &Namespace, deployment: &str, pods: &str) {
    let old = names(&namespace.get(&format!("pods {pods}")).await);
    namespace.kubectl(&format!("rollout restart deployment/{deployment}")).await;
    namespace.wait(&format!("pod/{}", old[0]), Value::is_null).await;
}

/// Shows that the proxy is connected to a replica, and that one of them leads.
pub async fn assert_change_is_served_and_reported(namespace: &Namespace, client: &Client) {
    let rules =
        "rules: [{matches: [{path: {value: /moved}}], filters: [{type: RequestRedirect, requestRedirect: {}}]}, ";
    namespace.apply(&ROUTE.replace("rules: [", rules)).await;
    until_status(client, "/moved", 302).await;
    let accepted = |route: &Value| condition(route, &route["status"]["parents"][0], "Accepted")["status"] == "True";
    namespace.wait("httproute/echo", accepted).await;
}

fn container(pod: &Value) -> &str {
    text(&pod["status"]["containerStatuses"][0]["containerID"])
}
