//! The Ingresses among manifests, which `convert` reads and every other command skips.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use k8s_openapi::api::networking::v1::Ingress;
use serde_json::Value;

use super::{Diagnostic, Files, catalog, diagnostic::Place, document::Document, yaml};
use crate::api::{Change, Problem};

#[derive(Default)]
pub struct Ingresses {
    pub valid: Vec<Ingress>,
    /// The objects of the kinds that Chancery serves.
    pub others: Vec<Change>,
    pub faults: Vec<Diagnostic>,
    /// Of each valid one.
    sources: Vec<Source>,
    seen: HashMap<String, usize>,
}

struct Source {
    object: String,
    place: Place,
    /// The JSON pointer to it within its document.
    at: String,
}

impl Ingresses {
    pub fn load(paths: &[PathBuf]) -> Self {
        let (mut all, mut files) = (Self::default(), Files::new(paths));
        files.read_all(&mut |_| {});
        for (file, text) in files.texts() {
            let file = Arc::<Path>::from(file);
            for (lines_before, text) in yaml::split(text) {
                let mut skipped = Vec::new();
                let document = Document::parse_with(text, &mut |at, object| skipped.push((at.pointer(), object)));
                let place = Place { file: file.clone(), lines_before, document: Arc::new(document) };
                skipped.into_iter().for_each(|(at, object)| all.add(object, place.clone(), at));
            }
        }
        let (others, view) = files.finish();
        all.faults.extend(view.faults);
        Self { others, ..all }
    }

    /// A problem of the valid Ingress at this position.
    pub fn diagnostic(&self, index: usize, problem: Problem) -> Diagnostic {
        self.sources[index].diagnostic(problem)
    }

    fn add(&mut self, mut object: Value, place: Place, at: String) {
        let Some(violations) = catalog::admit_ingress(&mut object) else { return };
        let field = |name: &str| object["metadata"][name].as_str().filter(|text| !text.is_empty());
        let name = format!("Ingress {}/{}", field("namespace").unwrap_or("default"), field("name").unwrap_or_default());
        let source = Source { object: name, place, at };
        if !violations.is_empty() {
            return self.faults.extend(violations.iter().map(|violation| source.diagnostic(violation.problem())));
        }
        let problem = match (self.seen.get(&source.object), serde_json::from_value(object)) {
            (None, Ok(ingress)) => {
                self.seen.insert(source.object.clone(), self.valid.len());
                self.valid.push(ingress);
                return self.sources.push(source);
            }
            (Some(&first), _) => {
                let message = format!("is already defined in {}", self.sources[first].place.file.display());
                Problem::new("Duplicate", "", message, "remove or rename one of the two")
            }
            (_, Err(error)) => Problem::unreadable(&error.to_string()),
        };
        self.faults.push(source.diagnostic(problem));
    }
}

impl Source {
    fn diagnostic(&self, problem: Problem) -> Diagnostic {
        let position = self.place.position(self.place.document.mark(&format!("{}{}", self.at, problem.pointer)));
        Diagnostic { object: Some(self.object.clone()), problem, position: Some(position) }
    }
}
