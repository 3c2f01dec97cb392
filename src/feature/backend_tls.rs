//! A BackendPolicy's `tls`. One that is invalid closes its backend, as a broken BackendTLSPolicy does.

use super::prelude::*;
use crate::{
    api::{crd::rule, reference::ObjectRef},
    model::{Authorities, ClientTls},
};

/// TLS to the backend, for what a BackendTLSPolicy cannot say. Where one of those applies, this does not.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule("has(self.hostname) || has(self.insecureSkipVerify) && self.insecureSkipVerify", "needs a hostname to verify"))]
pub struct Spec {
    /// Sent as SNI, and what the backend's certificate must be for.
    #[schemars(length(min = 1, max = 253))]
    hostname: Option<String>,
    /// ConfigMaps or Secrets with a `ca.crt`; the proxy's system roots unless given.
    #[serde(default)]
    #[schemars(length(max = 8))]
    ca_certificate_refs: Vec<ObjectRef>,
    /// Take any certificate. Traffic is then encrypted, but whoever gets in its way can read it.
    #[serde(default)]
    insecure_skip_verify: bool,
    /// A TLS Secret to show the backend, in place of the Gateway's.
    client_certificate_ref: Option<ObjectRef>,
}

/// None where it is invalid.
#[derive(PartialEq)]
pub struct BackendTls(pub Option<ClientTls>);

impl Feature for BackendTls {
    type Policy = BackendPolicy;
    type Spec = Spec;
    const FIELD: &str = "tls";

    fn resolve(spec: Spec, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let tls = spec.resolve(cx, at);
        Ok(Self(cx.salvage(tls)))
    }

    /// It is the cluster's own.
    fn encode(&self, _: &mut ClusterOut) {}

    fn describe(&self) -> String {
        match &self.0 {
            Some(ClientTls { authorities: Authorities::Unverified, .. }) => "TLS, with any certificate taken".into(),
            Some(tls) => format!("TLS to {}", tls.hostname),
            None => "invalid, and so the backend is closed".into(),
        }
    }

    fn weakens(&self, new: Option<&Self>) -> bool {
        let verifies = |own: &Self| own.0.as_ref().is_none_or(|tls| tls.authorities != Authorities::Unverified);
        new.is_none_or(|new| verifies(self) && !verifies(new))
    }
}

impl Spec {
    fn resolve(self, cx: &mut Resolve, at: &str) -> Result<ClientTls, Problem> {
        let at = |field: &str| format!("{at}/{field}");
        if self.hostname.is_some() || !self.insecure_skip_verify {
            text::is_local(self.hostname.as_deref().unwrap_or_default(), &at("hostname"))?;
        }
        let authorities =
            match cx.objects.authorities(cx.policy, &self.ca_certificate_refs, &at("caCertificateRefs"))? {
                Some(pem) => Authorities::Pem(pem),
                None if self.insecure_skip_verify => Authorities::Unverified,
                None => Authorities::System,
            };
        let shown =
            self.client_certificate_ref.map(|own| cx.objects.key_pair(cx.policy, &own, &at("clientCertificateRef")));
        let certificate = shown.transpose()?;
        cx.needs.secrets.extend(certificate.clone());
        Ok(ClientTls { hostname: self.hostname.unwrap_or_default(), names: Vec::new(), authorities, certificate })
    }
}
