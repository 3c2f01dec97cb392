//! Virtual hosts: which routes a request's hostname meets, and in what order.
//!
//! Envoy picks one virtual host and never falls back. So each holds its own routes and then those of every wider
//! hostname on the same listener.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Resolver,
    listener::{Listener, Protocol},
    matches::Precedence,
    placement::PlacedMatch,
    status::Note,
};
use crate::{
    api::{Age, Key, Kind, Name, Port},
    model::{FILTERS_REVISION, Frontend, Hostname},
};

/// One domain of one listener.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VirtualHostId {
    pub gateway: Name,
    pub frontend: Frontend,
    pub listener: Hostname,
    pub domain: Hostname,
}

/// The least wins.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RouteRank {
    pub hostname: Reverse<usize>,
    /// A GRPCRoute takes only gRPC calls, so it goes first.
    pub takes_any_content: bool,
    pub precedence: Reverse<Precedence>,
    pub age: Age,
    /// The rule's position, and the match's.
    pub rule: (u16, u16),
    /// It names the route together with `age`. Routes that differ only in this never share a listener.
    pub kind: Kind,
}

/// Plaintext listeners on one port share a route table. Each HTTPS listener has its own.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableId {
    pub gateway: Name,
    port: u16,
    server_name: Option<Hostname>,
}

/// What a route table has for a hostname that no route names.
#[derive(Clone, Copy)]
pub enum TableHost {
    Empty,
    /// It belongs to another listener than the one that the connection was made to.
    Misdirected,
}

impl RouteRank {
    pub fn route(&self) -> Key {
        self.kind.key(&self.age.name)
    }

    /// What decides after the hostname and before the route's name, in the same order.
    pub fn as_key(&self) -> ([u16; 6], Option<jiff::Timestamp>) {
        let [a, b, c, d, e] = self.precedence.0.map(|number| !number);
        ([self.takes_any_content.into(), a, b, c, d, e], self.age.created)
    }
}

impl VirtualHostId {
    pub fn table(&self) -> TableId {
        let server_name = self.frontend.https.then(|| self.listener.clone());
        TableId { gateway: self.gateway.clone(), port: self.frontend.port, server_name }
    }
}

impl TableId {
    pub(super) fn of(gateway: &Name, listener: &Listener) -> Option<Self> {
        let server_name = (listener.protocol == Some(Protocol::Https)).then(|| listener.hostname.clone());
        listener.is_http().then(|| Self { gateway: gateway.clone(), port: listener.port.number, server_name })
    }

    pub(super) fn has_many_hosts(&self) -> bool {
        self.server_name.as_ref().is_none_or(Hostname::is_wildcard)
    }

    pub fn is_sharded(&self, db: &Resolver) -> bool {
        db.sharded_tables.len(&(self.gateway.clone(), self.name())) > 0
    }

    pub fn name(&self) -> Arc<str> {
        match &self.server_name {
            None => format!("http/{}/{FILTERS_REVISION}", self.port).into(),
            Some(server_name) => format!("https/{}/{server_name}/{FILTERS_REVISION}", self.port).into(),
        }
    }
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
