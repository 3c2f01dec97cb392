//! A real Envoy, started from the output of `chancery bootstrap` and observed through its admin interface.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::net::SocketAddr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, thread};

use anyhow::{Context, Result, ensure};
use rustix::io::dup2;
use serde_json::{Value, json};

use crate::{Client, Output, Process, Site, eventually, repository, run};

/// A running proxy.
pub struct Envoy {
    pub process: Process,
    pub node_id: String,
    pub admin: Client,
}

impl Envoy {
    /// Waits until the proxy has its first configuration and listens.
    pub async fn ready(&mut self) {
        let ready = self.admin.get("/ready");
        self.process.wait_until("Envoy is ready", async || ready.send().await?.with_status(200)).await;
    }

    /// The sum of the counters and gauges whose name matches the regular expression; 0 if there is none.
    pub async fn stat(&self, pattern: &str) -> u64 {
        let filter: String = pattern.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let stats = self.admin.get(&format!("/stats?filter={filter}")).await.assert_status(200).text();
        stats.lines().filter_map(|line| line.rsplit_once(": ")?.1.parse::<u64>().ok()).sum()
    }

    pub async fn until_stat(&self, pattern: &str, expected: u64) {
        eventually(&format!("{pattern} is {expected}"), async || {
            let actual = self.stat(pattern).await;
            ensure!(actual == expected, "it is {actual}");
            Ok(())
        })
        .await
    }

    /// How many requests of clients it has answered with a status of a class, such as 5 for 5xx.
    pub async fn answers(&self, class: u8) -> u64 {
        self.stat(&format!(r"^http\.[^.]*[0-9][^.]*\.downstream_rq_{class}xx$")).await
    }

    /// How many updates of any type the proxy has rejected.
    pub async fn rejections(&self) -> u64 {
        self.stat(r"\.update_rejected$").await
    }

    /// Waits for the first line of [`Self::access_log`] whose `field` is `value`.
    pub async fn until_logged(&self, field: &str, value: &str) -> Value {
        eventually(&format!("{value} is logged"), async || {
            let found = self.access_log().into_iter().find(|line| line[field] == value);
            found.with_context(|| format!("the log is:\n{}", self.process.stdout()))
        })
        .await
    }

    pub async fn config_dump(&self) -> Value {
        self.admin.get("/config_dump?include_eds").await.assert_status(200).json()
    }

