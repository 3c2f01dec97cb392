//! The routes of the metrics address. They answer from the start, before any source has been read.

use std::sync::{Arc, OnceLock};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};

use super::{Server, aside, metrics};

#[derive(Clone, Default)]
pub struct Probes(Arc<OnceLock<Server>>);

impl Probes {
    pub fn router(&self) -> Router {
        Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }

    pub fn attach(&self, server: Server) {
        self.0.get_or_init(|| server);
    }
}

/// A refused reload leaves a server ready, since it still has its last good set to serve.
async fn ready(State(probes): State<Probes>) -> (StatusCode, &'static str) {
    match probes.0.get().is_some_and(|server| server.engine.snapshots.borrow().is_some()) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the configuration is not read yet\n"),
    }
}

async fn metrics(State(probes): State<Probes>) -> Response {
    let content_type = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    aside(move || (content_type, metrics::render(probes.0.get())).into_response()).await
}
