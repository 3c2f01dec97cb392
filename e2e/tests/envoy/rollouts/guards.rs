//! What does not wait for a rollout.

use e2e::jwt::{Key, jwks};

use super::*;

fn deny(target: &str) -> String {
    policy("AuthPolicy", "office", target, "authorization: {rules: [{action: Allow, clientCIDRs: [10.0.0.0/8]}]}")
}

#[tokio::test]
async fn a_new_guard_goes_to_all_at_once_and_is_not_undone_while_its_removal_is_staged() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    fleet.send("a", "green");
    fleet.until_outcomes("/a", &["blue", "green"]).await;
    fleet.site.apply("guard", [deny("HTTPRoute/b")]);
    fleet.until_outcomes("/b", &["403"]).await;
    assert_eq!(fleet.outcomes("/a").await, ["blue", "green"]);

    fleet.chancery.ask("rollout undo").await.success();
    let again = fleet.chancery.ask("rollout undo").await;
    assert!(again.code == Some(1) && again.stderr.contains("guard"), "{again:?}");
    assert_eq!(fleet.outcomes("/b").await, ["403"]);

    fleet.site.remove("guard");
    fleet.until_outcomes("/b", &["403", "blue"]).await;
}

#[tokio::test]
async fn a_guard_binds_both_revisions_of_a_route_that_is_rolling_or_renamed() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    fleet.send("a", "green");
    fleet.until_outcomes("/a", &["blue", "green"]).await;
    fleet.site.apply("guard", [deny("HTTPRoute/a")]);
    fleet.until_outcomes("/a", &["403"]).await;

    let load = Load::spread(fleet.site.http().get("/a"));
    fleet.site.apply(
        "a",
        [route_to("a", "green").replace("\"a\"", "\"renamed\""), deny("HTTPRoute/renamed").replace("office", "second")],
    );
    fleet.site.remove("guard");
    fleet.chancery.until_condition("HTTPRoute/renamed", "Accepted=True").await;
    load.advance(1000).await;
    assert_eq!(load.stop().await.served.len(), 0);
}

#[tokio::test]
async fn undo_without_a_policy_takes_away_no_guard() {
    let fleet = Fleet::start(1, None).await;
    fleet.site.apply("guard", [deny("HTTPRoute/a")]);
    fleet.until_outcomes("/a", &["403"]).await;
    let load = fleet.load("/a");
    let undone = fleet.chancery.ask("rollout undo").await;
    assert!(undone.code == Some(1) && undone.stderr.contains("loosen a guard"), "{undone:?}");
    load.advance(100).await;
    assert_eq!(load.stop().await.served.len(), 0);
}

#[tokio::test]
async fn endpoints_and_certificates_are_live_in_both_revisions() {
    let site = Site::new();
    let listeners = "
        - {name: http, protocol: HTTP, port: 8080}
        - {name: https, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: own}]}}";
    site.apply("certificate", [tls_secret("own", &site.ca.issue(&["old.test"]))]);
    let fleet = Fleet::on(site, 2, None).await;
    fleet.site.apply("gateway", [gateway_with(listeners)]);
    fleet.site.https("old.test").get("/a").until_backend("blue").await;
    fleet.govern(LONG).await;
    // No written route uses `blue` any more.
    fleet.send("a", "green");
    fleet.send("b", "green");
    fleet.until_outcomes("/a", &["blue", "green"]).await;

    let next = ["blue-2", "green-2"].map(|name| fleet.site.backend(name).http());
    fleet.site.expose("blue", [&next[0]]);
    fleet.site.expose("green", [&next[1]]);
    fleet.site.apply("certificate", [tls_secret("own", &fleet.site.ca.issue(&["new.test"]))]);
    fleet.until_outcomes("/a", &["blue-2", "green-2"]).await;
    fleet.chancery.ask("rollout undo").await.success();
    fleet.until_outcomes("/a", &["blue-2"]).await;
    for _ in 0..30 {
        assert_eq!(fleet.site.https("new.test").get("/a").await.outcome(), "blue-2");
    }
}

fn token(target: &str) -> String {
    let provider = json!({"name": "staff", "issuer": "https://staff.test", "jwks": {"inline": jwks([&Key::es256()])}});
    policy("AuthPolicy", "staff", target, &json!({"jwt": {"providers": [provider]}}).to_string())
}

