//! How a proxy and Chancery know each other.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::ensure;
use e2e::manifest::*;
use e2e::{Chancery, eventually};
use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use envoy_types::pb::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use crate::app::text;
use crate::standalone::{CONTROLLER, Fault, Standalone, namespace};

const NAME: &str = "web-chancery";
const LISTENERS: &str = "type.googleapis.com/envoy.config.listener.v3.Listener";

#[tokio::test]
async fn only_a_gateways_own_token_opens_its_configuration() {
    let cluster = Standalone::new().await;
    let Standalone { api, relay, .. } = &cluster;
    let spec = "gatewayClassName: chancery, listeners: [{name: http, protocol: HTTP, port: 80}]";
    let accounts = ["envoy", "tenant/envoy"].map(|name| document("ServiceAccount", name, json!({})));
    api.apply([namespace("tenant"), gateway()].into_iter().chain(accounts)).await;
    api.apply(["other", "tenant/web"].map(|name| object("Gateway", name, &format!("{{{spec}}}")))).await;
    let chancery = cluster.chancery().start().await;
    let xds = Xds::of(&cluster, &chancery).await;
    let token = async |namespace: &str, account: &str| {
        api.until("ServiceAccount", &format!("{namespace}/{account}"), |found| found["code"] != 404).await;
        api.token(namespace, account, &[CONTROLLER]).await
    };
    let (own, named) = (token("default", NAME).await, token("default", "envoy").await);

    xds.until_admitted(&own).await;
    for (what, token) in [
        ("no token", String::new()),
        ("a made-up token", "made-up".into()),
        ("another Gateway's token", token("default", "other-chancery").await),
        ("the token of a namesake in another namespace", token("tenant", NAME).await),
        ("another account's token", named.clone()),
        ("a token for the API server", api.token("default", NAME, &[]).await),
    ] {
        xds.assert_refused(what, &token).await;
    }

    relay.inject(|call| call.uri.contains("/tokenreviews").then_some(Fault::Refuse(500)));
    assert_eq!(xds.first_answer(true, &own).await.unwrap_err().code(), Code::Unavailable);
    relay.heal();

    api.delete("ServiceAccount", NAME).await;
    xds.until_admitted(&token("default", NAME).await).await;
    xds.assert_refused("the token of a deleted account", &own).await;

    let parameters = "infrastructure: {parametersRef: {group: chancery.dev, kind: GatewayParameters, name: web}}";
    api.apply([
        object("GatewayParameters", "web", "unmanaged: {serviceAccountName: envoy, serviceName: envoy}"),
        object("Gateway", "web", &format!("{{{spec}, {parameters}}}")),
    ])
    .await;
    xds.until_admitted(&named).await;
    xds.assert_refused("the named account's namesake", &token("tenant", "envoy").await).await;
    assert!(!chancery.process.stderr().contains(&own), "a token is in the log");
}

#[tokio::test]
async fn streams_certificates_and_the_authority_are_replaced_without_a_restart() {
    let cluster = Standalone::new().await;
    let Standalone { api, site, .. } = &cluster;
    api.apply([gateway()]).await;
    let chancery = cluster.chancery().flags(&["--certificate-lifetime=15s", "--max-stream-age=4s"]).start().await;
    let (xds, envoy) = (Xds::of(&cluster, &chancery).await, cluster.envoy(&chancery).await);

    let first = xds.certificate().await.unwrap();
    let stream = xds.listeners(true, &api.token("default", NAME, &[CONTROLLER]).await).await.unwrap();
    let answers = tokio::time::timeout(e2e::PATIENCE, stream.collect::<Vec<_>>()).await.expect("the stream ends");
    assert_eq!(answers[0].as_ref().ok(), Some(&1));
    eventually("the certificate is renewed", async || {
        ensure!(xds.certificate().await? != first, "it is the first");
        Ok(())
    })
    .await;
    let handshakes = async || envoy.stat(r"^cluster\..*\.ssl\.handshake$").await;
    let before = handshakes().await;
    eventually("the proxy has taken the new certificate", async || {
        ensure!(handshakes().await > before, "it has made {before} handshakes");
        Ok(())
    })
    .await;
    api.apply([route_to("app", "absent")]).await;
    site.http().get("/app").until_status(500).await;
    drop(envoy);

    let template = api.get("Deployment", NAME).await["spec"]["template"].take();
    api.delete("Secret", "chancery-system/chancery-ca").await;
    api.until("Deployment", NAME, |now| now["spec"]["template"] != template).await;
    xds.certificate().await.expect_err("the old authority still signs");
    let _envoy = cluster.envoy(&chancery).await;
    site.http().get("/app").await.assert_status(500);
}

