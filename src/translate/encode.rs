//! The stages from the model to a snapshot. A route is encoded once, and a route table is made of those bytes.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::{
    api::{Key, Name, Port},
    envoy::{self, RouteOut, shards::Shard},
    feature,
    memo::{Derived, Index, Source, store},
    model::{self, Assignment, Discovery, Hostname, Secret, Upstream},
    resolve::{self, Kept, PlacedMatch, Resolver, TableHost, TableId, VirtualHostId},
    snapshot::{EncodedMatch, Part, Resource, Snapshot, Type},
};

store! {
    pub struct Encoded {
        routes: Derived<Key, Arc<Route>>,
        /// Each with the shard that has it: none if its table is whole, or if all have it.
        hosts: Derived<VirtualHostId, (Option<Shard>, Arc<Part>)>,
        hosts_by_table: Index<(TableId, Option<Shard>), Hostname, Arc<Part>>,
        are_sharded: Derived<TableId, bool>,
        /// The whole tables, and the shards of the others.
        shards: Index<(TableId, Option<Shard>)>,
        route_tables: Derived<(TableId, Option<Shard>), Arc<Resource>>,
        scopes: Derived<(TableId, Option<Shard>), Arc<Resource>>,
        listeners: Derived<(Name, Port), Arc<Resource>>,
        quic_listeners: Derived<(Name, Port), Arc<Resource>>,
        clusters: Derived<(Name, Arc<Upstream>), Arc<Resource>>,
        assignments: Derived<(Name, Arc<Upstream>), Arc<Resource>>,
        secrets: Derived<(Name, Arc<Secret>), Arc<Resource>>,
        shared_parts: Derived<Key, Vec<(Name, (&'static str, Arc<Part>))>>,
        /// By Gateway and filter, and then by the part's id and the policy that holds it.
        filter_parts: Index<(Name, &'static str), (Arc<str>, Key), Arc<Part>>,
        filter_names: Index<(Name, &'static str)>,
        markers: Derived<Name, Arc<Resource>>,
        filters: Derived<(Name, &'static str), Arc<Resource>>,
    }
}

#[derive(Default)]
pub struct Touched {
    pub hosts: Vec<VirtualHostId>,
    pub routes: Vec<Key>,
    pub ports: Vec<(Name, Port)>,
}

#[derive(PartialEq, Eq)]
struct Route {
    hostnames: Arc<[Hostname]>,
    /// One for each placed match.
    matches: Box<[Arc<EncodedMatch>]>,
    /// By the same positions, the form that a guarded one has on a host where it is [exposed](resolve::exposed).
    exposed: BTreeMap<usize, Arc<EncodedMatch>>,
}

impl Encoded {
    pub fn update(&self, db: &Resolver) {
        // Rules under the same policies share one value, which the placements keep alive.
        let encoded = RefCell::new(HashMap::new());
        self.routes.update(&db.placements, |_, own| {
            let entry = |placed: &PlacedMatch, encode: fn(&model::Route, &RouteOut) -> Part| {
                let (policies, mut encoded) = (&placed.route.policies, encoded.borrow_mut());
                let out = encoded.entry(Arc::as_ptr(policies)).or_insert_with(|| feature::route_settings(policies));
                let (part, sort_key) = (encode(&placed.route, out), placed.claim.rank.as_key());
                Arc::new(EncodedMatch { part, sort_key, is_counted_by_host: out.has_stats })
            };
            let matches = own.requests.iter().map(|placed| entry(placed, envoy::route)).collect();
            let guarded = own.requests.iter().filter(|placed| placed.route.is_guarded());
            let exposed = guarded.map(|placed| (placed.slot, entry(placed, envoy::refusing_lookalikes)));
            Some(Arc::new(Route { hostnames: own.hostnames.clone(), matches, exposed: exposed.collect() }))
        });
        self.are_sharded.update(&db.route_tables, |table, ()| Some(table.is_sharded(db)));
        self.hosts.update(&db.virtual_hosts, |host_id, ()| {
            let is_sharded = self.are_sharded.get(&host_id.table()) == Some(true);
            Some((is_sharded.then(|| Shard::of(&host_id.domain)).flatten(), Arc::new(self.virtual_host(db, host_id)?)))
        });
        self.hosts_by_table.update(&self.hosts, |host_id, (shard, host)| {
            vec![((host_id.table(), *shard), host_id.domain.clone(), host.clone())]
        });
        self.shards.update(&self.are_sharded, |table, is_sharded| {
            let all = if *is_sharded { Shard::all().map(Some).collect() } else { vec![None] };
            all.into_iter().map(|shard| ((table.clone(), shard), (), ())).collect()
        });
        self.route_tables
            .update(&self.shards, |(table, shard), ()| Some(Arc::new(self.route_table(db, table, *shard))));
        self.scopes.update(&self.shards, |(table, shard), ()| {
            shard.map(|own| Arc::new(envoy::shards::scope(own.name(&table.name()))))
        });

        self.listeners.update(&db.listeners, |_, served| Some(Arc::new(feature::listener(&served.listener))));
        self.quic_listeners.update(&db.listeners, |_, served| feature::quic_listener(&served.listener).map(Arc::new));
        self.secrets.update(&db.secrets, |(_, secret), ()| Some(Arc::new(envoy::secret(secret))));
        self.clusters.update(&db.upstreams, |key @ (gateway, upstream), ()| {
            let mut cluster = resolve::cluster(db, gateway, upstream);
            if db.kept.get(key) == Some(Kept::Emptied) {
                cluster.discovery = Discovery::Assigned;
            }
            Some(Arc::new(feature::cluster(&cluster)))
        });
        self.assignments.update(&db.upstreams, |key @ (_, upstream), ()| {
            let assignment = match db.kept.get(key) {
                Some(Kept::Emptied) => Assignment { name: upstream.name(), groups: Vec::new(), origins: Vec::new() },
                Some(Kept::Live) | None => resolve::assignment(db, upstream)?,
            };
            Some(Arc::new(envoy::assignment(&assignment)))
        });
        self.shared_parts.update(&db.policy_gateways, |_, own| Some(own.shared_parts()).filter(|all| !all.is_empty()));
        self.filter_parts.update(&self.shared_parts, |policy, parts| {
            let held = parts.iter().cloned();
            held.map(|(gateway, (filter, part))| ((gateway, filter), (part.id.clone(), policy.clone()), part)).collect()
        });
        self.filter_names.update(&db.gateways, |gateway, _| {
            feature::discovered_filters().map(|(name, _)| ((gateway.name.clone(), name), (), ())).collect()
        });
        self.markers.update(&db.rollout_policies, |gateway, ()| {
            db.rollout_policy(gateway).map(|_| Arc::new(envoy::evidence::marker(None)))
        });
        self.filters.update(&self.filter_names, |filter, ()| self.filter(filter).map(Arc::new));
    }

    pub fn publish(&self, db: &Resolver, snapshot: &mut Snapshot) {
        publish(&self.route_tables, |(table, _)| &table.gateway, snapshot);
        publish(&self.scopes, |(table, _)| &table.gateway, snapshot);
        publish(&self.listeners, |(gateway, _)| gateway, snapshot);
        publish(&self.quic_listeners, |(gateway, _)| gateway, snapshot);
        publish(&self.secrets, |(gateway, _)| gateway, snapshot);
        publish(&self.clusters, |(gateway, _)| gateway, snapshot);
        publish(&self.assignments, |(gateway, _)| gateway, snapshot);
        publish(&self.filters, |(gateway, _)| gateway, snapshot);
        publish(&self.markers, |gateway| gateway, snapshot);
        db.gateways.changes(|gateway, _, now| {
            if now.is_none() {
                snapshot.remove(&gateway.name.to_string());
            }
        });
    }

    /// What this batch has changed.
    pub fn touched(&self, db: &Resolver) -> Touched {
        let mut touched = Touched::default();
        self.hosts.changes(|host, _, _| touched.hosts.push(host.clone()));
        db.placements.changes(|route, _, _| touched.routes.push(route.clone()));
        db.listeners.changes(|port, _, _| touched.ports.push(port.clone()));
        touched
    }

    fn virtual_host(&self, db: &Resolver, host_id: &VirtualHostId) -> Option<Part> {
        let placed = resolve::routes_of(db, host_id)?;
        let matches = placed.iter().zip(resolve::exposed(&placed)).map(|(placed, is_exposed)| {
            let route = self.routes.get(&placed.claim.rank.route())?;
            let written = placed.claim.hostnames.as_deref().unwrap_or(&route.hostnames);
            let written = written.iter().filter(|written| written.covers(&host_id.domain));
            let entry = if is_exposed { &route.exposed[&placed.slot] } else { &route.matches[placed.slot] };
            Some((written.map(Hostname::specificity).max()?, entry.clone()))
        });
        Some(envoy::virtual_host(&host_id.domain, matches.collect::<Option<_>>()?))
    }

    fn route_table(&self, db: &Resolver, table: &TableId, shard: Option<Shard>) -> Resource {
        let mut hosts = self.hosts_by_table.values(&(table.clone(), None));
        if shard.is_some() {
            hosts.extend(self.hosts_by_table.values(&(table.clone(), shard)));
            hosts.sort_by(|a, b| a.id.cmp(&b.id));
        }
        let routed = hosts.len();
        for (hostname, host) in resolve::standing_hosts(db, table) {
            let is_here = shard.is_none_or(|shard| Shard::of(&hostname).is_none_or(|own| own == shard));
            if is_here && hosts[..routed].binary_search_by_key(&hostname.as_str(), |host| &host.id).is_err() {
                hosts.push(Arc::new(match host {
                    TableHost::Empty => envoy::virtual_host(&hostname, Vec::new()),
                    TableHost::Misdirected => envoy::misdirected(&hostname),
                }));
            }
        }
        envoy::route_table(shard.map_or_else(|| table.name(), |own| own.name(&table.name())), hosts)
    }

    /// It has each part once, with every policy that holds the part as an origin.
    fn filter(&self, filter @ (_, name): &(Name, &'static str)) -> Option<Resource> {
        let (_, frame) = feature::discovered_filters().find(|(own, _)| own == name)?;
        let held: Vec<_> = self.filter_parts.keys(filter).into_iter().zip(self.filter_parts.values(filter)).collect();
        let parts = held.chunk_by(|(_, one), (_, other)| one.id == other.id).map(|holders| {
            let origins = holders.iter().map(|((_, policy), _)| policy.clone()).collect();
            Arc::new(Part { origins, ..Part::clone(&holders[0].1) })
        });
        Some(Resource::assembled(Type::Extension, (*name).into(), parts.collect(), frame))
    }
}

fn publish<S: Source<Row = Arc<Resource>>>(resources: &S, gateway: fn(&S::Key) -> &Name, snapshot: &mut Snapshot) {
    // A name may pass from one row to another, so all that goes must go first.
    resources.changes(|key, old, new| {
        if let (Some(old), None) = (old, new) {
            snapshot.edit(&gateway(key).to_string()).remove(old.r#type, &old.name);
        }
    });
    resources.changes(|key, _, new| {
        new.into_iter().for_each(|new| snapshot.edit(&gateway(key).to_string()).insert(new.clone()))
    });
}
