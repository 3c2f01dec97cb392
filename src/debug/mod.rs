//! Read-only views of a running server, as JSON over HTTP and as a page. None shows a secret.

mod inspect;
mod metrics;
mod objects;
mod page;
mod probes;
mod resources;
mod rollout;

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
pub use objects::Objects;
pub use probes::Probes;
pub use resources::{Filter, dump};
use rollout::Proxy;
use serde::Serialize;
use serde_json::json;

use crate::{
    ads::Nodes,
    api::{Kind, Name},
    engine::Engine,
    files::Handle,
    snapshot::Snapshot,
};

/// All that there is to see.
#[derive(Clone)]
pub struct Server {
    pub engine: Engine,
    pub nodes: Arc<Nodes>,
    pub files: Option<Handle>,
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
            "/debug/resources?search=TEXT",
            "/debug/explain?url=URL&method=METHOD&header=NAME:VALUE&gateway=NS/NAME",
            "/debug/graph",
            "/debug/history",
        ];
        Router::new()
            .route("/debug/snapshots", get(snapshots))
            .route("/debug/snapshots/{namespace}/{name}", get(snapshot))
            .route("/debug/nodes", get(nodes))
            .route("/debug/nodes/{*id}", get(node))
            .route("/debug/objects", get(objects))
            .route("/debug/objects/{kind}/{namespace}/{name}", get(object))
            .route("/debug/resources", get(search))
            .route("/debug/explain", get(inspect::explain))
            .route("/debug/graph", get(inspect::graph))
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
async fn history(State(server): State<Server>) -> Response {
    let mut history = json!(server.engine.history());
    let faults = server.files.map(|files| files.view().faults).unwrap_or_default();
    history["errors"] = faults.iter().filter(|fault| fault.is_error()).map(|fault| json!(fault)).collect();
    pretty(&history)
}

async fn nodes(State(server): State<Server>) -> Response {
    aside(move || {
        let snapshot = server.snapshot();
        let nodes: Vec<_> = server.nodes.list().into_iter().map(|node| Proxy::new(node, &snapshot)).collect();
        pretty(&json!({"nodes": nodes}))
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
    aside(move || {
        let reports = server.engine.reports.iter().map(|entry| (entry.key().clone(), entry.value().clone())).collect();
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
    if let Some(files) = &server.files {
        files.flush().await;
    }
    server.engine.flush().await;
    let report = server.engine.reports.get(&key).map(|report| report.clone());
    // A report is recorded a moment before its snapshot is published.
    server.engine.flush().await;
    aside(move || pretty(&rollout::of(&key, report.as_deref(), &server))).await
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
