//! How far configuration has got: each proxy against the present snapshot, as a whole or for some objects.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Server, objects::Summary};
use crate::{
    ads::{Node, Rejection},
    api::{Key, Kind, Name, Outage, Report},
    rollout::Standing,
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
        let resources = snapshot.for_proxy(&node.gateway, &node.names()).map(Arc::as_ref);
        Self::against(node, resources)
    }

    fn against(node: Node, resources: Option<&Resources>) -> Self {
        let state = match resources {
            None => State::Waiting,
            Some(_) if !node.rejections.is_empty() => State::Rejected,
            Some(resources) if node.progress.version == Some(resources.version()) => State::Synced,
            Some(_) => State::Pending,
        };
        Self { state, node }
    }
}

/// Each object with the Gateways whose configuration comes from it and the outages that it has or causes; and their
/// proxies, with only the rejections that keep these objects from taking effect. Any proxy may still hold an object that
/// is gone, and one of a Gateway that is gone is synced once it holds nothing.
pub fn of(objects: &[(Key, Option<Arc<Report>>)], server: &Server) -> Value {
    // In this order, since the snapshot is published first.
    let overviews = server.engine.rollouts.overviews();
    let (snapshot, files) = (server.snapshot(), server.files.as_ref().map(|files| files.view()));
    let mut found: HashMap<_, _> = objects.iter().map(|(key, _)| (key.clone(), Found::default())).collect();
    let mut carriers = BTreeMap::new();
    for (gateway, resources) in snapshot.gateways() {
        let is_named =
            gateway_key(gateway).and_then(|key| found.get_mut(&key)).map(|own| own.gateways.insert(gateway.clone()));
        let own = find_carriers(gateway, resources, &mut found);
        if !own.is_empty() || is_named.is_some() || objects.iter().any(|(_, report)| report.is_none()) {
            carriers.insert(gateway, own);
        }
    }
    find_outages(server, &mut found);

    let proxy = |mut node: Node| {
        if snapshot.gateway(&node.gateway).is_none()
            && gateway_key(&node.gateway).is_some_and(|key| found.contains_key(&key))
        {
            return Some(Proxy::against(node, Some(&Resources::default())));
        }
        let (carriers, resources) = (carriers.get(&node.gateway)?, snapshot.gateway(&node.gateway)?);
        node.rejections.retain(|rejection| {
            let names_one = rejection.origins.iter().any(|origin| found.contains_key(origin));
            names_one || &*rejection.resource == Rejection::ANY || blocks(rejection, resources, carriers)
        });
        Some(Proxy::new(node, &snapshot))
    };
    let object = |(key, report): &(Key, Option<Arc<Report>>)| {
        let (definition, found) = (files.as_ref().and_then(|files| files.objects.get(key)), &found[key]);
        let object = report.as_ref().map(|report| Summary::new(key, report, definition));
        let standings = overviews.iter().filter_map(|own| Some((own, own.objects.get(key)?)));
        let rollout = standings.max_by_key(|(_, standing)| matches!(standing, Standing::Held(_))).map(|(own, standing)| match standing {
            Standing::Held(why) => json!({"isHeld": true, "message": format!("on Gateway {}, {why}", own.gateway)}),
            _ => json!({"isHeld": false, "message": format!("it is not on all proxies of {} yet: {}", own.gateway, own.summary)}),
        });
        json!({"object": object, "gateways": found.gateways, "outage": found.outage, "rollout": rollout})
    };
    json!({
        "objects": objects.iter().map(object).collect::<Vec<_>>(),
        "errors": server.refusals(),
        "hasGateways": !carriers.is_empty(),
        "nodes": server.nodes.list().into_iter().filter_map(proxy).collect::<Vec<_>>(),
    })
}

fn gateway_key(gateway: &str) -> Option<Key> {
    gateway.contains('/').then(|| Kind::Gateway.key(&Name::parse(gateway)))
}

#[derive(Default)]
struct Found {
    gateways: BTreeSet<Arc<str>>,
    /// Its own first one, or else that of the first route that fails because of it.
    outage: Option<String>,
}

/// The resources of a Gateway that hold something of the objects.
fn find_carriers(gateway: &Arc<str>, resources: &Resources, found: &mut HashMap<Key, Found>) -> HashSet<Need> {
    let mut carriers = HashSet::new();
    for resource in Type::ALL.into_iter().flat_map(|r#type| resources.of(r#type).values()) {
        for origin in resource.parts.iter().flat_map(|part| &part.origins) {
            if let Some(own) = found.get_mut(origin) {
                own.gateways.insert(gateway.clone());
                carriers.insert((resource.r#type, resource.name.clone()));
            }
        }
    }
    carriers
}

fn find_outages(server: &Server, found: &mut HashMap<Key, Found>) {
    let failing = server.engine.reports.iter().filter(|entry| !entry.outages().is_empty());
    let failing: BTreeMap<_, _> = failing.map(|entry| (entry.key().clone(), entry.value().clone())).collect();
    for (key, serving) in failing.iter().filter_map(|(key, report)| Some((key, report.serving.as_ref()?))) {
        for (index, Outage { problem, culprits, .. }) in serving.outages.iter().enumerate() {
            let text = || format!("{key} is {}: {} ({})", serving.state.label(), problem.message, problem.remedy);
            if let Some(own) = found.get_mut(key).filter(|_| index == 0) {
                own.outage = Some(text());
            }
            for culprit in culprits {
                found.get_mut(culprit).map(|own| own.outage.get_or_insert_with(text));
            }
        }
    }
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
