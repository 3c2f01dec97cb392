//! `chancery rollout`.
//!
//! The debug address is only read. A command goes where the configuration is: onto the Gateway in a cluster, and into the
//! state folder with files.

use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    WrongCall, gateway_name,
    output::{self, Data, Style},
    remote::{Remote, Servers},
};
use crate::{
    api::{Key, Kind, Name},
    files::StateFile,
    rollout::{Command, Verb},
};

const ROUTE: &str = "/debug/rollouts";
const PATIENCE: Duration = Duration::from_secs(30);

/// Watch and steer how changes reach a Gateway's proxies
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  chancery rollout status\n  chancery rollout undo --gateway shop/web --kubernetes\n  \
    chancery rollout promote httproute/shop/cart"
)]
pub struct Rollout {
    /// What to do
    #[arg(value_name = "ACTION")]
    action: Action,
    /// For promote, the objects whose changes go to all proxies [default: those that are rolling, or else all that wait]
    #[arg(value_name = "KIND/NAMESPACE/NAME", value_parser = object)]
    objects: Vec<Key>,
    /// The Gateway, which may be left out if there is only one
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = gateway_name)]
    gateway: Option<String>,
    #[command(flatten)]
    remote: Remote,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Style,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Show the step, the proxies, the error rates and what waits. Exits 1 if a change is held
    Status,
    /// List the latest changes, and what became of each
    History,
    /// Keep edits from going further, unless they tighten a guard
    Pause,
    /// Let them go on
    Resume,
    /// Send changes to all proxies now
    Promote,
    /// Take back the change that is rolling out, or else the last one, and hold it
    Undo,
}

impl Rollout {
    pub async fn run(self) -> Result<ExitCode> {
        ensure!(
            self.objects.is_empty() || self.action == Action::Promote,
            WrongCall("only promote takes objects".into())
        );
        let servers = self.remote.servers().await?;
        let answers = servers.get(ROUTE).await?;
        let gateways: Vec<&str> = list(&answers[0]["gateways"]).iter().filter_map(Value::as_str).collect();
        if let Some(gateway) = &self.gateway {
            ensure!(gateways.contains(&gateway.as_str()), "there is no Gateway {gateway} to serve");
        }
        let verb = match self.action {
            Action::Status | Action::History => {
                return show(&answers[0], self.gateway.as_deref(), self.action, self.output);
            }
            Action::Pause => Verb::Pause,
            Action::Resume => Verb::Resume,
            Action::Promote => Verb::Promote,
            Action::Undo => Verb::Undo,
        };
        let gateway = match (self.gateway.as_deref(), &gateways[..]) {
            (Some(gateway), _) | (None, &[gateway]) => Name::parse(gateway),
            (None, all) => bail!(WrongCall(format!("give --gateway; there are {} Gateways", all.len()))),
        };
        let command = Command { id: format!("{:016x}", fastrand::u64(..)), verb, objects: self.objects };
        send(&servers, &answers, &gateway, &command).await?;
        let answer = tokio::time::timeout(PATIENCE, answer(&servers, &command.id)).await;
        let answer =
            answer.ok().context("no server has obeyed yet; the command stands until another replaces it")??;
        let message = output::plain(answer["message"].as_str().unwrap_or_default());
        ensure!(answer["succeeded"] == true, "Gateway {gateway}: {message}");
        match self.output {
            Style::Json => Data::Json.print(&json!({"gateway": gateway, "message": message})),
            Style::Text => output::print(&format!("Gateway {gateway}: {message}\n")),
        }
    }
}

async fn send(servers: &Servers, answers: &[Value], gateway: &Name, command: &Command) -> Result<()> {
    if let Servers::Cluster { client, .. } = servers {
        let kind = Kind::Gateway;
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group(), "v1", kind.name()), kind.plural());
        let patch = json!({"metadata": {"annotations": {Command::ANNOTATION: serde_json::to_string(command)?}}});
        let gateways = Api::<DynamicObject>::namespaced_with(client.clone(), &gateway.namespace, &resource);
        let patched = gateways.patch(&gateway.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        return patched.map(drop).with_context(|| format!("cannot patch Gateway {gateway}"));
    }
    for answer in answers {
        let path = answer["commandFile"]
            .as_str()
            .context("that server has no state folder; for a cluster, give --kubernetes")?;
        let file = StateFile::for_commands(PathBuf::from(path));
        let written = file.replace(|own| {
            own.write_all(&serde_json::to_vec(&json!({"version": 1, "gateway": gateway, "command": command}))?)
        });
        written.and_then(|()| file.hand_to_the_folder_s_owner()).with_context(|| {
            format!("cannot write {}; run this on the server's machine, as its user or as root", file.path().display())
        })?;
    }
    Ok(())
}

