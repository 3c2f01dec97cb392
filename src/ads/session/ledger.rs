//! What one proxy was sent of one type, and what it made of it.
//!
//! A response is the difference between what was sent and what is on offer. The next one waits for the answer to the
//! last, so a burst of changes goes out as one and a rejection points at few suspects.
//!
//! These hold between calls, for the names that the proxy wants:
//!
//! - `accepted`, then each flight's `holds`, are the states that the proxy passes through if it accepts all. `sent` is
//!   the last of them.
//! - A rejection that has suspects ends all flights and puts `sent` back to `accepted`. Whatever the proxy may have
//!   applied all the same is then `owed`.
//! - While `reconciled` is the offer's version, `sent` is the offer as `holdback` and then `quarantine` leave it, and
//!   nothing is owed. Whatever else changes that result clears `reconciled`.
//! - `sent_generation` moves on only outside a search, so no later step of an update overtakes one.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use prost::encoding::string;
use tonic::Status;

use super::{
    Answer, Generation, PATIENCE, Verdict,
    holdback::{Holdback, Unusable},
    offer::Offer,
    precedents::Precedents,
    quarantine::Quarantine,
    subscription::Subscription,
    suspects::publishable,
};
use crate::{
    ads::{
        Rejection,
        nodes::{Exchange, Variant},
        wire::{Request, Response},
    },
    snapshot::{Collection, Difference, Need, Part, Resource, Resources, Type, Version},
};

/// How long clusters wait for the last answer. One cluster that warms slowly must not hold up the next.
const CLUSTER_PACE: Duration = Duration::from_millis(250);
/// The oldest unanswered response beyond these is forgotten.
const FLIGHTS: usize = 32;

pub struct Ledger {
    r#type: Type,
    variant: Variant,
    subscription: Subscription,

    /// What the proxy last acknowledged.
    accepted: Collection,
    /// The oldest first.
    flights: VecDeque<Flight>,
    /// What the proxy holds once it accepts all that is in flight.
    sent: Collection,
    /// The last generation of which all has been sent.
    sent_generation: Generation,

    /// The version of the offer that `sent` is up to date with.
    reconciled: Option<Version>,
    /// Names that the next response speaks of, changed or not.
    owed: Vec<Arc<str>>,
    /// Whether a response is due even if it is empty.
    is_expected: bool,

    holdback: Holdback,
    quarantine: Quarantine,
    /// Why the last response was rejected, if nothing in it can be at fault.
    unexplained: Option<Arc<str>>,
    /// For people to look at. It decides nothing.
    exchange: Exchange,
}

/// A response that has not been answered.
struct Flight {
    nonce: u64,
    at: Instant,
    /// What the proxy holds if it accepts.
    holds: Collection,
    /// The last generation that was complete without it.
    follows: Generation,
}

