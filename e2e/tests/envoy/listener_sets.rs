//! Listeners that other objects add to a Gateway.

use e2e::manifest::*;
use e2e::{BackendBuilder, Site, assert_outcomes};

#[tokio::test]
async fn allowed_sets_add_listeners_and_lose_conflicts_to_the_gateway_and_to_older_sets() {
    let site = Site::new();
    let _servers = site.services(["gateway", "old", "young"], BackendBuilder::http);
    let gateway = "
        gatewayClassName: chancery
        allowedListeners: {namespaces: {from: Same}}
        listeners: [{name: own, protocol: HTTP, port: 8080, hostname: own.test}]";
    let old = "
        parentRef: {name: web}
        listeners:
        - {name: own, protocol: HTTP, port: 8080, hostname: own.test}
        - {name: contested, protocol: HTTP, port: 8080, hostname: contested.test}
        - {name: tls, protocol: HTTPS, port: 8443, hostname: old.test, tls: {certificateRefs: [{name: old}]}}";
    let young = "
        parentRef: {name: web}
        listeners:
        - {name: contested, protocol: HTTP, port: 8080, hostname: contested.test}
        - {name: free, protocol: HTTP, port: 8080, hostname: young.test}";
    let foreign = "
        parentRef: {name: web, namespace: default}
        listeners: [{name: http, protocol: HTTP, port: 8081}]";
    site.apply(
        "app",
        [
            object("Gateway", "web", gateway),
            created(2025, object("ListenerSet", "a-young", young)),
            object("ListenerSet", "shop/foreign", foreign),
            tls_secret("old", &site.ca.issue(&["old.test"])),
            forward("HTTPRoute", "gateway", "gateway", "parentRefs: [{name: web}]"),
            forward("HTTPRoute", "old", "old", "parentRefs: [{kind: ListenerSet, name: old}]"),
            forward("HTTPRoute", "young", "young", "parentRefs: [{kind: ListenerSet, name: a-young}]"),
            policy("ListenerPolicy", "old", "ListenerSet/old/tls", "path: {escapedSlashes: Reject}"),
        ],
    );
    site.apply("old", [created(2020, object("ListenerSet", "old", old))]);
    let (chancery, _envoy) = site.start().await;

    let get = |host| site.http().host(host).get("/");
    assert_outcomes([
        (get("own.test"), "gateway"),
        (get("contested.test"), "old"),
        (get("young.test"), "young"),
        (site.https("old.test").get("/"), "old"),
        (site.https("old.test").get("/a%2Fb"), "400"),
        (site.http().host("own.test").get("/a%2Fb"), "gateway"),
    ])
    .await;
    site.client(8081).get("/").send().await.unwrap_err();
    chancery.until_condition("ListenerSet/old#own", "Conflicted=True/HostnameConflict").await;
    chancery.until_condition("ListenerSet/a-young#contested", "Conflicted=True/HostnameConflict").await;
    chancery.until_condition("ListenerSet/shop/foreign", "Accepted=False/NotAllowed").await;
    assert_eq!(chancery.object("Gateway/web").await["status"]["attachedListenerSets"], 2);

    site.remove("old");
    get("contested.test").until_backend("young").await;
}

#[tokio::test]
async fn a_port_s_route_tables_grow_with_its_listeners_and_still_tell_a_misdirected_request() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let mut gateway = yaml(&gateway());
    gateway["spec"]["allowedListeners"] = yaml("namespaces: {from: Same}");
    let hosts = (0..70).map(|n| format!("h{n}.many.test")).chain(["*.many.test".into()]);
    let sets = hosts.enumerate().flat_map(|(n, host)| {
        let listener = format!("{{name: a, protocol: HTTPS, port: {HTTPS_PORT}, hostname: '{host}', tls: {{certificateRefs: [{{name: all}}]}}}}");
        let (name, parent) = (format!("s{n}"), format!("parentRefs: [{{kind: ListenerSet, name: s{n}}}]"));
        [object("ListenerSet", &name, &format!("{{parentRef: {{name: web}}, listeners: [{listener}]}}")), forward("HTTPRoute", &name, "app", &parent)]
    });
    site.apply("all", sets.chain([gateway.to_string(), tls_secret("all", &site.ca.issue(&["*.many.test"]))]));
    let (_chancery, envoy) = site.start().await;
    let via = |name, host| site.https(name).host(host).get("/");
    e2e::assert_outcomes([
        (via("h1.many.test", "h1.many.test"), "app"),
        (via("h1.many.test", "h2.many.test"), "421"),
        (via("h1.many.test", "x.many.test"), "421"),
        (via("x.many.test", "y.many.test"), "app"),
        (via("x.many.test", "h2.many.test"), "421"),
    ])
    .await;
    assert_eq!(envoy.config_dump().await.to_string().matches("needs a connection of its own").count(), 70 + 71);
}
