//! Runs the `chancery` binary, a real Envoy and sample backends, as a user would.
//!
//! A test starts with a [`Site`], which owns a loopback address and a folder, so every test may use the same ports.
//! Whatever a site starts ends when its handle is dropped, and a failing test prints the processes' logs. The helpers
//! panic where a test could only give up; those that a test may want to retry return a `Result` for [`eventually`].
//!
//! ```no_run
//! use e2e::{Site, manifest::*};
//!
//! # async fn test() {
//! let site = Site::new();
//! let (blue, green) = (site.backend("blue").http(), site.backend("green").http());
//! site.apply("base", [gateway(), backend("blue", [&blue]), backend("green", [&green])]);
//! site.apply("route", [route("app", "/", "blue")]);
//! let (_chancery, _envoy) = site.start().await;
//!
//! let reply = site.http().get("/cart").header("x-user", "ada").await;
//! assert_eq!(reply.backend(), Some("blue"));
//! assert_eq!(reply.seen().header("x-user"), Some("ada"));
//!
//! site.apply("route", [route("app", "/", "green")]);
//! site.http().get("/cart").until_backend("green").await;
//! # }
//! ```

mod backend;
mod browser;
mod chancery;
mod client;
mod envoy;
pub mod example;
pub mod grpc;
pub mod guide;
mod ingress;
pub mod jwt;
mod load;
pub mod manifest;
mod pki;
mod process;
mod relay;
mod site;
mod wait;
pub mod xds;

pub use backend::{Backend, BackendBuilder, Seen};
pub use browser::Browser;
pub use chancery::{Chancery, Output, Serve, chancery_bin, run};
pub use client::{Client, Connection, Reply, Request, Stream, assert_outcomes};
pub use envoy::{Envoy, EnvoyBuilder, envoy_bin, validate};
pub use ingress::{ingress, ingress_class};
pub use load::{Load, Report};
pub use pki::{Ca, Certificate, crypto};
pub use process::Process;
pub use relay::Relay;
pub use site::{Site, repository};
pub use wait::{PATIENCE, eventually};
