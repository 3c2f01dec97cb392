//! Local rate limits: a Gateway's buckets over ECDS, and the metadata by which a route picks its own.
//!
//! A bucket in a route's own settings would be refilled by every edit to its route table.

use std::sync::Arc;

use envoy_types::pb::envoy::{
    config::{
        core::v3::Metadata,
        route::v3::{
            self as pb,
            rate_limit::{
                Action,
                action::{ActionSpecifier, MetaData, RequestHeaders, meta_data::Source},
            },
        },
    },
    extensions::{
        common::ratelimit::v3::{LocalRateLimitDescriptor, rate_limit_descriptor::Entry},
        filters::http::local_ratelimit::v3::LocalRateLimit,
    },
    r#type::{
        metadata::v3::{
            MetadataKey,
            metadata_key::{PathSegment, path_segment::Segment},
        },
        v3::TokenBucket,
    },
};
use prost::Message;

use super::{
    matcher::header_name,
    proto::{discovered, duration, flag, number, object, per_million, rest},
};
use crate::{
    model::{Policies, RateLimit, RateLimitKeyType, digest},
    snapshot::{Part, Resource, Type},
};

pub const FILTER: &str = "rate-limit";
/// How many distinct values each limit tells apart. Beyond that, the one seen longest ago starts afresh.
const BUCKETS: u32 = 10_000;
const SELECTED: &str = "limit";

pub fn rate_limit_filter(parts: Vec<Arc<Part>>) -> Resource {
    Resource::assembled(Type::Extension, FILTER.into(), parts, |name, parts| {
        let base = LocalRateLimit {
            stat_prefix: "rate_limit".into(),
            filter_enabled: per_million(1_000_000),
            filter_enforced: per_million(1_000_000),
            always_consume_default_token_bucket: flag(false),
            max_dynamic_descriptors: number(BUCKETS),
            ..rest()
        };
        discovered(name, base, parts)
    })
}

pub fn rate_limit(RateLimit { id, limit, origin }: &RateLimit) -> Part {
    let selected = MetaData {
        descriptor_key: SELECTED.into(),
        source: Source::RouteEntry.into(),
        metadata_key: Some(MetadataKey {
            key: id.to_string(),
            path: vec![PathSegment { segment: Some(Segment::Key(SELECTED.into())) }],
        }),
        ..rest()
    };
    let mut actions = vec![ActionSpecifier::Metadata(selected)];
    // A header that is absent leaves its entry out, so each combination of present ones has a descriptor.
    let mut descriptors = vec![vec![Entry { key: SELECTED.into(), value: id.to_string() }]];
    let with = |entries: &[Entry], key: &str| [entries, &[Entry { key: key.into(), value: rest() }]].concat();
    for (index, by) in limit.by.iter().enumerate() {
        let name = by.name.as_deref().unwrap_or_default();
        let header_name = match by.r#type {
            RateLimitKeyType::Header => header_name(name),
            RateLimitKeyType::Claim => claim_header(name),
            RateLimitKeyType::ClientAddress => {
                actions.push(ActionSpecifier::RemoteAddress(rest()));
                descriptors.iter_mut().for_each(|entries| *entries = with(entries, "remote_address"));
                continue;
            }
        };
        let descriptor_key = index.to_string();
        descriptors = descriptors.into_iter().flat_map(|entries| [with(&entries, &descriptor_key), entries]).collect();
        actions.push(ActionSpecifier::RequestHeaders(RequestHeaders {
            header_name,
            descriptor_key,
            skip_if_absent: true,
        }));
    }

    let token_bucket = Some(TokenBucket {
        max_tokens: limit.requests,
        tokens_per_fill: number(limit.requests),
        fill_interval: duration(limit.per),
    });
    let descriptors =
        descriptors.into_iter().map(|entries| LocalRateLimitDescriptor { entries, token_bucket, ..rest() });
    let actions = actions.into_iter().map(|action| Action { action_specifier: Some(action) }).collect();
    let config = LocalRateLimit {
        rate_limits: vec![pb::RateLimit { actions, ..rest() }],
        descriptors: descriptors.collect(),
        ..rest()
    };
    Part::new(id.clone(), config.encode_to_vec(), rest(), vec![origin.clone()])
}

/// What a route must hold to count against the limit.
pub fn selector(limit: &RateLimit) -> pb::Route {
    let filter_metadata = [(limit.id.to_string(), object(SELECTED, &limit.id))].into();
    pb::Route { metadata: Some(Metadata { filter_metadata, ..rest() }), ..rest() }
}

/// The claims that a route's limits count by, each with the header that carries it from the JWT filter to this one.
/// A limit spans routes with different providers, so only the route knows where its verified claims are.
pub fn claims(policies: &Policies) -> impl Iterator<Item = (&str, String)> {
    let keys = policies.rate_limits.iter().flat_map(|limit| &limit.limit.by);
    let claims = keys.filter(|by| by.r#type == RateLimitKeyType::Claim).filter_map(|by| by.name.as_deref());
    claims.map(|claim| (claim, claim_header(claim)))
}

fn claim_header(claim: &str) -> String {
    format!("x-chancery-claim-{}", digest(&claim))
}
