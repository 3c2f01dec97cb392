//! Policies of every kind, in one shape: targets, and top-level fields that each compete on their own.
//!
//! What a field means is its feature's concern. This module decides which fields are in force where.

mod applied;
mod backend;
mod gateways;
mod identity;
mod listener;
mod objects;
mod precedence;
mod rule;
mod stream;
mod target;

pub use applied::{Applied, Effect, applied_on_backend};
pub use backend::{backend_secrets, backend_settings, backend_tls};
pub use gateways::{OnGateways, gateways_with, on_gateways};
pub use identity::{vouched, vouches};
pub use listener::PortPolicies;
pub use precedence::{Attached, attachments, rival};
pub use rule::applied_on_rule;
pub use rule::{Stacks, has_own_guard, is_guarded, on_rule};
pub use stream::admitted;
pub use target::Target;

use super::Resolver;
use crate::{
    api::{self, Age, Key, Kind, Manifest, Object, Problem, Severity, reference::TargetRef},
    feature::{self, Field, Guard, Merge, OnInvalid, Resolve},
    model::{Remote, Setting, Strictness},
};

#[derive(PartialEq)]
pub struct Policy {
    pub key: Key,
    pub age: Age,
    pub targets: Vec<Target>,
    /// The valid ones, and those that close the targets for being invalid.
    pub fields: Vec<PolicyField>,
    pub locked: bool,
    pub problems: Vec<Problem>,
    /// It has problems, and none of it applies.
    pub broken: bool,
    /// Whether its targets are closed where it cannot be applied.
    pub is_guard: bool,
    /// The Services and Backends that its fields name.
    pub backends: Vec<Key>,
    /// The documents that its fields want, whether or not they have come.
    pub remotes: Vec<Remote>,
}

#[derive(PartialEq)]
pub struct PolicyField {
    pub field: &'static Field,
    pub guard: Guard,
    /// None where it is switched off, or invalid.
    pub setting: Option<Setting>,
}

pub fn for_backends(db: &Resolver, object: &Object) -> Option<Policy> {
    match object {
        Object::Policy(own) if own.key.kind == Kind::BackendPolicy => Some(resolve(db, own)),
        Object::BackendTlsPolicy(own) => Some(backend::resolve_tls(db, own)),
        _ => None,
    }
}

pub fn for_traffic(db: &Resolver, object: &Object) -> Option<Policy> {
    match object {
        Object::Policy(own) if own.key.kind != Kind::BackendPolicy => Some(resolve(db, own)),
        _ => None,
    }
}

fn resolve(db: &Resolver, manifest: &Manifest<api::Policy>) -> Policy {
    let (spec, kind) = (&manifest.spec, manifest.key.kind);
    let mut policy = Policy { locked: spec.locked, ..Policy::new(db, manifest, &spec.target_refs) };
    let mut cx = Resolve::new(&manifest.key, db);
    for field in feature::fields_of(kind) {
        let Some(written) = spec.fields.get(field.name).filter(|written| !written.is_null()) else { continue };
        let closes = field.on_invalid == OnInvalid::Close;
        let (guard, setting) = (field.read)(written, &mut cx);
        policy.is_guard |= closes && (setting.is_err() || guard.strictness > Strictness::Off);
        policy.broken |= closes && setting.is_err();
        if closes || setting.is_ok() {
            policy.fields.push(PolicyField { field, guard, setting: setting.clone().ok().flatten() });
        }
        cx.problems.extend(setting.err());
    }
    policy.problems.append(&mut cx.problems);
    (policy.backends, policy.remotes) = (cx.backends, cx.remotes);
    if feature::is_strict(kind) {
        policy.is_guard = true;
        policy.problems.extend(unguarding(manifest, &policy));
        policy.broken = policy.problems.iter().any(|problem| problem.severity == Severity::Error);
    }
    policy.broken |= policy.fields.is_empty() && !policy.problems.is_empty();
    policy
}

/// Why a policy that is there to guard would not, although none of its fields is invalid.
fn unguarding(manifest: &Manifest<api::Policy>, policy: &Policy) -> Option<Problem> {
    let known: Vec<&str> = feature::fields_of(manifest.key.kind).map(|field| field.name).collect();
    if let Some(unknown) = manifest.spec.fields.keys().find(|name| !known.contains(&name.as_str())) {
        return Some(Problem::unreadable(&format!("unknown field `{unknown}`")));
    }
    let remedy = format!("give it one of {}", known.join(", "));
    (policy.fields.is_empty() && policy.problems.is_empty())
        .then(|| Problem::invalid("/spec", "the policy would protect nothing", remedy))
}

impl Policy {
    fn new<S>(db: &Resolver, manifest: &Manifest<S>, references: &[TargetRef]) -> Self {
        let problems = Vec::from_iter(manifest.unreadable.as_deref().map(Problem::unreadable));
        Self {
            key: manifest.key.clone(),
            age: manifest.age(),
            targets: target::targets(db, &manifest.key, references),
            fields: Vec::new(),
            locked: false,
            broken: !problems.is_empty(),
            is_guard: false,
            problems,
            backends: Vec::new(),
            remotes: Vec::new(),
        }
    }

    pub fn sets(&self, field: &Field) -> bool {
        self.fields.iter().any(|own| own.field == field)
    }

    /// Whether no other policy may replace the field.
    fn locks(&self, field: &Field) -> bool {
        // Whoever may choose the keys may also make up the claims and clients that a lock trusts.
        let rests_on_identity = |own: &PolicyField| own.field.merge == Merge::Identity || own.guard.trusts_identity;
        self.locked && (self.sets(field) || field.merge == Merge::Identity && self.fields.iter().any(rests_on_identity))
    }

    /// Its fields that close their targets when they are invalid, each with how much it asks.
    pub fn guards(&self) -> impl Iterator<Item = (&'static str, Strictness)> {
        self.fields.iter().filter_map(PolicyField::as_guard)
    }

    /// Whether its targets answer 500.
    pub fn closes(&self) -> bool {
        self.is_guard && self.broken
    }
}

impl PolicyField {
    fn as_guard(&self) -> Option<(&'static str, Strictness)> {
        (self.field.on_invalid == OnInvalid::Close).then_some((self.field.name, self.guard.strictness))
    }
}
