//! Which policy is in force where, and what its status says.

use std::time::Duration;

use e2e::grpc::Chat;
use e2e::jwt::{self, Key};
use e2e::manifest::*;
use e2e::{BackendBuilder, Request, Site, assert_outcomes};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// A policy that shows itself by the largest body that it admits.
fn size_limit(name: &str, target: &str, bytes: usize) -> String {
    policy("TrafficPolicy", name, target, &format!("maxRequestBytes: {bytes}"))
}

async fn assert_size_limit(request: Request, bytes: usize) {
    assert_outcomes([(request.clone().body(vec![0; bytes]), "app"), (request.body(vec![0; bytes + 1]), "413")]).await;
}

#[tokio::test]
async fn the_most_specific_policy_wins_each_field() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let gateway = "
        gatewayClassName: chancery
        allowedListeners: {namespaces: {from: Same}}
        listeners: [{name: http, protocol: HTTP, port: 8080}, {name: own, protocol: HTTP, port: 8081}]";
    let set = "
        parentRef: {name: web}
        listeners: [{name: http, protocol: HTTP, port: 8082}, {name: own, protocol: HTTP, port: 8083}]";
    let rules = "
        rules:
        - {matches: [{path: {value: /route}}], backendRefs: [{name: app, port: 80}]}
        - {name: own, matches: [{path: {value: /rule}}], backendRefs: [{name: app, port: 80}]}";
    let broad = "{maxRequestBytes: 10, localRateLimit: [{requests: 1, per: 24h, by: [{type: Header, name: once}]}]}";
    site.apply(
        "app",
        [
            object("Gateway", "web", gateway),
            object("ListenerSet", "set", set),
            forward("HTTPRoute", "bare", "app", "parentRefs: [{name: web}, {kind: ListenerSet, name: set}]"),
            attached("HTTPRoute", "covered", rules),
            size_limit("listener", "Gateway/web/own", 20),
            size_limit("set", "ListenerSet/set", 30),
            size_limit("set-listener", "ListenerSet/set/own", 40),
            created(2020, size_limit("route", "HTTPRoute/covered", 50)),
            created(2025, size_limit("a-younger", "HTTPRoute/covered", 5)),
            size_limit("rule", "HTTPRoute/covered/own", 60),
        ],
    );
    site.apply("broad", [size_limit("gateway", "Gateway/web", 10)]);
    let (chancery, _envoy) = site.start().await;

    let post = |port, path| site.client(port).request("POST", path);
    let levels = [(8080, "/"), (8081, "/"), (8082, "/"), (8083, "/"), (8081, "/route"), (8081, "/rule")];
    for ((port, path), bytes) in levels.into_iter().zip((10..).step_by(10)) {
        assert_size_limit(post(port, path), bytes).await;
    }
    for name in ["gateway", "listener", "set", "set-listener", "route", "rule"] {
        chancery.until_condition(&format!("TrafficPolicy/{name}"), "Accepted=True").await;
    }
    assert_eq!(chancery.object("TrafficPolicy/rule").await["status"]["ancestors"][0]["ancestorRef"]["name"], "web");
    let lost = chancery.until_condition("TrafficPolicy/a-younger", "Accepted=False/Conflicted").await;
    assert!(lost["message"].as_str().unwrap().contains("route"), "{lost}");

    // A field that no narrower policy sets reaches every rule.
    site.apply("broad", [policy("TrafficPolicy", "gateway", "Gateway/web", broad)]);
    post(8081, "/rule").until_status(429).await;
    post(8083, "/").until_status(429).await;
}

#[tokio::test]
async fn a_locked_policy_binds_narrower_ones() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let limit =
        |requests| format!("localRateLimit: [{{requests: {requests}, per: 24h, by: [{{type: Header, name: user}}]}}]");
    site.apply(
        "app",
        [
            gateway(),
            policy(
                "TrafficPolicy",
                "operator",
                "Gateway/web",
                &format!("locked: true\nmaxRequestBytes: 10\n{}", limit(2)),
            ),
            route_to("loose", "app"),
            policy("TrafficPolicy", "loose", "HTTPRoute/loose", &format!("maxRequestBytes: 99\n{}", limit(99))),
            route_to("tight", "app"),
            policy("TrafficPolicy", "tight", "HTTPRoute/tight", &limit(1)),
        ],
    );
    let (chancery, _envoy) = site.start().await;

    let by = |user, path| site.http().request("POST", path).header("user", user);
    assert_size_limit(by("a", "/loose"), 10).await;
    assert_outcomes([(by("b", "/loose"), "app"), (by("b", "/loose"), "app"), (by("b", "/loose"), "429")]).await;
    assert_outcomes([(by("c", "/tight"), "app"), (by("c", "/tight"), "429")]).await;
    chancery.until_condition("TrafficPolicy/loose", "Overridden=True").await;
}

