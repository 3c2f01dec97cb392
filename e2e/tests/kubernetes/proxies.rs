//! The proxies that Chancery deploys for a Gateway.

use e2e::Client;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::app::{GATEWAY, OF_WEB, gateway_with, ip, name, text, until_status};
use crate::harness::{condition, items, shared, until};

const PARTS: [&str; 4] = ["serviceaccounts", "configmaps", "deployments", "services"];

#[tokio::test]
async fn a_gateway_owns_its_proxies_from_start_to_end() {
    let namespace = shared("owned").await;
    namespace.apply(GATEWAY).await;
    let address = namespace.programmed("web").await;
    until_status(&Client::new((address, 80).into()), "/", 404).await;

    let gateway = namespace.get("gateway/web").await;
    for kind in PARTS {
        let part = namespace.deployed(kind, |_| true).await;
        assert_eq!(part["metadata"]["ownerReferences"][0]["uid"], gateway["metadata"]["uid"], "{kind}");
    }
    assert_eq!(ip(&namespace.get("service/web-chancery").await["spec"]["clusterIP"]), address);

    namespace.kubectl("delete gateway/web").await;
    namespace.wait(&format!("{},pods {OF_WEB}", PARTS.join(",")), |left| items(&left["items"]).is_empty()).await;
}

#[tokio::test]
async fn drift_is_repaired_and_an_autoscaler_is_left_alone() {
    let namespace = shared("drift").await;
    namespace.apply(GATEWAY).await;
    namespace.programmed("web").await;
    let template = namespace.get("deployment/web-chancery").await["spec"]["template"].take();
    let files = namespace.get("configmap/web-chancery").await["data"].take();

    namespace.kubectl("scale deployment/web-chancery --replicas 0").await;
    namespace.until_condition("gateway/web", "Programmed", "NoResources").await;
    namespace.kubectl("set image deployment/web-chancery envoy=other").await;
    namespace.kubectl(r#"patch configmap/web-chancery --patch {"data":{"bootstrap.yaml":"{}"}}"#).await;
    namespace.kubectl("delete service/web-chancery").await;

    let deployment = namespace.deployed("deployments", |now| now["spec"]["template"] == template).await;
    assert_eq!(deployment["spec"]["replicas"], 0);
    namespace.deployed("configmaps", |now| now["data"] == files).await;
    let service = namespace.deployed("services", |_| true).await;
    let follows = |gateway: &Value| gateway["status"]["addresses"][0]["value"] == service["spec"]["clusterIP"];
    namespace.wait("gateway/web", follows).await;
}

#[tokio::test]
async fn an_object_of_the_same_name_is_never_adopted() {
    let namespace = shared("foreign").await;
    namespace.kubectl("create service clusterip web-chancery --tcp 5432").await;
    let before = namespace.get("service/web-chancery").await;

    namespace.apply(GATEWAY).await;
    let gateway = namespace.until_condition("gateway/web", "Programmed", "NoResources").await;
    let message = text(&condition(&gateway, &gateway["status"], "Programmed")["message"]);
    assert!(message.contains("foreign/web-chancery"), "{message}");
    assert_eq!(namespace.get("service/web-chancery").await, before);

    namespace.kubectl("delete service/web-chancery").await;
    namespace.programmed("web").await;
}

#[tokio::test]
async fn parameters_shape_the_deployment_and_the_service() {
    let namespace = shared("parameters").await;
    let parameters = json!({
        "replicas": 2,
        "resources": {"limits": {"memory": "256Mi"}},
        "scheduling": {"nodeSelector": {"kubernetes.io/os": "linux"}},
        "drainTime": "55s",
        "disruptionBudget": {"minAvailable": "50%"},
        "service": {
            "type": "LoadBalancer",
            "loadBalancerClass": "example.com/balancer",
            "externalTrafficPolicy": "Local",
            "annotations": {"example.com/scheme": "internal"},
        },
    });
    namespace.apply(&gateway_with(&parameters.to_string())).await;

    let deployment = namespace.deployed("deployments", |now| now["status"]["readyReplicas"] == 2).await;
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["resources"], parameters["resources"]);
    assert_eq!(pod["nodeSelector"], parameters["scheduling"]["nodeSelector"]);
    assert_eq!(pod["terminationGracePeriodSeconds"], 60);
    namespace.deployed("poddisruptionbudgets", |budget| budget["status"]["disruptionsAllowed"] == 1).await;
    let service = namespace.deployed("services", |_| true).await;
    for field in ["type", "loadBalancerClass", "externalTrafficPolicy"] {
        assert_eq!(service["spec"][field], parameters["service"][field]);
    }
    assert_eq!(service["metadata"]["annotations"]["example.com/scheme"], "internal");

    // The test cluster has no load balancer, so the test plays its part.
    namespace.until_condition("gateway/web", "Programmed", "AddressNotAssigned").await;
    let assigned = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}});
    namespace.kubectl(&format!("patch service/web-chancery --subresource status --patch {assigned}")).await;
    let gateway = namespace.until_condition("gateway/web", "Programmed", "True").await;
    assert_eq!(gateway["status"]["addresses"], json!([{"type": "Hostname", "value": "lb.example.com"}]));

    namespace.apply(&gateway_with("{replicas: 1}")).await;
    namespace.wait("poddisruptionbudget/web-chancery", Value::is_null).await;
    let service = namespace.deployed("services", |service| service["spec"]["type"] == "ClusterIP").await;
    assert_eq!(service["metadata"]["annotations"]["example.com/scheme"], Value::Null);
}

