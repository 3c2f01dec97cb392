//! The objects being written: distinct names for them, and grants for what they refer to in other namespaces.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::Conversion;
use crate::{
    api::{Key, Kind, Name, Problem},
    ingress::Made,
};

/// Leaves room for a number within the 253 characters of a name.
const MAX_STEM: usize = 240;

#[derive(Default)]
pub struct Output {
    specs: BTreeMap<Key, Value>,
    /// The last number that each name was given.
    numbers: HashMap<Key, usize>,
    /// What is referred to from another namespace, with the kind and namespace of each referrer.
    grants: BTreeMap<Key, BTreeSet<(Kind, String)>>,
    pub problems: Vec<(Key, Problem)>,
}

impl Output {
    /// Starts an object that is named after another, with a suffix and, if that name is taken, a number.
    pub fn key(&mut self, kind: Kind, after: &Name, suffix: &str) -> Key {
        let stem = format!("{}-{}", after.name, suffix.trim_matches('-'));
        let stem = stem[..stem.floor_char_boundary(MAX_STEM)].trim_end_matches(['-', '.']);
        let mut key = kind.key(&after.refer(None, stem));
        let number = self.numbers.entry(key.clone()).or_insert(1);
        while self.specs.contains_key(&key) {
            *number += 1;
            key = kind.key(&after.refer(None, &format!("{stem}-{number}")));
        }
        self.specs.insert(key.clone(), Value::Null);
        key
    }

    pub fn set(&mut self, key: &Key, mut spec: Value) {
        self.settle_references(key, &mut spec);
        self.specs.insert(key.clone(), spec);
    }

    pub fn forget(&mut self, key: &Key) {
        self.specs.remove(key);
    }

    /// Those that rules name are merged into the policies of their routes instead.
    pub fn add(&mut self, made: &Made) {
        if !made.is_for_rules() {
            self.set(&made.key.kind.key(&made.key.name.refer(None, &writable(&made.key.name.name))), made.spec.clone());
        }
    }

    /// A reference keeps its namespace only if that is another, and then gets a grant.
    fn settle_references(&mut self, from: &Key, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.settle_references(from, item)),
            Value::Object(fields) => {
                let text = |field: &str| fields.get(field).and_then(Value::as_str).map(String::from);
                let usual = if fields.contains_key("port") { Kind::Service } else { Kind::Secret };
                let (kind, namespace) =
                    (text("kind").and_then(|kind| Kind::spelt(&kind)).unwrap_or(usual), text("namespace"));
                if let Some(name) =
                    text("name").filter(|_| namespace.is_some() || kind == Kind::Backend).map(|name| writable(&name))
                {
                    if let Some(namespace) = namespace.filter(|namespace| **namespace != *from.name.namespace) {
                        let to = kind.key(&Name::new(namespace, name.as_str()));
                        self.grants.entry(to).or_default().insert((from.kind, from.name.namespace.to_string()));
                    } else {
                        fields.remove("namespace");
                    }
                    fields.insert("name".into(), name.into());
                }
                let inner = fields.iter_mut().filter(|(field, _)| *field != "parentRefs");
                inner.for_each(|(_, inner)| self.settle_references(from, inner));
            }
            _ => {}
        }
    }

    pub fn finish(mut self) -> Conversion {
        for (to, from) in std::mem::take(&mut self.grants) {
            let peer = |(kind, namespace): &(Kind, _)| json!({"group": kind.group(), "kind": kind.name(), "namespace": namespace});
            for peers in from.iter().map(peer).collect::<Vec<_>>().chunks(16) {
                let grant = self.key(Kind::ReferenceGrant, &to.name, &to.kind.name().to_lowercase());
                self.specs.insert(grant, json!({"from": peers, "to": [target(&to, None)]}));
            }
        }
        let place = |(key, problem): &(Key, Problem)| {
            (key.clone(), problem.pointer.clone(), std::cmp::Reverse(problem.severity))
        };
        self.problems.sort_by_key(place);
        self.problems.dedup_by(|later, first| {
            later == first || later.1.reason == "LeftBehind" && later.0 == first.0 && later.1.pointer == first.1.pointer
        });
        Conversion { objects: self.specs.into_iter().map(manifest).collect(), problems: self.problems }
    }
}

pub fn target(key: &Key, section: Option<&str>) -> Value {
    let mut target = json!({"group": key.kind.group(), "kind": key.kind.name(), "name": key.name.name});
    section.iter().for_each(|section| target["sectionName"] = (*section).into());
    target
}

/// The name of a made object, as one that an API server takes.
fn writable(name: &str) -> String {
    name.replace("::", "-").replace(':', "-").to_ascii_lowercase()
}

fn manifest((Key { kind, name }, spec): (Key, Value)) -> Value {
    // Gateway API v1.4 serves no ReferenceGrant in v1.
    let version = if kind == Kind::ReferenceGrant { "v1beta1" } else { kind.versions()[0] };
    json!({
        "apiVersion": format!("{}/{version}", kind.group()),
        "kind": kind.name(),
        "metadata": {"name": name.name, "namespace": name.namespace},
        "spec": spec,
    })
}
