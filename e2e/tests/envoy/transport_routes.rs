//! TLSRoute, TCPRoute and UDPRoute.

use std::collections::BTreeMap;
use std::time::Duration;

use e2e::manifest::*;
use e2e::{BackendBuilder, Client, Site, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UdpSocket;

/// Who greets so many connections. One that the proxy ends counts as `closed`.
async fn greeters(client: &Client, times: usize) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for _ in 0..times {
        let name = client.greeted().await.map(|(name, _)| name).unwrap_or_else(|error| {
            assert!(!format!("{error:#}").contains("refused"), "the port is not bound");
            "closed".into()
        });
        *counts.entry(name).or_default() += 1;
    }
    counts
}

async fn greeter(client: Client) -> String {
    greeters(&client, 1).await.pop_first().unwrap().0
}

const WEIGHTS: &str = "rules: [{backendRefs: [
    {name: heavy, port: 80, weight: 4}, {name: light, port: 80}, {name: idle, port: 80, weight: 0}, {name: absent, port: 80}
]}]";

#[track_caller]
fn assert_weighted(counts: &BTreeMap<String, usize>) {
    assert!(counts.keys().eq(["closed", "heavy", "light"]), "{counts:?}");
    // Two thirds of 180 are 120, with a standard deviation of 6.
    assert!((85..155).contains(&counts["heavy"]), "{counts:?}");
}

#[tokio::test]
async fn one_port_passes_tls_through_terminates_it_and_serves_https() {
    let site = Site::new();
    let certificate = site.ca.issue(&["*.pass.test", "inner.test"]);
    let secure = ["exact", "wildcard", "again"].map(|name| site.backend(name).tls(&certificate).tcp());
    secure.iter().for_each(|server| site.expose(server.name(), [server]));
    let _plain = (site.services(["plain"], BackendBuilder::tcp), site.services(["app"], BackendBuilder::http));
    let listeners = "
        - {name: pass, protocol: TLS, port: 8443, hostname: '*.pass.test', tls: {mode: Passthrough}}
        - {name: end, protocol: TLS, port: 8443, hostname: '*.end.test', tls: {mode: Terminate, certificateRefs: [{name: own}]}}
        - {name: https, protocol: HTTPS, port: 8443, hostname: web.test, tls: {certificateRefs: [{name: own}]}}";
    let route = |name, host| {
        forward("TLSRoute", name, name, &format!("{{parentRefs: [{{name: web}}], hostnames: ['{host}']}}"))
    };
    let validation = "validation: {hostname: inner.test, caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}";
    site.apply(
        "app",
        [
            gateway_with(listeners),
            tls_secret("own", &site.ca.issue(&["*.end.test", "web.test"])),
            ca_config_map("ca", &site.ca),
            route("exact", "a.pass.test"),
            route("wildcard", "*.pass.test"),
            route("absent", "broken.pass.test"),
            route("plain", "plain.end.test"),
            route("again", "again.end.test"),
            policy("BackendTLSPolicy", "again", "Service/again", validation),
            policy("BackendTLSPolicy", "exact", "Service/exact", validation),
            route_to("app", "app"),
        ],
    );
    let _running = site.start().await;

    for (name, expected) in [
        ("a.pass.test", "exact"),
        ("b.pass.test", "wildcard"),
        ("broken.pass.test", "closed"),
        ("plain.end.test", "plain"),
        ("again.end.test", "again"),
        ("unrouted.end.test", "closed"),
        ("unknown.test", "closed"),
    ] {
        assert_eq!(greeter(site.https(name)).await, expected, "{name}");
    }
    site.https("web.test").get("/app").await.assert_status(200);
}

#[tokio::test]
async fn connections_follow_weights_and_a_bad_backend_closes_its_share() {
    let site = Site::new();
    let _servers = site.services(["heavy", "light", "idle"], BackendBuilder::tcp);
    let listeners = "
        - {name: tcp, protocol: TCP, port: 8080}
        - {name: tls, protocol: TLS, port: 8443, tls: {mode: Terminate, certificateRefs: [{name: a}]}}";
    site.apply(
        "app",
        [
            gateway_with(listeners),
            tls_secret("a", &site.ca.issue(&["a.test"])),
            attached("TLSRoute", "app", &format!("{{hostnames: [a.test], {WEIGHTS}}}")),
            created(2020, attached("TCPRoute", "old", WEIGHTS)),
            created(2025, forward("TCPRoute", "a-young", "idle", "parentRefs: [{name: web}]")),
        ],
    );
    let (chancery, _envoy) = site.start().await;

    assert_weighted(&greeters(&site.http(), 180).await);
    assert_weighted(&greeters(&site.https("a.test"), 180).await);
    chancery.until_condition("TCPRoute/a-young", "Accepted=True").await;
}

