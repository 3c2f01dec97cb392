//! Each view, with the examples and with much.

use e2e::example::{GrpcGateway, http_gateway};
use e2e::xds::{CLUSTERS, Script};
use e2e::{Browser, Client, Site, manifest::*};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::json;

#[tokio::test]
async fn every_view_shows_the_examples_and_follows_their_changes() {
    let site = Site::new();
    let _backends = (GrpcGateway::apply(&site), http_gateway(&site));
    let mut chancery = site.chancery().start().await;
    let web = site.envoy(&chancery, GATEWAY).start().await;
    let _grpc = site.envoy(&chancery, GrpcGateway::NAME).sotw(true).start().await;
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    page.until(".node.good", &["default/web", "grpc.example.com", "default/routeguide", "2 endpoints"]).await;
    assert_eq!((page.texts(".node").await.len(), page.texts(".drawing path").await.len()), (13, 13));

    site.apply("checkout", [route_to("checkout", "payments"), service("payments"), route_to("search", "absent")]);
    page.until(".node.bad", &["default/search", "invalid backend", "no ready endpoint"]).await;
    page.screenshot("routes").await;
    page.click("default/search").await;
    page.until("aside", &["ResolvedRefs: False", "default/absent"]).await;
    assert_eq!(page.texts(".node strong").await, ["default/web", "http", "default/search"]);
    page.screenshot("route").await;

    page.click("problems").await;
    page.until("tbody tr", &["HTTPRoute default/search", "checkout.yaml:"]).await;
    page.screenshot("problems").await;
    page.click("changes").await;
    page.until("tbody tr:first-child", &["HTTPRoute default/checkout applied", "http/8080/v2"]).await;
    page.screenshot("changes").await;

    page.click("proxies").await;
    page.until(".counts", &["2 synced"]).await;
    web.process.signal(Signal::STOP);
    site.remove("checkout");
    page.until("tbody tr:first-child", &["pending", &web.node_id]).await;
    page.screenshot("proxies").await;
    web.process.signal(Signal::CONT);
    page.until(".counts", &["2 synced"]).await;

    page.click("resources").await;
    page.write("input", "secret").await;
    page.click("grpc-example-com").await;
    page.until("pre", &["redacted"]).await;
    page.write("input", "route shop").await;
    page.click("http/8080/v2").await;
    page.until(".content", &["HTTPRoute default/shop", "x-canary"]).await;
    page.screenshot("resources").await;

    page.click("explain").await;
    page.write("input", "http://example.com:8080/").await;
    page.write("textarea", "X-Canary: true").await;
    page.click("Explain").await;
    page.until("dl", &["forwarded to Backend default/green"]).await;
    page.click("gRPC").await;
    page.write("input", "https://grpc.example.com:8443/routeguide.RouteGuide/RouteChat\n").await;
    page.until("dl", &["Backend default/routeguide-streaming", "a token is required", "it matches too"]).await;
    page.screenshot("explain").await;
    page.write("input", "http://example.com:1/\n").await;
    page.until("p.bad", &["no Gateway serves HTTP on port 1"]).await;

    site.apply("broken", ["kind: ["]);
    page.until("#alert", &["The files are refused", "broken.yaml"]).await;
    assert_eq!(page.errors().await, json!([]));
    chancery.process.kill().await;
    page.until("#alert", &["unreachable", "may be stale"]).await;
    site.remove("broken");
    chancery.restart().await;
    page.until("#alert[hidden] + main", &["Explain"]).await;
}

