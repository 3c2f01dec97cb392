//! What going from one configuration to another would do to traffic.

mod cover;
mod endpoints;
mod guards;
mod identity;
mod listeners;
mod outages;
mod routes;
mod streams;

use std::{collections::BTreeMap, fmt::Display};

use serde::Serialize;

use crate::{
    api::Key,
    files::View,
    snapshot::{ResourceChange, Snapshot},
    translate::Translator,
};

/// One of the two configurations.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub translator: &'a Translator,
    pub files: &'a View,
}

#[derive(Serialize)]
pub struct Diff {
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub resources: Vec<ResourceChange>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// Requests that lose authentication or authorisation
    Unprotected,
    /// Routes and listeners whose traffic would fail for a new reason
    Outage,
    /// Matches that no request can reach any more
    Shadowed,
    /// Connections that would be drained
    Drained,
    /// Matches that are no longer served
    Removed,
    /// Matches whose backends, filters or policies differ, and backends whose endpoints do
    Changed,
    /// Matches that are newly served
    Added,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub class: Class,
    /// Empty for a finding that concerns no Gateway in the files.
    pub gateway: String,
    /// A route, a backend, a Gateway, or one of Envoy's listeners.
    pub object: String,
    pub r#match: Option<String>,
    pub detail: String,
    /// Each as `host:port`.
    pub hosts: Vec<String>,
    pub file: Option<String>,
    pub line: Option<usize>,
}

impl Finding {
    /// A finding about a field of an object, on no Gateway or host in particular.
    fn at(class: Class, side: Side, object: &Key, pointer: &str, detail: String) -> Self {
        let (object, pointer) = &side.translator.inspect(|db| db.written_at(object, pointer, None));
        let position = side.files.position(object, pointer);
        let (file, line) = position.map_or((None, None), |position| (Some(position.file), position.line));
        let (gateway, object) = (String::new(), object.to_string());
        Self { class, gateway, object, r#match: None, detail, hosts: Vec::new(), file, line }
    }
}

pub fn diff(old: Side, new: Side) -> Diff {
    let resources = Snapshot::changes_to(old.translator.snapshot(), new.translator.snapshot());
    let mut merged = BTreeMap::<Finding, Vec<String>>::new();
    let all = [
        routes::findings(old, new),
        guards::out_of_sight([old, new]),
        streams::findings(old, new),
        outages::findings(old, new),
        endpoints::findings(old, new),
        listeners::findings(old, new, &resources),
    ];
    for mut finding in all.into_iter().flatten() {
        let hosts = std::mem::take(&mut finding.hosts);
        merged.entry(finding).or_default().extend(hosts);
    }
    let findings = merged.into_iter().map(|(finding, mut hosts)| {
        hosts.sort();
        hosts.dedup();
        Finding { hosts, ..finding }
    });
    Diff { findings: findings.collect(), resources }
}

/// Names backends, with their weights if there are several.
fn forwards(backends: impl ExactSizeIterator<Item = (u32, impl Display)>) -> String {
    let is_alone = backends.len() == 1;
    let shares = backends.map(|(weight, to)| if is_alone { to.to_string() } else { format!("{to} (weight {weight})") });
    format!("forwards to {}", shares.collect::<Vec<_>>().join(", "))
}
