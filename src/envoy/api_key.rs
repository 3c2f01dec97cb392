//! Authentication by API key.

use envoy_types::pb::envoy::extensions::filters::http::api_key_auth::v3::{
    ApiKeyAuthPerRoute, Credential, Forwarding, KeySource,
};

use super::proto::rest;
use crate::model::ApiKey;

pub fn per_route(keys: &ApiKey) -> ApiKeyAuthPerRoute {
    let credentials =
        keys.credentials.iter().map(|one| Credential { client: one.client.clone(), key: one.key.clone() });
    let headers = keys.from.headers.iter().map(|header| KeySource { header: header.name.clone(), ..rest() });
    let cookies = keys.from.cookies.iter().map(|name| KeySource { cookie: name.clone(), ..rest() });
    let query = keys.from.query_params.iter().map(|name| KeySource { query: name.clone(), ..rest() });
    ApiKeyAuthPerRoute {
        credentials: credentials.collect(),
        key_sources: headers.chain(cookies).chain(query).collect(),
        forwarding: Some(Forwarding { header: keys.client_header.clone(), hide_credentials: true }),
        ..rest()
    }
}
