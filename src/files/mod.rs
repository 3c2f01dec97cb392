//! Manifests from files, read as an API server would read them and watched for changes.
//!
//! The files are one unit: while any holds what an API server would refuse, none of their changes is passed on.

mod catalog;
mod diagnostic;
mod document;
mod ingress;
mod outline;
mod rules;
mod schema;
mod set;
mod source;
mod tree;
mod violation;
mod watch;
mod yaml;

pub use diagnostic::Diagnostic;
pub use ingress::Ingresses;
pub use set::{Definition, View};
pub use source::Files;
pub use watch::{Handle, Watcher};
