//! Which AuthPolicies bear on each route, going by the references that are written.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
};

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::api::{
    Key, Kind, Manifest, Object,
    filter::Filter,
    ingress::Ingress,
    route::{Match, MethodMatch, Route},
};

/// By [`Place`], as it prints. It is part of the state file's format.
pub type Record = BTreeMap<String, Guarded>;

/// A route on a Gateway or ListenerSet.
pub struct Place {
    pub route: Key,
    pub parent: Key,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Guarded {
    pub guards: BTreeSet<Guard>,
    /// Each hostname with each path, such as `shop.test /admin`.
    pub paths: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guard {
    pub policy: String,
    /// The listener or the named rule that it is confined to.
    section: Option<Box<str>>,
    /// Whether it is on the route, and not above it.
    pub is_own: bool,
}

pub fn is_surveyed(kind: Kind) -> bool {
    matches!(kind, Kind::AuthPolicy | Kind::Gateway | Kind::ListenerSet) || kind.is_route()
}

/// Looks at the objects of the kinds that are [surveyed](is_surveyed).
pub struct Survey<'a>(pub &'a OrdMap<Key, Object>);

impl Survey<'_> {
    pub fn record(&self) -> Record {
        self.routes().into_iter().map(|(place, guarded)| (place.to_string(), guarded)).collect()
    }

    /// Each route on each of its parents that exist.
    pub fn routes(&self) -> Vec<(Place, Guarded)> {
        let by_target = self.guards_by_target();
        let on = |target: &Key| by_target.get(target).into_iter().flatten();
        let mut all = Vec::new();
        let gateways = Vec::from_iter(self.0.keys().filter(|key| key.kind == Kind::Gateway));
        for object in self.0.values() {
            // Its class is not followed, so it counts as being on every Gateway.
            if let Object::Ingress(ingress) = object {
                all.extend(gateways.iter().map(|&parent| {
                    let guards = on(&ingress.key).chain(on(parent)).cloned().collect();
                    let place = Place { route: ingress.key.clone(), parent: parent.clone() };
                    (place, Guarded { guards, paths: paths_of_ingress(&ingress.spec) })
                }));
            }
            let Object::Route(route) = object else { continue };
            let own: BTreeSet<Guard> = on(&route.key).cloned().chain(named_in_filters(route)).collect();
            let mut parents = BTreeMap::new();
            for reference in &route.spec.parent_refs {
                let Some(parent) = reference.key(route.name()).and_then(|key| self.0.get(&key)) else { continue };
                let guards = parents.entry(parent.key()).or_insert_with(|| own.clone());
                let section = &reference.section_name;
                let applies =
                    |guard: &&Guard| guard.section.is_none() || section.is_none() || guard.section == *section;
                guards.extend(on(parent.key()).filter(applies).cloned());
                if let Object::ListenerSet(set) = parent
                    && let Some(gateway) = set.spec.parent_ref.key(set.name())
                {
                    guards.extend(on(&gateway).filter(|guard| guard.section.is_none()).cloned());
                }
            }
            all.extend(parents.into_iter().map(|(parent, guards)| {
                let place = Place { route: route.key.clone(), parent: parent.clone() };
                (place, Guarded { guards, paths: paths(&route.spec) })
            }));
        }
        all
    }

    fn guards_by_target(&self) -> HashMap<Key, Vec<Guard>> {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for (key, object) in self.0 {
            for reference in object.targets() {
                let Some(target) = reference.key(&key.name) else { continue };
                let is_own = !matches!(target.kind, Kind::Gateway | Kind::ListenerSet);
                let guard = Guard { policy: key.to_string(), section: reference.section_name.clone(), is_own };
                by_target.entry(target).or_default().push(guard);
            }
        }
        by_target
    }
}

fn named_in_filters(route: &Manifest<Route>) -> impl Iterator<Item = Guard> {
    route.spec.rules.iter().flat_map(move |rule| {
        rule.filters.iter().filter_map(move |filter| {
            let Filter::ExtensionRef { extension_ref } = filter else { return None };
            let policy = extension_ref.key(route.name(), Kind::AuthPolicy)?;
            let guard = Guard { policy: policy.to_string(), section: rule.name.clone(), is_own: true };
            (policy.kind == Kind::AuthPolicy).then_some(guard)
        })
    })
}

fn paths(route: &Route) -> BTreeSet<String> {
    let path = |matcher: &Match| match &matcher.method {
        Some(MethodMatch::Grpc { service, method, .. }) => {
            format!("/{}/{}", service.as_deref().unwrap_or("*"), method.as_deref().unwrap_or("*"))
        }
        _ => matcher.path.as_ref().and_then(|path| path.value.as_deref()).unwrap_or("/").into(),
    };
    let paths = route.rules.iter().flat_map(|rule| {
        let everything = rule.matches.is_empty().then(|| "/".into());
        rule.matches.iter().map(path).chain(everything)
    });
    let hosts: Vec<&str> = route.hostnames.iter().map(|host| &**host).collect();
    let hosts = if hosts.is_empty() { &["*"] } else { &hosts[..] };
    paths.flat_map(|path: String| hosts.iter().map(move |host| format!("{host} {path}"))).collect()
}

fn paths_of_ingress(ingress: &Ingress) -> BTreeSet<String> {
    let paths =
        ingress.spec.rules.iter().flat_map(|rule| rule.http.paths.iter().map(move |path| (&*rule.host, &path.path)));
    paths.map(|(host, path)| format!("{} {path}", if host.is_empty() { "*" } else { host })).collect()
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.route, self.parent)
    }
}
