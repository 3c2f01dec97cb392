//! Writes the engine's reports into the status of the cluster's objects.
//!
//! An object is looked at again whenever it or its report changes, so a write that a lagging watch spoils is never the
//! last. Every write names the version that it was merged with, and so cannot undo another controller's.

mod merge;

use std::{collections::HashMap, sync::LazyLock};

use anyhow::Result;
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Cluster, fingerprint, raw::Raw, retry::Queue};
use crate::{
    api::{Condition, Interned, Key, Kind, Pool, Status},
    engine::Engine,
};

const CONCURRENT_WRITES: usize = 16;

static STATUSES: LazyLock<Pool<Box<str>>> = LazyLock::new(Pool::default);

#[derive(Default)]
pub struct Statuses {
    live: Mutex<HashMap<Key, Live>>,
    stale: Queue<Key>,
}

/// An object's status as last watched.
#[derive(Clone)]
pub struct Live {
    version: Box<str>,
    generation: Option<i64>,
    /// Of all that translation reads.
    fingerprint: u64,
    /// As text, which is a tenth of the size of a `Value`. Routes that got theirs in the same second share it.
    status: Interned<Box<str>>,
    /// Whether a write of ours has replaced this version, so that the watch will bring another.
    replaced: bool,
    /// Whether the status is one that we made, as far as this process has seen.
    ours: bool,
}

impl Live {
    /// Nothing for a kind whose status is never ours.
    pub fn read(kind: Kind, object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        let annotations = if kind == Kind::Ingress { &metadata["annotations"] } else { &Value::Null };
        kind.has_status().then(|| Self {
            version: metadata["resourceVersion"].as_str().unwrap_or_default().into(),
            generation: metadata["generation"].as_i64(),
            fingerprint: fingerprint([&metadata["uid"], &metadata["generation"], &object["spec"], annotations]),
            status: STATUSES.intern(object["status"].to_string().into()),
            replaced: false,
            ours: false,
        })
    }
}

impl Statuses {
    /// Returns whether the object is known, and nothing about it has changed that translation reads.
    pub fn see(&self, key: &Key, live: Option<Live>) -> bool {
        let mut all = self.live.lock();
        let before = all.remove(key);
        let Some(live) = live else { return false };
        let is_same = before.as_ref().is_some_and(|before| before.fingerprint == live.fingerprint);
        all.insert(key.clone(), Live { ours: before.is_some_and(|before| before.ours), ..live });
        drop(all);
        self.stale.push([key.clone()]);
        is_same
    }

    pub fn review(&self, keys: impl Iterator<Item = Key>) {
        self.stale.push(keys.filter(|key| key.kind.has_status()));
    }

    pub fn review_all(&self) {
        self.stale.push(self.live.lock().keys().cloned());
    }

    pub async fn run(&self, cluster: &Cluster, engine: &Engine) {
        self.stale.run("write the status of", CONCURRENT_WRITES, |key| self.write(cluster, engine, key)).await;
    }

    async fn write(&self, cluster: &Cluster, engine: &Engine, key: Key) -> Result<()> {
        let Some(report) = engine.reports.get(&key).map(|report| report.clone()) else { return Ok(()) };
        let is_leading = cluster.lease.is_held();
        let live = self.live.lock().get_mut(&key).and_then(|live| {
            live.ours |= report.status.is_some();
            (is_leading && !live.replaced).then(|| live.clone())
        });
        let resource = cluster.installed.borrow().resource(key.kind);
        let (Some(live), Some(resource)) = (live, resource) else { return Ok(()) };
        // Without a problem, its parent exists and is another controller's.
        let is_orphan = key.kind == Kind::ListenerSet && report.status.is_none() && !report.problems.is_empty();
        let ours = if is_orphan && live.ours {
            serde_json::to_value(unclaimed(live.generation))?
        } else {
            serde_json::to_value(&report.status)?
        };
        if merge::generation(&ours).is_some_and(|generation| Some(generation) != live.generation) {
            return Ok(());
        }
        let now = Timestamp::now().strftime("%FT%TZ").to_string();
        let merger = merge::Merger { controller: &cluster.options.controller_name, now: &now };
        let status = merger.changes(&serde_json::from_str(&live.status)?, ours);
        if status.is_empty() {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": live.version}, "status": status}));
        let params = PatchParams { field_manager: Some(super::MANAGER.into()), ..PatchParams::default() };
        let api = Raw::api(&cluster.client, &resource, &key.name.namespace);
        let written = api.patch_status(&key.name.name, &params, &patch).await?.metadata.resource_version;
        if let Some(latest) = self.live.lock().get_mut(&key) {
            latest.replaced |= latest.version == live.version && written.as_deref() != Some(&live.version);
            latest.ours = report.status.is_some();
        }
        Ok(())
    }
}

/// The status that a ListenerSet is created with. It names no controller, so nobody else would take ours back.
fn unclaimed(observed_generation: Option<i64>) -> Status {
    let message = "Waiting for controller";
    let pending = |r#type| Condition {
        r#type,
        status: "Unknown",
        reason: "Pending",
        message: message.into(),
        observed_generation,
    };
    Status::ListenerSet { conditions: ["Accepted", "Programmed"].map(pending).into(), listeners: Vec::new() }
}
