//! The status of a policy of any kind: one ancestor for each Gateway that it bears on.

use std::collections::BTreeMap;

use super::{Note, Writer, tell};
use crate::{
    api::{
        AncestorStatus, Condition, Key, Kind, Manifest, Problem, Status, reason,
        reference::{ParentRef, TargetRef},
        rollout::RolloutPolicy,
    },
    feature::{self, Objection},
    resolve::{
        Resolver,
        policy::{Policy, PolicyField, Target, gateways_with, rival},
        reference::not_found,
    },
};

/// The bound of Gateway API's schema.
const MAX_ANCESTORS: usize = 16;

pub fn status(db: &Resolver, key: &Key, writer: &mut Writer) -> Option<Status> {
    let policy = match key.kind {
        Kind::BackendPolicy | Kind::BackendTlsPolicy => db.backend_policies.get(key)?,
        kind => feature::fields_of(kind).next().and_then(|_| db.policies.get(key))?,
    };
    let faults = policy.targets.iter().filter_map(|target| Some(&target.fault.as_ref()?.1));
    policy.problems.iter().chain(faults).for_each(|problem| writer.note(problem));

    let named_by = db.extension_refs.keys(key).into_iter();
    let mut ancestors: BTreeMap<Key, Vec<&Target>> =
        named_by.map(|gateway| (Kind::Gateway.key(&gateway), Vec::new())).collect();
    for target in &policy.targets {
        let gateways: Vec<Key> =
            gateways_with(db, &target.key).iter().map(|gateway| Kind::Gateway.key(gateway)).collect();
        // A target that no Gateway uses stands for itself, unless the policy may be another controller's concern.
        let itself = (gateways.is_empty() && key.kind != Kind::BackendTlsPolicy).then(|| target.key.clone());
        gateways.into_iter().chain(itself).for_each(|ancestor| ancestors.entry(ancestor).or_default().push(target));
    }
    if ancestors.is_empty() && key.kind == Kind::AuthPolicy {
        let remedy = "give it targetRefs, or name it in a rule's ExtensionRef filter";
        writer.note(&Problem::invalid("/spec", "the policy protects nothing yet", remedy).warning().missing());
    }
    let notes = db.notes.keys(key);
    let mut ancestors: Vec<AncestorStatus> = (ancestors.iter())
        .map(|(ancestor, targets)| AncestorStatus {
            ancestor_ref: ParentRef::to(ancestor),
            controller_name: db.settings.controller_name.clone(),
            conditions: conditions(db, &policy, targets, overruled(&notes, ancestor), writer),
        })
        .collect();
    ancestors.truncate(MAX_ANCESTORS);
    (!ancestors.is_empty()).then_some(Status::Policy { ancestors })
}

pub fn of_rollouts(db: &Resolver, policy: &Manifest<RolloutPolicy>, writer: &mut Writer) -> Status {
    let fault = |(index, target): (usize, &TargetRef)| {
        let (gateway, at) = (policy.name().refer(None, &target.name), format!("/spec/targetRefs/{index}"));
        match db.rollout_policy(&gateway) {
            None => Some(not_found(&Kind::Gateway.key(&gateway), &at).because(reason::TARGET_NOT_FOUND)),
            Some(winner) => (winner.key != policy.key).then(|| {
                let message = format!("{} has the same target, and is older or sorts first", winner.key);
                Problem::new("Conflicted", &at, message, "remove one of them").warning()
            }),
        }
    };
    let faults: Vec<_> = policy.spec.target_refs.iter().enumerate().filter_map(fault).collect();
    Status::Plain { conditions: vec![writer.check("Accepted", &faults)] }
}