/// The xDS port, as a proxy of the Gateway `web` is told to trust it.
struct Xds {
    address: SocketAddr,
    authority: String,
}

impl Xds {
    async fn of(cluster: &Standalone, chancery: &Chancery) -> Self {
        let files = cluster.api.until("ConfigMap", NAME, |map| map["data"]["ca.crt"].is_string()).await;
        Self { address: chancery.xds, authority: text(&files["data"]["ca.crt"]).into() }
    }

    async fn until_admitted(&self, token: &str) {
        for delta in [true, false] {
            let answer = eventually("the token is admitted", async || Ok(self.first_answer(delta, token).await?));
            assert_eq!(answer.await, Some(1));
        }
    }

    async fn assert_refused(&self, what: &str, token: &str) {
        for delta in [true, false] {
            let code = self.first_answer(delta, token).await.expect_err(what).code();
            assert!(matches!(code, Code::Unauthenticated | Code::PermissionDenied), "{what}: {code:?}");
        }
    }

    async fn first_answer(&self, delta: bool, token: &str) -> Result<Option<usize>, Status> {
        self.listeners(delta, token).await?.try_next().await
    }

    /// How many listeners each response holds.
    async fn listeners(&self, delta: bool, token: &str) -> Result<BoxStream<'static, Result<usize, Status>>, Status> {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&self.authority));
        let endpoint = Endpoint::from_shared(format!("https://{}", self.address)).unwrap();
        let mut client =
            AggregatedDiscoveryServiceClient::new(endpoint.tls_config(tls).unwrap().connect().await.unwrap());
        let bearer = format!("Bearer {token}");
        let metadata: &[_] = if token.is_empty() { &[] } else { &[("authorization", &*bearer)] };
        let node = Some(Node { id: "test".into(), cluster: GATEWAY.into(), ..Node::default() });
        let type_url = LISTENERS.into();
        Ok(if delta {
            let requests = stream::iter([DeltaDiscoveryRequest { node, type_url, ..Default::default() }]);
            let request = e2e::grpc::request(requests.chain(stream::pending()), metadata);
            client.delta_aggregated_resources(request).await?.into_inner().map_ok(|one| one.resources.len()).boxed()
        } else {
            let requests = stream::iter([DiscoveryRequest { node, type_url, ..Default::default() }]);
            let request = e2e::grpc::request(requests.chain(stream::pending()), metadata);
            client.stream_aggregated_resources(request).await?.into_inner().map_ok(|one| one.resources.len()).boxed()
        })
    }

    /// The server's certificate, which must be valid now.
    async fn certificate(&self) -> anyhow::Result<CertificateDer<'static>> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.authority.as_bytes()).unwrap()).unwrap();
        let config = rustls::ClientConfig::builder_with_provider(e2e::crypto());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let tcp = tokio::net::TcpStream::connect(self.address).await?;
        let tls = tokio_rustls::TlsConnector::from(Arc::new(config)).connect(self.address.ip().into(), tcp);
        Ok(tls.await?.get_ref().1.peer_certificates().unwrap()[0].clone())
    }
}
