//! Files that are no manifests, each read as the object that holds it. So they are followed and kept like any manifest.

use std::{
    fs::File,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use base64::prelude::*;
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::yaml;
use crate::api::core::Data;

/// The certificates whose Secrets are named after their folders.
pub const NAMED_BY_FOLDER: [&str; 2] = ["fullchain.pem", "tls.crt"];

#[derive(PartialEq)]
pub enum Raw {
    DescriptorSet,
    /// With the key beside it, it is a Secret.
    Certificate,
    Key,
}

impl Raw {
    pub fn of(file: &Path) -> Option<Self> {
        match (file.file_name()?.to_str()?, file.extension()?.to_str()?) {
            (_, "binpb" | "protoset") => Some(Self::DescriptorSet),
            ("fullchain.pem", _) | (_, "crt") => Some(Self::Certificate),
            ("privkey.pem", _) | (_, "key") => Some(Self::Key),
            _ => None,
        }
    }

    /// The text of its manifest. `file` is the name that the user knows, for certbot's links lead to numbered files.
    pub fn read(&self, file: &Path, was_object: bool) -> io::Result<String> {
        match self {
            Self::DescriptorSet => {
                let name = Data::key_of_file(&file.file_name().unwrap_or_default().to_string_lossy()).name;
                let metadata = json!({"name": &*name.name, "namespace": &*name.namespace});
                let data = json!({"content": content(file)?});
                Ok(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data})
                    .to_string())
            }
            Self::Certificate => secret(file, was_object),
            // It only has to differ when the key does. A key without a certificate may be another program's.
            Self::Key => Ok(format!("# {}", xxh3_64(content(file).unwrap_or_default().as_bytes()))),
        }
    }
}

/// A pair that loses its key, or is closed to us, is a faulty Secret: its last good form serves, and no other file suffers.
fn secret(certificate: &Path, was_secret: bool) -> io::Result<String> {
    let key = key_of(certificate);
    let pair = || io::Result::Ok(json!({"tls.key": content(&key)?, "tls.crt": content(certificate)?}));
    let data = match pair() {
        Ok(pair) => pair,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => json!({Data::UNREADABLE: ""}),
        Err(_) if !key.exists() && was_secret => json!({"tls.crt": ""}),
        Err(_) if !key.exists() => return Ok("# It has no key.".into()),
        Err(error) => return Err(io::Error::new(error.kind(), format!("it or its key {}: {error}", key.display()))),
    };
    let metadata = json!({"name": secret_name(certificate)});
    Ok(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}).to_string())
}

/// Whether this is what lego and Caddy note beside a certificate. A manifest that is empty or cut short is not.
pub fn is_issuer_s_note(file: &Path, text: &str) -> bool {
    let is_foreign = |own: Map<String, Value>| !own.contains_key("apiVersion") && !own.contains_key("kind");
    file.extension().is_some_and(|own| own == "json")
        && file.with_extension("crt").exists()
        && serde_json::from_str(text).is_ok_and(is_foreign)
}

pub fn key_of(certificate: &Path) -> PathBuf {
    match certificate.ends_with("fullchain.pem") {
        true => certificate.with_file_name("privkey.pem"),
        false => certificate.with_extension("key"),
    }
}

/// The ending keeps it apart from a Secret that was written with the same certificate.
pub fn secret_name(certificate: &Path) -> String {
    let whole = std::path::absolute(certificate).unwrap_or_default();
    let named = match NAMED_BY_FOLDER.iter().any(|name| certificate.ends_with(name)) {
        true => whole.parent().and_then(Path::file_name),
        false => certificate.file_stem(),
    };
    let named = named.unwrap_or_default().to_string_lossy();
    let label = |label: &str| label.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_lowercase();
    named.split('.').map(label).filter(|own| !own.is_empty()).chain(["crt".into()]).collect::<Vec<_>>().join(".")
}

fn content(file: &Path) -> io::Result<String> {
    Ok(BASE64_STANDARD.encode(yaml::bytes(File::open(file)?)?))
}
