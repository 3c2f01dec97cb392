//! Resources as JSON, spelt as in Envoy's own dump. Only these views load the descriptors; serving never does.

use std::{collections::HashSet, sync::LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions, prost_types::FileDescriptorSet,
};
use serde_json::{Map, Value, json};

use super::shards::Shard;
use crate::snapshot::{Resource, Resources, Type};

const DESCRIPTOR_SET: &[u8] = include_bytes!("../../proto/envoy.binpb");
const REDACTED: &str = "[redacted]";

static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut set = FileDescriptorSet::decode(DESCRIPTOR_SET).expect("protoc wrote it");
    // Envoy takes an `Any` without a type there and prints it as `{}`, but prost-reflect refuses to.
    let messages = set.file.iter_mut().flat_map(|file| &mut file.message_type);
    let fields = messages.filter(|message| message.name() == "FilterConfig").flat_map(|message| &mut message.field);
    for field in fields.filter(|field| field.name() == "config") {
        field.type_name = Some(".envoy.config.route.v3.NonForwardingAction".into());
    }
    DescriptorPool::from_file_descriptor_set(set).expect("the set holds all its imports")
});

/// The full names of the fields that Envoy's API marks as secret. Editing the set above loses such marks.
static SENSITIVE: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(DESCRIPTOR_SET).expect("protoc wrote it");
    let mark = pool.get_extension_by_name("udpa.annotations.sensitive").expect("Envoy's API imports it");
    let fields = pool.all_messages().flat_map(|message| Vec::from_iter(message.fields()));
    fields.filter(|field| field.options().has_extension(&mark)).map(|field| field.full_name().into()).collect()
});

/// Canonical proto3 JSON, with each `Any` expanded and keys in order.
pub fn json(resource: &Resource, show_secrets: bool) -> Value {
    let name = resource.r#type.url().trim_start_matches("type.googleapis.com/");
    let descriptor = DESCRIPTORS.get_message_by_name(name).expect("the set holds every resource type");
    let message = DynamicMessage::decode(descriptor.clone(), resource.body.clone()).expect("we encoded it");
    let options = SerializeOptions::new().use_proto_field_name(true);
    let mut value = message
        .serialize_with_options(serde_json::value::Serializer, &options)
        .unwrap_or_else(|error| json!({"name": resource.name, "error": error.to_string()}));
    treat_secrets(&mut value, Some(descriptor), false, show_secrets);
    value.sort_all_objects();
    value
}

/// Why Envoy would refuse this as a message of the type. Types that the descriptors lack are left to Envoy.
pub fn check_json(type_url: &str, fields: &Value) -> Result<(), String> {
    let Some(descriptor) = DESCRIPTORS.get_message_by_name(type_url.rsplit('/').next().unwrap_or_default()) else {
        return Ok(());
    };
    let fault = DynamicMessage::deserialize(descriptor, fields).err().map(|error| error.to_string());
    fault.filter(|fault| !fault.ends_with("not found")).map_or(Ok(()), Err)
}

/// A bootstrap with everything inline, which needs no control plane.
pub fn static_bootstrap(resources: &Resources, show_secrets: bool) -> Value {
    let find = |r#type, name: &Value| {
        let resource = name.as_str().and_then(|name| resources.of(r#type).get(name));
        resource.map_or(Value::Null, |resource| json(resource, show_secrets))
    };
    let inline = |object: &mut Map<String, Value>| {
        if let Some(rds) = take(object, "rds") {
            object.insert("route_config".into(), find(Type::Route, &rds["route_config_name"]));
        }
        if take(object, "scoped_rds").is_some() {
            let inlined = |shard: Shard| {
                let name = Value::from(&*shard.name(object["name"].as_str().unwrap_or_default()));
                json!({"name": name, "key": find(Type::Scope, &name)["key"], "route_configuration": find(Type::Route, &name)})
            };
            let list = json!({"scoped_route_configurations": Shard::all().map(inlined).collect::<Value>()});
            object.insert("scoped_route_configurations_list".into(), list);
            take(object, "rds_config_source");
        }
        if take(object, "config_discovery").is_some() {
            object.insert("typed_config".into(), find(Type::Extension, &object["name"])["typed_config"].take());
        }
        if take(object, "eds_cluster_config").is_some() {
            object.insert("type".into(), "STATIC".into());
            object.insert("load_assignment".into(), find(Type::Endpoint, &object["name"]));
        }
        take(object, "sds_config");
        // Envoy would not start where it cannot open standard error by its path, as under systemd.
        object.retain(|field, value| !(field == "event_logger" && value.is_array()));
    };
    let all = |r#type| resources.of(r#type).values().map(|resource| json(resource, show_secrets)).collect::<Value>();
    let mut inside =
        json!({"listeners": all(Type::Listener), "clusters": all(Type::Cluster), "secrets": all(Type::Secret)});
    each_object(&mut inside, &inline);
    let runtime = json!({
        "re2.max_program_size.error_level": 1_000_000,
        "envoy.reloadable_features.oauth2_use_gcm_encryption": true,
        "envoy.reloadable_features.oauth2_legacy_cbc_decrypt_compat": false,
    });
    let mut bootstrap = json!({
        "static_resources": inside,
        "layered_runtime": {"layers": [{"name": "chancery", "static_layer": runtime}]},
    });
    bootstrap.sort_all_objects();
    bootstrap
}

/// Blanks, or spells out, the text in Envoy's sensitive fields and every [`secret`](super::proto::secret).
fn treat_secrets(value: &mut Value, message: Option<MessageDescriptor>, is_sensitive: bool, show: bool) {
    match value {
        Value::String(text) if is_sensitive && !show => *text = REDACTED.into(),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| treat_secrets(item, message.clone(), is_sensitive, show))
        }
        Value::Object(object) => {
            let packed = object.get("@type").and_then(|url| url.as_str()?.rsplit('/').next());
            let Some(message) = packed.and_then(|name| DESCRIPTORS.get_message_by_name(name)).or(message) else {
                return;
            };
            if message.name() == "DataSource"
                && let Some(Value::String(encoded)) = object.remove("inline_bytes")
            {
                let text = if show { BASE64_STANDARD.decode(encoded).unwrap_or_default() } else { REDACTED.into() };
                object.insert("inline_string".into(), String::from_utf8_lossy(&text).into());
            }
            for (name, value) in object {
                let field = if message.is_map_entry() { message.get_field(2) } else { message.get_field_by_name(name) };
                let Some(field) = field else { continue };
                let is_sensitive = is_sensitive || SENSITIVE.contains(field.full_name());
                treat_secrets(value, field.kind().as_message().cloned(), is_sensitive, show);
            }
        }
        _ => {}
    }
}

/// Only a message: a user's log field may have the same name, and is a string.
fn take(object: &mut Map<String, Value>, field: &str) -> Option<Value> {
    object.get(field)?.is_object().then(|| object.remove(field))?
}

fn each_object(value: &mut Value, edit: &impl Fn(&mut Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_object(item, edit)),
        Value::Object(object) => {
            edit(object);
            object.values_mut().for_each(|field| each_object(field, edit));
        }
        _ => {}
    }
}
