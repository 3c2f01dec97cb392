//! Status is current, is written only when it differs, and leaves other controllers' part alone.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::ensure;
use e2e::manifest::*;
use e2e::{Chancery, eventually};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::harness::{condition, items};
use crate::standalone::{CONTROLLER, Call, Fault, Standalone};

#[tokio::test]
async fn every_kind_gets_a_status_that_is_written_only_when_it_differs() {
    let cluster = Standalone::new().await;
    let Standalone { api, relay, .. } = &cluster;
    let policies = [
        ("AuthPolicy", "HTTPRoute/app", "apiKey: {secretRefs: [{name: keys}]}"),
        ("TrafficPolicy", "HTTPRoute/app", "maxRequestBytes: 1024"),
        ("BackendPolicy", "Service/blue", "circuitBreaker: {}"),
        ("ListenerPolicy", "Gateway/web", "timeouts: {}"),
    ];
    api.apply([gateway(), service("blue"), route_to("app", "blue"), secret("keys", &[("ada", "key")])]).await;
    api.apply([object("Backend", "fixed", "endpoints: [{address: 192.0.2.1, port: 80}]")]).await;
    api.apply(policies.map(|(kind, target, spec)| policy(kind, "main", target, spec))).await;
    let mut chancery = cluster.chancery().flags(&["--allow-backends"]).start().await;

    let class = api.until("GatewayClass", "chancery", |class| is(class, "", "Accepted", "True")).await;
    assert!(items(&class["status"]["supportedFeatures"]).contains(&json!({"name": "HTTPRoute"})));
    let service = api.until("Service", "web-chancery", |service| service["kind"] == "Service").await;
    let address = json!([{"type": "IPAddress", "value": service["spec"]["clusterIP"]}]);
    api.until("Gateway", "web", |web| is(web, "", "Accepted", "True") && web["status"]["addresses"] == address).await;
    let first = api.until("HTTPRoute", "app", |route| is(route, "/parents/0", "ResolvedRefs", "True")).await;
    for (kind, target, _) in policies {
        api.until(kind, "main", |policy| is(policy, "/ancestors/0", "Accepted", "True")).await;
        let columns = api.columns(kind, "main").await;
        let shown = ["Kind", "Target", "Accepted", "Reason"].map(|column| columns[column].as_str().unwrap());
        assert_eq!(shown.join("/"), format!("{target}/True/Accepted"));
    }
    api.until("Backend", "fixed", |backend| is(backend, "", "Accepted", "True")).await;
    assert_eq!(api.columns("Backend", "fixed").await["Address"], "192.0.2.1");
    cluster.settle().await;

    chancery.process.kill().await;
    relay.heal();
    chancery.restart().await;
    relay.until_calls(1, |call| call.method == "PUT").await;
    cluster.settle().await;
    assert_eq!(relay.calls(Call::writes_status).len(), 0);

    let batches = translations(&chancery);
    api.apply([route_to("app", "absent")]).await;
    let second = api.until("HTTPRoute", "app", |route| is(route, "/parents/0", "ResolvedRefs", "False")).await;
    let since =
        |route: &Value, kind| condition(route, &route["status"]["parents"][0], kind)["lastTransitionTime"].clone();
    assert_eq!(since(&first, "Accepted"), since(&second, "Accepted"));
    assert_ne!(since(&first, "ResolvedRefs"), since(&second, "ResolvedRefs"));
    cluster.settle().await;
    assert_eq!(relay.calls(|call| call.uri.contains("/httproutes/app/status")).len(), 1);
    assert_eq!(translations(&chancery), batches + 1);
}

