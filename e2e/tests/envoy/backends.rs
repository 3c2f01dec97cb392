//! From a `backendRef` to a server: weights, grants, endpoints, protocols and TLS.

use std::net::{Ipv4Addr, Ipv6Addr};

use e2e::manifest::*;
use e2e::{BackendBuilder, Ca, Site, assert_outcomes};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::test]
async fn weights_divide_requests_and_a_bad_backend_fails_only_its_share() {
    let site = Site::new();
    let _servers = site.services(["heavy", "light", "idle"], BackendBuilder::http);
    let rules = "
        rules:
        - backendRefs:
          - {name: heavy, port: 80, weight: 5}
          - {name: light, port: 80}
          - {name: idle, port: 80, weight: 0}
          - {name: absent, port: 80}
          - {name: empty, port: 80}
        - matches: [{path: {value: /weightless}}]
          backendRefs: [{name: idle, port: 80, weight: 0}]
        - matches: [{path: {value: /none}}]
        - matches: [{path: {value: /wrong-port}}]
          backendRefs: [{name: heavy, port: 81}]
        - matches: [{path: {value: /wrong-kind}}]
          backendRefs: [{group: example.com, kind: Bucket, name: heavy}]";
    site.apply("app", [gateway(), attached("HTTPRoute", "app", rules), service("empty")]);
    let (chancery, _envoy) = site.start().await;

    let counts = site.http().get("/").tally(400).await;
    assert!(counts.keys().eq(["500", "503", "heavy", "light"]), "{counts:?}");
    // Five eighths are 250, with a standard deviation of 10.
    assert!((190..310).contains(&counts["heavy"]), "{counts:?}");
    assert_outcomes(["/weightless", "/none", "/wrong-port", "/wrong-kind"].map(|path| (site.http().get(path), "500")))
        .await;
    chancery.until_condition("HTTPRoute/app", "Accepted=True").await;
    chancery.until_condition("HTTPRoute/app", "ResolvedRefs=False").await;
}

#[tokio::test]
async fn another_namespaces_backend_needs_a_grant_for_as_long_as_it_is_used() {
    let site = Site::new();
    let server = site.backend("cart").http();
    site.expose("shop/cart", [&server]);
    let rules = "rules: [{backendRefs: [{name: cart, namespace: shop, port: 80}]}]";
    let grant = |to: &str| {
        let from = "{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}";
        let spec = format!("{{from: [{from}], to: [{{group: '', kind: Service, name: {to}}}]}}");
        object("ReferenceGrant", &format!("shop/{to}"), &spec)
    };
    site.apply("app", [gateway(), attached("HTTPRoute", "app", rules), grant("other")]);
    let (chancery, _envoy) = site.start().await;

    site.http().get("/").await.assert_status(500);
    chancery.until_condition("HTTPRoute/app", "ResolvedRefs=False/RefNotPermitted").await;
    site.apply("grant", [grant("cart")]);
    site.http().get("/").until_backend("cart").await;
    site.remove("grant");
    site.http().get("/").until_status(500).await;
}

#[tokio::test]
async fn terminating_endpoints_serve_only_while_none_is_ready() {
    let site = Site::new();
    let [a, b, starting, leaving] = ["a", "b", "starting", "leaving"].map(|name| site.backend(name).http());
    site.apply("app", [gateway(), route_to("app", "app"), service("app")]);
    site.apply("ready", [slice("app", &a), slice_with("app", &b, "{}")]);
    site.apply("starting", [slice_with("app", &starting, "{ready: false}")]);
    site.apply("leaving", [slice_with("app", &leaving, "{ready: false, serving: true, terminating: true}")]);
    let _running = site.start().await;

    let request = site.http().get("/app");
    request.until_spread(&["a", "b"]).await;
    site.remove("ready");
    request.until_spread(&["leaving"]).await;
    site.remove("leaving");
    request.until_status(503).await;
    assert!(starting.requests().is_empty());
}

