//! Ingresses beside routes and policies, and the way from one to the other.

use e2e::manifest::*;
use e2e::{BackendBuilder, Load, Site, assert_outcomes, ingress, ingress_class};

use super::{NGINX, install};

const TLS: &str = "tls: [{hosts: [shop.test], secretName: shop}]";

async fn explain(site: &Site, url: &str) -> String {
    e2e::run(&["explain", url, "-f", site.manifests().to_str().unwrap()]).await.success()
}

#[tokio::test]
async fn a_route_takes_over_its_own_path_in_one_apply_and_fails_no_request() {
    let site = Site::new();
    let _servers = site.services(["old", "new", "other"], BackendBuilder::http);
    install(&site, NGINX);
    let api = ingress("api", "rewrite-target: /$2", &["shop.test/api(/|$)(.*) ImplementationSpecific old"], "");
    let others =
        ["shop.test/ Prefix old", "shop.test/api/version/one Prefix other", "shop.test/(cart|till) Prefix other"];
    site.apply(
        "rest",
        [ingress("shop", "use-regex: true", &others, TLS), tls_secret("shop", &site.ca.issue(&["shop.test"]))],
    );
    site.apply("api", [api]);
    let _running = site.start().await;
    let get = |path| site.https("shop.test").get(path);
    let load = Load::http(get("/api/a"));
    load.advance(20).await;

    let rule = |path| format!("{{matches: [{{path: {{value: {path}}}}}], backendRefs: [{{name: new, port: 80}}]}}");
    let spec = format!("{{hostnames: [shop.test], rules: [{}, {}]}}", rule("/api"), rule("/"));
    site.apply("route", [attached("HTTPRoute", "shop", &spec)]);
    get("/api/a").until_backend("new").await;
    assert_outcomes([(get("/"), "new"), (get("/api/version/one"), "other"), (get("/till"), "other")]).await;
    let said = explain(&site, "https://shop.test:8443/api/a").await;
    assert!(said.contains("a route comes before an Ingress"), "{said}");
    site.remove("api");
    load.advance(200).await;
    load.stop().await.assert_no_failure();
}

#[tokio::test]
async fn an_issuer_s_solver_is_reached_past_the_redirect_and_the_certificate_then_appears() {
    let site = Site::new();
    let _servers = site.services(["shop", "solver"], BackendBuilder::http);
    install(&site, NGINX);
    let token = "/.well-known/acme-challenge/x-1";
    let shop = ingress("shop", "rewrite-target: /$1", &["shop.test/(.*) ImplementationSpecific shop"], TLS);
    let open = "whitelist-source-range: '0.0.0.0/0,::/0'";
    site.apply(
        "ingresses",
        [shop, ingress("solver", open, &[&format!("shop.test{token} ImplementationSpecific solver")], "")],
    );
    let (chancery, _envoy) = site.start().await;

    assert_outcomes([
        (site.http().host("shop.test").get(token), "solver"),
        (site.http().host("shop.test").get("/"), "308"),
    ])
    .await;
    chancery.until_problem("Ingress/shop", "Secret default/shop does not exist").await;
    assert_eq!(site.https("default.test").host("shop.test").get("/").await.backend(), Some("shop"));
    assert!(site.https("shop.test").handshake().await.is_err());
    site.apply("issued", [tls_secret("shop", &site.ca.issue(&["shop.test"]))]);
    site.https("shop.test").get("/").until_backend("shop").await;
}

#[tokio::test]
async fn policies_target_an_ingress_and_a_gateway_s_lock_binds_it() {
    let site = Site::new();
    let _servers = site.services(["shop"], BackendBuilder::http);
    install(&site, NGINX);
    let only =
        |range| format!("authorization: {{defaultAction: Deny, rules: [{{action: Allow, clientCIDRs: [{range}]}}]}}");
    let documents = [
        ingress("wide", "whitelist-source-range: 0.0.0.0/0", &["/wide Prefix shop"], ""),
        ingress("own", "proxy-body-size: 1k", &["/own Prefix shop"], ""),
        policy("AuthPolicy", "lock", "Gateway/web", &format!("{{locked: true, {}}}", only("127.0.0.0/29"))),
        policy("AuthPolicy", "own", "Ingress/own", &only("127.0.0.2")),
        policy("TrafficPolicy", "own", "Ingress/own", "maxRequestBytes: 2Ki"),
    ];
    site.apply("all", documents);
    let _running = site.start().await;
    let from = |last: u8| site.http().source([127, 0, 0, last]);
    assert_outcomes([
        (from(3).get("/wide"), "shop"),
        (from(9).get("/wide"), "403"),
        (from(3).get("/own"), "403"),
        (from(2).request("POST", "/own").body(vec![0; 2000]), "shop"),
    ])
    .await;
    let said = explain(&site, "http://a.test:8080/wide").await;
    assert!(
        said.contains("Ingress default/wide") && said.contains("IngressClass web") && !said.contains("wide:"),
        "{said}"
    );
}

