//! Which kinds the cluster has, and in which version.
//!
//! The answer comes from watching each CustomResourceDefinition by name. The discovery API would not do: it lags, it
//! cannot be watched, and its errors look like absence. Here a kind is absent only if a successful list says so.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use kube::{
    api::ApiResource,
    runtime::watcher::{Config, Event},
};
use serde::Deserialize;
use tokio::sync::watch::{Receiver, Sender};

use super::{
    raw::{Raw, resource, resource_of},
    watch::{self, Events, Watcher},
};
use crate::api::{CHANCERY_GROUP, GATEWAY_GROUP, Kind};

#[derive(Clone, Default, PartialEq)]
pub struct Installed(BTreeMap<Kind, Definition>);

#[derive(Clone, PartialEq)]
struct Definition {
    version: Option<&'static str>,
    bundle: String,
}

impl Installed {
    pub fn resource(&self, kind: Kind) -> Option<ApiResource> {
        let version = if is_custom(kind) { self.0.get(&kind)?.version? } else { kind.versions()[0] };
        Some(resource_of(kind, version))
    }

    /// Whether objects of a kind of ours may exist that this release cannot list, as after a downgrade.
    fn is_out_of_reach(&self, kind: Kind) -> bool {
        kind.group() == CHANCERY_GROUP && self.0.get(&kind).is_some_and(|crd| crd.version.is_none())
    }

    /// The releases of Gateway API that its definitions are from.
    pub fn bundles(&self) -> Vec<String> {
        let bundles = self.0.iter().filter(|(kind, _)| kind.group() == GATEWAY_GROUP).map(|(_, crd)| &crd.bundle);
        bundles.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }
}

/// Waits until every definition is known to be there or not. The future then keeps `installed` up to date.
pub async fn sync(watcher: &Watcher, installed: &Sender<Installed>) -> impl Future<Output = ()> {
    let crds = resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");
    let watches = Kind::ALL.iter().copied().filter(|kind| is_custom(*kind)).map(|kind| {
        let name = format!("{}.{}", kind.plural(), kind.group());
        let events = watcher.events(&crds, "", watch::named(&name));
        watch::batches(events, move |_| kind, move |crd| Definition::read(kind, crd))
    });
    let (first, rest) = watch::sync(watches.collect()).await;
    let record = move |batch: watch::Batch<Kind, Definition>| {
        installed.send_modify(|Installed(definitions)| {
            for (kind, definition) in batch {
                match definition {
                    Some(definition) => definitions.insert(kind, definition),
                    None => definitions.remove(&kind),
                };
            }
        });
    };
    record(first);
    if installed.borrow().resource(Kind::Gateway).is_none() {
        tracing::warn!("the Gateway API CRDs are not installed; they will be used as soon as they are");
    }
    rest.map(record).collect()
}

/// The events of a kind in whichever version is served at the time. While none is, its list is empty, unless it
/// is ours: an empty list of AuthPolicies would open their routes, so there is no list at all.
pub fn events(watcher: &Watcher, installed: Receiver<Installed>, kind: Kind, namespace: &str) -> Events {
    let (watcher, namespace) = (watcher.clone(), namespace.to_owned());
    let eras = stream::repeat(installed).flat_map(move |mut installed| {
        let state = move |installed: &Installed| (installed.resource(kind), installed.is_out_of_reach(kind));
        let era = state(&installed.borrow());
        let events = match &era {
            (Some(resource), _) => watcher.events(resource, &namespace, Config::default()),
            (None, true) => stream::pending().boxed(),
            (None, false) => stream::iter([Event::Init, Event::InitDone]).chain(stream::pending()).boxed(),
        };
        events.take_until(async move { installed.wait_for(|now| state(now) != era).await.is_ok() })
    });
    eras.boxed()
}

fn is_custom(kind: Kind) -> bool {
    [GATEWAY_GROUP, CHANCERY_GROUP].contains(&kind.group())
}

impl Definition {
    /// Nothing for a definition that is not established, and so has no objects yet.
    fn read(kind: Kind, crd: &Raw) -> Option<Self> {
        let Crd { metadata, spec, status } = crd.parse().ok()?;
        status.conditions?.iter().find(|condition| condition.r#type == "Established" && condition.status == "True")?;
        let is_served = |name: &&str| spec.versions.iter().any(|version| version.served && version.name == *name);
        let version = kind.versions().iter().copied().find(is_served);
        if version.is_none() {
            tracing::error!("the cluster serves {kind} in none of the versions {}", kind.versions().join(", "));
        }
        Some(Self { version, bundle: metadata.annotations.bundle })
    }
}

/// A definition without its schemas, which are nearly all of its size.
#[derive(Deserialize)]
struct Crd {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(default, rename = "gateway.networking.k8s.io/bundle-version")]
    bundle: String,
}

#[derive(Deserialize)]
struct Spec {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    served: bool,
}

#[derive(Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}
