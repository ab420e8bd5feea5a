//! What removing a worktree would lose for good.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use downbeat_domain::{Result, Worktree};

use super::{exists, origin_top};
use crate::checkout::{gitlinks, has_stray_files};
use crate::error::{cannot, failed};
use crate::git::git;

/// How many ignored files a refusal names.
const NAMED_FILES: usize = 10;
/// Ignored names that a tool makes again.
const REBUILT: &[&str] = &["node_modules", "__pycache__", ".DS_Store"];
/// A folder that holds one of these says that a tool makes it again.
const REBUILT_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

/// The first thing that would be lost with `worktree`, as the end of a sentence about it.
pub(super) async fn first_loss(worktree: &Worktree) -> Result<Option<String>> {
    let top = Path::new(&worktree.path);
    let origin = origin_top(worktree).await?;
    let mut ignored = Vec::new();
    let mut unvisited = vec![PathBuf::new()];
    while let Some(within) = unvisited.pop() {
        let folder = top.join(&within);
        let status = ["status", "--porcelain", "-z", "--untracked-files=normal"];
        let status = git(&folder, status).args(["--ignored=matching", "--ignore-submodules=none"]);
        for entry in status.bytes().await?.split(|byte| *byte == 0).filter(|it| !it.is_empty()) {
            match entry.strip_prefix(b"!! ") {
                Some(path) => ignored.push(within.join(OsStr::from_bytes(path))),
                None => return Ok(Some("has uncommitted work".to_owned())),
            }
        }
        for path in gitlinks(&folder).await? {
            let link = within.join(path);
            match tokio::fs::metadata(top.join(&link).join(".git")).await {
                Ok(found) if found.is_dir() => {
                    return Ok(Some(format!("holds the repository {}", link.display())));
                }
                Ok(_) => unvisited.push(link),
                Err(_) if has_stray_files(&top.join(&link)).await => {
                    return Ok(Some(format!(
                        "has files in the empty submodule {}",
                        link.display()
                    )));
                }
                Err(_) => {}
            }
        }
        // These may have edits that `git status` does not show.
        for entry in git(&folder, ["ls-files", "-z", "-v"]).bytes().await?.split(|byte| *byte == 0)
        {
            if let [b'S' | b'a'..=b'z', b' ', path @ ..] = entry
                && exists(folder.join(OsStr::from_bytes(path))).await
            {
                ignored.push(within.join(OsStr::from_bytes(path)));
            }
        }
    }

    // These refs, and HEAD, are the worktree's own, and go with it.
    let own = ["HEAD", "--glob=refs/worktree", "--glob=refs/bisect", "--glob=refs/rewritten"];
    let shared = ["--exclude=refs/worktree/*", "--exclude=refs/bisect/*", "--glob=refs/*"];
    let stray = git(top, ["rev-list", "--max-count=1"]).args(own);
    let stray = stray.args(["--not", "--exclude=refs/rewritten/*"]).args(shared).arg("--");
    if let Some(commit) = stray.text().await?.lines().next() {
        return Ok(Some(format!("has commits that are on no branch, such as {commit:.12}")));
    }
    if let Some(submodule) = submodule_with_own_commits(top, &origin).await? {
        return Ok(Some(format!("has commits in the submodule {submodule} that are nowhere else")));
    }
    unique_files(top.to_owned(), origin, ignored).await
}

/// A submodule's repository lives in its worktree's git folder, even after a `deinit`.
async fn submodule_with_own_commits(top: &Path, origin: &Path) -> Result<Option<String>> {
    let modules = ["rev-parse", "--path-format=absolute", "--git-path", "modules"];
    let own = PathBuf::from(git(top, modules).text().await?);
    let origins = PathBuf::from(git(origin, modules).text().await?);
    let in_repository = |dir: &Path| git(top, ["--git-dir"]).arg(dir).arg("--work-tree").arg(top);

    let listed = own.clone();
    let found = tokio::task::spawn_blocking(move || repositories_in(&listed)).await;
    for dir in found.map_err(|fault| failed(fault.to_string()))?.map_err(cannot("read", &own))? {
        let name = dir.strip_prefix(&own).unwrap_or(&dir);
        let local = in_repository(&dir).args(["rev-list", "--all", "--not", "--remotes"]);
        let local = local.bytes().await?;
        let mut is_kept = local.is_empty();
        for twin in [origins.join(name), origin.join(name).join(".git")] {
            let has_all =
                in_repository(&twin).args(["rev-list", "--quiet", "--no-walk", "--stdin"]);
            is_kept = is_kept || has_all.input(local.clone()).succeeds().await?;
        }
        if !is_kept {
            return Ok(Some(name.display().to_string().replace("/modules/", "/")));
        }
    }
    Ok(None)
}

/// The git folders at and below `dir`.
fn repositories_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut unvisited = vec![dir.to_owned()];
    while let Some(dir) = unvisited.pop() {
        if dir.join("HEAD").is_file() {
            unvisited.push(dir.join("modules"));
            found.push(dir);
        } else if dir.is_dir() {
            for entry in fs::read_dir(dir)? {
                unvisited.push(entry?.path());
            }
        }
    }
    Ok(found)
}

/// Names those of the `ignored` paths that neither a tool nor the origin could bring back.
async fn unique_files(
    top: PathBuf,
    origin: PathBuf,
    ignored: Vec<PathBuf>,
) -> Result<Option<String>> {
    let search = move || {
        let mut unique = Vec::new();
        for path in ignored {
            let own = top.join(&path);
            if !is_replaceable(&own, &origin.join(&path)).map_err(cannot("read", &own))? {
                unique.push(path.display().to_string());
            }
        }
        if unique.len() > NAMED_FILES {
            let more = unique.split_off(NAMED_FILES).len();
            unique.push(format!("and {more} more"));
        }
        let names = unique.join(", ");
        Ok((!unique.is_empty())
            .then(|| format!("has ignored files that are nowhere else: {names}")))
    };
    tokio::task::spawn_blocking(search).await.map_err(|fault| failed(fault.to_string()))?
}

fn is_replaceable(path: &Path, twin: &Path) -> io::Result<bool> {
    if REBUILT.iter().any(|name| path.ends_with(name)) {
        return Ok(true);
    }
    // Git ends a folder's path with a slash, which would follow a link.
    let path = path.components().as_path();
    let found = path.symlink_metadata()?;
    if found.is_symlink() {
        return Ok(twin.read_link().ok() == Some(path.read_link()?));
    }
    if found.is_file() {
        let is_same_size = twin.metadata().is_ok_and(|twin| twin.len() == found.len());
        return Ok(is_same_size && fs::read(path)? == fs::read(twin)?);
    }
    // What is neither a file nor a folder holds no data.
    if !found.is_dir() || REBUILT_MARKS.iter().any(|mark| path.join(mark).exists()) {
        return Ok(true);
    }
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name();
        if !is_replaceable(&path.join(&name), &twin.join(&name))? {
            return Ok(false);
        }
    }
    Ok(true)
}
