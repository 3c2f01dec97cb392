//! The server's side of TLS. A new certificate applies from the next handshake, and a bad one never replaces a good one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio_rustls::TlsAcceptor;

/// Clones share one certificate.
#[derive(Clone)]
pub struct Tls {
    current: Arc<Mutex<(Pem, TlsAcceptor)>>,
    files: Option<Arc<Files>>,
}

impl Tls {
    /// Serves a certificate chain and its key, both in PEM, and asks clients for no certificate.
    pub fn new(chain: &[u8], key: &[u8]) -> Result<Self> {
        Self::start(Pem { chain: chain.into(), key: key.into(), client_ca: None }, None)
    }

    /// Serves PEM files as they are at each handshake. With `client_ca`, a proxy must present a certificate that it
    /// signed and that names the proxy's Gateway.
    pub fn from_files(chain: &Path, key: &Path, client_ca: Option<&Path>) -> Result<Self> {
        let files = Files { chain: chain.into(), key: key.into(), client_ca: client_ca.map(Into::into) };
        Self::start(files.read()?, Some(Arc::new(files)))
    }

    /// Renews what [`Tls::new`] was given.
    pub fn replace(&self, chain: &[u8], key: &[u8]) -> Result<()> {
        self.load(Pem { chain: chain.into(), key: key.into(), client_ca: None })
    }

    pub(super) async fn acceptor(&self) -> TlsAcceptor {
        if let Some(files) = self.files.clone() {
            let tls = self.clone();
            let reload = tokio::task::spawn_blocking(move || tls.load(files.read()?));
            if let Ok(Err(error)) = reload.await {
                tracing::warn!("keeping the previous xDS certificate: {error:#}");
            }
        }
        self.current.lock().1.clone()
    }

    fn start(pem: Pem, files: Option<Arc<Files>>) -> Result<Self> {
        let acceptor = pem.acceptor()?;
        Ok(Self { current: Arc::new(Mutex::new((pem, acceptor))), files })
    }

    fn load(&self, pem: Pem) -> Result<()> {
        let mut current = self.current.lock();
        if current.0 != pem {
            let acceptor = pem.acceptor()?;
            *current = (pem, acceptor);
            tracing::info!("loaded a new xDS certificate");
        }
        Ok(())
    }
}

struct Files {
    chain: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

impl Files {
    fn read(&self) -> Result<Pem> {
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let client_ca = self.client_ca.as_ref().map(read).transpose()?;
        Ok(Pem { chain: read(&self.chain)?, key: read(&self.key)?, client_ca })
    }
}

#[derive(PartialEq)]
struct Pem {
    chain: Vec<u8>,
    key: Vec<u8>,
    client_ca: Option<Vec<u8>>,
}

impl Pem {
    fn acceptor(&self) -> Result<TlsAcceptor> {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake")]
        let provider = Arc::new(ring::default_provider());
        let clients = match &self.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                for root in certificates(pem, "client CA")? {
                    roots.add(root).context("the xDS client CA is not a valid certificate")?;
                }
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
            }
        };
        // The parser's own error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok().context("the xDS key is not a private key in PEM")?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(certificates(&self.chain, "certificate")?, key)
            .context("the xDS key cannot be used with the xDS certificate")?;
        config.alpn_protocols = vec![b"h2".into()];
        Ok(Arc::new(config).into())
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!certificates.is_empty(), "the xDS {what} is not a list of certificates in PEM");
    Ok(certificates)
}
