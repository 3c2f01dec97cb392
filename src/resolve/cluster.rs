//! The cluster for an upstream. It reads no EndpointSlice, unless it mixes Services with DNS names.

use std::sync::Arc;

use super::{
    Resolver,
    backend::{external_name, port_name},
    endpoints::{self, as_host, assignment},
    policy,
};
use crate::{
    api::{Kind, Name, core::Service},
    feature,
    model::{ClientTls, Cluster, Discovery, Fetch, Protocol, Purpose, Remote, Secret, Settings, Upstream},
};

pub fn cluster(db: &Resolver, gateway: &Name, upstream: &Upstream) -> Cluster {
    let mut cluster = on_any_gateway(db, upstream);
    if let Upstream::Backend { .. } = upstream {
        for tls in cluster.tls.iter_mut().chain(cluster.failover_tls.iter_mut().flatten()) {
            tls.certificate = tls.certificate.take().or_else(|| client_certificate(db, gateway));
        }
    }
    cluster
}

/// The same backend, for the calls of external authorisation.
pub fn for_authorization(db: &Resolver, upstream: Upstream, is_forward: bool) -> Upstream {
    let settings = feature::cluster(&on_any_gateway(db, &upstream)).version.to_string().into();
    upstream.with_purpose(Purpose::Authorization { settings, is_forward })
}

/// How to get a document for all who want it. A backend is shown the client certificate of one of their Gateways.
pub fn fetch(db: &Resolver, wanted: &[(Remote, Option<Name>)]) -> Option<Fetch> {
    let remote = wanted.iter().map(|(remote, _)| remote).min_by_key(|remote| remote.refresh)?.clone();
    let Cluster { protocol, discovery, mut tls, .. } = on_any_gateway(db, &remote.upstream);
    if let (Upstream::Backend { .. }, Some(tls)) = (&remote.upstream, &mut tls) {
        let of_a_gateway = || wanted.iter().find_map(|(_, gateway)| client_certificate(db, gateway.as_ref()?));
        tls.certificate = tls.certificate.take().or_else(of_a_gateway);
    }
    let hosts = match discovery {
        Discovery::Dns(groups) => groups.into_iter().flat_map(|group| group.endpoints).collect(),
        Discovery::Assigned => {
            let groups = assignment(db, &remote.upstream)?.groups;
            groups.into_iter().flat_map(|group| group.endpoints).map(as_host).collect()
        }
    };
    Some(Fetch { remote, hosts, protocol, tls, may_be_local: !db.in_cluster() })
}

pub fn client_certificate(db: &Resolver, gateway: &Name) -> Option<Arc<Secret>> {
    db.secured.get(&Kind::Gateway.key(gateway))?.client_certificate()
}

fn on_any_gateway(db: &Resolver, upstream: &Upstream) -> Cluster {
    let mut cluster = Cluster {
        name: upstream.name(),
        protocol: Protocol::Udp,
        discovery: endpoints::discovery(db, upstream),
        prefers_ipv6: db.settings.is_ipv6_only,
        tls: None,
        failover_tls: Vec::new(),
        settings: Settings::default(),
        purpose: Purpose::General,
        authority: String::new(),
        origins: endpoints::origins(upstream),
    };
    match upstream {
        Upstream::Udp { .. } => {}
        Upstream::Remote { host, protocol, tls, .. } => {
            cluster.protocol = *protocol;
            cluster.authority = host.to_string();
            let hostname = host.to_string();
            cluster.tls = tls.clone().map(|authorities| ClientTls {
                hostname,
                names: Vec::new(),
                authorities,
                certificate: None,
            });
        }
        Upstream::Backend { backend, protocol, tls, purpose } => {
            let (key, port_name) = (&backend.key, port_name(db, backend));
            let service = db.get::<Service>(key);
            let spec = service.as_ref().map(|service| &service.spec);
            let port_name = port_name.as_deref();
            cluster.failover_tls = endpoints::failovers(db, upstream).into_iter().map(|(_, tls)| tls).collect();
            cluster.protocol = *protocol;
            cluster.settings = policy::backend_settings(db, key, port_name, &mut cluster.origins);
            cluster.purpose = purpose.clone();
            if let Some((policy, Some(tls))) = tls.then(|| policy::backend_tls(db, key, port_name)).flatten() {
                cluster.tls = Some(tls);
                cluster.origins.push(policy.clone());
            }
            let known_as = cluster
                .tls
                .as_ref()
                .map(|tls| tls.hostname.as_str())
                .filter(|name| !name.is_empty())
                .or(spec.and_then(external_name));
            cluster.authority =
                known_as.map_or_else(|| format!("{}.{}", key.name.name, key.name.namespace), str::to_owned);
        }
    }
    cluster
}
