//! Paths, annotations and headers with unusual text in them.

use e2e::manifest::*;
use e2e::{BackendBuilder, Site, assert_outcomes, ingress, ingress_class};
use serde_json::json;

use super::{NGINX, Way, both_ways, install, serve};

both_ways!(
    a_guard_takes_the_requests_that_its_path_does_in_nginx,
    a_group_with_a_large_count_is_kept,
    a_client_s_own_forwarded_for_is_replaced
);

async fn a_guard_takes_the_requests_that_its_path_does_in_nginx(way: Way) {
    let site = Site::new();
    let _servers = site.services(["open", "inner"], BackendBuilder::http);
    // The path, its type, whether another path makes it a regular expression, and a request for it.
    let cases = [
        ("/a b", "Prefix", true, "/a%20b/c"),
        ("/a b", "Prefix", false, "/a%20b/c"),
        ("/a b", "Exact", false, "/a%20b"),
        ("/a b", "ImplementationSpecific", false, "/a%20bc"),
        ("/café", "ImplementationSpecific", false, "/caf%c3%a9"),
        ("/café", "Prefix", true, "/caf%C3%A9"),
        (r"/a\sb", "ImplementationSpecific", true, "/a%20b"),
        ("/[a-z ]+/c", "ImplementationSpecific", true, "/a%20b/c"),
        (r"/a\?b#", "ImplementationSpecific", true, "/a%3fb%23"),
        ("/admin|/secret", "ImplementationSpecific", true, "/admin"),
        ("/admin|/secret", "ImplementationSpecific", true, "/x/secret"),
    ];
    let ingresses = cases.iter().enumerate().flat_map(|(n, (path, r#type, is_regex, _))| {
        let line = format!("h{n}.test/PATH {type} inner");
        let guarded = ingress(&format!("guarded-{n}"), "whitelist-source-range: 127.0.0.2", &[&line], "");
        let open =
            ingress(&format!("open-{n}"), &format!("use-regex: {is_regex}"), &[&format!("h{n}.test/ Prefix open")], "");
        [guarded.replace("\"/PATH\"", &json!(path).to_string()), open]
    });
    let _running = serve(&site, way, ingresses).await;
    for (n, (.., sent)) in cases.iter().enumerate() {
        let from = |last: u8, path| site.http().host(&format!("h{n}.test")).source([127, 0, 0, last]).get(path);
        assert_outcomes([(from(2, sent), "inner"), (from(3, sent), "403"), (from(3, "/x/admin"), "open")]).await;
    }
}

async fn a_group_with_a_large_count_is_kept(way: Way) {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    let on = |name, target, path| {
        ingress(name, &format!("rewrite-target: {target}"), &[&format!("{path} ImplementationSpecific blue")], "")
    };
    let _running =
        serve(&site, way, [on("large", "/x/$1", r"/b/([\w-]{1,255})"), on("either", "/y/$1$2", "/c/(.*)|/d/(.*)")])
            .await;
    for (sent, seen) in [("/b/a-1", "/x/a-1"), ("/c/1", "/y/1"), ("/z/d/2", "/y/2")] {
        assert_eq!(site.http().get(sent).await.seen().path, seen);
    }
}

async fn a_client_s_own_forwarded_for_is_replaced(way: Way) {
    let site = Site::new();
    let [_blue, login] = site.services(["blue", "login"], BackendBuilder::http);
    let guarded = ingress("shop", "auth-url: 'http://login.default.svc/verify'", &["/ Prefix blue"], "");
    let _running = serve(&site, way, [guarded]).await;
    let seen = site.http().get("/").header("x-forwarded-for", "10.1.1.1").await.seen();
    assert_eq!([seen.header("x-forwarded-for"), login.requests()[0].header("x-forwarded-for")], [Some("127.0.0.1"); 2]);
}

#[tokio::test]
async fn forwarded_for_is_replaced_by_a_snippet_and_kept_whole_on_request() {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    install(&site, "");
    let snippet = "configuration-snippet: 'proxy_set_header X-Forwarded-For $remote_addr;'";
    let documents = [
        ingress("snippet", snippet, &["/snippet Prefix blue"], ""),
        ingress("full", "", &["/full Prefix blue"], "ingressClassName: full"),
        ingress_class("full", &format!("{NGINX}, chancery.dev/config-map: default/full")),
        config_map(
            "full",
            &[
                ("use-forwarded-headers", "true"),
                ("compute-full-forwarded-for", "true"),
                ("proxy-real-ip-cidr", "127.0.0.2/32"),
            ],
        ),
    ];
    site.apply("all", documents);
    let _running = site.start().await;
    for (path, last, told) in [("/snippet", 1, "127.0.0.1"), ("/full", 2, "10.1.1.1,127.0.0.2")] {
        let reply = site.http().source([127, 0, 0, last]).get(path).header("x-forwarded-for", "10.1.1.1").await;
        assert_eq!(reply.seen().header("x-forwarded-for"), Some(told));
    }
}

#[tokio::test]
async fn no_annotation_s_text_makes_a_proxy_reject_its_configuration() {
    let site = Site::new();
    let _servers = site.services(["blue"], BackendBuilder::http);
    install(&site, NGINX);
    let (login, cookie, cors) = ("auth-url: 'http://blue.default.svc/'", "affinity: cookie", "enable-cors: true");
    // What else it takes, the annotation, and its value.
    let annotations = [
        ("", "rewrite-target", "/TEXT/$1"),
        ("", "rewrite-target", "/TEXT"),
        ("", "rewrite-target", "https://a.test/TEXT/$1"),
        ("", "rewrite-target", "https://TEXT/$1"),
        ("rewrite-target: /", "x-forwarded-prefix", "/TEXT"),
        ("", "app-root", "/TEXT"),
        ("", "permanent-redirect", "https://a.test/TEXT$request_uri"),
        ("", "temporal-redirect", "https://TEXT$request_uri"),
        ("", "upstream-vhost", "TEXT"),
        ("", "upstream-hash-by", "$http_TEXT"),
        ("", "upstream-hash-by", "$cookie_TEXT"),
        ("", "server-alias", "TEXT"),
        ("", "mirror-target", "http://TEXT$request_uri"),
        ("", "proxy-next-upstream", "non_idempotent http_TEXT"),
        ("", "limit-rps", "TEXT"),
        ("", "proxy-body-size", "TEXTg"),
        ("", "proxy-read-timeout", "TEXT"),
        ("", "proxy-connect-timeout", "TEXT"),
        ("", "configuration-snippet", "more_set_headers 'A: TEXT' 'TEXT: b'; proxy_set_header TEXT $host;"),
        ("", "auth-url", "http://$host/open/TEXT"),
        ("", "auth-url", "http://blue.default.svc/TEXT"),
        (login, "auth-signin", "/start?TEXT=$request_uri"),
        (login, "auth-response-headers", "TEXT"),
        (&format!("{login}, auth-signin: /start"), "auth-signin-redirect-param", "TEXT"),
        (cookie, "session-cookie-name", "TEXT"),
        (cookie, "session-cookie-path", "/TEXT"),
        (cors, "cors-allow-origin", "https://TEXT"),
        (cors, "cors-allow-methods", "TEXT"),
        (cors, "cors-allow-headers", "TEXT"),
        ("backend-protocol: HTTPS, proxy-ssl-server-name: 'on'", "proxy-ssl-name", "TEXT"),
        ("canary: true", "canary-by-header", "TEXT"),
        ("canary: true, canary-by-header: a", "canary-by-header-value", "TEXT"),
        ("canary: true, canary-by-header: a", "canary-by-header-pattern", "TEXT"),
    ];
    let long = "a".repeat(300);
    let texts = ["a\nb", "a\0b", "a%b", "é", "", "0", "4294967295", &long];
    let cases = annotations.iter().flat_map(|own| texts.iter().map(move |text| (own, text))).enumerate();
    let documents = cases.flat_map(|(n, ((others, name, value), text))| {
        let annotations = format!("{name}: {}, {others}", json!(value.replace("TEXT", text)));
        let (odd, open) = (format!("h{n}.test/odd/(.*) ImplementationSpecific"), format!("h{n}.test/open Prefix blue"));
        let main = format!("{odd} blue");
        let paths = if annotations.contains("canary") { vec![&*open, &main] } else { vec![&*open] };
        [
            ingress(&format!("odd-{n}"), &annotations, &[&format!("{odd} s{n}")], ""),
            ingress(&format!("open-{n}"), "", &paths, ""),
            service(&format!("s{n}")),
        ]
    });
    site.apply("all", documents);
    let (chancery, envoy) = site.start().await;
    site.http().host("h0.test").get("/open").until_backend("blue").await;
    assert_eq!(envoy.rejections().await, 0);
    site.http().host("h0.test").get("/odd/a").await.assert_status(500);
    chancery.until_problem("Ingress/odd-0", "a control character").await;
}
