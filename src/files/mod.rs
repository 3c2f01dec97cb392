//! Manifests from files, read as an API server would read them and watched for changes.
//!
//! The files are one unit: while any holds what an API server would refuse, none of their changes is passed on.

mod catalog;
mod diagnostic;
mod document;
mod guards;
mod outline;
mod poll;
mod quarantine;
mod raw;
mod redact;
mod rules;
mod schema;
mod set;
mod source;
mod state;
mod tree;
mod violation;
mod watch;
mod wording;
mod yaml;

pub use diagnostic::Diagnostic;
pub use quarantine::Quarantine;
pub use set::{Definition, View};
pub use source::Files;
pub use state::StateFile;
pub use watch::{Handle, Watcher};
