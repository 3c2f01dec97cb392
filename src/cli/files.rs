//! `serve --files`: feeds the engine from a watcher, and logs what each reload comes to.

use std::{collections::HashMap, env, io::Write, path::PathBuf, sync::Arc, thread};

use anyhow::{Context, Result, ensure};

use super::{keeper::Keeper, output::plain};
use crate::{
    api::Change,
    engine::{Engine, Source},
    files::{Diagnostic, Handle, Quarantine, StateFile, View, Watcher},
    translate::ControllerSettings,
};

/// How many faults one reload may put in the log.
const MAX_LOGGED: usize = 20;

pub struct Served {
    pub engine: Engine,
    pub files: Handle,
    pub keeper: Option<Arc<Keeper>>,
}

pub async fn start(paths: Vec<PathBuf>, state_dir: Option<PathBuf>, settings: ControllerSettings) -> Result<Served> {
    tokio::task::spawn_blocking(move || {
        let state = state_folder(state_dir).and_then(|folder| StateFile::of(&folder, &paths));
        let mut watcher = Watcher::new(&paths).context("cannot watch files")?;
        let (restored, quarantine) = restore(state.as_ref(), &mut watcher);
        let first = watcher.reload();
        log(&first.view.faults, &[]);
        let objects = first.view.objects.len();
        if first.view.is_refused() {
            ensure!(!restored.is_empty(), "the files cannot be served; `chancery check` shows each fault in its place");
            let file = state.as_ref().map(|state| state.path().display().to_string());
            tracing::error!(objects, file, "the files are refused, so the last good set is served from the state file");
        } else {
            tracing::info!(objects, "loaded the files");
        }

        let issuers = state.as_ref().map(|state| state.sibling("issuers"));
        let rollouts = state.as_ref().map(|state| state.sibling("rollouts"));
        let keeper = state.map(Keeper::start).transpose()?;
        let engine = Engine::start(settings, Reviewer { quarantine, keeper: keeper.clone() })?;
        issuers.into_iter().for_each(|file| keep_archive(&engine, file));
        keep_rollouts(&engine, rollouts, &restored, &first.changes);
        engine.metrics.source_errors.inc_by(first.view.is_refused().into());
        engine.changes.send(restored.into_iter().chain(first.changes).collect()).ok();
        let served = Served { engine: engine.clone(), files: watcher.handle(), keeper: keeper.clone() };
        thread::Builder::new().name("files".into()).spawn(move || follow(watcher, first.view, &engine, keeper))?;
        Ok(served)
    })
    .await?
}

/// The default is that of the XDG Base Directory Specification.
fn state_folder(given: Option<PathBuf>) -> Option<PathBuf> {
    let base = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|base| base.is_absolute());
    let base = base.or_else(|| Some(env::home_dir()?.join(".local/state")));
    let folder = given.or(base.map(|base| base.join("chancery")));
    if folder.is_none() {
        tracing::error!("this user has no home in which to save the last good set; give --state-dir");
    }
    folder
}

/// The objects of the saved set, and how its routes were guarded.
fn restore(file: Option<&StateFile>, watcher: &mut Watcher) -> (Vec<Change>, Quarantine) {
    let ignore = |why: &str| {
        tracing::warn!(file = file.map(|file| file.path().display().to_string()), "ignoring the state file: {why}");
    };
    let state = file.and_then(|file| file.read().inspect_err(|error| ignore(&plain(&error.to_string()))).ok()?);
    let Some(state) = state else { return (Vec::new(), Quarantine::new(Default::default())) };
    let objects = watcher.restore(&state.files).unwrap_or_else(|| {
        ignore("this version refuses its objects");
        Vec::new()
    });
    (objects, Quarantine::new(state.routes))
}

fn keep_archive(engine: &Engine, file: StateFile) {
    let restore = || file.read_bytes()?.map_or(Ok(()), |bytes| engine.archive.restore(&bytes));
    if let Err(error) = restore() {
        tracing::warn!(file = %file.path().display(), "ignoring the saved keys: {}", plain(&error.to_string()));
    }
    let file = Arc::new(file);
    tokio::spawn(engine.archive.keep(move |text| {
        let file = file.clone();
        async { Ok(tokio::task::spawn_blocking(move || file.replace(|own| own.write_all(text.as_bytes()))).await??) }
    }));
}

/// An edit that was made while no server ran is rolled out too.
fn keep_rollouts(engine: &Engine, file: Option<StateFile>, restored: &[Change], since: &[Change]) {
    let saved: HashMap<_, _> = restored
        .iter()
        .filter_map(|own| if let Change::Put(own) = own { Some((own.key(), own)) } else { None })
        .collect();
    let edited = since.iter().filter(|_| !saved.is_empty()).filter_map(|change| match change {
        Change::Put(object) => Some(object.key()),
        Change::Delete(key) => Some(key),
        _ => None,
    });
    let edited = edited.filter(|key| key.kind.is_staged());
    engine.rollouts.restore_last_served(edited.map(|key| (key.clone(), saved.get(key).copied().cloned())).collect());

    let (board, file) = (engine.rollouts.clone(), file.map(Arc::new));
    let restore = |file: &StateFile| file.read_bytes()?.map_or(Ok(()), |bytes| board.restore(&bytes));
    if let Some((file, Err(error))) = file.as_ref().map(|file| (file, restore(file))) {
        tracing::error!(file = %file.path().display(), "ignoring the saved rollouts: {}", plain(&error.to_string()));
    }
    let store = move |bytes: Vec<u8>| {
        let file = file.clone();
        let write = move || file.map_or(Ok(()), |file| file.replace(|own| own.write_all(&bytes)));
        async { Ok(tokio::task::spawn_blocking(write).await??) }
    };
    tokio::spawn(async move { board.keep(store).await });
}

struct Reviewer {
    quarantine: Quarantine,
    keeper: Option<Arc<Keeper>>,
}

impl Source for Reviewer {
    fn review(&mut self, batch: &[Change]) -> Vec<Change> {
        let change = self.quarantine.review(batch);
        if let Some(keeper) = self.keeper.as_ref().filter(|_| !batch.is_empty()) {
            keeper.keep_quarantine(&self.quarantine);
        }
        Vec::from_iter(change)
    }
}

fn follow(mut watcher: Watcher, mut previous: View, engine: &Engine, keeper: Option<Arc<Keeper>>) {
    loop {
        if let Some(keeper) = keeper.as_ref().filter(|_| !previous.is_refused()) {
            keeper.keep_view(&previous);
        }
        let reload = watcher.reload();
        log(&reload.view.faults, &previous.faults);
        let is_refused = reload.view.is_refused();
        if is_refused && reload.view.faults != previous.faults {
            engine.metrics.source_errors.inc();
            tracing::error!("the files are refused, so the last good set keeps serving");
        }
        if !reload.changes.is_empty() || previous.is_refused() && !is_refused {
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
