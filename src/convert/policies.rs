//! The policies of the input that bind an Ingress as it is served, and would not bind what it is converted to.
//!
//! A copy would not follow later edits of its original. So such a policy fails the conversion until it has the new targets.

use std::collections::{BTreeMap, HashMap};

use super::{gateway::Move, output::target};
use crate::{
    api::{Key, Kind, Object, Problem, reason, reference::TargetRef},
    ingress::Made,
};

/// By their targets, each with the position of that target.
pub struct Policies<'a>(HashMap<Key, Vec<(&'a Object, usize)>>);

impl<'a> Policies<'a> {
    pub fn new(objects: &'a BTreeMap<Key, Object>) -> Self {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for (key, policy) in objects {
            for (index, own) in policy.targets().iter().enumerate() {
                own.key(&key.name).into_iter().for_each(|own| by_target.entry(own).or_default().push((policy, index)));
            }
        }
        Self(by_target)
    }

    pub fn on(&self, target: &Key) -> impl Iterator<Item = (&'a Object, usize)> {
        self.0.get(target).into_iter().flatten().copied()
    }

    /// `made` is what the Ingress's annotations and its class come to. On a route, that would win over these policies.
    pub fn left_on_ingress(&self, ingress: &Key, routes: &[Key], made: &[&Made]) -> Vec<(Key, Problem)> {
        let problem = |(policy, index): (&Object, usize)| {
            let Object::Policy(own) = policy else { return None };
            let missing: Vec<_> = routes.iter().filter(|route| !names(policy, route, None)).collect();
            if !missing.is_empty() {
                let targets: Vec<_> = missing.iter().map(|route| target(route, None).to_string()).collect();
                return Some(left(policy, index, &format!("the routes of {ingress}"), &targets.join(" and ")));
            }
            let is_made = |field: &&String| made.iter().any(|made| made.key.kind == own.key.kind && made.sets(field));
            let field = own.spec.fields.keys().filter(|_| !routes.is_empty()).find(is_made)?;
            let message =
                format!("on the routes of {ingress}, an annotation or a default of the class would win over it");
            let remedy = "remove that annotation";
            Some((own.key.clone(), Problem::new(reason::CLOSED, &format!("/spec/{field}"), message, remedy)))
        };
        self.on(ingress).filter_map(problem).collect()
    }

    /// A ListenerSet inherits only the policies on all of its Gateway, and passes TLS through in spite of those.
    pub fn left_on_listener(&self, gateway: &Key, moved: &Move) -> Vec<(Key, Problem)> {
        let is_left = |(policy, index): &(&Object, usize)| {
            let is_bound_to_the_old = match policy.targets()[*index].section_name.as_deref() {
                Some(section) => moved.from.as_deref().is_none_or(|from| from == section),
                None => moved.passes_through && policy.key().kind == Kind::AuthPolicy,
            };
            is_bound_to_the_old && !names(policy, &moved.set, Some(&moved.listener))
        };
        let what = format!("{}, which moves to {}", moved.host, moved.set);
        let new = target(&moved.set, Some(&moved.listener)).to_string();
        self.on(gateway).filter(is_left).map(|(policy, index)| left(policy, index, &what, &new)).collect()
    }
}

fn names(policy: &Object, target: &Key, section: Option<&str>) -> bool {
    let is_it = |own: &TargetRef| own.key(&policy.key().name).as_ref() == Some(target);
    policy.targets().iter().any(|own| is_it(own) && own.section_name.as_deref() == section)
}

fn left(policy: &Object, index: usize, what: &str, targets: &str) -> (Key, Problem) {
    let (at, remedy) = (format!("/spec/targetRefs/{index}"), format!("add {targets} to its targetRefs"));
    (policy.key().clone(), Problem::new(reason::CLOSED, &at, format!("it would no longer apply to {what}"), remedy))
}
