//! A table's virtual hosts. Hosts that fall back to the same wider routes share one copy of those.
//!
//! Envoy picks one virtual host and never falls back. So several hosts become one, with each one's own routes behind a
//! match on the host, and then the wider routes. Its own routes are few enough that passing them costs no more than
//! passing the wider ones twice.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use envoy_types::pb::envoy::config::route::v3::{Route, RouteMatch, VirtualHost};
use prost::{Message, encoding};

use super::{
    matcher::{any_case, header, prefix},
    proto::{embed, rest},
    retry,
    route::ROUTES,
};
use crate::snapshot::{HostMatch, Part, bytes_of};

/// The number of `RouteConfiguration.virtual_hosts`.
const VIRTUAL_HOSTS: u32 = 2;
/// The numbers of `VirtualHost.name` and `VirtualHost.domains`.
const NAME: u32 = 1;
const DOMAINS: u32 = 2;
/// With fewer wider matches, a copy costs about what a match on the host does.
const WORTH_SHARING: usize = 4;
const MOST_OWN: usize = 32;

/// Hosts that will be one.
struct Group<'a> {
    /// Each with its own matches.
    hosts: Vec<(&'a str, &'a [HostMatch])>,
    wider: &'a [HostMatch],
}

/// The bytes of `RouteConfiguration.virtual_hosts`.
pub fn virtual_hosts(hosts: &[Arc<Part>]) -> Vec<u8> {
    let (mut bytes, mut scratch, mut groups) = (Vec::new(), Vec::new(), BTreeMap::<Vec<&[u8]>, Group>::new());
    for host in hosts {
        let Some((own, wider)) = split(host) else {
            match &host.matches {
                Some(matches) => write_host(&[&host.id], bytes_of(matches), &mut scratch, &mut bytes),
                None => bytes.extend_from_slice(&host.bytes),
            }
            continue;
        };
        let group = groups.entry(bytes_of(wider).collect()).or_insert(Group { hosts: Vec::new(), wider });
        // Envoy has found the host among the group's, so its start tells them apart, whatever the case and the port.
        let is_alike = |(other, _): &(&str, _)| host.id.starts_with(other) || other.starts_with(&*host.id);
        let held: usize = group.hosts.iter().map(|(_, own)| own.len()).sum();
        if held + own.len() > MOST_OWN.min(2 * wider.len()) || group.hosts.iter().any(is_alike) {
            group.write(&mut bytes);
        }
        group.hosts.push((&host.id, own));
    }
    groups.into_values().for_each(|mut group| group.write(&mut bytes));
    bytes
}

/// A host's own matches and the wider ones, if it can share those.
fn split(host: &Part) -> Option<(&[HostMatch], &[HostMatch])> {
    let all = Some(host.list()).filter(|all| all.len() >= WORTH_SHARING && !host.id.starts_with('*'))?;
    let (own, wider) = all.split_at(all.partition_point(|(specificity, _)| *specificity == usize::MAX));
    (wider.len() >= WORTH_SHARING && !all.iter().any(|(_, one)| one.is_counted_by_host)).then_some((own, wider))
}

impl Group<'_> {
    /// It is empty afterwards.
    fn write(&mut self, bytes: &mut Vec<u8>) {
        let (hosts, mut routes) = (std::mem::take(&mut self.hosts), Vec::new());
        for (host, own) in &hosts {
            // Decoding merges a field that comes twice.
            let headers = vec![header("host", any_case(prefix(host)))];
            let condition = Route { r#match: Some(RouteMatch { headers, ..rest() }), ..rest() }.encode_to_vec();
            let condition = if hosts.len() > 1 { &condition[..] } else { &[] };
            bytes_of(own).flat_map(entries).for_each(|entry| embed(ROUTES, &[entry, condition].concat(), &mut routes));
        }
        if !hosts.is_empty() {
            let domains: Vec<_> = hosts.iter().map(|(host, _)| *host).collect();
            write_host(&domains, [&routes[..]].into_iter().chain(bytes_of(self.wider)), &mut Vec::new(), bytes);
        }
    }
}

/// Each `Route` of an encoded match.
fn entries(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        encoding::decode_key(&mut bytes).ok()?;
        let length = encoding::decode_varint(&mut bytes).ok()?;
        bytes.split_off(..length as usize)
    })
}

/// Writes a virtual host, which is named after the first of its domains, with these encoded routes. Each edit writes all
/// hosts of a table, so this builds no message.
fn write_host<'a>(
    domains: &[&str],
    routes: impl Iterator<Item = &'a [u8]>,
    scratch: &mut Vec<u8>,
    table: &mut Vec<u8>,
) {
    static RETRY: LazyLock<Vec<u8>> =
        LazyLock::new(|| VirtualHost { retry_policy: Some(retry::default_policy()), ..rest() }.encode_to_vec());
    scratch.clear();
    embed(NAME, domains[0].as_bytes(), scratch);
    let name = scratch.len() - domains[0].len();
    // Envoy's statistics take a name to end at the first dot.
    scratch[name..].iter_mut().filter(|byte| **byte == b'.').for_each(|dot| *dot = b'_');
    domains.iter().for_each(|domain| embed(DOMAINS, domain.as_bytes(), scratch));
    scratch.extend_from_slice(&RETRY);
    routes.for_each(|route| scratch.extend_from_slice(route));
    embed(VIRTUAL_HOSTS, scratch, table);
}
