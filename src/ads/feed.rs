//! Splits snapshots by Gateway, so that a change wakes only the streams that it concerns.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{session::Precedents, wire::Lists};
use crate::snapshot::{Resources, Snapshot};

pub struct Feeds {
    snapshots: watch::Receiver<Option<Snapshot>>,
    gateways: Mutex<HashMap<Arc<str>, Feed>>,
}

/// What the proxies of one Gateway share.
struct Feed {
    /// `None` while the Gateway does not exist.
    resources: watch::Sender<Option<Arc<Resources>>>,
    precedents: Arc<Precedents>,
    lists: Arc<Lists>,
}

impl Feeds {
    pub fn new(snapshots: watch::Receiver<Option<Snapshot>>) -> Self {
        Self { snapshots, gateways: Mutex::default() }
    }

    pub fn follow(&self, gateway: &Arc<str>) -> (watch::Receiver<Option<Arc<Resources>>>, Arc<Precedents>, Arc<Lists>) {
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
            if feed.resources.borrow().as_ref().map(Arc::as_ptr) != current.as_ref().map(Arc::as_ptr) {
                feed.resources.send_replace(current);
            }
            feed.is_wanted()
        });
    }

    fn current(&self, gateway: &str) -> Option<Arc<Resources>> {
        self.snapshots.borrow().as_ref()?.gateway(gateway).cloned()
    }
}

impl Feed {
    /// A Gateway's precedents outlast its streams, since a proxy needs them most when it reconnects.
    fn is_wanted(&self) -> bool {
        !self.resources.is_closed() || self.resources.borrow().is_some()
    }
}
