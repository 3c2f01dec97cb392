//! The proxies of each Gateway: what is wanted, what exists, and who may connect.
//!
//! Every replica keeps this record, and the leader closes the gap. The state of a Gateway's proxies reaches the engine
//! only through [`Proxies::exchange`], so it is always about the workload that the engine last asked for.

mod apply;
mod manifests;
mod owned;
mod readiness;
mod tenure;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem,
    sync::Arc,
};

use futures::StreamExt;
use kube::runtime::watcher::Config;
pub use manifests::{CONFIG_FOLDER, ProxyOptions, RESERVED_PORTS, TOKEN_FOLDER};
pub use owned::addresses;
use owned::{Owned, Part};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    Cluster,
    retry::Queue,
    tokens::Account,
    watch::{self, Batch, Watcher},
};
use crate::{
    api::{Change, Key, Kind, Name, Object, StatusAddress, Unready, Workload, parameters::Unmanaged},
    engine::Engine,
};

const CONCURRENT_GATEWAYS: usize = 8;

#[derive(Default)]
pub struct Proxies {
    state: Mutex<State>,
    stale: Queue<Name>,
    news: Notify,
}

#[derive(Default)]
struct State {
    gateways: BTreeMap<Name, Gateway>,
    /// By the objects' own names.
    owned: HashMap<(Part, Name), Owned>,
    /// The addresses of every Service, since an unmanaged Gateway may name any.
    services: HashMap<Name, Vec<StatusAddress>>,
    tenure: tenure::Tenure,
    /// The Gateways whose proxies' state the engine should hear anew.
    untold: HashSet<Name>,
}

struct Gateway {
    workload: Arc<Workload>,
    /// As of the last valid workload.
    unmanaged: Option<Unmanaged>,
    /// Why the workload could not be applied.
    failure: Option<Unready>,
    /// The fingerprints of what was last applied, and of the object that came of it.
    applied: HashMap<Part, (u64, u64)>,
}

impl Proxies {
    /// Takes the workloads that changed, and returns every state that may have.
    pub fn exchange(&self, workloads: &[(Name, Option<Arc<Workload>>)]) -> Vec<Change> {
        let mut state = self.state.lock();
        for (name, workload) in workloads {
            let before = state.gateways.remove(name);
            if let Some(workload) = workload.clone() {
                let before = before.filter(|before| before.workload.uid == workload.uid);
                let unmanaged = match &before {
                    Some(before) if !workload.valid => before.unmanaged.clone(),
                    _ => workload.parameters.unmanaged.clone(),
                };
                let applied = before.map(|before| before.applied).unwrap_or_default();
                state.gateways.insert(name.clone(), Gateway { workload, unmanaged, failure: None, applied });
            }
            state.untold.insert(name.clone());
        }
        self.stale.push(workloads.iter().map(|(name, _)| name.clone()));
        let untold = mem::take(&mut state.untold).into_iter();
        untold.map(|name| Change::Proxies(name.clone(), readiness::of(&state, &name))).collect()
    }

    pub fn admits(&self, gateway: &Name, account: &Account) -> bool {
        let state = self.state.lock();
        let Some(Gateway { workload, unmanaged, .. }) = state.gateways.get(gateway) else { return false };
        let is_named = |unmanaged: &Unmanaged| account.name == gateway.refer(None, &unmanaged.service_account_name);
        unmanaged.as_ref().is_some_and(is_named)
            || state.part(workload, Part::ServiceAccount).is_some_and(|own| own.uid == account.uid)
    }

    pub fn see_owner(&self, key: &Key, object: Option<&Object>, controller_name: &str) {
        self.state.lock().tenure.see(key, object, controller_name);
        if key.kind == Kind::Gateway { self.stale.push([key.name.clone()]) } else { self.review_all() }
    }

    pub fn see_service(&self, name: &Name, addresses: Option<Vec<StatusAddress>>) {
        let State { gateways, services, untold, .. } = &mut *self.state.lock();
        match addresses {
            Some(addresses) => services.insert(name.clone(), addresses),
            None => services.remove(name),
        };
        let neighbours = gateways.range(name.refer(None, "")..).take_while(|(key, _)| key.namespace == name.namespace);
        for (key, gateway) in neighbours {
            if gateway.unmanaged.as_ref().is_some_and(|unmanaged| *unmanaged.service_name == *name.name) {
                untold.insert(key.clone());
                self.news.notify_one();
            }
        }
    }

    pub fn review_all(&self) {
        let state = self.state.lock();
        self.stale.push(state.gateways.keys().chain(state.owned.values().map(|owned| &owned.gateway)).cloned());
    }

    /// Waits until all that we made is listed. The future then follows it, and keeps it as it should be.
    pub async fn sync(&self, cluster: &Cluster, watcher: &Watcher, engine: &Engine) -> impl Future<Output = ()> {
        let (label, value) = manifests::controller_label(&cluster.options.controller_name);
        let selection = Config::default().labels(&format!("{label}={value}"));
        let mut watches = Vec::new();
        for namespace in cluster.options.scopes() {
            watches.extend(Part::ALL.map(|part| {
                let events = watcher.events(&part.resource(), namespace, selection.clone());
                watch::batches(events, move |name| (part, name), move |object| Owned::read(part, object))
            }));
        }
        let (first, mut rest) = watch::sync(watches).await;
        self.see_owned(first);
        let mut trusted = cluster.trusted.subscribe();
        let following = async move {
            loop {
                tokio::select! {
                    Some(batch) = rest.next() => self.see_owned(batch),
                    Ok(()) = trusted.changed() => self.review_all(),
                    // There is news only of Gateways that the engine knows, so this is never its first batch.
                    () = self.news.notified() => drop(engine.changes.send(Vec::new())),
                }
            }
        };
        let applying = self.stale.run("deploy the proxies of", CONCURRENT_GATEWAYS, |name| apply::run(cluster, name));
        async move {
            tokio::join!(following, applying);
        }
    }

    fn see_owned(&self, batch: Batch<(Part, Name), Owned>) {
        let mut state = self.state.lock();
        for (key, owned) in batch {
            let before = state.owned.remove(&key);
            for gateway in before.iter().chain(&owned).map(|owned| &owned.gateway) {
                self.stale.push([gateway.clone()]);
                self.tell(&mut state, gateway);
            }
            state.owned.extend(owned.map(|owned| (key, owned)));
        }
    }

    fn tell(&self, state: &mut State, gateway: &Name) {
        if state.gateways.contains_key(gateway) {
            state.untold.insert(gateway.clone());
            self.news.notify_one();
        }
    }
}

impl State {
    /// Not one that an earlier Gateway of the same name left behind.
    fn part(&self, workload: &Workload, part: Part) -> Option<&Owned> {
        let owned = self.owned.get(&(part, manifests::name(&workload.gateway)));
        owned.filter(|owned| owned.gateway_uid == workload.uid)
    }
}
