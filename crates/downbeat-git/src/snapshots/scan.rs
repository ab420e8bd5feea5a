//! Walks a folder and stamps its files, without reading them.
//!
//! A folder whose stamp is the same as in the last scan is not listed again, and a name that was
//! judged then is not matched against the ignore rules again. What is left is one `stat` a file.

use std::ffi::{CStr, CString, OsStr};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use downbeat_domain::{Error, ErrorCode, Result, SnapshotSettings, Timestamp};
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::ignore::{Repository, RepositoryStamps, Rules};
use super::tree::Mode;
use crate::error::{cannot, failed};

/// The most files and folders in one snapshot.
const MOST_ENTRIES: usize = 1_000_000;
/// The most entries directly in one folder. Git takes quadratic time to import a folder.
const MOST_ENTRIES_IN_A_FOLDER: usize = 100_000;
const DEEPEST: usize = 100;
/// A folder with fewer files is not worth a second thread.
const FILES_FOR_A_THREAD: u64 = 2000;
const MOST_THREADS: usize = 8;

/// A digest of what `stat` says, which changes whenever the file does.
///
/// It covers the time of the last status change, which no program can set back.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64);

impl Stamp {
    /// For a file that changed so lately that another change could get the same time.
    const TOO_RECENT: Self = Self(0);
    const ABSENT: Self = Self(1);

    pub(super) fn is_still(self, earlier: Self) -> bool {
        self == earlier && self != Self::TOO_RECENT
    }
}

/// Makes stamps, at one moment.
pub(super) struct Stamper {
    now_millis: i64,
}

impl Stamper {
    fn now() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { now_millis: now.as_millis().try_into().unwrap_or(i64::MAX) }
    }

    fn of(&self, stat: &Stat) -> Stamp {
        // A kernel's tick is at most 10 ms. Some file systems count in one or two seconds.
        let tick_millis = if stat.st_ctime_nsec == 0 { 2000 } else { 20 };
        if changed_at(stat) + tick_millis >= self.now_millis {
            return Stamp::TOO_RECENT;
        }
        let mut hasher = DefaultHasher::new();
        (stat.st_ino, stat.st_mode, stat.st_size).hash(&mut hasher);
        (stat.st_mtime, stat.st_mtime_nsec, stat.st_ctime, stat.st_ctime_nsec).hash(&mut hasher);
        Stamp(hasher.finish())
    }

    /// One stamp for several files, any of which may be absent.
    pub(super) fn of_paths(&self, paths: impl IntoIterator<Item = PathBuf>) -> Stamp {
        let mut hasher = DefaultHasher::new();
        for path in paths {
            match rustix::fs::stat(&path).map_or(Stamp::ABSENT, |stat| self.of(&stat)) {
                Stamp::TOO_RECENT => return Stamp::TOO_RECENT,
                Stamp(stamp) => (path, stamp).hash(&mut hasher),
            }
        }
        Stamp(hasher.finish())
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn changed_at(stat: &Stat) -> i64 {
    (stat.st_ctime as i64).saturating_mul(1000) + stat.st_ctime_nsec as i64 / 1_000_000
}

/// A folder as a scan found it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Folder {
    stamp: Stamp,
    /// The stamp of its `.gitignore`.
    ignore_stamp: Stamp,
    repository: Option<Box<RepositoryStamps>>,
    /// Sorted by name.
    pub(super) entries: Vec<Entry>,
    /// How many files are to be captured in it and below it.
    files: u64,
    /// Their size.
    pub(super) bytes: u64,
}

impl Folder {
    pub(super) fn entry(&self, name: &CStr) -> Option<&Entry> {
        let found = self.entries.binary_search_by(|entry| entry.name.as_c_str().cmp(name));
        self.entries.get(found.ok()?)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) name: CString,
    is_folder: bool,
    /// Whether an ignore pattern matches it, or a folder above it. It may be tracked all the same.
    is_matched: bool,
    pub(super) node: Node,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Node {
    File(File),
    Folder(Box<Folder>),
    Ignored,
    /// With the reason.
    Skipped(String),
    /// It was listed, but has no place in the snapshot: it has just gone, or is a `.git`.
    Absent,
}

impl Node {
    pub(super) fn unreadable(error: impl Into<std::io::Error>) -> Self {
        match error.into() {
            error if error.kind() == std::io::ErrorKind::NotFound => Self::Absent,
            error => Self::Skipped(format!("cannot be read: {error}")),
        }
    }

