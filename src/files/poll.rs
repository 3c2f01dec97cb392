//! Finds the changes that raise no event: those of another machine on a network file system, or through a hard link.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use super::tree::Tree;

const INTERVAL: Duration = Duration::from_secs(2);
/// The pause after a look is at least this many times as long as the look.
const THRIFT: u32 = 100;

/// Differs after any change to a file.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    pub size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { inode: file.ino(), size: file.size(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}

pub struct Poll {
    pub due: Instant,
    /// What the last look found.
    found: Differences,
}

/// By real path.
#[derive(Clone, Default, PartialEq)]
pub struct Differences {
    /// With none for a file that is gone.
    pub files: BTreeMap<PathBuf, Option<Stamp>>,
    pub gone_folders: Vec<PathBuf>,
    /// Whether the folders, the links or the errors of the search differ.
    pub layout: bool,
}

impl Poll {
    pub fn new() -> Self {
        Self { due: Instant::now() + INTERVAL, found: Differences::default() }
    }

    /// What differs from the files as they were read, once two looks agree: nothing else tells that a writer is done.
    pub fn look(&mut self, roots: &[PathBuf], known: &Tree, stamps: &HashMap<Arc<Path>, Stamp>) -> Option<Differences> {
        let started = Instant::now();
        let found = differences(&Tree::scan(roots, &mut |_| {}), known, stamps);
        self.due = Instant::now() + INTERVAL.max(started.elapsed() * THRIFT);
        let is_settled = found == self.found && found != Differences::default();
        self.found = found;
        is_settled.then(|| mem::take(&mut self.found))
    }
}

fn differences(now: &Tree, known: &Tree, stamps: &HashMap<Arc<Path>, Stamp>) -> Differences {
    let present = now.files.keys().map(|file| (file, Stamp::of(file)));
    let changed = present.filter(|(file, stamp)| stamp.as_ref() != stamps.get(*file));
    let gone = known.files.keys().filter(|file| !now.files.contains_key(*file)).map(|file| (file, None));
    let files: BTreeMap<_, _> = changed.chain(gone).map(|(file, stamp)| (file.to_path_buf(), stamp)).collect();
    let mut gone_folders: Vec<_> = known.folders.keys().filter(|it| !now.folders.contains_key(*it)).cloned().collect();
    gone_folders.sort();
    let layout = (&now.folders, &now.aliases) != (&known.folders, &known.aliases)
        || now.errors.len() != known.errors.len()
        || !now.has_waypoints_of(known);
    Differences { files, gone_folders, layout }
}
