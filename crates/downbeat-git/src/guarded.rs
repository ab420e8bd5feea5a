//! The paths of a checkout that a sandbox hides or keeps as they are.
//!
//! # Invariant: what a sandbox did to a file never lands as the agent's work
//!
//! To git, a hidden file looks deleted, and a setting that was put back after a merge looks changed.

use std::path::{Component, Path, PathBuf};

use downbeat_domain::{Candidate, ErrorCode, Result, Worktree};
use downbeat_sandbox::{off_thread, protected_in};

use crate::git::git;
use crate::sandbox::GitSandbox;
use crate::worktree::origin_top;

/// Paths from the top of a checkout. With no sandbox there are none.
#[derive(Default)]
pub(crate) struct Guarded {
    hidden: Vec<String>,
    protected: Vec<String>,
}

impl Guarded {
    /// Only the hidden ones, which are the same in every checkout.
    pub fn hidden() -> Self {
        let Some(sandbox) = GitSandbox::current() else { return Self::default() };
        let relative = sandbox.spec.settings.hide.iter().filter(|it| !it.starts_with('~'));
        Self { hidden: relative.filter_map(|it| plain(it.as_ref())).collect(), ..Self::default() }
    }

    /// Those of `worktree`.
    pub async fn of(worktree: &Worktree) -> Result<Self> {
        if GitSandbox::current().is_none() {
            return Ok(Self::default());
        }
        let (top, origin) = (PathBuf::from(&worktree.path), origin_top(worktree).await?);
        let within =
            worktree.origin.as_ref().and_then(|it| Path::new(it).strip_prefix(origin).ok());
        let within = within.map(Path::to_owned).unwrap_or_default();
        let protected = off_thread(move || Ok(protected_in(&top, &within))).await?;
        let protected = protected.iter().filter_map(|path| plain(path)).collect();
        Ok(Self { protected, ..Self::hidden() })
    }

    /// The pathspecs that leave them all out.
    pub fn exclusions(&self) -> Vec<String> {
        let all = self.hidden.iter().chain(&self.protected);
        all.flat_map(|path| exclusions(path)).collect()
    }

    /// Refuses if `commit` has a hidden path: git would show it all the same, and take it for deleted.
    pub async fn check_untracked(&self, repository: &str, commit: &str) -> Result<()> {
        for path in &self.hidden {
            let tracked = git(repository, ["--literal-pathspecs", "ls-tree", commit, "--", path]);
            if !tracked.text().await?.is_empty() {
                return Err(ErrorCode::InvalidArgument.because(format!(
                    "a sandbox cannot hide {path}, because git tracks it; \
                     take it out of `hide` under [sandbox]"
                )));
            }
        }
        Ok(())
    }

    /// Refuses if landing `tree` on the candidate's branch would change a protected path.
    pub async fn check_unchanged(
        &self,
        repository: &str,
        Candidate { branch, tip, .. }: &Candidate,
        tree: &str,
    ) -> Result<()> {
        if self.protected.is_empty() {
            return Ok(());
        }
        let changed = ["--literal-pathspecs", "diff-tree", "-r", "--name-only", tip, tree, "--"];
        let changed = git(repository, changed).args(&self.protected).text().await?;
        if changed.is_empty() {
            return Ok(());
        }
        Err(ErrorCode::SubjectState.because(format!(
            "the work changes {}, which would run outside the sandbox; in the worktree, \
             `git restore --source {branch} --staged --worktree` those, or merge it yourself",
            changed.replace('\n', ", ")
        )))
    }
}

/// `path` as git writes it, if it lies below the top.
fn plain(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    Some(names.collect::<Option<Vec<_>>>()?.join("/")).filter(|path| !path.is_empty())
}

/// Patterns for `path` and all below it. `git add` refuses an ignored path that is named plainly,
/// even to leave it out.
fn exclusions(path: &str) -> [String; 2] {
    let escape = |letter| (letter != '/').then_some('\\').into_iter().chain([letter]);
    let pattern = String::from_iter(path.chars().flat_map(escape));
    [format!(":(exclude,glob){pattern}"), format!(":(exclude,glob){pattern}/**")]
}
