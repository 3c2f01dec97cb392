//! One port of a Gateway, as the Envoy listener that serves all of its listeners.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Resolver,
    hosts::is_taken,
    ids::TableId,
    ingress,
    listener::{Listener, Protocol},
    placement::Stream,
    policy::PortPolicies,
    status::Note,
};
use crate::{
    api::{Key, Name, Port, Transport},
    feature::{ClientAuthorities, Http3, Objection, ShardedRoutes},
    model::{self, Chain, Handler, Hostname, Serves, Settings, TlsChain},
};

#[derive(PartialEq)]
pub struct ResolvedPort {
    pub listener: model::Listener,
    pub(super) notes: Vec<(Key, Note)>,
}

impl ResolvedPort {
    pub(super) fn sharded_tables(&self) -> impl Iterator<Item = &Arc<str>> {
        self.listener.chains().into_iter().filter_map(|chain| match &chain.handler {
            Handler::Http { table, is_sharded: true } => Some(table),
            _ => None,
        })
    }
}

/// For each listener's hostname, the route that gets each of its server names.
type Streams = BTreeMap<Hostname, BTreeMap<Hostname, Arc<Stream>>>;

type OfIngresses = BTreeMap<Hostname, Arc<ingress::Secured>>;

pub fn serve(db: &Resolver, gateway: &Name, port: Port) -> Option<ResolvedPort> {
    let listeners = db.ports.values(&(gateway.clone(), port));
    let first = listeners.first()?;
    let mut notes = Vec::new();
    let streams = streams(db, gateway, port, &mut notes);
    let mut policies = PortPolicies::new(db, gateway, &listeners);
    let only_stream = streams.values().flat_map(BTreeMap::values).next();
    let backends = only_stream.map(|stream| stream.backends.clone()).unwrap_or_default();
    let admitted = only_stream.map(|stream| stream.admitted.clone()).unwrap_or_default();
    let serves = match first.protocol? {
        Protocol::Udp => Serves::Udp(backends.into_iter().next().and_then(|(_, upstream)| upstream), admitted),
        Protocol::Http | Protocol::Tcp => {
            let settings = policies.of_port(&listeners);
            let handler = TableId::of(gateway, first).map_or(Handler::Tcp(backends), |table| http(&table, &settings));
            Serves::Plain(Box::new(Chain { handler, admitted, settings }))
        }
        Protocol::Https | Protocol::TlsTerminate | Protocol::TlsPassthrough => {
            let mut of_ingresses = of_ingresses(db, gateway, port, &listeners);
            let chains = listeners.iter().flat_map(|listener| {
                let own = of_ingresses.remove(&listener.hostname).unwrap_or_default();
                tls_chains(db, gateway, (listener, &own), &streams, &mut policies)
            });
            Serves::Tls(chains.collect())
        }
    };
    let routes = streams.values().flat_map(BTreeMap::values).map(|stream| stream.claim.rank.route());
    let objects = listeners.iter().map(|listener| listener.owner.clone()).chain(routes).chain(policies.used);
    let mut origins: Vec<_> = objects.collect();
    origins.sort();
    origins.dedup();
    notes.extend(policies.notes);
    let (address, proxy_protocol) = (policies.address.unwrap_or(db.settings.bind_address), policies.proxy_protocol);
    let reports = db.rollout_policies.len(gateway) > 0;
    Some(ResolvedPort {
        listener: model::Listener { gateway: gateway.clone(), address, port, proxy_protocol, serves, reports, origins },
        notes,
    })
}

fn http(table: &TableId, settings: &Settings) -> Handler {
    Handler::Http {
        table: table.name(),
        is_sharded: table.has_many_hosts() && settings.get::<ShardedRoutes>().is_some(),
    }
}

fn streams(db: &Resolver, gateway: &Name, port: Port, notes: &mut Vec<(Key, Note)>) -> Streams {
    let group = (gateway.clone(), port);
    let mut streams = Streams::new();
    for ((listener, name, rank), stream) in db.streams.keys(&group).into_iter().zip(db.streams.values(&group)) {
        if !is_taken(db, gateway, port.number, &listener, &name) {
            let winner = streams.entry(listener).or_default().entry(name).or_insert(stream).claim.rank.route();
            notes.extend((winner != rank.route()).then(|| (rank.route(), Note::Shadowed { rule: 0, by: winner })));
        }
    }
    streams
}

