//! The reports of Ingresses and their classes. They tell of what lowering has made too, which has no report of its own.

use super::{Lowered, class, whole};
use crate::{
    api::{
        Cause, Key, Kind, LoadBalancerStatus, Manifest, Problem, Report, Severity, Status, ingress::Ingress, reason,
    },
    ingress,
    resolve::{Resolver, reference::not_found, serving, status},
};

pub fn of_class(db: &Resolver, key: &Key) -> Report {
    let Some(class) = db.ingress_classes.get(key) else { return Report::default() };
    let mut problems = class.lowered.as_ref().map_or_else(|problem| vec![problem.clone()], |own| own.problems.clone());
    problems.extend(class.made.iter().flat_map(|made| of_made(db, made)).filter(|own| own.severity == Severity::Error));
    Report { problems, ..Report::default() }
}

pub fn of_ingress(db: &Resolver, manifest: &Manifest<Ingress>) -> Report {
    let (key, whole) = (&manifest.key, whole(db, manifest));
    let Some(((class, attachments), rules)) =
        class::of(db, &manifest.spec).zip(db.attachments.get(key)).zip(db.rules.get(key))
    else {
        return Report { problems: Vec::from_iter(classless(db, manifest)), ..Report::default() };
    };
    let as_written = |problem: &Problem| Problem { pointer: whole.pointer(&problem.pointer), ..problem.clone() };
    let mut serving = serving::of_route(db, &whole.route);
    let mut problems = whole.problems.clone();
    problems.extend(whole.terms.iter().filter_map(|terms| terms.closed.as_deref().cloned()));
    problems.extend(attachments.absent.iter().cloned().chain(rules.unresolved.iter().map(as_written)));
    problems.extend(rules.invalid.iter().map(|(_, problem)| as_written(problem).because(reason::CLOSED)));
    problems.extend(whole.made.iter().flat_map(|made| of_made(db, made)));
    for outage in serving.iter_mut().flat_map(|serving| &mut serving.outages) {
        if outage.cause != Cause::Unattached {
            outage.problem = as_written(&outage.problem);
        }
        let is_told = problems.iter().any(|problem| problem.reason == reason::CLOSED);
        match outage.cause {
            Cause::NoEndpoints => problems.push(outage.problem.clone()),
            // An Ingress has no conditions, so this is its only word of a policy above it that is broken.
            Cause::ClosedByPolicy if !is_told => problems.push(outage.problem.clone().because(reason::CLOSED)),
            _ => {}
        }
    }
    let secured = ingress::hosts(&manifest.spec).into_iter().filter_map(|host| db.ingress_tls.get(&host)).flatten();
    for own in secured {
        problems
            .extend(own.problems.iter().filter(|(of, _)| of == manifest.name()).map(|(_, problem)| problem.clone()));
    }
    problems.extend(status::rejection(db, key));
    problems.sort_by(|one, other| (&one.pointer, &one.message).cmp(&(&other.pointer, &other.message)));
    problems.dedup();

    // Without an address, the status that another controller left is better than none.
    let gateway = class.lowered.as_ref().ok().filter(|_| !class.is_adopted).map(|own| &own.gateway);
    let addresses = gateway.and_then(|gateway| db.ready_addresses.get(gateway));
    let status = addresses.map(|addresses| Status::Ingress { load_balancer: LoadBalancerStatus::of(&addresses) });
    Report { status, problems, serving }
}

/// In a cluster it may be any controller's.
fn classless(db: &Resolver, manifest: &Manifest<Ingress>) -> Option<Problem> {
    let at = "/spec/ingressClassName";
    let problem = match class::key_of(db, &manifest.spec) {
        _ if db.in_cluster() => return None,
        Some(class) => db.objects.get(&class).is_none().then(|| not_found(&class, at))?,
        None => Problem::invalid(at, "it names no class, and none is the default", "name an IngressClass").missing(),
    };
    Some(problem.warning())
}

fn of_made(db: &Resolver, (pointer, object): &Lowered) -> Vec<Problem> {
    let is_closed = db.policies.get(object.key()).is_some_and(|policy| policy.closes());
    let is_news = |problem: &Problem| !(problem.is_lost_target() || problem.missing && &*problem.pointer == "/spec");
    let as_written = |problem: Problem| {
        let reason = if is_closed { reason::CLOSED } else { reason::DIFFERS };
        Problem { pointer: pointer.clone(), reason, ..problem }
    };
    let problems = if object.key().kind == Kind::Backend { Vec::new() } else { status::report(db, object).problems };
    problems.into_iter().filter(is_news).map(as_written).collect()
}
