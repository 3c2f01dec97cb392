//! `rateLimit`, with Envoy's ratelimit service and Valkey.

use std::process::Command;

use e2e::guide::{commands, page};
use e2e::manifest::*;
use e2e::{BackendBuilder, Client, Process, Site, assert_outcomes};

use super::tool;

#[tokio::test]
async fn two_proxies_share_one_allowance_and_pass_requests_without_the_store() {
    let site = Site::new();
    let _app = site.services(["app"], BackendBuilder::http);
    let limit = |name: &str, requests: u32, closed: bool| {
        let by = "[{type: Header, name: x-user}]";
        let spec = format!(
            "rateLimit: {{limits: [{{requests: {requests}, per: 24h, by: {by}}}], failClosed: {closed}, timeout: 10s}}"
        );
        site.apply(name, [route_to(name, "app"), policy("TrafficPolicy", name, &format!("HTTPRoute/{name}"), &spec)]);
    };
    site.apply("gateway", [gateway()]);
    limit("open", 5, false);
    limit("strict", 5, true);
    let [store, service, http, debug] = [(); 4].map(|()| site.free_address());
    let chancery = site.chancery().flags(&["--rate-limit-service", &service.to_string()]).start().await;

    let mut command = Command::new(tool("valkey/bin/valkey-server"));
    command.args(["--save", "", "--bind", &store.ip().to_string(), "--port", &store.port().to_string()]);
    let mut valkey = Process::spawn(&mut command, &site.path("valkey"));
    valkey.wait_until("Valkey listens", async || Client::new(store).stream().await).await;
    let mut command = Command::new(tool("ratelimit/service_cmd"));
    for (prefix, address) in [("GRPC_", service), ("", http), ("DEBUG_", debug)] {
        command
            .env(format!("{prefix}HOST"), address.ip().to_string())
            .env(format!("{prefix}PORT"), address.port().to_string());
    }
    let written = commands(&page("docs/traffic.md")).into_iter().find(|own| own.ends_with(" ratelimit")).unwrap();
    let written = written.replace("127.0.0.1:6379", &store.to_string());
    let written = written.replace("127.0.0.1:18002", &chancery.metrics.to_string());
    command.envs(written.split(' ').filter_map(|word| word.split_once('=')));
    let _service = Process::spawn(&mut command, &site.path("ratelimit"));
    let configured = Client::new(debug).get("/rlconfig");
    configured.until("has the limit", |reply| reply.text().contains("requests_per_unit=5")).await;
    let proxies = [site.envoy(&chancery, GATEWAY).start().await, site.envoy(&chancery, GATEWAY).start().await];

    let get = |path, user: &str| site.http().get(path).header("x-user", user);
    let mut statuses = Vec::new();
    for _ in 0..40 {
        statuses.push(get("/open", "ada").await.status);
    }
    assert_eq!(statuses, [vec![200; 5], vec![429; 35]].concat());
    for proxy in &proxies {
        assert!(proxy.stat("downstream_rq_4xx").await > 0);
    }
    assert_outcomes([(get("/open", "bob"), "app"), (get("/strict", "ada"), "app")]).await;

    limit("open", 1000, false);
    configured.until("has the new limit", |reply| reply.text().contains("requests_per_unit=1000")).await;
    get("/open", "ada").until_spread(&["app"]).await;

    valkey.kill().await;
    assert_outcomes([(get("/open", "eve"), "app"), (get("/strict", "eve"), "503")]).await;
}
