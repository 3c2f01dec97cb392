//! What connections, and the streams of one, have in common.

use super::{Nodes, Options, feed::Feeds};
use std::{net::SocketAddr, sync::Arc};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};
use tonic::Status;
use tonic_health::{pb::health_server::HealthServer, server::HealthService};

/// What all connections share.
pub struct Server {
    pub options: Options,
    pub feeds: Feeds,
    pub nodes: Arc<Nodes>,
    pub health: HealthServer<HealthService>,
}

/// What all streams of one connection share.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    /// The age belongs to the connection, since only a new one shows its certificate anew or finds another replica.
    pub expires: Option<Instant>,
    /// Asks the client for a new connection. Envoy would retry a refused stream on this one for as long as it lasts.
    pub turn_away: Arc<Notify>,
    pub certified: Option<Arc<[String]>>,
    /// Why the user that it runs as may open no stream.
    pub barred: Option<Arc<Status>>,
}

impl Server {
    pub fn refuse(&self, address: SocketAddr, reason: &str) {
        self.nodes.metrics.refusals.inc();
        tracing::warn!(%address, reason, "refused an xDS client");
    }
}

/// Never ends without a deadline.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
