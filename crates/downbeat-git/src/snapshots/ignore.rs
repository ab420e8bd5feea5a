//! Which paths git would ignore: those that a pattern matches, unless they are tracked.
//!
//! Patterns and the index are read only when a scan meets a new name, or their stamps have changed.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};
use downbeat_domain::Result;
use downbeat_ports::Environment;
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::process::Process;
use super::scan::{Stamp, Stamper};
use crate::git::REPOSITORY_VARIABLES;

/// The most that is read of a file of patterns, or of a pointer to a git folder.
const FILE_BYTES: u64 = 16 << 20;

/// The patterns of one file.
struct Patterns {
    /// How many bytes of an absolute path name the folder that they are relative to.
    base_length: usize,
    patterns: Vec<Pattern>,
}

impl Patterns {
    fn read(file: &Path, base: &Path, flags: OFlags) -> Self {
        let text = read_file(file, flags).unwrap_or_default();
        let patterns = gix_ignore::parse(&text, false).map(|(pattern, ..)| pattern).collect();
        Self { base_length: base.join("").as_os_str().len(), patterns }
    }

    /// As in git, a `.gitignore` that is a link is not followed.
    fn of_folder(folder: &Path) -> Self {
        Self::read(&folder.join(".gitignore"), folder, OFlags::NOFOLLOW)
    }

    /// Whether the last pattern that matches `path` ignores it, if any matches.
    fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let path = path.as_os_str().as_bytes().get(self.base_length..)?.as_bstr();
        let name_start = path.rfind_byte(b'/').map(|slash| slash + 1);
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        let matches = |pattern: &&Pattern| {
            let is_folder = Some(is_folder);
            pattern.matches_repo_relative_path(path, name_start, is_folder, Case::Sensitive, mode)
        };
        self.patterns.iter().rev().find(matches).map(|pattern| !pattern.is_negative())
    }
}

/// The rules in force in one folder.
pub(super) struct Rules<'a> {
    pub(super) repository: &'a Repository,
    /// Those of the folder above, within the same repository.
    parent: Option<&'a Rules<'a>>,
    folder: &'a Path,
    own: OnceLock<Patterns>,
}

impl<'a> Rules<'a> {
    pub(super) fn new(
        repository: &'a Repository,
        parent: Option<&'a Rules<'a>>,
        folder: &'a Path,
    ) -> Self {
        Self { repository, parent, folder, own: OnceLock::new() }
    }

    pub(super) fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let folders = std::iter::successors(Some(self), |rules| rules.parent);
        let inner = folders.map(|it| it.own.get_or_init(|| Patterns::of_folder(it.folder)));
        let mut all = inner.chain(self.repository.outer_patterns().iter().rev());
        all.find_map(|patterns| patterns.verdict(path, is_folder)).unwrap_or(false)
    }
}

/// What a scan keeps of a repository, to tell next time whether its verdicts still hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RepositoryStamps {
    config: Stamp,
    /// The value of `core.excludesFile`, or its default.
    excludes_file: Vec<u8>,
    patterns: Stamp,
    index: Stamp,
}

/// The repository that a folder lies in. A plain folder is one with no git folder.
pub(super) struct Repository {
    /// The folder at which the scan entered it.
    entry: PathBuf,
    top: PathBuf,
    git_dir: Option<GitDir>,
    pub(super) stamps: RepositoryStamps,
    pub(super) has_same_patterns: bool,
    pub(super) has_same_index: bool,
    outer: OnceLock<Vec<Patterns>>,
    /// The paths in its index, sorted.
    tracked: OnceLock<Result<Vec<BString>>>,
}

impl Repository {
    /// The repository that `folder` lies in, with `known` from the last scan.
    pub(super) fn around(folder: &Path, known: Option<&RepositoryStamps>, now: &Stamper) -> Self {
        let found = folder.ancestors().find_map(|top| Some((top, GitDir::of(top)?)));
        match found {
            Some((top, git_dir)) => Self::new(folder, top, Some(git_dir), known, now),
            None => Self::new(folder, folder, None, known, now),
        }
    }

    /// The repository whose top is `folder`, if there is one.
    pub(super) fn at(
        folder: &Path,
        known: Option<&RepositoryStamps>,
        now: &Stamper,
    ) -> Option<Self> {
        Some(Self::new(folder, folder, Some(GitDir::of(folder)?), known, now))
    }

    fn new(
        entry: &Path,
        top: &Path,
        git_dir: Option<GitDir>,
        known: Option<&RepositoryStamps>,
        now: &Stamper,
    ) -> Self {
        let user = user_git_folder();
        let home_config = std::env::home_dir().unwrap_or_default().join(".gitconfig");
        let own_config = git_dir.iter().map(|dir| dir.common.join("config"));
        let config = now.of_paths(own_config.chain([home_config, user.join("config")]));
        let excludes_file = match known {
            Some(known) if config.is_still(known.config) => known.excludes_file.clone(),
            _ => configured_excludes(top, git_dir.as_ref())
                .unwrap_or_else(|| user.join("ignore").as_os_str().as_bytes().into()),
        };
        let sources = folders_above(entry, top).map(|folder| folder.join(".gitignore"));
        let sources = sources.chain(git_dir.iter().map(|dir| dir.common.join("info/exclude")));
        let patterns = now.of_paths(sources.chain([top.join(as_path(&excludes_file))]));
        let index = now.of_paths(git_dir.iter().map(|dir| dir.own.join("index")));
        Self {
            entry: entry.to_owned(),
            top: top.to_owned(),
            git_dir,
            has_same_patterns: known.is_some_and(|known| patterns.is_still(known.patterns)),
            has_same_index: known.is_some_and(|known| index.is_still(known.index)),
            stamps: RepositoryStamps { config, excludes_file, patterns, index },
            outer: OnceLock::new(),
            tracked: OnceLock::new(),
        }
    }

