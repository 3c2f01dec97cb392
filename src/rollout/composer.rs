//! One revision of a Gateway: the written objects translated with some in other forms, and judged against them.

use std::{collections::HashMap, sync::Arc};

use super::{
    form::{Form, Forms, Keys, is_parent},
    guards::{Access, admits_fewer},
    plan::{Outcome, Plan},
    remnants::Remnants,
    subjects::Subjects,
};
use crate::{
    api::{Cause, Change, Key, Kind, Name, Problem, Report},
    resolve::{Leftovers, Placement, Resolver},
    snapshot::Resources,
    translate::Translator,
};

/// Translates the revisions of one Gateway.
pub struct Composer<'a> {
    pub gateway: &'a Name,
    pub translator: &'a mut Translator,
    /// The earlier forms of the policies that were edited lately and cannot be pinned.
    pub unkept: Forms,
    pub is_unread: &'a dyn Fn(&Key) -> bool,
    pub missed: &'a mut Vec<Key>,
}

/// The written objects, with some in other forms.
pub struct Revision {
    /// None if it lacks the Gateway.
    pub resources: Option<Arc<Resources>>,
    /// Of the routes that are placed otherwise than as written.
    placements: HashMap<Key, Option<Arc<Placement>>>,
    pub leftovers: Leftovers,
    /// Those of the [`Subjects`] that are part of the Gateway.
    parts: Keys,
    /// The objects that must have their written forms, or it would admit what they refuse.
    pub looser: Keys,
    /// The objects that in these forms refer to something that is gone, and do not as they are written.
    broken: Keys,
    pub remnants: Remnants,
    pub is_provisional: bool,
}

impl Composer<'_> {
    /// The pinned routes that are on the Gateway neither in its stable revision nor as written. First come those whose
    /// written forms a pinned parent's stable form would take, and then the rest, which are other Gateways' concern.
    pub fn unattached(&mut self, stable: &Revision, pinned: &Forms, subjects: &Subjects) -> (Keys, Keys) {
        let gateway = self.gateway;
        let is_here = |placement: Option<Arc<Placement>>| placement.is_some_and(|own| own.is_on(gateway));
        let routes: Keys = self.translator.inspect(|db| {
            let is_unattached = |key: &&Key| !is_here(stable.placement(key, db)) && !is_here(db.placements.get(key));
            pinned.keys().filter(|key| key.kind.is_route()).filter(is_unattached).cloned().collect()
        });
        if routes.is_empty() || !pinned.keys().any(is_parent) {
            return (Keys::new(), routes);
        }
        let later =
            self.translate(&pinned.clone().into_iter().filter(|(key, _)| !routes.contains(key)).collect(), subjects);
        self.translator.inspect(|db| routes.into_iter().partition(|key| is_here(later.placement(key, db))))
    }

    /// The written forms of the objects that are other Gateways' concern. None if a revision would change by them after all,
    /// as it does by a header that another Gateway's policy vouches for to the same backend.
    pub fn elsewhere(&mut self, revisions: &[(&Revision, &Forms)], subjects: &Subjects, plan: &Plan) -> Option<Forms> {
        let parts = revisions.iter().flat_map(|(own, _)| own.parts.clone()).collect();
        let elsewhere = self.translator.inspect(|db| subjects.elsewhere(self.gateway, parts, plan, db));
        let is_unmoved = |(own, forms): &(&Revision, &Forms)| {
            self.translate(&(*forms).clone().relative_complement(elsewhere.clone()), subjects).serves_the_same_as(own)
        };
        (!elsewhere.is_empty() && revisions.iter().all(is_unmoved)).then_some(elsewhere)
    }

    /// The pinned guards whose written forms are stricter on what only the stable revision serves.
    pub fn overdue_guards(&mut self, stable: &Revision, pinned: &Forms, subjects: &Subjects) -> Keys {
        let others: Forms = pinned.clone().into_iter().filter(|(key, _)| key.kind != Kind::AuthPolicy).collect();
        if !stable.remnants.has_rules() || others.len() == pinned.len() {
            return Keys::new();
        }
        let guards = stable.remnants.tightened_in(&self.translate(&others, subjects).remnants);
        guards.into_iter().filter(|key| pinned.contains_key(key)).collect()
    }

    pub fn translate(&mut self, forms: &Forms, subjects: &Subjects) -> Revision {
        let Self { gateway, translator, .. } = self;
        let changes =
            forms.iter().map(|(key, form)| form.0.clone().map_or_else(|| Change::Delete(key.clone()), Change::Put));
        let supposed = translator.suppose(changes.collect(), |db, touched| {
            let placements = touched.routes.iter().map(|key| (key.clone(), db.placements.get(key))).collect();
            let reports: Vec<_> = forms.keys().filter_map(|key| Some((key, db.reports.get(key)?))).collect();
            let (leftovers, parts) = (db.leftovers(gateway, forms.keys()), subjects.parts_of(gateway, db));
            (Access::of(db, gateway, touched), placements, reports, leftovers, parts)
        });
        let (access, placements, reports, leftovers, parts) = supposed.answer;
        let is_provisional = supposed.missed.iter().any(self.is_unread);
        self.missed.extend(supposed.missed);
        translator.inspect(|db| {
            let written = Access::of(db, gateway, &supposed.touched);
            let mut looser = access.looser_than(&written, forms);
            let shuts_out = |(key, form): &(&Key, &Form)| {
                form.0.as_ref().zip(db.object(key)).is_some_and(|(old, new)| admits_fewer(old, &new))
            };
            looser.extend(forms.iter().filter(shuts_out).map(|(key, _)| key.clone()));
            let is_broken = |(key, report): &(&Key, Arc<Report>)| {
                let written = db.reports.get(key);
                losses(report)
                    .any(|own| written.iter().flat_map(|own| losses(own)).all(|other| other.message != own.message))
            };
            let broken = reports.into_iter().filter(|own| !is_provisional && is_broken(own));
            Revision {
                resources: supposed.snapshot.gateway(&gateway.to_string()).cloned(),
                placements,
                leftovers,
                parts,
                looser,
                broken: broken.map(|(key, _)| key.clone()).collect(),
                remnants: Remnants::of(&access, &written, forms),
                is_provisional,
            }
        })
    }
}

