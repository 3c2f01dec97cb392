//! Paths to gRPC backends as GRPCRoutes, which take only gRPC calls, and take them before any HTTPRoute.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    api::{Key, Kind, Problem, reason},
    ingress::{Share, Terms},
};

/// `path` is as it is written in the Ingress.
pub fn rule(mut rule: Value, path: &str) -> Result<Value, &'static str> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| !c.is_ascii_digit()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let is_service = |name: &str| name.split('.').all(is_word);
    let path = ["(.*)", ".*"].iter().fold(path, |path, tail| path.strip_suffix(tail).unwrap_or(path));
    let method = match path.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        [""] => None,
        [service] if is_service(service) => Some(json!({"service": service})),
        [service, method] if is_service(service) && is_word(method) => {
            Some(json!({"service": service, "method": method}))
        }
        _ => return Err("it names no gRPC service or method"),
    };
    if let Some(matcher) = rule["matches"][0].as_object_mut() {
        matcher.remove("path");
        matcher.extend(method.map(|method| ("method".into(), method)));
    }
    let is_possible =
        |filter: &Value| !["CORS", "URLRewrite", "RequestRedirect"].iter().any(|own| filter["type"] == *own);
    let fits = rule["filters"].as_array().is_none_or(|filters| filters.iter().all(is_possible));
    fits.then_some(rule).ok_or("a GRPCRoute has no CORS, rewrite or redirect")
}

/// A request could pick its guard by its content type, where a gRPC path and another lead to one Service.
pub fn leak<'a>(host: impl Iterator<Item = (&'a Key, &'a Share)>) -> Option<(Key, Problem)> {
    let guards = |terms: &'a Terms| {
        terms.policies.iter().filter(|key| key.kind == Kind::AuthPolicy).map(digest).collect::<Vec<_>>()
    };
    let mut by_service = HashMap::<String, [Vec<(&Key, &Terms)>; 2]>::new();
    for (key, share) in host {
        for (rule, terms) in share.rules.iter().filter(|(rule, _)| rule.get("backendRefs").is_some()) {
            let service =
                format!("{}/{}", key.name.namespace, rule["backendRefs"][0]["name"].as_str().unwrap_or_default());
            by_service.entry(service).or_default()[usize::from(terms.grpc.is_some())].push((key, terms));
        }
    }
    let leaks = by_service.iter().flat_map(|(service, [plain, grpc])| {
        let pairs = grpc.iter().flat_map(|one| plain.iter().map(move |other| (one, other)));
        pairs.filter(|((_, one), (_, other))| guards(one) != guards(other)).map(move |((key, terms), (other, _))| {
            let message = format!("requests could reach Service {service} past a guard, through this path or {other}");
            ((*key).clone(), Problem::new(reason::CLOSED, &terms.pointer, message, "give both the same guards"))
        })
    });
    leaks.min_by(|(one, own), (other, theirs)| (one, &own.message).cmp(&(other, &theirs.message)))
}

/// The end of a made policy's name follows from its content.
fn digest(policy: &Key) -> &str {
    policy.name.name.rsplit(':').next().unwrap_or_default()
}
