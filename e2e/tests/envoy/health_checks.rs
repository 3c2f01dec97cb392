//! Active health checks.

use std::time::Duration;

use e2e::manifest::*;
use e2e::{Backend, BackendBuilder, Ca, Load, Site, grpc};

/// Probes often, and is patient with a busy machine.
fn checked(service: &str, probe: &str) -> String {
    let spec = format!("healthCheck: {{interval: 200ms, timeout: 20s, unhealthyThreshold: 1, {probe}}}");
    policy("BackendPolicy", service, &format!("Service/{service}"), &spec)
}

fn pool<const N: usize>(site: &Site, names: [&str; N], protocol: fn(BackendBuilder) -> Backend) -> [Backend; N] {
    let servers = names.map(|name| protocol(site.backend(name)));
    site.expose("app", &servers);
    servers
}

fn grpc_route() -> String {
    forward("GRPCRoute", "app", "app", "parentRefs: [{name: web}]")
}

#[tokio::test]
async fn http_probes_take_endpoints_out_and_bring_them_back() {
    let site = Site::new();
    let [a, b, c] = pool(&site, ["a", "b", "c"], BackendBuilder::http);
    site.apply("app", [gateway(), route_to("app", "app"), checked("app", "http: {path: /healthz}")]);
    let _running = site.start().await;
    let request = site.http().get("/app");
    request.until_spread(&["a", "b", "c"]).await;
    let host = a.requests_to("/healthz").remove(0).host;
    assert!(host.starts_with("app") && !host.contains('/'), "{host}");

    a.set_healthy(false);
    b.set_healthy(false);
    request.until_spread(&["c"]).await;
    c.set_healthy(false);
    request.until_spread(&["503"]).await;
    a.set_healthy(true);
    b.set_healthy(true);
    request.until_spread(&["a", "b"]).await;

    // An endpoint that is removed gets nothing more, although it would pass its probes.
    site.expose("app", [&b]);
    request.until_spread(&["b"]).await;

    b.force_status(Some(418));
    request.until_spread(&["503"]).await;
    let probe = "http: {path: /ping, host: probe.test, expectedStatuses: [418]}";
    site.apply("app", [gateway(), route_to("app", "app"), checked("app", probe)]);
    request.until_spread(&["b"]).await;
    assert_eq!(b.until_requests("/ping", 1).await[0].host, "probe.test");
}

#[tokio::test]
async fn tcp_probes_notice_a_closed_port() {
    let site = Site::new();
    let [mut a, _b] = pool(&site, ["a", "b"], BackendBuilder::http);
    site.apply("app", [gateway(), route_to("app", "app"), checked("app", "tcp: {}")]);
    let _running = site.start().await;

    a.stop().await;
    site.http().get("/app").until_spread(&["b"]).await;
    a.start();
    site.http().get("/app").until_spread(&["a", "b"]).await;
}

#[tokio::test]
async fn grpc_probes_demand_serving_or_only_an_answer() {
    let site = Site::new();
    let guide = site.backend("guide").route_guide();
    let mut greeter = site.backend("greeter").greeter();
    site.expose("app", [&guide, &greeter]);
    site.apply("app", [gateway(), grpc_route()]);
    site.apply("check", [checked("app", "grpc: {service: routeguide.RouteGuide}")]);
    let _running = site.start().await;

    let call = site.http().grpc("/routeguide.RouteGuide/GetFeature");
    call.until_spread(&["guide"]).await;
    let authority = guide.requests_to("/grpc.health").remove(0).host;
    assert!(authority.starts_with("app") && !authority.contains('/'), "{authority}");
    guide.set_healthy(false);
    call.until_spread(&["grpc 14"]).await;

    site.apply("check", [checked("app", "grpc: {expect: Reachable}")]);
    call.until_spread(&["greeter", "guide"]).await;
    greeter.stop().await;
    call.until_spread(&["guide"]).await;
}

