//! Copying a file between checkouts.
//!
//! # Invariant: no link is followed
//!
//! An agent may be at work in either, and can swap a folder for a link at any time.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Component, Path};

use rustix::fs::{self as at, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

const OPEN: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// Opens a folder, where the system allows it even one that cannot be listed.
#[cfg(target_os = "linux")]
const FOLDER: OFlags = OPEN.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const FOLDER: OFlags = OPEN.union(OFlags::DIRECTORY);

/// Copies the file or link `from`, unless there is something at `to`. Both are real paths.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (source, name) = open_parent(from, false)?;
    let (target, new_name) = open_parent(to, true)?;
    if let Ok(found) = at::statat(&target, new_name, AtFlags::SYMLINK_NOFOLLOW) {
        // An empty file may be a copy that a power cut has torn.
        if FileType::from_raw_mode(found.st_mode) != FileType::RegularFile || found.st_size > 0 {
            return Ok(());
        }
        at::unlinkat(&target, new_name, AtFlags::empty())?;
    }
    if let Ok(link) = at::readlinkat(&source, name, Vec::new()) {
        return Ok(at::symlinkat(link.as_c_str(), &target, new_name)?);
    }
    let mut original =
        File::from(at::openat(source, name, OPEN | OFlags::NONBLOCK, Mode::empty())?);
    let found = original.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let flags = OPEN | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut new = File::from(at::openat(target, new_name, flags, Mode::from_raw_mode(0o600))?);
    io::copy(&mut original, &mut new)?;
    new.set_permissions(found.permissions())
}

/// The folder of `path`, which is made if `is_made`, and its name in there.
fn open_parent(path: &Path, is_made: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut folder = at::open("/", FOLDER, Mode::empty())?;
    for part in parent.components().filter(|part| *part != Component::RootDir) {
        let Component::Normal(part) = part else { return Err(io::ErrorKind::InvalidInput.into()) };
        folder = match at::openat(&folder, part, FOLDER, Mode::empty()) {
            Err(Errno::NOENT) if is_made => {
                at::mkdirat(&folder, part, Mode::from_raw_mode(0o777))?;
                at::openat(&folder, part, FOLDER, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok((folder, name))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_that_is_a_link_is_followed_on_neither_side() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path| scratch.path().canonicalize().unwrap().join(path);
        fs::create_dir(at("keys")).unwrap();
        fs::write(at("keys/id"), "decoy").unwrap();
        std::os::unix::fs::symlink("keys", at("link")).unwrap();

        copy(&at("link/id"), &at("new/id")).unwrap_err();
        copy(&at("keys/id"), &at("link/other")).unwrap_err();
        assert!(!at("new/id").exists() && !at("keys/other").exists());
        copy(&at("keys/id"), &at("new/id")).unwrap();
        assert_eq!(fs::read(at("new/id")).unwrap(), b"decoy");
    }
}
