//! TLS to an issuer, which takes the certificates that a proxy would take of the same host or backend.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

use crate::model::{Authorities, ClientTls, Protocol, SecretContent, SubjectAltName};

pub async fn secure(stream: TcpStream, tls: &ClientTls, protocol: Protocol) -> Result<TlsStream<TcpStream>, String> {
    let name = ServerName::try_from(tls.hostname.clone()).map_err(|_| "its name is none that TLS can verify")?;
    let mut config = config(tls).map_err(|error| format!("TLS cannot be set up: {error}"))?;
    config.alpn_protocols = vec![if protocol == Protocol::Http2 { "h2" } else { "http/1.1" }.into()];
    TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| {
        let why = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(Error::InvalidCertificate(why)) => why,
            _ => return "the TLS handshake fails".into(),
        };
        match why {
            CertificateError::NotValidForName => "its certificate is for another name",
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => "its certificate has expired",
            _ => "no trusted authority vouches for its certificate",
        }
        .into()
    })
}

#[expect(deprecated, reason = "ring builds without CMake")]
fn config(tls: &ClientTls) -> anyhow::Result<ClientConfig> {
    let provider = Arc::new(crypto::ring::default_provider());
    let trusted = match &tls.authorities {
        Authorities::System => rustls_native_certs::load_native_certs().certs,
        Authorities::Pem(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect(),
        // Keys decide who is admitted, and so never come from a server that is not verified.
        Authorities::Unverified => Vec::new(),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let (names, algorithms) = (tls.names.clone(), provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder =
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { trusted, roots, names, algorithms }));
    Ok(match tls.certificate.as_ref().map(|own| &own.content) {
        Some(SecretContent::Certificate { chain, key }) => {
            let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).flatten().collect();
            builder.with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes())?)?
        }
        _ => builder.with_no_client_auth(),
    })
}

/// Beyond the usual checks, it has BackendTLSPolicy's other names, and takes a certificate that is its own authority.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    /// Any of them will do, in place of the server name.
    names: Vec<SubjectAltName>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        server_name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        let (_, fields) = parse_x509_certificate(own).map_err(|_| CertificateError::BadEncoding)?;
        if !(self.trusted.iter().any(|trusted| trusted == own) && fields.validity().is_valid()) {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
        }
        let is_for = |name: &ServerName| verify_server_name(&parsed, name).is_ok();
        let has = |wanted: &SubjectAltName| match wanted {
            SubjectAltName::Hostname { hostname } => ServerName::try_from(&**hostname).is_ok_and(|name| is_for(&name)),
            SubjectAltName::Uri { uri } => (fields.subject_alternative_name().ok().flatten())
                .is_some_and(|names| names.value.general_names.contains(&GeneralName::URI(uri))),
        };
        let is_named = if self.names.is_empty() { is_for(server_name) } else { self.names.iter().any(has) };
        is_named.then(ServerCertVerified::assertion).ok_or(CertificateError::NotValidForName.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
