//! Watches every kind that translation reads in full, and hands each part of an object to whoever needs it.

use futures::StreamExt;

use super::{
    Cluster, discovery,
    proxies::addresses,
    raw::Raw,
    status::Live,
    watch::{self, Batch, Watcher},
};
use crate::{
    api::{Change, Key, Kind, Object, StatusAddress},
    engine::Engine,
    rollout::Command,
};

struct Input {
    object: Object,
    status: Option<Live>,
    /// Where a Service is reached.
    addresses: Option<Vec<StatusAddress>>,
    /// The last one that a Gateway was given.
    command: Option<Box<Command>>,
}

/// Sends the engine its first batch once every list is complete, and every change after that.
pub async fn run(cluster: &Cluster, watcher: &Watcher, engine: &Engine) {
    let Cluster { options, installed, .. } = cluster;
    let mut watches = Vec::new();
    for &kind in Kind::ALL.iter().filter(|kind| !matches!(kind, Kind::Secret | Kind::ConfigMap)) {
        let mut scopes = if kind.namespaced() { options.scopes() } else { vec![""] };
        // A class's parameters live beside the controller.
        if kind == Kind::GatewayParameters && !options.watches(&options.namespace) {
            scopes.push(&options.namespace);
        }
        watches.extend(scopes.into_iter().map(|namespace| {
            let events = discovery::events(watcher, installed.subscribe(), kind, namespace);
            watch::batches(events, move |name| Key { kind, name }, move |object| Some(Input::read(kind, object)))
        }));
    }
    let (first, mut rest) = watch::sync(watches).await;
    tracing::info!(objects = first.len(), "listed the cluster");
    let mut installed = installed.subscribe();
    let mut changes = dispatch(cluster, engine, first);
    changes.push(Change::CrdVersions(installed.borrow_and_update().bundles()));
    while changes.is_empty() || engine.changes.send(changes).is_ok() {
        changes = tokio::select! {
            Some(batch) = rest.next() => dispatch(cluster, engine, batch),
            Ok(()) = installed.changed() => vec![Change::CrdVersions(installed.borrow_and_update().bundles())],
        };
    }
}

fn dispatch(cluster: &Cluster, engine: &Engine, batch: Batch<Key, Input>) -> Vec<Change> {
    let Cluster { options, proxies, statuses, .. } = cluster;
    let changes = batch.into_iter().filter_map(|(key, input)| {
        let (object, status, addresses) = match input {
            Some(Input { object, status, addresses, command }) => {
                if let Some(command) = command {
                    engine.rollouts.command(key.name.clone(), *command);
                    engine.wake();
                }
                (Some(object), status, addresses)
            }
            None => (None, None, None),
        };
        if statuses.see(&key, status) {
            return None;
        }
        match key.kind {
            Kind::Service => proxies.see_service(&key.name, addresses),
            Kind::Gateway | Kind::GatewayClass => proxies.see_owner(&key, object.as_ref(), &options.controller_name),
            _ => {}
        }
        Some(object.map_or(Change::Delete(key), Change::Put))
    });
    changes.collect()
}

impl Input {
    fn read(kind: Kind, object: &Raw) -> Self {
        let json = object.json();
        let (status, addresses) = (Live::read(kind, &json), (kind == Kind::Service).then(|| addresses(&json)));
        let command = json["metadata"]["annotations"][Command::ANNOTATION].as_str().filter(|_| kind == Kind::Gateway);
        let command = command.and_then(|text| serde_json::from_str(text).ok());
        Self { object: Object::parse(kind, json), status, addresses, command }
    }
}