#[tokio::test]
async fn a_guard_that_cannot_be_honoured_closes_its_paths_and_says_why() {
    let site = Site::new();
    let _servers = site.services(["shop"], BackendBuilder::http);
    install(&site, NGINX);
    let cases = [
        ("auth-type: digest, auth-secret: users", "only the type basic"),
        ("auth-type: basic, auth-secret: absent", "Secret default/absent does not exist"),
        ("auth-type: basic, auth-secret: other/users", "no ReferenceGrant permits"),
        ("auth-type: basic, auth-secret: users", "a bcrypt hash"),
        ("auth-typ: basic, auth-secret: users", "Chancery has nothing like it"),
        ("auth-url: 'http://absent.auth.svc/'", "Service auth/absent does not exist"),
        ("auth-url: 'http://$http_x_server/'", "it holds a variable"),
        ("auth-tls-secret: ca", "no wildcard"),
        ("whitelist-source-range: 10.0.0.0/33", "no list of addresses"),
        ("configuration-snippet: 'deny all;'", "does more than set a header"),
        ("enable-modsecurity: true", "Chancery has nothing like it"),
        ("traefik.ingress.kubernetes.io/router.middlewares: sso", "another controller's"),
    ];
    let ingresses = cases.iter().enumerate().map(|(n, (annotations, _))| {
        let host = if annotations.contains("auth-tls") { "*.tls.test" } else { "" };
        ingress(&format!("n{n}"), annotations, &[&format!("{host}/n{n} Prefix shop")], "")
    });
    let others = [
        ingress("open", "proxy-buffer-size: 16k, cert-manager.io/private-key-size: '2048'", &["/ Prefix shop"], ""),
        ingress("differs", "limit-connections: 3", &["/differs Prefix shop"], ""),
        secret("users", &[("auth", "ada:$2y$05$abcdefghijklmnopqrstuu")]),
    ];
    site.apply("all", ingresses.chain(others));
    let (chancery, _envoy) = site.start().await;
    for (n, (annotations, why)) in cases.iter().enumerate() {
        let host = if annotations.contains("auth-tls") { "a.tls.test" } else { "a.test" };
        assert_eq!(site.http().host(host).get(&format!("/n{n}/a")).await.outcome(), "500", "{annotations}");
        chancery.until_problem(&format!("Ingress/n{n}"), why).await;
    }
    assert_outcomes([
        (site.http().get("/"), "shop"),
        (site.http().get("/differs"), "shop"),
        (site.http().get("/N0"), "400"),
    ])
    .await;
    let report = site.run("check", &[]).await.stdout;
    assert!(report.ends_with("14 Ingresses: 1 served exactly, 1 with differences, 12 closed\n"), "{report}");
}

#[tokio::test]
async fn the_config_map_of_an_adopted_class_gives_defaults_and_its_loss_closes() {
    let site = Site::new();
    let _servers = site.services(["shop"], BackendBuilder::http);
    let login = site.backend("login").http();
    site.expose("auth/login", [&login]);
    install(&site, "");
    let settings = [
        ("global-auth-url", "http://login.auth.svc.cluster.local/verify"),
        ("whitelist-source-range", "198.51.100.0/24"),
        ("use-forwarded-headers", "true"),
        ("proxy-real-ip-cidr", "127.0.0.2/32"),
        ("force-ssl-redirect", "true"),
        ("proxy-body-size", "1k"),
        ("add-headers", "ingress-nginx/headers"),
        ("allow-snippet-annotations", "true"),
    ];
    site.apply("settings", [config_map("ingress-nginx/ingress-nginx-controller", &settings)]);
    let own = "enable-global-auth: false, whitelist-source-range: 203.0.113.7, proxy-body-size: 0";
    let documents = [
        ingress_class("nginx", "").replace("chancery.dev/ingress-controller", "k8s.io/ingress-nginx"),
        config_map("ingress-nginx/headers", &[("X-Frame-Options", "DENY")]),
        ingress("usual", "", &["a.test/usual Prefix shop"], "ingressClassName: nginx"),
        ingress("own", own, &["a.test/own Prefix shop"], "ingressClassName: nginx"),
    ];
    site.apply("all", documents);
    let chancery = site.chancery().flags(&["--adopt-ingress-class=nginx=default/web"]).start().await;
    let _envoy = site.envoy(&chancery, GATEWAY).start().await;

    let send = |source: u8, client: &str, path| {
        let request = site.http().host("a.test").source([127, 0, 0, source]).request("POST", path);
        request.header("x-forwarded-for", client).header("x-forwarded-proto", "https")
    };
    let reply = send(2, "198.51.100.1", "/usual").await;
    assert_eq!(
        (reply.header("x-frame-options"), reply.seen().header("x-real-ip")),
        (Some("DENY"), Some("198.51.100.1"))
    );
    login.force_status(Some(403));
    assert_outcomes([
        (send(2, "198.51.100.1", "/usual"), "login"),
        (send(3, "203.0.113.7", "/own"), "308"),
        (send(2, "198.51.100.1", "/own"), "403"),
        (send(2, "203.0.113.7", "/own").body(vec![0; 2 << 20]), "shop"),
    ])
    .await;
    login.force_status(None);
    assert_outcomes([
        (send(2, "203.0.113.7", "/usual"), "403"),
        (send(2, "198.51.100.1", "/usual").body(vec![0; 1025]), "413"),
    ])
    .await;

    site.remove("settings");
    send(2, "203.0.113.7", "/usual").until_status(500).await;
    chancery.until_problem("Ingress/usual", "may hold guards").await;
}
