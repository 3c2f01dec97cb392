//! Reading from disk: which files to read after a change, and what came of it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs::File,
    io,
    path::{Path, PathBuf},
};

use super::{Diagnostic, View, set::Set, tree::Tree, yaml};
use crate::api::Change;

pub struct Files {
    roots: Vec<PathBuf>,
    /// The given or linked folders that vanished with their manifests. One is back once it holds a manifest again,
    /// since `git clone` makes it empty first.
    vanished: BTreeSet<PathBuf>,
    pub(super) tree: Tree,
    set: Set,
    /// What was read but not parsed yet, by the name that the user knows. `None` is a file that is gone.
    staged: BTreeMap<PathBuf, Option<io::Result<String>>>,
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
        files.staged.insert(name.into(), Some(Ok(text.into())));
        files.finish()
    }

    pub(super) fn finish(mut self) -> (Vec<Change>, View) {
        let faults = self.parse();
        (self.set.commit(), View { objects: self.set.committed(), faults })
    }

    /// What was read but not parsed yet.
    pub(super) fn texts(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.staged.iter().filter_map(|(file, text)| Some((&**file, text.as_ref()?.as_deref().ok()?)))
    }

    /// Standard input and pipes are read here, since they can be read only once.
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let (mut roots, mut staged) = (Vec::new(), BTreeMap::new());
        for path in paths {
            if path.as_os_str() == "-" {
                staged.entry("<stdin>".into()).or_insert_with(|| Some(yaml::text(io::stdin())));
            } else if path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
                staged.insert(path.clone(), Some(read(path)));
            } else {
                roots.push(path.clone());
            }
        }
        Self { roots, vanished: BTreeSet::new(), tree: Tree::default(), set: Set::default(), staged }
    }

    /// Searches the paths anew and reads every file. See [`Tree::scan`] for `enter`.
    pub(super) fn read_all(&mut self, enter: &mut dyn FnMut(&Path)) {
        let previous = std::mem::replace(&mut self.tree, Tree::scan(&self.roots, enter));
        self.staged.extend(previous.files.into_values().map(|shown| (shown, None)));
        self.staged.extend(self.tree.files.iter().map(|(real, shown)| (shown.clone(), Some(read(real)))));
    }

    /// Reads what is now at these real paths, or returns false if that takes a new search.
    pub(super) fn read_some(&mut self, paths: &HashSet<PathBuf>) -> bool {
        for path in paths {
            let previous = self.tree.files.get(path).cloned();
            if !self.tree.refresh(path) {
                return false;
            }
            match self.tree.files.get(path) {
                Some(shown) => self.staged.extend([(shown.clone(), Some(read(path)))]),
                None => self.staged.extend(previous.map(|shown| (shown, None))),
            }
        }
        true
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

    /// Parses what was read. There are changes only if all files are good and `faults` holds no error either.
    pub(super) fn commit(&mut self, mut faults: Vec<Diagnostic>) -> (Vec<Change>, View) {
        faults.extend(self.parse());
        let changes = if faults.iter().any(Diagnostic::is_error) { Vec::new() } else { self.set.commit() };
        (changes, View { objects: self.set.committed(), faults })
    }

    fn parse(&mut self) -> Vec<Diagnostic> {
        for (file, text) in std::mem::take(&mut self.staged) {
            match text {
                Some(text) => self.set.put(&file, text),
                None => drop(self.set.remove(&file)),
            }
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
                "it vanished and came back without a manifest; if that is meant, put an empty .yaml file in it";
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
}

fn read(path: &Path) -> io::Result<String> {
    yaml::text(File::open(path)?)
}
