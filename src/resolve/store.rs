//! The tables that resolving keeps, and the order of its stages.

use std::{cell::RefCell, collections::BTreeSet, ops::Deref, rc::Rc, sync::Arc};

use jiff::Timestamp;

use super::{
    ControllerSettings, Leftovers,
    attachment::{self, Attachments},
    certificates::{self, Certificates},
    cluster,
    gateway::{self, Gateway, Parent},
    hosts,
    ids::{RouteRank, TableId, VirtualHostId},
    ingress,
    kept::{self, Kept},
    listener::Listener,
    lost, pem,
    placement::{self, PlacedMatch, Placement, Stream},
    policy::{self, Attached, OnGateways, Policy, Stacks},
    port::{self, ResolvedPort},
    rules::{self, Rules},
    serving::{self, Starved},
    status::{self, Note},
    tls::{self, Secured},
    workload,
};
use crate::{
    api::{
        Age, Change, Document, Key, Kind, Manifest, Name, Object, Port, ProxyState, Quarantined, Report, Spec,
        StatusAddress, Workload,
        core::{Data, EndpointSlice},
        gateway::ListenerSet,
        ingress::{Ingress, IngressClass},
        reference::ReferenceGrant,
        rollout::{RolloutNote, RolloutPolicy},
    },
    memo::{Derived, Graph, Index, Memo, Source, Table, store},
    model::{Fetch, Hostname, Rate, Remote, Secret, Upstream},
};

pub struct Resolver {
    pub(super) settings: ControllerSettings,
    tables: Tables,
    pub(super) stacks: Stacks,
    usual_reports: status::UsualReports,
    missed: RefCell<BTreeSet<Key>>,
}

type Section = Option<Arc<str>>;

