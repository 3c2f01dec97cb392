//! Large route tables: in shards, and with wider routes that hosts share.

use e2e::{BackendBuilder, assert_outcomes};

use super::rejections::{start_odd, until_status_says};
use super::*;

fn on_host(number: usize, pattern: &str, service: &str) -> String {
    let path = format!("{{type: RegularExpression, value: '{pattern}'}}");
    let rule = format!("{{matches: [{{path: {path}}}], backendRefs: [{{name: {service}, port: 80}}]}}");
    twin_route(&format!("h{number}"), &format!("{{hostnames: [h{number}.test], rules: [{rule}]}}"))
}

fn sharded(section: &str) -> [String; 2] {
    TWINS.map(|(name, _)| {
        policy(
            "ListenerPolicy",
            &format!("{name}-{section}"),
            &format!("Gateway/{name}/{section}"),
            "shardedRoutes: {}",
        )
    })
}

fn requests(site: &Site, port: u16, host: &str, path: &str) -> [Request; 2] {
    twin_clients(site, port).map(|client| client.host(host).get(path))
}

#[tokio::test]
async fn shards_come_and_go_without_a_failed_request_and_an_edit_rebuilds_only_one() {
    let site = Site::new();
    let _servers = site.services(["old", "new"], BackendBuilder::http);
    let hosts = |range: std::ops::Range<usize>| range.map(|number| on_host(number, "/own", "old"));
    site.apply(
        "gateways",
        twins_with("[{name: a, protocol: HTTP, port: 8080}, {name: b, protocol: HTTP, port: 8090}]"),
    );
    site.apply("routes", hosts(1..40).chain([twin_route_to("wide", "old")]));
    let chancery = site.chancery().start().await;
    let envoys = start_twins(&site, chancery.xds).await;
    let all = [(8080, "h1.test", "/own"), (8090, "H2.test:80", "/own"), (8090, "unknown", "/wide")];
    let all = all.into_iter().flat_map(|(port, host, path)| requests(&site, port, host, path));
    let loads: Vec<_> = all.map(Load::spread).collect();
    let until_sharded = async |port, expected: bool| {
        for request in requests(&site, port, "h1.test", "/own") {
            request
                .until("the listener has changed", |reply| {
                    reply.seen().header("x-chancery-shard").is_some() == expected
                })
                .await;
        }
    };
    for (section, port) in [("a", 8080), ("b", 8090)] {
        site.apply(section, sharded(section));
        until_sharded(port, true).await;
    }

    let counts = async |pattern| futures::future::join_all(envoys.iter().map(|envoy| envoy.stat(pattern))).await;
    let (built, drained) =
        (r"rds\..*/v2/\d+\.config_reload$", r"^listener_manager\.listener_(modified|in_place_updated)$");
    let before = (counts(built).await, counts(drained).await);
    site.apply("one", [on_host(0, "/own", "new")]);
    for port in [8080, 8090] {
        until_backend(&requests(&site, port, "h0.test", "/own"), "new").await;
    }
    assert_eq!(counts(built).await, before.0.iter().map(|count| count + 2).collect::<Vec<_>>());
    site.apply("more", hosts(40..200));
    until_backend(&requests(&site, 8080, "h199.test", "/own"), "old").await;
    assert_eq!(counts(drained).await, before.1);

    for (section, port) in [("a", 8080), ("b", 8090)] {
        site.apply(
            section,
            sharded(section).map(|own| own.replace(r#"Routes": {}"#, r#"Routes": {"mode": "Disabled"}"#)),
        );
        until_sharded(port, false).await;
    }
    assert_no_failure(loads).await;
}

#[tokio::test]
async fn a_rejection_is_traced_to_its_route_in_a_shard_and_among_hosts_that_share() {
    let site = Site::new();
    let _servers = site.services(["old", "new"], BackendBuilder::http);
    let apply = |pattern: &str, service: &str| {
        let own = (0..80).map(|number| on_host(number, if number == 5 { pattern } else { "/own" }, service));
        site.apply("routes", own.chain((0..4).map(|number| twin_route_to(&format!("w{number}"), "old"))));
    };
    site.apply("gateways", twins().into_iter().chain(sharded("http")));
    apply("/own", "old");
    let mut chancery = site.chancery().start().await;
    let _envoys = futures::future::join_all(twin_proxies(&site, chancery.xds).map(start_odd)).await;
    let loads = requests(&site, HTTP_PORT, "h5.test", "/own").map(Load::http);
    chancery.restart().await;
    until_backend(&requests(&site, HTTP_PORT, "h79.test", "/own"), "old").await;
    apply("/own", "new");
    until_backend(&requests(&site, HTTP_PORT, "h5.test", "/own"), "new").await;

    apply(&format!("/own|/{}", "x".repeat(700)), "old");
    until_status_says(&chancery, "HTTPRoute/h5", "program size", true).await;
    for number in 0..80 {
        let own = requests(&site, HTTP_PORT, &format!("h{number}.test"), "/own");
        until_backend(&own, if number == 5 { "new" } else { "old" }).await;
    }
    until_status_says(&chancery, "HTTPRoute/h6", "program size", false).await;
    assert_no_failure(loads).await;
}

#[tokio::test]
async fn a_host_that_shares_wider_routes_keeps_its_own_guard_and_no_client_chooses_its_shard() {
    for setting in ["{}", "{mode: Disabled}"] {
        let site = Site::new();
        let _servers = site.services(["own", "wide"], BackendBuilder::http);
        let route = |name: &str, hostnames: &str, path: &str, service: &str| {
            let rule =
                format!("{{matches: [{{path: {{value: {path}}}}}], backendRefs: [{{name: {service}, port: 80}}]}}");
            attached("HTTPRoute", name, &format!("{{hostnames: [{hostnames}], rules: [{rule}]}}"))
        };
        let hosts = ["a.test", "a.test.org", "ab.test", "ba.test"];
        let own = hosts.map(|host| route(host, host, "/admin", "own"));
        let wide = ["/", "/a", "/b", "/c"].map(|path| route(&path.replace('/', "w"), "", path, "wide"));
        let guard =
            |name| policy("AuthPolicy", name, &format!("HTTPRoute/{name}"), "authorization: {defaultAction: Deny}");
        let shards = policy("ListenerPolicy", "web", "Gateway/web", &format!("shardedRoutes: {setting}"));
        site.apply(
            "all",
            own.into_iter().chain(wide).chain([gateway(), shards, guard("a.test.org"), guard("ba.test")]),
        );
        let _running = site.start().await;

        for (host, outcome) in hosts.into_iter().zip(["own", "403", "own", "403"]).chain([("b.test", "wide")]) {
            for spelt in [host.to_owned(), host.to_uppercase() + ":1", format!("{host}.:8080")] {
                let get = |path| site.http().host(&spelt).get(path).header("x-chancery-shard", "http/8080/v2/0");
                assert_outcomes([(get("/admin"), outcome), (get("/other"), "wide")]).await;
            }
        }
        let forged = site.http().get("/").header("x-envoy-original-path", "/admin").header("x-chancery-id-token", "a");
        let seen = forged.await.seen();
        assert_eq!([seen.header("x-envoy-original-path"), seen.header("x-chancery-id-token")], [None; 2]);
        let bootstrap = site.run("translate", &["--static"]).await.success();
        e2e::validate(&site.write("static.yaml", bootstrap)).await.unwrap();
    }
}

#[tokio::test]
async fn connections_that_drain_after_a_switch_meet_a_later_guard_even_across_a_restart() {
    let case = async |was_sharded: bool| {
        let site = Site::new();
        let _servers = site.services(["old"], BackendBuilder::http);
        let set = |is_on: bool| {
            let spec = if is_on { "shardedRoutes: {}" } else { "shardedRoutes: {mode: Disabled}" };
            site.apply("shards", [policy("ListenerPolicy", "web", "Gateway/web", spec)]);
        };
        set(was_sharded);
        site.apply("all", [gateway(), route_to("a", "old"), route_to("b", "old")]);
        let mut chancery = site.chancery().start().await;
        let _envoy = site.envoy(&chancery, GATEWAY).drain_seconds(600).start().await;
        let (client, mut open) = (site.http(), Vec::new());
        for _ in 0..2 {
            let mut connection = client.connect().await.unwrap();
            connection.send(&client.get("/a")).await.unwrap().assert_status(200);
            open.push(connection);
        }
        set(!was_sharded);
        client
            .get("/a")
            .until("it has switched", |reply| reply.seen().header("x-chancery-shard").is_some() != was_sharded)
            .await;
        for (name, mut connection) in ["a", "b"].into_iter().zip(open) {
            site.apply(
                name,
                [policy("AuthPolicy", name, &format!("HTTPRoute/{name}"), "authorization: {defaultAction: Deny}")],
            );
            client.get(&format!("/{name}")).until_status(403).await;
            chancery.ask(&format!("wait authpolicy/{name} --allow-outages")).await.success();
            connection.send(&client.get(&format!("/{name}"))).await.unwrap().assert_status(403);
            chancery.restart().await;
        }
    };
    tokio::join!(case(false), case(true));
}

#[tokio::test]
async fn an_error_page_is_found_in_the_shard_of_a_rewritten_host() {
    let site = Site::new();
    let _servers = site.services(["app", "page"], BackendBuilder::http);
    let route = |host: &str| {
        let rule =
            "{filters: [{type: URLRewrite, urlRewrite: {hostname: h2.test}}], backendRefs: [{name: app, port: 80}]}";
        attached("HTTPRoute", host, &format!("{{hostnames: [{host}], rules: [{rule}]}}"))
    };
    let pages = "errorPages: {pages: [{codes: [503], backendRef: {name: page, port: 80}}]}";
    let policies = [("TrafficPolicy", pages), ("ListenerPolicy", "shardedRoutes: {}")];
    let policies = policies.map(|(kind, spec)| policy(kind, "web", "Gateway/web", spec));
    site.apply("all", [gateway(), route("h1.test"), route("h2.test")].into_iter().chain(policies));
    let _running = site.start().await;
    assert_eq!(site.http().host("h1.test").get("/").header("x-echo-status", 503).await.backend(), Some("page"));
}
