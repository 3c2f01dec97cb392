//! The objects that we make for a Gateway, and what we remember of each.

use std::collections::BTreeSet;

use kube::api::ApiResource;
use serde_json::Value;

use crate::{
    api::{GATEWAY_GROUP, Name, Port, StatusAddress, Transport, Unready, Workload, parameters::WorkloadKind},
    cluster::{
        fingerprint,
        raw::{Raw, items, resource},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    ServiceAccount,
    ConfigMap,
    Deployment,
    DaemonSet,
    PodDisruptionBudget,
    Service,
}

impl Part {
    /// In the order of their making, so that no pod starts with an account or a bootstrap that is somebody else's.
    pub const ALL: [Self; 6] = [
        Self::ServiceAccount,
        Self::ConfigMap,
        Self::Deployment,
        Self::DaemonSet,
        Self::PodDisruptionBudget,
        Self::Service,
    ];

    /// The one that runs a workload's pods.
    pub fn running(workload: &Workload) -> Self {
        if workload.parameters.workload == Some(WorkloadKind::DaemonSet) { Self::DaemonSet } else { Self::Deployment }
    }

    pub fn resource(self) -> ApiResource {
        let group = match self {
            Self::Deployment | Self::DaemonSet => "apps",
            Self::PodDisruptionBudget => "policy",
            _ => "",
        };
        let kind = format!("{self:?}");
        resource(group, "v1", &kind, &format!("{}s", kind.to_lowercase()))
    }
}

#[derive(Clone)]
pub struct Owned {
    pub gateway: Name,
    pub gateway_uid: String,
    pub uid: String,
    /// Of all that we might have to repair.
    pub fingerprint: u64,
    pub detail: Detail,
}

#[derive(Clone)]
pub enum Detail {
    None,
    Pods { unready: Option<Unready>, has_host_ports: bool },
    Service { addresses: Vec<StatusAddress>, ports: BTreeSet<Port>, balanced: bool },
}

impl Owned {
    /// Nothing for an object that no Gateway controls.
    pub fn read(part: Part, object: &Raw) -> Option<Self> {
        let json = object.json();
        let metadata = &json["metadata"];
        let owner = items(&metadata["ownerReferences"]).iter().find(|owner| owner["controller"] == true)?;
        (owner["kind"] == "Gateway" && owner["apiVersion"].as_str()?.starts_with(GATEWAY_GROUP)).then_some(())?;
        Some(Self {
            gateway: object.name().refer(None, owner["name"].as_str()?),
            gateway_uid: owner["uid"].as_str()?.into(),
            uid: metadata["uid"].as_str()?.into(),
            fingerprint: fingerprint((
                ["uid", "labels", "annotations"].map(|field| &metadata[field]),
                ["spec", "data", "automountServiceAccountToken"].map(|field| &json[field]),
            )),
            detail: match part {
                Part::Deployment | Part::DaemonSet => {
                    let containers = items(&json["spec"]["template"]["spec"]["containers"]);
                    let mut ports = containers.iter().flat_map(|own| items(&own["ports"]));
                    Detail::Pods { unready: pods(&json), has_host_ports: ports.any(|own| own["hostPort"].is_u64()) }
                }
                Part::Service => Detail::Service {
                    addresses: addresses(&json),
                    ports: ports(&json),
                    balanced: json["spec"]["type"] == "LoadBalancer",
                },
                _ => Detail::None,
            },
        })
    }
}

/// Where clients reach a Service. A Gateway's status holds 16 addresses at most.
pub fn addresses(service: &Value) -> Vec<StatusAddress> {
    let address = |r#type, value: &Value| {
        Some(StatusAddress { r#type, value: value.as_str().filter(|value| *value != "None")?.into() })
    };
    if service["spec"]["type"] == "LoadBalancer" {
        let points = items(&service["status"]["loadBalancer"]["ingress"]).iter();
        let both =
            points.flat_map(|point| [address("IPAddress", &point["ip"]), address("Hostname", &point["hostname"])]);
        both.flatten().take(16).collect()
    } else {
        items(&service["spec"]["clusterIPs"]).iter().filter_map(|ip| address("IPAddress", ip)).collect()
    }
}

fn ports(service: &Value) -> BTreeSet<Port> {
    let ports = items(&service["spec"]["ports"]).iter().filter_map(|port| {
        let transport = if port["protocol"] == "UDP" { Transport::Udp } else { Transport::Tcp };
        Some(Port { number: port["port"].as_u64()?.try_into().ok()?, transport })
    });
    ports.collect()
}

/// Of a Deployment or a DaemonSet.
fn pods(deployment: &Value) -> Option<Unready> {
    let status = &deployment["status"];
    let failure = items(&status["conditions"]).iter().find(|condition| condition["type"] == "ReplicaFailure");
    if ["availableReplicas", "numberAvailable"]
        .iter()
        .any(|field| status[field].as_u64().is_some_and(|available| available > 0))
    {
        None
    } else if deployment["spec"]["replicas"] == 0 {
        unready("NoResources", "the proxies are scaled to zero")
    } else if let Some(message) = failure.and_then(|failure| failure["message"].as_str()) {
        unready("NoResources", message)
    } else {
        unready("Pending", "no proxy is ready yet")
    }
}

pub fn unready(reason: &'static str, message: impl Into<String>) -> Option<Unready> {
    Some(Unready { reason, message: message.into() })
}
