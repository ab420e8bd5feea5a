//! Turning a client's request into a host command, after checking what only this machine can.

use std::path::{Path, PathBuf};

use downbeat_domain::{
    Agent, ClientRequestId, Collaboration, CollaborationRequest, Cursor, ErrorCode, NewSession,
    Prompt, PromptContent, Result, Session, SessionKey, SessionName, Submission, TurnKey,
    WorkspaceId,
};
use downbeat_host::{Caller, Destination, Submit};
use downbeat_ports::{Environment, McpServer};

use crate::api::{Accepted, CallerFields, OpenRequest, TurnRequest};
use crate::elsewhere;
use crate::server::App;

impl App {
    /// Stores a prompt for the session `name`, which is made if it is new.
    pub(crate) async fn submit(
        &self,
        workspace: WorkspaceId,
        name: Option<String>,
        key: ClientRequestId,
        mut request: TurnRequest,
    ) -> Result<Accepted> {
        let mut content = PromptContent::new(std::mem::take(&mut request.prompt));
        content.attachments = std::mem::take(&mut request.attachments);
        content.check()?;
        let preferences = self.platform.preferences().await?;
        let agent = chosen_agent(request.agent.clone(), request.agent_command.clone())?;
        let mut caller = caller_from(&request.caller);
        let name = name.map(|name| session_name(&name)).transpose()?;
        let fresh_key = SessionKey::made_by(&workspace, name.as_ref(), &key);

        let mut after = self.host.head();
        let destination = match self.existing(&fresh_key, name.clone(), &key, &request).await? {
            Some(session) => {
                let turn = Prompt::turn_for(&session.key(), &key);
                if self.host.read(move |store| store.rows().prompt(&turn)).await?.is_some() {
                    after = Cursor::default();
                } else {
                    self.check_existing(&session, agent.as_ref(), &request, &caller).await?;
                }
                if self.other_node(&session.node).is_some() {
                    caller = Caller::default();
                }
                Destination::Existing(session.key())
            }
            None if let Some(node) = self.other_node(&request.node) => {
                let agent = agent.unwrap_or_else(|| Agent::named(preferences.default_agent));
                let mut new = elsewhere::new_session(node, fresh_key.clone(), agent, &request)?;
                (new.name, caller) = (name, Caller::default());
                Destination::New(new)
            }
            None => {
                let agent = agent.unwrap_or_else(|| Agent::named(preferences.default_agent));
                let cwd = folder_for(&request.cwd, &request.caller).await?;
                self.check_agent(&agent, &cwd, &caller).await?;
                let mut new = NewSession::new(fresh_key.clone(), agent, cwd);
                new.name = name;
                if request.worktree {
                    let (worktree, cwd) =
                        self.worktrees.add(&new.key, new.name.as_ref(), &new.cwd).await?;
                    (new.worktree, new.cwd) = (Some(worktree), cwd);
                }
                Destination::New(new)
            }
        };

        let mut submission = Submission::new(key, content);
        submission.policy = request.approve;
        submission.rules = preferences.rules;
        (submission.mode, submission.model) = (request.mode, request.model);
        submission.allow_restart = request.allow_restart;
        let mut submit = Submit::new(destination, submission);
        submit.caller = caller;
        let turn = self.host.submit(submit).await;
        if request.worktree {
            self.drop_unused_worktree(&fresh_key).await;
        }
        self.accepted(turn?, after).await
    }

    /// Makes a session and starts its agent. If that fails, no session is left.
    pub(crate) async fn open(
        &self,
        workspace: WorkspaceId,
        key: ClientRequestId,
        request: OpenRequest,
    ) -> Result<SessionKey> {
        let default_agent = self.platform.preferences().await?.default_agent;
        let agent = chosen_agent(request.agent, request.agent_command)?;
        let agent = agent.unwrap_or_else(|| Agent::named(default_agent));
        let cwd = folder_for(&request.cwd, &request.caller).await?;
        let caller = caller_from(&request.caller);
        self.check_agent(&agent, &cwd, &caller).await?;
        let session = SessionKey::made_by(&workspace, None, &key);
        let (new, policy) = (NewSession::new(session.clone(), agent, cwd), request.approve);
        self.host.open_session(new, policy.unwrap_or_default(), &caller).await.map(|()| session)
    }

