//! A table with at most one row for each row of its source, kept current by remembering what each row read.

use std::{cell::RefCell, collections::BTreeSet, hash::Hash, rc::Rc};

use super::{Fact, FactSet, Graph, Memo, Source, Table, readers::Readers};

pub struct Derived<K, V> {
    table: Table<K, V>,
    readers: RefCell<Readers<K>>,
}

impl<K: Clone + Ord + Hash, V: Clone + PartialEq> Derived<K, V> {
    /// Computes the rows whose source row has changed in this batch, or anything that they read.
    pub fn update<S: Source<Key = K>>(&self, source: &S, compute: impl Fn(&K, &S::Row) -> Option<V>) {
        let graph = &self.table.node.graph;
        let (had_readers, mut computed) = (!self.readers.borrow().is_empty(), Vec::new());
        let mut run = |key: &K, row: Option<&S::Row>| {
            #[cfg(test)]
            graph.computations.update(|count| count + 1);
            graph.read.borrow_mut().clear();
            self.table.set(key, row.and_then(|row| compute(key, row)));
            let mut facts = graph.read.borrow_mut();
            facts.sort_unstable();
            facts.dedup();
            if had_readers || !facts.is_empty() {
                computed.push((key.clone(), facts[..].into()));
            }
        };
        let mut stale = if had_readers { self.stale(&graph.changed.borrow()) } else { BTreeSet::new() };
        source.changes(|key, _, row| {
            stale.remove(key);
            run(key, row);
        });
        stale.iter().for_each(|key| run(key, source.row(key).as_ref()));
        self.readers.borrow_mut().record(computed);
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.table.get(key)
    }

    /// See [`Table::keys`].
    pub fn keys(&self) -> Vec<K> {
        self.table.keys()
    }

    fn stale(&self, changed: &FactSet) -> BTreeSet<K> {
        let (readers, mut stale) = (self.readers.borrow(), BTreeSet::new());
        for fact in changed {
            stale.extend(readers.of(*fact).cloned());
        }
        stale
    }
}

impl<K: Eq + Hash, V: Clone> Source for Derived<K, V> {
    type Key = K;
    type Row = V;

    fn changes(&self, visit: impl FnMut(&K, Option<&V>, Option<&V>)) {
        self.table.changes(visit);
    }

    fn row(&self, key: &K) -> Option<V> {
        self.table.row(key)
    }
}

impl<K: Eq + Hash, V> Memo for Derived<K, V> {
    fn new(graph: &Rc<Graph>) -> Self {
        Self { table: Table::new(graph), readers: RefCell::default() }
    }

    fn end_batch(&self) {
        self.table.end_batch();
    }

    fn depends_on(&self, fact: Fact) -> bool {
        self.readers.borrow().of(fact).next().is_some()
    }

    #[cfg(test)]
    fn is_empty(&self) -> bool {
        self.table.is_empty() && self.readers.borrow().is_empty()
    }
}
