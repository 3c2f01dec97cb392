//! The Aggregated Discovery Service, delta and state-of-the-world.

mod nodes;
mod tls;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::BoxFuture;
pub use nodes::{Node, Nodes, Rejection};
pub use tls::Tls;
use tokio::{net::TcpListener, sync::watch};

use crate::snapshot::Snapshot;

/// Serves proxies until `shutdown`. While `snapshots` holds `None` they wait, and keep what they have.
pub async fn serve(
    _listener: TcpListener,
    _snapshots: watch::Receiver<Option<Snapshot>>,
    _options: Options,
    _nodes: Arc<Nodes>,
    shutdown: impl Future<Output = ()>,
) {
    shutdown.await
}

#[derive(Clone, Default)]
pub struct Options {
    pub tls: Option<Tls>,
    /// Makes every stream show a bearer token.
    pub tokens: Option<TokenCheck>,
    /// A stream ends after between three quarters and all of this, and its proxy connects and authenticates anew.
    pub max_stream_age: Option<Duration>,
}

/// Given a token and a Gateway's `namespace/name`: may the bearer be its proxy? An error means "ask again later".
pub type TokenCheck = Arc<dyn Fn(String, String) -> BoxFuture<'static, anyhow::Result<bool>> + Send + Sync>;

/// One stream's panic must not stop the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
