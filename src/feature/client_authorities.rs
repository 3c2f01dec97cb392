//! `clientCertificates`. One that is invalid closes its listeners.

use std::sync::Arc;

use super::prelude::*;
use crate::{
    api::reference::ObjectRef,
    model::{ClientValidation, Secret, SecretContent},
};

/// Validates the clients of single HTTPS listeners, as a Gateway's `tls.frontend` does for whole ports. A listener that
/// has both is closed.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// ConfigMaps or Secrets with a `ca.crt`.
    #[schemars(length(min = 1, max = 8))]
    ca_certificate_refs: Vec<ObjectRef>,
    /// Admit clients that show no certificate. One that is shown must be valid.
    #[serde(default)]
    optional: bool,
}

/// None where it is invalid.
#[derive(PartialEq)]
pub struct ClientAuthorities(pub Option<ClientValidation>);

impl Feature for ClientAuthorities {
    type Policy = ListenerPolicy;
    type Spec = Spec;
    const FIELD: &str = "clientCertificates";

    fn resolve(spec: Spec, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let pem = cx.objects.authorities(cx.policy, &spec.ca_certificate_refs, &format!("{at}/caCertificateRefs"));
        Ok(Self(cx.salvage(pem).flatten().map(|pem| {
            let (name, origins) = (format!("authorities/policy/{}", cx.policy.name).into(), vec![cx.policy.clone()]);
            let authorities = Arc::new(Secret { name, content: SecretContent::Authorities(pem), origins });
            ClientValidation { authorities, enforced: true, required: !spec.optional }
        })))
    }

    /// It is part of the chain's TLS.
    fn encode(&self, _: &mut ListenerOut) {}

    fn describe(&self) -> String {
        match &self.0 {
            Some(clients) if clients.required => "clients need a valid certificate".into(),
            Some(_) => "a client's certificate must be valid, if it shows one".into(),
            None => "invalid, and so the listener is closed".into(),
        }
    }

    fn weakens(&self, new: Option<&Self>) -> bool {
        let requires = |own: &Self| own.0.as_ref().is_none_or(|clients| clients.required);
        new.is_none_or(|new| requires(self) && !requires(new))
    }
}
