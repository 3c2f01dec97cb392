//! An HTTP request that can be sent any number of times, and its reply.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::HeaderMap;
use http_body_util::Full;
use serde_json::Value;

use crate::{Client, Seen, eventually};

/// Awaiting it sends it once, and panics if no reply comes.
#[derive(Clone)]
pub struct Request {
    client: Client,
    method: String,
    path: String,
    headers: Vec<(String, String)>,
    body: Bytes,
}

impl Request {
    pub(super) fn new(client: Client, method: &str, path: &str) -> Self {
        Self { client, method: method.into(), path: path.into(), headers: Vec::new(), body: Bytes::new() }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sends it once, on a new connection.
    pub async fn send(&self) -> Result<Reply> {
        self.client.connect().await?.send(self).await
    }

    pub async fn until_status(&self, status: u16) -> Reply {
        eventually(&format!("{self} answers {status}"), async || self.send().await?.with_status(status)).await
    }

    pub async fn until_backend(&self, name: &str) -> Reply {
        self.until(&format!("reaches {name}"), |reply| reply.backend() == Some(name)).await
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&Reply) -> bool) -> Reply {
        eventually(&format!("{self} {what}"), async || {
            let reply = self.send().await?;
            ensure!(holds(&reply), "{reply:?}");
            Ok(reply)
        })
        .await
    }

    /// Sends it so many times over one connection, and counts each [`Reply::outcome`].
    pub async fn tally(&self, times: usize) -> BTreeMap<String, usize> {
        let (mut counts, mut kept) = (BTreeMap::new(), None);
        for _ in 0..times {
            let mut connection = self.client.reuse(kept).await.unwrap();
            *counts.entry(connection.send(self).await.unwrap().outcome()).or_default() += 1;
            kept = Some(connection);
        }
        counts
    }

    /// Waits until 40 requests in a row have exactly these [outcomes](Reply::outcome), given in alphabetical order.
    pub async fn until_spread(&self, outcomes: &[&str]) {
        eventually(&format!("{self} is spread over {outcomes:?}"), async || {
            let counts = self.tally(40).await;
            ensure!(counts.keys().eq(outcomes), "{counts:?}");
            Ok(())
        })
        .await
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    pub(super) fn to_http1(&self) -> http::Result<http::Request<Full<Bytes>>> {
        self.head().uri(&self.path).header("host", &self.client.host).body(Full::new(self.body.clone()))
    }

    pub(super) fn to_http2(&self) -> http::Result<http::Request<Full<Bytes>>> {
        self.head().uri(self.client.origin() + &self.path).body(Full::new(self.body.clone()))
    }

    fn head(&self) -> http::request::Builder {
        let head = http::Request::builder().method(self.method.as_str());
        self.headers.iter().fold(head, |head, (name, value)| head.header(name, value))
    }
}

impl IntoFuture for Request {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.send().await.unwrap_or_else(|error| panic!("{self}: {error:#}")) })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}{}", self.method, self.client.origin(), self.path)?;
        self.headers.iter().try_for_each(|(name, value)| write!(f, " [{name}: {value}]"))
    }
}

/// Sends the requests in order, and reports every one that has another [`Reply::outcome`] than the one beside it.
pub async fn assert_outcomes<'a>(cases: impl IntoIterator<Item = (Request, &'a str)>) {
    let mut wrong = Vec::new();
    for (request, expected) in cases {
        let actual = request.send().await.map_or_else(|error| format!("{error:#}"), |reply| reply.outcome());
        if actual != expected {
            wrong.push(format!("{request}: {actual}, not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    /// The sample backend that answered, or `None` if the proxy did.
    pub fn backend(&self) -> Option<&str> {
        self.header("x-backend")
    }

    /// The name of the sample backend that answered, or else the proxy's status, such as `404` or `grpc 12`.
    pub fn outcome(&self) -> String {
        let grpc = || self.header("grpc-status").map(|code| format!("grpc {code}"));
        self.backend().map(str::to_owned).or_else(grpc).unwrap_or_else(|| self.status.to_string())
    }

    /// The request as the HTTP sample backend received it.
    #[track_caller]
    pub fn seen(&self) -> Seen {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("no sample backend answered: {self:?}"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn with_status(self, status: u16) -> Result<Self> {
        ensure!(self.status == status, "expected {status}: {self:?}");
        Ok(self)
    }

    #[track_caller]
    pub fn assert_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }
}