store! {
    /// A `Name` alone is a Gateway's. A parent is a Gateway or a ListenerSet.
    pub struct Tables {
        pub objects: Table<Key, Object>,
        pub(super) proxies: Table<Name, ProxyState>,
        pub(super) crd_versions: Table<(), Vec<String>>,
        pub(super) rejections: Table<Key, String>,
        pub(super) rollout_notes: Table<Key, RolloutNote>,
        pub(super) leftovers: Table<(), Arc<Leftovers>>,
        pub(super) held: Table<Key, ()>,
        pub(super) quarantined: Table<Key, Arc<Quarantined>>,
        pub(super) last_good: Table<Key, Arc<Data>>,
        pub(super) now: Table<(), Timestamp>,
        pub(super) documents: Table<Arc<str>, Document>,
        pub(super) last_good_upstreams: Table<(Name, Arc<Upstream>), ()>,

        /// By the namespace that they open.
        pub(super) grants: Index<Arc<str>, Name, Arc<Manifest<ReferenceGrant>>>,
        pub(super) slices: Index<Key, Name, Arc<Manifest<EndpointSlice>>>,
        pub(super) listener_sets: Index<Key, Age, Arc<Manifest<ListenerSet>>>,
        pub rollout_policies: Index<Name, Age, Arc<Manifest<RolloutPolicy>>>,
        /// The namespaces that hold a parent of this name or, in files, a route.
        pub(super) namesakes: Index<(Kind, Arc<str>), Arc<str>>,
        /// The names of a kind in a namespace.
        pub(super) neighbours: Index<(Kind, Arc<str>), Arc<str>>,
        pub(super) pems: Derived<Key, Arc<pem::Contents>>,
        pub(super) last_good_pems: Derived<Key, Arc<pem::Contents>>,
        pub(super) certificates: Derived<Key, Arc<Certificates>>,
        /// The times at which a row of `certificates` may change.
        pub(super) dates: Index<(), Timestamp>,

        pub gateways: Derived<Key, Arc<Gateway>>,
        pub(super) parents: Derived<Key, Arc<Parent>>,
        pub(super) secured: Derived<Key, Arc<Secured>>,
        pub(super) attached_sets: Index<Name, Key>,
        pub(super) ports: Index<(Name, Port), Hostname, Arc<Listener>>,
        /// The hostnames that have a listener.
        pub(super) claims: Index<(Name, u16, Hostname)>,
        /// For each wildcard, the narrower hostnames that have a listener.
        pub(super) narrower_claims: Index<(Name, u16, Hostname), Hostname>,
        pub(super) neighbourhoods: Derived<(Name, Port), hosts::Neighbourhood>,

        /// The IngressClasses that say they are the default.
        pub(super) default_classes: Index<(), Age>,
        pub(super) ingress_classes: Derived<Key, Arc<ingress::Class>>,
        /// Those of every class, by each host that they name.
        pub(super) ingresses: Index<Hostname, Age>,
        /// The policies that target each Ingress.
        pub(super) ingress_policies: Index<Name, Key>,
        /// HTTPRoutes and GRPCRoutes, by each hostname that is written on them.
        pub(super) route_hosts: Index<Hostname, Key>,
        /// The Gateways on which an Ingress has rules for a wildcard, or for every host.
        pub(super) wide_ingress_hosts: Derived<Hostname, Vec<Name>>,
        pub(super) ingress_hosts: Derived<Hostname, Arc<ingress::Host>>,
        pub(super) made: Index<Key, (), Object>,
        pub(super) ingress_listeners: Derived<Hostname, Vec<(Name, Arc<Listener>)>>,
        pub(super) ingress_tls: Derived<Hostname, Vec<Arc<ingress::Secured>>>,
        /// By the name that is secured, and the host that it is a name of.
        pub(super) ingress_chains: Index<(Name, Port), (Hostname, Hostname), Arc<ingress::Secured>>,
        /// Where a Gateway is reached, from when it has a proxy that is ready.
        pub(super) ready_addresses: Derived<Name, Vec<StatusAddress>>,

        pub(super) backend_policies: Derived<Key, Arc<Policy>>,
        pub(super) policies: Derived<Key, Arc<Policy>>,
        /// By the policy's kind and its target.
        pub(super) attached_policies: Index<(Kind, Key), (Age, Section), Attached>,

        pub(super) attachments: Derived<Key, Arc<Attachments>>,
        pub(super) rules: Derived<Key, Arc<Rules>>,
        pub(super) vouches: Derived<Key, Vec<(Key, Arc<str>)>>,
        /// The headers that each backend takes on trust.
        pub(super) vouched: Index<Key, Arc<str>>,
        pub placements: Derived<Key, Arc<Placement>>,
        /// By parent and listener.
        pub(super) attached_routes: Index<(Key, Arc<str>), Key>,
        pub virtual_hosts: Index<VirtualHostId, RouteRank, Arc<PlacedMatch>>,
        pub(super) ties: Derived<VirtualHostId, Vec<(Key, Note)>>,
        pub(super) streams: Index<(Name, Port), (Hostname, Hostname, RouteRank), Arc<Stream>>,
        pub listeners: Derived<(Name, Port), Arc<ResolvedPort>>,

        /// The Gateways whose rules name an AuthPolicy in a filter.
        pub(super) extension_refs: Index<Key, Name>,
        pub policy_gateways: Derived<Key, Arc<OnGateways>>,

        pub route_tables: Index<TableId>,
        /// By their names.
        pub(super) sharded_tables: Index<(Name, Arc<str>)>,
        pub kept: Derived<(Name, Arc<Upstream>), Kept>,
        pub upstreams: Index<(Name, Arc<Upstream>)>,
        pub secrets: Index<(Name, Arc<Secret>)>,
        /// By id, with the Gateways of the policies that want each.
        pub(super) remotes: Index<Arc<str>, (Remote, Option<Name>)>,
        pub fetches: Derived<Arc<str>, Arc<Fetch>>,
        pub rates: Index<Rate>,
        pub(super) notes: Index<Key, Note>,
        /// The Gateways that may send traffic to each backend.
        pub(super) users: Index<Key, Name>,

        pub(super) backend_secrets: Derived<Key, Vec<(Name, Arc<Secret>)>>,

        pub(super) closed_listeners: Derived<Key, Vec<(usize, crate::api::Problem)>>,
        pub(super) starved: Derived<(Name, Arc<Upstream>), Vec<Starved>>,
        pub(super) https_redirects: Index<VirtualHostId, RouteRank, Arc<PlacedMatch>>,
        pub(super) leftover_ports: Index<Name, Port>,
        pub workloads: Derived<Key, Arc<Workload>>,
        pub reports: Derived<Key, Arc<Report>>,
    }
}

