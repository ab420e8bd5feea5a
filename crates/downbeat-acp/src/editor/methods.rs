//! The editor's requests. Those about one session go to that session's thread.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use downbeat_domain::{ErrorCode, Result, SessionId, SessionView};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::link::Link;
use super::thread::{Arrival, Command, Thread};
use super::{Sessions, params};
use crate::lock;
use crate::rpc::{self, Incoming};

const PARSE_ERROR: i64 = -32700;
const WAITING_COMMANDS: usize = 16;
const SESSIONS_PER_PAGE: usize = 200;

pub struct Agent {
    pub sessions: Arc<dyn Sessions>,
    pub link: Link,
    /// By the id that the editor uses, which may be a session's name.
    pub threads: Arc<Mutex<HashMap<SessionId, mpsc::Sender<Command>>>>,
    pub tasks: JoinSet<()>,
}

impl Agent {
    pub async fn take(&mut self, message: Option<Incoming>) {
        while self.tasks.try_join_next().is_some() {}
        match message {
            Some(Incoming::Request { id, method, params }) => {
                match self.request(&id, &method, params).await {
                    Some(Ok(None)) => {}
                    Some(Ok(Some(result))) => self.link.respond(&id, Ok(result)).await,
                    Some(Err(error)) => self.link.respond(&id, Err(error)).await,
                    None => self.link.fail(&id, rpc::METHOD_NOT_FOUND, "Method not found").await,
                }
            }
            Some(Incoming::Notification { method, params }) if method == "session/cancel" => {
                if let Err(error) = self.command(&params, Command::Cancel).await {
                    tracing::debug!(%error, "there is nothing to cancel");
                }
            }
            Some(Incoming::Notification { .. }) => {}
            Some(Incoming::Response { id, result }) => {
                self.link.deliver(&id, result.unwrap_or_default());
            }
            None => self.link.fail(&Value::Null, PARSE_ERROR, "Parse error").await,
        }
    }

    /// `None` for an unknown method. The result is `None` where a thread will send it.
    async fn request(
        &mut self,
        id: &Value,
        method: &str,
        params: Value,
    ) -> Option<Result<Option<Value>>> {
        let (id, params) = (id.clone(), &params);
        Some(match method {
            "initialize" => Ok(Some(about())),
            "authenticate" => Ok(Some(json!({}))),
            "session/list" => self.list(params).await.map(Some),
            "session/new" => self.join(id, Arrival::New, params),
            "session/load" => self.join(id, Arrival::Load, params),
            "session/resume" => self.join(id, Arrival::Resume, params),
            "session/prompt" => match params::content(&params["prompt"]) {
                Ok(content) => self.command(params, Command::Prompt(id, content)).await,
                Err(error) => Err(error),
            },
            "session/set_mode" => match params::text(params, "modeId") {
                Ok(mode) => self.command(params, Command::SetMode(id, mode.into())).await,
                Err(error) => Err(error),
            },
            _ => return None,
        })
    }

    /// Starts the session's thread. An agent can take minutes to start, so that is waited for there.
    fn join(&mut self, id: Value, arrival: Arrival, params: &Value) -> Result<Option<Value>> {
        let servers = params::mcp_servers(params)?;
        let field = if arrival == Arrival::New { "cwd" } else { "sessionId" };
        let wanted = params::text(params, field)?.to_owned();
        let (sessions, link) = (self.sessions.clone(), self.link.clone());
        let threads = self.threads.clone();
        self.tasks.spawn(async move {
            let found = async {
                if arrival == Arrival::New {
                    sessions.open(wanted, &servers).await.map(|made| (made.id.clone(), made))
                } else {
                    Ok((wanted.parse()?, sessions.find(&wanted).await?))
                }
            };
            let (known_as, session) = match found.await {
                Ok(found) => found,
                Err(error) => return link.respond(&id, Err(error)).await,
            };
            let (commands, inbox) = mpsc::channel(WAITING_COMMANDS);
            // An earlier thread of this session ends when its sender is dropped here.
            lock(&threads).insert(known_as.clone(), commands);
            Thread::new(sessions, link, known_as, session, servers).run(id, arrival, inbox).await;
        });
        Ok(None)
    }

    async fn command(&self, params: &Value, command: Command) -> Result<Option<Value>> {
        let name = params::text(params, "sessionId")?;
        let unknown = || ErrorCode::NotFound.because(format!("the session {name} is not loaded"));
        let thread =
            lock(&self.threads).get(&name.parse::<SessionId>()?).cloned().ok_or_else(unknown)?;
        thread.send(command).await.map(|()| None).map_err(|_| unknown())
    }

    async fn list(&self, params: &Value) -> Result<Value> {
        let folder = params["cwd"].as_str().map(|cwd| {
            let cwd = Path::new(cwd).to_owned();
            crate::off_thread(move || cwd.canonicalize().unwrap_or(cwd))
        });
        let folder = match folder {
            Some(folder) => Some(folder.await),
            None => None,
        };
        let mut sessions = self.sessions.list().await?;
        sessions.retain(|session| folder.as_ref().is_none_or(|folder| works_in(session, folder)));
        let start = params["cursor"].as_str().and_then(|last| {
            sessions.iter().position(|session| session.id.as_str() == last).map(|at| at + 1)
        });
        let rest = sessions.get(start.unwrap_or(0)..).unwrap_or_default();
        let (page, later) = rest.split_at(rest.len().min(SESSIONS_PER_PAGE));
        let entry = |session: &SessionView| {
            json!({
                "sessionId": session.id,
                "cwd": session.cwd,
                "title": format!("{} ({})", session.name, session.agent),
                "updatedAt": session.updated_at,
            })
        };
        let next = page.last().filter(|_| !later.is_empty()).map(|last| &last.id);
        Ok(json!({ "sessions": page.iter().map(entry).collect::<Vec<_>>(), "nextCursor": next }))
    }
}

fn works_in(session: &SessionView, folder: &Path) -> bool {
    let repository = session.worktree.as_ref().map(|worktree| &worktree.repository);
    [&session.cwd].into_iter().chain(repository).any(|place| Path::new(place) == folder)
}

fn about() -> Value {
    json!({
        "protocolVersion": rpc::ACP_VERSION,
        "agentInfo": { "name": "downbeat", "title": "Downbeat", "version": env!("CARGO_PKG_VERSION") },
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "sessionCapabilities": { "list": {}, "resume": {} },
        },
        "authMethods": [],
    })
}
