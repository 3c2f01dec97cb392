//! A canary Ingress: which requests of another Ingress's paths it takes.

use serde_json::{Value, json};

use super::annotations::Annotations;
use crate::api::regex;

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

fn token(name: &str) -> Result<&str, &'static str> {
    crate::api::text::modified_header(name, "").and(Ok(name)).map_err(|_| "it is no name of a header or a cookie")
}
