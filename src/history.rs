//! The latest snapshot versions, with what changed in each and why. It is bounded, and holds names alone.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::{
    api::{Change, Document, Key},
    snapshot::{ResourceChange, Snapshot, Type, Version},
};

/// For revisions that change only endpoints, and again for the others, so that pod churn pushes out no edit.
const REVISIONS_KEPT: usize = 50;
/// Of a revision's Gateways, causes and resources, in the list of all revisions.
const NAMES_LISTED: usize = 20;
/// Of a large revision's causes, and again of its resources. All large revisions together keep twice as many.
const NAMES_KEPT: usize = 25_000;

#[derive(Clone, Default, Serialize)]
pub struct History {
    /// How many batches there were. Conditions may change with any, even one that makes no revision.
    batches: u64,
    /// The newest first.
    revisions: VecDeque<Arc<Revision>>,
    /// The latest of those that have more names than are listed, in full. The newest first.
    #[serde(skip)]
    large: VecDeque<Arc<Revision>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Revision {
    time: Timestamp,
    /// Of the first Gateways that changed. One that is gone has none.
    versions: BTreeMap<Arc<str>, Option<Version>>,
    causes: Causes,
    resources: Vec<ResourceChange>,
    resource_count: usize,
    endpoints_only: bool,
}

/// The objects in a batch.
#[derive(Default, Serialize)]
pub struct Causes {
    first: Vec<Cause>,
    count: usize,
}

/// An object, or else an issuer's document, and what happened to it.
#[derive(Clone)]
struct Cause(Option<Key>, &'static str);

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self(Some(key), verb) => serializer.collect_str(&format_args!("{key} {verb}")),
            Self(None, verb) => serializer.collect_str(&format_args!("an issuer's document {verb}")),
        }
    }
}

impl Causes {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn extend(&mut self, changes: &[Change]) {
        for change in changes {
            let (key, verb) = match change {
                Change::Put(object) => (Some(object.key()), "applied"),
                Change::Delete(key) => (Some(key), "deleted"),
                Change::Hold(key) => (Some(key), "deleted, and held"),
                Change::Document(_, Some(Document { text: Some(_), failure: None })) => (None, "fetched"),
                _ => continue,
            };
            self.count += 1;
            self.first.extend((self.count <= NAMES_KEPT).then(|| Cause(key.cloned(), verb)));
        }
    }
}

impl History {
    pub fn record(&mut self, causes: Causes, old: &Snapshot, new: &Snapshot) {
        self.batches += 1;
        let changes = old.changes_to(new);
        if changes.is_empty() {
            return;
        }
        let gateways = changes.chunk_by(|a, b| a.gateway == b.gateway).take(NAMES_LISTED).map(|own| &own[0].gateway);
        let endpoints_only = changes.iter().all(|change| change.r#type == Type::Endpoint);
        let whole = Revision {
            time: Timestamp::now(),
            versions: gateways.map(|name| (name.clone(), new.gateway(name).map(|all| all.version()))).collect(),
            causes,
            resources: changes.iter().take(NAMES_KEPT).cloned().collect(),
            resource_count: changes.len(),
            endpoints_only,
        };
        self.revisions.push_front(Arc::new(whole.listed()));
        let mut alike = 0;
        self.revisions.retain(|revision| {
            let is_alike = revision.endpoints_only == endpoints_only;
            alike += usize::from(is_alike);
            !is_alike || alike <= REVISIONS_KEPT
        });
        if whole.causes.count.max(whole.resource_count) > NAMES_LISTED {
            self.large.push_front(Arc::new(whole));
        }
        self.large.retain(|own| self.revisions.iter().any(|listed| listed.time == own.time));
        while self.large.iter().map(|own| own.causes.first.len() + own.resources.len()).sum::<usize>() > 2 * NAMES_KEPT
        {
            let churn = self.large.iter().rposition(|own| own.endpoints_only);
            self.large.remove(churn.unwrap_or(self.large.len() - 1));
        }
    }

    /// With only the revision of this time, and all its names that are still kept.
    pub fn only(self, time: &str) -> Self {
        let time = time.parse().ok();
        let found = self.large.iter().chain(&self.revisions).find(|own| Some(own.time) == time).cloned();
        Self { revisions: found.into_iter().collect(), ..self }
    }
}

impl Revision {
    fn listed(&self) -> Self {
        let first = self.causes.first.iter().take(NAMES_LISTED).cloned().collect();
        Self {
            versions: self.versions.clone(),
            causes: Causes { first, count: self.causes.count },
            resources: self.resources.iter().take(NAMES_LISTED).cloned().collect(),
            ..*self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::{Part, Resource};

    #[test]
    fn pod_churn_is_bounded_and_pushes_out_no_edit() {
        let (mut history, mut snapshot) = (History::default(), Snapshot::default());
        for (round, r#type) in [Type::Route].into_iter().chain([Type::Endpoint; 200]).enumerate() {
            let (old, bytes) = (snapshot.clone(), round.to_string().into());
            snapshot.edit("a/b").insert(Arc::new(Resource::whole(r#type, Part { bytes, ..Part::default() })));
            history.record(Causes::default(), &old, &snapshot);
        }
        assert_eq!(history.revisions.len(), REVISIONS_KEPT + 1);
        assert_eq!(history.revisions[REVISIONS_KEPT].resources[0].r#type, Type::Route);
    }
}
