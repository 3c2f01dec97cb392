//! A Gateway's addresses, and whether it is programmed, as its Service and Deployment tell.

use std::net::IpAddr;

use super::{
    Gateway, State,
    owned::{Detail, Part, unready},
};
use crate::api::{Name, ProxyState, StatusAddress, Unready, Workload};

pub fn of(state: &State, name: &Name) -> Option<ProxyState> {
    let Gateway { workload, unmanaged, failure, .. } = state.gateways.get(name)?;
    let (addresses, unready) = match unmanaged {
        Some(unmanaged) => own_proxies(state, workload, &unmanaged.service_name),
        None => managed(state, workload),
    };
    Some(ProxyState { addresses, unready: failure.clone().or(unready) })
}

fn managed(state: &State, workload: &Workload) -> (Vec<StatusAddress>, Option<Unready>) {
    let detail = |part| state.part(workload, part).map(|owned| &owned.detail);
    let (addresses, exposed, balanced) = match detail(Part::Service) {
        Some(Detail::Service { addresses, ports, balanced }) => {
            (addresses.clone(), ports.is_superset(&workload.ports), *balanced)
        }
        _ => (Vec::new(), false, false),
    };
    let unready = if workload.addresses.len() > 1 {
        unready("AddressNotUsable", "a Service can ask for one address only; keep one in spec.addresses")
    } else if workload.ports.is_empty() {
        unready("Pending", "no listener is valid")
    } else if !exposed {
        unready("Pending", "waiting for the proxies' Service")
    } else if addresses.is_empty() {
        let message = "the proxies' Service has no address yet; without a load balancer, choose another Service type";
        unready("AddressNotAssigned", message)
    } else if let Some(address) = missing(workload, &addresses) {
        // Any other Service is about to be made anew.
        unready(if balanced { "AddressNotUsable" } else { "Pending" }, format!("the Service was not given {address}"))
    } else if let Some(Detail::Pods { unready, .. }) = detail(Part::running(workload)) {
        unready.clone()
    } else {
        unready("Pending", format!("waiting for the proxies' {:?}", Part::running(workload)))
    };
    (addresses, unready)
}

fn own_proxies(state: &State, workload: &Workload, service: &str) -> (Vec<StatusAddress>, Option<Unready>) {
    let Some(addresses) = state.services.get(&workload.gateway.refer(None, service)) else {
        return (Vec::new(), unready("AddressNotAssigned", format!("the Service {service} does not exist")));
    };
    let unready = if addresses.is_empty() {
        unready("AddressNotAssigned", format!("the Service {service} has no address"))
    } else {
        let lacks = |address| unready("AddressNotUsable", format!("the Service {service} does not have {address}"));
        missing(workload, addresses).and_then(lacks)
    };
    (addresses.clone(), unready)
}

/// An address that the Gateway asks for and does not have.
pub fn missing(workload: &Workload, addresses: &[StatusAddress]) -> Option<IpAddr> {
    workload.addresses.iter().copied().find(|wanted| !addresses.iter().any(|has| has.value.parse() == Ok(*wanted)))
}
