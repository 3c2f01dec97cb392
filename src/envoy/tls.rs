//! TLS towards clients and towards backends, and the secrets that both get over SDS.

use std::net::IpAddr;

use envoy_types::pb::{
    envoy::extensions::transport_sockets::raw_buffer::v3::RawBuffer,
    envoy::{
        config::core::v3::{DataSource, TransportSocket, data_source::Specifier, transport_socket::ConfigType},
        extensions::transport_sockets::tls::v3::{
            self as pb, CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
            SubjectAltNameMatcher, TlsCertificate, TlsParameters, UpstreamTlsContext,
            certificate_validation_context::TrustChainVerification,
            common_tls_context::{CombinedCertificateValidationContext, ValidationContextType},
            downstream_tls_context::SessionTicketKeysType,
            subject_alt_name_matcher::SanType,
            tls_parameters::TlsProtocol,
        },
    },
};
use prost::{Message, Name};

use super::{
    matcher::exact,
    proto::{ads, any, flag, inline, rest},
};
use crate::{
    model::{Authorities, ClientTls, ClientValidation, Protocol, Secret, SecretContent, ServerTls, SubjectAltName},
    snapshot::{Part, Resource, Type},
};

/// Where Envoy's own images keep the roots, as Debian, Ubuntu and Alpine do. Envoy cannot look for them itself.
const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

pub fn secret(secret: &Secret) -> Resource {
    let content = match &secret.content {
        SecretContent::Certificate { chain, key } => pb::secret::Type::TlsCertificate(TlsCertificate {
            certificate_chain: Some(inline(chain)),
            private_key: Some(inline(key)),
            ..rest()
        }),
        SecretContent::Authorities(pem) => pb::secret::Type::ValidationContext(CertificateValidationContext {
            trusted_ca: Some(inline(pem)),
            ..rest()
        }),
        SecretContent::Text(text) => {
            pb::secret::Type::GenericSecret(pb::GenericSecret { secret: Some(inline(text)), ..rest() })
        }
    };
    let bytes = pb::Secret { name: secret.name.to_string(), r#type: Some(content) }.encode_to_vec();
    let sensitive = !matches!(secret.content, SecretContent::Authorities(_));
    Resource::whole(
        Type::Secret,
        Part { sensitive, ..Part::new(secret.name.clone(), bytes, rest(), secret.origins.clone()) },
    )
}

/// Completes what the listener's settings have made of `context`.
pub fn server(tls: &ServerTls, mut context: DownstreamTlsContext, http: bool) -> TransportSocket {
    let common = context.common_tls_context.get_or_insert_default();
    common.tls_certificate_sds_secret_configs = tls.certificates.iter().map(|certificate| sds(certificate)).collect();
    common.alpn_protocols = if http { vec!["h2".into(), "http/1.1".into()] } else { Vec::new() };
    common.validation_context_type = tls.clients.as_ref().map(clients);
    context.require_client_certificate = tls.clients.as_ref().and_then(|clients| flag(clients.required));
    // Envoy does not verify the certificate of a resumed session, and so no rule could rely on it.
    if tls.clients.is_some() {
        context.disable_stateful_session_resumption = true;
        context.session_ticket_keys_type = Some(SessionTicketKeysType::DisableStatelessSessionResumption(true));
    }
    transport("tls", context)
}

pub fn client(tls: &ClientTls, protocol: Protocol) -> TransportSocket {
    let name = |kind: SanType, name: &str| SubjectAltNameMatcher {
        san_type: kind.into(),
        matcher: Some(exact(name)),
        ..rest()
    };
    let address = tls.hostname.parse::<IpAddr>().ok();
    let listed = tls.names.iter().map(|wanted| match wanted {
        SubjectAltName::Hostname { hostname } => name(SanType::Dns, hostname),
        SubjectAltName::Uri { uri } => name(SanType::Uri, uri),
    });
    let own = tls.names.is_empty().then(|| match address {
        Some(address) => name(SanType::IpAddress, &address.to_string()),
        None => name(SanType::Dns, &tls.hostname),
    });
    let trusted_ca = match &tls.authorities {
        Authorities::System => Some(DataSource { specifier: Some(Specifier::Filename(SYSTEM_ROOTS.into())), ..rest() }),
        Authorities::Pem(pem) => Some(inline(pem)),
        Authorities::Unverified => None,
    };
    let validation = trusted_ca.is_some().then(|| CertificateValidationContext {
        trusted_ca,
        match_typed_subject_alt_names: listed.chain(own).collect(),
        ..rest()
    });
    let common = CommonTlsContext {
        tls_params: Some(TlsParameters {
            tls_minimum_protocol_version: TlsProtocol::TlSv12.into(),
            tls_maximum_protocol_version: TlsProtocol::TlSv13.into(),
            ..rest()
        }),
        tls_certificate_sds_secret_configs: tls.certificate.as_deref().map(sds).into_iter().collect(),
        alpn_protocols: match protocol {
            Protocol::Http1 => vec!["http/1.1".into()],
            Protocol::Http2 => vec!["h2".into()],
            Protocol::Tcp | Protocol::Udp => Vec::new(),
        },
        validation_context_type: validation.map(ValidationContextType::ValidationContext),
        ..rest()
    };
    let sni = if address.is_some() { String::new() } else { tls.hostname.clone() };
    transport("tls", UpstreamTlsContext { common_tls_context: Some(common), sni, ..rest() })
}

fn clients(validation: &ClientValidation) -> ValidationContextType {
    let authorities = sds(&validation.authorities);
    if validation.enforced {
        return ValidationContextType::ValidationContextSdsSecretConfig(authorities);
    }
    let trust_chain_verification = TrustChainVerification::AcceptUntrusted.into();
    ValidationContextType::CombinedValidationContext(CombinedCertificateValidationContext {
        default_validation_context: Some(CertificateValidationContext { trust_chain_verification, ..rest() }),
        validation_context_sds_secret_config: Some(authorities),
        ..rest()
    })
}

pub fn sds(secret: &Secret) -> SdsSecretConfig {
    SdsSecretConfig { name: secret.name.to_string(), sds_config: Some(ads()) }
}

pub fn plaintext() -> TransportSocket {
    transport("raw_buffer", RawBuffer {})
}

pub fn transport(name: &str, config: impl Name) -> TransportSocket {
    TransportSocket {
        name: format!("envoy.transport_sockets.{name}"),
        config_type: Some(ConfigType::TypedConfig(any(config))),
    }
}
