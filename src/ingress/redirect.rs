//! What a rule does in place of forwarding a request as it is: redirects, fixed answers and `rewrite-target`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{annotations::Annotations, backend::Url};
use crate::api::{self, text};

/// Filters of a rule, and a field of a TrafficPolicy with its value.
#[derive(Clone, Default)]
pub struct Steps {
    pub filters: Vec<Value>,
    pub field: Option<(&'static str, Value)>,
}

/// With the pointer of its annotation.
pub fn read(annotations: &mut Annotations) -> Option<(Steps, String)> {
    let mut of = |name: &str, usual: u16| {
        let code = annotations.number::<u16>(&format!("{name}-code")).filter(|code| (300..=308).contains(code));
        Some((annotations.read(name, |url| to_url(url, code.unwrap_or(usual)))?, annotations.at(name)))
    };
    let (temporal, permanent) = (of("temporal-redirect", 302), of("permanent-redirect", 301));
    temporal.or(permanent)
}

/// Only a fixed answer leaves the request's query behind, as nginx does.
pub fn to_url(url: &str, code: u16) -> Result<Steps, &'static str> {
    if !url.contains('$') && text::is_visible(url) {
        let location = json!({"set": [{"name": "Location", "value": url}]});
        let filter = json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": location});
        return Ok(Steps { filters: vec![filter], field: Some(("directResponse", json!({"status": code}))) });
    }
    let base = url.strip_suffix("$request_uri").ok_or("it holds a variable other than $request_uri at its end")?;
    let (url, mut redirect) = place(base, code)?;
    if url.path == "/" {
        return Ok(filter(redirect));
    }
    (redirect["pattern"], redirect["replacement"]) =
        ("^.*".into(), format!("{}$0", url.path.trim_end_matches('/')).into());
    Ok(Steps { filters: Vec::new(), field: Some(("redirect", redirect)) })
}

pub fn filter(redirect: Value) -> Steps {
    Steps { filters: vec![json!({"type": "RequestRedirect", "requestRedirect": redirect})], field: None }
}

pub fn not_found() -> Steps {
    let answer = json!({"status": 404, "body": "No route matches this request"});
    Steps { filters: Vec::new(), field: Some(("directResponse", answer)) }
}

fn place(url: &str, code: u16) -> Result<(Url, Value), &'static str> {
    let url = Url::parse(url)?;
    let scheme = if url.is_https { "https" } else { "http" };
    let mut redirect = json!({"scheme": scheme, "hostname": url.host, "statusCode": code});
    url.port.iter().for_each(|port| redirect["port"] = (*port).into());
    Ok((url, redirect))
}

/// nginx replaces the whole path. `pattern` takes the whole of each path that the rule does.
pub fn rewrite(pattern: &str, target: &str) -> Result<Steps, &'static str> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$([1-9]|uri\b)?").expect("it is valid"));
    let origin = target
        .find("://")
        .map(|start| target[start + 3..].find(['/', '$']).map_or(target.len(), |end| start + 3 + end));
    let (origin, target) = target.split_at(origin.unwrap_or(0));
    let groups = api::regex::groups(&api::regex::check(pattern, "").map_err(|_| "it is no regular expression of RE2")?);
    let mut is_known = true;
    let replacement =
        VARIABLE.replace_all(target, |found: &Captures| match found.get(1).map(|name| name.as_str().parse()) {
            Some(Ok::<usize, _>(group)) if group > groups => String::new(),
            Some(group) => format!("${{{}}}", group.unwrap_or(0)),
            None => {
                is_known = false;
                String::new()
            }
        });
    if !replacement.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') {
        return Err("its rewrite-target holds a space, a backslash, a control character or one outside ASCII");
    }
    if !is_known || replacement.contains(['?', '#']) {
        return Err("its rewrite-target holds a query, or a variable other than a group or $uri");
    }
    let replacement = if replacement.starts_with(['/', '$']) { replacement.into() } else { format!("/{replacement}") };
    if origin.is_empty() && !replacement.contains('$') {
        let path = json!({"type": "ReplaceFullPath", "replaceFullPath": replacement});
        return Ok(Steps { filters: vec![json!({"type": "URLRewrite", "urlRewrite": {"path": path}})], field: None });
    }
    let (field, mut value) =
        if origin.is_empty() { ("rewrite", json!({})) } else { ("redirect", place(origin, 302)?.1) };
    (value["pattern"], value["replacement"]) = (format!("^{pattern}").into(), replacement.into());
    Ok(Steps { filters: Vec::new(), field: Some((field, value)) })
}
