//! How a Gateway's proxies are to be deployed: its parameters and its addresses.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use super::{
    Resolver,
    gateway::{Gateway, class_key},
    reference::not_found,
};
use crate::api::{
    Key, Kind, Manifest, Port, Problem, Transport, Workload,
    gateway::{self, Address, GatewayClass},
    parameters::GatewayParameters,
    reference::ObjectRef,
};

pub fn workload(db: &Resolver, key: &Key, gateway: &Gateway) -> Option<Arc<Workload>> {
    let manifest = db.get::<gateway::Gateway>(key)?;
    let deployment = deployment(db, &manifest);
    let valid = deployment.is_ok();
    let (addresses, parameters) = deployment.unwrap_or_default();
    let ports = gateway.listening().map(|listener| listener.port);
    let ports: BTreeSet<Port> = ports.chain(db.leftover_ports.keys(&key.name)).collect();
    let served = |port: &Port| db.listeners.get(&(key.name.clone(), *port));
    let has_quic = |port: &&Port| served(port).is_some_and(|own| own.listener.quic_chains().next().is_some());
    Some(Arc::new(Workload {
        gateway: key.name.clone(),
        uid: manifest.uid.to_string(),
        valid,
        ports: ports
            .iter()
            .copied()
            .chain(ports.iter().filter(has_quic).map(|port| Port { transport: Transport::Udp, ..*port }))
            .collect(),
        labels: manifest.spec.infrastructure.labels.clone(),
        annotations: manifest.spec.infrastructure.annotations.clone(),
        addresses,
        parameters,
    }))
}

/// An error keeps the Gateway from being accepted. Proxies that already run are served all the same.
pub fn deployment(
    db: &Resolver,
    gateway: &Manifest<gateway::Gateway>,
) -> Result<(Vec<IpAddr>, GatewayParameters), Problem> {
    let spec = &gateway.spec;
    if let Some(why) = &gateway.unreadable {
        return Err(Problem::unreadable(why).because("Invalid"));
    }
    if spec.default_scope.as_deref().is_some_and(|scope| scope != "None") {
        return Err(Problem::unimplemented("/spec/defaultScope", "default Gateways").because("Invalid"));
    }
    let addresses = spec.addresses.iter().enumerate().filter_map(|(index, own)| address(index, own).transpose());
    let addresses = addresses.collect::<Result<_, _>>()?;

    let class = db.get::<GatewayClass>(&class_key(spec));
    if class.is_none() && db.in_cluster() {
        return Err(not_found(&class_key(spec), "/spec/gatewayClassName").because("Invalid"));
    }
    let inherited = class.map(|class| class_parameters(db, &class)).transpose();
    let inherited = inherited.map_err(|problem| Problem {
        pointer: "/spec/gatewayClassName".into(),
        message: format!("the parameters of the GatewayClass are invalid: {}", problem.message).into(),
        ..problem
    })?;
    let at = "/spec/infrastructure/parametersRef";
    let own = parameters(db, &gateway.key, spec.infrastructure.parameters_ref.as_ref(), at)?;
    if let Some(field) = own.privileged_field() {
        let message = format!("only the parameters of a GatewayClass may set {}", field[1..].replace('/', "."));
        return Err(Problem::new("InvalidParameters", at, message, "remove it from the Gateway's GatewayParameters"));
    }
    Ok((addresses, own.or(inherited.unwrap_or_default())))
}

pub fn class_parameters(db: &Resolver, class: &Manifest<GatewayClass>) -> Result<GatewayParameters, Problem> {
    match &class.unreadable {
        Some(why) => Err(Problem::unreadable(why).because("InvalidParameters")),
        None => parameters(db, &class.key, class.spec.parameters_ref.as_ref(), "/spec/parametersRef"),
    }
}

fn parameters(
    db: &Resolver,
    from: &Key,
    reference: Option<&ObjectRef>,
    at: &str,
) -> Result<GatewayParameters, Problem> {
    let Some(reference) = reference else { return Ok(GatewayParameters::default()) };
    let key = reference.key(&from.name, Kind::ConfigMap);
    let Some(key) = key.filter(|key| key.kind == Kind::GatewayParameters && !key.name.namespace.is_empty()) else {
        let remedy = "name the kind GatewayParameters of the group chancery.dev; a GatewayClass adds its namespace";
        return Err(Problem::new("InvalidParameters", at, "this names no GatewayParameters", remedy));
    };
    let found = db.get::<GatewayParameters>(&key).ok_or_else(|| not_found(&key, at).because("InvalidParameters"))?;
    match &found.unreadable {
        None => Ok(found.spec.clone()),
        // The kind has no status of its own to say this in.
        Some(why) => Err(Problem::new("InvalidParameters", at, format!("{key} cannot be read: {why}"), "correct it")),
    }
}

/// None if any address will do.
fn address(index: usize, address: &Address) -> Result<Option<IpAddr>, Problem> {
    let refuse = |message: String, remedy| {
        Problem::new("UnsupportedAddress", &format!("/spec/addresses/{index}"), message, remedy)
    };
    if let Some(other) = address.r#type.as_deref().filter(|r#type| *r#type != "IPAddress") {
        return Err(refuse(format!("the address type {other} is not supported"), "use IPAddress"));
    }
    if address.routability.as_deref().is_some_and(|routability| !routability.is_empty()) {
        return Err(refuse("Chancery does not implement routability".into(), "remove it"));
    }
    let value = address.value.as_deref().filter(|value| !value.is_empty());
    let parse = |value: &str| value.parse().map_err(|_| refuse(format!("{value:?} is no IP address"), "correct it"));
    value.map(parse).transpose()
}
