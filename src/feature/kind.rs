//! Our kinds of policy, and the CustomResourceDefinitions of all our kinds.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use super::{OnInvalid, fields_of};
use crate::{
    api::{
        Kind,
        backend::Backend,
        crd::{auth_targets, backend_targets, crd, listener_targets, route_targets},
        parameters::GatewayParameters,
        reference::TargetRef,
        rollout::RolloutPolicy,
    },
    envoy::{ClusterOut, ListenerOut, RouteOut},
};

pub fn crds() -> Vec<Value> {
    vec![
        policy::<AuthPolicy>(),
        crd(Kind::Backend, Backend::json_schema),
        policy::<BackendPolicy>(),
        policy::<ExtensionPolicy>(),
        crd(Kind::GatewayParameters, GatewayParameters::json_schema),
        policy::<ListenerPolicy>(),
        crd(Kind::RolloutPolicy, RolloutPolicy::json_schema),
        policy::<TrafficPolicy>(),
    ]
}

/// Its schema is that of the spec without the features' fields.
pub trait PolicyKind: JsonSchema {
    const KIND: Kind;
    const ON_INVALID: OnInvalid = OnInvalid::Skip;
    /// What its features write to.
    type Out: 'static;
}

/// Whether every field of the kind is a guard. Any fault then closes a policy's targets, and so does an unknown field:
/// a newer CRD may hold a rule that we would miss.
pub fn is_strict(kind: Kind) -> bool {
    let mut fields = fields_of(kind).peekable();
    fields.peek().is_some() && fields.all(|field| field.on_invalid == OnInvalid::Close)
}

fn policy<P: PolicyKind>() -> Value {
    crd(P::KIND, |generator: &mut SchemaGenerator| {
        let mut spec = P::json_schema(generator);
        if let Some(Value::Object(properties)) = spec.get_mut("properties") {
            properties.extend(fields_of(P::KIND).map(|field| (field.name.into(), (field.schema)(generator).into())));
        }
        spec
    })
}

/// Who may call its targets. A request must pass every field that is in force. While the policy is broken, its
/// targets answer 500.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only a schema")]
pub struct AuthPolicy {
    /// Gateways, ListenerSets, Ingresses or routes of any kind. A rule may also name the policy in an `ExtensionRef` filter.
    #[schemars(default, skip_serializing_if = "Vec::is_empty", length(max = 16), transform = auth_targets())]
    target_refs: Vec<TargetRef>,
    /// Narrower policies cannot change how clients authenticate, and their `authorization` applies in addition.
    #[schemars(default)]
    locked: bool,
}

impl PolicyKind for AuthPolicy {
    const KIND: Kind = Kind::AuthPolicy;
    const ON_INVALID: OnInvalid = OnInvalid::Close;
    type Out = RouteOut;
}

/// What happens to the requests of its targets and to their answers: limits, retries, rewrites, headers and pages.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only a schema")]
pub struct TrafficPolicy {
    /// Gateways, ListenerSets, HTTPRoutes, GRPCRoutes or Ingresses.
    #[schemars(length(min = 1, max = 16), transform = route_targets())]
    target_refs: Vec<TargetRef>,
    /// No other policy or rule can change the fields that this one sets. Their rate limits apply in addition.
    #[schemars(default)]
    locked: bool,
}

impl PolicyKind for TrafficPolicy {
    const KIND: Kind = Kind::TrafficPolicy;
    type Out = RouteOut;
}

/// Code of your own for the requests of its targets. It runs after authentication and limits. While the policy is
/// broken, or a proxy rejects it, its targets answer 500.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only a schema")]
pub struct ExtensionPolicy {
    /// Gateways, ListenerSets, HTTPRoutes, GRPCRoutes or Ingresses.
    #[schemars(length(min = 1, max = 16), transform = route_targets())]
    target_refs: Vec<TargetRef>,
    /// No other policy can replace or switch off the fields that this one sets.
    #[schemars(default)]
    locked: bool,
}

impl PolicyKind for ExtensionPolicy {
    const KIND: Kind = Kind::ExtensionPolicy;
    const ON_INVALID: OnInvalid = OnInvalid::Close;
    type Out = RouteOut;
}

/// How proxies pick, probe and connect to the endpoints of its targets.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only a schema")]
pub struct BackendPolicy {
    /// Services, named ports of Services, or Backends.
    #[schemars(length(min = 1, max = 16), transform = backend_targets())]
    target_refs: Vec<TargetRef>,
}

impl PolicyKind for BackendPolicy {
    const KIND: Kind = Kind::BackendPolicy;
    type Out = ClusterOut;
}

/// How the listeners of its targets treat connections. A change drains those listeners' connections.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only a schema")]
pub struct ListenerPolicy {
    /// Gateways or ListenerSets, or their listeners. Plaintext listeners on one port share their settings.
    #[schemars(length(min = 1, max = 16), transform = listener_targets())]
    target_refs: Vec<TargetRef>,
}

impl PolicyKind for ListenerPolicy {
    const KIND: Kind = Kind::ListenerPolicy;
    type Out = ListenerOut;
}