    /// The patterns from above the scanned folder, weakest first.
    ///
    /// If they ignore that folder itself, it is no part of the repository, and none of them apply.
    fn outer_patterns(&self) -> &[Patterns] {
        self.outer.get_or_init(|| {
            let top = &self.top;
            let excludes_file = top.join(as_path(&self.stamps.excludes_file));
            let own_excludes = self.git_dir.iter().map(|dir| dir.common.join("info/exclude"));
            let files = std::iter::once(excludes_file).chain(own_excludes);
            let mut all = Vec::from_iter(files.map(|it| Patterns::read(&it, top, OFlags::empty())));
            let above = Vec::from_iter(folders_above(&self.entry, top));
            all.extend(above.iter().rev().map(|folder| Patterns::of_folder(folder)));
            let is_ignored = |folder: &Path| {
                all.iter().rev().find_map(|patterns| patterns.verdict(folder, true)) == Some(true)
            };
            if self.entry.ancestors().take_while(|folder| folder != top).any(is_ignored) {
                all.clear();
            }
            all
        })
    }

    /// Whether the index has `path`, or a file below it.
    pub(super) fn tracks(&self, path: &Path) -> Result<bool> {
        let tracked = self.tracked.get_or_init(|| self.list_index()).as_ref();
        let tracked = tracked.map_err(Clone::clone)?;
        let path = path.strip_prefix(&self.top).unwrap_or(path).as_os_str().as_bytes();
        let first_from =
            |key: &[u8]| tracked.get(tracked.partition_point(|it| it.as_slice() < key));
        let folder = [path, b"/"].concat();
        Ok(first_from(path).is_some_and(|found| found == path)
            || first_from(&folder).is_some_and(|found| found.starts_with(&folder)))
    }

    fn list_index(&self) -> Result<Vec<BString>> {
        let Some(git_dir) = &self.git_dir else { return Ok(Vec::new()) };
        let mut command = user_git(&self.top, Some(git_dir));
        let Some(paths) = Process::start(command.args(["ls-files", "-z"]))?.finish_or_decline()?
        else {
            tracing::warn!(repository = %self.top.display(), "git cannot read the index");
            return Ok(Vec::new());
        };
        Ok(paths.split_str("\0").filter(|path| !path.is_empty()).map(BString::from).collect())
    }
}

/// Where a repository keeps its files. The two differ in a linked worktree.
struct GitDir {
    own: PathBuf,
    common: PathBuf,
}

impl GitDir {
    fn of(top: &Path) -> Option<Self> {
        let mut own = top.join(".git");
        if !fs::metadata(&own).ok()?.is_dir() {
            let pointer = read_file(&own, OFlags::empty())?;
            own = top.join(as_path(pointer.strip_prefix(b"gitdir:")?.trim_ascii()));
        }
        let common = read_file(&own.join("commondir"), OFlags::empty());
        let common = common.map_or_else(|| own.clone(), |it| own.join(as_path(it.trim_ascii())));
        own.join("HEAD").exists().then_some(Self { own, common })
    }
}

/// The folders from the parent of `folder` up to `top`.
fn folders_above<'a>(folder: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    folder.ancestors().skip(1).take_while(move |above| above.starts_with(top))
}

fn configured_excludes(top: &Path, git_dir: Option<&GitDir>) -> Option<Vec<u8>> {
    let mut command = user_git(top, git_dir);
    command.args(["config", "--null", "--path", "--get", "core.excludesFile"]);
    // If git cannot run, the import that follows says so.
    let value = Process::start(&mut command).and_then(Process::finish_or_decline).ok()??;
    value.strip_suffix(b"\0").map(Vec::from)
}

/// A git command that reads the user's repository, with their settings but without their monitor.
fn user_git(top: &Path, git_dir: Option<&GitDir>) -> Command {
    let environment = Environment::of_this_process();
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false"]).current_dir(top).env_clear();
    command.envs(environment.iter().filter(|(name, _)| !REPOSITORY_VARIABLES.contains(name)));
    command.envs(git_dir.map(|dir| ("GIT_DIR", &dir.own)));
    command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")]);
    command
}

/// `~/.config/git`, or where `XDG_CONFIG_HOME` puts it.
fn user_git_folder() -> PathBuf {
    let chosen = std::env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty());
    let usual = || std::env::home_dir().unwrap_or_default().join(".config");
    chosen.map_or_else(usual, PathBuf::from).join("git")
}

/// The content of a regular file. To git, one that cannot be read is the same as none.
fn read_file(path: &Path, flags: OFlags) -> Option<Vec<u8>> {
    let flags = flags | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty()).ok()?);
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut content = Vec::new();
    file.take(FILE_BYTES).read_to_end(&mut content).ok().map(|_| content)
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
