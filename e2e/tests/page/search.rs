//! What a search finds.

use e2e::manifest::*;
use serde_json::json;

use crate::{Estate, ROUTES, hosted};

#[tokio::test]
async fn a_search_finds_a_pasted_url_and_a_host_under_a_wildcard() {
    let numbered = "{path: {type: RegularExpression, value: '/Orders/[0-9]+'}}";
    let numbered = format!(
        "{{hostnames: [eu.shop.test], rules: [{{matches: [{numbered}], backendRefs: [{}]}}]}}",
        backend_ref("app")
    );
    let listeners = "[{name: http, protocol: HTTP, port: 8080, hostname: '*.tenants.test'}]";
    let others = [
        hosted("any-shop", "*.shop.test", "/"),
        attached("HTTPRoute", "numbered", &numbered),
        route("hostless", "/status", "app"),
        object("Gateway", "tenants", &format!("{{gatewayClassName: chancery, listeners: {listeners}}}")),
        object(
            "HTTPRoute",
            "lodger",
            &format!("{{parentRefs: [{{name: tenants}}], rules: [{{backendRefs: [{}]}}]}}", backend_ref("app")),
        ),
    ];
    let Estate { page, .. } = &Estate::open(&others).await;
    let searches: [(_, &[_]); 8] = [
        ("https://R217.example.com/api/r217/items?page=2#top", &["default/r217"]),
        ("https://r217.example.com/api/r2170", &[]),
        ("r217.example.com:8080/status/live", &["default/hostless"]),
        ("https://eu.shop.test/Orders/17", &["default/numbered", "default/any-shop"]),
        ("https://eu.shop.test/orders/17", &["default/any-shop"]),
        ("ada.tenants.test", &["default/lodger"]),
        ("a.b.shop.test", &["default/any-shop"]),
        ("eu.shop.test regex", &["default/numbered"]),
    ];
    for (search, routes) in searches {
        page.write("input", search).await;
        page.until(".drawing", &[routes.first().unwrap_or(&"Nothing to show.")]).await;
        page.until_eval(ROUTES, routes).await;
    }

    page.click("resources").await;
    page.write("input", "us.shop.test").await;
    page.until_eval("[...document.querySelectorAll('td a')].map(own => own.text)", ["http/8080/v2"]).await;
}

#[tokio::test]
async fn a_search_finds_a_reason_whatever_was_chosen_before() {
    let astray = forward("HTTPRoute", "astray", "idle", "parentRefs: [{name: nowhere}]");
    let others = [route("broken", "/b", "absent"), route_to("waiting", "idle"), service("idle"), astray];
    let Estate { page, .. } = &Estate::open(&others).await;
    let reasons = [
        ("BackendNotFound", "default/broken"),
        ("not attached", "default/astray"),
        ("invalid backend", "default/broken"),
        ("requests get 503", "default/waiting"),
    ];
    for (reason, route) in reasons {
        page.write("input", "r007").await;
        page.click("default/r007").await;
        page.until("aside", &["HTTPRoute default/r007"]).await;
        page.write("input", reason).await;
        page.until_eval(ROUTES, [route]).await;
    }
    assert_eq!(page.errors().await, json!([]));
}
