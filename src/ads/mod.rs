//! The Aggregated Discovery Service, delta and state-of-the-world.
//!
//! [`session`] decides what one proxy is sent and when, without I/O or a clock. The other modules carry that out:
//! [`server`] accepts connections, [`stream`] runs one call, and [`wire`] reads and writes its messages.

mod access;
mod evidence;
mod feed;
mod limits;
mod metrics;
mod nodes;
mod owner;
mod server;
mod session;
mod shared;
mod stream;
#[cfg(test)]
mod tests;
mod tls;
mod wire;

use std::{sync::Arc, time::Duration};

pub use evidence::{Observation, Observer};
use futures::future::BoxFuture;
pub use nodes::{Node, Nodes, Rejection};
pub use server::serve;
pub use tls::Tls;

#[derive(Clone, Default)]
pub struct Options {
    pub tls: Option<Tls>,
    /// Admits only processes on this machine that run as one of these users.
    pub users: Option<Vec<u32>>,
    /// Makes every stream show a bearer token.
    pub tokens: Option<TokenCheck>,
    /// A stream ends after between three quarters and all of this, and its proxy connects and authenticates anew.
    pub max_stream_age: Option<Duration>,
    /// Takes the proxies' access logs.
    pub observer: Option<Observer>,
}

/// Given a token and a Gateway's `namespace/name`: may the bearer be its proxy? An error means "ask again later".
pub type TokenCheck = Arc<dyn Fn(String, String) -> BoxFuture<'static, anyhow::Result<Option<Admitted>>> + Send + Sync>;

/// What a token tells of its bearer.
#[derive(Default)]
pub struct Admitted {
    pub zone: Option<String>,
}
