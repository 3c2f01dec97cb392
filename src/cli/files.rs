//! `serve --files`: feeds the engine from a watcher, and logs what each reload comes to.

use std::{path::PathBuf, thread};

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;

use crate::{
    engine::Engine,
    files::{Diagnostic, View, Watcher},
    translate::Settings,
};

/// How many faults one reload may put in the log.
const MAX_LOGGED: usize = 20;

pub async fn start(paths: Vec<PathBuf>, settings: Settings) -> Result<(Engine, watch::Receiver<View>)> {
    tokio::task::spawn_blocking(move || {
        let mut watcher = Watcher::new(&paths, &settings.controller_name).context("cannot watch files")?;
        let (changes, view) = watcher.next().context("cannot watch files")?;
        log(&view.faults, &[]);
        ensure!(!view.is_refused(), "the files cannot be served; `chancery check` shows each fault in its place");
        tracing::info!(objects = view.objects.values().flatten().count(), "loaded the files");

        let engine = Engine::start(settings, ())?;
        let (batches, (publisher, views)) = (engine.changes.clone(), watch::channel(view));
        batches.send(changes).ok();
        thread::Builder::new().name("files".into()).spawn(move || {
            for (changes, view) in watcher {
                let previous = publisher.send_replace(view.clone());
                log(&view.faults, &previous.faults);
                if view.is_refused() {
                    tracing::error!("the files are refused, so the last good set keeps serving");
                } else if !changes.is_empty() || previous.is_refused() {
                    tracing::info!(changes = changes.len(), "reloaded the files");
                    batches.send(changes).ok();
                }
            }
        })?;
        Ok((engine, views))
    })
    .await?
}

fn log(faults: &[Diagnostic], known: &[Diagnostic]) {
    let known = &known[..known.len().min(MAX_LOGGED)];
    for fault in faults.iter().take(MAX_LOGGED).filter(|fault| !known.contains(fault)) {
        // Names come from the files, and must not start lines of their own.
        let text = fault.to_string().replace(char::is_control, " ");
        if fault.is_error() { tracing::error!("{text}") } else { tracing::warn!("{text}") }
    }
}