/// The route `a` is deleted with its guard, which goes some seconds later. Returns once both are gone.
async fn delete_with(guard: String, refusal: &str, steps: Option<&str>) -> (Fleet, Load) {
    let site = Site::new();
    site.apply("guard", [guard]);
    let fleet = Fleet::on(site, 2, steps).await;
    fleet.until_outcomes("/a", &[refusal]).await;
    let load = fleet.load("/a");
    fleet.site.remove("a");
    fleet.site.remove("guard");
    e2e::eventually("the guard is gone", async || {
        let objects = fleet.chancery.get("/debug/objects").await;
        anyhow::ensure!(
            objects["objects"].as_array().unwrap().iter().all(|own| own["kind"] != "AuthPolicy"),
            "{objects}"
        );
        Ok(())
    })
    .await;
    (fleet, load)
}

#[tokio::test]
async fn a_route_whose_deletion_is_held_keeps_the_gateway_s_guard_that_was_deleted_with_it() {
    let (fleet, load) = delete_with(deny("Gateway/web"), "403", Some("[{proxies: 1, hold: 5s}]")).await;
    fleet.until_held("HTTPRoute default/a").await;
    assert!(fleet.until_held("AuthPolicy default/office").await.contains("the two go together"));
    assert_eq!(fleet.outcomes("/a").await, ["403"]);
    fleet.chancery.ask("rollout promote authpolicy/office").await.success();
    fleet.until_outcomes("/b", &["blue"]).await;
    assert_eq!((fleet.outcomes("/a").await, load.stop().await.served.len()), (vec!["404".to_owned()], 0));
}

#[tokio::test]
async fn a_deleted_route_does_not_outlast_a_guard_that_cannot_be_kept() {
    let (fleet, load) = delete_with(token("HTTPRoute/a"), "401", Some(LONG)).await;
    fleet.until_outcomes("/a", &["404"]).await;
    assert_eq!(load.stop().await.served.len(), 0);
}

#[tokio::test]
async fn undo_brings_back_no_route_without_its_guard() {
    let case = async |guard, refusal, last| {
        let (fleet, load) = delete_with(guard, refusal, None).await;
        for _ in 0..3 {
            fleet.chancery.ask("rollout undo").await;
        }
        fleet.until_outcomes("/a", &[last]).await;
        assert_eq!(load.stop().await.served.len(), 0);
    };
    tokio::join!(case(deny("HTTPRoute/a"), "403", "403"), case(token("HTTPRoute/a"), "401", "404"));
}

#[tokio::test]
async fn a_tighter_guard_releases_no_edit_that_is_held() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    let _load = fleet.load("/a");
    fleet.send("a", "dead");
    fleet.until_held("HTTPRoute default/a").await;
    for (target, range) in [("Gateway/web", "127.0.0.0/30"), ("HTTPRoute/a", "127.0.0.0/31")] {
        fleet.site.apply("guard", [deny(target).replace("10.0.0.0/8", range)]);
        let outsider = if target == "Gateway/web" { 9 } else { 2 };
        fleet.site.http().source([127, 0, 0, outsider]).get("/a").until_spread(&["403"]).await;
        assert_eq!(fleet.outcomes("/a").await, ["blue"]);
    }
}

#[tokio::test]
async fn a_namespace_that_is_shut_out_goes_at_once() {
    let open = gateway_with("[{name: http, protocol: HTTP, port: 8080, allowedRoutes: {namespaces: {from: All}}}]");
    let fleet = Fleet::start(2, None).await;
    let tenant = attached("HTTPRoute", "tenant/own", "rules: [{matches: [{path: {value: /tenant}}]}]");
    fleet.site.apply("gateway", [open, tenant.clone()]);
    fleet.until_outcomes("/tenant", &["500"]).await;
    fleet.govern(LONG).await;
    fleet.site.apply("gateway", [gateway(), tenant]);
    fleet.until_outcomes("/tenant", &["404"]).await;
}

