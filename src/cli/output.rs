//! Writing results and problems.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use crate::files::Diagnostic;

/// How to print data.
#[derive(Clone, Copy, ValueEnum)]
pub enum Data {
    Yaml,
    Json,
}

/// How to print something that people read.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Style {
    Text,
    Json,
}

impl Data {
    pub fn print(self, value: &impl Serialize) -> Result<ExitCode> {
        print(&self.text(value)?)
    }

    /// Objects in a form that kubectl takes: YAML documents, or a `List`.
    pub fn manifests(self, objects: &[Value]) -> Result<String> {
        match self {
            Self::Yaml => Ok(objects.iter().map(|object| self.text(object)).collect::<Result<Vec<_>>>()?.join("---\n")),
            Self::Json => self.text(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        }
    }

    fn text(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            // Unlike serde_yaml, this quotes `on` and `no`, which Envoy would read as booleans.
            Self::Yaml => serde_saphyr::to_string(value)?,
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
        })
    }
}

pub fn print(text: &str) -> Result<ExitCode> {
    write(io::stdout(), text)?;
    Ok(ExitCode::SUCCESS)
}

pub fn diagnostics<'a>(to: impl Write + IsTerminal, all: impl IntoIterator<Item = &'a Diagnostic>) -> io::Result<()> {
    let colour = has_colour(&to);
    write(to, &all.into_iter().map(|diagnostic| diagnostic.render(colour) + "\n\n").collect::<String>())
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn write(mut to: impl Write, text: &str) -> io::Result<()> {
    to.write_all(text.as_bytes())
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn count(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}

/// Aligned columns. A cell may come from a proxy, so it cannot steer the terminal.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|n| rows.iter().map(|row| row[n].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}", plain(cell))).collect();
        cells.join("   ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Others' text as one line without control characters.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}
