//! Envoy sends each request where Gateway API's rules of precedence say.
//!
//! The model is written from the specification, and shares nothing with the translator: it builds no tables, but ranks
//! every match against every request.

use std::cmp::Reverse;

use e2e::manifest::*;
use e2e::{BackendBuilder, Site};
use serde_json::{Value, json};

use super::Dice;

const HOSTNAMES: [&str; 6] = ["*.test", "*.a.test", "a.test", "b.test", "x.a.test", "y.x.a.test"];
const HOSTS: [&str; 8] = ["a.test", "b.test", "c.test", "x.a.test", "z.a.test", "y.x.a.test", "test", "other"];
const PATHS: [&str; 6] = ["/", "/a", "/ab", "/a/b", "/a/b/c", "/b"];
const PAIRS: [(&str, &str); 2] = [("one", "1"), ("two", "2")];

/// The listeners on one port, where the empty hostname stands for none, and their routes.
struct Scene {
    port: u16,
    listeners: Vec<&'static str>,
    routes: Vec<Route>,
}

struct Route {
    name: String,
    year: u16,
    /// One listener, or else all on the port.
    listener: Option<usize>,
    hostnames: Vec<&'static str>,
    rules: Vec<Vec<Match>>,
}

struct Match {
    exact: bool,
    path: &'static str,
    method: Option<&'static str>,
    headers: Vec<(&'static str, &'static str)>,
    query: Vec<(&'static str, &'static str)>,
}

#[derive(Debug)]
struct Call {
    host: &'static str,
    method: &'static str,
    path: String,
    headers: Vec<(&'static str, &'static str)>,
    query: Vec<(&'static str, &'static str)>,
}

#[tokio::test]
async fn envoy_routes_as_the_specification_ranks() {
    let mut dice = Dice::seeded();
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let scenes: Vec<_> = (8000..8016).map(|port| Scene::generate(&mut dice, port)).collect();
    let listeners: Value = scenes.iter().flat_map(Scene::listeners).collect();
    site.apply("gateway", [gateway_with(&listeners.to_string())]);
    site.apply("routes", scenes.iter().flat_map(Scene::manifests));
    let _running = site.start().await;

    let (mut routed, mut unrouted) = (0, 0);
    for scene in &scenes {
        let mut connection = site.client(scene.port).connect().await.unwrap();
        for _ in 0..150 {
            let call = Call::generate(&mut dice);
            let query: Vec<_> = call.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let target = format!("{}?{}", call.path, query.join("&"));
            let request = site.client(scene.port).host(call.host).request(call.method, &target);
            let request = call.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            let reply = connection.send(&request).await.unwrap();
            let expected = scene.rule_for(&call);
            assert_eq!(
                (reply.status, reply.header("x-rule")),
                (if expected.is_some() { 200 } else { 404 }, expected.as_deref()),
                "{call:?} on the listeners {:?} with the routes\n{}",
                scene.listeners,
                scene.manifests().map(|route| yaml(&route).to_string() + "\n").collect::<String>(),
            );
            *(if expected.is_some() { &mut routed } else { &mut unrouted }) += 1;
        }
    }
    assert!(routed > 500 && unrouted > 100, "the inputs are lopsided: {routed} routed, {unrouted} not");
}

/// How closely a hostname fits a host, if it does: by the characters of an exact name, then by those of any.
fn fit(hostname: &str, host: &str) -> Option<(usize, usize)> {
    match hostname.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix).then_some((0, hostname.len())),
        None => (hostname.is_empty() || hostname == host).then_some((hostname.len(), hostname.len())),
    }
}

