//! `chancery check`: what an API server would refuse, and what hurts only one object.

use e2e::{Site, manifest::*};
use serde_json::{Value, json};

use crate::{assert_holds, items, piped};

const ROUTE: &str = "\
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
spec:
  parentRefs: [{name: web}]
  rules:
    - backendRefs:
        - name: cart
          port: 80
";

#[tokio::test]
async fn a_fault_is_shown_with_its_line_and_remedy() {
    let output = piped(&["check", "-"], format!("# The shop.\n---\n{}", ROUTE.replace("port:", "prot:"))).await;
    assert_eq!(output.code, Some(1));
    let expected = "\
error: HTTPRoute shop: spec.rules[0].backendRefs[0].prot: unknown field
  --> <stdin>:12:11
   |
12 |           prot: 80
   |           ^^^^^^^^
   |
   = help: did you mean `port`?

0 objects read: 1 error, 0 warnings
";
    assert_eq!(output.stdout, expected);
}

#[tokio::test]
async fn what_an_api_server_refuses_is_refused_with_its_cause() {
    let route = |spec| object("HTTPRoute", "a", spec);
    let slice = |address| json!({"addressType": "IPv4", "endpoints": [{"addresses": [address]}]});
    let cases = [
        (route("hostnames: [Shop.example]"), "/spec/hostnames/0", "lower-case DNS name"),
        (route("rules: {matches: []}"), "/spec/rules", "start each item with `- `"),
        (route("rules: [{matches: [{method: get}]}]"), "/spec/rules/0/matches/0/method", "did you mean `GET`?"),
        (route("rules: [{matches: [{path: {value: a}}]}]"), "/spec/rules/0/matches/0/path", "start with '/'"),
        (route("rules: [{backendRefs: [{name: a}]}]"), "/spec/rules/0/backendRefs/0", "Must have port"),
        (route("rules: [{timeouts: {request: 1d}}]"), "/spec/rules/0/timeouts/request", "a duration such as"),
        (ROUTE.replace("80", "'80'"), "/spec/rules/0/backendRefs/0/port", "remove the quotes"),
        (ROUTE.replace("80", "65536"), "/spec/rules/0/backendRefs/0/port", "at most 65535"),
        (ROUTE.replace("cart", "no"), "/spec/rules/0/backendRefs/0/name", "put it in quotes"),
        (ROUTE.replace("shop", "Shop"), "/metadata/name", "lower-case"),
        (ROUTE.replace("name: shop", "namespace: shop"), "/metadata/name", "is required"),
        (ROUTE.replace("name: shop", "name: shop\n  namspace: a"), "/metadata/namspace", "did you mean `namespace`?"),
        (ROUTE.replace("HTTPRoute", "HttpRoute"), "/kind", "did you mean `HTTPRoute`?"),
        (ROUTE.replace("HTTPRoute", "VirtualService"), "/kind", "its kinds are"),
        (ROUTE.replace("kind: HTTPRoute\n", ""), "/kind", "is required"),
        (ROUTE.replace("/v1", "/v2"), "/apiVersion", "gateway.networking.k8s.io/v1`"),
        (ROUTE.replace("gateway.networking", "networking"), "/apiVersion", "gateway.networking.k8s.io/v1`"),
        (ROUTE.replace("/v1", ""), "/apiVersion", "gateway.networking.k8s.io/v1`"),
        (object("AuthPolicy", "a", "{}").replace(".dev", ".io"), "/apiVersion", "chancery.dev/v1alpha1"),
        (object("AuthPolicy", "a", "{}").replace("Policy", "Polcy"), "/kind", "did you mean `AuthPolicy`?"),
        (object("AuthPolicy", "a", "jwt: {}"), "/spec/jwt", "needs a provider"),
        (
            gateway_with("[{name: a, protocol: HTTP, port: 1}, {name: a, protocol: HTTP, port: 2}]"),
            "/spec/listeners/1",
            "same name",
        ),
        (object("Service", "a", "ports: [{port: 80, targetport: 1}]"), "/spec/ports/0/targetport", "`targetPort`"),
        (object("Service", "a", "ports: [{port: 80}, {port: 81}]"), "/spec/ports", "a name of its own"),
        (service("a").replace("Service", "Servce"), "/kind", "did you mean `Service`?"),
        (service("a").replace("Service", "Ｓｅｒｖｉｃｅ"), "/kind", "not ASCII"),
        (document("EndpointSlice", "a", slice("::1")), "/endpoints", "addressType"),
        (document("Secret", "a", json!({"data": {"key": "not base64"}})), "/data/key", "base64"),
        (document("Secret", "a", json!({"type": "kubernetes.io/tls"})), "", "tls.crt and tls.key"),
        (format!("{ROUTE}---\n{ROUTE}"), "", "already defined at <stdin>:4"),
        (format!("{ROUTE}{ROUTE}"), "", "is a `---` missing"),
        (ROUTE.replace("parentRefs: [{name: web}]", "hostnames:\n    - *.example"), "", "alias"),
        (ROUTE.replace("  rules", "\trules"), "", "tab"),
        (ROUTE.replace("cart", "{{ .Values.name }}"), "", "render it first"),
        (ROUTE.replace("name: cart", "name: cart\n          weight:\u{a0}1"), "", "no-break space"),
        (ROUTE.replace("apiVersion: ", "apiVersion:\u{a0}"), "", "no-break space"),
        (format!("// The shop.\n{}", service("a")), "", "a comment starts with `#`"),
        (format!("```yaml\n{ROUTE}```\n"), "", "code fence"),
        (format!("[{}]", service("a")), "", "separate objects with `---`"),
    ];
    for (manifest, pointer, cause) in cases {
        let output = piped(&["check", "--partial", "-o", "json", "-"], &manifest).await;
        assert_eq!(output.code, Some(1), "{manifest}");
        let report = output.json();
        let [error] = items(&report["errors"]) else { panic!("{manifest}\n{report:#}") };
        assert_eq!(error["pointer"], pointer, "{error}");
        assert!(error["line"].is_u64(), "{error}");
        assert_holds(&format!("{} {}", error["message"], error["remedy"]), cause);
    }
}

