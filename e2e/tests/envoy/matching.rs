//! Which rule of which HTTPRoute takes a request.

use e2e::manifest::*;
use e2e::{BackendBuilder, Site, assert_outcomes};

#[tokio::test]
async fn every_kind_of_match_takes_what_it_names() {
    let site = Site::new();
    let _servers = site.services(["hit"], BackendBuilder::http);
    let rules = r#"
        rules:
        - backendRefs: [{name: hit, port: 80}]
          matches:
          - path: {type: Exact, value: /exact}
          - path: {value: /prefix}
          - path: {value: /slash/}
          - path: {value: /a.b+(c)}
          - path: {type: RegularExpression, value: '/item/\d+|/other'}
          - {path: {value: /method}, method: DELETE}
          - path: {value: /header}
            headers: [{name: X-One, value: a.c}, {name: x-two, type: RegularExpression, value: 'v\d'}]
          - path: {value: /query}
            queryParams: [{name: one, value: a.c}, {name: two, type: RegularExpression, value: 'v\d'}]
          - {path: {value: /host}, headers: [{name: Host, value: a.test}]}
          - {path: {value: /twice}, headers: [{name: x-one, value: first}, {name: X-ONE, value: second}]}"#;
    site.apply("app", [gateway(), attached("HTTPRoute", "app", rules)]);
    let _running = site.start().await;

    let get = |path| site.http().get(path);
    assert_outcomes([
        (get("/exact"), "hit"),
        (get("/exact?with=query"), "hit"),
        (get("/exact/"), "404"),
        (get("/Exact"), "404"),
        (get("/prefix"), "hit"),
        (get("/prefix/"), "hit"),
        (get("/prefix/deep/er?x"), "hit"),
        (get("/prefixes"), "404"),
        (get("/slash"), "hit"),
        (get("/a.b+(c)/d"), "hit"),
        (get("/axbbc/d"), "404"),
        (get("/item/42?x=y"), "hit"),
        (get("/other"), "hit"),
        (get("/item/42/more"), "404"),
        (site.http().request("DELETE", "/method"), "hit"),
        (get("/method"), "404"),
        (get("/header").header("x-one", "a.c").header("X-Two", "v1"), "hit"),
        (get("/header").header("x-one", "abc").header("x-two", "v1"), "404"),
        (get("/header").header("x-one", "a.c").header("x-two", "v12"), "404"),
        (get("/header").header("x-one", "a.c"), "404"),
        (get("/query?two=v1&one=a.c"), "hit"),
        (get("/query?two=v1&one=abc"), "404"),
        (get("/query?two=v1&ONE=a.c"), "404"),
        (site.http().host("a.test").get("/host"), "hit"),
        (site.http().host("b.test").get("/host"), "404"),
        (get("/twice").header("x-one", "first"), "hit"),
        (get("/twice").header("x-one", "second"), "404"),
        (site.http().http2().get("/exact"), "hit"),
    ])
    .await;
}

#[tokio::test]
async fn the_most_specific_match_wins_and_then_the_oldest_route() {
    let site = Site::new();
    let names = ["any", "query", "header", "headers", "method", "longer", "exact", "winner", "loser"];
    let _servers = site.services(names, BackendBuilder::http);
    let rules = "
        rules:
        - backendRefs: [{name: any, port: 80}]
        - matches: [{queryParams: [{name: q, value: a}]}]
          backendRefs: [{name: query, port: 80}]
        - matches: [{headers: [{name: one, value: a}]}]
          backendRefs: [{name: header, port: 80}]
        - matches: [{headers: [{name: one, value: a}, {name: two, value: a}]}]
          backendRefs: [{name: headers, port: 80}]
        - matches: [{method: PUT}]
          backendRefs: [{name: method, port: 80}]
        - matches: [{path: {value: /a}}]
          backendRefs: [{name: longer, port: 80}]
        - matches: [{path: {type: Exact, value: /a}}]
          backendRefs: [{name: exact, port: 80}]
        - matches: [{path: {value: /order}}]
          backendRefs: [{name: winner, port: 80}]
        - matches: [{path: {value: /order}}]
          backendRefs: [{name: loser, port: 80}]";
    let rival = |name, year, path, service| {
        let rule = format!("{{matches: [{{path: {{value: {path}}}}}], backendRefs: [{{name: {service}, port: 80}}]}}");
        created(year, attached("HTTPRoute", name, &format!("rules: [{rule}]")))
    };
    site.apply("app", [gateway(), attached("HTTPRoute", "app", rules)]);
    site.apply("by-age", [rival("a-young", 2025, "/age", "loser"), rival("b-old", 2020, "/age", "winner")]);
    site.apply("by-name", [rival("d", 2020, "/name", "loser"), rival("c", 2020, "/name", "winner")]);
    let _running = site.start().await;

    let with_all = |method, path| site.http().request(method, path).header("one", "a").header("two", "a");
    assert_outcomes([
        (with_all("PUT", "/a?q=a"), "exact"),
        (with_all("PUT", "/a/b?q=a"), "longer"),
        (with_all("PUT", "/?q=a"), "method"),
        (with_all("GET", "/?q=a"), "headers"),
        (site.http().get("/?q=a").header("one", "a"), "header"),
        (site.http().get("/?q=a"), "query"),
        (site.http().get("/"), "any"),
        (site.http().get("/order"), "winner"),
        (site.http().get("/age"), "winner"),
        (site.http().get("/name"), "winner"),
    ])
    .await;
}

#[tokio::test]
async fn a_host_falls_back_to_wildcard_and_hostless_routes() {
    let site = Site::new();
    let _servers = site.services(["exact", "wildcard", "hostless"], BackendBuilder::http);
    let exact = "
        hostnames: [a.example.com]
        rules: [{matches: [{path: {value: /x}}], backendRefs: [{name: exact, port: 80}]}]";
    let wildcard = "
        hostnames: ['*.example.com']
        rules: [{matches: [{path: {value: /x/long}}, {path: {value: /y}}], backendRefs: [{name: wildcard, port: 80}]}]";
    site.apply("app", [gateway(), attached("HTTPRoute", "exact", exact), attached("HTTPRoute", "wildcard", wildcard)]);
    site.apply("hostless", [route_to("z", "hostless")]);
    let _running = site.start().await;

    let get = |host, path| site.http().host(host).get(path);
    assert_outcomes([
        (get("a.example.com", "/x/long"), "exact"),
        (get("A.Example.COM", "/x"), "exact"),
        (get("a.example.com", "/y"), "wildcard"),
        (get("a.example.com", "/z"), "hostless"),
        (get("a.example.com", "/"), "404"),
        (get("b.c.example.com", "/y"), "wildcard"),
        (get("b.example.com", "/z"), "hostless"),
        (get("example.com", "/y"), "404"),
    ])
    .await;
    let seen = get("a.example.com:1234", "/x").await.seen();
    assert_eq!((seen.backend.as_str(), seen.host.as_str()), ("exact", "a.example.com:1234"));
}
