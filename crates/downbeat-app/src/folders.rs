//! The folders of sessions: planning a worktree, finding a folder, and following one that has moved.

use downbeat_domain::{
    ClientRequestId, ErrorCode, ProjectSetup, Result, Session, SessionKey, SessionName,
    SessionView, WorkspaceId,
};
use downbeat_ports::{Project, Workspaces, WorktreePlan, WorktreeRequest};

use crate::App;
use crate::app::invalid;
use crate::nodes::only_on;

/// The git worktree that a new session is to get.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NewWorktree {
    /// The branch, tag or commit that it starts from; by default the one that is checked out.
    pub from: Option<String>,
}

/// The most folders that one listing holds.
const FOLDERS_LISTED: usize = 5000;

/// The folders in a folder, for a person to choose from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Folders {
    /// The real path of the folder that holds them.
    pub path: String,
    /// Their names, sorted.
    pub names: Vec<String>,
    /// Whether it holds more than these.
    pub truncated: bool,
}

/// A worktree that the host is to make, and how to make it ready.
pub(crate) struct PlannedWorktree {
    pub plan: WorktreePlan,
    pub setup: Option<ProjectSetup>,
}

impl App {
    /// The folders in `folder` on this node, by default in the user's home.
    ///
    /// # Errors
    ///
    /// `invalid_argument` unless it is the absolute path of a folder that can be read.
    pub async fn folders(&self, folder: Option<&str>) -> Result<Folders> {
        let path = self.folder_or_home(folder).await?;
        let mut names = self.host.workspaces()?.list_folders(&path, FOLDERS_LISTED + 1).await?;
        let truncated = names.len() > FOLDERS_LISTED;
        names.sort();
        names.truncate(FOLDERS_LISTED);
        Ok(Folders { path, names, truncated })
    }

    /// The root session that a prompt continues if it names only `folder`, by default the user's
    /// home: the latest there, or the one that has already taken `request`.
    ///
    /// # Errors
    ///
    /// `invalid_argument` unless it is the absolute path of a folder, and `not_found` if no session
    /// was started there.
    pub async fn continued(
        &self,
        workspace: &WorkspaceId,
        folder: Option<&str>,
        request: ClientRequestId,
    ) -> Result<Session> {
        let (workspace, cwd) = (workspace.clone(), self.folder_or_home(folder).await?);
        self.host.read(move |store| store.continued(&workspace, &cwd, &request)).await
    }

    /// Tells a session, and those below it that share its folder, that the folder is now `to`.
    ///
    /// Their idle agents are ended. A worktree that was moved counts as a plain folder from then on.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if `to` is no folder, the old one is still there, or it is on another
    /// node. `subject_state` if the session has work that is open or queued.
    pub async fn move_session(&self, key: &SessionKey, to: &str) -> Result<()> {
        let lookup = key.clone();
        let (session, is_idle) = self
            .host
            .read(move |store| {
                let is_idle = store.is_at_rest(&lookup)? && store.paused_prompts(&lookup)? == 0;
                Ok((store.session(&lookup)?, is_idle))
            })
            .await?;
        if let Some(node) = self.other_node(&session.node) {
            return Err(only_on(node, "move a session"));
        }
        let to = self.existing_folder(to).await?;
        if to == session.cwd {
            return Ok(());
        }
        if self.existing_folder(&session.cwd).await.is_ok_and(|old| old != to) {
            let Session { name, cwd, .. } = session;
            return Err(invalid(format!(
                "{name} works in {cwd}, which is still there; start a new session to work elsewhere"
            )));
        }
        if is_idle {
            self.host.close(key).await?;
        }
        self.host.move_session(key, to).await
    }

    /// Puts into `view` the branch that its worktree is on now, where this machine can tell.
    pub async fn show_present_branch(&self, view: &mut SessionView) {
        let is_here = self.other_node(&view.node).is_none();
        let Some(worktree) = view.worktree.as_mut().filter(|_| is_here) else { return };
        match async { self.host.workspaces()?.present_branch(worktree).await }.await {
            Ok(Some(branch)) => worktree.branch = branch,
            Ok(None) => {}
            Err(error) => tracing::debug!(%error, "a worktree's branch is shown as it was made"),
        }
    }

    /// The real path of `folder`, which must exist.
    pub(crate) async fn existing_folder(&self, folder: &str) -> Result<String> {
        self.host.workspaces()?.resolve_folder(folder).await
    }

    /// The real path of `folder`, or else of the user's home.
    pub(crate) async fn folder_or_home(&self, folder: Option<&str>) -> Result<String> {
        let home = std::env::home_dir();
        let folder = folder.or_else(|| home.as_deref()?.to_str());
        let folder = folder.ok_or_else(|| invalid("give the folder to work in as `cwd`"))?;
        self.existing_folder(folder).await
    }

    /// The real path of a session's folder, once its worktree has been made.
    pub(crate) async fn folder_of(&self, session: &Session) -> Result<String> {
        let name = &session.name;
        if session.worktree.is_some()
            && let Some(failure) = self.host.wait_for_worktree(&session.key()).await?
        {
            let message = format!(
                "the worktree of {name} could not be made ({failure}); remove it: downbeat rm {name}"
            );
            return Err(ErrorCode::SubjectState.because(message));
        }
        self.existing_folder(&session.cwd).await.map_err(|error| {
            let advice = format!("if it has moved, say where: downbeat path {name} --set FOLDER");
            error.code.because(format!("{error}; {advice}"))
        })
    }

    /// The settings of the checkout `origin`, or if it has none, of its repository's main one.
    ///
    /// A worktree lacks a settings file that is not committed, and its children must not skip it.
    pub(crate) async fn project(&self, origin: &str, repository: &str) -> Result<Project> {
        let project = self.platform.project(origin.as_ref()).await?;
        if project.setup.is_some() || project.check.is_some() || origin == repository {
            return Ok(project);
        }
        self.platform.project(repository.as_ref()).await
    }

    /// Chooses the folder, the branch and the set-up of a worktree of `origin`.
    pub(crate) async fn plan_worktree(
        &self,
        workspaces: &dyn Workspaces,
        session: &SessionKey,
        name: Option<&SessionName>,
        origin: &str,
        wanted: &NewWorktree,
    ) -> Result<PlannedWorktree> {
        let mut request = WorktreeRequest::new(session.clone(), origin);
        request.name = name.cloned();
        request.from.clone_from(&wanted.from);
        let plan = workspaces.plan_worktree(&request).await?;
        let project = self.project(origin, &plan.worktree.repository).await?;
        let setup = project.setup.map(|command| ProjectSetup::new(command, project.is_trusted));
        Ok(PlannedWorktree { plan, setup })
    }
}
