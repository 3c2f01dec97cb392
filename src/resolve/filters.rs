//! The filters of a rule, or of one of its backends.

use super::text;
use crate::api::reference::{BackendRef, ObjectRef};
use crate::model::Upstream;
use crate::{
    api::{
        Key, Problem,
        filter::{self, Filter},
    },
    model::{Filters, HeaderModifier, Mirror, PathModifier, Redirect, Setting},
};

#[derive(Default)]
pub struct Resolved {
    pub filters: Filters,
    pub redirect: Option<Redirect>,
    pub auth_policies: Vec<Key>,
    pub external_auth: Vec<Setting>,
}

impl Resolved {
    pub fn boxed(filters: Filters) -> Option<Box<Filters>> {
        (filters != Filters::default()).then(|| Box::new(filters))
    }
}

#[derive(Clone, Copy)]
pub struct Scope {
    pub on_backend: bool,
    /// Whether every match of the rule is a prefix.
    pub matches_prefix: bool,
}

/// Follows what the filters of one route refer to.
pub trait References {
    fn mirror(&mut self, reference: &BackendRef, at: &str) -> Option<Upstream>;

    fn external_auth(&mut self, filter: &filter::ExternalAuth, at: &str) -> Result<Setting, Problem>;

    fn auth_policy(&self, reference: &ObjectRef, beside: &[Key], at: &str) -> Result<Key, Problem>;
}

/// A bad mirror is left out. With any other fault, the rule cannot be served.
pub fn filters(context: &mut impl References, written: &[Filter], scope: Scope, at: &str) -> Result<Resolved, Problem> {
    let mut resolved = Resolved::default();
    for (index, filter) in written.iter().enumerate() {
        let at = |field: &str| format!("{at}/filters/{index}/{field}");
        match filter {
            Filter::RequestHeaderModifier { request_header_modifier: own } => {
                resolved.filters.request_headers = headers(own, &at("requestHeaderModifier"))?;
            }
            Filter::ResponseHeaderModifier { response_header_modifier: own } => {
                resolved.filters.response_headers = headers(own, &at("responseHeaderModifier"))?;
            }
            Filter::RequestRedirect { request_redirect: own } => {
                path(own.path.as_ref(), scope, &at("requestRedirect/path"))?;
                resolved.redirect = Some(own.clone());
            }
            Filter::UrlRewrite { url_rewrite: own } => {
                path(own.path.as_ref(), scope, &at("urlRewrite/path"))?;
                resolved.filters.rewrite = own.clone();
            }
            Filter::Unsupported => return Err(Problem::unimplemented(&at("type"), "this type of filter")),
            _ if scope.on_backend => {
                let message = "Chancery does not implement this type of filter on a backend";
                return Err(Problem::invalid(&at("type"), message, "move it to the rule's filters"));
            }
            Filter::RequestMirror { request_mirror: own } => {
                resolved.filters.mirrors.extend(mirror(context, own, &at("requestMirror/backendRef")));
            }
            Filter::Cors { cors: own } => {
                resolved.filters.cors = text::cors(own, &at("cors")).and(Ok(Some(own.clone())))?
            }
            Filter::ExternalAuth { external_auth: own } => {
                resolved.external_auth.push(context.external_auth(own, &at("externalAuth"))?);
            }
            Filter::ExtensionRef { extension_ref: own } => {
                let policy = context.auth_policy(own, &resolved.auth_policies, &at("extensionRef"))?;
                resolved.auth_policies.push(policy);
            }
        }
    }
    Ok(resolved)
}

fn headers(modifier: &HeaderModifier, at: &str) -> Result<HeaderModifier, Problem> {
    let check = |field: &str, written: &[filter::Header]| {
        let mut distinct: Vec<filter::Header> = Vec::new();
        for (index, header) in written.iter().enumerate() {
            text::modified_header(&header.name, &format!("{at}/{field}/{index}/name"))?;
            text::header_value(&header.value, &format!("{at}/{field}/{index}/value"))?;
            // Gateway API counts only the first of the entries whose names differ in case alone.
            if !distinct.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&header.name)) {
                distinct.push(header.clone());
            }
        }
        Ok::<_, Problem>(distinct)
    };
    for (index, name) in modifier.remove.iter().enumerate() {
        text::modified_header(name, &format!("{at}/remove/{index}"))?;
    }
    Ok(HeaderModifier {
        set: check("set", &modifier.set)?,
        add: check("add", &modifier.add)?,
        remove: modifier.remove.clone(),
    })
}

fn path(modifier: Option<&PathModifier>, scope: Scope, at: &str) -> Result<(), Problem> {
    match modifier {
        None | Some(PathModifier::Regex { .. }) => Ok(()),
        Some(PathModifier::ReplaceFullPath { path }) => text::path(path, &format!("{at}/replaceFullPath")),
        Some(PathModifier::ReplacePrefixMatch { .. }) if !scope.matches_prefix => {
            Err(Problem::invalid(at, "there is no prefix to replace", "make the rule's match a PathPrefix"))
        }
        Some(PathModifier::ReplacePrefixMatch { prefix }) if prefix.is_empty() => Ok(()),
        Some(PathModifier::ReplacePrefixMatch { prefix }) => text::path(prefix, &format!("{at}/replacePrefixMatch")),
    }
}

fn mirror(context: &mut impl References, mirror: &filter::Mirror, at: &str) -> Option<Mirror> {
    let upstream = context.mirror(&mirror.backend_ref, at)?;
    let (numerator, denominator) = match &mirror.fraction {
        Some(fraction) => (fraction.numerator, fraction.denominator.unwrap_or(100)),
        None => (mirror.percent.unwrap_or(100), 100),
    };
    let per_million = (u64::from(numerator) * 1_000_000).checked_div(denominator.into())?.min(1_000_000) as u32;
    (per_million > 0).then_some(Mirror { upstream, per_million })
}
