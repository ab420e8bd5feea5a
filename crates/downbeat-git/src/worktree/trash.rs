//! Moving a worktree to the trash, and back.
//!
//! # Invariant: until it is purged, nothing of a worktree is deleted or copied
//!
//! Its folder moves to `.trash` beside it, and git's own folder for it, with its index and its
//! submodules, to `downbeat-trash` in the repository's. Each is one rename, so a repeat finishes what
//! a crash cut off. A ref keeps `git gc` from its commits and from what was staged.
//!
//! Git runs only in the repository, never in the worktree, and is told to start no program.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use downbeat_domain::{ErrorCode, Result, Worktree};
use rustix::fs::{Mode, OFlags};
use tokio::fs;
use tokio::io::AsyncWriteExt;

use super::remove::delete_branch_if_merged;
use super::{delete_folder, exists, tip_of};
use crate::GitWorkspaces;
use crate::checkout::common_dir;
use crate::error::{cannot, failed};
use crate::git::git;
use crate::lock::Lock;

/// In git's folder for a worktree: the commit that its branch was at when it was moved.
const TIP_FILE: &str = "downbeat-tip";

/// Where the parts of one worktree lie while it is in the trash.
struct Places {
    /// The name of its folder.
    name: String,
    files: PathBuf,
    reference: String,
    /// The branch that it gets if its own cannot be used.
    spare_branch: String,
}

impl Places {
    fn of(worktree: &Worktree) -> Result<Self> {
        let path = Path::new(&worktree.path);
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(failed(format!("{} cannot be a worktree", worktree.path)));
        };
        let name = name.to_string_lossy().into_owned();
        let files = parent.join(".trash").join(&name);
        let prefix =
            if worktree.branch.starts_with("downbeat/") { "downbeat/" } else { "downbeat-" };
        let spare_branch = format!("{prefix}restored-{name}");
        Ok(Self { reference: format!("refs/downbeat/trash/{name}"), name, files, spare_branch })
    }
}

/// Git's folder for one worktree: where it belongs, and where it lies in the trash.
struct GitFolder {
    home: PathBuf,
    trashed: PathBuf,
}

impl GitFolder {
    /// That of the worktree whose files are in `folder`, unless they have lost their repository.
    async fn of(folder: &Path, worktree: &Worktree, places: &Places) -> Option<Self> {
        let link = read_text(folder.join(".git")).await.ok()?;
        let home = Path::new(&worktree.path).join(link.strip_prefix("gitdir: ")?.trim_end());
        // An agent can rewrite that link, so it counts only if it leads into the repository.
        let common = common_dir(&worktree.repository);
        if !exists(common.join("HEAD")).await {
            return None;
        }
        Some(Self {
            home: common.join("worktrees").join(home.file_name()?),
            trashed: common.join("downbeat-trash").join(&places.name),
        })
    }

    /// Whether it is where it belongs, and is that of `worktree`.
    async fn is_in_place(&self, worktree: &Worktree) -> bool {
        let owner = read_text(self.home.join("gitdir")).await.unwrap_or_default();
        let name = Path::new(&worktree.path).file_name();
        Path::new(owner.trim_end()).parent().and_then(Path::file_name) == name
    }
}

/// Returns whether the branch was kept.
pub(crate) async fn put(workspaces: &GitWorkspaces, worktree: &Worktree) -> Result<bool> {
    let (path, places) = (Path::new(&worktree.path), Places::of(worktree)?);
    let lock = workspaces.locks.acquire(&worktree.repository).await?;
    if !exists(path).await {
        if exists(&places.files).await {
            let kept = tip_of(&worktree.repository, &worktree.branch).await;
            return Ok(matches!(kept, Ok(Some(_))));
        }
        // Its folder was deleted by hand. This fails if git has forgotten it too.
        let forget = git(&worktree.repository, ["worktree", "remove", "--force", &worktree.path]);
        forget.holding(&lock).succeeds().await?;
        return delete_branch_if_merged(worktree, &lock).await;
    }
    if let Some(own) = GitFolder::of(path, worktree, &places).await
        && own.is_in_place(worktree).await
    {
        keep_objects(worktree, &places, &own, &lock).await?;
        rename(&own.home, &own.trashed).await?;
    }
    let is_kept = delete_branch_if_merged(worktree, &lock).await?;
    rename(path, &places.files).await?;
    Ok(is_kept)
}

