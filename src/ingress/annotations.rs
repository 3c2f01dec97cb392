//! An Ingress's annotations, or the entries of ingress-nginx's ConfigMap. Reading one takes it out, so whatever remains
//! at the end is what was not honoured.

use std::{collections::BTreeMap, str::FromStr};

use serde_json::{Value, json};

use super::{closes, differs};
use crate::api::{Duration, Key, Kind, Name, Problem, ingress::Ingress};

pub const NGINX: &str = "nginx.ingress.kubernetes.io/";

/// A setting with one of these words in its name may refuse requests.
const GUARDS: &str = "acl allow allowlist auth authorization blacklist block blocklist cidrs deny denylist entrypoints \
    internal jwt middlewares modsecurity mtls oauth oidc options owasp passthrough permanent plugins policies private \
    scheme security snippet snippets temporal waf wafv2 whitelist";
/// The starts of names that have such a word, and refuse nothing by themselves.
const NO_GUARDS: &str = "allow-http auth-always-set-cookie auth-cache- auth-request-redirect auth-response-headers \
    auth-signin auth-tls-error-page cors- global-auth-always-set-cookie global-auth-cache- global-auth-request-redirect \
    global-auth-signin limit- modsecurity-transaction-id permanent-redirect-code temporal-redirect-code";
/// The starts of names that tune nginx itself, or ask for what Envoy does anyway.
const TUNING: &str = "access-log- affinity-canary-behavior affinity-mode allow-backend-server-header \
    allow-cross-namespace-resources allow-snippet-annotations annotation-value-word-blocklist annotations-risk-level \
    auth-keepalive auth-realm auth-tls-verify-depth client-body-buffer-size client-header-buffer-size \
    connection-proxy-header enable-access-log enable-opentelemetry enable-opentracing \
    enable-rewrite-log error-log- generate-request-id gzip- http2- keep-alive large-client-header-buffers log-format- \
    lua-shared-dicts map-hash- max-worker- opentelemetry- opentracing- preserve-trailing-slash proxy-buffer \
    proxy-busy-buffers-size proxy-headers-hash- proxy-http-version proxy-max-temp-file-size proxy-next-upstream-timeout \
    proxy-request-buffering proxy-ssl-verify-depth server-name-hash- server-tokens session-cookie-change-on-failure \
    ssl-buffer-size ssl-prefer-server-ciphers ssl-session- strict-validate-path-type upstream-keepalive- \
    use-port-in-redirects variables-hash- worker-";
/// Words in the prefixes of other controllers' annotations. The rest are for other tools, such as cert-manager.
const CONTROLLERS: &str = "apisix haproxy ingress konghq nginx projectcontour traefik";

pub struct Annotations<'a> {
    unread: BTreeMap<&'a str, &'a str>,
    /// For a ConfigMap's entries, the pointer and the words that lead to it.
    config_map: Option<(String, String)>,
    pub problems: Vec<Problem>,
}

impl<'a> Annotations<'a> {
    pub fn of(ingress: &'a Ingress) -> Self {
        let (mut unread, mut problems) = (BTreeMap::new(), Vec::new());
        for (key, value) in ingress.annotations() {
            let (prefix, name) = key.split_once('/').unwrap_or_default();
            if let Some(name) = key.strip_prefix(NGINX) {
                unread.insert(name, value.trim());
            } else if has_word(prefix, CONTROLLERS) && may_guard(name) && !is_off(value) {
                problems.push(closes(&pointer(key), "it is another controller's"));
            }
        }
        Self { unread, config_map: None, problems }
    }

    pub fn of_config_map(entries: impl Iterator<Item = (&'a str, &'a str)>, at: String, name: String) -> Self {
        let unread = entries.map(|(key, value)| (key, value.trim())).collect();
        Self { unread, config_map: Some((at, name)), problems: Vec::new() }
    }

    pub fn at(&self, name: &str) -> String {
        self.config_map.as_ref().map_or_else(|| pointer(&format!("{NGINX}{name}")), |(at, _)| at.clone())
    }

