//! Clients that break the protocol or its limits.

use e2e::BackendBuilder;
use e2e::xds::{self, DeltaDiscoveryRequest, Script};
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tonic::Code;

use super::*;

const DELTA: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";

async fn script(chancery: &Chancery, id: &str) -> Script {
    Script::connect(&Client::new(chancery.xds), id, GATEWAY).await.unwrap()
}

/// Calls a method with these very bytes, and returns how the call ends.
async fn call(chancery: &Chancery, path: &str, body: &'static [u8]) -> tonic::Status {
    use http_body_util::{BodyExt, Full};
    let body = tonic::body::Body::new(Full::new(bytes::Bytes::from_static(body)));
    let request = http::Request::post(path).header("content-type", "application/grpc").body(body).unwrap();
    let (head, body) =
        tower::ServiceExt::oneshot(Client::new(chancery.xds).channel(), request).await.unwrap().into_parts();
    tonic::Status::from_header_map(body.collect().await.unwrap().trailers().unwrap_or(&head.headers)).unwrap()
}

#[tokio::test]
async fn what_passes_a_limit_or_is_no_request_is_refused_with_the_reason() {
    let site = Site::new();
    site.apply("app", [gateway()]);
    let chancery = site.chancery().start().await;
    let assert_refused = |status: tonic::Status, code, reason: &str| {
        assert!(status.code() == code && status.message().contains(reason), "{status}");
    };

    assert_refused(
        call(&chancery, DELTA, b"\0\0\0\0\x03\xff\xff\xff").await,
        Code::InvalidArgument,
        "not a discovery request",
    );
    assert_refused(call(&chancery, DELTA, b"\0\0\0\0\x02\x0a\x7f").await, Code::InvalidArgument, "cut short");
    assert_refused(call(&chancery, DELTA, b"hello").await, Code::InvalidArgument, "gRPC message");
    assert_refused(call(&chancery, DELTA, b"\0\0\0\0\0").await, Code::InvalidArgument, "namespace/name");
    assert_refused(call(&chancery, DELTA, b"\0\x02\0\0\x01").await, Code::ResourceExhausted, "32 MiB");
    let secrets = "/envoy.service.secret.v3.SecretDiscoveryService/FetchSecrets";
    assert_refused(call(&chancery, secrets, b"").await, Code::Unimplemented, "Aggregated");
    assert_refused(script(&chancery, &"x".repeat(2000)).await.refusal().await, Code::InvalidArgument, "1024 bytes");

    let greedy = script(&chancery, "greedy").await;
    for batch in 0..3 {
        greedy.subscribe(xds::SECRETS, (0..100_000).map(|number| format!("{batch}-{number:06}")));
    }
    assert_refused(greedy.refusal().await, Code::ResourceExhausted, "250000");

    let flood = script(&chancery, "flood").await;
    (0..30_000).for_each(|_| flood.subscribe(xds::SECRETS, ["again"]));
    assert_refused(flood.refusal().await, Code::ResourceExhausted, "too many requests");

    // Nonces count up, so each of these also answers the response to the one before.
    let mut insatiable = script(&chancery, "insatiable").await;
    insatiable.subscribe(xds::ENDPOINTS, ["again"]);
    let first: u64 = insatiable.next().await.unwrap().nonce.parse().unwrap();
    for nonce in first..first + 30_000 {
        insatiable.send(DeltaDiscoveryRequest {
            type_url: xds::ENDPOINTS.into(),
            response_nonce: nonce.to_string(),
            resource_names_subscribe: vec!["again".into()],
            ..Default::default()
        });
    }
    assert_refused(insatiable.refusal().await, Code::ResourceExhausted, "too many requests");

    let mut socket = Client::new(chancery.xds).stream().await.unwrap();
    socket.write_all(b"GET / HTTP/1.1\r\nHost: chancery\r\n\r\n").await.unwrap();
    tokio::time::timeout(e2e::PATIENCE, socket.read_to_end(&mut Vec::new())).await.expect("it stays open").ok();

    let proxy = script(&chancery, "proper").await;
    proxy.subscribe(xds::LISTENERS, ["*"]);
    assert_eq!({ proxy }.next().await.unwrap().resources.len(), 1);
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_does_not_bound_the_fleet() {
    let site = Site::new();
    site.apply("app", [gateway()]);
    let [xds, debug, metrics] = std::array::from_fn(|_| site.free_address());
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"ulimit -S -n 64 && exec "$@""#, "sh"]).arg(e2e::chancery_bin()).args(["serve", "-f"]);
    command.arg(site.manifests()).arg(format!("--xds-address={xds}"));
    command.args([format!("--debug-address={debug}"), format!("--metrics-address={metrics}")]);
    let _chancery = e2e::Process::spawn(&mut command, &site.path("chancery"));
    Client::new(metrics).get("/readyz").until_status(200).await;

    let (server, mut fleet) = (Client::new(xds), Vec::new());
    for number in 0..100 {
        let connecting = tokio::time::timeout(e2e::PATIENCE, Script::connect(&server, "proxy", GATEWAY));
        fleet.push(connecting.await.unwrap_or_else(|_| panic!("only {number} were served")).unwrap());
    }
}

#[tokio::test]
async fn a_reconnect_may_list_a_hundred_thousand_resources() {
    let site = Site::new();
    site.apply("app", [gateway()]);
    let chancery = site.chancery().start().await;
    let mut proxy = script(&chancery, "large").await;
    let held = (0..100_000).map(|number| (format!("{number:060}"), "0123456789abcdef".into())).collect();
    let request = DeltaDiscoveryRequest {
        type_url: xds::LISTENERS.into(),
        initial_resource_versions: held,
        ..Default::default()
    };
    assert!(prost::Message::encoded_len(&request) > 4 << 20);
    proxy.send(request);
    proxy.subscribe(xds::CLUSTERS, ["*"]);
    let clusters = proxy.next().await.unwrap();
    proxy.answer(&clusters, None);
    let listeners = if clusters.type_url == xds::LISTENERS { clusters } else { proxy.next().await.unwrap() };
    assert_eq!((listeners.resources.len(), listeners.removed_resources.len()), (1, 100_000));
}

#[tokio::test]
async fn clients_that_never_read_never_answer_or_keep_reconnecting_hold_up_no_proxy() {
    let site = Site::new();
    let _servers = site.services(["blue", "green"], BackendBuilder::http);
    // More than a client's flow-control window, so that one that does not read blocks its stream.
    let hostnames: Vec<_> = (0..16).map(|number| format!("h{number}.test")).collect();
    let headers: Vec<_> = (0..16).map(|n| json!({"name": format!("x-{n}"), "value": "v".repeat(4000)})).collect();
    let rule = json!({"filters": [{"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": headers}}]});
    let ballast =
        attached("HTTPRoute", "ballast", &json!({"hostnames": hostnames, "rules": [rule, rule, rule]}).to_string());
    site.apply("base", [gateway(), ballast]);
    site.apply("app", [route_to("app", "blue")]);
    let (chancery, _envoy) = site.start().await;
    let tables = resource_names(&chancery, GATEWAY, "route").await;
    let (mut deaf, mut mute) = (script(&chancery, "deaf").await, script(&chancery, "mute").await);
    deaf.subscribe(xds::ROUTES, &tables);
    mute.subscribe(xds::CLUSTERS, ["*"]);
    mute.next().await.unwrap();
    let server = Client::new(chancery.xds);
    let restless = Load::of(move || {
        let server = server.clone();
        async move {
            let mut proxy = Script::connect(&server, "restless", GATEWAY).await?;
            proxy.subscribe(xds::CLUSTERS, ["*"]);
            Ok(proxy.next().await?.type_url)
        }
    });

    for colour in ["green", "blue"].repeat(3) {
        site.apply("app", [route_to("app", colour)]);
        site.http().get("/app").until_backend(colour).await;
    }
    site.remove("app");
    site.http().get("/app").until_status(404).await;
    assert_no_failure([restless]).await;

    // Nothing was queued for the client that did not read, but for the response that was next when it stopped.
    let newest =
        chancery.get(&format!("/debug/snapshots/{GATEWAY}?type=route")).await["resources"][0]["version"].take();
    for _ in 0..3 {
        let response = deaf.next().await.unwrap();
        if response.resources[0].version == newest {
            return;
        }
        deaf.answer(&response, None);
    }
    panic!("old tables were queued");
}

