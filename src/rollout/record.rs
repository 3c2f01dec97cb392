//! What replicas must agree on and a restart must not forget, as it is stored: compressed JSON with a version.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib_with_limit};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::plan::Plan;
use crate::api::Name;

const VERSION: u32 = 1;
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Counts the leaders' changes to it.
    pub(super) serial: u64,
    pub(super) plans: BTreeMap<Name, Plan>,
}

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
