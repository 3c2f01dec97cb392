//! Which policy decides each field: a locked one, or else the most specific, and among equals the oldest.

use std::sync::Arc;

use super::{Policy, PolicyField, Target, target::Fault};
use crate::{
    api::{Age, Key, Kind, Name},
    feature::{self, ClientAddress, Field, Merge},
    model::{Origins, Settings},
    resolve::{Resolver, listener::Listener},
};

/// A policy on one of its targets.
#[derive(Clone, PartialEq)]
pub struct Attached {
    pub policy: Arc<Policy>,
    pub section: Option<Arc<str>>,
    /// It is a guard that cannot be applied here.
    pub closes: bool,
}

/// Policies of one kind that are equally specific, the oldest first.
pub type Level = Vec<Attached>;

/// By the policy's kind and its target, and then by its age and the section.
type Attachment = ((Kind, Key), (Age, Option<Arc<str>>), Attached);

pub fn attachments(policy: &Arc<Policy>) -> Vec<Attachment> {
    let settings = || policy.fields.iter().flat_map(|own| &own.setting);
    let attach = |target: &Target| {
        let (section, closes) = match target.fault {
            None => (target.section.clone(), policy.closes()),
            Some((Fault::NoSuchSection, _)) if policy.is_guard => (None, true),
            // It bears on no listener, but leaves in doubt who their clients are.
            Some((Fault::NoSuchSection, _)) if settings().any(|own| own.get::<ClientAddress>().is_some()) => {
                (target.section.clone(), true)
            }
            Some(_) => return None,
        };
        let attached = Attached { policy: policy.clone(), section: section.clone(), closes };
        Some(((policy.key.kind, target.key.clone()), (policy.age.clone(), section), attached))
    };
    let mut attachments: Vec<Attachment> = policy.targets.iter().filter_map(attach).collect();
    // Of two in one place, an index keeps the later.
    attachments.sort_by_key(|(.., attached)| attached.closes);
    attachments
}

/// Those on the whole object, and those on any of these sections.
pub fn on_object(db: &Resolver, kind: Kind, target: &Key, sections: &[&str]) -> [Level; 2] {
    let mut attached = db.attached_policies.values(&(kind, target.clone()));
    attached.retain(|own| own.section.as_deref().is_none_or(|section| sections.contains(&section)));
    let (whole, sections) = attached.into_iter().partition(|own| own.section.is_none());
    [whole, sections]
}

/// The levels above listeners of one parent, the broadest first.
pub fn on_listeners(db: &Resolver, kind: Kind, gateway: &Name, listeners: &[&Listener]) -> Vec<Level> {
    let Some(Listener { owner, .. }) = listeners.first() else { return Vec::new() };
    let names: Vec<&str> = listeners.iter().map(|listener| &*listener.name).collect();
    let inherited = (owner.kind == Kind::ListenerSet).then(|| on_object(db, kind, &Kind::Gateway.key(gateway), &[]));
    inherited.into_iter().flatten().chain(on_object(db, kind, owner, &names)).collect()
}

/// Those of a kind among the policies that a rule names.
pub fn named(db: &Resolver, kind: Kind, keys: &[Key]) -> Level {
    let policies = keys.iter().filter(|key| key.kind == kind).filter_map(|key| db.policies.get(key));
    policies.map(|policy| Attached { closes: policy.closes(), policy, section: None }).collect()
}

/// One field of one policy.
pub type Choice<'a> = (&'a Arc<Policy>, &'a PolicyField);

#[derive(Default)]
pub struct Decision<'a> {
    pub chosen: Vec<Choice<'a>>,
    /// Each with the locked policy that keeps it from applying.
    pub overruled: Vec<(Choice<'a>, &'a Policy)>,
}

