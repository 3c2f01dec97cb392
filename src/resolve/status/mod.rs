//! Each object's conditions and problems. This is the last stage, and nothing reads it.

mod certificates;
mod class;
mod gateway;
mod policy;
mod redirect;
mod route;

use std::{borrow::Cow, cell::RefCell, collections::VecDeque, sync::Arc};

pub use certificates::{covers, distrusted, faults};
pub use redirect::to_https;

use super::{Resolver, backend, ingress, lost, serving, slice};
use crate::api::{Condition, Key, Name, Object, Problem, Report, Status, reason, rollout::RolloutNote};
use crate::feature::Objection;

/// What a stage found out about another object than the one it was working on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// The policy's field gives way to a lock, or to what its port has to share.
    Overruled { gateway: Name, field: &'static str, by: Key },
    /// The policy's demand for credentials gives way to a lock that makes none.
    Unmet { gateway: Name, field: &'static str, by: Key },
    /// The policy's field judges requests, and this listener under it passes on bytes.
    Inapplicable { gateway: Name, field: &'static str, listener: Arc<str> },
    /// The policy's field is valid, but somewhere does not do what it says.
    Objects { gateway: Name, field: &'static str, objection: Objection },
    /// The route's rule gets no traffic, for another route takes it all.
    Shadowed { rule: u16, by: Key },
}

/// The API server's bound on a condition's message, in characters, is 32768.
const MAX_MESSAGE: usize = 4096;

pub fn report(db: &Resolver, object: &Object) -> Report {
    let mut report = as_written(db, object);
    if let Some(RolloutNote { is_rolled_out, reason, message }) = db.rollout_notes.get(object.key()) {
        let remedy = "edit it again, or send it to all proxies with `chancery rollout promote`";
        report.problems.extend((reason == reason::TAKEN_BACK).then(|| Problem::new(reason, "", &*message, remedy)));
        let writer = Writer { generation: object.generation(), problems: Vec::new(), rejection: None };
        let condition = writer.condition("chancery.dev/RolledOut", is_rolled_out, reason, message);
        report.status.iter_mut().for_each(|status| status.add(&condition));
    }
    report
}

fn as_written(db: &Resolver, object: &Object) -> Report {
    if let Some(report) = lost::held(db, object) {
        return report;
    }
    match object {
        Object::Ingress(own) => return ingress::of_ingress(db, own),
        Object::IngressClass(class) => return ingress::of_class(db, &class.key),
        _ => {}
    }
    let mut writer =
        Writer { generation: object.generation(), problems: Vec::new(), rejection: rejection(db, object.key()) };
    let serving = match object {
        Object::Route(route) => serving::of_route(db, route),
        Object::Gateway(_) | Object::ListenerSet(_) => serving::of_parent(db, object.key()),
        _ => None,
    };
    let status = match object {
        Object::GatewayClass(class) => class::status(db, class, &mut writer),
        Object::Gateway(gateway) => gateway::gateway(db, gateway, &mut writer),
        Object::ListenerSet(set) => gateway::listener_set(db, object, set, &mut writer),
        Object::Route(route) => serving.as_ref().and_then(|own| route::status(db, route, own, &mut writer)),
        Object::Backend(own) => {
            let accepted = writer.check("Accepted", backend::check(db, own).err().as_ref());
            Some(Status::Plain { conditions: [accepted].into_iter().chain(writer.rejected()).collect() })
        }
        Object::RolloutPolicy(own) => Some(policy::of_rollouts(db, own, &mut writer)),
        Object::EndpointSlice(own) => {
            writer.problems.extend(slice::problem(db, own));
            None
        }
        _ => policy::status(db, object.key(), &mut writer),
    };
    lost::explain(db, object, &mut writer.problems);
    if writer.problems.is_empty() {
        writer.problems.extend(object.unreadable().map(Problem::unreadable));
    }
    writer.problems.extend(writer.rejection);
    Report { status, problems: writer.problems, serving }
}

pub fn rejection(db: &Resolver, key: &Key) -> Option<Problem> {
    let remedy = "change what it names; until then, proxies keep its last good form or close it";
    db.rejections.get(key).map(|reason| Problem::new("Rejected", "", reason, remedy))
}

/// The latest reports without a problem. Most objects have one of a few, since those name only a parent and a generation.
#[derive(Default)]
pub struct UsualReports(RefCell<VecDeque<Arc<Report>>>);

impl UsualReports {
    pub fn share(&self, report: Report) -> Arc<Report> {
        const KEPT: usize = 32;
        if !report.problems.is_empty() {
            return Arc::new(report);
        }
        let mut latest = self.0.borrow_mut();
        let known = latest.iter().position(|own| **own == report).and_then(|position| latest.remove(position));
        let report = known.unwrap_or_else(|| Arc::new(report));
        latest.push_front(report.clone());
        latest.truncate(KEPT);
        report
    }
}

/// Makes one object's conditions, and keeps each problem that they tell of once.
struct Writer {
    generation: Option<i64>,
    problems: Vec<Problem>,
    rejection: Option<Problem>,
}

impl Writer {
    fn condition(
        &self,
        r#type: &'static str,
        holds: bool,
        reason: &'static str,
        message: impl Into<Cow<'static, str>>,
    ) -> Condition {
        let mut message: Cow<str> = message.into();
        if message.len() > MAX_MESSAGE {
            message = format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE)]).into();
        }
        Condition {
            r#type,
            status: if holds { "True" } else { "False" },
            reason,
            message,
            observed_generation: self.generation,
        }
    }

    /// True, with its own type as the reason, unless there are problems. The first gives the reason.
    fn check<'a>(&mut self, r#type: &'static str, problems: impl IntoIterator<Item = &'a Problem>) -> Condition {
        let problems: Vec<&Problem> = problems.into_iter().collect();
        problems.iter().for_each(|problem| self.note(problem));
        match problems.first() {
            Some(first) => self.condition(r#type, false, first.reason, tell(problems)),
            None => self.condition(r#type, true, r#type, ""),
        }
    }

    fn note(&mut self, problem: &Problem) {
        if !self.problems.contains(problem) {
            self.problems.push(problem.clone());
        }
    }

    fn rejected(&self) -> Option<Condition> {
        self.rejection.as_ref().map(|problem| self.condition("Programmed", false, problem.reason, tell([problem])))
    }
}

/// Such as `spec.rules[0].backendRefs[1]: Service shop/web does not exist; create it, or correct the name`.
fn tell<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> String {
    let one = |problem: &Problem| {
        let field = problem.field();
        let colon = if field.is_empty() { "" } else { ": " };
        format!("{field}{colon}{}; {}", problem.message, problem.remedy)
    };
    problems.into_iter().map(one).collect::<Vec<_>>().join("\n")
}
