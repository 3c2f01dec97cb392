//! The names that a proxy wants of one type.

use std::sync::Arc;

use imbl::OrdSet;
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
    /// Most proxies name exactly what there is, and all of those share the snapshot's own set.
    names: OrdSet<Arc<str>>,
    bytes: usize,
    /// Of the last state-of-the-world request's names in any order, since every answer repeats them.
    digest: Option<u64>,
}

/// What a request changed.
pub struct Change {
    /// Whether the wildcard was asked for.
    pub everything: bool,
    /// Names that were not wanted before.
    pub added: OrdSet<Arc<str>>,
    /// Names that were, and that the proxy must be told about again.
    pub repeated: Vec<Arc<str>>,
}

impl Subscription {
    pub fn new(has_wildcard: bool) -> Self {
        Self { has_wildcard, wildcard: false, named: false, names: OrdSet::new(), bytes: 0, digest: None }
    }

    pub fn covers(&self, name: &str) -> bool {
        self.wildcard || self.names.contains(name)
    }

    /// Whether it is plain, without looking at each name, that all of these are wanted.
    pub fn covers_all(&self, resources: &Collection) -> bool {
        self.wildcard || self.names.ptr_eq(resources.names())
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
        let is_delta = variant == Variant::Delta;
        let gone: Vec<_> = match variant {
            Variant::Sotw => self.names.iter().filter(|&it| names.binary_search(&&**it).is_err()).cloned().collect(),
            Variant::Delta => dropped.into_iter().filter_map(|name| self.names.get(name).cloned()).collect(),
        };
        gone.iter().for_each(|name| drop(self.names.remove(name)));
        self.bytes -= gone.iter().map(|name| name.len()).sum::<usize>();
        self.wildcard = asks_for_all || (is_delta && self.wildcard && !star_dropped);
        // The proxy cannot know whether the wildcard covers what it drops.
        let repeated = if is_delta && self.wildcard { gone } else { Vec::new() };
        let mut change = Change { everything: is_delta && asks_for_all, added: OrdSet::new(), repeated };
        if self.names.is_empty() && known.names().iter().map(|name| &**name).eq(names.iter().copied()) {
            change.added = known.names().clone();
        } else {
            for name in names {
                match self.names.get(name) {
                    Some(name) if is_delta => change.repeated.push(name.clone()),
                    Some(_) => {}
                    None => drop(change.added.insert(known.names().get(name).map_or_else(|| name.into(), Arc::clone))),
                }
            }
        }
        self.add(&change.added, known)?;
        Ok(Some(change))
    }

    fn add(&mut self, names: &OrdSet<Arc<str>>, known: &Collection) -> Result<(), Status> {
        self.bytes += names.iter().map(|name| name.len()).sum::<usize>();
        if self.names.len() + names.len() > limits::NAMES || self.bytes > limits::REQUEST_BYTES {
            return Err(limits::too_many_names());
        }
        if self.names.is_empty() {
            self.names = names.clone();
        } else {
            self.names.extend(names.iter().cloned());
        }
        if self.names == *known.names() {
            self.names = known.names().clone();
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
