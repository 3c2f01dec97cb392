//! BackendPolicy: where requests go, and how they get there.

use e2e::manifest::*;
use e2e::{Backend, BackendBuilder, Site, eventually};
use futures::future::join_all;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

fn apply(site: &Site, name: &str, spec: &str) {
    site.apply(name, [route_to(name, name), policy("BackendPolicy", name, &format!("Service/{name}"), spec)]);
    site.apply("gateway", [gateway()]);
}

#[tokio::test]
async fn a_second_backend_serves_only_while_the_first_has_no_endpoint() {
    let site = Site::new();
    let [main, _spare] = site.services(["main", "spare"], BackendBuilder::http);
    apply(&site, "main", "failover: {backendRefs: [{name: spare, port: 80}]}");
    let _running = site.start().await;

    let request = site.http().get("/main");
    assert_eq!(request.tally(40).await, [("main".into(), 40)].into());
    site.expose("main", []);
    request.until_spread(&["spare"]).await;
    site.expose("main", [&main]);
    request.until_spread(&["main"]).await;
}

#[tokio::test]
async fn a_proxy_keeps_to_its_zone_while_that_has_an_endpoint() {
    let site = Site::new();
    let [east, west] = ["east", "west"].map(|name| site.backend(name).http());
    // The hints cross over, to tell them from the zones.
    let zoned = |service: &str, server: &Backend| {
        let mut slice = yaml(&slice(service, server));
        slice["endpoints"][0]["zone"] = json!(server.name());
        if service == "hinted" {
            slice["endpoints"][0]["hints"] =
                json!({"forZones": [{"name": if server.name() == "east" { "west" } else { "east" }}]});
        }
        slice.to_string()
    };
    let close = object("Service", "close", "{trafficDistribution: PreferClose, ports: [{name: main, port: 80}]}");
    site.apply("services", [close, service("policy"), service("hinted"), service("plain")]);
    let names = ["close", "policy", "hinted", "plain"];
    site.apply("east", names.map(|name| zoned(name, &east)));
    site.apply("west", names.map(|name| zoned(name, &west)));
    site.apply("routes", ["close", "hinted", "plain"].map(|name| route_to(name, name)));
    apply(&site, "policy", "failover: {preferZone: true}");
    let chancery = site.chancery().start().await;
    let _envoy = site.envoy(&chancery, GATEWAY).bootstrap_flags(&["--zone", "east"]).start().await;

    for (path, servers) in
        [("/close", &["east"][..]), ("/policy", &["east"]), ("/hinted", &["west"]), ("/plain", &["east", "west"])]
    {
        assert!(site.http().get(path).tally(40).await.keys().eq(servers), "{path}");
    }
    site.remove("east");
    for path in ["/close", "/policy"] {
        site.http().get(path).until_spread(&["west"]).await;
    }
}

#[tokio::test]
async fn a_mesh_gets_requests_at_the_services_address() {
    let site = Site::new();
    let (pod, mesh) = (site.backend("pod").http(), site.backend("mesh").port(9080).http());
    let spec = format!("{{clusterIP: {}, ports: [{{name: main, port: 9080}}]}}", mesh.address.ip());
    let route = attached("HTTPRoute", "app", "rules: [{backendRefs: [{name: app, port: 9080}]}]");
    site.apply("app", [gateway(), route, object("Service", "app", &spec), slice("app", &pod)]);
    let _running = site.start().await;

    assert_eq!(site.http().get("/").await.backend(), Some("pod"));
    site.apply("policy", [policy("BackendPolicy", "app", "Service/app", "sendTo: ServiceAddress")]);
    site.http().get("/").until_spread(&["mesh"]).await;
}

