//! The model as Envoy's protobuf: one file for each resource type. Features add to what is built here.
//!
//! Equal input gives equal bytes, and every Envoy from 1.40 on accepts them. Text that a user wrote stays text wherever
//! Envoy would read it as a format or a pattern.

pub mod action;
pub mod cel;
pub mod chain;
mod closed;
mod cluster;
mod cors;
pub mod decision;
pub mod edge;
mod endpoint;
pub mod evidence;
pub mod filters;
pub mod headers;
mod http;
mod json;
mod listener;
pub mod local_reply;
pub mod matcher;
pub mod proto;
mod quic;
pub mod rbac;
pub mod retry;
mod route;
mod route_out;
pub mod session;
pub mod shards;
mod stricter;
mod table;
mod tls;
mod upgrade;
mod virtual_host;

pub use cluster::{ClusterOut, cluster};
pub use cors::{has_cors, origin, preflight_for};
pub use edge::{ERROR_PAGE_HEADER, ID_TOKEN_HEADER};
pub use endpoint::assignment;
pub use json::{check_json, json, static_bootstrap};
pub use listener::{ListenerOut, listener};
pub use quic::quic_listener;
pub use route::{finish, refusing_lookalikes, route};
pub use route_out::{Earlier, RouteOut, as_it_is, configured};
pub use table::{misdirected, route_table, virtual_host};
pub use tls::{plaintext, sds, secret, transport};
