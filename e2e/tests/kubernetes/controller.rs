//! The installed controller's replicas, seen as an operator sees them.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;

use e2e::Client;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::app::{name, text};
use crate::harness::{SYSTEM, get, items, kubectl, until};

/// The controller's pods, but for those that are stopping.
pub async fn replicas() -> Vec<Value> {
    let pods = get(&format!("--namespace {SYSTEM} pods --selector app.kubernetes.io/name=chancery")).await;
    items(&pods["items"]).iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).cloned().collect()
}

/// Waits until even the stopping pods are gone.
pub async fn until_no_controller() {
    let pods = format!("--namespace {SYSTEM} get pods --output name");
    until("the controller's pods to go", async || kubectl(&pods).await, String::is_empty).await;
}

/// The name of the pod that holds the Lease; null between two holders.
pub async fn leader() -> Value {
    get(&format!("--namespace {SYSTEM} lease/chancery")).await["spec"]["holderIdentity"].clone()
}

/// A replica's debug endpoint, through `kubectl port-forward`.
pub struct DebugPort {
    pub address: SocketAddr,
    _forward: Child,
}

impl DebugPort {
    pub async fn of(pod: &str) -> Self {
        let mut command = Command::new("kubectl");
        command.args(["--namespace", SYSTEM, "port-forward", "--address", "127.0.0.1", pod, ":18001"]);
        let mut forward = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(forward.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
        // "Forwarding from 127.0.0.1:PORT -> 18001"
        let port = line.split([':', ' ']).nth(3).and_then(|port| port.parse().ok()).expect(&line);
        Self { address: (Ipv4Addr::LOCALHOST, port).into(), _forward: forward }
    }

    /// Null unless the answer is a 200.
    pub async fn get(&self, path: &str) -> Value {
        Client::new(self.address).get(path).await.with_status(200).map(|reply| reply.json()).unwrap_or_default()
    }
}

/// The image that the chart was installed with.
pub async fn image() -> String {
    let deployment = get(&format!("--namespace {SYSTEM} deployment/chancery")).await;
    text(&deployment["spec"]["template"]["spec"]["containers"][0]["image"]).to_owned()
}

/// Waits until both replicas serve `gateway`, with one version.
pub async fn until_replicas_agree(gateway: &str) {
    let [a, b] = &replicas().await[..] else { panic!("the chart runs two replicas") };
    let (ports, path) =
        ([DebugPort::of(name(a)).await, DebugPort::of(name(b)).await], format!("/debug/snapshots/{gateway}"));
    let versions = async || [ports[0].get(&path).await["version"].take(), ports[1].get(&path).await["version"].take()];
    until("the replicas' versions", versions, |[a, b]| !a.is_null() && a == b).await;
}