#[tokio::test]
async fn a_gateway_whose_earlier_certificate_is_gone_changes_everywhere() {
    let fleet = Fleet::start(2, None).await;
    let secured = |name: &str| {
        let listener =
            format!("[{{name: https, protocol: HTTPS, port: 8443, tls: {{certificateRefs: [{{name: {name}}}]}}}}]");
        [gateway_with(&listener), tls_secret(name, &fleet.site.ca.issue(&[&format!("{name}.test")]))]
    };
    fleet.site.apply("gateway", secured("old"));
    fleet.site.https("old.test").get("/a").until_backend("blue").await;
    fleet.govern(LONG).await;
    fleet.site.apply("gateway", secured("new"));
    fleet.chancery.ask("wait gateway/web").await.success();
    fleet.site.https("new.test").get("/a").until_spread(&["blue"]).await;
    assert_eq!(fleet.outcomes_in_history().await[0], "applied");
}

#[tokio::test]
async fn a_guard_that_moves_to_another_gateway_leaves_this_one_in_steps() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    fleet.site.apply("other", [other_gateway()]);
    fleet.site.apply("guard", [deny("HTTPRoute/a")]);
    fleet.until_outcomes("/a", &["403"]).await;
    fleet.site.apply("guard", [deny("Gateway/other")]);
    fleet.until_outcomes("/a", &["403", "blue"]).await;
    let status = fleet.chancery.ask("rollout status --gateway default/web").await.success();
    assert!(status.contains("step 1 of 1: 1 of 2 proxies"), "{status}");
}

#[tokio::test]
async fn a_rolling_rule_does_not_outlast_its_guard() {
    let case = async |first: String, refusal, later: Option<String>| {
        let fleet = Fleet::start(2, Some(LONG)).await;
        let route = |path| route_to("admin", "green").replace("/admin", path);
        fleet.site.apply("admin", [other_gateway(), route("/admin"), first]);
        fleet.until_outcomes("/admin", &[refusal, "404"]).await;
        let load = fleet.load("/admin");
        fleet.site.apply("admin", [other_gateway(), route("/public")].into_iter().chain(later));
        fleet.until_outcomes("/public", &["404", "green"]).await;
        assert_eq!((fleet.outcomes("/admin").await, load.stop().await.served.len()), (vec!["404".to_owned()], 0));
    };
    tokio::join!(
        case(deny("HTTPRoute/admin"), "403", None),
        case(deny("HTTPRoute/admin"), "403", Some(deny("Gateway/other"))),
        case(token("HTTPRoute/admin"), "401", None),
    );
}

#[tokio::test]
async fn a_listener_that_is_removed_does_not_outlast_its_guard() {
    let site = Site::new();
    let both = gateway_with("[{name: http, protocol: HTTP, port: 8080}, {name: inner, protocol: HTTP, port: 8082}]");
    site.apply("inner", [forward("HTTPRoute", "inner", "blue", "parentRefs: [{name: web, sectionName: inner}]")]);
    let fleet = Fleet::on(site, 2, None).await;
    fleet.site.apply("gateway", [both, deny("Gateway/web/inner")]);
    fleet.site.client(8082).get("/inner").until_status(403).await;
    fleet.govern(LONG).await;
    fleet.chancery.ask("wait gateway/web --allow-outages").await.success();

    let load = Load::spread(fleet.site.client(8082).get("/inner"));
    fleet.site.apply("gateway", [gateway(), deny("HTTPRoute/a")]);
    fleet.until_outcomes("/a", &["403"]).await;
    load.advance(200).await;
    assert_eq!(load.stop().await.served.len(), 0);
}

#[tokio::test]
async fn undo_goes_past_an_edit_of_another_gateway_s_guard() {
    let site = Site::new();
    site.apply("other", [other_gateway(), deny("Gateway/other")]);
    let fleet = Fleet::on(site, 1, None).await;
    fleet.send("a", "dead");
    fleet.until_outcomes("/a", &["503"]).await;
    // Edits within two seconds are one change.
    tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
    fleet.site.apply("other", [other_gateway(), deny("Gateway/other").replace("10.0.0.0/8", "10.0.0.0/7")]);
    e2e::eventually("the edit is in the history", async || {
        let history = fleet.chancery.ask("rollout history --gateway default/web").await.success();
        anyhow::ensure!(history.contains("AuthPolicy"), "{history}");
        Ok(())
    })
    .await;
    for object in ["AuthPolicy default/office", "HTTPRoute default/a"] {
        assert!(fleet.chancery.ask("rollout undo --gateway default/web").await.success().contains(object));
    }
    fleet.until_outcomes("/a", &["blue"]).await;
}

