//! The `chancery` command on its own, without a proxy. The tests are modules of one binary because each binary is slow
//! to link.

mod check;
mod commands;
mod convert;
mod diff;
mod explain;
mod ingresses;
mod reading;
mod reference;
mod secrets;
mod serve;
mod state;
mod troubleshooting;
mod watching;

use std::{fs, process::Stdio};

use e2e::{Chancery, Output, Site, chancery_bin};
use serde_json::Value;
use tokio::process::Command;

/// Runs `chancery ARGUMENTS...` on standard input.
async fn piped(arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    Output::of(Command::new(chancery_bin()).args(arguments).stdin(Stdio::from(file.reopen().unwrap()))).await
}

/// A Backend in block style, five lines long.
fn backend(name: &str, port: u16) -> String {
    format!(
        "apiVersion: chancery.dev/v1alpha1\nkind: Backend\nmetadata: {{name: {name}}}\nspec:\n  \
         endpoints: [{{address: 127.0.0.1, port: {port}}}]\n"
    )
}

/// `/debug/objects`, once the server has dealt with all that was saved so far.
async fn objects(chancery: &Chancery) -> Value {
    chancery.get("/debug/objects/gateway/default/web").await;
    chancery.get("/debug/objects").await
}

/// The Gateways of `translate`, with the versions that are hashes of their resources' bytes.
async fn translation(site: &Site) -> Value {
    let output = site.run("translate", &["-o", "json"]).await;
    assert_eq!((output.code, output.stderr.as_str()), (Some(0), ""));
    output.json()
}

#[track_caller]
fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("{array} is no array"))
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
