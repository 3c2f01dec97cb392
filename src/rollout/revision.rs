//! A Gateway's stable revision and its candidate, as resources.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    form::{Form, Forms, Keys},
    guards::{Access, admits_fewer},
    plan::{Outcome, Plan},
    remnants::Remnants,
    subjects::Subjects,
    watch::Watch,
};
use crate::{
    api::{Cause, Change, Key, Kind, Name, Problem, Report},
    envoy,
    resolve::{Leftovers, Placement, Resolver},
    snapshot::{Candidate, Resources, Snapshot},
    translate::Translator,
};

pub struct Revisions {
    made_of: Recipe,
    pub stable: Arc<Resources>,
    pub candidate: Option<Arc<Resources>>,
    /// What the candidate changes.
    pub watch: Arc<Watch>,
    /// What they need, and the written objects may not.
    pub leftovers: Leftovers,
    /// The trial that the two are marked for.
    marked: Option<String>,
    /// Of the stable revision.
    remnants: Remnants,
    /// Whether they lack a Secret or a ConfigMap that may yet be read.
    is_provisional: bool,
}

/// Translates the revisions of one Gateway.
pub struct Composer<'a> {
    pub gateway: &'a Name,
    pub translator: &'a mut Translator,
    /// The earlier forms of the policies that were edited lately and cannot be pinned.
    pub unkept: Forms,
    pub is_unread: &'a dyn Fn(&Key) -> bool,
    pub missed: &'a mut Vec<Key>,
}

#[derive(PartialEq)]
struct Recipe {
    generation: u64,
    pinned: Forms,
    rolling: Option<(u64, Forms)>,
}

/// The written objects, with some in other forms.
struct Revision {
    /// None if it lacks the Gateway.
    resources: Option<Arc<Resources>>,
    /// Of the routes that are placed otherwise than as written.
    placements: HashMap<Key, Option<Arc<Placement>>>,
    leftovers: Leftovers,
    /// Those of the [`Subjects`] that are part of the Gateway.
    parts: Keys,
    /// The objects that must have their written forms, or it would admit what they refuse.
    looser: Keys,
    /// The objects that in these forms refer to something that is gone, and do not as they are written.
    broken: Keys,
    remnants: Remnants,
    is_provisional: bool,
}

impl Revisions {
    /// Unpins what cannot stay pinned. None where all proxies get the objects as they are written.
    pub fn compose(known: Option<Self>, plan: &mut Plan, composer: &mut Composer) -> Option<Self> {
        let (gateway, mut earlier) = (composer.gateway, Vec::new());
        loop {
            let recipe = Recipe::of(plan, composer.translator);
            if recipe.pinned.is_empty() && recipe.rolling.is_none() {
                return None;
            }
            if known.as_ref().is_some_and(|known| known.made_of == recipe && !known.is_provisional) {
                return known;
            }
            let subjects = composer.translator.inspect(|db| Subjects::of(&recipe.pinned, db));
            if earlier.is_empty() && !composer.unkept.is_empty() {
                let forms = recipe.pinned.clone().union(composer.unkept.clone());
                earlier.push(composer.translate(&forms, &subjects).remnants);
            }
            let mut stable = composer.translate(&recipe.pinned, &subjects);
            let before = earlier.iter().chain(known.as_ref().map(|own| &own.remnants));
            stable.looser.extend(before.flat_map(|own| stable.remnants.bared_since(own)));
            stable.looser.extend(composer.overdue_guards(&stable, &recipe.pinned, &subjects));
            plan.tie(stable.remnants.guards());
            if composer.translator.inspect(|db| stable.unpin(gateway, plan, &recipe.pinned, db)) {
                earlier.push(stable.remnants);
                continue;
            }
            let mut forms = recipe.pinned.clone();
            forms.extend(recipe.rolling.iter().flat_map(|(_, rolling)| rolling.clone()));
            let forms: Forms = composer
                .translator
                .inspect(|db| forms.into_iter().filter(|(key, form)| form.0 != db.object(key)).collect());
            let candidate = recipe.rolling.is_some().then(|| composer.translate(&forms, &subjects));
            let revisions: Vec<_> =
                [(&stable, &recipe.pinned)].into_iter().chain(candidate.iter().zip([&forms])).collect();
            if let Some(elsewhere) = composer.elsewhere(&revisions, &subjects, plan) {
                plan.settle(elsewhere, None);
                earlier.push(stable.remnants);
                continue;
            }
            if let Some((own, rolling)) = candidate.as_ref().zip(plan.candidate.as_mut()) {
                let looser = &own.looser | &own.remnants.bared_since(&stable.remnants);
                if !looser.is_empty() {
                    let written = |key: Key| (key.clone(), Form(composer.translator.inspect(|db| db.object(&key))));
                    rolling.forms.extend(looser.into_iter().map(written));
                    plan.has_changed = true;
                    continue;
                }
                // A later edit has taken away what it brings, and nothing that is written needs that one's guards.
                if own.remnants.keepers().any(|key| rolling.forms.contains_key(key)) {
                    plan.abandon();
                    continue;
                }
                if own.serves_the_same_as(&stable) {
                    let forms = rolling.forms.clone();
                    plan.settle(forms, None);
                    continue;
                }
            }
            return Some(composer.translator.inspect(|db| Self::new(gateway, recipe, stable, candidate, known, db)));
        }
    }

