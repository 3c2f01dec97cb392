//! Whether the proxies that hold a candidate do worse than the others.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    board::Fleet,
    form::{Keys, is_parent},
    plan::{Failure, Plan, Ruling},
    revision::Revisions,
    watch::{Counts, EVERYTHING, Sightings},
};
use crate::api::rollout::RolloutPolicy;

/// The natural logarithm of how much likelier the counts must be with two error rates than with one. Chance passes it
/// about once in a million looks.
const EVIDENCE: f64 = 12.0;
/// A backend that fails for all proxies shows on each replica at another moment, up to this far apart.
const SKEW: Duration = Duration::from_secs(2);
/// How long a difference must go on. Only what is counted after [`SKEW`] confirms it.
const CONFIRMATION: Duration = Duration::from_secs(3);
/// Longer than a proxy takes to find another replica.
const ABSENCE: Duration = Duration::from_secs(10);
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(60);
/// So many errors that are half of all requests, beside none on the stable revision, fail a step at its end.
const FEW: u64 = 5;
/// How much longer a step goes on while it has had fewer, and no request that succeeded.
const DOUBT: Duration = Duration::from_secs(60);
/// So many requests on the other proxies make it odd that a changed listener gets none.
const SILENCE: u64 = 100;

/// What the leader remembers of one step. A new leader starts the step's hold again.
pub struct Trial {
    name: String,
    /// The proxies that it is about.
    chosen: BTreeSet<String>,
    began: Instant,
    acknowledged: Option<Instant>,
    /// When it first went on past its hold.
    ended: Option<Instant>,
    /// When each proxy connected, and when it was last seen.
    seen: HashMap<String, (Timestamp, Instant)>,
    /// When each subject first looked worse, and its counts up to [`SKEW`] later.
    suspicions: HashMap<String, (Instant, [Counts; 2])>,
}