#[tokio::test]
async fn with_a_retry_a_stopped_backend_fails_no_later_call() {
    let site = Site::new();
    let [mut a, _b, _c] = pool(&site, ["a", "b", "c"], BackendBuilder::route_guide);
    // Probes are too rare to help, so the calls meet the stopped backend.
    let check = policy("BackendPolicy", "app", "Service/app", "healthCheck: {interval: 1h, timeout: 20s, grpc: {}}");
    site.apply("app", [gateway(), grpc_route(), check, policy("TrafficPolicy", "app", "GRPCRoute/app", "retry: {}")]);
    let (_chancery, envoy) = site.start().await;
    site.http().grpc("/routeguide.RouteGuide/GetFeature").until_spread(&["a", "b", "c"]).await;

    let channel = site.http().channel();
    grpc::get_feature(&channel, &[]).await.unwrap();
    a.stop().await;
    let load = Load::of(move || {
        let channel = channel.clone();
        async move { Ok(grpc::get_feature(&channel, &[]).await?) }
    });
    load.advance(200).await;
    load.stop().await.assert_no_failure();
    assert!(envoy.stat(r"\.upstream_rq_retry$").await > 0);
}

#[tokio::test]
async fn a_probe_that_comes_before_its_client_certificate_costs_no_interval() {
    let site = Site::new();
    let clients = Ca::new();
    let server = site.backend("a").mutual_tls(&site.ca.issue(&["app.test"]), &clients).http();
    site.expose("app", [&server]);
    let tls = "validation: {hostname: app.test, caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}";
    let check = "healthCheck: {interval: 1h, timeout: 20s, http: {path: /healthz}}";
    let policies = [("BackendTLSPolicy", tls), ("BackendPolicy", check)];
    site.apply("policies", policies.map(|(kind, spec)| policy(kind, "app", "Service/app", spec)));
    site.apply("app", [route_to("app", "app"), ca_config_map("ca", &site.ca)]);
    let presenting = |secret: &str| {
        let spec = format!(
            "{{gatewayClassName: chancery, listeners: [{{name: http, protocol: HTTP, port: {HTTP_PORT}}}],
               tls: {{backend: {{clientCertificateRef: {{name: {secret}}}}}}}}}"
        );
        [object("Gateway", "web", &spec), tls_secret(secret, &clients.issue(&["web.test"]))]
    };
    site.apply("gateway", presenting("first"));
    let (_chancery, envoy) = site.start().await;
    site.http().get("/app").await.assert_status(200);

    // Envoy times the probes of a cluster that has had traffic by other fields.
    let load = Load::http(site.http().get("/app"));
    site.apply("gateway", presenting("second"));
    server.until_requests("/healthz", 2).await;
    envoy.until_stat(r"^cluster_manager\.warming_clusters$", 0).await;
    load.advance(50).await;
    load.stop().await.assert_no_failure();
}

#[tokio::test]
async fn many_rules_on_one_service_make_one_probe_per_interval() {
    let site = Site::new();
    let [server] = pool(&site, ["a"], BackendBuilder::http);
    let names: Vec<_> = (0..256).map(|index| format!("r{index}")).collect();
    let timeouts = |(index, name)| {
        policy("TrafficPolicy", name, &format!("HTTPRoute/{name}"), &format!("timeouts: {{request: {}s}}", 60 + index))
    };
    site.apply("routes", names.iter().map(|name| route_to(name, "app")));
    site.apply("policies", names.iter().map(String::as_str).enumerate().map(timeouts));
    site.apply("app", [gateway(), checked("app", "http: {path: /healthz}")]);
    let _running = site.start().await;

    site.http().get("/r255").until_backend("a").await;
    // The proxy waits an interval after each answer, so a busy machine only widens the gaps.
    let probes = server.until_requests("/healthz", 6).await;
    assert!(probes[5].at.duration_since(probes[0].at).unwrap() > Duration::from_millis(900));
}
