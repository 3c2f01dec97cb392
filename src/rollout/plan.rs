//! One Gateway's rollouts: which objects are pinned, rolling and held, and what has become of earlier ones.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    command::{Command, Verb},
    form::{Form, Forms, Keys},
};
use crate::{
    api::{Key, Kind},
    resolve::Resolver,
};

const EVENTS_KEPT: usize = 50;
/// How many of the latest changes keep the forms that `undo` needs.
const UNDOABLE: usize = 5;
const NAMES_KEPT: usize = 20;
/// Without a policy, edits within this time of the first are one change.
const ONE_CHANGE: SignedDuration = SignedDuration::from_secs(2);

const UNDONE: &str = "the change was undone by a command";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Of the objects that were edited lately. Any other is stable as it is written.
    pub stable: Forms,
    pub candidate: Option<Candidate>,
    pub held: BTreeMap<Key, Hold>,
    /// They failed together with others, and are each tried without them.
    suspects: Keys,
    /// For each object whose stable form keeps rules served that the written objects lack, the policies that guard those.
    /// For each route that only a parent's stable form takes, the pinned parents.
    guards: BTreeMap<Key, Keys>,
    pub is_paused: bool,
    /// The newest first.
    pub history: VecDeque<Event>,
    /// How many rollouts have begun.
    begun: u64,
    /// To the last command.
    pub answer: Option<Answer>,
    #[serde(skip)]
    pub has_changed: bool,
    #[serde(skip)]
    pub is_recorded: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub number: u64,
    pub forms: Forms,
    pub since: Timestamp,
    /// From 0.
    pub step: usize,
    /// The ids of those that get it.
    pub proxies: BTreeSet<String>,
}

/// It lasts until the object has another form, or one that is held with it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    form: Form,
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub summary: Summary,
    before: Forms,
    after: Forms,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub time: Timestamp,
    pub outcome: Outcome,
    /// The first of them.
    pub objects: Vec<Key>,
    pub object_count: usize,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// It went to all proxies at once.
    Applied,
    RolledOut,
    Promoted,
    TakenBack,
    Undone,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub id: String,
    pub succeeded: bool,
    pub message: String,
}

/// What the judge of a step has decided.
pub enum Ruling {
    Wait,
    /// These proxies are to hold the candidate.
    Choose(BTreeSet<String>),
    Pass,
    Fail(Vec<Failure>),
}

pub struct Failure {
    /// Empty where nothing points to any object.
    pub suspects: Keys,
    pub reason: String,
}

impl Plan {
    /// The stable forms that are not the written ones.
    pub fn pinned(&self, db: &Resolver) -> Forms {
        self.stable
            .iter()
            .filter(|(key, form)| form.0 != db.object(key))
            .map(|(key, form)| (key.clone(), form.clone()))
            .collect()
    }

    /// The pinned objects that may roll out, those of the candidate included.
    pub fn queued(&self, pinned: &Forms, db: &Resolver) -> Keys {
        let held = self.entangled(self.held.keys().cloned().collect(), pinned, db);
        pinned.keys().filter(|key| !held.contains(key)).cloned().collect()
    }

    /// These, with each pinned policy that targets or guards one of them, and each such target that is pinned. A guard
    /// that went ahead of its target, or stayed behind it, could leave that open.
    pub fn entangled(&self, mut keys: Keys, pinned: &Forms, db: &Resolver) -> Keys {
        let mut pairs = Vec::new();
        for (policy, form) in pinned.iter().filter(|_| !keys.is_empty()) {
            for object in form.0.iter().chain(&db.object(policy)) {
                pairs.extend(object.targets().iter().filter_map(|own| Some((policy, own.key(&policy.name)?))));
            }
        }
        pairs.extend(self.guards.iter().flat_map(|(route, all)| all.iter().map(|policy| (policy, route.clone()))));
        let mut neighbours = BTreeMap::<Key, Vec<Key>>::new();
        for (policy, target) in pairs.into_iter().filter(|(a, b)| pinned.contains_key(*a) && pinned.contains_key(b)) {
            neighbours.entry(policy.clone()).or_default().push(target.clone());
            neighbours.entry(target).or_default().push(policy.clone());
        }
        let mut unvisited: Vec<Key> = keys.iter().cloned().collect();
        while let Some(key) = unvisited.pop() {
            unvisited.extend(neighbours.remove(&key).into_iter().flatten().filter(|other| keys.insert(other.clone())));
        }
        keys
    }

