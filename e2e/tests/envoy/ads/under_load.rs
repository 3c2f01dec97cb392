//! Changes while requests flow and streams stay open.

use std::time::Duration;

use e2e::jwt::{Key, jwks};
use e2e::{BackendBuilder, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

async fn open_streams(clients: [Client; 2], path: &str) -> Vec<Box<dyn Stream>> {
    futures::future::try_join_all(clients.iter().map(|client| client.websocket(path))).await.unwrap()
}

async fn echoes(stream: &mut Box<dyn Stream>) -> bool {
    stream.write_u8(7).await.is_ok() && stream.read_u8().await.is_ok_and(|byte| byte == 7)
}

async fn assert_open(streams: &mut [Box<dyn Stream>]) {
    for stream in streams {
        assert!(echoes(stream).await, "a stream was cut");
    }
}

#[tokio::test]
async fn a_hundred_flips_fail_no_request() {
    flip(None).await;
}

#[tokio::test]
async fn a_hundred_flips_between_probed_backends_fail_no_request() {
    flip(Some("healthCheck: {timeout: 30s, http: {path: /healthz}}")).await;
}

/// Changes in turn a route's Service, its port, its weights and a backend's filter. Each Service lasts for one round,
/// so its clusters are new when the route moves to them, and are deleted in the edit that moves it away.
async fn flip(check: Option<&str>) {
    let site = Site::new();
    let [blue, green] = ["blue", "green"].map(|name| site.backend(name).http());
    let _other = site.services(["other"], BackendBuilder::http);
    let apply = |flip: usize| {
        let name = format!("app-{}", flip / 4);
        let to = |port, weight| json!({"name": name, "port": port, "weight": weight});
        let (mut backends, answering) = match flip % 4 {
            0 => (vec![to(80, 1)], "green"),
            1 => (vec![to(81, 100), to(80, 0)], "blue"),
            _ => (vec![to(80, 100), to(81, 0)], "green"),
        };
        let stamp = |header| json!([{"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": header, "value": flip.to_string()}]}}]);
        if flip % 4 == 3 {
            backends[0]["filters"] = stamp("x-backend-flip");
        }
        let rule =
            json!({"matches": [{"path": {"value": "/app"}}], "filters": stamp("x-flip"), "backendRefs": backends});
        let objects = [
            twin_route("app", &json!({"rules": [rule]}).to_string()),
            object("Service", &name, "ports: [{name: main, port: 80}, {name: spare, port: 81}]"),
            slice(&name, &green),
            slice(&name, &blue).replace("\"main\"", "\"spare\""),
        ];
        let check = check.map(|check| policy("BackendPolicy", "app", &format!("Service/{name}"), check));
        site.apply("app", objects.into_iter().chain(check));
        answering
    };
    site.apply("base", twins().into_iter().chain([twin_route_to("other", "other")]));
    apply(0);
    let chancery = site.chancery().start().await;
    let envoys = start_twins(&site, chancery.xds).await;
    let requests = twin_requests(&site, "/app");
    let loads = requests.clone().map(Load::http);
    let mut streams = open_streams(twin_clients(&site, HTTP_PORT), "/other").await;

    let mut pace = tokio::time::interval(Duration::from_millis(200));
    for flip in 1..=100 {
        pace.tick().await;
        let (answering, stamp) = (apply(flip), flip.to_string());
        for request in &requests {
            let is_live = |reply: &e2e::Reply| reply.status != 200 || reply.seen().header("x-flip") == Some(&stamp);
            let seen = request.until("the flip is live", is_live).await.assert_status(200).seen();
            assert_eq!(
                (&*seen.backend, seen.header("x-backend-flip")),
                (answering, (flip % 4 == 3).then_some(&*stamp))
            );
        }
    }
    assert_no_failure(loads).await;
    assert_open(&mut streams).await;
    for envoy in &envoys {
        assert!(envoy.stat(r"^cluster_manager\.cluster_removed$").await > 20);
        assert_eq!(envoy.rejections().await, 0);
    }
}

#[tokio::test]
async fn five_hundred_routes_added_one_by_one_answer_only_404_and_then_200() {
    let site = Site::new();
    let server = site.backend("app").http();
    site.apply("gateways", twins());
    let chancery = site.chancery().start().await;
    let _envoys = start_twins(&site, chancery.xds).await;

    for number in 0..500 {
        let name = format!("r{number}");
        let spec = format!("{{hostnames: [{name}.test], rules: [{{backendRefs: [{{name: {name}, port: 80}}]}}]}}");
        site.apply(&name, [twin_route(&name, &spec), service(&name), slice(&name, &server)]);
        let [delta, sotw] = twin_clients(&site, HTTP_PORT).map(async |client| {
            let mut connection = client.connect().await.unwrap();
            let request = client.host(&format!("{name}.test")).get("/");
            let mut pace = tokio::time::interval(Duration::from_millis(4));
            for _ in 0..e2e::PATIENCE.as_millis() / 4 {
                pace.tick().await;
                match connection.send(&request).await.unwrap() {
                    reply if reply.status == 404 => {}
                    reply => return reply.assert_status(200),
                }
            }
            panic!("{name} never came");
        });
        tokio::join!(delta, sotw);
    }
    for client in twin_clients(&site, HTTP_PORT) {
        client.host("r0.test").get("/").await.assert_status(200);
    }
}

