//! Choosing a new worktree's folder and branch.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use downbeat_domain::{ErrorCode, Result, SessionKey, Worktree};
use downbeat_ports::{WorktreePlan, WorktreeRequest};

use super::{exists, tip_of, worktrees_dir};
use crate::checkout::branch_of;
use crate::error::failed;
use crate::git::git;
use crate::sandbox::GitSandbox;
use crate::{Checkout, GitWorkspaces};

/// How much of a name goes into a folder's or a branch's. A file name may have 255 bytes.
const NAME_BYTES: usize = 64;
/// A plan whose request was refused is forgotten only when this many have come after it.
const REMEMBERED_PLANS: usize = 1024;

pub(crate) async fn plan(
    workspaces: &GitWorkspaces,
    request: &WorktreeRequest,
) -> Result<WorktreePlan> {
    let origin = &request.origin;
    let Checkout { repository, .. } = Checkout::of(origin.as_ref()).await?;
    if GitSandbox::current().is_some() {
        GitSandbox::vouch_for(origin, &repository).await?;
    }
    let (start, base) = starting_point(origin, request.from.as_deref()).await?;

    let name = request.name.as_ref().map(|name| slug(name.as_str())).unwrap_or_default();
    let id = slug(&format!("{:.8}", request.session.id));
    let path = free_folder(workspaces, &repository, &name, &id).await?;
    let branches = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"];
    let branches = git(origin, branches).text().await?;
    let branch = workspaces.planned.choose(&repository, &request.session, branches, &name, &id);

    let within = git(origin, ["rev-parse", "--show-prefix"]).text().await?;
    let cwd = format!("{path}/{within}").trim_end_matches('/').to_owned();
    let mut worktree = Worktree::new(repository, path, branch);
    worktree.origin = Some(origin.clone());
    worktree.base = base;
    worktree.start = Some(start);
    Ok(WorktreePlan::new(worktree, cwd))
}

