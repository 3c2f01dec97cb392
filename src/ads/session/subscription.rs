//! The names that a proxy wants of one type.

use std::sync::Arc;

use tonic::Status;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    ads::{limits, nodes::Variant, wire::Request},
    snapshot::Collection,
};

const WILDCARD: &str = "*";

pub struct Subscription {
    has_wildcard: bool,
    wildcard: bool,
    /// Until a proxy first names anything, no names means all of them.
    named: bool,
    /// Sorted. The text of a name that exists is the snapshot's own.
    names: Vec<Arc<str>>,
    /// Of the last state-of-the-world request's names in any order, since every answer repeats them.
    digest: Option<u64>,
}

/// What a request changed.
#[derive(Default)]
pub struct Change {
    /// Whether the wildcard was asked for.
    pub everything: bool,
    /// Names that were not wanted before.
    pub added: Vec<Arc<str>>,
    /// Names that were, and that the proxy must be told about again.
    pub repeated: Vec<Arc<str>>,
}

impl Subscription {
    pub fn new(has_wildcard: bool) -> Self {
        Self { has_wildcard, wildcard: false, named: false, names: Vec::new(), digest: None }
    }

    pub fn covers(&self, name: &str) -> bool {
        self.wildcard || self.names(name)
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// `None` if the request changes nothing.
    pub fn apply(&mut self, variant: Variant, request: &Request, known: &Collection) -> Result<Option<Change>, Status> {
        let is_repeat = match variant {
            Variant::Sotw => {
                let digest = request.names.iter().fold(0, |sum, name| xxh3_64(name.as_bytes()).wrapping_add(sum));
                self.digest.replace(digest) == Some(digest)
            }
            Variant::Delta => request.names.is_empty() && request.dropped.is_empty() && (self.named || self.wildcard),
        };
        if is_repeat {
            return Ok(None);
        }
        self.named |= !request.names.is_empty() || !request.dropped.is_empty();
        let ((names, star), (dropped, star_dropped)) = (self.sorted(&request.names), self.sorted(&request.dropped));
        let asks_for_all = star || (self.has_wildcard && !self.named);
        let mut change = Change::default();
        match variant {
            Variant::Sotw => {
                self.wildcard = asks_for_all;
                self.names.retain(|name| names.binary_search(&&**name).is_ok());
            }
            Variant::Delta => {
                change.everything = asks_for_all;
                self.wildcard = asks_for_all || (self.wildcard && !star_dropped);
                let gone = self.names.extract_if(.., |name| dropped.binary_search(&&**name).is_ok());
                // The proxy cannot know whether the wildcard covers what it drops.
                change.repeated.extend(gone.filter(|_| self.wildcard));
            }
        }
        for name in names {
            let share = || known.get_key_value(name).map_or_else(|| name.into(), |(name, _)| name.clone());
            if !self.names(name) {
                change.added.push(share());
            } else if variant == Variant::Delta {
                change.repeated.push(share());
            }
        }
        self.add(&change.added)?;
        Ok(Some(change))
    }

    fn names(&self, name: &str) -> bool {
        self.names.binary_search_by(|other| (**other).cmp(name)).is_ok()
    }

    fn add(&mut self, names: &[Arc<str>]) -> Result<(), Status> {
        self.names.reserve_exact(names.len());
        self.names.extend_from_slice(names);
        // This sort merges two sorted runs in linear time.
        self.names.sort();
        let bytes: usize = self.names.iter().map(|name| name.len()).sum();
        if self.names.len() > limits::NAMES || bytes > limits::REQUEST_BYTES {
            return Err(limits::too_many_names());
        }
        Ok(())
    }

    /// The distinct names apart from the wildcard, and whether that was among them.
    fn sorted<'a>(&self, names: &[&'a str]) -> (Vec<&'a str>, bool) {
        let mut sorted: Vec<_> = names.iter().copied().filter(|&name| !self.has_wildcard || name != WILDCARD).collect();
        let star = sorted.len() < names.len();
        sorted.sort_unstable();
        sorted.dedup();
        (sorted, star)
    }
}
