//! `chancery check`.

use std::{collections::BTreeMap, io, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use tokio::runtime::Runtime;

use super::{
    Translation,
    output::{self, Data, Style, count},
};
use crate::{
    api::{Change, Document, Key, Report},
    debug::Objects,
    fetch,
    files::{Files, View},
    model::Fetch,
    snapshot::{Snapshot, Type},
    translate::{ControllerSettings, Translator},
};

/// Report each problem in manifests, with its file, line and remedy
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  chancery check manifests/\n  helm template ./shop | chancery check --partial -")]
pub struct Check {
    /// Files and folders; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Allow references to objects that are kept elsewhere
    #[arg(long)]
    partial: bool,
    /// The format to print; JSON holds every object's status
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Style,
    #[command(flatten)]
    translation: Translation,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let translated = Translated::of(&self.paths, &self.translation);
        let objects = translated.objects(self.partial);
        let diagnostics = objects.diagnostics();
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        if self.output == Style::Json {
            Data::Json.print(&objects)?;
        } else {
            let (warnings, valid) = (diagnostics.len() - errors, translated.files.objects.len());
            output::diagnostics(io::stdout(), diagnostics)?;
            output::print(&outages(&objects))?;
            output::print(&large_tables(translated.translator.snapshot()))?;
            let counts = [count(valid, "object"), count(errors, "error"), count(warnings, "warning")];
            output::print(&format!("{} read: {}, {}\n", counts[0], counts[1], counts[2]))?;
            if let Some([exact, differing, closed]) = objects.ingresses() {
                let all = exact + differing + closed;
                let all = if all == 1 { "1 Ingress".into() } else { format!("{all} Ingresses") };
                output::print(&format!(
                    "{all}: {exact} served exactly, {differing} with differences, {closed} closed\n"
                ))?;
            }
        }
        Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// What the problems come to: the routes and Gateways that would not serve all their traffic.
fn outages(objects: &Objects) -> String {
    const SHOWN: usize = 20;
    let all = objects.outages();
    let rows = all.iter().take(SHOWN).map(|(state, own)| {
        [format!("  {}", state.label()), own.object.clone().unwrap_or_default(), own.problem.message.to_string()]
    });
    let more = if all.len() > SHOWN { format!("  and {} more\n", all.len() - SHOWN) } else { String::new() };
    if all.is_empty() { String::new() } else { format!("Outages\n{}{more}\n", output::table(&Vec::from_iter(rows))) }
}

/// Suggests `shardedRoutes` where it would pay. Each shard repeats the routes of wildcards, so those must be few.
fn large_tables(snapshot: &Snapshot) -> String {
    const MANY_HOSTS: usize = 1000;
    let hints = snapshot.gateways().filter_map(|(gateway, resources)| {
        let whole = resources.of(Type::Route).values().filter(|own| !resources.of(Type::Scope).contains_key(&own.name));
        let hosts = whole.map(|table| {
            let (wildcards, exact): (Vec<_>, Vec<_>) = table.parts.iter().partition(|host| host.id.starts_with('*'));
            (exact.len(), wildcards.iter().map(|host| host.list().len()).sum::<usize>())
        });
        let (most, _) = hosts.filter(|(exact, repeated)| *exact >= MANY_HOSTS.max(repeated * 50)).max()?;
        Some(format!(
            "hint: Gateway {gateway} has {most} hosts in one route table, which a proxy builds again for each edit; a \
             ListenerPolicy with `shardedRoutes: {{}}` makes edits much quicker\n"
        ))
    });
    hints.collect()
}

/// What `serve` would make of some paths.
pub struct Translated {
    pub files: View,
    pub translator: Translator,
    /// The Secrets and ConfigMaps that were looked for in vain.
    pub missed: Vec<Key>,
    reports: BTreeMap<Key, Arc<Report>>,
}

impl Translated {
    pub(super) fn of(paths: &[PathBuf], translation: &Translation) -> Self {
        Self::new(Files::load(paths), translation)
    }

    pub(super) fn new(loaded: (Vec<Change>, View), translation: &Translation) -> Self {
        Self::with(loaded, translation.settings(), |_| Document::default())
    }

    /// With issuers' documents as they are now, in place of stand-ins.
    pub(super) fn fetching(paths: &[PathBuf], translation: &Translation) -> Result<Self> {
        let (runtime, settings) = (Runtime::new()?, ControllerSettings { fetches: true, ..translation.settings() });
        Ok(Self::with(Files::load(paths), settings, |wanted| runtime.block_on(fetch::once(wanted))))
    }

    fn with(
        (changes, files): (Vec<Change>, View),
        settings: ControllerSettings,
        get: impl Fn(&Fetch) -> Document,
    ) -> Self {
        let mut translator = Translator::new(settings);
        let (mut batch, mut missed) =
            (Vec::from_iter([Change::Time(jiff::Timestamp::now())].into_iter().chain(changes)), Vec::new());
        while !batch.is_empty() {
            missed.extend(translator.apply(batch));
            let fetches = translator.take_fetches().into_iter();
            batch = fetches.map(|(id, wanted)| Change::Document(id, wanted.as_deref().map(&get))).collect();
        }
        let reports = translator.take_reports().into_iter().filter_map(|(key, report)| Some((key, report?)));
        Self { files, reports: reports.collect(), translator, missed }
    }

    /// Fails, having said why, where `serve` would refuse the files.
    pub fn accepted(self) -> Result<Self> {
        if self.files.is_refused() {
            output::diagnostics(io::stderr(), &self.files.faults)?;
            anyhow::bail!("the files cannot be served");
        }
        Ok(self)
    }

    pub fn objects(&self, partial: bool) -> Objects<'_> {
        let mut objects = Objects::new(&self.reports, Some(&self.files));
        // What seems absent may be among the objects that were refused.
        if partial || self.files.is_refused() {
            objects.forgive_missing();
        }
        objects
    }
}
