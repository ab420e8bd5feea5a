//! Between the wire types and those of the use cases.

use std::time::Duration;

use downbeat_api::{Accepted, CallerFields, OpenRequest, TurnRequest};
use downbeat_app::{NewWorktree, OpenSession, RunRequest, RunTarget};
use downbeat_domain::{
    Agent, ClientRequestId, Cursor, ErrorCode, Hold, PromptContent, Result, Submission, TurnKey,
    WorkspaceId,
};
use downbeat_host::{Caller, Host};
use downbeat_ports::McpServer;

/// The prompt `body` for the session `name`, or for the one that the body chooses.
pub(crate) fn run_request(
    workspace: WorkspaceId,
    name: Option<String>,
    id: ClientRequestId,
    body: TurnRequest,
) -> Result<RunRequest> {
    if body.at.is_some() || body.after.is_some() {
        return invalid("only a single run takes `at` or `after`");
    }
    let mut content = PromptContent::new(body.prompt);
    content.attachments = body.attachments;
    let mut submission = Submission::new(id, content);
    submission.policy = body.approve;
    submission.sandbox = body.sandbox;
    submission.questions = body.questions;
    submission.mode = body.mode;
    submission.model = body.model;
    submission.options = body.options;
    submission.allow_restart = body.allow_restart;
    submission.goal = body.goal;
    submission.timeout = body.timeout_ms.map(Duration::from_millis);

    let mut request = RunRequest::new(submission);
    request.workspace = workspace;
    request.target = match (name, body.continue_latest) {
        (None, false) => body.name.map_or(RunTarget::New, RunTarget::NewNamed),
        _ if body.name.is_some() => return invalid("`name` is only for a new session"),
        (None, true) => RunTarget::Latest,
        (Some(name), false) => RunTarget::Named(name),
        (Some(_), true) => return invalid("name a session or continue the latest, not both"),
    };
    request.agent = agent(body.agent, body.agent_command)?;
    request.cwd = body.cwd;
    request.node = body.node;
    request.worktree = worktree(body.worktree, body.from)?;
    request.caller = caller(&body.caller);
    request.caller_cwd = body.caller.cwd;
    Ok(request)
}

/// Like [`run_request`], for a prompt that may wait for a time or for another session.
pub(crate) async fn held_run_request(
    host: &Host,
    workspace: WorkspaceId,
    name: Option<String>,
    id: ClientRequestId,
    mut body: TurnRequest,
) -> Result<RunRequest> {
    let mut hold = Hold::default();
    let zone = body.time_zone.take().unwrap_or_default();
    hold.at = body.at.take().map(|text| zone.read_time(&text, host.now())).transpose()?;
    if let Some(after) = body.after.take() {
        let workspace = workspace.clone();
        hold.after = Some(host.read(move |store| store.resolve(&workspace, &after)).await?.id);
    }
    let mut request = run_request(workspace, name, id, body)?;
    request.submission.hold = Some(hold);
    Ok(request)
}

pub(crate) fn open_session(
    workspace: WorkspaceId,
    id: ClientRequestId,
    body: OpenRequest,
) -> Result<OpenSession> {
    let mut request = OpenSession::new(id);
    request.workspace = workspace;
    request.agent = agent(body.agent, body.agent_command)?;
    request.policy = body.approve.unwrap_or_default();
    request.sandbox = body.sandbox;
    request.caller = caller(&body.caller);
    request.cwd = body.cwd.or(body.caller.cwd);
    Ok(request)
}

/// The agent that a request names, if it names one.
pub(crate) fn agent(name: Option<String>, command: Option<Vec<String>>) -> Result<Option<Agent>> {
    match (name, command) {
        (Some(_), Some(_)) => invalid("give an agent's name or its command, not both"),
        (None, Some(command)) if command.is_empty() => invalid("the agent's command is empty"),
        (name, command) => Ok(name.map(Agent::named).or(command.map(Agent::from_command))),
    }
}

/// The worktree that a request asks for, if it asks for one.
pub(crate) fn worktree(is_wanted: bool, from: Option<String>) -> Result<Option<NewWorktree>> {
    if from.is_some() && !is_wanted {
        return invalid("`from` says where a worktree starts, so it needs `worktree`");
    }
    let mut worktree = NewWorktree::default();
    worktree.from = from;
    Ok(is_wanted.then_some(worktree))
}

pub(crate) fn caller(fields: &CallerFields) -> Caller {
    let mut caller = Caller::default();
    caller.environment = fields.environment.as_ref().map(|variables| variables.iter().collect());
    for spec in &fields.mcp_servers {
        let mut server = McpServer::default();
        server.name = spec.name.clone();
        server.command = spec.command.clone();
        server.environment = spec.environment.iter().collect();
        server.url = spec.url.clone();
        server.headers = spec.headers.iter().collect();
        server.sse = spec.sse;
        caller.mcp_servers.push(server);
    }
    caller
}

/// Gives `turn` the timeout that its request asks for, if it asks for one.
pub(crate) async fn set_timeout(host: &Host, turn: &TurnKey, millis: Option<u64>) -> Result<()> {
    let Some(millis) = millis else { return Ok(()) };
    host.set_timeout(turn, Duration::from_millis(millis)).await
}

/// The reply that says that `turn` is on disk, and that its events come after `after`.
pub(crate) async fn accepted(host: &Host, turn: TurnKey, after: Cursor) -> Result<Accepted> {
    host.read(move |store| {
        let session_name = store.session(&turn.session)?.name;
        Ok(Accepted::new(store.turn_view(&turn)?, session_name, after))
    })
    .await
}

fn invalid<T>(message: &str) -> Result<T> {
    Err(ErrorCode::InvalidArgument.because(message))
}
