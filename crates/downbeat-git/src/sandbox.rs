//! Running git for a session that has a sandbox.
//!
//! # Invariant: no git command for such a session runs a program outside a sandbox
//!
//! Git runs the programs that its settings name, and an agent has many ways to give it settings: a
//! rewritten `.git` or `commondir`, `config.worktree`, or a nested repository. Rather than look for
//! each, every command is confined. The sandbox is the task's, so no call can forget to pass it on.
//!
//! In a checkout that Downbeat made, git can write what that checkout's agent could. Anywhere else
//! it can write the repository's git folder, and runs no hook.
//!
//! Only what deletes or moves a checkout steps outside. It looks at no file there, and git is told to start
//! no program.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_domain::{ErrorCode, Result, SandboxSpec};
use downbeat_ports::Environment;
use downbeat_sandbox::{Builder, Enforcer, Protection, Repository, Sandbox, off_thread};
use tokio::process::Command;

/// The folders of the home that hold checkouts.
const CHECKOUTS: [&str; 2] = ["worktrees", "landing"];
const NO_HOOKS: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
/// The sandbox cannot pack branches, and a collection that it began would outlive it.
const NO_UPKEEP: [&str; 4] = ["-c", "maintenance.auto=false", "-c", "gc.auto=0"];

/// With [`NO_HOOKS`], this turns off all that a command which looks at no file could start.
const NO_SIGNATURES: [&str; 2] = ["-c", "log.showSignature=false"];

tokio::task_local! {
    static CURRENT: Place;
}

/// Where git runs.
#[derive(Clone)]
enum Place {
    /// The session has no sandbox.
    Free,
    Inside(Arc<GitSandbox>),
    /// The session may have one, and the work is done outside it.
    Outside,
}

/// The sandbox of the session that git works for.
#[derive(Debug)]
pub(crate) struct GitSandbox {
    pub spec: SandboxSpec,
    pub home: PathBuf,
}

/// The sandbox of one command, and the command line up to git's own arguments.
pub(crate) struct Confined {
    pub sandbox: Sandbox,
    pub launcher: String,
    pub arguments: Vec<String>,
}

impl GitSandbox {
    /// Runs `work`, with each of its git commands in `sandbox` if there is one. With none, in
    /// the scope of another, git runs outside and starts no program.
    pub async fn scope<T>(sandbox: Option<Arc<Self>>, work: impl Future<Output = T>) -> T {
        let place = match (sandbox, CURRENT.try_with(Clone::clone)) {
            (Some(sandbox), _) => Place::Inside(sandbox),
            (None, Ok(Place::Inside(_) | Place::Outside)) => Place::Outside,
            (None, _) => Place::Free,
        };
        CURRENT.scope(place, work).await
    }

    /// Runs `work`, which looks at no file in a worktree, with a git that starts no program.
    pub async fn outside<T>(work: impl Future<Output = T>) -> T {
        CURRENT.scope(Place::Outside, work).await
    }

    /// The sandbox of this task.
    pub fn current() -> Option<Arc<Self>> {
        match CURRENT.try_with(Clone::clone) {
            Ok(Place::Inside(sandbox)) => Some(sandbox),
            _ => None,
        }
    }

    /// The command line up to git's own arguments and its variables, for a task with no sandbox.
    pub async fn unconfined(folder: &Path, environment: Environment) -> (Command, Environment) {
        let mut git = Command::new("git");
        if !matches!(CURRENT.try_with(Clone::clone), Ok(Place::Outside)) {
            return (git, environment);
        }
        git.args(NO_HOOKS).args(NO_SIGNATURES);
        // A partial clone would fetch a missing object, with the program that its settings name.
        let mut added = vec![("GIT_ALLOW_PROTOCOL", "none")];
        // An agent in the user's checkout could write a `commondir` that leads to its own settings.
        let common = folder.join(".git");
        if tokio::fs::metadata(&common).await.is_ok_and(|found| found.is_dir()) {
            added.extend(common.to_str().map(|common| ("GIT_COMMON_DIR", common)));
        }
        (git, environment.iter().chain(added).collect())
    }

