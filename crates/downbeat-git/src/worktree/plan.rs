//! Choosing a new worktree's folder and branch.

use std::path::Path;

use downbeat_domain::{ErrorCode, Result, Worktree};
use downbeat_ports::{WorktreePlan, WorktreeRequest};

use super::{exists, worktrees_dir};
use crate::GitWorkspaces;
use crate::error::failed;
use crate::git::{complaint, git};

/// How much of a name goes into a folder's or a branch's. A file name may have 255 bytes.
const NAME_BYTES: usize = 64;

pub(crate) async fn plan(
    workspaces: &GitWorkspaces,
    request: &WorktreeRequest,
) -> Result<WorktreePlan> {
    let origin = &request.origin;
    let invalid = |message: String| Err(ErrorCode::InvalidArgument.because(message));
    let found = git(origin, ["rev-parse", "--git-dir"]).output().await?;
    if !found.status.success() {
        let cause = complaint(&found);
        return invalid(format!("a worktree needs a git repository in {origin}: {cause}"));
    }
    if !git(origin, ["rev-parse", "--verify", "--quiet", "HEAD"]).succeeds().await? {
        return invalid(format!(
            "the repository of {origin} has no commit for a worktree to start from"
        ));
    }
    let common = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
    let common = git(origin, common).text().await?;
    let repository = common.strip_suffix("/.git").unwrap_or(&common).to_owned();

    let name = request.name.as_ref().map(|name| slug(name.as_str())).unwrap_or_default();
    let id = slug(&format!("{:.8}", request.session.id));
    let path = free_folder(workspaces, &repository, &name, &id).await?;
    let branches = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"];
    let branch = free_branch(&git(origin, branches).text().await?, &name, &id);

    let within = git(origin, ["rev-parse", "--show-prefix"]).text().await?;
    let cwd = format!("{path}/{within}").trim_end_matches('/').to_owned();
    let mut worktree = Worktree::new(repository, path, branch);
    worktree.origin = Some(origin.clone());
    Ok(WorktreePlan::new(worktree, cwd))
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
    fn a_branch_that_is_in_the_way_leads_to_another_name() {
        assert_eq!(free_branch("main", "", "id"), "downbeat/id");
        assert_eq!(free_branch("main\ndownbeat", "a", "id"), "downbeat-a");
        assert_eq!(free_branch("downbeat/A", "a", "id"), "downbeat/a-id");
        assert_eq!(free_branch("downbeat/a/old", "a", "id"), "downbeat/a-id");
        assert_eq!(free_branch("downbeat/a\ndownbeat/a-id", "a", "id"), "downbeat/a-id-2");
    }
}
