//! A relay in front of a real API server, which records each request and spoils those that a test picks.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use e2e::{Client, Site, eventually};
use futures::{StreamExt, stream};
use http::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::ApiServer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status code.
    Refuse(u16),
    /// Does not answer until the rule changes.
    Hold,
    /// Breaks the answer off after its first bytes.
    Truncate,
    /// Asks to watch from a version that the server has long forgotten.
    Expire,
    /// Delivers each part of the answer this late.
    Lag(Duration),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub uri: String,
    /// Whether it asks for no more than metadata.
    pub metadata_only: bool,
    pub fault: Option<Fault>,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.uri.contains("watch=true")
    }

    /// A list, or the read of one object.
    pub fn is_read(&self) -> bool {
        self.method == Method::GET && !self.is_watch()
    }

    pub fn writes_status(&self) -> bool {
        self.uri.contains("/status?")
    }
}

type Rule = Arc<dyn Fn(&Call) -> Option<Fault> + Send + Sync>;

#[derive(Clone)]
pub struct Relay {
    pub address: SocketAddr,
    server: Client,
    rule: watch::Sender<Rule>,
    calls: Arc<Mutex<Vec<Call>>>,
    cut: Arc<Notify>,
}

impl Relay {
    pub async fn start(site: &Site, api: &ApiServer) -> Self {
        let address = site.free_address();
        let rule = watch::Sender::new(Arc::new(|_: &Call| None) as Rule);
        let this = Self { address, server: api.client.clone(), rule, calls: Arc::default(), cut: Arc::default() };
        let relay = this.clone();
        let router = axum::Router::new()
            .fallback(async move |request| relay.pass(request).await.unwrap_or_else(|_| refusal(502)));
        tokio::spawn(axum::serve(TcpListener::bind(address).await.unwrap(), router).into_future());
        this
    }

    /// Replaces the rule, and forgets the requests so far.
    pub fn inject(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static) {
        self.calls.lock().unwrap().clear();
        self.rule.send_replace(Arc::new(rule));
    }

    pub fn heal(&self) {
        self.inject(|_| None);
    }

    /// Breaks every open watch.
    pub fn cut(&self) {
        self.cut.notify_waiters();
    }

    pub fn calls(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.calls.lock().unwrap().iter().filter(|call| wanted(call)).cloned().collect()
    }

    /// Leaves out the renewals of the Lease, and token reviews, which store nothing.
    pub fn writes(&self) -> Vec<Call> {
        self.calls(|call| call.method != Method::GET && !call.uri.contains("/leases") && !call.uri.contains("reviews"))
    }

    pub async fn until_calls(&self, count: usize, wanted: impl Fn(&Call) -> bool) {
        eventually(&format!("{count} such requests have come"), async || {
            let calls = self.calls(&wanted);
            ensure!(calls.len() >= count, "only these have: {calls:?}");
            Ok(())
        })
        .await
    }

    async fn pass(&self, mut request: Request) -> Result<Response> {
        let accept = request.headers().get("accept").and_then(|accept| accept.to_str().ok()).unwrap_or_default();
        let (method, uri) = (request.method().clone(), request.uri().to_string());
        let mut call = Call { method, uri, metadata_only: accept.contains("PartialObjectMetadata"), fault: None };
        let (mut rule, cut) = (self.rule.subscribe(), self.cut.clone().notified_owned());
        call.fault = rule.borrow_and_update()(&call);
        self.calls.lock().unwrap().push(call.clone());
        match call.fault {
            Some(Fault::Refuse(code)) => return Ok(refusal(code)),
            Some(Fault::Hold) => rule.changed().await?,
            Some(Fault::Expire) => {
                *request.uri_mut() = call.uri.replace("resourceVersion=", "resourceVersion=1&was=").parse()?;
            }
            _ => {}
        }
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(self.server.stream().await?)).await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await?.into_parts();
        let parts = Body::new(body).into_data_stream();
        let broken = stream::once(async { Err(axum::Error::new("cut by the relay")) });
        let parts = match call.fault {
            Some(Fault::Truncate) => {
                parts.take(1).map(|part| part.map(|bytes| bytes.slice(..bytes.len() / 2))).chain(broken).boxed()
            }
            Some(Fault::Lag(lag)) => {
                let due = parts.map(move |part| (Instant::now() + lag, part));
                due.map(async |(due, part)| (sleep_until(due).await, part).1).buffered(10_000).boxed()
            }
            _ => parts.boxed(),
        };
        if !call.is_watch() {
            return Ok(Response::from_parts(head, Body::from_stream(parts)));
        }
        let parts = parts.take_until(cut).chain(stream::once(async { Err(axum::Error::new("the watch is over")) }));
        Ok(Response::from_parts(head, Body::from_stream(parts)))
    }
}

fn refusal(code: u16) -> Response {
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": "refused by the relay"});
    (StatusCode::from_u16(code).unwrap(), axum::Json(status)).into_response()
}