#[tokio::test]
async fn either_end_gives_up_on_a_peer_that_is_frozen_or_never_speaks() {
    let site = Site::new();
    site.apply("app", [gateway()]);
    let ((chancery, frozen_envoy), (frozen_chancery, envoy)) = (site.start().await, site.start().await);
    frozen_envoy.process.signal(Signal::STOP);
    frozen_chancery.process.signal(Signal::STOP);

    let mut proxies = AggregatedDiscoveryServiceClient::new(Client::new(chancery.xds).channel());
    let mut call = proxies.delta_aggregated_resources(futures::stream::pending()).await.unwrap();
    let (mut socket, mut heard) = (Client::new(chancery.xds).stream().await.unwrap(), Vec::new());
    tokio::time::timeout(e2e::PATIENCE, socket.read_to_end(&mut heard)).await.expect("it stays open").ok();
    assert_eq!(call.get_mut().message().await.unwrap_err().code(), Code::DeadlineExceeded);
    let four_concurrent_streams = [0, 3, 0, 0, 0, 4];
    assert!(heard.windows(6).any(|setting| setting == four_concurrent_streams), "{heard:?}");

    eventually("Envoy gives up", async || {
        ensure!(envoy.stat(r"^cluster\.chancery\.http2\.keepalive_timeout$").await > 0);
        Ok(())
    })
    .await;
    Client::new(chancery.debug).get(&format!("/debug/nodes/{}", frozen_envoy.node_id)).until_status(404).await;
    frozen_envoy.process.signal(Signal::CONT);
    frozen_chancery.process.signal(Signal::CONT);
    site.apply("later", [attached("HTTPRoute", "later", "hostnames: [later.test]")]);
    for envoy in [&frozen_envoy, &envoy] {
        until_holds(envoy, "later.test", true).await;
    }
}
