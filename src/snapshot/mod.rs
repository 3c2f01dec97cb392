//! Encoded, content-versioned xDS resources for each Gateway.
//!
//! A snapshot is immutable once published and shares all that did not change with the one before, so cloning one
//! is free and comparing two costs what differs.

mod resource;

use std::sync::Arc;

use imbl::OrdMap;
pub use resource::{Frame, Need, Part, Resource, Type, Version};

/// What every Gateway's proxies should hold at one instant.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    gateways: OrdMap<Arc<str>, Arc<Resources>>,
}

impl Snapshot {
    /// The resources of the Gateway `namespace/name`.
    pub fn gateway(&self, gateway: &str) -> Option<&Arc<Resources>> {
        self.gateways.get(gateway)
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

/// One Gateway's resources.
#[derive(Clone, Default, PartialEq)]
pub struct Resources {
    by_type: [OrdMap<Arc<str>, Arc<Resource>>; Type::ALL.len()],
    versions: [Version; Type::ALL.len()],
}

impl Resources {
    pub fn of(&self, r#type: Type) -> &OrdMap<Arc<str>, Arc<Resource>> {
        &self.by_type[r#type as usize]
    }

    /// A digest of all resources of one type, whatever order they were added in.
    pub fn version_of(&self, r#type: Type) -> Version {
        self.versions[r#type as usize]
    }

    pub fn version(&self) -> Version {
        self.versions.iter().fold(Version::default(), |all, &one| all ^ one)
    }

    pub fn insert(&mut self, resource: Arc<Resource>) {
        let index = resource.r#type as usize;
        let added = resource.version;
        let replaced = self.by_type[index].insert(resource.name.clone(), resource);
        self.versions[index] = self.versions[index] ^ added ^ replaced.map(|old| old.version).unwrap_or_default();
    }

    pub fn remove(&mut self, r#type: Type, name: &str) {
        let index = r#type as usize;
        if let Some(old) = self.by_type[index].remove(name) {
            self.versions[index] = self.versions[index] ^ old.version;
        }
    }
}
