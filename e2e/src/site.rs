//! A test's own loopback address and folder.
//!
//! Linux answers on all of 127.0.0.0/8. A site claims one such address by holding a port on it, which keeps out other
//! threads and other test processes alike. Outgoing connections leave from 127.0.0.1, so they take none of its ports.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::TempDir;

use crate::{Backend, BackendBuilder, Ca, Chancery, Client, Envoy, EnvoyBuilder, Output, Serve, manifest};

const CLAIM_PORT: u16 = 20999;

/// Where one test runs Chancery, its proxies and its backends.
pub struct Site {
    pub ip: IpAddr,
    /// The authority that [`Site::https`] trusts.
    pub ca: Ca,
    folder: TempDir,
    next_port: AtomicU16,
    _claim: TcpListener,
}

impl Site {
    pub fn new() -> Self {
        let random = RandomState::new();
        let claim = (0..100).find_map(|attempt| {
            let [x, y, z, ..] = random.hash_one(attempt).to_le_bytes();
            Self::at(IpAddr::from([127, x.max(1), y, z.clamp(1, 254)])).ok()
        });
        claim.expect("no address in 127.0.0.0/8 can be bound")
    }

    /// A site at a given address, unless another holds it.
    pub fn at(ip: IpAddr) -> std::io::Result<Self> {
        let claim = TcpListener::bind((ip, CLAIM_PORT))?;
        let folder = tempfile::Builder::new().prefix("chancery-").tempdir()?;
        fs::create_dir(folder.path().join("manifests"))?;
        Ok(Self { ip, ca: Ca::new(), folder, next_port: AtomicU16::new(CLAIM_PORT + 1), _claim: claim })
    }

    /// Starts Chancery on this site's manifests and one proxy for [`manifest::gateway`], and waits for both.
    pub async fn start(&self) -> (Chancery, Envoy) {
        let chancery = self.chancery().start().await;
        let envoy = self.envoy(&chancery, manifest::GATEWAY).start().await;
        (chancery, envoy)
    }

    pub fn chancery(&self) -> Serve {
        Serve::new(self)
    }

    /// A proxy for `gateway` (`namespace/name`). Proxies of one Gateway share its ports, and the kernel spreads
    /// connections over them.
    pub fn envoy(&self, chancery: &Chancery, gateway: &str) -> EnvoyBuilder {
        EnvoyBuilder::new(self, chancery.xds, gateway)
    }

    pub fn backend(&self, name: &str) -> BackendBuilder {
        BackendBuilder::new(name, self.free_address())
    }

    /// Starts a backend for each name, with a protocol such as [`BackendBuilder::http`], and applies a Service for it:
    /// `{name: NAME, port: 80}` is then a `backendRefs` entry.
    pub fn services<const N: usize>(&self, names: [&str; N], protocol: fn(BackendBuilder) -> Backend) -> [Backend; N] {
        let servers = names.map(|name| protocol(self.backend(name)));
        for server in &servers {
            self.expose(server.name(), [server]);
        }
        servers
    }

    /// Applies a [`manifest::service`] with these servers as its endpoints.
    pub fn expose<'a>(&self, service: &str, servers: impl IntoIterator<Item = &'a Backend>) {
        let slices = servers.into_iter().map(|server| manifest::slice(service, server));
        self.apply(&format!("service-{}", service.replace('/', "-")), slices.chain([manifest::service(service)]));
    }

    /// Creates or replaces `NAME.yaml` among the manifests, atomically.
    pub fn apply(&self, name: &str, documents: impl IntoIterator<Item = impl AsRef<str>>) {
        let text: String = documents.into_iter().map(|document| format!("---\n{}\n", document.as_ref())).collect();
        self.write(&format!("manifests/{name}.yaml"), text);
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.manifests().join(format!("{name}.yaml"))).unwrap();
    }

    /// Creates or replaces a file in this site's folder, atomically.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::write(&draft, content).unwrap();
        fs::rename(&draft, &path).unwrap();
        path
    }

    /// Runs `chancery COMMAND MANIFESTS FLAGS...`, for the commands that take paths.
    pub async fn run(&self, command: &str, flags: &[&str]) -> Output {
        crate::run(&[&[command, self.manifests().to_str().unwrap()], flags].concat()).await
    }

    /// A plaintext client of the listener of [`manifest::gateway`].
    pub fn http(&self) -> Client {
        self.client(manifest::HTTP_PORT)
    }

    /// A TLS client of [`manifest::HTTPS_PORT`] that sends `name` as SNI and `Host`.
    pub fn https(&self, name: &str) -> Client {
        self.client(manifest::HTTPS_PORT).tls(&self.ca, name)
    }

    pub fn client(&self, port: u16) -> Client {
        Client::new(self.address(port))
    }

    pub fn address(&self, port: u16) -> SocketAddr {
        SocketAddr::new(self.ip, port)
    }

    /// An address that this site has not handed out before. Its port is above 21000; tests choose theirs below.
    pub fn free_address(&self) -> SocketAddr {
        self.address(self.next_port.fetch_add(1, Ordering::Relaxed))
    }

    /// The folder that Chancery watches.
    pub fn manifests(&self) -> PathBuf {
        self.path("manifests")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Default for Site {
    fn default() -> Self {
        Self::new()
    }
}

/// The root of the checkout under test.
pub fn repository() -> PathBuf {
    // Cargo sets this when it runs a test or the demo, and the compiled-in value serves a binary started by hand.
    let package = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let root = Path::new(&package).ancestors().find(|folder| folder.join("e2e").is_dir());
    root.expect("the package lies in the repository").to_owned()
}
