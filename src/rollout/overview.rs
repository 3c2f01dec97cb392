//! How a Gateway's rollouts stand: for `chancery rollout`, `wait`, the page, the metrics and the objects' status.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Policy,
    board::Fleet,
    plan::{Answer, Plan, Summary},
    revision::Revisions,
    watch::{Counts, Sightings},
};
use crate::{
    api::{
        Key, Kind, Name, reason,
        rollout::{RolloutNote, Step},
    },
    resolve::Resolver,
    snapshot::ResourceChange,
};

const ROWS_SHOWN: usize = 50;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub gateway: Name,
    pub policy: Option<Name>,
    pub paused: bool,
    /// One line on all the rest.
    pub summary: String,
    steps: Vec<Step>,
    /// From 1, while a change rolls out.
    pub step: Option<usize>,
    since: Option<Timestamp>,
    /// Those of every replica, each with whether it gets the candidate.
    proxies: BTreeMap<String, bool>,
    /// The pinned ones.
    pub objects: BTreeMap<Key, Standing>,
    /// The worst first.
    rates: Vec<Rates>,
    /// From the stable revision to the candidate.
    difference: Vec<ResourceChange>,
    difference_count: usize,
    history: Vec<Summary>,
    answer: Option<Answer>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "state", content = "reason")]
pub enum Standing {
    Queued,
    /// With a note, if a later edit waits.
    Rolling(Option<&'static str>),
    Held(String),
}

#[derive(Serialize)]
struct Rates {
    subject: String,
    stable: Counts,
    candidate: Counts,
}

/// Of the pinned objects.
pub(super) fn standings(plan: &Plan, db: &Resolver) -> BTreeMap<Key, Standing> {
    let pinned = plan.pinned(db);
    let queued = plan.queued(&pinned, db);
    let standing = |key: &Key| match (plan.held.get(key), plan.candidate.as_ref().and_then(|own| own.forms.get(key))) {
        (Some(hold), _) => Standing::Held(hold.reason.clone()),
        (None, Some(form)) => Standing::Rolling((form.0 != db.object(key)).then_some("a later edit is queued")),
        (None, None) if queued.contains(key) => Standing::Queued,
        (None, None) => Standing::Held("its policy or its target is held, and the two go together".into()),
    };
    pinned.keys().map(|key| (key.clone(), standing(key))).collect()
}

impl Overview {
    pub(super) fn new(
        gateway: &Name,
        plan: &Plan,
        policy: &Policy,
        objects: BTreeMap<Key, Standing>,
        fleet: &Fleet,
        revisions: Option<&Revisions>,
    ) -> Self {
        let candidate = plan.candidate.as_ref();
        let rates = fleet.tally.iter().filter(|_| candidate.is_some());
        let rates = rates.map(|(subject, sides)| {
            let [stable, candidate] = Sightings::compared(*sides);
            Rates { subject: subject.clone(), stable, candidate }
        });
        let mut rates: Vec<_> = rates.collect();
        rates.sort_by_key(|own| std::cmp::Reverse((own.candidate.errors, own.candidate.requests)));
        rates.truncate(ROWS_SHOWN);
        let difference = revisions.map_or(&[][..], |own| &own.watch.difference);
        let mut overview = Self {
            gateway: gateway.clone(),
            policy: policy.as_ref().map(|own| own.name().clone()),
            paused: plan.is_paused,
            summary: String::new(),
            steps: policy.iter().flat_map(|own| own.spec.steps()).copied().collect(),
            step: candidate.map(|own| own.step + 1),
            since: candidate.map(|own| own.since),
            proxies: fleet
                .proxies
                .keys()
                .map(|id| (id.clone(), candidate.is_some_and(|own| own.proxies.contains(id))))
                .collect(),
            objects,
            rates,
            difference: difference.iter().take(ROWS_SHOWN).cloned().collect(),
            difference_count: difference.len(),
            history: plan.history.iter().map(|event| event.summary.clone()).collect(),
            answer: plan.answer.clone(),
        };
        overview.summary = overview.summarize();
        overview
    }

    /// Of a Gateway on which nothing is pinned.
    pub(super) fn at_rest(gateway: &Name, plan: &Plan) -> Self {
        Self::new(gateway, plan, &None, BTreeMap::new(), &Fleet::default(), None)
    }

    pub fn held(&self) -> usize {
        self.objects.values().filter(|own| matches!(own, Standing::Held(_))).count()
    }

    fn summarize(&self) -> String {
        let (all, chosen) = (self.proxies.len(), self.proxies.values().filter(|has_candidate| **has_candidate).count());
        let state = match self.step {
            Some(_) if all == 0 => "a change waits for a proxy to connect".into(),
            Some(step) => format!("step {step} of {}: {chosen} of {all} proxies get the change", self.steps.len()),
            None if self.policy.is_some() => format!("{all} of {all} proxies get the stable revision"),
            None => "all proxies get the stable revision".into(),
        };
        let count = |wanted: fn(&Standing) -> bool, word: &str| {
            Some(self.objects.values().filter(|own| wanted(own)).count())
                .filter(|count| *count > 0)
                .map(|count| format!("{count} {word}"))
        };
        let more = [
            count(|own| matches!(own, Standing::Queued | Standing::Rolling(Some(_))), "queued"),
            count(|own| matches!(own, Standing::Held(_)), "held"),
        ];
        let all = self.paused.then(|| "paused".into()).into_iter().chain([state]).chain(more.into_iter().flatten());
        all.collect::<Vec<String>>().join("; ")
    }

    /// For the policy, and for each held object. One whose deletion is held has its Gateway tell of it.
    pub(super) fn notes(&self, policy: &Policy, exists: impl Fn(&Key) -> bool) -> Vec<(Key, RolloutNote)> {
        let held = self.objects.iter().filter_map(|(key, standing)| {
            let Standing::Held(why) = standing else { return None };
            let (key, message) = match exists(key) {
                true => (key.clone(), format!("on Gateway {}, {why}", self.gateway)),
                false => (Kind::Gateway.key(&self.gateway), format!("{key} is deleted and still served, for {why}")),
            };
            Some((key, RolloutNote { is_rolled_out: false, reason: reason::TAKEN_BACK, message }))
        });
        let mut notes: Vec<_> = held.collect();
        let reason = match self.objects.values().all(|own| matches!(own, Standing::Held(_))) {
            _ if self.paused => "Paused",
            true if self.objects.is_empty() => "RolledOut",
            true => "Held",
            false => "Progressing",
        };
        let message = format!("Gateway {}: {}", self.gateway, self.summary);
        notes.extend(policy.iter().map(|own| {
            (own.key.clone(), RolloutNote { is_rolled_out: self.objects.is_empty(), reason, message: message.clone() })
        }));
        notes
    }
}