    /// The JSON lines on standard output so far.
    pub fn access_log(&self) -> Vec<Value> {
        self.process.stdout().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

/// How to run a proxy: over delta ADS, with one worker and a drain time of one second.
pub struct EnvoyBuilder {
    gateway: String,
    xds: SocketAddr,
    admin: SocketAddr,
    node_id: String,
    bootstrap_flags: Vec<String>,
    drain_seconds: u32,
    disabled: Option<&'static str>,
    another_user: bool,
    socket: bool,
    files: PathBuf,
}

impl EnvoyBuilder {
    /// For a proxy whose server at `xds` need not run yet.
    pub fn new(site: &Site, xds: SocketAddr, gateway: &str) -> Self {
        let admin = site.free_address();
        let node_id = format!("envoy-{}", admin.port());
        let files = site.path(&node_id);
        Self {
            gateway: gateway.into(),
            xds,
            admin,
            node_id,
            bootstrap_flags: Vec::new(),
            drain_seconds: 1,
            disabled: None,
            another_user: false,
            socket: false,
            files,
        }
    }

    pub fn admin_port(&self) -> u16 {
        self.admin.port()
    }

    pub fn sotw(self, sotw: bool) -> Self {
        self.bootstrap_flags(if sotw { &["--sotw"] } else { &[] })
    }

    pub fn bootstrap_flags(mut self, flags: &[&str]) -> Self {
        self.bootstrap_flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn drain_seconds(self, drain_seconds: u32) -> Self {
        Self { drain_seconds, ..self }
    }

    /// As if Envoy were built without the extension `CATEGORY/NAME`.
    pub fn without(self, extension: &'static str) -> Self {
        Self { disabled: Some(extension), ..self }
    }

    /// Without root, this needs `unshare` and a range in `/etc/subuid`.
    pub fn as_another_user(self) -> Self {
        Self { another_user: true, ..self }
    }

    /// Its standard error is a socket, as under systemd.
    pub fn logging_to_a_socket(self) -> Self {
        Self { socket: true, ..self }
    }

    /// Starts the proxy and waits until it is ready.
    pub async fn start(self) -> Envoy {
        let mut envoy = self.spawn().await;
        envoy.ready().await;
        envoy
    }

    /// Starts the proxy and waits only for its admin interface.
    pub async fn spawn(self) -> Envoy {
        let bootstrap = self.bootstrap().await;
        self.spawn_with(&bootstrap).await
    }

    /// What `chancery bootstrap` prints for it.
    pub async fn bootstrap(&self) -> String {
        let xds = self.xds.to_string();
        let mut arguments =
            vec!["bootstrap", "--gateway", &self.gateway, "--xds-server", &xds, "--node-id", &self.node_id];
        arguments.extend(self.bootstrap_flags.iter().map(String::as_str));
        run(&arguments).await.success()
    }

    /// Like [`Self::spawn`], from any bootstrap in YAML or JSON.
    pub async fn spawn_with(self, bootstrap: &str) -> Envoy {
        let path = self.files.with_extension("yaml");
        fs::write(&path, bootstrap).unwrap();
        let socket = json!({"address": self.admin.ip(), "port_value": self.admin.port()});
        let overlay = json!({"admin": {"address": {"socket_address": socket}}});

        let mut command = Command::new(envoy_bin());
        if self.another_user {
            let is_root = rustix::process::geteuid().is_root();
            command = Command::new(if is_root { "setpriv" } else { "unshare" });
            command.args((!is_root).then_some(["--map-auto", "--keep-caps", "setpriv"]).into_iter().flatten());
            // The capability lets it read the test's files.
            command.args(["--reuid=4242", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]);
            command.arg("--pdeathsig=KILL").arg(envoy_bin());
        }
        command.arg("--config-path").arg(path).args(["--config-yaml", &overlay.to_string()]);
        command.args(["--concurrency", "1", "--disable-hot-restart", "--log-level", "warn"]);
        command.args(["--file-flush-interval-msec", "50", "--drain-time-s", &self.drain_seconds.to_string()]);
        command.args(self.disabled.into_iter().flat_map(|extension| ["--disable-extensions", extension]));
        if self.socket {
            let (mut ours, theirs) = UnixStream::pair().unwrap();
            let mut log = File::options().create(true).append(true).open(self.files.with_extension("log")).unwrap();
            thread::spawn(move || io::copy(&mut ours, &mut log));
            // SAFETY: the closure makes one system call and allocates nothing, and descriptor 2 is open and stays so.
            unsafe { command.pre_exec(move || Ok(dup2(&theirs, &mut ManuallyDrop::new(OwnedFd::from_raw_fd(2)))?)) };
        }
        let mut process = Process::spawn(&mut command, &self.files);
        let admin = Client::new(self.admin);
        process.wait_until("Envoy's admin interface answers", async || admin.get("/ready").send().await).await;
        Envoy { process, node_id: self.node_id, admin }
    }
}

/// Runs `envoy --mode validate` on a bootstrap file.
pub async fn validate(bootstrap: &Path) -> Result<()> {
    let mut command = tokio::process::Command::new(envoy_bin());
    command.args(["--mode", "validate", "--log-level", "error", "--config-path"]).arg(bootstrap);
    let output = Output::of(&mut command).await;
    ensure!(output.code == Some(0), "{}", output.stderr);
    Ok(())
}

/// `$ENVOY_BIN`, or else `.tools/bin/envoy`, or else `envoy` on the `PATH`.
pub fn envoy_bin() -> PathBuf {
    let search = env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(repository().join(".tools/bin")).chain(env::split_paths(&search));
    let installed = || folders.map(|folder| folder.join("envoy")).find(|path| path.is_file());
    let path = env::var_os("ENVOY_BIN").map(PathBuf::from).or_else(installed);
    path.expect("Envoy is missing: run `make envoy`, or set ENVOY_BIN")
}
