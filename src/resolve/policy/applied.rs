//! The decisions about policies with their reasons, for people who ask why.

use super::precedence::{Level, decide, on_object};
use crate::{
    api::{Key, Kind},
    model::Setting,
    resolve::Resolver,
};

/// What one field of one policy comes to in one place.
pub struct Applied {
    pub policy: Key,
    pub field: &'static str,
    pub effect: Effect,
}

pub enum Effect {
    InForce {
        /// None where it switches the field off.
        setting: Option<Setting>,
        locked: bool,
    },
    /// By this locked policy.
    Overruled(Key),
    /// The policy cannot be applied, and the rule fails its requests.
    Closes,
}

pub fn applied_on_backend(db: &Resolver, backend: &Key, port: Option<&str>) -> Vec<Applied> {
    let kinds = [Kind::BackendPolicy, Kind::BackendTlsPolicy];
    kinds.into_iter().flat_map(|kind| applied(&on_object(db, kind, backend, port.as_slice()))).collect()
}

pub fn applied(levels: &[Level]) -> Vec<Applied> {
    let decision = decide(levels);
    let chosen = decision.chosen.iter().map(|&(policy, own)| {
        let in_force = Effect::InForce { setting: own.setting.clone(), locked: policy.locked };
        (policy, own, if policy.broken { Effect::Closes } else { in_force })
    });
    let overruled =
        decision.overruled.iter().map(|&((policy, own), by)| (policy, own, Effect::Overruled(by.key.clone())));
    let all = chosen.chain(overruled);
    all.map(|(policy, own, effect)| Applied { policy: policy.key.clone(), field: own.field.name, effect }).collect()
}
