//! Every replica serves, and one writes.

use std::sync::atomic::{AtomicUsize, Ordering};

use e2e::Client;
use e2e::manifest::*;
use serde_json::Value;

use crate::standalone::{Call, Fault, Relay, Standalone, served};

#[tokio::test]
async fn replicas_serve_the_same_and_only_the_leader_writes() {
    let cluster = Standalone::new().await;
    let (api, relay) = (&cluster.api, Relay::start(&cluster.site, &cluster.api).await);
    let has_status = |route: &Value| route["status"]["parents"][0].is_object();
    api.apply([gateway(), service("blue"), route_to("a", "blue")]).await;
    let leader = cluster.chancery().start().await;
    api.until("HTTPRoute", "a", has_status).await;
    let mut follower = cluster.replica("second", &relay).start().await;
    api.apply([route_to("b", "blue")]).await;
    api.until("HTTPRoute", "b", has_status).await;
    let latest = served(&leader).await;
    Client::new(follower.debug)
        .get("/debug/snapshots")
        .until("is the same", |now| now.json()["gateways"] == latest)
        .await;
    assert_eq!(relay.writes().len(), 0);

    // A leader that can reach everything but its Lease must have stopped by the time that another starts.
    cluster.relay.inject(|call| call.uri.contains("/leases").then_some(Fault::Refuse(500)));
    relay.until_calls(1, |call| call.method == "PUT").await;
    let written = cluster.relay.writes().len();
    api.apply([route_to("c", "blue")]).await;
    api.until("HTTPRoute", "c", has_status).await;
    assert_eq!(cluster.relay.writes().len(), written);

    // A release may collide with the last renewal. Of two conflicts, at most one goes to a renewal.
    let puts = AtomicUsize::new(0);
    relay.inject(move |call| {
        let writes_lease = call.method == "PUT" && call.uri.contains("/leases");
        (writes_lease && puts.fetch_add(1, Ordering::Relaxed) < 2).then_some(Fault::Refuse(409))
    });
    assert!(follower.process.terminate().await.success());
    api.apply([route_to("d", "blue")]).await;
    assert_eq!(api.get("Lease", "chancery-system/chancery").await["spec"].get("holderIdentity"), None);
    cluster.relay.heal();
    api.until("HTTPRoute", "d", has_status).await;
}

#[tokio::test]
async fn a_proxy_leaves_a_replica_that_cannot_check_its_token() {
    let cluster = Standalone::new().await;
    let relay = Relay::start(&cluster.site, &cluster.api).await;
    cluster.api.apply([gateway()]).await;
    let healthy = cluster.chancery().start().await;
    let cut_off = cluster.replica("second", &relay).start().await;
    let is_review = |call: &Call| call.uri.contains("/tokenreviews");
    relay.inject(move |call| is_review(call).then_some(Fault::Refuse(401)));

    let service = e2e::Relay::start(cluster.site.free_address(), cut_off.xds).await;
    let mut envoy = cluster.proxy(service.address).await.spawn().await;
    relay.until_calls(2, is_review).await;
    envoy.admin.get("/ready").await.assert_status(503);
    service.steer(healthy.xds);
    envoy.ready().await;
}
