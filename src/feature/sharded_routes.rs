//! `shardedRoutes`.

use super::prelude::*;

/// Splits a listener's route table by host, so that a proxy builds only a part of it again for each edit. It pays from
/// about a thousand hosts on, and costs each request a little. It has no effect on an HTTPS listener for one host.
#[derive(PartialEq, Deserialize, JsonSchema)]
pub struct ShardedRoutes {}

impl Feature for ShardedRoutes {
    type Policy = ListenerPolicy;
    type Spec = Self;
    const FIELD: &str = "shardedRoutes";
    const SWITCHES_OFF: bool = true;

    fn resolve(spec: Self, _: &mut Resolve, _: &str) -> Result<Self, Problem> {
        Ok(spec)
    }

    /// The chain's handler says so, for the route tables follow it too.
    fn encode(&self, _: &mut ListenerOut) {}

    fn describe(&self) -> String {
        "the route table is split by host".into()
    }

    fn weakens(&self, _: Option<&Self>) -> bool {
        false
    }
}
