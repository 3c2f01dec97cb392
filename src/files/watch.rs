//! When to read the files again.
//!
//! Folders are watched, never files, since saving and swapping replace a file. A reload waits for quiet and for
//! writers to close their files, and is done over if one of them got in while it was reading.

use std::{
    collections::{HashMap, HashSet},
    mem,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::{AccessKind, AccessMode, ModifyKind},
};
use tokio::sync::{oneshot, watch};

use super::{Diagnostic, Files, View, poll::Poll, state::Documents, tree::is_manifest};
use crate::api::Change;

const QUIET: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(1);
/// How long a writer may keep a file open without writing. Not every change is followed by a close.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// The same just after a save, when the write is more likely `touch -m`, which opens nothing.
const TOUCH_PAUSE: Duration = Duration::from_secs(1);
/// How long a writer may hold reloads up before the files count as refused.
const MAX_OPEN: Duration = Duration::from_secs(10);
/// Linux shows a file as empty before it reports the truncation, which may first have to wait for the disk.
const TRUNCATION: Duration = Duration::from_secs(1);

/// Gives the first load at once, and then each reload when it is due.
pub struct Watcher {
    files: Files,
    notifier: RecommendedWatcher,
    messages: mpsc::Receiver<Message>,
    sender: mpsc::Sender<Message>,
    views: watch::Sender<View>,
    watched: HashSet<PathBuf>,
    unwatchable: Vec<Diagnostic>,
    pending: Option<Pending>,
    /// The files that are open for writing, each with the time of its first write and the end of the wait for it.
    writing: HashMap<PathBuf, (Instant, Instant)>,
    poll: Poll,
    /// Requests for which it is not known yet whether they must wait for a reload.
    flushes: Vec<oneshot::Sender<()>>,
}

enum Message {
    Event(notify::Result<Event>),
    Flush(oneshot::Sender<()>),
}

/// Looks at a [`Watcher`] from other threads.
#[derive(Clone)]
pub struct Handle {
    views: watch::Receiver<View>,
    sender: mpsc::Sender<Message>,
}

impl Handle {
    pub fn view(&self) -> View {
        self.views.borrow().clone()
    }

    /// Returns once every [`Reload`] of what was saved so far has been dropped.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        self.sender.send(Message::Flush(done)).ok();
        flushed.await.ok();
    }
}

/// What happened since the last reload.
struct Pending {
    first: Instant,
    last: Instant,
    changed: HashSet<PathBuf>,
    /// Those of `changed` that were written in place.
    written: HashSet<PathBuf>,
    /// Those of `changed` whose last event was the end of a save.
    saved: HashSet<PathBuf>,
    /// Those of `changed` that were read and are gone. A tool may be about to write them again.
    missing: HashSet<PathBuf>,
    /// Whether anything may have changed.
    lost_track: bool,
    /// The flushes that wait for this reload.
    flushes: Vec<oneshot::Sender<()>>,
}

impl Watcher {
    pub fn new(paths: &[PathBuf]) -> notify::Result<Self> {
        let (sender, messages) = mpsc::channel();
        let events = sender.clone();
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut watcher = Self {
            files: Files::new(paths),
            notifier: RecommendedWatcher::new(move |event| drop(events.send(Message::Event(event))), config)?,
            messages,
            sender,
            views: watch::Sender::default(),
            watched: HashSet::new(),
            unwatchable: Vec::new(),
            pending: None,
            writing: HashMap::new(),
            poll: Poll::new(),
            flushes: Vec::new(),
        };
        watcher.pending().lost_track = true;
        Ok(watcher)
    }

    /// Before the first load: see [`Files::restore`].
    pub fn restore(&mut self, saved: &Documents) -> Option<Vec<Change>> {
        self.files.restore(saved)
    }

    /// Blocks until there is something new to tell.
    pub fn reload(&mut self) -> Reload {
        loop {
            let pending = match self.wait() {
                ControlFlow::Continue(pending) => pending,
                ControlFlow::Break(refusal) => return refusal,
            };
            let everything = pending.lost_track || !self.files.read_some(&pending.changed);
            if everything {
                self.read_all();
            }
            if self.is_torn(|path| everything || pending.changed.contains(path)) {
                self.pending().flushes.extend(pending.flushes);
                continue;
            }
            let (changes, view) = self.files.commit(self.unwatchable.clone());
            self.views.send_replace(view.clone());
            return Reload { changes, view, _flushes: pending.flushes };
        }
    }

    pub fn handle(&self) -> Handle {
        Handle { views: self.views.subscribe(), sender: self.sender.clone() }
    }

