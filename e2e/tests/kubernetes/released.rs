//! An upgrade from the last release, which `make test-upgrade` builds, under load.

use e2e::grpc::Chat;
use e2e::jwt::{Key, jwks};
use e2e::manifest::*;
use e2e::{BackendBuilder, Load, Site, chancery_bin};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::app::{self, OF_WEB, names};
use crate::availability::{Traffic, assert_change_is_served_and_reported};
use crate::controller::{replicas, until_replicas_agree};
use crate::harness::{Namespace, SYSTEM, get, repository, run};

const PROGRAM: &str = ".tools/released/bin/chancery";
/// How often an upgrade from that release drains a listener. CHANGELOG.md must say so.
const DRAINS: u64 = 1;

#[tokio::test]
async fn from_files_old_bootstraps_and_streams_go_on_and_listeners_drain_as_announced() {
    let (site, key) = (Site::new(), Key::es256());
    let _servers =
        (site.services(["app"], BackendBuilder::http), site.services(["guide"], BackendBuilder::route_guide));
    let provider = json!({"name": "staff", "issuer": "https://staff.test", "jwks": {"inline": jwks([&key])}});
    let manifests = [
        gateway_with("[{name: http, protocol: HTTP, port: 8080}, {name: tcp, protocol: TCP, port: 8081}]"),
        route_to("open", "app"),
        route_to("private", "app"),
        attached("GRPCRoute", "guide", "rules: [{backendRefs: [{name: guide, port: 80}]}]"),
        attached("TCPRoute", "raw", "rules: [{backendRefs: [{name: app, port: 80}]}]"),
        policy("AuthPolicy", "staff", "HTTPRoute/private", &json!({"jwt": {"providers": [provider]}}).to_string()),
    ];
    site.apply("all", manifests);
    let serve = site.chancery();
    let mut old = serve.clone().program(repository(PROGRAM)).start().await;
    let mut proxies = Vec::new();
    for variant in [None, Some("--sotw")] {
        let (builder, xds) = (site.envoy(&old, GATEWAY).drain_seconds(600), old.xds.to_string());
        let arguments = ["bootstrap", "--gateway", GATEWAY, "--xds-server", &xds].into_iter().chain(variant);
        let bootstrap = run(repository(PROGRAM), &Vec::from_iter(arguments), "").await.unwrap();
        proxies.push(builder.spawn_with(&bootstrap).await);
        proxies.last_mut().unwrap().ready().await;
    }
    let token = key.sign(json!({"iss": "https://staff.test"}));
    let (open, private) = (site.http().get("/open"), site.http().get("/private"));
    let with_token = private.clone().bearer(&token);
    let loads = [open, with_token].into_iter().flat_map(|own| [Load::http(own.clone()), Load::spread(own)]);
    let loads: Vec<_> = loads.collect();
    let strangers = Load::spread(private);
    let mut chat = Chat::open(&site.http().channel(), &[]).await.unwrap();
    let (raw, over_tcp) = (site.client(8081), site.client(8081).get("/"));
    let mut connection = raw.connect().await.unwrap();
    connection.send(&over_tcp).await.unwrap().assert_status(200);

    old.process.kill().await;
    let new = serve.program(chancery_bin()).start().await;
    site.apply("later", [route_to("later", "app")]);
    site.http().get("/later").until_spread(&["app"]).await;
    new.ask("wait httproute/later").await.success();
    assert_eq!(chat.say("still there").await.unwrap(), "guide");
    connection.send(&over_tcp).await.unwrap().assert_status(200);
    for proxy in &proxies {
        assert_eq!(
            (proxy.stat(r"^listener_manager\.listener_modified$").await, proxy.rejections().await),
            (2 * DRAINS, 0)
        );
    }
    for load in loads {
        load.advance(100).await;
        load.stop().await.assert_no_failure();
    }
    assert!(strangers.stop().await.served.is_empty());
}

#[tokio::test]
async fn by_helm_the_crds_are_updated_and_the_authority_and_stored_policies_stay() {
    let cluster = repository("e2e/cluster/cluster").display().to_string();
    let old = [("CHANCERY_BIN", PROGRAM), ("CHART", ".tools/released/source/deploy/helm/chancery")];
    let [program, chart] = old.map(|(name, path)| format!("{name}={}", repository(path).display()));
    run("env", &["CHANCERY_IMAGE=", &program, &chart, &cluster, "install"], "").await.unwrap();
    let namespace = Namespace::create("released").await;
    let client = namespace.serve_echo(app::GATEWAY).await;
    namespace.apply(&policy("TrafficPolicy", "released/old", "HTTPRoute/echo", "timeouts: {idle: 30s}")).await;
    let authority = async || get(&format!("secret/chancery-ca --namespace {SYSTEM}")).await["data"].take();
    let (before, proxies) = (authority().await, names(&namespace.get(&format!("pods {OF_WEB}")).await));
    let image = replicas().await[0]["spec"]["containers"][0]["image"].take();
    let traffic = Traffic::start(&client).await;
    let mut socket = client.upgrade(client.get("/ws").header("origin", "http://shop.test")).await.unwrap();

    run(&cluster, &["install"], "").await.unwrap();
    until_replicas_agree("released/web").await;
    assert!(replicas().await.iter().all(|pod| pod["spec"]["containers"][0]["image"] != image));
    assert_change_is_served_and_reported(&namespace, &client).await;
    namespace.apply(&policy("TrafficPolicy", "released/new", "HTTPRoute/echo", "hsts: {}")).await;
    for name in ["old", "new"] {
        let is_accepted = |own: &Value| own["status"]["ancestors"][0]["conditions"][0]["status"] == "True";
        namespace.wait(&format!("trafficpolicy/{name}"), is_accepted).await;
    }
    let crds = run(chancery_bin(), &["crds"], "").await.unwrap();
    run("kubectl", &["diff", "--server-side", "--filename", "-"], &crds).await.expect("the CRDs are this build's");
    // A masked frame with one byte of text, which comes back unmasked.
    socket.write_all(&[0x81, 0x81, 0, 0, 0, 0, b'a']).await.unwrap();
    let mut echo = [0; 3];
    socket.read_exact(&mut echo).await.unwrap();
    assert_eq!(echo[1..], [1, b'a']);
    assert!(before["tls.crt"].is_string() && authority().await == before);
    assert_eq!(names(&namespace.get(&format!("pods {OF_WEB}")).await), proxies);
    traffic.assert_no_failure().await;
}

/// A node would keep the image that it has under the same tag.
#[tokio::test]
async fn the_version_and_so_the_image_s_tag_is_a_new_one() {
    let version = async |program| run(program, &["--version"], "").await.unwrap();
    assert_ne!(version(repository(PROGRAM)).await, version(chancery_bin()).await);
}
