//! Where a checkout keeps its git files.
//!
//! # Invariant: a file that an agent wrote never leads to somebody else's repository
//!
//! An agent can rewrite `.git` and `commondir`. So a linked worktree counts only if the repository
//! points back at it, and its common folder is told by its place alone.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::paths::{is_real, real};

/// The most that is read of a pointer or of git's settings.
const FILE_BYTES: u64 = 1 << 20;

/// The git folders of one checkout, as real paths.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repository {
    /// The folder that has its HEAD and its index.
    pub own: PathBuf,
    /// The folder that has the objects and the branches. It differs in a linked worktree.
    pub common: PathBuf,
}

impl Repository {
    /// That of the checkout whose top is `top`, unless it is a submodule or cannot be vouched for.
    pub fn at(top: &Path) -> Option<Self> {
        let entry = real(top).join(".git");
        if entry.symlink_metadata().ok()?.is_dir() {
            return Some(Self { own: entry.clone(), common: entry });
        }
        let pointer = read(&entry)?;
        let own = top.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
        let common = own.parent().filter(|it| it.ends_with("worktrees"))?.parent()?.to_owned();
        let points_back = real(&own.join(read(&own.join("gitdir"))?.trim())) == entry;
        (points_back && is_git_folder(&common)).then_some(Self { own, common })
    }

    /// That of the checkout around `folder`, or `folder` itself if it is a git folder.
    pub fn around(folder: &Path) -> Option<Self> {
        let folder = real(folder);
        let has_entry = |folder: &&Path| folder.join(".git").symlink_metadata().is_ok();
        if is_git_folder(&folder) && !has_entry(&folder.as_path()) {
            return Some(Self { own: folder.clone(), common: folder });
        }
        Self::at(folder.ancestors().find(has_entry)?)
    }

    pub(crate) fn is_linked(&self) -> bool {
        self.own != self.common
    }

    /// The folders of `common` that a commit on `branch` writes, or one on any branch.
    ///
    /// Git replaces a branch's file through a lock file, so it needs the folder that holds it.
    pub(crate) fn commit_folders(&self, branch: Option<&str>) -> Vec<PathBuf> {
        let group = branch.and_then(|branch| Some(branch.rsplit_once('/')?.0));
        let heads = group.map_or("refs/heads".to_owned(), |group| format!("refs/heads/{group}"));
        let mut folders = vec![self.common.join("objects")];
        if self.common.join("reftable").is_dir() {
            folders.push(self.common.join("reftable"));
        } else {
            folders.extend([self.common.join(&heads), self.common.join("logs").join(&heads)]);
        }
        folders.extend(Some(self.common.join("lfs")).filter(|lfs| lfs.is_dir()));
        folders.retain(|folder| real(folder) == *folder);
        folders
    }

    /// The values of the key `name` in the repository's own settings, whatever their section.
    pub(crate) fn settings(&self, name: &str) -> Vec<String> {
        let text = read(&self.common.join("config")).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        let named = pairs.filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.trim().trim_matches('"').to_owned()).collect()
    }

    /// The folder of hooks and the included files that its settings name, for the checkout `top`.
    pub(crate) fn hooks_and_includes(&self, top: &Path) -> Vec<PathBuf> {
        // Husky's hooks run the scripts in the folder above them.
        let hooks = self.settings("hooksPath").into_iter();
        let hooks = hooks.map(|hooks| top.join(hooks.strip_suffix("/_").unwrap_or(&hooks)));
        hooks.chain(self.settings("path").into_iter().map(|it| self.common.join(it))).collect()
    }

    /// The top of each of its checkouts.
    pub(crate) fn checkouts(&self) -> Vec<PathBuf> {
        let linked = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let entries = linked
            .map(|it| it.path())
            .filter_map(|own| read(&own.join("gitdir")).map(|entry| real(&own.join(entry.trim()))));
        let entries = entries.chain([self.common.clone()]).filter(|it| it.ends_with(".git"));
        entries.filter_map(|entry| entry.parent().map(Path::to_owned)).collect()
    }

    /// The git folders of its submodules.
    pub(crate) fn submodules(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut unvisited = vec![self.own.join("modules")];
        while let Some(folder) = unvisited.pop() {
            if !is_real(&folder) {
                continue;
            }
            if is_git_folder(&folder) {
                unvisited.push(folder.join("modules"));
                found.push(folder);
            } else {
                unvisited.extend(
                    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()),
                );
            }
        }
        found
    }
}

fn is_git_folder(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

/// The text of a small file. It follows no link, and waits for no pipe.
pub(crate) fn read(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let mut text = String::new();
    file.take(FILE_BYTES).read_to_string(&mut text).ok().map(|_| text)
}
