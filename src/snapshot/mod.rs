//! Encoded, content-versioned xDS resources for each Gateway.
//!
//! A snapshot is immutable once published and shares all that did not change with the one before, so cloning one
//! is free and comparing two costs what differs.

mod changes;
mod hooks;
mod part;
mod resource;

use std::{
    collections::{BTreeSet, HashMap},
    ops::Deref,
    sync::Arc,
};

pub use changes::ResourceChange;
pub use hooks::{Closure, EndpointHooks, Hooks, LaterMatches, RouteHooks};
use imbl::{OrdMap, OrdSet, ordmap::DiffItem};
use parking_lot::Mutex;
pub use part::{EncodedMatch, Frame, HostMatch, Need, Part, bytes_of};
pub use resource::{Resource, Type, Version};

/// What every Gateway's proxies should hold at one instant.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    gateways: OrdMap<Arc<str>, Arc<Resources>>,
    candidates: OrdMap<Arc<str>, Arc<Candidate>>,
}

/// What some proxies of a Gateway hold in place of its resources, while a change rolls out.
#[derive(PartialEq)]
pub struct Candidate {
    pub resources: Arc<Resources>,
    /// Each by its id, or by `ID@ADDRESS`.
    pub proxies: BTreeSet<String>,
}

impl Snapshot {
    /// The resources of the Gateway `namespace/name`.
    pub fn gateway(&self, gateway: &str) -> Option<&Arc<Resources>> {
        self.gateways.get(gateway)
    }

    pub fn candidate(&self, gateway: &str) -> Option<&Arc<Candidate>> {
        self.candidates.get(gateway)
    }

    /// What a proxy with any of these names should hold.
    pub fn for_proxy(&self, gateway: &str, names: &[String]) -> Option<&Arc<Resources>> {
        self.candidate(gateway).and_then(|own| own.for_proxy(names)).or(self.gateway(gateway))
    }

    pub fn replace(&mut self, gateway: &str, stable: Arc<Resources>, candidate: Option<Candidate>) {
        self.gateways.insert(gateway.into(), stable);
        self.candidates.extend(candidate.map(|own| (Arc::<str>::from(gateway), Arc::new(own))));
    }

    pub fn gateways(&self) -> impl Iterator<Item = (&Arc<str>, &Arc<Resources>)> {
        self.gateways.iter()
    }

    /// The Gateway's resources for editing; a Gateway that was absent starts with none.
    pub fn edit(&mut self, gateway: &str) -> &mut Resources {
        Arc::make_mut(self.gateways.entry(gateway.into()).or_default())
    }

    pub fn remove(&mut self, gateway: &str) {
        self.gateways.remove(gateway);
    }
}

impl Candidate {
    pub fn for_proxy(&self, names: &[String]) -> Option<&Arc<Resources>> {
        names.iter().any(|name| self.proxies.contains(name)).then_some(&self.resources)
    }
}

/// One Gateway's resources.
#[derive(Clone, Default, PartialEq)]
pub struct Resources {
    by_type: [Collection; Type::ALL.len()],
    restated: Restated,
}

/// What has been made of the route tables on demand, once for all proxies.
#[derive(Default)]
struct Restated(Mutex<HashMap<Arc<str>, Arc<Resource>>>);

impl Clone for Restated {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Restated {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Resources {
    pub fn of(&self, r#type: Type) -> &OrdMap<Arc<str>, Arc<Resource>> {
        self.collection(r#type)
    }

    pub fn collection(&self, r#type: Type) -> &Collection {
        &self.by_type[r#type as usize]
    }

    pub fn version_of(&self, r#type: Type) -> Version {
        self.collection(r#type).version
    }

    pub fn version(&self) -> Version {
        self.by_type.iter().fold(Version::default(), |all, one| all ^ one.version)
    }

    /// A route table as it would be now, had it not been split into shards or joined again.
    pub fn restated(&self, name: &str) -> Option<Arc<Resource>> {
        let (tables, mut made) = (self.collection(Type::Route), self.restated.0.lock());
        if let (Hooks::RouteTable(hooks), false) = (tables.values().next()?.hooks, made.contains_key(name)) {
            made.extend((hooks.restate)(name, tables).into_iter().map(|own| (own.name.clone(), Arc::new(own))));
        }
        made.get(name).cloned()
    }

    pub fn insert(&mut self, resource: Arc<Resource>) {
        self.restated = Restated::default();
        self.by_type[resource.r#type as usize].insert(resource);
    }

    pub fn remove(&mut self, r#type: Type, name: &str) {
        self.restated = Restated::default();
        self.by_type[r#type as usize].remove(name);
    }
}

/// Resources of one type, by name.
#[derive(Clone, Default, PartialEq)]
pub struct Collection {
    version: Version,
    by_name: OrdMap<Arc<str>, Arc<Resource>>,
    names: OrdSet<Arc<str>>,
}

impl Collection {
    /// A digest of all its resources, whatever order they were added in.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The keys as a set of their own, which subscriptions can share without keeping old resources alive.
    pub fn names(&self) -> &OrdSet<Arc<str>> {
        &self.names
    }

    /// What a proxy that holds these would see change, in the order of the names.
    pub fn changes_to<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Difference<'a>> {
        self.diff(other).filter_map(|item| match item {
            DiffItem::Add(name, new) => Some(Difference { name, old: None, new: Some(new) }),
            DiffItem::Remove(name, old) => Some(Difference { name, old: Some(old), new: None }),
            DiffItem::Update { old: (name, old), new: (_, new) } => {
                (old.version != new.version).then_some(Difference { name, old: Some(old), new: Some(new) })
            }
        })
    }

    pub fn insert(&mut self, resource: Arc<Resource>) {
        let (name, added) = (resource.name.clone(), resource.version);
        let replaced = self.by_name.insert(name.clone(), resource);
        if replaced.is_none() {
            self.names.insert(name);
        }
        self.version = self.version ^ added ^ replaced.map(|old| old.version).unwrap_or_default();
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(old) = self.by_name.remove(name) {
            self.names.remove(name);
            self.version = self.version ^ old.version;
        }
    }
}

/// A name whose resource differs between two collections. At least one side has it.
pub struct Difference<'a> {
    pub name: &'a Arc<str>,
    pub old: Option<&'a Arc<Resource>>,
    pub new: Option<&'a Arc<Resource>>,
}

impl Deref for Collection {
    type Target = OrdMap<Arc<str>, Arc<Resource>>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}
