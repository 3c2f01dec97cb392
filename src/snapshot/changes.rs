//! What differs between two snapshots, by name.

use std::{collections::BTreeSet, sync::Arc};

use imbl::ordmap::DiffItem::{self, Add, Remove, Update};
use serde::Serialize;

use super::{Difference, Resources, Snapshot, Type};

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
        let (none, mut changes) = (Arc::new(Resources::default()), Vec::new());
        for gateway in gateways {
            let [old, new] = [self, new].map(|snapshot| snapshot.gateway(gateway).unwrap_or(&none));
            for r#type in Type::ALL {
                changes.extend(old.collection(r#type).changes_to(new.collection(r#type)).map(|difference| {
                    let change = match difference {
                        Difference { old: None, .. } => "added",
                        Difference { new: None, .. } => "removed",
                        _ => "changed",
                    };
                    ResourceChange { gateway: gateway.clone(), r#type, name: difference.name.clone(), change }
                }));
            }
        }
        changes
    }
}

fn gateway_of<'a, V>(item: DiffItem<'a, 'a, Arc<str>, V>) -> &'a Arc<str> {
    let (Add(gateway, _) | Remove(gateway, _) | Update { new: (gateway, _), .. }) = item;
    gateway
}
