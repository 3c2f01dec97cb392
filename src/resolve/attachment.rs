//! Which listeners a route attaches to. Its rules play no part in that.

use std::sync::Arc;

use super::{
    Resolver,
    gateway::{Parent, gateway_of},
    listener::Listener,
    reference::{admits, not_found},
};
use crate::{
    api::{Age, Key, Kind, Manifest, Name, Problem, gateway::FromNamespaces, reference::ParentRef, route::Route},
    model::Hostname,
};

#[derive(PartialEq)]
pub struct Attachments {
    pub age: Age,
    /// Never empty.
    pub hostnames: Arc<[Hostname]>,
    /// The `parentRefs` that are ours, by position, each with why it is refused.
    pub parents: Box<[(usize, Option<Box<Problem>>)]>,
    /// Distinct, each with its Gateway.
    pub listeners: Box<[(Name, Arc<Listener>)]>,
    /// Those that would take it but for a `sectionName` or `port` that its parent lacks.
    pub meant: Box<[(Name, Arc<Listener>)]>,
    /// About parents that do not exist, which get no status.
    pub absent: Box<[Problem]>,
}

/// None for a route that is only other controllers' concern.
pub fn attach(db: &Resolver, route: &Manifest<Route>) -> Option<Attachments> {
    let mut hostnames: Vec<Hostname> = route.spec.hostnames.iter().map(|name| Hostname::new(Some(name))).collect();
    if hostnames.is_empty() {
        hostnames.push(Hostname::new(None));
    }
    let (mut parents, mut listeners, mut absent) = (Vec::new(), Vec::new(), Vec::new());
    let mut meant: Vec<(Name, Arc<Listener>)> = Vec::new();
    for (index, reference) in route.spec.parent_refs.iter().enumerate() {
        let key = reference.key(route.name()).filter(|key| matches!(key.kind, Kind::Gateway | Kind::ListenerSet));
        let Some(key) = key else { continue };
        let at = format!("/spec/parentRefs/{index}");
        if let Some(parent) = db.parents.get(&key) {
            let chosen = choose(db, &route.key, &hostnames, reference, &parent, &at);
            for listener in chosen.iter().flatten() {
                if !listeners.iter().any(|(_, known)| Arc::ptr_eq(known, listener)) {
                    listeners.push((parent.gateway.clone(), listener.clone()));
                }
            }
            if chosen.as_ref().is_err_and(|problem| problem.reason == "NoMatchingParent") {
                let anywhere = ParentRef { section_name: None, port: None, ..reference.clone() };
                let others = choose(db, &route.key, &hostnames, &anywhere, &parent, &at).into_iter().flatten();
                meant.extend(others.filter(|own| own.is_http()).map(|own| (parent.gateway.clone(), own)));
            }
            parents.push((index, chosen.err().map(Box::new)));
        } else if let Some(object) = db.objects.get(&key) {
            let refusal = || Problem::new("NoMatchingParent", &at, format!("{key} is not accepted"), "see its status");
            parents.extend(gateway_of(db, &object).map(|_| (index, Some(refusal().into()))));
        } else {
            absent.push(absent_parent(db, &route.key, &key, &at));
        }
    }
    if route.spec.parent_refs.is_empty() {
        absent.push(Problem::invalid("/spec", "the route has no parent", "name a Gateway in parentRefs").warning());
    }
    (!parents.is_empty() || !absent.is_empty()).then(|| Attachments {
        age: route.age(),
        hostnames: hostnames.into(),
        parents: parents.into(),
        meant: meant.into_iter().filter(|own| !listeners.contains(own)).collect(),
        listeners: listeners.into(),
        absent: absent.into(),
    })
}

fn choose(
    db: &Resolver,
    route: &Key,
    hostnames: &[Hostname],
    reference: &ParentRef,
    Parent { key: parent, listeners, .. }: &Parent,
    at: &str,
) -> Result<Vec<Arc<Listener>>, Problem> {
    let namespace = &route.name.namespace;
    let all = listeners.clone();
    let named = narrow(all, |listener| {
        reference.section_name.as_deref().is_none_or(|name| *name == *listener.name)
            && reference.port.is_none_or(|port| port == listener.port.number)
    })
    .map_err(|all| {
        let choices = list(&all, |listener| format!("{} (port {})", listener.name, listener.port.number));
        let message = format!("{parent} has no listener of this sectionName and port");
        Problem::new("NoMatchingParent", at, message, format!("choose among {choices}"))
    })?;
    let of_kind = narrow(named, |listener| listener.kinds.contains(&route.kind)).map_err(|named| {
        let names = list(&named, |listener| listener.name.to_string());
        let message = format!("{parent} takes no {} on {names}", route.kind);
        Problem::new("NotAllowedByListeners", at, message, "check the listener's protocol and its allowedRoutes.kinds")
    })?;
    let admit =
        |listener: &Listener| admits(db, &listener.namespaces, FromNamespaces::Same, &parent.name.namespace, namespace);
    let allowed = narrow(of_kind, admit).map_err(|refusing| {
        let message = format!("{parent} takes no routes from the namespace {namespace}");
        let problem = Problem::new("NotAllowedByListeners", at, message, allowed_routes(namespace));
        let selects = refusing.iter().any(|listener| listener.namespaces.from == Some(FromNamespaces::Selector));
        let unknown = selects && db.objects.get(&Kind::Namespace.key(&Name::new("", namespace.clone()))).is_none();
        if unknown { problem.missing() } else { problem }
    })?;
    narrow(allowed, |listener| hostnames.iter().any(|own| own.intersect(&listener.hostname).is_some())).map_err(
        |allowed| {
            let message = format!("no hostname of the route is one that {parent} listens for");
            let choices = list(&allowed, |listener| listener.hostname.to_string());
            Problem::new("NoMatchingListenerHostname", at, message, format!("use a hostname within {choices}"))
        },
    )
}

/// Those that pass or, as an error, all that did not.
fn narrow(
    listeners: Vec<Arc<Listener>>,
    passes: impl Fn(&Listener) -> bool,
) -> Result<Vec<Arc<Listener>>, Vec<Arc<Listener>>> {
    let (passed, failed): (Vec<_>, Vec<_>) = listeners.into_iter().partition(|listener| passes(listener));
    if passed.is_empty() { Err(failed) } else { Ok(passed) }
}

fn list(listeners: &[Arc<Listener>], describe: impl Fn(&Listener) -> String) -> String {
    listeners.iter().map(|listener| describe(listener)).collect::<Vec<_>>().join(", ")
}

fn allowed_routes(namespace: &str) -> String {
    format!(
        "the listener's allowedRoutes.namespaces needs from: All, or from: Selector with a selector that matches the namespace {namespace}"
    )
}

fn absent_parent(db: &Resolver, route: &Key, parent: &Key, at: &str) -> Problem {
    let problem = not_found(parent, at).because("NoMatchingParent");
    let elsewhere = db.namesakes.keys(&(parent.kind, parent.name.name.clone()));
    let Some(first) = elsewhere.first() else { return problem };
    let message =
        format!("{}, but there is one of that name in the namespace {}", problem.message, elsewhere.join(", "));
    let mut remedy = format!("write namespace: {first} in this parentRef");
    if *first != route.name.namespace {
        remedy = format!("{remedy}; {}", allowed_routes(&route.name.namespace));
    }
    Problem { message: message.into(), remedy: remedy.into(), ..problem }
}
