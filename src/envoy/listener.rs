//! Listeners and their filter chains, and the proxies of TCP and UDP.
//!
//! An edit within a chain drains that chain, and one outside them the whole port: so as little as possible is outside.

use std::net::Ipv6Addr;

use envoy_types::pb::{
    envoy::{
        config::{
            core::v3::{Address, SocketAddress, UdpSocketConfig},
            listener::v3::{
                self as pb, Filter, FilterChain, FilterChainMatch, ListenerFilter, filter, listener_filter,
            },
        },
        extensions::filters::{
            listener::{proxy_protocol::v3::ProxyProtocol, tls_inspector::v3::TlsInspector},
            network::connection_limit::v3::ConnectionLimit,
            network::http_connection_manager::v3::HttpConnectionManager,
            network::tcp_proxy::v3::{
                TcpProxy,
                tcp_proxy::{ClusterSpecifier, WeightedCluster, weighted_cluster::ClusterWeight},
            },
            udp::udp_proxy::v3::{self as udp, UdpProxyConfig, udp_proxy_config::RouteSpecifier},
        },
        extensions::matching::{common_inputs::network::v3::SourceIpInput, input_matchers::ip::v3::Ip},
        extensions::transport_sockets::tls::v3::DownstreamTlsContext,
        r#type::v3::{HashPolicy, hash_policy::PolicySpecifier},
    },
    google::protobuf::{Any, Duration, UInt64Value},
};
use ipnet::IpNet;
use prost::Message;

use super::{
    decision, evidence,
    filters::Slot,
    headers::{self, Action},
    http,
    proto::{address, any, cluster_name, need, number, range, rest, socket},
    shards, stricter, tls,
};
use crate::{
    api::Name,
    model::{Admitted, Chain, Handler, Listener, Serves, Settings, TlsChain, Transport, TrustedProxies, Upstream},
    snapshot::{Hooks, Need, Part, Resource, Type},
};

/// One filter chain, for a ListenerPolicy's fields to add to. What does not fit its protocol is left out afterwards.
#[derive(Clone)]
pub struct ListenerOut {
    pub gateway: Name,
    pub http: HttpConnectionManager,
    pub tcp: TcpProxy,
    pub tls: DownstreamTlsContext,
    pub handshake_timeout: Option<Duration>,
    pub trusted: TrustedProxies,
    pub connection_limit: Option<ConnectionLimit>,
    /// The port that clients are told to use for HTTP/3, where that is served.
    pub quic_port: u16,
    reports: bool,
}

impl ListenerOut {
    /// All chains of a port share their statistics, so that the number of series does not grow with hostnames.
    pub(super) fn new(listener: &Listener, stats: &str) -> Self {
        Self {
            gateway: listener.gateway.clone(),
            http: http::base(stats),
            tcp: TcpProxy { stat_prefix: stats.into(), ..rest() },
            tls: rest(),
            handshake_timeout: None,
            trusted: rest(),
            connection_limit: None,
            quic_port: listener.port.number,
            reports: listener.reports,
        }
    }
}

