//! The annotations that become fields of an AuthPolicy.

use serde_json::{Value, json};

use super::{
    Made, Surroundings,
    annotations::{Annotations, items, reference},
    backend::Url,
    snippet,
};
use crate::api::{Kind, Name, text};

/// What a sign-in proxy is told of every request anyway.
const DESCRIBED: [&str; 7] = [
    "x-forwarded-host",
    "x-forwarded-method",
    "x-forwarded-proto",
    "x-forwarded-uri",
    "x-original-method",
    "x-original-uri",
    "x-original-url",
];

#[derive(Clone, Default, PartialEq)]
pub struct Ranges {
    allowed: Vec<String>,
    denied: Vec<String>,
    /// Those that the ConfigMap refuses, whatever an Ingress says.
    blocked: Vec<String>,
}

impl Ranges {
    /// Each list that is not given is inherited.
    pub fn read(annotations: &mut Annotations, inherited: &Self) -> Self {
        let mut list = |name| {
            annotations.read(name, |text| {
                let are_ranges = |all: &Vec<String>| !all.is_empty() && text::ranges(all, "").is_ok();
                Some(items(text)).filter(are_ranges).ok_or("it is no list of addresses")
            })
        };
        let allowed = [list("allowlist-source-range"), list("whitelist-source-range")].into_iter().flatten().next();
        Self {
            allowed: allowed.unwrap_or_else(|| inherited.allowed.clone()),
            denied: list("denylist-source-range").unwrap_or_else(|| inherited.denied.clone()),
            blocked: [list("block-cidrs").unwrap_or_default(), inherited.blocked.clone()].concat(),
        }
    }

    pub fn policy(&self, owner: &Name, at: &str) -> Option<Made> {
        let lists = [("Deny", &self.blocked), ("Deny", &self.denied), ("Allow", &self.allowed)];
        let lists = lists.into_iter().filter(|(_, ranges)| !ranges.is_empty());
        let rules: Vec<_> = lists.map(|(action, ranges)| json!({"action": action, "clientCIDRs": ranges})).collect();
        let value = json!({"defaultAction": if self.allowed.is_empty() { "Allow" } else { "Deny" }, "rules": rules});
        (!rules.is_empty()).then(|| Made::field(Kind::AuthPolicy, owner, "authorization", value, at))
    }
}

pub fn basic(annotations: &mut Annotations, owner: &Name) -> Option<Made> {
    let is_basic = |text| (text == "basic").then_some(()).ok_or("Envoy has only the type basic");
    annotations.read("auth-type", is_basic)?;
    let Some(secret) = annotations.text("auth-secret") else {
        annotations.close("auth-type", "auth-secret is missing");
        return None;
    };
    let mut value = json!({"secretRef": reference(secret)});
    let is_map = |text| match text {
        "auth-file" | "auth-map" => Ok(text == "auth-map"),
        _ => Err("it is neither auth-file nor auth-map"),
    };
    if annotations.read("auth-secret-type", is_map) == Some(true) {
        value["entryPerUser"] = true.into();
    }
    Some(Made::field(Kind::AuthPolicy, owner, "basic", value, &annotations.at("auth-secret")))
}

/// `on_host` gives the `backendRef` that the request's own host has for a path.
pub fn external(
    annotations: &mut Annotations,
    prefix: &str,
    owner: &Name,
    on_host: &dyn Fn(&str) -> Option<Value>,
    around: &dyn Surroundings,
) -> Vec<Made> {
    let name = |rest: &str| format!("{prefix}auth-{rest}");
    let (at, mut made) = (annotations.at(&name("url")), Vec::new());
    let target = annotations.read(&name("url"), |text| {
        if let Some(path) = on_own_host(text).filter(|path| !path.contains('$')) {
            text::is_visible(path).then_some(()).ok_or("it is no URL")?;
            let backend = on_host(path.split('?').next().unwrap_or(path));
            return Ok((
                backend.ok_or("no other Ingress on this host forwards its path as it is")?,
                json!({"path": path}),
            ));
        }
        let url = Url::parse(text)?;
        Ok((url.backend(owner, &at, around, &mut made), json!({"path": url.path, "host": url.host})))
    });
    let Some((backend, mut forward)) = target else {
        ["method", "response-headers", "signin", "snippet"].iter().for_each(|rest| annotations.ignore(&name(rest)));
        return Vec::new();
    };
    if let Some(headers) = annotations.list(&name("response-headers")) {
        forward["headersToBackend"] = headers.into();
    }
    let parameter = annotations.read(&name("signin-redirect-param"), parameter_name).unwrap_or("rd");
    annotations.read(&name("signin"), |text| sign_in(text, parameter, &mut forward));
    annotations.read(&name("method"), |text| (text == "GET").then_some(()).ok_or("the service can get only GET"));
    annotations.read(&name("snippet"), |text| {
        let is_said_anyway = |words: &Vec<String>| match &words[..] {
            [directive, name, value] if directive == "proxy_set_header" && value.contains('$') => {
                DESCRIBED.contains(&&*name.to_ascii_lowercase())
            }
            _ => false,
        };
        let is_idle = snippet::directives(text).is_some_and(|all| all.iter().all(is_said_anyway));
        is_idle.then_some(()).ok_or("it does more than describe the request")
    });
    let value = json!({"backendRef": backend, "timeout": "60s", "forward": forward});
    made.push(Made::field(Kind::AuthPolicy, owner, "external", value, &at));
    made
}

fn parameter_name(name: &str) -> Result<&str, &'static str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    (is_plain && !name.is_empty()).then_some(name).ok_or("the parameter for the way back has no plain name")
}

/// The rest of a URL whose host is the request's own.
fn on_own_host(url: &str) -> Option<&str> {
    let rest = ["https://", "http://", "$scheme://"].iter().find_map(|scheme| url.strip_prefix(scheme))?;
    let rest = ["$host", "$http_host", "$best_http_host"].iter().find_map(|host| rest.strip_prefix(host))?;
    rest.starts_with('/').then_some(rest)
}

/// The parameter that leads back to the request is taken out of the URL, for the proxy adds it.
fn sign_in(text: &str, parameter: &str, forward: &mut Value) -> Result<(), &'static str> {
    let url = on_own_host(text).unwrap_or(text);
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let (back, others): (Vec<_>, Vec<_>) = pairs.partition(|pair| pair.ends_with("request_uri"));
    // A browser comes back with GET, whatever this says.
    let others = others.into_iter().filter(|pair| !pair.ends_with("=$request_method")).collect::<Vec<_>>().join("&");
    let url = if others.is_empty() { place.into() } else { format!("{place}?{others}") };
    if url.contains(['$', '#']) || !text::is_visible(&url) || !(url.starts_with('/') || url.starts_with("http")) {
        return Err("it holds a variable, or is no URL");
    }
    let (parameter, way_back) = back.first().and_then(|pair| pair.split_once('=')).unwrap_or((parameter, ""));
    let parameter = parameter_name(parameter)?;
    forward["signIn"] = url.into();
    if parameter != "rd" {
        forward["returnParameter"] = parameter.into();
    }
    if ["$escaped_request_uri", "$request_uri"].contains(&way_back) {
        forward["returnPath"] = true.into();
    }
    Ok(())
}
