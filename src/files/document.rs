//! One YAML document: the objects in it, and what an API server would hold against it.
//!
//! A document does not know its file or line, so it is parsed once however the text around it changes.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde_json::Value;

use super::{
    catalog::{self, Verdict},
    outline::{Mark, Outline},
    violation::{Path, Violation},
    yaml::{self, SyntaxError},
};
use crate::api::{Object, Severity};

#[derive(Default)]
pub struct Document {
    pub text: Box<str>,
    /// Each with the JSON pointer to it, which is empty unless the document is a list.
    pub objects: Vec<(Box<str>, Object)>,
    pub faults: Vec<Fault>,
    layout: OnceLock<Box<Layout>>,
    holds_secret: bool,
}

pub enum Fault {
    Syntax(SyntaxError),
    Object { severity: Severity, at: Box<str>, object: Option<String>, violation: Violation },
}

/// What it takes to point into the text.
struct Layout {
    outline: Outline,
    /// Where each line starts. Empty if the text must not be shown.
    lines: Vec<usize>,
}

impl Document {
    pub fn parse(text: &str) -> Self {
        let mut document = Self { text: text.into(), ..Self::default() };
        match yaml::parse(text, || is_showable(text)) {
            Ok(Some(value)) => document.add(value, Path::Root),
            Ok(None) => {}
            Err(error) => document.faults.push(Fault::Syntax(error)),
        }
        document.objects.shrink_to_fit();
        document
    }

    pub fn mark(&self, pointer: &str) -> Mark {
        self.layout().outline.find(pointer)
    }

    /// A line of the text, counted from 1, unless the document may hold a secret.
    pub fn line(&self, line: usize) -> Option<&str> {
        self.text[*self.layout().lines.get(line.checked_sub(1)?)?..].lines().next()
    }

    pub fn is_showable(&self) -> bool {
        !self.holds_secret && is_showable(&self.text)
    }

    fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| {
            let starts = std::iter::once(0).chain(self.text.match_indices('\n').map(|(end, _)| end + 1));
            let lines = if self.is_showable() { starts.collect() } else { Vec::new() };
            // Only a document that parsed is known to be within the limit of nesting.
            let parsed = !matches!(self.faults[..], [Fault::Syntax(_)]);
            Box::new(Layout { outline: if parsed { Outline::of(&self.text) } else { Outline::default() }, lines })
        })
    }

    fn add(&mut self, mut value: Value, path: Path) {
        let (api_version, kind) = match type_of(&value) {
            Ok(found) => found,
            Err(violation) => return self.fault(Severity::Error, path, None, violation),
        };
        self.holds_secret |= kind.eq_ignore_ascii_case("secret");
        if let (Some(item_kind), Some(Value::Array(items))) = (kind.strip_suffix("List"), value.get_mut("items")) {
            for (index, mut item) in std::mem::take(items).into_iter().enumerate() {
                if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                    fields.entry("apiVersion").or_insert(api_version.as_str().into());
                    fields.entry("kind").or_insert(item_kind.into());
                }
                self.add(item, path.field("items").item(index));
            }
            return;
        }
        let (severity, violations) = match catalog::admit(&api_version, &kind, &mut value) {
            Verdict::Read(kind) => return self.objects.push((path.pointer().into(), Object::parse(kind, value))),
            Verdict::Foreign => return,
            Verdict::Unsupported => {
                let message = "Chancery does not implement this experimental kind, so it has no effect";
                (Severity::Warning, vec![Path::Root.field("kind").violation(message)])
            }
            Verdict::Refused(violations) => (Severity::Error, violations),
        };
        let metadata = &value["metadata"];
        let names: Vec<_> = ["namespace", "name"].iter().filter_map(|field| metadata[field].as_str()).collect();
        let object = format!("{kind} {}", names.join("/"));
        for violation in violations {
            self.fault(severity, path, Some(object.trim_end().into()), violation);
        }
    }

    fn fault(&mut self, severity: Severity, at: Path, object: Option<String>, violation: Violation) {
        self.faults.push(Fault::Object { severity, at: at.pointer().into(), object, violation });
    }
}

fn type_of(value: &Value) -> Result<(String, String), Violation> {
    if !value.is_object() {
        let remedy = value.is_array().then_some("separate objects with `---`, or make them the `items` of a List");
        return Err(Path::Root.violation("an object must be a mapping with apiVersion and kind").remedy(remedy));
    }
    let field = |name| match value[name].as_str() {
        Some(text) if !text.is_ascii() => Err(Path::Root.field(name).violation("has a character that is not ASCII")),
        Some(text) if !text.is_empty() => Ok(text.to_owned()),
        _ => {
            let remedy = "add it or, if this is no manifest, keep the file out of the folders that Chancery reads";
            Err(Path::Root.field(name).violation("is required").remedy(Some(remedy)))
        }
    };
    Ok((field("apiVersion")?, field("kind")?))
}

/// Whether text is plainly a manifest without secrets. It need not parse, so this errs on the side of silence.
fn is_showable(text: &str) -> bool {
    static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?im-u)(\b|string|binary)data["']?\s*:|\binline["']?\s*:|^kind[ :"']*secret|private key"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    (text.contains("apiVersion") || text.contains("kind")) && !SENSITIVE.is_match(text)
}