#[tokio::test]
async fn a_policy_of_a_backend_that_is_only_failed_over_to_is_staged() {
    let site = Site::new();
    site.apply(
        "failover",
        [policy("BackendPolicy", "blue", "Service/blue", "failover: {backendRefs: [{name: green, port: 80}]}")],
    );
    let fleet = Fleet::on(site, 2, Some(LONG)).await;
    let validation = "validation: {hostname: green.test, wellKnownCACertificates: System}";
    fleet.site.apply("tls", [policy("BackendTLSPolicy", "green", "Service/green", validation)]);
    let is_rolling = |own: &Value| own["objects"]["BackendTLSPolicy default/green"]["state"] == "rolling";
    fleet.chancery.until_rollout("the policy rolls out", is_rolling).await;
}

#[tokio::test]
async fn a_guard_that_moves_to_a_rolling_route_leaves_no_deleted_route_open() {
    let site = Site::new();
    site.apply("old", [route_to("old", "blue"), deny("HTTPRoute/old")]);
    let fleet = Fleet::on(site, 2, Some(LONG)).await;
    fleet.send("new", "green");
    fleet.until_outcomes("/new", &["404", "green"]).await;
    let load = fleet.load("/old");
    fleet.site.apply("old", [deny("HTTPRoute/new")]);
    fleet.until_outcomes("/new", &["403", "404"]).await;
    load.advance(200).await;
    assert_eq!(load.stop().await.served.len(), 0);
}

#[tokio::test]
async fn a_tcp_route_or_listener_that_is_removed_does_not_outlast_its_guard() {
    let both = gateway_with("[{name: http, protocol: HTTP, port: 8080}, {name: tcp, protocol: TCP, port: 8082}]");
    let route = forward("TCPRoute", "tcp", "blue", "parentRefs: [{name: web, sectionName: tcp}]");
    let case = async |later: [&str; 2]| {
        let fleet = Fleet::start(2, None).await;
        let guard = |target| deny(target).replace("10.0.0.0/8", "127.0.0.2/32");
        fleet.site.apply("gateway", [&both, &route, &guard("TCPRoute/tcp")]);
        fleet.site.client(8082).source([127, 0, 0, 2]).get("/").until_backend("blue").await;
        fleet.govern(LONG).await;

        let load = Load::spread(fleet.site.client(8082).get("/"));
        fleet.site.apply("gateway", later.into_iter().chain([&*guard("HTTPRoute/a")]));
        fleet.until_outcomes("/a", &["403"]).await;
        load.advance(200).await;
        assert_eq!(load.stop().await.served.len(), 0);
    };
    let (without, nothing) = (gateway(), "# The route is gone.");
    tokio::join!(case([&without, &route]), case([&both, nothing]));
}

#[tokio::test]
async fn a_guard_tightens_at_once_on_a_route_whose_deletion_is_held() {
    let site = Site::new();
    site.apply("guard", [deny("Gateway/web").replace("10.0.0.0/8", "127.0.0.0/8")]);
    let fleet = Fleet::on(site, 2, Some(LONG)).await;
    ["a", "b"].into_iter().for_each(|name| fleet.site.remove(name));
    fleet.until_chosen().await;
    fleet.chancery.ask("rollout undo").await.success();
    fleet.until_held("HTTPRoute default/a").await;
    fleet.site.apply("guard", [deny("Gateway/web")]);
    fleet.until_outcomes("/a", &["403"]).await;
}

#[tokio::test]
async fn a_held_backend_policy_stays_held_while_its_service_is_gone() {
    let fleet = Fleet::start(1, None).await;
    let validation = "validation: {hostname: blue.test, wellKnownCACertificates: System}";
    fleet.site.apply("tls", [policy("BackendTLSPolicy", "blue", "Service/blue", validation)]);
    fleet.until_outcomes("/a", &["503"]).await;
    fleet.chancery.ask("rollout undo").await.success();
    fleet.site.remove("service-blue");
    fleet.until_outcomes("/a", &["500"]).await;
    fleet.site.expose("blue", [&fleet.servers[0]]);
    fleet.until_outcomes("/a", &["blue"]).await;
}
