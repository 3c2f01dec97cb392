//! Ingresses as routes. Each host is lowered in one row, and an Ingress is the route of its shares of its hosts.
//!
//! The policies and Backends that lowering makes join the objects, where the later stages find them as any other.

mod attachment;
mod class;
mod report;
mod tls;

use std::{collections::BTreeMap, sync::Arc};

pub use attachment::{attach, is_on};
pub use class::{Class, class};
pub use report::{of_class, of_ingress};
use serde::Deserialize;
use serde_json::json;
pub use tls::{Secured, listeners, route_hosts, secure};

use super::Resolver;
use crate::{
    api::{
        Key, Kind, Manifest, Name, Object, Problem,
        core::{Data, Service},
        ingress::Ingress,
        route::{Route, Rule},
    },
    ingress::{self, Made, Member, Surroundings, Terms, Tls},
    model::Hostname,
};

/// The Ingresses of one hostname.
#[derive(Default, PartialEq)]
pub struct Host {
    /// By the Ingress's name.
    shares: Box<[Share]>,
    /// Each with its Gateway.
    tls: Box<[(Name, Tls)]>,
}

#[derive(PartialEq)]
struct Share {
    ingress: Name,
    rules: Box<[(Rule, Arc<Terms>)]>,
    made: Box<[Lowered]>,
    problems: Box<[Problem]>,
}

/// An object that lowering has made, after the pointer of what asks for it.
type Lowered = (Box<str>, Object);

/// An Ingress's shares of all its hosts.
pub struct Whole {
    pub route: Manifest<Route>,
    /// One for each rule.
    pub terms: Vec<Arc<Terms>>,
    made: Vec<Lowered>,
    problems: Vec<Problem>,
}

pub fn lower(db: &Resolver, host: &Hostname) -> Option<Host> {
    let mut by_gateway = BTreeMap::<Name, Vec<Member>>::new();
    for member in members(db, host) {
        by_gateway.entry(member.1.gateway.clone()).or_default().push(member);
    }
    let (mut shares, mut tls) = (Vec::new(), Vec::new());
    for (gateway, members) in by_gateway {
        let lowered = ingress::lower(host, &members, &Around { db, gateway: &gateway });
        tls.extend(lowered.tls.into_iter().map(|own| (gateway.clone(), own)));
        shares
            .extend(members.iter().zip(lowered.shares).map(|((ingress, _), share)| Share::new(ingress.name(), share)));
    }
    shares.sort_by(|one, other| one.ingress.cmp(&other.ingress));
    (!shares.is_empty()).then(|| Host { shares: shares.into(), tls: tls.into() })
}

