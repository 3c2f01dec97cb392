//! The connections that Envoy would drain: those of each filter chain that changes or goes, and all on the port if
//! anything else of its listener does. So this compares what Envoy compares, and a rotated certificate is no change.

use std::collections::BTreeSet;

use envoy_types::pb::envoy::config::listener::v3::Listener;
use prost::Message;

use super::{Class, Finding, Side};
use crate::{
    api::{Name, Port},
    model::{Hostname, Serves},
    snapshot::{ResourceChange, Type},
};

pub fn findings(old: Side, new: Side, resources: &[ResourceChange]) -> Vec<Finding> {
    let listeners = resources.iter().filter(|change| change.r#type == Type::Listener);
    listeners.filter_map(|change| drain(old, new, change)).chain(lost_client_validation(old, new)).collect()
}

fn drain(old: Side, new: Side, ResourceChange { gateway, name, .. }: &ResourceChange) -> Option<Finding> {
    let [old, new] = [old, new].map(|side| {
        let resource = side.translator.snapshot().gateway(gateway)?.of(Type::Listener).get(name)?;
        let mut listener = Listener::decode(&*resource.body).ok()?;
        Some((std::mem::take(&mut listener.filter_chains), listener))
    });
    let ((old_chains, old), port) = (old?, name.rsplit('/').next()?);
    let (detail, hosts) = match new {
        None => ("the port closes", Vec::new()),
        Some((chains, new)) if new == old => {
            let gone: Vec<_> = old_chains.iter().filter(|chain| !chains.contains(chain)).collect();
            match gone.first()?.name.as_str() {
                "" => ("all its connections drain", Vec::new()),
                _ => (
                    "the connections for these names drain",
                    gone.iter().map(|own| format!("{}:{port}", own.name)).collect(),
                ),
            }
        }
        Some(_) => ("all its connections drain", Vec::new()),
    };
    Some(finding(Class::Drained, gateway, name, detail, hosts))
}

fn lost_client_validation(old: Side, new: Side) -> Vec<Finding> {
    let chains = |side: Side, enforced: bool| -> BTreeSet<(Name, Port, Hostname)> {
        let mut names = BTreeSet::new();
        for (gateway, port) in side.translator.inspect(|db| db.listeners.keys()) {
            let served = side.translator.inspect(|db| db.listeners.get(&(gateway.clone(), port)));
            let Some(served) = served else { continue };
            let Serves::Tls(chains) = &served.listener.serves else { continue };
            let alike = chains.iter().filter(|chain| {
                chain
                    .terminate
                    .as_ref()
                    .is_some_and(|tls| enforced == tls.clients.as_ref().is_some_and(|own| own.enforced))
            });
            names.extend(alike.map(|chain| (gateway.clone(), port, chain.server_name.clone())));
        }
        names
    };
    let describe = |(gateway, Port { number, .. }, name): &(Name, Port, Hostname)| {
        let (listener, hosts) = (format!("tcp/{number}"), vec![format!("{name}:{number}")]);
        finding(Class::Unprotected, &gateway.to_string(), &listener, "loses the check of client certificates", hosts)
    };
    chains(old, true).intersection(&chains(new, false)).map(describe).collect()
}

fn finding(class: Class, gateway: &str, listener: &str, detail: &str, hosts: Vec<String>) -> Finding {
    let (gateway, object, detail) = (gateway.into(), format!("listener {listener}"), detail.into());
    Finding { class, gateway, object, r#match: None, detail, hosts, file: None, line: None }
}
