//! `errorPages`. A page with a fault is left out, and the others apply.

use std::collections::BTreeSet;

use envoy_types::pb::envoy::{
    config::route::v3::{
        self as pb, RedirectAction, RouteAction, redirect_action::PathRewriteSpecifier, route_action::ClusterSpecifier,
    },
    extensions::{
        filters::http::{
            custom_response::v3::CustomResponse,
            header_to_metadata::v3::{
                Config as HeaderToMetadata,
                config::{KeyValuePair, Rule},
            },
        },
        http::custom_response::local_response_policy::v3::{
            LocalResponsePolicy, local_response_policy::ResponseCodeDetailsAction,
        },
        http::custom_response::redirect_policy::v3::{RedirectPolicy, redirect_policy::RedirectActionSpecifier},
    },
    r#type::matcher::v3::{HttpResponseLocalReplyMatchInput, HttpResponseStatusCodeMatchInput},
};
use serde::Serialize;

use super::{direct_response::Body, prelude::*};
use crate::{
    api::reference::BackendRef,
    envoy::{ERROR_PAGE_HEADER, Earlier, chain, configured, decision, headers, matcher, shards},
    model::{Match, PathMatch, Response, Route, TextMatch, Upstream, digest},
    snapshot::Part,
};

const FILTER: Slot = chain::slot("error-pages");
/// What a client needs of the answer that a page replaces.
const KEPT: [&str; 8] = [
    "access-control-allow-origin",
    "access-control-allow-credentials",
    "access-control-expose-headers",
    "vary",
    "www-authenticate",
    "retry-after",
    "allow",
    "strict-transport-security",
];

/// The path of a request for a backend's page, until it is routed.
const DETOUR: &str = "/.chancery/error-page";
/// The namespace of the metadata that holds those.
const NOTES: &str = "chancery.replaced";

/// Replaces the answers that have certain statuses.
#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    /// The first that fits an answer is used.
    #[schemars(length(min = 1, max = 16))]
    pages: Vec<PageSpec>,
}

#[derive(Deserialize, JsonSchema)]
struct PageSpec {
    /// The statuses that it is for.
    #[schemars(length(min = 1, max = 32), inner(range(min = 400, max = 599)))]
    codes: Vec<u16>,
    /// Whose answers it is for; both unless given.
    from: Option<Origin>,
    /// Its own status; that of the answer unless given.
    #[schemars(range(min = 200, max = 599))]
    status: Option<u16>,
    /// A service that makes the page, in place of `body`. It gets a GET for `/` with the status in `X-Code` and the
    /// client's `Accept` in `X-Format`, and its answer is the client's.
    #[serde(rename = "backendRef")]
    backend: Option<BackendRef>,
    #[serde(flatten)]
    body: Body,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
enum Origin {
    Proxy,
    Backend,
}

#[derive(PartialEq, Serialize)]
pub struct ErrorPages(Vec<Page>);

#[derive(PartialEq, Serialize)]
struct Page {
    codes: Vec<u16>,
    from: Option<Origin>,
    /// Its status is 0 where it keeps the answer's.
    response: Response,
    backend: Option<Upstream>,
}

impl Feature for ErrorPages {
    type Policy = TrafficPolicy;
    type Spec = Spec;
    const FIELD: &str = "errorPages";
    const SWITCHES_OFF: bool = true;
    const FILTERS: &[Slot] = &[FILTER];

    fn resolve(spec: Spec, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let pages = spec.pages.into_iter().enumerate().filter_map(|(index, page)| {
            let (PageSpec { codes, from, status, backend, body }, at) = (page, format!("{at}/pages/{index}"));
            let backend = backend.map(|own| cx.service(&own, false, &at)).transpose();
            let response = body.resolve(status.unwrap_or(0), cx, &at);
            Some(Page { codes, from, backend: cx.salvage(backend)?, response: cx.salvage(response)? })
        });
        Ok(Self(pages.collect()))
    }

    fn encode(&self, out: &mut RouteOut) {
        let pages = chain::always(&digest(self));
        out.for_refusals = configured(&FILTER, pages.clone());
        out.configure(&FILTER, pages);
        out.earlier.push(to_backends);
    }

