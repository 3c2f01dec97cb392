//! What a listener does to every request, whichever route takes it.

use envoy_types::pb::{
    envoy::{
        config::{
            common::mutation_rules::v3::{
                self as rules,
                header_mutation::{Action, RemoveOnMatch},
            },
            core::v3::TypedExtensionConfig,
        },
        extensions::{
            filters::{
                http::fault::v3::{FaultAbort, HttpFault, fault_abort::ErrorType},
                network::http_connection_manager::v3::HttpFilter,
            },
            http::early_header_mutation::header_mutation::v3 as early,
        },
        r#type::v3::FractionalPercent,
    },
    google::protobuf::Any,
};

use super::{
    filters::{self, Slot},
    headers,
    matcher::{header, regex},
    proto::{any, extension, rest},
};
use crate::model::{TrustedProxies, spelling};

/// What filters, the access log and backends take for Envoy's own words. With `trustedCIDRs`, it would let a client's through.
pub(super) const BELIEVED: [&str; 5] =
    ["x-envoy-external-address", "x-envoy-original-host", "x-envoy-original-path", ID_TOKEN_HEADER, ERROR_PAGE_HEADER];
/// Marks the request that a proxy makes in place of one that ended in an error, to get a page for it from a backend.
pub const ERROR_PAGE_HEADER: &str = "x-chancery-error-page";
/// Carries a session's ID token from the filter that decrypts it to the one that verifies it.
pub const ID_TOKEN_HEADER: &str = "x-chancery-id-token";

/// Takes its scheme's own port out of `Location`.
pub const DEFAULT_PORT: Slot = Slot::configured("default-port", default_port);
/// Where `Location` shows another port, the expression fails and the header stays.
const WITHOUT_DEFAULT_PORT: &str = r#"%CEL(re.extract(response.headers["location"], r"^(https://[^/]*):443(/.*)|^(http://[^/]*):80(/.*)", r"\1\2\3\4"))%"#;

fn default_port() -> Any {
    any(headers::filter([], [Action::Append(headers::set("location", WITHOUT_DEFAULT_PORT.into()))]))
}

/// Removes what only a proxy in front may say. Envoy sees to `X-Forwarded-For` and `X-Forwarded-Proto` itself.
pub fn forwarding_headers(trusted: &TrustedProxies) -> TypedExtensionConfig {
    let names = match trusted {
        TrustedProxies::None => spelling::FORWARDING_HEADERS,
        TrustedProxies::Hops(_) | TrustedProxies::Ranges(_) => spelling::FORWARDING_HEADERS_WITH_UNDERSCORES,
    };
    early(
        "forwarding-headers",
        names.iter().map(|own| Action::RemoveOnMatch(RemoveOnMatch { key_matcher: Some(regex(own)) })),
    )
}

/// Edits a request before anything else looks at it.
pub fn early(name: &str, actions: impl IntoIterator<Item = Action>) -> TypedExtensionConfig {
    let mutations = actions.into_iter().map(|action| rules::HeaderMutation { action: Some(action) }).collect();
    extension(name, early::HeaderMutation { mutations })
}

/// A filter that answers 400 where a header of the request matches.
pub fn refusal(name: &str, header_name: &str, pattern: &str) -> HttpFilter {
    let always = FractionalPercent { numerator: 100, ..rest() };
    let abort = FaultAbort { error_type: Some(ErrorType::HttpStatus(400)), percentage: Some(always), ..rest() };
    let fault = HttpFault { headers: vec![header(header_name, regex(pattern))], abort: Some(abort), ..rest() };
    filters::inline(name, fault)
}
