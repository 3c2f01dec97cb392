//! Read-only views of a running server, as JSON over HTTP and as a page. None shows a secret.

mod example;
mod find;
mod host;
mod inspect;
mod metrics;
mod objects;
mod page;
mod probes;
mod rate_limits;
mod resources;
mod rollout;
mod route;

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
pub use host::only_for_hosts;
pub use objects::Objects;
pub use probes::Probes;
pub use resources::{Filter, dump};
use rollout::Proxy;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    ads::Nodes,
    api::{Key, Kind, Name, Report},
    engine::Engine,
    files::{Diagnostic, Handle, StateFile},
    rollout::Command,
    snapshot::Snapshot,
};

/// All that there is to see.
#[derive(Clone)]
pub struct Server {
    pub engine: Engine,
    pub nodes: Arc<Nodes>,
    pub files: Option<Handle>,
    /// Where `chancery rollout` leaves a command, with files.
    pub commands: Option<Arc<StateFile>>,
}

impl Server {
    pub fn router(self) -> Router {
        let routes = [
            "/debug/snapshots",
            "/debug/snapshots/NS/NAME",
            "/debug/nodes",
            "/debug/nodes/ID",
            "/debug/objects",
            "/debug/objects/KIND/NS/NAME",
            "/debug/problems",
            "/debug/rollout?object=KIND/NS/NAME",
            "/debug/rollouts",
            "/debug/resources?search=TEXT",
            "/debug/explain?url=URL&method=METHOD&header=NAME:VALUE&gateway=NS/NAME",
            "/debug/graph",
            "/debug/routes?url=URL",
            "/debug/routes/KIND/NS/NAME",
            "/debug/history",
            "/debug/history?time=TIME",
        ];
        Router::new()
            .route("/debug/snapshots", get(snapshots))
            .route("/debug/snapshots/{namespace}/{name}", get(snapshot))
            .route("/debug/nodes", get(nodes))
            .route("/debug/nodes/{*id}", get(node))
            .route("/debug/objects", get(objects))
            .route("/debug/objects/{kind}/{namespace}/{name}", get(object))
            .route("/debug/problems", get(problems))
            .route("/debug/rollout", get(rollouts))
            .route("/debug/rollouts", get(overviews))
            .route("/debug/resources", get(search))
            .route("/debug/explain", get(inspect::explain))
            .route("/debug/graph", get(inspect::graph))
            .route("/debug/routes", get(find::routes))
            .route("/debug/routes/{kind}/{namespace}/{name}", get(route::describe))
            .route("/debug/history", get(history))
            .with_state(self)
            .merge(page::router())
            .fallback(async move || {
                (StatusCode::NOT_FOUND, pretty(&json!({"error": "no such route", "routes": routes})))
            })
    }

    fn snapshot(&self) -> Snapshot {
        self.engine.snapshots.borrow().clone().unwrap_or_default()
    }

    /// Why the files as they are now are not what is served.
    fn refusals(&self) -> Vec<Diagnostic> {
        self.files.iter().flat_map(|files| files.view().faults).filter(Diagnostic::is_error).collect()
    }

    /// Gives an answer `errors`, if it is about the last good set in place of the files.
    fn dated(&self, mut answer: Value) -> Response {
        if let refusals @ [_, ..] = &self.refusals()[..] {
            answer["errors"] = json!(refusals);
        }
        pretty(&answer)
    }
}

async fn snapshots(State(server): State<Server>) -> Response {
    let gateways: Vec<_> = server.snapshot().gateways().map(|(name, all)| resources::summary(name, all)).collect();
    pretty(&json!({"gateways": gateways}))
}

