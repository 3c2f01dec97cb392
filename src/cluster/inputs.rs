//! Watches every kind that translation reads in full, and hands each part of an object to whoever needs it.

use futures::StreamExt;

use super::{
    Cluster, discovery,
    proxies::addresses,
    raw::Raw,
    status::Live,
    watch::{self, Batch},
};
use crate::{
    api::{Change, Key, Kind, Object, StatusAddress},
    engine::Engine,
};

struct Input {
    object: Object,
    status: Option<Live>,
    /// Where a Service is reached.
    addresses: Option<Vec<StatusAddress>>,
}

/// Sends the engine its first batch once every list is complete, and every change after that.
pub async fn run(cluster: &Cluster, engine: &Engine) {
    let Cluster { client, options, installed, .. } = cluster;
    let mut watches = Vec::new();
    for &kind in Kind::ALL.iter().filter(|kind| !matches!(kind, Kind::Secret | Kind::ConfigMap)) {
        let mut scopes = if kind.namespaced() { options.scopes() } else { vec![""] };
        // A class's parameters live beside the controller.
        if kind == Kind::GatewayParameters && !options.watches(&options.namespace) {
            scopes.push(&options.namespace);
        }
        watches.extend(scopes.into_iter().map(|namespace| {
            let events = discovery::events(client, installed.subscribe(), kind, namespace);
            watch::batches(events, move |name| Key { kind, name }, move |object| Some(Input::read(kind, object)))
        }));
    }
    let (first, mut rest) = watch::sync(watches).await;
    tracing::info!(objects = first.len(), "listed the cluster");
    let mut installed = installed.subscribe();
    let mut changes = dispatch(cluster, first);
    changes.push(Change::CrdVersions(installed.borrow_and_update().bundles()));
    while changes.is_empty() || engine.changes.send(changes).is_ok() {
        changes = tokio::select! {
            Some(batch) = rest.next() => dispatch(cluster, batch),
            Ok(()) = installed.changed() => vec![Change::CrdVersions(installed.borrow_and_update().bundles())],
        };
    }
}

fn dispatch(cluster: &Cluster, batch: Batch<Key, Input>) -> Vec<Change> {
    let changes = batch.into_iter().filter_map(|(key, input)| {
        let Some(Input { object, status, addresses }) = input else {
            cluster.statuses.forget(&key);
            if key.kind == Kind::Service {
                cluster.proxies.see_service(&key.name, None);
            }
            return Some(Change::Delete(key));
        };
        if addresses.is_some() {
            cluster.proxies.see_service(&object.key().name, addresses);
        }
        let is_news = status.is_none_or(|status| cluster.statuses.see(object.key(), status));
        is_news.then_some(Change::Put(object))
    });
    changes.collect()
}

impl Input {
    fn read(kind: Kind, object: &Raw) -> Self {
        let json = object.json();
        let (status, addresses) = (Live::read(kind, &json), (kind == Kind::Service).then(|| addresses(&json)));
        Self { object: Object::parse(kind, json), status, addresses }
    }
}
