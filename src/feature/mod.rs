//! Each field of each of our policies, as one module: its schema, its checks, its bytes for Envoy and its words.
//!
//! A new field is a type that implements [`Feature`], and a row of [`TABLE`].

mod access_log;
mod address;
mod api_key;
mod authorization;
mod backend_tls;
mod bandwidth;
mod basic;
mod circuit_breaker;
mod client_address;
mod client_authorities;
mod client_certificate;
mod compression;
mod connection;
mod cors;
mod credential;
mod csrf;
mod direct_response;
mod encode;
mod error_pages;
mod extension;
mod external;
mod failover;
mod fault;
mod field;
mod forwarded_headers;
mod grpc_web;
mod guard;
mod header_case;
mod headers;
mod health_check;
mod health_path;
mod hsts;
mod http2;
mod http3;
mod issuer;
mod jwt;
mod kind;
mod limit;
mod limits;
mod listener_timeouts;
mod load_balancer;
mod local_rate_limit;
mod max_request_bytes;
mod oidc;
mod outlier_detection;
mod path;
mod path_rewrite;
mod proxy_protocol;
mod rate_limit;
mod request_id;
mod resolve;
mod retry;
mod retry_budget;
mod send_to;
mod sharded_routes;
mod slow_start;
mod sources;
mod stats;
mod switch;
mod timeouts;
mod tls;
mod tracing;
mod transcoding;
mod upgrades;

pub use address::Address;
pub use authorization::Authorization;
pub use backend_tls::BackendTls;
pub use client_address::ClientAddress;
pub use client_authorities::ClientAuthorities;
pub use encode::{
    Differences, action, cluster, differences, discovered_filters, listener, quic_listener, route_settings,
};
pub use external::ExternalAuth;
pub use failover::Failover;
pub use field::{BACKEND_TLS, Field, describe, fields_of};
pub use grpc_web::GrpcWeb;
pub use guard::{Guard, Objection, Place};
pub use health_path::HealthPath;
pub use http3::Http3;
pub use issuer::{distil, is_sound};
pub use jwt::keys::has_shared_key;
pub use kind::{crds, is_strict};
pub use listener_timeouts::ListenerTimeouts;
pub use load_balancer::LoadBalancer;
pub use path::{EscapedSlashes, PathHandling};
pub use path_rewrite::{RegexRedirect, RegexRewrite};
pub use resolve::{Objects, Resolve};
use schemars::JsonSchema;
pub use send_to::SendTo;
use serde::de::DeserializeOwned;
pub use sharded_routes::ShardedRoutes;
pub use transcoding::Transcoding;

use self::{
    field::{Row, field},
    kind::PolicyKind,
};
use crate::{
    api::Problem,
    envoy::{
        self,
        filters::{self, Slot},
    },
    model::{Action, Retry, Timeouts},
    snapshot::Part,
};

/// Every field, and the HTTP filters that no one field owns. The order is that of the filters: preflights are answered
/// before authentication, and only what has passed it counts against a limit.
static TABLE: &[Row] = &[
    field::<compression::Compression>(),
    field::<error_pages::ErrorPages>(),
    Row::Filter(filters::CORS),
    field::<cors::Cors>(),
    field::<Transcoding>(),
    field::<GrpcWeb>(),
    field::<csrf::Csrf>(),
    field::<client_certificate::ClientCertificate>(),
    field::<oidc::Oidc>(),
    field::<jwt::Jwt>(),
    Row::Filter(filters::IDENTITY),
    field::<api_key::ApiKey>(),
    field::<basic::Basic>(),
    field::<Authorization>(),
    Row::Filter(filters::AUTHORIZATION),
    field::<external::External>(),
    field::<local_rate_limit::LocalRateLimit>(),
    field::<rate_limit::RateLimit>(),
    field::<bandwidth::Bandwidth>(),
    field::<max_request_bytes::MaxRequestBytes>(),
    field::<extension::Filters>(),
    field::<extension::Script>(),
    field::<extension::Processor>(),
    Row::Filter(filters::LAST),
    field::<fault::Fault>(),
    field::<credential::Credential>(),
    field::<direct_response::DirectResponse>(),
    field::<RegexRedirect>(),
    field::<RegexRewrite>(),
    field::<headers::Headers>(),
    field::<forwarded_headers::ForwardedHeaders>(),
    field::<hsts::Hsts>(),
    field::<upgrades::Upgrades>(),
    field::<stats::Stats>(),
    field::<Retry>(),
    field::<Timeouts>(),
    Row::Filter(envoy::session::FILTER),
    Row::Filter(envoy::edge::DEFAULT_PORT),
    Row::Filter(envoy::retry::FILTER),
    Row::Filter(filters::ROUTER),
    // BackendPolicy
    field::<health_check::HealthCheck>(),
    field::<outlier_detection::OutlierDetection>(),
    field::<LoadBalancer>(),
    field::<slow_start::SlowStart>(),
    field::<Failover>(),
    field::<SendTo>(),
    field::<circuit_breaker::CircuitBreaker>(),
    field::<retry_budget::RetryBudget>(),
    field::<connection::Connection>(),
    field::<BackendTls>(),
    field::<proxy_protocol::ProxyProtocol>(),
    field::<http2::ToBackends>(),
    field::<header_case::OfBackends>(),
    // ListenerPolicy
    field::<access_log::AccessLog>(),
    field::<tls::Tls>(),
    field::<ClientAuthorities>(),
    field::<ClientAddress>(),
    field::<PathHandling>(),
    field::<listener_timeouts::ListenerTimeouts>(),
    field::<tracing::Tracing>(),
    field::<Address>(),
    field::<limits::Limits>(),
    field::<http2::FromClients>(),
    field::<Http3>(),
    field::<header_case::OfClients>(),
    field::<request_id::RequestId>(),
    field::<HealthPath>(),
    field::<ShardedRoutes>(),
];

