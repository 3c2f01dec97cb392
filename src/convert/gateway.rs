//! The Gateway of one class, and the listeners that each host's routes attach to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::{
    Options,
    output::{Output, target},
};
use crate::{
    api::{Key, Kind, Manifest, Name, Object, Problem, Spec, gateway, reason, reference::ParentRef, route::Route},
    ingress::{Handshake, NGINX, Tls, pointer, port_among},
    model::Hostname,
};

/// Gateway API's limit. ListenerSets hold the rest.
const MAX_LISTENERS: usize = 64;

pub struct Gateway<'a> {
    pub key: Key,
    /// The class is served on it already, so only ListenerSets are written.
    exists: bool,
    namespaces: BTreeSet<&'a str>,
    /// Those that it has already, if it is in the input.
    listeners: &'a [gateway::Listener],
    http_port: u16,
    pub https_port: u16,
    /// The `parentRef` of each TLS listener, and whether it passes connections through.
    secure: HashMap<Hostname, (Value, bool)>,
}

/// A host that leaves a listener of the Gateway for one of a ListenerSet.
pub struct Move {
    pub host: Hostname,
    /// None if it may be any.
    pub from: Option<String>,
    pub set: Key,
    pub listener: String,
    pub passes_through: bool,
}

impl<'a> Gateway<'a> {
    pub fn new(
        class: &str,
        served: Option<Name>,
        namespaces: BTreeSet<&'a str>,
        (objects, options): (&'a BTreeMap<Key, Object>, &Options),
        output: &mut Output,
    ) -> Self {
        let shared = namespaces.first().copied().filter(|_| namespaces.len() == 1);
        let home = options.namespace.as_deref().or(shared).unwrap_or("default");
        let key = match &served {
            Some(name) => Kind::Gateway.key(name),
            None => output.key(Kind::Gateway, &Name::new(home, class), ""),
        };
        let written = objects.get(&key).and_then(gateway::Gateway::of).filter(|_| served.is_some());
        let listeners = written.map_or(&[][..], |own| &own.spec.listeners);
        let port = |protocol: &'static str, usual| {
            port_among(listeners.iter().filter(move |own| own.protocol == protocol).map(|own| own.port), usual)
        };
        let http_port = port("HTTP", 80).unwrap_or(options.http_port);
        let https_port = port("HTTPS", 443).unwrap_or(options.https_port);
        Self { key, exists: served.is_some(), namespaces, listeners, http_port, https_port, secure: HashMap::new() }
    }

