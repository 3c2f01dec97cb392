//! Keeps the state file current, on a thread of its own so that no change waits for the disk.

use std::{
    io, mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::files::{Quarantine, StateFile, View};

/// The pause after a write is this many times as long as the work for it, but no longer than [`MAX_PAUSE`].
const THRIFT: u32 = 10;
const MAX_PAUSE: Duration = Duration::from_secs(5);

pub struct Keeper {
    pub file: StateFile,
    latest: Mutex<Latest>,
    changed: Condvar,
    /// Held while writing. Whether the last write failed.
    is_failing: Mutex<bool>,
}

#[derive(Default)]
struct Latest {
    view: Option<View>,
    quarantine: Option<Quarantine>,
    is_unsaved: bool,
}

impl Keeper {
    pub fn start(file: StateFile) -> io::Result<Arc<Self>> {
        let (latest, changed, is_failing) = Default::default();
        let keeper = Arc::new(Self { file, latest, changed, is_failing });
        let own = keeper.clone();
        thread::Builder::new().name("state".into()).spawn(move || {
            loop {
                own.changed.wait_while(&mut own.latest.lock(), |latest| !latest.is_unsaved);
                let started = Instant::now();
                if own.save() {
                    thread::sleep((started.elapsed() * THRIFT).min(MAX_PAUSE));
                }
            }
        })?;
        Ok(keeper)
    }

    /// The view must not be a refused one.
    pub fn keep_view(&self, view: &View) {
        // Saving causes a reload if the state is kept among the files, and that reload must cause no saving.
        if !self.latest.lock().view.as_ref().is_some_and(|kept| kept.objects.ptr_eq(&view.objects)) {
            self.update(|latest| latest.view = Some(view.clone()));
        }
    }

    pub fn keep_quarantine(&self, quarantine: &Quarantine) {
        self.update(|latest| latest.quarantine = Some(quarantine.clone()));
    }

    fn update(&self, change: impl FnOnce(&mut Latest)) {
        let mut latest = self.latest.lock();
        change(&mut latest);
        latest.is_unsaved = true;
        self.changed.notify_one();
    }

    /// Writes what is not saved yet, and returns whether there was any.
    pub fn save(&self) -> bool {
        let mut is_failing = self.is_failing.lock();
        let mut latest = self.latest.lock();
        let is_unsaved = mem::take(&mut latest.is_unsaved);
        let (true, Some(view), Some(quarantine)) = (is_unsaved, latest.view.clone(), latest.quarantine.clone()) else {
            return false;
        };
        drop(latest);
        let (outcome, file) = (self.file.write(&view, &quarantine), self.file.path().display());
        match &outcome {
            Ok(()) => tracing::debug!(%file, "saved the last good set"),
            Err(_) if *is_failing => {}
            Err(error) => tracing::error!(%file, "cannot save the last good set: {error}; see --state-dir"),
        }
        *is_failing = outcome.is_err();
        true
    }
}
