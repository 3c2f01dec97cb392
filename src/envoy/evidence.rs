//! How the proxies of a Gateway with a RolloutPolicy tell Chancery what became of requests.
//!
//! An access log goes over the bootstrap's cluster, and takes only the requests that a filter has marked. That filter
//! comes over ECDS, so a rollout turns it on for the hosts that it changes and touches no listener or route table.

use envoy_types::pb::envoy::config::rbac::v3::rbac::Action;
use envoy_types::pb::envoy::{
    config::{
        accesslog::v3::{AccessLog, MetadataFilter, access_log::ConfigType, access_log_filter::FilterSpecifier},
        core::v3::{
            ApiVersion, GrpcService,
            grpc_service::{EnvoyGrpc, TargetSpecifier},
        },
        rbac::v3::Principal,
    },
    extensions::{
        access_loggers::grpc::v3::{CommonGrpcAccessLogConfig, HttpGrpcAccessLogConfig},
        filters::{http::rbac::v3::Rbac, network::http_connection_manager::v3::HttpConnectionManager},
    },
    r#type::matcher::v3::{
        MetadataMatcher, ValueMatcher,
        metadata_matcher::{PathSegment, path_segment::Segment},
        value_matcher::MatchPattern,
    },
};
use prost::Message;

use super::{
    filters::Slot,
    local_reply,
    matcher::{any_case, contains, exact, header, prefix},
    proto::{any, duration, extension, flag, rest},
    rbac,
};
use crate::{
    model::{Duration, Hostname},
    snapshot::{Part, Resource, Type},
};

pub const FILTER: Slot = Slot::discovered::<Rbac>("evidence", |_, whole| whole);
/// The namespace and the key of the metadata that holds a request's mark.
pub const MARK: [&str; 2] = ["envoy.filters.http.rbac", "rollout_shadow_effective_policy_id"];
/// The name that every bootstrap gives Chancery.
const CLUSTER: &str = "chancery";

pub fn report(http: &mut HttpConnectionManager) {
    let mut marker = FILTER.filter();
    marker.disabled = false;
    http.http_filters.insert(0, marker);
    let is_marked = MetadataMatcher {
        filter: MARK[0].into(),
        path: vec![PathSegment { segment: Some(Segment::Key(MARK[1].into())) }],
        value: Some(ValueMatcher { match_pattern: Some(MatchPattern::PresentMatch(true)) }),
        ..rest()
    };
    let chancery = TargetSpecifier::EnvoyGrpc(EnvoyGrpc { cluster_name: CLUSTER.into(), ..rest() });
    let log = HttpGrpcAccessLogConfig {
        common_config: Some(CommonGrpcAccessLogConfig {
            log_name: FILTER.name.into(),
            grpc_service: Some(GrpcService { target_specifier: Some(chancery), ..rest() }),
            transport_api_version: ApiVersion::V3.into(),
            buffer_flush_interval: duration(Duration { millis: 250 }),
            ..rest()
        }),
        additional_response_headers_to_log: vec!["grpc-status".into()],
        additional_response_trailers_to_log: vec!["grpc-status".into()],
        ..rest()
    };
    let filter = MetadataFilter { matcher: Some(is_marked), match_if_key_not_found: flag(false) };
    http.access_log.push(AccessLog {
        name: FILTER.name.into(),
        filter: Some(local_reply::filter(FilterSpecifier::MetadataFilter(filter))),
        config_type: Some(ConfigType::TypedConfig(any(log))),
    });
}

/// The filter that gives the requests for some hosts a mark, or that does nothing.
pub fn marker(watching: Option<(&str, &[Hostname])>) -> Resource {
    let shadow_rules = watching.and_then(|(mark, hosts)| {
        let mut rules = rbac::filter(Action::Allow, rbac::any_of(hosts.iter().flat_map(is_for)), None).rules?;
        rules.policies = rules.policies.into_values().map(|policy| (mark.into(), policy)).collect();
        Some(rules)
    });
    let filter = Rbac { shadow_rules, shadow_rules_stat_prefix: "rollout_".into(), ..rest() };
    let bytes = extension(FILTER.name, filter).encode_to_vec();
    Resource::whole(Type::Extension, Part::new(FILTER.name.into(), bytes, rest(), rest()))
}

fn is_for(host: &Hostname) -> Vec<Principal> {
    let names = match host.as_str().strip_prefix('*') {
        Some("") => return vec![rbac::ALWAYS],
        Some(domain) => vec![contains(domain)],
        None => vec![exact(host.as_str()), prefix(&format!("{host}:"))],
    };
    names.into_iter().map(|name| rbac::has_header(header("host", any_case(name)))).collect()
}
