//! How far configuration has got: each proxy against the present snapshot, as a whole or for one object.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Server, objects::Entry};
use crate::{
    ads::{Node, Rejection},
    api::{Key, Kind, Report},
    snapshot::{Need, Resources, Snapshot, Type},
};

#[derive(Serialize)]
pub struct Proxy {
    state: State,
    #[serde(flatten)]
    node: Node,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    /// Its Gateway does not exist.
    Waiting,
    Pending,
    Rejected,
    Synced,
}

impl Proxy {
    pub fn new(node: Node, snapshot: &Snapshot) -> Self {
        let state = match snapshot.gateway(&node.gateway) {
            None => State::Waiting,
            Some(_) if !node.rejections.is_empty() => State::Rejected,
            Some(resources) if node.progress.version == Some(resources.version()) => State::Synced,
            Some(_) => State::Pending,
        };
        Self { state, node }
    }
}

/// An object, the Gateways whose configuration comes from it, and their proxies with only the rejections that keep
/// the object from taking effect.
pub fn of(key: &Key, report: Option<&Report>, server: &Server) -> Value {
    let (snapshot, files) = (server.snapshot(), server.files.as_ref().map(|files| files.view()));
    let (origin, name) = (Arc::from(key.to_string()), key.name.to_string());
    let mut carriers: BTreeMap<_, _> =
        snapshot.gateways().map(|(gateway, all)| (gateway, carriers(all, &origin))).collect();
    carriers.retain(|gateway, carriers| !carriers.is_empty() || key.kind == Kind::Gateway && ***gateway == name);

    let proxy = |mut node: Node| {
        let (carriers, resources) = (carriers.get(&node.gateway)?, snapshot.gateway(&node.gateway)?);
        node.rejections.retain(|rejection| {
            let may_concern = rejection.origins.contains(&origin) || &*rejection.resource == Rejection::ANY;
            may_concern || blocks(rejection, resources, carriers)
        });
        Some(Proxy::new(node, &snapshot))
    };
    let definition = files.as_ref().and_then(|files| files.objects.get(key));
    let errors = files.iter().flat_map(|files| &files.faults).filter(|fault| fault.is_error());
    json!({
        "object": report.map(|report| Entry::new(key, report, definition)),
        "errors": errors.collect::<Vec<_>>(),
        "gateways": carriers.keys().collect::<Vec<_>>(),
        "nodes": server.nodes.list().into_iter().filter_map(proxy).collect::<Vec<_>>(),
    })
}

/// The resources that hold something of an object.
fn carriers(resources: &Resources, origin: &Arc<str>) -> HashSet<Need> {
    let all = Type::ALL.into_iter().flat_map(|r#type| resources.of(r#type).values());
    let carriers = all.filter(|resource| resource.parts.iter().any(|part| part.origins.contains(origin)));
    carriers.map(|resource| (resource.r#type, resource.name.clone())).collect()
}

/// A route table, secret or filter is of no use while the listener that needs it is rejected.
fn blocks(rejection: &Rejection, resources: &Resources, carriers: &HashSet<Need>) -> bool {
    let listener = resources.of(Type::Listener).get(&rejection.resource).filter(|_| rejection.r#type == Type::Listener);
    listener
        .iter()
        .flat_map(|listener| &listener.parts)
        .flat_map(|part| &part.needs)
        .any(|need| carriers.contains(need))
}
