//! Putting back settings that the system cannot keep read-only.
//!
//! A file that is absent cannot be mounted over without leaving one behind, and Landlock cannot take
//! a file out of a folder that it grants.
//!
//! # Invariant: nothing is destroyed, and no link is followed
//!
//! What was written is moved. Every call goes through a folder that is held open, since the agent
//! may swap a path for a link at any time.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self as at, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

/// The most that is kept of one path. Each entry counts for [`ENTRY_BYTES`] besides its content.
const KEPT_BYTES: u64 = 64 << 20;
const ENTRY_BYTES: u64 = 4 << 10;
const DEEPEST: usize = 32;
const OPEN: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

#[derive(Debug, PartialEq)]
enum Node {
    File(Mode, Vec<u8>),
    Folder(BTreeMap<OsString, Node>),
    Link(OsString),
    /// A pipe, a socket or a device.
    Other,
}

/// One path, and what was there when it was last looked at.
#[derive(Debug)]
pub(crate) struct Watched {
    pub path: PathBuf,
    parent: OwnedFd,
    kept: Option<Node>,
}

impl Watched {
    /// Watches `path`, whose folder exists.
    pub fn new(path: PathBuf) -> io::Result<Self> {
        let parent =
            at::open(path.parent().unwrap_or(&path), OPEN | OFlags::DIRECTORY, Mode::empty())?;
        let mut watched = Self { path, parent, kept: None };
        watched.remember()?;
        Ok(watched)
    }

    /// Takes what is there now for the user's own.
    pub fn remember(&mut self) -> io::Result<()> {
        self.kept = self.look()?;
        Ok(())
    }

    /// Puts back what was remembered. If that changed anything, returns a sentence that says so.
    pub fn restore(&self) -> io::Result<Option<String>> {
        // What cannot be read is not what was read before.
        if self.look().is_ok_and(|now| now == self.kept) {
            return Ok(None);
        }
        let aside = self.move_aside()?;
        self.kept.iter().try_for_each(|node| write(self.parent.as_fd(), self.name(), node))?;
        let mut said = format!("The sandbox took back a change to {}.", self.path.display());
        said.extend(aside.map(|name| format!(" What was written is in {name}.")));
        Ok(Some(said))
    }

    fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    fn look(&self) -> io::Result<Option<Node>> {
        let mut room = KEPT_BYTES;
        read(self.parent.as_fd(), self.name(), DEEPEST, &mut room)
    }

    /// Moves what is there, if anything is, into a new folder that git ignores. Returns its name.
    fn move_aside(&self) -> io::Result<Option<String>> {
        if at::statat(&self.parent, self.name(), AtFlags::SYMLINK_NOFOLLOW).is_err() {
            return Ok(None);
        }
        let first = format!("{}.blocked", self.name().display());
        let (mut name, mut number) = (first.clone(), 1_u64);
        let ignore_all = Node::File(Mode::from_raw_mode(0o644), b"*\n".into());
        let folder = Node::Folder([(".gitignore".into(), ignore_all)].into());
        while let Err(error) = write(self.parent.as_fd(), name.as_ref(), &folder) {
            if error.kind() != io::ErrorKind::AlreadyExists {
                return Err(error);
            }
            number += 1;
            name = format!("{first}-{number}");
        }
        let folder = at::openat(&self.parent, &name, OPEN | OFlags::DIRECTORY, Mode::empty())?;
        at::renameat(&self.parent, self.name(), folder, "written")?;
        Ok(Some(name))
    }
}

fn read(
    parent: BorrowedFd<'_>,
    name: &OsStr,
    depth: usize,
    room: &mut u64,
) -> io::Result<Option<Node>> {
    let found = match at::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => return Ok(None),
        found => found?,
    };
    let size = found.st_size.unsigned_abs();
    let too_large = || io::Error::other("it is too large to keep a copy of");
    *room = room.checked_sub(size.saturating_add(ENTRY_BYTES)).ok_or_else(too_large)?;
    Ok(Some(match FileType::from_raw_mode(found.st_mode) {
        FileType::RegularFile => {
            let mut bytes = Vec::new();
            let file = File::from(at::openat(parent, name, OPEN, Mode::empty())?);
            file.take(size + 1).read_to_end(&mut bytes)?;
            Node::File(Mode::from_raw_mode(found.st_mode), bytes)
        }
        FileType::Directory => {
            let depth = depth.checked_sub(1).ok_or_else(too_large)?;
            let folder = at::openat(parent, name, OPEN | OFlags::DIRECTORY, Mode::empty())?;
            let mut entries = BTreeMap::new();
            for entry in Dir::read_from(&folder)? {
                let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
                if name != "." && name != ".." {
                    entries.extend(read(folder.as_fd(), &name, depth, room)?.map(|it| (name, it)));
                }
            }
            Node::Folder(entries)
        }
        FileType::Symlink => {
            Node::Link(OsString::from_vec(at::readlinkat(parent, name, Vec::new())?.into_bytes()))
        }
        _ => Node::Other,
    }))
}

fn write(parent: BorrowedFd<'_>, name: &OsStr, node: &Node) -> io::Result<()> {
    match node {
        Node::File(mode, bytes) => {
            let flags = OPEN | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            let mut file = File::from(at::openat(parent, name, flags, *mode)?);
            at::fchmod(&file, *mode)?;
            file.write_all(bytes)
        }
        Node::Folder(entries) => {
            at::mkdirat(parent, name, Mode::from_raw_mode(0o777))?;
            let folder = at::openat(parent, name, OPEN | OFlags::DIRECTORY, Mode::empty())?;
            entries.iter().try_for_each(|(name, node)| write(folder.as_fd(), name, node))
        }
        Node::Link(target) => Ok(at::symlinkat(Path::new(target), parent, name)?),
        Node::Other => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_that_was_swapped_for_a_link_comes_back_and_the_links_target_is_left_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let [settings, other] = ["settings", "other"].map(|name| scratch.path().join(name));
        for folder in [&settings, &other] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join("file"), folder.as_os_str().as_bytes()).unwrap();
        }
        let watched = Watched::new(settings.clone()).unwrap();
        assert_eq!(watched.restore().unwrap(), None);

        for aside in ["settings.blocked.", "settings.blocked-2."] {
            fs::remove_dir_all(&settings).unwrap();
            std::os::unix::fs::symlink(&other, &settings).unwrap();
            assert!(watched.restore().unwrap().unwrap().ends_with(aside));
            for folder in [&settings, &other] {
                assert_eq!(fs::read(folder.join("file")).unwrap(), folder.as_os_str().as_bytes());
            }
        }
    }
}
