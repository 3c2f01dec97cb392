//! Staged rollouts: which form of each edited object a Gateway's proxies get.
//!
//! The translator always holds the objects as they are written. A revision is that state with some objects put back to
//! an earlier form, and is made by translating those few there and back. So whatever else changes, such as endpoints,
//! certificates and keys, is live in every revision, and a revision costs what differs.
//!
//! | Word | Meaning |
//! |---|---|
//! | Form | An object at one time, or its absence |
//! | Pinned | An object whose stable form is not the written one. It is queued, rolling or held |
//! | Stable | The revision with every pinned object in its stable form |
//! | Candidate | The stable revision with the rolling objects in the forms that they had when their rollout began |
//! | Remnant | A rule or a listener that a revision serves and the written objects lack |
//! | Trial | One step of one rollout |
//! | Record | The plans of all Gateways. The leader alone changes it, and the source keeps it |
//! | Bulletin | What one replica knows of its own proxies |
//!
//! No revision admits a request that the written objects would refuse, and none serves a rule that they lack with fewer
//! guards than it had. Whatever stands in the way of that is unpinned.

mod board;
mod command;
mod composer;
mod form;
mod guards;
mod judge;
mod overview;
mod plan;
mod record;
mod remnants;
mod revision;
mod subjects;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

pub use board::{Board, Bulletin};
pub use command::{Command, Verb};
use form::{Form, Forms};
use jiff::Timestamp;
pub use overview::{Overview, Standing};
use record::Record;

use self::{
    board::{Account, Fleet},
    composer::Composer,
    judge::Trial,
    plan::{Outcome, Plan, Ruling, is_guard},
    revision::Revisions,
};
use crate::{
    ads::Nodes,
    api::{
        Change, Key, Kind, Manifest, Name,
        rollout::{RolloutNote, RolloutPolicy},
    },
    resolve::Leftovers,
    snapshot::Snapshot,
    translate::Translator,
};

/// How long the first edit waits for the others of the same `apply`.
const GATHERING: Duration = Duration::from_secs(1);
/// How long the record keeps a form that is both stable and written, for replicas that see a further edit first.
const LINGER: Duration = Duration::from_secs(60);
const BUSY_TICK: Duration = Duration::from_millis(250);
const IDLE_TICK: Duration = Duration::from_secs(1);

/// It lives on the engine's thread.
pub struct Rollouts {
    board: Arc<Board>,
    nodes: Arc<Nodes>,
    serial: u64,
    plans: BTreeMap<Name, Plan>,
    /// The Gateways that have a policy, or a plan that holds anything.
    active: BTreeMap<Name, Local>,
    /// As the objects are written. None before the first step.
    written: Option<Snapshot>,
    notes: BTreeMap<Key, RolloutNote>,
    leftovers: Leftovers,
    overviews: Vec<Arc<Overview>>,
    /// The other Gateways whose plans have changed since they were last shown.
    resting: BTreeSet<Name>,
    /// The previous forms of the guards that cannot be pinned, for [`LINGER`] after their edits.
    unkept: BTreeMap<Key, (Form, Instant)>,
}

/// What a replica keeps to itself of one Gateway.
#[derive(Default)]
struct Local {
    revisions: Option<Revisions>,
    /// Pinned here, and not yet in any record.
    unrecorded: Forms,
    /// When each object was last seen to be pinned.
    pinned_at: HashMap<Key, Instant>,
    queued_since: Option<Instant>,
    trial: Option<Trial>,
    is_busy: bool,
}

/// What a step leaves to do.
#[derive(Default)]
pub struct Needs {
    /// The Secrets and ConfigMaps that a revision looked for in vain.
    pub missed: Vec<Key>,
    pub changes: Vec<Change>,
}

type Policy = Option<Arc<Manifest<RolloutPolicy>>>;

impl Rollouts {
    pub fn new(board: Arc<Board>, nodes: Arc<Nodes>) -> Self {
        let (plans, active, notes, leftovers, overviews, resting, unkept) = Default::default();
        Self { board, nodes, serial: 0, plans, active, written: None, notes, leftovers, overviews, resting, unkept }
    }

