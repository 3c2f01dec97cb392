//! What follows from a policy that is deleted, or whose target is: the routes that stay closed, and what to tell.

use std::sync::Arc;

use super::{Resolver, listener::Listener};
use crate::api::{HOLD_SECONDS, Key, Kind, Object, Problem, Quarantined, Report};

/// How many names on each side of a lost one are compared with it, so that many lost targets cost no square.
const NEIGHBOURS: usize = 500;

pub fn is_quarantined(db: &Resolver, route: &Key, listener: &Listener) -> bool {
    quarantine(db, route).is_some_and(|own| own.parents.contains(&listener.owner))
}

pub fn quarantine(db: &Resolver, route: &Key) -> Option<Arc<Quarantined>> {
    if db.in_cluster() { None } else { db.quarantined.get(route) }
}

/// All that there is to say of a policy that is deleted and still holds.
pub fn held(db: &Resolver, object: &Object) -> Option<Report> {
    object.targets().first()?;
    db.held.get(object.key())?;
    let message = format!("the policy is deleted, and holds for {HOLD_SECONDS} more seconds");
    let problem = Problem::new("Deleted", "", message, "write it again to keep it").warning();
    Some(Report { problems: vec![problem], ..Report::default() })
}

/// Why a route is closed, and for the sake of which policy.
pub fn why_quarantined(db: &Resolver, route: &Key) -> Option<(Problem, Key)> {
    let policy = quarantine(db, route)?.policy.clone();
    let message = format!("{policy} has lost its target and may be meant for this route, which is closed meanwhile");
    Some((Problem::new("PolicyTargetNotFound", "", message, "correct that policy's targetRefs, or delete it"), policy))
}

/// Tells a route why it is closed, and a policy which target it may have meant.
pub fn explain(db: &Resolver, object: &Object, problems: &mut Vec<Problem>) {
    if let Object::Route(route) = object {
        problems.extend(why_quarantined(db, &route.key).map(|(problem, _)| problem));
    }
    for (index, target) in object.targets().iter().enumerate() {
        let at = format!("/spec/targetRefs/{index}");
        if let Some(problem) = problems.iter_mut().find(|problem| problem.missing && *problem.pointer == at)
            && let Some(hint) = target.key(&object.key().name).and_then(|target| nearest(db, &target))
        {
            problem.remedy = format!("{hint}; {}", problem.remedy).into();
        }
    }
}

/// Whether [`nearest`] may offer objects of this kind. In a cluster it offers none, since they may be another tenant's.
pub fn is_offered(db: &Resolver, kind: Kind) -> bool {
    !db.in_cluster() && (matches!(kind, Kind::Gateway | Kind::ListenerSet) || kind.is_route())
}

fn nearest(db: &Resolver, Key { kind, name }: &Key) -> Option<String> {
    if !is_offered(db, *kind) {
        return None;
    }
    if let Some(namespace) = db.namesakes.keys(&(*kind, name.name.clone())).first() {
        return Some(format!("there is one of that name in the namespace {namespace}, where its policy must be too"));
    }
    let names = db.neighbours.keys(&(*kind, name.namespace.clone()));
    let place = names.partition_point(|other| *other < name.name);
    let around = names.iter().skip(place.saturating_sub(NEIGHBOURS)).take(2 * NEIGHBOURS);
    let nearest = around.min_by_key(|other| strsim::osa_distance(&name.name, other))?;
    Some(format!("the nearest name is `{nearest}`"))
}
