//! The bare repository that holds every snapshot.
//!
//! ```text
//! objects/pack/   the objects, only ever in packs
//! kept/ID         an empty file for each snapshot, whose time is when it was last taken
//! folders/        what the last capture of each folder found
//! scratch/        all that git writes, until it is complete
//! ```
//!
//! # Invariant: a snapshot that is in `kept` is whole and on disk
//!
//! Git writes only to `scratch`. Its pack is synced and moved in, and only then is the snapshot
//! marked as kept. There is no index and no ref, so there is no lock file that a crash could leave.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use downbeat_domain::{ErrorCode, Result, SnapshotId};
use tempfile::TempDir;

use super::process::Process;
use crate::error::{cannot, failed};

/// Packs are synced here, once they are complete, and any name that a folder can hold is stored.
const CONFIG: &str = "\
[core]
	repositoryformatversion = 0
	bare = true
	compression = 1
	fsync = none
	protectHFS = false
	protectNTFS = false
	quotePath = false
[fastimport]
	unpackLimit = 0
[gc]
	auto = 0
[pack]
	threads = 1
	windowMemory = 64m
	writeReverseIndex = false
";

#[derive(Debug)]
pub(super) struct Store {
    /// Downbeat's home.
    pub(super) home: PathBuf,
    pub(super) dir: PathBuf,
    /// Whether this process has removed what an earlier one left in `scratch`.
    is_swept: Mutex<bool>,
}

impl Store {
    pub(super) fn new(home: PathBuf) -> Self {
        let home = std::path::absolute(&home).unwrap_or(home);
        Self { dir: home.join("snapshots"), home, is_swept: Mutex::new(false) }
    }

    /// Makes the store if need be, and keeps its packs in place until the file is dropped.
    pub(super) fn share(&self) -> Result<File> {
        let file = self.lock_file("packs.lock")?;
        file.lock_shared().map_err(cannot("lock", &self.dir))?;
        Ok(file)
    }

    /// Waits until nobody uses the store, and keeps others out until the file is dropped.
    pub(super) fn exclude_others(&self) -> Result<File> {
        let file = self.lock_file("packs.lock")?;
        file.lock().map_err(cannot("lock", &self.dir))?;
        Ok(file)
    }

    pub(super) fn lock_file(&self, name: &str) -> Result<File> {
        self.prepare().map_err(cannot("make", &self.dir))?;
        let path = self.dir.join(name);
        File::options().append(true).create(true).open(&path).map_err(cannot("open", &path))
    }

