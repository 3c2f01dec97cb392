//! The input objects with their status and problems, for `/debug/objects` and for `check`.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use crate::{
    api::{Key, Kind, Problem, Report, ServingState, Status, reason},
    files::{Definition, Diagnostic, View},
};

#[derive(Serialize)]
pub struct Objects<'a> {
    objects: Vec<Summary<'a>>,
    /// Why the files as they are now cannot be served.
    errors: Vec<&'a Diagnostic>,
    /// What else there is to say about the files, apart from any object that we read.
    warnings: Vec<&'a Diagnostic>,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    kind: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    status: Option<&'a Status>,
    problems: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    serving: Option<ServingState>,
    /// Why it is not `serving`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outages: Vec<Diagnostic>,
    #[serde(skip)]
    is_our_ingress: bool,
}

impl<'a> Objects<'a> {
    pub fn new(reports: &'a BTreeMap<Key, Arc<Report>>, files: Option<&'a View>) -> Self {
        let definition = |key: &Key| files?.objects.get(key);
        let (errors, warnings) = files.iter().flat_map(|files| &files.faults).partition(|fault| fault.is_error());
        Self {
            objects: reports.iter().map(|(key, report)| Summary::new(key, report, definition(key))).collect(),
            errors,
            warnings,
        }
    }

    /// Drops the problems that only say that another object is absent.
    pub fn forgive_missing(&mut self) {
        for entry in &mut self.objects {
            entry.problems.retain(|diagnostic| !diagnostic.problem.missing);
            entry.outages.retain(|diagnostic| !diagnostic.problem.missing);
            // What is kept elsewhere decides whether it serves.
            entry.serving.take_if(|state| *state != ServingState::Serving && entry.outages.is_empty());
        }
    }

    /// The routes and Gateways that do not serve all their traffic, the gravest first, each with its first reason.
    pub fn outages(&self) -> Vec<(ServingState, &Diagnostic)> {
        let mut all: Vec<_> = self.objects.iter().filter_map(|own| own.serving.zip(own.outages.first())).collect();
        all.sort_by_key(|(state, _)| *state);
        all
    }

    /// How many Ingresses of our classes are served exactly, with differences, and closed in whole or in part.
    pub fn ingresses(&self) -> Option<[usize; 3]> {
        let mut counts = [0; 3];
        for own in self.objects.iter().filter(|own| own.is_our_ingress) {
            let has = |reason| own.problems.iter().any(|diagnostic| diagnostic.problem.reason == reason);
            counts[if has(reason::CLOSED) || has(reason::UNSERVED) { 2 } else { usize::from(has(reason::DIFFERS)) }] +=
                1;
        }
        (counts != [0; 3]).then_some(counts)
    }

    /// Everything that is wrong, by file and line.
    pub fn diagnostics(&self) -> Vec<&Diagnostic> {
        let of_files = self.errors.iter().chain(&self.warnings).copied();
        let mut all: Vec<_> = of_files.chain(self.objects.iter().flat_map(|entry| &entry.problems)).collect();
        all.sort_by_key(|&diagnostic| &diagnostic.position);
        all
    }
}

impl<'a> Summary<'a> {
    pub fn new(key: &'a Key, report: &'a Report, definition: Option<&Definition>) -> Self {
        let diagnostic = |problem: &Problem| Diagnostic {
            object: Some(key.to_string()),
            problem: problem.clone(),
            position: definition.map(|definition| definition.position(&problem.pointer)),
        };
        Self {
            kind: key.kind.name(),
            namespace: &key.name.namespace,
            name: &key.name.name,
            file: definition.map(|definition| definition.file().display().to_string()),
            is_our_ingress: key.kind == Kind::Ingress && report.serving.is_some(),
            status: report.status.as_ref(),
            problems: report.problems.iter().map(diagnostic).collect(),
            serving: report.serving.as_ref().map(|serving| serving.state),
            outages: report.outages().iter().map(|outage| diagnostic(&outage.problem)).collect(),
        }
    }
}
