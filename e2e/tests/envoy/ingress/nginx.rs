//! Served or converted, Ingresses do what they do under ingress-nginx.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use base64::prelude::*;
use e2e::grpc::{get_feature, say_hello};
use e2e::manifest::{secret, tls_secret};
use e2e::{BackendBuilder, Site, assert_outcomes, ingress};
use tonic::Code;

use super::{Way, both_ways, serve};

both_ways!(
    hosts_path_types_named_ports_and_the_default_backend,
    tls_covers_a_whole_host_and_plaintext_is_redirected,
    rewrites_give_the_backend_the_path_that_nginx_did,
    a_canary_goes_by_header_then_cookie_then_weight,
    grpc_calls_reach_their_service_and_only_over_tls,
    an_auth_url_and_source_ranges_still_guard,
    cors_limits_and_timeouts,
    passwords_and_sign_in_on_the_same_host_or_outside,
    redirects_and_aliases,
    headers_mirrors_retries_and_error_pages,
    affinity_hashing_and_balancing
);

async fn hosts_path_types_named_ports_and_the_default_backend(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue", "green", "wild", "fallback"], BackendBuilder::http);
    let team = site.backend("team").http();
    site.expose("team/team", [&team]);
    let many: Vec<_> = (0..20).map(|n| format!("many.test/{n} Prefix blue")).collect();
    let shop = [
        "shop.test/cart/ Prefix blue",
        "shop.test/cart/old Exact green",
        "shop.test/docs ImplementationSpecific green",
    ];
    let ingresses = [
        ingress("shop", "", &shop, ""),
        ingress("team/shop", "", &["shop.test/cart/team Prefix team"], ""),
        ingress("wild", "", &["*.wild.test/ Prefix wild", "own.wild.test/own Prefix blue", "/any Prefix green"], ""),
        ingress("many", "", &many.iter().map(String::as_str).collect::<Vec<_>>(), ""),
        ingress(
            "rest",
            "",
            &["rest.test/a Prefix blue"],
            "defaultBackend: {service: {name: fallback, port: {name: main}}}",
        ),
    ];
    let _running = serve(&site, way, ingresses).await;

    let cases = [
        ("shop.test", "/cart", "blue"),
        ("shop.test", "/cart/1", "blue"),
        ("shop.test", "/carts", "404"),
        ("shop.test", "/cart/old", "green"),
        ("shop.test", "/cart/old/", "blue"),
        ("shop.test", "/docs/a", "green"),
        ("shop.test", "/cart/team/a", "team"),
        ("shop.test", "/any", "404"),
        ("a.wild.test", "/any", "wild"),
        ("own.wild.test", "/own", "blue"),
        ("own.wild.test", "/other", "404"),
        ("many.test", "/0", "blue"),
        ("many.test", "/19", "blue"),
        ("rest.test", "/a", "blue"),
        ("rest.test", "/b", "fallback"),
        ("unknown.test", "/any", "green"),
        ("unknown.test", "/cart", "404"),
        ("shop.test", "/docsets", "green"),
        ("a.b.wild.test", "/any", "green"),
    ];
    assert_outcomes(cases.map(|(host, path, outcome)| (site.http().host(host).get(path), outcome))).await;
}

