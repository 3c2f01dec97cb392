//! What names a virtual host and a route table, and what ranks a match within one.

use super::{
    Resolver,
    listener::{Listener, Protocol},
    matches::Precedence,
};
use crate::{
    api::{Age, Key, Kind, Name},
    model::{FILTERS_REVISION, Frontend, Hostname},
};
use std::{cmp::Reverse, sync::Arc};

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
    pub(super) port: u16,
    pub(super) server_name: Option<Hostname>,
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