    fn share(&self) -> Vec<(&'static str, Part)> {
        let case = |Page { from, .. }: &Page, codes: &[u16], action| {
            let codes = codes.iter().map(u16::to_string).collect::<Vec<_>>().join("|");
            let has_status = decision::matches(HttpResponseStatusCodeMatchInput {}, &codes);
            let is_local = |wanted| decision::matches(HttpResponseLocalReplyMatchInput {}, wanted);
            let fits = match from {
                None => has_status,
                Some(Origin::Proxy) => decision::both(has_status, is_local("true")),
                Some(Origin::Backend) => decision::both(has_status, is_local("false")),
            };
            (fits, action)
        };
        let cases = self.0.iter().flat_map(|page| match &page.backend {
            None => vec![case(page, &page.codes, decision::action("page", replacement(&page.response)))],
            Some(to) => page
                .codes
                .iter()
                .map(|code| case(page, &[*code], decision::action("page", detour(to, *code))))
                .collect(),
        });
        let pages = CustomResponse { custom_response_matcher: (!self.0.is_empty()).then(|| decision::first_of(cases)) };
        vec![chain::shared(
            &FILTER,
            &digest(self),
            vec![extension("pages", pages), extension("notes", notes())],
            Vec::new(),
        )]
    }

    fn describe(&self) -> String {
        format!("for {}", list(self.0.iter().flat_map(|page| &page.codes)))
    }

    fn weakens(&self, _: Option<&Self>) -> bool {
        false
    }
}

/// Envoy routes the request again, and [`to_backends`] takes it.
fn detour(to: &Upstream, code: u16) -> RedirectPolicy {
    let told = [
        (ERROR_PAGE_HEADER, digest(to).to_string()),
        ("x-code", code.to_string()),
        ("x-format", "%REQ(accept)%".into()),
    ];
    let told = told.map(|(name, format)| headers::set(name, format));
    let path = Some(PathRewriteSpecifier::PathRedirect(DETOUR.into()));
    let action = RedirectAction { path_rewrite_specifier: path, strip_query: true, ..rest() };
    RedirectPolicy {
        redirect_action_specifier: Some(RedirectActionSpecifier::RedirectAction(action)),
        request_headers_to_add: told.into_iter().chain([shards::choose_again()]).collect(),
        ..rest()
    }
}

fn to_backends(route: &Route, _: &RouteOut) -> Vec<Earlier> {
    let pages = route.policies.settings.get::<ErrorPages>().into_iter().flat_map(|own| &own.0);
    let entry = |to: &Upstream| {
        let mut wanted = Match::of_path(PathMatch::Exact(DETOUR.into()));
        wanted.headers.push((ERROR_PAGE_HEADER.into(), TextMatch::Exact((*digest(to)).into())));
        let cluster_specifier = Some(ClusterSpecifier::Cluster(cluster_name(Some(to))));
        Earlier::Unguarded(pb::Route {
            r#match: Some(matcher::request(&wanted)),
            action: Some(pb::route::Action::Route(RouteAction {
                cluster_specifier,
                prefix_rewrite: "/".into(),
                ..rest()
            })),
            request_headers_to_remove: vec![ERROR_PAGE_HEADER.into()],
            ..rest()
        })
    };
    pages.filter_map(|page| page.backend.as_ref()).collect::<BTreeSet<_>>().into_iter().map(entry).collect()
}

/// A page is a new answer, which sees nothing of the one before it.
fn notes() -> HeaderToMetadata {
    let note = |name: &str| {
        let on_header_present = Some(KeyValuePair { metadata_namespace: NOTES.into(), key: name.into(), ..rest() });
        Rule { header: name.into(), on_header_present, ..rest() }
    };
    HeaderToMetadata { response_rules: KEPT.map(note).into(), ..rest() }
}

fn replacement(Response { status, content_type, body }: &Response) -> LocalResponsePolicy {
    let kept = KEPT.map(|name| headers::set(name, format!("%DYNAMIC_METADATA({NOTES}:{name})%")));
    LocalResponsePolicy {
        body: Some(inline(body)),
        status_code: number((*status).into()).filter(|_| *status != 0),
        response_headers_to_add: [headers::set("content-type", literal_header(content_type))]
            .into_iter()
            .chain(kept)
            .collect(),
        response_code_details_action: Some(ResponseCodeDetailsAction::PreserveResponseCodeDetails(true)),
        ..rest()
    }
}
