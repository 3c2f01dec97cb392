//! Who is sent what.

use e2e::{BackendBuilder, Relay};

use super::*;

#[tokio::test]
async fn a_proxy_is_ready_only_once_its_gateway_exists_even_without_routes() {
    let site = Site::new();
    site.apply("other", [gateway()]);
    let chancery = site.chancery().start().await;
    let mut envoys = Vec::new();
    for builder in twin_proxies(&site, chancery.xds) {
        let envoy = builder.spawn().await;
        let node =
            until_node(&chancery, &envoy.node_id, "asks", async |node| node["types"]["cluster"].is_object()).await;
        assert_eq!((&node["waiting"], &node["types"]["cluster"]["responses"]), (&json!(true), &json!(0)));
        envoy.admin.get("/ready").await.assert_status(503);
        envoys.push(envoy);
    }

    site.apply("gateways", twins());
    for (mut envoy, (variant, offset)) in envoys.into_iter().zip(TWINS) {
        envoy.ready().await;
        site.client(HTTP_PORT + offset).get("/").until_status(404).await;
        let node = until_synced(&chancery, &envoy).await;
        assert_eq!((&node["waiting"], &node["variant"]), (&json!(false), &json!(variant)));
        assert!(node["envoyVersion"].as_str().unwrap().starts_with("1."), "{node}");
        assert_eq!(envoy.stat("init_fetch_timeout$").await, 0);
    }
}

#[tokio::test]
async fn a_change_sends_only_itself_to_only_its_gateway_and_a_restart_changes_nothing() {
    let site = Site::new();
    let [_one, _two, _three] = site.services(["one", "two", "three"], BackendBuilder::http);
    let other =
        object("Gateway", "other", "{gatewayClassName: chancery, listeners: [{name: a, protocol: HTTP, port: 8090}]}");
    let routes = [
        route_to("one", "one"),
        route_to("two", "two"),
        forward("HTTPRoute", "three", "three", "parentRefs: [{name: other}]"),
    ];
    site.apply("gateways", [gateway(), other]);
    site.apply("routes", &routes);
    let mut chancery = site.chancery().start().await;
    let envoys = [
        site.envoy(&chancery, GATEWAY).start().await,
        site.envoy(&chancery, GATEWAY).sotw(true).start().await,
        site.envoy(&chancery, "default/other").start().await,
    ];
    let nodes =
        async |chancery: &Chancery| futures::future::join_all(envoys.iter().map(|it| until_synced(chancery, it))).await;
    let before = nodes(&chancery).await;
    until_holds(&envoys[2], "default/one", false).await;

    // The reload that moves the endpoint comes no sooner than the one that reads the comment.
    site.apply("routes", routes.iter().map(|route| format!("# Reviewed.\n{route}")));
    let moved = site.backend("moved").http();
    site.expose("one", [&moved]);
    site.http().get("/one").until_backend("moved").await;
    let after = nodes(&chancery).await;
    for (before, after) in before.iter().zip(&after).take(2) {
        for (label, exchange) in after["types"].as_object().unwrap() {
            let more = ["responses", "resources"]
                .map(|it| exchange[it].as_u64().unwrap() - before["types"][label][it].as_u64().unwrap());
            assert_eq!(more, [u64::from(label == "endpoint"); 2], "{label} of {after:#}");
        }
    }
    assert_eq!(before[2], after[2]);

    let loads = [site.http().get("/one"), site.client(8090).get("/")].map(Load::http);
    let changes = r"^(listener_manager\.listener|cluster_manager\.cluster)_(added|modified|removed)$|\.config_reload$";
    let counts = async || futures::future::join_all(envoys.iter().map(|envoy| envoy.stat(changes))).await;
    let (counted, snapshots) = (counts().await, chancery.get("/debug/snapshots").await);
    chancery.restart().await;
    nodes(&chancery).await;
    assert_eq!((counts().await, chancery.get("/debug/snapshots").await), (counted, snapshots));
    assert_no_failure(loads).await;
}

#[tokio::test]
async fn a_proxy_that_moves_between_replicas_gets_the_present_and_loses_the_past() {
    let site = Site::new();
    let _servers = site.services(["old", "new"], BackendBuilder::http);
    site.apply("gateways", twins());
    site.apply("app", [twin_route_to("app", "old")]);
    let (a, b) = (site.chancery().start().await, site.chancery().start().await);
    let relay = Relay::start(site.free_address(), a.xds).await;
    let envoys = start_twins(&site, relay.address).await;
    let requests = twin_requests(&site, "/app");
    let loads = requests.clone().map(Load::http);

    relay.switch(Some(b.xds));
    for envoy in &envoys {
        until_synced(&b, envoy).await;
    }
    let moved = site.backend("moved").http();
    site.expose("old", [&moved]);
    until_backend(&requests, "moved").await;
    relay.switch(Some(a.xds));
    for envoy in &envoys {
        until_synced(&a, envoy).await;
    }
    until_backend(&requests, "moved").await;
    assert_eq!(a.get("/debug/snapshots").await, b.get("/debug/snapshots").await);

    // State of the world cannot keep a cluster that the server never knew, so only delta is held to no failure.
    let [delta, sotw] = loads;
    assert_no_failure([sotw]).await;
    let old = resource_names(&b, "default/delta", "cluster").await.remove(0);
    relay.switch(None);
    site.apply("app", [twin_route_to("app", "new")]);
    eventually("the replica has the change", async || {
        ensure!(!resource_names(&b, "default/delta", "cluster").await.contains(&old));
        Ok(())
    })
    .await;
    relay.switch(Some(b.xds));
    until_backend(&requests, "new").await;
    for envoy in &envoys {
        until_holds(envoy, &old, false).await;
    }
    assert_no_failure([delta]).await;
}

#[tokio::test]
async fn a_route_table_of_ten_megabytes_arrives() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let headers: Vec<_> = (0..10).map(|n| json!({"name": format!("x-{n}"), "value": "v".repeat(4000)})).collect();
    let rule = |n| {
        json!({
            "matches": [{"path": {"value": format!("/{n}")}}],
            "filters": [{"type": "ResponseHeaderModifier", "responseHeaderModifier": {"set": headers}}],
            "backendRefs": [{"name": "app", "port": 80}],
        })
    };
    let hostnames: Vec<_> = (0..16).map(|n| format!("h{n}.test")).collect();
    site.apply("gateways", twins());
    site.apply(
        "app",
        [twin_route(
            "app",
            &json!({"hostnames": hostnames, "rules": (0..16).map(rule).collect::<Value>()}).to_string(),
        )],
    );
    let chancery = site.chancery().start().await;
    let envoys = start_twins(&site, chancery.xds).await;
    for (envoy, client) in envoys.iter().zip(twin_clients(&site, HTTP_PORT)) {
        assert_eq!(client.host("h15.test").get("/15").await.header("x-9").map(str::len), Some(4000));
        assert!(envoy.stat(r"^cluster\.chancery\.upstream_cx_rx_bytes_total$").await > 10_000_000);
    }
}
