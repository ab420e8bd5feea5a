//! What a new checkout lacks: its submodules, and the ignored files that `.worktreeinclude` lists.
//!
//! Both come from the checkout that the worktree was made from, so neither needs the network.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use downbeat_domain::{Result, Worktree};

use super::copy::copy;
use super::{exists, origin_top};
use crate::durable::sync_tree;
use crate::error::{cannot, failed};
use crate::git::{error_output, git};
use crate::sandbox::GitSandbox;

const INCLUDE_FILE: &str = ".worktreeinclude";

/// Fills `folder`, a checkout for `worktree`. Returns a sentence for each thing that is missing.
pub(crate) async fn add_extras(worktree: &Worktree, folder: &Path) -> Result<Vec<String>> {
    let origin = origin_top(worktree).await?;
    let mut missing = Vec::new();
    let mut unvisited = vec![PathBuf::new()];
    while let Some(within) = unvisited.pop() {
        for (name, path) in submodules(&folder.join(&within)).await? {
            let full = within.join(&path);
            match clone_submodule(&origin.join(&within), &folder.join(&within), &name, &path).await
            {
                Ok(()) => unvisited.push(full),
                Err(why) => {
                    missing.push(format!("The submodule {} is empty: {why}", full.display()))
                }
            }
        }
    }
    missing.extend(copy_included(&origin, folder).await?);
    Ok(missing)
}

/// Fills a session's own worktree, durably.
pub(crate) async fn complete(worktree: &Worktree) -> Result<Vec<String>> {
    let folder = Path::new(&worktree.path);
    let missing = add_extras(worktree, folder).await?;
    if exists(folder.join(".gitmodules")).await {
        sync_tree(git(folder, ["rev-parse", "--absolute-git-dir"]).text().await?).await?;
    } else if !exists(origin_top(worktree).await?.join(INCLUDE_FILE)).await {
        return Ok(missing);
    }
    sync_tree(folder).await.map(|()| missing)
}

/// The name and the path of each submodule of `folder`.
async fn submodules(folder: &Path) -> Result<Vec<(String, String)>> {
    let mut registered = registered_submodules(folder).await?;
    if !registered.is_empty() {
        let linked = crate::checkout::gitlinks(folder).await?;
        registered.retain(|(_, path)| linked.contains(path));
    }
    Ok(registered)
}

/// Each name and path in the `.gitmodules` of `folder`.
pub(crate) async fn registered_submodules(folder: &Path) -> Result<Vec<(String, String)>> {
    if !exists(folder.join(".gitmodules")).await {
        return Ok(Vec::new());
    }
    let list = ["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
    let entries = git(folder, list).optional().await?.unwrap_or_default();
    let parse = |entry: &str| {
        let (key, path) = entry.split_once('\n')?;
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        Some((name.to_owned(), path.to_owned()))
    };
    Ok(entries.split('\0').filter_map(parse).collect())
}

async fn clone_submodule(origin: &Path, folder: &Path, name: &str, path: &str) -> Result<()> {
    let source = origin.join(path);
    if !exists(source.join(".git")).await {
        return Err(failed(format!(
            "it is not checked out in {}. `git submodule update --init` fetches it.",
            origin.display()
        )));
    }
    // These settings last for this command only. The repository's own are shared by all worktrees.
    git(
        folder,
        ["--literal-pathspecs", "submodule", "--quiet", "update", "--checkout", "--", path],
    )
    .env("GIT_CONFIG_COUNT", "3")
    .env("GIT_CONFIG_KEY_0", format!("submodule.{name}.url"))
    .env("GIT_CONFIG_VALUE_0", &source)
    .env("GIT_CONFIG_KEY_1", format!("submodule.{name}.active"))
    .env("GIT_CONFIG_VALUE_1", "true")
    .env("GIT_CONFIG_KEY_2", "protocol.file.allow")
    .env("GIT_CONFIG_VALUE_2", "always")
    .run()
    .await?;
    if let Some(url) = git(&source, ["config", "remote.origin.url"]).optional().await? {
        git(folder.join(path), ["config", "--", "remote.origin.url", &url]).run().await?;
    }
    Ok(())
}

/// Copies only what git ignores in `folder`, so that a secret never becomes part of the work.
async fn copy_included(origin: &Path, folder: &Path) -> Result<Option<String>> {
    let list = origin.join(INCLUDE_FILE);
    match tokio::fs::read(&list).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(cannot("read", &list)(error)),
        Ok(bytes) if bytes.contains(&0) || str::from_utf8(&bytes).is_err() => {
            return Ok(Some(format!(
                "No file was copied, as {INCLUDE_FILE} is not saved as UTF-8."
            )));
        }
        Ok(_) => {}
    }
    let listed = ["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE];
    let listed = git(origin, listed).bytes().await?;
    // A nested repository is listed as a folder.
    let is_file = |path: &&[u8]| !path.is_empty() && !path.ends_with(b"/");
    let wanted = listed.split(|byte| *byte == 0).filter(is_file).count();
    let ignored = git(folder, ["check-ignore", "-z", "--stdin"]).input(listed).output().await?;
    // The status 1 means that none is ignored.
    if !matches!(ignored.status.code(), Some(0 | 1)) {
        return Err(failed(format!("cannot follow {INCLUDE_FILE}: {}", error_output(&ignored))));
    }

    let origin = tokio::fs::canonicalize(origin).await.map_err(cannot("find", origin))?;
    let folder = tokio::fs::canonicalize(folder).await.map_err(cannot("find", folder))?;
    let sandbox = GitSandbox::current();
    let copy_all = move || {
        // An agent can write the list, and every sandbox reads the worktrees.
        let is_hidden = sandbox.map(|sandbox| sandbox.hidden_from(&origin)).transpose()?;
        let files = Vec::from_iter(ignored.stdout.split(|byte| *byte == 0).filter(is_file));
        for file in &files {
            let from = origin.join(OsStr::from_bytes(file));
            if is_hidden.as_ref().is_some_and(|is_hidden| is_hidden(&from)) {
                continue;
            }
            copy(&from, &folder.join(OsStr::from_bytes(file))).map_err(cannot("copy", &from))?;
        }
        let left_out = wanted.saturating_sub(files.len());
        Ok((left_out > 0).then(|| {
            format!("{left_out} of the files in {INCLUDE_FILE} were not copied, as no committed rule ignores them.")
        }))
    };
    tokio::task::spawn_blocking(copy_all).await.map_err(|fault| failed(fault.to_string()))?
}
