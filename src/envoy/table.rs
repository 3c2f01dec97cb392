//! Virtual hosts and route tables, which are made of their routes' bytes.

use std::{collections::BTreeMap, sync::Arc};

use envoy_types::pb::envoy::config::route::v3::{
    Route, RouteConfiguration, RouteMatch, VirtualHost, route_match::PathSpecifier,
};
use prost::Message;

use super::{
    action, closed, edge, headers,
    proto::{flag, number, rest},
    shards::Shard,
    stricter,
    virtual_host::virtual_hosts,
};
use crate::{
    model::{Hostname, Response},
    snapshot::{Collection, Hooks, HostMatch, Part, Resource, RouteHooks, Type},
};

pub fn route_table(name: Arc<str>, hosts: Vec<Arc<Part>>) -> Resource {
    Resource::arranged(Type::Route, name, hosts, |name, hosts| {
        let mut hosts = virtual_hosts(hosts);
        let table = RouteConfiguration {
            name: name.into(),
            ignore_port_in_host_matching: true,
            // The share of an invalid backend goes to a cluster that does not exist.
            validate_clusters: flag(false),
            internal_only_headers: edge::BELIEVED.map(String::from).into(),
            response_headers_to_add: vec![headers::set("server", "envoy".into())],
            max_direct_response_body_size_bytes: number(Response::MAX_BYTES as u32),
            most_specific_header_mutations_wins: true,
            ..rest()
        };
        hosts.extend(table.encode_to_vec());
        hosts.shrink_to_fit();
        hosts
    })
    .with_hooks(Hooks::RouteTable(&RouteHooks { is_stricter: stricter::route, close: closed::close, restate }))
}

/// The whole table of this name from its shards, or all shards of the one that this names from their whole table.
fn restate(name: &str, tables: &Collection) -> Vec<Resource> {
    if let Some((name, whole)) = name.rsplit_once('/').and_then(|(name, _)| Some((name, tables.get(name)?))) {
        let shards: Vec<_> = whole.parts.iter().map(|host| Shard::of(&Hostname::new(Some(&host.id)))).collect();
        let hosts = |shard| whole.parts.iter().zip(&shards).filter(move |(_, own)| own.is_none_or(|own| own == shard));
        let table = |shard: Shard| route_table(shard.name(name), hosts(shard).map(|(host, _)| host.clone()).collect());
        return Shard::all().map(table).collect();
    }
    let hosts = Shard::all().filter_map(|shard| tables.get(&shard.name(name))).flat_map(|table| &table.parts);
    let hosts: BTreeMap<_, _> = hosts.map(|host| (&host.id, host.clone())).collect();
    Vec::from_iter((!hosts.is_empty()).then(|| route_table(name.into(), hosts.into_values().collect())))
}

/// What no route matches gets its answer from `local_reply`, which costs a host nothing.
pub fn virtual_host(hostname: &Hostname, routes: Vec<HostMatch>) -> Part {
    Part::joined(hostname.to_shared(), routes)
}

/// A host that belongs to another listener on the port.
pub fn misdirected(hostname: &Hostname) -> Part {
    let everything = Route {
        r#match: Some(RouteMatch { path_specifier: Some(PathSpecifier::Prefix("/".into())), ..rest() }),
        action: Some(action::respond(421, "This host needs a connection of its own")),
        ..rest()
    };
    let (name, domains) = (hostname.as_str().replace('.', "_"), vec![hostname.to_string()]);
    let virtual_hosts = vec![VirtualHost { name, domains, routes: vec![everything], ..rest() }];
    Part::new(hostname.to_shared(), RouteConfiguration { virtual_hosts, ..rest() }.encode_to_vec(), rest(), rest())
}
