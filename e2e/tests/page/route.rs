//! What choosing a route shows, and where that leads.

use e2e::{Browser, Site, ingress, ingress_class, manifest::*};
use serde_json::json;

use crate::Estate;

const SHOP: &str = r#"apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: web}]
  hostnames: ["*.shop.test"]
  rules:
    - name: orders
      matches:
        - path: {type: RegularExpression, value: "/orders/[0-9]{2}(/.*)?"}
          method: POST
          headers: [{name: x-canary, value: "yes"}]
      timeouts: {request: 7s}
      backendRefs: [{group: chancery.dev, kind: Backend, name: till}]
    - backendRefs: [{group: chancery.dev, kind: Backend, name: app}]
"#;

#[tokio::test]
async fn a_route_shows_its_matches_policies_endpoints_and_lines_and_leads_on() {
    let others = [
        object("Backend", "till", "endpoints: [{address: 127.0.0.7, port: 7001}, {address: 127.0.0.8, port: 7002}]"),
        secret("keys", &[("ada", "a-key-for-no-page")]),
        policy("AuthPolicy", "staff", "HTTPRoute/shop/orders", "apiKey: {secretRefs: [{name: keys}]}"),
        policy("TrafficPolicy", "patient", "Gateway/web", "timeouts: {request: 42s}"),
    ];
    let Estate { page, chancery, site } = &Estate::open(&others).await;
    site.write("manifests/shop.yaml", SHOP);
    page.write("input", "shop").await;
    page.click("default/shop").await;
    page.until(".rules > dl", &["shop.yaml:2"]).await;
    page.until(".rule", &["AuthPolicy default/staff"]).await;
    page.screenshot("route-rules").await;
    let [orders, rest] = &page.texts(".rule").await[..] else { panic!("the route has two rules") };
    let matched = "POST regex /orders/[0-9]{2}(/.*)?, header x-canary = yes";
    for part in [matched, "shop.yaml:10", "AuthPolicy default/staff", "others.yaml:", "7s", "127.0.0.7:7001, 127.0.0.8"]
    {
        assert!(orders.contains(part), "{part} in {orders}");
    }
    for part in ["prefix /", "shop.yaml:15", "TrafficPolicy default/patient", "42s", "127.0.0.1:1"] {
        assert!(rest.contains(part), "{part} in {rest}");
    }
    assert!(!orders.contains("42s") && !rest.contains("staff"), "{orders}\n{rest}");
    assert!(!chancery.get("/debug/routes/httproute/default/shop").await.to_string().contains("a-key-for-no-page"));

    site.write("manifests/shop.yaml", format!("{}{SHOP}", "# A comment.\n".repeat(100)));
    page.until(".rule", &["shop.yaml:110"]).await;

    page.click("Explain").await;
    page.until("dl", &["forwarded to Backend default/till", "HTTPRoute default/shop orders"]).await;
    page.back().await;
    page.click("http/8080/v2").await;
    page.until("pre mark", &["default/shop"]).await;
    page.back().await;
    page.until(".rules > dl", &["cluster", "endpoint"]).await;
    page.click("default/till").await;
    page.until("aside h3", &["Backend default/till"]).await;
    page.back().await;
    page.until(".rules > dl", &["cluster", "endpoint"]).await;
    page.eval("document.querySelector('.rules dd > div:last-child a[href*=endpoint]').click()").await;
    page.until("pre", &["127.0.0.7"]).await;
    assert_eq!(page.errors().await, json!([]));
}

#[tokio::test]
async fn every_kind_of_route_leads_to_a_question_that_it_answers() {
    let site = Site::new();
    let server = site.backend("app").http();
    site.expose("app", [&server]);
    let listeners = "[{name: http, protocol: HTTP, port: 8080}, {name: tcp, protocol: TCP, port: 5432}, \
        {name: tls, protocol: TLS, port: 8443, tls: {mode: Passthrough}}]";
    let on = |section| format!("parentRefs: [{{name: web, sectionName: {section}}}]");
    let routes = [
        forward("GRPCRoute", "calls", "app", &format!("{{{}, hostnames: [calls.test]}}", on("http"))),
        forward("TCPRoute", "store", "app", &on("tcp")),
        forward("TLSRoute", "sealed", "app", &format!("{{{}, hostnames: [sealed.test]}}", on("tls"))),
        forward("HTTPRoute", "astray", "app", &on("absent")),
        ingress("old", "", &["old.test/old Prefix app"], ""),
    ];
    site.apply("all", [&[gateway_with(listeners), ingress_class("web", "")][..], &routes].concat());
    let chancery = site.chancery().start().await;
    let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
    let endpoint = server.address.to_string();
    for route in ["GRPCRoute default/calls", "TCPRoute default/store", "TLSRoute default/sealed", "Ingress default/old"]
    {
        page.click(route.split_once(' ').unwrap().1).await;
        page.until("aside", &[route, "all.yaml:", &endpoint, "cluster"]).await;
        page.click("Explain").await;
        page.until("dd:nth-of-type(2), dd:nth-of-type(4)", &["forward", route]).await;
        page.back().await;
        page.click("Show all").await;
    }
    page.click("default/astray").await;
    page.until(".rule", &["prefix /", "none", &endpoint]).await;
    assert_eq!((page.texts(".rules a").await.len(), page.errors().await), (0, json!([])));
}