impl Ledger {
    /// Opens the ledger with the stream's first request for the type.
    pub fn new(r#type: Type, variant: Variant, first: &Request, offer: &mut Offer, known: &Collection) -> Self {
        let held = if first.version.is_empty() { &first.held } else { &first.names };
        let mut unknown: Vec<Arc<str>> =
            held.iter().filter(|&&it| !known.contains_key(it)).map(|&it| it.into()).collect();
        unknown.sort_unstable();
        if r#type != Type::Listener {
            offer.inherit(std::mem::take(&mut unknown));
        }
        Self {
            r#type,
            variant,
            subscription: Subscription::new(is_root(r#type)),
            sent: Collection::default(),
            accepted: Collection::default(),
            flights: VecDeque::new(),
            reconciled: None,
            sent_generation: 0,
            owed: unknown,
            is_expected: false,
            quarantine: Quarantine::default(),
            holdback: Holdback::default(),
            unexplained: None,
            exchange: Exchange::default(),
        }
    }

    /// Takes a request's names, whatever its nonce: under a stale one the response waits for the answer that is due.
    /// Returns whether they ask for any change.
    pub fn subscribe(&mut self, request: &Request, known: &Collection) -> Result<bool, Status> {
        let Some(change) = self.subscription.apply(self.variant, request, known)? else { return Ok(false) };
        self.reconciled = None;
        self.is_expected |= change.everything || self.sends_all();
        self.owed.extend(self.sent.keys().filter(|_| change.everything).cloned());
        self.owed.extend(change.repeated);
        let records = self.flights.iter_mut().map(|flight| &mut flight.holds);
        for record in records.chain([&mut self.sent, &mut self.accepted]).filter(|record| !record.is_empty()) {
            change.added.iter().for_each(|name| record.remove(name));
        }
        if !change.added.ptr_eq(known.names()) {
            self.owed.extend(change.added.iter().filter(|&name| !known.contains_key(name)).cloned());
        }
        self.tidy();
        Ok(true)
    }

    pub fn answer(&mut self, request: &Request, precedents: &Precedents, latest: &Resources) -> Option<Answer> {
        let nonce = request.nonce.parse::<u64>().ok()?;
        let earlier = self.flights.iter().position(|flight| flight.nonce == nonce)?;
        let flight = self.flights.drain(..=earlier).next_back()?;
        self.unexplained = None;
        // In state of the world, an error that Envoy held back while warming comes with a later response's answer.
        let version = flight.holds.version();
        let is_late =
            earlier > 0 && version != self.accepted.version() && request.version.as_bytes() == version.digits();
        let Some(error) = request.error.as_ref().filter(|_| !is_late) else {
            (self.exchange.acknowledged, self.exchange.rejected) = (Some(version), None);
            let earlier = std::mem::replace(&mut self.accepted, flight.holds);
            if self.r#type == Type::Listener {
                self.holdback.earlier = earlier;
            } else if self.r#type == Type::Route {
                precedents.record().accept_tables(&self.accepted);
            }
            return Some(Answer::Accepted);
        };

