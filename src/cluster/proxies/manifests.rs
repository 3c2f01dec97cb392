//! What the objects of a Gateway's proxies should hold.
//!
//! Any change to the pod template replaces every proxy, so it holds nothing that follows the listeners but their host
//! ports, and nothing that follows our own release: a pod reads a newer bootstrap when it next starts.

use std::collections::BTreeMap;

use k8s_openapi::{DeepMerge, api::core::v1::PodTemplateSpec};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::owned::Part;
use crate::{
    api::{Duration, GATEWAY_GROUP, Name, Port, Transport, Workload},
    bootstrap::{self, Limits},
    cluster::Options,
};

/// Where a proxy finds its ConfigMap.
pub const CONFIG_FOLDER: &str = "/etc/chancery";
/// Where it finds the file `token`.
pub const TOKEN_FOLDER: &str = "/var/run/secrets/chancery";
/// The listeners of `envoy-bootstrap/pod.yaml`.
pub const RESERVED_PORTS: [u16; 2] = [READY_PORT, METRICS_PORT];

const READY_PORT: u16 = 19001;
const METRICS_PORT: u16 = 19002;
const ENVOY: &str = "/usr/local/bin/envoy";
const DEFAULT_DRAIN_TIME: Duration = Duration::seconds(30);
/// How long `envoy-bootstrap/drain.yaml` waits for new connections to stop coming.
const DEREGISTRATION_SECONDS: u64 = 5;
const MAX_LABEL_LENGTH: usize = 63;

pub struct ProxyOptions {
    pub image: String,
    pub service_type: String,
    /// Whether the proxies listen on IPv4 and IPv6.
    pub takes_both_families: bool,
    /// The xDS server's `host:port`.
    pub address: String,
    /// Complete but for `node.cluster` and the limits.
    pub bootstrap: Value,
    /// The other files of the ConfigMap that are the same for every Gateway.
    pub files: BTreeMap<&'static str, String>,
}

pub struct Manifests<'a> {
    pub options: &'a Options,
    pub workload: &'a Workload,
    /// The certificate that proxies trust.
    pub authority: &'a str,
}

