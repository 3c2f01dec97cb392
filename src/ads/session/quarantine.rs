//! Finds what one proxy rejects, and keeps that from it so that all else flows.
//!
//! The unit of blame is a [share](Part::shares): a whole part, or what one route has in a virtual host. Envoy's error is
//! free text that often names nothing, so it is only a hint. Half of the suspects are put back to their last good form,
//! and so on until a response with a single change is rejected. That share stays withheld until its bytes change.
//! Each proxy's verdicts are its own: what others found only tells it where to look first.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::snapshot::{Collection, Difference, Part, Resource, Resources, Type, Version};

/// After this many rejections in one search, the suspects that are left are all withheld.
const TRIALS: u32 = 256;
const PRECEDENTS: usize = 64;
const REASON_CHARS: usize = 1000;
const SENSITIVE_REASON: &str = "the reason is not shown, since it may quote a secret; the proxy's own log has it";

#[derive(Default)]
pub struct Quarantine {
    withheld: BTreeMap<Place, Withheld>,
    /// How many groups of suspects wait for their trial.
    groups: u32,
    trials: u32,
    /// The verdicts as they stood when the proxy last had nothing to answer, so that a retrial clears none early.
    verdicts: Vec<Verdict>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    resource: Arc<str>,
    part: Arc<str>,
    share: Arc<str>,
}

pub struct Verdict {
    pub resource: Arc<str>,
    pub share: Arc<Part>,
    pub reason: Arc<str>,
}

struct Withheld {
    share: Arc<Part>,
    /// What is served in its place.
    fallback: Option<Arc<Part>>,
    standing: Standing,
}

#[derive(PartialEq)]
enum Standing {
    Suspected { group: u32 },
    Rejected(Arc<str>),
}

impl Quarantine {
    /// Takes the changes of a rejected response. Returns whether any of them can be at fault.
    pub fn blame(
        &mut self,
        changes: &[Difference],
        error: &str,
        reason: &Arc<str>,
        precedents: &Precedents,
        latest: &Resources,
    ) -> bool {
        let mut suspects: Vec<_> = changes.iter().flat_map(Suspect::all_in).collect();
        if suspects.is_empty() {
            return false;
        }
        self.trials += 1;
        // A fallback that came from another proxy may be rejected too.
        let count = suspects.len();
        suspects.retain(|suspect| self.withheld.get_mut(&suspect.place).map(|it| it.fallback = None).is_none());
        if suspects.len() < count {
            return true;
        }

        let mut groups = Suspect::alike(suspects);
        let is_last = groups.len() == 1 || self.trials > TRIALS;
        let mut precedents = precedents.0.lock();
        if !is_last {
            let (named, count) = (words(error), groups.len());
            let is_hinted = |it: &Suspect| {
                named.contains(&*it.place.part) || precedents.iter().any(|known| is_same(&known.share, &it.share))
            };
            let (hinted, rest): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.iter().any(is_hinted));
            groups = if hinted.is_empty() { rest } else { hinted };
            if groups.len() == count {
                // The earlier half is tried first, since a part may be valid only after another.
                groups.drain(..count / 2);
            }
            self.groups += 1;
        }
        for Suspect { place, share, last_good } in groups.into_iter().flatten() {
            let mut known = precedents.iter().position(|known| is_same(&known.share, &share));
            if is_last && known.is_none() {
                precedents.truncate(PRECEDENTS - 1);
                precedents.push_front(Precedent { share: share.clone(), fallbacks: BTreeMap::new() });
                known = Some(0);
            }
            let fallbacks = known.map(|known| &mut precedents[known].fallbacks);
            let fallback = match (last_good, fallbacks) {
                (Some(own), Some(fallbacks)) => {
                    fallbacks.entry(place.clone()).or_insert_with(|| own.clone());
                    Some(own)
                }
                (None, Some(fallbacks)) => fallbacks.get(&place).filter(|share| is_usable(share, latest)).cloned(),
                (own, None) => own,
            };
            let standing =
                if is_last { Standing::Rejected(reason.clone()) } else { Standing::Suspected { group: self.groups } };
            self.withheld.insert(place, Withheld { share, fallback, standing });
        }
        true
    }

    /// Lets the next group of suspects be sent. Returns whether there was one.
    pub fn try_next(&mut self) -> bool {
        let Some(rest) = self.groups.checked_sub(1) else { return false };
        self.withheld.retain(|_, withheld| withheld.standing != Standing::Suspected { group: self.groups });
        self.groups = rest;
        true
    }

    pub fn is_searching(&self) -> bool {
        self.groups > 0
    }

    /// Ends a search, and publishes its verdicts. Returns whether there are none.
    pub fn conclude(&mut self) -> bool {
        self.trials = 0;
        let mut seen = HashSet::new();
        let verdicts = self.withheld.iter().filter_map(|(place, Withheld { share, standing, .. })| {
            let Standing::Rejected(reason) = standing else { return None };
            let verdict = || Verdict { resource: place.resource.clone(), share: share.clone(), reason: reason.clone() };
            seen.insert((&place.resource, &place.share)).then(verdict)
        });
        self.verdicts = verdicts.collect();
        self.verdicts.is_empty()
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter()
    }

    /// `served` with each withheld share put back to its last good form. One that has changed since is let through.
    /// A withheld resource that is gone is added to `gone`, since the proxy may hold some form of it.
    pub fn filter(&mut self, served: &Collection, gone: &mut Vec<Arc<str>>) -> Collection {
        let mut filtered = served.clone();
        let mut previous = std::mem::take(&mut self.withheld);
        let mut affected = HashMap::<_, HashSet<_>>::new();
        for place in previous.keys() {
            affected.entry(place.resource.clone()).or_default().insert(place.part.clone());
        }
        for (name, parts) in affected {
            let Some(resource) = served.get(&name) else {
                gone.push(name);
                continue;
            };
            let parts = resource.parts.iter().filter_map(|part| {
                if !parts.contains(&part.id) {
                    return Some(part.clone());
                }
                let shares = part.shares().into_iter().filter_map(|share| {
                    let place = Place { resource: name.clone(), part: part.id.clone(), share: share.id.clone() };
                    let Some(withheld) = previous.remove(&place).filter(|it| is_same(&it.share, &share)) else {
                        return Some(share);
                    };
                    self.withheld.entry(place).or_insert(Withheld { share, ..withheld }).fallback.clone()
                });
                part.with_shares(shares.collect())
            });
            match resource.with_parts(parts.collect()) {
                Some(resource) => filtered.insert(Arc::new(resource)),
                None => filtered.remove(&name),
            }
        }
        filtered
    }
}