#[tokio::test]
async fn servers_are_found_by_port_name_address_family_and_dns() {
    let site = Site::new();
    let [web, admin] = ["web", "admin"].map(|name| site.backend(name).http());
    let six = site.backend("six").shared(Ipv6Addr::LOCALHOST).http();
    let named = site.backend("named").shared(Ipv4Addr::LOCALHOST).http();
    let port = named.address.port();
    let two_ports = json!({
        "metadata": {"name": "two", "labels": {"kubernetes.io/service-name": "two"}},
        "addressType": "IPv4",
        "ports": [{"name": "admin", "port": admin.address.port()}, {"name": "web", "port": web.address.port()}],
        "endpoints": [{"addresses": [site.ip]}],
    });
    let endpoints = json!([{"address": "localhost", "port": port}, {"address": site.ip, "port": web.address.port()}]);
    let rules = format!(
        "
        rules:
        - {{matches: [{{path: {{value: /admin}}}}], backendRefs: [{{name: two, port: 81}}]}}
        - {{matches: [{{path: {{value: /external}}}}], backendRefs: [{{name: external, port: {port}}}]}}"
    );
    site.expose("six", [&six]);
    site.apply(
        "app",
        [
            gateway(),
            object("Service", "two", "ports: [{name: web, port: 80, targetPort: http}, {name: admin, port: 81}]"),
            document("EndpointSlice", "two", two_ports),
            object("Service", "external", "{type: ExternalName, externalName: localhost}"),
            document("Backend", "mixed", json!({"spec": {"endpoints": endpoints}})),
            attached("HTTPRoute", "app", &rules),
            route_to("web", "two"),
            route_to("six", "six"),
            route("mixed", "/mixed", "mixed"),
        ],
    );
    let _running = site.start().await;

    let get = |path| site.http().get(path);
    assert_outcomes([(get("/web"), "web"), (get("/admin"), "admin"), (get("/six"), "six")]).await;
    get("/external").until_backend("named").await;
    get("/mixed").until_spread(&["named", "web"]).await;
}

#[tokio::test]
async fn the_app_protocol_decides_what_a_backend_hears() {
    let site = Site::new();
    let [server] = site.services(["plain"], BackendBuilder::http);
    site.apply("app", [gateway(), route_to("plain", "plain")]);
    for name in ["h2c", "ws"] {
        let ports = format!("ports: [{{name: main, port: 80, appProtocol: kubernetes.io/{name}}}]");
        site.apply(name, [object("Service", name, &ports), slice(name, &server), route_to(name, name)]);
    }
    let _running = site.start().await;

    assert!(!site.http().http2().get("/plain").await.seen().http2);
    assert!(site.http().get("/h2c").await.seen().http2);
    for path in ["/ws", "/plain"] {
        let mut socket = site.http().websocket(path).await.unwrap();
        socket.write_u8(7).await.unwrap();
        assert_eq!(socket.read_u8().await.unwrap(), 7);
    }
}

#[tokio::test]
async fn a_backend_tls_policy_verifies_the_server_and_never_falls_back_to_plaintext() {
    let site = Site::new();
    let clients = Ca::new();
    let certificate = site.ca.issue(&["app.test", "spiffe://test/app"]);
    let server = site.backend("app").mutual_tls(&certificate, &clients).http();
    let plaintext = site.backend("plaintext").http();
    let gateway = "
        gatewayClassName: chancery
        listeners: [{name: http, protocol: HTTP, port: 8080}]
        tls: {backend: {clientCertificateRef: {name: client}}}";
    let authorities = [ca_config_map("ours", &site.ca), ca_config_map("theirs", &Ca::new())];
    site.apply("authorities", authorities);
    site.apply("gateway", [object("Gateway", "web", gateway), tls_secret("client", &clients.issue(&["web.test"]))]);
    let cases = [
        ("by-host", "ours", "hostname: app.test", "app"),
        ("by-uri", "ours", "hostname: sni.test, subjectAltNames: [{type: URI, uri: 'spiffe://test/app'}]", "app"),
        ("wrong-host", "ours", "hostname: other.test", "503"),
        ("wrong-name", "ours", "hostname: app.test, subjectAltNames: [{type: Hostname, hostname: other.test}]", "503"),
        ("wrong-authority", "theirs", "hostname: app.test", "503"),
        ("no-authority", "absent", "hostname: app.test", "500"),
    ];
    for (name, authority, names, _) in cases {
        let spec =
            format!("validation: {{{names}, caCertificateRefs: [{{group: '', kind: ConfigMap, name: {authority}}}]}}");
        site.expose(name, [if authority == "absent" { &plaintext } else { &server }]);
        site.apply(name, [route_to(name, name), policy("BackendTLSPolicy", name, &format!("Service/{name}"), &spec)]);
    }
    let mirrored = "
        rules:
        - matches: [{path: {value: /mirrored}}]
          filters: [{type: RequestMirror, requestMirror: {backendRef: {name: by-uri, port: 80}}}]
          backendRefs: [{name: by-host, port: 80}]";
    site.apply("mirrored", [attached("HTTPRoute", "mirrored", mirrored)]);
    let (chancery, _envoy) = site.start().await;

    site.http().get("/mirrored").await.assert_status(200);
    let copies = server.until_requests("/mirrored", 2).await;
    assert!(copies.iter().any(|seen| seen.server_name.as_deref() == Some("sni.test")), "{copies:?}");
    assert_outcomes(cases.map(|(name, .., outcome)| (site.http().get(&format!("/{name}")), outcome))).await;
    assert_eq!(site.http().get("/by-uri").await.seen().server_name.as_deref(), Some("sni.test"));
    assert_eq!(plaintext.connections(), 0);
    chancery.until_condition("BackendTLSPolicy/by-host", "Accepted=True").await;
    chancery.until_condition("BackendTLSPolicy/no-authority", "Accepted=False/NoValidCACertificate").await;
}