    /// To be called whenever the translator has settled, and after [`Self::patience`].
    pub fn step(&mut self, translator: &mut Translator, leads: bool, is_unread: &dyn Fn(&Key) -> bool) -> Needs {
        if let Some(record) = self.board.take_record().filter(|record| !leads || record.serial > self.serial) {
            self.adopt(record);
        }
        let commands =
            self.board.commands(|gateway, id| self.plans.get(gateway).is_some_and(|plan| plan.has_answered(id)));
        for gateway in translator.inspect(|db| db.governed()).iter().chain(commands.keys()) {
            self.active.entry(gateway.clone()).or_default();
        }
        self.take_edits(translator);

        let (mut needs, mut accounts, now) = (Needs::default(), BTreeMap::new(), Instant::now());
        let (own, mut notes) = (if self.active.is_empty() { Vec::new() } else { self.nodes.list() }, BTreeMap::new());
        self.resting.extend(
            self.overviews.drain(..).map(|own| own.gateway.clone()).filter(|own| !self.active.contains_key(own)),
        );
        self.unkept.retain(|_, (_, edited)| now - *edited < LINGER);
        for (gateway, local) in &mut self.active {
            let plan = self.plans.entry(gateway.clone()).or_default();
            let policy = translator.inspect(|db| db.rollout_policy(gateway));
            let account = Account::new(gateway, &own, plan, local, &self.board);
            let fleet = self.board.fleet(gateway, &account, plan.trial_name());
            let unkept = self.unkept.iter().map(|(key, (form, _))| (key.clone(), form.clone())).collect();
            let composer = Composer { gateway, translator, unkept, is_unread, missed: &mut needs.missed };
            let mut turn = Turn { plan, local, policy: &policy, composer, now };
            turn.compose();
            if leads {
                turn.lead(commands.get(gateway), &fleet, self.board.saved() >= self.serial);
                turn.compose();
            }
            let watch = local.revisions.as_mut().and_then(|own| own.mark(plan.trial_name()));
            self.board.watch(gateway, watch);
            let objects = translator.inspect(|db| overview::standings(plan, db));
            let overview = Overview::new(gateway, plan, &policy, objects, &fleet, local.revisions.as_ref());
            notes.extend(overview.notes(&policy, |key| translator.inspect(|db| db.object(key).is_some())));
            local.is_busy =
                overview.objects.len() > overview.held() || plan.candidate.is_some() || commands.contains_key(gateway);
            self.overviews.push(Arc::new(overview));
            accounts.extend(policy.map(|_| (gateway.clone(), account)));
        }
        self.board.post(accounts);
        self.save(leads);
        let is_governed = |gateway: &Name| translator.inspect(|db| db.rollout_policy(gateway).is_some());
        self.active.retain(|gateway, local| local.is_busy || is_governed(gateway) || !self.plans[gateway].is_at_rest());

        let leftovers = self.active.values().flat_map(|local| &local.revisions).map(|own| &own.leftovers).collect();
        if self.leftovers != leftovers {
            self.leftovers = leftovers;
            translator.keep(self.leftovers.clone());
        }
        if self.notes != notes {
            self.notes = notes;
            needs.changes.push(Change::Rollouts(self.notes.clone()));
        }
        needs
    }

    /// What the proxies get.
    pub fn snapshot(&self, written: &Snapshot) -> Snapshot {
        let mut snapshot = written.clone();
        for (gateway, local) in &self.active {
            let proxies = self.plans[gateway].candidate.as_ref().map(|candidate| &candidate.proxies);
            local.revisions.iter().for_each(|own| own.serve(&gateway.to_string(), proxies, &mut snapshot));
        }
        snapshot
    }

    /// Tells how things stand. The snapshot must be served by then, so that nobody takes a change for live too early.
    pub fn published(&mut self) {
        let at_rest = |gateway: Name| (self.plans.get(&gateway).map(|plan| Overview::at_rest(&gateway, plan)), gateway);
        let resting =
            std::mem::take(&mut self.resting).into_iter().map(at_rest).map(|(overview, gateway)| (gateway, overview));
        self.board.show(&self.overviews, resting.collect());
    }

