//! HTTP and HTTPS listeners: who may attach, who owns a host, and certificates both ways.

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::manifest::*;
use e2e::{BackendBuilder, Ca, Site, assert_outcomes, grpc};
use rcgen::{CustomExtension, DistinguishedName, KeyUsagePurpose};
use serde_json::json;

#[tokio::test]
async fn a_host_belongs_to_its_most_specific_listener() {
    let site = Site::new();
    let _servers = site.services(["any", "wildcard", "exact", "other-port"], BackendBuilder::http);
    let listeners = "
        - {name: any, protocol: HTTP, port: 8080}
        - {name: wildcard, protocol: HTTP, port: 8080, hostname: '*.example.com'}
        - {name: exact, protocol: HTTP, port: 8080, hostname: a.example.com}
        - {name: empty, protocol: HTTP, port: 8080, hostname: empty.example.com}
        - {name: other-port, protocol: HTTP, port: 8081}";
    let route = |name, spec| forward("HTTPRoute", name, name, spec);
    site.apply(
        "app",
        [
            gateway_with(listeners),
            route("any", "{parentRefs: [{name: web, sectionName: any}], hostnames: [b.test, empty.example.com]}"),
            route("wildcard", "parentRefs: [{name: web, sectionName: wildcard}]"),
            route("exact", "{parentRefs: [{name: web, sectionName: exact}], hostnames: ['*.example.com']}"),
            route("other-port", "parentRefs: [{name: web, port: 8081}]"),
            forward(
                "HTTPRoute",
                "stray",
                "any",
                "{parentRefs: [{name: web, sectionName: exact}], hostnames: [c.test]}",
            ),
            forward("HTTPRoute", "lost", "any", "parentRefs: [{name: web, sectionName: absent}]"),
        ],
    );
    let (chancery, _envoy) = site.start().await;

    let get = |host| site.http().host(host).get("/");
    assert_outcomes([
        (get("a.example.com"), "exact"),
        (get("b.example.com"), "wildcard"),
        (get("empty.example.com"), "404"),
        (get("b.test"), "any"),
        (get("c.test"), "404"),
        (site.client(8081).host("a.example.com").get("/"), "other-port"),
    ])
    .await;
    chancery.until_condition("HTTPRoute/stray", "Accepted=False/NoMatchingListenerHostname").await;
    chancery.until_condition("HTTPRoute/lost", "Accepted=False/NoMatchingParent").await;
}

#[tokio::test]
async fn listeners_admit_routes_by_namespace_and_kind() {
    let site = Site::new();
    let server = site.backend("app").http();
    let listeners = "
        - {name: same, protocol: HTTP, port: 8080}
        - {name: all, protocol: HTTP, port: 8081, allowedRoutes: {namespaces: {from: All}}}
        - name: selected
          protocol: HTTP
          port: 8082
          allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {tier: edge}}}}
        - {name: grpc, protocol: HTTP, port: 8083, allowedRoutes: {namespaces: {from: All}, kinds: [{kind: GRPCRoute}]}}";
    let route = forward("HTTPRoute", "shop/app", "app", "parentRefs: [{name: web, namespace: default}]");
    site.apply("app", [gateway_with(listeners), route]);
    site.expose("shop/app", [&server]);
    let _running = site.start().await;

    let get = |port| site.client(port).get("/");
    assert_outcomes([(get(8080), "404"), (get(8081), "app"), (get(8082), "404"), (get(8083), "404")]).await;

    let metadata = json!({"name": "shop", "labels": {"tier": "edge"}});
    site.apply("namespace", [document("Namespace", "shop", json!({"metadata": metadata}))]);
    get(8082).until_backend("app").await;
    site.remove("namespace");
    get(8082).until_status(404).await;
}

#[tokio::test]
async fn a_reused_connection_is_sent_away_only_for_another_listeners_host() {
    let site = Site::new();
    let _servers = site.services(["exact", "wildcard"], BackendBuilder::http);
    let listeners = "
        - {name: exact, protocol: HTTPS, port: 8443, hostname: a.example.com, tls: {certificateRefs: [{name: all}]}}
        - {name: wildcard, protocol: HTTPS, port: 8443, hostname: '*.example.com', tls: {certificateRefs: [{name: all}]}}";
    site.apply(
        "app",
        [
            gateway_with(listeners),
            tls_secret("all", &site.ca.issue(&["*.example.com"])),
            forward("HTTPRoute", "exact", "exact", "parentRefs: [{name: web, sectionName: exact}]"),
            forward("HTTPRoute", "wildcard", "wildcard", "parentRefs: [{name: web, sectionName: wildcard}]"),
        ],
    );
    let (chancery, _envoy) = site.start().await;

    let via = |server_name, host| site.https(server_name).http2().host(host);
    assert_outcomes([
        (site.https("a.example.com").get("/"), "exact"),
        (via("b.example.com", "b.example.com").get("/"), "wildcard"),
        (via("b.example.com", "c.example.com").get("/"), "wildcard"),
        (via("b.example.com", "a.example.com").get("/"), "421"),
        (via("a.example.com", "b.example.com").get("/"), "421"),
        (via("a.example.com", "unknown.test").get("/"), "404"),
    ])
    .await;
    let misdirected = grpc::say_hello(&via("a.example.com", "b.example.com").channel(), &[]).await;
    assert_eq!(misdirected.unwrap_err().code(), tonic::Code::Unavailable);
    chancery.until_condition("Gateway/web#exact", "OverlappingTLSConfig=True").await;
    chancery.until_condition("Gateway/web#wildcard", "OverlappingTLSConfig=True").await;
}

