//! Which Gateways are ours, and the listeners that each has: its own and those of its ListenerSets.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Resolver,
    listener::{Claims, Listener},
    reference::admits,
};
use crate::api::{
    Key, Kind, Manifest, Name, Object,
    gateway::{self, FromNamespaces, GatewayClass},
};

/// The class that files need not declare.
const IMPLIED_CLASS: &str = "chancery";

#[derive(PartialEq)]
pub struct Gateway {
    /// The Gateway itself, and the ListenerSets that it admits.
    parents: BTreeMap<Key, Arc<Parent>>,
}

/// What routes attach to.
#[derive(PartialEq)]
pub struct Parent {
    pub key: Key,
    pub gateway: Name,
    pub listeners: Vec<Arc<Listener>>,
}

impl Gateway {
    pub fn listening(&self) -> impl Iterator<Item = &Arc<Listener>> {
        self.parents.values().flat_map(|parent| parent.listening())
    }
}

impl Parent {
    pub fn listening(&self) -> impl Iterator<Item = &Arc<Listener>> {
        self.listeners.iter().filter(|listener| listener.is_listening())
    }
}

pub fn class_key(gateway: &gateway::Gateway) -> Key {
    Kind::GatewayClass.key(&Name::new("", gateway.gateway_class_name.as_str()))
}

pub fn gateway(db: &Resolver, manifest: &Manifest<gateway::Gateway>) -> Option<Gateway> {
    let (spec, name) = (&manifest.spec, manifest.name());
    let is_ours = match db.get::<GatewayClass>(&class_key(spec)) {
        Some(class) => *class.spec.controller_name == *db.settings.controller_name,
        // A class may be missing for a reinstallation, which must not empty the proxies that run.
        None if db.in_cluster() => db.proxies.get(name).is_some(),
        None => spec.gateway_class_name == IMPLIED_CLASS,
    };
    if !is_ours {
        return None;
    }
    let mut sets = db.listener_sets.values(&manifest.key);
    let allowed = &spec.allowed_listeners.namespaces;
    sets.retain(|set| admits(db, allowed, FromNamespaces::None, &name.namespace, &set.name().namespace));

    let own = (&manifest.key, None, &spec.listeners);
    let mut claims = Claims::default();
    let mut owners = Vec::new();
    for (key, age, specs) in
        [own].into_iter().chain(sets.iter().map(|set| (&set.key, Some(set.age()), &set.spec.listeners)))
    {
        let listeners = specs.iter().enumerate().map(|(index, spec)| Listener::new(db, key, age.clone(), index, spec));
        let mut listeners: Vec<Listener> = listeners.collect();
        claims.settle(&mut listeners);
        owners.push((key, listeners));
    }
    let overlaps = claims.overlaps();
    let finish = |listener: Listener| {
        let overlaps = listener.is_listening() && overlaps.contains(&(listener.port, listener.hostname.clone()));
        Arc::new(Listener { overlaps, ..listener })
    };
    let parents = owners.into_iter().map(|(key, listeners)| {
        let listeners = listeners.into_iter().map(finish).collect();
        (key.clone(), Arc::new(Parent { key: key.clone(), gateway: name.clone(), listeners }))
    });
    Some(Gateway { parents: parents.collect() })
}

/// The Gateway of ours that a Gateway is, or that a ListenerSet asks to join.
pub fn gateway_of(db: &Resolver, object: &Object) -> Option<(Key, Arc<Gateway>)> {
    let key = match object {
        Object::Gateway(gateway) => gateway.key.clone(),
        Object::ListenerSet(set) => set.spec.parent_ref.key(set.name())?,
        _ => return None,
    };
    db.gateways.get(&key).map(|gateway| (key, gateway))
}

/// A row of its own, so that one ListenerSet's change leaves the routes of the others alone.
pub fn parent(db: &Resolver, object: &Object) -> Option<Arc<Parent>> {
    gateway_of(db, object)?.1.parents.get(object.key()).cloned()
}
