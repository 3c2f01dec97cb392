//! The verdict on one route: each of its rules on each of its listeners, and each backend's share.

use std::sync::Arc;

use super::why_closed;
use crate::{
    api::{Cause, Key, Kind, Manifest, Name, Outage, Problem, Serving, reference::BackendRef, route::Route},
    model::{Action, BackendPort, Target, Upstream},
    resolve::{
        Resolver,
        listener::Listener,
        lost,
        placement::{Claim, PlacedMatch, Stream},
        policy::{self, Effect, Policy},
        rules::Rules,
    },
};

const GETS_500: &str = "requests get 500";
const IS_CUT: &str = "its traffic is dropped";

pub fn of_route(db: &Resolver, route: &Manifest<Route>) -> Option<Serving> {
    let (attachments, rules) = (db.attachments.get(&route.key)?, db.rules.get(&route.key)?);
    let mut judge = Judge { db, route, rules: &rules, outages: Vec::new() };
    for problem in attachments.parents.iter().filter_map(|(_, refusal)| refusal.as_deref()).chain(&attachments.absent) {
        judge.add(outage(Cause::Unattached, "it is not attached", &problem.pointer, problem));
    }
    for (_, problem) in &rules.invalid {
        judge.add(outage(Cause::InvalidRule, "a rule is not served", &problem.pointer, problem));
    }
    let (placement, mut serves_any) = (db.placements.get(&route.key), false);
    for (gateway, listener) in &attachments.listeners {
        // An Ingress's host may have a certificate of its own.
        let has_own_tls = route.key.kind == Kind::Ingress && listener.protocol_name() != "HTTP" && listener.is_served();
        if let Some(problem) = why_closed(db, listener).filter(|_| !has_own_tls) {
            let outage = outage(Cause::ListenerClosed, "clients cannot connect", "/spec/parentRefs", &problem);
            judge.add(blame(outage, [&listener.owner]));
            continue;
        }
        let Some(placement) = &placement else { continue };
        let is_here = |claim: &Claim| {
            claim.gateway == *gateway && claim.port == listener.port && claim.listener == listener.hostname
        };
        for placed in placement.requests.iter().filter(|own| is_here(&own.claim) && own.claim.rank.rule.1 == 0) {
            serves_any |= judge.rule(listener, placed);
        }
        for stream in placement.streams.iter().filter(|own| is_here(&own.claim)) {
            serves_any |= judge.stream(listener, stream);
        }
    }
    Some(Serving::new(serves_any, judge.outages))
}

/// Gathers a route's outages. Each method that judges a part returns whether any of that part's traffic is served.
struct Judge<'a> {
    db: &'a Resolver,
    route: &'a Manifest<Route>,
    rules: &'a Rules,
    outages: Vec<Outage>,
}

impl<'a> Judge<'a> {
    fn rule(&mut self, listener: &Listener, PlacedMatch { route: served, claim, .. }: &PlacedMatch) -> bool {
        let index = usize::from(claim.rank.rule.0);
        let Some(rule) = self.rules.requests.get(index) else { return false };
        let at = format!("/spec/rules/{index}");
        if let Some(problem) = rule.terms.as_ref().and_then(|terms| terms.closed.as_ref()) {
            self.add(outage(Cause::ClosedByPolicy, GETS_500, &at, problem));
            return false;
        }
        match &served.rule.action {
            Action::Fail(why) if served.rule.action != rule.model.action => {
                let applied = policy::applied_on_rule(self.db, &claim.gateway, listener, &self.route.key, rule);
                let closing = applied.iter().find(|own| matches!(own.effect, Effect::Closes));
                let policy = closing.and_then(|own| self.db.policies.get(&own.policy));
                self.closed(&claim.gateway, GETS_500, &at, policy, why);
                false
            }
            Action::Fail(_) => {
                self.failing_rule(index, &at);
                false
            }
            action => {
                let mut judges = served.policies.settings.upstreams().filter(|upstream| upstream.authorizes());
                let is_asked = judges.all(|to| {
                    self.reaches(claim, &served.policies.on_gateway(to), None, "no request is authorised", &at)
                });
                let Action::Forward(backends) = action else { return is_asked };
                let mut serves_any = false;
                for ((at, reference), backend) in self.weighted(index).zip(backends) {
                    serves_any |= match &backend.target {
                        Target::Upstream(upstream) => self.reaches(claim, upstream, None, "requests get 503", &at),
                        Target::Redirect(_) => true,
                        Target::Invalid => self.invalid_backend(reference, GETS_500, &at),
                    };
                }
                is_asked && serves_any
            }
        }
    }

