//! What a route's rules do, whichever listeners they are on.
//!
//! A rule that cannot be served keeps its matches and fails its requests, so that they never reach a broader rule.
//! One with an invalid match does so only where it is guarded, and is dropped elsewhere.

use std::sync::Arc;

use super::{
    Resolver,
    backend::{self, Destination},
    filters::{References, Resolved, Scope, filters},
    matches::{Precedence, matches},
    reference::{follow, not_found},
    session::session,
    widen::widened,
};
use crate::{
    api::{
        Key, Kind, Manifest, Problem, Transport, distinct,
        filter::{self, Filter},
        reference::{BackendRef, ObjectRef},
        route::{self, Route},
    },
    feature::{ExternalAuth, Resolve},
    ingress::{Rank, Terms},
    model::{self, Action, Backend, Duration, Match, PathMatch, Retry, Setting, Target, Timeouts, Upstream},
};

#[derive(Default, PartialEq)]
pub struct Rules {
    /// Of an HTTPRoute or a GRPCRoute.
    pub requests: Vec<ResolvedRule>,
    /// Of any other route: backends by weight, which is above 0.
    pub streams: Vec<(u32, Option<Destination>)>,
    /// Every Service and Backend that a rule may use.
    pub backends: Vec<Key>,
    pub unresolved: Vec<Problem>,
    /// By the rule's position.
    pub invalid: Vec<(usize, Problem)>,
    /// Whether it is readable and, if it has rules, any of them is valid.
    pub accepted: bool,
}

#[derive(PartialEq)]
pub struct ResolvedRule {
    pub index: usize,
    pub section: Option<Box<str>>,
    pub matches: Box<[(Arc<Match>, Precedence)]>,
    pub model: Arc<model::Rule>,
    /// Those that its filters name, whether or not they exist.
    pub auth_policies: Box<[Key]>,
    /// Present if it has such filters, valid or not.
    pub external_auth: Option<Box<ExternalAuth>>,
    /// The Services and Backends that it names and may use, whether or not it can be served.
    pub backends: Box<[Key]>,
    /// A match is invalid, and stands here widened to all that it may have meant.
    pub is_widened: bool,
    pub timeouts: Timeouts,
    pub retry: Option<Box<Retry>>,
    /// Of an Ingress's rule.
    pub terms: Option<Arc<Terms>>,
}

impl ResolvedRule {
    /// Those that an Ingress's annotations and its class come to.
    pub fn made_policies(&self) -> &[Key] {
        self.terms.as_ref().map_or(&[], |terms| &terms.policies)
    }
}

/// Collects what the references of one route lead to.
struct Context<'a> {
    db: &'a Resolver,
    route: &'a Manifest<Route>,
    rules: Rules,
    /// Of the rule at hand.
    terms: Option<&'a Arc<Terms>>,
}

/// An Ingress has `terms` for each rule.
pub fn rules(db: &Resolver, route: &Manifest<Route>, terms: &[Arc<Terms>]) -> Rules {
    if let Some(why) = &route.unreadable {
        return Rules { invalid: vec![(0, Problem::unreadable(why))], ..Rules::default() };
    }
    let mut context = Context { db, route, rules: Rules::default(), terms: None };
    if route.spec.rules.is_empty() {
        context.rules.invalid.extend(refuse_default_gateways(&route.spec).err().map(|problem| (0, problem)));
    }
    for (index, rule) in route.spec.rules.iter().enumerate() {
        let at = format!("/spec/rules/{index}");
        context.terms = terms.get(index);
        let outcome = match route.key.kind {
            Kind::HttpRoute | Kind::GrpcRoute | Kind::Ingress => context.add_requests(index, rule, &at),
            _ => context.add_streams(rule, &at),
        };
        match outcome {
            Ok(()) => {}
            Err(problem) if problem.is_reference() => context.rules.unresolved.push(problem),
            Err(problem) => context.rules.invalid.push((index, problem)),
        }
    }
    let mut rules = context.rules;
    rules.accepted = rules.invalid.len() < route.spec.rules.len().max(1);
    rules.backends = distinct(rules.backends).into();
    rules.requests.shrink_to_fit();
    rules
}

