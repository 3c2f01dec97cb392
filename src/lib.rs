//! An xDS control plane for Envoy. Its interface is the `chancery` command; `docs/architecture.md` maps the modules.

mod ads;
mod cli;
mod cluster;
mod debug;
mod envoy;
mod files;
mod snapshot;

pub use cli::run;
