//! GRPCRoute, with real gRPC clients and servers.

use std::time::Duration;

use e2e::grpc::{self, Chat, Point, RouteGuideClient, Walk};
use e2e::jwt::{self, Key};
use e2e::manifest::*;
use e2e::{BackendBuilder, Site, assert_outcomes};
use futures::{TryStreamExt, stream};
use serde_json::json;
use tonic::Code;

fn route_all(service: &str) -> String {
    forward("GRPCRoute", service, service, "parentRefs: [{name: web}]")
}

#[tokio::test]
async fn the_most_specific_match_takes_a_call() {
    let site = Site::new();
    let names = ["package", "service", "exact", "header", "method", "regex", "http"];
    let _servers = site.services(names, BackendBuilder::http);
    let rules = r"
        rules:
        - matches: [{method: {type: RegularExpression, service: 'shop\..+'}}]
          backendRefs: [{name: package, port: 80}]
        - matches: [{method: {service: shop.Cart}}]
          backendRefs: [{name: service, port: 80}]
        - matches: [{method: {service: shop.Cart}, headers: [{name: tier, type: RegularExpression, value: gold|silver}]}]
          backendRefs: [{name: header, port: 80}]
        - matches: [{method: {service: shop.Cart, method: Add}}]
          backendRefs: [{name: exact, port: 80}]
        - matches: [{method: {method: Ping}}]
          backendRefs: [{name: method, port: 80}]
        - matches: [{method: {type: RegularExpression, service: '^a\.One$|^b\.Two$', method: Get|List}}]
          backendRefs: [{name: regex, port: 80}]";
    let http =
        "rules: [{matches: [{path: {type: Exact, value: /shop.Cart/Add}}], backendRefs: [{name: http, port: 80}]}]";
    site.apply("app", [gateway(), attached("GRPCRoute", "app", rules), attached("HTTPRoute", "app", http)]);
    let _running = site.start().await;

    let call = |method| site.http().grpc(method);
    assert_outcomes([
        (call("/shop.Cart/Add").header("tier", "gold"), "exact"),
        (call("/shop.Cart/AddAll").header("tier", "gold"), "header"),
        (call("/shop.Cart/AddAll"), "service"),
        (call("/shop.Carts/Add"), "package"),
        (call("/shopXCart/Add"), "grpc 12"),
        (call("/any.Thing/Ping"), "method"),
        (call("/any.Thing/Pings"), "grpc 12"),
        (call("/a.One/Get"), "regex"),
        (call("/b.Two/List"), "regex"),
        (call("/a.One/Put"), "grpc 12"),
        (call("/c.Three/List"), "grpc 12"),
        (site.http().get("/shop.Cart/Add"), "http"),
        (site.http().get("/shop.Cart/AddAll"), "404"),
    ])
    .await;
}

#[tokio::test]
async fn real_clients_are_routed_by_package_service_and_method_on_either_port() {
    let site = Site::new();
    let _guides = site.services(["service", "method"], BackendBuilder::route_guide);
    let _greeter = site.services(["package"], BackendBuilder::greeter);
    let listeners = "
        - {name: http, protocol: HTTP, port: 8080}
        - {name: a, protocol: HTTPS, port: 8443, hostname: a.test, tls: {certificateRefs: [{name: a}]}}";
    let rules = r"
        rules:
        - matches: [{method: {type: RegularExpression, service: '(helloworld|routeguide)\..+'}}]
          backendRefs: [{name: package, port: 80}]
        - matches: [{method: {service: routeguide.RouteGuide}}]
          backendRefs: [{name: service, port: 80}]
        - matches: [{method: {service: routeguide.RouteGuide, method: RouteChat}}]
          backendRefs: [{name: method, port: 80}]";
    let certificate = tls_secret("a", &site.ca.issue(&["a.test"]));
    site.apply("app", [gateway_with(listeners), certificate, attached("GRPCRoute", "app", rules)]);
    let _running = site.start().await;

    for channel in [site.http().channel(), site.https("a.test").channel()] {
        assert_eq!(grpc::say_hello(&channel, &[]).await.unwrap(), "package");
        assert_eq!(grpc::get_feature(&channel, &[]).await.unwrap(), "service");
        assert_eq!(Chat::open(&channel, &[]).await.unwrap().say("hello").await.unwrap(), "method");
    }
}

