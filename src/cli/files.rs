//! `serve --files`: feeds the engine from a watcher, and logs what each reload comes to.

use std::{path::PathBuf, thread};

use anyhow::{Context, Result, ensure};

use super::output::plain;
use crate::{
    engine::Engine,
    files::{Diagnostic, Handle, View, Watcher},
    translate::Settings,
};

/// How many faults one reload may put in the log.
const MAX_LOGGED: usize = 20;

pub async fn start(paths: Vec<PathBuf>, settings: Settings) -> Result<(Engine, Handle)> {
    tokio::task::spawn_blocking(move || {
        let mut watcher = Watcher::new(&paths).context("cannot watch files")?;
        let first = watcher.reload();
        log(&first.view.faults, &[]);
        ensure!(!first.view.is_refused(), "the files cannot be served; `chancery check` shows each fault in its place");
        tracing::info!(objects = first.view.objects.len(), "loaded the files");

        let engine = Engine::start(settings, ())?;
        engine.changes.send(first.changes).ok();
        let started = (engine.clone(), watcher.handle());
        thread::Builder::new().name("files".into()).spawn(move || follow(watcher, first.view, &engine))?;
        Ok(started)
    })
    .await?
}

fn follow(mut watcher: Watcher, mut previous: View, engine: &Engine) {
    loop {
        let reload = watcher.reload();
        log(&reload.view.faults, &previous.faults);
        if reload.view.is_refused() {
            engine.metrics.source_errors.inc_by((reload.view.faults != previous.faults).into());
            tracing::error!("the files are refused, so the last good set keeps serving");
        } else if !reload.changes.is_empty() || previous.is_refused() {
            tracing::info!(changes = reload.changes.len(), "reloaded the files");
            engine.changes.send(reload.changes).ok();
        }
        previous = reload.view;
    }
}

fn log(faults: &[Diagnostic], known: &[Diagnostic]) {
    let known = &known[..known.len().min(MAX_LOGGED)];
    for fault in faults.iter().take(MAX_LOGGED).filter(|fault| !known.contains(fault)) {
        let text = plain(&fault.to_string());
        if fault.is_error() { tracing::error!("{text}") } else { tracing::warn!("{text}") }
    }
}