/// The Gateways on which an Ingress has rules for a hostname.
pub fn claimants(db: &Resolver, host: &Hostname) -> Vec<Name> {
    let claiming = members(db, host).filter(|(ingress, _)| ingress::claims(&ingress.spec, host));
    claiming.map(|(_, class)| class.gateway.clone()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Each Ingress that the object targets, with the object.
pub fn targeted_by(object: &Object) -> Vec<(Name, Key, ())> {
    let targets = object.targets().iter().filter_map(|target| target.key(&object.key().name));
    targets.filter(|key| key.kind == Kind::Ingress).map(|key| (key.name, object.key().clone(), ())).collect()
}

/// The oldest first.
fn members(db: &Resolver, host: &Hostname) -> impl Iterator<Item = Member> {
    db.ingresses.keys(host).into_iter().filter_map(|age| {
        let ingress = db.get::<Ingress>(&Kind::Ingress.key(&age.name))?;
        let class = class::of(db, &ingress.spec)?.lowered.as_ref().ok()?.clone();
        Some((ingress, class))
    })
}

pub fn whole(db: &Resolver, manifest: &Manifest<Ingress>) -> Whole {
    let (mut rules, mut terms, mut made, mut problems) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for host in ingress::hosts(&manifest.spec).iter().filter_map(|host| db.ingress_hosts.get(host)) {
        let Ok(position) = host.shares.binary_search_by(|share| share.ingress.cmp(manifest.name())) else { continue };
        let share = &host.shares[position];
        rules.extend(share.rules.iter().map(|(rule, _)| rule.clone()));
        terms.extend(share.rules.iter().map(|(_, terms)| terms.clone()));
        made.extend(share.made.iter().cloned());
        problems.extend(share.problems.iter().cloned());
    }
    let (key, spec) = (manifest.key.clone(), Route { rules: rules.into(), ..Route::default() });
    let route =
        Manifest { key, uid: Box::default(), generation: None, created: manifest.created, spec, unreadable: None };
    Whole { route, terms, made, problems }
}

impl Host {
    pub fn made(&self) -> Vec<(Key, (), Object)> {
        self.shares.iter().flat_map(|share| &share.made).map(entry).collect()
    }
}

fn entry((_, object): &Lowered) -> (Key, (), Object) {
    (object.key().clone(), (), object.clone())
}

impl Share {
    fn new(ingress: &Name, share: ingress::Share) -> Self {
        let mut problems = share.problems;
        let rules = share.rules.into_iter().map(|(written, mut terms)| {
            let rule = Rule::deserialize(&written).unwrap_or_else(|error| {
                let problem = Problem { pointer: terms.pointer.clone(), ..Problem::unreadable(&error.to_string()) };
                problems.push(problem.clone());
                terms.closed = Some(Arc::new(problem));
                Rule { matches: Deserialize::deserialize(&written["matches"]).unwrap_or_default(), ..Rule::default() }
            });
            (rule, Arc::new(terms))
        });
        let (rules, made) = (rules.collect(), share.made.iter().map(object).collect());
        Self { ingress: ingress.clone(), rules, made, problems: problems.into() }
    }
}

/// It is younger than any written one, and so loses to each.
fn object(Made { key, spec, pointer }: &Made) -> Lowered {
    let Key { kind, name } = key;
    let metadata = json!({"namespace": name.namespace, "name": name.name, "creationTimestamp": "9999-01-01T00:00:00Z"});
    (pointer.clone(), Object::parse(*kind, json!({"metadata": metadata, "spec": spec})))
}

impl Whole {
    /// Where a field of the route is written in the Ingress.
    pub fn pointer(&self, of_route: &str) -> Box<str> {
        let rule = of_route.strip_prefix("/spec/rules/").and_then(|rest| rest.split('/').next()?.parse::<usize>().ok());
        match rule.and_then(|index| self.terms.get(index)) {
            Some(terms) if of_route.contains("/backendRefs") && terms.pointer.contains("/paths/") => {
                format!("{}/backend", terms.pointer).into()
            }
            Some(terms) => terms.pointer.clone(),
            None if of_route.starts_with("/spec/parentRefs") => "/spec/ingressClassName".into(),
            None => of_route.into(),
        }
    }
}

impl Resolver {
    /// The object and the pointer that a user wrote, for a field of an Ingress's route or of what lowering has made.
    /// `route` is the one that the question is about.
    pub fn written_at(&self, key: &Key, pointer: &str, route: Option<&Key>) -> (Key, Box<str>) {
        let find = |made: &[Lowered]| made.iter().find(|(_, own)| own.key() == key).map(|(at, _)| at.clone());
        let ingress = if key.is_made() { route } else { Some(key) }.and_then(|key| self.get::<Ingress>(key));
        let written = ingress.and_then(|ingress| {
            let (whole, class) = (whole(self, &ingress), class::of(self, &ingress.spec)?);
            match key.is_made() {
                false => Some((key.clone(), whole.pointer(pointer))),
                true => find(&whole.made)
                    .map(|at| (ingress.key.clone(), at))
                    .or_else(|| Some((class.key.clone(), find(&class.made)?))),
            }
        });
        written.unwrap_or_else(|| (key.clone(), pointer.into()))
    }
}

struct Around<'a> {
    db: &'a Resolver,
    gateway: &'a Name,
}

impl Surroundings for Around<'_> {
    fn service(&self, name: &Name) -> Option<Arc<Manifest<Service>>> {
        self.db.get(&Kind::Service.key(name))
    }

    fn data(&self, key: &Key) -> Option<Arc<Manifest<Data>>> {
        self.db.get(key)
    }

    fn is_claimed(&self, host: &Hostname) -> bool {
        let wide = || self.db.wide_ingress_hosts.get(host).unwrap_or_default();
        if host.is_wildcard() { wide() } else { claimants(self.db, host) }.contains(self.gateway)
    }

    fn policies(&self, ingress: &Name) -> Vec<Key> {
        self.db.ingress_policies.keys(ingress)
    }
}
