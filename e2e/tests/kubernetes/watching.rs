//! What is served follows the cluster, and no fault of the API server or of one object changes it.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::manifest::*;
use e2e::{Backend, Chancery, Client, Envoy, Load, eventually};
use serde_json::{Value, json};

use crate::harness::{condition, items};
use crate::standalone::{Call, Fault, NODE, Standalone, namespace, served, vigil};

const HOST: &str = "shop.example";

/// An HTTPS Gateway with the routes `/open` and, behind an API key, `/private`.
struct Shop {
    chancery: Chancery,
    envoy: Envoy,
    client: Client,
    _backend: Backend,
}

impl Shop {
    async fn start(cluster: &Standalone) -> Self {
        let Standalone { api, site, .. } = cluster;
        let backend = site.backend("blue").shared(NODE).http();
        let tls = "{certificateRefs: [{name: certificate}]}";
        api.apply([
            tls_secret("certificate", &site.ca.issue(&[HOST])),
            secret("keys", &[("ada", "first-key")]),
            gateway_with(&format!("[{{name: https, protocol: HTTPS, port: {HTTPS_PORT}, tls: {tls}}}]")),
            service("blue"),
            slice("blue", &backend),
            route_to("open", "blue"),
            route_to("private", "blue"),
            policy("AuthPolicy", "keys", "HTTPRoute/private", "apiKey: {secretRefs: [{name: keys}]}"),
        ])
        .await;
        let chancery = cluster.chancery().start().await;
        let (envoy, client) = (cluster.envoy(&chancery).await, site.https(HOST));
        client.get("/private").header("x-api-key", "first-key").until_backend("blue").await;
        Self { chancery, envoy, client, _backend: backend }
    }

    /// Fails on a new connection that cannot reach the open route, or can reach the private one.
    fn load(&self) -> Load {
        let client = self.client.clone();
        Load::of(move || {
            let client = client.clone();
            async move {
                let mut connection = client.connect().await?;
                connection.send(&client.get("/private")).await?.with_status(401)?;
                connection.send(&client.get("/open")).await?.with_status(200)?;
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                Ok(String::new())
            }
        })
    }

    async fn assert_never_changed(&self) {
        assert_eq!(self.envoy.stat(r"^(listener|cluster)_manager\.(listener|cluster)_(modified|removed)$").await, 0);
    }

    async fn until_in_sync(&self) {
        eventually("the proxy has the current version", async || {
            let (nodes, served) = (self.chancery.get("/debug/nodes").await, served(&self.chancery).await);
            ensure!(
                served[0]["version"].is_string() && nodes["nodes"][0]["version"] == served[0]["version"],
                "{nodes}"
            );
            Ok(())
        })
        .await
    }
}

#[tokio::test]
async fn a_policy_that_is_replaced_by_force_opens_nothing() {
    let cluster = Standalone::new().await;
    let shop = Shop::start(&cluster).await;
    let load = shop.load();
    cluster.api.delete("AuthPolicy", "keys").await;
    shop.chancery.until_problem("AuthPolicy/keys", "the policy is deleted").await;
    cluster
        .api
        .apply([policy("AuthPolicy", "keys", "HTTPRoute/private", "apiKey: {secretRefs: [{name: keys}]}")])
        .await;
    cluster.api.until("AuthPolicy", "keys", |policy| policy["status"]["ancestors"][0].is_object()).await;
    load.advance(10).await;
    load.stop().await.assert_no_failure();

    let deleted = std::time::Instant::now();
    cluster.api.delete("AuthPolicy", "keys").await;
    shop.client.get("/private").until_backend("blue").await;
    assert!(deleted.elapsed().as_secs() >= 10);
}

