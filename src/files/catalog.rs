//! Which kinds a file may hold, and the schema of each.

use std::{
    collections::HashMap,
    sync::{LazyLock, OnceLock},
};

use serde_json::Value;

use super::{
    schema::Schema,
    violation::{Path, Violation, did_you_mean, nearest},
};
use crate::api::{self, Kind};

pub enum Verdict {
    Read(Kind),
    /// A valid object of an experimental Gateway API kind that we do not implement.
    Unsupported,
    /// Another controller's kind, of which we know nothing.
    Foreign,
    Refused(Vec<Violation>),
}

/// Judges an object, and fills in its defaults.
pub fn admit(api_version: &str, kind: &str, object: &mut Value) -> Verdict {
    let Some(entry) = ENTRIES.iter().find(|entry| entry.api_version == api_version && entry.kind == kind) else {
        return misspelling(api_version, kind).map_or(Verdict::Foreign, |violation| Verdict::Refused(vec![violation]));
    };
    let violations = entry.admit(object);
    match Kind::find(group(api_version), kind) {
        _ if !violations.is_empty() => Verdict::Refused(violations),
        Some(kind) => Verdict::Read(kind),
        None => Verdict::Unsupported,
    }
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// Why an unknown type is more likely a slip than another controller's. To skip it might drop an AuthPolicy.
fn misspelling(api_version: &str, kind: &str) -> Option<Violation> {
    let given = group(api_version);
    let is_meant = |entry: &&Entry| {
        let ours = group(&entry.api_version);
        is_built_in(given) || given.starts_with("chancery.") || nearest(given, [ours]).is_some()
    };
    if let Some(entry) = ENTRIES.iter().filter(is_meant).find(|entry| entry.kind == kind) {
        let violation = Path::Root.field("apiVersion").violation(format!("there is no {kind} in {api_version}"));
        return Some(violation.remedy(Some(format!("write `apiVersion: {}`", entry.api_version))));
    }
    let siblings = ENTRIES.iter().filter(|entry| group(&entry.api_version) == given);
    let mut kinds: Vec<_> = siblings.map(|entry| entry.kind).collect();
    kinds.dedup();
    let whole_group_known = given == api::CHANCERY_GROUP || given.starts_with("gateway.networking.");
    let listing = || (whole_group_known && !kinds.is_empty()).then(|| format!("its kinds are {}", kinds.join(", ")));
    let remedy = did_you_mean(kind, kinds.iter().copied()).or_else(listing)?;
    Some(Path::Root.field("kind").violation(format!("there is no {kind} in {api_version}")).remedy(Some(remedy)))
}

fn group(api_version: &str) -> &str {
    match api_version.split_once('/') {
        Some((group, _)) => group,
        None if api_version.contains('.') => api_version,
        None => "",
    }
}

/// One version of one kind. Its schema is parsed when first needed.
struct Entry {
    api_version: String,
    kind: &'static str,
    origin: Origin,
    schema: OnceLock<Schema>,
}

enum Origin {
    GatewayApi(&'static str),
    Kubernetes,
    Chancery,
}

/// Each kind's preferred version comes first.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entry = |api_version, kind, origin| Entry { api_version, kind, origin, schema: OnceLock::new() };
    let gateway_api = include_str!("schemas/gateway-api.tsv").lines().filter_map(|line| {
        let mut columns = line.splitn(3, '\t');
        Some(entry(columns.next()?.into(), columns.next()?, Origin::GatewayApi(columns.next()?)))
    });
    let others = Kind::ALL.iter().filter(|kind| kind.group() != api::GATEWAY_GROUP).map(|kind| {
        let api_version = format!("{}/{}", kind.group(), kind.versions()[0]).trim_start_matches('/').into();
        let origin = if kind.group() == api::CHANCERY_GROUP { Origin::Chancery } else { Origin::Kubernetes };
        entry(api_version, kind.name(), origin)
    });
    gateway_api.chain(others).collect()
});

const EMBEDDED: &str = "the embedded schemas are well-formed";

static CORE: LazyLock<HashMap<String, Value>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("schemas/core.yaml")).expect(EMBEDDED));
static CRDS: LazyLock<Vec<Value>> = LazyLock::new(crate::feature::crds);
static METADATA: LazyLock<Schema> =
    LazyLock::new(|| serde_json::from_value(CORE["ObjectMeta"].clone()).expect(EMBEDDED));

impl Entry {
    fn admit(&'static self, object: &mut Value) -> Vec<Violation> {
        let Some(fields) = object.as_object_mut() else { return Vec::new() };
        fields.remove("status");
        let metadata = fields.entry("metadata").or_insert_with(|| Value::Object(Default::default()));
        let mut violations = METADATA.admit(metadata, Path::Root.field("metadata"));
        violations.extend(self.schema().admit(object, Path::Root));
        violations.dedup_by(|a, b| a.pointer == b.pointer && a.pointer.starts_with("/metadata"));
        violations
    }

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            let mut schema: Schema = match self.origin {
                Origin::GatewayApi(json) => serde_json::from_str(json),
                Origin::Kubernetes => serde_json::from_value(CORE[self.kind].clone()),
                Origin::Chancery => {
                    let crd = CRDS.iter().find(|crd| crd["spec"]["names"]["kind"] == self.kind).expect(EMBEDDED);
                    serde_json::from_value(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone())
                }
            }
            .expect(EMBEDDED);
            for field in ["apiVersion", "kind", "metadata"] {
                schema.properties.entry(field.into()).or_default().preserves_unknown_fields = true;
            }
            schema
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_version_that_we_read_has_a_schema_whose_rules_and_patterns_compile() {
        for kind in Kind::ALL {
            for version in kind.versions() {
                let is_it = |entry: &Entry| entry.kind == kind.name() && entry.api_version.ends_with(version);
                assert!(ENTRIES.iter().any(is_it), "{kind} {version}");
            }
        }
        for schema in ENTRIES.iter().map(Entry::schema).chain([&*METADATA]) {
            schema.assert_compiles();
        }
    }

    #[test]
    fn an_object_is_refused_although_one_that_differs_only_deep_within_has_passed() {
        let is_read = |path: &str, kind: &str, name: &str| {
            let rewrite = json!({"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}});
            let rule = |name| {
                let filters = [json!({"type": "URLRewrite", "urlRewrite": rewrite})];
                json!({"name": name, "matches": [{"path": {"type": kind, "value": path}}], "filters": filters})
            };
            let mut route = json!({"metadata": {"name": "shop"}, "spec": {"rules": [rule("one"), rule(name)]}});
            matches!(admit("gateway.networking.k8s.io/v1", "HTTPRoute", &mut route), Verdict::Read(_))
        };
        assert!(is_read("/a", "PathPrefix", "two"));
        assert!(!is_read("/a//b", "PathPrefix", "two"));
        assert!(!is_read("/a", "Exact", "two"));
        assert!(!is_read("/a", "PathPrefix", "one"));
    }
}
