//! The Gateways that a policy bears on, and what it adds to the state that their proxies share between routes.
//!
//! That state follows policies and not rules, so that editing a route neither refetches keys nor refills a bucket.

use std::{collections::BTreeSet, sync::Arc};

use super::{Policy, Setting};
use crate::{
    api::{Key, Kind, Name},
    model::{Keys, Provider, RateLimit, Requirement, Upstream},
    resolve::{Resolver, status::Note},
};

#[derive(PartialEq)]
pub struct Reach {
    policy: Arc<Policy>,
    gateways: BTreeSet<Name>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shared {
    Provider(Arc<Provider>),
    Requirement(Arc<Requirement>),
    RateLimit(Arc<RateLimit>),
}

pub fn reach(db: &Resolver, policy: &Arc<Policy>) -> Reach {
    let targeted = policy.targets.iter().flat_map(|target| gateways_of(db, &target.key));
    Reach { policy: policy.clone(), gateways: targeted.chain(db.extension_refs.keys(&policy.key)).collect() }
}

/// The Gateways that a Gateway, a ListenerSet or a route is part of.
pub fn gateways_of(db: &Resolver, target: &Key) -> BTreeSet<Name> {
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

impl Reach {
    pub fn shared(&self) -> Vec<(Name, (Shared, Key), ())> {
        self.on_each_gateway(&self.parts(), |gateway, part| (gateway, (part.clone(), self.policy.key.clone()), ()))
    }

    pub fn upstreams(&self) -> Vec<(Name, Upstream)> {
        let key_server = |part: Shared| match part {
            Shared::Provider(provider) => match &provider.keys {
                Keys::Remote { upstream, .. } => Some(upstream.clone()),
                Keys::Local(_) => None,
            },
            _ => None,
        };
        let servers: Vec<Upstream> = self.parts().into_iter().filter_map(key_server).collect();
        self.on_each_gateway(&servers, |gateway, upstream| (gateway, upstream.clone()))
    }

    pub fn notes(&self) -> Vec<(Key, Note)> {
        self.on_each_gateway(&self.policy.backends, |gateway, backend| (backend.clone(), Note::UsedBy(gateway)))
    }

    fn parts(&self) -> Vec<Shared> {
        let mut parts = Vec::new();
        for (_, setting) in &self.policy.fields {
            match setting {
                Setting::Jwt(Some(jwt)) => {
                    parts.extend(jwt.requirement.providers.iter().cloned().map(Shared::Provider));
                    parts.push(Shared::Requirement(jwt.requirement.clone()));
                }
                Setting::RateLimits(limits) => parts.extend(limits.iter().cloned().map(Shared::RateLimit)),
                _ => {}
            }
        }
        parts
    }

    fn on_each_gateway<T, U>(&self, items: &[T], pair: impl Fn(Name, &T) -> U) -> Vec<U> {
        self.gateways.iter().flat_map(|gateway| items.iter().map(|item| pair(gateway.clone(), item))).collect()
    }
}
