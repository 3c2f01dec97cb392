//! An Ingress's path and `rewrite-target` as a match and a rewrite.
//!
//! Of regular expressions, only those that spell a prefix are converted. In Gateway API the others would outrank every
//! prefix, and could not feed a rewrite.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Pattern {
    pub exact: bool,
    /// A prefix has no trailing slash, unless it is `/`.
    pub value: String,
    /// The original also took requests in which the last segment goes on, as `/cart` takes `/carts`.
    pub narrowed: bool,
    pub rewrite: Option<Value>,
}

/// What may follow the literal part of a prefix; how a `rewrite-target` ends that keeps the rest of the path; and
/// whether it matches within a segment.
const TAILS: [(&str, Option<&str>, bool); 9] = [
    ("(/|$)(.*)", Some("/$2"), false),
    ("(/|$)", None, false),
    ("/?(.*)", Some("/$1"), true),
    ("/(.*)", Some("/$1"), false),
    ("(/.*)", Some("$1"), false),
    ("(.*)", Some("$1"), true),
    (".*", None, true),
    ("/*", None, true),
    ("", None, true),
];

impl Pattern {
    pub fn everything() -> Self {
        Self { exact: false, value: "/".into(), narrowed: false, rewrite: None }
    }

    /// `regex` says whether the Ingress turns regular expressions on.
    pub fn new(path: &str, path_type: &str, regex: bool, target: Option<&str>) -> Result<Self, &'static str> {
        let target = target.filter(|target| *target != path);
        let is_literal =
            |text: &str| !text.contains(['(', ')', '[', ']', '{', '}', '*', '+', '?', '|', '^', '$', '\\']);
        let (mut pattern, rest) = if path_type != "ImplementationSpecific" && (!regex || is_literal(path)) {
            (Self::literal(path, path_type == "Exact", false)?, None)
        } else {
            let path = path.replace(r"\.", ".");
            let split = |&(tail, rest, open): &(_, _, bool)| {
                Some((path.strip_suffix(tail).filter(|head| is_literal(head))?, rest, open))
            };
            match (TAILS.iter().find_map(split), path.strip_suffix('$').filter(|head| is_literal(head))) {
                (Some((head, rest, open)), _) => (Self::literal(head, false, open)?, rest),
                (None, Some(whole)) => (Self::literal(whole, true, false)?, None),
                (None, None) => return Err("it is a regular expression that is no plain prefix"),
            }
        };
        pattern.rewrite = target.map(|target| rewrite(target, rest)).transpose()?;
        Ok(pattern)
    }

    fn literal(path: &str, exact: bool, open: bool) -> Result<Self, &'static str> {
        let value = if exact { path } else { path.trim_end_matches('/') };
        let narrowed = open && !path.is_empty() && !path.ends_with('/');
        let value = if value.is_empty() { "/" } else { value };
        is_path(value).then(|| Self { exact, value: value.into(), narrowed, rewrite: None }).ok_or(NO_PATH)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.exact, &self.value) == (other.exact, &other.value)
    }

    /// Whether the original matched the other's path, which is more specific.
    pub fn covers(&self, other: &Self) -> bool {
        let is_below = |rest: &str| self.narrowed || rest.is_empty() || rest.starts_with('/');
        !self.exact
            && !self.is_same(other)
            && other.value.strip_prefix(self.value.trim_end_matches('/')).is_some_and(is_below)
    }

    pub fn http_match(&self) -> Value {
        json!({"path": {"type": if self.exact { "Exact" } else { "PathPrefix" }, "value": self.value}})
    }

    /// None unless it is everything, a service or a method.
    pub fn grpc_match(&self) -> Option<Value> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| !c.is_ascii_digit())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let is_service = |name: &str| name.split('.').all(is_word);
        match self.value[1..].split('/').collect::<Vec<_>>()[..] {
            [""] if !self.exact => Some(json!({})),
            [service] if !self.exact && is_service(service) => Some(json!({"method": {"service": service}})),
            [service, method] if is_service(service) && is_word(method) => {
                Some(json!({"method": {"service": service, "method": method}}))
            }
            _ => None,
        }
    }
}

const NO_PATH: &str = "Gateway API takes no such path";

fn rewrite(target: &str, rest: Option<&str>) -> Result<Value, &'static str> {
    let is_fixed = |path: &str| is_path(path) && !path.contains('$');
    let prefix = rest.and_then(|rest| target.strip_suffix(rest)).map(|head| head.trim_end_matches('/'));
    match prefix.map(|prefix| if prefix.is_empty() { "/" } else { prefix }) {
        Some(prefix) if is_fixed(prefix) => Ok(json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": prefix})),
        _ if is_fixed(target) => Ok(json!({"type": "ReplaceFullPath", "replaceFullPath": target})),
        _ => Err("its rewrite-target replaces neither a prefix nor the whole path"),
    }
}

pub fn is_path(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "/-._~!$&'()*+,;=:@".contains(c);
    text.starts_with('/')
        && text.chars().all(is_allowed)
        && !text.contains("//")
        && !text.split('/').any(|segment| matches!(segment, "." | ".."))
}