#[tokio::test]
async fn nothing_is_served_before_every_kind_is_read() {
    let cluster = Standalone::new().await;
    let mut shop = Shop::start(&cluster).await;
    let (before, load) = (served(&shop.chancery).await, shop.load());
    for (request, fault) in [
        ("/secrets/certificate", Fault::Hold),
        ("/secrets/keys", Fault::Refuse(500)),
        ("/secrets/keys", Fault::Truncate),
        ("/endpointslices?", Fault::Hold),
        ("/httproutes?", Fault::Refuse(500)),
        ("/services?", Fault::Truncate),
        ("authpolicies.chancery.dev", Fault::Hold),
        ("authpolicies.chancery.dev", Fault::Refuse(404)),
        ("/authpolicies?", Fault::Refuse(404)),
    ] {
        shop.chancery.process.kill().await;
        cluster.relay.inject(move |call| (call.is_read() && call.uri.contains(request)).then_some(fault));
        shop.chancery.respawn().await;
        cluster.relay.until_calls(1, |call| call.fault.is_some()).await;
        let writes = cluster.relay.writes().len();
        vigil().await;
        let ready = Client::new(shop.chancery.metrics).get("/readyz");
        assert_eq!((ready.clone().await.status, served(&shop.chancery).await), (503, json!([])), "{request} {fault:?}");
        assert_eq!(cluster.relay.writes().len(), writes, "{request} {fault:?}");

        cluster.relay.heal();
        ready.until_status(200).await;
        assert_eq!(served(&shop.chancery).await, before, "{request} {fault:?}");
    }
    let log = shop.chancery.process.stderr();
    assert!(!log.contains("first-key") && !log.contains(&BASE64_STANDARD.encode("first-key")), "{log}");
    shop.until_in_sync().await;
    load.stop().await.assert_no_failure();
    shop.assert_never_changed().await;
}

#[tokio::test]
async fn broken_watches_change_nothing_and_a_relist_finds_what_was_missed() {
    let mut cluster = Standalone::new().await;
    let shop = Shop::start(&cluster).await;
    cluster.api.apply([route_to("old", "blue")]).await;
    shop.client.get("/old").until_status(200).await;
    let (before, load) = (served(&shop.chancery).await, shop.load());
    cluster.api.restart().await;

    let Standalone { api, relay, .. } = &cluster;
    for list_fault in [None, Some(Fault::Truncate), Some(Fault::Refuse(503))] {
        relay.inject(move |call| if call.is_watch() { Some(Fault::Expire) } else { list_fault });
        relay.cut();
        for kind in ["/httproutes?", "/endpointslices?", "/secrets?", "authpolicies.chancery.dev"] {
            relay.until_calls(1, |call| call.is_read() && call.uri.contains(kind)).await;
        }
        assert_eq!(served(&shop.chancery).await, before, "{list_fault:?}");
    }

    let metrics = Client::new(shop.chancery.metrics).get("/metrics").await.text();
    let errors = metrics.lines().find_map(|line| line.strip_prefix("chancery_source_errors_total "));
    assert!(errors.is_some_and(|count| count != "0"), "{metrics}");

    api.delete("HTTPRoute", "old").await;
    api.apply([route_to("new", "blue"), secret("keys", &[("ada", "second-key")])]).await;
    assert_eq!(served(&shop.chancery).await, before);
    relay.heal();
    shop.client.get("/new").until_status(200).await;
    shop.client.get("/old").until_status(404).await;
    shop.client.get("/private").header("x-api-key", "second-key").until_status(200).await;
    load.stop().await.assert_no_failure();
    shop.assert_never_changed().await;
}

#[tokio::test]
async fn a_slow_secret_holds_up_no_endpoint_and_opens_or_closes_nothing() {
    let cluster = Standalone::new().await;
    let shop = Shop::start(&cluster).await;
    let Standalone { api, relay, site, .. } = &cluster;
    let (load, green) = (shop.load(), site.backend("green").shared(NODE).http());
    let is_new = |call: &Call| call.is_read() && call.uri.contains("/secrets/new-");
    relay.inject(move |call| is_new(call).then_some(Fault::Hold));
    let keys = |name: &str, route: &str, secret: &str| {
        policy(
            "AuthPolicy",
            name,
            &format!("HTTPRoute/{route}"),
            &format!("apiKey: {{secretRefs: [{{name: {secret}}}]}}"),
        )
    };
    let tls = "{certificateRefs: [{name: new-certificate}]}";
    api.apply([
        tls_secret("new-certificate", &site.ca.issue(&[HOST])),
        secret("new-keys", &[("ada", "second-key")]),
        gateway_with(&format!("[{{name: https, protocol: HTTPS, port: {HTTPS_PORT}, tls: {tls}}}]")),
    ])
    .await;
    relay.until_calls(1, is_new).await;
    api.apply([keys("keys", "private", "new-keys"), keys("later", "later", "new-keys"), route_to("later", "blue")])
        .await;
    api.delete("Secret", "certificate").await;
    api.apply([slice("blue", &green)]).await;
    shop.client.get("/open").until_backend("green").await;
    vigil().await;
    let private = |key| shop.client.get("/private").header("x-api-key", key);
    private("first-key").await.assert_status(200);
    shop.client.get("/later").await.assert_status(404);

    relay.heal();
    private("second-key").until_status(200).await;
    shop.client.get("/later").until_status(401).await;
    load.stop().await.assert_no_failure();

    // One that cannot be read at all counts as missing in the end, and is used once it can be.
    relay.inject(|call| call.uri.contains("/secrets/refused").then_some(Fault::Refuse(500)));
    api.apply([secret("refused", &[("ada", "third-key")]), keys("keys", "private", "refused")]).await;
    private("second-key").until_status(500).await;
    relay.heal();
    private("third-key").until_status(200).await;
}

