//! One match of one rule, as entries of `VirtualHost.routes`.
//!
//! Most need one entry. Where Envoy cannot say something in one, narrower entries go first and the last takes what is
//! left, so that together they match what the rule does.

use envoy_types::pb::{
    envoy::config::route::v3::{self as pb, RouteMatch},
    google::protobuf::UInt64Value,
};
use prost::Message;

use super::{
    Earlier, RouteOut, action, as_it_is, configured, cors, edge, filters, headers, matcher,
    proto::{any, embed, literal_header, need, per_million, rest},
    rbac, retry, session, upgrade,
};
use crate::{
    model::{Action, Backend, Match, Route, Target, spelling},
    snapshot::{Part, Type},
};

/// The number of `VirtualHost.routes`.
pub(super) const ROUTES: u32 = 3;

pub fn route(route: &Route, out: &RouteOut) -> Part {
    part(route, out, Vec::new())
}

/// The same, and then entries that refuse every other spelling of what the route takes.
pub fn refusing_lookalikes(route: &Route, out: &RouteOut) -> Part {
    let refuse = |odd| pb::Route {
        r#match: Some(of_its_kind(route, out, odd)),
        action: Some(action::refuse_lookalike()),
        ..rest()
    };
    part(route, out, spelling::lookalikes(&route.matcher).iter().map(refuse).collect())
}

fn part(route: &Route, out: &RouteOut, last: Vec<pb::Route>) -> Part {
    let Route { rule, policies, .. } = route;
    let mut bytes = Vec::new();
    let mut write = |entry: pb::Route, settings: &[&[u8]]| {
        // Envoy's statistics take a name to end at the first dot.
        let stat_prefix = if out.has_stats { rule.name.replace('.', "_") } else { String::new() };
        let entry = pb::Route { name: rule.name.to_string(), stat_prefix, ..entry }.encode_to_vec();
        embed(ROUTES, &[entry, settings.concat()].concat(), &mut bytes);
    };

    let cors = cors::policy(route, out).map(|policy| configured(&filters::CORS, policy)).unwrap_or_default();
    let settings = [cors.clone(), settings(route, out)].concat();
    let fails = matches!(rule.action, Action::Fail(_));
    for earlier in out.earlier.iter().filter(|_| !fails).flat_map(|entries| entries(route, out)) {
        match earlier {
            Earlier::Unguarded(entry) => write(entry, &[]),
            Earlier::Guarded(entry, more) => write(entry, &[&settings, &more]),
        }
    }
    if let Some(preflight) = cors::preflight(route, out) {
        write(preflight, &[&cors]);
    }
    for entry in entries(route, out) {
        // The proxy's own refusals need no guard.
        if matches!(entry.action, Some(pb::route::Action::DirectResponse(_)))
            && !matches!(rule.action, Action::Respond(_))
        {
            write(entry, &[&cors, &out.for_refusals]);
            continue;
        }
        if let Some(upgrade) = upgrade::entry(route, out, &entry) {
            write(upgrade, &[&settings, &out.for_upgrades]);
        }
        write(entry, &[&settings, &out.for_bodies]);
    }
    last.into_iter().for_each(|entry| write(entry, &[]));

    let origins = policies.origins.iter().chain([&rule.origin]).cloned().collect();
    let secrets = policies.settings.secrets().map(|secret| (Type::Secret, secret.name.clone()));
    Part::new(
        rule.origin.to_string().into(),
        bytes,
        route.upstreams().map(|own| need(&own)).chain(secrets).collect(),
        origins,
    )
}

/// Encoded fields of a `Route`, which switch on the filters that all its entries pass.
fn settings(route: &Route, out: &RouteOut) -> Vec<u8> {
    let grpc_web = cors::grpc_web(route, out).map(|(_, fields)| fields.clone());
    let identity = headers::identity(&route.vouched, out).map(|own| configured(&filters::IDENTITY, own));
    let conditions = rbac::per_route(&out.conditions).map(|own| configured(&filters::AUTHORIZATION, own));
    [grpc_web, identity, conditions].into_iter().flatten().flatten().chain(out.fields.iter().copied()).collect()
}

fn of_its_kind(route: &Route, out: &RouteOut, wanted: &Match) -> RouteMatch {
    let mut matcher = matcher::request(wanted);
    // A broader rule that translates gRPC-Web must not get the calls that this one guards.
    if route.rule.grpc && (out.grpc_web.is_some() || route.is_guarded()) {
        matcher.headers.push(matcher::grpc_or_grpc_web());
    } else if route.rule.grpc {
        matcher.grpc = Some(rest());
    }
    matcher
}