pub(crate) async fn restore(workspaces: &GitWorkspaces, worktree: &Worktree) -> Result<Worktree> {
    let (path, places) = (Path::new(&worktree.path), Places::of(worktree)?);
    let lock = workspaces.locks.acquire(&worktree.repository).await?;
    if exists(&places.files).await {
        rename(&places.files, path).await?;
    }
    let mut restored = worktree.clone();
    let Some(own) = GitFolder::of(path, worktree, &places).await else { return Ok(restored) };
    if exists(&own.trashed).await {
        restore_branch(worktree, &places, &own, &lock).await?;
        rename(&own.trashed, &own.home).await?;
    }
    if head_branch(&own.home).await.as_ref() == Some(&places.spare_branch) {
        restored.branch.clone_from(&places.spare_branch);
    }
    forget_objects(worktree, &places, &lock).await?;
    Ok(restored)
}

pub(crate) async fn purge(workspaces: &GitWorkspaces, worktree: &Worktree) -> Result<()> {
    let places = Places::of(worktree)?;
    if let Some(own) = GitFolder::of(&places.files, worktree, &places).await {
        let lock = workspaces.locks.acquire(&worktree.repository).await?;
        forget_objects(worktree, &places, &lock).await?;
        delete_folder(&own.trashed).await?;
    }
    delete_folder(&places.files).await
}

/// Points a ref at a commit that reaches the worktree's HEAD, its own refs and its index.
async fn keep_objects(
    worktree: &Worktree,
    places: &Places,
    own: &GitFolder,
    lock: &Lock,
) -> Result<()> {
    let repository = &worktree.repository;
    let id = own.home.file_name().unwrap_or_default().display().to_string();
    let commit = |name: &str| {
        let commit = format!("worktrees/{id}/{name}^{{commit}}");
        git(repository, ["rev-parse", "--verify", "--quiet"]).arg(commit)
    };
    let Some(head) = commit("HEAD").optional().await? else { return Ok(()) };
    write_anew(&own.home.join(TIP_FILE), head.as_bytes()).await?;

    let mut parents = vec![head.clone()];
    for folder in ["refs/worktree", "refs/bisect", "refs/rewritten"] {
        let Ok(mut entries) = fs::read_dir(own.home.join(folder)).await else { continue };
        while let Some(entry) = entries.next_entry().await.map_err(cannot("read", &own.home))? {
            let name = format!("{folder}/{}", entry.file_name().display());
            parents.extend(commit(&name).optional().await?);
        }
    }
    // Git rewrites the index that it reads. One with a conflict makes no tree; its sides are commits'.
    let index = own.home.join("downbeat-index");
    write_anew(&index, &read(own.home.join("index")).await.unwrap_or_default()).await?;
    let tree = git(repository, ["-c", "core.fsmonitor=false", "write-tree"]);
    let tree = tree.env("GIT_INDEX_FILE", &index).text().await;
    fs::remove_file(&index).await.map_err(cannot("delete", &index))?;
    let tree = tree.unwrap_or_else(|_| format!("{head}^{{tree}}"));
    let message = "A worktree in Downbeat's trash";
    let commit = git(repository, ["commit-tree", "--no-gpg-sign", "-m", message])
        .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
        .arg(tree)
        .env("GIT_AUTHOR_NAME", "Downbeat")
        .env("GIT_AUTHOR_EMAIL", "downbeat@localhost")
        .env("GIT_COMMITTER_NAME", "Downbeat")
        .env("GIT_COMMITTER_EMAIL", "downbeat@localhost");
    let commit = commit.text().await?;
    let update = ["-c", "core.fsync=reference", "update-ref", &places.reference, &commit];
    git(repository, update).holding(lock).run().await
}

