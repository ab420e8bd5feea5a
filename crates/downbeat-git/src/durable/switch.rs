//! Taking a checkout from one commit to another, so that a crash cannot leave it in between.
//!
//! # Invariant: a repair replaces only what git can bring back
//!
//! A switch is noted on disk before git starts, and forgotten once its files are synced. If a note
//! is found, its checkout is made to agree with its HEAD. A file is replaced for that only if it is
//! missing, is as in one of the two commits, or is the start of the new version.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_domain::{Result, SandboxSpec};
use downbeat_ports::Environment;
use serde::{Deserialize, Serialize};

use super::sync::{sync_below, sync_branch, sync_tree, sync_worktree_record};
use crate::GitWorkspaces;
use crate::checkout::commit_of;
use crate::error::{cannot, failed};
use crate::git::{Git, git};
use crate::lock::digest;
use crate::sandbox::GitSandbox;
use crate::worktree::exists;

/// A write that is cut short ends at a multiple of this.
const BLOCK_BYTES: usize = 4096;

/// A change of a checkout's files, index and branch. The repository's lock must be held for it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Switch {
    pub(crate) repository: String,
    pub(crate) folder: String,
    pub(crate) branch: String,
    /// Where HEAD is at first.
    pub(crate) head: String,
    /// The commit whose files are there at first. A new worktree has none.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

/// What is on disk while a switch is under way.
#[derive(Serialize, Deserialize)]
struct Note<S> {
    switch: S,
    /// The repair runs in it too, whichever session's work finds the note.
    sandbox: Option<SandboxSpec>,
}

impl Switch {
    /// Runs `work`, which has git make the switch. What that wrote is on disk when this returns.
    pub(crate) async fn run<T>(
        &self,
        workspaces: &GitWorkspaces,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let name = note_name(&self.repository);
        let note = workspaces.home.join(&name);
        let sandbox = GitSandbox::current().map(|it| it.spec.clone());
        let text = serde_json::to_vec(&Note { switch: self, sandbox });
        let text = text.map_err(|error| failed(error.to_string()))?;
        tokio::fs::write(&note, text).await.map_err(cannot("write", &note))?;
        sync_below(&workspaces.home, [name]).await?;
        let result = work.await;
        if result.is_ok() {
            self.sync().await?;
        }
        forget(workspaces, &self.repository).await.and(result)
    }