fn entries(route: &Route, out: &RouteOut) -> Vec<pb::Route> {
    let matcher = of_its_kind(route, out, &route.matcher);
    match &route.rule.action {
        Action::Fail(message) => finish(route, out, None, action::fail(matcher, message)),
        Action::Redirect(redirect) => finish(route, out, None, action::redirect(route, matcher, redirect)),
        Action::Respond(response) => {
            let mut entries =
                finish(route, out, None, vec![(matcher, action::respond(response.status.into(), &response.body))]);
            let content_type = headers::set("content-type", literal_header(&response.content_type));
            entries.iter_mut().for_each(|entry| entry.response_headers_to_add.insert(0, content_type.clone()));
            entries
        }
        Action::Forward(backends)
            if let Some(own) = route.rule.filters.as_ref().and_then(|own| own.session.as_ref()) =>
        {
            let to = |backend: &Backend, matcher| to_backend(route, out, matcher, backend);
            session::entries(route, own, &matcher, shares(&matcher, backends), to)
        }
        Action::Forward(backends) if backends.len() > 1 && backends.iter().all(is_plain) => {
            finish(route, out, None, action::forward(route, out, matcher, backends, None))
        }
        Action::Forward(backends) => shares(&matcher, backends)
            .into_iter()
            .flat_map(|(backend, matcher)| to_backend(route, out, matcher, backend))
            .collect(),
    }
}

/// Whether a weighted cluster can stand for it.
fn is_plain(backend: &Backend) -> bool {
    backend.filters.is_none() && !matches!(backend.target, Target::Redirect(_))
}

/// Gives each backend a matcher of its own. Envoy draws one number for a request and compares it with each entry's
/// fraction, so the fractions are running totals.
fn shares<'a>(matcher: &RouteMatch, backends: &'a [Backend]) -> Vec<(&'a Backend, RouteMatch)> {
    let total: u64 = backends.iter().map(|backend| u64::from(backend.weight)).sum();
    let mut so_far = 0;
    let shares = backends.iter().map(|backend| {
        so_far += u64::from(backend.weight);
        let runtime_fraction = if so_far < total { per_million((so_far * 1_000_000 / total) as u32) } else { None };
        (backend, RouteMatch { runtime_fraction, ..matcher.clone() })
    });
    shares.collect()
}

fn to_backend(route: &Route, out: &RouteOut, matcher: RouteMatch, backend: &Backend) -> Vec<pb::Route> {
    let actions = match &backend.target {
        Target::Upstream(_) => {
            action::forward(route, out, matcher, std::slice::from_ref(backend), backend.filters.as_deref())
        }
        Target::Redirect(redirect) => action::redirect(route, matcher, redirect),
        Target::Invalid => action::fail(matcher, action::INVALID_BACKEND),
    };
    finish(route, out, Some(backend), actions)
}

/// Makes entries of actions, with the edits to headers of the rule, its backend and its policies.
pub fn finish(route: &Route, out: &RouteOut, backend: Option<&Backend>, actions: action::Cases) -> Vec<pb::Route> {
    let own = route.rule.filters.iter().chain(backend.and_then(|backend| backend.filters.as_ref()));
    let own = own.map(|filters| [&filters.request_headers, &filters.response_headers]);
    let of_policies = |locked| {
        out.header_edits.iter().filter(move |edits| edits.is_locked == locked).map(|edits| edits.value.each_ref())
    };
    // The last has its way, and of locks that is the broadest.
    let layers: Vec<_> = of_policies(false).chain(own).chain(of_policies(true).rev()).collect();
    let entries = actions.into_iter().map(|(matcher, action)| {
        let mut request = headers::request_edits(layers.iter().map(|[request, _]| *request));
        if matches!(action, pb::route::Action::Route(_)) {
            request.start_with(&out.facts[0]);
        }
        request.add.extend(retry::bound_on_each_try(out));
        let mut response = headers::edits(layers.iter().map(|[_, response]| *response));
        response.start_with(&out.facts[1]);
        response.add.extend(
            out.hsts.iter().map(|value| headers::over_https(route.listener, "strict-transport-security", value)),
        );
        pb::Route {
            r#match: Some(matcher),
            typed_per_filter_config: action::spells_out_port(&action)
                .then(|| (edge::DEFAULT_PORT.name.into(), any(as_it_is())))
                .into_iter()
                .collect(),
            request_body_buffer_limit: out
                .retry
                .as_ref()
                .and(Some(retry::BODY_BYTES))
                .max(out.buffer_bytes)
                .map(|value| UInt64Value { value }),
            action: Some(action),
            request_headers_to_remove: request.remove,
            request_headers_to_add: request.add,
            response_headers_to_remove: response.remove,
            response_headers_to_add: response.add,
            ..rest()
        }
    });
    entries.flat_map(|entry| cors::on_own_answer(route, out, entry)).collect()
}
