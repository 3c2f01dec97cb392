//! A table with at most one row for each row of its source, kept current by remembering what each row read.

use std::{cell::RefCell, collections::BTreeSet, hash::Hash, rc::Rc};

use super::{Fact, Graph, Map, Memo, Source, Table};

pub struct Derived<K, V> {
    table: Table<K, V>,
    reads: RefCell<Map<K, Box<[Fact]>>>,
    /// The same, the other way round, by position in `reads`.
    readers: RefCell<BTreeSet<(Fact, u32)>>,
}

impl<K: Clone + Ord + Hash, V: Clone + PartialEq> Derived<K, V> {
    /// Computes the rows whose source row has changed in this batch, or anything that they read.
    pub fn update<S: Source<Key = K>>(&self, source: &S, compute: impl Fn(&K, &S::Row) -> Option<V>) {
        let graph = &self.table.node.graph;
        let run = |key: &K, row: Option<&S::Row>| {
            #[cfg(test)]
            graph.computations.update(|count| count + 1);
            graph.read.borrow_mut().clear();
            self.table.set(key, row.and_then(|row| compute(key, row)));
            self.link(key, graph.read.take());
        };
        let mut stale = self.stale(&graph.changed.borrow());
        source.changes(|key, _, row| {
            stale.remove(key);
            run(key, row);
        });
        stale.iter().for_each(|key| run(key, source.row(key).as_ref()));
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.table.get(key)
    }

    /// See [`Table::keys`].
    pub fn keys(&self) -> Vec<K> {
        self.table.keys()
    }

    fn stale(&self, changed: &[Fact]) -> BTreeSet<K> {
        let (reads, readers) = (self.reads.borrow(), self.readers.borrow());
        let changed = if reads.is_empty() { &[] } else { changed };
        let positions = changed.iter().flat_map(|fact| readers.range((*fact, 0)..=(*fact, u32::MAX)));
        positions.filter_map(|(_, position)| Some(reads.get_index(*position as usize)?.0.clone())).collect()
    }

    fn link(&self, key: &K, mut facts: Vec<Fact>) {
        facts.sort_unstable();
        facts.dedup();
        let (mut reads, mut readers) = (self.reads.borrow_mut(), self.readers.borrow_mut());
        let mut relink = |position: usize, old: &[Fact], new: &[Fact]| {
            for gone in old.iter().filter(|fact| new.binary_search(fact).is_err()) {
                readers.remove(&(*gone, position as u32));
            }
            readers
                .extend(new.iter().filter(|fact| old.binary_search(fact).is_err()).map(|own| (*own, position as u32)));
        };
        if !facts.is_empty() {
            let (position, old) = reads.insert_full(key.clone(), facts[..].into());
            relink(position, &old.unwrap_or_default(), &facts);
        } else if let Some((position, _, old)) = reads.swap_remove_full(key) {
            relink(position, &old, &[]);
            // The last row has taken its place.
            if let Some((_, moved)) = reads.get_index(position) {
                relink(reads.len(), moved, &[]);
                relink(position, &[], moved);
            }
        }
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

impl<K, V> Memo for Derived<K, V> {
    fn new(graph: &Rc<Graph>) -> Self {
        Self { table: Table::new(graph), reads: RefCell::default(), readers: RefCell::default() }
    }

    fn end_batch(&self) {
        self.table.end_batch();
    }

    fn depends_on(&self, fact: Fact) -> bool {
        self.readers.borrow().range((fact, 0)..=(fact, u32::MAX)).next().is_some()
    }

    #[cfg(test)]
    fn is_empty(&self) -> bool {
        self.table.is_empty() && self.reads.borrow().is_empty() && self.readers.borrow().is_empty()
    }
}
