//! What one Ingress may do to the guards and the requests of others on its host.

use e2e::manifest::*;
use e2e::{BackendBuilder, Ca, Site, assert_outcomes, ingress, ingress_class};

use super::{NGINX, install};

const OFFICE: &str = "authorization: {defaultAction: Deny, rules: [{action: Allow, clientCIDRs: [127.0.0.2]}]}";

#[tokio::test]
async fn a_canary_gets_no_request_that_has_not_passed_its_own_guards() {
    let site = Site::new();
    let _servers = site.services(["blue", "green"], BackendBuilder::http);
    install(&site, NGINX);
    let cases = [
        ("policy", "", "", "AuthPolicy default/canary"),
        ("class", "", "ingressClassName: inner", "the guards of its class"),
        ("lost", "", "ingressClassName: lost", "may hold guards"),
        ("foreign", "traefik.ingress.kubernetes.io/router.middlewares: sso", "", "another controller's"),
        ("own", "whitelist-source-range: 127.0.0.2", "", "this annotation"),
    ];
    let pair = |name: &str, shared: &str, own: &str, spec: &str| {
        let annotations = format!("canary: true, canary-by-header: x-next, canary-weight: 100, {own}");
        [
            ingress(name, shared, &[&format!("/{name} Prefix blue")], ""),
            ingress(&format!("{name}-next"), &annotations, &[&format!("/{name} Prefix green")], spec),
        ]
    };
    site.apply("closed", cases.iter().flat_map(|(name, own, spec, _)| pair(name, "", own, spec)));
    let range = "whitelist-source-range: 127.0.0.2";
    let class = |name| ingress_class(name, &format!("{NGINX}, chancery.dev/config-map: default/{name}"));
    let others = [
        policy("AuthPolicy", "canary", "Ingress/policy-next", OFFICE),
        class("inner"),
        class("lost"),
        config_map("inner", &[("whitelist-source-range", "127.0.0.2")]),
    ];
    site.apply("others", others.into_iter().chain(pair("same", range, range, "")));
    let (chancery, _envoy) = site.start().await;

    let from = |last: u8, name: &str| site.http().source([127, 0, 0, last]).get(&format!("/{name}"));
    for (name, .., why) in cases {
        assert_outcomes([(from(3, name), "blue"), (from(3, name).header("x-next", "always"), "blue")]).await;
        chancery.until_problem(&format!("Ingress/{name}-next"), why).await;
    }
    assert_outcomes([(from(2, "same"), "green"), (from(3, "same"), "403")]).await;

    let target = |name| format!("{{group: networking.k8s.io, kind: Ingress, name: {name}}}");
    let both = format!("{{targetRefs: [{}, {}], {OFFICE}}}", target("policy"), target("policy-next"));
    site.apply("others", [object("AuthPolicy", "canary", &both)]);
    from(2, "policy").until_backend("green").await;
    from(3, "policy").await.assert_status(403);
}

#[tokio::test]
async fn a_route_keeps_https_of_its_host_and_the_paths_that_need_another_handshake_close() {
    let (site, staff) = (Site::new(), Ca::new());
    let _servers = site.services(["app", "route"], BackendBuilder::http);
    let inner = site.backend("inner").tls(&site.ca.issue(&["passed.test"])).http();
    site.expose("inner", [&inner]);
    install(&site, NGINX);
    let hosts = ["staff.test", "passed.test", "alias.test", "a.wild.test"];
    let (clients, tls) = ("auth-tls-secret: staff", "tls: [{secretName: all}]");
    let aliases = format!("{clients}, server-alias: 'alias.test, *.wild.test'");
    let documents = [
        secret("staff", &[("ca.crt", &staff.pem())]),
        tls_secret("all", &site.ca.issue(&["staff.test", "passed.test", "alias.test", "*.wild.test", "own.test"])),
        ingress("staff", clients, &["staff.test/in Prefix app"], tls),
        ingress("beside", "", &["staff.test/beside Prefix app"], ""),
        ingress("passed", "ssl-passthrough: true", &["passed.test/in Prefix inner"], tls),
        ingress("alias", &aliases, &["own.test/in Prefix app"], tls),
    ];
    site.apply("ingresses", documents);
    let spec = format!("{{hostnames: {hosts:?}, rules: [{{backendRefs: [{{name: route, port: 80}}]}}]}}");
    site.apply("route", [attached("HTTPRoute", "shop", &spec)]);
    let (chancery, _envoy) = site.start().await;

    let ada = staff.issue(&["ada"]);
    assert_outcomes(hosts.map(|host| (site.https(host).get("/"), "route"))).await;
    assert_outcomes([
        (site.https("staff.test").get("/in"), "500"),
        (site.https("staff.test").get("/beside"), "500"),
        (site.https("passed.test").get("/in"), "500"),
        (site.https("alias.test").get("/in"), "500"),
        (site.https("b.wild.test").get("/in"), "500"),
        (site.https("own.test").certificate(&ada).get("/in"), "app"),
    ])
    .await;
    for name in ["staff", "beside", "passed", "alias"] {
        chancery.until_problem(&format!("Ingress/{name}"), "HTTPRoute default/shop has that host").await;
    }
    chancery.until_problem("Ingress/alias", "it is a wildcard").await;

    // A route that the listener does not admit takes nothing away.
    site.apply("route", [attached("HTTPRoute", "shop", &spec).replace("staff.test", "else.test")]);
    let outside = format!("{{parentRefs: [{{name: web, sectionName: http}}], {}", &spec[1..]);
    site.apply("outside", [object("HTTPRoute", "outside", &outside)]);
    site.https("staff.test").certificate(&ada).get("/in").until_backend("app").await;
    assert!(site.https("staff.test").get("/in").send().await.is_err());
}

#[tokio::test]
async fn an_ingress_is_told_of_a_neighbour_s_path_that_closes_its_own() {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    install(&site, NGINX);
    let on = |name: &str, path: &str| ingress(name, "", &[&format!("a.test{path} Prefix blue")], "");
    let odd = ingress("odd", "use-regex: true", &["a.test/a/(?!admin).* ImplementationSpecific blue"], "");
    site.apply("all", [odd, on("admin", "/a/admin"), on("root", "/"), on("apart", "/b")]);
    let (chancery, _envoy) = site.start().await;
    let cases = [("/a/admin", "500"), ("/a/x", "500"), ("/b", "blue"), ("/", "blue")];
    assert_outcomes(cases.map(|(path, outcome)| (site.http().host("a.test").get(path), outcome))).await;
    chancery.until_problem("Ingress/admin", "its requests get 500: Ingress default/odd").await;
    chancery.until_problem("Ingress/root", "some of its requests may get 500").await;
    let report = site.run("check", &[]).await.stdout;
    assert!(report.ends_with("4 Ingresses: 1 served exactly, 1 with differences, 2 closed\n"), "{report}");
}
