//! Prometheus metrics. What describes the present state is worked out at each scrape, so it cannot drift.
//!
//! The labels are kinds, states, resource types and Gateways; never a route or a proxy.

use std::collections::BTreeMap;

use envoy_types::pb::envoy::{
    config::core::v3::data_source::Specifier,
    extensions::transport_sockets::tls::v3::{Secret, secret},
};
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge, info::Info},
    registry::{Registry, Unit},
};
use prost::Message;
use x509_parser::pem::Pem;

use super::Server;
use crate::{
    api::{Kind, Problem, ServingState, Severity},
    rollout::Overview,
    snapshot::{Resource, Type},
};

/// The text of a scrape. There is no server until the source has been read.
pub fn render(server: Option<&Server>) -> String {
    let mut registry = Registry::with_prefix("chancery");
    registry.register("build", "The running release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    if let Some(server) = server {
        server.nodes.register_metrics(&mut registry);
        register_source(server, &mut registry);
        register_objects(server, &mut registry);
        register_routes(server, &mut registry);
        register_certificates(server, &mut registry);
        register_rollouts(server, &mut registry);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).ok();
    text
}

fn register_source(server: &Server, registry: &mut Registry) {
    let metrics = server.engine.metrics.clone();
    registry.register_with_unit(
        "translation",
        "Time to translate a batch of changes",
        Unit::Seconds,
        metrics.translation,
    );
    registry.register(
        "source_errors",
        "Refused reloads of files, or failed watches of a cluster",
        metrics.source_errors,
    );
    if let Some(files) = &server.files {
        let refused: Gauge = Gauge::default();
        refused.set(files.view().is_refused().into());
        registry.register("files_refused", "1 while the last good set serves in place of the files", refused);
    }
}

fn register_objects(server: &Server, registry: &mut Registry) {
    let mut counts: BTreeMap<_, _> = Kind::ALL.iter().map(|&kind| (kind, (0, 0))).collect();
    let without_target: Gauge = Gauge::default();
    for entry in server.engine.reports.iter() {
        if entry.key().kind == Kind::AuthPolicy && entry.problems.iter().any(Problem::is_lost_target) {
            without_target.inc();
        }
        let (all, invalid) = counts.entry(entry.key().kind).or_default();
        *all += 1;
        *invalid += i64::from(entry.problems.iter().any(|problem| problem.severity == Severity::Error));
    }
    let all = counts.iter().map(|(kind, (all, _))| (kind.to_string(), *all));
    registry.register("objects", "Objects read", gauges("kind", all));
    let invalid = counts.iter().map(|(kind, (_, invalid))| (kind.to_string(), *invalid));
    registry.register("invalid_objects", "Objects with an error on their status", gauges("kind", invalid));
    registry.register("auth_policies_without_target", "AuthPolicies with a target that does not exist", without_target);
}

fn register_routes(server: &Server, registry: &mut Registry) {
    let mut counts = BTreeMap::from(ServingState::ALL.map(|state| (state, 0)));
    let routes = server.engine.reports.iter().filter(|entry| entry.key().kind.is_route());
    for state in routes.filter_map(|entry| Some(entry.serving.as_ref()?.state)) {
        *counts.entry(state).or_default() += 1;
    }
    let counts = counts.into_iter().map(|(state, count)| (state.label().into(), count));
    registry.register("routes", "Routes that serve all, some or none of their traffic", gauges("state", counts));
}

fn register_rollouts(server: &Server, registry: &mut Registry) {
    let overviews = server.engine.rollouts.overviews();
    let mut register = |name: &str, help: &str, value: fn(&Overview) -> usize| {
        let staging = overviews.iter().filter(|own| own.policy.is_some() || own.paused || !own.objects.is_empty());
        registry.register(
            name,
            help,
            gauges("gateway", staging.map(|own| (own.gateway.to_string(), value(own) as i64))),
        );
    };
    register("rollout_step", "The step that a change is at, or 0", |own| own.step.unwrap_or(0));
    register("rollout_paused", "1 while rollouts are paused", |own| own.paused.into());
    register("rollout_pending_objects", "Objects whose change is queued or rolling", |own| {
        own.objects.len() - own.held()
    });
    register("rollout_held_objects", "Objects whose change was taken back or undone", Overview::held);
}

fn register_certificates(server: &Server, registry: &mut Registry) {
    let snapshot = server.snapshot();
    let earliest = snapshot.gateways().filter_map(|(gateway, resources)| {
        Some((gateway.to_string(), resources.of(Type::Secret).values().filter_map(|one| expiry(one)).min()?))
    });
    let help = "When the first of the certificates that a Gateway presents expires";
    registry.register_with_unit("certificate_expiry_timestamp", help, Unit::Seconds, gauges("gateway", earliest));
}

fn expiry(resource: &Resource) -> Option<i64> {
    let secret::Type::TlsCertificate(certificate) = Secret::decode(&*resource.body).ok()?.r#type? else { return None };
    let Specifier::InlineString(chain) = certificate.certificate_chain?.specifier? else { return None };
    let leaf = Pem::iter_from_buffer(chain.as_bytes()).next()?.ok()?;
    Some(leaf.parse_x509().ok()?.validity().not_after.timestamp())
}

fn gauges(
    label: &'static str,
    values: impl Iterator<Item = (String, i64)>,
) -> Family<[(&'static str, String); 1], Gauge> {
    let family = Family::<_, Gauge>::default();
    for (name, value) in values {
        family.get_or_create(&[(label, name)]).set(value);
    }
    family
}
