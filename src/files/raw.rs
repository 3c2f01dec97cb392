//! Files that are no manifests, each read as the object that holds it. So they are followed and kept like any manifest.

use std::{fs::File, io, path::Path};

use base64::prelude::*;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::yaml;
use crate::api::core::Data;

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
    pub fn read(&self, file: &Path) -> io::Result<String> {
        let content = |file: &Path| yaml::bytes(File::open(file)?);
        match self {
            Self::DescriptorSet => {
                let name = Data::key_of_file(&file.file_name().unwrap_or_default().to_string_lossy()).name;
                let metadata = json!({"name": &*name.name, "namespace": &*name.namespace});
                let data = json!({"content": BASE64_STANDARD.encode(content(file)?)});
                Ok(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data})
                    .to_string())
            }
            Self::Certificate => {
                let is_certbot_s = file.ends_with("fullchain.pem");
                let key = if is_certbot_s { file.with_file_name("privkey.pem") } else { file.with_extension("key") };
                let key = match content(&key) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok("# It has no key.".into()),
                    Err(error) => {
                        return Err(io::Error::new(error.kind(), format!("its key {}: {error}", key.display())));
                    }
                    Ok(key) => key,
                };
                let data =
                    json!({"tls.crt": BASE64_STANDARD.encode(content(file)?), "tls.key": BASE64_STANDARD.encode(key)});
                let named = if is_certbot_s || file.ends_with("tls.crt") { folder_name(file)? } else { stem(file) };
                let metadata = json!({"name": secret_name(&named)});
                Ok(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}).to_string())
            }
            // It only has to differ when the key does. A key without a certificate may be another program's.
            Self::Key => Ok(format!("# {}", xxh3_64(&content(file).unwrap_or_default()))),
        }
    }
}

fn folder_name(file: &Path) -> io::Result<String> {
    Ok(std::path::absolute(file)?.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into())
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// The ending keeps it apart from a Secret that was written with the same certificate.
fn secret_name(named: &str) -> String {
    let label = |label: &str| label.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_lowercase();
    named.split('.').map(label).filter(|own| !own.is_empty()).chain(["crt".into()]).collect::<Vec<_>>().join(".")
}
