//! Asking running servers: one at its debug address, or each replica in a cluster through a port-forward.

use std::{io, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt, api::ListParams};
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::output;
use crate::bootstrap::Address;

const DEBUG_PORT: u16 = 18001;
const REPLICAS: &str = "app.kubernetes.io/name=chancery";
const PATIENCE: Duration = Duration::from_secs(30);

/// Which servers to ask.
#[derive(clap::Args)]
pub struct Remote {
    /// A server's debug address; repeat it for replicas
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:18001")]
    server: Vec<Address>,
    /// Ask every replica in the kubeconfig's cluster
    #[arg(long, conflicts_with = "server")]
    pub kubernetes: bool,
    /// Where those replicas run
    #[arg(long, value_name = "NAMESPACE", default_value = "chancery-system", requires = "kubernetes")]
    controller_namespace: String,
}

pub enum Servers {
    Addresses(Vec<Address>),
    Cluster { client: Client, namespace: String },
}

/// What the commands read of a proxy in a server's answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proxy {
    pub id: String,
    pub gateway: String,
    pub address: String,
    pub envoy_version: Option<String>,
    pub variant: String,
    pub state: String,
    pub rejections: Vec<Rejection>,
}

#[derive(Deserialize)]
pub struct Rejection {
    pub r#type: String,
    pub resource: String,
    pub message: String,
}

impl Remote {
    pub async fn servers(&self) -> Result<Servers> {
        if !self.kubernetes {
            return Ok(Servers::Addresses(self.server.clone()));
        }
        let client = Client::try_default().await.context("cannot find a cluster")?;
        Ok(Servers::Cluster { client, namespace: self.controller_namespace.clone() })
    }
}

impl Servers {
    /// The one that kubectl would apply a manifest in.
    pub fn usual_namespace(&self) -> &str {
        match self {
            Self::Addresses(_) => "default",
            Self::Cluster { client, .. } => client.default_namespace(),
        }
    }

    /// Every server's answer to a debug route. It fails unless all answer, since each knows only its own proxies.
    pub async fn get(&self, route: &str) -> Result<Vec<Value>> {
        let answers = async {
            match self {
                Self::Addresses(addresses) => try_join_all(addresses.iter().map(|address| dial(address, route))).await,
                Self::Cluster { client, namespace } => {
                    let pods = Api::<Pod>::namespaced(client.clone(), namespace);
                    let mut replicas = pods.list(&ListParams::default().labels(REPLICAS)).await?.items;
                    replicas.retain(is_ready);
                    ensure!(
                        !replicas.is_empty(),
                        "no replica is ready in {namespace}; is --controller-namespace right?"
                    );
                    try_join_all(replicas.iter().map(|replica| forward(&pods, replica.name_any(), route))).await
                }
            }
        };
        tokio::time::timeout(PATIENCE, answers).await.ok().with_context(|| format!("no answer within {PATIENCE:?}"))?
    }
}

impl Proxy {
    pub fn reason(&self) -> String {
        let describe = |one: &Rejection| format!("{} {}: {}", one.r#type, one.resource, one.message);
        match self.state.as_str() {
            "waiting" => "its Gateway does not exist".into(),
            _ => self.rejections.iter().map(describe).collect::<Vec<_>>().join("; "),
        }
    }
}

/// Why a server refuses its files, if its answer says so.
pub fn refusal(answer: &Value) -> Option<String> {
    let error = answer["errors"].get(0)?;
    let [file, message] = ["file", "message"].map(|field| error[field].as_str().unwrap_or_default());
    let line = error["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
    Some(output::plain(&format!("the files are refused: {file}{line}: {message}")))
}

/// Returns the `errors` of the first server that answers from its last good set.
pub fn warn_if_stale(answers: &[Value]) -> io::Result<Option<Value>> {
    let Some((answer, why)) = answers.iter().find_map(|answer| Some((answer, refusal(answer)?))) else {
        return Ok(None);
    };
    output::write(io::stderr(), &format!("warning: this is stale, and shows the last good set, since {why}\n"))?;
    Ok(Some(answer["errors"].clone()))
}

/// Adds what [`warn_if_stale`] returned to a result.
pub fn dated(mut result: Value, errors: Option<Value>) -> Value {
    errors.into_iter().for_each(|errors| result["errors"] = errors);
    result
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| &status.conditions).flatten();
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|one| one.type_ == "Ready" && one.status == "True")
}

async fn dial(Address { host, port }: &Address, route: &str) -> Result<Value> {
    let answer = async { exchange(TcpStream::connect((host.as_str(), *port)).await?, route).await };
    answer
        .await
        .with_context(|| format!("cannot ask Chancery's debug address at {host}:{port} (see --server, --kubernetes)"))
}

async fn forward(pods: &Api<Pod>, name: String, route: &str) -> Result<Value> {
    let answer = async {
        let mut forwarder = pods.portforward(&name, &[DEBUG_PORT]).await?;
        let answer = exchange(forwarder.take_stream(DEBUG_PORT).context("no stream")?, route).await;
        forwarder.abort();
        answer
    };
    answer.await.with_context(|| format!("cannot ask the pod {name}"))
}

async fn exchange(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, route: &str) -> Result<Value> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = Request::get(route).header(header::HOST, "localhost").body(Empty::<Bytes>::new())?;
    let response = sender.send_request(request).await?;
    ensure!(response.status() != StatusCode::SERVICE_UNAVAILABLE, "it has not read its configuration yet");
    ensure!(response.status().is_success(), "it answers {}", response.status());
    Ok(serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?)
}