    fn failing_rule(&mut self, index: usize, at: &str) {
        let filters = format!("{at}/filters/");
        let is_fatal = |own: &&Problem| own.pointer.starts_with(&filters) && !own.pointer.contains("/requestMirror");
        if let Some(problem) = self.rules.unresolved.iter().find(is_fatal) {
            self.add(outage(Cause::InvalidRule, GETS_500, &problem.pointer, problem));
        } else if self.is_valid(index) {
            self.lacks_backend(index, GETS_500);
            for (at, reference) in self.weighted(index) {
                self.invalid_backend(reference, GETS_500, &at);
            }
        }
    }

    fn stream(&mut self, listener: &Listener, Stream { backends, claim, .. }: &Stream) -> bool {
        let valid: Vec<usize> = (0..self.route.spec.rules.len()).filter(|index| self.is_valid(*index)).collect();
        if self.rules.streams.is_empty() && self.route.key.kind != Kind::Ingress {
            self.lacks_backend(valid.first().copied().unwrap_or_default(), IS_CUT);
            return false;
        }
        let passing = self.rules.requests.iter().find(|own| {
            own.terms.as_ref().is_some_and(|terms| terms.passes_through && terms.hostnames.contains(&claim.listener))
        });
        if let Some(rule) = passing.filter(|rule| matches!(rule.model.action, Action::Fail(_))) {
            self.failing_rule(rule.index, &format!("/spec/rules/{}", rule.index));
            return false;
        }
        if backends.is_empty() {
            let targets = [self.route.key.clone(), listener.owner.clone(), Kind::Gateway.key(&claim.gateway)];
            let above = targets.into_iter().flat_map(|own| self.db.attached_policies.values(&(Kind::AuthPolicy, own)));
            let policy = above.filter(|own| own.closes).map(|own| own.policy).next();
            self.closed(&claim.gateway, IS_CUT, "/spec", policy, "an AuthPolicy admits no client");
            return false;
        }
        let references: Vec<_> = valid.into_iter().flat_map(|index| self.weighted(index)).collect();
        let mut serves_any = self.route.key.kind == Kind::Ingress;
        for (position, ((at, reference), (_, destination))) in references.iter().zip(&self.rules.streams).enumerate() {
            // The backends of a UDPRoute are all in one upstream.
            let upstream = backends.get(position).or(backends.first()).and_then(|(_, upstream)| upstream.as_ref());
            serves_any |= match upstream.zip(destination.as_ref()) {
                Some((upstream, to)) => self.reaches(claim, upstream, Some(&to.backend), IS_CUT, at),
                None => self.invalid_backend(reference, IS_CUT, at),
            };
        }
        serves_any
    }

    /// Whether an upstream has an endpoint, or just one of its backends does.
    fn reaches(&mut self, claim: &Claim, to: &Upstream, only: Option<&BackendPort>, effect: &str, at: &str) -> bool {
        let starved = self.db.starved.get(&(claim.gateway.clone(), to.clone().into())).unwrap_or_default();
        let Some(own) = starved.iter().find(|own| only.is_none_or(|only| *only == own.backend)) else { return true };
        self.add(blame(outage(own.cause, effect, at, &own.problem), [&own.backend.key]));
        false
    }

    /// The reference leads nowhere, or else to a backend whose BackendTLSPolicy is broken.
    fn invalid_backend(&mut self, reference: &BackendRef, effect: &str, at: &str) -> bool {
        let within = format!("{at}/");
        let is_about_it = |own: &&Problem| *own.pointer == *at || own.pointer.starts_with(&within);
        let backend = reference.object.key(self.route.name(), Kind::Service);
        if let Some(problem) = self.rules.unresolved.iter().find(is_about_it) {
            self.add(blame(outage(Cause::InvalidBackend, effect, &problem.pointer, problem), &backend));
        } else if let Some(backend) = backend {
            let attached = self.db.attached_policies.values(&(Kind::BackendTlsPolicy, backend.clone()));
            if let Some(policy) = attached.iter().map(|own| &own.policy).find(|policy| policy.broken) {
                let outage = outage(Cause::ClosedByPolicy, effect, at, &self.fault_of(policy));
                self.add(blame(outage, [&policy.key, &backend]));
            }
        }
        false
    }