#[tokio::test]
async fn an_outage_is_red_and_comes_with_its_remedy() {
    let site = Site::new();
    let app = object("Backend", "app", "endpoints: [{address: 127.0.0.1, port: 1}]");
    site.apply("base", [gateway(), app, route("cart", "/cart", "app"), route("shop", "/", "app")]);
    let chancery = site.chancery().start().await;
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    page.until(".node.good", &["default/cart", "default/shop"]).await;

    site.apply("auth", [policy("AuthPolicy", "edge", "Gateway/web", "apiKey: {secretRefs: [{name: keys}]}")]);
    page.until(".node.bad", &["default/web", "default/cart", "default/shop", "closed by a policy"]).await;
    page.click("default/shop").await;
    page.until(".outage", &["requests get 500", "Secret default/keys does not exist", "create it"]).await;
    page.screenshot("outage").await;
    page.click("Show all").await;

    site.apply("auth", [object("Backend", "idle", "endpoints: []"), route("tv", "/tv", "idle")]);
    page.until(".node.good", &["default/web", "default/cart", "default/shop"]).await;
    for failing in ["default/idle", "default/tv"] {
        page.until(".node.bad", &[failing]).await;
        page.click(failing).await;
        page.until("aside", &[failing, "requests get 503", "list some in its spec.endpoints"]).await;
    }
    assert_eq!(page.errors().await, json!([]));
}

#[tokio::test]
async fn what_fails_is_drawn_above_all_that_serves() {
    let site = Site::new();
    let app = object("Backend", "app", "endpoints: [{address: 127.0.0.1, port: 1}]");
    let listeners = "[{name: https, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: absent}]}}]";
    let secure = object("Gateway", "zone", &format!("{{gatewayClassName: chancery, listeners: {listeners}}}"));
    let on = |name, parent| {
        let rules = format!("[{{backendRefs: [{}]}}]", backend_ref("app"));
        object("HTTPRoute", name, &format!("{{parentRefs: [{{name: {parent}}}], rules: {rules}}}"))
    };
    let serving = ["b1", "b2", "b3"].map(|name| route(name, &format!("/{name}"), "app"));
    let failing = [route("a", "/a", "absent"), on("y", "nowhere"), on("z", "zone")];
    site.apply("all", [&[gateway(), secure, app][..], &serving, &failing].concat());
    let chancery = site.chancery().start().await;
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    page.until(".node.bad", &["invalid backend", "not attached", "listener closed", "default/zone"]).await;
    page.screenshot("outages").await;
    let lowest_failing = page.tops(".node.bad").await.into_iter().fold(0.0, f64::max);
    let routes = page.tops(".node.good[data-id^=HTTPRoute]").await;
    assert!(routes.len() == 3 && routes.iter().all(|top| *top > lowest_failing), "{lowest_failing} {routes:?}");
}

#[tokio::test]
async fn problems_follow_their_lines_and_a_search_hides_none_in_silence() {
    let site = Site::new();
    site.apply("base", [gateway()]);
    let chancery = site.chancery().start().await;
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    page.click("problems").await;
    page.until(".empty", &["No problems."]).await;

    let broken = route("shop", "/", "absent").replace('\n', "");
    site.apply("shop", [&broken]);
    page.until("tbody tr", &["failing", "requests get 500", "shop.yaml:"]).await;
    site.write("manifests/shop.yaml", format!("{}{broken}", "# A comment.\n".repeat(76)));
    page.until("tbody tr", &["shop.yaml:77"]).await;
    page.write("input", "nothing-has-this").await;
    page.until(".empty", &["No problem matches the search, of 1 in all."]).await;
    assert_eq!(page.errors().await, json!([]));
}

#[tokio::test]
async fn names_stay_text() {
    const MARKUP: &str = "<i class=x>&amp;";
    let site = Site::new();
    let matches = json!([{"headers": [{"name": "one", "value": MARKUP}]}, {}]);
    let rule = json!({"matches": matches, "backendRefs": [{"name": MARKUP, "port": 80}]});
    site.apply(MARKUP, [gateway(), attached("HTTPRoute", "shop", &json!({"rules": [rule]}).to_string())]);
    let chancery = site.chancery().start().await;
    let _proxy = Script::connect(&Client::new(chancery.xds), MARKUP, GATEWAY).await.unwrap();
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    let assert_is_text_in = async |selector| {
        page.until(selector, &[MARKUP]).await;
        assert_eq!((page.texts("i").await.len(), page.errors().await), (0, json!([])));
    };

    page.click("default/shop").await;
    assert_is_text_in(".outage").await;
    assert_is_text_in(".rule").await;
    page.write("input", MARKUP).await;
    page.until(".position", &["1–1 of 1"]).await;
    page.visit(&format!("http://{}/#routes?chosen=%3Ci+class%3Dx%3E%26amp;", chancery.debug)).await;
    assert_is_text_in("h3").await;
    page.click("problems").await;
    assert_is_text_in("td:nth-child(2)").await;
    page.click("proxies").await;
    assert_is_text_in("td a").await;
    page.click("resources").await;
    page.write("input", "route").await;
    page.click("http/8080/v2").await;
    assert_is_text_in("pre").await;
    page.click("explain").await;
    page.write("textarea", &format!("one: {MARKUP}")).await;
    page.write("input", "example.com:8080\n").await;
    assert_is_text_in("dl").await;
    site.apply(MARKUP, ["kind: ["]);
    assert_is_text_in("#alert").await;
}

