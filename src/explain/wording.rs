//! Filters in a line each. No line holds a key, or the value of a header that a filter sets.

use crate::{
    feature::list,
    model::{Filters, Match, PathMatch, PathModifier, Session},
};

pub fn filters(filters: Option<&Filters>, matcher: &Match, path: &str) -> Vec<String> {
    let Some(Filters { request_headers, response_headers, rewrite, mirrors, cors, session }) = filters else {
        return Vec::new();
    };
    let mut lines = request_headers.describe("request");
    lines.extend(rewrite.hostname.iter().map(|host| format!("rewrites the host to {host}")));
    lines.extend(rewrite.path.iter().map(|new| format!("rewrites the path to {}", new_path(Some(new), matcher, path))));
    lines
        .extend(mirrors.iter().map(|own| format!("mirrors {}% to {}", f64::from(own.per_million) / 1e4, own.upstream)));
    lines.extend(cors.iter().map(|cors| format!("allows the origins {}", list(cors.allow_origins.iter().cloned()))));
    lines.extend(session.iter().map(|own| match own {
        Session::Cookie { name, .. } => format!("keeps a client on its endpoint by the cookie {name}"),
        Session::Header(name) => format!("keeps a client on its endpoint by the header {name}"),
    }));
    lines.extend(response_headers.describe("response"));
    lines
}

/// What a rewrite or a redirect makes of a path that `matcher` takes.
pub fn new_path(modifier: Option<&PathModifier>, matcher: &Match, path: &str) -> String {
    let new = match (modifier, &matcher.path) {
        (Some(PathModifier::ReplaceFullPath { path }), _) => path.clone(),
        (Some(PathModifier::ReplacePrefixMatch { prefix }), PathMatch::Prefix(old)) => {
            prefix.trim_matches('/').to_owned() + path.get(old.len()..).unwrap_or(path)
        }
        (Some(PathModifier::Regex { pattern, substitution }), _) => {
            let group = regex::Regex::new(r"\\(\d)").expect("the pattern is valid");
            let replacement = group.replace_all(&substitution.replace('$', "$$"), "$${$1}").into_owned();
            let pattern = regex::bytes::RegexBuilder::new(pattern).unicode(false).build();
            pattern.map_or(path.into(), |pattern| {
                String::from_utf8_lossy(&pattern.replace_all(path.as_bytes(), replacement.as_bytes())).into()
            })
        }
        _ => path.into(),
    };
    if new.starts_with('/') { new } else { format!("/{new}") }
}
