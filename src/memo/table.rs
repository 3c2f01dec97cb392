//! Values by key, and what they were before this batch.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    hash::Hash,
    rc::Rc,
};

use super::{Fact, Graph, Map, Memo, Node, Source};

/// Reading clones a value, so values are small or shared.
pub struct Table<K, V> {
    pub(super) node: Node,
    rows: RefCell<Map<K, V>>,
    before: RefCell<Map<K, Option<V>>>,
    /// When this batch began. Every row is then new, and `before` is not filled.
    was_empty: Cell<bool>,
}

impl<K: Clone + Eq + Hash, V: Clone + PartialEq> Table<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.node.read(key);
        self.row(key)
    }

    /// Setting what is already there is no change.
    pub fn set(&self, key: &K, value: Option<V>) {
        let mut rows = self.rows.borrow_mut();
        if rows.get(key) == value.as_ref() {
            return;
        }
        let old = match value {
            Some(value) => rows.insert(key.clone(), value),
            None => rows.swap_remove(key),
        };
        if self.was_empty.get() {
            return self.node.changed(key);
        }
        self.before.borrow_mut().entry(key.clone()).or_insert_with(|| {
            self.node.changed(key);
            old
        });
    }

    /// Makes these the only rows.
    pub fn replace(&self, rows: HashMap<K, V>) {
        let gone: Vec<K> = self.rows.borrow().keys().filter(|key| !rows.contains_key(*key)).cloned().collect();
        gone.iter().for_each(|key| self.set(key, None));
        rows.into_iter().for_each(|(key, value)| self.set(&key, Some(value)));
    }

    /// In order. This is not a recorded read, so no stage may call it.
    pub fn keys(&self) -> Vec<K>
    where
        K: Ord,
    {
        let mut keys: Vec<K> = self.rows.borrow().keys().cloned().collect();
        keys.sort();
        keys
    }

    pub(super) fn len(&self) -> usize {
        self.rows.borrow().len()
    }

    pub fn fact(&self, key: &K) -> Fact {
        self.node.fact(key)
    }
}

impl<K: Eq + Hash, V: Clone> Source for Table<K, V> {
    type Key = K;
    type Row = V;

    fn changes(&self, mut visit: impl FnMut(&K, Option<&V>, Option<&V>)) {
        let rows = self.rows.borrow();
        if self.was_empty.get() {
            return rows.iter().for_each(|(key, row)| visit(key, None, Some(row)));
        }
        self.before.borrow().iter().for_each(|(key, old)| visit(key, old.as_ref(), rows.get(key)));
    }

    fn row(&self, key: &K) -> Option<V> {
        self.rows.borrow().get(key).cloned()
    }
}

impl<K, V> Memo for Table<K, V> {
    fn new(graph: &Rc<Graph>) -> Self {
        Self { node: Node::new(graph), rows: RefCell::default(), before: RefCell::default(), was_empty: true.into() }
    }

    fn end_batch(&self) {
        self.before.take();
        self.was_empty.set(self.rows.borrow().is_empty());
    }

    #[cfg(test)]
    fn is_empty(&self) -> bool {
        self.rows.borrow().is_empty()
    }
}