#[tokio::test]
async fn what_other_controllers_wrote_stays_and_ours_goes_when_it_no_longer_applies() {
    let cluster = Standalone::new().await;
    let api = &cluster.api;
    let theirs = |kind| json!({"type": kind, "status": "True", "reason": "Fine", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let entry = |subject: &str, name| {
        let reference = json!({"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": name});
        json!({subject: reference, "controllerName": "example.com/other", "conditions": [theirs("Accepted")]})
    };
    let shared = [("HTTPRoute", "parents", "parentRef"), ("TrafficPolicy", "ancestors", "ancestorRef")];
    api.apply([gateway(), service("blue"), route_to("app", "blue")]).await;
    api.apply([policy("TrafficPolicy", "app", "HTTPRoute/app", "maxRequestBytes: 1024")]).await;
    api.apply([object(
        "Gateway",
        "foreign",
        "{gatewayClassName: other, listeners: [{name: a, protocol: HTTP, port: 80}]}",
    )])
    .await;
    let foreign = api.get("Gateway", "foreign").await;
    for (kind, list, subject) in shared {
        api.edit_status(kind, "app", |status| *status = json!({list: [entry(subject, "z")]})).await;
    }
    let _chancery = cluster.chancery().start().await;
    for (kind, list, subject) in shared {
        api.until(kind, "app", |object| object["status"][list][1]["controllerName"] == CONTROLLER).await;
        api.edit_status(kind, "app", |status| push(&mut status[list], entry(subject, "a"))).await;
    }
    api.until("Gateway", "web", |web| web["status"]["listeners"][0].is_object()).await;
    api.edit_status("Gateway", "web", |status| {
        push(&mut status["conditions"], theirs("example.com/Audited"));
        push(&mut status["listeners"][0]["conditions"], theirs("example.com/Audited"));
    })
    .await;

    api.apply([route_to("app", "absent"), gateway_with("[{name: http, protocol: HTTP, port: 81}]")]).await;
    api.until("HTTPRoute", "app", |route| is(route, "/parents/1", "ResolvedRefs", "False")).await;
    let web = api.until("Gateway", "web", |web| is(web, "/listeners/0", "Accepted", "True")).await;
    for holder in [&web["status"], &web["status"]["listeners"][0]] {
        assert!(items(&holder["conditions"]).contains(&theirs("example.com/Audited")), "{holder}");
    }
    cluster.settle().await;
    assert_eq!(api.get("Gateway", "foreign").await, foreign);

    let set = "{parentRef: {name: web}, listeners: [{name: more, protocol: HTTP, port: 82}]}";
    api.apply([object("ListenerSet", "more", set)]).await;
    api.edit("Gateway", "web", |web| web["spec"]["allowedListeners"] = json!({"namespaces": {"from": "Same"}})).await;
    api.until("ListenerSet", "more", |set| is(set, "", "Accepted", "True")).await;

    api.delete("Gateway", "web").await;
    let set = api.until("ListenerSet", "more", |set| is(set, "", "Accepted", "Unknown")).await;
    assert!(items(&set["status"]["listeners"]).is_empty(), "{set}");
    for (kind, list, subject) in shared {
        // A policy goes on to report on its target, which no Gateway uses now.
        let about_gateways = |object: &Value| -> Vec<Value> {
            items(&object["status"][list]).iter().filter(|entry| entry[subject]["kind"] == "Gateway").cloned().collect()
        };
        api.until(kind, "app", |object| about_gateways(object) == [entry(subject, "z"), entry(subject, "a")]).await;
    }
}

#[tokio::test]
async fn late_watches_and_failed_writes_leave_no_route_without_its_status() {
    const ROUTES: usize = 300;
    let cluster = Standalone::new().await;
    let Standalone { api, relay, .. } = &cluster;
    let writes = AtomicUsize::new(0);
    relay.inject(move |call| match call.writes_status().then(|| writes.fetch_add(1, Ordering::Relaxed) % 6) {
        Some(0 | 3) => Some(Fault::Refuse(409)),
        Some(1) => Some(Fault::Refuse(500)),
        _ => call.is_watch().then_some(Fault::Lag(Duration::from_millis(700))),
    });
    api.apply([gateway(), service("blue")]).await;
    let _chancery = cluster.chancery().start().await;
    // The second generation comes while the watch still shows the first.
    let create =
        async |number| api.apply(["absent", "blue"].map(|backend| route_to(&format!("r{number}"), backend))).await;
    stream::iter(0..ROUTES).for_each_concurrent(4, create).await;

    api.until("Gateway", "web", |web| web["status"]["listeners"][0]["attachedRoutes"] == ROUTES).await;
    eventually("every route's status is current", async || {
        cluster.settle().await;
        let routes = api.list("HTTPRoute").await;
        let current = routes.iter().filter(|route| is(route, "/parents/0", "ResolvedRefs", "True")).count();
        ensure!(current == ROUTES, "that of {current} is");
        Ok(())
    })
    .await;
    assert!(relay.calls(|call| call.fault == Some(Fault::Refuse(409))).len() > ROUTES / 2);
}

#[tokio::test]
async fn a_listener_that_waits_for_its_certificate_lets_the_challenge_through() {
    let cluster = Standalone::new().await;
    let Standalone { api, site, .. } = &cluster;
    let listeners = format!(
        "[{{name: http, protocol: HTTP, port: {HTTP_PORT}}},
          {{name: https, protocol: HTTPS, port: {HTTPS_PORT}, tls: {{certificateRefs: [{{name: issued}}]}}}}]"
    );
    let rules = "[{filters: [{type: RequestRedirect, requestRedirect: {hostname: solver.example}}]}]";
    let on = |section| {
        object(
            "HTTPRoute",
            section,
            &format!("{{parentRefs: [{{name: web, sectionName: {section}}}], rules: {rules}}}"),
        )
    };
    api.apply([gateway_with(&listeners), on("http"), on("https")]).await;
    let chancery = cluster.chancery().start().await;
    let _envoy = cluster.envoy(&chancery).await;

    api.until("Gateway", "web", |web| is(web, "/listeners/1", "ResolvedRefs", "False")).await;
    api.until("HTTPRoute", "https", |route| is(route, "/parents/0", "Accepted", "True")).await;
    site.http().get("/.well-known/acme-challenge/token").until_status(302).await;

    api.apply([tls_secret("issued", &site.ca.issue(&["shop.example"]))]).await;
    site.https("shop.example").get("/").until_status(302).await;
    api.until("Gateway", "web", |web| is(web, "/listeners/1", "ResolvedRefs", "True")).await;
    api.until("Service", "web-chancery", |service| service["spec"]["ports"][1]["port"] == HTTPS_PORT).await;
}

/// Whether a condition, at this JSON pointer into the status, has this status for the object's current generation.
fn is(object: &Value, pointer: &str, kind: &str, status: &str) -> bool {
    condition(object, object["status"].pointer(pointer).unwrap_or_default(), kind)["status"] == status
}

fn push(array: &mut Value, item: Value) {
    array.as_array_mut().unwrap().push(item);
}

fn translations(chancery: &Chancery) -> usize {
    chancery.process.stderr().matches("translated").count()
}
