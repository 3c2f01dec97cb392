//! Clusters: how a proxy finds and speaks to a backend's endpoints.

use envoy_types::pb::envoy::{
    config::{
        cluster::v3::{
            self as pb,
            cluster::{
                ClusterDiscoveryType, CommonLbConfig, DiscoveryType, DnsLookupFamily, EdsClusterConfig, LbPolicy,
                TransportSocketMatch, common_lb_config::LocalityConfigSpecifier,
            },
        },
        core::v3::{Http1ProtocolOptions, Http2ProtocolOptions},
    },
    extensions::upstreams::http::v3::{
        HttpProtocolOptions,
        http_protocol_options::{ExplicitHttpConfig, UpstreamProtocolOptions, explicit_http_config::ProtocolConfig},
    },
    r#type::v3::Percent,
};
use prost::{Message, Name};

use super::{
    endpoint, http,
    proto::{ads, any, duration, number, rest},
    tls,
};
use crate::{
    model::{Cluster, Discovery, Duration, Protocol, Purpose},
    snapshot::{Hooks, Part, Resource, Type},
};

/// A cluster, for a BackendPolicy's fields to add to. What does not fit the cluster's protocol is left out afterwards.
pub struct ClusterOut {
    pub protocol: Protocol,
    /// The `Host` of a probe that names none.
    pub authority: String,
    /// Whether it may give clients a cookie.
    pub is_sticky: bool,
    pub cluster: pb::Cluster,
    pub http: HttpProtocolOptions,
    pub http1: Http1ProtocolOptions,
    pub http2: Http2ProtocolOptions,
}

pub fn cluster(cluster: &Cluster, add_settings: impl Fn(&mut ClusterOut)) -> Resource {
    let Cluster { name, protocol, .. } = cluster;
    let mut out = ClusterOut {
        protocol: *protocol,
        authority: cluster.authority.clone(),
        is_sticky: cluster.purpose == Purpose::Sticky,
        cluster: base(cluster),
        http: rest(),
        http1: rest(),
        // Many clients share this connection, and the slow ones must not stall the others.
        http2: http::http2(1024),
    };
    add_settings(&mut out);
    let ClusterOut { cluster: mut message, http, http1, http2, .. } = out;
    let options = http_options(*protocol, http, http1, http2);
    message.typed_extension_protocol_options.extend(options.map(|own| (HttpProtocolOptions::full_name(), any(own))));

    let endpoints = (cluster.discovery == Discovery::Assigned).then(|| (Type::Endpoint, name.clone()));
    let certificate = cluster.tls.iter().chain(cluster.failover_tls.iter().flatten()).flat_map(|tls| &tls.certificate);
    let needs = certificate.map(|secret| (Type::Secret, secret.name.clone())).chain(endpoints).collect();
    let probe_timeout = message.health_checks.first().and_then(|check| check.timeout);
    let hooks = probe_timeout.map_or(Hooks::None, |timeout| {
        Hooks::ProbedCluster(&endpoint::HOOKS, std::time::Duration::new(timeout.seconds as u64, timeout.nanos as u32))
    });
    Resource::whole(Type::Cluster, Part::new(name.clone(), message.encode_to_vec(), needs, cluster.origins.clone()))
        .with_hooks(hooks)
}

fn base(cluster: &Cluster) -> pb::Cluster {
    let Cluster { name, protocol, .. } = cluster;
    // Weighted localities need round robin, and datagrams are no requests to count.
    let balancer = if *protocol == Protocol::Udp { LbPolicy::RoundRobin } else { LbPolicy::LeastRequest };
    pb::Cluster {
        name: name.to_string(),
        // Envoy's statistics take a cluster's name to end at the first dot.
        alt_stat_name: if name.contains('.') { name.replace('.', "_") } else { String::new() },
        transport_socket: cluster.tls.as_ref().map(|client| tls::client(client, *protocol)),
        transport_socket_matches: (cluster.failover_tls.iter().zip(0..))
            .map(|(client, position)| TransportSocketMatch {
                name: format!("failover-{position}"),
                r#match: Some(endpoint::failover_label(position)),
                transport_socket: Some(
                    client.as_ref().map_or_else(tls::plaintext, |client| tls::client(client, *protocol)),
                ),
            })
            .collect(),
        lb_policy: balancer.into(),
        per_connection_buffer_limit_bytes: number(http::BUFFER_BYTES),
        common_lb_config: Some(CommonLbConfig {
            // In panic, Envoy would send requests to endpoints that it knows to be down.
            healthy_panic_threshold: Some(Percent { value: 0.0 }),
            update_merge_window: duration(Duration::ZERO),
            locality_config_specifier: (*protocol == Protocol::Udp)
                .then(|| LocalityConfigSpecifier::LocalityWeightedLbConfig(rest())),
            ..rest()
        }),
        // Else a removed endpoint keeps its traffic for as long as it passes its checks.
        ignore_health_on_host_removal: true,
        ..discovery(cluster)
    }
}

fn discovery(cluster: &Cluster) -> pb::Cluster {
    let by = |discovery: DiscoveryType| Some(ClusterDiscoveryType::Type(discovery.into()));
    match &cluster.discovery {
        Discovery::Assigned => pb::Cluster {
            cluster_discovery_type: by(DiscoveryType::Eds),
            eds_cluster_config: Some(EdsClusterConfig { eds_config: Some(ads()), ..rest() }),
            ..rest()
        },
        Discovery::Dns(groups) => pb::Cluster {
            cluster_discovery_type: by(DiscoveryType::StrictDns),
            dns_lookup_family: if cluster.prefers_ipv6 { DnsLookupFamily::Auto } else { DnsLookupFamily::V4Preferred }
                .into(),
            load_assignment: Some(endpoint::load(&cluster.name, groups, |(host, port)| (host.to_string(), *port))),
            ..rest()
        },
    }
}

/// None where Envoy's defaults do, since it holds a copy for each cluster.
fn http_options(
    protocol: Protocol,
    http: HttpProtocolOptions,
    http1: Http1ProtocolOptions,
    http2: Http2ProtocolOptions,
) -> Option<HttpProtocolOptions> {
    let protocol_config = Some(match protocol {
        Protocol::Http2 => ProtocolConfig::Http2ProtocolOptions(http2),
        Protocol::Http1 if http != rest() || http1 != rest() => ProtocolConfig::HttpProtocolOptions(http1),
        Protocol::Http1 | Protocol::Tcp | Protocol::Udp => return None,
    });
    let explicit = UpstreamProtocolOptions::ExplicitHttpConfig(ExplicitHttpConfig { protocol_config });
    Some(HttpProtocolOptions { upstream_protocol_options: Some(explicit), ..http })
}
