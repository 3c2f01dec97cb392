//! Whether one revision admits what another refuses, and which objects make it so. In doubt, it does.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::form::{Forms, Keys, is_parent};
use crate::{
    api::{
        Key, Kind, Name, Object, Port,
        gateway::{AllowedRoutes, FromNamespaces, Listener, Namespaces},
    },
    feature::{self, OnInvalid},
    model::{Action, Admitted, ClientValidation, Handler, Hostname, Match, PathMatch, Route, Serves, Settings},
    resolve::{PlacedMatch, Resolver, VirtualHostId},
    translate::Touched,
};

/// What decides access in the parts of one Gateway that differ between two revisions.
pub struct Access {
    /// What the requests for each host meet, in order.
    pub hosts: Vec<(VirtualHostId, Vec<Arc<PlacedMatch>>)>,
    /// Each with the objects that its listener comes from, in order.
    pub ports: BTreeMap<Port, (Vec<Door>, Vec<Key>)>,
    /// For each route, the objects whose listeners it is on.
    pub parents: HashMap<Key, Keys>,
}

/// What a connection meets.
pub struct Door {
    pub name: Hostname,
    pub admitted: Admitted,
    clients: Option<ClientValidation>,
    settings: Settings,
    pub is_shut: bool,
}

impl Access {
    pub fn of(db: &Resolver, gateway: &Name, touched: &Touched) -> Self {
        let hosts = touched.hosts.iter().filter(|host| host.gateway == *gateway);
        let hosts = hosts.map(|host| (host.clone(), db.requests_for(host)));
        let ports = touched.ports.iter().filter(|(own, _)| own == gateway).filter_map(|key| {
            let served = db.listeners.get(key)?;
            Some((key.1, (doors(&served.listener.serves), served.listener.origins.clone())))
        });
        let parents = touched.routes.iter().map(|route| (route.clone(), db.parents_of(route)));
        Self { hosts: hosts.collect(), ports: ports.collect(), parents: parents.collect() }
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
        for (old, new) in self.hosts.iter().zip(&written.hosts).flat_map(|(old, new)| tightenings(&old.1, &new.1)) {
            // A route goes with its guard only if it has to: its own edit may be one that is held.
            let origins =
                || [old, new].into_iter().flat_map(|own| own.policies.origins.iter().chain([&own.rule.origin]));
            let kinds = tightened(old, new, true);
            let is_cause = |key: &&Key| kinds.contains(&key.kind) && pinned.contains_key(*key);
            let causes: Vec<Key> = origins().filter(is_cause).cloned().collect();
            blame(if causes.is_empty() { origins().cloned().collect() } else { causes }, |kind| !kind.is_route());
        }
        let pins_guards = pinned.keys().any(|key| key.kind == Kind::AuthPolicy);
        for ((old, before), (new, after)) in
            self.ports.iter().filter_map(|(port, old)| Some((old, written.ports.get(port)?)))
        {
            let keeps_routes = before.iter().all(|key| !key.kind.is_route() || after.binary_search(key).is_ok());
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
                // A guard also shuts a door for want of the listener that it names.
                if new.is_shut && !old.is_shut && keeps_routes && !pins_guards {
                    blame(after.iter().filter(|key| is_parent(key)).cloned().collect(), |_| false);
                }
            }
        }
        all
    }
}

/// Whether an edit of a Gateway or a ListenerSet may shut out routes or ListenerSets that it let in.
pub fn admits_fewer(old: &Object, new: &Object) -> bool {
    let is_narrowed = |old: &Namespaces, new: &Namespaces| old != new && new.from != Some(FromNamespaces::All);
    let by_listener = |old: &[Listener], new: &[Listener]| {
        let pairs = old.iter().filter_map(|old| Some((old, new.iter().find(|new| new.name == old.name)?)));
        pairs.map(|(old, new)| (&old.allowed_routes, &new.allowed_routes)).any(
            |(old, AllowedRoutes { namespaces, kinds })| {
                is_narrowed(&old.namespaces, namespaces) || !kinds.is_empty() && *kinds != old.kinds
            },
        )
    };
    match (old, new) {
        (Object::Gateway(old), Object::Gateway(new)) => {
            by_listener(&old.spec.listeners, &new.spec.listeners)
                || is_narrowed(&old.spec.allowed_listeners.namespaces, &new.spec.allowed_listeners.namespaces)
        }
        (Object::ListenerSet(old), Object::ListenerSet(new)) => by_listener(&old.spec.listeners, &new.spec.listeners),
        _ => false,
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

pub fn requests(placed: &PlacedMatch) -> (&Match, bool) {
    (&placed.route.matcher, placed.route.rule.grpc)
}

/// Of the first that has each match.
pub fn positions(all: &[Arc<PlacedMatch>]) -> HashMap<(&Match, bool), usize> {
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

fn is_tighter(old: &Route, new: &Route, counts_limits: bool) -> bool {
    !tightened(old, new, counts_limits).is_empty()
}

/// The kinds of policy whose fields are stricter. Limits count only for the same match. Any change to how clients
/// authenticate counts, unless it only admits more.
pub fn tightened(old: &Route, new: &Route, counts_limits: bool) -> Vec<Kind> {
    match [old, new].map(|own| own.rule.action == Action::CLOSED) {
        [true, _] => return Vec::new(),
        [false, true] => return vec![Kind::AuthPolicy],
        [false, false] if old.policies == new.policies => return Vec::new(),
        [false, false] => {}
    }
    let (old, new) = (&old.policies.settings, &new.policies.settings);
    let (forth, back) = (feature::differences(old, new), feature::differences(new, old));
    let stricter = back.weakened.iter().filter(|field| counts_limits || field.on_invalid == OnInvalid::Close);
    let other = forth.changed.iter().filter(|field| field.kind == Kind::AuthPolicy && !forth.weakened.contains(field));
    stricter.chain(other).map(|field| field.kind).collect()
}
