//! Changes to headers, from the snippets that do nothing else and from ConfigMaps of headers.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{
    Surroundings,
    annotations::{Annotations, config_map},
};
use crate::api::{Name, text};

/// The variables that are the same for all requests of one path.
pub const FIXED: [&str; 4] = ["$namespace", "$ingress_name", "$service_name", "$service_port"];
/// The starts of directives that tune nginx itself.
const TUNING: [&str; 9] = [
    "access_log",
    "chunked_transfer_encoding",
    "client_body_buffer_size",
    "proxy_buffer",
    "proxy_busy_buffers_size",
    "proxy_cache_bypass",
    "proxy_http_version",
    "proxy_request_buffering",
    "server_tokens",
];
/// The directives that an annotation stands for.
const ANNOTATIONS: [(&str, &str); 9] = [
    ("client_max_body_size", "proxy-body-size"),
    ("grpc_read_timeout", "proxy-read-timeout"),
    ("grpc_send_timeout", "proxy-send-timeout"),
    ("proxy_connect_timeout", "proxy-connect-timeout"),
    ("proxy_read_timeout", "proxy-read-timeout"),
    ("proxy_send_timeout", "proxy-send-timeout"),
    ("proxy_ssl_name", "proxy-ssl-name"),
    ("proxy_ssl_server_name", "proxy-ssl-server-name"),
    ("proxy_ssl_verify", "proxy-ssl-verify"),
];

#[derive(Default)]
pub struct Edits {
    request: Modifier,
    response: Modifier,
    /// Entries of a TrafficPolicy's `forwardedHeaders`.
    pub facts: Vec<Value>,
    pub host: Option<String>,
}

#[derive(Default, PartialEq, serde::Serialize)]
struct Modifier {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    set: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    add: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remove: Vec<String>,
}

impl Edits {
    /// One that does more than set headers may refuse requests, and so closes its paths.
    pub fn read_snippet(&mut self, annotations: &mut Annotations<'_>, name: &str) {
        let Some(text) = annotations.text(name) else { return };
        let Some(all) = directives(text) else { return annotations.close(name, "it does more than set headers") };
        for words in &all {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let unset = match words[..] {
                ["proxy_set_header" | "grpc_set_header", header, value] => self.tell_backend(header, value),
                ["add_header", header, value] | ["add_header", header, value, "always"] => {
                    put(&mut self.response.add, header, value)
                }
                ["more_set_headers" | "more_set_input_headers", ref lines @ ..] if has_no_option(lines) => {
                    let pairs = lines.iter().map(|line| line.split_once(':').unwrap_or((line, "")));
                    let set = |(header, value): (&str, &str)| match words[0] {
                        "more_set_headers" => self.tell_client(header.trim(), value.trim()),
                        _ => self.tell_backend(header.trim(), value.trim()),
                    };
                    pairs.map(set).fold(None, Option::or)
                }
                ["more_clear_headers" | "proxy_hide_header", ref names @ ..] if has_no_option(names) => {
                    names.iter().map(|header| self.tell_client(header.trim_end_matches(':'), "")).fold(None, Option::or)
                }
                [directive, value] if let Some((_, same)) = ANNOTATIONS.iter().find(|(own, _)| *own == directive) => {
                    let value = value.strip_suffix('s').filter(|_| same.ends_with("-timeout")).unwrap_or(value);
                    annotations.suppose(same, text.matches(value).next().unwrap_or_default());
                    None
                }
                [directive, ..] if TUNING.iter().any(|start| directive.starts_with(start)) => None,
                [directive, ..] => {
                    return annotations.close(name, &format!("{directive:?} does more than set a header"));
                }
                [] => None,
            };
            unset.iter().for_each(|how| annotations.differs(name, how));
        }
    }

    /// `name` is a setting whose value names a ConfigMap of headers.
    pub fn read_config_map(
        &mut self,
        annotations: &mut Annotations,
        name: &str,
        owner: &Name,
        around: &dyn Surroundings,
    ) {
        let Some(key) = annotations.text(name).map(|written| config_map(written, owner)) else { return };
        if name == "custom-headers" && key.name.namespace != owner.namespace {
            return annotations.leave(name, "the ConfigMap is in another namespace");
        }
        let Some(found) = around.data(&key) else { return annotations.leave(name, &format!("{key} does not exist")) };
        for (header, value) in &found.spec.0 {
            let value = String::from_utf8_lossy(value);
            let unset = match name {
                "proxy-set-headers" => self.tell_backend(header, value.trim()),
                _ => self.tell_client(header, value.trim()),
            };
            unset.iter().for_each(|how| annotations.differs(name, how));
        }
    }

    pub fn hide(&mut self, names: Vec<String>) {
        self.response.remove.extend(names);
    }

