//! A route on the listeners that it attaches to, with the policies in force on each.

use std::{cmp::Reverse, sync::Arc};

use super::{
    Resolver,
    attachment::Attachments,
    ids::{RouteRank, VirtualHostId},
    ingress,
    listener::{Listener, Protocol},
    lost, policy,
    rules::{ResolvedRule, Rules},
    status::Note,
};
use crate::{
    api::{Key, Kind, Name, Port, distinct},
    feature,
    ingress::Terms,
    model::{self, Action, Admitted, BackendPort, Frontend, Hostname, Policies, Purpose, Target, Upstream},
};

#[derive(PartialEq)]
pub struct Placement {
    pub requests: Box<[Arc<PlacedMatch>]>,
    pub(super) streams: Box<[Arc<Stream>]>,
    pub hostnames: Arc<[Hostname]>,
    /// The listeners whose `attachedRoutes` it adds to, by parent and name.
    pub(super) counted_by: Box<[(Key, Arc<str>)]>,
    /// Those that its rules may use, with each of its Gateways.
    pub(super) backends: Box<[(Key, Name)]>,
    pub(super) extension_refs: Box<[(Key, Name)]>,
    pub(super) notes: Box<[(Key, Note)]>,
}

/// One match of one rule, on one listener.
#[derive(PartialEq)]
pub struct PlacedMatch {
    pub route: model::Route,
    /// The position among its route's requests.
    pub slot: usize,
    pub claim: Claim,
}

/// A TLSRoute, TCPRoute or UDPRoute on one listener.
#[derive(PartialEq)]
pub struct Stream {
    pub backends: Vec<(u32, Option<Upstream>)>,
    pub admitted: Admitted,
    pub claim: Claim,
}

#[derive(PartialEq)]
pub struct Claim {
    pub(super) gateway: Name,
    pub(super) port: Port,
    pub(super) listener: Hostname,
    /// Of an Ingress's rule, in place of those of its route.
    pub hostnames: Option<Arc<[Hostname]>>,
    /// As it would be for a route without hostnames.
    pub rank: RouteRank,
}