async fn snapshot(
    State(server): State<Server>,
    Path((namespace, name)): Path<(String, String)>,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Response {
    let gateway = format!("{namespace}/{name}");
    match (server.snapshot().gateway(&gateway).cloned(), filter) {
        (_, Err(error)) => refuse(StatusCode::BAD_REQUEST, &error.body_text()),
        (None, _) => refuse(StatusCode::NOT_FOUND, &format!("there is no Gateway {gateway} to serve")),
        (Some(resources), Ok(filter)) => aside(move || pretty(&dump(&gateway, &resources, &filter, false))).await,
    }
}

async fn search(State(server): State<Server>, Query(query): Query<HashMap<String, String>>) -> Response {
    aside(move || pretty(&resources::search(&server.snapshot(), query.get("search").map_or("", String::as_str)))).await
}

/// With the reasons why the files as they are now are not its newest entry.
async fn history(State(server): State<Server>, Query(query): Query<HashMap<String, String>>) -> Response {
    aside(move || {
        let mut history = match query.get("time") {
            Some(time) => json!(server.engine.history().only(time)),
            None => json!(server.engine.history()),
        };
        history["errors"] = json!(server.refusals());
        pretty(&history)
    })
    .await
}

async fn nodes(State(server): State<Server>) -> Response {
    aside(move || {
        let snapshot = server.snapshot();
        let nodes: Vec<_> = server.nodes.list().into_iter().map(|node| Proxy::new(node, &snapshot)).collect();
        server.dated(json!({"nodes": nodes}))
    })
    .await
}

async fn node(State(server): State<Server>, Path(id): Path<String>) -> Response {
    match server.nodes.get(&id) {
        Some(node) => pretty(&Proxy::new(node, &server.snapshot())),
        None => refuse(StatusCode::NOT_FOUND, &format!("no proxy with the id {id} is connected")),
    }
}

async fn objects(State(server): State<Server>) -> Response {
    list_objects(server, |_| true).await
}

async fn problems(State(server): State<Server>) -> Response {
    list_objects(server, |report| !report.problems.is_empty() || !report.outages().is_empty()).await
}

async fn list_objects(server: Server, is_wanted: fn(&Report) -> bool) -> Response {
    aside(move || {
        let wanted = server.engine.reports.iter().filter(|entry| is_wanted(entry));
        let reports = wanted.map(|entry| (entry.key().clone(), entry.value().clone())).collect();
        let files = server.files.map(|files| files.view());
        pretty(&Objects::new(&reports, files.as_ref()))
    })
    .await
}

async fn object(
    State(server): State<Server>,
    Path((kind, namespace, name)): Path<(String, String, String)>,
) -> Response {
    let Some(kind) = Kind::spelt(&kind) else {
        return refuse(StatusCode::NOT_FOUND, &format!("Chancery reads no kind {kind}"));
    };
    let key = kind.key(&Name::new(namespace, name));
    let Some(reports) = settled(&server, vec![key]).await else { return not_ready() };
    aside(move || {
        let mut all = rollout::of(&reports, &server);
        let mut one = all["objects"][0].take();
        (one["errors"], one["nodes"]) = (all["errors"].take(), all["nodes"].take());
        pretty(&one)
    })
    .await
}

async fn rollouts(State(server): State<Server>, Query(pairs): Query<Vec<(String, String)>>) -> Response {
    let key = |(field, value): &(String, String)| {
        let (kind, name) = value.split_once('/').filter(|_| field == "object")?;
        let (namespace, name) = name.split_once('/')?;
        Some(Kind::spelt(kind)?.key(&Name::new(namespace, name)))
    };
    let Some(keys) = pairs.iter().map(key).collect() else {
        return refuse(StatusCode::BAD_REQUEST, "expected object=KIND/NS/NAME, with a kind that Chancery reads");
    };
    let Some(reports) = settled(&server, keys).await else { return not_ready() };
    aside(move || pretty(&rollout::of(&reports, &server))).await
}

/// It takes up a command that waits in the state folder. Only who may write there can have put it there.
async fn overviews(State(server): State<Server>) -> Response {
    #[derive(serde::Deserialize)]
    struct Left {
        gateway: Name,
        command: Command,
    }
    let left = server.commands.as_ref().and_then(|file| file.read_bytes().ok()?);
    if let Some(Left { gateway, command }) = left.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        server.engine.rollouts.command(gateway, command);
    }
    if settled(&server, Vec::new()).await.is_none() {
        return not_ready();
    }
    let (snapshot, file) =
        (server.snapshot(), server.commands.as_ref().and_then(|own| std::path::absolute(own.path()).ok()));
    let gateways: Vec<_> = snapshot.gateways().map(|(name, _)| name).collect();
    server.dated(json!({"gateways": gateways, "rollouts": server.engine.rollouts.overviews(), "commandFile": file}))
}

/// The reports of objects, once all that was saved so far is published. None before the first load, when every
/// object would seem deleted.
async fn settled(server: &Server, keys: Vec<Key>) -> Option<Vec<(Key, Option<Arc<Report>>)>> {
    server.engine.snapshots.borrow().as_ref()?;
    if let Some(files) = &server.files {
        files.flush().await;
    }
    server.engine.flush().await;
    let report = |key| (server.engine.reports.get(&key).map(|report| report.clone()), key);
    let reports = keys.into_iter().map(report).map(|(report, key)| (key, report)).collect();
    // A report is recorded a moment before its snapshot is published.
    server.engine.flush().await;
    Some(reports)
}

/// Makes a large answer without holding up the xDS streams.
async fn aside(answer: impl FnOnce() -> Response + Send + 'static) -> Response {
    let answer = tokio::task::spawn_blocking(answer).await;
    answer.unwrap_or_else(|_| refuse(StatusCode::INTERNAL_SERVER_ERROR, "the answer could not be made"))
}

fn pretty(value: &impl Serialize) -> Response {
    match serde_json::to_string_pretty(value) {
        Ok(text) => ([(header::CONTENT_TYPE, "application/json")], text + "\n").into_response(),
        Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

fn refuse(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}

fn not_ready() -> Response {
    refuse(StatusCode::SERVICE_UNAVAILABLE, "the configuration is not read yet")
}