pub fn listener(
    listener: &Listener,
    filters: &[&Slot],
    add_settings: impl Fn(&Settings, &mut ListenerOut),
) -> Resource {
    let (name, port) = (listener.name(), listener.port);
    let stats = name.replace('/', "_");
    let settle = |chain: &Chain| {
        let mut out = ListenerOut::new(listener, &stats);
        add_settings(&chain.settings, &mut out);
        out
    };
    let (own_filter, filter_chains) = match &listener.serves {
        Serves::Plain(plain) => (None, by_trust(plain, settle(plain), |out| chain(plain, out, filters))),
        Serves::Tls(chains) => {
            let chains = chains
                .iter()
                .flat_map(|tls| by_trust(&tls.chain, settle(&tls.chain), |out| tls_chain(tls, out, filters)));
            (Some(listener_filter("tls-inspector", any(TlsInspector::default()))), chains.collect())
        }
        Serves::Udp(upstream, admitted) => {
            (Some(listener_filter("udp", any(udp_proxy(&stats, upstream.as_ref(), admitted)))), Vec::new())
        }
    };
    let proxy_protocol = (listener.proxy_protocol && !filter_chains.is_empty())
        .then(|| listener_filter("proxy-protocol", any(ProxyProtocol::default())));
    let message = pb::Listener {
        name: name.to_string(),
        address: bound(listener, port.transport),
        stat_prefix: stats,
        listener_filters: proxy_protocol.into_iter().chain(own_filter).collect(),
        udp_listener_config: filter_chains
            .is_empty()
            .then(|| pb::UdpListenerConfig { downstream_socket_config: any_datagram(), ..rest() }),
        per_connection_buffer_limit_bytes: number(http::BUFFER_BYTES),
        filter_chains,
        ..rest()
    };
    resource(listener, message, filters)
}

pub(super) fn bound(listener: &Listener, transport: Transport) -> Option<Address> {
    address(SocketAddress {
        ipv4_compat: listener.address == Ipv6Addr::UNSPECIFIED,
        ..socket(listener.address.to_string(), listener.port.number, transport)
    })
}

pub(super) fn resource(listener: &Listener, message: pb::Listener, filters: &[&Slot]) -> Resource {
    let part = Part::new(
        message.name.as_str().into(),
        message.encode_to_vec(),
        needs(listener, filters),
        listener.origins.clone(),
    );
    Resource::whole(Type::Listener, part).with_hooks(Hooks::Listener(stricter::listener))
}

fn needs(listener: &Listener, filters: &[&Slot]) -> Vec<Need> {
    let mut needs: Vec<_> = listener.upstreams().into_iter().map(need).collect();
    needs.extend(listener.secrets().map(|secret| (Type::Secret, secret.name.clone())));
    for chain in listener.chains() {
        if let Handler::Http { table, is_sharded } = &chain.handler {
            needs.extend(if *is_sharded { shards::needs(table) } else { vec![(Type::Route, table.clone())] });
            needs.extend(listener.reports.then(|| (Type::Extension, evidence::FILTER.name.into())));
            needs.extend(
                filters.iter().filter(|slot| slot.frame().is_some()).map(|slot| (Type::Extension, slot.name.into())),
            );
        }
    }
    needs
}

