//! A git worktree and a branch for a session.
//!
//! # Invariant: work is never discarded unless that was asked for
//!
//! Without `force`, a worktree goes only if everything in it is committed on some branch. A branch
//! goes only if git finds it merged.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use downbeat_domain::{ErrorCode, Result, SessionKey, SessionName, Worktree};
use tokio::sync::Mutex;

/// Checking out a large repository takes minutes.
const GIT_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct Worktrees {
    dir: PathBuf,
    /// Git fails rather than waits when two commands want one repository's locks.
    one_at_a_time: Mutex<()>,
}

impl Worktrees {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, one_at_a_time: Mutex::new(()) }
    }

    /// Makes a session's worktree from the `HEAD` of `cwd`, or finds the one that a first try made.
    ///
    /// Returns it with the folder in it that stands where `cwd` does in its repository.
    pub(crate) async fn add(
        &self,
        session: &SessionKey,
        name: Option<&SessionName>,
        cwd: &str,
    ) -> Result<(Worktree, String)> {
        let _turn = self.one_at_a_time.lock().await;
        let within = git(cwd, ["rev-parse", "--show-prefix"]).await?;
        let path = self.path_of(session);
        if !exists(&path).await {
            if git(cwd, ["rev-parse", "--verify", "--quiet", "HEAD"]).await.is_err() {
                let message =
                    format!("the repository of {cwd} has no commit for a worktree to start from");
                return Err(ErrorCode::InvalidArgument.because(message));
            }
            let mut branch = branch_name(name.map_or("", SessionName::as_str));
            let reference = format!("refs/heads/{branch}");
            let is_taken = git(cwd, ["rev-parse", "--verify", "--quiet", &reference]);
            if branch.ends_with('/') || is_taken.await.is_ok() {
                let separator = if branch.ends_with('/') { "" } else { "-" };
                branch = format!("{branch}{separator}{:.8}", session.id);
            }
            let add = ["worktree", "add", "--quiet", "-b", &branch].map(OsStr::new);
            git(cwd, add.into_iter().chain([path.as_os_str(), OsStr::new("HEAD")])).await?;
        }
        let mut worktree = describe(&path).await?;
        worktree.origin = Some(cwd.to_owned());
        let folder = format!("{}/{within}", worktree.path).trim_end_matches('/').to_owned();
        // A folder with nothing committed in it is not checked out.
        let made = tokio::fs::create_dir_all(&folder).await;
        made.map_err(|error| {
            ErrorCode::InvalidArgument.because(format!("cannot make {folder}: {error}"))
        })?;
        Ok((worktree, folder))
    }

    /// Removes the worktree that was made for a session which was then not stored.
    pub(crate) async fn undo(&self, session: &SessionKey) -> Result<()> {
        let path = self.path_of(session);
        if exists(&path).await {
            self.remove(&describe(&path).await?, false).await?;
        }
        Ok(())
    }

    /// Refuses if removing `worktree` would lose work.
    pub(crate) async fn check_clean(&self, worktree: &Worktree) -> Result<()> {
        let path = &worktree.path;
        if !exists(path).await {
            return Ok(());
        }
        let changes = git(path, ["status", "--porcelain", "--untracked-files=normal"]).await;
        let holders = git(path, ["for-each-ref", "--count=1", "--contains", "HEAD"]).await;
        let problem = match (changes, holders) {
            (Ok(changes), _) if !changes.is_empty() => "has uncommitted work".to_owned(),
            (Ok(_), Ok(holders)) if holders.is_empty() => {
                "has commits that are on no branch".to_owned()
            }
            (Ok(_), Ok(_)) => return Ok(()),
            (Err(error), _) | (_, Err(error)) => format!("cannot be checked ({error})"),
        };
        let message =
            format!("the worktree {path} {problem}; commit it, or discard it with --force");
        Err(ErrorCode::SubjectState.because(message))
    }

    /// Removes a worktree. Returns whether its branch was kept.
    pub(crate) async fn remove(&self, worktree: &Worktree, force: bool) -> Result<bool> {
        let _turn = self.one_at_a_time.lock().await;
        let Worktree { repository, path, branch, .. } = worktree;
        if !force {
            self.check_clean(worktree).await?;
        }
        if let Err(error) = git(repository, ["worktree", "remove", "--force", path]).await
            && exists(path).await
        {
            // Its repository may be gone. Only a folder that we made is ever deleted directly.
            let is_ours = Path::new(path).parent()
                == tokio::fs::canonicalize(&self.dir).await.ok().as_deref();
            if !(force && is_ours && tokio::fs::remove_dir_all(path).await.is_ok()) {
                return Err(error);
            }
        }
        let is_deleted = git(repository, ["branch", "--delete", branch]).await.is_ok();
        let reference = format!("refs/heads/{branch}");
        Ok(!is_deleted
            && git(repository, ["rev-parse", "--verify", "--quiet", &reference]).await.is_ok())
    }

    fn path_of(&self, session: &SessionKey) -> PathBuf {
        self.dir.join(session.id.as_str())
    }
}

async fn describe(path: &Path) -> Result<Worktree> {
    let common = git(path, ["rev-parse", "--path-format=absolute", "--git-common-dir"]).await?;
    let repository = common.strip_suffix("/.git").unwrap_or(&common).to_owned();
    let top = git(path, ["rev-parse", "--show-toplevel"]).await?;
    Ok(Worktree::new(repository, top, git(path, ["branch", "--show-current"]).await?))
}

/// `downbeat/` and what of `name` is safe in the name of a branch.
fn branch_name(name: &str) -> String {
    let words =
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let safe: String = words.collect::<Vec<_>>().join("-").chars().take(48).collect();
    format!("downbeat/{safe}")
}

async fn exists(path: impl AsRef<Path>) -> bool {
    tokio::fs::symlink_metadata(path).await.is_ok()
}

/// Runs git in `folder`, and returns its output.
async fn git(
    folder: impl AsRef<Path>,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<String> {
    let failed = |why: &dyn std::fmt::Display| {
        ErrorCode::InvalidArgument
            .because(format!("git failed in {}: {why}", folder.as_ref().display()))
    };
    let mut command = crate::program::command("git");
    command.arg("-C").arg(folder.as_ref()).args(arguments).stdin(Stdio::null());
    // The daemon may have been started from a git hook, where these point at another repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(variable);
    }
    let output =
        tokio::time::timeout(GIT_TIMEOUT, command.output()).await.map_err(|e| failed(&e))?;
    let output = output.map_err(|error| failed(&format_args!("{error}; is git installed?")))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_session_name_gives_a_valid_branch() {
        assert_eq!(super::branch_name("fix: the ../bug@{1}.lock"), "downbeat/fix-the-bug-1-lock");
    }
}
