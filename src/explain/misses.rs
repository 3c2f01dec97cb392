//! The rules that someone might have expected to win, and why each does not.

use std::collections::HashMap;

use super::{
    Walk,
    answer::Miss,
    matching::{self, Fit},
};
use crate::resolve::{Candidate, Listener, Placed};

const MISSES_SHOWN: usize = 10;

impl Walk<'_> {
    pub(super) fn list_misses(&mut self, listener: &Listener, fits: &[(&Placed, Fit)], winner: Option<&Placed>) {
        let host = &self.request.host;
        let closeness = |route: &Candidate| {
            route.hostnames.iter().filter(|own| own.covers(host)).map(|own| own.specificity()).max()
        };
        let routes: Vec<_> = self.db.all_routes().filter(|route| closeness(route).is_some()).collect();
        let closeness: HashMap<_, _> = routes.iter().map(|route| (&route.key, closeness(route))).collect();
        let closeness = |placed: &Placed| closeness.get(&placed.spot.rank.route());

        let present = fits.iter().filter_map(|(placed, fit)| {
            let (rank, winner) = (&placed.spot.rank, winner.map(|winner| (winner, &winner.spot.rank)));
            let why = match (fit, winner) {
                (_, Some((_, won))) if won.route() == rank.route() && won.rule.0 == rank.rule.0 => return None,
                (Fit::Misses(why), _) => why.clone(),
                (Fit::Unrelated, _) | (_, None) => return None,
                (_, Some((winner, _))) if closeness(winner) != closeness(placed) => {
                    "it matches too, but the winner's hostname is more specific".into()
                }
                (_, Some((_, won))) => format!("it matches too, but {}", matching::advantage(won, rank)),
            };
            Some((rank.route(), rank.rule, &*placed.route.rule, &*placed.route.matcher, why))
        });
        let absent = routes.iter().filter_map(|route| {
            let why = self.why_absent(route, listener)?;
            route.rules.requests.iter().find_map(|rule| {
                let index = rule.matches.iter().position(|(own, _)| matching::takes(own, &self.request))?;
                let at = (rule.index as u16, index as u16);
                Some((route.key.clone(), at, &*rule.model, &*rule.matches[index].0, why.clone()))
            })
        });
        let mut all = present.chain(absent);
        let shown = all.by_ref().take(MISSES_SHOWN);
        let shown = shown.map(|(route, at, rule, own, why)| Miss { rule: self.cite_match(&route, at, rule, own), why });
        (self.answer.near_misses, self.answer.near_misses_left_out) = (shown.collect(), all.count());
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
