//! A Kubernetes cluster as the source of changes, and as the place where status and proxies go.
//!
//! Every replica watches and translates. Only the holder of the Lease writes.

mod archive;
mod authority;
mod discovery;
mod events;
mod holdback;
mod inputs;
mod lease;
mod proxies;
mod raw;
mod retry;
mod rollouts;
mod secrets;
mod status;
mod tokens;
mod watch;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
pub use authority::Credentials;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, Config};
pub use proxies::{CONFIG_FOLDER, ProxyOptions, RESERVED_PORTS, TOKEN_FOLDER};
use tokens::Account;
use tokio::sync::watch::Sender;

use crate::{
    api::{Change, Key, Name, Workload},
    engine::{Engine, Source},
};

/// Our name in the `managedFields` of what we write.
const MANAGER: &str = "chancery";

pub struct Options {
    pub controller_name: Arc<str>,
    /// Holds the Lease and the certificate authority, which are both named after the Service.
    pub namespace: String,
    pub service_name: String,
    /// Tells this replica from the others.
    pub identity: String,
    /// Empty means all.
    pub watched_namespaces: Vec<String>,
    /// The name that proxies dial, and so the one in the xDS certificate.
    pub host: String,
    pub certificate_lifetime: Duration,
    pub proxies: ProxyOptions,
}

pub struct Cluster {
    client: Client,
    options: Options,
    installed: Sender<discovery::Installed>,
    /// The certificate of the authority that proxies trust.
    trusted: Sender<Option<String>>,
    events: events::Events,
    lease: lease::Lease,
    proxies: proxies::Proxies,
    secrets: secrets::Secrets,
    statuses: status::Statuses,
    tokens: tokens::Tokens,
}

impl Cluster {
    /// Reads the kubeconfig, or else the pod's service account. Sends no request yet.
    pub async fn new(options: Options) -> Result<Arc<Self>> {
        let mut config = Config::infer().await.context("cannot find a cluster; set KUBECONFIG, or run in a pod")?;
        // The client's own retries would hide an outage from the log for minutes.
        config.default_retry = false;
        let client = Client::try_from(config)?;
        Ok(Arc::new(Self {
            installed: Sender::default(),
            trusted: Sender::default(),
            events: events::Events::default(),
            lease: lease::Lease::new(&client, &options),
            proxies: proxies::Proxies::default(),
            secrets: secrets::Secrets::default(),
            statuses: status::Statuses::default(),
            tokens: tokens::Tokens::new(&client, &options.controller_name),
            client,
            options,
        }))
    }

    pub fn source(self: &Arc<Self>) -> impl Source {
        Hooks { cluster: self.clone(), holdback: holdback::Holdback::default(), serving: false }
    }

    /// Feeds the engine, and acts on its results, for as long as it lives. `serve` takes each new xDS certificate.
    pub async fn run(&self, engine: &Engine, serve: impl Fn(Credentials) -> Result<()>) {
        let watcher = &watch::Watcher { client: self.client.clone(), errors: engine.metrics.source_errors.clone() };
        let watching = async {
            let mut trusted = self.trusted.subscribe();
            let certified = async { trusted.wait_for(Option::is_some).await.is_ok() };
            let (definitions, proxies, rollouts, _) = tokio::join!(
                discovery::sync(watcher, &self.installed),
                self.proxies.sync(self, watcher, engine),
                rollouts::sync(self, watcher, engine),
                certified
            );
            let archive = archive::restore(self, &engine.archive).await;
            tokio::join!(definitions, proxies, rollouts, archive, inputs::run(self, watcher, engine));
        };
        let leading = async {
            if engine.snapshots.clone().wait_for(Option::is_some).await.is_ok() {
                let catch_up = || {
                    self.proxies.review_all();
                    self.statuses.review_all();
                    self.events.review_all(engine);
                };
                self.lease.run(catch_up).await;
            }
        };
        tokio::select! {
            () = watching => {}
            () = leading => {}
            () = authority::run(watcher, &self.options, serve, &self.trusted) => {}
            () = self.secrets.run(watcher, &self.options, engine) => {}
            () = self.statuses.run(self, engine) => {}
            () = self.events.run(self, engine) => {}
        }
    }

    /// Hands over to another replica. [`Cluster::run`] must have been stopped.
    pub async fn resign(&self, engine: &Engine) {
        tokio::join!(self.lease.release(), rollouts::withdraw(self, &engine.rollouts));
    }

    /// The bearer of a service account token, if it may be a proxy of the Gateway `namespace/name`.
    pub async fn admit(&self, engine: &Engine, token: &str, gateway: &str) -> Result<Option<Account>> {
        ensure!(engine.snapshots.borrow().is_some(), "this replica has not listed the cluster yet");
        let Some((namespace, name)) = gateway.split_once('/') else { return Ok(None) };
        let account = self.tokens.bearer(token).await?;
        Ok(account.filter(|account| self.proxies.admits(&Name::new(namespace, name), account)))
    }

    /// That of the node on which the account's pod runs. A proxy whose zone cannot be found uses all zones alike.
    pub async fn zone_of(&self, account: &Account) -> Option<String> {
        let nodes = Api::<Node>::all(self.client.clone());
        let node =
            tokio::time::timeout(Duration::from_secs(2), nodes.get_metadata(account.node.as_ref()?)).await.ok()?;
        let node = node.inspect_err(|error| tracing::warn!("cannot find the zone of a proxy: {error}")).ok()?;
        node.metadata.labels?.remove("topology.kubernetes.io/zone")
    }
}

impl Options {
    /// The namespaces to ask for, where the empty one stands for all.
    fn scopes(&self) -> Vec<&str> {
        if self.watched_namespaces.is_empty() {
            return vec![""];
        }
        self.watched_namespaces.iter().map(String::as_str).collect()
    }

    fn watches(&self, namespace: &str) -> bool {
        self.watched_namespaces.is_empty() || self.watched_namespaces.iter().any(|watched| watched == namespace)
    }
}

struct Hooks {
    cluster: Arc<Cluster>,
    holdback: holdback::Holdback,
    serving: bool,
}

impl Source for Hooks {
    fn admit(&mut self, batch: Vec<Change>) -> Vec<Change> {
        self.holdback.admit(batch)
    }

    fn fetch(&mut self, keys: Vec<Key>) -> Vec<Change> {
        let secrets = &self.cluster.secrets;
        if self.serving {
            secrets.request(keys)
        } else {
            secrets.demand(keys)
        }
        let (mut changes, is_waiting) = secrets.take_objects();
        if changes.is_empty() {
            changes = self.holdback.step(is_waiting);
        }
        // A Secret that is gone may be the one that a held edit replaces.
        if changes.is_empty() && !is_waiting {
            changes = secrets.take_deletions();
        }
        changes
    }

    fn is_unread(&self, key: &Key) -> bool {
        self.cluster.secrets.is_unread(key)
    }

    /// What only a held edit needs would seem unused.
    fn release(&mut self, is_used: &dyn Fn(&Key) -> bool) -> Vec<Change> {
        if self.holdback.is_holding() { Vec::new() } else { self.cluster.secrets.release(is_used) }
    }

    fn proxies(&mut self, workloads: &[(Name, Option<Arc<Workload>>)]) -> Vec<Change> {
        self.cluster.proxies.exchange(workloads)
    }

    fn leads(&self) -> bool {
        self.cluster.lease.is_held()
    }

    fn published(&mut self, reported: Vec<Key>) {
        self.serving = true;
        self.cluster.events.review(reported.iter().cloned());
        self.cluster.statuses.review(reported.into_iter());
    }
}

/// Comparable within one process only.
fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