    fn pending(&mut self) -> &mut Pending {
        let now = Instant::now();
        let (changed, written, saved, missing, lost_track, flushes) = Default::default();
        let fresh = Pending { first: now, last: now, changed, written, saved, missing, lost_track, flushes };
        let pending = self.pending.get_or_insert(fresh);
        pending.last = now;
        pending
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Event(event) => self.note(event),
            Message::Flush(done) => self.flushes.push(done),
        }
    }

    /// Takes note of all that has happened on disk until now.
    fn catch_up(&mut self) {
        // Before it adds a watch, the notifier passes on all that the kernel has queued.
        self.notifier.watch(Path::new("/"), RecursiveMode::NonRecursive).ok();
        while let Ok(message) = self.messages.try_recv() {
            self.receive(message);
        }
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
            let is_read = is_manifest(path.as_os_str()) || self.files.tree.files.contains_key(&*path);
            let follows_save = self.pending.as_mut().is_some_and(|pending| pending.saved.remove(&path));
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) | EventKind::Access(AccessKind::Close(_)) if !is_read => {
                    continue;
                }
                // Only Linux tells when a file is closed.
                EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                    let (now, pause) = (Instant::now(), if follows_save { TOUCH_PAUSE } else { MAX_PAUSE });
                    self.writing.entry(path.clone()).or_insert((now, now)).1 = now + pause;
                    self.pending().written.insert(path.clone());
                }
                EventKind::Modify(ModifyKind::Metadata(_)) => {}
                EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => {
                    self.writing.remove(&path);
                    self.files.note_gone(&path);
                }
                _ => drop(self.writing.remove(&path)),
            }
            let ends_save = match event.kind {
                EventKind::Access(AccessKind::Close(AccessMode::Write)) | EventKind::Modify(ModifyKind::Name(_)) => {
                    true
                }
                EventKind::Modify(ModifyKind::Metadata(_)) => follows_save,
                _ => false,
            };
            let is_missing = self.files.tree.is_missing(&path);
            let pending = self.pending();
            pending.saved.extend(ends_save.then(|| path.clone()));
            pending.missing.remove(&path);
            pending.missing.extend(is_missing.then(|| path.clone()));
            pending.changed.insert(path);
        }
    }

    /// Takes note of the changes that raised no event.
    fn look(&mut self) {
        let Some(found) = self.files.poll(&mut self.poll) else { return };
        found.gone_folders.iter().for_each(|folder| self.files.note_gone(folder));
        self.pending().lost_track |= found.layout;
        self.pending().changed.extend(found.files.into_keys());
    }

    /// Waits until a reload is due and returns what it must cover, or until a writer has held it up for too long.
    fn wait(&mut self) -> ControlFlow<Reload, Pending> {
        loop {
            while !self.flushes.is_empty() {
                let flushes = mem::take(&mut self.flushes);
                self.catch_up();
                if let Some(pending) = &mut self.pending {
                    pending.flushes.extend(flushes);
                }
            }
            if self.pending.is_none() && self.poll.due <= Instant::now() {
                self.look();
            }
            let now = Instant::now();
            self.writing.retain(|path, (_, end)| now < *end && path.exists() && !self.files.is_unchanged(path));
            let is_ripe = |pending: &mut Pending| pending.due() <= now || self.watched.is_empty();
            if let Some(pending) = self.pending.take_if(|pending| self.writing.is_empty() && is_ripe(pending)) {
                return ControlFlow::Continue(pending);
            }
            if let Some(refusal) = self.refuse_open_file(now) {
                return ControlFlow::Break(refusal);
            }
            let patience = match &self.pending {
                None => self.poll.due - now,
                Some(_) if !self.writing.is_empty() => MAX_DELAY,
                Some(pending) => pending.due() - now,
            };
            if let Ok(message) = self.messages.recv_timeout(patience) {
                self.receive(message);
            }
        }
    }

    /// Names a file that has been open for too long, unless everyone who waits has been told.
    fn refuse_open_file(&mut self, now: Instant) -> Option<Reload> {
        let path =
            self.writing.iter().filter(|(_, (first, _))| now >= *first + MAX_OPEN).map(|(path, _)| path).min()?;
        let message = "it is still open for writing; end its writer, or keep it out of the folders that Chancery reads";
        let fault =
            Diagnostic::unreadable(self.files.tree.files.get(&**path).map_or(path, |shown| &**shown), message.into());
        let flushes = mem::take(&mut self.pending.as_mut()?.flushes);
        if flushes.is_empty() && self.views.borrow().faults.contains(&fault) {
            return None;
        }
        self.views.send_modify(|view| view.faults = vec![fault]);
        let view = self.views.borrow().clone();
        Some(Reload { changes: Vec::new(), view, _flushes: flushes })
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
        if self.files.has_emptied_file() {
            thread::sleep(TRUNCATION);
        }
        self.catch_up();
        self.pending.as_ref().is_some_and(|since| {
            since.written.iter().any(|path| was_read(path))
                || since.changed.iter().any(|path| self.files.tree.leads_through(path))
        })
    }
}

impl Pending {
    fn due(&self) -> Instant {
        let latest = self.first + MAX_DELAY;
        if self.missing.is_empty() { latest.min(self.last + QUIET) } else { latest }
    }
}

/// The outcome of reading the files. Flushes that waited for it are released when it is dropped.
pub struct Reload {
    /// Empty if the view is refused, but for the secrets of a restored set.
    pub changes: Vec<Change>,
    pub view: View,
    _flushes: Vec<oneshot::Sender<()>>,
}
