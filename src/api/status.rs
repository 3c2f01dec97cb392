//! What we have to say about an object: its status for the cluster, and its problems for `check`.

use std::{borrow::Cow, sync::Arc};

use serde::Serialize;

use super::{Outage, Serving, reference::ParentRef};

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// None for an object that is not ours, or whose kind has no status of ours.
    pub status: Option<Status>,
    pub problems: Vec<Problem>,
    /// Of our routes, Gateways and ListenerSets.
    pub serving: Option<Serving>,
}

impl Report {
    pub fn outages(&self) -> &[Outage] {
        self.serving.as_ref().map_or(&[], |serving| &serving.outages)
    }
}

/// Our own part of an object's `status`, without transition times.
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Status {
    GatewayClass {
        conditions: Vec<Condition>,
        supported_features: Vec<Feature>,
    },
    Gateway {
        addresses: Vec<StatusAddress>,
        conditions: Vec<Condition>,
        listeners: Vec<ListenerStatus>,
        attached_listener_sets: usize,
    },
    ListenerSet {
        conditions: Vec<Condition>,
        listeners: Vec<ListenerStatus>,
    },
    Route {
        parents: Vec<ParentStatus>,
    },
    Policy {
        ancestors: Vec<AncestorStatus>,
    },
    /// Of a Backend or a RolloutPolicy.
    Plain {
        conditions: Vec<Condition>,
    },
    Ingress {
        load_balancer: LoadBalancerStatus,
    },
}

#[derive(Debug, PartialEq, Serialize)]
pub struct LoadBalancerStatus {
    ingress: Vec<LoadBalancerAddress>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum LoadBalancerAddress {
    Ip(String),
    Hostname(String),
}

impl Status {
    /// Adds it wherever the status has conditions of its own.
    pub fn add(&mut self, condition: &Condition) {
        match self {
            Self::GatewayClass { conditions, .. }
            | Self::Gateway { conditions, .. }
            | Self::ListenerSet { conditions, .. }
            | Self::Plain { conditions } => conditions.push(condition.clone()),
            Self::Route { parents } => parents.iter_mut().for_each(|own| own.conditions.push(condition.clone())),
            Self::Policy { ancestors } => ancestors.iter_mut().for_each(|own| own.conditions.push(condition.clone())),
            Self::Ingress { .. } => {}
        }
    }
}

impl LoadBalancerStatus {
    pub fn of(addresses: &[StatusAddress]) -> Self {
        let address = |own: &StatusAddress| match own.r#type {
            "Hostname" => LoadBalancerAddress::Hostname(own.value.clone()),
            _ => LoadBalancerAddress::Ip(own.value.clone()),
        };
        Self { ingress: addresses.iter().map(address).collect() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: &'static str,
    /// `True`, `False` or `Unknown`.
    pub status: &'static str,
    pub reason: &'static str,
    pub message: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// Every condition type that we ever write. A status writer drops these when they no longer apply, and keeps the rest.
pub const CONDITION_TYPES: [&str; 13] = [
    "Accepted",
    "Conflicted",
    "InsecureFrontendValidationMode",
    "OverlappingTLSConfig",
    "Overridden",
    "PartiallyInvalid",
    "Programmed",
    "ResolvedRefs",
    "SupportedVersion",
    "chancery.dev/CertificatesValid",
    "chancery.dev/RedirectsToHTTPS",
    "chancery.dev/RolledOut",
    "chancery.dev/Serving",
];

#[derive(Debug, PartialEq, Serialize)]
pub struct Feature {
    pub name: &'static str,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StatusAddress {
    /// `IPAddress` or `Hostname`.
    pub r#type: &'static str,
    pub value: String,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerStatus {
    pub name: Arc<str>,
    pub supported_kinds: Vec<GroupKind>,
    pub attached_routes: usize,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct GroupKind {
    pub group: &'static str,
    pub kind: &'static str,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentStatus {
    pub parent_ref: ParentRef,
    pub controller_name: Arc<str>,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AncestorStatus {
    pub ancestor_ref: ParentRef,
    pub controller_name: Arc<str>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub severity: Severity,
    /// The reason of the condition that it leads to.
    pub reason: &'static str,
    /// The field at fault, as a JSON pointer into the object. The field itself may be absent.
    pub pointer: Box<str>,
    pub message: Box<str>,
    pub remedy: Box<str>,
    /// Whether all that is wrong is that another object is absent, which may be kept elsewhere.
    pub missing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

/// The reasons that decide something. All others are only told.
pub mod reason {
    /// Paths of an Ingress answer 500.
    pub const CLOSED: &str = "Closed";
    /// An Ingress is served, but not quite as it is written.
    pub const DIFFERS: &str = "Differs";
    pub const HOSTNAME_CONFLICT: &str = "HostnameConflict";
    pub const PROTOCOL_CONFLICT: &str = "ProtocolConflict";
    pub const REF_NOT_PERMITTED: &str = "RefNotPermitted";
    pub const TAKEN_BACK: &str = "TakenBack";
    pub const TARGET_NOT_FOUND: &str = "TargetNotFound";
    pub const UNAVAILABLE: &str = "IssuerUnavailable";
    /// Paths of an Ingress are on no listener.
    pub const UNSERVED: &str = "Unserved";
    pub const UNSUPPORTED_VALUE: &str = "UnsupportedValue";
}

impl Problem {
    pub fn new(reason: &'static str, pointer: &str, message: impl Into<Box<str>>, remedy: impl Into<Box<str>>) -> Self {
        let (message, remedy) = (message.into(), remedy.into());
        Self { severity: Severity::Error, reason, pointer: pointer.into(), message, remedy, missing: false }
    }

    /// A value that the schema admits, and we cannot use.
    pub fn invalid(pointer: &str, message: impl Into<Box<str>>, remedy: impl Into<Box<str>>) -> Self {
        Self::new(reason::UNSUPPORTED_VALUE, pointer, message, remedy)
    }

    pub fn unimplemented(pointer: &str, what: &str) -> Self {
        Self::invalid(pointer, format!("Chancery does not implement {what}"), "remove it")
    }

    pub fn unreadable(why: &str) -> Self {
        Self::invalid("", format!("the object cannot be read: {why}"), "correct it, or upgrade Chancery")
    }

    pub fn missing(self) -> Self {
        Self { missing: true, ..self }
    }

    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Gives it the reason that its field calls for. A missing grant has the same reason everywhere.
    pub fn because(self, reason: &'static str) -> Self {
        if self.reason == reason::REF_NOT_PERMITTED { self } else { Self { reason, ..self } }
    }

    /// The field at fault as people write it, such as `spec.rules[0].name`. Empty for the whole object.
    pub fn field(&self) -> String {
        let step = |step: String| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
        steps(&self.pointer).map(step).collect::<String>().trim_start_matches('.').into()
    }

    /// Whether a policy names an object, or a section of one, that does not exist.
    pub fn is_lost_target(&self) -> bool {
        self.reason == reason::TARGET_NOT_FOUND
    }

    /// Whether it is the concern of a `ResolvedRefs` condition.
    pub fn is_reference(&self) -> bool {
        self.reason != reason::UNSUPPORTED_VALUE
    }
}

/// The keys and indexes of a JSON pointer.
pub fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}