        let is_wanted = |change: &Difference| self.subscription.covers(change.name);
        let changes: Vec<_> = self.accepted.changes_to(&flight.holds).filter(is_wanted).collect();
        let reason = publishable(error, &changes, &flight.holds);
        self.exchange.rejected = Some(reason.clone());
        if !self.quarantine.blame(&changes, error, &reason, precedents, latest) {
            self.accepted = flight.holds;
            self.unexplained = Some(reason.clone());
            return Some(Answer::Rejected(self.r#type, reason));
        }
        // A rejection is no rollback: of several resources, the proxy may have applied any.
        let uncertain: Vec<_> = self.accepted.changes_to(&self.sent).filter(is_wanted).collect();
        if uncertain.len() > 1 || !self.flights.is_empty() {
            self.owed.extend(uncertain.iter().chain(&changes).map(|change| change.name.clone()));
        }
        self.flights.clear();
        self.quarantine.since.get_or_insert(flight.follows);
        (self.sent, self.reconciled, self.sent_generation) = (self.accepted.clone(), None, flight.follows);
        Some(Answer::Rejected(self.r#type, reason))
    }

    /// Has the next response say again what there is under this name.
    pub fn repeat(&mut self, name: &Arc<str>) {
        if self.subscription.covers(name) {
            self.owed.push(name.clone());
            self.reconciled = None;
            self.tidy();
        }
    }

    /// What the proxy rejects and holds no other form of.
    pub fn missing(&self) -> impl Iterator<Item = Need> {
        let absent = self.quarantine.verdicts().filter(|verdict| !self.accepted.contains_key(&verdict.resource));
        absent.map(|verdict| (self.r#type, verdict.resource.clone()))
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.quarantine.verdicts()
    }

    pub fn avoided(&self) -> &Unusable {
        &self.holdback.unusable
    }

    /// Holds back what depends on any of this, and nothing else.
    pub fn avoid(&mut self, unusable: Unusable) {
        if self.holdback.unusable != unusable {
            (self.holdback.unusable, self.reconciled) = (unusable, None);
        }
    }

    /// The response that is due, if any. `changed` sees each resource in it that is news to the proxy.
    pub fn respond(
        &mut self,
        offer: &Offer,
        precedents: &Precedents,
        nonce: u64,
        now: Instant,
        mut changed: impl FnMut(&Resource),
    ) -> Option<Response> {
        let served = offer.served()?;
        loop {
            if self.reconciled != Some(served.version()) {
                if self.deadline(offer).is_some_and(|deadline| now < deadline) {
                    return None;
                }
                self.reconciled = Some(served.version());
                if let Some(response) = self.reconcile(offer, served, precedents, nonce, &mut changed) {
                    self.record(&response, offer, now);
                    return Some(response);
                }
                *self.flights.back_mut().map_or(&mut self.accepted, |last| &mut last.holds) = self.sent.clone();
            }
            if !self.flights.is_empty() || !self.quarantine.try_next() {
                self.catch_up(offer);
                if !self.flights.is_empty() || !self.quarantine.retry(now) {
                    return None;
                }
            }
            self.reconciled = None;
        }
    }

    /// Until when something that may need sending waits for an answer.
    pub fn deadline(&self, offer: &Offer) -> Option<Instant> {
        let last = self.flights.back().filter(|_| !self.is_current(offer))?;
        Some(last.at + if self.r#type == Type::Cluster && !self.is_searching() { CLUSTER_PACE } else { PATIENCE })
    }

    /// When a listener that could not bind is sent again.
    pub fn retry_at(&self) -> Option<Instant> {
        self.quarantine.retry_at()
    }

    /// When each answer that is due will no longer be waited for.
    pub fn overdue_at(&self) -> impl Iterator<Item = Instant> {
        self.flights.iter().map(|flight| flight.at + PATIENCE)
    }

    /// Whether all of a generation has been sent, and either answered or waited for long enough.
    pub fn has_answered(&self, generation: Generation, now: Instant) -> bool {
        let is_awaited = |flight: &Flight| flight.follows < generation && now < flight.at + PATIENCE;
        self.sent_generation >= generation && !self.flights.iter().any(is_awaited)
    }

    /// The proxy holds nothing that is older than this generation.
    pub fn oldest_generation(&self) -> Generation {
        let answered = self.flights.front().map_or(self.sent_generation, |flight| flight.follows);
        self.quarantine.since.into_iter().chain(self.holdback.since).fold(answered, Generation::min)
    }

    pub fn is_idle(&self, offer: &Offer) -> bool {
        self.flights.is_empty() && !self.is_searching() && self.is_current(offer)
    }

    pub fn is_searching(&self) -> bool {
        self.quarantine.is_searching()
    }

    pub fn wants(&self, name: &str) -> bool {
        self.subscription.covers(name)
    }

    /// Whether the proxy has asked for this, and accepted it.
    pub fn holds(&self, name: &str) -> bool {
        self.wants(name) && self.accepted.contains_key(name)
    }

    /// Every form of a resource that the proxy holds, may hold or is about to get.
    pub fn possibly_held<'a>(&'a self, offer: &'a Offer) -> impl Iterator<Item = &'a Arc<Resource>> {
        let records = self.flights.iter().map(|flight| &flight.holds).chain([&self.accepted]).chain(offer.served());
        records.flat_map(|record| record.values()).filter(|resource| self.wants(&resource.name))
    }

    pub fn exchange(&self) -> Exchange {
        let withheld = || self.quarantine.verdicts().next().map(|verdict| verdict.reason.clone());
        Exchange { rejected: self.exchange.rejected.clone().or_else(withheld), ..self.exchange }
    }

    pub fn rejections(&self, gateway: &Arc<str>) -> impl Iterator<Item = Rejection> {
        let verdicts = self.quarantine.verdicts().chain(&self.holdback.verdicts);
        let (gateway, r#type) = (gateway.clone(), self.r#type);
        let unexplained = self.unexplained.iter().map(|reason| Verdict {
            resource: Rejection::ANY.into(),
            share: Arc::default(),
            reason: reason.clone(),
            clusters: Vec::new(),
        });
        verdicts.cloned().chain(unexplained).map(move |Verdict { resource, share, reason, clusters }| Rejection {
            gateway: gateway.clone(),
            r#type,
            resource,
            origins: share.origins.to_vec(),
            message: reason,
            clusters,
        })
    }

    /// Makes `sent` what the proxy should hold, and returns the response that it takes.
    fn reconcile(
        &mut self,
        offer: &Offer,
        served: &Collection,
        precedents: &Precedents,
        nonce: u64,
        changed: &mut impl FnMut(&Resource),
    ) -> Option<Response> {
        let desired = self.holdback.filter(served, &self.accepted, precedents);
        let desired = self.quarantine.filter(&desired, &mut self.owed, precedents);
        let since = self.holdback.since.unwrap_or(self.sent_generation);
        self.holdback.since = (!self.holdback.verdicts.is_empty()).then_some(since);
        let sent = std::mem::replace(&mut self.sent, desired);
        let (mut resources, mut absent) = (Vec::new(), Vec::new());
        let owed = std::mem::take(&mut self.owed);
        let wants_all = self.subscription.covers_all(&self.sent);
        let differences = sent.changes_to(&self.sent).map(|change| (change.name, change.new));
        for (name, resource) in differences.chain(owed.iter().map(|name| (name, self.sent.get(name)))) {
            match resource {
                Some(resource) if wants_all => resources.push(resource.clone()),
                _ if !self.wants(name) => {}
                Some(resource) => resources.push(resource.clone()),
                None if self.quarantine.removes(name) => absent.push(name.clone()),
                None if served.contains_key(name) || offer.is_inherited(name) => {}
                None => absent.push(name.clone()),
            }
        }
        if !owed.is_empty() {
            resources.sort_by(|a, b| a.name.cmp(&b.name));
            resources.dedup_by(|a, b| a.name == b.name);
            absent.sort_unstable();
            absent.dedup();
        }
        resources.iter().for_each(|resource| changed(resource));

        // Envoy reacts badly to being told that something it awaits does not exist.
        let (mut removed, stored) = (Vec::new(), resources.len());
        match self.r#type {
            Type::Cluster | Type::Listener | Type::Scope => removed = absent,
            Type::Endpoint | Type::Route => resources.extend(absent.into_iter().map(|name| empty(self.r#type, name))),
            Type::Secret | Type::Extension => {}
        }
        if !std::mem::take(&mut self.is_expected) && resources.is_empty() && removed.is_empty() {
            return None;
        }
        let has_filler = resources.len() > stored;
        if self.sends_all() {
            resources = self.sent.values().filter(|resource| self.wants(&resource.name)).cloned().collect();
            removed.clear();
        }
        let is_whole = !has_filler && !resources.is_empty() && resources.len() == self.sent.len();
        Some(Response { r#type: self.r#type, version: self.sent.version(), nonce, resources, is_whole, removed })
    }

    fn record(&mut self, response: &Response, offer: &Offer, now: Instant) {
        if self.flights.len() == FLIGHTS {
            self.flights.pop_front();
        }
        let flight = Flight { nonce: response.nonce, at: now, holds: self.sent.clone(), follows: self.sent_generation };
        self.flights.push_back(flight);
        self.catch_up(offer);
        self.exchange.sent = Some(response.version);
        self.exchange.responses += 1;
        self.exchange.resources += response.resources.len() as u64;
    }

    fn catch_up(&mut self, offer: &Offer) {
        if self.is_searching() {
            return;
        }
        self.sent_generation = offer.generation();
        if self.flights.is_empty() && self.quarantine.since.is_some() && self.quarantine.conclude() {
            (self.quarantine.since, self.exchange.rejected) = (None, None);
        }
    }

    fn is_current(&self, offer: &Offer) -> bool {
        offer.served().is_none_or(|served| self.reconciled == Some(served.version()))
    }

    /// Whether each response is the whole state, so that leaving something out deletes it.
    fn sends_all(&self) -> bool {
        self.variant == Variant::Sotw && is_root(self.r#type)
    }

    /// Keeps `owed` from outgrowing the subscription while no response can go.
    fn tidy(&mut self) {
        if self.owed.len() > 2 * (self.subscription.len() + self.sent.len()) {
            self.owed.retain(|name| self.subscription.covers(name));
            self.owed.sort_unstable();
            self.owed.dedup();
        }
    }
}

/// Listeners, clusters and scopes have wildcards, and name all the rest.
fn is_root(r#type: Type) -> bool {
    matches!(r#type, Type::Cluster | Type::Listener | Type::Scope)
}

/// An assignment without endpoints or a table without routes. The name is the first field of both.
fn empty(r#type: Type, name: Arc<str>) -> Arc<Resource> {
    let mut bytes = Vec::new();
    string::encode(1, &name.to_string(), &mut bytes);
    Arc::new(Resource::whole(r#type, Part { id: name, bytes: bytes.into(), ..Part::default() }))
}