pub fn place(db: &Resolver, key: &Key, rules: &Rules) -> Option<Placement> {
    let attachments = db.attachments.get(key)?;
    let Attachments { age, hostnames, listeners, meant, .. } = &*attachments;
    let has_own_guard = |rule: &ResolvedRule| policy::has_own_guard(db, key, rule);
    // There its guarded rules are closed, so that their requests do not fall to open ones.
    let meant = if !meant.is_empty() && rules.requests.iter().any(has_own_guard) { &meant[..] } else { &[] };
    if listeners.is_empty() && meant.is_empty() {
        return None;
    }
    let (mut requests, mut streams) = (Vec::new(), Vec::new());
    let (mut backends, mut extension_refs, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let places = listeners.iter().map(|own| (own, false)).chain(meant.iter().map(|own| (own, true)));
    for ((gateway, listener), is_astray) in places.filter(|((_, listener), _)| listener.is_served()) {
        backends.extend(rules.backends.iter().map(|backend| (backend.clone(), gateway.clone())));
        let is_quarantined = lost::is_quarantined(db, key, listener);
        let claim = |precedence, rule, terms: Option<&Terms>| Claim {
            hostnames: terms.map(|terms| terms.hostnames.clone()),
            gateway: gateway.clone(),
            port: listener.port,
            listener: listener.hostname.clone(),
            rank: RouteRank {
                hostname: Reverse(0),
                takes_any_content: key.kind != Kind::GrpcRoute,
                kind: key.kind,
                precedence: Reverse(precedence),
                age: age.clone(),
                rule,
            },
        };
        let is_here =
            |rule: &&ResolvedRule| rule.terms.as_ref().is_none_or(|terms| ingress::is_on(db, terms, gateway, listener));
        if !listener.is_http() {
            // An Ingress passes connections to the backend of one of its rules.
            let rule = rules.requests.iter().find(is_here);
            let terms = rule.and_then(|rule| rule.terms.as_deref());
            let (backends, admitted) = match policy::admitted(db, gateway, listener, (key, terms), &mut notes) {
                _ if is_quarantined || terms.is_some_and(|terms| terms.closed.is_some()) => (Vec::new(), Admitted::All),
                Admitted::Only(ranges) if ranges.is_empty() => (Vec::new(), Admitted::All),
                admitted => (rule.map_or_else(|| stream(db, listener, rules), passed_through), admitted),
            };
            streams.extend(
                rules.accepted.then(|| Arc::new(Stream { backends, admitted, claim: claim([0; 5], (0, 0), terms) })),
            );
            continue;
        }
        let entry = Frontend { https: listener.protocol == Some(Protocol::Https), port: listener.port.number };
        for rule in rules.requests.iter().filter(is_here).filter(|rule| !is_astray || has_own_guard(rule)) {
            if rule.is_widened && !is_quarantined && !policy::is_guarded(db, gateway, listener, key, rule) {
                continue;
            }
            extension_refs.extend(
                rule.auth_policies.iter().chain(rule.made_policies()).map(|policy| (policy.clone(), gateway.clone())),
            );
            let (policies, is_closed) = policy::on_rule(db, gateway, listener, key, rule, &mut notes);
            let is_closed = is_closed
                || rule.terms.as_ref().is_some_and(|terms| terms.closes_on(listener.is_for_ingress, entry.https));
            let model =
                if is_closed || is_quarantined || is_astray { closed(rule) } else { under(&policies, &rule.model) };
            let vouched = policy::vouched(db, rule);
            for (index, (matcher, precedence)) in rule.matches.iter().enumerate() {
                let (matcher, rule_model, policies) = (matcher.clone(), model.clone(), policies.clone());
                let route =
                    model::Route { matcher, rule: rule_model, policies, vouched: vouched.clone(), listener: entry };
                let claim = claim(*precedence, (rule.index as u16, index as u16), rule.terms.as_deref());
                requests.push(Arc::new(PlacedMatch { route, slot: requests.len(), claim }));
            }
        }
    }
    let counted_by = if rules.accepted && key.kind != Kind::Ingress { &listeners[..] } else { &[] };
    let counted_by = counted_by.iter().map(|(_, listener)| (listener.owner.clone(), listener.name.clone())).collect();
    Some(Placement {
        requests: requests.into(),
        streams: streams.into(),
        hostnames: hostnames.clone(),
        counted_by,
        backends: distinct(backends),
        extension_refs: distinct(extension_refs),
        notes: distinct(notes),
    })
}

/// A policy may answer in place of the rule's own action, but never for a rule that is misconfigured.
fn under(policies: &Policies, rule: &Arc<model::Rule>) -> Arc<model::Rule> {
    let is_sound = !matches!(rule.action, Action::Fail(_)) || rule.action == Action::NO_BACKEND;
    match feature::action(&policies.settings, &rule.action).filter(|_| is_sound) {
        Some(action) => Arc::new(model::Rule { action, ..model::Rule::clone(rule) }),
        None => rule.clone(),
    }
}

fn closed(ResolvedRule { model, .. }: &ResolvedRule) -> Arc<model::Rule> {
    let (name, origin, action) = (model.name.clone(), model.origin.clone(), Action::CLOSED);
    Arc::new(model::Rule { name, grpc: model.grpc, action, filters: None, origin })
}

fn passed_through(rule: &ResolvedRule) -> Vec<(u32, Option<Upstream>)> {
    let Action::Forward(backends) = &rule.model.action else { return Vec::new() };
    let plain = |own: &model::Backend| match &own.target {
        Target::Upstream(Upstream::Backend { backend, .. }) => {
            let (backend, protocol) = (backend.clone(), model::Protocol::Tcp);
            Some(Upstream::Backend { backend, protocol, tls: false, purpose: Purpose::General })
        }
        _ => None,
    };
    backends.iter().map(|own| (own.weight, plain(own))).collect()
}

fn stream(db: &Resolver, listener: &Listener, rules: &Rules) -> Vec<(u32, Option<Upstream>)> {
    let backends = rules.streams.iter().map(|(weight, destination)| (*weight, destination.as_ref()));
    match listener.protocol {
        Some(Protocol::Udp) => {
            let backends: Arc<[(u32, Option<BackendPort>)]> =
                backends.map(|(weight, own)| (weight, own.map(|own| own.backend.clone()))).collect();
            let is_usable = backends.iter().any(|(_, backend)| backend.is_some());
            vec![(1, is_usable.then_some(Upstream::Udp { port: listener.port.number, backends }))]
        }
        Some(Protocol::TlsTerminate) => {
            backends.map(|(weight, own)| (weight, own.and_then(|own| own.secured(db, model::Protocol::Tcp)))).collect()
        }
        _ => backends.map(|(weight, own)| (weight, own.map(|own| own.plain()))).collect(),
    }
}

type ServerName = ((Name, Port), (Hostname, Hostname, RouteRank), Arc<Stream>);

impl Placement {
    pub fn is_on(&self, gateway: &Name) -> bool {
        let claims = self.requests.iter().map(|own| &own.claim).chain(self.streams.iter().map(|own| &own.claim));
        claims.into_iter().any(|claim| claim.gateway == *gateway)
    }

    pub fn virtual_hosts(&self) -> Vec<(VirtualHostId, RouteRank, Arc<PlacedMatch>)> {
        let mut virtual_hosts = Vec::new();
        for placed in &self.requests {
            let Claim { gateway, listener, .. } = &placed.claim;
            for (domain, rank) in self.domains(&placed.claim) {
                let host_id = VirtualHostId {
                    gateway: gateway.clone(),
                    frontend: placed.route.listener,
                    listener: listener.clone(),
                    domain,
                };
                virtual_hosts.push((host_id, rank, placed.clone()));
            }
        }
        virtual_hosts
    }

    /// By port, and then by the listener's hostname and the server name.
    pub(super) fn server_names(&self) -> Vec<ServerName> {
        let mut names = Vec::new();
        for stream in &self.streams {
            let Claim { gateway, port, listener, .. } = &stream.claim;
            for (name, rank) in self.domains(&stream.claim) {
                names.push(((gateway.clone(), *port), (listener.clone(), name, rank), stream.clone()));
            }
        }
        names
    }

    pub(super) fn upstreams(&self) -> impl Iterator<Item = (Name, Upstream)> {
        let on_gateway = |placed: &PlacedMatch| -> Vec<(Name, Upstream)> {
            placed.route.upstreams().map(|upstream| (placed.claim.gateway.clone(), upstream)).collect()
        };
        self.requests.iter().flat_map(move |placed| on_gateway(placed))
    }

    /// The names that the route has on a listener, each ranked by the hostname that is written on the route.
    fn domains<'a>(&'a self, claim: &'a Claim) -> impl Iterator<Item = (Hostname, RouteRank)> {
        claim.hostnames.as_deref().unwrap_or(&self.hostnames).iter().filter_map(|written| {
            let rank = RouteRank { hostname: Reverse(written.specificity()), ..claim.rank.clone() };
            Some((written.intersect(&claim.listener)?.clone(), rank))
        })
    }
}