#[tokio::test]
async fn check_refuses_a_policy_without_its_target() {
    let site = Site::new();
    site.apply("app", [gateway(), route_to("app", "app"), service("app")]);
    site.run("check", &[]).await.success();
    for (kind, target, spec) in [
        ("AuthPolicy", "HTTPRoute/absent", "authorization: {}"),
        ("AuthPolicy", "HTTPRoute/app/absent", "authorization: {}"),
        ("TrafficPolicy", "HTTPRoute/absent", "retry: {}"),
        ("TrafficPolicy", "HTTPRoute/app/absent", "retry: {}"),
        ("BackendPolicy", "Service/absent", "outlierDetection: {}"),
        ("BackendPolicy", "Service/app/absent", "outlierDetection: {}"),
        ("ListenerPolicy", "Gateway/absent", "path: {}"),
        ("ListenerPolicy", "Gateway/web/absent", "path: {}"),
    ] {
        site.apply("policy", [policy(kind, "stray", target, spec)]);
        let check = site.run("check", &[]).await;
        assert!(
            check.code == Some(1) && (check.stdout.clone() + &check.stderr).contains("absent"),
            "{target}: {check:?}"
        );
    }
}

#[tokio::test]
async fn policies_on_one_route_leave_the_streams_of_others_alone() {
    let site = Site::new();
    let _servers =
        (site.services(["app"], BackendBuilder::http), site.services(["guide"], BackendBuilder::route_guide));
    let guide = forward("GRPCRoute", "guide", "guide", "parentRefs: [{name: web}]");
    site.apply("app", [gateway(), guide, route_to("socket", "app"), route_to("edited", "app")]);
    let (_chancery, envoy) = site.start().await;
    let mut chat = Chat::open(&site.http().channel(), &[]).await.unwrap();
    let mut socket = site.http().websocket("/socket").await.unwrap();

    let (first, second) = (Key::es256(), Key::es256());
    let protect = |key| {
        let jwt = json!({"jwt": {"providers": [{"name": "idp", "jwks": {"inline": jwt::jwks([key])}}]}});
        policy("AuthPolicy", "edited", "HTTPRoute/edited", &jwt.to_string())
    };
    let limits =
        "{localRateLimit: [{requests: 1, per: 24h}], maxRequestBytes: 1Ki, bandwidth: {responseBytesPerSecond: 1Mi}}";
    let request = site.http().get("/edited").bearer(&second.sign(json!({})));
    site.apply("policy", [protect(&first)]);
    request.until_status(401).await;
    site.apply("policy", [protect(&second), policy("TrafficPolicy", "edited", "HTTPRoute/edited", limits)]);
    request.until_status(429).await;
    let sticky = "loadBalancer: {type: ConsistentHash, by: {type: Cookie, name: session, ttl: 1h}}";
    site.apply("policy", [policy("BackendPolicy", "sticky", "Service/app", sticky)]);
    request.until("sets a cookie", |reply| reply.header("set-cookie").is_some()).await;
    site.remove("policy");
    request.until("sets no cookie", |reply| reply.header("set-cookie").is_none()).await;
    site.http().get("/edited").until_spread(&["app"]).await;

    // The harness gives Envoy a drain time of one second.
    tokio::time::sleep(Duration::from_secs(2)).await;
    chat.say("still there?").await.unwrap();
    socket.write_u8(7).await.unwrap();
    assert_eq!(socket.read_u8().await.unwrap(), 7);
    assert_eq!(envoy.stat(r"^listener_manager\.listener_(modified|in_place_updated|removed)$").await, 0);
}
