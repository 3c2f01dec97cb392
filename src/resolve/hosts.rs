//! Virtual hosts: which routes a request's hostname meets, and in what order.
//!
//! Envoy picks one virtual host and never falls back. So each holds its own routes and then those of every wider
//! hostname on the same listener.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::ids::{RouteRank, TableId, VirtualHostId};
use super::{Resolver, placement::PlacedMatch, status::Note};
use crate::{
    api::{Key, Kind, Name, Port},
    model::Hostname,
};

/// What a route table has for a hostname that no route names.
#[derive(Clone, Copy)]
pub enum TableHost {
    Empty,
    /// It belongs to another listener than the one that the connection was made to.
    Misdirected,
}

/// In order. None if a more specific listener has the host_id's domain.
pub fn routes_of(db: &Resolver, host_id: &VirtualHostId) -> Option<Vec<Arc<PlacedMatch>>> {
    if is_taken(db, &host_id.gateway, host_id.frontend.port, &host_id.listener, &host_id.domain) {
        return None;
    }
    let domains = host_id.domain.widening().take_while(|domain| host_id.listener.covers(domain));
    let mut routes: Vec<Arc<PlacedMatch>> =
        domains.flat_map(|domain| db.virtual_hosts.values(&VirtualHostId { domain, ..host_id.clone() })).collect();
    // A route may have several of these hostnames. Its position among its own requests names a match.
    let mut seen = HashSet::new();
    routes.retain(|placed| seen.insert((placed.claim.rank.kind, placed.claim.rank.age.name.clone(), placed.slot)));
    Some(routes)
}

/// Whether a more specific listener on the port has this name.
pub(super) fn is_taken(db: &Resolver, gateway: &Name, port: u16, listener: &Hostname, name: &Hostname) -> bool {
    name.widening()
        .take_while(|wider| wider != listener)
        .any(|wider| db.claims.len(&(gateway.clone(), port, wider)) > 0)
}

/// What a listener's table must know of the other listeners on its port.
#[derive(Clone, PartialEq)]
pub enum Neighbourhood {
    /// The hostnames of all.
    Few(Vec<Hostname>),
    /// One takes every name, or they are too many for each to list the others. Any name outside a listener's own then
    /// counts as another's.
    Everywhere,
}

pub(super) fn neighbourhood(db: &Resolver, port: &(Name, Port)) -> Neighbourhood {
    /// As many as a Gateway can have without ListenerSets.
    const FEW: usize = 64;
    let all = (db.ports.len(port) <= FEW).then(|| db.ports.keys(port));
    all.filter(|all| !all.iter().any(Hostname::is_any)).map_or(Neighbourhood::Everywhere, Neighbourhood::Few)
}

/// The hostnames that need a virtual host whatever the routes are, lest a wider one take their requests.
pub fn standing_hosts(db: &Resolver, table: &TableId) -> BTreeMap<Hostname, TableHost> {
    let (port, any) = ((table.gateway.clone(), Port::tcp(table.port)), Hostname::new(None));
    let Some(own) = &table.server_name else {
        return db.ports.keys(&port).into_iter().chain([any]).map(|hostname| (hostname, TableHost::Empty)).collect();
    };
    let others = match db.neighbourhoods.get(&port) {
        Some(Neighbourhood::Few(all)) => all,
        _ => [db.narrower_claims.keys(&(table.gateway.clone(), table.port, own.clone())), vec![any.clone()]].concat(),
    };
    let misdirected = others.into_iter().map(|hostname| (hostname, TableHost::Misdirected));
    [(any, TableHost::Empty)].into_iter().chain(misdirected).chain([(own.clone(), TableHost::Empty)]).collect()
}

/// Rules that an identical match of an equally old route shadows. Files rarely have timestamps, so names decide there,
/// which may be a surprise.
pub(super) fn ties(db: &Resolver, host_id: &VirtualHostId) -> Option<Vec<(Key, Note)>> {
    if db.in_cluster() {
        return None;
    }
    let (ranks, routes) = (db.virtual_hosts.keys(host_id), db.virtual_hosts.values(host_id));
    let mut winners = HashMap::new();
    let ties = ranks.iter().zip(&routes).filter_map(|(rank, placed)| {
        let winner: &RouteRank = winners.entry((rank.hostname, rank.kind, &placed.route.matcher)).or_insert(rank);
        let is_tie =
            rank.kind != Kind::Ingress && winner.age.created == rank.age.created && winner.age.name != rank.age.name;
        is_tie.then(|| (rank.route(), Note::Shadowed { rule: rank.rule.0, by: winner.route() }))
    });
    Some(ties.collect::<Vec<_>>()).filter(|ties| !ties.is_empty())
}
