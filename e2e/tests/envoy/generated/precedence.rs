//! Envoy sends each request where Gateway API's rules of precedence say.
//!
//! The model is written from the specification, and shares nothing with the translator: it builds no tables, but ranks
//! every match against every request. Where the specification is silent, a GRPCRoute outranks an HTTPRoute.

use std::cmp::Reverse;

use e2e::manifest::*;
use e2e::{BackendBuilder, Site};
use serde_json::{Value, json};

use super::Dice;

const HOSTNAMES: [&str; 6] = ["*.test", "*.a.test", "a.test", "b.test", "x.a.test", "y.x.a.test"];
const HOSTS: [&str; 8] = ["a.test", "b.test", "c.test", "x.a.test", "z.a.test", "y.x.a.test", "test", "other"];
const PATHS: [&str; 6] = ["/", "/a", "/ab", "/a/b", "/a/b/c", "/b"];
const SERVICES: [&str; 2] = ["a", "ab"];
const METHODS: [&str; 2] = ["b", "z"];
const PAIRS: [(&str, &str); 2] = [("one", "1"), ("two", "2")];
const GRPC: (&str, &str) = ("content-type", "application/grpc");

/// The listeners on one port, where the empty hostname stands for none, and their routes.
struct Scene {
    port: u16,
    listeners: Vec<&'static str>,
    routes: Vec<Route>,
}

struct Route {
    name: String,
    grpc: bool,
    year: u16,
    /// One listener, or else all on the port.
    listener: Option<usize>,
    hostnames: Vec<&'static str>,
    rules: Vec<Vec<Match>>,
}

type Pairs = Vec<(&'static str, &'static str)>;

enum Match {
    Http { exact: bool, path: &'static str, method: Option<&'static str>, headers: Pairs, query: Pairs },
    Grpc { service: Option<&'static str>, method: Option<&'static str>, headers: Pairs },
}

#[derive(Debug)]
struct Call {
    host: &'static str,
    method: &'static str,
    path: String,
    headers: Pairs,
    query: Pairs,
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
            let no_route = if call.headers.contains(&GRPC) { "grpc 12" } else { "404" };
            assert_eq!(
                (&*reply.outcome(), reply.header("x-rule")),
                (if expected.is_some() { "app" } else { no_route }, expected.as_deref()),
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
                for rank in rule.iter().filter_map(|it| it.rank(call)) {
                    candidates.push((Reverse((host, route.grpc, rank)), route.year, &route.name, index));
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
            grpc: index >= 10,
            year: dice.pick(&[2020, 2021]),
            listener: dice.one_in(3).then(|| dice.below(listeners.len())),
            hostnames: dice.some(5, &HOSTNAMES),
            rules: dice.several(3, |dice| dice.several(2, |dice| Match::generate(dice, index >= 10))),
        };
        Self { port, routes: (0..14).map(route).collect(), listeners }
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
            let kind = if route.grpc { "GRPCRoute" } else { "HTTPRoute" };
            created(route.year, document(kind, &route.name, json!({"spec": spec})))
        })
    }
}

impl Match {
    /// How specific it is, if it takes the call.
    fn rank(&self, call: &Call) -> Option<Vec<usize>> {
        let holds = |sent: &Pairs, wanted: &Pairs| wanted.iter().all(|pair| sent.contains(pair));
        match self {
            Self::Http { exact, path, method, headers, query } => {
                let below = format!("{}/", call.path).starts_with(&format!("{}/", path.trim_end_matches('/')));
                let takes = (if *exact { *path == call.path } else { below })
                    && method.is_none_or(|method| method == call.method)
                    && holds(&call.headers, headers)
                    && holds(&call.query, query);
                takes.then(|| vec![usize::from(*exact), path.len(), method.iter().len(), headers.len(), query.len()])
            }
            Self::Grpc { service, method, headers } => {
                let (called_service, called_method) = call.path[1..].split_once('/')?;
                let takes = call.headers.contains(&GRPC)
                    && service.is_none_or(|service| service == called_service)
                    && method.is_none_or(|method| method == called_method)
                    && holds(&call.headers, headers);
                takes.then(|| vec![service.map_or(0, str::len), method.map_or(0, str::len), headers.len()])
            }
        }
    }

    fn generate(dice: &mut Dice, grpc: bool) -> Self {
        let headers = dice.some(4, &PAIRS);
        if grpc {
            let [service, method] = [SERVICES, METHODS].map(|names| dice.one_in(2).then(|| dice.pick(&names)));
            return Self::Grpc { service, method, headers };
        }
        let method = dice.pick(&[None, None, Some("GET"), Some("POST")]);
        Self::Http { exact: dice.one_in(4), path: dice.pick(&PATHS), method, headers, query: dice.some(4, &PAIRS) }
    }

    fn manifest(&self) -> Value {
        let list = |pairs: &Pairs| -> Value {
            pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        };
        match self {
            Self::Http { exact, path, method, headers, query } => {
                let path = json!({"type": if *exact { "Exact" } else { "PathPrefix" }, "value": path});
                json!({"path": path, "method": method, "headers": list(headers), "queryParams": list(query)})
            }
            Self::Grpc { service, method, headers } => {
                let method = service.or(*method).map(|_| json!({"service": service, "method": method}));
                json!({"method": method, "headers": list(headers)})
            }
        }
    }
}

impl Call {
    fn generate(dice: &mut Dice) -> Self {
        let (host, headers) = (dice.pick(&HOSTS), dice.some(2, &PAIRS));
        if dice.one_in(4) {
            let path = format!("/{}/{}", dice.pick(&SERVICES), dice.pick(&METHODS));
            return Self { host, method: "POST", path, headers: [headers, vec![GRPC]].concat(), query: Vec::new() };
        }
        let path = (dice.pick(&PATHS).to_owned() + dice.pick(&["", "", "/", "/z", "z"])).replace("//", "/");
        Self { host, method: dice.pick(&["GET", "POST"]), path, headers, query: dice.some(2, &PAIRS) }
    }
}
