//! Consulting, delegating, handing off and forking.

use downbeat_domain::{Asker, Collaboration, CollaborationRequest, Cursor, Result};
use downbeat_host::Caller;

use crate::app::session_name;
use crate::folders::PlannedWorktree;
use crate::nodes::only_on;
use crate::{App, NewWorktree};

/// A collaboration that is on disk.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AcceptedCollaboration {
    /// The collaboration.
    pub collaboration: Collaboration,
    /// A cursor that all of its events come after.
    pub after: Cursor,
}

impl App {
    /// Stores a collaboration under the user's permission rules.
    ///
    /// With `worktree` the target gets a git worktree of its own, and this returns once that has
    /// been made. A repeat of the request id returns the same collaboration.
    ///
    /// # Errors
    ///
    /// - `invalid_argument` if the source's folder, the agent or the name cannot be used.
    /// - `io` if the worktree could not be made. No target is left then.
    /// - Those of [`Host::collaborate`](downbeat_host::Host::collaborate).
    pub async fn collaborate(
        &self,
        mut request: CollaborationRequest,
        worktree: Option<&NewWorktree>,
        caller: &Caller,
    ) -> Result<AcceptedCollaboration> {
        let target = request.target();
        let mut caller = caller.clone();
        let mut after = self.host.head();
        let lookup = target.clone();
        if self.host.read(move |store| store.find_collaboration(&lookup)).await?.is_some() {
            after = Cursor::default();
        } else {
            self.prepare_collaboration(&mut request, worktree, &mut caller).await?;
        }

        let collaboration = self.host.collaborate(request, &caller).await?;
        if worktree.is_some() {
            self.host.require_worktree(&target, collaboration.target_turn_key().as_ref()).await?;
        }
        Ok(AcceptedCollaboration { collaboration, after })
    }

    /// Checks a new request, and adds its rules, its environment and the plan of its worktree.
    async fn prepare_collaboration(
        &self,
        request: &mut CollaborationRequest,
        worktree: Option<&NewWorktree>,
        caller: &mut Caller,
    ) -> Result<()> {
        request.rules.splice(..0, self.platform.preferences().await?.rules);
        if let Some(name) = &request.name {
            session_name(name.as_str())?;
        }
        let key = request.source.clone();
        let source = self.host.read(move |store| store.session(&key)).await?;
        if let Some(node) = self.node_with_files(&source).await? {
            *caller = Caller::default();
            return if worktree.is_some() {
                Err(only_on(&node, "make a worktree"))
            } else {
                Ok(())
            };
        }

        let cwd = self.folder_of(&source).await?;
        if caller.environment.is_none() {
            caller.environment = self.host.environment_of(&source).await?;
        }
        self.check_agent(request.agent.as_ref().unwrap_or(&source.agent), &cwd, caller).await?;
        if let Some(mut wanted) = worktree.cloned() {
            // On a later commit, that turn's files would take back all that was committed since.
            if let (None, Some(turn)) = (&wanted.from, &request.through) {
                let (key, named) = (request.source.clone(), turn.to_string());
                let turn =
                    self.host.read(move |store| store.turn(&store.resolve_turn(&key, &named)?));
                wanted.from = turn.await?.files.commit;
            }
            let workspaces = self.host.workspaces_of(&source)?;
            let (target, name) = (request.target(), request.name.as_ref());
            let PlannedWorktree { plan, setup } =
                self.plan_worktree(&*workspaces, &target, name, &cwd, &wanted).await?;
            if request.asker == Asker::Agent {
                source.check_child_worktree(&plan.worktree, &plan.cwd)?;
            }
            request.setup = setup;
            request.cwd = Some(plan.cwd);
            request.worktree = Some(plan.worktree);
            request.make_worktree = true;
        }
        Ok(())
    }
}
