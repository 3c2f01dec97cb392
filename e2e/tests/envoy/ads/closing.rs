//! A rejection leaves nothing open that the rejected edit would have guarded.

use e2e::BackendBuilder;
use e2e::jwt::{Key, jwks};
use e2e::xds::{self, Script};

use super::rejections::{start_odd, until_status_says};
use super::*;

fn route_with(name: &str, paths: &[&str], service: &str) -> String {
    let matches = paths.iter().map(|path| match path.strip_prefix('~') {
        // The odd proxies cannot take an expression this long.
        Some(regex) => json!({"path": {"type": "RegularExpression", "value": format!("{regex}|/{}", "x".repeat(700))}}),
        None => json!({"path": {"value": path}}),
    });
    let rule = json!({"matches": matches.collect::<Value>(), "backendRefs": [{"name": service, "port": 80}]});
    twin_route(name, &format!("rules: [{rule}]"))
}

fn api_key(route: &str) -> String {
    policy("AuthPolicy", route, &format!("HTTPRoute/{route}"), "apiKey: {secretRefs: [{name: keys}]}")
}

async fn until_outcomes(site: &Site, cases: &[(&str, &str)]) {
    for (path, outcome) in cases {
        for request in twin_requests(site, path) {
            request.until_spread(&[outcome]).await;
        }
    }
}

#[tokio::test]
async fn a_rejected_route_that_is_new_or_stricter_answers_500_and_never_falls_through() {
    let site = Site::new();
    let [_app, wide] = site.services(["app", "wide"], BackendBuilder::http);
    site.apply("base", twins().into_iter().chain([route_with("wide", &["/"], "wide"), secret("keys", &[("a", "b")])]));
    site.apply("routes", [route_with("admin", &["/admin"], "app"), route_with("open", &["/open", "/moved"], "app")]);
    let mut chancery = site.chancery().start().await;
    let xds = chancery.xds;
    let start = async || futures::future::join_all(twin_proxies(&site, xds).map(start_odd)).await;
    let envoys = start().await;
    let loads = twin_requests(&site, "/other").map(Load::http);

    site.apply(
        "routes",
        [
            route_with("admin", &["/admin", "~/admin2/.*"], "app"),
            api_key("admin"),
            route_with("new", &["~/new/[0-9]+"], "app"),
            route_with("open", &["/open", "~/open2"], "app"),
            route_with("taker", &["/moved"], "app"),
            api_key("taker"),
        ],
    );
    let closed = [("/admin", "500"), ("/admin2/a", "500"), ("/new/1", "500"), ("/open", "500"), ("/moved", "401")];
    let closed = [&closed[..], &[("/ADMIN2/a", "500"), ("/admin2%2Fa", "500")]].concat();
    until_status_says(&chancery, "HTTPRoute/new", "program size", true).await;
    until_outcomes(&site, &closed).await;
    assert_no_failure(loads).await;

    // With no memory on either side, they are closed from the first request on.
    drop(envoys);
    chancery.process.kill().await;
    chancery.restart().await;
    let _fresh = start().await;
    until_outcomes(&site, &closed).await;
    until_outcomes(&site, &[("/other", "wide")]).await;
    assert!(["/admin", "/open", "/moved"].iter().all(|path| wide.requests_to(path).is_empty()));

    site.apply("routes", [route_with("admin", &["/admin"], "app"), api_key("admin")]);
    until_outcomes(&site, &[("/admin", "401"), ("/new/1", "wide")]).await;
}

/// Chancery refuses first every key set that Envoy would, so a scripted proxy does the rejecting.
#[tokio::test]
async fn a_rejected_filter_closes_the_routes_of_its_policy_and_no_others() {
    const FILTERS: &str = "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig";
    let site = Site::new();
    let jwt = |route: &str, issuer: &str| {
        let provider = json!({"name": "idp", "issuer": issuer, "jwks": {"inline": jwks([&Key::es256()])}});
        policy(
            "AuthPolicy",
            route,
            &format!("HTTPRoute/{route}"),
            &json!({"jwt": {"providers": [provider]}}).to_string(),
        )
    };
    site.apply("base", [gateway(), service("a"), service("b"), route_to("a", "a"), route_to("b", "b"), jwt("b", "b")]);
    site.apply("a", [jwt("a", "good")]);
    let chancery = site.chancery().start().await;
    let mut proxy = Script::connect(&Client::new(chancery.xds), "script", GATEWAY).await.unwrap();
    proxy.subscribe(FILTERS, ["jwt-v2"]);
    proxy.subscribe(xds::ROUTES, resource_names(&chancery, GATEWAY, "route").await);
    let mut until_closed = async |is_closed: bool| loop {
        let response = proxy.next().await.unwrap();
        let bodies = response.resources.iter().filter_map(|it| it.resource.as_ref());
        let text: String = bodies.map(|body| String::from_utf8_lossy(&body.value)).collect();
        proxy.answer(&response, text.contains("unacceptable").then_some("no"));
        if response.type_url == xds::ROUTES {
            assert!(text.contains("service/default/b/80"), "{text}");
            if text.contains("cannot apply this route") == is_closed {
                return assert_eq!(text.contains("service/default/a/80"), !is_closed);
            }
        }
    };
    until_closed(false).await;
    site.apply("a", [jwt("a", "unacceptable")]);
    until_closed(true).await;
    site.apply("a", [jwt("a", "mended")]);
    until_closed(false).await;
}

#[tokio::test]
async fn a_rejected_listener_keeps_serving_unless_it_is_stricter() {
    let site = Site::new();
    let _servers = site.services(["app", "collector"], BackendBuilder::http);
    let apply = |rest: &str| {
        let spec = format!("{{tracing: {{backendRef: {{name: collector, port: 80}}}}, {rest}}}");
        site.apply(
            "policies",
            TWINS.map(|(name, _)| policy("ListenerPolicy", name, &format!("Gateway/{name}"), &spec)),
        );
    };
    site.apply("base", twins().into_iter().chain([twin_route_to("app", "app")]));
    let chancery = site.chancery().start().await;
    let start = |builder: EnvoyBuilder| builder.without("envoy.tracers/envoy.tracers.opentelemetry").start();
    let envoys = futures::future::join_all(twin_proxies(&site, chancery.xds).map(start)).await;
    let loads = twin_requests(&site, "/app").map(Load::http);

    apply("");
    for envoy in &envoys {
        until_node(&chancery, &envoy.node_id, "rejects", async |node| node["rejections"][0].is_object()).await;
    }
    assert_no_failure(loads).await;

    apply("path: {escapedSlashes: Reject}");
    for client in twin_clients(&site, HTTP_PORT) {
        eventually("the port is closed", async || {
            ensure!(client.connect().await.is_err());
            Ok(())
        })
        .await;
    }
    site.remove("policies");
    until_backend(&twin_requests(&site, "/app"), "app").await;
}