    /// Stores a collaboration from `source`. Returns it with a cursor from before its events.
    pub(crate) async fn collaborate(
        &self,
        source: &Session,
        mut request: CollaborationRequest,
        in_worktree: bool,
        caller: &Caller,
    ) -> Result<(Collaboration, Cursor)> {
        let (target, head) = (request.target(), self.host.head());
        let key = target.clone();
        if self.host.read(move |store| store.rows().collaboration(&key)).await?.is_some() {
            return Ok((self.host.collaborate(request, caller).await?, Cursor::default()));
        }
        request.rules = self.platform.preferences().await?.rules;
        request.name.as_ref().map(|name| session_name(name.as_str())).transpose()?;
        match self.node_with_files(source).await? {
            Some(node) if in_worktree => {
                return Err(elsewhere::only_there(&node, "make a worktree"));
            }
            Some(_) => {
                return Ok((self.host.collaborate(request, &Caller::default()).await?, head));
            }
            None => {}
        }
        let cwd = existing_folder(&source.cwd).await?;
        let mut caller = caller.clone();
        if caller.environment.is_none() {
            caller.environment = self.host.environment_of(source).await?;
        }
        self.check_agent(request.agent.as_ref().unwrap_or(&source.agent), &cwd, &caller).await?;
        if in_worktree {
            let (worktree, cwd) = self.worktrees.add(&target, request.name.as_ref(), &cwd).await?;
            (request.worktree, request.cwd) = (Some(worktree), Some(cwd));
        }
        let collaboration = self.host.collaborate(request, &caller).await;
        if in_worktree {
            self.drop_unused_worktree(&target).await;
        }
        Ok((collaboration?, head))
    }

    pub(crate) async fn accepted(&self, turn: TurnKey, after: Cursor) -> Result<Accepted> {
        self.host
            .read(move |store| {
                let session_name = store.session(&turn.session)?.name;
                Ok(Accepted::new(store.turn_view(&turn)?, session_name, after))
            })
            .await
    }

    /// The session that a request means, if it is there already.
    async fn existing(
        &self,
        fresh_key: &SessionKey,
        name: Option<SessionName>,
        id: &ClientRequestId,
        request: &TurnRequest,
    ) -> Result<Option<Session>> {
        let key = fresh_key.clone();
        match (name, request.continue_latest) {
            (Some(_), true) => Err(invalid("name a session or continue the latest, not both")),
            (Some(name), false) => {
                match self
                    .host
                    .read(move |store| store.resolve(&key.workspace, name.as_str()))
                    .await
                {
                    Err(error) if error.code == ErrorCode::NotFound => Ok(None),
                    found => found.map(Some),
                }
            }
            (None, true) => {
                let (cwd, id) = (folder_for(&request.cwd, &request.caller).await?, id.clone());
                self.host
                    .read(move |store| store.continued(&key.workspace, &cwd, &id))
                    .await
                    .map(Some)
            }
            (None, false) => self.host.read(move |store| store.rows().session(&key)).await,
        }
    }