fn conditions(
    db: &Resolver,
    policy: &Policy,
    targets: &[&Target],
    overruled: Vec<Problem>,
    writer: &mut Writer,
) -> Vec<Condition> {
    let (unresolved, faults): (Vec<&Problem>, Vec<&Problem>) = (
        policy.problems.iter().filter(|problem| problem.is_reference()).collect(),
        targets.iter().filter_map(|target| Some(&target.fault.as_ref()?.1)).collect(),
    );
    let contests: Vec<Option<Problem>> = targets.iter().flat_map(|target| contests(db, policy, target)).collect();
    let conflicts: Vec<&Problem> = contests.iter().flatten().collect();
    let mut extra = Vec::new();
    let accepted = if policy.broken {
        let lacks_authorities = policy.key.kind == Kind::BackendTlsPolicy && unresolved.len() == policy.problems.len();
        writer.condition(
            "Accepted",
            false,
            if lacks_authorities { "NoValidCACertificate" } else { "Invalid" },
            tell(&policy.problems),
        )
    } else if !faults.is_empty() {
        writer.check("Accepted", faults)
    } else if !conflicts.is_empty() && conflicts.len() == contests.len() {
        writer.check("Accepted", conflicts)
    } else {
        if policy.problems.iter().any(|problem| problem.reason != reason::UNAVAILABLE) {
            extra.push(writer.condition("PartiallyInvalid", true, "Invalid", tell(&policy.problems)));
        }
        let overridden = writer.check("Overridden", conflicts.into_iter().chain(&overruled));
        extra.extend((overridden.status == "False").then_some(Condition { status: "True", ..overridden }));
        writer.check("Accepted", None)
    };
    [accepted, writer.check("ResolvedRefs", unresolved)].into_iter().chain(extra).chain(writer.rejected()).collect()
}

/// For each field, how the policy loses it to one of equal rank on this target.
fn contests(db: &Resolver, policy: &Policy, target: &Target) -> Vec<Option<Problem>> {
    let contest = |own: &PolicyField| {
        let (winner, field) = (rival(db, policy, target, own.field)?, own.field.name);
        let why = if winner.created == policy.age.created { "its name sorts first" } else { "it is older" };
        let winner = policy.key.kind.key(&winner.name);
        let message = format!("{winner} sets {field} on the same target, and wins since {why}");
        let at = format!("/spec/targetRefs/{}", target.index);
        Some(Problem::new("Conflicted", &at, message, "set it in only one of them").warning())
    };
    policy.fields.iter().map(contest).collect()
}

fn overruled(notes: &[Note], ancestor: &Key) -> Vec<Problem> {
    let problem = |note: &Note| match note {
        Note::Overruled { gateway, field, by } if Kind::Gateway.key(gateway) == *ancestor => {
            let (reason, message) = match by.kind {
                Kind::AuthPolicy | Kind::TrafficPolicy | Kind::ExtensionPolicy => {
                    ("Locked", format!("{by} is locked, and so {field} has no effect"))
                }
                _ => ("Conflicted", format!("{by} decides {field} for a port that listeners share")),
            };
            Some(
                Problem::new(reason, &format!("/spec/{}", field.replace('.', "/")), message, "remove the field")
                    .warning(),
            )
        }
        Note::Unmet { gateway, field, by } if Kind::Gateway.key(gateway) == *ancestor => {
            let message =
                format!("{by} is locked and demands no credentials, so the rules that need {field} are closed");
            Some(Problem::new("Locked", &format!("/spec/{field}"), message, "demand them in the locked policy"))
        }
        Note::Inapplicable { gateway, field, listener } if Kind::Gateway.key(gateway) == *ancestor => {
            let message = format!("the listener {listener} carries no requests, so {field} does not bind it");
            let remedy = "bind it by rules with only clientCIDRs, or target only the HTTP and HTTPS listeners";
            Some(Problem::new("NotHTTP", &format!("/spec/{}", field.replace('.', "/")), message, remedy).warning())
        }
        Note::Objects { gateway, field, objection } if Kind::Gateway.key(gateway) == *ancestor => {
            let at = format!("/spec/{field}");
            Some(match objection {
                Objection::Closes(why) => {
                    let remedy = "remove that cause, or keep the policy off the listeners and rules that have it";
                    Problem::new("Closed", &at, format!("{why}, so what needs {field} is closed"), remedy)
                }
                Objection::Warns { reason, message, remedy } => {
                    Problem::new(reason, &at, &**message, *remedy).warning()
                }
            })
        }
        _ => None,
    };
    notes.iter().filter_map(problem).collect()
}
