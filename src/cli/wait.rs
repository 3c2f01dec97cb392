//! `chancery wait`.
//!
//! A proxy that was once seen to hold the objects counts from then on, so that changes to other objects cannot keep the
//! command from ending.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    WrongCall, gateway_name,
    output::{self, Data, Style, count, plain},
    remote::{self, Proxy, Remote, Servers},
};
use crate::{
    api::{self, Key, Kind, Name},
    files::Files,
};

const INTERVAL: Duration = Duration::from_millis(200);
/// As many of the longest names fit in a URL.
const OBJECTS_IN_A_REQUEST: usize = 100;

/// Wait until objects serve their traffic, and every proxy has acknowledged them as they now stand
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  chancery wait httproute/web -n shop --min-proxies 3 --timeout 2m\n  \
    chancery wait -f manifests/\n  chancery wait --deleted httproute/old")]
pub struct Wait {
    /// The objects, such as httproute/web or gateway/edge
    #[arg(value_name = "KIND/NAME", value_parser = object, required_unless_present = "files")]
    objects: Vec<(Kind, String)>,
    /// Wait for the objects in a file or folder; repeat it for more
    #[arg(short, long, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// The namespace of the objects that are named, and of those in files that are in `default`. With --kubernetes, it is
    /// that of the kubeconfig's context unless given
    #[arg(short, long)]
    namespace: Option<String>,
    /// Wait until no proxy holds the objects any more
    #[arg(long)]
    deleted: bool,
    /// Wait only for the proxies, even if traffic fails, as it does for a Service that is scaled to zero
    #[arg(long, conflicts_with = "deleted")]
    allow_outages: bool,
    /// How many proxies must be connected
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    min_proxies: u32,
    /// When to give up
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = |text: &str| api::Duration::try_from(text.to_owned()))]
    timeout: api::Duration,
    #[command(flatten)]
    remote: Remote,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Style,
}

/// One server's answer about some objects.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rollout {
    objects: Vec<Standing>,
    has_gateways: bool,
    nodes: Vec<Proxy>,
}

#[derive(Deserialize)]
struct Standing {
    object: Option<Value>,
    gateways: Vec<String>,
    outage: Option<String>,
    /// While a RolloutPolicy keeps it from some proxies.
    rollout: Option<Staged>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Staged {
    /// Nothing will come of waiting then.
    is_held: bool,
    message: String,
}

impl std::fmt::Display for Staged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

struct Progress {
    keys: Vec<Key>,
    /// Those of the command line. One that only a file names need not be used by any Gateway.
    named: BTreeSet<Key>,
    deleted: bool,
    allow_outages: bool,
    min_proxies: usize,
    /// The objects' generations in the cluster when the wait began.
    generations: HashMap<Key, i64>,
    /// The number of a request, and the id and address of a proxy that holds its objects.
    holders: HashSet<(usize, String, String)>,
}

/// What there is to tell once the wait is over.
#[derive(Default)]
struct Outcome {
    /// Each by its id and address.
    proxies: BTreeSet<(String, String)>,
    warnings: BTreeSet<String>,
}

impl Wait {
    pub async fn run(self) -> Result<ExitCode> {
        // A wrong call is told before a missing cluster.
        let servers = self.remote.servers().await;
        let usual = servers.as_ref().map_or("default", Servers::usual_namespace);
        let mut progress = self.progress(self.namespace.as_deref().unwrap_or(usual))?;
        let servers = servers?;
        let objects: Vec<String> = progress.keys.iter().map(Key::to_string).collect();
        let mut result = json!({"objects": objects});
        let subject = match &objects[..] {
            [object] => {
                result["object"] = json!(object);
                format!("{object} is")
            }
            _ => format!("{} are", count(objects.len(), "object")),
        };
        let (goal, on) = if self.deleted { ("gone", "from") } else { ("live", "on") };
        let mut obstacle = "no server has answered".to_owned();
        let attempts = async {
            loop {
                match progress.check(&servers).await {
                    Ok(outcome) => return Some(outcome),
                    Err(error) if error.downcast_ref().is_some_and(|own: &Staged| own.is_held) => {
                        obstacle = plain(&format!("{error:#}"));
                        return None;
                    }
                    Err(error) => {
                        let now = plain(&format!("{error:#}"));
                        if std::mem::replace(&mut obstacle, now) != obstacle {
                            output::write(io::stderr(), &format!("waiting: {obstacle}\n")).ok();
                        }
                    }
                }
                tokio::time::sleep(INTERVAL).await;
            }
        };
        let outcome = tokio::time::timeout(self.timeout.into(), attempts).await;
        let after = if outcome.is_err() { format!(" after {}", self.timeout) } else { String::new() };
        result[goal] = json!(matches!(outcome, Ok(Some(_))));
        let Ok(Some(Outcome { proxies, warnings })) = outcome else {
            if self.output == Style::Json {
                result["reason"] = json!(obstacle);
                Data::Json.print(&result)?;
            }
            bail!("{subject} not {goal}{after}: {obstacle}");
        };
        for warning in warnings {
            output::write(io::stderr(), &format!("warning: {}\n", plain(&warning)))?;
        }
        result["proxies"] = proxies.iter().map(|(id, _)| json!(id)).collect();
        match self.output {
            Style::Json => Data::Json.print(&result),
            Style::Text => output::print(&format!("{subject} {goal} {on} {}\n", count(proxies.len(), "proxy"))),
        }
    }

