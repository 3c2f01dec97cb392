//! `chancery serve --kubernetes`: its flags, and the wiring of a cluster to the engine and the xDS server.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use futures::FutureExt;
use tokio::task::JoinHandle;

use crate::{
    ads,
    api::{self, distinct},
    bootstrap::{self, Address, Bootstrap, Token},
    cluster::{self, CONFIG_FOLDER, Cluster, Credentials, ProxyOptions, RESERVED_PORTS, TOKEN_FOLDER},
    engine::Engine,
    translate::{ControllerSettings, Tenants},
};

#[derive(clap::Args)]
#[command(next_help_heading = "With --kubernetes")]
pub struct Kubernetes {
    /// The namespace of Chancery's Service, Lease and certificate authority
    #[arg(long, env = "CHANCERY_NAMESPACE", value_name = "NAME", default_value = "chancery-system")]
    namespace: String,
    /// The Service in front of Chancery; the Lease has its name, and the authority's Secret that name and `-ca`
    #[arg(long, env = "CHANCERY_SERVICE_NAME", value_name = "NAME", default_value = "chancery")]
    service_name: String,
    /// Where proxies reach Chancery [default: SERVICE-NAME.NAMESPACE.svc:18000]
    #[arg(long, env = "CHANCERY_ADVERTISE_ADDRESS", value_name = "HOST:PORT")]
    advertise_address: Option<Address>,
    /// This replica's name in the Lease, which no other may share [default: a random one]
    #[arg(long, env = "CHANCERY_POD_NAME", value_name = "NAME")]
    pod_name: Option<String>,
    /// This replica's addresses, which tell whether the cluster has IPv6
    #[arg(long, env = "CHANCERY_POD_IPS", value_name = "IPS", value_delimiter = ',')]
    pod_ips: Vec<IpAddr>,
    /// The namespaces to watch [default: all]
    #[arg(long, env = "CHANCERY_WATCH_NAMESPACES", value_name = "NAMES", value_delimiter = ',')]
    watch_namespaces: Vec<String>,
    /// The Envoy image, unless a class's GatewayParameters name another
    #[arg(long, env = "CHANCERY_PROXY_IMAGE", value_name = "IMAGE", default_value = PROXY_IMAGE)]
    proxy_image: String,
    /// The type of the proxies' Services, unless GatewayParameters name another
    #[arg(long, env = "CHANCERY_PROXY_SERVICE_TYPE", value_name = "TYPE", default_value = "LoadBalancer")]
    #[arg(value_parser = ["LoadBalancer", "NodePort", "ClusterIP"])]
    proxy_service_type: String,
    /// Let routes use Backends, and so reach any address that the proxies can
    #[arg(long, env = "CHANCERY_ALLOW_BACKENDS", value_parser = BoolishValueParser::new())]
    allow_backends: bool,
    /// Let routes use ExternalName Services, and so reach any host that the proxies can
    #[arg(long, env = "CHANCERY_ALLOW_EXTERNAL_NAMES", value_parser = BoolishValueParser::new())]
    allow_external_names: bool,
    /// The namespaces whose ExtensionPolicies may run scripts and raw filters, or *; those can do all that a proxy can
    #[arg(long, env = "CHANCERY_ALLOW_EXTENSIONS", value_name = "NAMESPACES", value_delimiter = ',')]
    allow_extensions: Vec<String>,
    /// The hosts that issuers of tokens may have, such as *.example.com [default: any]
    #[arg(long, env = "CHANCERY_ALLOW_JWKS_HOSTS", value_name = "HOSTS", value_delimiter = ',')]
    allow_jwks_hosts: Vec<String>,
    /// How long an xDS stream lasts at most, before its proxy picks a replica and proves itself anew
    #[arg(long, env = "CHANCERY_MAX_STREAM_AGE", value_name = "DURATION", default_value = "30m", value_parser = period)]
    max_stream_age: Duration,
    /// How long the xDS certificate is valid; it is renewed after a third of that
    #[arg(long, env = "CHANCERY_CERTIFICATE_LIFETIME", value_name = "DURATION", default_value = "24h")]
    #[arg(value_parser = period)]
    certificate_lifetime: Duration,
}

const PROXY_IMAGE: &str = "docker.io/envoyproxy/envoy:distroless-v1.40.2";
const TOKEN_SECRET_FILE: &str = "token-secret.yaml";

/// A cluster that is being served.
pub struct Running {
    cluster: Arc<Cluster>,
    task: JoinHandle<()>,
}

