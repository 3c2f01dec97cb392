//! The `chancery` binary: `serve` as a process, and the other commands run to their end.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use serde_json::Value;

use crate::{Client, Process, Site, eventually, repository};

/// A running `chancery serve`.
pub struct Chancery {
    pub process: Process,
    pub xds: SocketAddr,
    pub debug: SocketAddr,
    pub metrics: SocketAddr,
    serve: Serve,
}

impl Chancery {
    /// Reads a route of the debug endpoint, such as `/debug/nodes`.
    pub async fn get(&self, path: &str) -> Value {
        Client::new(self.debug).get(path).await.assert_status(200).json()
    }

    /// The entry of `Kind/name` or `Kind/namespace/name` in `/debug/objects`, or null.
    pub async fn object(&self, object: &str) -> Value {
        let (kind, name) = object.split_once('/').expect("the object has a kind");
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        let all = self.get("/debug/objects").await;
        let mut entries = all["objects"].as_array().expect("a list of objects").iter();
        let here = |entry: &Value| entry["namespace"].as_str().is_none_or(|it| it.is_empty() || it == namespace);
        entries.find(|entry| entry["kind"] == kind && entry["name"] == name && here(entry)).cloned().unwrap_or_default()
    }

    /// Waits until an [object](Self::object) has a condition such as `Accepted=False`, or `Accepted=False/Reason`, and
    /// returns it. `Kind/name#listener` looks at one listener; otherwise any parent or ancestor counts.
    pub async fn until_condition(&self, object: &str, expected: &str) -> Value {
        let (object, listener) = object.split_once('#').map_or((object, None), |(object, name)| (object, Some(name)));
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        eventually(&format!("{object} has {expected}"), async || {
            let status = self.object(object).await["status"].take();
            let holders = match listener {
                Some(name) => list(&status["listeners"]).into_iter().filter(|it| it["name"] == name).collect(),
                None => [list(&status["parents"]), list(&status["ancestors"]), vec![status.clone()]].concat(),
            };
            let found = holders.iter().flat_map(|holder| list(&holder["conditions"])).find(|condition| {
                let [kind, status, reason] = ["type", "status", "reason"].map(|key| condition[key].as_str().unwrap());
                [format!("{kind}={status}"), format!("{kind}={status}/{reason}")].iter().any(|text| text == expected)
            });
            found.with_context(|| format!("its status is {status}"))
        })
        .await
    }

    /// Waits until a file of the state folder holds a text, and returns its path.
    pub async fn until_saved(&self, text: &str) -> PathBuf {
        eventually(&format!("{text} is saved"), async || {
            let files = std::fs::read_dir(self.serve.state_dir())?.map(|entry| entry.unwrap().path());
            let mut files = files.filter(|file| file.extension().is_some_and(|it| it != "draft"));
            files
                .find(|file| std::fs::read_to_string(file).is_ok_and(|own| own.contains(text)))
                .context("no file holds it")
        })
        .await
    }

    /// Waits until an [object](Self::object) has a problem that says this, and returns the problem.
    pub async fn until_problem(&self, object: &str, text: &str) -> Value {
        eventually(&format!("{object} has the problem {text:?}"), async || {
            let entry = self.object(object).await;
            let mut problems = entry["problems"].as_array().into_iter().flatten();
            problems
                .find(|problem| problem.to_string().contains(text))
                .cloned()
                .with_context(|| format!("it is {entry}"))
        })
        .await
    }

