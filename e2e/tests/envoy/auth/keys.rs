//! Where a provider's keys come from, and how they change.

use std::sync::{Arc, Mutex};

use axum::Router;
use e2e::jwt::{Key, jwks};
use e2e::manifest::{backend, ca_config_map, config_map, secret};
use e2e::{Backend, BackendBuilder, Ca, Load};
use serde_json::{Value, json};

use super::{ISSUER, Shop, route, sub_to_header, with};

#[tokio::test]
async fn keys_of_every_kind_verify_from_every_local_source() {
    let shop = Shop::new();
    let [hs, rs, es, ed] = [Key::hs256(), Key::rs256(), Key::es256(), Key::eddsa()];
    let objects = [
        secret("shared", &[("key", &hs.jwk().to_string())]),
        config_map("public", &[("jwks.json", &jwks([&rs, &es]))]),
    ];
    shop.site.apply("keys", objects);
    shop.protect("secret", shop.jwt(json!({"jwks": {"secretRef": {"name": "shared", "key": "key"}}})));
    shop.protect("map", shop.jwt(json!({"jwks": {"configMapRef": {"name": "public"}}})));
    shop.protect("inline", shop.jwt(json!({"jwks": {"inline": ed.jwk().to_string()}})));
    let _running = shop.site.start().await;

    for (key, home) in [(&hs, "/secret"), (&rs, "/map"), (&es, "/map"), (&ed, "/inline")] {
        for path in ["/secret", "/map", "/inline"] {
            shop.get(path).bearer(&signed_by(key)).await.assert_status(if path == home { 200 } else { 401 });
        }
    }
}

#[tokio::test]
async fn rotating_keys_fails_no_request_and_touches_no_route_or_listener() {
    let (shop, new) = (Shop::new(), Key::es256());
    let publish = |keys: &[&Key]| shop.site.apply("keys", [config_map("keys", &[("jwks.json", &jwks(keys.to_vec()))])]);
    publish(&[&shop.key]);
    shop.protect("cart", shop.jwt(with(json!({"jwks": {"configMapRef": {"name": "keys"}}}), sub_to_header())));
    let (_chancery, envoy) = shop.site.start().await;
    let (by_old, by_new) = (shop.get_as("/cart", json!({})), shop.get("/cart").bearer(&signed_by(&new)));
    let reloads = async || {
        envoy.stat(r"\.config_reload$|listener_modified$").await
            - envoy.stat(r"^extension_config.*\.config_reload$").await
    };
    let before = reloads().await;

    let load = Load::http(by_old.clone());
    load.advance(10).await;
    publish(&[&shop.key, &new]);
    by_new.until_status(200).await;
    load.stop().await.assert_no_failure();

    let load = Load::http(by_new);
    load.advance(10).await;
    publish(&[&new]);
    by_old.until_status(401).await;
    load.stop().await.assert_no_failure();
    assert_eq!(reloads().await, before);
}

#[tokio::test]
async fn remote_keys_come_only_from_a_host_that_the_authority_vouches_for() {
    let shop = Shop::new();
    let host = shop.site.ip.to_string();
    let start = |ca: &Ca, name: &str| Issuer::new(shop.site.backend("issuer").tls(&ca.issue(&[name])), &shop.key);
    let ca = &shop.site.ca;
    let issuers =
        [("good", start(ca, &host)), ("stranger", start(&Ca::new(), &host)), ("misnamed", start(ca, "other.test"))];
    shop.site.apply("ca", [ca_config_map("ca", ca)]);
    for (name, issuer) in &issuers {
        let authorities = json!([{"group": "", "kind": "ConfigMap", "name": "ca"}]);
        let remote =
            json!({"uri": format!("https://{}/keys", issuer.server.address), "caCertificateRefs": authorities});
        shop.protect(name, shop.jwt(json!({"jwks": {"remote": remote}})));
    }
    let _running = shop.site.start().await;

    shop.get_as("/good", json!({})).until_status(200).await;
    for (name, issuer) in &issuers[1..] {
        shop.get_as(&format!("/{name}"), json!({})).await.assert_status(401);
        assert!(issuer.server.connections() > 0 && issuer.server.requests().is_empty(), "{name}");
    }
}

