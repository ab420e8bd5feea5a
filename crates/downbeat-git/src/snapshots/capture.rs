//! Takes a snapshot: scans the folder, and imports what differs from its last scan.
//!
//! # Invariant: a snapshot is the folder as it was scanned, or there is none
//!
//! The scan is remembered only after its snapshot is in the store. One that is damaged, or whose
//! snapshot has been pruned, is not used, and then every file is read again.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use downbeat_domain::{ErrorCode, Result, SnapshotId, SnapshotSettings};
use downbeat_ports::Capture;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::import::Import;
use super::scan::{Folder, Node, scan};
use super::store::{Scratch, Store};
use super::tree::{Mode, Note, Placeholder};
use crate::error::{cannot, failed};
use crate::lock::digest;

/// How long a capture goes on, whether or not anybody still waits for it.
const LONGEST: Duration = Duration::from_secs(600);
/// Part of a remembered scan's checksum. Raise it when the layout or the meaning of one changes.
const SCAN_FORMAT: u8 = 1;

/// The real path of `folder`, unless it is one that must not be captured.
pub(super) fn admit(store: &Store, folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().map_err(cannot("read", folder))?;
    let real = |path: &Path| path.canonicalize().ok();
    let what = if folder.parent().is_none() {
        "the root folder"
    } else if std::env::home_dir()
        .and_then(|it| real(&it))
        .is_some_and(|it| it.starts_with(&folder))
    {
        "a home folder"
    } else if real(&store.home).is_some_and(|home| home == folder) {
        "Downbeat's own folder"
    } else {
        return Ok(folder);
    };
    let message = format!("no snapshot is taken of {what}, {}", folder.display());
    Err(ErrorCode::InvalidArgument.because(message))
}

pub(super) fn capture(
    store: &Store,
    folder: &Path,
    settings: &SnapshotSettings,
) -> Result<Capture> {
    let memory = store.dir.join("folders").join(digest(folder));
    let last = match LastScan::load(&memory) {
        Some(last) if store.keep_again(&last.snapshot)? => Some(last),
        _ => None,
    };
    let known = last.as_ref().map(|last| &last.folder);
    let (mut scanned, last_edit) = scan(folder, &store.home, known, settings)?;
    fit(&mut scanned, folder, settings.max_size / 2)?;

    let mut update = Update {
        store,
        top: folder,
        settings,
        base: last.as_ref().map(|last| last.tree.as_str()),
        deadline: Instant::now() + LONGEST,
        import: None,
        note: Note::default(),
    };
    update.folder(&mut Vec::new(), &mut scanned, known)?;
    let note = std::mem::take(&mut update.note);
    let (tree, snapshot) = match &last {
        Some(last) if update.import.is_none() && note == last.note => {
            (last.tree.clone(), last.snapshot.clone())
        }
        _ => update.store_with(&note)?,
    };

    let mut capture = Capture::new(snapshot.clone());
    capture.last_edit = Some(last_edit);
    let this = LastScan { snapshot, tree, note, folder: scanned };
    if last.as_ref() != Some(&this) {
        this.save(store, &memory).map_err(cannot("write", &memory))?;
    }
    Ok(capture)
}

/// Skips the largest folders until the rest is at most `limit` bytes.
fn fit(top: &mut Folder, path: &Path, limit: u64) -> Result<()> {
    while top.bytes > limit {
        if skip_largest(top, top.bytes - limit, limit).is_none() {
            let path = path.display();
            return Err(ErrorCode::LimitExceeded.because(format!(
                "the files in {path} come to more than {limit} bytes, half of max_size in \
                 [snapshots]; raise it, or list some in .gitignore"
            )));
        }
    }
    Ok(())
}

/// Skips the largest folder in `folder`, or one within that if it alone saves `excess` bytes.
/// Returns how many are saved.
fn skip_largest(folder: &mut Folder, excess: u64, limit: u64) -> Option<u64> {
    let inner = folder.entries.iter_mut().filter(|entry| entry.node.folder().is_some());
    let largest = &mut inner.max_by_key(|entry| entry.node.bytes())?.node;
    let is_enough = |node: &Node| node.folder().is_some_and(|folder| folder.bytes >= excess);
    let saved = match largest {
        Node::Folder(inner) if inner.entries.iter().any(|entry| is_enough(&entry.node)) => {
            skip_largest(inner, excess, limit)?
        }
        _ if largest.bytes() == 0 => return None,
        _ => {
            let reason = format!("takes the snapshot past half of max_size, {limit} bytes");
            std::mem::replace(largest, Node::Skipped(reason)).bytes()
        }
    };
    folder.bytes -= saved;
    Some(saved)
}

/// Turns the tree of the last snapshot into that of a new scan.
struct Update<'a> {
    store: &'a Store,
    top: &'a Path,
    settings: &'a SnapshotSettings,
    base: Option<&'a str>,
    deadline: Instant,
    /// Started at the first difference.
    import: Option<(Import, Scratch<'a>)>,
    note: Note,
}

impl<'a> Update<'a> {
    fn start(&self) -> Result<(Import, Scratch<'a>)> {
        let scratch = self.store.scratch()?;
        Ok((Import::start(&scratch, self.base)?, scratch))
    }