/// What proxies of one Gateway last rejected.
#[derive(Default)]
pub struct Precedents(Mutex<VecDeque<Precedent>>);

struct Precedent {
    share: Arc<Part>,
    /// Its last good forms, which a new proxy never saw.
    fallbacks: BTreeMap<Place, Arc<Part>>,
}

/// A share that differs from what the proxy last accepted.
struct Suspect {
    place: Place,
    share: Arc<Part>,
    last_good: Option<Arc<Part>>,
}

impl Suspect {
    fn all_in(change: &Difference) -> Vec<Self> {
        let old: HashMap<_, _> = change.old.iter().flat_map(|it| &it.parts).map(|part| (&part.id, part)).collect();
        let mut suspects = Vec::new();
        for part in change.new.iter().flat_map(|it| &it.parts) {
            let old = old.get(&part.id).copied();
            if old.is_some_and(|old| is_same(old, part)) {
                continue;
            }
            // A part without entries may take the place of one that had some.
            let old = old.into_iter().flat_map(|old| old.shares().into_iter().chain([old.clone()]));
            let mut old: HashMap<_, _> = old.map(|share| (share.id.clone(), share)).collect();
            for share in part.shares() {
                let last_good = old.remove(&share.id);
                if last_good.as_ref().is_none_or(|old| !is_same(old, &share)) {
                    let place = Place { resource: change.name.clone(), part: part.id.clone(), share: share.id.clone() };
                    suspects.push(Self { place, share, last_good });
                }
            }
        }
        suspects
    }

    /// Groups those that stand or fall together, as a route does in each of its hosts.
    fn alike(suspects: Vec<Self>) -> Vec<Vec<Self>> {
        let (mut groups, mut positions) = (Vec::<Vec<Self>>::new(), HashMap::new());
        for suspect in suspects {
            let form = (suspect.share.id.clone(), Version::of(&suspect.share.bytes));
            let position = *positions.entry(form).or_insert(groups.len());
            groups.resize_with(positions.len(), Vec::new);
            groups[position].push(suspect);
        }
        groups
    }
}

fn is_same(one: &Part, other: &Part) -> bool {
    one.id == other.id && one.bytes == other.bytes
}

/// Envoy's reason for rejecting `changes` to `all`, unless it may quote a secret.
pub fn publishable(error: &str, changes: &[Difference], all: &Collection) -> Arc<str> {
    let is_sensitive = |it: &Arc<Resource>| it.r#type == Type::Secret || it.parts.iter().any(|part| part.sensitive);
    let mut changed = changes.iter().filter_map(|change| change.new).peekable();
    let may_quote = if changed.peek().is_some() { changed.any(is_sensitive) } else { all.values().any(is_sensitive) };
    if may_quote {
        return SENSITIVE_REASON.into();
    }
    error.trim().chars().take(REASON_CHARS).collect::<String>().into()
}

/// Nothing may wait for a resource that will never come.
fn is_usable(part: &Part, latest: &Resources) -> bool {
    part.needs.iter().all(|(r#type, name)| latest.of(*r#type).contains_key(name))
}

fn words(error: &str) -> HashSet<&str> {
    let words = error.split(|char: char| char.is_whitespace() || "'\",()".contains(char));
    words.take(REASON_CHARS).map(|word| word.trim_end_matches([':', '.'])).collect()
}
