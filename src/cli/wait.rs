//! `chancery wait`.
//!
//! A proxy that was once seen to hold the object counts from then on, so that changes to other objects cannot keep the
//! command from ending.

use std::{collections::HashSet, io, process::ExitCode, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    WrongCall, gateway_name,
    output::{self, Data, Style, count, plain},
    remote::{Proxy, Remote, Servers},
};
use crate::api::{self, Key, Kind, Name};

const INTERVAL: Duration = Duration::from_millis(200);

/// Wait until every proxy that serves an object has acknowledged it as it now stands
#[derive(clap::Args)]
#[command(after_help = "Example:\n  chancery wait httproute/web -n shop --min-proxies 3 --timeout 2m")]
pub struct Wait {
    /// The object, such as httproute/web or gateway/edge
    #[arg(value_name = "KIND/NAME", value_parser = object)]
    object: (Kind, String),
    /// The object's namespace
    #[arg(short, long, default_value = "default")]
    namespace: String,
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

/// One server's answer.
#[derive(Deserialize)]
struct Rollout {
    object: Option<Value>,
    errors: Vec<Value>,
    gateways: Vec<String>,
    nodes: Vec<Proxy>,
}

struct Progress {
    key: Key,
    min_proxies: usize,
    /// The object's generation in the cluster when the wait began.
    generation: Option<i64>,
    /// The id and address of each proxy that holds the object.
    holders: HashSet<(String, String)>,
}

impl Wait {
    pub async fn run(self) -> Result<ExitCode> {
        let (kind, name) = self.object;
        gateway_name(&format!("{}/{name}", self.namespace))
            .map_err(|_| anyhow!(WrongCall("names are lower-case letters, digits, `-` and `.`".into())))?;
        if self.remote.kubernetes
            && matches!(kind, Kind::Service | Kind::EndpointSlice | Kind::Secret | Kind::ConfigMap)
        {
            let why = "so nothing tells whether a replica has seen its last change";
            bail!(WrongCall(format!("in a cluster, the kind {kind} has no status of Chancery's, {why}")));
        }
        let key = kind.key(&Name::new(self.namespace, name));
        let mut progress = Progress {
            key: key.clone(),
            min_proxies: self.min_proxies as usize,
            generation: None,
            holders: HashSet::new(),
        };
        let servers = self.remote.servers().await?;
        let mut obstacle = "no server has answered".to_owned();
        let attempts = async {
            loop {
                match progress.check(&servers).await {
                    Ok(rollouts) => return rollouts,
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
        let Ok(rollouts) = tokio::time::timeout(self.timeout.into(), attempts).await else {
            if self.output == Style::Json {
                Data::Json.print(&json!({"object": key.to_string(), "live": false, "reason": obstacle}))?;
            }
            bail!("{key} is not live after {}: {obstacle}", self.timeout);
        };
        let proxies: Vec<_> = rollouts.iter().flat_map(|rollout| &rollout.nodes).map(|proxy| &proxy.id).collect();
        for problem in rollouts.iter().take(1).flat_map(Rollout::problems) {
            output::write(io::stderr(), &format!("warning: {}\n", plain(problem)))?;
        }
        match self.output {
            Style::Json => Data::Json.print(&json!({"object": key.to_string(), "live": true, "proxies": proxies})),
            Style::Text => output::print(&format!("{key} is live on {}\n", count(proxies.len(), "proxy"))),
        }
    }
}

impl Progress {
    /// The servers' answers if the wait is over, and otherwise why it is not.
    async fn check(&mut self, servers: &Servers) -> Result<Vec<Rollout>> {
        let Key { kind, name } = &self.key;
        if let (Servers::Cluster { client, .. }, None) = (servers, self.generation) {
            self.generation = Some(generation(client, &self.key).await?);
        }
        let answers = servers.get(&format!("/debug/objects/{kind}/{name}")).await?;
        let rollouts = answers.into_iter().map(serde_json::from_value).collect::<Result<Vec<Rollout>, _>>()?;
        for rollout in &rollouts {
            rollout.is_served(self.generation.unwrap_or_default())?;
        }
        let proxies: Vec<_> = rollouts.iter().flat_map(|rollout| &rollout.nodes).collect();
        let identity = |proxy: &Proxy| (proxy.id.clone(), proxy.address.clone());
        self.holders.extend(proxies.iter().filter(|proxy| proxy.state == "synced").map(|proxy| identity(proxy)));
        let behind: Vec<_> = proxies.iter().filter(|proxy| !self.holders.contains(&identity(proxy))).collect();
        if let Some(proxy) = behind.iter().find(|proxy| proxy.state == "rejected") {
            bail!("{} rejects the {}", proxy.id, proxy.reason());
        }
        if let Some(proxy) = behind.first() {
            bail!("{} yet to acknowledge it, such as {}", count(behind.len(), "proxy"), proxy.id);
        }
        for gateway in rollouts.iter().flat_map(|rollout| &rollout.gateways) {
            ensure!(proxies.iter().any(|proxy| proxy.gateway == *gateway), "no proxy of {gateway} is connected");
        }
        ensure!(proxies.len() >= self.min_proxies, "only {} of {} proxies connected", proxies.len(), self.min_proxies);
        Ok(rollouts)
    }
}

impl Rollout {
    fn is_served(&self, generation: i64) -> Result<()> {
        if let Some(error) = self.errors.first() {
            let [file, message] = ["file", "message"].map(|field| error[field].as_str().unwrap_or_default());
            bail!("the files are refused: {file}: {message}");
        }
        let Some(object) = &self.object else { bail!("Chancery knows no such object") };
        ensure!(!is_older(&object["status"], generation), "Chancery has not seen generation {generation} yet");
        let cause = self.problems().next().map(|problem| format!(": {problem}")).unwrap_or_default();
        ensure!(!self.gateways.is_empty(), "no Gateway serves it{cause}");
        Ok(())
    }

    fn problems(&self) -> impl Iterator<Item = &str> {
        let problems = self.object.iter().filter_map(|object| object["problems"].as_array()).flatten();
        problems.filter_map(|problem| problem["message"].as_str())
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

async fn generation(client: &kube::Client, Key { kind, name }: &Key) -> Result<i64> {
    for version in kind.versions() {
        let r#type = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(kind.group(), version, kind.name()),
            kind.plural(),
        );
        let objects = Api::<DynamicObject>::namespaced_with(client.clone(), &name.namespace, &r#type);
        if let Some(object) = objects.get_metadata_opt(&name.name).await? {
            return Ok(object.metadata.generation.unwrap_or_default());
        }
    }
    bail!("the cluster has no such object")
}

fn object(text: &str) -> Result<(Kind, String), String> {
    let (kind, name) = text.split_once('/').ok_or("expected KIND/NAME, such as httproute/web")?;
    let kind = Kind::spelt(kind).ok_or_else(|| format!("Chancery reads no kind {kind}"))?;
    if matches!(kind, Kind::GatewayClass | Kind::Namespace | Kind::ReferenceGrant | Kind::GatewayParameters) {
        return Err(format!("proxies hold no {kind}; wait for a Gateway or route that depends on it"));
    }
    Ok((kind, name.into()))
}
