//! Makes the changes of a span in a folder. Nothing else here writes to the user's files.
//!
//! # Invariant: a file is replaced only while it is exactly what the span starts from
//!
//! That content is in the store, so it can be brought back. Each file is replaced by one rename,
//! and one that is already as the span ends is passed over, so a repeat finishes what a crash cut
//! short. No link is ever followed, so nothing outside the folder is written.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use downbeat_domain::{ErrorCode, Result, Selection, SkippedPath, SnapshotSettings, Span};
use rustix::fs::{self as at, AtFlags, FileType, OFlags, Stat};
use rustix::io::Errno;

use super::changes::{Change, SpanChanges};
use super::revert;
use super::scan::permissions;
use super::store::{Objects, Store};
use super::tree::{Mode, Note, Version, ancestors};
use crate::error::{cannot, failed};

/// A file is written beside its place under this name. A repeat removes one that a crash left.
const DRAFT: &str = ".downbeat-undo.tmp";

/// After the inner error every file has been put back. After the outer one, some may not be.
pub(super) fn apply(
    store: &Store,
    folder: &Path,
    span: &Span,
    settings: &SnapshotSettings,
) -> Result<Result<Vec<SkippedPath>>> {
    let error = match apply_around_edits(store, folder, span, settings) {
        Ok(left_alone) => return Ok(Ok(left_alone)),
        Err(error) => error,
    };
    match apply_exactly(store, folder, &span.reversed()) {
        Ok(_) => Ok(Err(ErrorCode::SubjectState.because(format!("{error}; nothing was changed")))),
        Err(second) => Err(failed(format!("{error}; and putting files back failed too: {second}"))),
    }
}

fn apply_around_edits(
    store: &Store,
    folder: &Path,
    span: &Span,
    settings: &SnapshotSettings,
) -> Result<Vec<SkippedPath>> {
    let edited = apply_exactly(store, folder, span)?;
    if edited.is_empty() {
        return Ok(Vec::new());
    }
    // Making a change is the same as taking back its reverse.
    let mut selection = Selection::from(span.reversed());
    selection.only = edited;
    let mut plan = revert::plan(store, folder, &[selection], settings)?;
    let edited_again = apply_exactly(store, folder, &plan.span)?.into_iter();
    plan.conflicts.extend(edited_again.map(|path| SkippedPath::new(path, "it is being edited")));
    Ok(plan.conflicts)
}

/// Returns the files that it left alone, because they are as in neither end of `span`.
fn apply_exactly(store: &Store, folder: &Path, span: &Span) -> Result<Vec<String>> {
    let changes = SpanChanges::of(store, span)?;
    let mut objects = store.objects();
    let note = Note::of(&span.after, &mut objects)?;
    let top = File::open(folder).map_err(cannot("open", folder))?.into();
    let mut editor = Editor { top, folder, objects, note, touched: BTreeSet::new() };

    let mut edited = Vec::new();
    let (deleted, written): (Vec<_>, Vec<_>) =
        changes.files.iter().partition(|(_, change)| change.new.is_none());
    for (path, change) in deleted {
        edited.extend((!editor.change(path, change)?).then(|| path.to_string()));
    }
    for path in changes.removed_folders.iter().rev() {
        editor.remove_if_empty(path).map_err(editor.cannot("remove", path))?;
    }
    for (path, change) in written {
        edited.extend((!editor.change(path, change)?).then(|| path.to_string()));
    }
    editor.sync().map_err(cannot("sync", folder))?;
    Ok(edited)
}

/// A file's mode and bytes.
type Body = (Mode, Vec<u8>);

struct Editor<'a> {
    top: OwnedFd,
    folder: &'a Path,
    objects: Objects<'a>,
    note: Note,
    /// The folders that have yet to be synced.
    touched: BTreeSet<BString>,
}

