//! `DiscoveryResponse` and `DeltaDiscoveryResponse`, written around resources that are already encoded.

use std::{sync::Arc, vec};

use bytes::{BufMut, Bytes};
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

use super::PREFIX_BYTES;
use crate::{
    ads::nodes::Variant,
    snapshot::{Resource, Type, Version},
};

/// A body from this size on is written from the snapshot's own bytes. A smaller one costs less to copy than to frame.
const SHARED_BYTES: usize = 4 << 10;
/// What fills one HTTP/2 frame.
const CHUNK_BYTES: usize = 16 << 10;

pub struct Response {
    pub r#type: Type,
    pub version: Version,
    pub nonce: u64,
    pub resources: Vec<Arc<Resource>>,
    /// Delta only.
    pub removed: Vec<Arc<str>>,
}

impl Response {
    pub fn encode(self, variant: Variant) -> Chunks {
        let mut buffer = vec![0; PREFIX_BYTES];
        put(&mut buffer, 1, &self.version.digits());
        put(&mut buffer, 4, self.r#type.url().as_bytes());
        put(&mut buffer, 5, self.nonce.to_string().as_bytes());
        for name in &self.removed {
            put(&mut buffer, 6, name.as_bytes());
        }
        let entries = self.resources.iter().map(|resource| field_size(entry_size(variant, resource)));
        let size = buffer.len() + entries.sum::<usize>();
        buffer[1..PREFIX_BYTES].copy_from_slice(&((size - PREFIX_BYTES) as u32).to_be_bytes());
        Chunks { size, variant, buffer, shared: None, resources: self.resources.into_iter() }
    }
}

/// One gRPC message, made piece by piece as the connection takes it.
pub struct Chunks {
    pub size: usize,
    variant: Variant,
    buffer: Vec<u8>,
    /// The body whose header ended the last chunk.
    shared: Option<Bytes>,
    resources: vec::IntoIter<Arc<Resource>>,
}

impl Iterator for Chunks {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        if let Some(body) = self.shared.take() {
            return Some(body);
        }
        let mut chunk = std::mem::take(&mut self.buffer);
        if !self.resources.as_slice().is_empty() {
            chunk.reserve_exact(self.size.min(CHUNK_BYTES).saturating_sub(chunk.len()));
        }
        while let Some(resource) = self.resources.as_slice().first() {
            let is_shared = resource.body.len() >= SHARED_BYTES;
            let copied =
                field_size(entry_size(self.variant, resource)) - if is_shared { resource.body.len() } else { 0 };
            if !chunk.is_empty() && chunk.len() + copied > CHUNK_BYTES {
                break;
            }
            put_header(&mut chunk, self.variant, resource);
            if is_shared {
                self.shared = self.resources.next().map(|resource| resource.body.clone());
                break;
            }
            chunk.put_slice(&resource.body);
            self.resources.next();
        }
        (!chunk.is_empty()).then(|| chunk.into())
    }
}

/// All of an entry of `resources` up to its body: an `Any`, which delta wraps with a name and a version.
fn put_header(buffer: &mut Vec<u8>, variant: Variant, resource: &Resource) {
    open(buffer, 2, entry_size(variant, resource));
    if variant == Variant::Delta {
        put(buffer, 1, &resource.version.digits());
        put(buffer, 3, resource.name.as_bytes());
        open(buffer, 2, any_size(resource));
    }
    put(buffer, 1, resource.r#type.url().as_bytes());
    open(buffer, 2, resource.body.len());
}

fn entry_size(variant: Variant, resource: &Resource) -> usize {
    match variant {
        Variant::Sotw => any_size(resource),
        Variant::Delta => {
            [resource.version.digits().len(), resource.name.len(), any_size(resource)].map(field_size).iter().sum()
        }
    }
}

fn any_size(resource: &Resource) -> usize {
    field_size(resource.r#type.url().len()) + field_size(resource.body.len())
}

/// Every tag here fits one byte.
fn field_size(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

fn put(buffer: &mut Vec<u8>, tag: u32, value: &[u8]) {
    open(buffer, tag, value.len());
    buffer.put_slice(value);
}

fn open(buffer: &mut Vec<u8>, tag: u32, length: usize) {
    encode_key(tag, WireType::LengthDelimited, buffer);
    encode_varint(length as u64, buffer);
}
