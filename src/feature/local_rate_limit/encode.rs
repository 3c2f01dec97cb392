//! Envoy's local rate limit filter, and what a route sets to use it.
//!
//! Envoy refills every bucket of a filter whose configuration changes, and those of a route at every edit to its route
//! table. So the filters know no limit: they hold only sizes of bucket, and make one for each key that a request brings.
//! A limit takes a bucket of [`TOKENS`] for its period, and charges each request its share of them. The route says which
//! size, what a request costs, and how the key is made.

use envoy_types::pb::envoy::{
    config::{
        common::mutation_rules::v3::{HeaderMutation, header_mutation},
        core::v3::Metadata,
        route::v3::{
            self as pb,
            rate_limit::{
                Action, HitsAddend,
                action::{ActionSpecifier, MetaData, RequestHeaders, meta_data::Source},
            },
        },
    },
    extensions::{
        common::ratelimit::v3::{LocalRateLimitDescriptor, rate_limit_descriptor::Entry},
        filters::http::{
            header_mutation::v3::{self as header_mutation_filter, HeaderMutationPerRoute, Mutations},
            local_ratelimit::v3::LocalRateLimit,
        },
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

use super::{Allowance, MAX_ON_A_RULE};
use crate::{
    envoy::{as_it_is, headers},
    feature::prelude::*,
    snapshot::Part,
};

/// Limits by key come first, so that what one client sends over its own uses up nobody's total. The "rare" filters
/// hold the sizes that [`PERIODS`] lacks, and so change when such a size comes or goes.
pub const FILTERS: [Slot; 5] = [
    Slot::plain::<header_mutation_filter::HeaderMutation>("limit-keys"),
    Slot::discovered::<LocalRateLimit>("rate-limit-v2", filter),
    Slot::discovered::<LocalRateLimit>("rate-limit-rare", filter),
    Slot::discovered::<LocalRateLimit>("rate-limit-total", filter),
    Slot::discovered::<LocalRateLimit>("rate-limit-total-rare", filter),
];
/// The most that Envoy lets one request cost.
const TOKENS: u32 = 1_000_000_000;
/// In tenths of a second.
const PERIODS: [u64; 22] = [
    1, 5, 10, 20, 30, 50, 100, 150, 200, 300, 600, 1200, 3000, 6000, 9000, 18_000, 36_000, 72_000, 216_000, 432_000,
    864_000, 6_048_000,
];
/// How many buckets of one size a filter holds. Beyond that, the one used longest ago starts afresh.
const BUCKETS: u32 = 100_000;
const VALUE: &str = "value";

#[derive(Clone, Copy)]
struct Size {
    tokens: u32,
    per: Duration,
}

impl Size {
    fn of(Allowance { limit, .. }: &Allowance) -> Self {
        // A cost is a whole number, whose rounding must let through at most a thousandth too many.
        let surplus = TOKENS.checked_div(TOKENS / limit.requests.max(1)).map(|passed| passed - limit.requests);
        let fits = surplus.is_some_and(|surplus| surplus <= limit.requests / 1000);
        Self { tokens: if fits { TOKENS } else { limit.requests }, per: limit.per }
    }

    fn usual() -> impl Iterator<Item = Self> {
        PERIODS.into_iter().map(|tenths| Self { tokens: TOKENS, per: Duration { millis: tenths * 100 } })
    }

    fn is_usual(self) -> bool {
        Self::usual().any(|usual| (usual.tokens, usual.per) == (self.tokens, self.per))
    }

    fn name(self) -> String {
        format!("{}/{}", self.tokens, self.per)
    }
}

fn slot_of(own: &Allowance) -> &'static Slot {
    &FILTERS[1 + 2 * usize::from(own.limit.by.is_empty()) + usize::from(!Size::of(own).is_usual())]
}

fn filter(name: &str, parts: Vec<u8>) -> Vec<u8> {
    let positions = if parts.is_empty() { 0 } else { MAX_ON_A_RULE };
    let base = LocalRateLimit {
        stat_prefix: "rate_limit".into(),
        filter_enabled: per_million(1_000_000),
        filter_enforced: per_million(1_000_000),
        always_consume_default_token_bucket: flag(false),
        max_dynamic_descriptors: number(BUCKETS),
        rate_limits: (0..positions).map(|position| reader(name, position)).collect(),
        ..rest()
    };
    discovered(name, base, parts)
}

/// Asks for the bucket of the limit at one position of the request's route, if there is one.
fn reader(filter: &str, position: usize) -> pb::RateLimit {
    let size = MetaData {
        descriptor_key: "size".into(),
        source: Source::RouteEntry.into(),
        metadata_key: Some(MetadataKey {
            key: format!("{filter}/{position}"),
            path: vec![PathSegment { segment: Some(Segment::Key(VALUE.into())) }],
        }),
        ..rest()
    };
    let key = RequestHeaders { header_name: key_header(position), descriptor_key: "key".into(), ..rest() };
    let actions = [ActionSpecifier::Metadata(size), ActionSpecifier::RequestHeaders(key)];
    pb::RateLimit {
        actions: actions.map(|action| Action { action_specifier: Some(action) }).into(),
        hits_addend: Some(HitsAddend { format: format!("%METADATA(ROUTE:cost/{position}:{VALUE})%"), ..rest() }),
        ..rest()
    }
}

/// What the limit's filter must hold. All limits of a usual size give the same part.
pub fn buckets(limit: &Allowance) -> (&'static str, Part) {
    let size = Size::of(limit);
    let (id, sizes) =
        if size.is_usual() { ("usual".into(), Size::usual().collect()) } else { (size.name(), vec![size]) };
    let descriptors = sizes.into_iter().map(|size: Size| LocalRateLimitDescriptor {
        entries: vec![Entry { key: "size".into(), value: size.name() }, Entry { key: "key".into(), value: rest() }],
        token_bucket: Some(TokenBucket {
            max_tokens: size.tokens,
            tokens_per_fill: number(size.tokens),
            fill_interval: duration(size.per),
        }),
        ..rest()
    });
    let config = LocalRateLimit { descriptors: descriptors.collect(), ..rest() };
    (slot_of(limit).name, Part::new(id.into(), config.encode_to_vec(), rest(), rest()))
}

pub fn route(mut limits: Vec<&Allowance>, out: &mut RouteOut) {
    // Of limits with one period, Envoy charges the earlier first and stops at one that is used up.
    limits.sort_by_key(|own| own.limit.requests);
    let entry = |name: String, value: String| pb::Route {
        metadata: Some(Metadata { filter_metadata: [(name, object(VALUE, &value))].into(), ..rest() }),
        ..rest()
    };
    let mut request_mutations = Vec::new();
    for (position, own) in limits.iter().enumerate() {
        let size = Size::of(own);
        out.fields.extend(merged([
            entry(format!("{}/{position}", slot_of(own).name), size.name()),
            entry(format!("cost/{position}"), (size.tokens / own.limit.requests.max(1)).to_string()),
            pb::Route { request_headers_to_remove: vec![key_header(position)], ..rest() },
        ]));
        let key = headers::set(&key_header(position), own.key(&out.policies.settings));
        request_mutations.push(HeaderMutation { action: Some(header_mutation::Action::Append(key)) });
    }
    for slot in FILTERS.iter().filter(|slot| limits.iter().any(|own| slot_of(own).name == slot.name)) {
        out.configure(slot, as_it_is());
    }
    if !limits.is_empty() {
        let mutations = Some(Mutations { request_mutations, ..rest() });
        out.configure(&FILTERS[0], HeaderMutationPerRoute { mutations });
    }
}

fn key_header(position: usize) -> String {
    format!("x-chancery-limit-{position}")
}
