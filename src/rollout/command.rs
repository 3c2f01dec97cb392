//! What `chancery rollout` asks of the leader.

use serde::{Deserialize, Serialize};

use crate::api::Key;

#[derive(Clone, Serialize, Deserialize)]
pub struct Command {
    /// A command is obeyed once, however long it stays where it was put.
    pub id: String,
    pub verb: Verb,
    #[serde(default)]
    pub objects: Vec<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Pause,
    Resume,
    Promote,
    Undo,
}
