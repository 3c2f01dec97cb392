//! A policy that is broken, absent or changing lets no request through.

use e2e::grpc::get_feature;
use e2e::jwt::{Key, jwks};
use e2e::manifest::{self, config_map, object, secret};
use e2e::{Load, Request};
use serde_json::{Value, json};
use tonic::Code;

use super::{Shop, auth, route, route_of, rule, with};

#[tokio::test]
async fn a_broken_policy_closes_its_own_targets_and_no_others() {
    let shop = Shop::new();
    let inline = |keys: Value| shop.jwt(json!({"jwks": {"inline": keys.to_string()}}));
    let source = |source: Value| shop.jwt(json!({"jwks": source}));
    let api_key = |name| json!({"apiKey": {"secretRefs": [{"name": name}]}});
    let remote =
        |fields| source(json!({"remote": with(json!({"uri": format!("https://{}/", shop.app.address)}), fields)}));
    let broken = [
        ("no-secret", source(json!({"secretRef": {"name": "absent"}}))),
        ("no-entry", source(json!({"configMapRef": {"name": "keys", "key": "absent"}}))),
        ("no-grant", source(json!({"configMapRef": {"name": "keys", "namespace": "other"}}))),
        ("not-json", source(json!({"inline": "<html>"}))),
        ("pem", source(json!({"inline": shop.site.ca.pem()}))),
        ("no-keys", inline(json!({"keys": []}))),
        ("unknown-type", inline(json!({"keys": [{"kty": "XYZ"}]}))),
        ("bad-rsa", inline(json!({"kty": "RSA", "n": "AQAB", "e": "!"}))),
        ("off-curve", inline(with(shop.key.jwk(), json!({"y": shop.key.jwk()["x"]})))),
        ("wrong-algorithm", inline(with(Key::eddsa().jwk(), json!({"alg": "ES256"})))),
        ("short-okp", inline(with(Key::eddsa().jwk(), json!({"x": "AQAB"})))),
        ("empty-oct", inline(json!({"kty": "oct", "k": ""}))),
        ("bad-uri", source(json!({"remote": {"uri": "https://"}}))),
        ("no-authority", remote(json!({"caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": "absent"}]}))),
        ("bad-token-header", shop.jwt(json!({"from": {"headers": [{"name": "two words"}]}}))),
        ("claim-to-host", shop.jwt(json!({"claimsToHeaders": [{"claim": "sub", "header": "Host"}]}))),
        ("no-api-keys", api_key("absent")),
        ("empty-api-key", api_key("blank")),
        ("twice-the-key", api_key("twins")),
        ("no-service", json!({"external": {"backendRef": {"name": "absent", "port": 80}, "grpc": {}}})),
        (
            "bad-range",
            json!({"authorization": {"rules": [{"action": "Deny", "clientCIDRs": ["10.0.0.0/33"]}], "defaultAction": "Allow"}}),
        ),
    ];
    let keys = jwks([&shop.key]);
    shop.site.apply(
        "data",
        [
            config_map("keys", &[("jwks.json", &keys)]),
            config_map("other/keys", &[("jwks.json", &keys)]),
            secret("blank", &[("ada", "")]),
            secret("twins", &[("ada", "same"), ("bob", "same")]),
        ],
    );
    broken.iter().for_each(|(name, spec)| shop.protect(name, spec.clone()));
    shop.protect("good", shop.jwt(json!({})));
    shop.site.apply("broader", [manifest::route("broader", "/", "app")]);
    let (_chancery, envoy) = shop.site.start().await;

    let mut open = Vec::new();
    for (name, _) in &broken {
        let status = shop.get_as(&format!("/{name}"), json!({})).header("x-api-key", "same").await.status;
        open.extend((status != 500).then_some((name, status)));
    }
    assert!(open.is_empty() && shop.app.requests().is_empty(), "{open:?}");
    shop.get_as("/good", json!({})).await.assert_status(200);
    shop.get("/elsewhere").await.assert_status(200);
    assert_eq!(envoy.rejections().await, 0);

    let report = shop.site.run("check", &[]).await;
    assert_eq!(report.code, Some(1));
    for (name, _) in &broken {
        assert!(format!("{}{}", report.stdout, report.stderr).contains(&format!("{name}.yaml")), "{name}: {report:?}");
    }
}

