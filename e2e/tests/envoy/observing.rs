//! What Chancery tells of real proxies: its metrics, their logs, its gRPC health, and `diff`'s forecast of drained connections.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;

use anyhow::{Context, ensure};
use e2e::xds::Script;
use e2e::{BackendBuilder, Chancery, Client, Site, eventually, manifest::*, repository, run};
use serde_json::{Value, json};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

async fn scrape(chancery: &Chancery) -> BTreeMap<String, f64> {
    let text = Client::new(chancery.metrics).get("/metrics").await.assert_status(200).text();
    let samples = text.lines().filter_map(|line| line.strip_prefix("chancery_")?.rsplit_once(' '));
    samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
}

async fn until_metric(chancery: &Chancery, series: &str, holds: impl Fn(f64) -> bool) -> BTreeMap<String, f64> {
    eventually(series, async || {
        let all = scrape(chancery).await;
        ensure!(holds(all[series]), "{all:#?}");
        Ok(all)
    })
    .await
}

async fn until_live(chancery: &Chancery, object: &str) {
    run(&["wait", object, "--server", &chancery.debug.to_string()]).await.success();
}

#[tokio::test]
async fn metrics_count_proxies_pushes_acknowledgements_and_rejections() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    site.apply("gateway", [gateway(), route_to("one", "app")]);
    let (chancery, envoy) = site.start().await;
    until_live(&chancery, "httproute/one").await;
    let before = until_metric(&chancery, "proxies", |count| count == 1.0).await;

    site.apply("more", [route_to("two", "app")]);
    let acknowledged = "change_to_ack_seconds_count";
    let after = until_metric(&chancery, acknowledged, |count| count == before[acknowledged] + 1.0).await;
    let rise = |series: &str| after[series] - before[series];
    assert_eq!(rise(r#"xds_responses_total{type="route"}"#), 1.0);
    assert_eq!(rise(r#"xds_responses_total{type="listener"}"#), 0.0);
    assert!(rise(r#"xds_sent_bytes_total{type="route"}"#) > before[r#"xds_sent_bytes_total{type="route"}"#]);
    assert!(rise("change_to_ack_seconds_sum") > 0.0);
    until_metric(&chancery, "translation_seconds_sum", |sum| sum > before["translation_seconds_sum"]).await;
    assert!(before.keys().eq(after.keys()), "a route makes no series of its own");

    let rejections = r#"xds_rejections_total{type="listener"}"#;
    assert_eq!((after[rejections], after["xds_refusals_total"]), (0.0, 0.0));
    let _occupant = TcpListener::bind(site.address(8081)).unwrap();
    site.apply("gateway", [gateway_with("[{name: busy, protocol: HTTP, port: 8081}]")]);
    until_metric(&chancery, rejections, |count| count > 0.0).await;
    Script::connect(&Client::new(chancery.xds), "nameless", "").await.unwrap().refusal().await;
    until_metric(&chancery, "xds_refusals_total", |count| count == 1.0).await;
    drop(envoy);
    until_metric(&chancery, "proxies", |count| count == 0.0).await;
}

#[tokio::test]
async fn the_documented_metrics_are_those_served_and_the_xds_port_is_healthy() {
    let site = Site::new();
    let listeners = "[{name: https, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: shop}]}}]";
    site.apply("gateway", [gateway_with(listeners), tls_secret("shop", &site.ca.issue(&["shop.test"]))]);
    site.apply("rollouts", [rollout_policy("[{proxies: 1, hold: 1s}]")]);
    let chancery = site.chancery().start().await;

    chancery.until_rollout("the policy applies", |own| own["policy"].is_string()).await;
    let all = scrape(&chancery).await;
    let names = all.keys().map(|series| series.split('{').next().unwrap());
    let served: BTreeSet<_> = names
        .map(|name| ["_bucket", "_count", "_sum"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name))
        .collect();
    let page = std::fs::read_to_string(repository().join("docs/commands.md")).unwrap();
    assert_eq!(served, page.split("`chancery_").skip(1).filter_map(|rest| rest.split('`').next()).collect());

    let mut health = HealthClient::new(Client::new(chancery.xds).channel());
    eventually("the xDS port is healthy", async || {
        ensure!(health.check(HealthCheckRequest::default()).await?.get_ref().status() == ServingStatus::Serving);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_debug_address_answers_only_for_its_own_names_and_the_metrics_address_for_any() {
    let site = Site::new();
    site.apply("gateway", [gateway()]);
    let chancery = site.chancery().flags(&["--debug-host", "chancery.internal"]).start().await;
    let known = ["localhost", "LocalHost.:18001", "127.0.0.1:1", "[::1]:18001", "10.0.0.1", "Chancery.internal:80"];
    let foreign = ["evil.test", "localhost.evil.test", "127.0.0.1.evil.test:18001", "a.chancery.internal"];
    for client in [Client::new(chancery.debug), Client::new(chancery.debug).http2()] {
        for (host, status) in known.map(|host| (host, 200)).into_iter().chain(foreign.map(|host| (host, 403))) {
            for path in ["/", "/debug/snapshots"] {
                assert_eq!(client.clone().host(host).get(path).await.status, status, "{host}{path}");
            }
        }
    }
    for path in ["/metrics", "/readyz", "/healthz"] {
        Client::new(chancery.metrics).host("chancery.chancery-system.svc").get(path).await.assert_status(200);
    }
}

#[tokio::test]
async fn two_proxies_from_one_default_bootstrap_show_as_two() {
    let site = Site::new();
    site.apply("gateway", [gateway()]);
    let chancery = site.chancery().start().await;
    let bootstrap =
        run(&["bootstrap", "--gateway", GATEWAY, "--xds-server", &chancery.xds.to_string()]).await.success();
    let _first = site.envoy(&chancery, GATEWAY).spawn_with(&bootstrap).await;
    let second = site.envoy(&chancery, GATEWAY).spawn_with(&bootstrap).await;
    let nodes = Client::new(chancery.debug).get("/debug/nodes");
    let both = nodes.until("lists both", |reply| reply.json()["nodes"][1].is_object()).await.json()["nodes"].take();
    assert_ne!(both[0]["id"], both[1]["id"]);
    for node in both.as_array().unwrap() {
        let own = chancery.get(&format!("/debug/nodes/{}", node["id"].as_str().unwrap())).await;
        assert_eq!((&own["id"], &own["address"]), (&node["id"], &node["address"]));
    }
    drop(second);
    nodes.until("has its plain name again", |reply| reply.json()["nodes"][0]["id"] == "envoy").await;
}

#[tokio::test]
async fn proxies_log_each_change_of_health_and_why_a_call_failed() {
    let site = Site::new();
    let [app, flaky] = site.services(["app", "flaky"], BackendBuilder::http);
    let probe = "healthCheck: {interval: 200ms, timeout: 20s, unhealthyThreshold: 1, http: {path: /healthz}}";
    let outliers = "outlierDetection: {consecutiveErrors: 1, maxEjectionPercent: 100}";
    site.apply("routes", [gateway(), route_to("app", "app"), route_to("flaky", "flaky")]);
    site.apply("probe", [policy("BackendPolicy", "app", "Service/app", probe)]);
    site.apply("outliers", [policy("BackendPolicy", "flaky", "Service/flaky", outliers)]);
    let chancery = site.chancery().start().await;
    let envoy = site.envoy(&chancery, GATEWAY).logging_to_a_socket().start().await;
    let until_event = async |event: &str, port: u16, count: usize| {
        eventually(event, async || {
            let log = envoy.process.stderr();
            let is_it = |line: &&str| line.contains(event) && line.contains(&port.to_string());
            ensure!(log.lines().filter(is_it).count() == count, "{log}");
            Ok(())
        })
        .await
    };
    until_event("add_healthy_event", app.address.port(), 1).await;

    app.set_healthy(false);
    until_event("eject_unhealthy_event", app.address.port(), 1).await;
    site.http().grpc("/app/Call").await;
    let line = envoy.until_logged("uri", "/app/Call").await;
    let reason = json!([line["grpc-status"], line["flags"], line["details"]]);
    assert_eq!(reason, json!([14, "UH", "no_healthy_upstream"]), "{line}");
    app.set_healthy(true);
    until_event("add_healthy_event", app.address.port(), 2).await;

    flaky.force_status(Some(500));
    site.http().get("/flaky").await;
    until_event("CONSECUTIVE_5XX", flaky.address.port(), 1).await;
}

#[tokio::test]
async fn a_bootstrap_that_does_not_open_standard_error_gets_health_checks_without_their_log() {
    let site = Site::new();
    let [app] = site.services(["app"], BackendBuilder::http);
    let probed = |interval: &str| {
        let probe = format!("interval: {interval}, timeout: 20s, unhealthyThreshold: 1, http: {{path: /healthz}}");
        policy("BackendPolicy", "app", "Service/app", &format!("healthCheck: {{{probe}}}"))
    };
    site.apply("routes", [gateway(), route_to("app", "app")]);
    site.apply("probe", [probed("1h")]);
    let chancery = site.chancery().start().await;
    let builder = site.envoy(&chancery, GATEWAY).logging_to_a_socket();
    let mut plain = yaml(&builder.bootstrap().await);
    (plain["node"]["client_features"], plain["admin"]["access_log"]) = (json!([]), json!([]));
    plain["cluster_manager"] = Value::Null;
    let mut envoy = builder.spawn_with(&plain.to_string()).await;
    envoy.ready().await;
    site.http().get("/app").until_backend("app").await;
    site.apply("probe", [probed("200ms")]);
    app.set_healthy(false);
    site.http().get("/app").until_status(503).await;
    until_live(&chancery, "gateway/web").await;
    assert_eq!(envoy.rejections().await, 0);
}

#[tokio::test]
async fn diff_names_the_connections_that_envoy_drains() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let base = |names: &[&str]| {
        let tls = "protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: all}]}";
        let secure: String =
            names.iter().map(|name| format!(", {{name: {name}, hostname: {name}.test, {tls}}}")).collect();
        let gateway = gateway_with(&format!("[{{name: http, protocol: HTTP, port: 8080}}{secure}]"));
        vec![gateway, route_to("app", "app"), tls_secret("all", &site.ca.issue(&["a.test", "b.test", "c.test"]))]
    };
    let idle = |listener: &str| {
        vec![policy("ListenerPolicy", listener, &format!("Gateway/web/{listener}"), "timeouts: {idle: 7m}")]
    };
    let clients =
        [("tcp/8080", site.http()), ("a.test:8443", site.https("a.test")), ("b.test:8443", site.https("b.test"))];
    site.apply("all", base(&["a", "b"]));
    let (chancery, envoy) = site.start().await;

    let steps = [
        ([base(&["a", "b", "c"]), vec![route_to("more", "app")]], None),
        ([base(&["a", "b"]), idle("a")], Some("a.test:8443")),
        ([base(&["a", "b"]), [idle("a"), idle("http")].concat()], Some("tcp/8080")),
    ];
    for (objects, drained) in steps {
        let mut connections = Vec::new();
        for (name, client) in &clients {
            let (mut connection, request) = (client.connect().await.unwrap(), client.get("/app"));
            connection.send(&request).await.unwrap();
            connections.push((*name, connection, request));
        }
        let (file, text) = (site.path("manifests/all.yaml"), objects.concat().join("\n---\n"));
        let [old, new] = [file, site.write("new.yaml", &text)].map(|path| path.display().to_string());
        let forecast = run(&["diff", &old, &new, "-o", "json"]).await.json()["findings"].take();
        let forecast = forecast.as_array().unwrap().iter().filter(|finding| finding["class"] == "drained");
        let forecast: String = forecast.map(ToString::to_string).collect();

        site.write("manifests/all.yaml", text);
        until_live(&chancery, "gateway/web").await;
        connections.sort_by_key(|(name, ..)| drained != Some(*name));
        for (name, mut connection, request) in connections {
            assert_eq!(forecast.contains(name), drained == Some(name), "{name} in {forecast}");
            if drained == Some(name) {
                let is_cut = async || connection.send(&request).await.err().context("it answers");
                eventually("it is cut", is_cut).await;
            } else {
                envoy.until_stat("^listener_manager.total_(filter_chains|listeners)_(draining|warming)$", 0).await;
                connection.send(&request).await.unwrap().assert_status(200);
            }
        }
    }
}

#[tokio::test]
async fn a_proxy_s_metrics_address_answers_prometheus_and_nothing_else() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    site.apply("app", [gateway(), route_to("app", "app")]);
    let (chancery, address) = (site.chancery().start().await, site.free_address());
    let flags = ["--metrics-address", &address.to_string()];
    let builder = site.envoy(&chancery, GATEWAY).bootstrap_flags(&flags);
    // The admin interface of a test's proxy is at the site's own address.
    let bootstrap = builder.bootstrap().await.replace("9901", &builder.admin_port().to_string());
    let _envoy = builder.spawn_with(&bootstrap.replace("\"127.0.0.1\"", &address.ip().to_string())).await;
    site.http().get("/app").until_backend("app").await;

    let client = Client::new(address);
    let series = client.get("/metrics").await.assert_status(200).text();
    for shown in ["envoy_cluster_upstream_rq_total{", "envoy_cluster_membership_healthy{"] {
        assert!(series.lines().any(|line| line.starts_with(shown) && line.contains("default/app")), "{series}");
    }
    assert!(!series.contains("envoy_cluster_update_attempt"), "{series}");
    for request in
        [client.get("/config_dump"), client.get("/metrics?filter=a"), client.request("POST", "/quitquitquit")]
    {
        request.await.assert_status(404);
    }
}