    /// Whether a revision may use Secrets that no written object does.
    pub fn holds_any(&self) -> bool {
        self.active.values().any(|local| local.revisions.is_some())
    }

    pub fn patience(&self) -> Option<Duration> {
        self.active.values().map(|local| if local.is_busy { BUSY_TICK } else { IDLE_TICK }).min()
    }

    fn adopt(&mut self, record: Record) {
        self.serial = record.serial;
        self.plans.retain(|_, plan| !plan.is_recorded);
        for (gateway, mut plan) in record.plans {
            let unrecorded = &mut self.active.entry(gateway.clone()).or_default().unrecorded;
            *unrecorded = std::mem::take(unrecorded).relative_complement(plan.stable.clone());
            plan.is_recorded = true;
            self.plans.insert(gateway, plan);
        }
        for (gateway, local) in &self.active {
            self.plans.entry(gateway.clone()).or_default().pin(&local.unrecorded);
        }
    }

    fn take_edits(&mut self, translator: &mut Translator) {
        let (mut before, written) = (translator.take_edits(), translator.snapshot().clone());
        let changed = match self.written.replace(written.clone()) {
            Some(earlier) => earlier.gateways_unlike(&written),
            None => {
                before = self.board.take_last_served();
                // What was saved of such a policy lacks its keys.
                before.retain(|(_, form)| Form(form.clone()).may_be_stored());
                self.active.keys().cloned().collect()
            }
        };
        let edits =
            before.into_iter().map(|(key, form)| (translator.inspect(|db| Form(db.object(&key))), key, Form(form)));
        let (edits, unkept): (Vec<_>, Vec<_>) = edits
            .filter(|(now, _, before)| now != before)
            .partition(|(now, _, before)| before.may_be_stored() && now.may_be_stored());
        // A guard without a target changes no Gateway, and `undo` could bring that target back.
        let guarded = |edits: &[(Form, Key, Form)]| -> Vec<Name> {
            let guards = edits.iter().filter(|(_, key, before)| is_guard(key, before));
            let namespace = |(_, key, before): &(Form, Key, Form)| {
                let mut targets = before.0.iter().flat_map(|own| own.targets()).filter_map(|own| own.key(&key.name));
                targets.all(|own| own.kind != Kind::ListenerSet).then(|| key.name.namespace.clone())
            };
            let namespaces: BTreeSet<_> = guards.map(namespace).collect();
            let is_concerned = |(gateway, plan): &(&Name, &Plan)| {
                namespaces.iter().any(|own| plan.may_restore(own.as_deref().filter(|own| **own != *gateway.namespace)))
            };
            self.plans.iter().filter(is_concerned).map(|(gateway, _)| gateway.clone()).collect()
        };
        let (guarded, unguarded) = (guarded(&edits), guarded(&unkept));
        let is_for_good = unkept.iter().any(|(_, key, before)| is_guard(key, before));
        unguarded.iter().for_each(|gateway| self.plans.entry(gateway.clone()).or_default().end_undo());
        for (_, key, before) in unkept.into_iter().filter(|(_, key, before)| is_guard(key, before)) {
            self.unkept.insert(key, (before, Instant::now()));
        }
        if edits.is_empty() {
            return;
        }
        let before: Forms = edits.iter().map(|(_, key, before)| (key.clone(), before.clone())).collect();
        let after: Forms = edits.into_iter().map(|(now, key, _)| (key, now)).collect();
        let busy =
            self.active.iter().filter(|(_, local)| local.revisions.is_some()).map(|(gateway, _)| gateway.clone());
        for gateway in changed.into_iter().chain(busy).chain(guarded).collect::<BTreeSet<_>>() {
            self.resting.insert(gateway.clone());
            if written.gateway(&gateway.to_string()).is_none() && !self.active.contains_key(&gateway) {
                self.plans.remove(&gateway);
                continue;
            }
            let plan = self.plans.entry(gateway.clone()).or_default();
            match self.active.get_mut(&gateway) {
                Some(local) => local.unrecorded.extend(plan.pin(&before)),
                None => plan.note(Outcome::Applied, before.clone(), after.clone(), String::new()),
            }
            if is_for_good {
                plan.end_undo();
            }
        }
    }

