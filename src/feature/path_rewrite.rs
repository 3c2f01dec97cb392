//! `rewrite` and `redirect`: a new path by regular expression.

use std::sync::Arc;

use regex::escape;
use regex_syntax::hir::{Hir, HirKind, literal::Extractor};

use super::{Guard, OnInvalid, prelude::*};
use crate::{
    api,
    envoy::{self, Earlier, action, matcher, rbac},
    model::{Action, Match, PathMatch, PathModifier, Redirect, Response, Route, TextMatch},
};

/// Changes the path that the backend gets, after guards have judged the client's. A rule's own `URLRewrite` of the path
/// takes its place. While it is invalid, the targets answer 500.
#[derive(Deserialize, JsonSchema)]
pub struct Substitution {
    /// A regular expression. Each place where it matches the path is replaced, and the query stays.
    #[schemars(length(min = 1, max = 1024))]
    pattern: String,
    /// What goes there. `$1` to `$9` are the pattern's groups, and `$$` is a dollar sign.
    #[schemars(length(max = 1024), pattern("^[ -~]*$"))]
    replacement: String,
}

#[derive(PartialEq)]
pub struct RegexRewrite(pub PathModifier);

impl Feature for RegexRewrite {
    type Policy = TrafficPolicy;
    type Spec = Substitution;
    const FIELD: &str = "rewrite";
    /// It may be what confines clients to a part of the backend.
    const ON_INVALID: OnInvalid = OnInvalid::Close;

    fn resolve(spec: Substitution, _: &mut Resolve, at: &str) -> Result<Self, Problem> {
        spec.resolve(at).map(Self)
    }

    fn encode(&self, out: &mut RouteOut) {
        out.rewrite = Some(out.overridable(self, self.0.clone()));
        // A group could make a segment of its own of the dots at one end of a segment, and so lead out of its place.
        let has_dots =
            rbac::has_header(matcher::header(":path", matcher::regex(r"[^?]*(?:/\.\..*|\.\.(?:[/;%?].*)?)")));
        out.conditions.push(rbac::not(has_dots));
    }

    fn describe(&self) -> String {
        words(Some(&self.0))
    }

    fn weakens(&self, _: Option<&Self>) -> bool {
        false
    }

    fn guard(_: &Substitution) -> Guard {
        Guard::OFF
    }
}

/// Redirects the requests whose path matches. The others go on to the rule's backends, or get 404 if it has none.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RedirectSpec {
    #[serde(flatten)]
    path: Substitution,
    /// The status; 302 unless given.
    #[schemars(extend("enum" = [301, 302, 303, 307, 308]))]
    status_code: Option<u16>,
    /// The scheme; the request's unless given.
    #[schemars(extend("enum" = ["http", "https"]))]
    scheme: Option<String>,
    /// The host; the request's unless given.
    #[schemars(length(max = 253), pattern("^[a-z0-9_.-]+$"))]
    hostname: Option<String>,
    /// The port; the scheme's own if that is given, and else the listener's.
    #[schemars(range(min = 1))]
    port: Option<u16>,
}

#[derive(PartialEq)]
pub struct RegexRedirect {
    /// The whole of every path that is redirected.
    pub paths: PathMatch,
    pub to: Redirect,
}

impl Feature for RegexRedirect {
    type Policy = TrafficPolicy;
    type Spec = RedirectSpec;
    const FIELD: &str = "redirect";
    const SWITCHES_OFF: bool = true;

    fn resolve(spec: RedirectSpec, _: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let RedirectSpec { path, status_code, scheme, hostname, port } = spec;
        let paths = PathMatch::Regex(format!(".*(?:{}).*", path.pattern).into());
        Ok(Self { paths, to: Redirect { scheme, hostname, port, path: Some(path.resolve(at)?), status_code } })
    }

    fn encode(&self, out: &mut RouteOut) {
        out.earlier.push(redirects);
    }

    fn action(&self, own: &Action) -> Option<Action> {
        let not_found = || Response {
            status: 404,
            content_type: "text/plain".into(),
            body: "No redirect matches this request".into(),
        };
        (*own == Action::NO_BACKEND).then(|| Action::Respond(Arc::new(not_found())))
    }

    fn describe(&self) -> String {
        format!("{} with {}", words(self.to.path.as_ref()), self.to.status_code.unwrap_or(302))
    }

    fn weakens(&self, _: Option<&Self>) -> bool {
        false
    }
}