impl Manifests<'_> {
    /// Nothing for a part that the Gateway should not have.
    pub fn of(&self, part: Part) -> Option<Value> {
        let Workload { gateway, uid, parameters, .. } = self.workload;
        let mut annotations = self.annotations();
        let mut manifest = match part {
            Part::ConfigMap => json!({"data": self.files()}),
            _ if parameters.unmanaged.is_some() => return None,
            Part::ServiceAccount => json!({"automountServiceAccountToken": false}),
            Part::Deployment | Part::DaemonSet if part != Part::running(self.workload) => return None,
            Part::Deployment | Part::DaemonSet => json!({"spec": self.pods(part)}),
            Part::PodDisruptionBudget => json!({"spec": self.disruption_budget()?}),
            Part::Service => {
                annotations.extend(parameters.service.iter().flat_map(|service| service.annotations.clone()));
                json!({"spec": self.service()})
            }
        };
        let resource = part.resource();
        manifest["apiVersion"] = resource.api_version.into();
        manifest["kind"] = resource.kind.into();
        manifest["metadata"] = json!({
            "name": name(gateway).name,
            "labels": self.labels(),
            "annotations": annotations,
            "ownerReferences": [{
                "apiVersion": format!("{GATEWAY_GROUP}/v1"), "kind": "Gateway", "name": gateway.name, "uid": uid,
                "controller": true,
            }],
        });
        drop_nulls(&mut manifest);
        Some(manifest)
    }

    fn files(&self) -> BTreeMap<&'static str, String> {
        let mut bootstrap = self.options.proxies.bootstrap.clone();
        bootstrap["node"]["cluster"] = self.workload.gateway.to_string().into();
        self.limits().impose(&mut bootstrap);
        let mut files = self.options.proxies.files.clone();
        // JSON is YAML too, and leaves no doubt about what is a string.
        files.extend([("bootstrap.yaml", format!("{bootstrap:#}\n")), ("ca.crt", self.authority.into())]);
        files
    }

    fn limits(&self) -> Limits {
        let parameters = &self.workload.parameters;
        Limits {
            connections: parameters.max_connections.and_then(|number| number.try_into().ok()),
            memory: json!(parameters.resources)["limits"]["memory"].as_str().and_then(bootstrap::bytes),
        }
    }

    fn pods(&self, part: Part) -> Value {
        let parameters = &self.workload.parameters;
        // Two pods on one node cannot have the same host port.
        let rolling = match (parameters.host_ports, part) {
            (Some(true), _) => json!({"maxUnavailable": 1, "maxSurge": 0}),
            (_, Part::DaemonSet) => json!({"maxUnavailable": 0, "maxSurge": 1}),
            _ => json!({"maxUnavailable": 0}),
        };
        let strategy = if part == Part::DaemonSet { "updateStrategy" } else { "strategy" };
        json!({
            "replicas": parameters.replicas.filter(|_| part == Part::Deployment),
            strategy: {"type": "RollingUpdate", "rollingUpdate": rolling},
            "selector": {"matchLabels": self.selector()},
            "template": self.patched(self.template()),
        })
    }

    fn patched(&self, template: Value) -> Value {
        let Some(patch) = &self.workload.parameters.pod_patch else { return template };
        let mut template: PodTemplateSpec = serde_json::from_value(template).expect("we wrote it");
        template.merge_from(patch.0.clone());
        template.metadata.get_or_insert_default().labels.get_or_insert_default().extend(self.selector());
        json!(template)
    }

    fn template(&self) -> Value {
        let mut annotations = self.annotations();
        // A running proxy learns of no new address, authority or limit.
        let server = format!("{} {}", self.options.proxies.address, self.authority);
        annotations.insert("chancery.dev/xds-server".into(), hash(&server));
        if let Some(connections) = self.workload.parameters.max_connections {
            annotations.insert("chancery.dev/max-connections".into(), connections.to_string());
        }
        for (key, value) in [("scrape", "true".into()), ("port", METRICS_PORT.to_string())] {
            annotations.entry(format!("prometheus.io/{key}")).or_insert(value);
        }
        json!({"metadata": {"labels": self.labels(), "annotations": annotations}, "spec": self.pod()})
    }

    fn pod(&self) -> Value {
        let Workload { gateway, parameters, .. } = self.workload;
        let name = name(gateway).name.clone();
        let scheduling = parameters.scheduling.clone().unwrap_or_default();
        let drain_seconds = parameters.drain_time.unwrap_or(DEFAULT_DRAIN_TIME).millis.div_ceil(1000);
        let default_resources = || json!({"requests": {"cpu": "20m", "memory": "64Mi"}});
        let envoy = |file: &str, flags: &[&str]| {
            json!(
                [&[ENVOY, "--config-path", &format!("{CONFIG_FOLDER}/{file}"), "--disable-hot-restart"], flags]
                    .concat()
            )
        };
        let log_level = parameters.log_level.as_deref().unwrap_or("warn");
        let on_host = self.workload.ports.iter().filter(|_| parameters.host_ports == Some(true));
        let on_host = on_host
            .map(|port| json!({"containerPort": port.number, "hostPort": port.number, "protocol": protocol(port)}));
        let own = [("ready", READY_PORT), ("metrics", METRICS_PORT)]
            .map(|(name, port)| json!({"name": name, "containerPort": port}));
        json!({
            "imagePullSecrets": parameters.image_pull_secrets,
            "serviceAccountName": name,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": DEREGISTRATION_SECONDS + drain_seconds,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532,
                "seccompProfile": {"type": "RuntimeDefault"},
                "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}],
            },
            "nodeSelector": scheduling.node_selector,
            "affinity": scheduling.affinity,
            "topologySpreadConstraints": scheduling.topology_spread_constraints,
            "tolerations": scheduling.tolerations,
            "priorityClassName": scheduling.priority_class_name,
            "containers": [{
                "name": "envoy",
                "image": parameters.image.as_ref().unwrap_or(&self.options.proxies.image),
                "command": envoy("bootstrap.yaml", &[
                    "--service-node", "$(POD_NAME)", "--drain-time-s", &drain_seconds.to_string(), "--log-level", log_level,
                ]),
                "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}],
                "ports": own.into_iter().chain(on_host).collect::<Value>(),
                "readinessProbe": {"httpGet": {"path": "/ready", "port": "ready"}, "periodSeconds": 2, "timeoutSeconds": 3},
                "lifecycle": {"preStop": {"exec": {"command": envoy("drain.yaml", &["--concurrency", "1"])}}},
                "resources": parameters.resources.as_ref().map_or_else(default_resources, |resources| json!(resources)),
                "securityContext": {
                    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": [
                    {"name": "config", "mountPath": CONFIG_FOLDER, "readOnly": true},
                    {"name": "token", "mountPath": TOKEN_FOLDER, "readOnly": true},
                    {"name": "sockets", "mountPath": "/run/envoy"},
                ],
            }],
            "volumes": [
                {"name": "config", "configMap": {"name": name}},
                {"name": "token", "projected": {"sources": [{"serviceAccountToken": {
                    "path": "token", "audience": self.options.controller_name, "expirationSeconds": 3600,
                }}]}},
                {"name": "sockets", "emptyDir": {"medium": "Memory"}},
            ],
        })
    }

    fn disruption_budget(&self) -> Option<Value> {
        let budget = self.workload.parameters.disruption_budget.as_ref()?;
        Some(json!({
            "selector": {"matchLabels": self.selector()},
            "minAvailable": budget.min_available,
            "maxUnavailable": budget.max_unavailable,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        }))
    }

    fn service(&self) -> Value {
        let parameters = self.workload.parameters.service.clone().unwrap_or_default();
        let r#type = parameters.r#type.as_ref().unwrap_or(&self.options.proxies.service_type);
        let balanced = r#type == "LoadBalancer";
        let ports = self.workload.ports.iter().map(|port| {
            let protocol = protocol(port);
            let name = format!("{}-{}", protocol.to_lowercase(), port.number);
            json!({"name": name, "protocol": protocol, "port": port.number, "targetPort": port.number})
        });
        // Never `externalIPs`, through which a Gateway's owner could capture the traffic to any address.
        let address_field = if balanced { "loadBalancerIP" } else { "clusterIP" };
        let usual_families = self.options.proxies.takes_both_families.then_some("PreferDualStack");
        json!({
            "type": r#type,
            "ipFamilyPolicy": parameters.ip_family_policy.as_deref().or(usual_families),
            "selector": self.selector(),
            "ports": ports.collect::<Value>(),
            address_field: self.workload.addresses.first(),
            "loadBalancerClass": parameters.load_balancer_class.filter(|_| balanced),
            "externalTrafficPolicy": parameters.external_traffic_policy.filter(|_| r#type != "ClusterIP"),
        })
    }

    fn selector(&self) -> BTreeMap<String, String> {
        let gateway = &self.workload.gateway.name;
        let gateway = if gateway.len() <= MAX_LABEL_LENGTH { gateway.to_string() } else { shorten(gateway, "") };
        [(format!("{GATEWAY_GROUP}/gateway-name"), gateway), ("app.kubernetes.io/managed-by".into(), "chancery".into())]
            .into()
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.workload.labels.clone();
        // `chancery status` and the chart find the controller's own pods by this.
        labels.retain(|key, value| (key.as_str(), value.as_str()) != ("app.kubernetes.io/name", "chancery"));
        labels.extend(self.selector());
        labels.extend([controller_label(&self.options.controller_name)]);
        labels
    }

    /// Without those that loosen a container's AppArmor or seccomp profile.
    fn annotations(&self) -> BTreeMap<String, String> {
        let mut annotations = self.workload.annotations.clone();
        let loosens =
            |key: &str| ["alpha", "beta"].iter().any(|stage| key.contains(&format!("security.{stage}.kubernetes.io/")));
        annotations.retain(|key, _| !loosens(key));
        annotations
    }
}