    fn lacks_backend(&mut self, index: usize, effect: &str) {
        if self.weighted(index).next().is_some() {
            return;
        }
        let (at, why, remedy) = match self.route.spec.rules.get(index) {
            Some(rule) if !rule.backend_refs.is_empty() => {
                ("/backendRefs", "every backend has the weight 0", "give one a weight above 0")
            }
            _ => ("", "the rule has no backend", "give it backendRefs"),
        };
        let problem = Problem::new("NoBackend", "", why, remedy).warning();
        self.add(outage(Cause::NoBackend, effect, &format!("/spec/rules/{index}{at}"), &problem));
    }

    fn closed(&mut self, gateway: &Name, effect: &str, at: &str, policy: Option<Arc<Policy>>, otherwise: &str) {
        if policy.is_none()
            && let Some((problem, lost)) = lost::why_quarantined(self.db, &self.route.key)
        {
            let outage = blame(outage(Cause::ClosedByPolicy, effect, at, &problem), [&lost]);
            return self.add(Outage { gateway: Some(gateway.clone()), ..outage });
        }
        let problem = match &policy {
            Some(policy) => self.fault_of(policy),
            None => Problem::new("ClosedByPolicy", "", otherwise, "see the status of the route and of its policies"),
        };
        let targets = policy.iter().flat_map(|policy| &policy.targets).map(|target| &target.key);
        let culprits = policy.iter().map(|policy| &policy.key).chain(targets.filter(|key| !key.kind.is_route()));
        let outage = blame(outage(Cause::ClosedByPolicy, effect, at, &problem), culprits);
        self.add(Outage { gateway: Some(gateway.clone()), ..outage });
    }

    /// In a cluster, a route's status tells nothing of what another namespace's policy refers to.
    fn fault_of(&self, policy: &Policy) -> Problem {
        let may_tell = !self.db.in_cluster() || policy.key.name.namespace == self.route.name().namespace;
        let of_targets = policy.targets.iter().flat_map(|target| &target.fault).map(|(_, problem)| problem);
        let closes = match policy.key.is_made() {
            true => "an annotation cannot be applied".to_owned(),
            false => format!("{} cannot be applied", policy.key),
        };
        match policy.problems.iter().chain(of_targets).next().filter(|_| may_tell) {
            Some(own) => Problem {
                reason: "ClosedByPolicy",
                message: format!("{closes}: {}", own.message).into(),
                ..own.clone()
            },
            None => Problem::new("ClosedByPolicy", "", closes, "see that policy's status"),
        }
    }

    /// A rule's references that get traffic, each with its pointer, in the order of the model's backends.
    fn weighted(&self, index: usize) -> impl Iterator<Item = (String, &'a BackendRef)> + use<'a> {
        let all = self.route.spec.rules.get(index).into_iter().flat_map(|rule| &rule.backend_refs).enumerate();
        all.filter(|(_, own)| own.weight != Some(0))
            .map(move |(position, own)| (format!("/spec/rules/{index}/backendRefs/{position}"), &own.backend))
    }

    fn is_valid(&self, index: usize) -> bool {
        self.rules.invalid.iter().all(|(own, _)| *own != index)
    }

    fn add(&mut self, outage: Outage) {
        if !self.outages.contains(&outage) {
            self.outages.push(outage);
        }
    }
}

fn outage(cause: Cause, effect: &str, at: &str, why: &Problem) -> Outage {
    let problem = Problem { pointer: at.into(), message: format!("{effect}: {}", why.message).into(), ..why.clone() };
    Outage { cause, problem, culprits: Vec::new(), gateway: None }
}

fn blame<'a>(outage: Outage, culprits: impl IntoIterator<Item = &'a Key>) -> Outage {
    Outage { culprits: culprits.into_iter().cloned().collect(), ..outage }
}
