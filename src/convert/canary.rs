//! A canary Ingress: which requests of another Ingress's paths it takes.

use serde_json::{Value, json};

use super::annotations::Annotations;

pub struct Canary {
    /// Header matches in the order to try them, each with whether it leads to the canary or away from it.
    pub switches: Vec<(Value, bool)>,
    /// Its share of the other requests.
    pub weight: u32,
    pub total: u32,
}

impl Canary {
    pub fn read(annotations: &mut Annotations) -> Option<Self> {
        annotations.flag("canary").filter(|is_canary| *is_canary)?;
        let words = [("always", true), ("never", false)];
        let regex = |name: &str, value: String| json!({"type": "RegularExpression", "name": name, "value": value});
        let mut switches = Vec::new();
        if let Some(name) = annotations.text("canary-by-header") {
            let exact = |value: &str| json!({"name": name, "value": value});
            match (annotations.text("canary-by-header-value"), annotations.text("canary-by-header-pattern")) {
                (Some(value), _) => switches.push((exact(&value), true)),
                // ingress-nginx searches the value, where Gateway API matches all of it.
                (None, Some(pattern)) => switches.push((regex(&name, format!(".*(?:{pattern}).*")), true)),
                (None, None) => switches.extend(words.map(|(word, to_canary)| (exact(word), to_canary))),
            }
        }
        if let Some(name) = annotations.text("canary-by-cookie") {
            let cookie = |word| regex("cookie", format!("(.*; *)?{}={word}(;.*)?", regex_syntax::escape(&name)));
            switches.extend(words.map(|(word, to_canary)| (cookie(word), to_canary)));
        }
        // ingress-nginx takes a smaller total for 100.
        let total = annotations.number("canary-weight-total").unwrap_or(0).max(100);
        Some(Self { switches, weight: annotations.number("canary-weight").unwrap_or(0).min(total), total })
    }
}
