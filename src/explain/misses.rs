//! The rules that someone might have expected to win, and why each does not.

use std::collections::{BTreeSet, HashMap};

use super::{
    Walk,
    answer::Miss,
    matching::{self, Fit},
};
use crate::{
    api::{Key, Name},
    model::{Action, Hostname, Match, PathMatch, Rule},
    resolve::{Candidate, Listener, PlacedMatch, Resolver},
};

const MISSES_SHOWN: usize = 10;
/// A path may be this many characters off, but no more than one in four.
const MAX_TYPOS: usize = 2;

/// Whether a route is written for a host, and so may be missing from the listener that its requests reach.
pub fn may_be_stray(db: &Resolver, route: &Key, host: &Hostname) -> bool {
    db.closeness(route, host).is_some()
}

/// Those routes, by the Gateways whose explanations can name them.
#[derive(Default)]
pub struct Strays {
    attached: HashMap<Name, Vec<Key>>,
    /// One that a parent refuses may have been meant for any Gateway.
    refused: Vec<Key>,
}

impl Strays {
    pub fn new(db: &Resolver, routes: &[Key]) -> Self {
        let mut all = Self::default();
        for (key, route) in routes.iter().filter_map(|key| Some((key, db.route(key)?))) {
            all.refused.extend((!route.refusals.is_empty()).then(|| key.clone()));
            for (gateway, _) in route.listeners {
                all.attached.entry(gateway).or_default().push(key.clone());
            }
        }
        all
    }

    fn of(&self, gateway: &Name) -> BTreeSet<&Key> {
        self.attached.get(gateway).into_iter().flatten().chain(&self.refused).collect()
    }
}

impl Walk<'_> {
    pub(super) fn list_misses(
        &mut self,
        listener: &Listener,
        fits: &[(&PlacedMatch, Fit)],
        winner: Option<&PlacedMatch>,
    ) {
        let closeness = |placed: &PlacedMatch| self.db.closeness(&placed.claim.rank.route(), &self.request.host);
        let present = fits.iter().filter_map(|(placed, fit)| {
            let (rank, winner) = (&placed.claim.rank, winner.map(|winner| (winner, &winner.claim.rank)));
            let why = match (fit, winner) {
                (_, Some((_, won))) if won.route() == rank.route() && won.rule.0 == rank.rule.0 => return None,
                (Fit::Misses(_), _) if self.is_foreign(&placed.route.rule, &placed.route.matcher) => return None,
                (Fit::Misses(why), _) => why.clone(),
                (Fit::Unrelated, _) | (_, None) => return None,
                (_, Some((winner, _))) if closeness(winner) != closeness(placed) => {
                    "it matches too, but the winner's hostname is more specific".into()
                }
                (_, Some((_, won))) => format!("it matches too, but {}", matching::advantage(won, rank)),
            };
            Some((*placed, why))
        });
        let present = self.misspelt(fits, winner).into_iter().chain(present).map(|(placed, why)| {
            (
                placed.claim.rank.route(),
                placed.claim.rank.rule,
                placed.route.rule.clone(),
                placed.route.matcher.clone(),
                why,
            )
        });
        let absent = self.strays.of(self.gateway).into_iter().filter_map(|key| {
            let route = self.db.route(key)?;
            let why = self.why_absent(&route, listener)?;
            // A route that is put on another listener on purpose is of interest only if it would change the outcome.
            let matters = |rule: &Rule, own: &Match| {
                !route.refusals.is_empty() || !matches!(rule.action, Action::Redirect(_)) && is_narrower(own, winner)
            };
            route.rules.requests.iter().find_map(|rule| {
                let index = rule.matches.iter().position(|(own, _)| {
                    matching::takes(own, &self.request)
                        && !self.is_foreign(&rule.model, own)
                        && matters(&rule.model, own)
                })?;
                let at = (rule.index as u16, index as u16);
                Some((key.clone(), at, rule.model.clone(), rule.matches[index].0.clone(), why.clone()))
            })
        });
        let mut all = present.chain(absent);
        let shown = all.by_ref().take(MISSES_SHOWN);
        let shown =
            shown.map(|(route, at, rule, own, why)| Miss { rule: self.cite_match(&route, at, &rule, &own), why });
        (self.answer.near_misses, self.answer.near_misses_left_out) = (shown.collect(), all.count());
    }

    /// Whether a rule is for the other of HTTP and gRPC, and has no path that would tie it to the request.
    fn is_foreign(&self, rule: &Rule, own: &Match) -> bool {
        rule.grpc != self.request.is_grpc(true) && matches!(&own.path, PathMatch::Prefix(prefix) if prefix.is_empty())
    }

    /// The matches whose paths are the fewest slips away from the request's.
    fn misspelt<'a>(
        &self,
        fits: &[(&'a PlacedMatch, Fit)],
        winner: Option<&PlacedMatch>,
    ) -> Vec<(&'a PlacedMatch, String)> {
        let unrelated = fits.iter().filter(|(_, fit)| matches!(fit, Fit::Unrelated)).map(|(placed, _)| *placed);
        let near = unrelated.filter(|placed| is_narrower(&placed.route.matcher, winner));
        let near: Vec<_> =
            near.filter_map(|placed| Some((typos(&placed.route.matcher.path, &self.request.path)?, placed))).collect();
        let fewest = near.iter().map(|((count, _), _)| *count).min();
        let nearest = near.into_iter().filter(|((count, _), _)| Some(*count) == fewest);
        nearest.map(|((_, sent), placed)| (placed, format!("the request has {sent}, which may be a typo"))).collect()
    }

    /// None for a route that is on the listener, or is only another Gateway's.
    fn why_absent(&self, route: &Candidate, listener: &Listener) -> Option<String> {
        let here: Vec<_> = route.listeners.iter().filter(|(own, _)| own == self.gateway).map(|(_, own)| own).collect();
        if here.iter().any(|own| ***own == *listener) {
            return None;
        }
        let names: Vec<_> = here.iter().map(|own| &*own.name).collect();
        let elsewhere = (!names.is_empty()).then(|| format!("it is attached only to {}", names.join(", ")));
        route.refusals.first().map(|why| format!("it is not attached: {why}")).or(elsewhere)
    }
}

fn is_narrower(own: &Match, winner: Option<&PlacedMatch>) -> bool {
    let length = |own: &Match| {
        let (PathMatch::Exact(path) | PathMatch::Prefix(path) | PathMatch::Regex(path)) = &own.path;
        path.split('/').count()
    };
    winner.is_none_or(|winner| length(own) > length(&winner.route.matcher))
}

/// How many characters keep a path from a match, if few; and the part of the path that the match is about.
fn typos<'a>(wanted: &PathMatch, path: &'a str) -> Option<(usize, &'a str)> {
    let (own, sent) = match wanted {
        PathMatch::Exact(own) => (own, path),
        PathMatch::Prefix(own) => {
            (own, path.match_indices('/').nth(own.matches('/').count()).map_or(path, |(end, _)| &path[..end]))
        }
        PathMatch::Regex(_) => return None,
    };
    let allowed = MAX_TYPOS.min(own.len() / 4);
    let count = (own.len().abs_diff(sent.len()) <= allowed).then(|| strsim::osa_distance(own, sent))?;
    (count <= allowed).then_some((count, sent))
}