    /// Returns the test of whether a real path is hidden from an agent in `folder`. It blocks.
    pub fn hidden_from(&self, folder: &Path) -> Result<impl Fn(&Path) -> bool + use<>> {
        let spec = self.spec.clone().writing_in(folder.display().to_string());
        let environment = Environment::of_this_process();
        let builder = Builder::new(&spec, Enforcer::choose(&spec.settings)?, &environment)?;
        Ok(move |path: &Path| builder.hides(path))
    }

    /// Confines one command in `folder`, which may also write the paths `written`.
    pub async fn confine(
        self: Arc<Self>,
        folder: PathBuf,
        written: Vec<PathBuf>,
        environment: Environment,
    ) -> Result<Confined> {
        let [launcher, mode] = downbeat_sandbox::launcher()?;
        let prepare = move || {
            let checkout = self.own_checkout(&folder);
            let top = checkout.as_ref().unwrap_or(&folder).display().to_string();
            let spec = self.spec.clone().writing_in(top);
            let mut builder = Builder::new(&spec, Enforcer::choose(&spec.settings)?, &environment)?;
            let mut arguments = vec![mode.as_str(), "git"];
            arguments.extend(NO_UPKEEP);
            if let Some(top) = &checkout {
                builder.commit_in(top)?;
            } else {
                arguments.extend(NO_HOOKS);
                if let Some(Repository { common, .. }) = Repository::around(&folder) {
                    builder.write(&common);
                    builder.protect(common.join("hooks"), Protection::IfPossible);
                    builder.protect(common.join("config"), Protection::IfPossible);
                }
            }
            written.iter().try_for_each(|folder| builder.make_and_write(folder))?;
            let arguments = arguments.into_iter().map(str::to_owned).collect();
            Ok(Confined { sandbox: builder.build()?, launcher, arguments })
        };
        Ok(off_thread(prepare).await?)
    }

    /// Refuses a `repository` that git found from `folder` only by a pointer that an agent wrote.
    pub async fn vouch_for(folder: &str, repository: &str) -> Result<()> {
        let folders = [folder, repository].map(PathBuf::from);
        let common = |folder: PathBuf| Repository::around(&folder).map(|found| found.common);
        match off_thread(move || Ok(folders.map(common))).await? {
            [Some(own), Some(found)] if own == found => Ok(()),
            _ => Err(ErrorCode::InvalidArgument.because(format!(
                "{folder} is not a checkout of {repository}, so a sandbox gets no worktree of it"
            ))),
        }
    }

    /// Whether `folder` is a checkout of `repository`, and not only by a pointer that an agent wrote.
    pub async fn is_checkout_of(self: Arc<Self>, folder: &str, repository: &str) -> Result<bool> {
        let [folder, repository] = [folder, repository].map(PathBuf::from);
        let check = move || {
            let Some(found) = Repository::at(&folder) else { return Ok(false) };
            // Git names a worktree's record after its folder, so ours are known by their place.
            let name = found.own.file_name().filter(|_| found.own != found.common);
            let ours = name.map(|name| self.home.join("worktrees").join(name));
            let ours = ours.and_then(|ours| ours.canonicalize().ok());
            let is_same =
                Repository::around(&repository).is_some_and(|it| it.common == found.common);
            Ok(is_same && ours.is_none_or(|ours| ours == folder))
        };
        Ok(off_thread(check).await?)
    }

    /// The top of the checkout around `folder`, if Downbeat made it. That is told by its place, since
    /// an agent may have deleted its `.git`.
    fn own_checkout(&self, folder: &Path) -> Option<PathBuf> {
        let parents = CHECKOUTS.map(|name| self.home.join(name).canonicalize().ok());
        let is_top = |it: &&Path| parents.iter().flatten().any(|dir| it.parent() == Some(dir));
        folder.ancestors().find(is_top).map(Path::to_owned)
    }
}