#[tokio::test]
async fn other_controllers_kinds_are_skipped_even_if_named_like_ours() {
    let types = [
        ("apps/v1", "Deployment"),
        ("v1", "ServiceAccount"),
        ("v1", "Endpoints"),
        ("networking.istio.io/v1", "Gateway"),
        ("serving.knative.dev/v1", "Service"),
        ("kuadrant.io/v1", "AuthPolicy"),
        ("gateway.envoyproxy.io/v1alpha1", "Backend"),
    ];
    let documents = types.map(|(version, kind)| format!("{{apiVersion: {version}, kind: {kind}, anything: 1}}"));
    assert_eq!(
        piped(&["check", "-"], documents.join("\n---\n")).await.success(),
        "0 objects read: 0 errors, 0 warnings\n"
    );
}

#[tokio::test]
async fn a_kind_that_is_not_implemented_is_a_warning() {
    let mesh = "{apiVersion: gateway.networking.x-k8s.io/v1alpha1, kind: XMesh, metadata: {name: a}, spec: {controllerName: a.b/c}}";
    assert_holds(&piped(&["check", "-"], mesh).await.success(), "warning: XMesh a: kind: Chancery does not implement");
}

#[tokio::test]
async fn one_fault_hides_no_other() {
    let site = Site::new();
    site.apply("a", ["kind: [", &ROUTE.replace("80", "0")]);
    site.apply("b", [ROUTE.replace("rules", "rule")]);
    let report = site.run("check", &["-o", "json"]).await.json();
    let reasons: Vec<_> = items(&report["errors"]).iter().map(|error| (&error["reason"], &error["line"])).collect();
    assert_eq!(json!(reasons), json!([["Syntax", 2], ["Schema", 13], ["Schema", 8]]));
}

#[tokio::test]
async fn an_item_of_a_list_is_found_on_its_own_line() {
    let indented = ROUTE.replace('\n', "\n    ");
    let list =
        format!("apiVersion: v1\nkind: List\nitems:\n  - {}\n  - {indented}", service("other").replace('\n', ""));
    let output = piped(&["check", "-"], format!("{list}\n---\n{}", gateway())).await;
    assert_holds(&output.stdout, "13 |             - name: cart");
}

