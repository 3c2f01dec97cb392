//! What passes between the engine's thread and the rest: the record, commands, the proxies' counts, and other replicas' bulletins.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::command::Command;
use super::{
    Local, Overview,
    plan::Plan,
    record::{self, Record},
    watch::{Sightings, Tally, Watch},
};
use crate::{
    ads::{Node, Observation},
    api::{Key, Name, Object},
    snapshot::Type,
};

/// How many subjects a bulletin has the counts of.
const MAX_SUBJECTS: usize = 2000;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Board {
    state: Mutex<State>,
    tallies: Mutex<HashMap<String, Counting>>,
    unsaved: watch::Sender<Option<Record>>,
    /// Why other replicas' proxies reject objects.
    rejections: watch::Sender<BTreeMap<Key, String>>,
}

/// A Gateway's trial, what it watches, and the counts so far.
type Counting = (String, Arc<Watch>, Tally);

#[derive(Default)]
struct State {
    record: Option<Record>,
    saved: u64,
    last_served: Vec<(Key, Option<Object>)>,
    commands: BTreeMap<Name, Command>,
    own: Bulletin,
    peers: Vec<Bulletin>,
    overviews: BTreeMap<Name, Arc<Overview>>,
}

/// What one replica knows of its own proxies. It is empty without a RolloutPolicy or a rejection.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bulletin {
    time: Timestamp,
    accounts: BTreeMap<Name, Account>,
    rejections: BTreeMap<Key, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    proxies: BTreeMap<String, Proxy>,
    trial: Option<String>,
    tally: Tally,
    unrecorded: Vec<Key>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proxy {
    pub since: Timestamp,
    /// Whether it had no configuration when it connected.
    pub is_fresh: bool,
    pub has_candidate: bool,
    pub rejects: Vec<Refusal>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub message: String,
    pub origins: Vec<Key>,
    /// Whether it can be about what the candidate changes.
    pub is_of_candidate: bool,
}

/// The accounts of all replicas together.
#[derive(Default)]
pub struct Fleet {
    pub proxies: BTreeMap<String, Proxy>,
    pub tally: Tally,
    pub unrecorded: BTreeSet<Key>,
}

impl Command {
    /// In a cluster, this annotation of the Gateway holds one as JSON.
    pub const ANNOTATION: &str = "chancery.dev/rollout-command";
}

impl Board {
    /// Takes the record as it is stored. At a start, that must come before the first batch.
    pub fn restore(&self, bytes: &[u8]) -> Result<()> {
        let record: Record = record::decode(bytes)?;
        let mut state = self.state.lock();
        (state.saved, state.record) = (record.serial, Some(record));
        Ok(())
    }

    /// Takes the forms that objects had when the last process served them, so that an edit made since is rolled out too.
    pub fn restore_last_served(&self, forms: Vec<(Key, Option<Object>)>) {
        self.state.lock().last_served = forms;
    }

