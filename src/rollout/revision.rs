//! A Gateway's stable revision and its candidate, as resources.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    composer::{Composer, Revision},
    form::{Form, Forms, is_parent},
    plan::{Plan, is_guard},
    remnants::Remnants,
    subjects::Subjects,
    watch::Watch,
};
use crate::{
    api::{Key, Name},
    envoy,
    resolve::{Leftovers, Resolver},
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
    /// Of the stable revision, and of the candidate.
    remnants: [Remnants; 2],
    /// Whether they lack a Secret or a ConfigMap that may yet be read.
    is_provisional: bool,
}

#[derive(PartialEq)]
struct Recipe {
    generation: u64,
    pinned: Forms,
    rolling: Option<(u64, Forms)>,
}

impl Revisions {
    /// Unpins what cannot stay pinned. None where all proxies get the objects as they are written.
    pub fn compose(known: Option<Self>, plan: &mut Plan, composer: &mut Composer) -> Option<Self> {
        // Each round is compared with the earlier ones, and with itself under the guards that have gone ahead.
        let (gateway, mut earlier, mut past_guards) = (composer.gateway, Vec::new(), composer.unkept.clone());
        loop {
            let recipe = Recipe::of(plan, composer.translator);
            if recipe.pinned.is_empty() && recipe.rolling.is_none() {
                return None;
            }
            if known.as_ref().is_some_and(|known| known.made_of == recipe && !known.is_provisional) {
                return known;
            }
            let subjects = composer.translator.inspect(|db| Subjects::of(&recipe.pinned, db));
            let guarded = recipe.pinned.clone().union(past_guards.clone());
            if guarded.len() > recipe.pinned.len() {
                earlier.push(composer.translate(&guarded, &subjects).remnants);
            }
            past_guards = guarded.into_iter().filter(|(key, form)| is_guard(key, form)).collect();
            let mut stable = composer.translate(&recipe.pinned, &subjects);
            let before = earlier.iter().chain(known.as_ref().map(|own| &own.remnants[0]));
            stable.looser.extend(before.flat_map(|own| stable.remnants.bared_since(own)));
            stable.looser.extend(composer.overdue_guards(&stable, &recipe.pinned, &subjects));
            let (strays, foreign) = composer.unattached(&stable, &recipe.pinned, &subjects);
            let parents = || recipe.pinned.keys().filter(|key| is_parent(key)).cloned().collect();
            plan.tie(
                stable.remnants.guards().into_iter().chain(strays.into_iter().map(|key| (key, parents()))).collect(),
            );
            if composer.translator.inspect(|db| stable.unpin(plan, &recipe.pinned, &foreign, db)) {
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
            let was = known.as_ref().filter(|known| known.is_of(plan)).map(|known| &known.remnants[1]);
            if let Some((own, rolling)) = candidate.as_ref().zip(plan.candidate.as_mut()) {
                let mut looser = own.looser.clone();
                looser.extend(was.into_iter().chain([&stable.remnants]).flat_map(|was| own.remnants.bared_since(was)));
                if !looser.is_empty() {
                    let written = |key: Key| (key.clone(), Form(composer.translator.inspect(|db| db.object(&key))));
                    rolling.forms.extend(looser.into_iter().map(written));
                    plan.has_changed = true;
                    continue;
                }
                // A later edit has taken away what it brings, and nothing that is written needs that one's guards.
                if own.remnants.keepers().any(|key| rolling.forms.contains_key(key))
                    || was.is_some_and(|was| own.remnants.has_more_than([was, &stable.remnants]))
                {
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
                let placements = |key: &Key| [stable.placement(key, db), candidate.placement(key, db)];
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
            remnants: [stable.remnants, candidate.map(|own| own.remnants).unwrap_or_default()],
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