impl Editor<'_> {
    /// Returns whether the file is now as `change` ends.
    fn change(&mut self, path: &[u8], change: &Change) -> Result<bool> {
        let old = self.body(change.old.as_ref())?;
        let new = self.body(change.new.as_ref())?;
        self.touched.extend(ancestors(path).map(BString::from));
        self.replace(path, old, new).map_err(self.cannot("change", path))
    }

    fn body(&mut self, version: Option<&Version>) -> Result<Option<Body>> {
        version.map(|it| Ok((it.mode, it.content.bytes(&mut self.objects)?))).transpose()
    }

    fn replace(&self, path: &[u8], old: Option<Body>, new: Option<Body>) -> io::Result<bool> {
        let (parent, name) = split(path);
        let Some(parent) = self.open(parent, old.is_none())? else { return Ok(new.is_none()) };
        let stat = || absent_is_none(at::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW));
        let left_over = absent_is_none(at::statat(&parent, DRAFT, AtFlags::SYMLINK_NOFOLLOW))?;
        if left_over.is_some_and(|it| !FileType::from_raw_mode(it.st_mode).is_dir()) {
            at::unlinkat(&parent, DRAFT, AtFlags::empty())?;
        }
        let found = stat()?;
        let is_folder = found.is_some_and(|it| FileType::from_raw_mode(it.st_mode).is_dir());
        let is = |body: &Option<Body>| match (&found, body) {
            (Some(found), Some(body)) => has_body(&parent, name, found, body),
            (found, body) => Ok(found.is_none() && body.is_none()),
        };
        if is(&new)? || (is_folder && new.is_none()) {
            return Ok(true);
        }
        if !is(&old)? {
            return Ok(false);
        }
        if let Some(new) = &new {
            let written = write_draft(&parent, new, found.as_ref(), self.note.is_private(path));
            if written.is_err()
                && let Err(error) = at::unlinkat(&parent, DRAFT, AtFlags::empty())
            {
                tracing::debug!(%error, "no draft was removed after a write had failed");
            }
            written?;
        }
        // Reading and writing took time, in which somebody may have saved the file.
        let identity = |it: Stat| (it.st_ino, it.st_size, it.st_ctime, it.st_ctime_nsec);
        let is_unchanged = stat()?.map(identity) == found.map(identity);
        match (new, is_unchanged) {
            (Some(_), true) => at::renameat(&parent, DRAFT, &parent, name)?,
            (Some(_), false) => at::unlinkat(&parent, DRAFT, AtFlags::empty())?,
            (None, true) => at::unlinkat(&parent, name, AtFlags::empty())?,
            (None, false) => {}
        }
        Ok(is_unchanged)
    }

    fn remove_if_empty(&mut self, path: &[u8]) -> io::Result<()> {
        let (parent, name) = split(path);
        self.touched.insert(parent.into());
        let Some(parent) = self.open(parent, false)? else { return Ok(()) };
        match at::unlinkat(&parent, name, AtFlags::REMOVEDIR) {
            Ok(()) | Err(Errno::NOENT | Errno::NOTEMPTY | Errno::EXIST | Errno::NOTDIR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens a folder, or gives `None` if something else is in its place.
    fn open(&self, path: &[u8], may_create: bool) -> io::Result<Option<OwnedFd>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = self.top.try_clone()?;
        for name in path.split_str("/").filter(|name| !name.is_empty()) {
            let mut opened = at::openat(&folder, name, flags, at::Mode::empty());
            if may_create && matches!(opened, Err(Errno::NOENT)) {
                at::mkdirat(&folder, name, at::Mode::from_raw_mode(0o777))?;
                opened = at::openat(&folder, name, flags, at::Mode::empty());
            }
            folder = match opened {
                Ok(inner) => inner,
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
                Err(error) => return Err(error.into()),
            };
        }
        Ok(Some(folder))
    }

    fn sync(&self) -> io::Result<()> {
        for path in &self.touched {
            self.open(path, false)?.map_or(Ok(()), |folder| File::from(folder).sync_all())?;
        }
        File::from(self.top.try_clone()?).sync_all()
    }

    fn cannot(
        &self,
        action: &'static str,
        path: &[u8],
    ) -> impl Fn(io::Error) -> downbeat_domain::Error + use<> {
        cannot(action, self.folder.join(OsStr::from_bytes(path)))
    }
}

fn has_body(parent: &OwnedFd, name: &[u8], stat: &Stat, body: &Body) -> io::Result<bool> {
    let (mode, bytes) = body;
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Symlink if *mode == Mode::Link => {
            Ok(at::readlinkat(parent, name, Vec::new())?.as_bytes() == bytes)
        }
        FileType::RegularFile if *mode == Mode::of_permissions(permissions(stat)) => {
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(at::openat(parent, name, flags, at::Mode::empty())?);
            let mut found = Vec::with_capacity(bytes.len() + 1);
            file.take(bytes.len() as u64 + 1).read_to_end(&mut found)?;
            Ok(found == *bytes)
        }
        _ => Ok(false),
    }
}

/// Writes [`DRAFT`]. It gets the owner and the permissions of the file that it is to replace.
fn write_draft(
    parent: &OwnedFd,
    (mode, bytes): &Body,
    replaced: Option<&Stat>,
    is_private: bool,
) -> io::Result<()> {
    if *mode == Mode::Link {
        return Ok(at::symlinkat(bytes.as_slice(), parent, DRAFT)?);
    }
    let replaced = replaced.filter(|stat| FileType::from_raw_mode(stat.st_mode).is_file());
    let for_all = if *mode == Mode::Executable { 0o777 } else { 0o666 };
    let at_first = if is_private || replaced.is_some() { for_all & 0o700 } else { for_all };
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(at::openat(parent, DRAFT, flags, at::Mode::from_raw_mode(at_first))?);
    file.write_all(bytes)?;
    if let Some(stat) = replaced {
        if let Err(error) = std::os::unix::fs::fchown(&file, Some(stat.st_uid), Some(stat.st_gid)) {
            tracing::debug!(%error, "a restored file has another owner or group");
        }
        let bits = match (permissions(stat), mode) {
            (bits, mode) if Mode::of_permissions(bits) == *mode => bits,
            // Whoever may read it may run it.
            (bits, Mode::Executable) => bits | 0o100 | (bits & 0o044) >> 2,
            (bits, _) => bits & !0o111,
        };
        file.set_permissions(Permissions::from_mode(bits))?;
    }
    file.sync_all()
}

/// A path's folder, which is empty at the top, and its name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.rsplit_once_str("/").unwrap_or((b"", path))
}

fn absent_is_none<T>(result: Result<T, Errno>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Errno::NOENT) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
