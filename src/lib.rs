//! An xDS control plane for Envoy. Its interface is the `chancery` command; `docs/architecture.md` maps the modules.

mod ads;
mod api;
mod bootstrap;
mod cli;
mod cluster;
mod convert;
mod debug;
mod diff;
mod engine;
mod envoy;
mod explain;
mod feature;
mod fetch;
mod files;
mod history;
mod ingress;
mod memo;
mod model;
mod resolve;
mod rollout;
mod snapshot;
mod translate;

pub use cli::run;
