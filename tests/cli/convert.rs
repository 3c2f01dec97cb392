//! `chancery convert`: what it writes, and what it says of the rest. The tests on Envoy send requests through it.

use e2e::{Output, ingress, ingress_class, manifest::*, repository, run};
use serde_json::{Value, json};

use crate::{assert_holds, items, piped};

async fn convert(flags: &[&str], documents: &[String]) -> Output {
    piped(&[&["convert", "-", "-o=json"], flags].concat(), documents.join("\n---\n")).await
}

fn names(output: &Output) -> Vec<String> {
    let name = |object: &Value| {
        format!("{} {}/{}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"])
    };
    items(&output.json()["items"])
        .iter()
        .filter(|object| object["kind"] != "TrafficPolicy")
        .map(|object| name(object).replace('"', ""))
        .collect()
}

fn shop(annotations: &str) -> String {
    ingress("shop", annotations, &["shop.test/ Prefix shop"], "")
}

#[tokio::test]
async fn the_example_passes_check_and_is_the_same_in_yaml_and_json() {
    let example = repository().join("examples/ingress.yaml");
    let output = run(&["convert", example.to_str().unwrap()]).await;
    assert_eq!(output.stderr, "");
    let documents = output.success();
    assert_eq!(
        piped(&["check", "--partial", "-"], &documents).await.success(),
        "7 objects read: 0 errors, 0 warnings\n"
    );

    let list = run(&["convert", example.to_str().unwrap(), "-o", "json"]).await.json();
    assert_eq!(list["items"], documents.split("---\n").map(yaml).collect::<Value>());
}

#[tokio::test]
async fn each_class_gets_a_gateway_whatever_the_order_of_the_input() {
    let mut ingresses = [
        ingress("a/shop", "", &["shop.test/ Prefix shop"], "tls: [{secretName: shop}]"),
        ingress("b/docs", "", &["docs.test/ Prefix docs"], ""),
        ingress("b/admin", "kubernetes.io/ingress.class: internal", &["/ Prefix admin"], "ingressClassName: null"),
        ingress("b/old", "", &["/old Prefix admin"], "ingressClassName: null"),
    ];
    let output = convert(&[], &ingresses).await;
    let routes = ["a/shop", "a/shop-plaintext", "b/admin", "b/docs", "b/old"].map(|name| format!("HTTPRoute {name}"));
    let gateways = ["b/ingress", "b/internal", "default/web"].map(|name| format!("Gateway {name}"));
    assert_eq!(names(&output), [&gateways[..], &routes, &["ReferenceGrant a/shop-secret".into()]].concat());
    ingresses.reverse();
    assert_eq!(convert(&[], &ingresses).await.stdout, output.stdout);

    let moved = convert(&["--default-class=internal", "--gateway-namespace=a"], &ingresses).await;
    assert_eq!(names(&moved), [&["Gateway a/internal".into(), "Gateway a/web".into()][..], &routes].concat());
}

#[tokio::test]
async fn a_canary_s_weight_is_out_of_at_least_100() {
    for (weight, total, shares) in [(5, 10, [95, 5]), (5, 1000, [995, 5]), (200, 100, [0, 100])] {
        let annotations = format!("canary: true, canary-weight: {weight}, canary-weight-total: {total}");
        let list =
            convert(&[], &[shop(""), ingress("next", &annotations, &["shop.test/ Prefix next"], "")]).await.json();
        let backends = items(&list["items"][1]["spec"]["rules"][0]["backendRefs"]);
        assert_eq!(backends.iter().map(|backend| backend["weight"].clone()).collect::<Vec<_>>(), shares);
    }
}

#[tokio::test]
async fn whatever_is_left_behind_or_changes_is_named() {
    let path = |annotations, path: &str| ingress("other", annotations, &[&format!("shop.test{path} other")], "");
    let bucket = "defaultBackend: {resource: {apiGroup: a.test, kind: Bucket, name: b}}";
    let cases = [
        (path("limit-connections: 3", "/a Prefix"), "nginx.ingress.kubernetes.io/limit-connections: it has no effect"),
        (path("cert-manager.io/issuer: a", "/a Prefix"), "cert-manager.io/issuer: left behind"),
        (path("a.test/author: ada", "/a Prefix"), "a.test/author: left behind"),
        (path("alb.ingress.kubernetes.io/scheme: internet-facing", "/a Prefix"), "scheme: left behind"),
        (path("argocd.argoproj.io/sync-options: Prune=false", "/a Prefix"), "sync-options: left behind"),
        (path("limit-whitelist: 10.0.0.1", "/a Prefix"), "limit-whitelist: it has no effect"),
        (path("limit-rps: many", "/a Prefix"), "limit-rps: it has no effect: it is no whole number"),
        (path("proxy-read-timeout: 60s", "/a Prefix"), "no whole number of seconds"),
        (path("proxy-body-size: 4t", "/a Prefix"), "no size such as 8m"),
        (path("backend-protocol: FCGI", "/a Prefix"), "the backend gets HTTP/1.1"),
        (path("auth-url: 'http://a.b.svc/c', auth-signin: 'https://$a/b'", "/a Prefix"), "it holds a variable"),
        (path("configuration-snippet: 'proxy_set_header A $b;'", "/a Prefix"), "is not set"),
        (path("", "/ Prefix"), "Ingress default/other has the same host and path"),
        (path("canary: true", "/a Prefix"), "no main Ingress"),
        (ingress("other", "", &[], bucket), "its backend is no Service"),
    ];
    for (other, said) in cases {
        let output = convert(&[], &[shop("proxy-body-size: 0"), other]).await;
        assert_holds(&output.stderr, said);
        assert_eq!((output.code, output.stderr.matches("warning:").count()), (Some(0), 1), "{}", output.stderr);
    }
}