#[tokio::test]
async fn an_edit_to_a_tls_route_drains_only_its_own_connections() {
    let site = Site::new();
    let _servers = site.services(["a", "b"], BackendBuilder::tcp);
    let listeners = "[{name: tls, protocol: TLS, port: 8443, tls: {mode: Terminate, certificateRefs: [{name: own}]}}]";
    let route =
        |name, to| forward("TLSRoute", name, to, &format!("{{parentRefs: [{{name: web}}], hostnames: [{name}.test]}}"));
    let certificate = tls_secret("own", &site.ca.issue(&["kept.test", "edited.test"]));
    site.apply("app", [gateway_with(listeners), certificate, route("kept", "a")]);
    site.apply("edited", [route("edited", "a")]);
    let _running = site.start().await;
    let (_, mut kept) = site.https("kept.test").greeted().await.unwrap();
    let (_, mut edited) = site.https("edited.test").greeted().await.unwrap();

    site.apply("edited", [route("edited", "b")]);
    eventually("the edited route's connection ends", async || Ok(edited.read_u8().await.unwrap_err())).await;
    assert_eq!(greeter(site.https("edited.test")).await, "b");
    kept.write_u8(7).await.unwrap();
    assert_eq!(kept.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn datagrams_follow_weights_on_a_port_that_tcp_uses_too() {
    let site = Site::new();
    let servers = ["heavy", "light", "idle"].map(|name| site.backend(name).udp());
    for server in &servers {
        let service = object("Service", server.name(), "ports: [{name: main, port: 80, protocol: UDP}]");
        site.apply(server.name(), [service, slice(server.name(), server)]);
    }
    let _stream = site.services(["stream"], BackendBuilder::tcp);
    let listeners = "[{name: udp, protocol: UDP, port: 8080}, {name: tcp, protocol: TCP, port: 8080}]";
    let stream = forward("TCPRoute", "stream", "stream", "parentRefs: [{name: web}]");
    site.apply("app", [gateway_with(listeners), attached("UDPRoute", "app", WEIGHTS), stream]);
    let _running = site.start().await;
    assert_eq!(greeter(site.http()).await, "stream");

    // Each socket is a session of its own. Silence can only be waited out, so they all wait together.
    let ask = async |turn| {
        tokio::time::sleep(Duration::from_millis(5) * turn).await;
        let socket = UdpSocket::bind((site.ip, 0)).await.unwrap();
        socket.send_to(b"ping", site.address(HTTP_PORT)).await.unwrap();
        let mut answer = Vec::with_capacity(64);
        match tokio::time::timeout(Duration::from_secs(5), socket.recv_buf(&mut answer)).await {
            Ok(_) => String::from_utf8(answer).unwrap().strip_suffix("\nping").unwrap().to_owned(),
            Err(_) => "closed".to_owned(),
        }
    };
    let mut counts = BTreeMap::new();
    for name in futures::future::join_all((0..180).map(ask)).await {
        *counts.entry(name).or_default() += 1;
    }
    assert_weighted(&counts);
}

#[tokio::test]
async fn listener_and_backend_policies_apply_to_connections() {
    let site = Site::new();
    let mut servers = ["a", "b", "c"].map(|name| site.backend(name).tcp());
    site.expose("app", &servers);
    let listeners = "[{name: tls, protocol: TLS, port: 8443, tls: {mode: Terminate, certificateRefs: [{name: a}]}}]";
    let sticky = "
        healthCheck: {interval: 200ms, timeout: 20s, unhealthyThreshold: 1, tcp: {}}
        loadBalancer: {type: ConsistentHash, by: {type: ClientAddress}}";
    site.apply(
        "app",
        [
            gateway_with(listeners),
            tls_secret("a", &site.ca.issue(&["a.test"])),
            forward("TLSRoute", "app", "app", "{parentRefs: [{name: web}], hostnames: [a.test]}"),
            policy("ListenerPolicy", "web", "Gateway/web", "clientAddress: {proxyProtocol: true}"),
            policy("BackendPolicy", "app", "Service/app", sticky),
        ],
    );
    let (_chancery, envoy) = site.start().await;
    let healthy = r"^cluster\.service.*\.membership_healthy$";
    envoy.until_stat(healthy, 3).await;

    let client = site.https("a.test").preamble("PROXY TCP4 198.51.100.7 192.0.2.9 4000 443\r\n");
    let counts = greeters(&client, 12).await;
    assert_eq!(counts.len(), 1, "{counts:?}");
    assert_eq!(envoy.until_logged("client", "198.51.100.7").await["server-name"], "a.test");

    let chosen = servers.iter_mut().find(|server| counts.contains_key(server.name())).unwrap();
    chosen.stop().await;
    envoy.until_stat(healthy, 2).await;
    eventually("another server takes over", async || client.greeted().await).await;
}
