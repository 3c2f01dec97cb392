//! One proxy's side of the protocol: requests, snapshots and the time in, responses out.
//!
//! Updates go make-before-break:
//!
//! 1. Clusters, endpoints and secrets go at once, next to those that they replace.
//! 2. Once the clusters are warm, the filters' configuration goes, as the union of the old and the new.
//! 3. Once that is answered, listeners and routes go. Where shards are new, they go first.
//! 4. What nothing uses any more is taken away after a grace period.
//!
//! Every wait is bounded, and step 1 never waits for another. A session holds the snapshot's own collections, so its
//! memory is the names that the proxy asks for, and its work for a change is what differs.
//!
//! | Word | Meaning |
//! |---|---|
//! | Generation | The number of a snapshot, among those that this session has seen |
//! | Stage | A snapshot whose filters, listeners and routes wait for steps 2 and 3 |
//! | Offer | What the proxy should hold of one type: the snapshot's resources, and leftovers |
//! | Leftover | What the snapshot has lost and the proxy may still use |
//! | Standby | An endpoint that has left, and serves until its successor has been probed |
//! | Ledger | What the proxy was sent of one type, and what it accepted |
//! | Flight | A response that has not been answered |
//! | Part | A piece of a resource: a virtual host, a JWT provider, or all of a cluster |
//! | Share | What can be blamed: one route's matches in a virtual host, or any other part |
//! | Form | A share's content at one time |
//! | Stand-in | What one proxy gets in place of a share: its last good form, or a closed one that answers 500 |
//! | Quarantine | Finds the forms that the proxy rejects, and gives them stand-ins |
//! | Holdback | Gives stand-ins to the shares that depend on those |
//! | Precedent | What another proxy of the Gateway rejected, and what that one had before |

mod holdback;
mod ledger;
mod offer;
mod precedents;
mod quarantine;
mod rewrite;
mod standby;
mod subscription;
mod suspects;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use holdback::Unusable;
use ledger::Ledger;
use offer::Offer;
pub use precedents::Precedents;
use rewrite::Rewrite;
use tonic::Status;

use super::{
    Rejection,
    nodes::{Progress, Variant},
    wire::{Request, Response},
};
use crate::{
    api::Key,
    snapshot::{
        Need, Part, Resources,
        Type::{self, Cluster, Endpoint, Extension, Listener, Route, Scope, Secret},
        Version,
    },
};

