//! The state file: the last good set of some paths, for a start at which they are broken.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io::{self, BufWriter, ErrorKind, Read},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{self, Path, PathBuf},
    process,
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Quarantine, View, guards::Record, redact::without_secrets, tree::is_pipe};

const VERSION: u32 = 1;

pub struct StateFile(PathBuf);

#[derive(Serialize, Deserialize)]
pub struct State<'a> {
    version: u32,
    /// Each file's documents, with the number of lines before them.
    pub files: Documents<'a>,
    pub routes: Record,
}

pub type Documents<'a> = BTreeMap<PathBuf, Vec<(usize, Cow<'a, str>)>>;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl StateFile {
    /// The extension of the file in which `chancery rollout` leaves a command.
    pub const COMMANDS: &str = "command";

    /// It takes a server's word for where that file is, but for nothing else.
    pub fn for_commands(path: PathBuf) -> Self {
        Self(path).sibling(Self::COMMANDS)
    }

    /// A server reads no file of another user's, and so none that root has written.
    pub fn hand_to_the_folder_s_owner(&self) -> io::Result<()> {
        let owner = fs::metadata(self.0.parent().unwrap_or(&self.0))?.uid();
        std::os::unix::fs::lchown(&self.0, Some(owner), None)
    }

    /// Named after the paths, so that servers of different ones can share a folder. What comes by a pipe has none.
    pub fn of(folder: &Path, paths: &[PathBuf]) -> Option<Self> {
        let absolute = paths.iter().map(|path| path::absolute(path).ok().filter(|_| !is_pipe(path)));
        let mut absolute: Vec<PathBuf> = absolute.collect::<Option<_>>()?;
        absolute.sort();
        let mut name = Xxh3::new();
        for path in absolute {
            name.update(PathBuf::from_iter(path.components()).as_os_str().as_encoded_bytes());
            name.update(b"\0");
        }
        Some(Self(folder.join(format!("{:016x}.state", name.digest()))))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Another file of the same paths.
    pub fn sibling(&self, extension: &str) -> Self {
        Self(self.0.with_extension(extension))
    }

    pub fn read_bytes(&self) -> io::Result<Option<Vec<u8>>> {
        let mut file = match File::open(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        if file.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).and(Ok(Some(bytes)))
    }

    pub fn read(&self) -> io::Result<Option<State<'static>>> {
        let Some(bytes) = self.read_bytes()? else { return Ok(None) };
        match serde_json::from_slice::<Versioned>(&bytes)?.version {
            VERSION => Ok(Some(serde_json::from_slice(&bytes)?)),
            other => Err(io::Error::other(format!("its format has the version {other}, and this reads {VERSION}"))),
        }
    }

    pub fn write(&self, view: &View, quarantine: &Quarantine) -> io::Result<()> {
        let mut files = Documents::new();
        for place in view.documents() {
            let texts = without_secrets(&place.document).into_iter().map(|text| (place.lines_before, text));
            files.entry(place.file.to_string_lossy().into_owned().into()).or_default().extend(texts);
        }
        let state = State { version: VERSION, files, routes: quarantine.record() };
        self.replace(|file| Ok(serde_json::to_writer(file, &state)?))
    }

    /// Atomically.
    pub fn replace(&self, fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.0.parent().unwrap_or(&self.0))?;
        let draft = self.0.with_added_extension(format!("{}.draft", process::id()));
        let write = || {
            let file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            let mut file = BufWriter::new(file);
            fill(&mut file)?;
            file.into_inner()?.sync_all()?;
            fs::rename(&draft, &self.0)
        };
        // A process that had this id may have died while it was writing.
        fs::remove_file(&draft).ok();
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}
