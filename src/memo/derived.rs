//! A table with at most one row for each row of its source, kept current by remembering what each row read.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    hash::Hash,
    rc::Rc,
};

use super::{Fact, Graph, Memo, Source, Table};

pub struct Derived<K, V> {
    table: Table<K, V>,
    reads: RefCell<HashMap<Rc<K>, Box<[Fact]>>>,
    /// The same, the other way round. No reader is `None`: that marks where a fact's readers start.
    readers: RefCell<BTreeSet<(Fact, Option<Rc<K>>)>>,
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
        let mut stale: BTreeSet<Rc<K>> = graph.changed.borrow().iter().flat_map(|fact| self.readers(*fact)).collect();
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

    fn link(&self, key: &K, mut facts: Vec<Fact>) {
        facts.sort_unstable();
        facts.dedup();
        let (mut reads, mut readers) = (self.reads.borrow_mut(), self.readers.borrow_mut());
        let (key, old) = match reads.remove_entry(key) {
            Some(known) => known,
            None if facts.is_empty() => return,
            None => (Rc::new(key.clone()), Box::default()),
        };
        for gone in old.iter().filter(|fact| facts.binary_search(fact).is_err()) {
            readers.remove(&(*gone, Some(key.clone())));
        }
        for new in facts.iter().filter(|fact| old.binary_search(fact).is_err()) {
            readers.insert((*new, Some(key.clone())));
        }
        if !facts.is_empty() {
            reads.insert(key, facts.into());
        }
    }
}

impl<K: Ord, V> Derived<K, V> {
    fn readers(&self, fact: Fact) -> Vec<Rc<K>> {
        let readers = self.readers.borrow();
        readers.range((fact, None)..).take_while(|(own, _)| *own == fact).filter_map(|(_, key)| key.clone()).collect()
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

impl<K: Ord, V> Memo for Derived<K, V> {
    fn new(graph: &Rc<Graph>) -> Self {
        Self { table: Table::new(graph), reads: RefCell::default(), readers: RefCell::default() }
    }

    fn end_batch(&self) {
        self.table.end_batch();
    }

    fn depends_on(&self, fact: Fact) -> bool {
        !self.readers(fact).is_empty()
    }

    #[cfg(test)]
    fn is_empty(&self) -> bool {
        self.table.is_empty() && self.reads.borrow().is_empty() && self.readers.borrow().is_empty()
    }
}
