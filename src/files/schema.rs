//! OpenAPI schemas, applied as an API server applies them: defaults first, then structure, then CEL rules.
//!
//! No message quotes a value, since the value may be a secret.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    net::{Ipv4Addr, Ipv6Addr},
    sync::OnceLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube_cel::cel;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    rules::{Pattern, Rule},
    violation::{Path, Violation, did_you_mean},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    r#type: Option<Type>,
    format: String,
    default: Option<Value>,
    r#enum: Vec<Value>,
    pattern: Option<Pattern>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    min_length: usize,
    max_length: Option<usize>,
    min_items: usize,
    max_items: Option<usize>,
    min_properties: usize,
    max_properties: Option<usize>,
    items: Option<Box<Schema>>,
    required: Vec<String>,
    pub(super) properties: BTreeMap<String, Schema>,
    additional_properties: Option<Box<Schema>>,
    property_names: Option<Box<Schema>>,
    any_of: Vec<Schema>,
    one_of: Vec<Schema>,
    not: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub(super) preserves_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    list_type: String,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-validations")]
    rules: Vec<Rule>,
    #[serde(skip)]
    words_of_rules: OnceLock<foldhash::HashSet<&'static str>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

/// Whether a schema names every field that an object may have. An alternative names only those it constrains.
#[derive(Clone, Copy, PartialEq)]
enum Fields {
    Closed,
    Open,
}

impl Schema {
    /// Fills in the defaults of `value`, which lies at `path`, and returns all that is wrong with it.
    pub fn admit(&'static self, value: &mut Value, path: Path) -> Vec<Violation> {
        let mut found = Vec::new();
        self.fill_defaults(value);
        self.check(value, path, Fields::Closed, &mut found);
        // Rules are written for well-formed values.
        if found.is_empty() {
            self.check_rules(value, path, &mut found);
        }
        found
    }

    pub(super) fn field(&self, name: &str) -> Option<&Schema> {
        self.properties.get(name).or(self.additional_properties.as_deref())
    }

    pub(super) fn item(&self) -> Option<&Schema> {
        self.items.as_deref()
    }

    fn fill_defaults(&self, value: &mut Value) {
        match (value, &self.items) {
            (Value::Object(object), _) => {
                for (name, field) in &self.properties {
                    if let Some(default) = field.default.as_ref().filter(|_| !object.contains_key(name)) {
                        object.insert(name.clone(), default.clone());
                    }
                }
                for (name, value) in object {
                    if let Some(field) = self.field(name) {
                        field.fill_defaults(value);
                    }
                }
            }
            (Value::Array(values), Some(item)) => values.iter_mut().for_each(|value| item.fill_defaults(value)),
            (value @ Value::Number(_), _) => {
                // JSON has one kind of number, so `80.0` reaches an API server as `80`.
                if let Some(whole) = value.as_f64().filter(|n| value.is_f64() && n.fract() == 0.0 && n.abs() < 1e15) {
                    *value = (whole as i64).into();
                }
            }
            _ => {}
        }
    }

