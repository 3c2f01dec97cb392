//! The Gateways that a policy bears on.
//!
//! What their proxies share between routes follows policies and not rules, so that editing a route changes none of it.

use std::{collections::BTreeSet, sync::Arc};

use super::{Policy, PolicyField};
use crate::{
    api::{Key, Kind, Name},
    model::{Rate, Remote, Secret, Setting, Upstream},
    resolve::Resolver,
    snapshot::Part,
};

#[derive(PartialEq)]
pub struct OnGateways {
    policy: Arc<Policy>,
    gateways: BTreeSet<Name>,
}

pub fn on_gateways(db: &Resolver, policy: &Arc<Policy>) -> OnGateways {
    let targeted = policy.targets.iter().flat_map(|target| gateways_of(db, &target.key));
    OnGateways { policy: policy.clone(), gateways: targeted.chain(db.extension_refs.keys(&policy.key)).collect() }
}

/// The Gateways that a Gateway, a ListenerSet or a route is part of.
fn gateways_of(db: &Resolver, target: &Key) -> BTreeSet<Name> {
    match target.kind {
        Kind::Gateway | Kind::ListenerSet => {
            db.parents.get(target).iter().map(|parent| parent.gateway.clone()).collect()
        }
        _ => db
            .attachments
            .get(target)
            .iter()
            .flat_map(|own| &own.listeners)
            .map(|(gateway, _)| gateway.clone())
            .collect(),
    }
}

/// Also for a backend, whose users are known only after the policies' Gateways are.
pub fn gateways_with(db: &Resolver, target: &Key) -> BTreeSet<Name> {
    match target.kind {
        Kind::Service | Kind::Backend => db.users.keys(target).into_iter().collect(),
        _ => gateways_of(db, target),
    }
}

impl OnGateways {
    /// Each with its Gateway, and the name of the filter that it is a part of.
    pub fn shared_parts(&self) -> Vec<(Name, (&'static str, Arc<Part>))> {
        let parts = self.sharing().flat_map(|(own, setting)| {
            (own.field.share)(setting).into_iter().map(|(filter, part)| {
                (filter, Arc::new(Part { sensitive: part.sensitive || setting.needs().is_sensitive, ..part }))
            })
        });
        self.on_each_gateway(&parts.collect::<Vec<_>>())
    }

    /// Those that the shared parts need.
    pub fn upstreams(&self) -> Vec<(Name, Upstream)> {
        let upstreams = self.sharing().flat_map(|(_, setting)| setting.needs().upstreams.iter().cloned());
        self.on_each_gateway(&upstreams.collect::<Vec<_>>())
    }

    pub fn secrets(&self) -> Vec<(Name, Arc<Secret>)> {
        let settings = self.policy.fields.iter().filter(|_| !self.policy.broken).flat_map(|own| &own.setting);
        self.on_each_gateway(&settings.flat_map(|setting| setting.needs().secrets.clone()).collect::<Vec<_>>())
    }

    pub fn rates(&self) -> Vec<Rate> {
        self.policy
            .fields
            .iter()
            .flat_map(|own| &own.setting)
            .flat_map(|setting| setting.needs().rates.clone())
            .collect()
    }

    /// Each also without a Gateway, since the policy's status waits for them wherever it is.
    pub fn remotes(&self) -> Vec<(Remote, Option<Name>)> {
        let gateways = || self.gateways.iter().cloned().map(Some).chain([None]);
        self.policy.remotes.iter().flat_map(|remote| gateways().map(|gateway| (remote.clone(), gateway))).collect()
    }

    pub fn backends(&self) -> Vec<(Key, Name)> {
        self.on_each_gateway(&self.policy.backends).into_iter().map(|(gateway, backend)| (backend, gateway)).collect()
    }

    fn sharing(&self) -> impl Iterator<Item = (&PolicyField, &Setting)> {
        let fields = self.policy.fields.iter().filter(|own| !self.policy.broken && own.field.shares());
        fields.filter_map(|own| Some((own, own.setting.as_ref()?)))
    }

    fn on_each_gateway<T: Clone>(&self, items: &[T]) -> Vec<(Name, T)> {
        self.gateways.iter().flat_map(|gateway| items.iter().map(|item| (gateway.clone(), item.clone()))).collect()
    }
}