fn refuse_default_gateways(route: &Route) -> Result<(), Problem> {
    match route.use_default_gateways.as_deref() {
        None | Some("None") => Ok(()),
        Some(_) => Err(Problem::unimplemented("/spec/useDefaultGateways", "default Gateways")),
    }
}

impl Context<'_> {
    fn add_requests(&mut self, index: usize, rule: &route::Rule, at: &str) -> Result<(), Problem> {
        let key = &self.route.key;
        let grpc = key.kind == Kind::GrpcRoute;
        let (mut matches, bad_match) = match matches(rule, grpc, at) {
            Ok(matches) => (matches, None),
            Err(problem) => (widened(rule, grpc), Some(problem)),
        };
        if let Some(Rank { is_exact, length, order }) = self.terms.map(|terms| terms.rank) {
            matches.iter_mut().for_each(|(_, precedence)| *precedence = [2 * u16::from(is_exact), length, 0, order, 0]);
        }
        let section = rule.name.as_deref().map_or_else(|| index.to_string(), str::to_owned);
        let name = format!("{}/{}/{section}", key.kind.name().to_lowercase(), key.name);
        let is_widened = bad_match.is_some();
        let matches_prefix = matches.iter().all(|(matcher, _)| matches!(matcher.path, PathMatch::Prefix(_)));
        let behaviour = bad_match.map_or_else(|| self.behaviour(rule, &name, matches_prefix, at), Err);
        let ((action, resolved), outcome) = match behaviour {
            Ok(behaviour) => (behaviour, Ok(())),
            Err(problem) => ((Action::Fail("the route is misconfigured"), Resolved::default()), Err(problem)),
        };
        let model = model::Rule {
            name: name.into(),
            grpc,
            action,
            filters: Resolved::boxed(resolved.filters),
            origin: key.clone(),
        };
        let route::Timeouts { request, backend_request } = rule.timeouts;
        let retry = rule.retry.as_ref().map(|retry| Retry {
            attempts: retry.attempts.unwrap_or(1).try_into().unwrap_or(u32::MAX),
            backoff: retry.backoff.filter(|backoff| *backoff > Duration::ZERO),
            codes: retry.codes.clone(),
            ..Retry::default()
        });
        self.rules.requests.push(ResolvedRule {
            index,
            section: rule.name.clone(),
            matches: matches.into(),
            model: Arc::new(model),
            auth_policies: rule.filters.iter().filter_map(|filter| self.named_policy(filter)).collect(),
            external_auth: ExternalAuth::of(&rule.filters, resolved.external_auth).map(Box::new),
            backends: self.named_backends(rule),
            is_widened,
            timeouts: Timeouts { request, backend_request, idle: None },
            retry: retry.map(Box::new),
            terms: self.terms.cloned(),
        });
        outcome
    }

    fn named_policy(&self, filter: &Filter) -> Option<Key> {
        let Filter::ExtensionRef { extension_ref } = filter else { return None };
        Some(Kind::AuthPolicy.key(&self.route.name().refer(None, &extension_ref.name)))
    }

    fn named_backends(&self, rule: &route::Rule) -> Box<[Key]> {
        let mirrors = rule.filters.iter().filter_map(|filter| match filter {
            Filter::RequestMirror { request_mirror } => Some(&request_mirror.backend_ref),
            _ => None,
        });
        let references = rule.backend_refs.iter().map(|own| &own.backend).chain(mirrors);
        let kinds = [Kind::Service, Kind::Backend];
        references.filter_map(|own| follow(self.db, &self.route.key, &own.object, &kinds, "").ok()).collect()
    }

    fn behaviour(
        &mut self,
        rule: &route::Rule,
        name: &str,
        matches_prefix: bool,
        at: &str,
    ) -> Result<(Action, Resolved), Problem> {
        refuse_default_gateways(&self.route.spec)?;
        let mut resolved = filters(self, &rule.filters, Scope { on_backend: false, matches_prefix }, at)?;
        if let Some(redirect) = resolved.redirect.take() {
            return Ok((Action::Redirect(Box::new(redirect)), resolved));
        }
        if let Some(written) = &rule.session_persistence {
            resolved.filters.session = Some(session(written, name, &format!("{at}/sessionPersistence"))?);
        }
        let mut backends = Vec::with_capacity(rule.backend_refs.len());
        for (index, reference) in rule.backend_refs.iter().enumerate() {
            let at = format!("{at}/backendRefs/{index}");
            let own = filters(self, &reference.filters, Scope { on_backend: true, matches_prefix }, &at)?;
            let destination = self.destination(&reference.backend, &at);
            let upstream = destination.and_then(|to| to.for_clients(self.db, self.speaks_grpc())).map(Target::Upstream);
            let target = own.redirect.map(|redirect| Target::Redirect(Box::new(redirect))).or(upstream);
            let (weight, filters) = (reference.weight.unwrap_or(1), Resolved::boxed(own.filters));
            backends.extend((weight > 0).then(|| Backend {
                weight,
                target: target.unwrap_or(Target::Invalid),
                filters,
            }));
        }
        let usable = backends.iter().any(|backend| backend.target != Target::Invalid);
        Ok((if usable { Action::Forward(backends) } else { Action::NO_BACKEND }, resolved))
    }

    fn add_streams(&mut self, rule: &route::Rule, at: &str) -> Result<(), Problem> {
        refuse_default_gateways(&self.route.spec)?;
        for (index, reference) in rule.backend_refs.iter().enumerate() {
            let destination = self.destination(&reference.backend, &format!("{at}/backendRefs/{index}"));
            let weight = reference.weight.unwrap_or(1);
            self.rules.streams.extend((weight > 0).then_some((weight, destination)));
        }
        Ok(())
    }

    fn destination(&mut self, reference: &BackendRef, at: &str) -> Option<Destination> {
        let transport = if self.route.key.kind == Kind::UdpRoute { Transport::Udp } else { Transport::Tcp };
        let found = backend::destination(self.db, &self.route.key, reference, transport, at);
        let destination = found.map_err(|problem| self.rules.unresolved.push(problem)).ok()?;
        self.rules.backends.push(destination.backend.key.clone());
        Some(destination)
    }

    /// None if the backend is invalid, or its BackendTLSPolicy is.
    fn speaks_grpc(&self) -> bool {
        self.route.key.kind == Kind::GrpcRoute || self.terms.is_some_and(|terms| terms.grpc.is_some())
    }
}

