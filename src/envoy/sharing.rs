//! Lets hosts that fall back to the same wider routes share one copy of those.
//!
//! Envoy picks one virtual host and never falls back. So several hosts become one, with each one's own routes behind a
//! match on the host, and then the wider routes. Its own routes are few enough that passing them costs no more than
//! passing the wider ones twice.

use std::{collections::BTreeMap, sync::Arc};

use envoy_types::pb::envoy::config::route::v3::{Route, RouteMatch, VirtualHost};
use prost::{Message, encoding};

use super::{
    matcher::{any_case, header, prefix},
    proto::{embed, rest},
    route::ROUTES,
    table::{embedded, forwarding},
};
use crate::snapshot::{HostMatch, Part};

/// With fewer wider matches, a copy costs about what a match on the host does.
const WORTH_SHARING: usize = 4;
const MOST_OWN: usize = 64;

/// Hosts that will be one, each with its own matches.
#[derive(Default)]
struct Group<'a> {
    hosts: Vec<(&'a Part, &'a [HostMatch])>,
    matches: usize,
}

/// The bytes of `RouteConfiguration.virtual_hosts`.
pub fn virtual_hosts(hosts: &[Arc<Part>]) -> Vec<u8> {
    let (mut bytes, mut groups) = (Vec::new(), BTreeMap::<&[u8], Group>::new());
    for host in hosts {
        let Some((own, wider)) = split(host) else {
            bytes.extend_from_slice(&host.bytes);
            continue;
        };
        let encoded =
            &host.bytes[host.bytes.len() - wider.iter().map(|(_, one)| one.part.bytes.len()).sum::<usize>()..];
        let group = groups.entry(encoded).or_default();
        // Envoy has found the host among the group's, so its start tells them apart, whatever the case and the port.
        let is_alike = |(other, _): &(&Part, _)| host.id.starts_with(&*other.id) || other.id.starts_with(&*host.id);
        if group.matches + own.len() > MOST_OWN.min(2 * wider.len()) || group.hosts.iter().any(is_alike) {
            std::mem::take(group).write(encoded, &mut bytes);
        }
        group.hosts.push((host, own));
        group.matches += own.len();
    }
    groups.into_iter().for_each(|(wider, group)| group.write(wider, &mut bytes));
    bytes
}

/// A host's own matches and the wider ones, if it can share those.
fn split(host: &Part) -> Option<(&[HostMatch], &[HostMatch])> {
    let all = Some(host.list()).filter(|all| all.len() >= WORTH_SHARING && !host.id.starts_with('*'))?;
    let (own, wider) = all.split_at(all.partition_point(|(specificity, _)| *specificity == usize::MAX));
    (wider.len() >= WORTH_SHARING && !all.iter().any(|(_, one)| one.is_counted_by_host)).then_some((own, wider))
}

impl Group<'_> {
    fn write(self, wider: &[u8], bytes: &mut Vec<u8>) {
        let [(first, _), _, ..] = self.hosts[..] else {
            return self.hosts.iter().for_each(|(only, _)| bytes.extend_from_slice(&only.bytes));
        };
        let mut routes = Vec::new();
        for (host, own) in &self.hosts {
            // Decoding merges a field that comes twice.
            let headers = vec![header("host", any_case(prefix(&host.id)))];
            let condition = Route { r#match: Some(RouteMatch { headers, ..rest() }), ..rest() }.encode_to_vec();
            for entry in own.iter().flat_map(|(_, one)| entries(&one.part.bytes)) {
                embed(ROUTES, &[entry, &condition].concat(), &mut routes);
            }
        }
        routes.extend_from_slice(wider);
        let domains = self.hosts.iter().map(|(host, _)| host.id.to_string()).collect();
        bytes.extend(embedded(VirtualHost { domains, ..forwarding(&first.id) }, routes));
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