    fn save(&mut self, leads: bool) {
        let mut has_changed = false;
        for (gateway, local) in &mut self.active {
            let Some(plan) = self.plans.get_mut(gateway) else { continue };
            // Without a policy, a plan is recorded only once a command has given it something to remember.
            let is_worth_it = plan.is_recorded || !plan.is_at_rest() || plan.answer.is_some();
            let is_news = std::mem::take(&mut plan.has_changed) || !local.unrecorded.is_empty();
            if leads && is_news && is_worth_it {
                (plan.is_recorded, has_changed) = (true, true);
                local.unrecorded.clear();
            }
        }
        if has_changed {
            self.serial += 1;
            let recorded = self.plans.iter().filter(|(_, plan)| plan.is_recorded);
            self.board
                .offer(Record::new(self.serial, recorded.map(|(name, plan)| (name.clone(), plan.clone())).collect()));
        }
    }
}

/// One Gateway's part of a step.
struct Turn<'a> {
    plan: &'a mut Plan,
    local: &'a mut Local,
    policy: &'a Policy,
    composer: Composer<'a>,
    now: Instant,
}

impl Turn<'_> {
    /// What every replica does by itself, so that no guard waits for the leader.
    fn compose(&mut self) {
        let Self { plan, local, composer, .. } = self;
        let exists = composer.translator.snapshot().gateway(&composer.gateway.to_string()).is_some();
        composer.translator.inspect(|db| {
            plan.drop_what_is_reverted(db);
            let pinned = plan.pinned(db);
            if !exists || self.policy.is_none() && !plan.is_paused {
                let free = if exists { plan.queued(&pinned, db) } else { pinned.keys().cloned().collect() };
                plan.abandon();
                plan.unpin(db, &free, Outcome::Applied, "");
                (!free.is_empty() && !composer.unkept.is_empty()).then(|| plan.end_undo());
            }
        });
        local.revisions = Revisions::compose(local.revisions.take(), plan, composer);
        let pinned = composer.translator.inspect(|db| plan.pinned(db));
        local.unrecorded =
            std::mem::take(&mut local.unrecorded).into_iter().filter(|(key, _)| pinned.contains_key(key)).collect();
    }

    fn lead(&mut self, command: Option<&Command>, fleet: &Fleet, is_saved: bool) {
        let Self { plan, local, composer, now, .. } = self;
        composer.translator.inspect(|db| {
            let unheard: Forms = fleet.unrecorded.iter().map(|key| (key.clone(), Form(db.object(key)))).collect();
            plan.pin(&unheard);
            plan.release_what_is_edited(db);
            command.iter().for_each(|command| plan.obey(db, command));

            let pinned = plan.pinned(db);
            local.pinned_at.extend(pinned.keys().chain(unheard.keys()).map(|key| (key.clone(), *now)));
            plan.forget(|key| *now - *local.pinned_at.entry(key.clone()).or_insert(*now) > LINGER);
            local.pinned_at.retain(|key, _| plan.stable.contains_key(key));

            let Some(policy) = self.policy else { return };
            if let Some(revisions) = local.revisions.as_ref().filter(|own| own.is_of(plan)) {
                let trial = Trial::follow(&mut local.trial, plan, *now);
                let ruling = trial.map(|trial| trial.judge(plan, &policy.spec, revisions, fleet, *now));
                // Only what is saved outlasts a restart, and so only that may reach a proxy.
                ruling.into_iter().filter(|ruling| is_saved || matches!(ruling, Ruling::Fail(_))).for_each(|ruling| {
                    plan.follow(db, ruling, policy.spec.steps().len());
                });
            }
            let queued = plan.queued(&plan.pinned(db), db);
            let waits = plan.candidate.as_ref().map_or(0, |own| own.forms.len()) < queued.len();
            local.queued_since = waits.then(|| local.queued_since.unwrap_or(*now));
            if plan.candidate.is_none()
                && !plan.is_paused
                && local.queued_since.take_if(|since| *now - *since >= GATHERING).is_some()
            {
                plan.begin(db, queued, Timestamp::now());
            }
        });
    }
}
