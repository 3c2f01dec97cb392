//! Reading from disk: which files to read after a change, and what came of it.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Diagnostic, View,
    poll::{Differences, Poll, Stamp},
    raw::{self, Raw},
    set::Set,
    state::Documents,
    tree::{Tree, is_pem, is_pipe},
    yaml,
};
use crate::api::Change;

pub struct Files {
    roots: Vec<PathBuf>,
    /// The given or linked folders that vanished with their manifests. One is back once it holds a manifest again,
    /// since `git clone` makes it empty first.
    vanished: BTreeSet<PathBuf>,
    pub(super) tree: Tree,
    set: Set,
    /// What was read but not parsed yet, by the name that the user knows. `None` is a file that is gone.
    staged: BTreeMap<Arc<Path>, Option<io::Result<String>>>,
    /// Of each file just before it was read, by real path. One that could not be read has none, and so is tried again.
    stamps: HashMap<Arc<Path>, Stamp>,
    /// Of each file's text when it was last parsed, by the name that the user knows.
    digests: HashMap<Arc<Path>, u64>,
    /// Whether the set in force is the state file's, which lacks the secrets.
    is_restored: bool,
}

impl Files {
    /// Reads paths once. The changes hold every valid object, even if the view says that the whole is refused.
    pub fn load(paths: &[PathBuf]) -> (Vec<Change>, View) {
        let mut files = Self::new(paths);
        files.read_all(&mut |_| {});
        files.finish()
    }

    /// The same for text, which messages call by this name.
    pub fn load_text(name: &str, text: &str) -> (Vec<Change>, View) {
        let mut files = Self::new(&[]);
        files.staged.insert(Path::new(name).into(), Some(Ok(text.into())));
        files.finish()
    }

    pub(super) fn finish(mut self) -> (Vec<Change>, View) {
        let faults = self.parse();
        (self.set.commit(), View { objects: self.set.committed(), faults })
    }