#[tokio::test]
async fn a_new_endpoint_starts_slowly() {
    let site = Site::new();
    let [old, new] = ["old", "new"].map(|name| site.backend(name).http());
    site.expose("app", [&old]);
    apply(&site, "app", "{loadBalancer: {type: RoundRobin}, slowStart: {window: 20s, minPercent: 1}}");
    let _running = site.start().await;
    let request = site.http().get("/app");

    // The first endpoint has a window too, and this is its lead.
    tokio::time::sleep(std::time::Duration::from_secs(12)).await;
    site.expose("app", [&old, &new]);
    request.until_backend("new").await;
    let counts = request.tally(40).await;
    assert!(counts["old"] > 23, "{counts:?}");
    eventually("it has its full share", async || {
        let counts = request.tally(40).await;
        anyhow::ensure!(counts["old"] <= 21, "{counts:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn retries_stay_within_their_budget() {
    let site = Site::new();
    let [app] = site.services(["app"], BackendBuilder::http);
    let route = attached(
        "HTTPRoute",
        "app",
        "rules: [{retry: {codes: [503], attempts: 1}, backendRefs: [{name: app, port: 80}]}]",
    );
    let budget = policy("BackendPolicy", "app", "Service/app", "retryBudget: {percent: 1, minRetries: 1}");
    site.apply("app", [gateway(), route, budget]);
    let (_chancery, envoy) = site.start().await;

    let failing = site.http().get("/").header("x-echo-status", 503).header("x-echo-delay", 2000);
    join_all((0..10).map(|_| failing.clone().into_future())).await;
    assert!((11..15).contains(&app.requests().len()), "{}", app.requests().len());
    assert!(envoy.stat("upstream_rq_retry_overflow").await > 5);
}

#[tokio::test]
async fn http2_to_a_backend_carries_no_more_streams_than_given() {
    let site = Site::new();
    let app = site.backend("app").http();
    let h2c = object("Service", "app", "ports: [{name: main, port: 80, appProtocol: kubernetes.io/h2c}]");
    site.apply("service", [h2c, slice("app", &app)]);
    apply(&site, "app", "http2: {maxStreams: 1, streamWindow: 1Mi}");
    let _running = site.start().await;

    for _ in 0..6 {
        tokio::spawn(site.http().get("/app").header("x-echo-delay", 600_000).into_future());
    }
    assert!(app.until_requests("/app", 6).await[0].http2);
    assert!(app.connections() >= 6, "{}", app.connections());
}

#[tokio::test]
async fn a_backend_gets_the_proxy_protocol_and_headers_in_their_case() {
    let site = Site::new();
    let address = site.free_address();
    let server = TcpListener::bind(address).await.unwrap();
    let raw =
        object("Backend", "raw", &format!("endpoints: [{{address: {}, port: {}}}]", address.ip(), address.port()));
    let own = policy("BackendPolicy", "raw", "Backend/raw", "{proxyProtocol: {version: V1}, headerCase: Preserve}");
    let listener = policy("ListenerPolicy", "web", "Gateway/web", "headerCase: Preserve");
    site.apply("app", [gateway(), raw, route("raw", "/", "raw"), own, listener]);
    let _running = site.start().await;

    // No client is taken for the one before it.
    for client in [7, 8] {
        let mut stream = site.http().source([127, 0, 0, client]).stream().await.unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\nhost: a\r\nSOAPAction: x\r\n\r\n").await.unwrap();
        let mut lines = BufReader::new(server.accept().await.unwrap().0).lines();
        let first = lines.next_line().await.unwrap().unwrap();
        assert!(first.starts_with(&format!("PROXY TCP4 127.0.0.{client} ")), "{first}");
        while lines.next_line().await.unwrap().filter(|line| !line.is_empty()).unwrap() != "SOAPAction: x" {}
        lines.get_mut().write_all(b"HTTP/1.1 204 No Content\r\nETag: y\r\n\r\n").await.unwrap();
        let mut answer = BufReader::new(stream).lines();
        while answer.next_line().await.unwrap().filter(|line| !line.is_empty()).unwrap() != "ETag: y" {}
    }
}