    /// A session keeps its agent and its folder, so a request for others must not pass unnoticed.
    async fn check_existing(
        &self,
        session: &Session,
        agent: Option<&Agent>,
        request: &TurnRequest,
        caller: &Caller,
    ) -> Result<()> {
        let name = &session.name;
        if agent.is_some_and(|agent| agent != &session.agent) {
            let own = &session.agent.name;
            return Err(invalid(format!(
                "{name} runs the agent `{own}`; hand it off to change agents"
            )));
        }
        // The same path is another folder on another node.
        let meant = request.node.clone().or(self.host.node().filter(|_| request.continue_latest));
        if meant.is_some() && meant != session.node {
            let own = session.node.as_ref().map_or("no node", |node| node.as_str());
            return Err(invalid(format!(
                "{name} is on {own}; name it alone, or start a new session"
            )));
        }
        let is_here = self.other_node(&session.node).is_none();
        let cwd = if is_here { existing_folder(&session.cwd).await? } else { session.cwd.clone() };
        let is_elsewhere = match (&request.cwd, &session.worktree) {
            (_, None) if request.worktree => true,
            (Some(asked), None) if !is_here => Path::new(asked) != Path::new(&cwd),
            (Some(asked), None) => existing_folder(asked).await? != cwd,
            (None, None) | (_, Some(_)) => false,
        };
        if is_elsewhere {
            return Err(invalid(format!(
                "{name} works in {cwd}; start a new session to work elsewhere"
            )));
        }
        // With no environment from this caller, the host may hold a better one than ours.
        if is_here && session.runtime.is_none() && caller.environment.is_some() {
            self.check_agent(&session.agent, &cwd, caller).await?;
        }
        Ok(())
    }

    async fn check_agent(&self, agent: &Agent, cwd: &str, caller: &Caller) -> Result<()> {
        let environment = caller.environment.clone().unwrap_or_else(Environment::of_this_process);
        self.platform.check_agent(agent, Path::new(cwd), &environment).await
    }

    /// A request that was refused leaves no worktree behind.
    async fn drop_unused_worktree(&self, session: &SessionKey) {
        let key = session.clone();
        let outcome = match self.host.read(move |store| store.rows().session(&key)).await {
            Ok(None) => self.worktrees.undo(session).await,
            found => found.map(drop),
        };
        if let Err(error) = outcome {
            tracing::warn!(session = %session.id, %error, "an unused worktree may be left");
        }
    }
}

/// The agent that a request names, if it names one.
pub(crate) fn chosen_agent(
    name: Option<String>,
    command: Option<Vec<String>>,
) -> Result<Option<Agent>> {
    match (name, command) {
        (Some(_), Some(_)) => Err(invalid("give an agent's name or its command, not both")),
        (None, Some(command)) if command.is_empty() => Err(invalid("the agent's command is empty")),
        (name, command) => Ok(name.map(Agent::named).or(command.map(Agent::from_command))),
    }
}

pub(crate) fn caller_from(fields: &CallerFields) -> Caller {
    let mut caller = Caller::default();
    caller.environment = fields.environment.as_ref().map(|variables| variables.iter().collect());
    for spec in &fields.mcp_servers {
        let mut server = McpServer::default();
        (server.name, server.command) = (spec.name.clone(), spec.command.clone());
        server.environment = spec.environment.iter().collect();
        caller.mcp_servers.push(server);
    }
    caller
}

/// A name must be able to stand in a path of the API.
fn session_name(text: &str) -> Result<SessionName> {
    if matches!(text.trim(), "" | "." | "..") {
        return Err(invalid(format!("{text:?} cannot be a session's name")));
    }
    text.parse()
}

async fn folder_for(cwd: &Option<String>, caller: &CallerFields) -> Result<String> {
    let home = || std::env::home_dir().and_then(|home| home.to_str().map(str::to_owned));
    let folder = cwd.clone().or_else(|| caller.cwd.clone()).or_else(home);
    existing_folder(&folder.ok_or_else(|| invalid("give the folder to work in as `cwd`"))?).await
}

/// The real path of `folder`.
async fn existing_folder(folder: &str) -> Result<String> {
    let unusable = |why: &dyn std::fmt::Display| {
        invalid(format!("cannot work in the folder {folder:?}: {why}"))
    };
    if !Path::new(folder).is_absolute() {
        return Err(unusable(&"its path must be absolute"));
    }
    // The trailing dot makes a file fail as well.
    let real: PathBuf =
        tokio::fs::canonicalize(format!("{folder}/.")).await.map_err(|e| unusable(&e))?;
    real.into_os_string().into_string().map_err(|_| unusable(&"its real path is not valid Unicode"))
}

fn invalid(message: impl Into<String>) -> downbeat_domain::Error {
    ErrorCode::InvalidArgument.because(message)
}
