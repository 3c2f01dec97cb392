//! A scripted proxy over delta ADS, for what a real Envoy cannot be made to do.

use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
pub use envoy_types::pb::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse};
use envoy_types::pb::google::rpc;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use crate::{Client, PATIENCE};

pub const CLUSTERS: &str = "type.googleapis.com/envoy.config.cluster.v3.Cluster";
pub const ENDPOINTS: &str = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment";
pub const LISTENERS: &str = "type.googleapis.com/envoy.config.listener.v3.Listener";
pub const ROUTES: &str = "type.googleapis.com/envoy.config.route.v3.RouteConfiguration";
pub const SECRETS: &str = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret";

/// One stream on a connection of its own. It reads and answers only when told to.
pub struct Script {
    requests: mpsc::UnboundedSender<DeltaDiscoveryRequest>,
    responses: Streaming<DeltaDiscoveryResponse>,
}

impl Script {
    /// Introduces itself as the proxy `id` of a Gateway, and asks for nothing yet.
    pub async fn connect(server: &Client, id: &str, gateway: &str) -> Result<Self, Status> {
        let (requests, queue) = mpsc::unbounded_channel();
        let mut client = AggregatedDiscoveryServiceClient::new(server.channel()).max_decoding_message_size(usize::MAX);
        let responses = client.delta_aggregated_resources(UnboundedReceiverStream::new(queue)).await?.into_inner();
        let script = Self { requests, responses };
        let node = Node { id: id.into(), cluster: gateway.into(), ..Node::default() };
        script.send(DeltaDiscoveryRequest { node: Some(node), ..Default::default() });
        Ok(script)
    }

    /// If the stream has ended, [`Self::next`] tells why.
    pub fn send(&self, request: DeltaDiscoveryRequest) {
        self.requests.send(request).ok();
    }

    pub fn subscribe(&self, type_url: &str, names: impl IntoIterator<Item = impl Into<String>>) {
        let resource_names_subscribe = names.into_iter().map(Into::into).collect();
        self.send(DeltaDiscoveryRequest { type_url: type_url.into(), resource_names_subscribe, ..Default::default() });
    }

    /// Accepts a response, or rejects it for a reason.
    pub fn answer(&self, response: &DeltaDiscoveryResponse, reason: Option<&str>) {
        self.send(DeltaDiscoveryRequest {
            type_url: response.type_url.clone(),
            response_nonce: response.nonce.clone(),
            error_detail: reason.map(|reason| rpc::Status { message: reason.into(), ..Default::default() }),
            ..Default::default()
        });
    }

    pub async fn next(&mut self) -> Result<DeltaDiscoveryResponse, Status> {
        let response = tokio::time::timeout(PATIENCE, self.responses.message()).await.expect("no response came");
        response?.ok_or_else(|| Status::ok("the stream ended"))
    }

    /// Reads on until the stream ends.
    pub async fn refusal(mut self) -> Status {
        loop {
            if let Err(status) = self.next().await {
                return status;
            }
        }
    }
}