async fn forget_objects(worktree: &Worktree, places: &Places, lock: &Lock) -> Result<()> {
    git(&worktree.repository, ["update-ref", "-d", &places.reference]).holding(lock).run().await
}

/// Gives the worktree the branch that it was on, or a new one if that has moved or is in use.
async fn restore_branch(
    worktree: &Worktree,
    places: &Places,
    own: &GitFolder,
    lock: &Lock,
) -> Result<()> {
    let repository = &worktree.repository;
    let Some(own_branch) = head_branch(&own.trashed).await else { return Ok(()) };
    // With reftable, HEAD is not in that file.
    let own_branch = if own_branch == ".invalid" { worktree.branch.clone() } else { own_branch };
    let Ok(tip) = read_text(own.trashed.join(TIP_FILE)).await else { return Ok(()) };
    let checkouts = git(repository, ["worktree", "list", "--porcelain"]).text().await?;
    for branch in [own_branch.clone(), places.spare_branch.clone()] {
        let reference = format!("refs/heads/{branch}");
        let create = git(repository, ["update-ref", "--end-of-options", &reference, &tip, ""]);
        let is_usable = match tip_of(repository, &branch).await? {
            _ if checkouts.lines().any(|line| line == format!("branch {reference}")) => false,
            Some(present) => present == tip,
            // A branch that the worktree had switched to was not deleted with it.
            None if branch == own_branch && branch != worktree.branch => false,
            None => create.holding(lock).succeeds().await?,
        };
        if is_usable && branch == own_branch {
            return Ok(());
        } else if is_usable {
            let (draft, head) = (own.trashed.join("HEAD.new"), own.trashed.join("HEAD"));
            write_anew(&draft, format!("ref: {reference}\n").as_bytes()).await?;
            return fs::rename(&draft, &head).await.map_err(cannot("write", &head));
        }
    }
    let message = format!("the branch {} is in the way; rename it", places.spare_branch);
    Err(ErrorCode::Conflict.because(message))
}

/// Reads a file in whose place an agent may have left a link or a pipe.
async fn read(path: PathBuf) -> io::Result<Vec<u8>> {
    let read = move || {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = std::fs::File::from(rustix::fs::open(&path, flags, Mode::empty())?);
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    tokio::task::spawn_blocking(read).await?
}

async fn read_text(path: PathBuf) -> io::Result<String> {
    String::from_utf8(read(path).await?).map_err(io::Error::other)
}

/// Writes a file durably, and not through a link that an agent has left in its place.
async fn write_anew(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = async {
        match fs::remove_file(path).await {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let mut file = fs::OpenOptions::new().write(true).create_new(true).open(path).await?;
        file.write_all(bytes).await?;
        file.flush().await?;
        file.sync_all().await?;
        io::Result::Ok(())
    };
    written.await.map_err(cannot("write", path))
}

/// The branch that the worktree with this git folder is on.
async fn head_branch(git_folder: &Path) -> Option<String> {
    let head = read_text(git_folder.join("HEAD")).await.ok()?;
    Some(head.trim_end().strip_prefix("ref: refs/heads/")?.to_owned())
}

/// Moves a folder, durably, and never over another.
async fn rename(from: &Path, to: &Path) -> Result<()> {
    if exists(to).await {
        let message = format!("{} is in the way; move it", to.display());
        return Err(ErrorCode::Conflict.because(message));
    }
    let moved = async {
        fs::create_dir_all(to.parent().unwrap_or(to)).await?;
        fs::rename(from, to).await?;
        for folder in [from, to].into_iter().filter_map(Path::parent).collect::<Vec<_>>() {
            fs::File::open(folder).await?.sync_all().await?;
        }
        Ok(())
    };
    moved.await.map_err(cannot("move", from))
}
