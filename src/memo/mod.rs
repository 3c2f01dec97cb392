//! Tables, indexes and derived tables that record what they read.
//!
//! The owner updates them once per batch, in an order in which each reads only earlier ones, and then ends the batch.
//! A derived row is computed again only if something that it read has changed, absent things included.

mod derived;
mod index;
mod readers;
mod table;

use std::{
    cell::{Cell, RefCell},
    hash::{BuildHasher, Hash},
    rc::Rc,
};

pub use derived::Derived;
pub use index::Index;
pub use table::Table;

/// It keeps the order of a batch, in which each stage then finds the rows of the last side by side in memory.
type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// Rows that a derived table or an index can follow.
pub trait Source {
    type Key;
    type Row;

    /// Visits each row that this batch has changed, with what it was and what it is.
    fn changes(&self, visit: impl FnMut(&Self::Key, Option<&Self::Row>, Option<&Self::Row>));

    /// The row, without recording a read.
    fn row(&self, key: &Self::Key) -> Option<Self::Row>;
}

/// What a store needs of its members.
pub trait Memo {
    fn new(graph: &Rc<Graph>) -> Self;

    fn end_batch(&self);

    /// Whether any row depends on this.
    fn depends_on(&self, _fact: Fact) -> bool {
        false
    }

    #[cfg(test)]
    fn is_empty(&self) -> bool;
}

/// Declares a struct of tables that is itself a [`Memo`].
macro_rules! store {
    ($(#[$meta:meta])* $vis:vis struct $name:ident { $($(#[$doc:meta])* $access:vis $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        $vis struct $name { $($(#[$doc])* $access $field: $type),* }

        impl $crate::memo::Memo for $name {
            fn new(graph: &std::rc::Rc<$crate::memo::Graph>) -> Self {
                Self { $($field: $crate::memo::Memo::new(graph)),* }
            }

            fn end_batch(&self) {
                $($crate::memo::Memo::end_batch(&self.$field);)*
            }

            fn depends_on(&self, fact: $crate::memo::Fact) -> bool {
                $($crate::memo::Memo::depends_on(&self.$field, fact))||*
            }

            #[cfg(test)]
            fn is_empty(&self) -> bool {
                $($crate::memo::Memo::is_empty(&self.$field))&&*
            }
        }
    };
}
pub(crate) use store;

/// Stands for one key of one table. It is a hash: a collision costs a needless computation, never a missed one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fact(u32);

type FactSet = foldhash::HashSet<Fact>;

/// Shared by tables that read each other.
#[derive(Default)]
pub struct Graph {
    tables: Cell<u32>,
    /// Its seed is secret, so that nobody can choose a name that collides. Tests count computations, and so fix it.
    #[cfg(not(test))]
    hasher: foldhash::quality::RandomState,
    #[cfg(test)]
    hasher: foldhash::quality::FixedState,
    /// By the row being computed.
    read: RefCell<Vec<Fact>>,
    /// In this batch.
    changed: RefCell<FactSet>,
    #[cfg(test)]
    pub computations: Cell<usize>,
}

impl Graph {
    pub fn end_batch(&self) {
        self.changed.take();
        self.read.take();
    }
}

/// One table's place in the graph.
struct Node {
    graph: Rc<Graph>,
    id: u32,
}

impl Node {
    fn new(graph: &Rc<Graph>) -> Self {
        Self { graph: graph.clone(), id: graph.tables.replace(graph.tables.get() + 1) }
    }

    fn fact(&self, key: &impl Hash) -> Fact {
        Fact(self.graph.hasher.hash_one((self.id, key)) as u32)
    }

    fn read(&self, key: &impl Hash) {
        self.graph.read.borrow_mut().push(self.fact(key));
    }

    fn changed(&self, key: &impl Hash) {
        self.graph.changed.borrow_mut().insert(self.fact(key));
    }
}
