//! Chancery as a process beside an API server that is the test's alone, for what needs no node.
//!
//! It runs under the chart's RBAC, and reaches the server through a relay that records its requests and injects faults.

mod api;
mod relay;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use e2e::manifest::{GATEWAY, document, object};
use e2e::{Chancery, Envoy, EnvoyBuilder, Output, Serve, Site, eventually};
use serde_json::{Value, json};
use tokio::sync::SemaphorePermit;

pub use self::api::{ApiServer, tool};
pub use self::relay::{Call, Fault, Relay};
use crate::harness::{SYSTEM, half_the_machine, repository};

pub const CONTROLLER: &str = "chancery.dev/gateway-controller";

/// How long a test watches for something that must not happen.
const VIGIL: Duration = Duration::from_secs(1);

pub struct Standalone {
    pub api: ApiServer,
    pub relay: Relay,
    pub site: Site,
    token: String,
    _turn: SemaphorePermit<'static>,
}

impl Standalone {
    /// With our CRDs, the standard ones of Gateway API v1.7 and the GatewayClass `chancery`.
    pub async fn new() -> Self {
        let this = Self::bare(&[]).await;
        this.install_crds("v1.7.0", "standard").await;
        this
    }

    /// Without any CRD. `chart_flags` shape the RBAC.
    pub async fn bare(chart_flags: &[&str]) -> Self {
        let _turn = half_the_machine().await;
        let site = Site::new();
        let api = ApiServer::start(&site).await;
        let mut helm = tokio::process::Command::new(tool("helm"));
        helm.args(["template", "chancery", "--namespace", SYSTEM, "--show-only", "templates/rbac.yaml"]);
        let rbac = Output::of(helm.args(chart_flags).arg(repository("deploy/helm/chancery"))).await.success();
        api.apply([namespace(SYSTEM), rbac]).await;
        let token = api.token(SYSTEM, "chancery", &[]).await;
        Self { relay: Relay::start(&site, &api).await, api, site, token, _turn }
    }

    /// Installs a release of Gateway API, or upgrades to it, along with our CRDs and the GatewayClass.
    pub async fn install_crds(&self, release: &str, channel: &str) {
        let folder = repository(&format!(".tools/gateway-api/{release}/config/crd/{channel}"));
        let files = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
        let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
        let mut manifests: Vec<_> = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
        manifests.push(e2e::run(&["crds"]).await.success());
        self.api.define(manifests).await;
        self.api.apply([object("GatewayClass", "chancery", &format!("controllerName: {CONTROLLER}"))]).await;
    }

    /// A replica that is not started yet.
    pub fn chancery(&self) -> Serve {
        self.replica("first", &self.relay)
    }

    pub fn replica(&self, name: &str, relay: &Relay) -> Serve {
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", relay.address)}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
        });
        let kubeconfig = self.site.write(&format!("{name}.kubeconfig"), kubeconfig.to_string());
        let advertised = self.site.address(18000).to_string();
        let flags = ["--pod-name", name, "--advertise-address", &advertised, "--proxy-service-type", "ClusterIP"];
        self.site.chancery().kubernetes(kubeconfig).flags(&flags).flags(&["--log-level", "debug"])
    }

    pub async fn envoy(&self, chancery: &Chancery) -> Envoy {
        self.proxy(chancery.xds).await.start().await
    }

    /// An Envoy that is not started yet, with the credentials that a pod of the Gateway `web` would have.
    pub async fn proxy(&self, xds: SocketAddr) -> EnvoyBuilder {
        let files = self.api.until("ConfigMap", "web-chancery", |map| map["data"]["ca.crt"].is_string()).await;
        let ca = self.site.write("xds-ca.crt", files["data"]["ca.crt"].as_str().unwrap());
        let token = self.site.write("token", self.api.token("default", "web-chancery", &[CONTROLLER]).await);
        let flags = ["--tls-ca", ca.to_str().unwrap(), "--token-file", token.to_str().unwrap()];
        EnvoyBuilder::new(&self.site, xds, GATEWAY).bootstrap_flags(&flags)
    }

    /// Waits until Chancery has stopped writing anything but its Lease.
    pub async fn settle(&self) {
        eventually("the writes stop", async || {
            let before = self.relay.writes().len();
            vigil().await;
            let writes = self.relay.writes();
            ensure!(writes.len() == before, "they go on: {:?}", writes.last().context("no write")?);
            Ok(())
        })
        .await
    }
}

pub fn namespace(name: &str) -> String {
    document("Namespace", name, json!({}))
}

/// The version and size of all that is served.
pub async fn served(chancery: &Chancery) -> Value {
    chancery.get("/debug/snapshots").await["gateways"].take()
}

/// Gives what must not happen the time to.
pub async fn vigil() {
    tokio::time::sleep(VIGIL).await;
}

/// An EndpointSlice may not hold a loopback address, so backends listen on that of the test cluster's node.
pub const NODE: std::net::Ipv4Addr = std::net::Ipv4Addr::new(10, 244, 0, 1);
