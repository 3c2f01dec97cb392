//! A request that fits a match, as a question for `explain`. Another rule may well take it, which `explain` then shows.

use regex_syntax::{
    ParserBuilder,
    hir::{Class, Hir, HirKind},
};
use serde::Serialize;

use crate::{
    model::{Hostname, Match, PathMatch, TextMatch},
    resolve::Listener,
};

#[derive(Serialize)]
pub struct Example {
    method: String,
    url: String,
    /// Each as `name: value`.
    headers: Vec<String>,
}

impl Example {
    pub fn request(listener: &Listener, hostnames: &[Hostname], matcher: &Match, is_grpc: bool) -> Self {
        let path = match &matcher.path {
            PathMatch::Exact(path) | PathMatch::Prefix(path) => path.to_string(),
            PathMatch::Regex(pattern) => fitting(pattern),
        };
        let query: Vec<_> = matcher.query.iter().map(|(name, value)| format!("{name}={}", text(value))).collect();
        let query = if query.is_empty() { String::new() } else { format!("?{}", query.join("&")) };
        let headers = matcher.headers.iter().map(|(name, value)| format!("{name}: {}", text(value)));
        Self {
            method: matcher.method.as_deref().unwrap_or(if is_grpc { "POST" } else { "GET" }).into(),
            url: format!("{}/{}{query}", origin(listener, hostnames), path.strip_prefix('/').unwrap_or(&path)),
            headers: headers.chain(is_grpc.then(|| "content-type: application/grpc".into())).collect(),
        }
    }

    pub fn connection(listener: &Listener, hostnames: &[Hostname]) -> Self {
        Self { method: "GET".into(), url: origin(listener, hostnames), headers: Vec::new() }
    }
}

fn origin(listener: &Listener, hostnames: &[Hostname]) -> String {
    let shared = hostnames.iter().filter_map(|own| own.intersect(&listener.hostname));
    let host = match shared.min_by_key(|own| own.is_wildcard()).or(hostnames.first()).filter(|own| !own.is_any()) {
        Some(host) => host.as_str().replace('*', "any"),
        None => "any.example".into(),
    };
    format!("{}://{host}:{}", listener.protocol_name().to_lowercase(), listener.port.number)
}

fn text(wanted: &TextMatch) -> String {
    match wanted {
        TextMatch::Exact(value) => value.to_string(),
        TextMatch::Regex(pattern) => fitting(pattern),
    }
}

/// A short text that a regular expression takes.
fn fitting(pattern: &str) -> String {
    ParserBuilder::new().build().parse(pattern).map(|own| shortest(&own)).unwrap_or_default()
}

fn shortest(expression: &Hir) -> String {
    match expression.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(class) => {
            let holds = |sign: &char| match class {
                Class::Unicode(own) => own.iter().any(|range| (range.start()..=range.end()).contains(sign)),
                Class::Bytes(own) => own.iter().any(|range| (range.start()..=range.end()).contains(&(*sign as u8))),
            };
            ('a'..='z').chain('0'..='9').chain('!'..='~').find(holds).into_iter().collect()
        }
        HirKind::Repetition(repetition) => shortest(&repetition.sub).repeat(repetition.min as usize),
        HirKind::Capture(group) => shortest(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(shortest).collect(),
        HirKind::Alternation(choices) => choices.first().map(shortest).unwrap_or_default(),
    }
}
