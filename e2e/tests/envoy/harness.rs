//! The harness against itself and a hand-written Envoy, so that a failure elsewhere is Chancery's.

use e2e::grpc::{self, Chat};
use e2e::jwt::{self, Key};
use e2e::{Client, EnvoyBuilder, Load, Site};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::test]
async fn load_counts_the_failures_of_a_stopped_backend() {
    let site = Site::new();
    let mut server = site.backend("a").http();
    let load = Load::http(Client::new(server.address).get("/"));
    load.advance(20).await;
    load.report().assert_no_failure();

    server.stop().await;
    load.advance(20).await;
    assert!(!load.stop().await.failures.is_empty());

    server.start();
    let mut socket = Client::new(server.address).websocket("/").await.unwrap();
    socket.write_u8(7).await.unwrap();
    assert_eq!(socket.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn a_chat_notices_that_it_was_cut() {
    let site = Site::new();
    let mut server = site.backend("a").tls(&site.ca.issue(&["a.test"])).route_guide();
    let channel = Client::new(server.address).tls(&site.ca, "a.test").channel();
    let mut chat = Chat::open(&channel, &[]).await.unwrap();
    assert_eq!(chat.say("hello").await.unwrap(), "a");
    assert_eq!(grpc::say_hello(&channel, &[]).await.unwrap_err().code(), tonic::Code::Unimplemented);

    server.stop().await;
    chat.say("anyone?").await.unwrap_err();
}

#[tokio::test]
async fn envoy_verifies_tokens_of_every_kind() {
    let site = Site::new();
    let keys = [Key::hs256(), Key::rs256(), Key::es256(), Key::eddsa()];
    let filter = |name: &str, message: &str, mut config: serde_json::Value| {
        config["@type"] = json!(format!("type.googleapis.com/envoy.extensions.filters.{name}.v3.{message}"));
        json!({"name": name, "typed_config": config})
    };
    let authentication = json!({
        "providers": {"test": {"local_jwks": {"inline_string": jwt::jwks(&keys)}}},
        "rules": [{"match": {"prefix": "/"}, "requires": {"provider_name": "test"}}],
    });
    let route = json!({"match": {"prefix": "/"}, "direct_response": {"status": 200}});
    let manager = json!({
        "stat_prefix": "test",
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        "http_filters": [
            filter("http.jwt_authn", "JwtAuthentication", authentication),
            filter("http.router", "Router", json!({})),
        ],
    });
    let bootstrap = json!({"static_resources": {"listeners": [{
        "address": {"socket_address": {"address": site.ip, "port_value": e2e::manifest::HTTP_PORT}},
        "filter_chains": [{"filters": [filter("network.http_connection_manager", "HttpConnectionManager", manager)]}],
    }]}});
    let mut envoy = EnvoyBuilder::new(&site, site.free_address(), "").spawn_with(&bootstrap.to_string()).await;
    envoy.ready().await;

    for key in &keys {
        site.http().get("/").bearer(&key.sign(json!({}))).await.assert_status(200);
    }
    site.http().http2().get("/").bearer(&Key::es256().sign(json!({}))).await.assert_status(401);
    envoy.until_stat(r"^http\.test\.downstream_rq_[24]xx$", 5).await;
}