impl Resolver {
    pub fn new(graph: &Rc<Graph>, settings: ControllerSettings) -> Self {
        Self {
            settings,
            tables: Tables::new(graph),
            stacks: Stacks::default(),
            usual_reports: Default::default(),
            missed: RefCell::default(),
        }
    }

    /// Runs the stages, and returns the Secrets and ConfigMaps that they looked for in vain.
    pub fn apply(&self, changes: Vec<Change>) -> Vec<Key> {
        changes.into_iter().for_each(|change| self.record(change));
        self.index_objects();
        self.resolve_certificates();
        self.resolve_gateways();
        self.lower_ingresses();
        self.resolve_policies();
        self.resolve_routes();
        self.gather_needs();
        self.find_outages();
        self.workloads.update(&self.gateways, |key, gateway| workload::workload(self, key, gateway));
        self.reports.update(&self.objects, |key, object| {
            (!key.is_made()).then(|| self.usual_reports.share(status::report(self, object)))
        });
        self.missed.take().into_iter().collect()
    }

    pub fn uses(&self, key: &Key) -> bool {
        self.depends_on(self.objects.fact(key))
    }

    /// Whether a document is wanted whose first fetch has not ended.
    pub fn awaits_documents(&self) -> bool {
        self.remotes.groups().iter().any(|id| self.documents.get(id).unwrap_or_default() == Document::default())
    }

    fn record(&self, change: Change) {
        match change {
            Change::Put(object) => {
                self.held.set(object.key(), None);
                self.objects.set(&object.key().clone(), Some(object));
            }
            Change::Delete(key) => {
                self.held.set(&key, None);
                self.last_good.set(&key, None);
                self.objects.set(&key, None);
            }
            Change::Hold(key) => self.held.set(&key, Some(())),
            Change::Quarantine(routes) => self.quarantined.replace(routes.into_iter().collect()),
            Change::LastGood(key, data) => self.last_good.set(&key, Some(data)),
            Change::Time(now) => self.now.set(&(), Some(now)),
            // A fetch may end after its document was given up.
            Change::Document(id, document) => self.documents.set(&id, document.filter(|_| self.remotes.len(&id) > 0)),
            Change::Proxies(gateway, state) => self.proxies.set(&gateway, state),
            Change::CrdVersions(versions) => self.crd_versions.set(&(), Some(versions)),
            Change::Rejections(reasons) => self.rejections.replace(reasons.into_iter().collect()),
            Change::Rollouts(notes) => self.rollout_notes.replace(notes.into_iter().collect()),
            Change::LastGoodClusters(clusters) => {
                let row = |(gateway, name): (Name, Arc<str>)| Some(((gateway, Upstream::named(&name)?.into()), ()));
                self.last_good_upstreams.replace(clusters.into_iter().filter_map(row).collect());
            }
        }
    }

