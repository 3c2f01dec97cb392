//! BackendPolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Duration,
    crd::{backend_targets, exactly_one, rule},
    reference::TargetRef,
};

/// How proxies pick, probe and connect to the endpoints of its targets.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendPolicy {
    /// Services, named ports of Services, or Backends.
    #[schemars(length(min = 1, max = 16), transform = backend_targets())]
    pub target_refs: Vec<TargetRef>,
    #[serde(flatten)]
    pub settings: BackendSettings,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendSettings {
    /// Each proxy probes each endpoint, and sends nothing to one that fails.
    pub health_check: Option<HealthCheck>,
    /// Rests an endpoint whose real requests keep failing.
    pub outlier_detection: Option<OutlierDetection>,
    /// How an endpoint is picked; `LeastRequest` unless given.
    pub load_balancer: Option<LoadBalancer>,
    /// Bounds on what each proxy has in flight to the backend. A request beyond them gets 503.
    pub circuit_breaker: Option<CircuitBreaker>,
    /// The connections to endpoints.
    pub connection: Option<Connection>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(transform = exactly_one(&["grpc", "http", "tcp"]))]
pub struct HealthCheck {
    /// The time between probes. If the Gateway shows this backend a client certificate, a failed probe may be
    /// repeated after one second.
    pub interval: Duration,
    /// How long a probe may take.
    pub timeout: Duration,
    /// How many probes in a row must fail to take an endpoint out.
    #[schemars(range(min = 1))]
    pub unhealthy_threshold: u32,
    /// How many must pass to bring it back.
    #[schemars(range(min = 1))]
    pub healthy_threshold: u32,
    /// Calls `grpc.health.v1.Health/Check`.
    pub grpc: Option<GrpcCheck>,
    /// Sends a GET.
    pub http: Option<HttpCheck>,
    /// Only connects.
    pub tcp: Option<TcpCheck>,
}

impl Default for HealthCheck {
    fn default() -> Self {
        let (interval, timeout) = (Duration::seconds(5), Duration::seconds(2));
        Self { interval, timeout, unhealthy_threshold: 3, healthy_threshold: 1, grpc: None, http: None, tcp: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GrpcCheck {
    /// The service to ask about; without it, the server as a whole.
    pub service: Option<String>,
    /// `Reachable` takes any gRPC answer as alive, for a server without the health service.
    pub expect: GrpcExpectation,
    /// The probe's `:authority`. Unless given, the BackendTLSPolicy's hostname or the backend's own name.
    #[schemars(pattern("^[!-~]+$"))]
    pub authority: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum GrpcExpectation {
    #[default]
    Serving,
    Reachable,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpCheck {
    /// What to get.
    #[schemars(pattern("^/[!-~]*$"))]
    pub path: String,
    /// The probe's `Host`. Unless given, the BackendTLSPolicy's hostname or the backend's own name.
    #[schemars(pattern("^[!-~]+$"))]
    pub host: Option<String>,
    /// The statuses that pass; 200 to 299 unless given.
    #[serde(default)]
    #[schemars(inner(range(min = 100, max = 599)))]
    pub expected_statuses: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct TcpCheck {}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OutlierDetection {
    /// How many 5xx answers or connection failures in a row eject an endpoint.
    #[schemars(range(min = 1))]
    pub consecutive_errors: u32,
    /// How often ejected endpoints are considered for return.
    pub interval: Duration,
    /// How long the first ejection lasts; repeated ones last longer.
    pub base_ejection_time: Duration,
    /// The largest share of endpoints that is out at once.
    #[schemars(range(max = 100))]
    pub max_ejection_percent: u32,
}

impl Default for OutlierDetection {
    fn default() -> Self {
        let (interval, base_ejection_time) = (Duration::seconds(10), Duration::seconds(30));
        Self { consecutive_errors: 5, interval, base_ejection_time, max_ejection_percent: 50 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.by) == (self.type == 'ConsistentHash')", "by goes with ConsistentHash, and with nothing else"))]
pub struct LoadBalancer {
    /// The algorithm.
    pub r#type: LoadBalancerType,
    /// What `ConsistentHash` keeps on one endpoint.
    pub by: Option<HashKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum LoadBalancerType {
    RoundRobin,
    LeastRequest,
    Random,
    ConsistentHash,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.name) == (self.type != 'ClientAddress')", "Header and Cookie need a name, and ClientAddress takes none"))]
#[schemars(transform = rule("!has(self.ttl) || self.type == 'Cookie'", "ttl is for a Cookie"))]
pub struct HashKey {
    /// Where the value is.
    pub r#type: HashKeyType,
    /// The header's or the cookie's name.
    pub name: Option<String>,
    /// Give a client without the cookie one that lasts this long; `0s` makes it a session cookie.
    pub ttl: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum HashKeyType {
    Header,
    Cookie,
    ClientAddress,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CircuitBreaker {
    /// Open connections; no bound unless given.
    pub max_connections: Option<u32>,
    /// Requests that wait for a connection; no bound unless given.
    pub max_pending_requests: Option<u32>,
    /// Requests in flight; no bound unless given.
    pub max_requests: Option<u32>,
    /// Retries in flight; 1024 unless given.
    pub max_retries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Connection {
    /// How long connecting may take, TLS included.
    pub connect_timeout: Duration,
    /// Closes a connection that has had no request for this long; 1h unless given.
    pub idle_timeout: Option<Duration>,
    /// Finds dead peers, by TCP keepalive and on HTTP/2 also by PING.
    pub keepalive: Option<Keepalive>,
}

impl Default for Connection {
    fn default() -> Self {
        Self { connect_timeout: Duration::seconds(5), idle_timeout: None, keepalive: None }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keepalive {
    /// The time between probes. gRPC servers refuse PINGs more often than every 5m, unless configured otherwise.
    pub interval: Duration,
    /// How long an answer may take.
    pub timeout: Duration,
}

impl Default for Keepalive {
    fn default() -> Self {
        Self { interval: Duration::seconds(300), timeout: Duration::seconds(20) }
    }
}