#[tokio::test]
async fn calls_of_all_kinds_pass_in_plaintext_and_over_tls_on_either_side() {
    let site = Site::new();
    let _plain = site.services(["plain"], BackendBuilder::route_guide);
    let secure = site.backend("secure").tls(&site.ca.issue(&["inner.test"])).route_guide();
    site.expose("secure", [&secure]);
    let listeners = "
        - {name: http, protocol: HTTP, port: 8080}
        - {name: a, protocol: HTTPS, port: 8443, hostname: a.test, tls: {certificateRefs: [{name: a}]}}
        - {name: b, protocol: HTTPS, port: 8443, hostname: b.test, tls: {certificateRefs: [{name: b}]}}";
    let validation = "validation: {hostname: inner.test, caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}";
    site.apply(
        "app",
        [
            gateway_with(listeners),
            tls_secret("a", &site.ca.issue(&["a.test"])),
            tls_secret("b", &site.ca.issue(&["b.test"])),
            ca_config_map("ca", &site.ca),
            policy("BackendTLSPolicy", "secure", "Service/secure", validation),
            forward("GRPCRoute", "plain", "plain", "{parentRefs: [{name: web}], hostnames: [a.test]}"),
            forward("GRPCRoute", "secure", "secure", "{parentRefs: [{name: web}], hostnames: [b.test]}"),
        ],
    );
    let _running = site.start().await;

    for (host, server) in [("a.test", "plain"), ("b.test", "secure")] {
        for channel in [site.http().host(host).channel(), site.https(host).channel()] {
            assert_eq!(grpc::get_feature(&channel, &[]).await.unwrap(), server);
            let mut client = RouteGuideClient::new(channel.clone());
            let features = client.list_features(Walk { steps: 3, ..Walk::default() }).await.unwrap().into_inner();
            assert_eq!(features.try_collect::<Vec<_>>().await.unwrap().len(), 3);
            let summary = client.record_route(stream::iter([Point::default(); 4])).await.unwrap().into_inner();
            assert_eq!(summary.points, 4);
            let mut chat = Chat::open(&channel, &[]).await.unwrap();
            assert_eq!([chat.say("one").await.unwrap(), chat.say("two").await.unwrap()], [server; 2]);
        }
    }
}

#[tokio::test]
async fn only_its_own_deadline_ends_a_quiet_call() {
    let site = Site::new();
    let _servers = site.services(["guide"], BackendBuilder::route_guide);
    let impatient = policy("ListenerPolicy", "web", "Gateway/web", "timeouts: {streamIdle: 1s}");
    site.apply("app", [gateway(), route_all("guide"), impatient]);
    let _running = site.start().await;

    // A gRPC library would enforce the deadline itself, and hide whether the proxy does.
    let late = site.http().grpc("/routeguide.RouteGuide/GetFeature").header("x-echo-delay", 600_000);
    assert_outcomes([(late.header("grpc-timeout", "200m"), "grpc 4")]).await;

    // Envoy would end a request after 15 seconds, unless told otherwise.
    let channel = site.http().channel();
    let mut chat = Chat::open(&channel, &[]).await.unwrap();
    let mut walk = grpc::request(Walk { steps: 1, pause_millis: 16_000, ..Walk::default() }, &[]);
    walk.set_timeout(Duration::from_secs(600));
    let features = RouteGuideClient::new(channel).list_features(walk).await.unwrap().into_inner();
    assert_eq!(features.try_collect::<Vec<_>>().await.unwrap().len(), 1);
    chat.say("still there?").await.unwrap();
}

#[tokio::test]
async fn every_error_of_the_gateway_is_a_status_with_a_message() {
    let site = Site::new();
    let [_app, mut stopped] = site.services(["app", "stopped"], BackendBuilder::route_guide);
    stopped.stop().await;
    let _speaks_no_http = site.services(["garbled-answer"], BackendBuilder::tcp);
    let key = Key::es256();
    let jwt = json!({"jwt": {"providers": [{"name": "idp", "jwks": {"inline": jwt::jwks([&key])}}]}}).to_string();
    let limit = "localRateLimit: [{requests: 1, per: 24h}]";
    let (deny, hurry) = ("authorization: {defaultAction: Deny}", "timeouts: {request: 100ms}");
    let cases = [
        ("anonymous", "app", Some(("AuthPolicy", jwt.as_str())), (Code::Unauthenticated, 401, "Jwt is missing")),
        ("denied", "app", Some(("AuthPolicy", deny)), (Code::PermissionDenied, 403, "denied")),
        ("limited", "app", Some(("TrafficPolicy", limit)), (Code::Unavailable, 429, "Too many requests")),
        ("broken", "absent", None, (Code::Unavailable, 500, "no valid backend")),
        ("garbled", "garbled-answer", None, (Code::Unavailable, 502, "protocol error")),
        ("empty", "empty", None, (Code::Unavailable, 503, "no healthy upstream")),
        ("refused", "stopped", None, (Code::Unavailable, 503, "connection failure")),
        ("slow", "app", Some(("TrafficPolicy", hurry)), (Code::Unavailable, 504, "timeout")),
    ];
    let strict = policy("ListenerPolicy", "web", "Gateway/web", "path: {escapedSlashes: Reject}");
    site.apply("gateway", [gateway(), service("empty"), strict]);
    for (name, service, guard, ..) in cases {
        let documents = ["GRPCRoute", "HTTPRoute"].into_iter().flat_map(|kind| {
            let route = forward(kind, name, service, &format!("{{parentRefs: [{{name: web}}], hostnames: [{name}]}}"));
            let (own_name, target) = (format!("{name}-{}", kind.to_lowercase()), format!("{kind}/{name}"));
            [route].into_iter().chain(guard.map(|(kind, spec)| policy(kind, &own_name, &target, spec)))
        });
        site.apply(name, documents);
    }
    let _running = site.start().await;

    site.http().host("limited").grpc("/use.Up/Allowance").await;
    site.http().host("limited").get("/").await;
    let cases = cases.map(|(host, .., expected)| (host, expected)).into_iter();
    for (host, (code, status, words)) in cases.chain([("unknown", (Code::Unimplemented, 404, "No route matches"))]) {
        let client = site.http().host(host);
        let error = grpc::get_feature(&client.channel(), &[("x-echo-delay", "30000")]).await.unwrap_err();
        assert_eq!(error.code(), code, "{host}: {error}");
        assert!(error.message().contains(words), "{host}: {error}");
        assert_eq!(client.get("/").header("x-echo-delay", 30_000).await.outcome(), status.to_string(), "{host}");
    }
    assert_outcomes([(site.http().grpc("/a%2Fb/C"), "grpc 13"), (site.http().get("/a%2Fb"), "400")]).await;
}