#[tokio::test]
async fn a_stopping_proxy_asks_clients_to_leave_and_finishes_their_requests() {
    let namespace = shared("drain").await;
    let client = namespace.serve_echo(&gateway_with("{drainTime: 10m}")).await;
    let pod = namespace.deployed("pods", |_| true).await;
    let (mut http1, mut slow) = (client.connect().await.unwrap(), client.connect().await.unwrap());
    let mut http2 = client.stream().await.unwrap();
    http2.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").await.unwrap();
    let slow_request = client.get("/?delay=10s");

    let (slow, ()) = tokio::join!(slow.send(&slow_request), async {
        namespace.kubectl(&format!("delete pod/{} --wait=false", name(&pod))).await;
        let ask = async || http1.send(&client.get("/")).await.unwrap().assert_status(200);
        until("Connection: close", ask, |reply| reply.header("connection") == Some("close")).await;

        // HTTP/2 clients hide GOAWAY, so this one is written by hand: GET / on stream 1, then frames until type 7.
        http2.write_all(b"\0\0\x06\x01\x05\0\0\0\x01\x82\x86\x84\x01\x01a").await.unwrap();
        let mut head = [0; 9];
        while head[3] != 7 {
            http2.read_exact(&mut head).await.expect("GOAWAY comes before the connection ends");
            let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
            http2.read_exact(&mut vec![0; length as usize]).await.unwrap();
        }
    });
    slow.unwrap().assert_status(200);

    // With its clients gone, the proxy does not sit out its drain time.
    drop((http1, http2));
    namespace.wait(&format!("pod/{}", name(&pod)), Value::is_null).await;
}

#[tokio::test]
async fn a_proxy_shows_other_pods_its_metrics_and_no_administration() {
    let namespace = shared("metrics").await;
    let client = namespace.serve_echo(GATEWAY).await;
    client.get("/status/418").await.assert_status(418);
    let pod = ip(&namespace.deployed("pods", |_| true).await["status"]["podIP"]);
    let port = |port: u16| Client::new((pod, port).into());

    let series = async || -> Vec<String> {
        let page = port(19002).get("/metrics").await.assert_status(200).text();
        page.lines().filter(|line| line.contains("metrics/echo")).map(str::to_owned).collect()
    };
    let has = |series: &[String], name: &str| series.iter().any(|line| line.starts_with(name));
    let wanted = ["envoy_cluster_upstream_rq_total", "envoy_cluster_upstream_rq_xx", "envoy_cluster_upstream_rq_time"];
    let before = until("the backend's metrics", series, |series| wanted.iter().all(|name| has(series, name))).await;
    for status in 400..418 {
        client.get(&format!("/status/{status}")).await.assert_status(status);
    }
    assert_eq!(series().await.len(), before.len(), "the number of series follows the traffic");

    for path in ["/config_dump", "/healthcheck/fail", "/drain_listeners", "/quitquitquit", "/metrics/../config_dump"] {
        for number in [19001, 19002] {
            port(number).request("POST", path).await.assert_status(404);
        }
    }
    assert!(port(9901).connect().await.is_err(), "Envoy's usual admin port is open");
    port(19001).get("/ready").await.assert_status(200);
}
