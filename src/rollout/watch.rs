//! The routes that a candidate changes, and the count of their requests on each revision.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::AddAssign,
    sync::Arc,
};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::form::Keys;
use crate::{
    ads::Observation,
    api::Key,
    model::{Hostname, PathMatch},
    resolve::Placement,
    snapshot::{Part, ResourceChange, Resources, Type},
};

/// The subject that stands for all requests, where a listener changes.
pub const EVERYTHING: &str = "the Gateway";
/// Past this many hosts, it is cheaper for a proxy to report every request than to compare each with them.
const MAX_HOSTS: usize = 64;

#[derive(Default)]
pub struct Watch {
    pub hosts: Vec<Hostname>,
    pub difference: Vec<ResourceChange>,
    /// For each subject, which is a route or [`EVERYTHING`], the objects that may have changed it.
    pub suspects: BTreeMap<String, Keys>,
    /// The subject that the names of each route's rules start with.
    routes: HashMap<String, String>,
    /// The matches that a route has on only one of the revisions. On the other, those requests go elsewhere.
    moved: HashMap<Hostname, Vec<Moved>>,
}

struct Moved {
    subject: String,
    paths: Paths,
    /// Whether it is the stable revision that has it.
    is_lost: bool,
}

enum Paths {
    Plain(PathMatch),
    Pattern(Regex),
}

/// For each subject, on the stable revision and on the candidate.
pub type Tally = BTreeMap<String, [Sightings; 2]>;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub requests: u64,
    pub errors: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sightings {
    own: Counts,
    /// Those of its moved matches that another route took.
    others: Counts,
    /// Those of its lost matches that no route took. The 404s that a new match ends must not hide its errors.
    unrouted: u64,
}

