//! Gateway API's semantics: attachment, precedence, references, policies and status.
//!
//! Each stage is a plain function of the tables before it. None can fail: a fault is a `Problem` in its result.

mod attachment;
mod backend;
mod certificates;
mod cluster;
mod endpoints;
mod exposure;
mod filters;
mod gateway;
mod hosts;
mod ids;
mod ingress;
mod inspect;
mod kept;
mod listener;
mod lost;
mod matches;
mod pem;
mod placement;
mod policy;
mod port;
mod reference;
mod rollout;
mod rules;
mod serving;
mod session;
mod settings;
mod slice;
mod status;
mod store;
mod tls;
mod widen;
mod workload;

pub use cluster::cluster;
pub use endpoints::assignment;
pub use exposure::exposed;
pub use hosts::{TableHost, routes_of, standing_hosts};
pub use ids::{RouteRank, TableId, VirtualHostId};
pub use inspect::Candidate;
pub use kept::Kept;
pub use listener::Listener;
pub use placement::{PlacedMatch, Placement};
pub use policy::{Applied, Effect};
pub use rollout::Leftovers;
pub use settings::ControllerSettings;
pub use store::Resolver;

use crate::api::{regex, text};
