//! Values that many objects repeat, held once.

use std::{
    cmp::Ordering,
    fmt,
    hash::{BuildHasher, Hash, Hasher},
    ops::Deref,
    sync::{Arc, LazyLock, Weak},
};

use parking_lot::Mutex;

/// Behaves as its value does, but is one pointer, and hashing it or comparing it with its equal reads no text.
pub struct Interned<T>(Arc<(u64, T)>);

/// Finds the values of one type that something holds. It forgets the others whenever it has doubled.
pub struct Pool<T>(Mutex<Values<T>>);

struct Values<T> {
    by_hash: foldhash::HashMap<u64, Weak<(u64, T)>>,
    after_last_sweep: usize,
}

/// Its seed is secret, so that nobody can choose values that collide. Tests count computations, and so fix it.
#[cfg(not(test))]
type Hashing = foldhash::quality::RandomState;
#[cfg(test)]
type Hashing = foldhash::quality::FixedState;

static HASHER: LazyLock<Hashing> = LazyLock::new(Hashing::default);

impl<T: Eq + Hash> Pool<T> {
    pub fn intern(&self, value: T) -> Interned<T> {
        let hash = HASHER.hash_one(&value);
        let mut values = self.0.lock();
        if let Some(known) = values.by_hash.get(&hash).and_then(Weak::upgrade).filter(|known| known.1 == value) {
            return Interned(known);
        }
        if values.by_hash.len() > 2 * values.after_last_sweep {
            values.by_hash.retain(|_, own| own.strong_count() > 0);
            values.by_hash.shrink_to_fit();
            values.after_last_sweep = values.by_hash.len();
        }
        let new = Arc::new((hash, value));
        values.by_hash.insert(hash, Arc::downgrade(&new));
        Interned(new)
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::new(Values { by_hash: Default::default(), after_last_sweep: 0 }))
    }
}

impl<T> Clone for Interned<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Interned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.1
    }
}

/// By the value and not by its address, since `memo` remembers the hashes of keys that nothing holds.
impl<T> Hash for Interned<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.0);
    }
}

impl<T: Eq> PartialEq for Interned<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl<T: Eq> Eq for Interned<T> {}

impl<T: Ord> Ord for Interned<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { T::cmp(self, other) }
    }
}

impl<T: Ord> PartialOrd for Interned<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: fmt::Debug> fmt::Debug for Interned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_shares_what_is_held_and_forgets_the_rest() {
        let pool = Pool::default();
        let (held, forgotten) = (pool.intern(0), HASHER.hash_one(pool.intern(1)));
        (2..1000).for_each(|number| drop(pool.intern(number)));
        assert!(pool.0.lock().by_hash.len() <= 3);
        assert!(Arc::ptr_eq(&held.0, &pool.intern(0).0));
        assert_eq!(HASHER.hash_one(pool.intern(1)), forgotten);
    }
}
