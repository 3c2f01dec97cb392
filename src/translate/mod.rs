//! The stages in order: changes in, a snapshot and reports out.

use std::sync::Arc;

pub use crate::resolve::{Settings, Tenants};
use crate::{
    api::{Change, Key, Name, Report, Workload},
    snapshot::Snapshot,
};

pub struct Translator {
    snapshot: Snapshot,
}

/// What differs since it was last taken. `None` means that there is no longer any.
#[derive(Default)]
pub struct Update {
    /// Every input object has a report, if only an empty one.
    pub reports: Vec<(Key, Option<Arc<Report>>)>,
}

impl Translator {
    pub fn new(_settings: Settings) -> Self {
        Self { snapshot: Snapshot::default() }
    }

    /// Translates a batch, and returns the Secrets and ConfigMaps that were looked for in vain.
    pub fn apply(&mut self, _changes: Vec<Change>) -> Vec<Key> {
        Vec::new()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn take_update(&mut self) -> Update {
        Update::default()
    }

    /// The workloads that differ since they were last taken. `None` means that the Gateway is gone, or not ours.
    pub fn take_workloads(&mut self) -> Vec<(Name, Option<Arc<Workload>>)> {
        Vec::new()
    }

    /// Whether any result depends on this Secret or ConfigMap.
    pub fn uses(&self, _key: &Key) -> bool {
        false
    }
}
