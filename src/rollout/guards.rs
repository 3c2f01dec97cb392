//! Whether one revision admits what another refuses, and which objects make it so. In doubt, it does.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{plan::Keys, record::Forms};
use crate::{
    api::{Key, Kind, Name, Port},
    feature::{self, OnInvalid},
    model::{Action, Admitted, ClientValidation, Handler, Hostname, Match, PathMatch, Route, Serves, Settings},
    resolve::{PlacedMatch, Resolver},
    translate::Touched,
};

/// What decides access in the parts of one Gateway that differ between two revisions.
pub struct Access {
    /// What the requests for each host meet, in order.
    hosts: Vec<Vec<Arc<PlacedMatch>>>,
    ports: BTreeMap<Port, (Vec<Door>, Vec<Key>)>,
}

/// What a connection meets.
struct Door {
    name: Hostname,
    admitted: Admitted,
    clients: Option<ClientValidation>,
    settings: Settings,
    is_shut: bool,
}

impl Access {
    pub fn of(db: &Resolver, gateway: &Name, touched: &Touched) -> Self {
        let hosts = touched.hosts.iter().filter(|host| host.gateway == *gateway).map(|host| db.requests_for(host));
        let ports = touched.ports.iter().filter(|(own, _)| own == gateway).filter_map(|key| {
            let served = db.listeners.get(key)?;
            Some((key.1, (doors(&served.listener.serves), served.listener.origins.clone())))
        });
        Self { hosts: hosts.collect(), ports: ports.collect() }
    }

    /// The pinned objects that keep this from being as strict as `written`.
    pub fn looser_than(&self, written: &Self, pinned: &Forms) -> Keys {
        let mut all = Keys::new();
        let mut blame = |origins: Vec<Key>, or_else: fn(Kind) -> bool| {
            let own: Vec<Key> = origins.into_iter().filter(|key| pinned.contains_key(key)).collect();
            all.extend(
                pinned.keys().filter(|key| own.is_empty() && or_else(key.kind)).cloned().chain(own.iter().cloned()),
            );
        };
        for (old, new) in self.hosts.iter().zip(&written.hosts).flat_map(|(old, new)| tightenings(old, new)) {
            let origins = [old, new].into_iter().flat_map(|own| own.policies.origins.iter().chain([&own.rule.origin]));
            blame(origins.cloned().collect(), |kind| !kind.is_route());
        }
        for ((old, before), (new, after)) in
            self.ports.iter().filter_map(|(port, old)| Some((old, written.ports.get(port)?)))
        {
            let mut by_name = HashMap::new();
            for (side, doors) in [old, new].into_iter().enumerate() {
                doors.iter().for_each(|door| by_name.entry(&door.name).or_insert([None; 2])[side] = Some(door));
            }
            let door = |name: &Hostname, side: usize| name.widening().find_map(|wider| by_name.get(&wider)?[side]);
            for (old, new) in by_name.keys().filter_map(|name| door(name, 0).zip(door(name, 1))) {
                if new.is_tighter_than(old) {
                    blame(before.iter().chain(after).cloned().collect(), |kind| kind == Kind::Ingress);
                }
                // These are no origins of a listener.
                if new.admitted != old.admitted || new.is_shut && !old.is_shut {
                    blame(Vec::new(), |kind| kind == Kind::AuthPolicy);
                }
            }
        }
        all
    }
}

fn doors(serves: &Serves) -> Vec<Door> {
    let door = |name: &Hostname, chain: &crate::model::Chain, clients| Door {
        name: name.clone(),
        admitted: chain.admitted.clone(),
        clients,
        settings: chain.settings.clone(),
        is_shut: chain.handler == Handler::Tcp(Vec::new()),
    };
    let name = Hostname::new(None);
    match serves {
        Serves::Plain(chain) => vec![door(&name, chain, None)],
        Serves::Tls(chains) => chains
            .iter()
            .map(|own| door(&own.server_name, &own.chain, own.terminate.as_ref().and_then(|tls| tls.clients.clone())))
            .collect(),
        Serves::Udp(upstream, admitted) => {
            vec![Door {
                name,
                admitted: admitted.clone(),
                clients: None,
                settings: Settings::default(),
                is_shut: upstream.is_none(),
            }]
        }
    }
}