    fn index_objects(&self) {
        self.grants.update(&self.objects, |key, object| {
            let grant = ReferenceGrant::of(object);
            Vec::from_iter(grant.map(|grant| (key.name.namespace.clone(), key.name.clone(), grant.clone())))
        });
        self.slices.update(&self.objects, |key, object| {
            Vec::from_iter(EndpointSlice::of(object).and_then(|slice| {
                let service = key.name.refer(None, slice.spec.metadata.labels.service.as_deref()?);
                Some((Kind::Service.key(&service), key.name.clone(), slice.clone()))
            }))
        });
        self.listener_sets.update(&self.objects, |key, object| {
            let set = ListenerSet::of(object);
            Vec::from_iter(set.and_then(|set| Some((set.spec.parent_ref.key(&key.name)?, set.age(), set.clone()))))
        });
        self.rollout_policies.update(&self.objects, |key, object| {
            let Some(policy) = RolloutPolicy::of(object) else { return Vec::new() };
            policy
                .spec
                .target_refs
                .iter()
                .map(|own| (key.name.refer(None, &own.name), policy.age(), policy.clone()))
                .collect()
        });
        self.namesakes.update(&self.objects, |Key { kind, name }, _| {
            let counts = matches!(kind, Kind::Gateway | Kind::ListenerSet) || lost::is_offered(self, *kind);
            Vec::from_iter(counts.then(|| ((*kind, name.name.clone()), name.namespace.clone(), ())))
        });
        self.neighbours.update(&self.objects, |Key { kind, name }, _| {
            let entry = || ((*kind, name.namespace.clone()), name.name.clone(), ());
            Vec::from_iter(lost::is_offered(self, *kind).then(entry))
        });
    }

    fn resolve_certificates(&self) {
        self.pems.update(&self.objects, |key, object| pem::contents(key, &Data::of(object)?.spec).map(Arc::new));
        self.last_good_pems.update(&self.last_good, |key, data| pem::contents(key, data).map(Arc::new));
        self.certificates.update(&self.pems, |key, own| Some(Arc::new(certificates::choose(self, key, own))));
        self.dates.update(&self.certificates, |_, own| Vec::from_iter(own.until.map(|time| ((), time, ()))));
    }

    fn resolve_gateways(&self) {
        self.gateways.update(&self.objects, |_, object| gateway::gateway(self, Spec::of(object)?).map(Arc::new));
        self.parents.update(&self.objects, |_, object| gateway::parent(self, object));
        self.secured.update(&self.parents, |_, parent| tls::secure(self, parent).map(Arc::new));
        self.attached_sets.update(&self.secured, |key, secured| {
            let counts = key.kind == Kind::ListenerSet && secured.serves_any();
            Vec::from_iter(counts.then(|| (secured.parent.gateway.clone(), key.clone(), ())))
        });
        self.index_listeners(&self.parents, |parent| {
            parent.listening().map(|own| (parent.gateway.clone(), own.clone())).collect()
        });
    }

    fn index_listeners<S: Source>(&self, source: &S, listeners: impl Fn(&S::Row) -> Vec<(Name, Arc<Listener>)>) {
        let each = |row: &S::Row| listeners(row).into_iter();
        let named = |row: &S::Row| each(row).filter(|(_, own)| !own.hostname.is_any());
        self.ports.update(source, |_, row| {
            each(row).map(|(gateway, own)| ((gateway, own.port), own.hostname.clone(), own)).collect()
        });
        self.claims.update(source, |_, row| {
            named(row).map(|(gateway, own)| member((gateway, own.port.number, own.hostname.clone()))).collect()
        });
        self.narrower_claims.update(source, |_, row| {
            let under_each = |(gateway, own): (Name, Arc<Listener>)| {
                let wider: Vec<_> = own.hostname.widening().skip(1).collect();
                wider
                    .into_iter()
                    .map(move |wider| ((gateway.clone(), own.port.number, wider), own.hostname.clone(), ()))
            };
            named(row).flat_map(under_each).collect()
        });
        self.route_tables.update(source, |_, row| {
            each(row).filter_map(|(gateway, own)| TableId::of(&gateway, &own)).map(member).collect()
        });
    }

