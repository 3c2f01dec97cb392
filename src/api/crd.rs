//! CustomResourceDefinitions made from types, and the rules that schemas add to those.

use std::borrow::Cow;

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::SchemaSettings,
    json_schema,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Value, json};

use super::Kind;

pub fn crd(kind: Kind, spec: fn(&mut SchemaGenerator) -> Schema) -> Value {
    let settings = SchemaSettings::openapi3().with_transform(RecursiveTransform(structural)).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut generator = settings.into_generator();
    let mut spec = spec(&mut generator);
    generator.transforms_mut().for_each(|transform| transform.transform(&mut spec));
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    let accepted = |conditions: &str| {
        [("Accepted", "status"), ("Reason", "reason")]
            .map(|(name, field)| column(name, &format!(r#"{conditions}[?(@.type=="Accepted")].{field}"#)))
    };
    let mut labels = json!({"app.kubernetes.io/name": "chancery"});
    let (status, mut columns) = match kind {
        Kind::GatewayParameters => {
            (None, vec![column("Replicas", ".spec.replicas"), column("Service", ".spec.service.type")])
        }
        Kind::Backend => {
            let first = column("Address", ".spec.endpoints[0].address");
            (Some(json!({"conditions": conditions()})), [&[first][..], &accepted(".status.conditions")].concat())
        }
        Kind::RolloutPolicy => {
            let state = |name, field| {
                column(name, &format!(r#".status.conditions[?(@.type=="chancery.dev/RolledOut")].{field}"#))
            };
            let columns = vec![
                column("Gateway", ".spec.targetRefs[0].name"),
                state("State", "reason"),
                state("Proxies", "message"),
            ];
            (Some(json!({"conditions": conditions()})), columns)
        }
        _ => {
            labels["gateway.networking.k8s.io/policy"] =
                if kind == Kind::BackendPolicy { "Direct" } else { "Inherited" }.into();
            let target = [column("Kind", ".spec.targetRefs[0].kind"), column("Target", ".spec.targetRefs[0].name")];
            (Some(json!({"ancestors": ancestors()})), [target, accepted(".status.ancestors[0].conditions")].concat())
        }
    };
    columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    let description = spec.remove("description");
    let mut version = json!({
        "name": kind.versions()[0],
        "served": true,
        "storage": true,
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": {
            "type": "object",
            "description": description,
            "required": ["spec"],
            "properties": {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}, "spec": spec},
        }},
    });
    if let Some(status) = status {
        version["subresources"] = json!({"status": {}});
        version["schema"]["openAPIV3Schema"]["properties"]["status"] = json!({"type": "object", "properties": status});
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural(), kind.group()), "labels": labels},
        "spec": {
            "group": kind.group(),
            "scope": "Namespaced",
            "names": {"kind": kind.name(), "plural": kind.plural(), "singular": kind.name().to_lowercase(), "categories": ["chancery"]},
            "versions": [version],
        },
    })
}

/// Leaves out what an API server refuses or does not need. Nothing is nullable, so a `null` is pruned.
fn structural(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else { return };
    if fields.get("format").is_some_and(|format| format == "uint32") {
        fields.entry("maximum").or_insert(u32::MAX.into());
    }
    fields.retain(|keyword, value| match keyword.as_str() {
        "nullable" | "title" | "format" => false,
        "additionalProperties" => value.is_object(),
        "default" => !value.is_null() && *value != json!([]) && *value != json!({}),
        _ => true,
    });
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = fields.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

fn conditions() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {"type": "object", "required": ["type", "status"], "properties": {
            "type": text, "status": text, "reason": text, "message": text,
            "lastTransitionTime": {"type": "string", "format": "date-time"},
            "observedGeneration": {"type": "integer", "format": "int64"},
        }},
    })
}

fn ancestors() -> Value {
    let text = json!({"type": "string"});
    json!({"type": "array", "maxItems": 16, "items": {"type": "object", "properties": {
        "ancestorRef": {"type": "object", "properties": {
            "group": text, "kind": text, "namespace": text, "name": text, "sectionName": text, "port": {"type": "integer"},
        }},
        "controllerName": text,
        "conditions": conditions(),
    }}})
}

/// Adds a CEL validation rule to a schema.
pub struct CelRule {
    expression: Cow<'static, str>,
    message: Cow<'static, str>,
}

pub const fn rule(expression: &'static str, message: &'static str) -> CelRule {
    CelRule { expression: Cow::Borrowed(expression), message: Cow::Borrowed(message) }
}

pub fn exactly_one(fields: &[&str]) -> CelRule {
    let terms: Vec<String> = fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect();
    let expression = format!("{} == 1", terms.join(" + ")).into();
    CelRule { expression, message: format!("needs exactly one of {}", fields.join(", ")).into() }
}

pub fn auth_targets() -> CelRule {
    rule(
        "self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet', 'HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'] || t.group == 'networking.k8s.io' && t.kind == 'Ingress')",
        "each target must be a Gateway, a ListenerSet or a route of the group gateway.networking.k8s.io, or an Ingress of networking.k8s.io",
    )
}

pub fn route_targets() -> CelRule {
    rule(
        "self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet', 'HTTPRoute', 'GRPCRoute'] || t.group == 'networking.k8s.io' && t.kind == 'Ingress')",
        "each target must be a Gateway, ListenerSet, HTTPRoute or GRPCRoute of the group gateway.networking.k8s.io, or an Ingress of networking.k8s.io",
    )
}

pub fn listener_targets() -> CelRule {
    rule(
        "self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet'])",
        "each target must be a Gateway or ListenerSet of the group gateway.networking.k8s.io",
    )
}

pub fn gateway_targets() -> CelRule {
    rule(
        "self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind == 'Gateway' && !has(t.sectionName))",
        "each target must be a whole Gateway of the group gateway.networking.k8s.io",
    )
}

pub fn backend_targets() -> CelRule {
    rule(
        "self.all(t, t.group == '' && t.kind == 'Service' || t.group == 'chancery.dev' && t.kind == 'Backend')",
        "each target must be a Service of the group \"\" or a Backend of the group chancery.dev",
    )
}

impl Transform for CelRule {
    fn transform(&mut self, schema: &mut Schema) {
        if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
            rules.push(json!({"rule": self.expression, "message": self.message}));
        }
    }
}

/// The schema of a field whose type is Kubernetes' own, which checks it when we apply it.
#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct KubernetesObject {}

pub struct IntOrPercent;

impl JsonSchema for IntOrPercent {
    fn schema_name() -> Cow<'static, str> {
        "IntOrPercent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "pattern": "^[0-9]{1,3}%$"})
    }
}
