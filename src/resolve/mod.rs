//! Gateway API's semantics: attachment, precedence, references, policies and status.

mod settings;

pub use settings::{Settings, Tenants};
