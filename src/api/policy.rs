//! A policy of any of our kinds. Each of its fields is read on its own, by the feature that it belongs to.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reference::TargetRef;

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    pub target_refs: Vec<TargetRef>,
    pub locked: bool,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}
