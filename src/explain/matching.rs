//! Whether a rule takes a request, and if not, why.

use super::Request;
use crate::{
    api::Kind,
    envoy,
    feature::{self, GrpcWeb, Transcoding},
    model::{
        Action, Match, PathMatch, Route, TextMatch,
        spelling::{self, Parameter},
    },
    resolve::RouteRank,
};

pub enum Fit {
    Takes,
    /// The request is a CORS preflight for what the rule takes, and the proxy answers it.
    Preflight,
    /// The request is another spelling of one that the rule guards, and the proxy refuses it.
    Lookalike,
    Misses(String),
    /// Not even the path is close.
    Unrelated,
}

pub fn fit(route: &Route, is_exposed: bool, request: &Request) -> Fit {
    let is_its_kind = !route.rule.grpc || request.is_grpc(takes_grpc_web(route));
    match fit_as_written(route, request) {
        Fit::Misses(_) | Fit::Unrelated
            if is_exposed
                && is_its_kind
                && spelling::lookalikes(&route.matcher).iter().any(|odd| takes(odd, request)) =>
        {
            Fit::Lookalike
        }
        fit => fit,
    }
}

fn fit_as_written(route: &Route, request: &Request) -> Fit {
    let wanted = &route.matcher;
    if !takes_path(&wanted.path, request) {
        return almost(&wanted.path, &request.path).map_or(Fit::Unrelated, |why| Fit::Misses(why.into()));
    }
    let is_preflight = request.is_preflight() && envoy::has_cors(route, &feature::route_settings(&route.policies));
    if is_preflight && is_announced(route, request) {
        return Fit::Preflight;
    }
    let is_foreign = route.rule.grpc && !request.is_grpc(takes_grpc_web(route));
    let mut faults = Vec::from_iter(is_foreign.then(|| "a gRPC content type".to_owned()));
    faults.extend(unmet(wanted, request));
    match route.rule.action {
        _ if !faults.is_empty() => Fit::Misses(format!("it needs {}", faults.join(" and "))),
        Action::Forward(_) | Action::Redirect(_) | Action::Respond(_) if is_preflight => Fit::Preflight,
        _ => Fit::Takes,
    }
}

/// The path of the gRPC call that the rule makes of a REST or Connect request.
pub fn transcoded<'a>(route: &'a Route, request: &Request) -> Option<&'a str> {
    let own = route.policies.settings.get::<Transcoding>().filter(|_| route.rule.grpc && !request.is_grpc(true))?;
    let content_type = request.header("content-type").next().unwrap_or_default();
    own.call(&route.matcher, &request.method, &request.path, content_type)
        .filter(|_| unmet(&route.matcher, request).is_empty())
}

fn takes_grpc_web(route: &Route) -> bool {
    route.is_guarded() || route.policies.settings.get::<GrpcWeb>().is_some()
}

pub fn takes(wanted: &Match, request: &Request) -> bool {
    takes_path(&wanted.path, request) && unmet(wanted, request).is_empty()
}

fn takes_path(wanted: &PathMatch, request: &Request) -> bool {
    let path = &*spelling::with_upper_escapes(&request.path);
    match wanted {
        PathMatch::Exact(exact) => **exact == *path,
        PathMatch::Prefix(prefix) => {
            path.strip_prefix(&**prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        }
        PathMatch::Regex(pattern) => request.patterns.takes_whole(pattern, &request.path),
    }
}

/// The slips that people make.
fn almost(wanted: &PathMatch, path: &str) -> Option<&'static str> {
    let (PathMatch::Exact(own) | PathMatch::Prefix(own)) = wanted else { return None };
    match (wanted, path.strip_prefix(&**own)) {
        _ if own.trim_end_matches('/') == path.trim_end_matches('/') => Some("the path differs by a trailing slash"),
        (PathMatch::Prefix(_), Some(_)) => Some("a prefix matches whole segments only"),
        (_, Some(rest)) if rest.starts_with('/') => Some("an exact path matches nothing below it"),
        _ => path
            .get(..own.len())
            .filter(|head| *head != &**own && head.eq_ignore_ascii_case(own))
            .and(Some("paths are case-sensitive")),
    }
}

