//! The routes that put a question to the translator: `/debug/explain` and `/debug/graph`.
//!
//! Changes wait while it answers, so a question about all routes is put a few routes at a time.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::json;

use super::{Server, aside, not_ready, refuse};
use crate::{
    api::{Key, Kind, Report, Transport},
    engine::Engine,
    explain::{self, Request},
    model::{Action, Target, Upstream},
    resolve::{Candidate, Listener, Resolver},
};

const ROUTES_AT_A_TIME: usize = 128;

/// That no Gateway listens there is an answer too, so it has the status 200.
pub async fn explain(State(server): State<Server>, Query(pairs): Query<Vec<(String, String)>>) -> Response {
    let all = |name| pairs.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.clone());
    let one = |name| all(name).next().filter(|value| !value.is_empty());
    let (method, url) = (one("method").unwrap_or("GET".into()), one("url").unwrap_or_default());
    let request = match Request::new(&method, &url, &all("header").collect::<Vec<_>>()) {
        Ok(request) => request,
        Err(error) => return refuse(StatusCode::BAD_REQUEST, &error.to_string()),
    };
    let (files, gateway) = (server.files.as_ref().map(|files| files.view()), one("gateway"));
    let host = request.host.clone();
    let is_stray = move |db: &Resolver, key: &Key| explain::may_be_stray(db, key, &host).then(|| key.clone());
    let Some(strays) = each_route(&server.engine, is_stray).await else { return not_ready() };
    let ask = move |db: &Resolver| explain::explain(db, files.as_ref(), gateway.as_deref(), &request, &strays);
    match server.engine.ask(ask).await {
        Some(Ok(explanations)) => server.dated(json!({"explanations": explanations})),
        Some(Err(error)) => server.dated(json!({"explanations": [], "error": error.to_string()})),
        None => not_ready(),
    }
}

pub async fn graph(State(server): State<Server>) -> Response {
    let Some(routes) = each_route(&server.engine, RouteNode::of).await else { return not_ready() };
    let Some(mut graph) = server.engine.ask(Graph::of_listeners).await else { return not_ready() };
    aside(move || {
        graph.backends = routes.iter().flat_map(|route| route.endpoints.iter().cloned()).collect();
        graph.routes = routes;
        Json(graph).into_response()
    })
    .await
}

/// The answers for all routes, in order. They may be about different snapshots.
pub async fn each_route<T: Send + 'static>(
    engine: &Engine,
    question: impl Fn(&Resolver, &Key) -> Option<T> + Clone + Send + 'static,
) -> Option<Vec<T>> {
    engine.flush().await;
    let reports = engine.reports.clone();
    let keys = tokio::task::spawn_blocking(move || {
        let routes = reports.iter().filter(|entry| entry.key().kind.is_route());
        let mut keys: Vec<Key> = routes.map(|entry| entry.key().clone()).collect();
        keys.sort();
        keys
    });
    let mut answers = Vec::new();
    for keys in keys.await.ok()?.chunks(ROUTES_AT_A_TIME) {
        let (keys, question) = (keys.to_vec(), question.clone());
        answers
            .extend(engine.ask(move |db| keys.iter().filter_map(|key| question(db, key)).collect::<Vec<_>>()).await?);
    }
    Some(answers)
}

/// What leads to what. Objects are named as they print.
#[derive(Serialize)]
struct Graph {
    listeners: Vec<ListenerNode>,
    routes: Vec<RouteNode>,
    /// How many endpoints each has.
    backends: BTreeMap<String, usize>,
    /// Of Gateways and ListenerSets.
    parents: BTreeMap<String, Option<Arc<Report>>>,
}

#[derive(Serialize)]
struct ListenerNode {
    id: String,
    gateway: String,
    parent: String,
    name: Arc<str>,
    protocol: &'static str,
    port: u16,
    hostname: String,
}

#[derive(Serialize)]
struct RouteNode {
    id: String,
    hostnames: Vec<String>,
    matches: Vec<String>,
    listeners: Vec<String>,
    backends: Vec<String>,
    report: Option<Arc<Report>>,
    #[serde(skip)]
    endpoints: Vec<(String, usize)>,
}

