//! The manifest files under some paths, and every place on disk whose change could alter that list.
//!
//! Files are identified by their real paths, so one that can be reached in several ways counts once, and a link
//! back to a folder is harmless. Only a certificate counts once for each name that it gives a Secret.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsStr,
    fs, io,
    path::{self, Component, Path, PathBuf},
    sync::Arc,
};

use super::raw::{self, Raw};

#[derive(Default)]
pub struct Tree {
    /// From each manifest file's real path to the path that the user knows it by.
    pub files: HashMap<Arc<Path>, Arc<Path>>,
    /// The further paths of certificates, by real path and the name of their Secret.
    pub aliases: BTreeMap<(PathBuf, String), Arc<Path>>,
    /// From the real path of each folder that was searched to the one that the user knows.
    pub folders: HashMap<PathBuf, PathBuf>,
    /// The folders, links and absent entries on the way to each given path and to each link's target.
    waypoints: HashSet<PathBuf>,
    /// The links that lead to a folder, or may have. Those that lead nowhere come with the reason.
    pub links: BTreeMap<PathBuf, Option<io::Error>>,
    pub errors: Vec<(PathBuf, io::Error)>,
}

const MAX_LINKS: usize = 40;

impl Tree {
    /// Searches `roots`. `enter` is told the real path of each folder before anything in it is looked at.
    pub fn scan(roots: &[PathBuf], enter: &mut dyn FnMut(&Path)) -> Self {
        let mut tree = Self::default();
        for root in roots {
            match tree.resolve_given(root, enter) {
                Ok(real) if real.is_dir() => tree.search(real, root, enter),
                Ok(real) => tree.add(real, root),
                Err(error) => tree.errors.push((root.clone(), error)),
            }
            if let Some(key) = is_certificate(root).then(|| raw::key_of(root))
                && let Ok(real) = tree.resolve_given(&key, enter)
            {
                tree.add(real, &key);
            }
        }
        tree
    }

    /// Whether a change to the entry at a real path could matter.
    pub fn concerns(&self, path: &Path) -> bool {
        self.waypoints.contains(path) || self.files.contains_key(path) || self.shown(path).is_some()
    }

    /// Whether files are reached by way of this real path.
    pub fn leads_through(&self, path: &Path) -> bool {
        (self.waypoints.contains(path) || self.folders.contains_key(path)) && !self.files.contains_key(path)
    }

    /// Whether a file or folder was found at this real path, and nothing goes by its name now.
    pub fn is_missing(&self, path: &Path) -> bool {
        let file = self.files.get(path).map(|shown| &**shown);
        file.or(self.folders.get(path).map(PathBuf::as_path)).is_some_and(|shown| !shown.exists())
    }

    /// Whether both reach their files by the same links and given paths.
    pub fn has_waypoints_of(&self, other: &Self) -> bool {
        self.waypoints == other.waypoints
    }

    /// Whether a folder, by the name that the user knows, has a manifest file in or below it.
    pub fn has_files_in(&self, folder: &Path) -> bool {
        self.files.values().any(|shown| shown.starts_with(folder))
    }

    /// Takes note of what is now at a real path, or returns false if only a new scan can tell what that changes.
    pub fn refresh(&mut self, path: &Path) -> bool {
        let kind = path.symlink_metadata().map(|metadata| metadata.file_type()).ok();
        match kind {
            Some(kind) if kind.is_file() && self.files.contains_key(path) => {}
            Some(kind) if kind.is_dir() || kind.is_symlink() => return false,
            _ if self.waypoints.contains(path) || self.folders.contains_key(path) => return false,
            Some(kind) if kind.is_file() && is_manifest(path.as_os_str()) => {
                self.files.extend(self.shown(path).map(|shown| (path.into(), shown.into())));
            }
            _ => drop(self.files.remove(path)),
        }
        true
    }

    /// What the user calls an entry of a searched folder, unless it is hidden.
    fn shown(&self, path: &Path) -> Option<PathBuf> {
        let name = path.file_name().filter(|name| !is_hidden(name))?;
        Some(self.folders.get(path.parent()?)?.join(name))
    }

