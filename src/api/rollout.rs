//! RolloutPolicy, and what a rollout has to say of an object.

use std::{borrow::Cow, fmt};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{Duration, crd::gateway_targets, reference::TargetRef};

/// Sends each edit to a few of a Gateway's proxies first, and takes it back if they do worse than the others. Endpoints,
/// certificates, keys and whatever tightens a guard go to all proxies at once.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutPolicy {
    /// Gateways. Of two policies for one, the older applies.
    #[schemars(length(min = 1, max = 16), transform = gateway_targets())]
    pub target_refs: Vec<TargetRef>,
    /// The steps before all proxies get the edit. Unless given, one proxy holds it for 30s, and then a quarter for 1m.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    steps: Vec<Step>,
    /// By how many percentage points a route's error rate may rise; 1 unless given.
    #[schemars(range(min = 0.0, max = 100.0))]
    max_error_increase: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Step {
    /// How many proxies hold the edit, or a percentage such as `25%`. One of several proxies is always left to compare with.
    pub proxies: Portion,
    /// For how long they must do no worse than the others.
    pub hold: Duration,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "IntOrString", into = "String")]
pub enum Portion {
    Count(usize),
    Percent(usize),
}

/// It becomes the condition `chancery.dev/RolledOut`.
#[derive(Clone, PartialEq)]
pub struct RolloutNote {
    pub is_rolled_out: bool,
    pub reason: &'static str,
    pub message: String,
}

impl RolloutPolicy {
    pub fn steps(&self) -> &[Step] {
        const USUAL: [Step; 2] = [
            Step { proxies: Portion::Count(1), hold: Duration::seconds(30) },
            Step { proxies: Portion::Percent(25), hold: Duration::seconds(60) },
        ];
        if self.steps.is_empty() { &USUAL } else { &self.steps }
    }

    /// As a fraction.
    pub fn tolerance(&self) -> f64 {
        self.max_error_increase.unwrap_or(1.0) / 100.0
    }
}

impl Portion {
    pub fn of(self, all: usize) -> usize {
        let wanted = match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (all * percent).div_ceil(100),
        };
        wanted.min(all.saturating_sub(1)).max(1).min(all)
    }
}

impl TryFrom<IntOrString> for Portion {
    type Error = &'static str;

    fn try_from(written: IntOrString) -> Result<Self, Self::Error> {
        let text = match written {
            IntOrString::Int(count) => count.to_string(),
            IntOrString::String(text) => text,
        };
        let portion = match text.strip_suffix('%') {
            Some(percent) => percent.parse::<u8>().map(|percent| Self::Percent(percent.into())),
            None => text.parse().map(Self::Count),
        };
        portion.map_err(|_| "expected a count or a percentage")
    }
}

impl fmt::Display for Portion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl From<Portion> for String {
    fn from(portion: Portion) -> Self {
        portion.to_string()
    }
}

impl JsonSchema for Portion {
    fn schema_name() -> Cow<'static, str> {
        "Portion".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "pattern": "^([1-9][0-9]{0,5}|[1-9][0-9]?%|100%)$"})
    }
}
