//! The status of a route of any kind.

use super::{Note, Writer, tell};
use crate::{
    api::{Manifest, ParentStatus, Problem, Status, route::Route},
    resolve::Resolver,
};

pub fn status(db: &Resolver, route: &Manifest<Route>, writer: &mut Writer) -> Option<Status> {
    let (attachments, rules) = (db.attachments.get(&route.key)?, db.rules.get(&route.key)?);
    let invalid = || rules.invalid.iter().map(|(_, problem)| problem);
    let refusals = attachments.parents.iter().filter_map(|(_, refusal)| refusal.as_ref());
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
        writer.condition("PartiallyInvalid", true, "UnsupportedValue", message)
    });
    let parent = |(index, refusal): &(usize, Option<Problem>)| {
        let accepted = match refusal {
            None if !rules.accepted => writer.check("Accepted", invalid()),
            refusal => writer.check("Accepted", refusal),
        };
        let mut conditions = vec![accepted, resolved.clone()];
        if refusal.is_none() {
            conditions.extend(partially_invalid.clone().into_iter().chain(writer.rejected()));
        }
        let (parent_ref, controller_name) =
            (route.spec.parent_refs[*index].clone(), db.settings.controller_name.clone());
        ParentStatus { parent_ref, controller_name, conditions }
    };
    let parents: Vec<ParentStatus> = attachments.parents.iter().map(parent).collect();
    (!parents.is_empty()).then_some(Status::Route { parents })
}