impl Revision {
    pub fn placement(&self, route: &Key, db: &Resolver) -> Option<Arc<Placement>> {
        self.placements.get(route).cloned().unwrap_or_else(|| db.placements.get(route))
    }

    pub fn serves_the_same_as(&self, other: &Self) -> bool {
        self.resources.as_ref().map(|own| own.version()) == other.resources.as_ref().map(|own| own.version())
    }

    /// As the stable revision. Returns whether anything had to be unpinned.
    pub fn unpin(&self, plan: &mut Plan, pinned: &Forms, foreign: &Keys, db: &Resolver) -> bool {
        let broken: Keys = self.broken.iter().filter(|key| !plan.was_taken_back(key)).cloned().collect();
        let (keys, reason) = match &self.resources {
            None => (pinned.keys().cloned().collect(), "the Gateway is new"),
            Some(_) if !self.looser.is_empty() => (self.looser.clone(), "it tightens a guard"),
            Some(_) if !broken.is_empty() => {
                (plan.entangled(broken, pinned, db), "what its stable form refers to is gone")
            }
            Some(_) => {
                plan.settle(foreign.iter().map(|key| (key.clone(), Form(db.object(key)))).collect(), None);
                return !foreign.is_empty();
            }
        };
        plan.retract_undo(&keys);
        plan.unpin(db, &keys, Outcome::Applied, reason);
        true
    }
}

/// What an object refers to in vain. Pods that are not ready are not among it: they may come back, and then an edit that
/// went to all proxies meanwhile would stay untried. Nor are parents and targets, without which it does nothing.
fn losses(report: &Report) -> impl Iterator<Item = &Problem> {
    let outages = |cause| report.outages().iter().filter(move |own| own.cause == cause).map(|own| &own.problem);
    let is_lost = move |own: &&Problem| {
        own.missing
            && &*own.pointer != "/spec"
            && !["/spec/parentRef", "/spec/targetRef"].iter().any(|field| own.pointer.starts_with(field))
            && outages(Cause::NoEndpoints).all(|other| other.reason != own.reason)
    };
    report.problems.iter().filter(is_lost).chain(outages(Cause::InvalidBackend))
}
