//! What replicas must agree on and a restart must not forget, as it is stored: compressed JSON with a version.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use imbl::OrdMap;
use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib_with_limit};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, de::Error};
use serde_json::Value;

use super::plan::Plan;
use crate::api::{Key, Kind, Name, Object};

const VERSION: u32 = 1;
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Counts the leaders' changes to it.
    pub(super) serial: u64,
    pub(super) plans: BTreeMap<Name, Plan>,
}

/// An object at one time, or its absence.
#[derive(Clone, PartialEq)]
pub struct Form(pub Option<Object>);

pub type Forms = OrdMap<Key, Form>;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

impl Record {
    pub(super) fn new(serial: u64, plans: BTreeMap<Name, Plan>) -> Self {
        Self { serial, plans }
    }
}

pub fn encode(content: &impl Serialize) -> Result<Vec<u8>> {
    Ok(compress_to_vec_zlib(&serde_json::to_vec(&Versioned { version: VERSION, content })?, 3))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let json = decompress_to_vec_zlib_with_limit(bytes, MAX_BYTES).ok().context("it is not compressed with zlib")?;
    let Versioned { version, content } = serde_json::from_slice::<Versioned<Value>>(&json)?;
    ensure!(version == VERSION, "its format has the version {version}, and this reads {VERSION}");
    // Serde's message would quote a value.
    serde_json::from_value(content).ok().context("its content is malformed")
}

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
