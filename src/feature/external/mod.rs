//! `external`, and Gateway API's `ExternalAuth` filter: a service that is asked about each request.

mod encode;
mod filter;

pub use encode::adapt_to_forward;
pub use filter::ExternalAuth;

use super::{Guard, forwarded_headers::ForwardedHeaders, issuer, prelude::*};
use crate::{
    api::{crd::exactly_one, reference::BackendRef},
    model::{Purpose, Upstream},
};

const FILTER: Slot = Slot::any_filters("external");
const TIMEOUT: Duration = Duration::seconds(2);
/// Envoy adds `Host` and `Authorization`. Other `X-Forwarded-*` headers may be the client's own words, and sign-in proxies
/// would take them for the request's real host and path.
const ALWAYS_SENT: [&str; 3] = ["cookie", "x-forwarded-for", "x-forwarded-proto"];

/// Asks an authorisation service about each request. While that fails, requests are refused.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = exactly_one(&["forward", "grpc", "http"]))]
pub struct Spec {
    /// The service.
    backend_ref: BackendRef,
    /// How long to wait for its answer; 2s unless given.
    timeout: Option<Duration>,
    /// It is a sign-in proxy, as for nginx and Traefik. One fixed path gets the request's headers, and any 2xx admits.
    forward: Option<Forward>,
    /// It implements `envoy.service.auth.v3.Authorization`.
    grpc: Option<Grpc>,
    /// It is written for Envoy, and judges whatever method and path it gets. 200 admits the request.
    http: Option<Http>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Grpc {}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Http {
    /// Goes before the request's own path.
    #[schemars(pattern("^/[!-~]*$"))]
    path_prefix: Option<String>,
    /// Request headers that the service gets, besides `Host`, `Authorization`, `Cookie`, `X-Forwarded-For` and
    /// `X-Forwarded-Proto`.
    #[schemars(length(max = 64))]
    request_headers: Vec<String>,
    /// Headers of its answer that go to the backend. A client's own copies are removed, but for
    /// `Authorization` and `Cookie`.
    #[schemars(length(max = 64))]
    headers_to_backend: Vec<String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Forward {
    /// What the service gets a GET for, with any query.
    #[schemars(length(max = 2048), pattern("^/[!-~]*$"))]
    path: String,
    /// The `Host` that it gets; the request's own unless given.
    #[schemars(length(max = 253), pattern("^[!-~]+$"))]
    host: Option<String>,
    /// A URL or a path to which its 401 redirects, with the request's URL added as `returnParameter`.
    #[schemars(length(max = 2048), pattern("^[!-~]+$"))]
    sign_in: Option<String>,
    /// The query parameter for the way back; `rd` unless given.
    #[schemars(length(max = 63), pattern("^[-._a-zA-Z0-9]+$"))]
    return_parameter: Option<String>,
    /// Whether the way back is only the path and the query, and not the whole URL.
    #[serde(default)]
    return_path: bool,
    /// Headers of its answer that go to the backend. A client's own copies are removed, but for
    /// `Authorization` and `Cookie`.
    #[serde(default)]
    #[schemars(length(max = 64))]
    headers_to_backend: Vec<String>,
}

#[derive(PartialEq)]
pub struct External {
    service: Service,
    timeout: Duration,
    call: Call,
    /// The largest body that the service gets, where it gets any.
    body_bytes: Option<u32>,
    /// Whether a rule's own filter asks for it.
    is_filter: bool,
}

struct Service(Upstream);

#[derive(PartialEq)]
enum Call {
    /// Without any names, the service gets all headers.
    Grpc {
        headers: Vec<String>,
    },
    /// Without `to_backend`, the backend gets all headers of the answer.
    Http {
        path_prefix: String,
        headers: Vec<String>,
        to_backend: Option<Vec<String>>,
    },
    Forward(Forward),
}

impl Feature for External {
    type Policy = AuthPolicy;
    type Spec = Spec;
    const FIELD: &str = "external";
    const FILTERS: &[Slot] = &[FILTER];

    fn resolve(spec: Spec, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let timeout = spec.timeout.unwrap_or(TIMEOUT);
        text::at_least(timeout, 1, &format!("{at}/timeout"))?;
        let call = match (spec.forward, spec.http) {
            (Some(forward), _) => {
                forward.check(&format!("{at}/forward"))?;
                Call::Forward(forward)
            }
            (None, Some(Http { path_prefix, mut request_headers, headers_to_backend })) => {
                text::each(&request_headers, &format!("{at}/http/requestHeaders"), text::header_name)?;
                text::each(&headers_to_backend, &format!("{at}/http/headersToBackend"), text::modified_header)?;
                request_headers.extend(ALWAYS_SENT.map(String::from));
                let path_prefix = path_prefix.unwrap_or_default();
                Call::Http { path_prefix, headers: request_headers, to_backend: Some(headers_to_backend) }
            }
            (None, None) => Call::Grpc { headers: Vec::new() },
        };
        let service = Service::resolve(&spec.backend_ref, &call, cx, at)?;
        Ok(Self { service, timeout, call, body_bytes: None, is_filter: false })
    }

    fn encode(&self, out: &mut RouteOut) {
        let upstream = out.policies.on_gateway(&self.service.0);
        let only_address = out.policies.settings.all().any(ForwardedHeaders::replaces_forwarded_for);
        out.run(&FILTER, "ask", encode::filter(self, &upstream, only_address));
    }

    fn describe(&self) -> String {
        let asked = format!("{} must allow the request", self.service.0);
        match &self.call {
            Call::Forward(Forward { path, sign_in: Some(url), .. }) => {
                format!("{asked} at {path}; clients sign in at {url}")
            }
            Call::Forward(Forward { path, .. }) => format!("{asked} at {path}"),
            Call::Grpc { .. } | Call::Http { .. } => asked,
        }
    }

    fn weakens(&self, new: Option<&Self>) -> bool {
        // A service for `forward` answers 200 to paths of its own, which `http` lets clients ask for.
        new.is_none_or(|new| matches!((&self.call, &new.call), (Call::Forward(_), Call::Http { .. })))
    }

    fn guard(spec: &Spec) -> Guard {
        let of_http = spec.http.iter().flat_map(|http| &http.headers_to_backend);
        let answered = of_http.chain(spec.forward.iter().flat_map(|forward| &forward.headers_to_backend));
        Guard { trusts_identity: true, ..Guard::credentials(answered.cloned()) }
    }
}

impl External {
    /// Whether the backend gets this header from the service's answer.
    pub fn supplies(&self, header: &str) -> bool {
        let names = match &self.call {
            Call::Forward(forward) => &forward.headers_to_backend[..],
            Call::Http { to_backend, .. } => to_backend.as_deref().unwrap_or_default(),
            Call::Grpc { .. } => &[],
        };
        names.iter().any(|own| own.eq_ignore_ascii_case(header))
    }
}

impl Forward {
    fn check(&self, at: &str) -> Result<(), Problem> {
        text::each(&self.headers_to_backend, &format!("{at}/headersToBackend"), text::modified_header)?;
        if let Some(host) = &self.host {
            issuer::parts(&format!("http://{host}"), &format!("{at}/host"))?;
        }
        let Some(url) = &self.sign_in else { return Ok(()) };
        let at = format!("{at}/signIn");
        if url.contains('$') {
            return Err(Problem::invalid(
                &at,
                "the URL holds a variable",
                "leave it out: the way back is added for you",
            ));
        }
        issuer::parts(&if url.starts_with('/') { format!("http://own{url}") } else { url.clone() }, &at).map(drop)
    }
}

impl Service {
    /// Its calls in flight outlast a change of its settings.
    fn resolve(reference: &BackendRef, call: &Call, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let upstream = cx.backend(reference, matches!(call, Call::Grpc { .. }), at)?;
        Ok(Self(cx.need(cx.objects.for_authorization(upstream, matches!(call, Call::Forward(_))))))
    }
}

/// The settings of the service's cluster are no more the policy's than those of any other backend.
impl PartialEq for Service {
    fn eq(&self, other: &Self) -> bool {
        self.0.clone().with_purpose(Purpose::General) == other.0.clone().with_purpose(Purpose::General)
    }
}