/// The commit that `from` names, or HEAD, and the branch that work from there is to land on.
async fn starting_point(origin: &str, from: Option<&str>) -> Result<(String, Option<String>)> {
    let commit = format!("{}^{{commit}}", from.unwrap_or("HEAD"));
    let found = git(origin, ["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]);
    let Ok(start) = found.text().await else {
        return Err(ErrorCode::InvalidArgument.because(match from {
            Some(from) => format!("the repository of {origin} has no branch or commit {from:?}"),
            None => {
                format!("the repository of {origin} has no commit for a worktree to start from")
            }
        }));
    };
    let base = match from {
        Some(from) if tip_of(origin, from).await?.is_some() && !from.contains(['~', '^', '@']) => {
            Some(from.to_owned())
        }
        // Work on top of commits that the present branch lacks is not meant for that branch.
        Some(_)
            if !git(origin, ["merge-base", "--is-ancestor", &start, "HEAD"]).succeeds().await? =>
        {
            None
        }
        _ => branch_of(origin).await?,
    };
    Ok((start, base))
}

/// The branches of the latest plans, which git may not have made yet.
#[derive(Debug, Default)]
pub(crate) struct PlannedBranches(Mutex<VecDeque<PlannedBranch>>);

#[derive(Debug)]
struct PlannedBranch {
    repository: String,
    session: SessionKey,
    branch: String,
}

impl PlannedBranches {
    /// A branch for `session` that is neither in `taken` nor planned for another.
    fn choose(
        &self,
        repository: &str,
        session: &SessionKey,
        mut taken: String,
        name: &str,
        id: &str,
    ) -> String {
        let mut planned = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for other in planned.iter().filter(|it| it.repository == repository) {
            if &other.session != session {
                taken = format!("{taken}\n{}", other.branch);
            }
        }
        let branch = free_branch(&taken, name, id);
        planned.truncate(REMEMBERED_PLANS - 1);
        let (repository, session) = (repository.to_owned(), session.clone());
        planned.push_front(PlannedBranch { repository, session, branch: branch.clone() });
        branch
    }

    /// Forgets the plan of `worktree`, whose branch git now has or will never have.
    pub(super) fn forget(&self, worktree: &Worktree) {
        let mut planned = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        planned.retain(|it| it.repository != worktree.repository || it.branch != worktree.branch);
    }
}

/// `PROJECT-NAME-ID`. The id keeps apart two plans that are made at the same time.
async fn free_folder(
    workspaces: &GitWorkspaces,
    repository: &str,
    name: &str,
    id: &str,
) -> Result<String> {
    let project = Path::new(repository).file_name().unwrap_or_default().to_string_lossy();
    let wanted = hyphenated([slug(&project).as_str(), name, id]);
    let dir = worktrees_dir(workspaces).await?;
    let mut path = dir.join(&wanted);
    for number in 2.. {
        if !exists(&path).await {
            break;
        }
        path = dir.join(format!("{wanted}-{number}"));
    }
    let not_unicode = |_| failed(format!("the path {} is not valid Unicode", dir.display()));
    path.into_os_string().into_string().map_err(not_unicode)
}

/// `downbeat/NAME`, or the nearest name that git allows beside `branches`, which has one a line.
fn free_branch(branches: &str, name: &str, id: &str) -> String {
    // Git stores a branch as a file, so `a` and `a/b` cannot both exist.
    let is_free = |wanted: &str| {
        let (wanted, branches) = (wanted.to_lowercase(), branches.to_lowercase());
        !branches.lines().any(|branch| Path::new(branch).starts_with(&wanted))
    };
    let has_namesake = branches.lines().any(|branch| branch.eq_ignore_ascii_case("downbeat"));
    let prefix = if has_namesake { "downbeat-" } else { "downbeat/" };
    let plain = format!("{prefix}{name}");
    if !name.is_empty() && is_free(&plain) {
        return plain;
    }
    let with_id = format!("{prefix}{}", hyphenated([name, id]));
    let numbered = (2..).map(|number| format!("{with_id}-{number}"));
    let mut candidates = std::iter::once(with_id.clone()).chain(numbered);
    candidates.find(|branch| is_free(branch)).unwrap_or(plain)
}

/// The words of `name`, joined so that they are safe in the name of a folder or a branch.
fn slug(name: &str) -> String {
    let mut slug = hyphenated(name.split(|c: char| !c.is_alphanumeric() && c != '_'));
    slug.truncate(slug.floor_char_boundary(NAME_BYTES));
    slug
}

fn hyphenated<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_session_name_gives_a_valid_branch() {
        let name = slug("fix: the ../bug@{1}.lock");
        assert_eq!(free_branch("", &name, "id"), "downbeat/fix-the-bug-1-lock");
    }

    #[test]
    fn two_plans_at_once_get_different_branches_and_a_repeat_the_same() {
        let planned = PlannedBranches::default();
        let choose = |id: &str| {
            let session = SessionKey::new(&Default::default(), &id.parse().unwrap());
            planned.choose("/repository", &session, String::new(), "a-b", id)
        };
        assert_eq!(["1", "2", "1"].map(choose), ["downbeat/a-b", "downbeat/a-b-2", "downbeat/a-b"]);
    }

    #[test]
    fn a_branch_that_is_in_the_way_leads_to_another_name() {
        assert_eq!(free_branch("main", "", "id"), "downbeat/id");
        assert_eq!(free_branch("main\ndownbeat", "a", "id"), "downbeat-a");
        assert_eq!(free_branch("downbeat/A", "a", "id"), "downbeat/a-id");
        assert_eq!(free_branch("downbeat/a/old", "a", "id"), "downbeat/a-id");
        assert_eq!(free_branch("downbeat/a\ndownbeat/a-id", "a", "id"), "downbeat/a-id-2");
    }
}