async fn tls_covers_a_whole_host_and_plaintext_is_redirected(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue", "green"], BackendBuilder::http);
    let team = site.backend("team").http();
    site.expose("team/team", [&team]);
    let (shop, wild) = (site.ca.issue(&["shop.test"]), site.ca.issue(&["*.team.test"]));
    site.apply("secrets", [tls_secret("shop", &shop), tls_secret("team/wild", &wild)]);
    let many: Vec<_> = (0..70).map(|n| format!("h{n}.team.test/ Prefix team")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    let ingresses = [
        ingress("shop", "", &["shop.test/ Prefix blue"], "tls: [{hosts: [shop.test], secretName: shop}]"),
        ingress("hook", "ssl-redirect: false", &["shop.test/hook Prefix green"], ""),
        ingress("cart", "", &["shop.test/hook/cart Prefix blue", "plain.test/ Prefix green"], ""),
        ingress("team/many", "", &many, "tls: [{hosts: ['*.team.test'], secretName: wild}]"),
    ];
    let _running = serve(&site, way, ingresses).await;

    let plain = |host| site.http().host(host);
    let moved = plain("shop.test").get("/a?b=c").await.assert_status(308);
    assert_eq!(moved.header("location"), Some("https://shop.test:8443/a?b=c"));
    let reply = site.https("shop.test").get("/a").header("x-real-ip", "10.0.0.1").await;
    assert_eq!(reply.header("strict-transport-security"), Some("max-age=31536000; includeSubDomains"));
    let told = ["x-real-ip", "x-forwarded-host", "x-forwarded-port", "x-forwarded-scheme"];
    assert_eq!(
        told.map(|name| reply.seen().header(name).unwrap().to_owned()),
        ["127.0.0.1", "shop.test", "8443", "https"]
    );
    assert_outcomes([
        (site.https("shop.test").get("/a"), "blue"),
        (site.https("shop.test").get("/hook"), "green"),
        (plain("shop.test").get("/hook"), "green"),
        (plain("shop.test").get("/hook/cart"), "308"),
        (plain("plain.test").get("/"), "green"),
        (site.https("h0.team.test").get("/"), "team"),
        (site.https("h9.team.test").get("/"), "team"),
        (plain("h9.team.test").get("/"), "308"),
    ])
    .await;
}

async fn rewrites_give_the_backend_the_path_that_nginx_did(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    let cases = [
        ("/a(/|$)(.*)", "/$2", "/a", "/"),
        ("/b(/|$)(.*)", "/$2", "/b/x/y?z=1", "/x/y?z=1"),
        ("/c(/|$)(.*)", "/v2/$2", "/c/x", "/v2/x"),
        ("/d/(.*)", "/$1", "/d/x/", "/x/"),
        (r"/e\.1/?(.*)", "/e/$1", "/e.1/x", "/e/x"),
        ("/first", "/fixed", "/first/x?z=1", "/fixed?z=1"),
        ("/given", "/given", "/given/x", "/given/x"),
        ("/here$", "/home", "/here", "/home"),
        ("/users/([0-9]+)/(.+)", "/u/$2/of/$1", "/Users/7/cart?a=b", "/u/cart/of/7?a=b"),
        ("/(.*)", "/app/$1", "/x", "/app/x"),
    ];
    let ingresses = cases.iter().enumerate().map(|(n, (path, target, ..))| {
        let path = format!("{path} ImplementationSpecific blue");
        ingress(&format!("rewrite-{n}"), &format!("rewrite-target: '{target}'"), &[&path], "")
    });
    let _running = serve(&site, way, ingresses).await;
    for (_, _, sent, seen) in cases {
        assert_eq!(site.http().get(sent).await.seen().path, seen);
    }
}

async fn a_canary_goes_by_header_then_cookie_then_weight(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue", "green"], BackendBuilder::http);
    let canary = |name: &str, annotations: &str| {
        ingress(name, &format!("canary: true, {annotations}"), &[&format!("/{name} Prefix green")], "")
    };
    let main = ["all", "half", "none", "pattern", "value"].map(|name| format!("/{name} Prefix blue"));
    let ingresses = [
        ingress("main", "", &main.each_ref().map(String::as_str), ""),
        canary("none", "canary-by-header: x-next, canary-by-cookie: next"),
        canary("all", "canary-by-header: x-next, canary-by-cookie: next, canary-weight: 100"),
        canary("half", "canary-weight: 500, canary-weight-total: 1000"),
        canary("value", "canary-by-header: x-next, canary-by-header-value: ada"),
        canary("pattern", "canary-by-header: x-next, canary-by-header-pattern: '^ada|bob'"),
    ];
    let _running = serve(&site, way, ingresses).await;

    let get = |path| site.http().get(path);
    assert_outcomes([
        (get("/none").header("x-next", "always"), "green"),
        (get("/none").header("cookie", "a=1; next=always; b=2"), "green"),
        (get("/none").header("cookie", "subnext=always"), "blue"),
        (get("/none").header("cookie", "next=always").header("x-next", "never"), "blue"),
        (get("/all").header("x-next", "other"), "green"),
        (get("/all").header("cookie", "next=never"), "blue"),
        (get("/value").header("x-next", "ada"), "green"),
        (get("/value").header("x-next", "always"), "blue"),
        (get("/pattern").header("x-next", "a bob b"), "green"),
        (get("/pattern").header("x-next", "nada"), "blue"),
    ])
    .await;
    get("/none").until_spread(&["blue"]).await;
    get("/half").until_spread(&["blue", "green"]).await;
}

async fn grpc_calls_reach_their_service_and_only_over_tls(way: Way) {
    let site = Site::new();
    let _guides = site.services(["guide"], BackendBuilder::route_guide);
    let _greeters = site.services(["greeter"], BackendBuilder::greeter);
    site.apply("secrets", [tls_secret("rpc", &site.ca.issue(&["rpc.test"]))]);
    let ingresses = [
        ingress("rest", "backend-protocol: GRPC, ssl-redirect: false", &["rpc.test/ Prefix greeter"], ""),
        ingress(
            "guide",
            "backend-protocol: GRPC",
            &["rpc.test/routeguide.RouteGuide Prefix guide"],
            "tls: [{secretName: rpc}]",
        ),
    ];
    let _running = serve(&site, way, ingresses).await;

    let (secure, plain) = (site.https("rpc.test").channel(), site.http().host("rpc.test").channel());
    assert_eq!(get_feature(&secure, &[]).await.unwrap(), "guide");
    assert_eq!(say_hello(&secure, &[]).await.unwrap(), "greeter");
    assert_eq!(say_hello(&plain, &[]).await.unwrap(), "greeter");
    let refusal = get_feature(&plain, &[]).await.unwrap_err();
    assert!(way == Way::Served || refusal.code() == Code::Unavailable, "{refusal}");
}

async fn an_auth_url_and_source_ranges_still_guard(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue", "green"], BackendBuilder::http);
    // Like many a sign-in service, it answers 200 on every path but the one that checks.
    let answer = async |uri: Uri, headers: HeaderMap| match (uri.path(), headers.contains_key("cookie")) {
        ("/verify", false) => StatusCode::UNAUTHORIZED.into_response(),
        _ => [("x-user", "ada")].into_response(),
    };
    let login = site.backend("login").serve(Router::new().fallback(answer));
    site.expose("auth/login", [&login]);
    let auth = "auth-url: 'http://login.auth.svc.cluster.local/verify', auth-response-headers: X-User";
    let ranges = "whitelist-source-range: '127.0.0.4/30, 127.0.0.9', denylist-source-range: 127.0.0.5";
    let ingresses = [
        ingress("account", auth, &["/account Prefix blue"], ""),
        ingress("next", "canary: true, canary-by-header: x-next", &["/account Prefix green"], ""),
        ingress("office", ranges, &["/office Prefix blue"], ""),
        ingress("public", "denylist-source-range: 127.0.0.5", &["/ Prefix green"], ""),
    ];
    let _running = serve(&site, way, ingresses).await;

    let admitted = site.http().get("/account/a").header("cookie", "session=1").header("x-user", "eve").await;
    assert_eq!(admitted.seen().header("x-user"), Some("ada"));
    let asked = &login.requests()[0];
    assert_eq!((&*asked.path, asked.header("x-original-uri")), ("/verify", Some("/account/a")));
    let from = |last: u8, path| site.http().source([127, 0, 0, last]).get(path);
    from(1, "/account/a").await.assert_status(401);
    from(1, "/account").header("x-next", "always").await.assert_status(401);
    assert_outcomes([
        (from(1, "/office"), "403"),
        (from(4, "/office"), "blue"),
        (from(5, "/office"), "403"),
        (from(9, "/office"), "blue"),
        (from(1, "/"), "green"),
        (from(5, "/"), "403"),
    ])
    .await;
}

async fn cors_limits_and_timeouts(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    let on = |name: &str, annotations| ingress(name, annotations, &[&format!("/{name} Prefix blue")], "");
    let ingresses = [
        on("any", "enable-cors: true"),
        on("app", "enable-cors: true, cors-allow-origin: 'https://app.test, https://b.test', cors-allow-methods: put"),
        on("rate", "limit-rpm: 1, limit-burst-multiplier: 2"),
        on("body", "proxy-body-size: 1k"),
        on("slow", "proxy-read-timeout: 1, proxy-connect-timeout: 30"),
    ];
    let (_chancery, envoy) = serve(&site, way, ingresses).await;

    let preflight = async |path, origin| {
        let request = site.http().request("OPTIONS", path).header("access-control-request-method", "PUT");
        let reply = request.header("origin", origin).await;
        ["origin", "credentials"].map(|name| reply.header(&format!("access-control-allow-{name}")).is_some())
    };
    assert_eq!(preflight("/app", "https://app.test").await, [true, true]);
    assert!(matches!(preflight("/app", "https://other.test").await, [false, _]));
    assert_eq!(preflight("/any", "https://other.test").await, [true, false]);

    let post = |bytes| site.http().request("POST", "/body").body(vec![0; bytes]);
    assert_outcomes([
        (site.http().get("/rate"), "blue"),
        (site.http().get("/rate"), "blue"),
        (site.http().get("/rate"), "503"),
        (site.http().source([127, 0, 0, 2]).get("/rate"), "blue"),
        (post(1024), "blue"),
        (post(1025), "413"),
        (site.http().request("POST", "/any").body(vec![0; (1 << 20) + 1]), "413"),
        (site.http().get("/slow").header("x-echo-delay", 30_000), "504"),
    ])
    .await;
    assert!(envoy.config_dump().await.to_string().contains(r#""connect_timeout":"30s""#));
}

async fn passwords_and_sign_in_on_the_same_host_or_outside(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    let (proxy, outside) = (site.backend("proxy").http(), site.backend("outside").http());
    site.expose("proxy", [&proxy]);
    // The example of ingress-nginx's guide, in which the password is `bar`.
    let hash = "$apr1$OFG3Xybp$ckL0FHDAkoXYIlH9.cysT0";
    site.apply("users", [secret("file", &[("auth", &format!("foo:{hash}"))]), secret("map", &[("foo", hash)])]);
    let on = |name: &str, annotations: &str| ingress(name, annotations, &[&format!("a.test/{name} Prefix blue")], "");
    let ingresses = [
        on("file", "auth-type: basic, auth-secret: file, auth-realm: Staff"),
        on("map", "auth-type: basic, auth-secret: map, auth-secret-type: auth-map"),
        on(
            "sso",
            "auth-url: 'https://$host/oauth2/auth', auth-signin: 'https://$host/oauth2/start?rd=$escaped_request_uri'",
        ),
        on("out", &format!("auth-url: 'http://{}/check?group=a'", outside.address)),
        ingress("proxy", "", &["a.test/oauth2 Prefix proxy"], ""),
    ];
    let _running = serve(&site, way, ingresses).await;

    let get = |path| site.http().host("a.test").get(path);
    let basic = |credentials: &str| format!("Basic {}", BASE64_STANDARD.encode(credentials));
    for path in ["/file", "/map"] {
        let seen = get(path).header("authorization", basic("foo:bar")).await.seen();
        assert_eq!([seen.header("authorization"), seen.header("x-chancery-password")], [None, None]);
        assert_outcomes([
            (get(path), "401"),
            (get(path).header("authorization", basic("foo:baz")), "401"),
            (get(path).header("authorization", basic(&format!("foo:{hash}"))), "401"),
            (get(path).header("x-chancery-password", basic(&format!("foo:{hash}"))), "401"),
        ])
        .await;
    }
    assert_outcomes([(get("/sso"), "blue"), (get("/out"), "blue")]).await;
    assert_eq!([&*proxy.requests()[0].path, &*outside.requests()[0].path], ["/oauth2/auth", "/check?group=a"]);
    proxy.force_status(Some(401));
    assert_eq!(get("/sso/a?b").await.assert_status(302).header("location"), Some("/oauth2/start?rd=%2Fsso%2Fa%3Fb"));
}

async fn redirects_and_aliases(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    let on = |name: &str, annotations| ingress(name, annotations, &[&format!("{name}.test/ Prefix blue")], "");
    let ingresses = [
        on("fixed", "permanent-redirect: 'https://else.test/a?b=c', permanent-redirect-code: 308"),
        on("kept", "temporal-redirect: 'https://else.test$request_uri'"),
        on("below", "permanent-redirect: 'https://else.test/old$request_uri'"),
        on("away", "rewrite-target: 'https://else.test/x'"),
        on("app", "app-root: /app, from-to-www-redirect: true, server-alias: 'other.test, kept.test'"),
        on("forced", "force-ssl-redirect: true"),
    ];
    let _running = serve(&site, way, ingresses).await;
    let cases = [
        ("fixed.test", "/x?y", 308, "https://else.test/a?b=c"),
        ("kept.test", "/x?y", 302, "https://else.test/x?y"),
        ("below.test", "/x?y", 301, "https://else.test/old/x?y"),
        ("away.test", "/y", 302, "https://else.test/x"),
        ("app.test", "/", 302, "/app"),
        ("other.test", "/", 302, "/app"),
        ("www.app.test", "/x", 308, "http://app.test:8080/x"),
        ("forced.test", "/x", 308, "https://forced.test:8443/x"),
    ];
    for (host, path, status, location) in cases {
        let reply = site.http().host(host).get(path).await;
        assert_eq!((reply.status, reply.header("location")), (status, Some(location)), "{host}");
    }
    assert_eq!(site.http().host("other.test").get("/app").await.backend(), Some("blue"));
}

async fn headers_mirrors_retries_and_error_pages(way: Way) {
    let site = Site::new();
    let [_blue, shadow, pages, broken] = site.services(["blue", "shadow", "pages", "broken"], BackendBuilder::http);
    broken.force_status(Some(502));
    let snippet = r#"more_set_headers "X-Frame-Options: DENY" "Request-Id: $req_id"; # a comment
        proxy_set_header l5d-dst-override $service_name.$namespace:$service_port;
        proxy_set_header X-Client $remote_addr; proxy_set_header Cookie ""; proxy_http_version 1.1;"#;
    let on =
        |name: &str, annotations: &str, to: &str| ingress(name, annotations, &[&format!("/{name} Prefix {to}")], "");
    let ingresses = [
        on("snippet", &format!("configuration-snippet: {}", serde_json::json!(snippet)), "blue"),
        on("vhost", "upstream-vhost: inner.test, rewrite-target: /, x-forwarded-prefix: /vhost", "blue"),
        on("mirror", "mirror-target: 'http://shadow.default.svc$request_uri'", "blue"),
        on("retry", "proxy-next-upstream: 'error http_502 non_idempotent', proxy-next-upstream-tries: 4", "broken"),
        on("errors", "custom-http-errors: '404,502', default-backend: pages", "broken"),
    ];
    let _running = serve(&site, way, ingresses).await;

    let reply = site.http().get("/snippet").header("cookie", "a=b").header("x-client", "forged").await;
    let seen = reply.seen();
    assert_eq!(
        (reply.header("x-frame-options"), reply.header("request-id")),
        (Some("DENY"), seen.header("x-request-id"))
    );
    assert_eq!(
        ["l5d-dst-override", "x-client", "cookie"].map(|name| seen.header(name)),
        [Some("blue.default:80"), Some("127.0.0.1"), None]
    );
    let seen = site.http().host("outer.test").get("/vhost/a").await.seen();
    let told = ["host", "x-forwarded-host", "x-forwarded-prefix"].map(|name| seen.header(name).unwrap());
    assert_eq!((&*seen.path, told), ("/", ["inner.test", "outer.test", "/vhost"]));
    site.http().get("/mirror/a").await.assert_status(200);
    shadow.until_requests("/mirror/a", 1).await;
    site.http().get("/retry").await.assert_status(502);
    assert_eq!(broken.requests_to("/retry").len(), 4);
    let seen = site.http().request("POST", "/errors/a").header("accept", "text/html").await.seen();
    assert_eq!((&*seen.path, seen.header("x-code"), seen.header("x-format")), ("/", Some("502"), Some("text/html")));
    assert_eq!(pages.requests().len(), 1);
}

async fn affinity_hashing_and_balancing(way: Way) {
    let site = Site::new();
    let servers = ["a", "b", "c"].map(|name| site.backend(name).http());
    ["sticky", "hashed", "turns"].iter().for_each(|service| site.expose(service, &servers));
    let on = |name: &str, annotations| ingress(name, annotations, &[&format!("/{name} Prefix {name}")], "");
    let ingresses = [
        on("sticky", "affinity: cookie, session-cookie-name: route, session-cookie-max-age: 172800"),
        on("hashed", "upstream-hash-by: $arg_user"),
        on("turns", "load-balance: round_robin"),
    ];
    let _running = serve(&site, way, ingresses).await;

    let first = site.http().get("/sticky").await;
    let given: Vec<_> = first.headers.get_all("set-cookie").iter().map(|line| line.to_str().unwrap()).collect();
    assert!(
        given.iter().any(|line| line.starts_with("route=") && line.contains("Max-Age=172800; Path=/sticky")),
        "{given:?}"
    );
    let cookies: Vec<_> = given.iter().map(|line| line.split(';').next().unwrap()).collect();
    let again = site.http().get("/sticky").header("cookie", cookies.join("; ")).tally(20).await;
    assert_eq!(Vec::from_iter(again.keys()), [first.backend().unwrap()]);
    let mut chosen = std::collections::BTreeSet::new();
    for user in 0..20 {
        let tally = site.http().get(&format!("/hashed?user={user}")).tally(4).await;
        assert_eq!(tally.len(), 1);
        chosen.extend(tally.into_keys());
    }
    assert!(chosen.len() > 1);
    assert!(site.http().get("/turns").tally(30).await.values().all(|count| (8..=12).contains(count)));
}
