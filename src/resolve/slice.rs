//! Which addresses of an EndpointSlice a proxy may use, whatever the slice's `addressType` says that they are.

use std::net::IpAddr;

use super::Resolver;
use crate::api::{
    Kind, Manifest, Problem,
    core::{Endpoint, EndpointSlice},
};

/// Kubernetes gives no meaning to an endpoint's further addresses.
pub fn address(db: &Resolver, endpoint: &Endpoint) -> Result<Option<IpAddr>, Problem> {
    let Some(text) = endpoint.addresses.first() else { return Ok(None) };
    let Ok(address) = text.parse() else {
        let message = format!("{text:?} is no IP address, and so gets no traffic");
        return Err(Problem::invalid("", message, "use an ExternalName Service or a Backend for a DNS name"));
    };
    crate::api::text::host(text, db.in_cluster(), "").and(Ok(Some(address)))
}

/// Its first unusable address. In a cluster, a slice that none of our Gateways uses is not ours to judge.
pub fn problem(db: &Resolver, slice: &Manifest<EndpointSlice>) -> Option<Problem> {
    let mut endpoints = slice.spec.endpoints.iter().flatten().enumerate();
    let (index, problem) = endpoints.find_map(|(index, endpoint)| Some((index, address(db, endpoint).err()?)))?;
    let service = Kind::Service.key(&slice.name().refer(None, slice.spec.metadata.labels.service.as_deref()?));
    let is_ours = !db.in_cluster() || db.users.len(&service) > 0;
    is_ours.then(|| Problem { pointer: format!("/endpoints/{index}/addresses/0").into(), ..problem })
}