    /// Waits until the first entry of `/debug/rollouts` passes a test, and returns it.
    pub async fn until_rollout(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || {
            let rollout = self.get("/debug/rollouts").await["rollouts"][0].take();
            anyhow::ensure!(test(&rollout), "the rollout is {rollout:#}");
            Ok(rollout)
        })
        .await
    }

    /// Runs a command that asks this server. It is split at spaces.
    pub async fn ask(&self, command: &str) -> Output {
        run(&format!("{command} --server {}", self.debug).split(' ').collect::<Vec<_>>()).await
    }

    /// Kills the process if it still runs, and starts another on the same addresses.
    pub async fn restart(&mut self) {
        self.process.kill().await;
        *self = self.serve.clone().start().await;
    }

    /// Like [`Self::restart`], without waiting until it is ready.
    pub async fn respawn(&mut self) {
        self.process.kill().await;
        *self = self.serve.clone().spawn();
    }
}

/// How to run `chancery serve`. Each has addresses of its own, so two on a site are replicas.
#[derive(Clone)]
pub struct Serve {
    program: PathBuf,
    files: PathBuf,
    kubeconfig: Option<PathBuf>,
    flags: Vec<String>,
    bind: IpAddr,
    xds: SocketAddr,
    debug: SocketAddr,
    metrics: SocketAddr,
    logs: PathBuf,
}

impl Serve {
    pub(crate) fn new(site: &Site) -> Self {
        let [xds, debug, metrics] = std::array::from_fn(|_| site.free_address());
        let logs = site.path(&format!("chancery-{}", xds.port()));
        let (program, files) = (chancery_bin(), site.manifests());
        Self { program, files, kubeconfig: None, flags: Vec::new(), bind: site.ip, xds, debug, metrics, logs }
    }

    /// Serves `path` in place of the site's manifests.
    pub fn files(self, path: impl Into<PathBuf>) -> Self {
        Self { files: path.into(), ..self }
    }

    /// Runs another build.
    pub fn program(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    /// Serves a cluster in place of files.
    pub fn kubernetes(self, kubeconfig: PathBuf) -> Self {
        Self { kubeconfig: Some(kubeconfig), ..self }
    }

    /// Listens on the ports that the other commands assume.
    pub fn default_ports(self) -> Self {
        let [xds, debug, metrics] = [18000, 18001, 18002].map(|port| SocketAddr::new(self.bind, port));
        Self { xds, debug, metrics, ..self }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    fn state_dir(&self) -> PathBuf {
        self.logs.with_extension("state")
    }

    /// Starts the server and waits until it is ready.
    pub async fn start(self) -> Chancery {
        let mut chancery = self.spawn();
        let ready = Client::new(chancery.metrics).get("/readyz");
        chancery.process.wait_until("Chancery is ready", async || ready.send().await?.with_status(200)).await;
        chancery
    }

    pub fn spawn(self) -> Chancery {
        let mut command = Command::new(&self.program);
        match &self.kubeconfig {
            Some(kubeconfig) => command.args(["serve", "--kubernetes"]).env("KUBECONFIG", kubeconfig),
            None => command.args(["serve", "--files"]).arg(&self.files),
        };
        command.env("CHANCERY_STATE_DIR", self.state_dir()).args(&self.flags).args([
            format!("--bind-address={}", self.bind),
            format!("--xds-address={}", self.xds),
            format!("--debug-address={}", self.debug),
            format!("--metrics-address={}", self.metrics),
        ]);
        let process = Process::spawn(&mut command, &self.logs);
        Chancery { process, xds: self.xds, debug: self.debug, metrics: self.metrics, serve: self }
    }
}

/// Runs `chancery ARGUMENTS...` to its end.
pub async fn run(arguments: &[&str]) -> Output {
    Output::of(tokio::process::Command::new(chancery_bin()).args(arguments)).await
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub async fn of(command: &mut tokio::process::Command) -> Self {
        let output = command.kill_on_drop(true).output().await.unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// `$CHANCERY_BIN`, or else the checkout's debug build.
pub fn chancery_bin() -> PathBuf {
    let path = std::env::var_os("CHANCERY_BIN").map_or_else(|| repository().join("target/debug/chancery"), Into::into);
    assert!(path.is_file(), "{} is missing: run `cargo build --bin chancery`", path.display());
    path
}
