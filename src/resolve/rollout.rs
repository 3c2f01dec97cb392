//! What rollouts ask of the tables.

use std::{collections::BTreeSet, sync::Arc};

use super::{PlacedMatch, Resolver, VirtualHostId, policy::gateways_with};
use crate::{
    api::{Key, Kind, Manifest, Name, Object, Port, rollout::RolloutPolicy},
    model::{Hostname, Rate, Remote},
};

/// What the objects of a revision need from outside the proxies' configuration. It stays when no written object needs it.
#[derive(Clone, Default, PartialEq)]
pub struct Leftovers {
    pub(super) remotes: BTreeSet<(Remote, Option<Name>)>,
    pub(super) rates: BTreeSet<Rate>,
    pub(super) ports: BTreeSet<(Name, Port)>,
}

impl<'a> FromIterator<&'a Leftovers> for Leftovers {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        for own in all {
            sum.remotes.extend(own.remotes.iter().cloned());
            sum.rates.extend(&own.rates);
            sum.ports.extend(own.ports.iter().cloned());
        }
        sum
    }
}

impl Resolver {
    pub fn object(&self, key: &Key) -> Option<Object> {
        self.objects.get(key)
    }

    /// Our Gateways that have a RolloutPolicy.
    pub fn governed(&self) -> Vec<Name> {
        self.rollout_policies.groups().into_iter().filter(|gateway| self.rollout_policy(gateway).is_some()).collect()
    }

    pub fn rollout_policy(&self, gateway: &Name) -> Option<Arc<Manifest<RolloutPolicy>>> {
        let oldest = self.rollout_policies.values(gateway).into_iter().next()?;
        self.gateways.get(&Kind::Gateway.key(gateway)).map(|_| oldest)
    }

    /// Those that an object is part of. For a policy, these are only the ones whose rules name it.
    pub fn gateways_with(&self, key: &Key) -> BTreeSet<Name> {
        match key.kind {
            Kind::Gateway => [key.name.clone()].into(),
            _ => gateways_with(self, key).into_iter().chain(self.extension_refs.keys(key)).collect(),
        }
    }

    /// The Gateways and ListenerSets whose listeners a route is on.
    pub fn parents_of(&self, route: &Key) -> BTreeSet<Key> {
        self.attachments.get(route).iter().flat_map(|own| &own.listeners).map(|(_, own)| own.owner.clone()).collect()
    }

    /// What the requests for a domain meet, on whichever listener now has it.
    pub fn requests_for(
        &self,
        VirtualHostId { gateway, frontend, domain, .. }: &VirtualHostId,
    ) -> Vec<Arc<PlacedMatch>> {
        let listener =
            domain.widening().find(|name| self.claims.len(&(gateway.clone(), frontend.port, name.clone())) > 0);
        self.routes_for(gateway, *frontend, &listener.unwrap_or_else(|| Hostname::new(None)), domain)
    }

    /// Those of some objects, and of a Gateway's ports.
    pub fn leftovers<'a>(&self, gateway: &Name, objects: impl Iterator<Item = &'a Key>) -> Leftovers {
        let mut leftovers = Leftovers::default();
        for policy in objects.filter_map(|key| self.policy_gateways.get(key)) {
            leftovers.remotes.extend(policy.remotes());
            leftovers.rates.extend(policy.rates());
        }
        let own = self.gateways.get(&Kind::Gateway.key(gateway));
        leftovers
            .ports
            .extend(own.iter().flat_map(|own| own.listening()).map(|listener| (gateway.clone(), listener.port)));
        leftovers
    }

    pub fn keep(&self, leftovers: Leftovers) {
        self.leftovers.set(&(), Some(Arc::new(leftovers)));
    }
}