    pub(super) fn too_large(settings: &SnapshotSettings) -> Self {
        Self::Skipped(format!("larger than max_file_size, {} bytes", settings.max_file_size))
    }

    pub(super) fn folder(&self) -> Option<&Folder> {
        match self {
            Self::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        match self {
            Self::File(file) => file.size,
            Self::Folder(folder) => folder.bytes,
            Self::Ignored | Self::Skipped(_) | Self::Absent => 0,
        }
    }

    fn files(&self) -> u64 {
        self.folder().map_or(u64::from(matches!(self, Self::File(_))), |folder| folder.files)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    pub(super) stamp: Stamp,
    size: u64,
    pub(super) mode: Mode,
    /// Whether only its owner may read it.
    pub(super) is_private: bool,
}

/// Scans `top`, leaving out the folder `home`. Returns it with the time of its latest change.
pub(super) fn scan(
    top: &Path,
    home: &Path,
    known: Option<&Folder>,
    settings: &SnapshotSettings,
) -> Result<(Folder, Timestamp)> {
    let is_large = known.is_some_and(|known| known.files >= FILES_FOR_A_THREAD);
    let cores = is_large.then(std::thread::available_parallelism).and_then(|cores| cores.ok());
    let scanner = Scanner {
        top,
        home: rustix::fs::stat(home).map_err(|error| cannot("read", home)(error.into()))?,
        settings,
        stamper: Stamper::now(),
        entries: AtomicUsize::new(0),
        last_edit: AtomicI64::new(0),
        spare_threads: AtomicI64::new(cores.map_or(1, usize::from).min(MOST_THREADS) as i64 - 1),
    };
    let name = CString::new(top.as_os_str().as_bytes()).map_err(|it| failed(it.to_string()))?;
    match scanner.folder(None, &name, known, false)? {
        Node::Folder(folder) => {
            Ok((*folder, Timestamp::from_millis(scanner.last_edit.into_inner())))
        }
        Node::Skipped(reason) => Err(failed(format!("the folder {} {reason}", top.display()))),
        _ => Err(failed(format!("the folder {} is gone", top.display()))),
    }
}

struct Scanner<'a> {
    top: &'a Path,
    home: Stat,
    settings: &'a SnapshotSettings,
    stamper: Stamper,
    entries: AtomicUsize,
    last_edit: AtomicI64,
    spare_threads: AtomicI64,
}

/// The folder whose entries are being scanned.
struct Parent<'a> {
    fd: BorrowedFd<'a>,
    path: &'a Path,
    depth: usize,
    /// Whether only its owner can look into it. The top folder does not count, as it stays.
    is_private: bool,
    known: Option<&'a Folder>,
    rules: &'a Rules<'a>,
    is_matched: bool,
    has_same_names: bool,
    has_same_patterns: bool,
}

/// A name in a folder, with what the last scan found there.
type Listed<'a> = (CString, Option<&'a Entry>);

