//! An Ingress's annotations. Reading one takes it out, so whatever remains at the end is what was left behind.

use std::{collections::BTreeMap, str::FromStr};

use super::{differs, left_behind, unguarded};
use crate::api::Problem;

const NGINX: &str = "nginx.ingress.kubernetes.io/";

/// Any controller's annotation with one of these words in its name may refuse requests.
const GUARDS: &str = "acl allow allowlist auth authorization blacklist blocklist cidrs deny denylist entrypoints \
    internal jwt middlewares modsecurity mtls oauth oidc options owasp passthrough permanent plugins policies private \
    scheme security snippet snippets temporal waf wafv2 whitelist";
/// Names that have such a word, and refuse nothing by themselves.
const HARMLESS: [&str; 14] = [
    "allow-http",
    "auth-always-set-cookie",
    "auth-cache-",
    "auth-keepalive",
    "auth-realm",
    "auth-request-redirect",
    "auth-response-headers",
    "auth-signin",
    "compare-options",
    "cors-",
    "limit-",
    "modsecurity-transaction-id",
    "permanent-redirect-code",
    "sync-options",
];

pub struct Annotations {
    unread: BTreeMap<String, String>,
    problems: Vec<Problem>,
}

impl Annotations {
    pub fn new(mut unread: BTreeMap<String, String>) -> Self {
        unread.remove("kubectl.kubernetes.io/last-applied-configuration");
        Self { unread, problems: Vec::new() }
    }

    pub fn class(&mut self) -> Option<String> {
        self.unread.remove("kubernetes.io/ingress.class")
    }

    /// One of ingress-nginx's, by its short name. An empty one counts as absent.
    pub fn text(&mut self, name: &str) -> Option<String> {
        let value = self.unread.remove(&format!("{NGINX}{name}"))?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The same, through a parser that may say why it has to be left behind.
    pub fn read<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, &'static str>) -> Option<T> {
        parse(&self.text(name)?).map_err(|why| self.leave(name, why)).ok()
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, |value| match value.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err("it is neither true nor false"),
        })
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Option<T> {
        self.read(name, |value| value.parse().map_err(|_| "it is no whole number within range"))
    }

    pub fn list(&mut self, name: &str) -> Option<Vec<String>> {
        self.text(name).as_deref().map(items)
    }

    pub fn leave(&mut self, name: &str, why: &str) {
        self.problems.push(problem(&format!("{NGINX}{name}"), why));
    }

    /// Tells of one that is converted, to something that is not quite the same.
    pub fn differs(&mut self, name: &str, how: &str, remedy: &str) {
        self.problems.push(differs(&nginx_pointer(name), how, remedy));
    }

    pub fn finish(mut self, is_canary: bool) -> Vec<Problem> {
        for (key, value) in &self.unread {
            let is_off = ["", "false", "off", "none", "internet-facing"].contains(&value.trim());
            self.problems.push(match is_canary && key.starts_with(NGINX) {
                true => left_behind(&pointer(key), "a canary has the settings of its main Ingress", ""),
                false if is_off => left_behind(&pointer(key), "it is not converted", ""),
                false => problem(key, "it is not converted"),
            });
        }
        self.problems
    }
}

/// The distinct items of a list with commas.
pub fn items(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    for item in list.split(',').map(|item| item.trim().to_owned()) {
        if !item.is_empty() && !items.contains(&item) {
            items.push(item);
        }
    }
    items
}

pub fn nginx_pointer(name: &str) -> String {
    pointer(&format!("{NGINX}{name}"))
}

fn pointer(key: &str) -> String {
    format!("/metadata/annotations/{}", key.replace('/', "~1"))
}

fn problem(key: &str, why: &str) -> Problem {
    let name = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let has_word = name.split(['-', '.', '_']).any(|word| GUARDS.split(' ').any(|guard| guard == word));
    if has_word && !HARMLESS.iter().any(|harmless| name.starts_with(harmless)) {
        return unguarded(&pointer(key), &format!("it guards access, and would be left behind: {why}"));
    }
    left_behind(&pointer(key), why, "")
}
