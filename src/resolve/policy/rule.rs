//! The policies in force on one rule of a route.

use std::sync::Arc;

use super::{
    Setting,
    precedence::{Attached, Decision, Rank, decide, on_listeners, on_object},
};
use crate::{
    api::{
        Key, Kind, Name,
        traffic::{RateLimitKey, RateLimitKeyType},
    },
    model::{Auth, Policies},
    resolve::{Resolver, cluster::with_client_certificate, listener::Listener, rules::Rule, status::Note},
};

/// What is in force on a rule, and whether an AuthPolicy that cannot be applied closes it.
pub fn on_rule(
    db: &Resolver,
    gateway: &Name,
    listener: &Listener,
    route: &Key,
    rule: &Rule,
    notes: &mut Vec<(Key, Note)>,
) -> (Policies, bool) {
    let [auth, traffic] = ranks_on_rule(db, gateway, listener, route, rule);
    let is_broken = auth.iter().flatten().any(|attached| attached.closes);
    let (auth, traffic) = (decide(if is_broken { &[] } else { &auth }), decide(&traffic));
    let unmet = auth.unmet();
    let is_closed = is_broken || !unmet.is_empty();

    let mut policies = Policies::default();
    for decision in (!is_closed).then_some(&auth).into_iter().chain([&traffic]) {
        notes.extend(decision.overruled.iter().map(|(policy, field, by)| {
            (policy.key.clone(), Note::Overruled { gateway: gateway.clone(), field, by: by.key.clone() })
        }));
        decision.origins(&mut policies.origins);
        decision.settings().for_each(|setting| apply(setting.clone(), &mut policies));
    }
    notes.extend(unmet.iter().map(|(policy, field, by)| {
        (policy.key.clone(), Note::Unmet { gateway: gateway.clone(), field, by: by.key.clone() })
    }));
    notes.extend(
        uncounted(&traffic, &policies.auth).map(|(policy, header)| {
            (policy.clone(), Note::Uncounted { gateway: gateway.clone(), header: header.into() })
        }),
    );
    if let Some(external) = &mut policies.auth.external
        && let Some(upstream) = with_client_certificate(db, gateway, &external.upstream)
    {
        Arc::make_mut(external).upstream = upstream;
    }
    let (own, inherited) = (rule.timeouts, &mut policies.timeouts);
    inherited.request = own.request.or(inherited.request);
    inherited.backend_request = own.backend_request.or(inherited.backend_request);
    policies.retry = rule.retry.as_deref().cloned().or(policies.retry).filter(|retry| retry.attempts > 0);
    (policies, is_closed)
}

/// Of AuthPolicies and of TrafficPolicies, the broadest first.
pub fn ranks_on_rule(db: &Resolver, gateway: &Name, listener: &Listener, route: &Key, rule: &Rule) -> [Vec<Rank>; 2] {
    let ranks = |kind| {
        let mut ranks = on_listeners(db, kind, gateway, &[listener]);
        ranks.extend(on_object(db, kind, route, rule.section.as_deref().as_slice()));
        ranks
    };
    let mut auth = ranks(Kind::AuthPolicy);
    let named = rule.auth_policies.iter().filter_map(|key| db.policies.get(key));
    auth.push(named.map(|policy| Attached { closes: policy.broken, policy, section: None }).collect());
    [auth, ranks(Kind::TrafficPolicy)]
}

fn apply(setting: Setting, policies: &mut Policies) {
    match setting {
        Setting::Jwt(jwt) => policies.auth.jwt = jwt,
        Setting::ApiKey(api_key) => policies.auth.api_key = Some(api_key),
        Setting::External(external) => policies.auth.external = Some(external),
        Setting::Authorization(authorization) => policies.auth.authorization.push(authorization),
        Setting::RateLimits(limits) => policies.rate_limits.extend(limits),
        Setting::Bandwidth(bandwidth) => policies.bandwidth = Some(bandwidth),
        Setting::MaxRequestBytes(size) => policies.max_request_bytes = Some(size),
        Setting::Retry(retry) => policies.retry = Some(retry),
        Setting::Timeouts(timeouts) => policies.timeouts = timeouts,
        Setting::GrpcWeb(cors) => policies.grpc_web = Some(cors),
        _ => {}
    }
}

/// The headers by which a policy's limits count, but which authentication removes first.
fn uncounted<'a>(traffic: &'a Decision, auth: &'a Auth) -> impl Iterator<Item = (&'a Key, &'a str)> {
    let providers = auth.jwt.iter().flat_map(|jwt| &jwt.requirement.providers).filter(|provider| !provider.forward);
    let sources = providers.map(|provider| &provider.from).chain(auth.api_key.iter().map(|keys| &keys.from));
    let removed = sources.flat_map(|sources| &sources.headers).map(|header| header.name.as_str());
    removed.flat_map(move |header| {
        let is_it = move |key: &RateLimitKey| {
            key.r#type == RateLimitKeyType::Header
                && key.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(header))
        };
        traffic.chosen.iter().filter_map(move |(policy, _, setting)| {
            let Setting::RateLimits(limits) = setting else { return None };
            limits.iter().flat_map(|own| &own.limit.by).any(is_it).then_some((&policy.key, header))
        })
    })
}