/// Envoy has one matcher for the path, so the rule's own is a condition on the path and query together.
fn redirects(route: &Route, out: &RouteOut) -> Vec<Earlier> {
    let Some(redirect) = route.policies.settings.get::<RegexRedirect>().filter(|_| !route.rule.grpc) else {
        return Vec::new();
    };
    let Match { path, method, headers, query } = &*route.matcher;
    let own = match path {
        PathMatch::Exact(path) => format!(r"{}(?:\?.*)?", escape(path)),
        PathMatch::Prefix(prefix) => format!("{}(?:[/?].*)?", escape(prefix)),
        PathMatch::Regex(pattern) => format!(
            r"(?:{})(?:\?.*)?",
            pattern.strip_suffix('$').filter(|rest| !rest.ends_with('\\')).unwrap_or(pattern)
        ),
    };
    let headers = headers.iter().cloned().chain([(":path".into(), TextMatch::Regex(own.into()))]).collect();
    let both = matcher::request(&Match {
        path: redirect.paths.clone(),
        method: method.clone(),
        headers,
        query: query.clone(),
    });
    let entries = envoy::finish(route, out, None, action::redirect(route, both, &redirect.to));
    entries.into_iter().map(|entry| Earlier::Guarded(entry, Vec::new())).collect()
}

impl Substitution {
    fn starts_with_a_slash(&self) -> bool {
        let digit = self.replacement.strip_prefix('$').and_then(|rest| rest.trim_start_matches('{').chars().next());
        let starts = |(index, pattern): (u32, Hir)| {
            let beginnings = Extractor::new().extract(group(&pattern, index)?);
            Some(beginnings.literals()?.iter().all(|own| own.as_bytes().starts_with(b"/")))
        };
        let first = digit.and_then(|digit| digit.to_digit(10)).zip(regex_syntax::parse(&self.pattern).ok());
        self.replacement.starts_with('/') || first.and_then(starts).unwrap_or(false)
    }

    fn resolve(self, at: &str) -> Result<PathModifier, Problem> {
        let groups = api::regex::groups(&api::regex::check(&self.pattern, &format!("{at}/pattern"))?);
        let refuse = |message: String, remedy| Problem::invalid(&format!("{at}/replacement"), message, remedy);
        if self.replacement.contains(['?', '#', ' ', '\\']) {
            let remedy = "write a group as $1, and percent-encode the rest; the query cannot be changed";
            return Err(refuse("a path holds no space, ?, # or backslash".into(), remedy));
        }
        if !self.replacement.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(refuse(
                "a path holds no control character, and none outside ASCII".into(),
                "percent-encode it",
            ));
        }
        if self.pattern.starts_with('^') && !self.starts_with_a_slash() {
            let remedy = "start it with /, as in the pattern ^/old/?(.*)$ with the replacement /$1";
            return Err(refuse("the new path may not start with a slash".into(), remedy));
        }
        let (mut substitution, mut rest) = (String::new(), self.replacement.as_str());
        while let Some((before, after)) = rest.split_once('$') {
            substitution += before;
            let (group, length) = match after.as_bytes() {
                [b'$', ..] => (None, 1),
                [digit @ b'0'..=b'9', ..] => (Some(digit - b'0'), 1),
                [b'{', digit @ b'0'..=b'9', b'}', ..] => (Some(digit - b'0'), 3),
                _ => {
                    return Err(refuse(
                        "a $ is followed by no digit".into(),
                        "write $1 for a group, or $$ for the sign",
                    ));
                }
            };
            if let Some(group) = group.filter(|group| usize::from(*group) > groups) {
                return Err(refuse(format!("the pattern has no group {group}"), "put what it should keep in brackets"));
            }
            substitution += &group.map_or("$".into(), |group| format!("\\{group}"));
            rest = &after[length..];
        }
        Ok(PathModifier::Regex { pattern: self.pattern, substitution: substitution + rest })
    }
}

fn words(modifier: Option<&PathModifier>) -> String {
    let Some(PathModifier::Regex { pattern, substitution }) = modifier else { return String::new() };
    format!("{pattern} becomes {}", substitution.replace('\\', "$"))
}

fn group(pattern: &Hir, index: u32) -> Option<&Hir> {
    match pattern.kind() {
        _ if index == 0 => Some(pattern),
        HirKind::Capture(own) if own.index == index => Some(&own.sub),
        other => other.subs().iter().find_map(|own| group(own, index)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolves(pattern: &str, replacement: &str) -> bool {
        Substitution { pattern: pattern.into(), replacement: replacement.into() }.resolve("").is_ok()
    }

    #[test]
    fn a_replacement_is_visible_ascii_and_may_name_any_group() {
        assert!(resolves(r"^/b/([\w-]{1,255})", "/x/$1"));
        assert!(["/a\nb", "/a\0b", "/é", "/$2"].iter().all(|replacement| !resolves("^/(?:a)(.*)", replacement)));
    }
}
