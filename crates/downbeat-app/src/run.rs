//! Sending a prompt: finding or making its session, after checking what only this machine can.

use std::path::Path;

use downbeat_domain::{
    Agent, Cursor, ErrorCode, NewSession, NodeId, Prompt, Result, Session, SessionKey, SessionName,
    Submission, TurnKey, TurnOrigin, WorkspaceId,
};
use downbeat_host::{Caller, Destination, Submit};

use crate::app::{invalid, session_name};
use crate::folders::PlannedWorktree;
use crate::nodes::only_on;
use crate::{App, NewWorktree};

/// A prompt, and what it takes to find or make its session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunRequest {
    /// The prompt. Its permission rules come after the user's own.
    pub submission: Submission,
    /// The session's workspace.
    pub workspace: WorkspaceId,
    /// The session.
    pub target: RunTarget,
    /// The session's agent. A new session gets the user's default otherwise.
    pub agent: Option<Agent>,
    /// The absolute path of the session's folder.
    pub cwd: Option<String>,
    /// The caller's folder, which a new session gets if `cwd` is not set. Next comes the user's home.
    pub caller_cwd: Option<String>,
    /// The node that has the folder; by default this one.
    pub node: Option<NodeId>,
    /// The git worktree, with a branch of its own, that a new session gets.
    pub worktree: Option<NewWorktree>,
    /// What the caller wants the agent to have.
    pub caller: Caller,
}

/// The session that a [`RunRequest`] is for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunTarget {
    /// A new one, named after its id.
    New,
    /// The one with this name, id or prefix of an id. If there is none, it is made with this name.
    Named(String),
    /// The latest that was started in the request's folder, or that has its worktree there.
    Latest,
    /// A new one with this name. It is never one that is there already.
    NewNamed(String),
}

/// A turn that is on disk.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AcceptedTurn {
    /// The turn, or the prompt that is to become it.
    pub turn: TurnKey,
    /// A cursor that all of its events come after.
    pub after: Cursor,
}

impl RunRequest {
    /// `submission` for a new session, with every default.
    pub fn new(submission: Submission) -> Self {
        Self {
            submission,
            workspace: WorkspaceId::default(),
            target: RunTarget::New,
            agent: None,
            cwd: None,
            caller_cwd: None,
            node: None,
            worktree: None,
            caller: Caller::default(),
        }
    }

    fn folder(&self) -> Option<&str> {
        self.cwd.as_deref().or(self.caller_cwd.as_deref())
    }
}

impl App {
    /// Stores a prompt under the user's permission rules, and makes its session if that is new.
    ///
    /// With a worktree, it returns once that has been made. A repeat of the request id returns the
    /// same turn.
    ///
    /// # Errors
    ///
    /// - `invalid_argument` if the folder or the agent cannot be used, or is not the session's own.
    /// - `not_found` if the folder has no latest session.
    /// - `conflict` if the name that a new session must have is taken.
    /// - `io` if the worktree could not be made. No session is left then.
    /// - Those of [`App::check_goal`] and [`Host::submit`](downbeat_host::Host::submit).
    pub async fn run(&self, mut request: RunRequest) -> Result<AcceptedTurn> {
        request.submission.content.check()?;
        let preferences = self.platform.preferences().await?;
        let name = match &request.target {
            RunTarget::Named(name) | RunTarget::NewNamed(name) => Some(session_name(name)?),
            RunTarget::New | RunTarget::Latest => None,
        };
        let id = &request.submission.request;
        let new_key = self.new_key(&request.workspace, name.as_ref(), id).await?;

        let mut after = self.host.head();
        let (destination, node) = match self.find_target(&request, &new_key).await? {
            Some(session) => {
                let turn = Prompt::turn_for(&session.key(), id);
                if self.host.read(move |store| store.find_prompt(&turn)).await?.is_some() {
                    after = Cursor::default();
                } else {
                    self.check_goal_of(&request, &session.agent).await?;
                    self.check_fits(&session, &request).await?;
                }
                (Destination::Existing(session.key()), session.node)
            }
            None => {
                let agent = request.agent.clone();
                let agent = agent.unwrap_or_else(|| Agent::named(preferences.default_agent));
                self.check_goal_of(&request, &agent).await?;
                let new = self.new_session(new_key, name, agent, &request).await?;
                match request.target {
                    RunTarget::NewNamed(_) => (Destination::OnlyNew(new), request.node),
                    _ => (Destination::New(new), request.node),
                }
            }
        };

        request.submission.rules.splice(..0, preferences.rules);
        let mut submit = Submit::new(destination, request.submission);
        if self.other_node(&node).is_none() {
            submit.caller = request.caller;
        }
        let turn = self.host.submit(submit).await?;
        if request.worktree.is_some() {
            self.host.require_worktree(&turn.session, Some(&turn)).await?;
        }
        Ok(AcceptedTurn { turn, after })
    }

    pub(crate) async fn check_goal_of(&self, request: &RunRequest, agent: &Agent) -> Result<()> {
        let Some(goal) = &request.submission.goal else { return Ok(()) };
        self.check_goal(goal, agent).await
    }