impl Door {
    fn is_tighter_than(&self, old: &Self) -> bool {
        self.admitted != old.admitted && self.admitted != Admitted::All
            || self.clients != old.clients && self.clients.is_some()
            || !feature::differences(&self.settings, &old.settings).weakened.is_empty()
    }
}

/// Each pair is a rule that had some requests, and the stricter one that gets them.
fn tightenings<'a>(old: &'a [Arc<PlacedMatch>], new: &'a [Arc<PlacedMatch>]) -> Vec<(&'a Route, &'a Route)> {
    let ([before, after], mut pairs) = ([old, new].map(positions), Vec::new());
    let any_guard = new.iter().any(|own| own.route.is_guarded());
    for (position, placed) in new.iter().enumerate().filter(|(position, own)| after[&requests(own)] == *position) {
        match before.get(&requests(placed)) {
            Some(same) => pairs.extend(
                is_tighter(&old[*same].route, &placed.route, true).then_some((&old[*same].route, &placed.route)),
            ),
            None if placed.route.is_guarded() => {
                let takers = takers(placed, old, |other| after.get(&requests(other)).is_some_and(|at| *at < position));
                pairs
                    .extend(takers.filter(|was| is_tighter(was, &placed.route, false)).map(|was| (was, &placed.route)));
            }
            None => {}
        }
    }
    for (position, gone) in old.iter().enumerate().filter(|(_, own)| any_guard && !after.contains_key(&requests(own))) {
        let takers = takers(gone, new, |other| before.get(&requests(other)).is_some_and(|at| *at < position));
        pairs.extend(takers.filter(|is| is_tighter(&gone.route, is, false)).map(|is| (&gone.route, is)));
    }
    pairs
}

fn requests(placed: &PlacedMatch) -> (&Match, bool) {
    (&placed.route.matcher, placed.route.rule.grpc)
}

/// Of the first that has each match.
fn positions(all: &[Arc<PlacedMatch>]) -> HashMap<(&Match, bool), usize> {
    all.iter().enumerate().rev().map(|(position, own)| (requests(own), position)).collect()
}

/// The rules among `others` that may take requests of `own`, but for those that are ahead of it anyway.
fn takers<'a>(
    own: &PlacedMatch,
    others: &'a [Arc<PlacedMatch>],
    is_ahead: impl Fn(&PlacedMatch) -> bool,
) -> impl Iterator<Item = &'a Route> {
    let path = |placed: &PlacedMatch| match &placed.route.matcher.path {
        PathMatch::Exact(path) | PathMatch::Prefix(path) => Some(path.clone()),
        PathMatch::Regex(_) => None,
    };
    let mut takers = Vec::new();
    for other in others.iter().filter(|other| !is_ahead(other)) {
        let (theirs, paths) = (&other.route.matcher, path(own).zip(path(other)));
        let is_above = paths.as_ref().is_some_and(|(own, _)| theirs.path.takes(own));
        if is_above || paths.is_none_or(|(_, theirs)| own.route.matcher.path.takes(&theirs)) {
            takers.push(&other.route);
        }
        if is_above
            && !other.route.rule.grpc
            && **theirs == Match::of_path(theirs.path.clone())
            && matches!(theirs.path, PathMatch::Prefix(_))
        {
            break;
        }
    }
    takers.into_iter()
}

/// Limits count only for the same match. Any change to how clients authenticate counts, unless it only admits more.
fn is_tighter(old: &Route, new: &Route, counts_limits: bool) -> bool {
    match [old, new].map(|own| own.rule.action == Action::CLOSED) {
        [true, _] => return false,
        [false, true] => return true,
        [false, false] if old.policies == new.policies => return false,
        [false, false] => {}
    }
    let (old, new) = (&old.policies.settings, &new.policies.settings);
    let (forth, back) = (feature::differences(old, new), feature::differences(new, old));
    back.weakened.iter().any(|field| counts_limits || field.on_invalid == OnInvalid::Close)
        || forth.changed.iter().any(|field| field.kind == Kind::AuthPolicy && !forth.weakened.contains(field))
}
