//! Which requests a rule takes, and what it does with them.

use std::sync::Arc;

use super::{
    Cors, Duration, HeaderModifier, Origins, Protocol, Purpose, Redirect, Retry, Rewrite, Settings, Timeouts, Upstream,
    digest,
};
use crate::api::Key;

/// One match of one rule, as one listener serves it.
#[derive(PartialEq)]
pub struct Route {
    pub matcher: Arc<Match>,
    pub rule: Arc<Rule>,
    pub policies: Arc<Policies>,
    /// The headers that its backends take on trust, from this rule or another.
    pub vouched: Arc<[Arc<str>]>,
    pub listener: Frontend,
}

/// How a request came in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frontend {
    pub https: bool,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Match {
    pub path: PathMatch,
    pub method: Option<Box<str>>,
    /// Names are distinct and in lower case. They may include `host`.
    pub headers: Vec<(Box<str>, TextMatch)>,
    pub query: Vec<(Box<str>, TextMatch)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathMatch {
    Exact(Box<str>),
    /// Whole segments. It has no trailing slash, and so is empty for every path.
    Prefix(Box<str>),
    /// RE2, over the whole path.
    Regex(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TextMatch {
    Exact(Box<str>),
    /// RE2, over the whole value.
    Regex(Box<str>),
}

#[derive(Clone, PartialEq)]
pub struct Rule {
    /// Such as `httproute/shop/web/0`, ending in the rule's name if it has one.
    pub name: Arc<str>,
    /// A GRPCRoute's rule matches only gRPC content types, and those of gRPC-Web where a policy allows that.
    pub grpc: bool,
    pub action: Action,
    pub filters: Option<Box<Filters>>,
    pub origin: Key,
}

#[derive(Clone, PartialEq)]
pub enum Action {
    /// Never empty, and every weight is above 0.
    Forward(Vec<Backend>),
    Redirect(Box<Redirect>),
    Respond(Arc<Response>),
    /// 500, or status 14 for gRPC, with a message that any client may see.
    Fail(&'static str),
}

/// An answer that a user wrote.
#[derive(PartialEq, serde::Serialize)]
pub struct Response {
    pub status: u16,
    pub content_type: String,
    pub body: String,
}

impl Response {
    /// Each route holds its own copy.
    pub const MAX_BYTES: usize = 64 << 10;
}

/// How a client names the backend and the endpoint that it had before.
#[derive(Clone, PartialEq)]
pub enum Session {
    Cookie { name: String, path: String, lifetime: Option<Duration> },
    Header(String),
}

#[derive(Clone, PartialEq)]
pub struct Backend {
    pub weight: u32,
    pub target: Target,
    /// These apply after the rule's own, and hold no mirrors and no CORS.
    pub filters: Option<Box<Filters>>,
}

#[derive(Clone, PartialEq)]
pub enum Target {
    Upstream(Upstream),
    Redirect(Box<Redirect>),
    /// Its share of requests fails, as with [`Action::Fail`].
    Invalid,
}

/// A prefix is replaced only on a route whose path match is a prefix.
#[derive(Clone, Default, PartialEq)]
pub struct Filters {
    pub request_headers: HeaderModifier,
    pub response_headers: HeaderModifier,
    pub rewrite: Rewrite,
    pub mirrors: Vec<Mirror>,
    pub cors: Option<Cors>,
    pub session: Option<Session>,
}

#[derive(Clone, PartialEq)]
pub struct Mirror {
    pub upstream: Upstream,
    pub per_million: u32,
}

/// What is in force on a rule, from policies at every level and from the rule's own fields.
#[derive(Clone, Default, PartialEq)]
pub struct Policies {
    /// Empty where the rule is closed.
    pub settings: Settings,
    /// Those of them that a rule's own fields cannot change.
    pub locked: Settings,
    /// The fields that are written to guard the rule, whether they can be applied or close it.
    pub guards: Vec<(&'static str, Strictness)>,
    /// The name of the certificate that the Gateway shows to backends, where an authorisation service gets it.
    pub client_certificate: Option<Arc<str>>,
    pub origins: Origins,
}

/// How much a guard asks of a request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    Off,
    /// It refuses bad credentials, but not their absence.
    Optional,
    Required,
}

impl Policies {
    /// An upstream that a setting names, as this Gateway has it.
    pub fn on_gateway(&self, upstream: &Upstream) -> Upstream {
        match (upstream, &self.client_certificate) {
            (
                Upstream::Backend { tls: true, purpose: Purpose::Authorization { settings, is_forward }, .. },
                Some(own),
            ) => {
                let (settings, is_forward) = (digest(&(settings, own)), *is_forward);
                upstream.clone().with_purpose(Purpose::Authorization { settings, is_forward })
            }
            _ => upstream.clone(),
        }
    }

    /// How long the time-outs let a request take, with zero for ever. None if they say nothing.
    pub fn patience(&self) -> Option<Duration> {
        let tries = self.settings.get::<Retry>().map_or(1, |retry| u64::from(retry.attempts.min(100)) + 1);
        let timeouts = self.settings.get::<Timeouts>()?;
        timeouts.request.or(timeouts.backend_request.map(|each| Duration { millis: each.millis * tries }))
    }
}

impl PathMatch {
    /// For the few paths that translation itself must place.
    pub fn takes(&self, path: &str) -> bool {
        match self {
            Self::Exact(exact) => **exact == *path,
            Self::Prefix(prefix) => {
                path.strip_prefix(&**prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }
            Self::Regex(pattern) => {
                let whole = regex::bytes::RegexBuilder::new(&format!("^(?:{pattern})$")).unicode(false).build();
                whole.is_ok_and(|whole| whole.is_match(path.as_bytes()))
            }
        }
    }
}

impl Match {
    pub fn takes_all(&self) -> bool {
        *self == Self::of_path(PathMatch::Prefix("".into()))
    }

    pub fn of_path(path: PathMatch) -> Self {
        Self { path, method: None, headers: Vec::new(), query: Vec::new() }
    }
}

impl Action {
    /// That of a rule whose guard cannot be applied.
    pub const CLOSED: Self = Self::Fail("authentication is misconfigured");
    pub const NO_BACKEND: Self = Self::Fail("the route has no valid backend");
}

impl Route {
    pub fn is_guarded(&self) -> bool {
        self.policies.guards.iter().any(|(_, strictness)| *strictness > Strictness::Off)
            || self.rule.action == Action::CLOSED
    }

    /// Whether any of its requests get a redirect or a fixed answer.
    pub fn answers_itself(&self) -> bool {
        matches!(self.rule.action, Action::Redirect(_) | Action::Respond(_))
            || self.backends().iter().any(|backend| matches!(backend.target, Target::Redirect(_)))
    }

    /// Each HTTP/2 upstream, and the one that takes its WebSockets: few servers have HTTP/2's extended CONNECT.
    pub fn websocket_upstreams(&self) -> impl Iterator<Item = (&Upstream, Upstream)> {
        self.backends().iter().filter(|_| !self.rule.grpc).filter_map(|own| match &own.target {
            Target::Upstream(usual @ Upstream::Backend { backend, protocol: Protocol::Http2, tls, purpose }) => {
                let (backend, purpose) = (backend.clone(), purpose.clone());
                Some((usual, Upstream::Backend { backend, protocol: Protocol::Http1, tls: *tls, purpose }))
            }
            _ => None,
        })
    }

    fn backends(&self) -> &[Backend] {
        if let Action::Forward(backends) = &self.rule.action { backends } else { &[] }
    }

    pub fn upstreams(&self) -> impl Iterator<Item = Upstream> {
        let backends = self.backends().iter().filter_map(|backend| match &backend.target {
            Target::Upstream(upstream) => Some(upstream),
            Target::Redirect(_) | Target::Invalid => None,
        });
        let mirrors = self.rule.filters.iter().flat_map(|filters| &filters.mirrors).map(|mirror| &mirror.upstream);
        let services = self.policies.settings.upstreams().map(|upstream| self.policies.on_gateway(upstream));
        backends.chain(mirrors).cloned().chain(services).chain(self.websocket_upstreams().map(|(_, own)| own))
    }
}

impl Frontend {
    /// The port that a redirect's `Location` must show, or none where that is its scheme's own.
    pub fn redirect_port(self, redirect: &Redirect) -> Option<u16> {
        let https = redirect.scheme.as_deref().map_or(self.https, |scheme| scheme == "https");
        let usual = if https { 443 } else { 80 };
        let port = redirect.port.unwrap_or(if redirect.scheme.is_some() { usual } else { self.port });
        (port != usual).then_some(port)
    }
}
