//! A rollout over the proxies of two replicas, under the chart's RBAC.

use std::time::Instant;

use e2e::manifest::*;
use e2e::{Chancery, Load};
use serde_json::Value;

use crate::harness::until;
use crate::standalone::{NODE, Relay, Standalone};

async fn until_summary(chancery: &Chancery, summary: &str) -> Value {
    chancery.until_rollout(summary, |own| own["summary"] == summary).await
}

#[tokio::test]
async fn a_bad_change_is_taken_back_over_two_replicas_and_a_new_leader_goes_on() {
    let cluster = Standalone::new().await;
    let (site, api) = (&cluster.site, &cluster.api);
    let relay = Relay::start(site, api).await;
    let mut servers = ["blue", "green", "dead"].map(|name| site.backend(name).shared(NODE).http());
    servers[2].stop().await;
    api.apply(servers.iter().flat_map(|server| [service(server.name()), slice(server.name(), server)])).await;
    api.apply([gateway(), route_to("a", "blue"), route_to("b", "blue"), rollout_policy("[{proxies: 1, hold: 10m}]")])
        .await;
    let mut leader = cluster.chancery().start().await;
    api.until("HTTPRoute", "a", |route| route["status"].is_object()).await;
    let follower = cluster.replica("second", &relay).start().await;
    // The first proxy is the one to be chosen, so the evidence has to pass from one replica to the other.
    let service = e2e::Relay::start(site.free_address(), leader.xds).await;
    let mut proxies = Vec::new();
    for xds in [follower.xds, follower.xds, service.address, service.address] {
        proxies.push(cluster.proxy(xds).await.start().await);
    }
    api.until("RolloutPolicy", "web", |policy| policy["status"].to_string().contains("4 of 4 proxies")).await;

    let load = Load::spread(site.http().get("/a"));
    load.advance(100).await;
    let began = Instant::now();
    api.apply([route_to("a", "dead")]).await;
    until_summary(&follower, "4 of 4 proxies get the stable revision; 1 held").await;
    println!("the chosen proxy's replica had taken it back {:.1?} after the edit", began.elapsed());
    api.until("HTTPRoute", "a", |route| route["status"].to_string().contains("TakenBack")).await;
    let is_told =
        |event: &Value| event["reason"] == "TakenBack" && event.to_string().contains("requests on the proxies");
    until("an event has the figures", async || api.list("Event").await, |events| events.iter().any(is_told)).await;
    assert!(!load.stop().await.failures.is_empty());

    let (load, other) = (Load::spread(site.http().get("/a")), Load::spread(site.http().get("/b")));
    api.apply([route_to("b", "green")]).await;
    let rolling = "step 1 of 1: 1 of 4 proxies get the change; 1 held";
    until_summary(&follower, rolling).await;
    service.steer(follower.xds);
    leader.process.kill().await;
    api.apply([route_to("c", "blue")]).await;
    api.until("HTTPRoute", "c", |route| route["status"].is_object()).await;
    until_summary(&follower, "step 1 of 1: 1 of 4 proxies get the change; 1 queued; 1 held").await;
    for (index, proxy) in proxies.iter().enumerate() {
        assert!(proxy.answers(2).await > 0);
        assert_eq!(proxy.answers(5).await > 0, index == 0);
        assert_eq!(proxy.stat(r"^cluster\..*green.*\.upstream_rq_total$").await > 0, index == 0);
    }

    let command = r#"{"id": "1", "verb": "promote"}"#;
    api.edit("Gateway", "web", |web| web["metadata"]["annotations"]["chancery.dev/rollout-command"] = command.into())
        .await;
    follower.until_rollout("it is promoted", |own| own["history"][0]["outcome"] == "promoted").await;
    load.stop().await.assert_no_failure();
    other.stop().await.assert_no_failure();
}