    fn check(&self, value: &Value, path: Path, fields: Fields, found: &mut Vec<Violation>) {
        if let Some(violation) = self.wrong_type(value, path) {
            return found.push(violation);
        }
        if !self.r#enum.is_empty() && !self.r#enum.contains(value) {
            let allowed: Vec<_> =
                self.r#enum.iter().map(|one| one.as_str().map_or_else(|| one.to_string(), String::from)).collect();
            let guess = value.as_str().and_then(|text| did_you_mean(text, allowed.iter().map(String::as_str)));
            found.push(path.violation(format!("must be one of {}", allowed.join(", "))).remedy(guess));
        }
        match value {
            Value::Object(object) => self.check_object(object, path, fields, found),
            Value::Array(values) => self.check_array(values, path, fields, found),
            Value::String(text) => found.extend(self.wrong_text(text, path)),
            _ => found.extend(value.as_f64().and_then(|n| self.wrong_number(n)).map(|message| path.violation(message))),
        }
        if !self.fits_alternatives(value) {
            found.push(self.nearest_alternative(value, path));
        }
    }

    fn wrong_type(&self, value: &Value, path: Path) -> Option<Violation> {
        let (fits, wanted) = match self.r#type {
            _ if self.int_or_string => (value.is_i64() || value.is_string(), "a whole number or a string"),
            None => return None,
            Some(Type::Object) => (value.is_object(), "a mapping"),
            Some(Type::Array) => (value.is_array(), "a list"),
            Some(Type::String) => (value.is_string(), "a string"),
            Some(Type::Integer) => (value.is_i64(), "a whole number"),
            Some(Type::Number) => (value.is_number(), "a number"),
            Some(Type::Boolean) => (value.is_boolean(), "true or false"),
        };
        if fits {
            return None;
        }
        let (actual, remedy) = match (value, self.r#type) {
            (Value::Null, _) => ("nothing", Some("remove the empty item")),
            (Value::Bool(_), Some(Type::String)) => {
                ("a boolean", Some("put it in quotes: YAML also reads yes, no, on, off, y and n as booleans"))
            }
            (Value::Bool(_), _) => ("a boolean", None),
            (Value::Number(_), Some(Type::String)) => ("a number", Some("put it in quotes")),
            (Value::Number(_), Some(Type::Integer)) => ("a fraction or a number this large", None),
            (Value::Number(_), _) => ("a number", None),
            (Value::String(text), Some(Type::Integer)) if text.parse::<i64>().is_ok() => {
                ("a string", Some("remove the quotes"))
            }
            (Value::String(_), _) => ("a string", None),
            (Value::Array(_), _) => ("a list", None),
            (Value::Object(_), Some(Type::Array)) => ("a mapping", Some("start each item with `- `")),
            (Value::Object(_), _) => ("a mapping", None),
        };
        Some(path.violation(format!("must be {wanted}, not {actual}")).remedy(remedy))
    }

    fn check_object(&self, object: &Map<String, Value>, path: Path, fields: Fields, found: &mut Vec<Violation>) {
        let closed = fields == Fields::Closed && !self.preserves_unknown_fields && !self.properties.is_empty();
        for (name, value) in object {
            let path = path.field(name);
            if let Some(wrong) = self.property_names.as_ref().and_then(|names| names.wrong_text(name, path)) {
                found.push(Violation { message: format!("the key {}", wrong.message), ..wrong });
            }
            match self.field(name) {
                Some(field) => field.check(value, path, fields, found),
                None if closed => {
                    let known: Vec<_> = self.properties.keys().map(String::as_str).collect();
                    let remedy = did_you_mean(name, known.iter().copied())
                        .unwrap_or_else(|| format!("the fields here are {}", known.join(", ")));
                    found.push(path.violation("unknown field").remedy(Some(remedy)));
                }
                None => {}
            }
        }
        for name in self.required.iter().filter(|name| !object.contains_key(*name)) {
            found.push(path.field(name).violation("is required"));
        }
        let count = wrong_count(object.len(), self.min_properties, self.max_properties, "key");
        found.extend(count.map(|message| path.violation(message)));
    }

    fn check_array(&self, values: &[Value], path: Path, fields: Fields, found: &mut Vec<Violation>) {
        if let Some(message) = wrong_count(values.len(), self.min_items, self.max_items, "item") {
            return found.push(path.violation(message));
        }
        let mut seen = HashSet::new();
        for (index, value) in values.iter().enumerate() {
            let path = path.item(index);
            if let Some(item) = &self.items {
                item.check(value, path, fields, found);
            }
            match self.list_type.as_str() {
                "set" if !seen.insert(vec![value]) => found.push(path.violation("is a duplicate of an earlier item")),
                "map" if !seen.insert(self.list_keys.iter().map(|key| &value[key]).collect()) => {
                    let keys = self.list_keys.join(" and ");
                    found.push(path.violation(format!("is a duplicate: an earlier item has the same {keys}")));
                }
                _ => {}
            }
        }
    }

    fn wrong_text(&self, text: &str, path: Path) -> Option<Violation> {
        let format = match self.format.as_str() {
            "ipv4" if text.parse::<Ipv4Addr>().is_err() => Some("an IPv4 address"),
            "ipv6" if text.parse::<Ipv6Addr>().is_err() => Some("an IPv6 address"),
            "cidr" if text.parse::<ipnet::IpNet>().is_err() => Some("an address range such as 10.0.0.0/8"),
            "date-time" if text.parse::<jiff::Timestamp>().is_err() => Some("a time such as 2026-01-31T12:00:00Z"),
            "byte" if BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_err() => Some("base64"),
            _ => None,
        };
        wrong_count(text.chars().count(), self.min_length, self.max_length, "character")
            .or_else(|| format.map(|format| format!("must be {format}")))
            .map(|message| path.violation(message))
            .or_else(|| {
                let (message, remedy) = self.pattern.as_ref().filter(|pattern| !pattern.matches(text))?.refusal(text);
                Some(path.violation(message).remedy(remedy))
            })
    }

    fn wrong_number(&self, number: f64) -> Option<String> {
        let int32 = self.format == "int32";
        let minimum = self.minimum.or(int32.then_some(i32::MIN.into()));
        let maximum = self.maximum.or(int32.then_some(i32::MAX.into()));
        let low = minimum.filter(|&minimum| number < minimum).map(|minimum| format!("must be at least {minimum}"));
        low.or_else(|| maximum.filter(|&maximum| number > maximum).map(|maximum| format!("must be at most {maximum}")))
    }

    fn violations(&self, value: &Value, path: Path) -> Vec<Violation> {
        let mut found = Vec::new();
        self.check(value, path, Fields::Open, &mut found);
        found
    }

    fn fits_alternatives(&self, value: &Value) -> bool {
        let fits = |schema: &Schema| schema.violations(value, Path::Root).is_empty();
        (self.any_of.is_empty() || self.any_of.iter().any(fits))
            && (self.one_of.is_empty() || self.one_of.iter().filter(|schema| fits(schema)).count() == 1)
            && !self.not.as_deref().is_some_and(fits)
    }

    /// Explains a value that fits no alternative by what each `anyOf` wants of it, or else by the first `oneOf`.
    fn nearest_alternative(&self, value: &Value, path: Path) -> Violation {
        let alternatives = self.any_of.iter().chain(self.one_of.first());
        let wishes = alternatives.filter_map(|schema| schema.violations(value, path).into_iter().next());
        let joined =
            wishes.reduce(|all, one| Violation { message: format!("{} or {}", all.message, one.message), ..all });
        joined.unwrap_or_else(|| path.violation("has a form that is not allowed here"))
    }

    fn check_rules(&'static self, value: &Value, path: Path, found: &mut Vec<Violation>) {
        if !self.rules.is_empty() {
            // Most objects differ only in what their rules do not read.
            let words = self.words_of_rules.get_or_init(|| self.rules.iter().flat_map(Rule::words).collect());
            let read = self.pruned(value, words);
            if !Rule::all_hold(&self.rules, &read, || to_cel(&read, Some(self))) {
                found.extend(Rule::check_all(&self.rules, to_cel(value, Some(self)), path));
            }
        }
        match (value, &self.items) {
            (Value::Object(object), _) => {
                for (name, value) in object {
                    if let Some(field) = self.field(name) {
                        field.check_rules(value, path.field(name), found);
                    }
                }
            }
            (Value::Array(values), Some(item)) => {
                for (index, value) in values.iter().enumerate() {
                    item.check_rules(value, path.item(index), found);
                }
            }
            _ => {}
        }
    }

    /// Without the declared fields that no word names. CEL can list a map's keys, but not an object's fields.
    fn pruned(&self, value: &Value, words: &foldhash::HashSet<&str>) -> Value {
        let below =
            |schema: Option<&Self>, value: &Value| schema.map_or_else(|| value.clone(), |own| own.pruned(value, words));
        let is_unread = |name: &str| {
            !words.contains(name)
                && self.properties.contains_key(name)
                && name.bytes().all(|own| own.is_ascii_alphanumeric())
        };
        match value {
            Value::Object(object) => {
                let read = object.iter().filter(|(name, _)| !is_unread(name));
                read.map(|(name, value)| (name, below(self.field(name), value))).collect()
            }
            Value::Array(items) => items.iter().map(|item| below(self.item(), item)).collect(),
            _ => value.clone(),
        }
    }

    #[cfg(test)]
    pub fn assert_compiles(&self) {
        super::rules::assert_compile(&self.rules, self.pattern.as_ref());
        let boxed = [&self.items, &self.additional_properties, &self.property_names, &self.not];
        let children = self.properties.values().chain(&self.any_of).chain(&self.one_of);
        children.chain(boxed.into_iter().flatten().map(AsRef::as_ref)).for_each(Self::assert_compiles);
    }
}

fn to_cel(value: &Value, schema: Option<&Schema>) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => {
            items.iter().map(|item| to_cel(item, schema.and_then(Schema::item))).collect::<Vec<_>>().into()
        }
        Value::Object(object) => {
            let mut fields = HashMap::with_capacity(object.len());
            for (name, value) in object {
                let value = to_cel(value, schema.and_then(|schema| schema.field(name)));
                if RESERVED.contains(&name.as_str())
                    && schema.is_some_and(|schema| schema.properties.contains_key(name))
                {
                    fields.insert(format!("__{name}__"), value.clone());
                }
                fields.insert(name.clone(), value);
            }
            fields.into()
        }
    }
}

/// Field names that a rule may also spell `__name__`.
const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

fn wrong_count(count: usize, least: usize, most: Option<usize>, noun: &str) -> Option<String> {
    match most {
        _ if count < least && least == 1 => Some("must not be empty".into()),
        _ if count < least => Some(format!("must have at least {least} {noun}s")),
        Some(1) if count > 1 => Some(format!("must have at most one {noun}")),
        Some(most) if count > most => Some(format!("must have at most {most} {noun}s")),
        _ => None,
    }
}
