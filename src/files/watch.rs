//! When to read the files again.
//!
//! Folders are watched, never files, since saving and swapping replace a file. A reload waits for quiet and for
//! writers to close their files, and is done over if one of them got in while it was reading.

use std::{
    collections::{HashMap, HashSet},
    mem,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::{AccessKind, ModifyKind},
};

use super::{Diagnostic, Files, View, tree::is_manifest};
use crate::api::Change;

const QUIET: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(1);
/// How long a writer may keep a file open without writing. Not every change is followed by a close.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Yields the first load at once, and then each reload when it is due.
pub struct Watcher {
    files: Files,
    notifier: RecommendedWatcher,
    events: mpsc::Receiver<notify::Result<Event>>,
    watched: HashSet<PathBuf>,
    unwatchable: Vec<Diagnostic>,
    pending: Option<Pending>,
    /// The files that are open for writing, each with the time of its last write.
    writing: HashMap<PathBuf, Instant>,
}

/// What happened since the last reload.
struct Pending {
    first: Instant,
    last: Instant,
    changed: HashSet<PathBuf>,
    /// Those of `changed` that were written in place.
    written: HashSet<PathBuf>,
    /// Whether anything may have changed.
    lost_track: bool,
}

impl Watcher {
    pub fn new(paths: &[PathBuf], controller_name: &str) -> notify::Result<Self> {
        let (sender, events) = mpsc::channel();
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut watcher = Self {
            files: Files::new(paths, controller_name),
            notifier: RecommendedWatcher::new(sender, config)?,
            events,
            watched: HashSet::new(),
            unwatchable: Vec::new(),
            pending: None,
            writing: HashMap::new(),
        };
        watcher.pending().lost_track = true;
        Ok(watcher)
    }

    fn pending(&mut self) -> &mut Pending {
        let now = Instant::now();
        let (changed, written) = Default::default();
        let pending =
            self.pending.get_or_insert(Pending { first: now, last: now, changed, written, lost_track: false });
        pending.last = now;
        pending
    }

    fn note(&mut self, event: notify::Result<Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.writing.clear();
            self.pending().lost_track = true;
            return;
        };
        for path in event.paths {
            if !self.files.tree.concerns(&path) {
                continue;
            }
            let is_read = is_manifest(path.as_os_str()) || self.files.tree.files.contains_key(&path);
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) | EventKind::Access(AccessKind::Close(_)) if !is_read => {
                    continue;
                }
                // Only Linux tells when a file is closed.
                EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                    self.writing.insert(path.clone(), Instant::now());
                    self.pending().written.insert(path.clone());
                }
                EventKind::Modify(ModifyKind::Metadata(_)) => {}
                _ => drop(self.writing.remove(&path)),
            }
            self.pending().changed.insert(path);
        }
    }

    /// Waits until a reload is due, and returns what it must cover.
    fn wait(&mut self) -> Option<Pending> {
        loop {
            let now = Instant::now();
            self.writing.retain(|path, written| now < *written + MAX_PAUSE && path.exists());
            let event = match self.pending.as_ref().map(|pending| (pending.last + QUIET).min(pending.first + MAX_DELAY))
            {
                None => self.events.recv().map_err(RecvTimeoutError::from),
                Some(_) if !self.writing.is_empty() => self.events.recv_timeout(MAX_DELAY),
                Some(due) if due <= now || self.watched.is_empty() => return self.pending.take(),
                Some(due) => self.events.recv_timeout(due - now),
            };
            match event {
                Ok(event) => self.note(event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
    }

    /// Reads everything, and watches each folder from before it is looked into.
    fn read_all(&mut self) {
        let (mut watched, mut failures) = (HashSet::new(), Vec::new());
        self.files.read_all(&mut |folder| {
            if watched.insert(folder.to_owned())
                && let Err(error) = self.notifier.watch(folder, RecursiveMode::NonRecursive)
            {
                failures.push((folder.to_owned(), error));
            }
        });
        for stale in mem::replace(&mut self.watched, watched).difference(&self.watched) {
            // The watch of a folder that is gone has ended by itself.
            self.notifier.unwatch(stale).ok();
        }
        // A folder that is only on the way to the files may well be closed to us.
        let tree = &self.files.tree;
        failures.retain(|(folder, _)| {
            tree.folders.contains_key(folder) || tree.files.keys().any(|file| file.parent() == Some(folder))
        });
        let diagnostic =
            |(folder, error): (PathBuf, _)| Diagnostic::unreadable(&folder, format!("cannot watch: {error}"));
        self.unwatchable = failures.into_iter().map(diagnostic).collect();
    }

    /// Whether what was just read may be half of a write, or partly from before a swap and partly from after it.
    fn is_torn(&mut self, was_read: impl Fn(&Path) -> bool) -> bool {
        // Before it adds a watch, the notifier passes on all that the kernel has queued.
        self.notifier.watch(Path::new("/"), RecursiveMode::NonRecursive).ok();
        while let Ok(event) = self.events.try_recv() {
            self.note(event);
        }
        self.pending.as_ref().is_some_and(|since| {
            since.written.iter().any(|path| was_read(path))
                || since.changed.iter().any(|path| self.files.tree.leads_through(path))
        })
    }
}

impl Iterator for Watcher {
    type Item = (Vec<Change>, View);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let pending = self.wait()?;
            let everything = pending.lost_track || !self.files.read_some(&pending.changed);
            if everything {
                self.read_all();
            }
            if !self.is_torn(|path| everything || pending.changed.contains(path)) {
                return Some(self.files.commit(self.unwatchable.clone()));
            }
        }
    }
}