#[tokio::test]
async fn a_guard_that_is_left_behind_fails_unless_that_is_allowed() {
    let annotations = [
        "auth-type: basic",
        "auth-tls-match-cn: CN=ada",
        "auth-url: 'http://login.auth.svc/auth?group=$arg_group'",
        "auth-url: 'http://$host/auth'",
        "whitelist-source-range: '10.0.0.0/8 10.1.0.0/16'",
        "denylist-source-range: ','",
        "configuration-snippet: 'deny all;'",
        "enable-modsecurity: true",
        "permanent-redirect: 'https://$arg_to'",
        "ingress.kubernetes.io/whitelist-source-range: 10.0.0.0/8",
        "traefik.ingress.kubernetes.io/router.middlewares: sso",
        "traefik.ingress.kubernetes.io/router.tls.options: clients",
        "haproxy.org/blocklist: 10.0.0.0/8",
        "alb.ingress.kubernetes.io/scheme: internal",
        "alb.ingress.kubernetes.io/inbound-cidrs: 10.0.0.0/8",
    ];
    for annotation in annotations {
        let said = format!("{}: it may guard access", annotation.split(':').next().unwrap());
        let refused = convert(&[], &[shop(annotation)]).await;
        assert_eq!((refused.code, refused.stdout.as_str()), (Some(1), ""), "{annotation}");
        assert_holds(&refused.stderr, &said);
        let allowed = convert(&["--allow-unguarded"], &[shop(annotation)]).await;
        assert_holds(&allowed.stderr, &said);
        assert_eq!(names(&allowed), ["Gateway default/web", "HTTPRoute default/shop"]);
    }
}

#[tokio::test]
async fn a_request_that_would_go_elsewhere_fails_the_conversion() {
    let cases = [
        ("use-regex: true", "/a/(?!b) Prefix other", "the path cannot be matched"),
        ("rewrite-target: '/b?c=$1'", "/a/(.*) Prefix other", "the path cannot be rewritten"),
        ("backend-protocol: GRPC", "/a/b/c Prefix other", "names no gRPC service"),
        ("backend-protocol: GRPC, allowlist-source-range: 10.0.0.0/8", "/shop.Admin Prefix shop", "past a guard"),
    ];
    for (annotations, path, why) in cases {
        let output = convert(&[], &[shop(""), ingress("other", annotations, &[&format!("shop.test{path}")], "")]).await;
        assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{path}");
        assert_holds(&output.stderr, why);
    }
}

#[tokio::test]
async fn a_class_that_is_served_keeps_its_gateway_and_each_certificate_gets_a_listener_set() {
    let secured = ingress("shop", "", &["shop.test/ Prefix shop"], "tls: [{secretName: shop}]");
    let output = convert(&[], &[ingress_class("web", ""), secured]).await;
    assert_eq!(names(&output), ["ListenerSet default/web-shop.test", "HTTPRoute default/shop"]);
}

const OFFICE: &str = "authorization: {defaultAction: Deny, rules: [{action: Allow, clientCIDRs: [10.0.0.0/8]}]}";

/// The class `web`, on a Gateway with the ports 8080 and 8443.
fn served(documents: &[String]) -> Vec<String> {
    let https = "protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: default}]}";
    let listeners = format!(
        "[{{name: http, protocol: HTTP, port: 8080}}, {{name: https, {https}}}, {{name: own, hostname: own.test, {https}}}]"
    );
    [&[gateway_with(&listeners), ingress_class("web", "chancery.dev/compatibility: ingress-nginx")], documents].concat()
}

fn also_on(policy: &str, target: Value) -> String {
    let mut policy = yaml(policy);
    policy["spec"]["targetRefs"].as_array_mut().unwrap().push(target);
    policy.to_string()
}

async fn assert_refused(documents: &[String], why: &str) {
    let output = convert(&[], &served(documents)).await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{why}");
    assert_holds(&output.stderr, why);
}

