//! The forms that objects have in a revision.

use crate::api::{Key, Kind, Object};
use anyhow::Result;
use imbl::OrdMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;
use std::collections::BTreeSet;

/// An object at one time, or its absence.
#[derive(Clone, PartialEq)]
pub struct Form(pub Option<Object>);

pub type Forms = OrdMap<Key, Form>;

pub type Keys = BTreeSet<Key>;

impl Form {
    /// An object that may hold a key is never pinned, since keys are live and the record keeps none.
    pub fn may_be_stored(&self) -> bool {
        let Some(Object::Policy(policy)) = &self.0 else { return true };
        let providers = policy.spec.fields.get("jwt").and_then(|jwt| jwt["providers"].as_array());
        providers.into_iter().flatten().all(|provider| provider["jwks"]["inline"].is_null())
    }
}

impl Serialize for Form {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_ref().map(Object::to_json).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Form {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |json: Value| {
            let kind =
                json["kind"].as_str().and_then(Kind::spelt).ok_or_else(|| D::Error::custom("an unknown kind"))?;
            Ok(Object::from_json(kind, json))
        };
        Option::<Value>::deserialize(deserializer)?.map(parse).transpose().map(Self)
    }
}

/// Whether routes hang on it.
pub fn is_parent(key: &Key) -> bool {
    matches!(key.kind, Kind::Gateway | Kind::ListenerSet | Kind::IngressClass)
}