    /// What this adds to the objects is of no concern to the stages before it.
    fn lower_ingresses(&self) {
        self.default_classes.update(&self.objects, |_, object| {
            Vec::from_iter(
                IngressClass::of(object).filter(|class| class.spec.is_default()).map(|class| ((), class.age(), ())),
            )
        });
        self.ingresses.update(&self.objects, |_, object| {
            let entries = |own: &Arc<Manifest<Ingress>>| {
                crate::ingress::hosts(&own.spec).into_iter().map(|host| (host, own.age(), ())).collect()
            };
            Ingress::of(object).map_or_else(Vec::new, entries)
        });
        self.ingress_policies.update(&self.objects, |_, object| ingress::targeted_by(object));
        self.route_hosts.update(&self.objects, |_, object| ingress::route_hosts(object));
        self.ingress_classes.update(&self.objects, |_, object| ingress::class(self, Spec::of(object)?).map(Arc::new));
        self.wide_ingress_hosts
            .update(&self.ingresses, |host, ()| host.is_wildcard().then(|| ingress::claimants(self, host)));
        self.ingress_hosts.update(&self.ingresses, |host, ()| ingress::lower(self, host).map(Arc::new));
        self.made.update(&self.ingress_classes, |_, class| class.made());
        self.made.update(&self.ingress_hosts, |_, host| host.made());
        self.made.changes(|key, _, _| self.objects.set(key, self.made.values(key).pop()));

        self.ingress_listeners.update(&self.ingress_hosts, |_, host| ingress::listeners(self, host));
        self.index_listeners(&self.ingress_listeners, Vec::clone);
        self.neighbourhoods.update(&self.ports, |port, ()| Some(hosts::neighbourhood(self, port)));
        self.ingress_tls.update(&self.ingress_hosts, |_, host| ingress::secure(self, host));
        self.ingress_chains.update(&self.ingress_tls, |host, all| {
            all.iter()
                .map(|own| ((own.gateway.clone(), own.port), (own.name.clone(), host.clone()), own.clone()))
                .collect()
        });
        self.ready_addresses.update(&self.proxies, |_, proxies| {
            (proxies.unready.is_none() && !proxies.addresses.is_empty()).then(|| proxies.addresses.clone())
        });
    }

    /// Those of backends come first, since the others may name a backend.
    fn resolve_policies(&self) {
        self.backend_policies.update(&self.objects, |_, object| policy::for_backends(self, object).map(Arc::new));
        self.attached_policies.update(&self.backend_policies, |_, policy| policy::attachments(policy));
        self.policies.update(&self.objects, |_, object| policy::for_traffic(self, object).map(Arc::new));
        self.attached_policies.update(&self.policies, |_, policy| policy::attachments(policy));
    }

    fn resolve_routes(&self) {
        self.attachments.update(&self.objects, |_, object| match object {
            Object::Ingress(own) => ingress::attach(self, own).map(Arc::new),
            _ => attachment::attach(self, Spec::of(object)?).map(Arc::new),
        });
        self.rules.update(&self.attachments, |key, _| {
            Some(Arc::new(match self.objects.get(key)? {
                Object::Ingress(own) => {
                    let whole = ingress::whole(self, &own);
                    rules::rules(self, &whole.route, &whole.terms)
                }
                other => rules::rules(self, Spec::of(&other)?, &[]),
            }))
        });
        self.vouches.update(&self.rules, |key, rules| policy::vouches(self, key, rules));
        self.vouched.update(&self.vouches, |_, vouches| vouches.iter().map(pair).collect());
        self.placements.update(&self.rules, |key, rules| placement::place(self, key, rules).map(Arc::new));
        self.stacks.end_batch();
        self.attached_routes.update(&self.placements, |key, placement| {
            placement.counted_by.iter().map(|listener| (listener.clone(), key.clone(), ())).collect()
        });
        self.virtual_hosts.update(&self.placements, |_, placement| placement.virtual_hosts());
        self.ties.update(&self.virtual_hosts, |host_id, ()| hosts::ties(self, host_id));
        self.streams.update(&self.placements, |_, placement| placement.server_names());
        self.listeners.update(&self.ports, |(gateway, port), ()| port::serve(self, gateway, *port).map(Arc::new));
    }

