//! The policies on a backend: its BackendPolicy's settings, and its BackendTLSPolicy.

use std::sync::Arc;

use super::{
    Policy, PolicyField,
    precedence::{decide, on_object},
};
use crate::{
    api::{Key, Kind, Manifest, Name, Problem, backend::BackendTlsPolicy},
    feature::{BACKEND_TLS, BackendTls, Guard},
    model::{Authorities, ClientTls, Needs, Origins, Secret, Setting, Settings},
    resolve::{Resolver, tls},
};

/// A broken one keeps its field, so that it still wins and nothing falls back to plaintext.
pub fn resolve_tls(db: &Resolver, manifest: &Manifest<BackendTlsPolicy>) -> Policy {
    let BackendTlsPolicy { target_refs, validation, options } = &manifest.spec;
    let mut policy = Policy::new(db, manifest, target_refs);
    let (pem, unresolved) =
        tls::authorities(db, &policy.key, &validation.ca_certificate_refs, "/spec/validation/caCertificateRefs");
    let authorities = match validation.well_known_ca_certificates.as_deref() {
        _ if !options.is_empty() => {
            policy.problems.push(Problem::unimplemented("/spec/options", "TLS options"));
            None
        }
        None | Some("") => pem.map(Authorities::Pem),
        Some("System") => Some(Authorities::System),
        Some(other) => {
            let at = "/spec/validation/wellKnownCACertificates";
            policy.problems.push(Problem::invalid(at, format!("the set {other} is unknown"), "use System"));
            None
        }
    };
    policy.problems.extend(unresolved);
    let (hostname, names) = (validation.hostname.clone(), validation.subject_alt_names.clone());
    let tls = authorities.map(|authorities| ClientTls { hostname, names, authorities, certificate: None });
    policy.broken = tls.is_none();
    let setting = tls.map(|tls| Setting::new(tls, Needs::default()));
    policy.fields.push(PolicyField { field: &BACKEND_TLS, guard: Guard::OFF, setting });
    policy
}

/// The policy that gives a port TLS, with its settings unless it is broken. A BackendTLSPolicy comes first.
pub fn backend_tls(db: &Resolver, backend: &Key, port: Option<&str>) -> Option<(Key, Option<ClientTls>)> {
    let levels = on_object(db, Kind::BackendTlsPolicy, backend, port.as_slice());
    if let Some((policy, own)) = decide(&levels).chosen.pop() {
        return Some((policy.key.clone(), own.setting.as_ref().and_then(Setting::get).cloned()));
    }
    let levels = on_object(db, Kind::BackendPolicy, backend, port.as_slice());
    let mut chosen = decide(&levels).chosen.into_iter();
    chosen.find_map(|(policy, own)| Some((policy.key.clone(), own.setting.as_ref()?.get::<BackendTls>()?.0.clone())))
}

/// What a BackendPolicy needs on each Gateway that uses its targets.
pub fn backend_secrets(db: &Resolver, policy: &Policy) -> Option<Vec<(Name, Arc<Secret>)>> {
    let secrets = policy.fields.iter().flat_map(|own| &own.setting).flat_map(|setting| &setting.needs().secrets);
    let on_each_gateway = |secret: &Arc<Secret>| {
        let users = policy.targets.iter().flat_map(|target| db.users.keys(&target.key));
        users.map(|gateway| (gateway, secret.clone())).collect::<Vec<_>>()
    };
    Some(secrets.flat_map(on_each_gateway).collect::<Vec<_>>()).filter(|all| !all.is_empty())
}

pub fn backend_settings(db: &Resolver, backend: &Key, port: Option<&str>, origins: &mut Origins) -> Settings {
    let levels = on_object(db, Kind::BackendPolicy, backend, port.as_slice());
    let decision = decide(&levels);
    decision.origins(origins);
    decision.settings()
}
