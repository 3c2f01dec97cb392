//! The objects of all files together, and the changes that lead from the last good set to the present one.
//!
//! Replacing a file costs what that file holds, and only its changed documents are parsed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    path::Path,
    sync::Arc,
};

use imbl::OrdMap;
use rayon::prelude::*;

use super::{
    diagnostic::{Diagnostic, Place, Position},
    document::Document,
    yaml,
};
use crate::api::{Change, Key, Kind, Object, Problem};

#[derive(Default)]
pub struct Set {
    files: HashMap<Arc<Path>, Box<[Arc<Place>]>>,
    faults: BTreeMap<Arc<Path>, Vec<Diagnostic>>,
    definitions: HashMap<Key, Vec<Definition>>,
    duplicated: BTreeSet<Key>,
    /// The objects that may differ from `committed`.
    touched: BTreeSet<Key>,
    committed: OrdMap<Key, Definition>,
}

/// The state of the files after a reload.
#[derive(Clone, Default)]
pub struct View {
    /// The objects in force.
    pub objects: OrdMap<Key, Definition>,
    /// What is wrong with the files as they are now. With an error among these, `objects` is the last good set.
    pub faults: Vec<Diagnostic>,
}

impl View {
    /// Where a field of an object stands.
    pub fn position(&self, object: &Key, pointer: &str) -> Option<Position> {
        Some(self.objects.get(object)?.position(pointer))
    }

    /// The documents of the objects in force, each once.
    pub(super) fn documents(&self) -> impl Iterator<Item = &Place> {
        self.objects.values().filter(|definition| definition.index == 0).map(|definition| &*definition.place)
    }

    pub fn is_refused(&self) -> bool {
        self.faults.iter().any(Diagnostic::is_error)
    }
}

/// An object where it is written.
#[derive(Clone)]
pub struct Definition {
    place: Arc<Place>,
    index: usize,
}

impl Definition {
    /// Where the field at a JSON pointer stands, or else its nearest ancestor.
    pub fn position(&self, pointer: &str) -> Position {
        let document = &self.place.document;
        self.place.position(document.mark(&format!("{}{pointer}", document.objects[self.index].0)))
    }

    pub fn file(&self) -> &Path {
        &self.place.file
    }

    fn object(&self) -> &Object {
        &self.place.document.objects[self.index].1
    }
}

impl Set {
    /// The documents of a file that matter. Each text comes with the number of lines before it.
    pub fn parse(&self, file: &Arc<Path>, documents: Vec<(usize, &str)>) -> Vec<Arc<Place>> {
        let previous = self.files.get(file).into_iter().flatten();
        let known: HashMap<_, _> = previous.map(|place| (&*place.document.text, &place.document)).collect();
        let place = |(lines_before, text)| {
            let document = known.get(text).map_or_else(|| Arc::new(Document::parse(text)), |&known| known.clone());
            let matters = !document.objects.is_empty() || !document.faults.is_empty();
            matters.then(|| Arc::new(Place { file: file.clone(), lines_before, document }))
        };
        documents.into_par_iter().filter_map(place).collect()
    }

    /// Or says why the file counts as unreadable.
    pub fn parse_text(&self, file: &Arc<Path>, text: &io::Result<String>) -> Result<Vec<Arc<Place>>, String> {
        match text {
            Ok(text) if text.trim().is_empty() && self.committed.values().any(|object| object.place.file == *file) => Err(
                "it had objects and is now empty, so it counts as half-written; if that is meant, delete it or write a \
                 comment in it"
                    .into(),
            ),
            Ok(text) => Ok(self.parse(file, yaml::split(text))),
            Err(error) => Err(format!("cannot read: {error}")),
        }
    }

    pub fn put(&mut self, file: &Arc<Path>, parsed: Result<Vec<Arc<Place>>, String>) {
        self.remove(file);
        let places = match parsed {
            Ok(places) => places,
            Err(fault) => return drop(self.faults.insert(file.clone(), vec![Diagnostic::unreadable(file, fault)])),
        };
        for place in &places {
            for (index, (_, object)) in place.document.objects.iter().enumerate() {
                let definitions = self.definitions.entry(object.key().clone()).or_default();
                definitions.reserve_exact(1);
                definitions.push(Definition { place: place.clone(), index });
                self.touch(object.key());
            }
        }
        let faults: Vec<_> = places.iter().flat_map(|place| place.diagnostics()).collect();
        if !faults.is_empty() {
            self.faults.insert(file.clone(), faults);
        }
        self.files.insert(file.clone(), places.into());
    }

    /// Whether the file held anything that matters when it was last put.
    pub fn holds(&self, file: &Path) -> bool {
        self.faults.contains_key(file) || self.files.get(file).is_some_and(|places| !places.is_empty())
    }

    pub fn remove(&mut self, file: &Path) {
        self.faults.remove(file);
        let places = self.files.remove(file).unwrap_or_default();
        for (_, object) in places.iter().flat_map(|place| &place.document.objects) {
            if let Some(definitions) = self.definitions.get_mut(object.key()) {
                definitions.retain(|definition| definition.file() != file);
            }
            self.touch(object.key());
        }
    }

    fn touch(&mut self, key: &Key) {
        let count = self.definitions.get(key).map_or(0, Vec::len);
        if count == 0 {
            self.definitions.remove(key);
        }
        if count > 1 {
            self.duplicated.insert(key.clone());
        } else {
            self.duplicated.remove(key);
        }
        self.touched.insert(key.clone());
    }

    pub fn faults(&self) -> impl Iterator<Item = Diagnostic> {
        self.faults.values().flatten().cloned().chain(self.duplicated.iter().flat_map(|key| self.duplicates(key)))
    }

    fn duplicates(&self, key: &Key) -> Vec<Diagnostic> {
        let mut positions: Vec<_> = self.definitions[key].iter().map(|one| one.position("/metadata/name")).collect();
        positions.sort();
        let message = format!("is already defined at {}", positions.remove(0));
        let problem = Problem::new("Duplicate", "", message, "remove or rename one of the two");
        let diagnostic =
            |position| Diagnostic { object: Some(key.to_string()), problem: problem.clone(), position: Some(position) };
        positions.into_iter().map(diagnostic).collect()
    }

    /// Makes the present objects the ones in force, and returns what that changes.
    pub fn commit(&mut self) -> Vec<Change> {
        let touched = std::mem::take(&mut self.touched);
        self.commit_keys(touched)
    }

    /// The same for the Secrets and ConfigMaps alone, as far as they are valid. It deletes none.
    pub fn commit_data(&mut self) -> Vec<Change> {
        let is_valid_data = |key: &&Key| {
            matches!(key.kind, Kind::Secret | Kind::ConfigMap)
                && self.definitions.get(key).is_some_and(|definitions| definitions.len() == 1)
        };
        self.commit_keys(self.touched.iter().filter(is_valid_data).cloned().collect())
    }

    fn commit_keys(&mut self, keys: BTreeSet<Key>) -> Vec<Change> {
        let mut changes = Vec::new();
        for key in keys {
            let Some(defined) = self.definitions.get(&key).and_then(|definitions| definitions.first()) else {
                changes.extend(self.committed.remove(&key).map(|_| Change::Delete(key)));
                continue;
            };
            let previous = self.committed.insert(key, defined.clone());
            if previous.is_none_or(|previous| previous.object() != defined.object()) {
                changes.push(Change::Put(defined.object().clone()));
            }
        }
        changes
    }

    pub fn committed(&self) -> OrdMap<Key, Definition> {
        self.committed.clone()
    }
}
