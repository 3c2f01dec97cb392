//! What the HTTP and gRPC sample backends share: recording requests, obeying `x-echo-*`, and the echo itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use axum::extract::{self, Request};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use serde::{Deserialize, Serialize};

use super::{State, echo_bytes};
use crate::Stream;

/// Bounds the memory of a backend that runs for long, as the demo's do.
const REQUESTS_KEPT: usize = 50_000;

/// A request as a backend received it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Seen {
    pub backend: String,
    pub method: String,
    pub host: String,
    /// With the query.
    pub path: String,
    pub http2: bool,
    /// The SNI, if the request came over TLS with one.
    pub server_name: Option<String>,
    /// Repeated headers are joined with commas.
    pub headers: BTreeMap<String, String>,
    /// Known only in the echo's answer.
    pub body_bytes: usize,
    pub at: SystemTime,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    fn of(request: &Request, backend: &str) -> Self {
        let joined = |name| {
            let values = request.headers().get_all(name).iter();
            values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>().join(",")
        };
        let uri = request.uri();
        Self {
            backend: backend.into(),
            method: request.method().to_string(),
            host: uri.authority().map_or_else(|| joined(&http::header::HOST), ToString::to_string),
            path: uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            http2: request.version() == http::Version::HTTP_2,
            server_name: request.extensions().get().and_then(|ServerName(name)| name.clone()),
            headers: request.headers().keys().map(|name| (name.to_string(), joined(name))).collect(),
            body_bytes: 0,
            at: SystemTime::now(),
        }
    }

    fn order(&self, name: &str) -> Option<usize> {
        self.header(&format!("x-echo-{name}"))?.parse().ok()
    }
}

#[derive(Clone)]
struct ServerName(Option<String>);

pub(super) async fn serve(stream: impl Stream + 'static, router: Router, server_name: Option<String>) -> Result<()> {
    let service = TowerToHyperService::new(router.layer(Extension(ServerName(server_name))));
    let server = auto::Builder::new(TokioExecutor::new());
    server.serve_connection_with_upgrades(TokioIo::new(stream), service).await.map_err(|error| anyhow!(error))
}

pub(super) fn observed(router: Router, state: Arc<State>) -> Router {
    router.layer(middleware::from_fn_with_state(state, observe))
}

async fn observe(extract::State(state): extract::State<Arc<State>>, mut request: Request, next: Next) -> Response {
    let seen = Seen::of(&request, &state.name);
    let ordered_status = {
        let mut requests = state.requests.lock().unwrap();
        if requests.len() == REQUESTS_KEPT {
            requests.pop_front();
        }
        requests.push_back(seen.clone());
        let attempts = || requests.iter().filter(|other| other.path == seen.path).count();
        seen.order("status").filter(|_| seen.order("failures").is_none_or(|failures| attempts() <= failures))
    };
    if let Some(delay) = seen.order("delay") {
        tokio::time::sleep(Duration::from_millis(delay as u64)).await;
    }
    let status = ordered_status.map_or_else(|| state.forced_status.load(Ordering::Relaxed), |status| status as u16);
    let mut response = match (StatusCode::from_u16(status), seen.order("bytes")) {
        (Ok(status), _) => (status, Json(seen)).into_response(),
        (_, Some(bytes)) => vec![b'.'; bytes].into_response(),
        _ => {
            request.extensions_mut().insert(seen);
            next.run(request).await
        }
    };
    response.headers_mut().insert("x-backend", state.name.parse().unwrap());
    response
}

pub(super) fn echo(state: Arc<State>) -> Router {
    Router::new().fallback(async move |Extension(mut seen): Extension<Seen>, mut request: Request| {
        if seen.path == "/healthz" && state.sick.load(Ordering::Relaxed) {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        if let Some(protocol) = seen.header("upgrade") {
            let upgrade = hyper::upgrade::on(&mut request);
            tokio::spawn(async { echo_bytes(TokioIo::new(upgrade.await?)).await });
            return (StatusCode::SWITCHING_PROTOCOLS, [("connection", "upgrade"), ("upgrade", protocol)])
                .into_response();
        }
        seen.body_bytes = request.into_body().collect().await.map_or(0, |body| body.to_bytes().len());
        Json(seen).into_response()
    })
}
