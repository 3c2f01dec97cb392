//! The proxies that a Gateway needs in a cluster, and what became of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use super::{Name, StatusAddress, parameters::GatewayParameters};

/// Exists for every Gateway of ours.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub gateway: Name,
    pub uid: String,
    /// False while the Gateway's parameters or addresses are invalid. Proxies that already run must then stay as they
    /// are, and keep their access.
    pub valid: bool,
    /// Empty if no listener is valid.
    pub ports: BTreeSet<Port>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The addresses asked for by value.
    pub addresses: Vec<IpAddr>,
    pub parameters: GatewayParameters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port {
    pub number: u16,
    pub transport: Transport,
}

impl Port {
    pub fn tcp(number: u16) -> Self {
        Self { number, transport: Transport::Tcp }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProxyState {
    pub addresses: Vec<StatusAddress>,
    pub unready: Option<Unready>,
}

/// Why a Gateway is not programmed.
#[derive(Clone, Debug, PartialEq)]
pub struct Unready {
    /// `Pending`, `NoResources`, `AddressNotAssigned` or `AddressNotUsable`.
    pub reason: &'static str,
    pub message: String,
}