/// The names that Ingresses secure, by the hostname of the Gateway's own listener that has each.
fn of_ingresses(
    db: &Resolver,
    gateway: &Name,
    port: Port,
    listeners: &[Arc<Listener>],
) -> BTreeMap<Hostname, OfIngresses> {
    let mut all = BTreeMap::<_, OfIngresses>::new();
    for secured in db.ingress_chains.values(&(gateway.clone(), port)) {
        let find = |name: Hostname| listeners.binary_search_by(|own| own.hostname.cmp(&name)).ok();
        let listener = secured.name.widening().find_map(find).map(|position| &listeners[position]);
        let is_open = |own: &&Arc<Listener>| {
            own.seniority.is_none()
                && own.protocol == Some(Protocol::Https)
                && (own.hostname != secured.name || own.is_for_ingress)
        };
        if let Some(listener) = listener.filter(is_open) {
            all.entry(listener.hostname.clone()).or_default().entry(secured.name.clone()).or_insert(secured);
        }
    }
    all
}

/// A listener always has a chain for its own hostname, if only one that closes, so that no wider listener gets it.
fn tls_chains(
    db: &Resolver,
    gateway: &Name,
    (listener, of_ingresses): (&Listener, &OfIngresses),
    streams: &Streams,
    policies: &mut PortPolicies,
) -> Vec<TlsChain> {
    let (secured, settings) = (db.secured.get(&listener.owner), policies.of_chain(listener));
    let termination = secured.as_ref().and_then(|secured| secured.terminations.get(listener.index));
    let (table, routes) = (TableId::of(gateway, listener), streams.get(&listener.hostname));
    let by_policy = settings.get::<ClientAuthorities>().map(|own| &own.0);
    let by_ingress = of_ingresses.get(&listener.hostname).and_then(|own| own.clients.as_ref());
    let validations: Vec<_> = by_policy.into_iter().chain(by_ingress).collect();
    let validates = !validations.is_empty() || termination.is_some_and(|own| own.clients.is_some());
    let quic = settings.get::<Http3>().is_some() && serves_quic(db, gateway, listener, validates, policies);

    let certified = of_ingresses.iter().filter(|(_, own)| own.certificate.is_some()).map(|(name, _)| name);
    let names: BTreeSet<_> =
        routes.into_iter().flat_map(BTreeMap::keys).chain(certified).chain([&listener.hostname]).collect();
    let chain = |name: &Hostname| {
        let (own, stream) = (of_ingresses.get(name), routes.and_then(|routes| routes.get(name)));
        let passes_through = listener.protocol == Some(Protocol::TlsPassthrough);
        let certificate = own.and_then(|own| own.certificate.as_ref());
        let terminate = termination.filter(|_| !passes_through).and_then(|own| own.server(certificate, &validations));
        let handler = match (&table, stream) {
            _ if terminate.is_none() && !passes_through => Handler::Tcp(Vec::new()),
            (Some(table), _) => http(table, &settings),
            (None, stream) => Handler::Tcp(stream.map(|stream| stream.backends.clone()).unwrap_or_default()),
        };
        let admitted = stream.map(|stream| stream.admitted.clone()).unwrap_or_default();
        let quic = quic && matches!(handler, Handler::Http { .. });
        TlsChain {
            server_name: name.clone(),
            terminate,
            quic,
            chain: Chain { handler, admitted, settings: settings.clone() },
        }
    };
    names.into_iter().map(chain).collect()
}

/// Tells the policy where it cannot.
fn serves_quic(
    db: &Resolver,
    gateway: &Name,
    listener: &Listener,
    validates_clients: bool,
    policies: &mut PortPolicies,
) -> bool {
    let udp = Port { transport: Transport::Udp, ..listener.port };
    let (why, remedy) = if validates_clients {
        ("validates clients, which Envoy cannot over QUIC", "target the other listeners")
    } else if db.ports.len(&(gateway.clone(), udp)) > 0 {
        ("shares its port's number with a UDP listener", "give one of them another port")
    } else {
        return true;
    };
    let message = format!("the listener {} {why}, so it has no HTTP/3", listener.name);
    policies.object::<Http3>(listener, Objection::Warns { reason: "NoHTTP3", message, remedy });
    false
}