/// How long anything waits for a proxy's answer. Envoy withholds it for all clusters while any of them warms.
const PATIENCE: Duration = Duration::from_secs(4);
/// How much longer routes then wait for the filters' configuration.
const FILTER_PATIENCE: Duration = Duration::from_millis(500);
/// How long a listener waits in all for a proxy to get its shards.
const SHARD_PATIENCE: Duration = Duration::from_secs(10);
/// Changes that queue up within this time go out together, which bounds the queue.
const STAGE_SPACING: Duration = Duration::from_millis(500);
/// How long a leftover outlasts its last use, for requests that were routed but still wait in a filter.
const GRACE: Duration = Duration::from_secs(5);
/// The same for a scope, which serves the connections of a listener that drains. Envoy's default for that is 10 minutes.
const DRAIN: Duration = Duration::from_secs(15 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Counts the snapshots that a session has seen.
type Generation = u64;

pub struct Session {
    gateway: Arc<str>,
    variant: Variant,
    precedents: Arc<Precedents>,
    /// `None` until the Gateway first exists. The proxy keeps what it has until then.
    latest: Option<Arc<Resources>>,
    waiting: bool,
    generation: Generation,
    /// Whether the proxy holds configuration from an earlier stream.
    resumed: bool,
    offers: [Offer; Type::ALL.len()],
    /// `None` until the proxy asks for the type.
    ledgers: [Option<Box<Ledger>>; Type::ALL.len()],
    stages: VecDeque<Stage>,
    nonce: u64,
    next_sweep: Option<Instant>,
    answered: Option<Version>,
    rejections: Vec<Rejection>,
}

/// A snapshot whose filters, listeners and routes wait for its clusters.
struct Stage {
    resources: Arc<Resources>,
    generation: Generation,
    since: Instant,
}

/// Why a proxy does not get a share as it is written.
#[derive(Clone)]
struct Verdict {
    resource: Arc<str>,
    share: Arc<Part>,
    reason: Arc<str>,
    /// Those that its stand-in uses.
    clusters: Vec<Arc<str>>,
}

impl Verdict {
    fn new(rewrite: &Rewrite, share: &Arc<Part>, reason: Arc<str>) -> Self {
        Self { resource: rewrite.name.clone(), share: share.clone(), reason, clusters: rewrite.clusters_of(&share.id) }
    }
}

#[derive(Default)]
pub struct Receipt {
    pub answer: Option<Answer>,
    /// Whether the request changed a subscription, or asked for something again.
    pub asks: bool,
}

/// What a request said about a response.
pub enum Answer {
    Accepted,
    /// With a reason that is safe to publish.
    Rejected(Type, Arc<str>),
}

impl Session {
    pub fn new(gateway: Arc<str>, variant: Variant, precedents: Arc<Precedents>) -> Self {
        Self {
            gateway,
            variant,
            precedents,
            latest: None,
            waiting: true,
            generation: 0,
            resumed: false,
            offers: Default::default(),
            ledgers: Default::default(),
            stages: VecDeque::new(),
            nonce: 0,
            next_sweep: None,
            answered: None,
            rejections: Vec::new(),
        }
    }

    /// Takes the Gateway's newest resources. A Gateway that was deleted has none.
    pub fn update(&mut self, resources: Option<Arc<Resources>>, now: Instant) {
        self.waiting = resources.is_none();
        let Some(resources) = resources.or_else(|| self.latest.as_ref().map(|_| Arc::default())) else { return };
        self.generation += 1;
        self.precedents.record().follow(&resources);
        self.answered.take_if(|answered| *answered != resources.version());
        for r#type in [Cluster, Endpoint, Secret] {
            self.offers[r#type as usize].set(r#type, &resources, self.generation, now);
        }
        let previous = self.latest.replace(resources.clone());
        let is_same = |r#type| previous.as_ref().map(|it| it.version_of(r#type)) == Some(resources.version_of(r#type));
        if [Extension, Listener, Scope, Route].into_iter().all(is_same) {
            return;
        }
        let is_queued = self.stages.len() > 1;
        let joined = self.stages.pop_back_if(|last| is_queued && now < last.since + STAGE_SPACING);
        let since = joined.map_or(now, |stage| stage.since);
        self.stages.push_back(Stage { resources, generation: self.generation, since });
    }

    /// An error is the status that ends the stream.
    pub fn receive(&mut self, request: &Request) -> Result<Receipt, Status> {
        let Some(r#type) = request.r#type else { return Ok(Receipt::default()) };
        let (offer, latest) = (&mut self.offers[r#type as usize], self.latest.clone().unwrap_or_default());
        let ledger = self.ledgers[r#type as usize].get_or_insert_with(|| {
            self.resumed |= !request.version.is_empty() || !request.held.is_empty();
            let ledger = Ledger::new(r#type, self.variant, request, offer, latest.collection(r#type));
            if r#type == Route && offer.served().is_some() {
                offer.restate(&latest);
            }
            Box::new(ledger)
        });
        let answer = ledger.answer(request, &self.precedents, &latest);
        Ok(Receipt { answer, asks: ledger.subscribe(request, latest.collection(r#type))? })
    }

    /// The next response. Call it until there is none, after each input and at each [`Self::deadline`].
    pub fn poll(&mut self, now: Instant) -> Option<Response> {
        self.sweep(now);
        let mut types = Type::ALL.into_iter();
        while let Some(r#type) = types.next() {
            if let Some(response) = self.respond(r#type, now) {
                return Some(response);
            }
            if self.advance(now) {
                types = Type::ALL.into_iter();
            }
        }
        if self.next_sweep.is_none() && self.offers.iter().any(Offer::has_leftovers) {
            self.next_sweep = Some(now + SWEEP_INTERVAL);
        }
        if let Some(latest) = &self.latest
            && self.is_idle()
            && [Cluster, Listener].into_iter().all(|it| self.ledger(it).is_some() || latest.of(it).is_empty())
        {
            self.answered = Some(latest.version());
        }
        None
    }

    /// When the mere passing of time may next give a response.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let gate = self.stages.front().into_iter().flat_map(|stage| {
            let overdue = self.ledger(Cluster).into_iter().flat_map(Ledger::overdue_at);
            overdue.chain([
                stage.since + PATIENCE,
                stage.since + PATIENCE + FILTER_PATIENCE,
                stage.since + SHARD_PATIENCE,
            ])
        });
        let held_back = self.channels().filter_map(|(offer, ledger)| ledger.deadline(offer));
        let retry = self.ledger(Listener).and_then(Ledger::retry_at);
        gate.chain(held_back).chain(retry).chain(self.next_sweep).filter(|deadline| *deadline > now).min()
    }

    /// Whether the proxy has answered all that there is to send.
    pub fn is_idle(&self) -> bool {
        self.stages.is_empty() && self.channels().all(|(offer, ledger)| ledger.is_idle(offer))
    }

    pub fn progress(&self) -> Progress {
        let types = Type::ALL.map(|r#type| self.ledger(r#type).map(Ledger::exchange));
        Progress { waiting: self.waiting, is_resumed: self.resumed, version: self.answered, types }
    }

    /// All that the proxy rejects, if that differs from when it was last taken.
    pub fn take_rejections(&mut self) -> Option<Vec<Rejection>> {
        let verdicts = self.channels().flat_map(|(_, ledger)| ledger.rejections(&self.gateway));
        let rejections: Vec<_> = verdicts.collect();
        (rejections != self.rejections).then(|| {
            self.rejections.clone_from(&rejections);
            rejections
        })
    }

    fn respond(&mut self, r#type: Type, now: Instant) -> Option<Response> {
        if matches!(r#type, Listener | Route) {
            let policies = if r#type == Route { self.rejected_policies() } else { BTreeMap::new() };
            let unusable = Unusable { missing: self.missing(), policies };
            self.ledgers[r#type as usize].as_mut()?.avoid(unusable);
        }
        let [clusters, endpoints, ..] = &mut self.ledgers;
        let (offer, precedents) = (&self.offers[r#type as usize], &*self.precedents);
        let response = match (r#type, clusters, endpoints) {
            // A cluster that changed warms until its assignment comes again, and Envoy does not ask for it.
            (Cluster, Some(clusters), Some(endpoints)) => {
                clusters.respond(offer, precedents, self.nonce + 1, now, |cluster| {
                    let needs = cluster.parts.iter().flat_map(|part| &part.needs);
                    needs.filter(|(r#type, _)| *r#type == Endpoint).for_each(|(_, name)| endpoints.repeat(name));
                })
            }
            _ => self.ledgers[r#type as usize].as_mut()?.respond(offer, precedents, self.nonce + 1, now, |_| {}),
        }?;
        self.nonce += 1;
        // A listener warms until its scopes come, and Envoy asks for them only once in a stream.
        if let (Listener, Some(scopes)) = (r#type, &mut self.ledgers[Scope as usize]) {
            self.offers[Scope as usize].served().iter().flat_map(|all| all.keys()).for_each(|name| scopes.repeat(name));
        }
        Some(response)
    }

    /// What the proxy rejects and has no other form of, and the clusters that are of no use without that.
    fn missing(&self) -> BTreeSet<Need> {
        let ledgers = [Cluster, Endpoint, Secret].into_iter().filter_map(|r#type| self.ledger(r#type));
        let mut missing: BTreeSet<Need> = ledgers.flat_map(|ledger| ledger.missing()).collect();
        let affects_clusters = missing.iter().any(|(r#type, _)| *r#type != Cluster);
        let Some(clusters) = self.offers[Cluster as usize].served().filter(|_| affects_clusters) else {
            return missing;
        };
        for cluster in clusters.values() {
            if cluster.parts.iter().flat_map(|part| &part.needs).any(|need| missing.contains(need)) {
                missing.insert((Cluster, cluster.name.clone()));
            }
        }
        missing
    }

    /// The policies that have a part in a filter which the proxy rejects. None leaves while its mending is unanswered.
    fn rejected_policies(&self) -> BTreeMap<Key, Arc<str>> {
        let (Some(filters), Some(routes)) = (self.ledger(Extension), self.ledger(Route)) else {
            return BTreeMap::new();
        };
        let offer = &self.offers[Extension as usize];
        let mut policies = if filters.is_idle(offer) { BTreeMap::new() } else { routes.avoided().policies.clone() };
        for Verdict { resource, share, .. } in filters.verdicts() {
            let origins = offer.wanted_part(resource, &share.id).into_iter().flat_map(|part| &part.origins);
            policies.extend(origins.map(|policy| (policy.clone(), resource.clone())));
        }
        policies
    }

    /// Lets the oldest stage take its next step, if it may.
    fn advance(&mut self, now: Instant) -> bool {
        let Some(Stage { resources, generation, since }) = self.stages.front() else { return false };
        let has_answered = |r#type| self.ledger(r#type).map(|ledger| ledger.has_answered(*generation, now));
        let (types, may_go): (&[Type], _) = if self.offers[Extension as usize].generation() < *generation {
            // A proxy that reconnects asks for clusters only once none is warming.
            let is_warm = has_answered(Cluster).unwrap_or(!self.resumed)
                && ![Endpoint, Secret].into_iter().filter_map(|it| self.ledger(it)).any(Ledger::is_searching);
            (&[Extension], is_warm || now >= *since + PATIENCE)
        } else if self.offers[Route as usize].generation() < *generation {
            let types: &[Type] = if self.lacks_shards(resources) { &[Scope, Route] } else { &[Listener, Scope, Route] };
            (types, has_answered(Extension).unwrap_or(true) || now >= *since + PATIENCE + FILTER_PATIENCE)
        } else {
            (&[Listener], !self.lacks_shards(resources) || now >= *since + SHARD_PATIENCE)
        };
        if may_go {
            types.iter().for_each(|&r#type| self.offers[r#type as usize].set(r#type, resources, *generation, now));
            self.stages.pop_front_if(|_| types.contains(&Listener));
        }
        may_go
    }

    /// All listeners share one subscription to scopes, and only the first waits for its shards. So once a proxy has any, a
    /// further listener must come after its own.
    fn lacks_shards(&self, resources: &Resources) -> bool {
        let Some(tables) = self.ledger(Route).filter(|_| !resources.of(Scope).is_empty()) else { return false };
        let mut offered = self.offers[Scope as usize].served().into_iter().flat_map(|all| all.keys());
        offered.any(|name| tables.wants(name)) && !resources.of(Scope).keys().all(|name| tables.holds(name))
    }

    /// Takes away the leftovers that the proxy has not used for a while.
    fn sweep(&mut self, now: Instant) {
        if self.next_sweep.take_if(|due| *due <= now).is_none() {
            return;
        }
        let needed = self.needed_leftovers();
        let routed = self.ledger(Route).map_or(self.offers[Route as usize].generation(), Ledger::oldest_generation);

        for (r#type, (offer, ledger)) in Type::ALL.into_iter().zip(self.offers.iter_mut().zip(&mut self.ledgers)) {
            // A proxy lets go of these by unsubscribing. Of a cluster or a scope it cannot.
            let is_held = |name: &str| {
                !matches!(r#type, Cluster | Scope) && ledger.as_ref().is_some_and(|ledger| ledger.wants(name))
            };
            let grace = if r#type == Scope { DRAIN } else { GRACE };
            let unknown =
                offer.sweep(now, grace, routed, |name| is_held(name) || needed.contains(&(r#type, name.clone())));
            // A route table from an earlier stream serves the connections that drain on a listener of that time.
            if let Some(ledger) = ledger.as_mut().filter(|_| r#type != Route) {
                unknown.iter().for_each(|name| ledger.repeat(name));
            }
        }
    }

    /// The leftovers that something which the proxy holds, or is about to get, refers to.
    fn needed_leftovers(&self) -> HashSet<Need> {
        let of_type = |r#type: Type| self.offers[r#type as usize].leftovers().map(move |name| (r#type, name.clone()));
        let leftovers: HashSet<Need> = Type::ALL.into_iter().flat_map(of_type).collect();
        let users = [Extension, Listener, Route].into_iter().filter(|_| !leftovers.is_empty()).flat_map(|r#type| {
            let staged = self.stages.iter().flat_map(move |stage| stage.resources.of(r#type).values());
            let offer = &self.offers[r#type as usize];
            staged.chain(self.ledger(r#type).into_iter().flat_map(|ledger| ledger.possibly_held(offer)))
        });
        // An intersection walks the smaller set, so a table's size does not count.
        users.flat_map(|user| user.needs().intersection(&leftovers)).cloned().collect()
    }

    fn ledger(&self, r#type: Type) -> Option<&Ledger> {
        self.ledgers[r#type as usize].as_deref()
    }

    fn channels(&self) -> impl Iterator<Item = (&Offer, &Ledger)> {
        self.offers.iter().zip(&self.ledgers).filter_map(|(offer, ledger)| Some((offer, ledger.as_deref()?)))
    }
}
