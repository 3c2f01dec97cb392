//! Which IngressClasses are ours, and the Gateway and ports of each.

use std::sync::Arc;

use super::{Around, Lowered, entry, object};
use crate::{
    api::{
        Key, Kind, Manifest, Name, Object, Problem,
        ingress::{Ingress, IngressClass},
    },
    ingress::{self, CONTROLLER, NGINX_CONTROLLER},
    resolve::{
        Resolver,
        listener::{Listener, Protocol},
        reference::not_found,
    },
};

#[derive(PartialEq)]
pub struct Class {
    pub key: Key,
    /// Or why its Ingresses are not served.
    pub lowered: Result<Arc<ingress::Class>, Problem>,
    /// Those of the Gateway's own that are on its HTTP port and on its HTTPS port.
    pub listeners: Vec<Arc<Listener>>,
    /// Another controller runs it too, and writes the status of its Ingresses.
    pub is_adopted: bool,
    pub(super) made: Vec<Lowered>,
}

pub fn class(db: &Resolver, manifest: &Manifest<IngressClass>) -> Option<Class> {
    let (name, spec) = (&manifest.name().name, &manifest.spec.spec);
    let adopted =
        db.settings.adopted_classes.iter().find(|(own, _)| own == name && *spec.controller == *NGINX_CONTROLLER);
    let named = || {
        let key = spec.parameters.as_ref().filter(|own| own.kind.as_deref() == Some("Gateway"));
        let remedy = "write parameters: {apiGroup: gateway.networking.k8s.io, kind: Gateway, name: NAME, namespace: NAMESPACE, scope: Namespace}";
        let gateway = key.and_then(|own| Some(Name::new(own.namespace.as_deref()?, &*own.name)));
        gateway.ok_or_else(|| {
            Problem::invalid("/spec/parameters", "the class names no Gateway with its namespace", remedy)
        })
    };
    let gateway = match adopted {
        Some((_, gateway)) => Ok(gateway.clone()),
        None if *spec.controller == *CONTROLLER => named(),
        None => return None,
    };
    let parent = match gateway.map(|name| Kind::Gateway.key(&name)) {
        Ok(key) if db.parents.get(&key).is_none() && db.objects.get(&key).is_some() => return None,
        Ok(key) => db.parents.get(&key).ok_or_else(|| not_found(&key, "/spec/parameters")),
        Err(problem) => Err(problem),
    };
    let all = parent.iter().flat_map(|parent| &parent.listeners);
    let port = |protocol, usual| {
        let own = all.clone().filter(move |own| own.protocol == Some(protocol));
        ingress::port_among(own.map(|own| own.port.number), usual)
    };
    let (http, https) = (port(Protocol::Http, 80), port(Protocol::Https, 443));
    let listeners = all.clone().filter(|own| own.is_http() && [http, https].contains(&Some(own.port.number)));
    let lowered = parent.clone().map(|parent| {
        let (place, around) = ((parent.gateway.clone(), https.unwrap_or(443)), Around { db, gateway: &parent.gateway });
        Arc::new(ingress::Class::new(name, &manifest.spec, place, adopted.is_some(), &around))
    });
    let made = lowered.iter().flat_map(|class| &class.made).map(object).collect();
    Some(Class {
        key: manifest.key.clone(),
        listeners: listeners.cloned().collect(),
        lowered,
        is_adopted: adopted.is_some(),
        made,
    })
}

/// The class that an Ingress names, or else the newest default one.
pub fn key_of(db: &Resolver, ingress: &Ingress) -> Option<Key> {
    let name = ingress.class().map(|name| Name::new("", name));
    Some(Kind::IngressClass.key(&name.or_else(|| Some(db.default_classes.keys(&()).pop()?.name))?))
}

pub fn of(db: &Resolver, ingress: &Ingress) -> Option<Arc<Class>> {
    db.ingress_classes.get(&key_of(db, ingress)?)
}

impl Class {
    pub fn made(&self) -> Vec<(Key, (), Object)> {
        self.made.iter().map(entry).collect()
    }
}
