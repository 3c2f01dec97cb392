//! `chancery rollout`, from files.

use super::*;

#[tokio::test]
async fn pause_resume_promote_and_undo_steer_a_rollout() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    let rollout = async |words: &str| fleet.chancery.ask(&format!("rollout {words}")).await;
    rollout("pause").await.success();
    fleet.send("a", "green");
    fleet
        .chancery
        .until_rollout("the edit waits", |own| own["objects"]["HTTPRoute default/a"]["state"] == "queued")
        .await;
    let waited = fleet.chancery.ask("wait httproute/a --timeout 3s").await;
    assert!(waited.code == Some(1) && waited.stderr.contains("paused"), "{waited:?}");
    assert_eq!(fleet.outcomes("/a").await, ["blue"]);

    rollout("resume").await.success();
    fleet.until_outcomes("/a", &["blue", "green"]).await;
    let status = rollout("status").await.success();
    for part in
        ["step 1 of 1: 1 of 2 proxies", &fleet.proxies[fleet.until_chosen().await].node_id, "HTTPRoute default/a"]
    {
        assert!(status.contains(part), "{status}");
    }
    // An edit that came after the rollout began is not promoted with it.
    rollout("pause").await.success();
    fleet.send("a", "dead");
    fleet.chancery.until_rollout("the edit waits", |own| own["summary"].to_string().contains("1 queued")).await;
    rollout("promote").await.success();
    fleet.until_outcomes("/a", &["green"]).await;
    fleet.send("a", "green");
    fleet.chancery.ask("wait httproute/a").await.success();
    rollout("resume").await.success();

    rollout("undo").await.success();
    fleet.until_outcomes("/a", &["blue"]).await;
    assert_eq!(rollout("status").await.code, Some(1));
    assert!(rollout("promote httproute/b").await.stderr.contains("has no change that waits"));
    rollout("promote httproute/a").await.success();
    fleet.until_outcomes("/a", &["green"]).await;
    let history = rollout("history").await.success();
    let outcomes: Vec<_> = history.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
    assert_eq!(outcomes, ["OUTCOME", "promoted", "undone", "promoted"]);

    let debug = e2e::Client::new(fleet.chancery.debug);
    debug.request("POST", "/debug/rollouts").body(r#"{"verb": "undo"}"#).await.assert_status(405);
}

#[tokio::test]
async fn undo_works_without_a_policy_and_outlasts_a_restart() {
    let mut fleet = Fleet::start(2, None).await;
    fleet.send("a", "dead");
    fleet.until_outcomes("/a", &["503"]).await;
    assert!(fleet.chancery.ask("rollout undo").await.success().contains("HTTPRoute default/a"));
    fleet.until_outcomes("/a", &["blue"]).await;

    let load = fleet.load("/a");
    fleet.chancery.restart().await;
    fleet.send("b", "green");
    fleet.until_outcomes("/b", &["green"]).await;
    fleet.send("a", "green");
    fleet.until_outcomes("/a", &["green"]).await;
    load.stop().await.assert_no_failure();
}

#[tokio::test]
async fn undo_does_not_go_back_to_a_backend_that_is_gone() {
    let fleet = Fleet::start(1, None).await;
    fleet.send("a", "green");
    fleet.until_outcomes("/a", &["green"]).await;
    fleet.site.remove("service-blue");
    fleet.until_outcomes("/b", &["500"]).await;
    let undone = fleet.chancery.ask("rollout undo").await;
    assert!(undone.code == Some(1) && undone.stderr.contains("break it"), "{undone:?}");
    assert_eq!(fleet.outcomes("/a").await, ["green"]);
}

#[tokio::test]
async fn a_rollout_queues_no_edit_of_another_gateway() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    fleet.send("a", "green");
    fleet.until_chosen().await;
    let other = [
        other_gateway(),
        object("HTTPRoute", "other", "{parentRefs: [{name: other}], rules: [{backendRefs: [{name: blue, port: 80}]}]}"),
        policy("TrafficPolicy", "other", "HTTPRoute/other", "timeouts: {idle: 30s}"),
    ];
    fleet.site.apply("other", &other);
    fleet.site.apply("own", [policy("TrafficPolicy", "own", "HTTPRoute/b", "timeouts: {idle: 30s}")]);
    let _proxy = fleet.site.envoy(&fleet.chancery, "default/other").start().await;

    fleet.chancery.ask("wait gateway/other httproute/other trafficpolicy/other --timeout 50s").await.success();
    let own = fleet.chancery.ask("wait trafficpolicy/own --timeout 5s").await;
    assert!(own.code == Some(1) && own.stderr.contains("not on all proxies of default/web"), "{own:?}");

    fleet.site.apply("other", &other[..2]);
    fleet.chancery.ask("wait trafficpolicy/other --deleted --timeout 50s").await.success();
    let status = fleet.chancery.ask("rollout status --gateway default/web").await.success();
    assert!(status.contains("; 1 queued") && !status.contains("other"), "{status}");
}
