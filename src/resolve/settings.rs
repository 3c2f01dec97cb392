//! What the operator decides for every Gateway.

use std::{net::IpAddr, sync::Arc};

use crate::{api::Name, model::Tenants};

#[derive(Clone)]
pub struct ControllerSettings {
    pub controller_name: Arc<str>,
    /// Where the proxies listen.
    pub bind_address: IpAddr,
    /// Whether the proxies have no IPv4.
    pub is_ipv6_only: bool,
    /// TCP ports that the proxies use for themselves, and so no listener can have.
    pub reserved_ports: Vec<u16>,
    /// Present in a cluster, where those who write objects are not trusted to aim a proxy anywhere.
    pub tenants: Option<Tenants>,
    pub rate_limit_service: Option<(Arc<str>, u16)>,
    /// IngressClasses of ingress-nginx to serve too, each with its Gateway.
    pub adopted_classes: Vec<(Arc<str>, Name)>,
    /// Whether anyone fetches remote documents. If not, a stand-in takes the place of each.
    pub fetches: bool,
}
