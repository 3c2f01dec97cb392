//! The stages in order: changes in, a snapshot and reports out.

mod encode;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use self::encode::Encoded;
pub use self::encode::Touched;
use crate::{
    api::{Change, Key, Name, Object, Report, Workload},
    memo::{Graph, Memo, Source},
    model::Fetch,
    resolve::{Leftovers, Resolver},
    snapshot::Snapshot,
};
pub use crate::{model::Tenants, resolve::ControllerSettings};

pub struct Translator {
    graph: Rc<Graph>,
    resolver: Resolver,
    encoded: Encoded,
    snapshot: Snapshot,
    reports: BTreeMap<Key, Option<Arc<Report>>>,
    workloads: BTreeMap<Name, Option<Arc<Workload>>>,
    fetches: BTreeMap<Arc<str>, Option<Arc<Fetch>>>,
    /// The earlier forms of the objects that roll out and were edited.
    edits: BTreeMap<Key, Option<Object>>,
    generation: u64,
}

/// What some changes would come to.
pub struct Supposed<T> {
    pub snapshot: Snapshot,
    pub touched: Touched,
    pub answer: T,
    /// The Secrets and ConfigMaps that were looked for in vain.
    pub missed: Vec<Key>,
}

impl Translator {
    pub fn new(settings: ControllerSettings) -> Self {
        let graph = Rc::default();
        Self {
            resolver: Resolver::new(&graph, settings),
            encoded: Encoded::new(&graph),
            graph,
            snapshot: Snapshot::default(),
            reports: BTreeMap::new(),
            workloads: BTreeMap::new(),
            fetches: BTreeMap::new(),
            edits: BTreeMap::new(),
            generation: 0,
        }
    }

    /// Translates a batch, and returns the Secrets and ConfigMaps that were looked for in vain.
    pub fn apply(&mut self, changes: Vec<Change>) -> Vec<Key> {
        let only_tells =
            |change: &Change| matches!(change, Change::Rollouts(_) | Change::Rejections(_) | Change::Proxies(..));
        self.generation += u64::from(!changes.iter().all(only_tells));
        let missed = self.run(changes);
        self.resolver.reports.changes(|key, _, report| drop(self.reports.insert(key.clone(), report.cloned())));
        self.resolver.workloads.changes(|key, _, own| drop(self.workloads.insert(key.name.clone(), own.cloned())));
        self.resolver.fetches.changes(|id, _, fetch| drop(self.fetches.insert(id.clone(), fetch.cloned())));
        self.resolver.objects.changes(|key, old, _| {
            if key.kind.is_staged() && !key.is_made() {
                self.edits.entry(key.clone()).or_insert_with(|| old.cloned());
            }
        });
        self.end_batch();
        missed
    }

    /// Translates edits of objects, asks a question, and translates them back.
    pub fn suppose<T>(&mut self, changes: Vec<Change>, question: impl FnOnce(&Resolver, &Touched) -> T) -> Supposed<T> {
        let (missed, mut back) = (self.run(changes), Vec::new());
        self.resolver.objects.changes(|key, old, _| {
            back.extend(
                (!key.is_made()).then(|| old.cloned().map_or_else(|| Change::Delete(key.clone()), Change::Put)),
            );
        });
        let (snapshot, touched) = (self.snapshot.clone(), self.encoded.touched(&self.resolver));
        self.end_batch();
        let answer = self.inspect(|db| question(db, &touched));
        self.run(back);
        self.end_batch();
        Supposed { snapshot, touched, answer, missed }
    }

    /// Keeps what other revisions need.
    pub fn keep(&mut self, leftovers: Leftovers) {
        self.resolver.keep(leftovers);
        self.apply(Vec::new());
    }

    fn run(&mut self, changes: Vec<Change>) -> Vec<Key> {
        let missed = self.resolver.apply(changes);
        self.encoded.update(&self.resolver);
        self.encoded.publish(&self.resolver, &mut self.snapshot);
        missed
    }

    fn end_batch(&self) {
        self.resolver.end_batch();
        self.encoded.end_batch();
        self.graph.end_batch();
    }

    /// Counts the batches that may have changed what proxies get.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The forms that the objects which roll out had when this was last called, if they were edited since.
    pub fn take_edits(&mut self) -> Vec<(Key, Option<Object>)> {
        std::mem::take(&mut self.edits).into_iter().collect()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Answers a question from the tables, and forgets what that read.
    pub fn inspect<T>(&self, question: impl FnOnce(&Resolver) -> T) -> T {
        let answer = question(&self.resolver);
        self.graph.end_batch();
        answer
    }

    /// The reports that differ since they were last taken. Every object has one, if only empty, until it is deleted.
    pub fn take_reports(&mut self) -> Vec<(Key, Option<Arc<Report>>)> {
        std::mem::take(&mut self.reports).into_iter().collect()
    }

    /// The workloads that differ since they were last taken. `None` means that the Gateway is gone, or not ours.
    pub fn take_workloads(&mut self) -> Vec<(Name, Option<Arc<Workload>>)> {
        std::mem::take(&mut self.workloads).into_iter().collect()
    }

    /// The fetches that differ since they were last taken, by their documents' ids. `None` means that no policy wants one.
    pub fn take_fetches(&mut self) -> Vec<(Arc<str>, Option<Arc<Fetch>>)> {
        std::mem::take(&mut self.fetches).into_iter().collect()
    }

    /// Whether any result depends on this Secret or ConfigMap.
    pub fn uses(&self, key: &Key) -> bool {
        self.resolver.uses(key)
    }
}
