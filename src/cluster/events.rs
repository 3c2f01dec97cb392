//! Writes Warning events for the problems that a status alone would let pass unseen.
//!
//! The leader tells of a problem once for as long as it lasts. A new leader tells of it again.

use std::{cmp::Reverse, collections::HashMap};

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api,
    api::{ListParams, PostParams},
};
use parking_lot::Mutex;
use serde_json::json;

use super::{Cluster, MANAGER, raw::Raw, retry::Queue};
use crate::{
    api::{Key, Kind, Problem, reason},
    engine::Engine,
};

const CONCURRENT_WRITES: usize = 4;
/// One object cannot flood its namespace.
const EVENTS_PER_OBJECT: usize = 4;
const MAX_MESSAGE: usize = 1024;

fn is_news(kind: Kind, problem: &Problem) -> bool {
    match kind {
        // These have no conditions.
        Kind::EndpointSlice | Kind::Ingress | Kind::IngressClass => true,
        // What it was meant to guard may be open under another name.
        Kind::AuthPolicy if problem.is_lost_target() => true,
        _ => problem.reason == reason::TAKEN_BACK,
    }
}

#[derive(Default)]
pub struct Events {
    told: Mutex<HashMap<Key, Vec<Problem>>>,
    stale: Queue<Key>,
}

impl Events {
    pub fn review(&self, keys: impl Iterator<Item = Key>) {
        self.stale.push(keys.filter(|key| key.kind.is_staged() || key.kind == Kind::EndpointSlice));
    }

    pub fn review_all(&self, engine: &Engine) {
        let faulty = engine.reports.iter().filter(|entry| !entry.problems.is_empty());
        self.review(faulty.map(|entry| entry.key().clone()));
    }

    pub async fn run(&self, cluster: &Cluster, engine: &Engine) {
        self.stale.run("write an event on", CONCURRENT_WRITES, |key| self.tell(cluster, engine, key)).await;
    }

    async fn tell(&self, cluster: &Cluster, engine: &Engine, key: Key) -> Result<()> {
        let report = engine.reports.get(&key).map(|report| report.clone()).unwrap_or_default();
        let mut news: Vec<_> = report.problems.iter().filter(|it| is_news(key.kind, it)).cloned().collect();
        news.sort_by_key(|problem| Reverse(problem.severity));
        news.truncate(EVENTS_PER_OBJECT);
        if news.is_empty() {
            self.told.lock().remove(&key);
        } else if cluster.lease.is_held() {
            let told = self.told.lock().get(&key).cloned().unwrap_or_default();
            for problem in news.iter().filter(|problem| !told.contains(problem)) {
                write(cluster, &key, problem).await?;
            }
            self.told.lock().insert(key, news);
        }
        Ok(())
    }
}

async fn write(cluster: &Cluster, Key { kind, name }: &Key, problem: &Problem) -> Result<()> {
    let Some(resource) = cluster.installed.borrow().resource(*kind) else { return Ok(()) };
    // `kubectl describe` finds events by UID. The chart allows listing these kinds, but not getting them.
    let named = ListParams::default().fields(&format!("metadata.name={}", name.name));
    let found = Raw::api(&cluster.client, &resource, &name.namespace).list_metadata(&named).await?;
    let Some(object) = found.items.first() else { return Ok(()) };
    let field = if *kind == Kind::Ingress { format!("{}: ", problem.field()) } else { String::new() };
    let message = format!("{field}{}; {}", problem.message, problem.remedy);
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    let event = serde_json::from_value(json!({
        "metadata": {"generateName": format!("{MANAGER}-")},
        "involvedObject": {
            "apiVersion": resource.api_version, "kind": resource.kind,
            "namespace": name.namespace, "name": name.name, "uid": object.metadata.uid,
        },
        "type": "Warning",
        "reason": problem.reason,
        "message": &message[..message.floor_char_boundary(MAX_MESSAGE)],
        "source": {"component": MANAGER},
        "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    }))?;
    let namespace = if kind.namespaced() { &*name.namespace } else { "default" };
    Api::<Event>::namespaced(cluster.client.clone(), namespace).create(&PostParams::default(), &event).await?;
    Ok(())
}
