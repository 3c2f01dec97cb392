//! TrafficPolicy's limits on rate, bandwidth and size.

use std::time::{Duration, Instant};

use e2e::grpc::{RouteGuideClient, Walk};
use e2e::jwt::{self, Key};
use e2e::manifest::*;
use e2e::{BackendBuilder, Site, assert_outcomes};
use futures::TryStreamExt;
use serde_json::json;

fn limited(name: &str, spec: &str) -> [String; 2] {
    [route_to(name, "app"), policy("TrafficPolicy", name, &format!("HTTPRoute/{name}"), spec)]
}

#[tokio::test]
async fn each_key_has_its_own_allowance_which_route_edits_do_not_refill() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let key = Key::es256();
    let jwt = json!({"jwt": {"providers": [{"name": "idp", "jwks": {"inline": jwt::jwks([&key])}}]}});
    site.apply("gateway", [gateway(), policy("AuthPolicy", "claim", "HTTPRoute/claim", &jwt.to_string())]);
    for (name, by) in [
        ("all", ""),
        ("other", ""),
        ("address", "{type: ClientAddress}"),
        ("header", "{type: Header, name: X-Team}"),
        ("claim", "{type: Claim, name: sub}"),
        ("pair", "{type: Header, name: x-team}, {type: ClientAddress}"),
    ] {
        site.apply(name, limited(name, &format!("localRateLimit: [{{requests: 1, per: 24h, by: [{by}]}}]")));
    }
    let _running = site.start().await;

    let get = |path| site.http().get(path);
    let from_elsewhere = |path| site.http().source(site.ip).get(path);
    let user = |key: &Key, name| get("/claim").bearer(&key.sign(json!({"sub": name})));
    assert_outcomes([
        (get("/all"), "app"),
        (from_elsewhere("/all"), "429"),
        (get("/other"), "app"),
        (get("/address"), "app"),
        (get("/address").header("x-forwarded-for", "192.0.2.1"), "429"),
        (from_elsewhere("/address"), "app"),
        (get("/header").header("x-team", "red"), "app"),
        (get("/header").header("x-team", "red"), "429"),
        (get("/header").header("x-team", "blue"), "app"),
        (get("/header"), "app"),
        (get("/header"), "429"),
        (user(&Key::es256(), "ada"), "401"),
        (user(&key, "ada"), "app"),
        (user(&key, "ada"), "429"),
        (user(&key, "bob"), "app"),
        (get("/pair").header("x-team", "red"), "app"),
        (get("/pair").header("x-team", "red"), "429"),
        (get("/pair").header("x-team", "blue"), "app"),
        (from_elsewhere("/pair").header("x-team", "red"), "app"),
    ])
    .await;

    // Envoy forgets all but 20 keys, unless told otherwise.
    assert_outcomes((0..50).map(|team| (get("/header").header("x-team", team), "app"))).await;
    let [_, policy] = limited("all", "localRateLimit: [{requests: 1, per: 24h, by: []}]");
    let moved = "rules: [{matches: [{path: {value: /moved}}], backendRefs: [{name: app, port: 80}]}]";
    site.apply("all", [attached("HTTPRoute", "all", moved), policy]);
    get("/all").until_status(404).await;
    assert_outcomes([(get("/moved"), "429"), (get("/other"), "429"), (get("/header").header("x-team", "red"), "429")])
        .await;
}

#[tokio::test]
async fn an_allowance_returns_with_time_and_every_limit_must_have_room() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    site.apply("gateway", [gateway()]);
    site.apply("refilled", limited("refilled", "localRateLimit: [{requests: 1, per: 1s}]"));
    let both = "localRateLimit: [{requests: 1, per: 24h, by: [{type: Header, name: user}]}, {requests: 2, per: 24h}]";
    site.apply("both", limited("both", both));
    let _running = site.start().await;

    site.http().get("/refilled").until_status(429).await;
    site.http().get("/refilled").until_status(200).await;
    let user = |name| site.http().get("/both").header("user", name);
    assert_outcomes([(user("a"), "app"), (user("b"), "app"), (user("c"), "429")]).await;
}

#[tokio::test]
async fn bodies_are_limited_in_speed_and_size() {
    const BODY: usize = 192 << 10;
    let site = Site::new();
    let _servers =
        (site.services(["app"], BackendBuilder::http), site.services(["guide"], BackendBuilder::route_guide));
    let guide = forward("GRPCRoute", "guide", "guide", "parentRefs: [{name: web}]");
    let download = "bandwidth: {responseBytesPerSecond: 64Ki}";
    site.apply("guide", [gateway(), guide, policy("TrafficPolicy", "guide", "GRPCRoute/guide", download)]);
    site.apply("down", limited("down", download));
    site.apply("up", limited("up", "bandwidth: {requestBytesPerSecond: 64Ki}"));
    site.apply("small", limited("small", "maxRequestBytes: 1Ki"));
    let _running = site.start().await;

    let post = |path, bytes| site.http().request("POST", path).body(vec![0; bytes]);
    let walk = Walk { steps: 1, photo_bytes: BODY as u32, ..Walk::default() };
    let transfers = tokio::join!(
        timed(async { site.http().get("/down").header("x-echo-bytes", BODY).await.body.len() }),
        timed(async { post("/up", BODY).await.seen().body_bytes }),
        timed(async {
            let mut features = RouteGuideClient::new(site.http().channel()).list_features(walk).await.unwrap();
            features.get_mut().try_next().await.unwrap().unwrap().photo.len()
        }),
    );
    // Three seconds' worth, of which the first may pass at once.
    for (bytes, time) in <[_; 3]>::from(transfers) {
        assert!(bytes == BODY && time > Duration::from_millis(1800), "{transfers:?}");
    }

    assert_outcomes([(post("/small", 1024), "app"), (post("/small", 1025), "413"), (post("/down", 2048), "app")]).await;
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (work.await, start.elapsed())
}
