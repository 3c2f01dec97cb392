//! The Gateway of one class, and the listeners that each host's routes attach to.
//!
//! In ingress-nginx a request never falls back from its host to a wider one, and in Gateway API it never leaves its
//! listener. So a host below a wider one gets listeners of its own.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Options, hosts::Hosts, ingress::Ingress, output::Output};
use crate::{
    api::{Key, Kind, Name},
    model::Hostname,
};

/// Gateway API's limit. ListenerSets hold the rest.
const MAX_LISTENERS: usize = 64;

pub struct Gateway {
    /// The `parentRef` of each listener, by its hostname and whether it is for HTTPS.
    parents: HashMap<(Hostname, bool), Value>,
    pub https_port: u16,
}

impl Gateway {
    pub fn write(class: &str, ingresses: &[Ingress], hosts: &Hosts, options: &Options, output: &mut Output) -> Self {
        let mut namespaces: Vec<&str> = ingresses.iter().map(|ingress| &*ingress.name().namespace).collect();
        namespaces.sort();
        namespaces.dedup();
        let home = options.namespace.as_deref().unwrap_or(if let [only] = namespaces[..] { only } else { "default" });
        let gateway = output.key(Kind::Gateway, &Name::new(home, class), "");

        let mut parents = HashMap::new();
        for (number, chunk) in listeners(hosts).chunks(MAX_LISTENERS).enumerate() {
            let owner =
                if number == 0 { gateway.clone() } else { output.key(Kind::ListenerSet, &gateway.name, "more") };
            let mut written = Vec::new();
            for (hostname, certificate) in chunk {
                let mut listener = listener(&owner, hostname, *certificate, options, output);
                if namespaces != [home] {
                    let among = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
                    let selected = json!({"from": "Selector", "selector": {"matchExpressions": [among]}});
                    listener["allowedRoutes"] = json!({"namespaces": selected});
                }
                let mut parent = json!({"namespace": home, "name": owner.name.name, "sectionName": listener["name"]});
                if number > 0 {
                    parent["kind"] = owner.kind.name().into();
                }
                parents.insert((hostname.clone(), certificate.is_some()), parent);
                written.push(listener);
            }
            let spec = match number {
                0 => json!({"gatewayClassName": "chancery", "listeners": written}),
                _ => {
                    output.spec(&gateway)["allowedListeners"] = json!({"namespaces": {"from": "Same"}});
                    json!({"parentRef": {"name": gateway.name.name}, "listeners": written})
                }
            };
            *output.spec(&owner) = spec;
        }
        Self { parents, https_port: options.https_port }
    }

    pub fn http(&self, host: &Hostname) -> &Value {
        self.parents.get(&(host.clone(), false)).unwrap_or_else(|| &self.parents[&(Hostname::new(None), false)])
    }

    pub fn https(&self, host: &Hostname) -> Option<&Value> {
        self.parents.get(&(host.clone(), true))
    }
}

/// Each listener's hostname, and its certificate if it is for HTTPS.
fn listeners<'a>(hosts: &Hosts<'a>) -> Vec<(Hostname, Option<&'a Name>)> {
    let mut listeners = vec![(Hostname::new(None), None)];
    for name in hosts.keys() {
        if name.widening().skip(1).any(|wider| hosts.contains_key(&wider)) {
            listeners.push((name.clone(), None));
        }
        let certificate = name.widening().find_map(|wider| hosts.get(&wider)?.certificate);
        listeners.extend(certificate.map(|certificate| (name.clone(), Some(certificate))));
    }
    listeners
}

fn listener(owner: &Key, hostname: &Hostname, secret: Option<&Name>, options: &Options, output: &mut Output) -> Value {
    let (protocol, port) = if secret.is_some() { ("HTTPS", options.https_port) } else { ("HTTP", options.http_port) };
    let mut listener = json!({"name": protocol.to_lowercase(), "protocol": protocol, "port": port});
    if !hostname.is_any() {
        // No plain host leaves a dot at this place, so a wildcard's name is its own.
        let suffix = hostname.as_str().strip_prefix('*').map_or_else(|| format!("-{hostname}"), str::to_owned);
        listener["name"] = (protocol.to_lowercase() + &suffix).into();
        listener["hostname"] = hostname.as_str().into();
    }
    if let Some(secret) = secret {
        listener["tls"] = json!({"certificateRefs": [output.reference(owner, &Kind::Secret.key(secret))]});
    }
    listener
}
