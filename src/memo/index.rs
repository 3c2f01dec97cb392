//! What the rows of other tables say, gathered into sorted groups.

use std::{
    cell::RefCell,
    collections::{BTreeMap, btree_map::Entry},
    hash::Hash,
    rc::Rc,
};

use super::{Graph, Memo, Node, Source, Table};

/// Holds entries of a group `G`, a key `K` within it and a value `V`. Several rows may give the same entry, and it
/// stays while any does. As a [`Source`], it has one row for each group that is not empty.
pub struct Index<G, K = (), V = ()> {
    node: Node,
    entries: RefCell<BTreeMap<Position<K>, Counted<V>>>,
    groups: Table<G, Group>,
    /// The numbers of groups that are gone, for new ones to take.
    spare_numbers: RefCell<Vec<u32>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Group {
    /// Stands for it in `entries`, where it is small and quick to compare.
    number: u32,
    size: u32,
}

/// No entry's key is `None`: that marks where its group starts.
type Position<K> = (u32, Option<K>);

struct Counted<V> {
    value: V,
    rows: u32,
}

impl<G: Clone + Ord + Hash, K: Clone + Ord, V: Clone + PartialEq> Index<G, K, V> {
    /// Follows this batch's changes in one source. `entries` must read nothing but its arguments.
    pub fn update<S: Source>(&self, source: &S, entries: impl Fn(&S::Key, &S::Row) -> Vec<(G, K, V)>) {
        // Additions come first, so that an entry which stays is never seen to change.
        source.changes(|key, _, new| new.into_iter().flat_map(|row| entries(key, row)).for_each(|new| self.add(new)));
        source.changes(|key, old, _| old.into_iter().flat_map(|row| entries(key, row)).for_each(|old| self.drop(old)));
    }

    pub fn keys(&self, group: &G) -> Vec<K> {
        self.collect(group, |key, _| key.clone())
    }

    /// In the order of their keys.
    pub fn values(&self, group: &G) -> Vec<V> {
        self.collect(group, |_, value| value.clone())
    }

    /// See [`Table::keys`].
    pub fn groups(&self) -> Vec<G> {
        self.groups.keys()
    }

    /// The least of [`Self::keys`].
    pub fn first_key(&self, group: &G) -> Option<K> {
        self.node.read(group);
        let (own, entries) = (self.groups.row(group)?, self.entries.borrow());
        entries.range((own.number, None)..).find_map(|((_, key), _)| key.clone())
    }

    pub fn len(&self, group: &G) -> usize {
        self.groups.get(group).map_or(0, |own| own.size as usize)
    }

    fn collect<T>(&self, group: &G, pick: impl Fn(&K, &V) -> T) -> Vec<T> {
        self.node.read(group);
        let (Some(own), entries) = (self.groups.row(group), self.entries.borrow()) else { return Vec::new() };
        let members = entries.range((own.number, None)..).take(own.size as usize);
        members.filter_map(|((_, key), counted)| Some(pick(key.as_ref()?, &counted.value))).collect()
    }

    fn add(&self, (group, key, value): (G, K, V)) {
        let own = self.groups.row(&group).unwrap_or_else(|| Group {
            number: self.spare_numbers.borrow_mut().pop().unwrap_or(self.groups.len() as u32),
            size: 0,
        });
        match self.entries.borrow_mut().entry((own.number, Some(key))) {
            Entry::Vacant(entry) => {
                self.resize(&group, Group { size: own.size + 1, ..own });
                entry.insert(Counted { value, rows: 1 });
            }
            Entry::Occupied(mut entry) => {
                if entry.get().value != value {
                    self.node.changed(&group);
                }
                entry.insert(Counted { value, rows: entry.get().rows + 1 });
            }
        }
    }

    fn drop(&self, (group, key, _): (G, K, V)) {
        let Some(own) = self.groups.row(&group) else { return };
        if let Entry::Occupied(mut entry) = self.entries.borrow_mut().entry((own.number, Some(key))) {
            entry.get_mut().rows -= 1;
            if entry.get().rows == 0 {
                self.resize(&group, Group { size: own.size - 1, ..own });
                entry.remove();
            }
        }
    }

    fn resize(&self, group: &G, now: Group) {
        self.spare_numbers.borrow_mut().extend((now.size == 0).then_some(now.number));
        self.groups.set(group, (now.size > 0).then_some(now));
        self.node.changed(group);
    }
}

impl<G: Eq + Hash, K, V> Source for Index<G, K, V> {
    type Key = G;
    type Row = ();

    fn changes(&self, mut visit: impl FnMut(&G, Option<&()>, Option<&()>)) {
        self.groups.changes(|group, old, new| {
            if old.is_some() != new.is_some() {
                visit(group, old.and(Some(&())), new.and(Some(&())));
            }
        });
    }

    fn row(&self, group: &G) -> Option<()> {
        self.groups.row(group).and(Some(()))
    }
}

impl<G, K, V> Memo for Index<G, K, V> {
    fn new(graph: &Rc<Graph>) -> Self {
        Self {
            node: Node::new(graph),
            entries: RefCell::default(),
            groups: Table::new(graph),
            spare_numbers: RefCell::default(),
        }
    }

    fn end_batch(&self) {
        self.groups.end_batch();
    }

    #[cfg(test)]
    fn is_empty(&self) -> bool {
        self.entries.borrow().is_empty() && self.groups.is_empty()
    }
}