    fn add(&mut self, real: PathBuf, shown: &Path) {
        let first = self.files.entry(real.as_path().into()).or_insert_with(|| shown.into());
        let secret = |shown: &Path| is_certificate(shown).then(|| raw::secret_name(shown));
        if let Some(name) = secret(shown).filter(|own| Some(own) != secret(first).as_ref()) {
            self.aliases.entry((real, name)).or_insert_with(|| shown.into());
        }
    }

    fn search(&mut self, real: PathBuf, shown: &Path, enter: &mut dyn FnMut(&Path)) {
        if self.folders.contains_key(&real) {
            for name in raw::NAMED_BY_FOLDER.into_iter().filter(|name| real.join(name).is_file()) {
                let target = self.resolve(real.clone(), name.as_ref(), &mut 0, enter);
                target.into_iter().for_each(|target| self.add(target, &shown.join(name)));
            }
            return;
        }
        enter(&real);
        self.folders.insert(real.clone(), shown.into());
        let entries = fs::read_dir(&real).and_then(|entries| {
            entries.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))).collect()
        });
        let mut entries: Vec<_> = match entries {
            Ok(entries) => entries,
            Err(error) => return self.errors.push((shown.into(), error)),
        };
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries.into_iter().filter(|(name, _)| !is_hidden(name)) {
            let shown = shown.join(&name);
            let target = match kind.is_symlink() {
                true => self.resolve(real.clone(), name.as_ref(), &mut 0, enter),
                false => Ok(real.join(&name)),
            };
            match target {
                Ok(target) if kind.is_dir() || kind.is_symlink() && target.is_dir() => {
                    self.links.extend(kind.is_symlink().then(|| (shown.clone(), None)));
                    self.search(target, &shown, enter);
                }
                Ok(target) if is_manifest(&name) && target.is_file() => self.add(target, &shown),
                // Reading it makes a faulty Secret, which harms no other file.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && is_pem(&shown) => {
                    self.add(real.join(&name), &shown);
                }
                Err(error) if is_manifest(&name) => self.errors.push((shown, error)),
                Err(error) => drop(self.links.insert(shown, Some(error))),
                Ok(_) => {}
            }
        }
    }

    fn resolve_given(&mut self, path: &Path, enter: &mut dyn FnMut(&Path)) -> io::Result<PathBuf> {
        self.resolve(PathBuf::new(), &path::absolute(path)?, &mut 0, enter)
    }

    /// The real path of `path` as seen from the real folder `at`, noting each step.
    fn resolve(
        &mut self,
        mut at: PathBuf,
        path: &Path,
        links: &mut usize,
        enter: &mut dyn FnMut(&Path),
    ) -> io::Result<PathBuf> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(at.pop()),
                Component::RootDir | Component::Prefix(_) => at.push(component),
                Component::Normal(name) => {
                    enter(&at);
                    let next = at.join(name);
                    self.waypoints.insert(next.clone());
                    if !next.symlink_metadata()?.is_symlink() {
                        at = next;
                    } else if *links < MAX_LINKS {
                        *links += 1;
                        at = self.resolve(at, &next.read_link()?, links, enter)?;
                    } else {
                        return Err(io::Error::other("its symbolic links form a loop"));
                    }
                }
            }
        }
        Ok(at)
    }
}

/// Version control's folders, a ConfigMap volume's inner folders, and editors' locks and autosaves.
fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'.' | b'#', ..])
}

pub fn is_pem(shown: &Path) -> bool {
    matches!(Raw::of(shown), Some(Raw::Key | Raw::Certificate))
}

fn is_certificate(shown: &Path) -> bool {
    Raw::of(shown) == Some(Raw::Certificate)
}

pub fn is_manifest(name: &OsStr) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        || Raw::of(name.as_ref()).is_some()
}

/// Whether a given path can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    path.as_os_str() == "-" || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