#[tokio::test]
async fn a_grant_opens_a_policy_and_its_withdrawal_closes_it_for_grpc_too() {
    let shop = Shop::new();
    let _guide = shop.route_guide();
    let spec = shop.jwt(json!({"jwks": {"secretRef": {"name": "keys", "namespace": "idp"}}}));
    let keys = secret("idp/keys", &[("jwks.json", &jwks([&shop.key]))]);
    shop.site.apply("auth", [route("cart"), auth("all", "Gateway/web", spec), keys]);
    let _running = shop.site.start().await;
    let (request, channel) = (shop.get_as("/cart", json!({})), shop.site.http().channel());
    let bearer = format!("Bearer {}", shop.token(json!({})));

    request.clone().await.assert_status(500);
    let grant =
        "{from: [{group: chancery.dev, kind: AuthPolicy, namespace: default}], to: [{group: '', kind: Secret}]}";
    shop.site.apply("grant", [object("ReferenceGrant", "idp/keys", grant)]);
    request.until_status(200).await;
    get_feature(&channel, &[("authorization", &bearer)]).await.unwrap();

    shop.site.remove("grant");
    request.until_status(500).await;
    let refusal = get_feature(&channel, &[("authorization", &bearer)]).await.unwrap_err();
    assert!(refusal.code() == Code::Unavailable && !refusal.message().is_empty(), "{refusal}");
}

#[tokio::test]
async fn a_misspelt_rule_name_closes_the_whole_route() {
    let shop = Shop::new();
    let rules = [rule("admin", json!({})), rule("public", json!({}))];
    shop.site.apply("cart", [route_of("cart", rules), auth("admin", "HTTPRoute/cart/admni", shop.jwt(json!({})))]);
    let _running = shop.site.start().await;

    for path in ["/admin", "/public"] {
        shop.get_as(path, json!({})).await.assert_status(500);
    }
}

#[tokio::test]
async fn a_policys_file_that_stops_parsing_leaves_its_route_protected() {
    let shop = Shop::new();
    shop.site.apply("cart", [route("cart")]);
    shop.site.apply("auth", [auth("cart", "HTTPRoute/cart", shop.jwt(json!({})))]);
    let (chancery, _envoy) = shop.site.start().await;

    let misspelt = auth("cart", "HTTPRoute/cart", json!({"jwtt": shop.jwt(json!({}))["jwt"]}));
    shop.site.apply("auth", [misspelt]);
    e2e::eventually("the error is reported", async || {
        anyhow::ensure!(chancery.get("/debug/objects").await.to_string().contains("jwtt"));
        Ok(())
    })
    .await;
    shop.get("/cart").await.assert_status(401);
    shop.get_as("/cart", json!({})).await.assert_status(200);
}

/// Tokenless requests in the background, whatever their answers.
fn knock(request: Request) -> Load {
    Load::of(move || {
        let request = request.clone();
        async move { Ok(request.send().await?.status.to_string()) }
    })
}

async fn open_at_no_instant(sotw: bool) {
    let shop = Shop::new();
    let filter = json!({"type": "ExtensionRef", "extensionRef": {"group": "chancery.dev", "kind": "AuthPolicy", "name": "named"}});
    let chancery = shop.site.chancery().start().await;
    let _envoy = shop.site.envoy(&chancery, manifest::GATEWAY).sotw(sotw).start().await;
    let knocking = [knock(shop.get("/named/tokenless")), knock(shop.get("/together/tokenless"))];

    shop.site.apply("named", [route_of("named", [rule("named", json!({"filters": [filter]}))])]);
    for round in 0..4 {
        let named = shop.get_as("/named", json!({"aud": round.to_string()}));
        let together = shop.get_as("/together", json!({"aud": round.to_string()}));
        named.until_status(500).await;
        together.until_status(404).await;

        let spec = shop.jwt(json!({"audiences": [round.to_string()]}));
        shop.site.apply("policy", [object("AuthPolicy", "named", &spec.to_string())]);
        shop.protect("together", spec);
        named.until_status(200).await;
        together.until_status(200).await;
        knocking[0].advance(10).await;

        shop.site.remove("policy");
        shop.site.remove("together");
    }

    for (load, expected) in knocking.into_iter().zip([&["401", "404", "500"][..], &["401", "404"]]) {
        let answers = load.stop().await.served;
        assert!(
            answers.contains_key("401") && answers.keys().all(|status| expected.contains(&&**status)),
            "{answers:?}"
        );
    }
    assert!(!shop.app.requests().iter().any(|seen| seen.path.ends_with("tokenless")));
}

#[tokio::test]
async fn a_rule_that_names_its_policy_or_comes_with_it_is_open_at_no_instant_over_delta() {
    open_at_no_instant(false).await;
}

#[tokio::test]
async fn a_rule_that_names_its_policy_or_comes_with_it_is_open_at_no_instant_over_state_of_the_world() {
    open_at_no_instant(true).await;
}