    /// What the Gateways' listeners, routes and policies refer to, and what they have to say of other objects.
    fn gather_needs(&self) {
        self.extension_refs
            .update(&self.placements, |_, placement| placement.extension_refs.iter().map(pair).collect());
        self.policy_gateways.update(&self.policies, |_, policy| Some(Arc::new(policy::on_gateways(self, policy))));

        self.sharded_tables.update(&self.listeners, |(gateway, _), served| {
            served.sharded_tables().map(|table| member((gateway.clone(), table.clone()))).collect()
        });
        self.kept.update(&self.last_good_upstreams, |(gateway, upstream), ()| kept::keep(self, gateway, upstream));
        self.upstreams.update(&self.kept, |key, _| vec![member(key.clone())]);
        self.upstreams.update(&self.placements, |_, placement| placement.upstreams().map(shared).collect());
        self.upstreams.update(&self.policy_gateways, |_, policy| policy.upstreams().into_iter().map(shared).collect());
        self.upstreams.update(&self.listeners, |(gateway, _), served| {
            served.listener.upstreams().into_iter().map(|own| shared((gateway.clone(), own.clone()))).collect()
        });
        self.secrets.update(&self.listeners, |(gateway, _), served| {
            served.listener.secrets().map(|secret| member((gateway.clone(), secret.clone()))).collect()
        });
        self.secrets.update(&self.secured, |key, secured| {
            Vec::from_iter(secured.client_certificate().map(|secret| member((key.name.clone(), secret))))
        });
        self.secrets.update(&self.policy_gateways, |_, policy| policy.secrets().into_iter().map(member).collect());
        self.rates.update(&self.policy_gateways, |_, policy| policy.rates().into_iter().map(member).collect());
        self.remotes.update(&self.policy_gateways, |_, policy| {
            policy.remotes().into_iter().map(|wanted| (wanted.0.id.clone(), wanted, ())).collect()
        });
        self.remotes.update(&self.leftovers, |(), own| {
            own.remotes.iter().map(|own| (own.0.id.clone(), own.clone(), ())).collect()
        });
        self.rates.update(&self.leftovers, |(), own| own.rates.iter().copied().map(member).collect());
        self.leftover_ports.update(&self.leftovers, |(), own| own.ports.iter().map(pair).collect());
        self.fetches.update(&self.remotes, |id, ()| cluster::fetch(self, &self.remotes.keys(id)).map(Arc::new));

        self.notes.update(&self.placements, |_, placement| placement.notes.iter().map(pair).collect());
        self.notes.update(&self.ties, |_, ties| ties.iter().map(pair).collect());
        self.notes.update(&self.listeners, |_, served| served.notes.iter().map(pair).collect());
        self.users.update(&self.placements, |_, placement| placement.backends.iter().map(pair).collect());
        self.users.update(&self.policy_gateways, |_, policy| policy.backends().iter().map(pair).collect());
        self.backend_secrets.update(&self.backend_policies, |_, policy| policy::backend_secrets(self, policy));
        self.secrets.update(&self.backend_secrets, |_, all| all.iter().cloned().map(member).collect());
    }

    fn find_outages(&self) {
        self.closed_listeners.update(&self.secured, |_, secured| serving::closed_listeners(secured));
        self.starved.update(&self.upstreams, |(_, upstream), ()| serving::starved(self, upstream));
        self.https_redirects.update(&self.placements, |_, placement| status::to_https(placement));
    }

    pub(super) fn get<S: Spec>(&self, key: &Key) -> Option<Arc<Manifest<S>>> {
        let object = self.objects.get(key);
        if object.is_none() && matches!(key.kind, Kind::Secret | Kind::ConfigMap) {
            self.missed.borrow_mut().insert(key.clone());
        }
        S::of(&object?).cloned()
    }

    pub(super) fn in_cluster(&self) -> bool {
        self.settings.tenants.is_some()
    }
}

fn member<G>(group: G) -> (G, (), ()) {
    (group, (), ())
}

/// Many tables have it in their keys.
fn shared((gateway, upstream): (Name, Upstream)) -> ((Name, Arc<Upstream>), (), ()) {
    member((gateway, Arc::new(upstream)))
}

fn pair<G: Clone, K: Clone>((group, key): &(G, K)) -> (G, K, ()) {
    (group.clone(), key.clone(), ())
}

impl Deref for Resolver {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        &self.tables
    }
}