    fn progress(&self, namespace: &str) -> Result<Progress> {
        let is_undated = |kind| {
            self.remote.kubernetes
                && matches!(kind, Kind::Service | Kind::EndpointSlice | Kind::Secret | Kind::ConfigMap)
        };
        let mut named = BTreeSet::new();
        for (kind, name) in &self.objects {
            gateway_name(&format!("{namespace}/{name}"))
                .map_err(|_| anyhow!(WrongCall("names are lower-case letters, digits, `-` and `.`".into())))?;
            let why = "so nothing tells whether a replica has seen its last change";
            ensure!(
                !is_undated(*kind),
                WrongCall(format!("in a cluster, the kind {kind} has no status of Chancery's, {why}"))
            );
            named.insert(kind.key(&Name::new(namespace, &**name)));
        }
        let (_, files) = Files::load(&self.files);
        if files.is_refused() {
            output::diagnostics(io::stderr(), &files.faults)?;
            bail!("the files cannot be read");
        }
        let mut keys = named.clone();
        for Key { kind, name } in files.objects.keys().filter(|key| is_held(key.kind) && !is_undated(key.kind)) {
            let namespace = (&*name.namespace == "default").then_some(namespace);
            keys.insert(kind.key(&name.refer(namespace, &name.name)));
        }
        ensure!(!keys.is_empty(), "the files have no object that a proxy could hold");
        Ok(Progress {
            keys: keys.into_iter().collect(),
            named,
            deleted: self.deleted,
            allow_outages: self.allow_outages,
            min_proxies: self.min_proxies as usize,
            generations: HashMap::new(),
            holders: HashSet::new(),
        })
    }
}

impl Progress {
    /// Fails with what is in the way, until the wait is over.
    async fn check(&mut self, servers: &Servers) -> Result<Outcome> {
        if let Servers::Cluster { client, .. } = servers {
            self.ask_cluster(client).await?;
        }
        let (mut outcome, mut needs_proxies) = (Outcome::default(), !self.deleted);
        for (number, keys) in self.keys.clone().chunks(OBJECTS_IN_A_REQUEST).enumerate() {
            let mut query = form_urlencoded::Serializer::new(String::new());
            let query =
                query.extend_pairs(keys.iter().map(|key| ("object", format!("{}/{}", key.kind, key.name)))).finish();
            let answers = servers.get(&format!("/debug/rollout?{query}")).await?;
            if let Some(refusal) = answers.iter().find_map(remote::refusal) {
                bail!(refusal);
            }
            let rollouts = answers.into_iter().map(serde_json::from_value).collect::<Result<Vec<Rollout>, _>>()?;
            let standings = || rollouts.iter().flat_map(|rollout| keys.iter().zip(&rollout.objects));
            let staged = standings()
                .filter(|(key, own)| self.is_current(key, own))
                .filter_map(|(key, own)| Some((key, own.rollout.clone()?)));
            if let Some((key, staged)) = staged.max_by_key(|(_, staged)| staged.is_held) {
                return Err(anyhow!(staged).context(key.to_string()));
            }
            for (key, standing) in standings() {
                self.judge(key, standing)?;
                outcome.warnings.extend(standing.problems(None).map(|problem| format!("{key}: {problem}")));
                outcome.warnings.extend(standing.outage.clone());
            }
            needs_proxies |= rollouts.iter().any(|rollout| rollout.has_gateways);
            outcome.proxies.extend(self.acknowledged(number, &rollouts)?);
        }
        let (connected, wanted) = (outcome.proxies.len(), self.min_proxies);
        ensure!(!needs_proxies || connected >= wanted, "only {connected} of {wanted} proxies connected");
        Ok(outcome)
    }

    /// A replica may be behind the API server, so that is asked first.
    async fn ask_cluster(&mut self, client: &kube::Client) -> Result<()> {
        for key in &self.keys {
            if self.generations.contains_key(key) {
                continue;
            }
            let generation = generation(client, key).await?;
            ensure!(!self.deleted || generation.is_none(), "the cluster still has {key}");
            let generation = generation.or(self.deleted.then_some(0));
            self.generations.insert(key.clone(), generation.with_context(|| format!("the cluster has no {key}"))?);
        }
        Ok(())
    }