#[tokio::test]
async fn rotating_certificates_and_keys_and_killing_the_server_cuts_nothing() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let (lasting, https) = (Key::es256(), twin_clients(&site, HTTPS_PORT).map(|it| it.tls(&site.ca, "app.test")));
    let rotate = || {
        let (certificate, key) = (site.ca.issue(&["app.test"]), Key::es256());
        site.apply(
            "secrets",
            [tls_secret("app", &certificate), config_map("keys", &[("jwks", &jwks([&lasting, &key]))])],
        );
        (certificate, key.sign(json!({})))
    };
    let jwt = "jwt: {providers: [{name: idp, jwks: {configMapRef: {name: keys, key: jwks}}}]}";
    let listener =
        format!("[{{name: https, protocol: HTTPS, port: {HTTPS_PORT}, tls: {{certificateRefs: [{{name: app}}]}}}}]");
    site.apply("gateways", twins_with(&listener));
    site.apply(
        "routes",
        [twin_route_to("app", "app"), twin_route_to("open", "app"), policy("AuthPolicy", "app", "HTTPRoute/app", jwt)],
    );
    let (_, mut retired) = rotate();
    let mut chancery = site.chancery().start().await;
    let envoys = start_twins(&site, chancery.xds).await;
    let requests = https.clone().map(|client| client.get("/app").bearer(&lasting.sign(json!({}))));
    let connecting = requests.clone().map(|request| {
        Load::of(move || {
            let request = request.clone();
            async move { Ok(request.send().await?.with_status(200)?.outcome()) }
        })
    });
    let mut streams = open_streams(https.clone(), "/open").await;

    for round in 0..6 {
        let (certificate, token) = rotate();
        for client in &https {
            client.get("/app").bearer(&token).until_status(200).await;
            client.get("/app").bearer(&retired).await.assert_status(401);
            eventually("the new certificate is served", async || {
                ensure!(client.handshake().await?.get_ref().1.peer_certificates().unwrap()[0] == certificate.der());
                Ok(())
            })
            .await;
        }
        retired = token;
        if round % 3 == 2 {
            chancery.restart().await;
            for envoy in &envoys {
                until_synced(&chancery, envoy).await;
            }
        }
    }
    assert_no_failure(connecting).await;
    assert_open(&mut streams).await;
    for envoy in &envoys {
        assert_eq!(envoy.stat(r"^listener_manager\.listener_modified$|\.update_rejected$").await, 0);
    }
}

#[tokio::test]
async fn editing_a_listener_after_a_restart_keeps_its_certificate_and_drains_only_itself() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let listener = |name| {
        format!(
            "{{name: {name}, hostname: {name}.test, protocol: HTTPS, port: {HTTPS_PORT}, tls: {{certificateRefs: [{{name: app}}]}}}}"
        )
    };
    site.apply("gateways", twins_with(&format!("[{}, {}]", listener("edited"), listener("spared"))));
    site.apply(
        "app",
        [twin_route_to("app", "app"), tls_secret("app", &site.ca.issue(&["edited.test", "spared.test"]))],
    );
    let mut chancery = site.chancery().start().await;
    let envoys = start_twins(&site, chancery.xds).await;
    let clients = |name| twin_clients(&site, HTTPS_PORT).map(|client| client.tls(&site.ca, name));
    let edited = open_streams(clients("edited.test"), "/app").await;
    let mut spared = open_streams(clients("spared.test"), "/app").await;

    chancery.restart().await;
    let strict =
        |(name, _)| policy("ListenerPolicy", name, &format!("Gateway/{name}/edited"), "tls: {minVersion: '1.3'}");
    site.apply("policies", TWINS.map(strict));
    for mut stream in edited {
        eventually("the edited listener has drained", async || {
            ensure!(!echoes(&mut stream).await);
            Ok(())
        })
        .await;
    }
    assert_open(&mut spared).await;
    for (envoy, client) in envoys.iter().zip(clients("edited.test")) {
        client.get("/app").await.assert_status(200);
        assert_eq!(envoy.stat("init_fetch_timeout$").await, 0);
    }

    // Envoy shares a secret between listeners only while the bytes of its source are equal, so no release may change them.
    let listeners = chancery.get("/debug/snapshots/default/delta?type=listener").await;
    let tls = &listeners["resources"][0]["resource"]["filter_chains"][0]["transport_socket"]["typed_config"];
    let source = &tls["common_tls_context"]["tls_certificate_sds_secret_configs"][0]["sds_config"];
    assert_eq!(source, &json!({"ads": {}, "resource_api_version": "V3"}));
}
