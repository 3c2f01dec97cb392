//! What the policies of a rule add to its entries. It depends on no route, so all rules under the same policies share it.

use std::{collections::BTreeMap, sync::Arc};

use envoy_types::pb::{
    envoy::config::{
        core::v3::{HeaderValueOption, TypedExtensionConfig},
        rbac::v3::Principal,
        route::v3::{self as pb, FilterConfig},
    },
    envoy::extensions::filters::http::filter_chain::v3::{FilterChain, FilterChainConfigPerRoute},
    google::protobuf::Any,
};
use prost::{Message, Name};

use super::{
    filters::Slot,
    proto::{any, extension, rest},
};
use crate::model::{Cors, HeaderModifier, PathModifier, Policies, Retry, Route, Timeouts};

#[derive(Default)]
pub struct RouteOut {
    /// All that is in force, for a feature that builds on another.
    pub policies: Arc<Policies>,
    /// Encoded fields of a `Route`, for every entry.
    pub fields: Vec<u8>,
    /// The same, for the entries that take no upgrade.
    pub for_bodies: Vec<u8>,
    /// What replaces `for_bodies` in an upgrade, whose bytes are no body.
    pub for_upgrades: Vec<u8>,
    /// The same, for the entries in which the proxy refuses a request. They have no other settings.
    pub for_refusals: Vec<u8>,
    /// By slot, the filters that each route holds itself.
    chains: BTreeMap<&'static str, Vec<TypedExtensionConfig>>,
    /// Each gives entries that go before a rule's own, for requests that its match does not take as it stands.
    pub earlier: Vec<fn(&Route, &RouteOut) -> Vec<Earlier>>,
    /// The headers that a guard vouches for. A client's own copies are removed.
    pub identity: Vec<HeaderValueOption>,
    /// The headers that may admit a request. Each is cut to its first value, so that the backend gets what was judged.
    pub judged: Vec<String>,
    /// A request is refused with 403 unless it meets all of these.
    pub conditions: Vec<Principal>,
    pub cors: Option<Overridable<Cors>>,
    pub rewrite: Option<Overridable<PathModifier>>,
    /// To the request and to the response, the broadest policy's first.
    pub header_edits: Vec<Overridable<[HeaderModifier; 2]>>,
    /// The headers that tell about the request: for the backend, and for the client.
    pub facts: [Vec<HeaderValueOption>; 2],
    /// The value of `Strict-Transport-Security`.
    pub hsts: Option<String>,
    /// The protocols besides WebSocket that a request may upgrade to.
    pub upgrades: Vec<String>,
    /// How much of a body a filter may hold, if more than a connection does.
    pub buffer_bytes: Option<u64>,
    pub has_stats: bool,
    /// The header that holds a credential for the backend, which no mirror may get.
    pub credential: Option<String>,
    pub retry: Option<Retry>,
    pub timeouts: Timeouts,
    /// For the rules that may carry gRPC: their CORS policy, and the fields that translate gRPC-Web.
    pub grpc_web: Option<(Cors, Vec<u8>)>,
}

/// What a rule's own filter can set too. That wins, unless this is locked.
pub struct Overridable<T> {
    pub value: T,
    pub is_locked: bool,
}

pub enum Earlier {
    /// It passes no filter but those that it names.
    Unguarded(pb::Route),
    /// It has all of its rule's settings, and these encoded fields too.
    Guarded(pb::Route, Vec<u8>),
}

impl<T> Overridable<T> {
    pub fn or_own<'a>(policy: Option<&'a Self>, own: Option<&'a T>) -> Option<&'a T> {
        policy.filter(|policy| policy.is_locked || own.is_none()).map(|policy| &policy.value).or(own)
    }
}

impl RouteOut {
    /// `feature` is the one in force that `value` comes from.
    pub fn overridable<F: std::any::Any, T>(&self, feature: &F, value: T) -> Overridable<T> {
        Overridable { value, is_locked: self.policies.locked.all().any(|locked| std::ptr::eq(locked, feature)) }
    }

    pub fn new(policies: Arc<Policies>) -> Self {
        Self { policies, ..rest() }
    }

    /// Adds a whole filter to a slot that [holds any](Slot::any_filters).
    pub fn run(&mut self, slot: &Slot, name: &str, filter: impl Name) {
        self.chains.entry(slot.name).or_default().push(extension(name, filter));
    }

    /// To be called once all features have had their turn.
    pub fn finish(mut self) -> Self {
        for (slot, filters) in std::mem::take(&mut self.chains) {
            let chain = any(FilterChainConfigPerRoute { filter_chain: Some(FilterChain { filters }) });
            self.fields
                .extend(pb::Route { typed_per_filter_config: [(slot.into(), chain)].into(), ..rest() }.encode_to_vec());
        }
        self
    }

    /// Switches a filter on, with these settings.
    pub fn configure(&mut self, slot: &Slot, config: impl Name) {
        self.fields.extend(configured(slot, config));
    }
}

/// The encoded field of a `Route` that switches a filter on, with these settings.
pub fn configured(slot: &Slot, config: impl Name) -> Vec<u8> {
    pb::Route { typed_per_filter_config: [(slot.name.into(), any(config))].into(), ..rest() }.encode_to_vec()
}

/// The settings that leave a filter the configuration that it has.
pub fn as_it_is() -> FilterConfig {
    FilterConfig { config: Some(Any::default()), ..rest() }
}