#[tokio::test]
async fn partial_allows_absent_objects_and_nothing_else() {
    let manifests = format!("{ROUTE}---\n{}", gateway());
    let whole = piped(&["check", "-o", "json", "-"], &manifests).await;
    assert_eq!(whole.code, Some(1));
    let report = whole.json();
    let route = items(&report["objects"]).iter().find(|object| object["kind"] == "HTTPRoute").unwrap();
    assert_eq!(
        (&route["problems"][0]["reason"], &route["problems"][0]["line"]),
        (&json!("BackendNotFound"), &json!(9))
    );
    assert_holds(&route["status"]["parents"][0]["conditions"].to_string(), "BackendNotFound");

    piped(&["check", "--partial", "-"], &manifests).await.success();
    piped(&["check", "--partial", "-"], ROUTE).await.success();
    let elsewhere = manifests.replace("name: shop", "name: shop\n  namespace: team");
    let refused =
        piped(&["check", "--partial", "-"], elsewhere.replace("{name: web}", "{name: web, namespace: default}")).await;
    assert_eq!(refused.code, Some(1));
    assert_holds(&refused.stdout, "allowedRoutes");
}

#[tokio::test]
async fn a_route_is_told_which_namespace_holds_its_gateway() {
    let manifests = format!("{}---\n{}", ROUTE.replace("name: shop", "name: shop\n  namespace: team"), gateway());
    let output = piped(&["check", "-"], manifests).await;
    assert_eq!(output.code, Some(1));
    for part in ["7 |   parentRefs: [{name: web}]", "default", "allowedRoutes"] {
        assert_holds(&output.stdout, part);
    }
}

#[tokio::test]
async fn a_file_can_take_the_place_of_the_implied_class() {
    let class = object("GatewayClass", "chancery", "controllerName: example.com/other");
    let gateways = async |arguments: &[&str], input| piped(arguments, input).await.json()["gateways"].clone();
    assert_eq!(items(&gateways(&["translate", "-o", "json", "-"], gateway()).await).len(), 1);
    let both = format!("{class}\n---\n{}", gateway());
    assert_eq!(gateways(&["translate", "-o", "json", "-"], both.clone()).await, json!([]));
    assert_eq!(
        items(&gateways(&["translate", "--controller-name=example.com/other", "-o", "json", "-"], both).await).len(),
        1
    );
}

/// The route `app` in what `check -o json` prints.
async fn app(manifests: &[String], flags: &[&str]) -> Value {
    let report = piped(&[&["check", "-o", "json", "-"], flags].concat(), manifests.join("\n---\n")).await.json();
    items(&report["objects"]).iter().find(|object| object["name"] == "app").unwrap().clone()
}