    /// Stores each new record, until that succeeds or there is a newer one.
    pub async fn keep<F: Future<Output = Result<()>>>(&self, store: impl Fn(Vec<u8>) -> F) {
        let (mut records, mut is_failing) = (self.unsaved.subscribe(), false);
        records.mark_changed();
        while is_failing || records.changed().await.is_ok() {
            let record = records.borrow_and_update().clone();
            let Some(record) = record else { continue };
            match async { store(record::encode(&record)?).await }.await {
                Ok(()) => (self.state.lock().saved, is_failing) = (record.serial, false),
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::error!("cannot save the state of rollouts, and so none goes on: {error:#}");
                    }
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    pub fn command(&self, gateway: Name, command: Command) {
        self.state.lock().commands.insert(gateway, command);
    }

    pub fn observe(&self, gateway: &str, observations: &[Observation]) {
        if let Some((trial, watch, tally)) = self.tallies.lock().get_mut(gateway) {
            observations.iter().for_each(|seen| watch.count(trial, seen, tally));
        }
    }

    pub fn overviews(&self) -> Vec<Arc<Overview>> {
        self.state.lock().overviews.values().cloned().collect()
    }

    pub fn bulletin(&self) -> Bulletin {
        self.state.lock().own.clone()
    }

    /// Takes why this replica's proxies reject objects.
    pub fn reject(&self, reasons: BTreeMap<Key, String>) {
        self.state.lock().own.rejections = reasons;
    }

    /// The same of all other replicas.
    pub fn rejections(&self) -> watch::Receiver<BTreeMap<Key, String>> {
        self.rejections.subscribe()
    }

    /// Takes the bulletins of all other replicas.
    pub fn hear(&self, peers: Vec<Bulletin>) {
        let reasons = peers.iter().flat_map(|peer| peer.rejections.clone()).collect();
        self.rejections.send_if_modified(|known| std::mem::replace(known, reasons) != *known);
        self.state.lock().peers = peers;
    }

    pub(super) fn take_record(&self) -> Option<Record> {
        self.state.lock().record.take()
    }

    pub(super) fn take_last_served(&self) -> Vec<(Key, Option<Object>)> {
        std::mem::take(&mut self.state.lock().last_served)
    }

    pub(super) fn saved(&self) -> u64 {
        self.state.lock().saved
    }

    pub(super) fn offer(&self, record: Record) {
        self.unsaved.send_replace(Some(record));
    }

    /// Those that are not answered yet.
    pub(super) fn commands(&self, is_answered: impl Fn(&Name, &str) -> bool) -> BTreeMap<Name, Command> {
        let commands = &mut self.state.lock().commands;
        commands.retain(|gateway, command| !is_answered(gateway, &command.id));
        commands.clone()
    }

    /// The counts start afresh with each trial.
    pub(super) fn watch(&self, gateway: &Name, watching: Option<(String, Arc<Watch>)>) {
        let (mut tallies, gateway) = (self.tallies.lock(), gateway.to_string());
        let known = tallies.remove(&gateway);
        if let Some((trial, watch)) = watching {
            let tally = known.filter(|(own, ..)| *own == trial).map(|(.., tally)| tally).unwrap_or_default();
            tallies.insert(gateway, (trial, watch, tally));
        }
    }

    pub(super) fn post(&self, accounts: BTreeMap<Name, Account>) {
        self.state.lock().own.accounts = accounts;
    }

    pub(super) fn fleet(&self, gateway: &Name, own: &Account, trial: Option<String>) -> Fleet {
        let (state, mut fleet) = (self.state.lock(), Fleet::default());
        let peers = || state.peers.iter().filter_map(|peer| peer.accounts.get(gateway));
        fleet.unrecorded.extend(peers().flat_map(|peer| peer.unrecorded.clone()));
        for account in peers().chain([own]) {
            let is_current = account.trial == trial;
            // A proxy that has moved is in the account of its earlier replica for a while.
            for (id, proxy) in &account.proxies {
                if fleet.proxies.get(id).is_none_or(|known| known.since < proxy.since) {
                    let rejects = if is_current { proxy.rejects.clone() } else { Vec::new() };
                    fleet.proxies.insert(
                        id.clone(),
                        Proxy { has_candidate: proxy.has_candidate && is_current, rejects, ..*proxy },
                    );
                }
            }
            for (subject, [stable, candidate]) in account.tally.iter().filter(|_| is_current) {
                let sum = fleet.tally.entry(subject.clone()).or_default();
                sum[0] += *stable;
                sum[1] += *candidate;
            }
        }
        fleet
    }

    pub(super) fn show(&self, overviews: &[Arc<Overview>], resting: Vec<(Name, Option<Overview>)>) {
        let shown = &mut self.state.lock().overviews;
        for (gateway, overview) in resting {
            shown.remove(&gateway);
            shown.extend(overview.map(|own| (gateway, Arc::new(own))));
        }
        shown.extend(overviews.iter().map(|own| (own.gateway.clone(), own.clone())));
    }
}

impl Bulletin {
    /// How often one that says anything is written again, and for how long it counts.
    pub const HEARTBEAT: Duration = Duration::from_secs(10);
    const LIFETIME: SignedDuration = SignedDuration::from_secs(30);

    pub fn encode(&self) -> Result<Vec<u8>> {
        record::encode(&Self { time: Timestamp::now(), ..self.clone() })
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        record::decode(bytes)
    }

    pub fn is_expired(&self) -> bool {
        Timestamp::now().duration_since(self.time) > Self::LIFETIME
    }
}

impl Account {
    pub(super) fn new(gateway: &Name, nodes: &[Node], plan: &Plan, local: &Local, board: &Board) -> Self {
        let (name, trial) = (gateway.to_string(), plan.trial_name());
        let revisions = local.revisions.as_ref().filter(|own| own.is_of(plan));
        let candidate = revisions.and_then(|own| own.candidate.as_ref());
        let is_changed = |r#type: Type, resource: &str| {
            let sides = revisions.zip(candidate).map(|(own, candidate)| [&own.stable, candidate]);
            sides.is_some_and(|sides| {
                let [old, new] = sides.map(|side| side.of(r#type).get(resource).map(|own| own.version));
                old != new
            })
        };
        let proxy = |node: &Node| {
            let has_candidate = candidate.is_some_and(|own| node.progress.version == Some(own.version()));
            let refusal = |own: &crate::ads::Rejection| Refusal {
                message: format!("the {} {}: {}", own.r#type.label(), own.resource, own.message),
                origins: own.origins.clone(),
                is_of_candidate: has_candidate && is_changed(own.r#type, &own.resource),
            };
            let rejects = node.rejections.iter().take(8).map(refusal).collect();
            Proxy { since: node.connected_at, is_fresh: !node.progress.is_resumed, has_candidate, rejects }
        };
        let counted = board
            .tallies
            .lock()
            .get(&name)
            .filter(|(own, ..)| Some(own) == trial.as_ref())
            .map(|(.., own)| own.clone());
        let mut subjects = Vec::from_iter(counted.unwrap_or_default());
        subjects.sort_by_key(|(_, sides)| Sightings::compared(*sides).iter().all(|side| side.errors == 0));
        Self {
            proxies: nodes
                .iter()
                .filter(|node| *node.gateway == *name)
                .map(|node| (node.id.clone(), proxy(node)))
                .collect(),
            trial,
            tally: subjects.into_iter().take(MAX_SUBJECTS).collect(),
            unrecorded: local.unrecorded.keys().cloned().collect(),
        }
    }
}