#[tokio::test]
async fn a_policy_on_an_ingress_must_target_its_routes_too() {
    let route = json!({"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "name": "shop"});
    for (kind, spec) in [("AuthPolicy", OFFICE), ("TrafficPolicy", "directResponse: {status: 403}")] {
        let guard = policy(kind, "guard", "Ingress/shop", spec);
        assert_refused(&[shop(""), guard.clone()], "no longer apply to the routes of Ingress default/shop").await;
        convert(&[], &served(&[shop(""), also_on(&guard, route.clone())])).await.success();
    }
    let guard = also_on(&policy("AuthPolicy", "guard", "Ingress/shop", OFFICE), route);
    assert_refused(&[shop("whitelist-source-range: 0.0.0.0/0"), guard], "would win over it").await;

    let canary = ingress("next", "canary: true", &["shop.test/ Prefix next"], "");
    assert_refused(&[shop(""), canary, policy("AuthPolicy", "guard", "Ingress/next", OFFICE)], "would not pass").await;
}

#[tokio::test]
async fn a_host_leaves_no_policy_and_no_route_behind_on_its_listener() {
    let on = |host: &str, annotations| {
        ingress("shop", annotations, &[&format!("{host}/ Prefix shop")], "tls: [{secretName: shop}]")
    };
    let (secured, moves) = (on("shop.test", ""), "shop.test, which moves to ListenerSet default/web-shop.test");
    let guard = |target| policy("AuthPolicy", "guard", target, OFFICE);
    let clients = "clientCertificates: {caCertificateRefs: [{kind: Secret, name: ca}]}";
    let route = attached("HTTPRoute", "old", "{hostnames: [shop.test], rules: [{}]}");
    for left in [guard("Gateway/web/https"), policy("ListenerPolicy", "clients", "Gateway/web/https", clients), route] {
        assert_refused(&[secured.clone(), left], moves).await;
    }
    assert_refused(&[on("shop.test", "ssl-passthrough: true"), guard("Gateway/web")], moves).await;
    assert_refused(&[on("own.test", "auth-tls-secret: ca")], "the listener own").await;

    let set = yaml(
        "{group: gateway.networking.k8s.io, kind: ListenerSet, name: web-shop.test, sectionName: https-shop.test}",
    );
    let kept = [
        also_on(&guard("Gateway/web/https"), set),
        guard("Gateway/web"),
        guard("Gateway/web/http"),
        guard("Gateway/web/own"),
    ];
    for policy in kept {
        convert(&[], &served(&[secured.clone(), policy])).await.success();
    }
    let stays = convert(&[], &served(&[on("own.test", ""), guard("Gateway/web/own")])).await;
    assert_eq!(names(&stays), ["HTTPRoute default/shop", "HTTPRoute default/shop-plaintext"]);
}

#[tokio::test]
async fn the_ports_are_those_of_the_class_s_gateway() {
    let secured = ingress("shop", "", &["shop.test/ Prefix shop"], "tls: [{secretName: shop}]");
    let list = convert(&[], &served(&[secured])).await.json();
    let spec = |name: &str| &items(&list["items"]).iter().find(|own| own["metadata"]["name"] == name).unwrap()["spec"];
    let plaintext = spec("shop-plaintext");
    let redirect = &plaintext["rules"][0]["filters"][0]["requestRedirect"];
    let ports = [&plaintext["parentRefs"][0], &spec("web-shop.test")["listeners"][0], redirect].map(|own| &own["port"]);
    assert_eq!(ports, [8080, 8443, 8443]);
}

#[tokio::test]
async fn bad_input_gives_its_cause_and_no_output() {
    let named = || {
        let port = json!({"service": {"name": "shop", "port": {"name": "web"}}});
        ingress("shop", "", &[], &format!("defaultBackend: {port}"))
    };
    let cases = [
        (vec![service("shop")], "there is no Ingress"),
        (vec![shop(""), "kind: [".into()], "<stdin>:"),
        (vec![shop(""), shop("")], "is already defined"),
        (vec![shop("").replace("annotations", "anotations")], "did you mean `annotations`?"),
        (vec![shop("").replace("pathType", "pathtype")], "did you mean `pathType`?"),
        (vec![shop("").replace("k8s.io/v1", "k8s.io/v1beta1")], "there is no Ingress in networking.k8s.io/v1beta1"),
        (vec![named()], "Service default/shop is not in the input"),
        (vec![named(), service("shop")], "has no port of this name"),
        (vec![shop("enable-cors: true, cors-allow-origin: 'app.test/a'")], "would not pass `chancery check`"),
    ];
    for (documents, cause) in cases {
        let output = convert(&["--allow-unguarded"], &documents).await;
        assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{cause}");
        assert_holds(&output.stderr, cause);
    }
}

#[tokio::test]
async fn a_gateway_that_would_not_admit_the_result_is_named() {
    let secured = |name| ingress(name, "", &["shop.test/ Prefix shop"], "tls: [{secretName: shop}]");
    let output = convert(&[], &served(&[secured("other/shop")])).await;
    assert_eq!(output.code, Some(0), "{output:?}");
    for why in ["takes no ListenerSets from the namespace default", "takes no routes from the namespace other"] {
        assert!(output.stderr.contains(why), "{output:?}");
    }
}