impl Trial {
    pub fn follow<'a>(known: &'a mut Option<Self>, plan: &Plan, now: Instant) -> Option<&'a mut Self> {
        let current = plan.trial_name().zip(plan.candidate.as_ref());
        known.take_if(|own| current.as_ref().is_none_or(|(name, now)| own.name != *name || own.chosen != now.proxies));
        let (name, candidate) = current?;
        let (chosen, seen, suspicions) = (candidate.proxies.clone(), HashMap::new(), HashMap::new());
        Some(known.get_or_insert(Self { name, chosen, began: now, acknowledged: None, ended: None, seen, suspicions }))
    }

    pub fn judge(
        &mut self,
        plan: &Plan,
        policy: &RolloutPolicy,
        revisions: &Revisions,
        fleet: &Fleet,
        now: Instant,
    ) -> Ruling {
        let Some(candidate) = &plan.candidate else { return Ruling::Wait };
        let step = policy.steps()[candidate.step.min(policy.steps().len() - 1)];
        if let Some(ruling) = self.count_heads(fleet, step.proxies.of(fleet.proxies.len()), now) {
            return ruling;
        }
        if self.chosen.iter().all(|id| fleet.proxies.get(id).is_some_and(|own| own.has_candidate)) {
            self.acknowledged.get_or_insert(now);
        }
        let is_over = self.acknowledged.is_some_and(|since| now - since >= Duration::from(step.hold));
        let mut failures = Vec::from_iter(self.rejection(fleet));
        for (subject, sides) in &fleet.tally {
            let Some(reason) = self.compare(subject, Sightings::compared(*sides), policy.tolerance(), is_over, now)
            else {
                continue;
            };
            let own = revisions.watch.suspects.get(subject).into_iter().flatten();
            let suspects = own.chain(candidate.forms.keys().filter(|key| is_parent(key))).cloned().collect();
            failures.push((subject == EVERYTHING, Failure { suspects, reason }));
        }
        // A route that fails makes the whole look worse too.
        let has_own_cause = failures.iter().any(|(is_whole, _)| !is_whole);
        failures.retain(|(is_whole, _)| !(*is_whole && has_own_cause));
        match self.acknowledged {
            _ if !failures.is_empty() => Ruling::Fail(failures.into_iter().map(|(_, failure)| failure).collect()),
            Some(_)
                if is_over
                    && self.suspicions.is_empty()
                    && self.chosen.iter().all(|id| fleet.proxies.contains_key(id)) =>
            {
                Ruling::Pass
            }
            None if !self.chosen.is_empty() && now - self.began > ACKNOWLEDGEMENT => {
                fail(format!("its proxies had not taken it up after {} seconds", ACKNOWLEDGEMENT.as_secs()))
            }
            _ => Ruling::Wait,
        }
    }

    /// Chooses proxies, and notices those that drop off. That is no fault of the candidate's if others do so too.
    fn count_heads(&mut self, fleet: &Fleet, wanted: usize, now: Instant) -> Option<Ruling> {
        let mut restarted = BTreeSet::new();
        for (id, proxy) in &fleet.proxies {
            let before = self.seen.insert(id.clone(), (proxy.since, now));
            restarted.extend(before.filter(|(since, _)| *since != proxy.since && proxy.is_fresh).map(|_| id));
        }
        let away_for = |id: &String| now - self.seen.get(id).map_or(self.began, |(_, last)| *last);
        let lost = self.chosen.iter().find(|id| restarted.contains(id) || away_for(id) > ABSENCE);
        let others_left = self
            .seen
            .keys()
            .any(|id| !self.chosen.contains(id) && (restarted.contains(id) || !fleet.proxies.contains_key(id)));
        if let Some(id) = lost.filter(|id| !others_left && self.seen.contains_key(*id)) {
            return Some(fail(format!("the proxy {id} dropped off while it held the change, and no other did")));
        }
        let mut chosen = self.chosen.clone();
        chosen.retain(|id| lost.is_none() || fleet.proxies.contains_key(id));
        let mut others: Vec<_> = fleet.proxies.iter().filter(|(id, _)| !chosen.contains(*id)).collect();
        others.sort_by_key(|(_, proxy)| !proxy.rejects.is_empty());
        chosen.extend(
            others.into_iter().take(wanted.saturating_sub(chosen.len())).map(|(id, _)| id.clone()).collect::<Vec<_>>(),
        );
        (chosen != self.chosen || chosen.is_empty())
            .then(|| if chosen == self.chosen { Ruling::Wait } else { Ruling::Choose(chosen) })
    }

    /// One that the stable revision does not get too.
    fn rejection(&self, fleet: &Fleet) -> Option<(bool, Failure)> {
        let rejects = |chosen: bool| {
            let proxies = fleet.proxies.iter().filter(move |(id, _)| self.chosen.contains(*id) == chosen);
            proxies.flat_map(|(id, proxy)| proxy.rejects.iter().map(move |own| (id, own)))
        };
        let is_news = |(_, own): &(&String, &super::board::Refusal)| {
            own.is_of_candidate && rejects(false).all(|(_, other)| other.message != own.message)
        };
        let (id, refusal) = rejects(true).find(is_news)?;
        let reason = format!("the proxy {id} rejects it: {}", refusal.message);
        Some((false, Failure { suspects: refusal.origins.iter().cloned().collect(), reason }))
    }

    /// Says why a subject has failed, once that is sure.
    fn compare(
        &mut self,
        subject: &str,
        counts @ [stable, candidate]: [Counts; 2],
        tolerance: f64,
        is_over: bool,
        now: Instant,
    ) -> Option<String> {
        let figures = || {
            let words = |own: Counts| format!("{} of {} requests", own.errors, own.requests);
            format!(
                "{subject} failed {} on the proxies that held it, and {} on the others",
                words(candidate),
                words(stable)
            )
        };
        if is_over && subject == EVERYTHING && candidate.requests == 0 && stable.requests >= SILENCE {
            return Some(format!("the proxies that held it got no request, while the others got {}", stable.requests));
        }
        if is_over && stable.errors == 0 && rate(candidate) >= 0.5_f64.max(tolerance) {
            if candidate.errors >= FEW {
                return Some(figures());
            }
            let since = *self.ended.get_or_insert(now);
            if candidate.errors == candidate.requests && now - since < DOUBT {
                self.suspicions.insert(subject.into(), (now, counts));
                return None;
            }
        }
        if !is_worse(counts, tolerance) || evidence(counts) < EVIDENCE {
            self.suspicions.remove(subject);
            return None;
        }
        let (since, then) = self.suspicions.entry(subject.into()).or_insert((now, counts));
        if now - *since <= SKEW {
            *then = counts;
        }
        let (since, then) = (*since, *then);
        let [later_stable, later] = [0, 1].map(|side| Counts {
            requests: counts[side].requests.saturating_sub(then[side].requests),
            errors: counts[side].errors.saturating_sub(then[side].errors),
        });
        if now - since < CONFIRMATION || later.requests == 0 && !is_over {
            return None;
        }
        if later.requests == 0
            || is_worse([if later_stable.requests > 0 { later_stable } else { stable }, later], tolerance)
        {
            return Some(figures());
        }
        // It has not gone on. A step that is over ends with that, and another keeps looking.
        self.suspicions.remove(subject);
        self.suspicions.extend((!is_over).then(|| (subject.into(), (now, counts))));
        None
    }
}

