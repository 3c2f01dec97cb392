//! The input objects, and what we report about them.
//!
//! Types hold only what translation reads. They are lenient, since every source validates against the schema first:
//! an API server for a cluster, `files` for files.

pub mod backend;
pub mod core;
pub mod crd;
pub mod filter;
pub mod gateway;
pub mod ingress;
mod interned;
mod kind;
mod object;
pub mod parameters;
mod policy;
pub mod reference;
pub mod regex;
pub mod rollout;
pub mod route;
mod serving;
mod status;
pub mod text;
pub mod traffic;
mod units;
mod workload;

pub use interned::{Interned, Pool};
pub use kind::{CHANCERY_GROUP, GATEWAY_GROUP, Key, Kind, Name};
pub use object::{Age, Change, Document, HOLD_SECONDS, Manifest, Object, Quarantined, Spec};
pub use policy::Policy;
pub use serving::{Cause, Outage, Serving, ServingState};
pub use status::*;
pub use units::{Duration, Quantity};
pub use workload::{Port, ProxyState, Transport, Unready, Workload};

/// In order, and without repeats or spare capacity, for the lists that are kept in great numbers.
pub fn distinct<T: Ord>(mut items: Vec<T>) -> Box<[T]> {
    items.sort_unstable();
    items.dedup();
    items.into()
}
