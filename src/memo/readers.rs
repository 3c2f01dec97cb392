//! Which rows of a derived table have read each fact.
//!
//! Most rows seldom change, so their reads lie in one sorted list, at eight bytes each. The rows that were computed
//! since that list was made are kept beside it, and are merged into it once they are an eighth as many.

use std::{collections::BTreeSet, hash::Hash, mem};

use super::{Fact, Map};

pub struct Readers<K> {
    /// In order, each with a position in `keys`.
    settled: Vec<(Fact, u32)>,
    keys: Vec<K>,
    /// These replace what `settled` says of the same rows.
    recent: Map<K, Box<[Fact]>>,
    /// The same the other way round, by position in `recent`.
    recent_by_fact: BTreeSet<(Fact, u32)>,
}

impl<K> Readers<K> {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }
}

impl<K: Eq + Hash> Readers<K> {
    pub fn of(&self, fact: Fact) -> impl Iterator<Item = &K> {
        let from_first = &self.settled[self.settled.partition_point(|(own, _)| *own < fact)..];
        let settled = from_first.iter().take_while(move |(own, _)| *own == fact);
        let settled = settled.map(|(_, position)| &self.keys[*position as usize]);
        let recent = self.recent_by_fact.range((fact, 0)..=(fact, u32::MAX));
        let recent = recent.filter_map(|(_, position)| Some(self.recent.get_index(*position as usize)?.0));
        settled.filter(|key| !self.recent.contains_key(*key)).chain(recent)
    }

    /// Takes all that each of these rows has read, which is nothing if it is gone. A row's facts must be distinct.
    pub fn record(&mut self, computed: Vec<(K, Box<[Fact]>)>) {
        if self.recent.len() + computed.len() > self.keys.len() / 8 {
            self.recent.extend(computed);
            return self.settle();
        }
        for (key, facts) in computed {
            let (position, old) = self.recent.insert_full(key, facts);
            for fact in old.unwrap_or_default() {
                self.recent_by_fact.remove(&(fact, position as u32));
            }
            self.recent_by_fact.extend(self.recent[position].iter().map(|fact| (*fact, position as u32)));
        }
    }

    fn settle(&mut self) {
        let Self { settled, keys: old_keys, recent, .. } = mem::take(self);
        let (mut keys, mut new_positions) = (Vec::new(), Vec::new());
        for key in old_keys {
            let stays = !recent.contains_key(&key);
            new_positions.push(stays.then_some(keys.len() as u32));
            keys.extend(stays.then_some(key));
        }
        let moved = |(fact, position): (Fact, u32)| Some((fact, new_positions[position as usize]?));
        let mut settled: Vec<_> = settled.into_iter().filter_map(moved).collect();
        for (key, facts) in recent.into_iter().filter(|(_, facts)| !facts.is_empty()) {
            settled.extend(facts.into_iter().map(|fact| (fact, keys.len() as u32)));
            keys.push(key);
        }
        // A stable sort finds the part that is in order already.
        settled.sort();
        settled.shrink_to_fit();
        keys.shrink_to_fit();
        (self.settled, self.keys) = (settled, keys);
    }
}

impl<K> Default for Readers<K> {
    fn default() -> Self {
        Self { settled: Vec::new(), keys: Vec::new(), recent: Map::default(), recent_by_fact: BTreeSet::new() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn after_any_batches_a_fact_has_the_readers_that_read_it_last() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut readers, mut model, mut was_split) = (Readers::default(), BTreeMap::new(), false);
        for _ in 0..1000 {
            let size = if random.u8(..) < 8 { 150 } else { 2 };
            let row = |_| {
                let facts: BTreeSet<_> = (0..random.u8(..4)).map(|_| Fact(random.u32(..20))).collect();
                (random.u8(..200), Box::from_iter(facts))
            };
            let batch: Vec<_> = (0..size).map(row).collect();
            model.extend(batch.clone());
            readers.record(batch);
            was_split |= !readers.recent.is_empty();
            for fact in (0..20).map(Fact) {
                let mut found = Vec::from_iter(readers.of(fact));
                found.sort();
                assert_eq!(found, Vec::from_iter(model.keys().filter(|key| model[key].contains(&fact))));
            }
        }
        assert!(was_split);
        readers.record(model.into_keys().map(|key| (key, Box::default())).collect());
        assert!(readers.is_empty() && readers.settled.is_empty());
    }
}
