//! The server's Prometheus metrics. No label holds anything that a client or a manifest chooses.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use crate::snapshot::Type;

pub struct Metrics {
    pub proxies: Gauge,
    pub responses: ByType,
    pub bytes: ByType,
    pub rejections: ByType,
    pub refusals: Counter,
    pub change_to_ack: Histogram,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register("proxies", "Proxies with an open xDS stream", self.proxies.clone());
        registry.register("xds_responses", "Responses sent to proxies", self.responses.family.clone());
        registry.register_with_unit("xds_sent", "Size of those responses", Unit::Bytes, self.bytes.family.clone());
        registry.register("xds_rejections", "Responses that a proxy rejected", self.rejections.family.clone());
        registry.register("xds_refusals", "Clients refused for their credentials or conduct", self.refusals.clone());
        let help = "Time from a change until a proxy has answered all of it";
        registry.register_with_unit("change_to_ack", help, Unit::Seconds, self.change_to_ack.clone());
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            proxies: Gauge::default(),
            responses: ByType::new(),
            bytes: ByType::new(),
            rejections: ByType::new(),
            refusals: Counter::default(),
            change_to_ack: Histogram::new(exponential_buckets(0.001, 2.0, 15)),
        }
    }
}

/// A counter for each resource type, looked up once, so that counting takes no lock.
pub struct ByType {
    family: Family<[(&'static str, &'static str); 1], Counter>,
    counters: [Counter; Type::ALL.len()],
}

impl ByType {
    fn new() -> Self {
        let family = Family::<_, Counter>::default();
        let counters = Type::ALL.map(|r#type| family.get_or_create_owned(&[("type", r#type.label())]));
        Self { family, counters }
    }

    pub fn add(&self, r#type: Type, amount: usize) {
        self.counters[r#type as usize].inc_by(amount as u64);
    }
}