impl Scanner<'_> {
    fn folder(
        &self,
        parent: Option<&Parent<'_>>,
        name: &CStr,
        known: Option<&Folder>,
        is_matched: bool,
    ) -> Result<Node> {
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        if depth > DEEPEST {
            return Ok(Node::Skipped(format!("lies more than {DEEPEST} folders deep")));
        }
        let path = &parent.map_or_else(|| self.top.to_owned(), |it| it.path.join(os_str(name)));
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let above = parent.map_or(rustix::fs::CWD, |parent| parent.fd);
        let opened = rustix::fs::openat(above, name, flags, rustix::fs::Mode::empty());
        let (stat, fd) = match opened.and_then(|fd| Ok((rustix::fs::fstat(&fd)?, fd))) {
            Ok(opened) => opened,
            Err(error) => return Ok(Node::unreadable(error)),
        };
        if (stat.st_dev, stat.st_ino) == (self.home.st_dev, self.home.st_ino) {
            return Ok(Node::Absent);
        }
        self.last_edit.fetch_max(changed_at(&stat), Relaxed);

        let stamp = self.stamper.of(&stat);
        let unchanged = known.filter(|known| stamp.is_still(known.stamp));
        let listed = match unchanged {
            Some(known) => Ok(known.entries.iter().map(|it| (it.name.clone(), Some(it))).collect()),
            None => list(fd.as_fd(), known),
        };
        let mut listed: Vec<Listed<'_>> = match listed {
            Ok(listed) if listed.len() <= MOST_ENTRIES_IN_A_FOLDER => listed,
            Ok(_) => {
                return Ok(Node::Skipped(format!("has over {MOST_ENTRIES_IN_A_FOLDER} entries")));
            }
            Err(error) => return Ok(Node::unreadable(error)),
        };
        if self.entries.fetch_add(listed.len(), Relaxed) > MOST_ENTRIES {
            return Err(self.too_many_entries());
        }

        let has = |name: &CStr| listed.binary_search_by(|it| it.0.as_c_str().cmp(name)).is_ok();
        let ignore_stamp =
            self.stamper.of_paths(has(c".gitignore").then(|| path.join(".gitignore")));
        let known_repository = known.and_then(|known| known.repository.as_deref());
        let own_repository = match parent {
            None => Some(Repository::around(path, known_repository, &self.stamper)),
            Some(_) if has(c".git") => Repository::at(path, known_repository, &self.stamper),
            Some(_) => None,
        };
        let (rules, inherits_same_patterns) = match (&own_repository, parent) {
            (Some(own), _) => (Rules::new(own, None, path), own.has_same_patterns),
            (None, Some(parent)) => (
                Rules::new(parent.rules.repository, Some(parent.rules), path),
                parent.has_same_patterns && known_repository.is_none(),
            ),
            (None, None) => return Ok(Node::Absent),
        };
        let this = Parent {
            fd: fd.as_fd(),
            path,
            depth,
            is_private: parent.is_some_and(|it| it.is_private || permissions(&stat) & 0o011 == 0),
            known,
            rules: &rules,
            is_matched: is_matched && own_repository.is_none(),
            has_same_names: unchanged.is_some(),
            has_same_patterns: inherits_same_patterns
                && known.is_some_and(|known| ignore_stamp.is_still(known.ignore_stamp)),
        };
        let entries = self.entries(&this, &mut listed)?;
        Ok(Node::Folder(Box::new(Folder {
            stamp,
            ignore_stamp,
            repository: own_repository.as_ref().map(|own| Box::new(own.stamps.clone())),
            files: entries.iter().map(|entry| entry.node.files()).sum(),
            bytes: entries.iter().map(|entry| entry.node.bytes()).sum(),
            entries,
        })))
    }

    /// Scans `listed`, and gives half of what is left to another thread whenever one is spare.
    fn entries(&self, parent: &Parent<'_>, listed: &mut [Listed<'_>]) -> Result<Vec<Entry>> {
        let weight = |(_, known): &Listed<'_>| known.map_or(1, |known| known.node.files());
        let mut files_left = parent.known.map_or(0, |_| listed.iter().map(weight).sum());
        let mut entries = Vec::with_capacity(listed.len());
        for next in 0..listed.len() {
            let rest = &mut listed[next..];
            if rest.len() > 1 && files_left >= FILES_FOR_A_THREAD && self.take_thread() {
                let (first, second) = rest.split_at_mut(rest.len() / 2);
                return std::thread::scope(|scope| {
                    let second = scope.spawn(|| self.entries_then_idle(parent, second));
                    entries.extend(self.entries_then_idle(parent, first)?);
                    let second = second.join().map_err(|_| failed("a scan broke off"))?;
                    // This thread goes on, so it is no longer spare.
                    self.spare_threads.fetch_sub(1, Relaxed);
                    entries.extend(second?);
                    Ok(entries)
                });
            }
            files_left = files_left.saturating_sub(weight(&rest[0]));
            let (name, known) = std::mem::take(&mut rest[0]);
            entries.push(self.entry(parent, name, known)?);
        }
        Ok(entries)
    }

    fn entries_then_idle(
        &self,
        parent: &Parent<'_>,
        part: &mut [Listed<'_>],
    ) -> Result<Vec<Entry>> {
        let entries = self.entries(parent, part);
        self.spare_threads.fetch_add(1, Relaxed);
        entries
    }

    fn take_thread(&self) -> bool {
        let one_fewer = |spare: i64| (spare > 0).then(|| spare - 1);
        self.spare_threads.fetch_update(Relaxed, Relaxed, one_fewer).is_ok()
    }

    fn entry(&self, parent: &Parent<'_>, name: CString, known: Option<&Entry>) -> Result<Entry> {
        let bare = |name, node| Entry { name, is_folder: false, is_matched: false, node };
        if name.as_bytes().eq_ignore_ascii_case(b".git") {
            return Ok(bare(name, Node::Absent));
        }
        let repository = parent.rules.repository;
        let judged = known.filter(|known| {
            let was_judged = matches!(known.node, Node::File(_) | Node::Folder(_) | Node::Ignored);
            was_judged
                && parent.has_same_patterns
                && (repository.has_same_index || !known.is_matched)
        });
        if let Some(ignored) = judged.filter(|it| parent.has_same_names && it.node == Node::Ignored)
        {
            return Ok(Entry { name, node: Node::Ignored, ..*ignored });
        }
        let stat = match rustix::fs::statat(parent.fd, &name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(error) => return Ok(bare(name, Node::unreadable(error))),
        };
        let is_folder = FileType::from_raw_mode(stat.st_mode).is_dir();
        let (is_matched, is_ignored) = match judged.filter(|it| it.is_folder == is_folder) {
            Some(judged) => (judged.is_matched, judged.node == Node::Ignored),
            None => {
                let path = parent.path.join(os_str(&name));
                let is_matched = parent.is_matched || parent.rules.matches(&path, is_folder);
                (is_matched, is_matched && !repository.tracks(&path)?)
            }
        };
        let node = if is_ignored {
            Node::Ignored
        } else if is_folder {
            self.folder(Some(parent), &name, known.and_then(|it| it.node.folder()), is_matched)?
        } else {
            self.file(parent, &name, &stat)
        };
        Ok(Entry { name, is_folder, is_matched, node })
    }

    fn file(&self, parent: &Parent<'_>, name: &CStr, stat: &Stat) -> Node {
        let permissions = permissions(stat);
        let mode = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Mode::of_permissions(permissions),
            FileType::Symlink if name.to_bytes().eq_ignore_ascii_case(b".gitmodules") => {
                return Node::Skipped("git stores no link of this name".into());
            }
            FileType::Symlink => Mode::Link,
            _ => return Node::Skipped("is a socket, a pipe or a device".into()),
        };
        let size = stat.st_size.try_into().unwrap_or(u64::MAX);
        if size > self.settings.max_file_size {
            return Node::too_large(self.settings);
        }
        if changed_at(stat) > self.last_edit.load(Relaxed) {
            self.last_edit.fetch_max(changed_at(stat), Relaxed);
        }
        let is_private = parent.is_private || permissions & 0o044 == 0;
        Node::File(File { stamp: self.stamper.of(stat), size, mode, is_private })
    }

    fn too_many_entries(&self) -> Error {
        let top = self.top.display();
        ErrorCode::LimitExceeded
            .because(format!("{top} holds over {MOST_ENTRIES} files; list some in .gitignore"))
    }
}

/// The names in a folder, sorted. It stops at one more than a folder may have.
fn list<'a>(fd: BorrowedFd<'_>, known: Option<&'a Folder>) -> Result<Vec<Listed<'a>>, Errno> {
    let mut listed = Vec::new();
    for entry in Dir::read_from(fd)?.take(MOST_ENTRIES_IN_A_FOLDER + 3) {
        let name = entry?.file_name().to_owned();
        if !matches!(name.as_bytes(), b"." | b"..") {
            let known = known.and_then(|known| known.entry(&name));
            listed.push((name, known));
        }
    }
    listed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    listed.dedup_by(|a, b| a.0 == b.0);
    Ok(listed)
}

#[allow(clippy::useless_conversion, reason = "the field's type differs between systems")]
pub(super) fn permissions(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o7777
}

fn os_str(name: &CStr) -> &OsStr {
    OsStr::from_bytes(name.to_bytes())
}