    fn new(
        gateway: &Name,
        made_of: Recipe,
        stable: Revision,
        candidate: Option<Revision>,
        known: Option<Self>,
        db: &Resolver,
    ) -> Self {
        let resources = |revision: &Revision| revision.resources.clone().unwrap_or_default();
        let watch = match (known.filter(|known| known.made_of.rolling == made_of.rolling), &candidate) {
            (Some(known), _) => known.watch,
            (None, None) => Arc::default(),
            (None, Some(candidate)) => {
                let placed = |own: &Revision, key: &Key| {
                    own.placements.get(key).cloned().unwrap_or_else(|| db.placements.get(key))
                };
                let placements = |key: &Key| [placed(&stable, key), placed(candidate, key)];
                Arc::new(Watch::between(&gateway.to_string(), &resources(&stable), &resources(candidate), placements))
            }
        };
        let leftovers = [&stable].into_iter().chain(&candidate).map(|own| &own.leftovers).collect();
        Self {
            made_of,
            stable: resources(&stable),
            candidate: candidate.as_ref().map(resources),
            watch,
            leftovers,
            marked: None,
            is_provisional: stable.is_provisional,
            remnants: stable.remnants,
        }
    }

    pub fn is_of(&self, plan: &Plan) -> bool {
        self.made_of.rolling.as_ref().map(|(number, _)| *number) == plan.candidate.as_ref().map(|own| own.number)
    }

    /// Has the proxies report on the hosts that the candidate changes, and returns the trial with what it watches.
    pub fn mark(&mut self, trial: Option<String>) -> Option<(String, Arc<Watch>)> {
        let trial = trial?;
        if self.marked.as_ref() != Some(&trial) {
            for (resources, is_candidate) in [(&mut self.stable, false), (self.candidate.as_mut()?, true)] {
                let marker = envoy::evidence::marker(Some((&Watch::mark(&trial, is_candidate), &self.watch.hosts)));
                Arc::make_mut(resources).insert(Arc::new(marker));
            }
            self.marked = Some(trial.clone());
        }
        Some((trial, self.watch.clone()))
    }

    pub fn serve(&self, gateway: &str, proxies: Option<&BTreeSet<String>>, snapshot: &mut Snapshot) {
        let candidate = self.candidate.clone().zip(proxies.cloned());
        snapshot.replace(
            gateway,
            self.stable.clone(),
            candidate.map(|(resources, proxies)| Candidate { resources, proxies }),
        );
    }
}

impl Recipe {
    fn of(plan: &Plan, translator: &Translator) -> Self {
        let rolling = plan.candidate.as_ref().map(|own| (own.number, own.forms.clone()));
        Self { generation: translator.generation(), pinned: translator.inspect(|db| plan.pinned(db)), rolling }
    }
}

impl Composer<'_> {
    /// The written forms of the objects that are other Gateways' concern. None if a revision would change by them after all,
    /// as it does by a header that another Gateway's policy vouches for to the same backend.
    fn elsewhere(&mut self, revisions: &[(&Revision, &Forms)], subjects: &Subjects, plan: &Plan) -> Option<Forms> {
        let parts = revisions.iter().flat_map(|(own, _)| own.parts.clone()).collect();
        let elsewhere = self.translator.inspect(|db| subjects.elsewhere(self.gateway, parts, plan, db));
        let is_unmoved = |(own, forms): &(&Revision, &Forms)| {
            self.translate(&(*forms).clone().relative_complement(elsewhere.clone()), subjects).serves_the_same_as(own)
        };
        (!elsewhere.is_empty() && revisions.iter().all(is_unmoved)).then_some(elsewhere)
    }

    /// The pinned guards whose written forms are stricter on what only the stable revision serves.
    fn overdue_guards(&mut self, stable: &Revision, pinned: &Forms, subjects: &Subjects) -> Keys {
        let others: Forms = pinned.clone().into_iter().filter(|(key, _)| key.kind != Kind::AuthPolicy).collect();
        if !stable.remnants.has_rules() || others.len() == pinned.len() {
            return Keys::new();
        }
        let guards = stable.remnants.tightened_in(&self.translate(&others, subjects).remnants);
        guards.into_iter().filter(|key| pinned.contains_key(key)).collect()
    }

    fn translate(&mut self, forms: &Forms, subjects: &Subjects) -> Revision {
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
    fn serves_the_same_as(&self, other: &Self) -> bool {
        self.resources.as_ref().map(|own| own.version()) == other.resources.as_ref().map(|own| own.version())
    }

    /// As the stable revision. Returns whether anything had to be unpinned.
    fn unpin(&self, gateway: &Name, plan: &mut Plan, pinned: &Forms, db: &Resolver) -> bool {
        let is_here = |placement: &Option<Arc<Placement>>| placement.as_ref().is_some_and(|own| own.is_on(gateway));
        let is_elsewhere = |key: &&Key| {
            let stable = self.placements.get(*key).cloned().unwrap_or_else(|| db.placements.get(key));
            key.kind.is_route() && !is_here(&stable) && !is_here(&db.placements.get(key))
        };
        let elsewhere: Forms =
            pinned.keys().filter(is_elsewhere).map(|key| (key.clone(), Form(db.object(key)))).collect();
        let broken: Keys = self.broken.iter().filter(|key| !plan.was_taken_back(key)).cloned().collect();
        let (keys, reason) = match &self.resources {
            None => (pinned.keys().cloned().collect(), "the Gateway is new"),
            Some(_) if !self.looser.is_empty() => (self.looser.clone(), "it tightens a guard"),
            Some(_) if !broken.is_empty() => {
                (plan.entangled(broken, pinned, db), "what its stable form refers to is gone")
            }
            Some(_) => {
                plan.settle(elsewhere.clone(), None);
                return !elsewhere.is_empty();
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