pub(super) fn tls_chain(
    TlsChain { server_name, terminate, quic, chain: inner }: &TlsChain,
    mut out: ListenerOut,
    filters: &[&Slot],
) -> FilterChain {
    if *quic {
        let offer = Action::Append(headers::set("alt-svc", format!(r#"h3=":{}"; ma=86400"#, out.quic_port)));
        out.http.http_filters.push(super::filters::inline("alt-svc", headers::filter([], [offer])));
    }
    let http = matches!(inner.handler, Handler::Http { .. });
    let mut chain = FilterChain {
        name: server_name.to_string(),
        transport_socket: terminate.as_ref().map(|server| tls::server(server, out.tls.clone(), http)),
        transport_socket_connect_timeout: terminate.as_ref().and(out.handshake_timeout),
        ..chain(inner, out, filters)
    };
    if !server_name.is_any() {
        chain.filter_chain_match.get_or_insert_default().server_names = vec![server_name.to_string()];
    }
    chain
}

fn chain(Chain { handler, admitted, .. }: &Chain, mut out: ListenerOut, filters: &[&Slot]) -> FilterChain {
    if out.reports {
        evidence::report(&mut out.http);
    }
    let (name, config) = match handler {
        Handler::Http { table, is_sharded } => {
            let manager = http::manager(out.http, table, filters, &out.trusted);
            ("http", any(if *is_sharded { shards::manager(manager, table) } else { manager }))
        }
        Handler::Tcp(backends) => ("tcp", any(tcp_proxy(out.tcp, backends))),
    };
    // Envoy closes a connection that its server name's chain does not take. Its RBAC filter would wait for the client's
    // first bytes, and so let a backend's greeting through.
    let filter_chain_match = match admitted {
        Admitted::All => None,
        Admitted::Only(ranges) => {
            Some(FilterChainMatch { source_prefix_ranges: ranges.iter().map(range).collect(), ..rest() })
        }
    };
    let limit = out.connection_limit.map(|limit| ("limit", any(limit)));
    let filter = |(name, config): (&str, _)| Filter {
        name: name.into(),
        config_type: Some(filter::ConfigType::TypedConfig(config)),
    };
    FilterChain {
        filters: limit.into_iter().chain([(name, config)]).map(filter).collect(),
        filter_chain_match,
        ..rest()
    }
}

/// A connection manager believes every peer or none. So trusted ranges get the chain, and all others a copy that doubts.
fn by_trust(
    Chain { handler, .. }: &Chain,
    out: ListenerOut,
    build: impl Fn(ListenerOut) -> FilterChain,
) -> Vec<FilterChain> {
    let (Handler::Http { .. }, TrustedProxies::Ranges(ranges)) = (handler, &out.trusted) else {
        return vec![build(out)];
    };
    let mut chain = build(out.clone());
    // Envoy refuses a range that two matches share, and takes a match without ranges for `/0`.
    let distinct = IpNet::aggregate(ranges).into_iter().flat_map(|own| own.subnets(own.prefix_len().max(1))).flatten();
    chain.filter_chain_match.get_or_insert_default().source_prefix_ranges = distinct.map(|own| range(&own)).collect();
    chain.name += "/trusted";
    vec![chain, build(ListenerOut { trusted: TrustedProxies::None, ..out })]
}

/// Envoy would drop those over 1,500 bytes.
fn any_datagram() -> Option<UdpSocketConfig> {
    Some(UdpSocketConfig { max_rx_datagram_size: Some(UInt64Value { value: u16::MAX.into() }), ..rest() })
}

fn tcp_proxy(base: TcpProxy, backends: &[(u32, Option<Upstream>)]) -> TcpProxy {
    let weighted = |(weight, upstream): &(u32, Option<Upstream>)| ClusterWeight {
        name: cluster_name(upstream.as_ref()),
        weight: *weight,
        ..rest()
    };
    let clusters = match backends {
        [] => ClusterSpecifier::Cluster(cluster_name(None)),
        [(_, only)] => ClusterSpecifier::Cluster(cluster_name(only.as_ref())),
        _ => ClusterSpecifier::WeightedClusters(WeightedCluster { clusters: backends.iter().map(weighted).collect() }),
    };
    TcpProxy {
        cluster_specifier: Some(clusters),
        // Only a backend that is balanced by consistent hash looks at it.
        hash_policy: vec![HashPolicy { policy_specifier: Some(PolicySpecifier::SourceIp(rest())) }],
        ..base
    }
}

fn udp_proxy(stats: &str, upstream: Option<&Upstream>, admitted: &Admitted) -> UdpProxyConfig {
    let forward = decision::action("route", udp::Route { cluster: cluster_name(upstream) });
    let matcher = match admitted {
        Admitted::All => decision::always(forward),
        Admitted::Only(ranges) => {
            let ranges = Ip { cidr_ranges: ranges.iter().map(range).collect(), stat_prefix: "authorization".into() };
            decision::first_of([(decision::meets(SourceIpInput {}, ranges), forward)])
        }
    };
    UdpProxyConfig {
        stat_prefix: stats.into(),
        route_specifier: Some(RouteSpecifier::Matcher(matcher)),
        upstream_socket_config: any_datagram(),
        ..rest()
    }
}

fn listener_filter(name: &str, config: Any) -> ListenerFilter {
    ListenerFilter { name: name.into(), config_type: Some(listener_filter::ConfigType::TypedConfig(config)), ..rest() }
}
