//! A rule's matches, and how specific each is.

use std::sync::Arc;

use super::{regex, text};
use crate::{
    api::{
        Problem,
        route::{self, MatchType, MethodMatch, ValueMatch},
    },
    model::{Match, PathMatch, TextMatch, spelling::canonical_path},
};

/// Compared in order, and the greater wins.
///
/// For HTTP: the type of path (exact, regex, prefix), its length, the method, headers and query parameters.
/// The term of the method starts at 1, since an Ingress has 0 there and so loses a tie.
/// For gRPC: the type and length of the service, the same of the method, and headers.
pub type Precedence = [u16; 5];

pub fn matches(rule: &route::Rule, grpc: bool, at: &str) -> Result<Vec<(Arc<Match>, Precedence)>, Problem> {
    let everything = [route::Match::default()];
    let written = if rule.matches.is_empty() { &everything[..] } else { &rule.matches };
    let resolve = |(index, written)| {
        let at = format!("{at}/matches/{index}");
        let (matcher, precedence) = if grpc { grpc_match(written, &at)? } else { http_match(written, &at)? };
        Ok((Arc::new(matcher), precedence.map(|term| u16::try_from(term).unwrap_or(u16::MAX))))
    };
    written.iter().enumerate().map(resolve).collect()
}

fn http_match(written: &route::Match, at: &str) -> Result<(Match, [usize; 5]), Problem> {
    let value = written.path.as_ref().and_then(|path| path.value.as_deref()).unwrap_or("/");
    let value_at = format!("{at}/path/value");
    let (rank, length, path) = match written.path.as_ref().and_then(|path| path.r#type) {
        Some(MatchType::Exact) => {
            let path = canonical_path(value);
            text::path(value, &value_at).and(Ok((2, path.len(), PathMatch::Exact(path.into()))))?
        }
        Some(MatchType::RegularExpression) => {
            regex::check(value, &value_at).and(Ok((1, value.len(), PathMatch::Regex(value.into()))))?
        }
        Some(MatchType::PathPrefix) | None => {
            let prefix = canonical_path(value.trim_end_matches('/'));
            text::path(value, &value_at).and(Ok((0, prefix.len(), PathMatch::Prefix(prefix.into()))))?
        }
    };
    let method = if let Some(MethodMatch::Http(method)) = &written.method { Some(method.clone()) } else { None };
    let headers = headers(written, at)?;
    let query = values(&written.query_params, str::to_owned, &format!("{at}/queryParams"))?;
    let precedence = [rank, length, 1 + method.iter().len(), headers.len(), query.len()];
    Ok((Match { path, method, headers, query }, precedence))
}

fn grpc_match(written: &route::Match, at: &str) -> Result<(Match, [usize; 5]), Problem> {
    let (is_regex, service, method) = match &written.method {
        Some(MethodMatch::Grpc { r#type, service, method }) => {
            (*r#type == Some(MatchType::RegularExpression), service.as_deref(), method.as_deref())
        }
        _ => (false, None, None),
    };
    let (service, method) = (service.filter(|name| !name.is_empty()), method.filter(|name| !name.is_empty()));
    // A fully qualified name may start with a dot, which a call's path never has.
    let service = service.map(|name| if is_regex { name } else { name.trim_start_matches('.') });
    let path = match (is_regex, service, method) {
        (_, None, None) => PathMatch::Prefix("".into()),
        (false, Some(service), None) => PathMatch::Prefix(format!("/{service}").into()),
        (false, Some(service), Some(method)) => PathMatch::Exact(format!("/{service}/{method}").into()),
        (false, None, Some(method)) => PathMatch::Regex(format!("/[^/]+/{}", regex_syntax::escape(method)).into()),
        (true, ..) => {
            let segment = |pattern: Option<&str>, field: &str| {
                pattern.map_or(Ok("[^/]+".into()), |pattern| regex::segment(pattern, &format!("{at}/method/{field}")))
            };
            PathMatch::Regex(format!("/{}/{}", segment(service, "service")?, segment(method, "method")?).into())
        }
    };
    let headers = headers(written, at)?;
    let rank = |name: Option<&str>| name.map_or((0, 0), |name| (if is_regex { 1 } else { 2 }, name.len()));
    let (service, method) = (rank(service), rank(method));
    let precedence = [service.0, service.1, method.0, method.1, headers.len()];
    Ok((Match { path, method: None, headers, query: Vec::new() }, precedence))
}

type Values = Vec<(Box<str>, TextMatch)>;

fn headers(written: &route::Match, at: &str) -> Result<Values, Problem> {
    values(&written.headers, str::to_ascii_lowercase, &format!("{at}/headers"))
}

/// Only the first match on a name counts.
fn values(written: &[ValueMatch], canonical: fn(&str) -> String, at: &str) -> Result<Values, Problem> {
    let mut values = Values::new();
    for (index, ValueMatch { r#type, name, value }) in written.iter().enumerate() {
        let name: Box<str> = canonical(name).into();
        if values.iter().any(|(earlier, _)| *earlier == name) {
            continue;
        }
        text::header_name(&name, &format!("{at}/{index}/name"))?;
        let matcher = match r#type {
            Some(MatchType::RegularExpression) => {
                regex::check(value, &format!("{at}/{index}/value")).and(Ok(TextMatch::Regex(value.clone())))?
            }
            _ => TextMatch::Exact(value.clone()),
        };
        values.push((name, matcher));
    }
    values.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(values)
}