impl Watch {
    pub fn between(
        gateway: &str,
        stable: &Resources,
        candidate: &Resources,
        placements: impl Fn(&Key) -> [Option<Arc<Placement>>; 2],
    ) -> Self {
        let changes = |r#type| stable.collection(r#type).changes_to(candidate.collection(r#type));
        let parts = |r#type| {
            changes(r#type).map(|own| [own.old, own.new].map(|side| side.map_or(&[][..], |resource| &resource.parts)))
        };
        let origins =
            |sides: [&[Arc<Part>]; 2]| -> Keys { unlike(sides).flat_map(|part| part.origins.clone()).collect() };
        let clusters: HashMap<_, _> =
            changes(Type::Cluster).map(|own| own.name.clone()).zip(parts(Type::Cluster).map(origins)).collect();
        let policies: Keys = parts(Type::Extension).flat_map(origins).collect();
        let mut by_route = BTreeMap::<Key, Keys>::new();
        let mut hosts = BTreeSet::new();
        let mut add = |host: &Part, share: &Part, more: Keys| {
            let route = share.origins.iter().find(|key| key.kind.is_route());
            by_route.extend(route.filter(|key| !by_route.contains_key(*key)).map(|key| (key.clone(), Keys::new())));
            route
                .and_then(|key| by_route.get_mut(key))
                .into_iter()
                .for_each(|all| all.extend(share.origins.iter().chain(&more).cloned()));
            hosts.insert(Hostname::new(Some(&host.id)));
        };
        for sides in parts(Type::Route) {
            let mut by_id = HashMap::<_, [Vec<Arc<Part>>; 2]>::new();
            let changed: HashSet<_> = unlike(sides).map(|host| &host.id).collect();
            for (side, host) in
                sides.iter().enumerate().flat_map(|(side, all)| all.iter().map(move |host| (side, host)))
            {
                changed.contains(&host.id).then(|| by_id.entry(&host.id).or_default()[side] = host.shares());
            }
            for host in unlike(sides) {
                unlike(by_id[&host.id].each_ref().map(Vec::as_slice)).for_each(|share| add(host, share, Keys::new()));
            }
        }
        let causes = |part: &Part| -> Keys {
            let of_clusters = part
                .needs
                .iter()
                .filter(|(r#type, _)| *r#type == Type::Cluster)
                .filter_map(|(_, name)| clusters.get(name));
            of_clusters.flatten().chain(part.origins.iter().filter(|key| policies.contains(key))).cloned().collect()
        };
        for host in
            candidate.of(Type::Route).values().flat_map(|table| &table.parts).filter(|host| !causes(host).is_empty())
        {
            host.shares()
                .iter()
                .filter(|share| !causes(share).is_empty())
                .for_each(|share| add(host, share, causes(share)));
        }

        let of_listeners: Keys = parts(Type::Listener).flat_map(origins).collect();
        let is_wide = hosts.len() > MAX_HOSTS || !of_listeners.is_empty();
        let mut watch = Self {
            hosts: if is_wide { vec![Hostname::new(None)] } else { hosts.into_iter().collect() },
            ..Self::default()
        };
        watch.suspects.extend((!of_listeners.is_empty()).then(|| (EVERYTHING.into(), of_listeners)));
        watch.difference = stable.changes_to(candidate, &gateway.into());
        for (route, suspects) in by_route {
            watch.add_moved(&route, placements(&route));
            watch.routes.insert(format!("{}/{}", route.kind.name().to_lowercase(), route.name), route.to_string());
            watch.suspects.insert(route.to_string(), suspects);
        }
        watch
    }

    fn add_moved(&mut self, route: &Key, placements: [Option<Arc<Placement>>; 2]) {
        let [old, new] = placements.map(|own| {
            let all = own.iter().flat_map(|own| own.virtual_hosts());
            all.map(|(host, _, placed)| (host, placed.route.matcher.clone())).collect::<HashSet<_>>()
        });
        let moved = old.symmetric_difference(&new);
        let moved: HashSet<_> =
            moved.map(|own @ (host, matcher)| (&host.domain, &matcher.path, old.contains(own))).collect();
        for (host, path, is_lost) in moved {
            let paths = match path {
                PathMatch::Regex(pattern) => Regex::new(&format!("^(?:{pattern})$")).ok().map(Paths::Pattern),
                plain => Some(Paths::Plain(plain.clone())),
            };
            self.moved.entry(host.clone()).or_default().extend(paths.map(|paths| Moved {
                subject: route.to_string(),
                paths,
                is_lost,
            }));
        }
    }

    pub fn mark(trial: &str, is_candidate: bool) -> String {
        format!("{trial}/{}", if is_candidate { "candidate" } else { "stable" })
    }

    /// One from an earlier trial does not count.
    pub fn count(&self, trial: &str, seen: &Observation, tally: &mut Tally) {
        let Some((_, revision)) = seen.mark.split_once('/').filter(|(own, _)| *own == trial) else { return };
        let (side, counts) = (usize::from(revision == "candidate"), Counts { requests: 1, errors: seen.failed.into() });
        let own = seen.rule.and_then(|rule| self.routes.get(rule.rsplit_once('/')?.0));
        let everything = self.suspects.get_key_value(EVERYTHING).map(|(subject, _)| subject);
        for subject in own.into_iter().chain(everything) {
            tally.entry(subject.clone()).or_default()[side].own += counts;
        }
        let host = Hostname::new(Some(&seen.authority.split(':').next().unwrap_or_default().to_ascii_lowercase()));
        let path = seen.path.split('?').next().unwrap_or_default();
        let moved = host.widening().filter_map(|host| self.moved.get(&host)).flatten();
        let subjects: BTreeSet<_> = moved
            .filter(|moved| {
                Some(&moved.subject) != own && (moved.is_lost || seen.rule.is_some()) && moved.paths.take(path)
            })
            .map(|moved| &moved.subject)
            .collect();
        for subject in subjects {
            let sightings = &mut tally.entry(subject.clone()).or_default()[side];
            match seen.rule {
                Some(_) => sightings.others += counts,
                None => sightings.unrouted += 1,
            }
        }
    }
}

/// The parts that either side has and the other lacks.
fn unlike(sides: [&[Arc<Part>]; 2]) -> impl Iterator<Item = &Arc<Part>> {
    let by_id = sides.map(|all| all.iter().map(|part| (&part.id, part)).collect::<HashMap<_, _>>());
    let is_unlike =
        move |side: usize, part: &Arc<Part>| by_id[1 - side].get(&part.id).is_none_or(|other| !other.is_like(part));
    let all = sides.into_iter().enumerate().flat_map(|(side, all)| all.iter().map(move |part| (side, part)));
    all.filter(move |(side, part)| is_unlike(*side, part)).map(|(_, part)| part)
}

impl Paths {
    fn take(&self, path: &str) -> bool {
        match self {
            Self::Plain(own) => own.takes(path),
            Self::Pattern(own) => own.is_match(path),
        }
    }
}

impl Sightings {
    /// Where a route takes requests itself, those of a busy neighbour with the same paths must not hide its errors.
    ///
    /// A proxy gets the candidate's mark just before its routes, so a route that has lost all its requests still shows a
    /// few. They are told by their share, which is less than a tenth of that on the stable revision.
    pub fn compared(sides @ [stable, candidate]: [Self; 2]) -> [Counts; 2] {
        let share = |side: Self| side.own.requests as f64 / (side.own.requests + side.others.requests).max(1) as f64;
        let takes_requests = [share(stable) > 0.0, share(candidate) > share(stable) / 10.0];
        [0, 1].map(|side| {
            let Self { own, others, unrouted } = sides[side];
            let mut counts = if takes_requests[side] { own } else { others };
            counts += Counts { requests: unrouted, errors: unrouted };
            counts
        })
    }
}

impl AddAssign for Sightings {
    fn add_assign(&mut self, other: Self) {
        self.own += other.own;
        self.others += other.others;
        self.unrouted += other.unrouted;
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.errors += other.errors;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_requests_that_a_moved_route_took_hide_no_errors() {
        let sound = |requests| Counts { requests, errors: 0 };
        let errors = |stable, candidate| Sightings::compared([stable, candidate]).map(|side| side.errors);
        let (none, last) = (Sightings::default(), Sightings { own: sound(2), ..Sightings::default() });
        assert_eq!(errors(none, Sightings { unrouted: 500, ..last }), [0, 500]);
        let failing = Counts { requests: 500, errors: 500 };
        assert_eq!(errors(Sightings { own: sound(500), ..none }, Sightings { others: failing, ..last }), [0, 500]);
        let beside_a_failing_route = Sightings { others: failing, ..last };
        assert_eq!(errors(beside_a_failing_route, beside_a_failing_route), [0, 0]);
    }
}