#[tokio::test]
async fn five_thousand_routes_and_a_thousand_proxies_come_a_page_at_a_time() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let site = Site::new();
    site.apply("base", [gateway(), object("Backend", "app", "endpoints: [{address: 127.0.0.1, port: 1}]")]);
    let chancery = site.chancery().start().await;
    for thousand in 0..5 {
        let names = (0..1000).map(|n| format!("r{thousand}{n:03}"));
        site.apply(&format!("routes-{thousand}"), names.map(|name| route(&name, &format!("/{name}"), "app")));
        chancery.get("/debug/objects/gateway/default/web").await;
    }
    let mut proxies = Vec::new();
    for n in 0..1000 {
        let proxy = Script::connect(&Client::new(chancery.xds), &format!("edge-{n}"), GATEWAY).await.unwrap();
        proxy.subscribe(CLUSTERS, ["*"]);
        proxies.push(proxy);
    }
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    let assert_is_small = async |name| {
        page.screenshot(name).await;
        assert!(page.texts("*").await.len() < 2000, "{name} draws too much");
    };

    page.until(".position", &["1–40 of 5,000"]).await;
    assert_is_small("many-routes").await;
    page.click("Next").await;
    page.until(".node", &["default/r0079"]).await;
    page.write("input", "r4321").await;
    page.until(".position", &["1–1 of 1"]).await;
    page.until(".node", &["default/r4321"]).await;

    page.click("proxies").await;
    page.until(".position", &["1–100 of 1,000"]).await;
    assert_is_small("many-proxies").await;
    page.write("input", "edge-987").await;
    page.until(".position", &["1–1 of 1"]).await;

    page.click("changes").await;
    page.until("tbody tr:first-child", &["and 994 more"]).await;
    assert_is_small("many-changes").await;
    page.click("resources").await;
    page.write("input", "r4321").await;
    page.click("http/8080/v2").await;
    page.until("pre mark", &["/r4321"]).await;
    assert_is_small("many-resources").await;
    page.click("explain").await;
    page.write("input", "example.com:8080/r4321\n").await;
    page.until("dl", &["HTTPRoute default/r4321"]).await;
    assert_eq!(page.errors().await, json!([]));
}

#[tokio::test]
async fn a_rollout_shows_its_step_its_proxies_both_error_rates_and_the_difference() {
    let site = Site::new();
    let _servers = site.services(["blue", "green"], e2e::BackendBuilder::http);
    site.apply("gateway", [gateway(), rollout_policy("[{proxies: 1, hold: 10m}, {proxies: 25%, hold: 1m}]")]);
    site.apply("route", [route_to("cart", "blue")]);
    let (chancery, first) = site.start().await;
    let _second = site.envoy(&chancery, GATEWAY).start().await;
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    page.click("rollouts").await;
    page.until(".rollout", &["2 of 2 proxies get the stable revision"]).await;

    let _load = e2e::Load::spread(site.http().get("/cart"));
    site.apply("route", [route_to("cart", "green")]);
    page.until(".steps .warn", &["1 for 10m"]).await;
    page.until(".rollout", &["HTTPRoute default/cart", "0.0% (0 of", "default/green", &first.node_id, "candidate"])
        .await;
    page.screenshot("rollouts").await;
    site.apply("route", [route_to("cart", "absent")]);
    chancery.ask("rollout promote").await.success();
    page.until(".rollout", &["taken back", "on the proxies that held it"]).await;
    assert_eq!(page.errors().await, json!([]));
}
