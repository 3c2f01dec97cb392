//! A Gateway's stable revision and its candidate, as resources.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    guards::Access,
    plan::{Keys, Outcome, Plan},
    record::{Form, Forms},
    watch::Watch,
};
use crate::{
    api::{Cause, Change, Key, Kind, Name, ServingState},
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
    /// The objects that must have their written forms, or it would admit what they refuse.
    looser: Keys,
    /// The routes that fail in these forms, and not as they are written.
    broken: Keys,
}

impl Revisions {
    /// Unpins what cannot stay pinned. None where all proxies get the objects as they are written.
    pub fn compose(
        known: Option<Self>,
        gateway: &Name,
        plan: &mut Plan,
        translator: &mut Translator,
        missed: &mut Vec<Key>,
    ) -> Option<Self> {
        loop {
            let recipe = Recipe::of(plan, translator);
            if recipe.pinned.is_empty() && recipe.rolling.is_none() {
                return None;
            }
            if known.as_ref().is_some_and(|known| known.made_of == recipe) {
                return known;
            }
            let stable = Revision::of(gateway, &recipe.pinned, translator, missed);
            if translator.inspect(|db| stable.unpin(gateway, plan, &recipe.pinned, db)) {
                continue;
            }
            let mut forms = recipe.pinned.clone();
            forms.extend(recipe.rolling.iter().flat_map(|(_, rolling)| rolling.clone()));
            let forms: Forms =
                translator.inspect(|db| forms.into_iter().filter(|(key, form)| form.0 != db.object(key)).collect());
            let candidate = recipe.rolling.is_some().then(|| Revision::of(gateway, &forms, translator, missed));
            if let Some((own, rolling)) = candidate.as_ref().zip(plan.candidate.as_mut()) {
                if !own.looser.is_empty() {
                    translator.inspect(|db| {
                        rolling.forms.extend(own.looser.iter().map(|key| (key.clone(), Form(db.object(key)))))
                    });
                    plan.has_changed = true;
                    continue;
                }
                if own.resources.as_ref().map(|own| own.version()) == stable.resources.as_ref().map(|own| own.version())
                {
                    let forms = rolling.forms.clone();
                    plan.settle(forms, None);
                    continue;
                }
            }
            return Some(translator.inspect(|db| Self::new(gateway, recipe, stable, candidate, known, db)));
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

impl Revision {
    fn of(gateway: &Name, forms: &Forms, translator: &mut Translator, missed: &mut Vec<Key>) -> Self {
        let changes =
            forms.iter().map(|(key, form)| form.0.clone().map_or_else(|| Change::Delete(key.clone()), Change::Put));
        let supposed = translator.suppose(changes.collect(), |db, touched| {
            let placements = touched.routes.iter().map(|key| (key.clone(), db.placements.get(key))).collect();
            let broken: Keys = forms.keys().filter(|key| has_lost_its_backends(db, key)).cloned().collect();
            (Access::of(db, gateway, touched), placements, broken, db.leftovers(gateway, forms.keys()))
        });
        let (access, placements, mut broken, leftovers) = supposed.answer;
        missed.extend(supposed.missed);
        let looser = translator.inspect(|db| {
            broken.retain(|key| db.reports.get(key).is_none_or(|own| own.outages().is_empty()));
            access.looser_than(&Access::of(db, gateway, &supposed.touched), forms)
        });
        Self {
            resources: supposed.snapshot.gateway(&gateway.to_string()).cloned(),
            placements,
            leftovers,
            looser,
            broken,
        }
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
        let broken: Keys = self.broken.iter().filter(|key| !plan.held.contains_key(key)).cloned().collect();
        let (keys, reason) = match &self.resources {
            None => (pinned.keys().cloned().collect(), "the Gateway is new"),
            Some(_) if !self.looser.is_empty() => (self.looser.clone(), "it tightens a guard"),
            Some(_) if !broken.is_empty() => (broken, "its stable form has lost its backends"),
            Some(_) => {
                plan.settle(elsewhere.clone(), None);
                return !elsewhere.is_empty();
            }
        };
        let keys = plan.entangled(keys, pinned, db);
        plan.retract_undo(&keys);
        plan.unpin(db, &keys, Outcome::Applied, reason);
        true
    }
}

/// Pods that are not ready may come back, and then an edit that went to all proxies meanwhile would stay untried.
fn has_lost_its_backends(db: &Resolver, key: &Key) -> bool {
    let serving = db.reports.get(key).filter(|_| key.kind != Kind::Gateway);
    serving.as_ref().and_then(|report| report.serving.as_ref()).is_some_and(|serving| {
        serving.state != ServingState::Serving
            && serving.outages.iter().any(|outage| outage.cause == Cause::InvalidBackend)
    })
}
