//! A Gateway's xDS resources as JSON, for the debug routes and for `translate`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

use crate::{
    envoy,
    explain::Request,
    model::Hostname,
    snapshot::{Resource, Resources, Snapshot, Type},
};

/// The order in which a request meets them.
const TYPES: [Type; Type::ALL.len()] =
    [Type::Listener, Type::Secret, Type::Extension, Type::Scope, Type::Route, Type::Cluster, Type::Endpoint];

const MAX_FOUND: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    #[serde(deserialize_with = "by_label")]
    r#type: Option<Type>,
    name: Option<String>,
}

pub fn dump(gateway: &str, resources: &Resources, filter: &Filter, show_secrets: bool) -> Value {
    let types = TYPES.into_iter().filter(|r#type| filter.r#type.is_none_or(|only| only == *r#type));
    let all = types.flat_map(|r#type| resources.of(r#type).values());
    let chosen = all.filter(|resource| filter.name.as_deref().is_none_or(|name| *name == *resource.name));
    let mut dump = json!({"gateway": gateway, "version": resources.version()});
    dump["resources"] = chosen.map(|resource| entry(resource, show_secrets)).collect();
    dump
}

fn entry(resource: &Resource, show_secrets: bool) -> Value {
    let origins: BTreeSet<_> = resource.parts.iter().flat_map(|part| &part.origins).collect();
    let mut entry =
        json!({"type": resource.r#type, "name": resource.name, "version": resource.version, "origins": origins});
    entry["resource"] = envoy::json(resource, show_secrets);
    entry
}

pub fn summary(gateway: &str, resources: &Resources) -> Value {
    let counts: BTreeMap<_, _> = TYPES.iter().map(|&r#type| (r#type.label(), resources.of(r#type).len())).collect();
    json!({"gateway": gateway, "version": resources.version(), "counts": counts})
}

/// The first resources, without their content, that have each word in their name, type, Gateway, hosts or origins.
pub fn search(snapshot: &Snapshot, words: &str) -> Value {
    let words = words.to_lowercase();
    let words: Vec<_> = words.split_whitespace().map(|word| (word, hostnames_for(word))).collect();
    let all = snapshot.gateways().flat_map(|(gateway, all)| {
        TYPES.into_iter().flat_map(|r#type| all.of(r#type).values()).map(move |resource| (gateway, resource))
    });
    let mut found = all.filter(|(gateway, resource)| {
        words.iter().all(|(word, hostnames)| {
            let origins = resource.parts.iter().flat_map(|part| &part.origins).map(ToString::to_string);
            let ids = [*gateway, &resource.name].into_iter().chain(resource.parts.iter().map(|part| &part.id));
            let mut names = ids.map(ToString::to_string).chain(origins);
            let mut parts = resource.parts.iter();
            resource.r#type.label() == *word
                || names.any(|name| name.to_lowercase().contains(word))
                || parts.any(|part| hostnames.iter().any(|hostname| hostname.as_str() == &*part.id))
        })
    });
    let first = found.by_ref().take(MAX_FOUND);
    let first: Value = first
        .map(|(gateway, own)| json!({"gateway": gateway, "type": own.r#type, "name": own.name, "version": own.version}))
        .collect();
    json!({"resources": first, "leftOut": found.count()})
}

/// The host of a word that is a URL or a host, and the wildcards over it.
fn hostnames_for(word: &str) -> Vec<Hostname> {
    let host = Request::new("GET", word, &[]).map(|request| request.host);
    host.iter().flat_map(Hostname::widening).filter(|own| !own.is_any() || word.contains("://")).collect()
}

fn by_label<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Type>, D::Error> {
    let label = String::deserialize(deserializer)?;
    let found = TYPES.into_iter().find(|r#type| r#type.label() == label);
    found.map(Some).ok_or_else(|| D::Error::custom(format!("must be one of {}", TYPES.map(Type::label).join(", "))))
}