#[tokio::test]
async fn filters_mirrors_and_weights_apply_to_calls() {
    let site = Site::new();
    let [guide, mirror] = site.services(["guide", "mirror"], BackendBuilder::route_guide);
    let rules = "
        rules:
        - matches: [{method: {method: GetFeature}}]
          filters:
          - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: tier, value: gold}], remove: [secret]}}
          - {type: ResponseHeaderModifier, responseHeaderModifier: {add: [{name: via-rule, value: first}]}}
          - {type: RequestMirror, requestMirror: {backendRef: {name: mirror, port: 80}}}
          backendRefs:
          - name: guide
            port: 80
            filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: own, value: guide}]}}]
        - backendRefs: [{name: guide, port: 80}, {name: absent, port: 80}]";
    site.apply("app", [gateway(), attached("GRPCRoute", "app", rules)]);
    let _running = site.start().await;

    let request = grpc::request(Point::default(), &[("tier", "tin"), ("secret", "x")]);
    let response = RouteGuideClient::new(site.http().channel()).get_feature(request).await.unwrap();
    assert_eq!(response.metadata().get("via-rule").unwrap(), "first");
    let seen = guide.requests().remove(0);
    assert_eq!(["tier", "secret", "own"].map(|name| seen.header(name)), [Some("gold"), None, Some("guide")]);
    assert!(mirror.until_requests("/routeguide.RouteGuide/GetFeature", 1).await[0].http2);

    site.http().grpc("/routeguide.RouteGuide/RecordRoute").until_spread(&["grpc 14", "guide"]).await;
}

#[tokio::test]
async fn browsers_call_with_grpc_web_where_a_policy_lets_them() {
    let site = Site::new();
    let _servers = site.services(["guide"], BackendBuilder::route_guide);
    let rules = "
        rules:
        - {name: web, matches: [{method: {method: GetFeature}}], backendRefs: [{name: guide, port: 80}]}
        - backendRefs: [{name: guide, port: 80}]";
    let web = policy("TrafficPolicy", "web", "GRPCRoute/app/web", "grpcWeb: {allowOrigins: ['https://app.test']}");
    site.apply("app", [gateway(), attached("GRPCRoute", "app", rules), web]);
    let _running = site.start().await;

    let from = |origin, verb, method| {
        site.http().request(verb, &format!("/routeguide.RouteGuide/{method}")).header("origin", origin)
    };
    let preflight = |origin| from(origin, "OPTIONS", "GetFeature").header("access-control-request-method", "POST");
    let reply = preflight("https://app.test").header("access-control-request-headers", "x-grpc-web").await;
    assert_eq!(reply.header("access-control-allow-origin"), Some("https://app.test"), "{reply:?}");
    assert!(reply.header("access-control-allow-headers").unwrap().contains("x-grpc-web"));
    assert_eq!(preflight("https://other.test").await.header("access-control-allow-origin"), None);

    let call = |method| {
        from("https://app.test", "POST", method).header("content-type", "application/grpc-web+proto").body(vec![0; 5])
    };
    let reply = call("GetFeature").await.assert_status(200);
    assert!(reply.text().contains("guide") && reply.text().contains("grpc-status:0"), "{reply:?}");
    assert!(reply.header("access-control-expose-headers").unwrap().contains("grpc-status"));
    assert_eq!(call("RecordRoute").await.backend(), None);
    assert_eq!(grpc::get_feature(&site.http().channel(), &[]).await.unwrap(), "guide");
}