#[tokio::test]
async fn a_route_whose_traffic_can_reach_no_endpoint_gets_a_warning_and_a_condition() {
    let ports =
        "[{name: a, protocol: HTTP, port: 1}, {name: b, protocol: TCP, port: 2}, {name: c, protocol: UDP, port: 2}]";
    let misnamed = json!({
        "metadata": {"name": "one", "labels": {"kubernetes.io/service-name": "misnamed"}},
        "addressType": "IPv4", "ports": [{"name": "other", "port": 80}], "endpoints": [{"addresses": ["10.0.0.1"]}],
    });
    let base = [
        gateway_with(ports),
        crate::backend("blue", 9001),
        object("Backend", "idle", "endpoints: []"),
        service("bare"),
        service("misnamed"),
        document("EndpointSlice", "one", misnamed),
    ];
    let (weightless, half) = (backend_ref("blue, weight: 0"), ["blue", "idle"].map(backend_ref).join(", "));
    let mut cases = vec![
        ("HTTPRoute", "{name: bare, port: 80}", "failing", "Service default/bare:80 has no EndpointSlice"),
        ("GRPCRoute", "{name: misnamed, port: 80}", "failing", "a port with the name of the Service's port"),
        ("HTTPRoute", "", "failing", "the rule has no backend"),
    ];
    for kind in ["HTTPRoute", "TCPRoute", "UDPRoute"] {
        cases.push((kind, &weightless, "failing", "every backend has the weight 0"));
        cases.push((kind, &half, "degraded", "Backend default/idle has no endpoints"));
    }
    let with = |kind, backends: &str| {
        [&base[..], &[attached(kind, "app", &format!("rules: [{{backendRefs: [{backends}]}}]"))]].concat()
    };
    for (kind, backends, state, reason) in cases {
        let route = app(&with(kind, backends), &[]).await;
        assert_eq!(
            (&route["serving"], &route["problems"][0]["severity"]),
            (&json!(state), &json!("warning")),
            "{route}"
        );
        assert_holds(&route["problems"].to_string(), reason);
        let conditions = items(&route["status"]["parents"][0]["conditions"]);
        let condition = conditions.iter().find(|own| own["type"] == "chancery.dev/Serving").unwrap();
        assert_eq!(condition["status"], "False");
        assert_holds(&condition["message"].to_string(), reason);
    }
    let spare = format!("{}, {}", backend_ref("blue"), backend_ref("idle, weight: 0"));
    assert_eq!(app(&with("HTTPRoute", &spare), &[]).await["serving"], "serving");
    let partial = app(&with("HTTPRoute", "{name: bare, port: 80}"), &["--partial"]).await;
    assert_eq!((&partial["problems"], &partial["serving"]), (&json!([]), &Value::Null));
}

#[tokio::test]
async fn a_route_on_all_listeners_is_told_that_it_shadows_the_redirect_to_https() {
    let gateway = gateway_with(
        "[{name: http, protocol: HTTP, port: 80},
          {name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: cert}]}}]",
    );
    let redirect = "{parentRefs: [{name: web, sectionName: http}],
        rules: [{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]}";
    let base = [gateway, object("HTTPRoute", "all-to-https", redirect), crate::backend("blue", 9001)];
    let cases = [
        ("{name: web}", "shop.test", "/", true),
        ("{name: web}", "", "/cart", true),
        ("{name: web}", "", "/", false),
        ("{name: web}", "shop.test", "/.well-known/acme-challenge/x", false),
        ("{name: web, sectionName: https}", "shop.test", "/", false),
        ("{name: web, sectionName: https}, {name: web, sectionName: http}", "shop.test", "/", false),
    ];
    for (parents, host, path, is_warned) in cases {
        let rule = format!("{{matches: [{{path: {{value: {path}}}}}], backendRefs: [{}]}}", backend_ref("blue"));
        let route =
            object("HTTPRoute", "app", &format!("{{parentRefs: [{parents}], hostnames: [{host}], rules: [{rule}]}}"));
        let route = app(&[&base[..], &[route]].concat(), &["--partial"]).await;
        for part in [&route["problems"], &route["status"]] {
            assert_eq!(part.to_string().contains("write sectionName: https"), is_warned, "{parents} {host} {path}");
        }
    }
}

#[tokio::test]
async fn shards_are_suggested_for_a_table_of_many_hosts_until_they_are_used() {
    let route = |number: usize, star: &str| {
        let hostnames: Vec<_> = (0..16).map(|own| format!("{star}h{number}-{own}.test")).collect();
        attached("HTTPRoute", &format!("r{number}{}", star.len()), &format!("hostnames: {hostnames:?}"))
    };
    let routes = |count, star| (0..count).map(|number| route(number, star)).collect::<Vec<_>>();
    let shards = vec![policy("ListenerPolicy", "web", "Gateway/web", "shardedRoutes: {}")];
    for (count, more, is_suggested) in
        [(62, vec![], false), (63, vec![], true), (63, shards, false), (63, routes(2, "*."), false)]
    {
        let site = Site::new();
        site.apply("all", [vec![gateway()], routes(count, ""), more].concat());
        let report = site.run("check", &[]).await.stdout;
        assert_eq!(report.contains("hint: Gateway default/web has 1008 hosts"), is_suggested, "{report}");
    }
}