    /// Whether the server speaks of the object as it is now, and not of an earlier edit that it holds.
    fn is_current(&self, key: &Key, standing: &Standing) -> bool {
        let generation = self.generations.get(key).copied().unwrap_or_default();
        standing
            .object
            .as_ref()
            .map_or(self.deleted, |object| !self.deleted && !is_older(&object["status"], generation))
    }

    fn judge(&self, key: &Key, standing: &Standing) -> Result<()> {
        if self.deleted {
            ensure!(standing.object.is_none(), "Chancery still has {key}");
            return Ok(());
        }
        let object = standing.object.as_ref().with_context(|| format!("{key}: Chancery knows no such object"))?;
        let generation = self.generations.get(key).copied().unwrap_or_default();
        ensure!(!is_older(&object["status"], generation), "{key}: Chancery has not seen generation {generation} yet");
        if standing.gateways.is_empty()
            && (self.named.contains(key) || standing.problems(Some("error")).next().is_some())
        {
            let cause = standing.problems(None).next().or(standing.outage.as_deref());
            bail!("{key}: no Gateway serves it{}", cause.map(|cause| format!(": {cause}")).unwrap_or_default());
        }
        match &standing.outage {
            Some(outage) if !self.allow_outages => bail!("{outage}"),
            _ => Ok(()),
        }
    }

    /// The proxies in the answers to one request, if each Gateway has one and all hold what they should.
    fn acknowledged(&mut self, request: usize, rollouts: &[Rollout]) -> Result<Vec<(String, String)>> {
        let proxies: Vec<_> = rollouts.iter().flat_map(|rollout| &rollout.nodes).collect();
        let identity = |proxy: &Proxy| (request, proxy.id.clone(), proxy.address.clone());
        self.holders.extend(proxies.iter().filter(|proxy| proxy.state == "synced").map(|proxy| identity(proxy)));
        let behind: Vec<_> = proxies.iter().filter(|proxy| !self.holders.contains(&identity(proxy))).collect();
        if let Some(proxy) = behind.iter().find(|proxy| proxy.state == "rejected") {
            bail!("{} rejects the {}", proxy.id, proxy.reason());
        }
        if let Some(proxy) = behind.first() {
            bail!("{} yet to acknowledge it, such as {}", count(behind.len(), "proxy"), proxy.id);
        }
        for gateway in rollouts.iter().flat_map(|rollout| &rollout.objects).flat_map(|object| &object.gateways) {
            ensure!(proxies.iter().any(|proxy| proxy.gateway == *gateway), "no proxy of {gateway} is connected");
        }
        Ok(proxies.iter().map(|proxy| (proxy.id.clone(), proxy.address.clone())).collect())
    }
}

impl Standing {
    fn problems(&self, severity: Option<&str>) -> impl Iterator<Item = &str> {
        let problems = self.object.iter().filter_map(|object| object["problems"].as_array()).flatten();
        let chosen = problems.filter(move |problem| severity.is_none_or(|severity| problem["severity"] == severity));
        chosen.filter_map(|problem| problem["message"].as_str())
    }
}

/// Whether any condition in a status is about an earlier generation.
fn is_older(status: &Value, generation: i64) -> bool {
    match status {
        Value::Array(items) => items.iter().any(|item| is_older(item, generation)),
        Value::Object(fields) => match status["observedGeneration"].as_i64() {
            Some(observed) => observed < generation,
            None => fields.values().any(|field| is_older(field, generation)),
        },
        _ => false,
    }
}

async fn generation(client: &kube::Client, Key { kind, name }: &Key) -> Result<Option<i64>> {
    for version in kind.versions() {
        let r#type = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(kind.group(), version, kind.name()),
            kind.plural(),
        );
        let objects = Api::<DynamicObject>::namespaced_with(client.clone(), &name.namespace, &r#type);
        if let Some(object) = objects.get_metadata_opt(&name.name).await? {
            return Ok(Some(object.metadata.generation.unwrap_or_default()));
        }
    }
    Ok(None)
}

fn is_held(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::GatewayClass
            | Kind::Namespace
            | Kind::ReferenceGrant
            | Kind::GatewayParameters
            | Kind::IngressClass
            | Kind::RolloutPolicy
    )
}

fn object(text: &str) -> Result<(Kind, String), String> {
    let (kind, name) = text.split_once('/').ok_or("expected KIND/NAME, such as httproute/web")?;
    let kind = Kind::spelt(kind).ok_or_else(|| format!("Chancery reads no kind {kind}"))?;
    if !is_held(kind) {
        return Err(format!("proxies hold no {kind}; wait for a Gateway or route that depends on it"));
    }
    Ok((kind, name.into()))
}
