//! What does not wait for a rollout.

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
    fleet.site.apply("policy", [rollout_policy(LONG)]);
    fleet.chancery.until_rollout("the policy applies", |own| own["policy"].is_string()).await;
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