impl References for Context<'_> {
    fn mirror(&mut self, reference: &BackendRef, at: &str) -> Option<Upstream> {
        self.destination(reference, at)?.for_requests(self.db, self.speaks_grpc())
    }

    fn external_auth(&mut self, filter: &filter::ExternalAuth, at: &str) -> Result<Setting, Problem> {
        let mut cx = Resolve::new(&self.route.key, self.db);
        let setting = ExternalAuth::resolve(filter, &mut cx, at);
        self.rules.backends.extend(cx.backends);
        setting
    }

    /// A rule names a policy so that all of it applies, which it cannot beside one that sets the same field.
    fn auth_policy(&self, reference: &ObjectRef, beside: &[Key], at: &str) -> Result<Key, Problem> {
        let key = follow(self.db, &self.route.key, reference, &[Kind::AuthPolicy], at)?;
        let policy = self.db.policies.get(&key).ok_or_else(|| not_found(&key, at).because("BackendNotFound"))?;
        for other in beside.iter().filter(|other| **other != key).filter_map(|other| self.db.policies.get(other)) {
            if let Some(field) = other.fields.iter().find(|own| policy.sets(own.field)).map(|own| own.field.name) {
                let message = format!("{} and {key} both set {field}", other.key);
                return Err(Problem::invalid(at, message, "set it in only one of the policies that the rule names"));
            }
        }
        Ok(key)
    }
}
