//! Virtual hosts and route tables, which are made of their routes' bytes.

use std::sync::Arc;

use envoy_types::pb::envoy::config::route::v3::{
    Route, RouteConfiguration, RouteMatch, VirtualHost, route_match::PathSpecifier,
};
use prost::Message;

use super::{
    action, closed, headers,
    proto::{flag, number, rest},
    stricter,
    virtual_host::{named, virtual_hosts},
};
use crate::{
    model::{Hostname, Response},
    snapshot::{Hooks, HostMatch, Part, Resource, RouteHooks, Type},
};

/// What filters, the access log and backends take for Envoy's own words. With `trustedCIDRs`, it would let a client's through.
pub(super) const BELIEVED: [&str; 5] =
    ["x-envoy-external-address", "x-envoy-original-host", "x-envoy-original-path", ID_TOKEN_HEADER, ERROR_PAGE_HEADER];
/// Marks the request that a proxy makes in place of one that ended in an error, to get a page for it from a backend.
pub const ERROR_PAGE_HEADER: &str = "x-chancery-error-page";
/// Carries a session's ID token from the filter that decrypts it to the one that verifies it.
pub const ID_TOKEN_HEADER: &str = "x-chancery-id-token";

pub fn route_table(name: Arc<str>, hosts: Vec<Arc<Part>>) -> Resource {
    Resource::arranged(Type::Route, name, hosts, |name, hosts| {
        let mut hosts = virtual_hosts(hosts);
        let table = RouteConfiguration {
            name: name.into(),
            ignore_port_in_host_matching: true,
            // The share of an invalid backend goes to a cluster that does not exist.
            validate_clusters: flag(false),
            internal_only_headers: BELIEVED.map(String::from).into(),
            response_headers_to_add: vec![headers::set("server", "envoy".into())],
            max_direct_response_body_size_bytes: number(Response::MAX_BYTES as u32),
            most_specific_header_mutations_wins: true,
            ..rest()
        };
        hosts.extend(table.encode_to_vec());
        hosts.shrink_to_fit();
        hosts
    })
    .with_hooks(Hooks::RouteTable(&RouteHooks { is_stricter: stricter::route, close: closed::close }))
}

/// What no route matches gets its answer from `local_reply`, which costs a host nothing.
pub fn virtual_host(hostname: &Hostname, routes: Vec<HostMatch>) -> Part {
    Part::joined(hostname.as_str().into(), routes)
}

/// A host that belongs to another listener on the port.
pub fn misdirected(hostname: &Hostname) -> Part {
    let everything = Route {
        r#match: Some(RouteMatch { path_specifier: Some(PathSpecifier::Prefix("/".into())), ..rest() }),
        action: Some(action::respond(421, "This host needs a connection of its own")),
        ..rest()
    };
    let virtual_hosts = vec![VirtualHost { routes: vec![everything], ..named(hostname.as_str()) }];
    Part::new(hostname.as_str().into(), RouteConfiguration { virtual_hosts, ..rest() }.encode_to_vec(), rest(), rest())
}
