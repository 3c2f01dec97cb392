//! Who may read a Gateway's configuration, and what tenants and the controller itself may do.

use std::net::IpAddr;
use std::sync::Arc;

use e2e::Client;
use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use envoy_types::pb::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use crate::app::{ECHO, GATEWAY, OF_WEB, gateway_with, ip, text, until_status};
use crate::controller::replicas;
use crate::harness::{Namespace, SYSTEM, condition, exclusive, items, shared, try_kubectl, until};

const AUDIENCE: &str = "chancery.dev/gateway-controller";
const SERVER_NAME: &str = "chancery.chancery-system.svc.cluster.local";
const LISTENERS: &str = "type.googleapis.com/envoy.config.listener.v3.Listener";

#[tokio::test]
async fn only_a_gateways_own_token_opens_its_configuration() {
    let namespace = shared("tokens").await;
    namespace.apply(&[GATEWAY, &GATEWAY.replace("web", "other")].concat()).await;
    namespace.programmed("web").await;
    namespace.programmed("other").await;
    let own = token(&namespace, "web-chancery", AUDIENCE).await;
    let refused = [
        ("no token", String::new()),
        ("a made-up token", "made-up".into()),
        ("another Gateway's token", token(&namespace, "other-chancery", AUDIENCE).await),
        ("another account's token", token(&namespace, "default", AUDIENCE).await),
        ("a token for the API server", token(&namespace, "web-chancery", "https://kubernetes.default.svc").await),
    ];

    for xds in Xds::of_each_replica(&namespace).await {
        for delta in [true, false] {
            let first = async |token: &str| xds.listeners(delta, token).await?.try_next().await;
            assert_eq!(first(&own).await.unwrap(), Some(1));
            for (what, token) in &refused {
                let code = first(token).await.expect_err(what).code();
                assert!(matches!(code, Code::Unauthenticated | Code::PermissionDenied), "{what}: {code:?}");
            }
        }
    }
}

#[tokio::test]
async fn certificates_are_renewed_and_streams_are_ended_without_a_restart() {
    let namespace = exclusive("renewal").await;
    namespace.cluster("install --set extraArgs={--certificate-lifetime=15s,--max-stream-age=4s}").await;
    let client = namespace.serve_echo(GATEWAY).await;
    let xds = Xds::of_each_replica(&namespace).await.remove(0);

    let first = xds.certificate().await;
    let stream = xds.listeners(true, &token(&namespace, "web-chancery", AUDIENCE).await).await.unwrap();
    let answers = tokio::time::timeout(e2e::PATIENCE, stream.collect::<Vec<_>>()).await.expect("the stream ends");
    assert_eq!(answers[0].as_ref().ok(), Some(&1));
    until("a new certificate", async || xds.certificate().await, |now| *now != first).await;

    namespace.kubectl("delete httproute/echo").await;
    until_status(&client, "/", 404).await;
    for pod in replicas().await {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    }
}

#[tokio::test]
async fn a_gateways_owner_gains_no_privilege_through_parameters() {
    let namespace = shared("privileges").await;
    for parameters in [
        "{image: registry.example.com/mine}",
        "{scheduling: {priorityClassName: system-node-critical}}",
        "{scheduling: {tolerations: [{operator: Exists}]}}",
    ] {
        namespace.apply(&gateway_with(parameters)).await;
        namespace.until_condition("gateway/web", "Accepted", "InvalidParameters").await;
        assert!(items(&namespace.get(&format!("deployments {OF_WEB}")).await["items"]).is_empty(), "{parameters}");
        namespace.kubectl("delete gateway/web").await;
    }
}

