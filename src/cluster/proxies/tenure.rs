//! Which Gateways have moved to another controller, so that we must remove their objects.
//!
//! A Service does not get its address back, so absence is never enough: a class may be missing for a reinstallation, and
//! a Gateway because its watch lags. The objects of a deleted Gateway are the garbage collector's.

use std::collections::{HashMap, HashSet};

use crate::api::{Key, Kind, Name, Object};

#[derive(Default)]
pub struct Tenure {
    /// The class of every Gateway, ours or not.
    gateways: HashMap<Name, String>,
    foreign_classes: HashSet<String>,
}

impl Tenure {
    /// Takes a Gateway or a GatewayClass; `None` if it is gone.
    pub fn see(&mut self, key: &Key, object: Option<&Object>, controller_name: &str) {
        match object {
            Some(Object::Gateway(gateway)) => {
                self.gateways.insert(key.name.clone(), gateway.spec.gateway_class_name.clone());
            }
            Some(Object::GatewayClass(class)) if class.spec.controller_name != controller_name => {
                self.foreign_classes.insert(key.name.name.to_string());
            }
            _ if key.kind == Kind::Gateway => drop(self.gateways.remove(&key.name)),
            _ => drop(self.foreign_classes.remove(&*key.name.name)),
        }
    }

    pub fn has_ended(&self, gateway: &Name) -> bool {
        self.gateways.get(gateway).is_some_and(|class| self.foreign_classes.contains(class))
    }
}