#[tokio::test]
async fn a_listener_with_several_certificates_shows_the_one_for_the_name() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let listeners = "[{name: https, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: a}, {name: b}]}}]";
    let [a, b] = [("a", "a.test"), ("b", "*.b.test")].map(|(name, host)| tls_secret(name, &site.ca.issue(&[host])));
    site.apply("app", [gateway_with(listeners), route_to("app", "app"), a, b]);
    let _running = site.start().await;

    assert_outcomes(["a.test", "x.b.test"].map(|name| (site.https(name).get("/app"), "app"))).await;
}

#[tokio::test]
async fn names_of_the_greatest_length_are_served() {
    let site = Site::new();
    let label = "n".repeat(63);
    let name = [&*label; 4].join(".")[..253].to_owned();
    let own = format!("{label}/{name}");
    let server = site.backend("app").http();
    let listener = json!({
        "name": name, "protocol": "HTTPS", "port": HTTPS_PORT, "hostname": name,
        "tls": {"certificateRefs": [{"name": name}]},
    });
    let rule = json!({"name": name, "backendRefs": [{"group": "chancery.dev", "kind": "Backend", "name": name}]});
    let route = json!({"parentRefs": [{"name": name, "sectionName": name}], "rules": [rule]});
    let limit = "localRateLimit: [{requests: 1, per: 24h}]";
    site.apply(
        "app",
        [
            object("Gateway", &own, &json!({"gatewayClassName": "chancery", "listeners": [listener]}).to_string()),
            tls_secret(&own, &site.ca.issue(&["long", &name])),
            object("HTTPRoute", &own, &route.to_string()),
            backend(&own, [&server]),
            policy("TrafficPolicy", &own, &format!("HTTPRoute/{name}/{name}"), limit),
        ],
    );
    let chancery = site.chancery().start().await;
    let _envoy = site.envoy(&chancery, &own).start().await;

    assert_outcomes(["app", "429"].map(|outcome| (site.https(&name).get("/"), outcome))).await;
}

#[tokio::test]
async fn a_broken_listener_leaves_its_neighbours_serving() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let listeners = "
        - {name: a, protocol: HTTPS, port: 8443, hostname: a.test, tls: {certificateRefs: [{name: a}]}}
        - {name: b, protocol: HTTPS, port: 8443, hostname: b.test, tls: {certificateRefs: [{name: b}]}}
        - {name: c, protocol: HTTPS, port: 8443, hostname: c.test, tls: {certificateRefs: [{name: c, namespace: vault}]}}
        - {name: plain, protocol: HTTP, port: 8080}
        - {name: raw, protocol: TCP, port: 8080}";
    let [a, b, c] = ["a.test", "b.test", "c.test"].map(|name| site.ca.issue(&[name]));
    let mismatched = e2e::Certificate { key_pem: a.key_pem.clone(), ..b.clone() };
    site.apply(
        "app",
        [gateway_with(listeners), route_to("app", "app"), tls_secret("a", &a), tls_secret("vault/c", &c)],
    );
    site.apply("b", [tls_secret("b", &mismatched)]);
    let (chancery, envoy) = site.start().await;

    site.https("a.test").get("/app").await.assert_status(200);
    for name in ["b.test", "c.test", "unknown.test"] {
        assert!(site.https(name).handshake().await.is_err(), "{name}");
    }
    chancery.until_condition("Gateway/web#b", "ResolvedRefs=False/InvalidCertificateRef").await;
    chancery.until_condition("Gateway/web#c", "ResolvedRefs=False/RefNotPermitted").await;
    chancery.until_condition("Gateway/web#plain", "Conflicted=True/ProtocolConflict").await;
    chancery.until_condition("Gateway/web#raw", "Conflicted=True/ProtocolConflict").await;

    let grant = "
        from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: default}]
        to: [{group: '', kind: Secret}]";
    site.apply("b", [tls_secret("b", &b), object("ReferenceGrant", "vault/gateways", grant)]);
    site.https("b.test").get("/app").until_backend("app").await;
    site.https("c.test").get("/app").until_backend("app").await;
    assert_eq!(envoy.rejections().await, 0);
}