    pub fn tie(&mut self, guards: BTreeMap<Key, Keys>) {
        self.has_changed |= self.guards != guards;
        self.guards = guards;
    }

    pub fn was_taken_back(&self, key: &Key) -> bool {
        self.held.get(key).is_some_and(|hold| hold.reason != UNDONE)
    }

    /// Whether `undo` could bring back an object of this namespace, or of any.
    pub fn may_restore(&self, namespace: Option<&str>) -> bool {
        let mut keys = self.history.iter().flat_map(|event| event.before.keys());
        keys.any(|key| namespace.is_none_or(|own| *key.name.namespace == *own))
    }

    /// For when a guard has changed for good. A route from before that would come back without it.
    pub fn end_undo(&mut self) {
        self.has_changed |= self.may_restore(None);
        self.history.iter_mut().for_each(|event| event.before.clear());
    }

    pub fn is_at_rest(&self) -> bool {
        self.stable.is_empty() && !self.is_paused
    }

    pub fn has_answered(&self, command: &str) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.id == command)
    }

    pub fn trial_name(&self) -> Option<String> {
        self.candidate.as_ref().map(|own| format!("{}.{}", own.number, own.step))
    }

    /// Takes the forms that objects had before an edit, and returns those that it had no stable form of.
    pub fn pin(&mut self, before: &Forms) -> Forms {
        let new: Forms = before
            .iter()
            .filter(|(key, _)| !self.stable.contains_key(*key))
            .map(|(key, form)| (key.clone(), form.clone()))
            .collect();
        self.has_changed |= !new.is_empty();
        self.stable.extend(new.clone());
        new
    }

    /// Makes the written forms stable. `undo` passes over those that come with a reason.
    pub fn unpin(&mut self, db: &Resolver, keys: &Keys, outcome: Outcome, reason: &str) {
        self.settle(keys.iter().map(|key| (key.clone(), Form(db.object(key)))).collect(), Some((outcome, reason)));
    }

    /// Without an outcome, it is not worth a line of history.
    pub fn settle(&mut self, after: Forms, outcome: Option<(Outcome, &str)>) {
        if after.is_empty() {
            return;
        }
        let mut before = Forms::new();
        for (key, form) in &after {
            before.extend(self.stable.insert(key.clone(), form.clone()).map(|old| (key.clone(), old)));
            self.held.remove(key);
            self.suspects.remove(key);
            self.candidate.as_mut().map(|candidate| candidate.forms.remove(key));
        }
        self.candidate.take_if(|candidate| candidate.forms.is_empty());
        self.has_changed = true;
        let is_for_good = outcome.is_none_or(|(_, reason)| !reason.is_empty());
        if is_for_good && before.iter().any(|(key, form)| is_guard(key, form) && *form != after[key]) {
            self.end_undo();
        }
        if let Some((outcome, reason)) = outcome {
            self.note(outcome, if reason.is_empty() { before } else { Forms::new() }, after, reason.into());
        }
    }

    pub fn note(&mut self, outcome: Outcome, mut before: Forms, mut after: Forms, reason: String) {
        let mut time = Timestamp::now();
        let is_the_same_change = |last: &mut Event| {
            let last = &last.summary;
            [last.outcome, outcome] == [Outcome::Applied; 2]
                && last.reason == reason
                && time.duration_since(last.time) < ONE_CHANGE
        };
        if let Some(last) = self.history.pop_front_if(is_the_same_change) {
            let (mut earliest, mut latest) = (last.before, last.after);
            earliest.extend(before.into_iter().filter(|(key, _)| !latest.contains_key(key)));
            latest.extend(after);
            (time, before, after) = (last.summary.time, earliest, latest);
        }
        let (objects, object_count) = (after.keys().take(NAMES_KEPT).cloned().collect(), after.len());
        self.history.push_front(Event {
            summary: Summary { time, outcome, objects, object_count, reason },
            before,
            after,
        });
        self.history.truncate(EVENTS_KEPT);
        let mut undoable = 0;
        for event in self.history.iter_mut().skip(1) {
            undoable += usize::from(!event.before.is_empty());
            if event.before.is_empty() || undoable >= UNDOABLE {
                (event.before, event.after) = Default::default();
            }
        }
    }

    /// An object that is written as it is stable has nothing to roll out.
    pub fn drop_what_is_reverted(&mut self, db: &Resolver) {
        let rolling = self.candidate.iter().flat_map(|candidate| candidate.forms.keys());
        let reverted =
            rolling.filter_map(|key| self.stable.get_key_value(key)).filter(|(key, form)| form.0 == db.object(key));
        self.settle(reverted.map(|(key, form)| (key.clone(), form.clone())).collect(), None);
    }

    pub fn release_what_is_edited(&mut self, db: &Resolver) {
        let edited = self.held.iter().filter(|(key, hold)| hold.form.0 != db.object(key)).map(|(key, _)| key.clone());
        for key in self.entangled(edited.collect(), &self.pinned(db), db) {
            self.has_changed |= self.held.remove(&key).is_some();
        }
    }

    pub fn forget(&mut self, mut is_old: impl FnMut(&Key) -> bool) {
        for key in self.stable.keys().filter(|key| is_old(key)).cloned().collect::<Vec<_>>() {
            self.stable.remove(&key);
            self.suspects.remove(&key);
            self.has_changed = true;
        }
    }

    /// The candidate keeps the forms that they have now, so that no stream of edits can keep it from ending.
    pub fn begin(&mut self, db: &Resolver, queued: Keys, since: Timestamp) {
        let pinned = self.pinned(db);
        let suspects = self.entangled(&self.suspects & &queued, &pinned, db);
        let others = &queued - &suspects;
        // The two take turns.
        let keys = match suspects.first().filter(|_| others.is_empty() || self.begun.is_multiple_of(2)) {
            Some(first) => self.entangled([first.clone()].into(), &pinned, db),
            None => others,
        };
        self.begun += 1;
        let forms = keys.into_iter().map(|key| (Form(db.object(&key)), key)).map(|(form, key)| (key, form)).collect();
        self.candidate = Some(Candidate { number: self.begun, forms, since, step: 0, proxies: BTreeSet::new() });
        self.has_changed = true;
    }

    /// Its objects stay pinned.
    pub fn abandon(&mut self) {
        self.has_changed |= self.candidate.take().is_some();
    }

    pub fn follow(&mut self, db: &Resolver, ruling: Ruling, steps: usize) {
        let Some(candidate) = &mut self.candidate else { return };
        match ruling {
            Ruling::Wait => return,
            Ruling::Pass if self.is_paused => return,
            Ruling::Choose(_) if self.is_paused => return,
            Ruling::Choose(proxies) => candidate.proxies = proxies,
            Ruling::Pass if candidate.step + 1 < steps => candidate.step += 1,
            Ruling::Pass => {
                let forms = candidate.forms.clone();
                self.settle(forms, Some((Outcome::RolledOut, "")));
            }
            Ruling::Fail(failures) => self.take_back(db, failures),
        }
        self.has_changed = true;
    }

    /// What is not to blame is queued again.
    fn take_back(&mut self, db: &Resolver, failures: Vec<Failure>) {
        let Some(Candidate { forms, .. }) = self.candidate.take() else { return };
        let (pinned, mut blamed) = (self.pinned(db), Forms::new());
        let first = failures.first().map(|failure| failure.reason.clone()).unwrap_or_default();
        for Failure { mut suspects, reason } in failures {
            suspects.retain(|key| forms.contains_key(key));
            if suspects.is_empty() {
                suspects = forms.keys().cloned().collect();
            }
            let one = self.entangled(suspects.first().cloned().into_iter().collect(), &pinned, db);
            blamed.extend(suspects.iter().map(|key| (key.clone(), forms[key].clone())));
            if suspects.is_subset(&one) || forms.keys().all(|key| self.suspects.contains(key)) {
                let reason = format!("the change was taken back: {reason}");
                self.held.extend(
                    suspects
                        .into_iter()
                        .map(|key| (forms[&key].clone(), key))
                        .map(|(form, key)| (key, Hold { form, reason: reason.clone() })),
                );
            } else {
                self.suspects.extend(suspects);
            }
        }
        tracing::warn!(objects = blamed.len(), "a change was taken back: {first}");
        self.note(Outcome::TakenBack, Forms::new(), blamed, first);
    }

    pub fn obey(&mut self, db: &Resolver, command: &Command) {
        let outcome = match command.verb {
            Verb::Pause | Verb::Resume => {
                self.is_paused = command.verb == Verb::Pause;
                Ok(if self.is_paused { "edits now wait, unless they tighten a guard" } else { "edits roll out again" }
                    .into())
            }
            Verb::Promote => self.promote(db, &command.objects),
            Verb::Undo => self.undo(db),
        };
        tracing::info!(command = ?command.verb, "{}", outcome.as_ref().unwrap_or_else(|why| why));
        let (succeeded, message) = (outcome.is_ok(), outcome.unwrap_or_else(|why| why));
        (self.answer, self.has_changed) = (Some(Answer { id: command.id.clone(), succeeded, message }), true);
    }

    /// Without any objects: the candidate, and no later edit of it, or else all that wait.
    fn promote(&mut self, db: &Resolver, objects: &[Key]) -> Result<String, String> {
        if let Some(Candidate { forms, .. }) = self.candidate.take_if(|_| objects.is_empty()) {
            let message = format!("all proxies now get {}", names(forms.keys()));
            self.settle(forms, Some((Outcome::Promoted, "")));
            return Ok(message);
        }
        let pinned = self.pinned(db);
        let keys: Keys =
            if objects.is_empty() { pinned.keys().cloned().collect() } else { objects.iter().cloned().collect() };
        if let Some(stable) = objects.iter().find(|key| !pinned.contains_key(*key)) {
            return Err(format!("{stable} has no change that waits"));
        }
        let keys = Some(self.entangled(keys, &pinned, db)).filter(|keys| !keys.is_empty()).ok_or("no change waits")?;
        self.unpin(db, &keys, Outcome::Promoted, "");
        Ok(format!("all proxies now get {}", names(keys.iter())))
    }

    /// The rollout under way, or else the last change that still stands.
    fn undo(&mut self, db: &Resolver) -> Result<String, String> {
        let mut undone = self.candidate.take().map(|candidate| candidate.forms).unwrap_or_default();
        for event in &mut self.history {
            if !undone.is_empty() {
                break;
            }
            for (key, before) in std::mem::take(&mut event.before) {
                let (written, after) = (Form(db.object(&key)), event.after.get(&key));
                if Some(self.stable.get(&key).unwrap_or(&written)) == after && before != written {
                    self.stable.insert(key.clone(), before);
                    undone.insert(key, written);
                }
            }
        }
        if undone.is_empty() {
            return Err(
                "there is no change to undo; one that tightens a guard never is, nor what came before a guard changed"
                    .into(),
            );
        }
        let hold = |form: &Form| Hold { form: form.clone(), reason: UNDONE.into() };
        self.held.extend(undone.iter().map(|(key, form)| (key.clone(), hold(form))));
        let message = format!("undone, and held until edited or promoted: {}", names(undone.keys()));
        self.note(Outcome::Undone, Forms::new(), undone, String::new());
        Ok(message)
    }

    /// An `undo` that would have loosened a guard has come to nothing.
    pub fn retract_undo(&mut self, released: &Keys) {
        let is_undone = |key: &&Key| self.held.get(key).is_some_and(|hold| hold.reason == UNDONE);
        if let (Some(key), Some(answer)) = (released.iter().find(is_undone), &mut self.answer) {
            (answer.succeeded, answer.message) =
                (false, format!("{key} is not undone, for that would loosen a guard or break it"));
        }
    }
}

pub fn is_guard(key: &Key, form: &Form) -> bool {
    key.kind == Kind::AuthPolicy && form.0.is_some()
}

fn names<'a>(keys: impl ExactSizeIterator<Item = &'a Key>) -> String {
    let more = keys.len().checked_sub(NAMES_KEPT).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    keys.take(NAMES_KEPT).map(Key::to_string).chain(more).collect::<Vec<_>>().join(", ")
}