    /// Standard input and pipes are read here, since they can be read only once.
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let (mut roots, mut staged) = (Vec::new(), BTreeMap::new());
        for path in paths {
            if path.as_os_str() == "-" {
                staged.entry(Path::new("<stdin>").into()).or_insert_with(|| Some(yaml::text(io::stdin())));
            } else if is_pipe(path) {
                staged.insert(path.as_path().into(), Some(read(path, path, false)));
            } else {
                roots.push(path.clone());
            }
        }
        let (vanished, tree, set, stamps, digests) = Default::default();
        Self { roots, vanished, tree, set, staged, stamps, digests, is_restored: false }
    }

    /// Puts a saved set in force, so that the first load is a change to it. None if it is not valid in this version.
    pub(super) fn restore(&mut self, saved: &Documents) -> Option<Vec<Change>> {
        let mut set = Set::default();
        let parse = |(file, documents): (&PathBuf, &Vec<(usize, Cow<str>)>)| {
            let file = Arc::from(file.as_path());
            (set.parse(&file, documents.iter().map(|(lines_before, text)| (*lines_before, &**text)).collect()), file)
        };
        let parsed: Vec<_> = saved.par_iter().map(parse).collect();
        parsed.into_iter().for_each(|(places, file)| set.put(&file, Ok(places)));
        if set.faults().any(|fault| fault.is_error()) {
            return None;
        }
        self.staged.extend(saved.keys().map(|file| (file.as_path().into(), None)));
        let had_files = |root: &&PathBuf| saved.keys().any(|file| file.starts_with(root));
        self.vanished.extend(self.roots.iter().filter(had_files).cloned());
        (self.set, self.is_restored) = (set, true);
        Some(self.set.commit())
    }

    /// Searches the paths anew and reads every file. See [`Tree::scan`] for `enter`.
    pub(super) fn read_all(&mut self, enter: &mut dyn FnMut(&Path)) {
        let previous = std::mem::replace(&mut self.tree, Tree::scan(&self.roots, enter));
        self.staged
            .extend(previous.files.into_values().chain(previous.aliases.into_values()).map(|shown| (shown, None)));
        self.stamps.clear();
        let all: Vec<_> =
            self.tree.files.par_iter().map(|(real, shown)| (real, shown, self.read_stamped(real, shown))).collect();
        for (real, shown, (text, stamp)) in all {
            self.stamps.extend(stamp.map(|stamp| (real.clone(), stamp)));
            self.staged.insert(shown.clone(), Some(text));
        }
        for ((real, _), shown) in &self.tree.aliases {
            self.staged.insert(shown.clone(), Some(read(real, shown, self.set.holds(shown))));
        }
    }

    /// Reads what is now at these real paths, or returns false if that takes a new search.
    pub(super) fn read_some(&mut self, paths: &HashSet<PathBuf>) -> bool {
        for path in paths.iter().map(PathBuf::as_path) {
            let previous = self.tree.files.get(path).cloned();
            // A key is read with its certificate, and a certificate under each of its names.
            if is_pem(previous.as_deref().unwrap_or(path)) || !self.tree.refresh(path) {
                return false;
            }
            self.stamps.remove(path);
            match self.tree.files.get(path) {
                Some(shown) => {
                    let (text, stamp) = self.read_stamped(path, shown);
                    self.stamps.extend(stamp.map(|stamp| (path.into(), stamp)));
                    self.staged.insert(shown.clone(), Some(text));
                }
                None => self.staged.extend(previous.map(|shown| (shown, None))),
            }
        }
        true
    }

    /// Whether the file at a real path holds what it held when it was last parsed.
    pub(super) fn is_unchanged(&self, path: &Path) -> bool {
        let size = |stamp: Option<&Stamp>| stamp.map(|stamp| stamp.size);
        let Some(shown) = self.tree.files.get(path) else { return false };
        size(self.stamps.get(path)) == size(Stamp::of(path).as_ref())
            && read(path, shown, self.set.holds(shown))
                .is_ok_and(|text| self.digests.get(shown) == Some(&xxh3_64(text.as_bytes())))
    }

    pub(super) fn poll(&self, poll: &mut Poll) -> Option<Differences> {
        poll.look(&self.roots, &self.tree, &self.stamps)
    }

    /// Whether a file that was just read, and that held something before, is now empty.
    pub(super) fn has_emptied_file(&self) -> bool {
        self.staged.keys().any(|file| self.set.holds(file) && file.metadata().is_ok_and(|now| now.len() == 0))
    }

    /// Takes note that the entry at a real path was removed, moved or replaced.
    pub(super) fn note_gone(&mut self, path: &Path) {
        if self.tree.leads_through(path) {
            let below = self.tree.folders.iter().filter(|(real, _)| real.starts_with(path)).map(|(_, shown)| shown);
            let named = below.filter(|shown| self.roots.contains(shown) || self.tree.links.contains_key(*shown));
            self.vanished.extend(named.filter(|shown| self.tree.has_files_in(shown)).cloned());
        }
    }

    /// Parses what was read. There are changes only if all files are good and `faults` holds no error either,
    /// except that a restored set takes its secrets from whichever documents are good.
    pub(super) fn commit(&mut self, mut faults: Vec<Diagnostic>) -> (Vec<Change>, View) {
        faults.extend(self.parse());
        let is_refused = faults.iter().any(Diagnostic::is_error);
        self.is_restored &= is_refused;
        let changes = match (is_refused, self.is_restored) {
            (false, _) => self.set.commit(),
            (true, true) => self.set.commit_data(),
            (true, false) => Vec::new(),
        };
        (changes, View { objects: self.set.committed(), faults })
    }

    fn parse(&mut self) -> Vec<Diagnostic> {
        let parse = |(file, text): (Arc<Path>, Option<io::Result<String>>)| {
            let digest = text.iter().flatten().next().map(|text| xxh3_64(text.as_bytes()));
            (digest, text.map(|text| self.set.parse_text(&file, &text)), file)
        };
        for (digest, parsed, file) in std::mem::take(&mut self.staged).into_par_iter().map(parse).collect::<Vec<_>>() {
            match parsed {
                Some(parsed) => self.set.put(&file, parsed),
                None => self.set.remove(&file),
            }
            match digest {
                Some(digest) => self.digests.insert(file, digest),
                None => self.digests.remove(&file),
            };
        }
        let unreadable = |(path, error): &(PathBuf, _)| Diagnostic::unreadable(path, format!("cannot read: {error}"));
        let absent = self.absent_folders();
        self.tree.errors.iter().map(unreadable).chain(absent).chain(self.set.faults()).collect()
    }

    fn absent_folders(&mut self) -> Vec<Diagnostic> {
        let (tree, roots) = (&self.tree, &self.roots);
        self.vanished
            .retain(|gone| (roots.contains(gone) || tree.links.contains_key(gone)) && !tree.has_files_in(gone));
        let mut faults = Vec::new();
        for folder in self.vanished.iter().filter(|folder| tree.folders.values().any(|shown| shown == *folder)) {
            let message =
                "it vanished and came back without a manifest; if that is meant, put a .yaml file with a comment in it";
            faults.push(Diagnostic::unreadable(folder, message.into()));
        }
        for (link, error) in &tree.links {
            let Some(error) = error else { continue };
            let fault = Diagnostic::unreadable(link, format!("this link leads nowhere: {error}; mend or remove it"));
            let is_loss = self.set.committed().values().any(|object| object.file().starts_with(link));
            faults.push(if is_loss { fault } else { Diagnostic { problem: fault.problem.warning(), ..fault } });
        }
        faults
    }

    fn read_stamped(&self, path: &Path, shown: &Path) -> (io::Result<String>, Option<Stamp>) {
        let stamp = Stamp::of(path);
        let text = read(path, shown, self.set.holds(shown));
        // Bad content stays bad until the file changes, but a fault of the system may pass.
        let may_pass = text.as_ref().is_err_and(|error| error.raw_os_error().is_some());
        (text, stamp.filter(|_| !may_pass))
    }
}

fn read(real: &Path, shown: &Path, was_object: bool) -> io::Result<String> {
    if let Some(raw) = Raw::of(shown) {
        return raw.read(shown, was_object);
    }
    let text = yaml::text(File::open(real)?)?;
    Ok(if raw::is_issuer_s_note(shown, &text) { "# It is no manifest.".into() } else { text })
}
