//! The annotations that become a rule's filters, or fields of a TrafficPolicy.

use std::num::NonZeroU16;

use serde_json::{Value, json};

use super::{
    Made, Surroundings,
    annotations::{Annotations, items},
    backend::{Port, Url},
};
use crate::api::{Duration, Name};

const CORS_METHODS: &str = "GET,PUT,POST,DELETE,PATCH,OPTIONS";
const CORS_HEADERS: &str =
    "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization";

pub fn cors(annotations: &mut Annotations) -> Option<Value> {
    if annotations.flag("enable-cors") != Some(true) {
        annotations.ignore("cors-");
        return None;
    }
    let mut list = |name, default| {
        let list = annotations.list(name).unwrap_or_else(|| items(default));
        if list.iter().any(|item| item == "*") { items("*") } else { list }
    };
    let origins = list("cors-allow-origin", "*");
    let mut cors = json!({
        "allowOrigins": origins,
        "allowMethods": items(&list("cors-allow-methods", CORS_METHODS).join(",").to_ascii_uppercase()),
        "allowHeaders": list("cors-allow-headers", CORS_HEADERS),
    });
    if let Some(exposed) = annotations.list("cors-expose-headers") {
        cors["exposeHeaders"] = exposed.into();
    }
    // Browsers send no credentials to the `*` that nginx answers. Gateway API would echo each origin instead.
    cors["allowCredentials"] = (annotations.flag("cors-allow-credentials").unwrap_or(true) && origins != ["*"]).into();
    cors["maxAge"] = annotations.number::<i32>("cors-max-age").unwrap_or(1_728_000).max(1).into();
    Some(json!({"type": "CORS", "cors": cors}))
}

pub fn mirror(
    annotations: &mut Annotations,
    owner: &Name,
    around: &dyn Surroundings,
    made: &mut Vec<Made>,
) -> Option<Value> {
    let url = annotations.read("mirror-target", |text| {
        let url = Url::parse(text.strip_suffix("$request_uri").ok_or("a mirror can get only the request's own URI")?)?;
        Some(url).filter(|url| url.path == "/").ok_or("a mirror can get only the request's own URI")
    })?;
    let backend = url.backend(owner, &annotations.at("mirror-target"), around, made);
    Some(json!({"type": "RequestMirror", "requestMirror": {"backendRef": backend}}))
}

/// A rule's `sessionPersistence`. Unless it has a path, the cookie's is the rule's.
pub fn session(annotations: &mut Annotations) -> Option<Value> {
    let is_cookie = |text| (text == "cookie").then_some(()).ok_or("its only value is cookie");
    if annotations.read("affinity", is_cookie).is_none() {
        annotations.ignore("session-cookie-");
        return None;
    }
    let name = annotations.text("session-cookie-name").unwrap_or("INGRESSCOOKIE");
    let mut session = json!({"type": "Cookie", "cookie": {"name": name}});
    let lifetimes = [annotations.seconds("session-cookie-max-age"), annotations.seconds("session-cookie-expires")];
    if let Some(lifetime) = lifetimes.into_iter().flatten().next() {
        session["absoluteTimeout"] = json!(lifetime);
        session["cookie"]["lifetimeType"] = "Permanent".into();
    }
    if let Some(path) = annotations.text("session-cookie-path") {
        session["cookie"]["path"] = path.into();
    }
    // The cookie is `Secure` over HTTPS.
    annotations.ignore("session-cookie-secure");
    annotations.read("session-cookie-samesite", |text| (text == "Lax").then_some(()).ok_or("the cookie is always Lax"));
    Some(session)
}

pub fn rate_limits(annotations: &mut Annotations) -> Option<Value> {
    let burst = annotations.number::<NonZeroU16>("limit-burst-multiplier").map_or(5, |burst| u64::from(burst.get()));
    let limit = |(name, seconds): (&str, u64)| {
        let rate = annotations.number::<u32>(name).filter(|rate| *rate > 0)?;
        // So many at once, and so the same rate over a period that is so many times as long.
        let (requests, per) = (u64::from(rate) * burst, Duration::seconds(seconds * burst));
        Some(json!({"requests": requests, "per": per, "by": [{"type": "ClientAddress"}]}))
    };
    let limits: Vec<_> = [("limit-rps", 1), ("limit-rpm", 60)].into_iter().filter_map(limit).collect();
    (!limits.is_empty()).then(|| limits.into())
}

/// None is no limit.
pub fn body_size(text: &str) -> Result<Option<Value>, &'static str> {
    let text = text.to_ascii_lowercase();
    let units = [("k", "Ki"), ("m", "Mi"), ("g", "Gi"), ("", "")];
    let parse = |(suffix, unit): (&str, _)| Some((text.strip_suffix(suffix)?.parse::<u64>().ok()?, unit));
    let (number, unit) = units.into_iter().find_map(parse).ok_or("it is no size such as 8m")?;
    Ok((number > 0).then(|| format!("{number}{unit}").into()))
}

/// None where proxies do as much anyway.
pub fn retry(annotations: &mut Annotations) -> Option<Value> {
    let (causes, tries) =
        (annotations.text("proxy-next-upstream"), annotations.number::<u32>("proxy-next-upstream-tries"));
    causes.map(drop).or(tries.map(drop))?;
    let causes: Vec<&str> = causes.unwrap_or_default().split_whitespace().collect();
    let codes: Vec<u16> = causes
        .iter()
        .filter_map(|cause| cause.strip_prefix("http_")?.parse().ok())
        .filter(|code| (400..600).contains(code))
        .collect();
    let attempts = if causes.contains(&"off") { 0 } else { tries.filter(|tries| *tries > 0).unwrap_or(3).min(100) - 1 };
    if causes.contains(&"non_idempotent") {
        return Some(json!({"attempts": attempts, "onReset": true, "codes": codes}));
    }
    if !codes.is_empty() {
        let how = "statuses are not retried: Envoy would repeat a POST too, which only non_idempotent allows";
        annotations.differs("proxy-next-upstream", how);
    }
    Some(json!({"attempts": attempts}))
}

/// Entries of `errorPages`: `default-backend` answers in place of a Service without endpoints, and of the listed errors.
pub fn error_pages(annotations: &mut Annotations, owner: &Name, around: &dyn Surroundings) -> Vec<Value> {
    let codes = annotations.read("custom-http-errors", |text| {
        let code = |item: &String| item.parse::<u16>().ok().filter(|code| (400..600).contains(code));
        items(text).iter().map(code).collect::<Option<Vec<_>>>().ok_or("it is no list of statuses from 400 to 599")
    });
    let backend = annotations.read("default-backend", |name| {
        let service = owner.refer(None, name);
        let first = around.service(&service).and_then(|own| own.spec.ports.first().map(|port| port.port));
        Ok(Port { service, number: Some(first.ok_or("there is no such Service with a port")?) }.reference())
    });
    let Some(backend) = backend else {
        codes.iter().for_each(|_| annotations.leave("custom-http-errors", "default-backend names no Service for them"));
        return Vec::new();
    };
    let mut listed = codes.map(|codes| json!({"codes": codes, "backendRef": backend}));
    if annotations.flag("disable-proxy-intercept-errors") == Some(true) {
        listed.iter_mut().for_each(|page| page["from"] = "Proxy".into());
    }
    listed.into_iter().chain([json!({"codes": [503], "from": "Proxy", "backendRef": backend})]).collect()
}