    /// The session that a request means, if it is there already. `new_key` is the one it would make.
    pub(crate) async fn find_target(
        &self,
        request: &RunRequest,
        new_key: &SessionKey,
    ) -> Result<Option<Session>> {
        let key = new_key.clone();
        match request.target.clone() {
            RunTarget::New | RunTarget::NewNamed(_) => {
                self.host.read(move |store| store.find_session(&key)).await
            }
            RunTarget::Named(name) => {
                match self.host.read(move |store| store.resolve(&key.workspace, &name)).await {
                    Err(error) if error.code == ErrorCode::NotFound => Ok(None),
                    found => found.map(Some),
                }
            }
            RunTarget::Latest => {
                let id = request.submission.request.clone();
                self.continued(&key.workspace, request.folder(), id).await.map(Some)
            }
        }
    }

    pub(crate) async fn new_session(
        &self,
        key: SessionKey,
        name: Option<SessionName>,
        agent: Agent,
        request: &RunRequest,
    ) -> Result<NewSession> {
        let mut new = NewSession::new(key, agent, "");
        new.name = name;
        if let Some(node) = self.other_node(&request.node) {
            if request.worktree.is_some() {
                return Err(only_on(node, "make a worktree"));
            }
            let Some(cwd) = request.folder().filter(|cwd| Path::new(cwd).is_absolute()) else {
                let message = format!("give the absolute path of a folder on {node} as `cwd`");
                return Err(invalid(message));
            };
            new.cwd = cwd.to_owned();
            new.node = Some(node.clone());
            new.sandbox = self.platform.preferences().await?.sandbox;
            return Ok(new);
        }

        new.cwd = self.folder_or_home(request.folder()).await?;
        self.check_agent(&new.agent, &new.cwd, &request.caller).await?;
        self.check_successor(request, &new.cwd).await?;
        // A schedule may have had an environment, which a restart has lost.
        new.uses_host_environment = request.caller.environment.is_none()
            && request.submission.origin != TurnOrigin::Schedule;
        new.sandbox = match request.submission.sandbox {
            Some(level) => level,
            None => self.default_sandbox(&new.cwd).await?,
        };
        if let Some(wanted) = &request.worktree {
            let workspaces = self.host.workspaces()?;
            let PlannedWorktree { plan, setup } = self
                .plan_worktree(&*workspaces, &new.key, new.name.as_ref(), &new.cwd, wanted)
                .await?;
            new.setup = setup;
            new.cwd = plan.cwd;
            new.worktree = Some(plan.worktree);
            new.make_worktree = true;
        }
        Ok(new)
    }

    /// Refuses a request for another agent, node or folder than those that `session` has for good.
    pub(crate) async fn check_fits(&self, session: &Session, request: &RunRequest) -> Result<()> {
        let name = &session.name;
        if request.agent.as_ref().is_some_and(|agent| agent != &session.agent) {
            let own = &session.agent.name;
            return Err(invalid(format!(
                "{name} runs the agent `{own}`; hand it off to change agents"
            )));
        }
        // The same path is another folder on another node.
        let by_folder = request.target == RunTarget::Latest;
        let meant = request.node.clone().or(self.host.node().filter(|_| by_folder));
        if meant.is_some() && meant != session.node {
            let own = session.node.as_ref().map_or("no node", |node| node.as_str());
            return Err(invalid(format!(
                "{name} is on {own}; name it alone, or start a new session"
            )));
        }

        let is_here = self.other_node(&session.node).is_none();
        let cwd = if is_here { self.folder_of(session).await? } else { session.cwd.clone() };
        let wants_other_folder = match (&request.cwd, &session.worktree) {
            (_, None) if request.worktree.is_some() => true,
            (Some(asked), None) if !is_here => Path::new(asked) != Path::new(&cwd),
            (Some(asked), None) => self.existing_folder(asked).await? != cwd,
            (None, None) | (_, Some(_)) => false,
        };
        if wants_other_folder {
            return Err(invalid(format!(
                "{name} works in {cwd}; start a new session to work elsewhere"
            )));
        }
        // With no environment from this caller, the host may hold a better one than ours.
        if is_here && session.runtime.is_none() && request.caller.environment.is_some() {
            self.check_agent(&session.agent, &cwd, &request.caller).await?;
        }
        if is_here { self.check_successor(request, &cwd).await } else { Ok(()) }
    }

    /// Refuses an agent that is to take over at a usage limit, if it could not be started in `cwd`.
    async fn check_successor(&self, request: &RunRequest, cwd: &str) -> Result<()> {
        let goal = request.submission.goal.as_ref();
        let Some(agent) = goal.and_then(|goal| goal.on_limit.agent()) else { return Ok(()) };
        self.check_agent(&agent, cwd, &request.caller).await.map_err(|error| {
            error.code.because(format!("--on-limit takes stop, wait or an agent: {error}"))
        })
    }
}