    /// Returns how it falls short, as [`put`] does. A header that cannot be set is removed, so that no client sets it.
    pub fn tell_backend(&mut self, name: &str, value: &str) -> Option<String> {
        match (name.to_ascii_lowercase().as_str(), value) {
            ("upgrade" | "connection", _)
            | ("host", "$host" | "$http_host" | "$best_http_host")
            | ("x-forwarded-for", "$proxy_add_x_forwarded_for")
            | ("x-forwarded-proto", "$scheme" | "$pass_access_scheme" | "$http_x_forwarded_proto") => return None,
            (name, _) if value.strip_prefix("$http_").is_some_and(|own| own.replace('_', "-") == name) => return None,
            ("host", _) if is_fixed(value) && text::is_visible(value) && !value.is_empty() => {
                self.host = Some(value.into());
                return None;
            }
            _ => {}
        }
        if text::modified_header(name, "").is_err() {
            return Some(format!("the header {name:?} cannot be set"));
        }
        if let Some(from) = fact(value) {
            self.facts.push(json!({"name": name, "from": from}));
            return None;
        }
        let unset = (!value.is_empty()).then(|| put(&mut self.request.set, name, value)).flatten();
        self.request.remove.extend((value.is_empty() || unset.is_some()).then(|| name.to_owned()));
        unset
    }

    fn tell_client(&mut self, name: &str, value: &str) -> Option<String> {
        if value.is_empty() && text::modified_header(name, "").is_ok() && !name.contains('*') {
            self.response.remove.push(name.into());
            return None;
        }
        if let Some(from) = fact(value).filter(|_| text::modified_header(name, "").is_ok()) {
            self.facts.push(json!({"name": name, "from": from, "inResponse": true}));
            return None;
        }
        put(&mut self.response.set, name, value)
    }

    /// A TrafficPolicy's `headers`.
    pub fn policy(&self) -> Option<Value> {
        let is_idle = self.request == Modifier::default() && self.response == Modifier::default();
        (!is_idle).then(|| json!({"request": self.request, "response": self.response}))
    }

    /// A rule's filters, with the [fixed](FIXED) variables still in them.
    pub fn filters(&self) -> Vec<Value> {
        let all = [
            ("RequestHeaderModifier", "requestHeaderModifier", &self.request),
            ("ResponseHeaderModifier", "responseHeaderModifier", &self.response),
        ];
        let busy = all.into_iter().filter(|(.., modifier)| **modifier != Modifier::default());
        busy.map(|(kind, field, modifier)| json!({"type": kind, field: modifier})).collect()
    }
}

/// What `forwardedHeaders` calls a variable.
fn fact(variable: &str) -> Option<&'static str> {
    Some(match variable {
        "$remote_addr" => "ClientAddress",
        "$host" | "$http_host" | "$best_http_host" => "Host",
        "$scheme" | "$pass_access_scheme" => "Scheme",
        "$server_port" | "$pass_port" => "Port",
        "$request_uri" => "URI",
        "$req_id" | "$request_id" => "RequestID",
        _ => return None,
    })
}

/// Returns why the header is not put there. Of two values for one name, the later counts.
fn put(headers: &mut Vec<Value>, name: &str, value: &str) -> Option<String> {
    let is_valid = text::modified_header(name, "").and(text::header_value(value, "")).is_ok() && !value.is_empty();
    if !is_valid || !is_fixed(value) {
        return Some(format!("the header {name:?} is not set, for it is invalid or holds a variable that Envoy lacks"));
    }
    headers.retain(|other| other["name"].as_str().is_none_or(|other| !other.eq_ignore_ascii_case(name)));
    headers.push(json!({"name": name, "value": value}));
    None
}

pub fn is_fixed(value: &str) -> bool {
    value.match_indices('$').all(|(at, _)| FIXED.iter().any(|variable| value[at..].starts_with(variable)))
}

fn has_no_option(arguments: &[&str]) -> bool {
    arguments.iter().all(|argument| !argument.starts_with('-'))
}

/// The words of each directive. None if there is a block, or a quotation does not end.
pub fn directives(text: &str) -> Option<Vec<Vec<String>>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)#[^\n]*|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|[^\s;{}"'][^\s;{}]*|\S"#)
            .expect("it is valid")
    });
    let mut all = vec![Vec::new()];
    for token in TOKEN.captures_iter(text) {
        match (token.get(1).or(token.get(2)), &token[0]) {
            (Some(quoted), _) => all.last_mut()?.push(quoted.as_str().replace("\\\"", "\"").replace("\\'", "'")),
            (None, ";") => all.push(Vec::new()),
            (None, "{" | "}" | "\"" | "'") => return None,
            (None, comment) if comment.starts_with('#') => {}
            (None, word) => all.last_mut()?.push(word.into()),
        }
    }
    all.retain(|words| !words.is_empty());
    Some(all)
}