    /// An empty one counts as absent.
    pub fn text(&mut self, name: &str) -> Option<&'a str> {
        self.unread.remove(name).filter(|value| !value.is_empty())
    }

    /// The same, through a parser that may say why it cannot be honoured.
    pub fn read<T>(&mut self, name: &str, parse: impl FnOnce(&'a str) -> Result<T, &'static str>) -> Option<T> {
        parse(self.text(name)?).map_err(|why| self.leave(name, why)).ok()
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, |value| match value.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" | "on" => Ok(true),
            "false" | "f" | "0" | "off" => Ok(false),
            _ => Err("it is neither true nor false"),
        })
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Option<T> {
        self.read(name, |value| value.parse().map_err(|_| "it is no whole number within range"))
    }

    pub fn seconds(&mut self, name: &str) -> Option<Duration> {
        self.read(name, |text| {
            let seconds = text.parse::<u32>().ok().filter(|seconds| *seconds > 0);
            seconds.map(|seconds| Duration::seconds(seconds.into())).ok_or("it is no whole number of seconds")
        })
    }

    pub fn list(&mut self, name: &str) -> Option<Vec<String>> {
        self.text(name).map(items)
    }

    /// Adds one that is not written.
    pub fn suppose(&mut self, name: &'a str, value: &'a str) {
        self.unread.entry(name).or_insert(value);
    }

    /// Takes those whose names start like this, for they say nothing without another that is absent.
    pub fn ignore(&mut self, start: &str) {
        self.unread.retain(|name, _| !name.starts_with(start));
    }

    /// Tells of one that is not honoured.
    pub fn leave(&mut self, name: &str, why: &str) {
        if may_guard(name) { self.close(name, why) } else { self.differs(name, &format!("it has no effect: {why}")) }
    }

    pub fn close(&mut self, name: &str, why: &str) {
        self.tell(name, closes(&self.at(name), why));
    }

    pub fn differs(&mut self, name: &str, how: &str) {
        self.tell(name, differs(&self.at(name), how));
    }

    fn tell(&mut self, name: &str, mut problem: Problem) {
        if let Some((_, config_map)) = &self.config_map {
            problem.message = format!("{name} in {config_map}: {}", problem.message).into();
        }
        self.problems.push(problem);
    }

    pub fn finish(mut self) -> Vec<Problem> {
        for (name, value) in std::mem::take(&mut self.unread) {
            if !is_off(value) && !starts_with_any(name, TUNING) {
                self.leave(name, "Chancery has nothing like it");
            }
        }
        self.problems
    }
}

/// The distinct items of a list with commas.
pub fn items(list: &str) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    list.split(',').map(str::trim).filter(|item| !item.is_empty() && seen.insert(*item)).map(String::from).collect()
}

/// Those of ingress-nginx's annotations that may refuse requests, each with its value.
pub fn guards(ingress: &Ingress) -> impl Iterator<Item = (&str, &str)> {
    let is_guard = |name: &str| may_guard(name) && !starts_with_any(name, TUNING);
    let all = ingress.annotations().map(|(key, value)| (key, value.trim()));
    all.filter(move |(key, value)| key.strip_prefix(NGINX).is_some_and(is_guard) && !is_off(value))
}

/// From `NAME` or `NAMESPACE/NAME`.
pub fn reference(written: &str) -> Value {
    match written.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": written}),
    }
}

pub fn config_map(written: &str, beside: &Name) -> Key {
    let (namespace, name) =
        written.split_once('/').map_or((None, written), |(namespace, name)| (Some(namespace), name));
    Kind::ConfigMap.key(&beside.refer(namespace, name))
}

pub fn pointer(key: &str) -> String {
    format!("/metadata/annotations/{}", key.replace('/', "~1"))
}

fn may_guard(name: &str) -> bool {
    has_word(name, GUARDS) && !starts_with_any(name, NO_GUARDS)
}

fn is_off(value: &str) -> bool {
    ["", "false", "off", "none", "internet-facing"].contains(&value.trim())
}

fn has_word(name: &str, words: &str) -> bool {
    name.split(['-', '.', '_']).any(|word| words.split_whitespace().any(|known| known.eq_ignore_ascii_case(word)))
}

fn starts_with_any(name: &str, starts: &str) -> bool {
    starts.split_whitespace().any(|start| name.starts_with(start))
}
