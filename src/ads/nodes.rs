//! The connected proxies, and what they currently reject.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use serde::{Serialize, Serializer};
use tokio::sync::watch;

use super::metrics::Metrics;
use crate::{
    api::Key,
    snapshot::{Type, Version},
};

/// One entry for each open stream, so two proxies that share an id both show.
#[derive(Default)]
pub struct Nodes {
    streams: DashMap<u64, Node>,
    serial: AtomicU64,
    /// Only the streams that reject something, so that merging them does not visit the whole fleet.
    rejecting: Mutex<BTreeMap<u64, Vec<Rejection>>>,
    rejections: watch::Sender<Vec<Rejection>>,
    pub(super) metrics: Metrics,
}

impl Nodes {
    /// Every proxy, by Gateway and id. Those that share an id are listed as `ID@ADDRESS`.
    pub fn list(&self) -> Vec<Node> {
        let mut nodes: Vec<_> = self.streams.iter().map(|node| node.clone()).collect();
        let mut uses = HashMap::<String, usize>::new();
        nodes.iter().for_each(|node| *uses.entry(node.id.clone()).or_default() += 1);
        nodes.iter_mut().filter(|node| uses[&node.id] > 1).for_each(|node| node.id = node.id_at_address());
        nodes.sort_by(|a, b| (&a.gateway, &a.id).cmp(&(&b.gateway, &b.id)));
        nodes
    }

    /// The newest stream of the proxy `ID` or `ID@ADDRESS`.
    pub fn get(&self, id: &str) -> Option<Node> {
        let named = self.streams.iter().filter(|node| node.id == id || node.id_at_address() == id);
        let (_, newest) = named.map(|node| (*node.key(), node.clone())).max_by_key(|(serial, _)| *serial)?;
        Some(Node { id: id.into(), ..newest })
    }

    /// All that some connected proxy rejects, sorted and without repeats.
    pub fn rejections(&self) -> watch::Receiver<Vec<Rejection>> {
        self.rejections.subscribe()
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    pub(super) fn register(self: &Arc<Self>, node: Node) -> Registration {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        self.streams.insert(serial, node);
        self.metrics.proxies.inc();
        Registration { nodes: self.clone(), serial }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub id: String,
    /// `namespace/name`.
    pub gateway: Arc<str>,
    pub address: SocketAddr,
    pub envoy_version: Option<String>,
    pub variant: Variant,
    pub connected_at: jiff::Timestamp,
    #[serde(flatten)]
    pub progress: Progress,
    pub rejections: Vec<Rejection>,
}

impl Node {
    pub fn names(&self) -> [String; 2] {
        [self.id.clone(), self.id_at_address()]
    }

    fn id_at_address(&self) -> String {
        format!("{}@{}", self.id, self.address)
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Variant {
    Delta,
    /// State of the world.
    Sotw,
}

#[derive(Clone, Default, Serialize)]
pub struct Progress {
    /// Whether the proxy's Gateway does not exist, or the sources have not synced yet.
    pub waiting: bool,
    /// Whether it came with configuration from an earlier stream.
    #[serde(skip)]
    pub is_resumed: bool,
    /// The version of the Gateway that the proxy holds, but for its `rejections`. `None` while a change is under way.
    pub version: Option<Version>,
    /// Indexed by [`Type`]; `None` until the proxy asks for the type.
    #[serde(serialize_with = "by_label")]
    pub types: [Option<Exchange>; Type::ALL.len()],
}

/// What was said about one type on one stream.
#[derive(Clone, Default, Serialize)]
pub struct Exchange {
    pub sent: Option<Version>,
    pub acknowledged: Option<Version>,
    /// The proxy's reason, while it rejects the last response or something is withheld from it.
    pub rejected: Option<Arc<str>>,
    pub responses: u64,
    /// How many resources those responses held.
    pub resources: u64,
}

/// A piece of configuration that a proxy refused. That proxy gets its last good form, or a closed one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Rejection {
    pub gateway: Arc<str>,
    pub r#type: Type,
    pub resource: Arc<str>,
    /// The objects that the piece came from.
    pub origins: Vec<Key>,
    /// Envoy's reason, or a fixed text where that might quote a secret.
    pub message: Arc<str>,
    /// The clusters that the proxy's last good form of the piece uses. Their endpoints must stay current.
    #[serde(skip)]
    pub clusters: Vec<Arc<str>>,
}

impl Rejection {
    /// The `resource` where a proxy rejects a response that holds nothing new to it.
    pub const ANY: &str = "*";
}

/// Keeps a stream listed until dropped.
pub(super) struct Registration {
    nodes: Arc<Nodes>,
    serial: u64,
}

impl Registration {
    pub fn report(&self, progress: Progress) {
        if let Some(mut node) = self.nodes.streams.get_mut(&self.serial) {
            node.progress = progress;
        }
    }

    pub fn reject(&self, rejections: Vec<Rejection>) {
        if let Some(mut node) = self.nodes.streams.get_mut(&self.serial) {
            node.rejections.clone_from(&rejections);
        }
        let mut rejecting = self.nodes.rejecting.lock();
        if !rejections.is_empty() {
            rejecting.insert(self.serial, rejections);
        } else if rejecting.remove(&self.serial).is_none() {
            return;
        }
        let all: Vec<_> = rejecting.values().flatten().collect::<BTreeSet<_>>().into_iter().cloned().collect();
        if *self.nodes.rejections.borrow() != all {
            self.nodes.rejections.send_replace(all);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.nodes.streams.remove(&self.serial);
        self.nodes.metrics.proxies.dec();
        self.reject(Vec::new());
    }
}

fn by_label<S: Serializer>(types: &[Option<Exchange>; Type::ALL.len()], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(Type::ALL.iter().zip(types).filter_map(|(r#type, one)| Some((r#type, one.as_ref()?))))
}
