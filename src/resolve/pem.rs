//! The certificates in a Secret or ConfigMap, read once and checked for all that Envoy would refuse.
//!
//! They are written out again, so that nothing else in an entry, such as a key beside its certificate, travels on.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use rustls::{
    Error,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::{
    certificate::X509Certificate, extensions::GeneralName, parse_x509_certificate, public_key::PublicKey,
    time::ASN1Time,
};

use crate::{
    api::{Key, core::Data},
    model::{Secret, SecretContent},
};

/// Each error completes a sentence that starts with the object's name.
#[derive(PartialEq)]
pub struct Contents {
    pub certificate: Result<Arc<KeyPair>, &'static str>,
    pub authorities: Result<Arc<Bundle>, &'static str>,
}

#[derive(PartialEq)]
pub struct KeyPair {
    pub secret: Arc<Secret>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// The DNS names among its subject alternative names, in lower case. Clients ignore the common name.
    pub names: Vec<String>,
}

#[derive(PartialEq)]
pub struct Bundle {
    pub pem: Arc<str>,
    /// When the last of them expires.
    pub not_after: Timestamp,
}

pub const NO_CERTIFICATE: &str = "lacks tls.crt and tls.key";
pub const UNREADABLE: &str = "is in PEM files that Chancery's user may not read";
pub const NO_AUTHORITIES: &str = "has no ca.crt, or an empty one";

/// The object identifiers of P-256, P-384 and P-521.
const CURVES: [&str; 3] = ["1.2.840.10045.3.1.7", "1.3.132.0.34", "1.3.132.0.35"];
const MUST_STAPLE: &str = "1.3.6.1.5.5.7.1.24";

pub fn contents(object: &Key, data: &Data) -> Option<Contents> {
    let entry = |name| data.0.get(name).map(|bytes| bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let certificate = match (entry("tls.crt"), entry("tls.key")) {
        (Some(chain), Some(key)) => key_pair(object, chain, key).map(Arc::new),
        (Some(_), None) => Err("lacks tls.key"),
        (None, Some(_)) => Err("lacks tls.crt"),
        (None, None) if entry(Data::UNREADABLE).is_some() => Err(UNREADABLE),
        (None, None) => Err(NO_CERTIFICATE),
    };
    let authorities = match entry("ca.crt").filter(|pem| !pem.trim_ascii().is_empty()) {
        Some(pem) => bundle(pem).map(Arc::new).ok_or("has no valid PEM in ca.crt"),
        None => Err(NO_AUTHORITIES),
    };
    (certificate != Err(NO_CERTIFICATE) || authorities != Err(NO_AUTHORITIES))
        .then_some(Contents { certificate, authorities })
}

fn bundle(pem: &[u8]) -> Option<Bundle> {
    let all = read_certificates(pem)?;
    let ends = all.iter().filter_map(|der| Some(time(parse_x509_certificate(der).ok()?.1.validity().not_after)));
    Some(Bundle { not_after: ends.max()?, pem: write_certificates(&all).into() })
}

fn key_pair(object: &Key, chain: &[u8], key: &[u8]) -> Result<KeyPair, &'static str> {
    const MALFORMED: &str = "has no valid PEM in tls.crt";
    let chain = read_certificates(chain).ok_or(MALFORMED)?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "has no unencrypted private key in tls.key")?;
    let (_, leaf) = parse_x509_certificate(&chain[0]).map_err(|_| MALFORMED)?;
    let parsed = leaf.public_key().parsed();
    let curve = leaf.public_key().algorithm.parameters.as_ref().and_then(|curve| curve.as_oid().ok());
    let public = match &parsed {
        Ok(PublicKey::RSA(rsa)) if rsa.key_size() >= 2048 => rsa.modulus,
        Ok(PublicKey::EC(point)) if curve.is_some_and(|curve| CURVES.contains(&&*curve.to_id_string())) => point.data(),
        _ => return Err("has a key that Envoy refuses: neither RSA of 2048 bits or more, nor P-256, P-384 or P-521"),
    };
    servable(&leaf)?;
    #[expect(deprecated, reason = "that concerns key exchange, and this only reads a key")]
    let provider = rustls::crypto::ring::default_provider();
    let matches = match CertifiedKey::from_der(chain.clone(), key.clone_key(), &provider) {
        Ok(_) => true,
        Err(Error::InconsistentKeys(_)) => false,
        // Envoy takes more than ring: P-521, RSA past 4096 bits, and EC keys that leave their public half out.
        Err(_) => {
            let private = key.secret_der();
            let is_bare = matches!(parsed, Ok(PublicKey::EC(_))) && (32..public.len() + 32).contains(&private.len());
            is_bare || private.windows(public.len()).any(|bytes| bytes == public)
        }
    };
    if !matches {
        return Err("has a tls.key that does not match its tls.crt");
    }
    let label = match key {
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    let content = SecretContent::Certificate { chain: write_certificates(&chain), key: write(label, key.secret_der()) };
    let (name, origins) = (format!("secret/{}", object.name).into(), vec![object.clone()]);
    let alternatives = leaf.subject_alternative_name().ok().flatten();
    let names = alternatives.iter().flat_map(|names| &names.value.general_names).filter_map(|name| match name {
        GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
        _ => None,
    });
    Ok(KeyPair {
        secret: Arc::new(Secret { name, content, origins }),
        not_before: time(leaf.validity().not_before),
        not_after: time(leaf.validity().not_after),
        names: names.collect(),
    })
}

/// A certificate that never expires says 9999-12-31, which is past the last `Timestamp`.
fn time(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

fn servable(leaf: &X509Certificate) -> Result<(), &'static str> {
    let is_name =
        |name: &GeneralName| matches!(name, GeneralName::DNSName(_) | GeneralName::URI(_) | GeneralName::IPAddress(_));
    let names = leaf.subject_alternative_name().ok().flatten();
    if !names.is_some_and(|names| names.value.general_names.iter().any(is_name))
        && leaf.subject().iter_common_name().next().is_none()
    {
        return Err("has a certificate with neither a common name nor a DNS name, IP address or URI");
    }
    if leaf.extensions().iter().any(|extension| extension.oid.to_id_string() == MUST_STAPLE) {
        return Err("has a certificate that demands OCSP stapling, which Chancery does not do");
    }
    let may_sign = leaf.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.digital_signature()));
    if !may_sign && matches!(leaf.public_key().parsed(), Ok(PublicKey::EC(_))) {
        return Err("has a certificate whose key usage lacks digitalSignature");
    }
    Ok(())
}

/// Never empty.
fn read_certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<CertificateDer> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    (!all.is_empty() && all.iter().all(|der| parse_x509_certificate(der).is_ok())).then_some(all)
}

fn write_certificates(certificates: &[CertificateDer]) -> String {
    certificates.iter().map(|der| write("CERTIFICATE", der)).collect()
}

fn write(label: &str, der: &[u8]) -> String {
    let lines: Vec<String> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}