impl Kubernetes {
    /// Does not wait for the API server: until that has answered, this replica is alive but not ready.
    pub async fn start(&self, settings: ControllerSettings) -> Result<(Engine, ads::Options, Running)> {
        let cluster = Cluster::new(self.options(&settings)).await?;
        let tenants = Tenants {
            allow_backends: self.allow_backends,
            allow_external_names: self.allow_external_names,
            extension_namespaces: listed(&self.allow_extensions),
            jwks_hosts: listed(&self.allow_jwks_hosts),
        };
        let is_ipv6_only = matches!(self.pod_ips[..], [IpAddr::V6(_)]);
        let settings = ControllerSettings {
            is_ipv6_only,
            reserved_ports: RESERVED_PORTS.into(),
            tenants: Some(tenants),
            ..settings
        };
        let engine = Engine::start(settings, cluster.source())?;
        // No proxy trusts this one, so none gets further than the handshake before the real authority is read.
        let stand_in = Credentials::authority()?;
        let tls = ads::Tls::new(stand_in.certificate.as_bytes(), stand_in.key.as_bytes())?;
        let task = tokio::spawn({
            let (cluster, engine, tls) = (cluster.clone(), engine.clone(), tls.clone());
            async move { cluster.run(&engine, |new| tls.replace(new.certificate.as_bytes(), new.key.as_bytes())).await }
        });
        let tokens = token_check(cluster.clone(), engine.clone());
        let options = ads::Options {
            tls: Some(tls),
            users: None,
            tokens: Some(tokens),
            max_stream_age: Some(self.max_stream_age),
            observer: None,
        };
        Ok((engine, options, Running { cluster, task }))
    }

    /// `::` takes IPv4 too.
    pub fn usual_bind_address(&self) -> Option<IpAddr> {
        self.pod_ips.iter().any(IpAddr::is_ipv6).then_some(Ipv6Addr::UNSPECIFIED.into())
    }

    fn options(&self, settings: &ControllerSettings) -> cluster::Options {
        let Self { namespace, service_name, .. } = self;
        let service = || Address { host: format!("{service_name}.{namespace}.svc"), port: 18000 };
        let server = self.advertise_address.clone().unwrap_or_else(service);
        let token_secret = bootstrap::token_secret(&format!("{TOKEN_FOLDER}/token"));
        let drain = include_str!("../../envoy-bootstrap/drain.yaml");
        cluster::Options {
            controller_name: settings.controller_name.clone(),
            namespace: namespace.clone(),
            service_name: service_name.clone(),
            identity: self.pod_name.clone().unwrap_or_else(|| format!("chancery-{:016x}", fastrand::u64(..))),
            watched_namespaces: listed(&self.watch_namespaces),
            host: server.host.clone(),
            certificate_lifetime: self.certificate_lifetime,
            proxies: ProxyOptions {
                image: self.proxy_image.clone(),
                service_type: self.proxy_service_type.clone(),
                takes_both_families: settings.bind_address == Ipv6Addr::UNSPECIFIED,
                address: format!("{}:{}", server.host, server.port),
                bootstrap: pod_bootstrap(server).for_pod(settings.bind_address),
                files: [(TOKEN_SECRET_FILE, format!("{token_secret:#}\n")), ("drain.yaml", drain.into())].into(),
            },
        }
    }
}

impl Running {
    pub async fn failed(&mut self) {
        (&mut self.task).await.ok();
    }

    pub async fn stop(self, engine: &Engine) {
        self.task.abort();
        self.task.await.ok();
        self.cluster.resign(engine).await;
    }
}

fn token_check(cluster: Arc<Cluster>, engine: Engine) -> ads::TokenCheck {
    Arc::new(move |token, gateway| {
        let (cluster, engine) = (cluster.clone(), engine.clone());
        async move {
            let Some(account) = cluster.admit(&engine, &token, &gateway).await? else { return Ok(None) };
            Ok(Some(ads::Admitted { zone: cluster.zone_of(&account).await }))
        }
        .boxed()
    })
}

fn pod_bootstrap(server: Address) -> Bootstrap {
    Bootstrap {
        gateway: String::new(),
        node_id: "envoy".into(),
        server,
        admin_port: 0,
        sotw: false,
        tls: Some(bootstrap::Tls { ca: format!("{CONFIG_FOLDER}/ca.crt"), identity: None }),
        token: Some(Token::Secret(format!("{CONFIG_FOLDER}/{TOKEN_SECRET_FILE}"))),
    }
}

/// Reads a list as people type it: `a, b,` is `a,b`.
fn listed(names: &[String]) -> Vec<String> {
    distinct(names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(Into::into).collect()).into()
}

fn period(text: &str) -> Result<Duration, String> {
    let duration = api::Duration::try_from(text.to_owned())?.into();
    let is_sensible = (Duration::from_secs(1)..=Duration::from_hours(87_600)).contains(&duration);
    is_sensible.then_some(duration).ok_or_else(|| "expected between 1s and 87600h".into())
}