/// Waits until every server knows what came of a command.
async fn answer(servers: &Servers, id: &str) -> Result<Value> {
    loop {
        let answers = servers.get(ROUTE).await?;
        let own = |answer: &Value| {
            list(&answer["rollouts"]).iter().map(|own| own["answer"].clone()).find(|own| own["id"] == id)
        };
        if let Some(mut all) = answers.iter().map(own).collect::<Option<Vec<_>>>() {
            return Ok(all.swap_remove(0));
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn show(answer: &Value, gateway: Option<&str>, action: Action, style: Style) -> Result<ExitCode> {
    let all: Vec<_> =
        list(&answer["rollouts"]).iter().filter(|own| gateway.is_none_or(|name| own["gateway"] == name)).collect();
    let objects = || all.iter().filter_map(|own| own["objects"].as_object()).flatten();
    let is_held = action == Action::Status && objects().any(|(_, own)| own["state"] == "held");
    let printed = match style {
        Style::Json => Data::Json.print(&json!({"rollouts": all})),
        Style::Text if all.is_empty() => output::print("nothing has changed since the server started\n"),
        Style::Text if action == Action::History => output::print(&history(&all)),
        Style::Text => output::print(&all.iter().map(|own| status(own)).collect::<String>()),
    };
    printed.map(|code| if is_held { ExitCode::FAILURE } else { code })
}

fn status(own: &Value) -> String {
    let entries = |field: &str| own[field].as_object().into_iter().flatten();
    let chosen = entries("proxies").filter(|(_, has_candidate)| **has_candidate == true).map(|(id, _)| id.as_str());
    let mut rows: Vec<_> = chosen.map(|id| ["  proxy".into(), id.into(), "gets the change".into()]).collect();
    rows.extend(
        entries("objects")
            .map(|(object, own)| [format!("  {}", text(&own["state"])), object.clone(), text(&own["reason"])]),
    );
    rows.extend(list(&own["rates"]).iter().map(|rates| {
        let [new, old] =
            ["candidate", "stable"].map(|side| format!("{} of {}", rates[side]["errors"], rates[side]["requests"]));
        ["  errors".into(), text(&rates["subject"]), format!("{new} with the change, {old} without")]
    }));
    format!("Gateway {}: {}\n{}", text(&own["gateway"]), text(&own["summary"]), output::table(&rows))
}

fn history(all: &[&Value]) -> String {
    let events =
        all.iter().flat_map(|own| list(&own["history"]).iter().map(move |event| (text(&own["gateway"]), event)));
    let rows = events.map(|(gateway, event)| {
        let (named, count) = (list(&event["objects"]), event["objectCount"].as_u64().unwrap_or_default() as usize);
        let more = (count > 3).then(|| format!("and {} more", count - 3));
        let objects = named.iter().take(3).map(text).chain(more).collect::<Vec<_>>().join(", ");
        let time = text(&event["time"]).split('.').next().unwrap_or_default().trim_end_matches('Z').to_owned() + "Z";
        [time, gateway, text(&event["outcome"]), objects, text(&event["reason"])]
    });
    let headings = ["TIME", "GATEWAY", "OUTCOME", "OBJECTS", "REASON"].map(String::from);
    output::table(&[headings].into_iter().chain(rows).collect::<Vec<_>>())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    output::plain(value.as_str().unwrap_or_default())
}

/// A name without a namespace is in `default`.
fn object(text: &str) -> Result<Key, String> {
    let (kind, name) = text.split_once('/').ok_or("expected KIND/NAMESPACE/NAME, such as httproute/shop/cart")?;
    let kind = Kind::spelt(kind).ok_or_else(|| format!("Chancery reads no kind {kind}"))?;
    Ok(kind.key(&if kind.namespaced() { Name::parse(&gateway_name(name)?) } else { Name::new("", name) }))
}