fn protocol(port: &Port) -> &'static str {
    if port.transport == Transport::Udp { "UDP" } else { "TCP" }
}

/// The name of all of a Gateway's objects. A Service's must be a DNS label that starts with a letter.
pub fn name(gateway: &Name) -> Name {
    const SUFFIX: &str = "-chancery";
    let plain = format!("{}{SUFFIX}", gateway.name);
    let is_label = plain.len() <= MAX_LABEL_LENGTH && plain.starts_with(char::is_alphabetic) && !plain.contains('.');
    gateway.refer(None, &if is_label { plain } else { shorten(&gateway.name, SUFFIX) })
}

/// Keeps two installations in one cluster from removing each other's proxies.
pub fn controller_label(controller_name: &str) -> (String, String) {
    ("chancery.dev/controller".into(), hash(controller_name))
}

fn shorten(name: &str, suffix: &str) -> String {
    let ending = format!("-{}{suffix}", hash(name));
    let start = if name.starts_with(char::is_alphabetic) { "" } else { "g" };
    let stem = start.chars().chain(name.chars()).map(|c| if c == '.' { '-' } else { c });
    stem.take(MAX_LABEL_LENGTH - ending.len()).chain(ending.chars()).collect()
}

fn hash(text: &str) -> String {
    format!("{:010x}", xxh3_64(text.as_bytes()) >> 24)
}

/// Applying a null would claim the field, and so take `replicas` from an autoscaler.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A different name would replace every Service, and so its address.
    #[test]
    fn names_are_dns_labels_and_never_change() {
        let names = ["web", "web.example", "web-example", "1st", &"a".repeat(253), &"a".repeat(252)];
        let names = names.map(|gateway| name(&Name::new("default", gateway)).name.clone());
        insta::assert_snapshot!(names.join("\n"), @r"
        web-chancery
        web-example-9b1182d12b-chancery
        web-example-chancery
        g1st-bc7f3738c8-chancery
        aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-d561a3a8fd-chancery
        aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-3962081990-chancery
        ");
    }
}