/// What the request lacks, its path aside.
fn unmet(wanted: &Match, request: &Request) -> Vec<String> {
    let method = wanted.method.iter().filter(|method| ***method != request.method);
    let headers = wanted.headers.iter().filter(|(name, value)| !match &**name {
        ":method" => takes_any(request, value, [&*request.method]),
        ":path" => takes_any(request, value, [&*request.target(&request.path)]),
        _ => takes_any(request, value, request.header(name)),
    });
    let query = wanted.query.iter().filter(|(name, value)| !takes_parameter(request, name, value));
    let method = method.map(|method| format!("the method {method}"));
    let headers = headers.map(|(name, value)| format!("the header {name}{value}"));
    method.chain(headers).chain(query.map(|(name, value)| format!("the query parameter {name}{value}"))).collect()
}

/// Whether a preflight asks about what the rule takes. A rule that needs no method or header takes it as it is.
fn is_announced(route: &Route, request: &Request) -> bool {
    let Match { method, headers, query, .. } = &*route.matcher;
    let method = method.as_deref().or(route.rule.grpc.then_some("POST"));
    let is_named = |(name, value): &(Box<str>, TextMatch)| match &**name {
        "host" | "origin" => takes_any(request, value, request.header(name)),
        _ => request.header("access-control-request-headers").any(|names| names.to_ascii_lowercase().contains(&**name)),
    };
    (method.is_some() || !headers.is_empty())
        && method.is_none_or(|method| request.header("access-control-request-method").any(|own| own == method))
        && headers.iter().all(is_named)
        && query.iter().all(|(name, value)| takes_parameter(request, name, value))
}

fn takes_parameter(request: &Request, name: &str, wanted: &TextMatch) -> bool {
    match spelling::parameter(name, wanted) {
        Parameter::Value(wanted) => takes_any(request, &wanted, request.parameter(name)),
        Parameter::Target(pattern) => request.patterns.takes_whole(&pattern, &request.target(&request.path)),
    }
}

fn takes_any<'a>(request: &Request, wanted: &TextMatch, texts: impl IntoIterator<Item = &'a str>) -> bool {
    texts.into_iter().any(|text| match wanted {
        TextMatch::Exact(exact) => **exact == *text,
        TextMatch::Regex(pattern) => request.patterns.takes_whole(pattern, text),
    })
}

/// Why one of two matches that take a request, and whose hostnames rank equally, comes first.
pub fn advantage(winner: &RouteRank, loser: &RouteRank) -> &'static str {
    const HTTP: [&str; 5] = [
        "the winner's type of path match ranks higher (exact, regex, prefix)",
        "the winner's path is longer",
        "the winner matches the method",
        "the winner matches more headers",
        "the winner matches more query parameters",
    ];
    const GRPC: [&str; 5] = [
        "the winner names the service more exactly",
        "the winner's service is longer",
        "the winner names the method more exactly",
        "the winner's method is longer",
        "the winner matches more headers",
    ];
    match winner.precedence.0.iter().zip(loser.precedence.0).position(|(a, b)| *a != b) {
        Some(2..) if winner.kind == Kind::Ingress => "the winner's path has the longer text",
        Some(2..) if loser.kind == Kind::Ingress => "a route comes before an Ingress",
        _ if winner.takes_any_content != loser.takes_any_content => "GRPCRoutes come before HTTPRoutes",
        Some(term) if winner.kind == Kind::GrpcRoute => GRPC[term],
        Some(term) => HTTP[term],
        None if winner.age.created != loser.age.created => "the winner's route is older",
        None if winner.age.name != loser.age.name => "the routes are equally old, and the winner's name sorts first",
        None => "the winner comes earlier in the route",
    }
}