#[tokio::test]
async fn remote_keys_are_fetched_again_and_outlast_an_outage_of_the_issuer() {
    let (shop, new) = (Shop::new(), Key::es256());
    let mut issuer = Issuer::new(shop.site.backend("issuer"), &shop.key);
    shop.site.apply("issuer", [backend("issuer", [&issuer.server])]);
    let through = json!({"group": "chancery.dev", "kind": "Backend", "name": "issuer"});
    let remote = json!({"uri": "http://idp.test/keys", "backendRef": through, "cacheDuration": "1s"});
    shop.protect("cart", shop.jwt(json!({"jwks": {"remote": remote}})));
    let (_chancery, envoy) = shop.site.start().await;

    shop.get_as("/cart", json!({})).until_status(200).await;
    let fetch = issuer.server.requests().remove(0);
    assert_eq!((&*fetch.host, &*fetch.path), ("idp.test", "/keys"));

    *issuer.keys.lock().unwrap() = jwks([&new]);
    shop.get("/cart").bearer(&signed_by(&new)).until_status(200).await;
    shop.get_as("/cart", json!({})).await.assert_status(401);

    // Keys that a request made the proxy fetch do expire, until its next fetch in the background replaces them.
    issuer.server.until_requests("/keys", issuer.server.requests().len() + 2).await;
    issuer.server.stop().await;
    let failed = envoy.stat("jwks_fetch_failed$").await;
    e2e::eventually("the keys are overdue", async || {
        anyhow::ensure!(envoy.stat("jwks_fetch_failed$").await >= failed + 2);
        Ok(())
    })
    .await;
    shop.get("/cart").bearer(&signed_by(&new)).await.assert_status(200);
}

#[tokio::test]
async fn a_failed_fetch_is_repeated_seldom_but_at_once_for_a_token() {
    let shop = Shop::new();
    let mut issuer = Issuer::new(shop.site.backend("issuer"), &shop.key);
    shop.protect("cart", shop.jwt(issuer.source()));
    issuer.server.stop().await;
    let (_chancery, envoy) = shop.site.start().await;
    assert!(envoy.config_dump().await.to_string().contains(r#""failed_refetch_duration":"10s""#));
    shop.get_as("/cart", json!({})).await.assert_status(401);

    issuer.server.start();
    shop.get_as("/cart", json!({})).await.assert_status(200);
}

#[tokio::test]
async fn equal_providers_are_one_and_route_edits_fetch_nothing() {
    let shop = Shop::new();
    let issuer = Issuer::new(shop.site.backend("issuer"), &shop.key);
    let protect = |name: &str| {
        let own = json!({"name": name, "claimsToHeaders": [{"claim": "sub", "header": format!("x-{name}")}]});
        shop.protect(name, shop.jwt(with(own, issuer.source())));
    };
    ["a", "b", "c"].into_iter().for_each(protect);
    let (_chancery, envoy) = shop.site.start().await;
    envoy.until_stat("jwks_fetch_success$", 1).await;

    protect("d");
    shop.site.apply("open", [route("open")]);
    shop.get("/open").until_status(200).await;
    for name in ["a", "b", "c", "d"] {
        let seen = shop.get_as(&format!("/{name}"), json!({"sub": "ada"})).until_status(200).await.seen();
        assert_eq!(seen.header(&format!("x-{name}")), Some("ada"));
    }
    assert_eq!(issuer.server.requests().len(), 1);
}

#[tokio::test]
async fn an_issuer_that_hangs_delays_no_other_route() {
    let shop = Shop::new();
    let silent = shop.site.backend("issuer").serve(Router::new().fallback(std::future::pending::<()>));
    shop.protect("cart", shop.jwt(json!({"jwks": {"remote": {"uri": format!("http://{}/keys", silent.address)}}})));
    shop.site.apply("open", [route("open")]);
    let (_chancery, envoy) = shop.site.start().await;

    shop.get("/open").await.assert_status(200);
    silent.until_requests("/keys", 1).await;
    assert!(envoy.config_dump().await.to_string().contains(r#""fast_listener":true"#));
    shop.get("/cart").await.assert_status(401);
}

/// Serves a key set.
struct Issuer {
    server: Backend,
    keys: Arc<Mutex<String>>,
}

impl Issuer {
    fn new(server: BackendBuilder, key: &Key) -> Self {
        let keys = Arc::new(Mutex::new(jwks([key])));
        let served = keys.clone();
        Self { server: server.serve(Router::new().fallback(async move || served.lock().unwrap().clone())), keys }
    }

    fn source(&self) -> Value {
        json!({"jwks": {"remote": {"uri": format!("http://{}/keys", self.server.address)}}})
    }
}

fn signed_by(key: &Key) -> String {
    key.sign(json!({"iss": ISSUER}))
}
