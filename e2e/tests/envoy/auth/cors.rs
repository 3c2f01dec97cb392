//! CORS together with authentication.

use e2e::Request;
use e2e::manifest::{policy, secret};
use serde_json::{Value, json};

use super::{Shop, auth, route, route_of, rule, with};

const PAGE: &str = "https://app.shop.test";

fn cors(fields: Value) -> Value {
    let cors = json!({
        "allowOrigins": ["https://*.shop.test"],
        "allowMethods": ["*"],
        "allowHeaders": ["authorization"],
        "allowCredentials": true,
    });
    with(json!({"filters": [{"type": "CORS", "cors": cors}]}), fields)
}

fn preflight(shop: &Shop, path: &str, origin: &str, method: &str) -> Request {
    shop.site.http().request("OPTIONS", path).header("origin", origin).header("access-control-request-method", method)
}

#[tokio::test]
async fn a_preflight_is_answered_before_authentication_and_reaches_no_backend() {
    let shop = Shop::new();
    let put = json!({"matches": [{"path": {"value": "/put"}, "method": "PUT"}]});
    let all = with(shop.jwt(json!({})), json!({"apiKey": {"secretRefs": [{"name": "keys"}]}}));
    let cart = route_of("cart", [rule("cart", cors(json!({}))), rule("put", cors(put))]);
    shop.site.apply("all", [cart, route("plain"), auth("all", "Gateway/web", all), secret("keys", &[("ada", "a")])]);
    let _running = shop.site.start().await;

    for path in ["/cart", "/put"] {
        let answer = preflight(&shop, path, PAGE, "PUT").await.assert_status(200);
        let allowed = ["origin", "methods", "headers", "credentials"];
        let allowed = allowed.map(|what| answer.header(&format!("access-control-allow-{what}")));
        assert_eq!(allowed, [PAGE, "PUT", "authorization", "true"].map(Some));
        let stranger = preflight(&shop, path, "https://app.shop.test.other.test", "PUT").await;
        assert_eq!(stranger.header("access-control-allow-origin"), None);
    }
    preflight(&shop, "/put", PAGE, "DELETE").await.assert_status(404);
    preflight(&shop, "/plain", PAGE, "PUT").await.assert_status(401);
    shop.site.http().request("OPTIONS", "/cart").header("origin", PAGE).await.assert_status(401);
    // A page can read a refusal only if that carries the header too.
    let refusal = shop.get("/cart").header("origin", PAGE).await.assert_status(401);
    assert_eq!(refusal.header("access-control-allow-origin"), Some(PAGE));
    assert!(shop.app.requests().is_empty());

    let reply =
        shop.get_as("/cart", json!({})).header("x-api-key", "a").header("origin", PAGE).await.assert_status(200);
    assert_eq!(reply.header("access-control-allow-origin"), Some(PAGE));
}

#[tokio::test]
async fn a_grpc_web_call_needs_a_token_and_its_preflight_does_not() {
    let shop = Shop::new();
    let guide = shop.route_guide();
    let web = policy("TrafficPolicy", "web", "GRPCRoute/guide", &format!("grpcWeb: {{allowOrigins: ['{PAGE}']}}"));
    shop.site.apply("policies", [web, auth("guide", "GRPCRoute/guide", shop.jwt(json!({})))]);
    let _running = shop.site.start().await;
    let path = "/routeguide.RouteGuide/GetFeature";

    assert_eq!(preflight(&shop, path, PAGE, "POST").await.header("access-control-allow-origin"), Some(PAGE));
    let call = shop.site.http().request("POST", path).header("content-type", "application/grpc-web+proto");
    let call = call.header("origin", PAGE).body(vec![0; 5]);
    assert_eq!(call.clone().await.header("grpc-status"), Some("16"));
    assert!(guide.requests().is_empty());
    assert!(call.bearer(&shop.token(json!({}))).await.text().contains("grpc-status:0"));
}