    fn prepare(&self) -> io::Result<()> {
        let mut is_swept = self.is_swept.lock().unwrap_or_else(PoisonError::into_inner);
        if *is_swept && self.dir.join("HEAD").exists() {
            return Ok(());
        }
        // A git command that has outlived its host may still be writing there.
        if let Err(error) = fs::remove_dir_all(self.dir.join("scratch")) {
            tracing::debug!(%error, "the snapshots' scratch folder was not removed");
        }
        for part in ["objects/pack", "refs", "kept", "folders", "scratch"] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(self.dir.join(part))?;
        }
        for entry in fs::read_dir(&self.dir)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(b"fast_import_crash_") {
                fs::remove_file(entry.path())?;
            }
        }
        // On a full disk a store that is whole must stay usable, so that an undo can be finished.
        for (name, content) in [("config", CONFIG), ("HEAD", "ref: refs/heads/none\n")] {
            let path = self.dir.join(name);
            if fs::read(&path).ok().as_deref() != Some(content.as_bytes()) {
                fs::write(&path, content)?;
            }
        }
        for folder in [&self.home, &self.dir, &self.dir.join("objects")] {
            sync(folder)?;
        }
        *is_swept = true;
        Ok(())
    }

    /// `git ARGUMENTS` in the store, with none of the user's settings.
    pub(super) fn git<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&self.dir).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("GIT_DIR", &self.dir);
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
        // Or glibc gives zlib's buffers back to the kernel after each object.
        command.env("MALLOC_TOP_PAD_", "1048576");
        command
    }

    /// A new place for objects and files, which is removed when it is dropped.
    pub(super) fn scratch(&self) -> Result<Scratch<'_>> {
        let parent = self.dir.join("scratch");
        let dir = TempDir::new_in(&parent).map_err(cannot("write in", &parent))?;
        fs::create_dir(dir.path().join("pack")).map_err(cannot("write in", &parent))?;
        Ok(Scratch { store: self, dir })
    }

    pub(super) fn packs(&self) -> PathBuf {
        self.dir.join("objects/pack")
    }

    /// Marks a snapshot, whose objects are in the store, as taken now.
    pub(super) fn keep(&self, id: &SnapshotId) -> Result<()> {
        let path = self.mark(id)?;
        let file = File::create(&path).map_err(cannot("make", &path))?;
        file.set_modified(SystemTime::now()).map_err(cannot("touch", &path))?;
        sync(&self.dir.join("kept")).map_err(cannot("sync", &path))
    }

    /// Marks a snapshot as taken again. Returns `false` if it has been pruned.
    pub(super) fn keep_again(&self, id: &SnapshotId) -> Result<bool> {
        let path = self.mark(id)?;
        match File::open(&path).and_then(|file| file.set_modified(SystemTime::now())) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(cannot("touch", &path)(error)),
        }
    }

    pub(super) fn holds(&self, id: &SnapshotId) -> Result<bool> {
        let path = self.mark(id)?;
        path.try_exists().map_err(cannot("read", &path))
    }

    /// The id as git takes it, or `not_found` if the snapshot has been pruned.
    pub(super) fn require<'a>(&self, id: &'a SnapshotId) -> Result<&'a str> {
        if !self.holds(id)? {
            let message = "the snapshots of these changes have been pruned; `keep` and `max_size` \
                           in [snapshots] say when";
            return Err(ErrorCode::NotFound.because(message));
        }
        Ok(id.as_str())
    }

    pub(super) fn mark(&self, id: &SnapshotId) -> Result<PathBuf> {
        let id = id.as_str();
        if id.len() != 40 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(ErrorCode::NotFound.because(format!("{id:?} is not a snapshot of git's")));
        }
        Ok(self.dir.join("kept").join(id))
    }

    /// A reader of objects. It starts git when it is first asked.
    pub(super) fn objects(&self) -> Objects<'_> {
        Objects { store: self, process: None }
    }
}

/// Objects that are not in the store, or not yet.
pub(super) struct Scratch<'a> {
    store: &'a Store,
    dir: TempDir,
}

impl Scratch<'_> {
    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    /// A git command that writes objects here, and reads the store's too.
    pub(super) fn git<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = self.store.git(arguments);
        command.env("GIT_OBJECT_DIRECTORY", self.path());
        command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects");
        command
    }

    /// Moves the packs into the store, durably. Returns their paths there.
    pub(super) fn adopt(self) -> Result<Vec<PathBuf>> {
        let packs = self.store.packs();
        let adopt = || -> io::Result<Vec<PathBuf>> {
            let mut adopted = Vec::new();
            for entry in fs::read_dir(self.path().join("pack"))? {
                let entry = entry?;
                let pack = entry.path();
                if pack.extension().is_some_and(|extension| extension == "pack") {
                    let target = packs.join(entry.file_name());
                    // Git finds a pack by its index, so that comes last.
                    for extension in ["pack", "idx"] {
                        sync(&pack.with_extension(extension))?;
                        let target = target.with_extension(extension);
                        fs::rename(pack.with_extension(extension), target)?;
                    }
                    adopted.push(target);
                }
            }
            sync(&packs)?;
            Ok(adopted)
        };
        adopt().map_err(cannot("add to", &packs))
    }
}

pub(super) struct Objects<'a> {
    store: &'a Store,
    process: Option<Process>,
}

impl Objects<'_> {
    pub(super) fn read(&mut self, id: &str) -> Result<Vec<u8>> {
        let process = match &mut self.process {
            Some(process) => process,
            none => none.insert(Process::start(&mut self.store.git(["cat-file", "--batch"]))?),
        };
        process.write(format!("{id}\n").as_bytes())?;
        let header = process.read_line()?;
        let Some(Ok(size)) = header.split(' ').nth(2).map(str::parse::<usize>) else {
            return Err(failed(format!("the snapshots are damaged: object {header}")));
        };
        let mut content = process.read_exact(size + 1)?;
        content.truncate(size);
        Ok(content)
    }
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
