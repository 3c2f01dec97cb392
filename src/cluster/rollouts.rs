//! Keeps the record of rollouts, and the replicas' bulletins, in two Secrets beside the controller.
//!
//! They are Secrets since a pinned object may hold a header's value. The leader writes the record. Each replica writes
//! its own entry among the bulletins, and only while it has something to say.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::time::{Instant, interval, timeout};

use super::{
    Cluster, MANAGER,
    raw::resource_of,
    retry::TIMEOUT,
    watch::{self, Watcher},
};
use crate::{
    api::Kind,
    engine::Engine,
    rollout::{Board, Bulletin},
};

const RECORD: &str = "record";
const INTERVAL: Duration = Duration::from_millis(500);

type Entries = BTreeMap<String, ByteString>;

/// Waits for the record. The future then follows it, stores it, and exchanges bulletins.
pub async fn sync<'a>(
    cluster: &'a Cluster,
    watcher: &Watcher,
    engine: &'a Engine,
) -> impl Future<Output = ()> + use<'a> {
    let (board, namespace) = (&*engine.rollouts, &cluster.options.namespace);
    let follow = |suffix| {
        let events = watcher.events(&resource_of(Kind::Secret, "v1"), namespace, watch::named(&name(cluster, suffix)));
        let batches = watch::batches(events, |_| (), |secret| secret.parse::<Secret>().ok()?.data);
        batches.map(|batch| batch.into_iter().find_map(|(_, entries)| entries).unwrap_or_default())
    };
    let (mut records, bulletins) = (follow("rollouts"), follow("replicas"));
    let restore = move |entries: Entries| {
        if let Some(Err(error)) = entries.get(RECORD).map(|bytes| board.restore(&bytes.0)) {
            tracing::error!("ignoring the Secret {}: {error:#}", name(cluster, "rollouts"));
        }
    };
    restore(records.next().await.unwrap_or_default());
    let following = records.for_each(move |entries| {
        restore(entries);
        engine.wake();
        async {}
    });
    let storing = board.keep(move |bytes| async move {
        // The next leader has its own.
        ensure!(cluster.lease.is_held(), "this replica no longer leads");
        write(cluster, "rollouts", MANAGER, RECORD, Some(bytes)).await
    });
    async move {
        tokio::join!(following, storing, exchange(cluster, board, bulletins));
    }
}

async fn exchange(cluster: &Cluster, board: &Board, mut heard: impl futures::Stream<Item = Entries> + Unpin) {
    let (mut peers, mut told, mut ticks) = (BTreeMap::new(), (Bulletin::default(), Instant::now()), interval(INTERVAL));
    loop {
        tokio::select! {
            Some(entries) = heard.next() => {
                let others = entries.into_iter().filter(|(replica, _)| *replica != cluster.options.identity);
                peers = others.filter_map(|(replica, bytes)| Some((replica, Bulletin::decode(&bytes.0).ok()?))).collect();
            }
            _ = ticks.tick() => {
                let own = board.bulletin();
                if own != told.0 || own != Bulletin::default() && told.1.elapsed() > Bulletin::HEARTBEAT {
                    match tell(cluster, &own).await {
                        Ok(()) => told = (own, Instant::now()),
                        Err(error) => tracing::debug!("cannot tell the other replicas of this one's proxies: {error:#}"),
                    }
                }
            }
        }
        for (replica, _) in peers.extract_if(.., |_, peer: &mut Bulletin| peer.is_expired()).collect::<Vec<_>>() {
            let (secrets, gone) = (secrets(cluster), Patch::Merge(json!({"data": {replica: null}})));
            if cluster.lease.is_held() {
                timeout(TIMEOUT, secrets.patch(&name(cluster, "replicas"), &PatchParams::default(), &gone)).await.ok();
            }
        }
        board.hear(peers.values().cloned().collect());
    }
}

/// Takes this replica's bulletin away as it stops.
pub async fn withdraw(cluster: &Cluster, board: &Board) {
    if board.bulletin() != Bulletin::default() {
        timeout(Duration::from_secs(2), tell(cluster, &Bulletin::default())).await.ok();
    }
}

async fn tell(cluster: &Cluster, own: &Bulletin) -> Result<()> {
    let (identity, bytes) =
        (&cluster.options.identity, (*own != Bulletin::default()).then(|| own.encode()).transpose()?);
    write(cluster, "replicas", &format!("{MANAGER}/{identity}"), identity, bytes).await
}

/// An entry that its manager no longer applies is removed.
async fn write(cluster: &Cluster, suffix: &str, manager: &str, entry: &str, bytes: Option<Vec<u8>>) -> Result<()> {
    let (name, data) =
        (name(cluster, suffix), Entries::from_iter(bytes.map(|bytes| (entry.into(), ByteString(bytes)))));
    let secret = Patch::Apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}));
    timeout(TIMEOUT, secrets(cluster).patch(&name, &PatchParams::apply(manager).force(), &secret)).await??;
    Ok(())
}

fn secrets(cluster: &Cluster) -> Api<Secret> {
    Api::namespaced(cluster.client.clone(), &cluster.options.namespace)
}

fn name(cluster: &Cluster, suffix: &str) -> String {
    format!("{}-{suffix}", cluster.options.service_name)
}
