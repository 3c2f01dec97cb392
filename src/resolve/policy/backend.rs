//! BackendPolicy and BackendTLSPolicy.

use super::{
    Policy, Setting,
    precedence::{decide, on_object},
};
use crate::{
    api::{Key, Kind, Manifest, Problem, backend::BackendTlsPolicy},
    model::{Authorities, BackendPolicy, BackendSettings, ClientTls, Duration, HashKey, Origins},
    resolve::{Resolver, text, tls},
};

pub fn resolve(db: &Resolver, manifest: &Manifest<BackendPolicy>) -> Policy {
    let settings = &manifest.spec.settings;
    let mut policy = Policy::new(db, manifest, &manifest.spec.target_refs);
    policy.field("healthCheck", &settings.health_check, |_, check, at| {
        positive(&[("interval", check.interval), ("timeout", check.timeout)], at)?;
        Ok(Setting::HealthCheck(Box::new(check.clone())))
    });
    policy.field("outlierDetection", &settings.outlier_detection, |_, detection, at| {
        positive(&[("interval", detection.interval), ("baseEjectionTime", detection.base_ejection_time)], at)?;
        Ok(Setting::OutlierDetection(detection.clone()))
    });
    policy.field("loadBalancer", &settings.load_balancer, |_, balancer, at| {
        if let Some(HashKey { name: Some(name), .. }) = &balancer.by {
            text::header_name(name, &format!("{at}/by/name"))?;
        }
        Ok(Setting::LoadBalancer(balancer.clone()))
    });
    policy.plain("circuitBreaker", &settings.circuit_breaker, Setting::CircuitBreaker);
    policy.field("connection", &settings.connection, |_, connection, at| {
        positive(&[("connectTimeout", connection.connect_timeout)], at)?;
        if let Some(keepalive) = &connection.keepalive {
            positive(&[("keepalive/interval", keepalive.interval), ("keepalive/timeout", keepalive.timeout)], at)?;
        }
        Ok(Setting::Connection(connection.clone()))
    });
    policy
}

fn positive(durations: &[(&str, Duration)], at: &str) -> Result<(), Problem> {
    durations.iter().try_for_each(|(field, duration)| text::at_least(*duration, 1, &format!("{at}/{field}")))
}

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
    policy.fields.push(("validation", Setting::BackendTls(tls)));
    policy
}

/// The BackendTLSPolicy in force on a port, with its settings unless it is broken.
pub fn backend_tls(db: &Resolver, backend: &Key, port: Option<&str>) -> Option<(Key, Option<ClientTls>)> {
    let ranks = on_object(db, Kind::BackendTlsPolicy, backend, port.as_slice());
    match decide(&ranks).chosen.pop()? {
        (policy, _, Setting::BackendTls(tls)) => Some((policy.key.clone(), tls.clone())),
        _ => None,
    }
}

pub fn backend_settings(db: &Resolver, backend: &Key, port: Option<&str>, origins: &mut Origins) -> BackendSettings {
    let ranks = on_object(db, Kind::BackendPolicy, backend, port.as_slice());
    let decision = decide(&ranks);
    decision.origins(origins);
    let mut settings = BackendSettings::default();
    for setting in decision.settings() {
        match setting.clone() {
            Setting::HealthCheck(check) => settings.health_check = Some(*check),
            Setting::OutlierDetection(detection) => settings.outlier_detection = Some(detection),
            Setting::LoadBalancer(balancer) => settings.load_balancer = Some(balancer),
            Setting::CircuitBreaker(breaker) => settings.circuit_breaker = Some(breaker),
            Setting::Connection(connection) => settings.connection = Some(connection),
            _ => {}
        }
    }
    settings
}
