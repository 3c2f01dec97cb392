//! What resources are assembled from, down to what a single object wrote, so that one can be swapped alone.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use jiff::Timestamp;

use super::Type;

/// Encoded fields that are a valid piece of their resource with or without the other parts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Part {
    /// Names the same piece in every version of the resource.
    pub id: Arc<str>,
    pub bytes: Bytes,
    /// What a proxy must hold for as long as it holds this.
    pub needs: Vec<Need>,
    /// The input objects that it came from, each as `Kind namespace/name`.
    pub origins: Vec<Arc<str>>,
    /// Whether the bytes hold a secret, which Envoy may quote when it rejects them.
    pub sensitive: bool,
    /// What it was [joined](Self::joined) from, if it was.
    pub entries: Option<Box<Entries>>,
}

/// The type and name of a resource that another one refers to.
pub type Need = (Type, Arc<str>);

/// Makes a message from its name and the bytes of its contents in sequence.
pub type Frame = fn(name: &str, contents: Vec<u8>) -> Vec<u8>;

/// An item of a list that many objects write to: one match in a virtual host.
#[derive(PartialEq, Eq)]
pub struct Entry {
    /// Its id names the object that wrote it.
    pub part: Part,
    /// Within a tier the least goes first, and at equal rank the least id.
    pub rank: Rank,
}

type Rank = ([u16; 6], Option<Timestamp>);

/// An entry after its tier in one list. The greatest tier goes first.
pub type Listed = (usize, Arc<Entry>);

#[derive(Clone)]
pub struct Entries {
    list: Box<[Listed]>,
    frame: Frame,
}

impl Part {
    /// A part made of entries, which must be in order.
    pub fn joined(id: Arc<str>, list: Vec<Listed>, frame: Frame) -> Self {
        debug_assert!(list.iter().map(order).is_sorted());
        let parts = || list.iter().map(|(_, entry)| &entry.part);
        let bytes = frame(&id, parts().map(|part| &part.bytes[..]).collect::<Vec<_>>().concat());
        let needs = parts().flat_map(|part| part.needs.iter().cloned()).collect();
        let origins = parts().flat_map(|part| part.origins.iter().cloned()).collect();
        let sensitive = parts().any(|part| part.sensitive);
        let entries = Some(Box::new(Entries { list: list.into(), frame }));
        Self { sensitive, entries, ..Self::new(id, bytes, needs, origins) }
    }

    /// Parts are kept for long and in great numbers, so theirs is no spare capacity.
    pub fn new(id: Arc<str>, bytes: Vec<u8>, needs: Vec<Need>, origins: Vec<Arc<str>>) -> Self {
        Self { id, bytes: bytes.into_boxed_slice().into(), needs: set(needs), origins: set(origins), ..Self::default() }
    }

    /// All the entries of each object, as a part with that object's id. A part without entries is its own only share.
    pub fn shares(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let Some(entries) = &self.entries else { return vec![self.clone()] };
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for listed in &entries.list {
            by_id.entry(&listed.1.part.id).or_default().push(listed.clone());
        }
        by_id.into_iter().map(|(id, list)| Arc::new(Self::joined(id.clone(), list, |_, bytes| bytes))).collect()
    }

    /// The same part made of other [shares](Self::shares). `None` if it has no entries and is given no share.
    pub fn with_shares(&self, mut shares: Vec<Arc<Self>>) -> Option<Arc<Self>> {
        let Some(Entries { frame, .. }) = self.entries.as_deref() else { return shares.pop() };
        let mut list: Vec<_> =
            shares.iter().flat_map(|share| &share.entries).flat_map(|it| &it.list).cloned().collect();
        list.sort_by(|a, b| order(a).cmp(&order(b)));
        Some(Arc::new(Self::joined(self.id.clone(), list, *frame)))
    }
}

impl PartialEq for Entries {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl Eq for Entries {}

fn order((tier, entry): &Listed) -> (Reverse<usize>, Rank, &str) {
    (Reverse(*tier), entry.rank, &entry.part.id)
}

fn set<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items.shrink_to_fit();
    items
}
