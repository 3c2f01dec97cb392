//! A canary Ingress: which requests of another Ingress's paths it takes.

use serde_json::{Value, json};

use super::{
    Made, Surroundings,
    annotations::{self, Annotations, pointer},
    host::Party,
};
use crate::api::{Kind, Problem, reason, regex};

pub struct Canary {
    /// Header matches in the order to try them, each with whether it leads to the canary or away from it.
    pub switches: Vec<(Value, bool)>,
    /// Its share of the other requests.
    pub weight: u32,
    pub total: u32,
}

impl Canary {
    pub fn read(annotations: &mut Annotations) -> Option<Self> {
        if annotations.flag("canary") != Some(true) {
            annotations.ignore("canary-");
            return None;
        }
        let words = [("always", true), ("never", false)];
        let matching = |name: &str, value: String| json!({"type": "RegularExpression", "name": name, "value": value});
        let mut switches = Vec::new();
        // ingress-nginx searches the value, where Gateway API matches all of it.
        let pattern = annotations.read("canary-by-header-pattern", |pattern| {
            let whole = format!(".*(?:{pattern}).*");
            regex::check(&whole, "").and(Ok(whole)).map_err(|_| "it is no regular expression of RE2")
        });
        let value = annotations.text("canary-by-header-value");
        if let Some(name) = annotations.read("canary-by-header", token) {
            let exact = |value: &str| json!({"name": name, "value": value});
            match (value, pattern) {
                (Some(value), _) => switches.push((exact(value), true)),
                (None, Some(pattern)) => switches.push((matching(name, pattern), true)),
                (None, None) => switches.extend(words.map(|(word, to_canary)| (exact(word), to_canary))),
            }
        }
        if let Some(name) = annotations.read("canary-by-cookie", token) {
            let cookie = |word| matching("cookie", format!("(.*; *)?{}={word}(;.*)?", regex_syntax::escape(name)));
            switches.extend(words.map(|(word, to_canary)| (cookie(word), to_canary)));
        }
        // ingress-nginx takes a smaller total for 100.
        let total = annotations.number("canary-weight-total").unwrap_or(0).clamp(100, 1_000_000);
        Some(Self { switches, weight: annotations.number("canary-weight").unwrap_or(0).min(total), total })
    }
}

/// A canary's requests pass only the guards of its main Ingress. So it is closed, and gets none, if it has any other.
pub fn why_closed(canary: &Party, main: &Party, path: &str, around: &dyn Surroundings) -> Option<Problem> {
    if let Some(problem) = &canary.closed {
        return Some(Problem::clone(problem));
    }
    let closed = |at: &str, guard: &str, remedy: &str| {
        let message = format!("the canary gets no requests, for they would not pass {guard}");
        Problem::new(reason::CLOSED, at, message, format!("{remedy} {}", main.ingress.key))
    };
    let shared = around.policies(main.ingress.name());
    if let Some(policy) = around.policies(canary.ingress.name()).iter().find(|own| !shared.contains(own)) {
        return Some(closed("/spec", &policy.to_string(), "have that policy target"));
    }
    let is_main_s_too = |own: &Made| main.policies(path).any(|other| other.spec == own.spec);
    let mut of_class = canary.class.made.iter().filter(|own| own.key.kind == Kind::AuthPolicy);
    if canary.class != main.class && !of_class.all(is_main_s_too) {
        return Some(closed("/spec/ingressClassName", "the guards of its class", "give it the class of"));
    }
    let is_beside = canary.ingress.name().namespace == main.ingress.name().namespace;
    let is_main_s_too = |own: &(&str, &str)| {
        let is_local_secret = own.0.ends_with("-secret") && !own.1.contains('/');
        annotations::guards(&main.ingress.spec).any(|other| other == *own) && (is_beside || !is_local_secret)
    };
    let (key, _) = annotations::guards(&canary.ingress.spec).find(|own| !is_main_s_too(own))?;
    Some(closed(&pointer(key), "this annotation", "remove it, or put the same on"))
}

fn token(name: &str) -> Result<&str, &'static str> {
    crate::api::text::modified_header(name, "").and(Ok(name)).map_err(|_| "it is no name of a header or a cookie")
}