    fn import(&mut self) -> Result<&mut Import> {
        let started = self.import.take().map_or_else(|| self.start(), Ok)?;
        Ok(&mut self.import.insert(started).0)
    }

    /// Returns the ids of the tree and of the snapshot.
    fn store_with(mut self, note: &Note) -> Result<(String, SnapshotId)> {
        let (mut import, scratch) = self.import.take().map_or_else(|| self.start(), Ok)?;
        let tree = import.tree()?;
        let snapshot = import.commit(note)?;
        if !self.store.keep_again(&snapshot)? {
            scratch.adopt()?;
            self.store.keep(&snapshot)?;
        }
        Ok((tree, snapshot))
    }

    /// `path` is the folder's, with a slash at its end, or empty for the top.
    fn folder(
        &mut self,
        path: &mut Vec<u8>,
        now: &mut Folder,
        known: Option<&Folder>,
    ) -> Result<()> {
        let length = path.len();
        let mut known_entries = known.map_or(&[][..], |known| &known.entries).iter().peekable();
        for entry in &mut now.entries {
            while let Some(gone) = known_entries.next_if(|known| known.name < entry.name) {
                self.import()?.remove(&[&path[..], gone.name.as_bytes()].concat())?;
            }
            let known = known_entries.next_if(|known| known.name == entry.name);
            path.extend(entry.name.as_bytes());
            self.node(path, &mut entry.node, known.map_or(&Node::Absent, |known| &known.node))?;
            path.truncate(length);
        }
        for gone in known_entries {
            self.import()?.remove(&[&path[..], gone.name.as_bytes()].concat())?;
        }
        Ok(())
    }

    fn node(&mut self, path: &mut Vec<u8>, now: &mut Node, known: &Node) -> Result<()> {
        if let Node::File(file) = *now {
            if !matches!(known, Node::File(known) if file.stamp.is_still(known.stamp)) {
                match self.read(path, file.mode)? {
                    Ok(bytes) => self.import()?.put_bytes(path, file.mode, &bytes)?,
                    Err(instead) => *now = instead,
                }
            }
            if file.is_private && matches!(now, Node::File(_)) {
                self.note.add_private(path);
            }
        }
        match now {
            Node::File(_) => Ok(()),
            Node::Folder(folder) => self.inner_folder(path, folder, known),
            Node::Ignored if *known == Node::Ignored => Ok(()),
            Node::Ignored => self.import()?.put_placeholder(path, Placeholder::Ignored),
            Node::Skipped(reason) => {
                self.note.add_skipped(path, reason);
                match known {
                    Node::Skipped(_) => Ok(()),
                    _ => self.import()?.put_placeholder(path, Placeholder::Skipped),
                }
            }
            Node::Absent if *known == Node::Absent => Ok(()),
            Node::Absent => self.import()?.remove(path),
        }
    }

    fn inner_folder(&mut self, path: &mut Vec<u8>, now: &mut Folder, known: &Node) -> Result<()> {
        let is_empty = |folder: &Folder| folder.entries.iter().all(|it| it.node == Node::Absent);
        path.push(b'/');
        self.folder(path, now, known.folder().filter(|known| !is_empty(known)))?;
        path.pop();
        if is_empty(now) && !known.folder().is_some_and(is_empty) {
            self.import()?.put_placeholder(path, Placeholder::EmptyFolder)?;
        }
        Ok(())
    }

    /// The content of a file or the target of a link, or else what it has turned out to be.
    fn read(&self, path: &[u8], mode: Mode) -> Result<Result<Vec<u8>, Node>> {
        if Instant::now() > self.deadline {
            return Err(failed(format!("the folder could not be read in {LONGEST:?}")));
        }
        let path = self.top.join(OsStr::from_bytes(path));
        let limit = self.settings.max_file_size;
        let content = match mode {
            Mode::Link => fs::read_link(path).map(|target| target.into_os_string().into_vec()),
            Mode::Plain | Mode::Executable => read_file(&path, limit.saturating_add(1)),
        };
        Ok(match content {
            Ok(content) if content.len() as u64 > limit => Err(Node::too_large(self.settings)),
            Ok(content) => Ok(content),
            Err(error) => Err(Node::unreadable(error)),
        })
    }
}

/// It may have become a link or a pipe since the scan, which must not be followed or waited for.
fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?);
    let mut content = Vec::with_capacity(8 << 10);
    file.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

/// What the last capture of a folder found. It is on disk, so an idle host holds none of it.
#[derive(PartialEq, Serialize, Deserialize)]
struct LastScan {
    snapshot: SnapshotId,
    tree: String,
    note: Note,
    folder: Folder,
}

impl LastScan {
    fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (body, stated) = bytes.split_last_chunk()?;
        (checksum(body) == *stated).then(|| postcard::from_bytes(body).ok())?
    }

    /// It is not synced: one that a power cut has torn fails its checksum.
    fn save(&self, store: &Store, path: &Path) -> io::Result<()> {
        let mut bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        bytes.extend(checksum(&bytes));
        let file = tempfile::NamedTempFile::new_in(store.dir.join("scratch"))?;
        fs::write(&file, bytes)?;
        file.persist(path).map(drop).map_err(io::Error::from)
    }
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write_u8(SCAN_FORMAT);
    hasher.write(bytes);
    hasher.finish().to_le_bytes()
}
