//! The certificate authority that proxies trust, and the xDS certificate that each replica issues itself from it.
//!
//! The authority lives in a Secret, which whichever replica finds it missing makes. Servers' keys never leave memory.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, api::PostParams};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::json;
use tokio::{sync::watch::Sender, time::sleep};

use super::{
    Options,
    raw::resource_of,
    retry,
    watch::{self, Watcher},
};
use crate::api::Kind;

/// How far a proxy's clock may be behind ours.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// A certificate and its key, in PEM.
pub struct Credentials {
    pub certificate: String,
    pub key: String,
}

/// Issues a certificate whenever the authority changes or a third of the last one's life is over. `trusted` gets the
/// authority's own certificate once `serve` has taken one that it signed.
pub async fn run(
    watcher: &Watcher,
    options: &Options,
    serve: impl Fn(Credentials) -> Result<()>,
    trusted: &Sender<Option<String>>,
) {
    let name = format!("{}-ca", options.service_name);
    let events = watcher.events(&resource_of(Kind::Secret, "v1"), &options.namespace, watch::named(&name));
    let mut secrets = watch::batches(events, |_| (), |secret| secret.parse::<Secret>().ok());
    let mut current = None;
    loop {
        let candidate = tokio::select! {
            Some(mut batch) = secrets.next() => match batch.pop() {
                Some(((), Some(secret))) => Credentials::read(secret),
                _ => {
                    retry::persist("create the xDS certificate authority", || create(&watcher.client, options, &name)).await;
                    continue;
                }
            },
            () = sleep(options.certificate_lifetime / 3), if current.is_some() => current.take().context("no authority"),
        };
        match candidate.and_then(|authority| serve(authority.issue(options)?).map(|()| authority)) {
            Ok(authority) => {
                let certificate = Some(authority.certificate.clone());
                trusted.send_if_modified(|old| std::mem::replace(old, certificate) != *old);
                current = Some(authority);
            }
            Err(error) => tracing::error!("cannot use the Secret {name}; delete it to get a new one: {error:#}"),
        }
    }
}

async fn create(client: &Client, options: &Options, name: &str) -> Result<()> {
    let Credentials { certificate, key } = Credentials::authority()?;
    let secret = serde_json::from_value(json!({
        "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "chancery"}},
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": certificate, "tls.key": key},
    }))?;
    match Api::<Secret>::namespaced(client.clone(), &options.namespace).create(&PostParams::default(), &secret).await {
        Ok(_) => tracing::info!("made a certificate authority for xDS, in the Secret {name}"),
        Err(kube::Error::Api(status)) if status.is_already_exists() => {}
        Err(error) => bail!(error),
    }
    Ok(())
}

impl Credentials {
    /// It does not expire, since a running proxy cannot learn of a successor.
    pub fn authority() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Chancery xDS authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    fn read(secret: Secret) -> Result<Self> {
        let mut data = secret.data.unwrap_or_default();
        let mut text = |key| data.remove(key).and_then(|bytes| String::from_utf8(bytes.0).ok());
        let (certificate, key) = text("tls.crt").zip(text("tls.key")).context("it needs tls.crt and tls.key")?;
        Ok(Self { certificate, key })
    }

    fn issue(&self, options: &Options) -> Result<Self> {
        // The parser's own error may quote the key.
        let signer = KeyPair::from_pem(&self.key).ok().context("tls.key is not a PKCS #8 key in PEM")?;
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, signer).context("tls.crt is not a certificate")?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed()?;
        let mut params = CertificateParams::new([options.host.clone()])?;
        params.distinguished_name.push(DnType::CommonName, "Chancery xDS server");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + options.certificate_lifetime);
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
    }
}