impl Graph {
    fn of_listeners(db: &Resolver) -> Self {
        let listeners = db.all_listeners();
        let parent = |key: &Key| (key.to_string(), db.reports.get(key));
        let parents = listeners.iter().map(|(_, listener)| parent(&listener.owner)).collect();
        let listeners = listeners.iter().map(|(gateway, own)| ListenerNode {
            id: id(own),
            gateway: format!("Gateway {gateway}"),
            parent: own.owner.to_string(),
            name: own.name.clone(),
            protocol: own.protocol_name(),
            port: own.port.number,
            hostname: own.hostname.to_string(),
        });
        Self { listeners: listeners.collect(), routes: Vec::new(), backends: BTreeMap::new(), parents }
    }
}

impl RouteNode {
    fn of(db: &Resolver, key: &Key) -> Option<Self> {
        let route = db.route(key)?;
        let transport = if key.kind == Kind::UdpRoute { Transport::Udp } else { Transport::Tcp };
        let mut endpoints: Vec<(String, usize)> = Vec::new();
        for upstream in upstreams(&route) {
            let (Upstream::Backend { backend, .. }, name) = (&upstream, upstream.to_string()) else { continue };
            if endpoints.iter().all(|(known, _)| *known != name) {
                endpoints.push((name, db.endpoint_count(backend, transport)));
            }
        }
        let matches = route.rules.requests.iter().flat_map(|rule| &rule.matches);
        Some(Self {
            id: key.to_string(),
            hostnames: route.hostnames.iter().map(ToString::to_string).collect(),
            matches: matches.map(|(own, _)| own.to_string()).collect(),
            listeners: route.listeners.iter().map(|(_, listener)| id(listener)).collect(),
            backends: endpoints.iter().map(|(name, _)| name.clone()).collect(),
            report: db.reports.get(key),
            endpoints,
        })
    }
}

fn id(listener: &Listener) -> String {
    format!("{} {}", listener.owner, listener.name)
}

fn upstreams(route: &Candidate) -> Vec<Upstream> {
    let mut upstreams = Vec::from_iter(route.rules.streams.iter().filter_map(|(_, own)| Some(own.as_ref()?.plain())));
    for rule in &route.rules.requests {
        let Action::Forward(backends) = &rule.model.action else { continue };
        upstreams.extend(backends.iter().filter_map(|backend| match &backend.target {
            Target::Upstream(upstream) => Some(upstream.clone()),
            Target::Redirect(_) | Target::Invalid => None,
        }));
    }
    upstreams
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{Change, Name, Object},
        engine::Source,
        translate::ControllerSettings,
    };

    struct Idle;

    impl Source for Idle {}

    #[tokio::test]
    async fn a_change_is_served_while_all_routes_are_asked_about() {
        let (controller_name, bind_address) = ("a.test/b".into(), [127, 0, 0, 1].into());
        let settings = ControllerSettings {
            controller_name,
            bind_address,
            is_ipv6_only: false,
            reserved_ports: Vec::new(),
            tenants: None,
            fetches: false,
            adopted_classes: Vec::new(),
            rate_limit_service: None,
        };
        let mut engine = Engine::start(settings, Idle).unwrap();
        let put = |kind, name: &str| Change::Put(Object::parse(kind, json!({"metadata": {"name": name}, "spec": {}})));
        engine.changes.send((0..1000).map(|n| put(Kind::HttpRoute, &format!("r{n:03}"))).collect()).unwrap();
        engine.snapshots.wait_for(Option::is_some).await.unwrap();

        let (changes, reports) = (engine.changes.clone(), engine.reports.clone());
        let is_published = move |_: &Resolver, key: &Key| {
            if &*key.name.name == "r000" {
                changes.send(vec![put(Kind::EndpointSlice, "late")]).unwrap();
            }
            Some(reports.contains_key(&Kind::EndpointSlice.key(&Name::new("default", "late"))))
        };
        let seen = each_route(&engine, is_published).await.unwrap();
        assert_eq!((seen.len(), seen.iter().position(|is_seen| *is_seen)), (1000, Some(ROUTES_AT_A_TIME)));
    }
}
