//! TrafficPolicy.

use std::sync::Arc;

use super::{Policy, Setting, auth::claim};
use crate::{
    api::{
        Key, Manifest, Problem,
        traffic::{self, TrafficPolicy},
    },
    model::{Bandwidth, Quantity, RateLimit, RateLimitKeyType, digest},
    resolve::{Resolver, filters::cors, text},
};

pub fn resolve(db: &Resolver, manifest: &Manifest<TrafficPolicy>) -> Policy {
    let spec = &manifest.spec;
    let mut policy = Policy::new(db, manifest, &spec.target_refs);
    policy.field("localRateLimit", &spec.local_rate_limit, |policy, limits, at| rate_limits(&policy.key, limits, at));
    policy.field("bandwidth", &spec.bandwidth, |_, written, at| bandwidth(written, at));
    policy.field("maxRequestBytes", &spec.max_request_bytes, |_, size, at| {
        within(*size, 1, u32::MAX.into(), at).and(Ok(Setting::MaxRequestBytes(*size)))
    });
    policy.field("retry", &spec.retry, |_, retry, at| {
        retry.backoff.map_or(Ok(()), |backoff| text::at_least(backoff, 1, &format!("{at}/backoff")))?;
        Ok(Setting::Retry(retry.clone()))
    });
    policy.plain("timeouts", &spec.timeouts, Setting::Timeouts);
    policy.field("grpcWeb", &spec.grpc_web, |_, written, at| Ok(Setting::GrpcWeb(Box::new(cors(written, at)?))));
    if spec.locked {
        policy.locks = policy.fields.iter().map(|(field, _)| *field).collect();
    }
    policy
}

fn rate_limits(policy: &Key, written: &[traffic::RateLimit], at: &str) -> Result<Setting, Problem> {
    let (origin, mut limits) = (Arc::<str>::from(policy.to_string()), Vec::new());
    for (index, limit) in written.iter().enumerate() {
        text::at_least(limit.per, 50, &format!("{at}/{index}/per"))?;
        for (position, key) in limit.by.iter().enumerate() {
            let (name, at) = (key.name.as_deref().unwrap_or(""), format!("{at}/{index}/by/{position}/name"));
            match key.r#type {
                RateLimitKeyType::ClientAddress => {}
                RateLimitKeyType::Header => text::header_name(name, &at)?,
                RateLimitKeyType::Claim => claim(name, &at)?,
            }
        }
        let mut limit = limit.clone();
        limit.by.sort();
        limit.by.dedup();
        limits.push(Arc::new(RateLimit { id: digest(&(&origin, &limit)), limit, origin: origin.clone() }));
    }
    limits.sort();
    limits.dedup();
    Ok(Setting::RateLimits(limits))
}

fn bandwidth(written: &Bandwidth, at: &str) -> Result<Setting, Problem> {
    let rates = [("request", written.request_bytes_per_second), ("response", written.response_bytes_per_second)];
    for (direction, rate) in rates {
        rate.map_or(Ok(()), |rate| within(rate, 1024, 1 << 40, &format!("{at}/{direction}BytesPerSecond")))?;
    }
    Ok(Setting::Bandwidth(written.clone()))
}

fn within(size: Quantity, least: u64, most: u64, at: &str) -> Result<(), Problem> {
    (least..=most).contains(&size.bytes).then_some(()).ok_or_else(|| {
        Problem::invalid(at, format!("{} bytes is out of range", size.bytes), format!("give from {least} to {most}"))
    })
}