/// `levels` has the broadest of each kind first.
pub fn decide(levels: &[Level]) -> Decision<'_> {
    let mut decision = Decision::default();
    let mut broader: Vec<&Policy> = Vec::new();
    for level in levels {
        for Attached { policy, .. } in level {
            for own @ PolicyField { field, .. } in &policy.fields {
                match standing(policy, field, level, &broader) {
                    Standing::Applies => {
                        let stays = |other: &Policy| {
                            (other.locks(field) || field.merge == Merge::Add) && other.key != policy.key
                        };
                        decision.chosen.retain(|(other, theirs)| theirs.field != *field || stays(other));
                        decision.chosen.push((policy, own));
                    }
                    Standing::Overruled(lock) => decision.overruled.push(((policy, own), lock)),
                    Standing::Outranked(_) | Standing::Repeated => {}
                }
            }
        }
        broader.extend(level.iter().map(|attached| &*attached.policy));
    }
    let locked: Vec<Choice> = decision.chosen.iter().copied().filter(|(policy, _)| policy.locked).collect();
    for (lock, PolicyField { field, .. }) in locked {
        let gets_round =
            |(other, own): &mut Choice| !other.locked && feature::alternative(field.name) == Some(own.field.name);
        decision.overruled.extend(decision.chosen.extract_if(.., gets_round).map(|choice| (choice, &**lock)));
    }
    decision
}

/// What becomes of one field of a policy, given its equals and the policies above them.
enum Standing<'a> {
    /// It replaces what is in force, except what is locked.
    Applies,
    /// This locked policy decides the field.
    Overruled(&'a Policy),
    /// This older policy of the same level decides the field.
    Outranked(&'a Policy),
    /// The same policy is in force already, on a broader target.
    Repeated,
}

fn standing<'a>(policy: &Policy, field: &Field, equals: &'a [Attached], broader: &[&'a Policy]) -> Standing<'a> {
    let rivals = || equals.iter().map(|attached| &*attached.policy).filter(|rival| rival.sets(field));
    let oldest_unlocked = || match rivals().find(|rival| !rival.locks(field)) {
        Some(oldest) if oldest.key != policy.key => Standing::Outranked(oldest),
        _ => Standing::Applies,
    };
    if field.merge == Merge::Add {
        return Standing::Applies;
    }
    if field.merge == Merge::AddUnderLock {
        return if policy.locks(field) { Standing::Applies } else { oldest_unlocked() };
    }
    if let Some(lock) = broader.iter().find(|other| other.locks(field)) {
        return if lock.key == policy.key { Standing::Repeated } else { Standing::Overruled(lock) };
    }
    match rivals().find(|rival| rival.locks(field)) {
        Some(lock) if lock.key == policy.key => Standing::Applies,
        Some(lock) => Standing::Overruled(lock),
        None => oldest_unlocked(),
    }
}

impl<'a> Decision<'a> {
    /// The overruled demands for credentials, where the lock makes none in their place. They close their rule.
    pub fn unmet(&self) -> Vec<(Choice<'a>, &'a Policy)> {
        let stands_in = |(policy, own): &Choice| {
            own.guard.demands_credentials && (own.field.merge == Merge::Identity || policy.locks(own.field))
        };
        if self.chosen.iter().any(stands_in) {
            return Vec::new();
        }
        self.overruled.iter().copied().filter(|((_, own), _)| own.guard.demands_credentials).collect()
    }

    pub fn settings(&self) -> Settings {
        self.chosen.iter().filter_map(|(_, own)| own.setting.clone()).collect()
    }

    pub fn origins(&self, origins: &mut Origins) {
        for (policy, _) in &self.chosen {
            let origin = policy.key.clone();
            if !origins.contains(&origin) {
                origins.push(origin);
            }
        }
    }
}

/// The older policy of the same level on this target that `policy` loses the field to.
pub fn rival(db: &Resolver, policy: &Policy, target: &Target, field: &Field) -> Option<Age> {
    let mut equals = db.attached_policies.values(&(policy.key.kind, target.key.clone()));
    equals.retain(|other| other.section == target.section && !other.policy.closes());
    match standing(policy, field, &equals, &[]) {
        Standing::Outranked(winner) => Some(winner.age.clone()),
        Standing::Applies | Standing::Overruled(_) | Standing::Repeated => None,
    }
}
