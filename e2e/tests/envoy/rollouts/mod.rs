//! RolloutPolicy, with several Envoys that share a port.

mod commands;
mod continuity;
mod evidence;
mod guards;

use e2e::manifest::*;
use e2e::{Backend, BackendBuilder, Chancery, Envoy, Load, Site};
use futures::future::join_all;
use serde_json::{Value, json};

/// No step ends by itself within a test.
const LONG: &str = "[{proxies: 1, hold: 10m}]";
const BRIEF: &str = "[{proxies: 1, hold: 1s}]";

/// A second Gateway beside `web`.
fn other_gateway() -> String {
    object("Gateway", "other", "{gatewayClassName: chancery, listeners: [{name: http, protocol: HTTP, port: 8081}]}")
}

/// The routes `a` and `b` go to the Service `blue`. There is also `green`, and `dead`, on whose port nothing listens.
struct Fleet {
    chancery: Chancery,
    proxies: Vec<Envoy>,
    servers: [Backend; 3],
    site: Site,
}

impl Fleet {
    async fn start(size: usize, steps: Option<&str>) -> Self {
        Self::on(Site::new(), size, steps).await
    }

    async fn on(site: Site, size: usize, steps: Option<&str>) -> Self {
        let mut servers = site.services(["blue", "green", "dead"], BackendBuilder::http);
        servers[2].stop().await;
        site.apply("gateway", steps.map(rollout_policy).into_iter().chain([gateway()]));
        ["a", "b"].into_iter().for_each(|name| site.apply(name, [route_to(name, "blue")]));
        let chancery = site.chancery().start().await;
        let proxies = join_all((0..size).map(|n| site.envoy(&chancery, GATEWAY).sotw(n % 2 == 1).start())).await;
        Self { chancery, proxies, servers, site }
    }

    async fn govern(&self, steps: &str) {
        self.site.apply("policy", [rollout_policy(steps)]);
        self.chancery.until_rollout("the policy applies", |own| own["policy"].is_string()).await;
    }

    fn send(&self, route: &str, service: &str) {
        self.site.apply(route, [route_to(route, service)]);
    }

    fn load(&self, path: &str) -> Load {
        Load::spread(self.site.http().get(path))
    }

    /// Waits until new connections have exactly these outcomes, given in alphabetical order.
    async fn until_outcomes(&self, path: &str, expected: &[&str]) {
        e2e::eventually(&format!("{path} has the outcomes {expected:?}"), async || {
            let seen = self.outcomes(path).await;
            anyhow::ensure!(seen == expected, "{seen:?}");
            Ok(())
        })
        .await
    }

    async fn outcomes(&self, path: &str) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        for _ in 0..80 {
            seen.insert(self.site.http().get(path).await.outcome());
        }
        seen.into_iter().collect()
    }

    /// Returns why.
    async fn until_held(&self, object: &str) -> String {
        let is_held = |own: &Value| own["objects"][object]["state"] == "held";
        let rollout = self.chancery.until_rollout(&format!("{object} is held"), is_held).await;
        rollout["objects"][object]["reason"].as_str().unwrap().to_owned()
    }

    /// Waits until a proxy is chosen, and returns its index.
    async fn until_chosen(&self) -> usize {
        let chosen = |own: &Value| self.proxies.iter().position(|proxy| own["proxies"][&proxy.node_id] == true);
        chosen(&self.chancery.until_rollout("a proxy is chosen", |own| chosen(own).is_some()).await).unwrap()
    }

    /// The newest first.
    async fn outcomes_in_history(&self) -> Vec<Value> {
        let history = self.chancery.get("/debug/rollouts").await["rollouts"][0]["history"].take();
        history.as_array().unwrap().iter().map(|event| event["outcome"].clone()).collect()
    }
}
