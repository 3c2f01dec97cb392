//! What a revision serves and the written objects lack. There is no written guard to compare it with, so it must keep the
//! guards that it had.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    sync::Arc,
};

use super::{
    form::{Forms, Keys, is_parent},
    guards::{Access, positions, requests, tightened},
};
use crate::{
    api::{Key, Kind, Port},
    feature,
    model::{Action, Admitted, Hostname, Match, Route},
    resolve::{PlacedMatch, VirtualHostId},
};

#[derive(Default)]
pub struct Remnants {
    rules: HashMap<(VirtualHostId, Arc<Match>, bool), Remnant<Arc<PlacedMatch>>>,
    /// The clients that each admits; None if it is shut.
    doors: HashMap<(Port, Hostname), Remnant<Option<Admitted>>>,
}

struct Remnant<T> {
    served: T,
    /// The objects whose forms in the revision keep it there.
    keepers: Keys,
}

impl Remnants {
    pub fn of(revision: &Access, written: &Access, forms: &Forms) -> Self {
        let any_parent: Keys = forms.keys().filter(|key| is_parent(key)).cloned().collect();
        // Of the objects that it comes from, the routes are the likeliest, and then the owners of its listener.
        let keepers = |origins: Vec<&Key>| {
            let origins = origins.into_iter().filter(|key| forms.contains_key(*key)).cloned();
            let (owners, routes): (Keys, Keys) =
                origins.filter(|key| key.kind.is_route() || is_parent(key)).partition(is_parent);
            [routes, owners].into_iter().find(|own| !own.is_empty()).unwrap_or_else(|| any_parent.clone())
        };
        let mut all = Self::default();
        for ((host, old), (_, new)) in revision.hosts.iter().zip(&written.hosts) {
            let new = positions(new);
            for own in old.iter().filter(|own| !new.contains_key(&requests(own))) {
                let Route { matcher, rule, .. } = &own.route;
                let origins =
                    || revision.parents.get(&rule.origin).into_iter().flatten().chain([&rule.origin]).collect();
                let remnant = || Remnant { served: own.clone(), keepers: keepers(origins()) };
                all.rules.entry((host.clone(), matcher.clone(), rule.grpc)).or_insert_with(remnant);
            }
        }
        for (port, (old, origins)) in &revision.ports {
            let new = written.ports.get(port).into_iter().flat_map(|(doors, _)| doors);
            let is_shut: HashMap<_, _> = new.map(|door| (&door.name, door.is_shut)).collect();
            let keepers = keepers(origins.iter().collect());
            for door in
                old.iter().filter(|door| *door.name.widening().find_map(|name| is_shut.get(&name)).unwrap_or(&true))
            {
                let served = (!door.is_shut).then(|| door.admitted.clone());
                all.doors.insert((*port, door.name.clone()), Remnant { served, keepers: keepers.clone() });
            }
        }
        all
    }

    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn keepers(&self) -> impl Iterator<Item = &Key> {
        self.rules.values().flat_map(|own| &own.keepers).chain(self.doors.values().flat_map(|own| &own.keepers))
    }

    pub fn has_more_than(&self, others: [&Self; 2]) -> bool {
        self.rules.keys().any(|place| others.iter().all(|own| !own.rules.contains_key(place)))
            || self.doors.keys().any(|place| others.iter().all(|own| !own.doors.contains_key(place)))
    }

    /// Each keeper of rules, with the AuthPolicies that guard those.
    pub fn guards(&self) -> BTreeMap<Key, Keys> {
        let mut all = BTreeMap::<Key, Keys>::new();
        for Remnant { served, keepers } in self.rules.values() {
            let guards = guards(&served.route);
            for key in keepers.iter().filter(|_| !guards.is_empty()) {
                all.entry(key.clone()).or_default().extend(guards.iter().cloned());
            }
        }
        all
    }

    /// The keepers of what has lost a guard since `earlier`.
    pub fn bared_since(&self, earlier: &Self) -> Keys {
        let is_bared = |was: &Route, is: &Route| match [was, is].map(is_closed) {
            [_, true] => false,
            [true, false] => true,
            [false, false] => {
                let weakened = feature::differences(&was.policies.settings, &is.policies.settings).weakened;
                weakened.iter().any(|field| field.kind == Kind::AuthPolicy)
            }
        };
        let rules = pairs(&earlier.rules, &self.rules).filter(|(was, is)| is_bared(&was.route, &is.served.route));
        let doors = pairs(&earlier.doors, &self.doors)
            .filter(|(was, is)| is.served.is_some() && **was != is.served && **was != Some(Admitted::All));
        rules.flat_map(|(_, is)| &is.keepers).chain(doors.flat_map(|(_, is)| &is.keepers)).cloned().collect()
    }

    /// The guards of the rules that have all their guards in `later` too, and stricter ones. To be closed does not count,
    /// since a guard does that for a section that only the written form of its target has.
    pub fn tightened_in(&self, later: &Self) -> Keys {
        let is_tightened = |(was, is): &(&Route, &Route)| {
            !is_closed(is)
                && guards(was).is_subset(&guards(is))
                && tightened(was, is, false).contains(&Kind::AuthPolicy)
        };
        let routes = pairs(&self.rules, &later.rules).map(|(was, is)| (&was.route, &is.served.route));
        routes.filter(is_tightened).flat_map(|(_, is)| guards(is)).collect()
    }
}

fn pairs<'a, K: Eq + Hash, T>(
    earlier: &'a HashMap<K, Remnant<T>>,
    later: &'a HashMap<K, Remnant<T>>,
) -> impl Iterator<Item = (&'a T, &'a Remnant<T>)> {
    later.iter().filter_map(|(place, own)| Some((&earlier.get(place)?.served, own)))
}

fn guards(route: &Route) -> Keys {
    route.policies.origins.iter().filter(|key| key.kind == Kind::AuthPolicy && !key.is_made()).cloned().collect()
}

fn is_closed(route: &Route) -> bool {
    route.rule.action == Action::CLOSED
}