impl Scene {
    fn rule_for(&self, call: &Call) -> Option<String> {
        let fitting =
            self.listeners.iter().enumerate().filter_map(|(index, name)| Some((fit(name, call.host)?, index)));
        let (_, listener) = fitting.max()?;
        let mut candidates = Vec::new();
        for route in self.routes.iter().filter(|route| route.listener.is_none_or(|own| own == listener)) {
            let hostnames = if route.hostnames.is_empty() { &[""][..] } else { &route.hostnames };
            let Some(host) = hostnames.iter().filter_map(|name| fit(name, call.host)).max() else { continue };
            for (index, rule) in route.rules.iter().enumerate() {
                for it in rule.iter().filter(|it| it.takes(call)) {
                    let rank = (host, it.exact, it.path.len(), it.method.is_some(), it.headers.len(), it.query.len());
                    candidates.push((Reverse(rank), route.year, &route.name, index));
                }
            }
        }
        candidates.into_iter().min().map(|(_, _, name, index)| format!("{name}/{index}"))
    }

    fn generate(dice: &mut Dice, port: u16) -> Self {
        let mut listeners = dice.several(4, |dice| if dice.one_in(2) { "" } else { dice.pick(&HOSTNAMES) });
        listeners.sort();
        listeners.dedup();
        let route = |index| Route {
            name: format!("{}{index}-{port}", dice.pick(&["a", "b", "c"])),
            year: dice.pick(&[2020, 2021]),
            listener: dice.one_in(3).then(|| dice.below(listeners.len())),
            hostnames: dice.some(5, &HOSTNAMES),
            rules: dice.several(3, |dice| dice.several(2, Match::generate)),
        };
        Self { port, routes: (0..10).map(route).collect(), listeners }
    }

    fn listeners(&self) -> impl Iterator<Item = Value> {
        self.listeners.iter().enumerate().map(|(index, hostname)| {
            let hostname = Some(hostname).filter(|name| !name.is_empty());
            json!({"name": format!("l{}-{index}", self.port), "protocol": "HTTP", "port": self.port, "hostname": hostname})
        })
    }

    fn manifests(&self) -> impl Iterator<Item = String> {
        self.routes.iter().map(|route| {
            let rule = |(index, matches): (usize, &Vec<Match>)| {
                let tag = json!({"set": [{"name": "x-rule", "value": format!("{}/{index}", route.name)}]});
                json!({
                    "matches": matches.iter().map(Match::manifest).collect::<Value>(),
                    "filters": [{"type": "ResponseHeaderModifier", "responseHeaderModifier": tag}],
                    "backendRefs": [{"name": "app", "port": 80}],
                })
            };
            let section = route.listener.map(|index| format!("l{}-{index}", self.port));
            let spec = json!({
                "parentRefs": [{"name": "web", "port": self.port, "sectionName": section}],
                "hostnames": route.hostnames,
                "rules": route.rules.iter().enumerate().map(rule).collect::<Value>(),
            });
            created(route.year, document("HTTPRoute", &route.name, json!({"spec": spec})))
        })
    }
}

impl Match {
    fn takes(&self, call: &Call) -> bool {
        let below = format!("{}/", call.path).starts_with(&format!("{}/", self.path.trim_end_matches('/')));
        (if self.exact { self.path == call.path } else { below })
            && self.method.is_none_or(|method| method == call.method)
            && self.headers.iter().all(|header| call.headers.contains(header))
            && self.query.iter().all(|parameter| call.query.contains(parameter))
    }

    fn generate(dice: &mut Dice) -> Self {
        Self {
            exact: dice.one_in(4),
            path: dice.pick(&PATHS),
            method: dice.pick(&[None, None, Some("GET"), Some("PUT")]),
            headers: dice.some(4, &PAIRS),
            query: dice.some(4, &PAIRS),
        }
    }

    fn manifest(&self) -> Value {
        let list = |pairs: &[(&str, &str)]| -> Value {
            pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        };
        let path = json!({"type": if self.exact { "Exact" } else { "PathPrefix" }, "value": self.path});
        json!({"path": path, "method": self.method, "headers": list(&self.headers), "queryParams": list(&self.query)})
    }
}

impl Call {
    fn generate(dice: &mut Dice) -> Self {
        Self {
            host: dice.pick(&HOSTS),
            method: dice.pick(&["GET", "PUT"]),
            path: (dice.pick(&PATHS).to_owned() + dice.pick(&["", "", "/", "/z", "z"])).replace("//", "/"),
            headers: dice.some(2, &PAIRS),
            query: dice.some(2, &PAIRS),
        }
    }
}
