//! Finds the parts that one proxy rejects, and keeps those from it so that all else flows.
//!
//! Envoy's error is free text that often names nothing, so it is only a hint. Half of the suspects are put back to
//! their last good form, and so on until a response with a single change is rejected. That part stays withheld until
//! its bytes change. Each proxy's verdicts are its own: what others found only tells it where to look first.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::{Arc, Mutex},
};

use crate::{
    ads::lock,
    snapshot::{Collection, Difference, Part, Resource, Resources, Type},
};

/// After this many rejections in one search, the suspects that are left are all withheld.
const TRIALS: u32 = 256;
const PRECEDENTS: usize = 64;
const REASON_CHARS: usize = 1000;
const SENSITIVE_REASON: &str = "the reason is not shown, since it may quote a secret; the proxy's own log has it";

#[derive(Default)]
pub struct Quarantine {
    /// By resource and part id.
    withheld: BTreeMap<(Arc<str>, Arc<str>), Withheld>,
    /// How many groups of suspects wait for their trial.
    groups: u32,
    trials: u32,
    /// The verdicts as they stood when the proxy last had nothing to answer, so that a retrial clears none early.
    verdicts: Vec<Verdict>,
}

pub struct Verdict {
    pub resource: Arc<str>,
    pub part: Arc<Part>,
    pub reason: Arc<str>,
}

struct Withheld {
    part: Arc<Part>,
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
        suspects.retain(|suspect| self.withheld.get_mut(&suspect.key()).map(|it| it.fallback = None).is_none());
        if suspects.len() < count {
            return true;
        }

        let is_last = suspects.len() == 1 || self.trials > TRIALS;
        let mut precedents = lock(&precedents.0);
        if !is_last {
            let named = words(error);
            let is_hinted = |it: &Suspect| named.contains(&*it.part.id) || precedents.iter().any(|(at, _)| it.is(at));
            let (hinted, rest): (Vec<_>, Vec<_>) = suspects.into_iter().partition(is_hinted);
            suspects = if hinted.is_empty() { rest } else { hinted };
            if suspects.len() == count {
                // The earlier half is tried first, since a part may be valid only after another.
                suspects.drain(..count / 2);
            }
            self.groups += 1;
        }
        for suspect in suspects {
            let precedent = precedents.iter().position(|(part, _)| suspect.is(part));
            let inherited = || precedents[precedent?].1.clone().filter(|part| is_usable(part, latest));
            let fallback = suspect.last_good.cloned().or_else(inherited);
            if is_last && precedent.is_none() {
                precedents.truncate(PRECEDENTS - 1);
                precedents.push_front((suspect.part.clone(), fallback.clone()));
            }
            let standing =
                if is_last { Standing::Rejected(reason.clone()) } else { Standing::Suspected { group: self.groups } };
            self.withheld.insert(suspect.key(), Withheld { part: suspect.part.clone(), fallback, standing });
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
        let verdicts = self.withheld.iter().filter_map(|((resource, _), withheld)| {
            let Standing::Rejected(reason) = &withheld.standing else { return None };
            Some(Verdict { resource: resource.clone(), part: withheld.part.clone(), reason: reason.clone() })
        });
        self.verdicts = verdicts.collect();
        self.verdicts.is_empty()
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter()
    }

    /// `served` with each withheld part put back to its last good form. A part that has changed since is let through.
    /// A withheld resource that is gone is added to `gone`, since the proxy may hold some form of it.
    pub fn filter(&mut self, served: &Collection, gone: &mut Vec<Arc<str>>) -> Collection {
        let mut filtered = served.clone();
        let mut previous = std::mem::take(&mut self.withheld);
        for name in previous.keys().map(|(name, _)| name.clone()).collect::<HashSet<_>>() {
            let Some(resource) = served.get(&name) else {
                gone.push(name);
                continue;
            };
            let parts = resource.parts.iter().filter_map(|part| {
                let key = (name.clone(), part.id.clone());
                let Some(withheld) = previous.remove(&key).filter(|withheld| withheld.part.bytes == part.bytes) else {
                    return Some(part.clone());
                };
                self.withheld.entry(key).or_insert(Withheld { part: part.clone(), ..withheld }).fallback.clone()
            });
            match resource.with_parts(parts.collect()) {
                Some(resource) => filtered.insert(Arc::new(resource)),
                None => filtered.remove(&name),
            }
        }
        filtered
    }
}

/// The parts that proxies of one Gateway last rejected, each with its last good form, which a new proxy never saw.
#[derive(Default)]
pub struct Precedents(Mutex<VecDeque<Precedent>>);

type Precedent = (Arc<Part>, Option<Arc<Part>>);

/// A part that differs from what the proxy last accepted.
struct Suspect<'a> {
    resource: &'a Arc<str>,
    part: &'a Arc<Part>,
    last_good: Option<&'a Arc<Part>>,
}

impl<'a> Suspect<'a> {
    fn all_in(change: &Difference<'a>) -> impl Iterator<Item = Self> + use<'a> {
        let parts = |resource: Option<&'a Arc<Resource>>| resource.into_iter().flat_map(|resource| &resource.parts);
        let (resource, old) = (change.name, parts(change.old).map(|part| (&part.id, part)).collect::<HashMap<_, _>>());
        parts(change.new)
            .map(move |part| Self { resource, part, last_good: old.get(&part.id).copied() })
            .filter(|suspect| suspect.last_good.is_none_or(|old| !suspect.is(old)))
    }

    fn is(&self, part: &Part) -> bool {
        self.part.id == part.id && self.part.bytes == part.bytes
    }

    fn key(&self) -> (Arc<str>, Arc<str>) {
        (self.resource.clone(), self.part.id.clone())
    }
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
