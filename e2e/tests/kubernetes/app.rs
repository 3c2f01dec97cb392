//! What most tests deploy: the Gateway `web` on port 80, and a route to the Deployment `echo`.

use std::net::IpAddr;

use e2e::Client;
use serde_json::Value;

use crate::harness::{Namespace, condition, items, until};

/// Selects what Chancery deploys for the Gateway `web`.
pub const OF_WEB: &str = "--selector gateway.networking.k8s.io/gateway-name=web";

pub const GATEWAY: &str = "
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: web}
spec:
  gatewayClassName: chancery
  listeners: [{name: http, protocol: HTTP, port: 80}]
";

pub const ROUTE: &str = "
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: echo}
spec:
  parentRefs: [{name: web}]
  rules: [{backendRefs: [{name: echo, port: 80}]}]
";

/// The backend dies at once on SIGTERM, so it waits first, as any backend must, for proxies to hear that it is going.
pub const ECHO: &str = "
---
apiVersion: v1
kind: Service
metadata: {name: echo}
spec:
  selector: {app: echo}
  ports: [{name: http, port: 80, targetPort: 3000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: echo}
spec:
  selector: {matchLabels: {app: echo}}
  template:
    metadata: {labels: {app: echo}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: echo
          image: registry.k8s.io/gateway-api/conformance/echo-basic:v0.2.0
          env: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          readinessProbe: {httpGet: {path: /health, port: 3000}, periodSeconds: 1, timeoutSeconds: 10}
          lifecycle: {preStop: {sleep: {seconds: 8}}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
";

/// [`GATEWAY`], with GatewayParameters of this `spec`.
pub fn gateway_with(spec: &str) -> String {
    format!(
        "{GATEWAY}  infrastructure: {{parametersRef: {{group: chancery.dev, kind: GatewayParameters, name: web}}}}
---
{{apiVersion: chancery.dev/v1alpha1, kind: GatewayParameters, metadata: {{name: web}}, spec: {spec}}}
"
    )
}

impl Namespace {
    /// Deploys `gateway` with the route and its backend, and returns a client that has been served by it.
    pub async fn serve_echo(&self, gateway: &str) -> Client {
        self.apply(&[gateway, ROUTE, ECHO].concat()).await;
        let client = Client::new((self.programmed("web").await, 80).into());
        until_status(&client, "/", 200).await;
        client
    }

    /// Waits until the Gateway is programmed, and returns its address.
    pub async fn programmed(&self, gateway: &str) -> IpAddr {
        let gateway = self.until_condition(&format!("gateway/{gateway}"), "Programmed", "True").await;
        ip(&gateway["status"]["addresses"][0]["value"])
    }

    /// Waits until the object has a current condition of that type, with that status or reason.
    pub async fn until_condition(&self, what: &str, kind: &str, expected: &str) -> Value {
        self.wait(what, |object| {
            let condition = condition(object, &object["status"], kind);
            condition["status"] == expected || condition["reason"] == expected
        })
        .await
    }

    /// Waits until the Gateway `web` has an object of this kind that passes `test`, and returns it.
    pub async fn deployed(&self, kind: &str, test: impl Fn(&Value) -> bool) -> Value {
        let passes = |list: &Value| matches!(items(&list["items"]), [only] if test(only));
        self.wait(&format!("{kind} {OF_WEB}"), passes).await["items"][0].take()
    }
}

pub async fn until_status(client: &Client, path: &str, status: u16) {
    let look = async || client.get(path).send().await.map(|reply| reply.status).map_err(|error| error.to_string());
    until(&format!("{path} to answer {status}"), look, |seen| *seen == Ok(status)).await.unwrap();
}

pub fn names(list: &Value) -> Vec<String> {
    items(&list["items"]).iter().map(|object| name(object).to_owned()).collect()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn ip(value: &Value) -> IpAddr {
    text(value).parse().unwrap()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}