#[tokio::test]
async fn a_lost_target_and_an_unusable_slice_are_events() {
    let cluster = Standalone::new().await;
    let shop = Shop::start(&cluster).await;
    let api = &cluster.api;
    let until_event = async |kind: &str, name: &str, words: &str| {
        let uid = api.get(kind, name).await["metadata"]["uid"].take();
        eventually(words, async || {
            let mut events = api.list("Event").await;
            events.retain(|it| it["involvedObject"]["uid"] == uid && it["message"].to_string().contains(words));
            ensure!(matches!(&events[..], [only] if only["type"] == "Warning"), "{events:?}");
            Ok(())
        })
        .await
    };
    let metrics = Client::new(shop.chancery.metrics).get("/metrics");
    api.delete("HTTPRoute", "private").await;
    until_event("AuthPolicy", "keys", "HTTPRoute default/private does not exist").await;
    metrics.until("counts it", |reply| reply.text().contains("auth_policies_without_target 1\n")).await;
    api.apply([route_to("private", "blue")]).await;
    metrics.until("counts none", |reply| reply.text().contains("auth_policies_without_target 0\n")).await;

    let local = cluster.site.backend("local").http();
    let mut named = yaml(&slice("named", &local));
    named["addressType"] = "FQDN".into();
    api.apply([service("named"), route_to("named", "named")]).await;
    for (address, words) in [(local.address.ip().to_string(), "loopback"), ("db.example".into(), "is no IP address")] {
        named["endpoints"][0]["addresses"] = json!([address]);
        api.apply([named.to_string()]).await;
        until_event("EndpointSlice", "named-local", words).await;
        shop.client.get("/named").until_status(503).await;
    }
    assert!(local.requests().is_empty());
    cluster.settle().await;
    assert_eq!(api.list("Event").await.iter().filter(|it| it["source"]["component"] == "chancery").count(), 3);
}

