//! Proxies and servers that come and go in mid-rollout.

use super::*;

#[tokio::test]
async fn a_restart_and_a_new_proxy_spread_no_candidate_and_forget_no_verdict() {
    let mut fleet = Fleet::start(2, Some(LONG)).await;
    let load = fleet.load("/a");
    fleet.send("a", "dead");
    fleet.until_held("HTTPRoute default/a").await;
    fleet.until_outcomes("/a", &["blue"]).await;
    drop(load);
    let load = fleet.load("/a");
    fleet.send("b", "green");
    let chosen = fleet.until_chosen().await;
    fleet.until_outcomes("/b", &["blue", "green"]).await;
    let other = fleet.load("/b");

    fleet.chancery.restart().await;
    fleet.proxies.push(fleet.site.envoy(&fleet.chancery, GATEWAY).start().await);
    let summary = "step 1 of 1: 1 of 3 proxies get the change; 1 held";
    fleet.chancery.until_rollout(summary, |own| own["summary"] == summary).await;
    assert_eq!(fleet.until_chosen().await, chosen);
    other.advance(200).await;
    for (index, proxy) in fleet.proxies.iter().enumerate() {
        assert_eq!(proxy.stat(r"^cluster\..*green.*\.upstream_rq_total$").await > 0, index == chosen);
    }
    load.stop().await.assert_no_failure();
    other.stop().await.assert_no_failure();
}

#[tokio::test]
async fn an_edit_made_while_the_server_is_down_is_rolled_out_too() {
    let mut fleet = Fleet::start(2, Some(LONG)).await;
    fleet.chancery.until_saved("RolloutPolicy").await;
    fleet.chancery.process.terminate().await;
    fleet.send("a", "green");
    fleet.chancery.restart().await;
    let summary = "step 1 of 1: 1 of 2 proxies get the change";
    fleet.chancery.until_rollout(summary, |own| own["summary"] == summary).await;
    fleet.until_outcomes("/a", &["blue", "green"]).await;
}

#[tokio::test]
async fn a_policy_that_comes_or_goes_fails_no_request_and_its_end_frees_what_waited() {
    let fleet = Fleet::start(2, None).await;
    let load = fleet.load("/a");
    fleet.site.apply("policy", [rollout_policy(LONG)]);
    fleet.chancery.until_condition("RolloutPolicy/web", "chancery.dev/RolledOut=True").await;
    fleet.send("a", "green");
    fleet.until_outcomes("/a", &["blue", "green"]).await;
    fleet.site.remove("policy");
    fleet.until_outcomes("/a", &["green"]).await;
    load.stop().await.assert_no_failure();
}