/// The value of one top-level field of a policy, with every reference followed and every text checked.
trait Feature: PartialEq + Send + Sync + Sized + 'static {
    type Policy: PolicyKind;
    /// The field as it is written. Its doc comments are its schema's descriptions, and so the reference's.
    type Spec: JsonSchema + DeserializeOwned;
    const FIELD: &str;
    const MERGE: Merge = Merge::Replace;
    const ON_INVALID: OnInvalid = Self::Policy::ON_INVALID;
    /// Whether `mode: Disabled` lets a narrower policy take it away. Its spec must then be an object.
    const SWITCHES_OFF: bool = matches!(Self::ON_INVALID, OnInvalid::Close);
    /// Its places in every listener's list of HTTP filters.
    const FILTERS: &[Slot] = &[];

    /// `at` is the field's pointer, for problems.
    fn resolve(spec: Self::Spec, cx: &mut Resolve, at: &str) -> Result<Self, Problem>;

    /// What comes from a Secret must not go here, but in a [shared](Self::share) part or over SDS.
    fn encode(&self, out: &mut <Self::Policy as PolicyKind>::Out);

    /// A line for `explain`, `diff` and the page. It holds no secret.
    fn describe(&self) -> String;

    /// Whether going from this to `new` lets through what this holds back.
    fn weakens(&self, new: Option<&Self>) -> bool;

    /// What is encoded where no policy sets the field.
    fn unset() -> Option<Self> {
        None
    }

    /// Its parts of the filters that come over ECDS, by the filter's name. A Gateway holds each part once, however many
    /// routes use it.
    fn share(&self) -> Vec<(&'static str, Part)> {
        Vec::new()
    }

    /// For a field that closes its targets when it is invalid: what it asks, as far as its spec alone tells.
    fn guard(_: &Self::Spec) -> Guard {
        Guard::default()
    }

    /// What a rule does under it, in place of its own action.
    fn action(&self, _own: &Action) -> Option<Action> {
        None
    }

    /// Why it does not do on one rule what it says.
    fn object(&self, _: &Place) -> Option<Objection> {
        None
    }
}

/// How the field of one policy meets that of another above the same place.
#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    /// The most specific applies, unless a broader one is locked.
    Replace,
    /// The same. It says who the client is, so a lock that trusts identities locks it too, set or not.
    Identity,
    /// The most specific applies, in addition to all that are locked.
    AddUnderLock,
    /// All apply.
    Add,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnInvalid {
    /// The policy's other fields apply without it.
    Skip,
    /// The policy's targets answer 500.
    Close,
}

/// Items between commas, for [`Feature::describe`].
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

/// What a feature's module has in scope.
mod prelude {
    pub(super) use schemars::JsonSchema;
    pub(super) use serde::Deserialize;

    pub(super) use super::{Feature, Resolve, kind::*, list};
    pub(super) use crate::{
        api::{Duration, Problem, text},
        envoy::{ClusterOut, ListenerOut, RouteOut, filters::Slot, proto::*},
    };
}

/// The field whose credentials pass in place of this one's. Under a lock, only a locked policy may set that.
pub fn alternative(field: &str) -> Option<&'static str> {
    match field {
        jwt::Jwt::FIELD => Some(oidc::Oidc::FIELD),
        oidc::Oidc::FIELD => Some(jwt::Jwt::FIELD),
        _ => None,
    }
}
