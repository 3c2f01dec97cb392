//! The status of a route of any kind.

use super::{Note, Writer, redirect, tell};
use crate::{
    api::{Cause, Condition, Manifest, Outage, ParentStatus, Problem, Serving, Status, reason, route::Route},
    resolve::Resolver,
};

pub fn status(db: &Resolver, route: &Manifest<Route>, serving: &Serving, writer: &mut Writer) -> Option<Status> {
    let (attachments, rules) = (db.attachments.get(&route.key)?, db.rules.get(&route.key)?);
    let invalid = || rules.invalid.iter().map(|(_, problem)| problem);
    let refusals = attachments.parents.iter().filter_map(|(_, refusal)| refusal.as_deref());
    attachments.absent.iter().chain(refusals).chain(invalid()).for_each(|problem| writer.note(problem));
    let resolved = writer.check("ResolvedRefs", &rules.unresolved);
    for note in db.notes.keys(&route.key) {
        if let Note::Shadowed { rule, by } = note {
            let message = format!("{by} takes this traffic, since it is older or, failing that, its name sorts first");
            writer.note(
                &Problem::invalid(&format!("/spec/rules/{rule}"), message, "remove one, or make them differ").warning(),
            );
        }
    }
    let partially_invalid = (rules.accepted && !rules.invalid.is_empty()).then(|| {
        let positions: Vec<String> = rules.invalid.iter().map(|(index, _)| index.to_string()).collect();
        let message = format!("Dropped Rule {}: {}", positions.join(", "), tell(invalid()));
        writer.condition("PartiallyInvalid", true, reason::UNSUPPORTED_VALUE, message)
    });
    let parent = |(index, refusal): &(usize, Option<Box<Problem>>)| {
        let accepted = match refusal {
            None if !rules.accepted => writer.check("Accepted", invalid()),
            refusal => writer.check("Accepted", refusal.as_deref()),
        };
        let mut conditions = vec![accepted, resolved.clone()];
        if refusal.is_none() {
            conditions.extend(partially_invalid.clone().into_iter().chain(writer.rejected()));
            conditions.extend(outages(db, route, *index, serving, writer));
            let shadowed = redirect::shadowed(db, route, *index);
            conditions.extend(shadowed.map(|problem| writer.check("chancery.dev/RedirectsToHTTPS", [&problem])));
        }
        let (parent_ref, controller_name) =
            (route.spec.parent_refs[*index].clone(), db.settings.controller_name.clone());
        ParentStatus { parent_ref, controller_name, conditions }
    };
    let parents: Vec<ParentStatus> = attachments.parents.iter().map(parent).collect();
    (!parents.is_empty()).then_some(Status::Route { parents })
}

/// The outages on a parent that Gateway API's conditions are silent about. Pods that come and go write no status.
fn outages(
    db: &Resolver,
    route: &Manifest<Route>,
    index: usize,
    serving: &Serving,
    writer: &mut Writer,
) -> Option<Condition> {
    let gateway = || Some(db.parents.get(&route.spec.parent_refs[index].key(route.name())?)?.gateway.clone());
    let is_untold = |own: &&Outage| {
        matches!(own.cause, Cause::NoBackend | Cause::NoEndpoints | Cause::ClosedByPolicy)
            && (own.gateway.is_none() || own.gateway == gateway())
    };
    let untold: Vec<&Outage> = serving.outages.iter().filter(is_untold).collect();
    // A policy's fault is a problem of the policy, however many routes it closes.
    untold.iter().filter(|own| own.cause != Cause::ClosedByPolicy).for_each(|own| writer.note(&own.problem));
    let message = tell(untold.iter().map(|own| &own.problem));
    Some(writer.condition("chancery.dev/Serving", false, untold.first()?.problem.reason, message))
}
