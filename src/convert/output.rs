//! The objects being written: distinct names for them, and the objects that several Ingresses share.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::api::{Duration, Key, Kind, Name};

/// Leaves room for a number within the 253 characters of a name.
const MAX_STEM: usize = 240;

#[derive(Default)]
pub struct Output {
    specs: BTreeMap<Key, Value>,
    /// What is referred to from another namespace, with the kind and namespace of each referrer.
    grants: BTreeMap<Key, BTreeSet<(Kind, String)>>,
    connect_timeouts: BTreeMap<Name, Duration>,
}

impl Output {
    /// Starts an object that is named after another, with a suffix and, if that name is taken, a number.
    pub fn key(&mut self, kind: Kind, after: &Name, suffix: &str) -> Key {
        let stem = format!("{}-{}", after.name, suffix.trim_matches('-'));
        let stem = stem[..stem.floor_char_boundary(MAX_STEM)].trim_end_matches(['-', '.']);
        let (mut key, mut number) = (kind.key(&after.refer(None, stem)), 1);
        while self.specs.contains_key(&key) {
            number += 1;
            key = kind.key(&after.refer(None, &format!("{stem}-{number}")));
        }
        self.specs.insert(key.clone(), Value::Null);
        key
    }

    pub fn spec(&mut self, key: &Key) -> &mut Value {
        self.specs.entry(key.clone()).or_default()
    }

    /// A reference to a Service or a Secret, which gets a grant if it needs one.
    pub fn reference(&mut self, from: &Key, to: &Key) -> Value {
        if from.name.namespace == to.name.namespace {
            return json!({"name": to.name.name});
        }
        self.grants.entry(to.clone()).or_default().insert((from.kind, from.name.namespace.to_string()));
        json!({"namespace": to.name.namespace, "name": to.name.name})
    }

    /// A Service has one connect timeout, so the longest that is asked for.
    pub fn connect_timeout(&mut self, service: &Name, timeout: Duration) {
        let longest = self.connect_timeouts.entry(service.clone()).or_insert(timeout);
        *longest = timeout.max(*longest);
    }

    pub fn finish(mut self) -> Vec<Value> {
        for (service, timeout) in std::mem::take(&mut self.connect_timeouts) {
            let policy = self.key(Kind::BackendPolicy, &service, "");
            let target = json!({"group": "", "kind": "Service", "name": service.name});
            *self.spec(&policy) = json!({"targetRefs": [target], "connection": {"connectTimeout": timeout}});
        }
        for (to, from) in std::mem::take(&mut self.grants) {
            let peer = |(kind, namespace): &(Kind, _)| json!({"group": kind.group(), "kind": kind.name(), "namespace": namespace});
            let target = json!({"group": "", "kind": to.kind.name(), "name": to.name.name});
            for peers in from.iter().map(peer).collect::<Vec<_>>().chunks(16) {
                let grant = self.key(Kind::ReferenceGrant, &to.name, &to.kind.name().to_lowercase());
                *self.spec(&grant) = json!({"from": peers, "to": [target]});
            }
        }
        self.specs.into_iter().map(manifest).collect()
    }
}

fn manifest((Key { kind, name }, spec): (Key, Value)) -> Value {
    // Gateway API v1.4 serves no ReferenceGrant in v1.
    let version = if kind == Kind::ReferenceGrant { "v1beta1" } else { kind.versions()[0] };
    json!({
        "apiVersion": format!("{}/{version}", kind.group()),
        "kind": kind.name(),
        "metadata": {"namespace": name.namespace, "name": name.name},
        "spec": spec,
    })
}
