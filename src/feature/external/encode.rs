//! Envoy's filter for each way of asking a service.

use envoy_types::pb::envoy::{
    config::{
        common::mutation_rules::v3::HeaderMutationRules,
        core::v3::{ApiVersion, GrpcService, HeaderValue},
    },
    extensions::filters::http::{
        ext_authz::v3::{
            AuthorizationRequest, AuthorizationResponse, BufferSettings, ExtAuthz, HttpService, ext_authz::Services,
        },
        lua::v3::Lua,
        upstream_codec::v3::UpstreamCodec,
    },
    r#type::{
        matcher::v3::{ListStringMatcher, StringMatcher},
        v3::{HttpStatus, StatusCode},
    },
};

use super::{Call, External, Forward};
use crate::{
    envoy::{
        filters,
        matcher::{exact, header_name, re2, regex},
    },
    feature::{jwt::claim, prelude::*},
    model::Upstream,
};

/// Envoy demands a URI, and reads only the cluster beside it.
const URI: &str = "http://authorization";
const ANY_HEADER: &str = "[^:].*";
/// What describes one message or connection, and would corrupt another.
const OF_ONE_MESSAGE: &str =
    "connection|keep-alive|upgrade|te|expect|transfer-encoding|content-(?:length|type|encoding)";
const CLIENT_ADDRESS: &str = "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%";
/// How nginx and Traefik describe the request, which sign-in proxies believe.
const DESCRIPTION: [(&str, &str); 7] = [
    ("x-forwarded-method", "%REQ(:method)%"),
    ("x-forwarded-host", "%REQ(:authority)%"),
    ("x-forwarded-uri", "%REQ(:path)%"),
    ("x-original-method", "%REQ(:method)%"),
    ("x-original-uri", "%REQ(:path)%"),
    ("x-original-url", "%REQ(x-forwarded-proto)%://%REQ(:authority)%%REQ(:path)%"),
    ("x-real-ip", CLIENT_ADDRESS),
];

/// With `only_address`, a sign-in proxy gets no more in `X-Forwarded-For` than the backend does.
pub fn filter(external: &External, upstream: &Upstream, only_address: bool) -> ExtAuthz {
    let base = ExtAuthz {
        transport_api_version: ApiVersion::V3.into(),
        status_on_error: Some(HttpStatus { code: StatusCode::ServiceUnavailable.into() }),
        // One tenant's service must not be able to hand the proxy a malformed header.
        validate_mutations: true,
        with_request_body: (external.body_bytes).map(|max_request_bytes| BufferSettings {
            max_request_bytes,
            pack_as_bytes: true,
            ..rest()
        }),
        ..rest()
    };
    let over_http = |to_backend| HttpService {
        server_uri: http_uri(URI, Some(upstream), external.timeout),
        authorization_response: Some(AuthorizationResponse {
            allowed_upstream_headers: to_backend,
            // A sign-in proxy renews its session this way.
            allowed_client_headers_on_success: one(exact("set-cookie")),
            ..rest()
        }),
        ..rest()
    };
    match &external.call {
        Call::Grpc { headers } => {
            let service = GrpcService { timeout: positive(external.timeout), ..grpc_service(Some(upstream)) };
            ExtAuthz {
                services: Some(Services::GrpcService(service)),
                allowed_headers: named(headers),
                metadata_context_namespaces: vec![claim::METADATA.into()],
                ..base
            }
        }
        Call::Http { path_prefix, headers, to_backend } => {
            let service = over_http(to_backend.as_deref().map_or_else(|| one(regex(ANY_HEADER)), named));
            let service = HttpService { path_prefix: path_prefix.trim_end_matches('/').into(), ..service };
            let unwanted = || Some(re2(&format!("{OF_ONE_MESSAGE}|date|server|set-cookie")));
            ExtAuthz {
                services: Some(Services::HttpService(service)),
                allowed_headers: named(headers),
                decoder_header_mutation_rules: (to_backend.is_none())
                    .then(|| HeaderMutationRules { disallow_expression: unwanted(), ..rest() }),
                ..base
            }
        }
        Call::Forward(forward) => {
            let service = HttpService {
                path_override: forward.path.clone(),
                authorization_request: Some(AuthorizationRequest {
                    headers_to_add: added(forward, only_address),
                    ..rest()
                }),
                ..over_http(named(&forward.headers_to_backend))
            };
            let unsent = format!("{OF_ONE_MESSAGE}|x[-_](?:original|envoy|chancery)[-_].*");
            ExtAuthz {
                services: Some(Services::HttpService(service)),
                allowed_headers: one(regex(ANY_HEADER)),
                disallowed_headers: one(regex(&unsent)),
                ..base
            }
        }
    }
}

/// The description of the request, and the orders for `forward.lua`.
fn added(forward: &Forward, only_address: bool) -> Vec<HeaderValue> {
    let sign_in = forward.sign_in.as_ref().map(|url| {
        let (separator, name) = (if url.contains('?') { '&' } else { '?' }, forward.return_parameter.as_deref());
        ("x-chancery-sign-in", format!("{url}{separator}{}=", name.unwrap_or("rd")))
    });
    let orders = sign_in.into_iter().chain(forward.host.clone().map(|host| ("x-chancery-host", host)));
    let all = DESCRIPTION.map(|(name, format)| (name, format.to_owned())).into_iter();
    let all = all.chain(forward.return_path.then(|| ("x-chancery-way-back", "%REQ(:path)%".into())));
    let all = all.chain(only_address.then(|| ("x-forwarded-for", CLIENT_ADDRESS.into())));
    let all = all.chain(orders.map(|(name, text)| (name, literal_header(&text))));
    all.map(|(name, value)| HeaderValue { key: name.into(), value, ..rest() }).collect()
}

/// Envoy's filter keeps the request's method and admits only on 200, so the service's cluster translates.
pub fn adapt_to_forward(out: &mut ClusterOut) {
    let script = Lua { default_source_code: Some(inline(include_str!("forward.lua"))), ..rest() };
    out.http.http_filters = vec![filters::inline("forward", script), filters::inline("codec", UpstreamCodec {})];
}

fn named(names: &[String]) -> Option<ListStringMatcher> {
    let patterns = names.iter().map(|name| exact(&header_name(name))).collect();
    (!names.is_empty()).then_some(ListStringMatcher { patterns })
}

fn one(pattern: StringMatcher) -> Option<ListStringMatcher> {
    Some(ListStringMatcher { patterns: vec![pattern] })
}
