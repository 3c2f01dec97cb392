//! A test's share of the cluster that `e2e/cluster/cluster` runs.
//!
//! Every test starts with the standard CRDs of Gateway API v1.7, the chart installed with its defaults, and a
//! namespace of its own that enforces the restricted Pod Security Standard. Tests run side by side, except those that
//! disturb the installation: each has the cluster to itself, and the next test puts things right.

use std::fmt::Debug;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit};

/// The namespace of the chart's release.
pub const SYSTEM: &str = "chancery-system";

const PATIENCE: Duration = Duration::from_secs(180);
const SHARES: u32 = 16;

static TURNS: RwLock<()> = RwLock::const_new(());
/// Lets one test at a time wait for the whole cluster, so that those who share it are not split into many rounds.
static NEXT_ALONE: Mutex<()> = Mutex::const_new(());
static PRISTINE: Mutex<bool> = Mutex::const_new(false);
/// The machine, in shares of one test that starts pods. The kernel divides its time by container, so beside many of
/// those a test's own API server would stall for longer than a Lease allows.
static PROCESSORS: Semaphore = Semaphore::const_new(SHARES as usize);

/// Room for an API server outside the cluster.
pub async fn half_the_machine() -> SemaphorePermit<'static> {
    // One at a time queues for shares, so that the cluster's tests do not wait behind all of them.
    static NEXT: Mutex<()> = Mutex::const_new(());
    let _next = NEXT.lock().await;
    PROCESSORS.acquire_many(SHARES / 2).await.unwrap()
}

/// A namespace for a test that leaves the installation alone.
pub async fn shared(name: &str) -> Turn<(RwLockReadGuard<'static, ()>, SemaphorePermit<'static>)> {
    let _guard = (TURNS.read().await, PROCESSORS.acquire().await.unwrap());
    restore().await;
    Turn { namespace: Namespace::create(name).await, _guard }
}

/// A namespace for a test that may change anything, while no other test runs.
pub async fn exclusive(name: &str) -> Exclusive {
    let _guard = {
        let _next = NEXT_ALONE.lock().await;
        TURNS.write().await
    };
    restore().await;
    *PRISTINE.lock().await = false;
    Turn { namespace: Namespace::create(name).await, _guard }
}

async fn restore() {
    let mut pristine = PRISTINE.lock().await;
    if !*pristine {
        cluster(&["api", "start"]).await;
        cluster(&["crds", "v1.7.0", "standard"]).await;
        cluster(&["install"]).await;
        *pristine = true;
    }
}

pub struct Turn<Guard> {
    namespace: Namespace,
    _guard: Guard,
}

pub type Exclusive = Turn<RwLockWriteGuard<'static, ()>>;

impl<Guard> Deref for Turn<Guard> {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Exclusive {
    /// Runs a command of `e2e/cluster/cluster`, such as `api stop`, `crds v1.4.0 experimental` or
    /// `install --set replicas=1`.
    pub async fn cluster(&self, command: &str) {
        cluster(&command.split(' ').collect::<Vec<_>>()).await;
    }
}

/// A namespace, deleted when dropped. A failing test prints what it held first.
pub struct Namespace {
    pub name: String,
}

impl Namespace {
    pub async fn create(name: &str) -> Self {
        let manifest = format!(
            "{{apiVersion: v1, kind: Namespace,
               metadata: {{name: {name}, labels: {{pod-security.kubernetes.io/enforce: restricted}}}}}}"
        );
        kubectl(&format!("delete namespace {name} --ignore-not-found")).await;
        run("kubectl", &["create", "--filename", "-"], &manifest).await.unwrap();
        Self { name: name.to_owned() }
    }

    pub async fn apply(&self, manifests: &str) {
        self.try_apply(manifests).await.unwrap_or_else(|error| panic!("{error}"));
    }

    /// The error is the API server's refusal.
    pub async fn try_apply(&self, manifests: &str) -> Result<String, String> {
        let arguments = ["--namespace", &self.name, "apply", "--server-side", "--force-conflicts", "--filename", "-"];
        run("kubectl", &arguments, manifests).await
    }

    /// Runs kubectl in this namespace. The command is split at spaces.
    pub async fn kubectl(&self, command: &str) -> String {
        kubectl(&format!("--namespace {} {command}", self.name)).await
    }

    /// What `kubectl get` prints for `gateway/web` or `pods --selector app=web`; null for a missing object.
    pub async fn get(&self, what: &str) -> Value {
        get(&format!("--namespace {} {what}", self.name)).await
    }

    /// Waits until the object passes `test`, and returns it.
    pub async fn wait(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        until(what, async || self.get(what).await, test).await
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let kubectl = |command: &str| {
            let arguments =
                ["--request-timeout", "10s", "--namespace", &self.name].into_iter().chain(command.split(' '));
            let output = std::process::Command::new("kubectl").args(arguments).output();
            output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
        };
        if std::thread::panicking() {
            eprintln!("{}", kubectl("get pods,services,events --output wide"));
            eprintln!("{}", kubectl("logs --selector app.kubernetes.io/managed-by=chancery --prefix --tail 20"));
        }
        kubectl(&format!("delete namespace {} --wait=false", self.name));
    }
}

/// The condition of the given type in `status`, if it is about the object's current generation; otherwise null.
pub fn condition<'a>(object: &Value, status: &'a Value, kind: &str) -> &'a Value {
    let current = |condition: &&Value| condition["observedGeneration"] == object["metadata"]["generation"];
    items(&status["conditions"]).iter().filter(current).find(|condition| condition["type"] == kind).unwrap_or_default()
}

/// The elements of an array; none for anything else.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// Looks again and again until what it sees passes `test`, and returns that.
pub async fn until<T: Debug>(what: &str, mut look: impl AsyncFnMut() -> T, test: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let seen = look().await;
        if test(&seen) {
            return seen;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}; last saw {seen:?}");
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
}

pub async fn get(what: &str) -> Value {
    let json = kubectl(&format!("get {what} --ignore-not-found --output json")).await;
    if json.is_empty() { Value::Null } else { serde_json::from_str(&json).unwrap() }
}

/// Runs kubectl as the cluster's administrator. The command is split at spaces.
pub async fn kubectl(command: &str) -> String {
    try_kubectl(command).await.unwrap_or_else(|error| panic!("{error}"))
}

pub async fn try_kubectl(command: &str) -> Result<String, String> {
    run("kubectl", &command.split(' ').collect::<Vec<_>>(), "").await
}

async fn cluster(arguments: &[&str]) {
    run(repository("e2e/cluster/cluster"), arguments, "").await.unwrap_or_else(|error| panic!("{error}"));
}

/// A program's output, or what it complained of.
pub async fn run(program: impl AsRef<Path>, arguments: &[&str], input: &str) -> Result<String, String> {
    let program = program.as_ref();
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap_or_else(|error| panic!("{}: {error}; run these tests with `make test-cluster`", program.display()));
    let mut stdin = child.stdin.take().unwrap();
    // A program that stops reading has failed, and its exit status says so.
    let (_, output) = tokio::join!(async move { stdin.write_all(input.as_bytes()).await }, child.wait_with_output());
    let output = output.unwrap();
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap())
    } else {
        Err(format!("{} {}: {}", program.display(), arguments.join(" "), String::from_utf8_lossy(&output.stderr)))
    }
}

/// A path below the repository's root, such as `deploy/chancery.yaml`.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