    pub fn write<'t>(&mut self, all: impl Iterator<Item = &'t Tls>, output: &mut Output) -> Vec<Move> {
        let all: BTreeMap<&Hostname, &Tls> = all.map(|tls| (&tls.name, tls)).collect();
        let all: Vec<&Tls> = all.into_values().filter(|tls| !(self.exists && tls.name.is_any())).collect();
        let all: Vec<&Tls> = all.into_iter().filter(|tls| !self.keeps(tls, output)).collect();
        let (own, more) = all.split_at(if self.exists { 0 } else { all.len().min(MAX_LISTENERS - 1) });
        if !self.exists {
            let mut listeners = vec![self.listener("HTTP", self.http_port, &Hostname::new(None))];
            listeners.extend(own.iter().filter_map(|tls| self.secure(tls, &self.key.clone(), output)));
            let mut spec = json!({"gatewayClassName": "chancery", "listeners": listeners});
            if !more.is_empty() {
                spec["allowedListeners"] = json!({"namespaces": {"from": "Same"}});
            }
            output.set(&self.key, spec);
        }
        let mut moves = Vec::new();
        // Hosts of a class that is served move one at a time, and so each has a set that is named after it.
        for chunk in more.chunks(if self.exists { 1 } else { MAX_LISTENERS }) {
            let suffix = if self.exists { chunk[0].name.as_str().replace('*', "any") } else { "more".into() };
            let set = output.key(Kind::ListenerSet, &self.key.name, &suffix);
            let listeners: Vec<_> = chunk.iter().filter_map(|tls| self.secure(tls, &set, output)).collect();
            if let (true, [tls], [listener]) = (self.exists, chunk, &listeners[..]) {
                moves.push(Move {
                    host: tls.name.clone(),
                    from: self.listener_of(&tls.name).map(|own| own.name.clone()),
                    set: set.clone(),
                    listener: listener["name"].as_str().unwrap_or_default().into(),
                    passes_through: matches!(tls.handshake, Some((_, Handshake::Passthrough))),
                });
            }
            output.set(&set, json!({"parentRef": {"name": self.key.name.name}, "listeners": listeners}));
        }
        moves
    }

    /// Whether it has a listener for exactly this name, with which that of a ListenerSet would conflict.
    fn keeps(&mut self, tls: &Tls, output: &mut Output) -> bool {
        let is_exact = |own: &&gateway::Listener| own.hostname.as_deref() == Some(tls.name.as_str());
        let Some(own) = self.listener_of(&tls.name).filter(is_exact) else { return false };
        if let Some((ingress, handshake)) = &tls.handshake {
            let at = pointer(&format!("{NGINX}{}", handshake.annotation()));
            let message = format!("it would be lost, for the listener {} of {} has the host", own.name, self.key);
            let problem = Problem::new(reason::CLOSED, &at, message, "remove that listener");
            output.problems.push((Kind::Ingress.key(ingress), problem));
        }
        let parent = json!({"namespace": self.key.name.namespace, "name": self.key.name.name, "sectionName": own.name});
        self.secure.insert(tls.name.clone(), (parent, false));
        true
    }

    /// The routes of the input that a host's new listener would take its HTTPS requests from.
    pub fn left_routes(&self, moved: &Move, routes: &[&Manifest<Route>]) -> Vec<(Key, Problem)> {
        let is_left = |route: &&&Manifest<Route>| {
            let naming = |parent: &Key| {
                let all = route.spec.parent_refs.iter();
                all.filter(|own| own.key(route.name()).as_ref() == Some(parent)).collect::<Vec<_>>()
            };
            let is_on_the_old = |own: &&ParentRef| {
                let is_named = |section| moved.from.as_deref().is_none_or(|from| from == section);
                own.port.is_none_or(|port| port == self.https_port) && own.section_name.as_deref().is_none_or(is_named)
            };
            route.spec.hostnames.iter().any(|own| Hostname::new(Some(own)) == moved.host)
                && naming(&self.key).iter().any(is_on_the_old)
                && naming(&moved.set).is_empty()
        };
        let problem = |route: &&Manifest<Route>| {
            let message = format!("it would get no HTTPS requests for {}, which moves to {}", moved.host, moved.set);
            (route.key.clone(), Problem::new(reason::CLOSED, "/spec/parentRefs", message, "add that parent"))
        };
        routes.iter().filter(is_left).map(problem).collect()
    }

    /// The one that serves a host over HTTPS so far.
    fn listener_of(&self, host: &Hostname) -> Option<&'a gateway::Listener> {
        let secure = || self.listeners.iter().filter(|own| own.protocol == "HTTPS" && own.port == self.https_port);
        let named = |name: Hostname| secure().find(|own| Hostname::new(own.hostname.as_deref()) == name);
        host.widening().find_map(named)
    }

    pub fn http(&self) -> Value {
        let (field, value) = if self.exists { ("port", json!(self.http_port)) } else { ("sectionName", json!("http")) };
        json!({"namespace": self.key.name.namespace, "name": self.key.name.name, field: value})
    }

    /// The listener that gets a host's TLS connections, if it passes them through or does not, as is asked.
    pub fn tls(&self, host: &Hostname, passes_through: bool) -> Option<Value> {
        match host.widening().find_map(|name| self.secure.get(&name)) {
            Some((parent, own)) => (*own == passes_through).then(|| parent.clone()),
            None if self.exists && !passes_through => {
                Some(json!({"namespace": self.key.name.namespace, "name": self.key.name.name, "port": self.https_port}))
            }
            None => None,
        }
    }

    fn secure(&mut self, tls: &Tls, owner: &Key, output: &mut Output) -> Option<Value> {
        let passes_through = matches!(tls.handshake, Some((_, Handshake::Passthrough)));
        let mut listener = self.listener(if passes_through { "TLS" } else { "HTTPS" }, self.https_port, &tls.name);
        let certificate = tls.certificates.iter().find(|own| own.is_meant).or(tls.certificates.first());
        listener["tls"] = match (certificate, &tls.handshake) {
            _ if passes_through => json!({"mode": "Passthrough"}),
            (Some(own), _) => json!({"certificateRefs": [secret(&own.secret)]}),
            (None, handshake) => {
                let message = format!("{} has no certificate, and a listener has no default one", tls.name);
                let problem = Problem::new(reason::CLOSED, "/spec/tls", message, "give the host a secretName");
                output
                    .problems
                    .extend(handshake.iter().map(|(ingress, _)| (Kind::Ingress.key(ingress), problem.clone())));
                return None;
            }
        };
        let name = listener["name"].as_str().unwrap_or_default();
        if let Some((_, Handshake::Clients(clients))) = &tls.handshake {
            let policy = output.key(Kind::ListenerPolicy, &owner.name, name);
            let validation =
                json!({"caCertificateRefs": [secret(&clients.authorities)], "optional": clients.is_optional});
            output.set(&policy, json!({"targetRefs": [target(owner, Some(name))], "clientCertificates": validation}));
        }
        let mut parent = json!({"namespace": owner.name.namespace, "name": owner.name.name, "sectionName": name});
        if owner.kind == Kind::ListenerSet {
            parent["kind"] = owner.kind.name().into();
        }
        self.secure.insert(tls.name.clone(), (parent, passes_through));
        Some(listener)
    }

    fn listener(&self, protocol: &str, port: u16, hostname: &Hostname) -> Value {
        let mut listener = json!({"name": protocol.to_lowercase(), "protocol": protocol, "port": port});
        if !hostname.is_any() {
            // No plain host leaves a dot at this place, so a wildcard's name is its own.
            let suffix = hostname.as_str().strip_prefix('*').map_or_else(|| format!("-{hostname}"), str::to_owned);
            listener["name"] = (protocol.to_lowercase() + &suffix).into();
            listener["hostname"] = hostname.as_str().into();
        }
        // As the class does. To list the namespaces on each listener would grow with the square of their number.
        if self.namespaces.len() > MAX_LISTENERS {
            listener["allowedRoutes"] = json!({"namespaces": {"from": "All"}});
        } else if !self.namespaces.iter().all(|own| *own == &*self.key.name.namespace) {
            let among = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": self.namespaces});
            listener["allowedRoutes"] =
                json!({"namespaces": {"from": "Selector", "selector": {"matchExpressions": [among]}}});
        }
        listener
    }
}

fn secret(name: &Name) -> Value {
    json!({"kind": "Secret", "namespace": name.namespace, "name": name.name})
}
