//! What differs between two snapshots, by name.

use std::{collections::BTreeSet, sync::Arc};

use imbl::ordmap::DiffItem::{self, Add, Remove, Update};
use serde::Serialize;

use super::{Difference, Resources, Snapshot, Type};
use crate::api::Name;

#[derive(Clone, Serialize)]
pub struct ResourceChange {
    pub gateway: Arc<str>,
    pub r#type: Type,
    pub name: Arc<str>,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
}

impl Snapshot {
    /// By Gateway, type and name.
    pub fn changes_to(&self, new: &Self) -> Vec<ResourceChange> {
        let gateways: BTreeSet<_> = self.gateways.diff(&new.gateways).map(gateway_of).collect();
        let none = Arc::new(Resources::default());
        let changes = |gateway: &Arc<str>| {
            let [old, new] = [self, new].map(|snapshot| snapshot.gateway(gateway).unwrap_or(&none));
            old.changes_to(new, gateway)
        };
        gateways.into_iter().flat_map(changes).collect()
    }

    pub fn gateways_unlike(&self, new: &Self) -> Vec<Name> {
        self.gateways.diff(&new.gateways).map(|item| Name::parse(gateway_of(item))).collect()
    }
}

impl Resources {
    pub fn changes_to(&self, new: &Self, gateway: &Arc<str>) -> Vec<ResourceChange> {
        let of_type = |r#type| {
            self.collection(r#type).changes_to(new.collection(r#type)).map(move |difference| {
                let change = match difference {
                    Difference { old: None, .. } => "added",
                    Difference { new: None, .. } => "removed",
                    _ => "changed",
                };
                ResourceChange { gateway: gateway.clone(), r#type, name: difference.name.clone(), change }
            })
        };
        Type::ALL.into_iter().flat_map(of_type).collect()
    }
}

fn gateway_of<'a, V>(item: DiffItem<'a, 'a, Arc<str>, V>) -> &'a Arc<str> {
    let (Add(gateway, _) | Remove(gateway, _) | Update { new: (gateway, _), .. }) = item;
    gateway
}