fn fail(reason: String) -> Ruling {
    Ruling::Fail(vec![Failure { suspects: Keys::new(), reason }])
}

fn rate(counts: Counts) -> f64 {
    counts.errors as f64 / counts.requests.max(1) as f64
}

/// By more than the tolerance, and with twice the odds of an error.
fn is_worse([stable, candidate]: [Counts; 2], tolerance: f64) -> bool {
    let (old, new) = (rate(stable), rate(candidate));
    new > old + tolerance && new * (1.0 - old) >= 2.0 * old * (1.0 - new)
}

/// The log-likelihood ratio of a G-test.
fn evidence([stable, candidate]: [Counts; 2]) -> f64 {
    let likelihood = |own: Counts| {
        let term = |count: u64| if count == 0 { 0.0 } else { count as f64 * (count as f64 / own.requests as f64).ln() };
        term(own.errors) + term(own.requests.saturating_sub(own.errors))
    };
    let mut both = stable;
    both += candidate;
    likelihood(stable) + likelihood(candidate) - likelihood(both)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second of a 30 s step at which it fails. Each side gets so many requests a second, at its rate of errors.
    fn failure(dice: &mut fastrand::Rng, per_second: [u64; 2], rates: impl Fn(u64) -> [f64; 2]) -> Option<u64> {
        let (began, chosen, seen, suspicions) = (Instant::now(), BTreeSet::new(), HashMap::new(), HashMap::new());
        let mut trial = Trial { name: String::new(), chosen, began, acknowledged: None, ended: None, seen, suspicions };
        let mut counts = [Counts::default(); 2];
        (1..=30).find(|second| {
            for (side, requests) in per_second.into_iter().enumerate() {
                let errors = (0..requests).filter(|_| dice.f64() < rates(*second)[side]).count() as u64;
                counts[side] += Counts { requests, errors };
            }
            trial.compare("a route", counts, 0.01, *second == 30, began + Duration::from_secs(*second)).is_some()
        })
    }

    #[test]
    fn chance_takes_back_no_change() {
        let mut dice = fastrand::Rng::with_seed(1);
        for (per_second, rate) in
            [([3, 1], 0.05), ([60, 20], 0.05), ([30, 10], 0.5), ([30, 10], 1.0), ([30, 10], 0.001)]
        {
            assert_eq!((0..500).find_map(|_| failure(&mut dice, per_second, |_| [rate; 2])), None, "{rate}");
        }
    }

    #[test]
    fn an_outage_that_one_replica_reports_late_is_not_the_change_s_fault() {
        let late = |second| [12, 10].map(|start| if second >= start { 1.0 } else { 0.0 });
        assert_eq!(failure(&mut fastrand::Rng::with_seed(1), [300, 100], late), None);
    }

    #[test]
    fn a_step_goes_on_while_its_few_requests_have_all_failed() {
        let (began, chosen, seen, suspicions) = (Instant::now(), BTreeSet::new(), HashMap::new(), HashMap::new());
        let mut trial = Trial { name: String::new(), chosen, began, acknowledged: None, ended: None, seen, suspicions };
        let mut at = |second, requests, errors| {
            let counts = [Counts { requests: 12, errors: 0 }, Counts { requests, errors }];
            let failure = trial.compare("a route", counts, 0.01, true, began + Duration::from_secs(second));
            (failure.is_some(), !trial.suspicions.is_empty())
        };
        assert_eq!([at(0, 2, 2), at(1, 3, 2), at(59, 2, 2), at(61, 2, 2)].map(|own| own.1), [true, false, true, false]);
        assert!(at(30, 5, 5).0);
    }

    #[test]
    fn a_broken_route_is_found_the_sooner_the_busier_it_is() {
        let mut dice = fastrand::Rng::with_seed(1);
        assert_eq!(failure(&mut dice, [30, 10], |_| [0.0, 1.0]), Some(4));
        assert_eq!(failure(&mut dice, [3, 1], |_| [0.0, 1.0]), Some(9));
        assert_eq!(failure(&mut dice, [0, 1], |_| [0.0, 1.0]), Some(30));
        assert!(failure(&mut dice, [300, 100], |_| [0.05, 0.2]).is_some_and(|second| second < 10));
    }
}
