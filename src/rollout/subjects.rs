//! Which pinned objects are other Gateways' concern. An edit is pinned on every Gateway that changes with it or has a
//! rollout under way, before that is known.

use super::{
    form::{Form, Forms, Keys},
    plan::Plan,
};
use crate::{
    api::{Key, Kind, Name, Object},
    resolve::Resolver,
};

/// Each pinned Gateway, ListenerSet and policy, with itself and what it targets in its stable or its written form.
pub struct Subjects(Vec<(Key, Keys)>);

impl Subjects {
    pub fn of(pinned: &Forms, db: &Resolver) -> Self {
        let with_targets = |(key, form): (&Key, &Form)| {
            let written = db.object(key);
            let targets = form.0.iter().chain(&written).flat_map(Object::targets);
            (key.clone(), targets.filter_map(|own| own.key(&key.name)).chain([key.clone()]).collect())
        };
        let concerned = pinned.iter().filter(|(key, _)| !key.kind.is_route() && key.kind != Kind::IngressClass);
        Self(concerned.map(with_targets).collect())
    }

    pub fn parts_of(&self, gateway: &Name, db: &Resolver) -> Keys {
        self.0.iter().flat_map(|(_, all)| all).filter(|key| db.gateways_with(key).contains(gateway)).cloned().collect()
    }

    /// The written forms of those that bear on the Gateway neither as it is written nor through `parts` of its revisions.
    /// A policy or a ListenerSet that is held stays: a further `undo` may bring back what it bears on, or its backend may return.
    pub fn elsewhere(&self, gateway: &Name, mut parts: Keys, plan: &Plan, db: &Resolver) -> Forms {
        parts.extend(self.parts_of(gateway, db));
        let stays = |key: &Key| key.kind != Kind::Gateway && plan.held.contains_key(key);
        let others = self.0.iter().filter(|(key, all)| all.is_disjoint(&parts) && !stays(key));
        others.map(|(key, _)| (key.clone(), Form(db.object(key)))).collect()
    }
}
