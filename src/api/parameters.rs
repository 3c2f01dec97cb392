//! GatewayParameters.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Affinity, PodTemplateSpec, ResourceRequirements, Toleration, TopologySpreadConstraint},
    apimachinery::pkg::util::intstr::IntOrString,
};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use super::{
    Duration,
    crd::{IntOrPercent, KubernetesObject, exactly_one},
};

/// How a Gateway's proxies are deployed in a cluster. A GatewayClass or a Gateway names it in its `parametersRef`, and
/// each top-level field of the Gateway's replaces the class's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayParameters {
    /// How many proxies run. Leave it out to let an autoscaler decide.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// `DaemonSet` runs one proxy on each node, and ignores `replicas`; `Deployment` unless given.
    pub workload: Option<WorkloadKind>,
    /// Whether each listener's port is opened on the proxies' nodes too. A change of ports then replaces the proxies.
    /// Only a class's parameters may set it.
    pub host_ports: Option<bool>,
    /// Secrets in the Gateway's namespace with which to pull the image.
    #[schemars(length(max = 16))]
    pub image_pull_secrets: Option<Vec<PullSecret>>,
    /// The least severe messages that Envoy logs; `warn` unless given. `debug` logs requests' headers.
    #[schemars(extend("enum" = ["error", "warn", "info", "debug"]))]
    pub log_level: Option<String>,
    /// A pod template that is merged into the proxies' own, with lists merged by name as `kubectl patch` does. The container
    /// is `envoy`. Only a class's parameters may set it.
    #[schemars(with = "Option<KubernetesObject>")]
    pub pod_patch: Option<Whole<PodTemplateSpec>>,
    /// The Envoy image. Only a class's parameters may set it.
    pub image: Option<String>,
    /// As on a container.
    #[schemars(with = "Option<KubernetesObject>")]
    pub resources: Option<Whole<ResourceRequirements>>,
    /// How many client connections each proxy keeps open at once; 50000 unless given.
    #[schemars(range(min = 1))]
    pub max_connections: Option<i32>,
    /// The Service in front of the proxies.
    pub service: Option<ServiceParameters>,
    /// Where the proxies run.
    pub scheduling: Option<Scheduling>,
    /// How long a stopping proxy, or a changed listener, lets open connections finish.
    pub drain_time: Option<Duration>,
    /// A PodDisruptionBudget for the proxies.
    pub disruption_budget: Option<DisruptionBudget>,
    /// You run the Envoys yourself, and Chancery deploys nothing.
    pub unmanaged: Option<Unmanaged>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum WorkloadKind {
    Deployment,
    DaemonSet,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct PullSecret {
    /// The Secret's name.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceParameters {
    /// As on a Service; the controller's default unless given.
    #[schemars(extend("enum" = ["LoadBalancer", "NodePort", "ClusterIP"]))]
    pub r#type: Option<String>,
    /// As on a Service.
    pub load_balancer_class: Option<String>,
    /// As on a Service.
    #[schemars(extend("enum" = ["Cluster", "Local"]))]
    pub external_traffic_policy: Option<String>,
    /// As on a Service; `PreferDualStack` in a cluster with IPv6, unless given.
    #[schemars(extend("enum" = ["SingleStack", "PreferDualStack", "RequireDualStack"]))]
    pub ip_family_policy: Option<String>,
    /// For the Service alone.
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scheduling {
    /// As on a pod.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// As on a pod.
    #[schemars(with = "Option<KubernetesObject>")]
    pub affinity: Option<Whole<Affinity>>,
    /// As on a pod.
    #[schemars(with = "Option<Vec<KubernetesObject>>")]
    pub topology_spread_constraints: Option<Whole<Vec<TopologySpreadConstraint>>>,
    /// As on a pod. Only a class's parameters may set them.
    #[schemars(with = "Option<Vec<KubernetesObject>>")]
    pub tolerations: Option<Whole<Vec<Toleration>>>,
    /// As on a pod. Only a class's parameters may set it.
    pub priority_class_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = exactly_one(&["minAvailable", "maxUnavailable"]))]
pub struct DisruptionBudget {
    /// A number of proxies, or a percentage.
    #[schemars(with = "Option<IntOrPercent>")]
    pub min_available: Option<IntOrString>,
    /// A number of proxies, or a percentage.
    #[schemars(with = "Option<IntOrPercent>")]
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unmanaged {
    /// The service account, in the Gateway's namespace, whose pods may connect as its proxies.
    pub service_account_name: String,
    /// The Service, in the Gateway's namespace, whose address the Gateway reports.
    pub service_name: String,
}

/// One of Kubernetes' own types, which would drop a misspelt field without a word. Our schema leaves them unchecked.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Whole<T>(pub T);

impl<'de, T: DeserializeOwned + Serialize> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = <Value as Deserialize>::deserialize(deserializer)?;
        let read: T = serde_json::from_value(written.clone()).map_err(D::Error::custom)?;
        let kept = serde_json::to_value(&read).map_err(D::Error::custom)?;
        match lost_field(&written, &kept) {
            Some(field) => Err(D::Error::custom(format!("unknown field `{field}`"))),
            None => Ok(Self(read)),
        }
    }
}

fn lost_field<'a>(written: &'a Value, kept: &Value) -> Option<&'a str> {
    match written {
        Value::Object(fields) => fields.iter().find_map(|(name, field)| match kept.get(name) {
            Some(kept) => lost_field(field, kept),
            None => (!field.is_null()).then_some(name.as_str()),
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| lost_field(item, &kept[index])),
        _ => None,
    }
}

impl GatewayParameters {
    /// A field that would let a Gateway's owner run what they like or where they may not, as a JSON pointer.
    pub fn privileged_field(&self) -> Option<&'static str> {
        let scheduling = self.scheduling.as_ref();
        [
            ("/spec/image", self.image.is_some()),
            ("/spec/hostPorts", self.host_ports.is_some()),
            ("/spec/podPatch", self.pod_patch.is_some()),
            ("/spec/scheduling/tolerations", scheduling.is_some_and(|own| own.tolerations.is_some())),
            ("/spec/scheduling/priorityClassName", scheduling.is_some_and(|own| own.priority_class_name.is_some())),
        ]
        .into_iter()
        .find_map(|(field, is_set)| is_set.then_some(field))
    }

    /// A Gateway's parameters, with its class's for whatever they leave out or may not set.
    pub fn or(self, class: Self) -> Self {
        let scheduling = match (self.scheduling, class.scheduling) {
            (Some(own), Some(Scheduling { tolerations, priority_class_name, .. })) => {
                Some(Scheduling { tolerations, priority_class_name, ..own })
            }
            (own, class) => own.or(class),
        };
        Self {
            replicas: self.replicas.or(class.replicas),
            workload: self.workload.or(class.workload),
            host_ports: class.host_ports,
            image_pull_secrets: self.image_pull_secrets.or(class.image_pull_secrets),
            log_level: self.log_level.or(class.log_level),
            pod_patch: class.pod_patch,
            image: class.image,
            resources: self.resources.or(class.resources),
            max_connections: self.max_connections.or(class.max_connections),
            service: self.service.or(class.service),
            scheduling,
            drain_time: self.drain_time.or(class.drain_time),
            disruption_budget: self.disruption_budget.or(class.disruption_budget),
            unmanaged: self.unmanaged.or(class.unmanaged),
        }
    }
}
