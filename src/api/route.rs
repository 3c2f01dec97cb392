//! All five kinds of route, as one type: each kind's schema admits its own part of it.
//!
//! Lists are boxed slices, since there are many routes and most of their lists are empty.

use serde::{Deserialize, Serialize};

use super::{
    Duration,
    filter::Filter,
    reference::{BackendRef, ParentRef},
};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Route {
    pub parent_refs: Box<[ParentRef]>,
    pub hostnames: Box<[Box<str>]>,
    pub rules: Box<[Rule]>,
    pub use_default_gateways: Option<Box<str>>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub name: Option<Box<str>>,
    pub matches: Box<[Match]>,
    pub filters: Box<[Filter]>,
    pub backend_refs: Box<[WeightedBackendRef]>,
    pub timeouts: Timeouts,
    pub retry: Option<Box<Retry>>,
    pub session_persistence: Option<Box<SessionPersistence>>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Match {
    pub path: Option<PathMatch>,
    pub method: Option<MethodMatch>,
    pub headers: Box<[ValueMatch]>,
    pub query_params: Box<[ValueMatch]>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct PathMatch {
    pub r#type: Option<MatchType>,
    pub value: Option<Box<str>>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum MethodMatch {
    Http(Box<str>),
    Grpc { r#type: Option<MatchType>, service: Option<Box<str>>, method: Option<Box<str>> },
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct ValueMatch {
    pub r#type: Option<MatchType>,
    pub name: Box<str>,
    pub value: Box<str>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum MatchType {
    Exact,
    PathPrefix,
    RegularExpression,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct WeightedBackendRef {
    #[serde(flatten)]
    pub backend: BackendRef,
    pub weight: Option<u32>,
    #[serde(default)]
    pub filters: Box<[Filter]>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeouts {
    pub request: Option<Duration>,
    pub backend_request: Option<Duration>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Retry {
    pub attempts: Option<u64>,
    pub backoff: Option<Duration>,
    pub codes: Vec<u16>,
}

/// Up to v1.6, Gateway API has `sessionName` and `cookieConfig`, and up to v1.5 `idleTimeout`.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionPersistence {
    /// `Cookie` or `Header`.
    pub r#type: Option<Box<str>>,
    pub absolute_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub session_name: Option<String>,
    #[serde(alias = "cookieConfig")]
    pub cookie: SessionCarrier,
    pub header: SessionCarrier,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct SessionCarrier {
    pub name: Option<String>,
    pub path: Option<String>,
}