#[tokio::test]
async fn a_certificate_that_envoy_would_refuse_is_never_sent() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let issue = |change: fn(&mut rcgen::CertificateParams)| site.ca.issue_with(&["a.test"], change);
    let mut other_curve = issue(|_| ());
    let (mut der, p384, secp256k1) = (other_curve.der().to_vec(), [0x2b, 0x81, 4, 0, 34], [0x2b, 0x81, 4, 0, 10]);
    let at = der.windows(p384.len()).position(|bytes| bytes == p384).unwrap();
    der[at..at + p384.len()].copy_from_slice(&secp256k1);
    other_curve.pem =
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    let nameless = issue(|it| (it.distinguished_name, it.subject_alt_names) = (DistinguishedName::new(), Vec::new()));
    let must_staple = issue(|it| {
        it.custom_extensions =
            vec![CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 24], vec![0x30, 3, 2, 1, 5])];
    });
    let cases = [
        (other_curve, "P-256"),
        (nameless, "common name"),
        (must_staple, "OCSP"),
        (issue(|it| it.key_usages = vec![KeyUsagePurpose::KeyCertSign]), "digitalSignature"),
    ];
    let listener = |port: u16| {
        let name = format!("p{port}");
        json!({"name": name, "protocol": "HTTPS", "port": port, "tls": {"certificateRefs": [{"name": name}]}})
    };
    let listeners: serde_json::Value = (8000..8004).chain([HTTPS_PORT]).map(listener).collect();
    let good = issue(|it| it.distinguished_name = DistinguishedName::new());
    site.apply("app", [gateway_with(&listeners.to_string()), route_to("app", "app"), tls_secret("p8443", &good)]);
    site.apply("bad", (8000..).zip(&cases).map(|(port, (it, _))| tls_secret(&format!("p{port}"), it)));
    let (chancery, envoy) = site.start().await;

    site.https("a.test").get("/app").await.assert_status(200);
    for (port, (_, cause)) in (8000..).zip(cases) {
        let listener = format!("Gateway/web#p{port}");
        let condition = chancery.until_condition(&listener, "ResolvedRefs=False/InvalidCertificateRef").await;
        assert!(condition["message"].as_str().unwrap().contains(cause), "{condition}");
    }
    assert_eq!(envoy.rejections().await, 0);
}

#[tokio::test]
async fn client_certificates_are_validated_per_port() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let gateway = "
        gatewayClassName: chancery
        listeners:
        - {name: strict, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: server}]}}
        - {name: lenient, protocol: HTTPS, port: 8444, tls: {certificateRefs: [{name: server}]}}
        tls:
          frontend:
            default: {validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: clients}]}}
            perPort:
            - port: 8444
              tls:
                validation:
                  caCertificateRefs: [{group: '', kind: ConfigMap, name: clients}]
                  mode: AllowInsecureFallback";
    let clients = Ca::new();
    let (known, stranger) = (clients.issue(&["ada.test"]), Ca::new().issue(&["eve.test"]));
    let server = tls_secret("server", &site.ca.issue(&["a.test"]));
    site.apply("app", [object("Gateway", "web", gateway), server, route_to("app", "app")]);
    site.apply("clients", [ca_config_map("clients", &clients)]);
    let (chancery, _envoy) = site.start().await;

    let (strict, lenient) = (site.https("a.test"), site.client(8444).tls(&site.ca, "a.test"));
    strict.clone().certificate(&known).get("/app").await.assert_status(200);
    strict.clone().certificate(&stranger).get("/app").send().await.unwrap_err();
    strict.get("/app").send().await.unwrap_err();
    lenient.clone().certificate(&stranger).get("/app").await.assert_status(200);
    lenient.get("/app").await.assert_status(200);
    chancery.until_condition("Gateway/web", "InsecureFrontendValidationMode=True").await;

    site.remove("clients");
    let admitted = strict.clone().certificate(&known).get("/app");
    e2e::eventually("the port admits nobody", async || {
        assert!(strict.get("/app").send().await.is_err(), "a client without a certificate got in");
        anyhow::ensure!(admitted.send().await.is_err());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_listener_that_is_refused_for_a_setting_leaves_its_host_to_no_other() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let listeners = "
        - {name: any, protocol: HTTP, port: 8080, filters: {}}
        - name: admin
          protocol: HTTP
          port: 8080
          hostname: admin.example.com
          filters: {requests: [{type: ExternalAuth, externalAuth: {protocol: HTTP, http: {}, backendRef: {name: app, port: 80}}}]}";
    site.apply("app", [gateway_with(listeners), forward("HTTPRoute", "app", "app", "parentRefs: [{name: web}]")]);
    let (chancery, _envoy) = site.start().await;

    let get = |host| site.http().host(host).get("/");
    assert_outcomes([(get("shop.example.com"), "app"), (get("admin.example.com"), "404")]).await;
    chancery.until_condition("Gateway/web", "Accepted=True/ListenersNotValid").await;
}