#[tokio::test]
async fn tenants_aim_proxies_only_where_the_operator_allows() {
    let namespace = exclusive("tenants").await;
    let echo = "echo.tenants.svc.cluster.local";
    let backend = |name: &str, address: &str| {
        let spec = format!("{{endpoints: [{{address: {address}, port: 80}}]}}");
        format!("---\n{{apiVersion: chancery.dev/v1alpha1, kind: Backend, metadata: {{name: {name}}}, spec: {spec}}}\n")
    };
    let routed = format!(
        "---
{{apiVersion: v1, kind: Service, metadata: {{name: alias}}, spec: {{type: ExternalName, externalName: {echo}}}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{name: echo}}
spec:
  parentRefs: [{{name: web}}]
  rules:
    - {{matches: [{{path: {{value: /alias}}}}], backendRefs: [{{name: alias, port: 80}}]}}
    - {{matches: [{{path: {{value: /named}}}}], backendRefs: [{{group: chancery.dev, kind: Backend, name: named}}]}}
    - {{matches: [{{path: {{value: /local}}}}], backendRefs: [{{group: chancery.dev, kind: Backend, name: local}}]}}
---
apiVersion: chancery.dev/v1alpha1
kind: ListenerPolicy
metadata: {{name: log}}
spec:
  targetRefs: [{{group: gateway.networking.k8s.io, kind: Gateway, name: web}}]
  accessLog: {{path: /run/envoy/access.log}}
"
    );
    namespace.apply(&[GATEWAY, ECHO, &backend("named", echo), &backend("local", "127.0.0.1"), &routed].concat()).await;
    let client = Client::new((namespace.programmed("web").await, 80).into());
    for path in ["/alias", "/named", "/local"] {
        until_status(&client, path, 500).await;
    }
    let refused =
        |policy: &Value| condition(policy, &policy["status"]["ancestors"][0], "Accepted")["status"] == "False";
    namespace.wait("listenerpolicy/log", refused).await;

    namespace.cluster("install --set allow.backends=true,allow.externalNames=true").await;
    until_status(&client, "/alias", 200).await;
    until_status(&client, "/named", 200).await;
    client.get("/local").await.assert_status(500);
}

#[tokio::test]
async fn the_controller_may_do_no_more_than_its_job() {
    let _namespace = shared("rbac").await;
    let can = async |action: &str| {
        try_kubectl(&format!("auth can-i --quiet --as system:serviceaccount:{SYSTEM}:chancery {action}")).await.is_ok()
    };
    assert!(can("patch gateways --subresource status").await);
    for action in [
        "patch gateways",
        "patch httproutes",
        "create secrets",
        "update secrets --namespace chancery-system",
        "update leases/other --namespace chancery-system",
        "create pods",
        "create pods --subresource exec",
        "create serviceaccounts --subresource token",
        "create rolebindings",
        "patch customresourcedefinitions",
    ] {
        assert!(!can(action).await, "the controller may {action}");
    }
}

async fn token(namespace: &Namespace, account: &str, audience: &str) -> String {
    namespace.kubectl(&format!("create token {account} --audience {audience}")).await.trim().to_owned()
}

/// One replica's xDS port, as a proxy of the Gateway `web` is told to trust it.
struct Xds {
    address: IpAddr,
    authority: String,
    gateway: String,
}

impl Xds {
    async fn of_each_replica(namespace: &Namespace) -> Vec<Self> {
        let files = namespace.get("configmap/web-chancery").await;
        let of = |pod: &Value| Self {
            address: ip(&pod["status"]["podIP"]),
            authority: text(&files["data"]["ca.crt"]).into(),
            gateway: format!("{}/web", namespace.name),
        };
        let all: Vec<_> = replicas().await.iter().map(of).collect();
        assert_eq!(all.len(), 2);
        all
    }

    /// How many listeners each response holds.
    async fn listeners(&self, delta: bool, token: &str) -> Result<BoxStream<'static, Result<usize, Status>>, Status> {
        let tls =
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&self.authority)).domain_name(SERVER_NAME);
        let endpoint = Endpoint::from_shared(format!("https://{}:18000", self.address)).unwrap();
        let mut client =
            AggregatedDiscoveryServiceClient::new(endpoint.tls_config(tls).unwrap().connect().await.unwrap());
        let bearer = format!("Bearer {token}");
        let metadata: &[_] = if token.is_empty() { &[] } else { &[("authorization", &*bearer)] };
        let node = Some(Node { id: "test".into(), cluster: self.gateway.clone(), ..Node::default() });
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
    async fn certificate(&self) -> CertificateDer<'static> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.authority.as_bytes()).unwrap()).unwrap();
        let config = rustls::ClientConfig::builder_with_provider(e2e::crypto());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let tcp = tokio::net::TcpStream::connect((self.address, 18000)).await.unwrap();
        let tls = tokio_rustls::TlsConnector::from(Arc::new(config)).connect(SERVER_NAME.try_into().unwrap(), tcp);
        tls.await.unwrap().get_ref().1.peer_certificates().unwrap()[0].clone()
    }
}
