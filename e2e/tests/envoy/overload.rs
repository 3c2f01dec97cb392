//! A proxy at its limits turns clients away, and still answers its operator.

use anyhow::Context;
use e2e::{BackendBuilder, Site, eventually, manifest::*};

#[tokio::test]
async fn connections_past_the_cap_are_closed() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    site.apply("app", [gateway(), route_to("app", "app")]);
    let chancery = site.chancery().start().await;
    let envoy = site.envoy(&chancery, GATEWAY).bootstrap_flags(&["--max-connections", "3"]).start().await;
    let (request, mut open) = (site.http().get("/app"), Vec::new());
    while open.len() < 3 {
        let served = async || {
            let mut connection = site.http().connect().await?;
            connection.send(&request).await?.with_status(200).and(Ok(connection))
        };
        open.push(eventually("there is room", served).await);
    }
    request.send().await.unwrap_err();
    // Envoy counts a connection after it has closed it.
    let is_counted = async || {
        anyhow::ensure!(envoy.stat("downstream_global_cx_overflow$").await > 0);
        Ok(())
    };
    eventually("the refusal is counted", is_counted).await;
    open.pop();
    request.until_backend("app").await;
}

#[tokio::test]
async fn a_proxy_at_its_memory_limit_refuses_clients() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    site.apply("app", [gateway(), route_to("app", "app")]);
    let chancery = site.chancery().start().await;
    let limited = || site.envoy(&chancery, GATEWAY).bootstrap_flags(&["--max-memory", "1000M"]);
    let roomy = limited().start().await;
    site.http().get("/app").until_backend("app").await;
    drop(roomy);

    let (builder, heap) = (limited(), "max_heap_size_bytes: 800000000");
    let bootstrap = builder.bootstrap().await;
    assert!(bootstrap.contains(heap), "{bootstrap}");
    let mut full = builder.spawn_with(&bootstrap.replace(heap, "max_heap_size_bytes: 1000000")).await;
    full.ready().await;
    full.until_stat("stop_accepting_requests.active$", 1).await;
    eventually("connections are shed", async || site.http().get("/app").send().await.err().context("it answers")).await;
    assert!(full.stat("downstream_cx_overload_reject$").await > 0);
}