    /// Repairs the checkout of the switch that was under way in `repository`, if one was.
    pub(super) async fn recover(
        workspaces: &GitWorkspaces,
        repository: &str,
        environment: &Environment,
    ) -> Result<()> {
        let note = workspaces.home.join(note_name(repository));
        let text = match tokio::fs::read(&note).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            text => text.map_err(cannot("read", &note))?,
        };
        // With a torn note, git had not begun.
        if let Ok(Note { switch, sandbox }) = serde_json::from_slice::<Note<Self>>(&text) {
            let home = workspaces.home.clone();
            let sandbox = sandbox.map(|spec| Arc::new(GitSandbox { spec, home }));
            GitSandbox::scope(sandbox, Box::pin(switch.settle(environment))).await?;
        }
        forget(workspaces, repository).await
    }

    /// With no HEAD, git had not finished a new worktree, and that is made again.
    async fn settle(&self, environment: &Environment) -> Result<()> {
        if exists(Path::new(&self.folder).join(".git")).await
            && let Some(head) = commit_of(&self.folder).await?
        {
            self.repair(&head, environment).await?;
            self.sync().await?;
        }
        Ok(())
    }

    async fn sync(&self) -> Result<()> {
        match &self.from {
            Some(from) => sync_below(&self.folder, self.differences(from, &self.to).await?).await?,
            None => sync_tree(&self.folder).await?,
        }
        sync_worktree_record(&self.repository, self.folder.as_ref()).await?;
        sync_branch(&self.repository, &self.branch).await
    }

    /// Takes the switch to its end if `head` is there, and else back to its start.
    async fn repair(&self, head: &str, environment: &Environment) -> Result<()> {
        let Self { folder, from, to, .. } = self;
        let index = git(folder, ["rev-parse", "--path-format=absolute", "--git-path", "index"]);
        if !exists(index.text().await?).await {
            return Ok(());
        }
        let empty = git(folder, ["hash-object", "-t", "tree", "--stdin"]).text().await?;
        let from = from.as_ref().unwrap_or(&empty);
        let (wanted, other) = match head {
            _ if head == to => (to, from),
            _ if head == from || head == self.head => (from, to),
            // Somebody has worked there since.
            _ => return Ok(()),
        };

        let added = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", wanted, other];
        let unwanted = names(git(folder, added)).await?;
        let dirty = names(git(folder, ["diff-index", "-z", "--name-only", wanted, "--"])).await?;
        let staged =
            |base| names(git(folder, ["diff-index", "-z", "--name-only", "--cached", base]));
        let staged_by_user = &staged(from).await? & &staged(to).await?;
        let suspects = &(&self.differences(from, to).await? & &dirty) | &unwanted;
        let mut torn = BTreeSet::new();
        for path in &suspects - &staged_by_user {
            if self.holds_nothing_of_the_users(&path, environment).await? {
                torn.insert(path);
            }
        }
        if torn.is_empty() {
            return Ok(());
        }

        for file in torn.intersection(&unwanted).map(|path| Path::new(folder).join(path)) {
            if exists(&file).await {
                tokio::fs::remove_file(&file).await.map_err(cannot("delete", &file))?;
            }
        }
        let reset = git(folder, ["--literal-pathspecs", "reset", "--quiet", wanted]);
        let reset = reset.args(["--pathspec-from-file=-", "--pathspec-file-nul"]).writing(folder);
        reset.input(list(&torn)).environment(environment).run().await?;
        let write = git(folder, ["checkout-index", "--force", "--index", "-z", "--stdin"]);
        write.writing(folder).input(list(&(&torn - &unwanted))).environment(environment).run().await
    }

    async fn holds_nothing_of_the_users(
        &self,
        path: &Path,
        environment: &Environment,
    ) -> Result<bool> {
        let top = Path::new(&self.folder);
        for folder in path.ancestors().skip(1) {
            if tokio::fs::symlink_metadata(top.join(folder)).await.is_ok_and(|it| !it.is_dir()) {
                return Ok(false);
            }
        }
        let file = top.join(path);
        let content = match tokio::fs::symlink_metadata(&file).await {
            Err(error) => return Ok(error.kind() == io::ErrorKind::NotFound),
            Ok(found) if found.is_file() => tokio::fs::read(&file).await,
            Ok(found) if found.is_symlink() => {
                tokio::fs::read_link(&file).await.map(|it| it.into_os_string().into_vec())
            }
            Ok(_) => return Ok(false),
        };
        let content = content.map_err(cannot("read", &file))?;
        if content.is_empty() {
            return Ok(true);
        }
        for commit in self.from.iter().chain([&self.to]) {
            let mut name = OsString::from(format!("{commit}:"));
            name.push(path);
            let version = git(top, ["cat-file", "--filters"]).arg(name).environment(environment);
            // It prints nothing if that commit has no such file.
            let version = version.output().await?.stdout;
            let may_be_cut_short = *commit == self.to && content.len().is_multiple_of(BLOCK_BYTES);
            if content == version || (may_be_cut_short && version.starts_with(&content)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn differences(&self, from: &str, to: &str) -> Result<BTreeSet<PathBuf>> {
        names(git(&self.folder, ["diff-tree", "-r", "-z", "--name-only", from, to])).await
    }
}

/// The note's path within the home. It is beside the repository's lock, which guards it.
fn note_name(repository: &str) -> PathBuf {
    Path::new("locks").join(digest(repository.as_ref())).with_extension("switch")
}

/// The removal is synced, or a note could come back and have a later deletion taken for damage.
async fn forget(workspaces: &GitWorkspaces, repository: &str) -> Result<()> {
    let name = note_name(repository);
    let note = workspaces.home.join(&name);
    tokio::fs::remove_file(&note).await.map_err(cannot("delete", &note))?;
    sync_below(&workspaces.home, [name]).await
}

/// The paths that `command` prints with `-z`.
async fn names(command: Git<'_>) -> Result<BTreeSet<PathBuf>> {
    let printed = command.bytes().await?;
    let names = printed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
}

/// The paths as git reads them with `-z`.
fn list(paths: &BTreeSet<PathBuf>) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;
    use crate::durable::lock_and_recover;

    fn sh(folder: &Path, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let ran = shell.output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap().trim_end().to_owned()
    }

    /// Lets `crash` stand for git's half of a switch from `main` to `next`. Returns the status and
    /// the locks that are left after the recovery.
    async fn recovered_from(crash: &str) -> String {
        let (home, project) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let top = project.path();
        sh(
            top,
            "git init -qb main; git config user.name a; git config user.email a@example.org
             for it in edited emptied short gone staged; do echo old > $it; done
             git add .; git commit -qm old; git checkout -qb next
             for it in edited emptied staged added; do echo new > $it; done; seq 9999 > short
             rm gone; git add -A; git commit -qm new; git checkout -q main",
        );
        let (folder, from) = (top.to_str().unwrap().to_owned(), sh(top, "git rev-parse main"));
        let switch = Switch {
            repository: folder.clone(),
            folder: folder.clone(),
            branch: "main".into(),
            head: from.clone(),
            from: Some(from),
            to: sh(top, "git rev-parse next"),
        };
        let note = home.path().join(note_name(&folder));
        fs::create_dir(note.parent().unwrap()).unwrap();
        fs::write(&note, serde_json::to_vec(&Note { switch, sandbox: None }).unwrap()).unwrap();
        sh(top, crash);

        let workspaces = GitWorkspaces::new(home.path());
        lock_and_recover(&workspaces, &folder, &Environment::of_this_process()).await.unwrap();
        assert!(!note.exists());
        sh(top, "git status --porcelain; cat edited; find .git -name '*.lock'")
    }

    #[tokio::test]
    async fn a_switch_that_had_not_moved_the_branch_is_taken_back_around_the_users_work() {
        let crash = "echo mine > staged; git add staged; echo old > staged; echo mine > edited
                     : > emptied; seq 9999 | head -c 8192 > short; rm gone; echo new > added
                     touch -t 200001010000 .git/index.lock .git/refs/heads/main.lock
                     touch .git/refs/heads/next.lock";
        let left = " M edited\nMM staged\nmine\n.git/refs/heads/next.lock";
        assert_eq!(recovered_from(crash).await, left);
    }

    #[tokio::test]
    async fn a_switch_that_had_moved_the_branch_is_finished_around_the_users_work() {
        let crash = "git merge -q next; echo mine > edited
                     : > emptied; echo old > short; echo old > gone; rm added";
        assert_eq!(recovered_from(crash).await, " M edited\nmine");
    }

    #[tokio::test]
    async fn a_checkout_that_has_moved_on_is_left_alone() {
        let crash = "git commit -qm later --allow-empty; rm gone";
        assert_eq!(recovered_from(crash).await, " D gone\nold");
    }
}
