//! What resources are assembled from, down to what a single object wrote, so that one can be swapped alone.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use jiff::Timestamp;

use super::{Closure, Type};
use crate::api::{Key, distinct};

/// Encoded fields that are a valid piece of their resource with or without the other parts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Part {
    /// Names the same piece in every version of the resource.
    pub id: Arc<str>,
    pub bytes: Bytes,
    /// What a proxy must hold for as long as it holds this.
    pub needs: Box<[Need]>,
    /// The input objects that it came from.
    pub origins: Box<[Key]>,
    /// Whether the bytes hold a secret, which Envoy may quote when it rejects them.
    pub sensitive: bool,
    /// How it was closed, if it only stands in for a route.
    pub closure: Option<Closure>,
    /// What it was [joined](Self::joined) from, if it was.
    pub matches: Option<Box<[HostMatch]>>,
}

/// The type and name of a resource that another one refers to.
pub type Need = (Type, Arc<str>);

/// Makes a message from its name and the bytes of its contents in sequence.
pub type Frame = fn(name: &str, contents: Vec<u8>) -> Vec<u8>;

/// One match of one rule of a route, for any virtual host.
#[derive(PartialEq, Eq)]
pub struct EncodedMatch {
    /// Its id names the route.
    pub part: Part,
    /// Among equally specific hostnames the least goes first, and then the least id.
    pub sort_key: SortKey,
    /// Whether it has statistics, which Envoy names after its virtual host.
    pub is_counted_by_host: bool,
}

type SortKey = ([u16; 6], Option<Timestamp>);

/// A match in one virtual host, after how specific the route's hostname is there. The most specific goes first.
pub type HostMatch = (usize, Arc<EncodedMatch>);

impl Part {
    /// A part made of matches, which must be in order. It has no bytes of its own: its table arranges theirs.
    pub fn joined(id: Arc<str>, list: Vec<HostMatch>) -> Self {
        debug_assert!(list.iter().map(order).is_sorted());
        let parts = || list.iter().map(|(_, one)| &one.part);
        let needs = parts().flat_map(|part| part.needs.iter().cloned()).collect();
        let origins = parts().flat_map(|part| part.origins.iter().cloned()).collect();
        let sensitive = parts().any(|part| part.sensitive);
        let closure = parts().filter_map(|part| part.closure).min();
        Self { sensitive, closure, matches: Some(list.into()), ..Self::new(id, Vec::new(), needs, origins) }
    }

    /// Whether a proxy gets the same of both.
    pub fn is_like(&self, other: &Self) -> bool {
        self.bytes == other.bytes && bytes_of(self.list()).eq(bytes_of(other.list()))
    }

    /// Parts are kept for long and in great numbers, so theirs is no spare capacity.
    pub fn new(id: Arc<str>, bytes: Vec<u8>, needs: Vec<Need>, origins: Vec<Key>) -> Self {
        Self {
            id,
            bytes: bytes.into_boxed_slice().into(),
            needs: distinct(needs),
            origins: distinct(origins),
            ..Self::default()
        }
    }

    /// All the matches of each route, as a part with that route's id. A part without matches is its own only share.
    pub fn shares(self: &Arc<Self>) -> Vec<Arc<Self>> {
        if self.matches.is_none() {
            return vec![self.clone()];
        }
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for one in self.list() {
            by_id.entry(&one.1.part.id).or_default().push(one.clone());
        }
        by_id.into_iter().map(|(id, list)| Self::share_of(id, list)).collect()
    }

    /// The ids of its [shares](Self::shares), with repeats.
    pub fn share_ids(&self) -> impl Iterator<Item = &Arc<str>> {
        self.list().iter().map(|(_, one)| &one.part.id).chain(self.matches.is_none().then_some(&self.id))
    }

    /// The same part made of other [shares](Self::shares). `None` if it has no matches and is given no share.
    pub fn with_shares(&self, mut shares: Vec<Arc<Self>>) -> Option<Arc<Self>> {
        if self.matches.is_none() {
            return shares.pop();
        }
        let mut list: Vec<_> = shares.iter().flat_map(|share| share.list()).cloned().collect();
        list.sort_by(|a, b| order(a).cmp(&order(b)));
        Some(Arc::new(Self::joined(self.id.clone(), list)))
    }

    /// A route's share with other bytes for each match. `None` if it has no matches.
    pub(super) fn closed(&self, closure: Closure, close: impl Fn(&[u8]) -> Vec<u8>) -> Option<Arc<Self>> {
        let list = self.matches.as_ref()?.iter().map(|(specificity, one)| {
            let part = Self::new(self.id.clone(), close(&one.part.bytes), Vec::new(), one.part.origins.to_vec());
            let part = Self { closure: Some(closure), ..part };
            (*specificity, Arc::new(EncodedMatch { part, ..**one }))
        });
        Some(Self::share_of(&self.id, list.collect()))
    }

    /// The bytes of the other routes' matches in this host that come after the share's first.
    pub(super) fn after<'a>(&'a self, share: &'a Self) -> impl Iterator<Item = &'a [u8]> {
        let first = share.list().first().map(order);
        let later = self.list().iter().filter(move |one| Some(order(one)) > first && one.1.part.id != share.id);
        later.map(|(_, one)| &one.part.bytes[..])
    }

    fn share_of(id: &Arc<str>, list: Vec<HostMatch>) -> Arc<Self> {
        let bytes = bytes_of(&list).collect::<Vec<_>>().concat().into();
        Arc::new(Self { bytes, ..Self::joined(id.clone(), list) })
    }

    pub fn list(&self) -> &[HostMatch] {
        self.matches.as_deref().unwrap_or_default()
    }
}

pub fn bytes_of(matches: &[HostMatch]) -> impl Iterator<Item = &[u8]> {
    matches.iter().map(|(_, one)| &one.part.bytes[..])
}

fn order((specificity, one): &HostMatch) -> (Reverse<usize>, SortKey, &str) {
    (Reverse(*specificity), one.sort_key, &one.part.id)
}