#[tokio::test]
async fn an_unreadable_object_harms_no_other() {
    let cluster = Standalone::new().await;
    let mut shop = Shop::start(&cluster).await;
    let api = &cluster.api;
    // As after an upgrade of the CRDs alone, the server takes what this release cannot read.
    let crds = e2e::run(&["crds"]).await.success();
    let mut crd = yaml(crds.split("---\n").find(|crd| crd.contains("name: authpolicies.")).unwrap());
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    api.define([crd.to_string()]).await;
    let odd = policy("AuthPolicy", "keys", "HTTPRoute/private", "apiKey: 7");
    eventually("the new schema applies", async || api.try_apply("AuthPolicy", "keys", &odd).await).await;
    let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
    let deep = object("GatewayParameters", "deep", "resources: DEEP").replace(r#""DEEP""#, &deep);
    api.try_apply("GatewayParameters", "deep", &deep).await.unwrap();

    let private = shop.client.get("/private").header("x-api-key", "first-key");
    private.until_status(500).await;
    let is_refused =
        |policy: &Value| condition(policy, &policy["status"]["ancestors"][0], "Accepted")["status"] == "False";
    api.until("AuthPolicy", "keys", is_refused).await;

    shop.chancery.restart().await;
    api.apply([route_to("new", "blue")]).await;
    shop.client.get("/new").until_status(200).await;
    private.clone().await.assert_status(500);

    // As after a downgrade, the server has the policies in no version that this release knows.
    let mut next = crd["spec"]["versions"][0].clone();
    next["name"] = "v9".into();
    let last = json!({"name": "v1alpha1", "served": false, "storage": false, "schema": next["schema"]});
    crd["spec"]["versions"] = json!([last, next]);
    api.define([crd.to_string()]).await;
    let complaints = |chancery: &Chancery| chancery.process.stderr().matches("in none of the versions").count();
    let until_noticed = async |chancery: &Chancery, before: usize| {
        eventually("it is logged", async || (complaints(chancery) > before).then_some(()).context("not yet")).await
    };
    until_noticed(&shop.chancery, 0).await;
    api.delete("HTTPRoute", "new").await;
    shop.client.get("/new").until_status(404).await;
    private.await.assert_status(500);

    let before = complaints(&shop.chancery);
    shop.chancery.respawn().await;
    until_noticed(&shop.chancery, before).await;
    vigil().await;
    let ready = Client::new(shop.chancery.metrics).get("/readyz");
    ready.clone().await.assert_status(503);
    let unknown = shop.chancery.ask("wait --deleted gateway/web --timeout 1s").await;
    assert!(unknown.code == Some(1) && !unknown.stdout.contains("gone"), "{unknown:?}");
    crd["spec"]["versions"][0]["served"] = true.into();
    api.define([crd.to_string()]).await;
    ready.until_status(200).await;
}

#[tokio::test]
async fn standard_crds_of_each_release_are_used_as_they_come() {
    follow_releases("standard", [None, None, Some("v1"), Some("v1")]).await;
}

#[tokio::test]
async fn experimental_crds_of_each_release_are_used_as_they_come() {
    follow_releases("experimental", [Some("v1alpha2"), Some("v1alpha2"), Some("v1"), Some("v1")]).await;
}

/// One process starts on a cluster without CRDs, and lives through every upgrade.
async fn follow_releases(channel: &str, tcp_route_versions: [Option<&str>; 4]) {
    let cluster = Standalone::bare(&[]).await;
    let (api, chancery) = (&cluster.api, cluster.chancery().start().await);
    api.apply([namespace("other"), service("other/blue")]).await;
    for (release, tcp_version) in ["v1.4.0", "v1.5.0", "v1.6.1", "v1.7.0"].into_iter().zip(tcp_route_versions) {
        cluster.install_crds(release, channel).await;
        let name = release.replace('.', "-");
        let from = |kind| format!("{{group: gateway.networking.k8s.io, kind: {kind}, namespace: default}}");
        let grant =
            format!("{{from: [{}, {}], to: [{{group: '', kind: Service}}]}}", from("HTTPRoute"), from("TCPRoute"));
        let at = |version, manifest: String| manifest.replace("k8s.io/v1\"", &format!("k8s.io/{version}\""));
        let rules = "rules: [{backendRefs: [{namespace: other, name: blue, port: 80}]}]";
        let listeners = "[{name: http, protocol: HTTP, port: 8080}, {name: tcp, protocol: TCP, port: 9000}]";
        api.apply([gateway_with(listeners), at("v1beta1", object("ReferenceGrant", "other/routes", &grant))]).await;
        for (version, kind) in [("v1", "HTTPRoute")].into_iter().chain(tcp_version.zip(Some("TCPRoute"))) {
            api.apply([at(version, attached(kind, &name, rules))]).await;
            api.until(&format!("{version}/{kind}"), &name, |route| {
                let holds = |kind| condition(route, &route["status"]["parents"][0], kind)["status"] == "True";
                holds("Accepted") && holds("ResolvedRefs")
            })
            .await;
            cluster
                .relay
                .until_calls(1, |call| {
                    call.is_watch() && call.uri.contains(&format!("/{version}/{}s", kind.to_lowercase()))
                })
                .await;
        }
        api.until("GatewayClass", "chancery", |class| supported(class) == "True").await;
        cluster.settle().await;
    }
    let routes = api.list("TCPRoute").await.len();
    api.until("Gateway", "web", |gateway| gateway["status"]["listeners"][1]["attachedRoutes"] == routes).await;

    let folder = crate::harness::repository(&format!(".tools/gateway-api/v1.7.0/config/crd/{channel}"));
    let crd = std::fs::read_to_string(folder.join("gateway.networking.k8s.io_referencegrants.yaml")).unwrap();
    api.define([crd.replace("bundle-version: v1.7.0", "bundle-version: v9.0.0")]).await;
    api.until("GatewayClass", "chancery", |class| supported(class) == "False").await;
    assert_eq!(items(&served(&chancery).await).len(), 1);
}

fn supported(class: &Value) -> &Value {
    &condition(class, &class["status"], "SupportedVersion")["status"]
}

#[tokio::test]
async fn only_the_listed_namespaces_and_the_secrets_in_use_are_read() {
    let cluster = Standalone::bare(&["--set", "watchNamespaces={default}"]).await;
    cluster.install_crds("v1.7.0", "standard").await;
    let Standalone { api, relay, .. } = &cluster;
    let listener = |name, port, secret| {
        format!("{{name: {name}, protocol: HTTPS, port: {port}, tls: {{certificateRefs: [{{name: '{secret}'}}]}}}}")
    };
    api.apply([
        namespace("other"),
        object(
            "Gateway",
            "other/web",
            "{gatewayClassName: chancery, listeners: [{name: a, protocol: HTTP, port: 80}]}",
        ),
        gateway_with(&format!("[{}, {}]", listener("good", 443, "used"), listener("bad", 444, "no/such%name"))),
        tls_secret("used", &cluster.site.ca.issue(&[HOST])),
        secret("unused", &[("password", "first")]),
        config_map("unused", &[("setting", "first")]),
    ])
    .await;
    let chancery = cluster.chancery().flags(&["--watch-namespaces", "default"]).start().await;
    let before = served(&chancery).await;
    assert_eq!((items(&before).len(), &before[0]["gateway"]), (1, &json!(GATEWAY)));

    api.apply([secret("unused", &[("password", "second")]), tls_secret("used", &cluster.site.ca.issue(&[HOST]))]).await;
    Client::new(chancery.debug)
        .get("/debug/snapshots")
        .until("has the new certificate", |now| now.json()["gateways"] != before)
        .await;
    let is_ours = |call: &Call| ["chancery", "/used"].iter().any(|name| call.uri.contains(name));
    let is_data = |call: &Call| call.uri.contains("/secrets") || call.uri.contains("/configmaps");
    let reads = relay.calls(|call| call.method == "GET" && is_data(call) && !call.metadata_only && !is_ours(call));
    assert!(reads.is_empty(), "{reads:?}");
    cluster.settle().await;
    assert!(!chancery.process.stderr().contains("forbidden"), "{}", chancery.process.stderr());
}

#[tokio::test]
async fn a_watched_namespace_counts_as_empty_once_it_is_deleted_and_not_before() {
    let cluster = Standalone::bare(&["--set", "watchNamespaces={default}"]).await;
    cluster.install_crds("v1.7.0", "standard").await;
    cluster.api.apply([namespace("leaving"), gateway()]).await;
    let chancery = cluster.chancery().flags(&["--watch-namespaces", "default,leaving,gone"]).spawn();
    let ready = Client::new(chancery.metrics).get("/readyz");
    cluster.relay.until_calls(2, |call| call.uri.contains("/namespaces/leaving/deployments")).await;
    vigil().await;
    ready.clone().await.assert_status(503);

    cluster.api.delete("Namespace", "leaving").await;
    ready.until_status(200).await;
    assert_eq!(served(&chancery).await[0]["gateway"], GATEWAY);
    assert!(chancery.process.stderr().contains("take it off --watch-namespaces"));
}

#[tokio::test]
async fn a_deleted_guard_holds_for_ten_seconds() {
    let cluster = Standalone::new().await;
    let shop = Shop::start(&cluster).await;
    let (api, load) = (&cluster.api, shop.load());
    // As `kubectl replace --force` does it.
    api.delete("AuthPolicy", "keys").await;
    vigil().await;
    api.apply([policy("AuthPolicy", "keys", "HTTPRoute/private", "apiKey: {secretRefs: [{name: keys}]}")]).await;
    api.until("AuthPolicy", "keys", |policy| policy["status"]["ancestors"][0].is_object()).await;
    load.stop().await.assert_no_failure();

    let deleted = std::time::Instant::now();
    api.delete("AuthPolicy", "keys").await;
    shop.client.get("/private").until_status(200).await;
    assert!(deleted.elapsed().as_secs() >= 10, "open after {:?}", deleted.elapsed());
}
