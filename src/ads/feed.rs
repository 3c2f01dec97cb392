//! Splits snapshots by Gateway, so that a change wakes only the streams that it concerns.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{session::Precedents, wire::Lists};
use crate::snapshot::{Candidate, Resources, Snapshot};

pub struct Feeds {
    snapshots: watch::Receiver<Option<Snapshot>>,
    gateways: Mutex<HashMap<Arc<str>, Feed>>,
}

/// What the proxies of one Gateway share.
struct Feed {
    resources: watch::Sender<Revisions>,
    precedents: Arc<Precedents>,
    lists: Arc<Lists>,
}

#[derive(Clone, Default)]
pub struct Revisions {
    /// `None` while the Gateway does not exist.
    stable: Option<Arc<Resources>>,
    candidate: Option<Arc<Candidate>>,
}

impl Revisions {
    pub fn for_proxy(&self, names: &[String]) -> Option<Arc<Resources>> {
        self.candidate.as_ref().and_then(|own| own.for_proxy(names)).or(self.stable.as_ref()).cloned()
    }
}

impl Feeds {
    pub fn new(snapshots: watch::Receiver<Option<Snapshot>>) -> Self {
        Self { snapshots, gateways: Mutex::default() }
    }

    pub fn follow(&self, gateway: &Arc<str>) -> (watch::Receiver<Revisions>, Arc<Precedents>, Arc<Lists>) {
        let mut gateways = self.gateways.lock();
        if !gateways.contains_key(gateway) {
            gateways.retain(|_, feed| feed.is_wanted());
        }
        let new = || Feed {
            resources: watch::Sender::new(self.current(gateway)),
            precedents: Arc::default(),
            lists: Arc::default(),
        };
        let feed = gateways.entry(gateway.clone()).or_insert_with(new);
        (feed.resources.subscribe(), feed.precedents.clone(), feed.lists.clone())
    }

    /// Passes the newest snapshot on.
    pub fn refresh(&self) {
        self.gateways.lock().retain(|gateway, feed| {
            let current = self.current(gateway);
            let addresses =
                |own: &Revisions| (own.stable.as_ref().map(Arc::as_ptr), own.candidate.as_ref().map(Arc::as_ptr));
            if addresses(&feed.resources.borrow()) != addresses(&current) {
                feed.resources.send_replace(current);
            }
            feed.is_wanted()
        });
    }

    fn current(&self, gateway: &str) -> Revisions {
        let Some(snapshot) = &*self.snapshots.borrow() else { return Revisions::default() };
        Revisions { stable: snapshot.gateway(gateway).cloned(), candidate: snapshot.candidate(gateway).cloned() }
    }
}

impl Feed {
    /// A Gateway's precedents outlast its streams, since a proxy needs them most when it reconnects.
    fn is_wanted(&self) -> bool {
        !self.resources.is_closed() || self.resources.borrow().stable.is_some()
    }
}
