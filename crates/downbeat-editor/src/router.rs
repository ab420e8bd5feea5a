//! Routes the editor's messages. Those about one session go to that session's task.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol_schema::ProtocolVersion;
use downbeat_api::{Client, OpenRequest, new_request_id};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::acp::{self, RequestId};
use crate::rpc::{self, Connection, Incoming, Result};
use crate::session::{Command, OpenSession, Opening};
use crate::updates::Updates;
use crate::{forms, list, lock, mcp, prompt};

const WAITING_COMMANDS: usize = 16;

pub struct Router {
    client: Client,
    defaults: OpenRequest,
    connection: Connection,
    /// Whether the editor draws a terminal from the output that it is sent.
    draws_terminals: bool,
    shows_forms: bool,
    /// By the id that the editor uses, which may be a session's name.
    sessions: Arc<Mutex<HashMap<acp::SessionId, mpsc::Sender<Command>>>>,
    tasks: JoinSet<()>,
}

/// What `session/new`, `session/load` and `session/resume` need of their parameters.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OpenParams {
    cwd: Option<String>,
    session_id: Option<String>,
    /// Read one by one, so that a server which cannot be used costs only itself.
    mcp_servers: Option<Vec<Value>>,
}

impl Router {
    pub fn new(client: Client, defaults: OpenRequest, connection: Connection) -> Self {
        Self {
            client,
            defaults,
            connection,
            draws_terminals: false,
            shows_forms: false,
            sessions: Arc::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Handles one line from the editor.
    pub async fn handle(&mut self, line: &str) {
        while self.tasks.try_join_next().is_some() {}
        let Ok(message) = serde_json::from_str::<Incoming>(line) else {
            return self.connection.fail(RequestId::Null, acp::Error::parse_error()).await;
        };
        match (message.id.clone(), message.method.as_deref()) {
            (Some(id), Some(method)) => {
                if let Err(error) = self.request(id.clone(), method, &message).await {
                    self.connection.fail(id, error).await;
                }
            }
            (None, Some("session/cancel")) => {
                if let Err(error) = self.cancel(&message).await {
                    tracing::debug!(%error, "there is nothing to cancel");
                }
            }
            (None, Some(_)) => {}
            (Some(id), None) => self.connection.deliver(&id, message.result),
            (None, None) => {
                self.connection.fail(RequestId::Null, acp::Error::invalid_request()).await;
            }
        }
    }

    /// Replies to a request, or passes it to the task that will. An error is still to be sent.
    async fn request(&mut self, id: RequestId, method: &str, message: &Incoming) -> Result<()> {
        match method {
            "initialize" => {
                let params: Value = message.params()?;
                self.shows_forms = forms::are_shown(&params);
                self.draws_terminals =
                    params["clientCapabilities"]["_meta"]["terminal_output"] == true;
                self.connection.respond(id, Ok(about())).await;
            }
            "authenticate" => {
                self.connection.respond(id, Ok(acp::AuthenticateResponse::new())).await;
            }
            "session/list" => {
                let page = list::page(&self.client, message.params()?).await;
                self.connection.respond(id, page).await;
            }
            "session/new" => self.open(id, Opening::New, message.params()?)?,
            "session/load" => self.open(id, Opening::Load, message.params()?)?,
            "session/resume" => self.open(id, Opening::Resume, message.params()?)?,
            "session/prompt" => {
                let request: acp::PromptRequest = message.params()?;
                let content = prompt::content(request.prompt)?;
                self.send(&request.session_id, Command::Prompt(id, content)).await?;
            }
            "session/set_mode" => {
                let request: acp::SetSessionModeRequest = message.params()?;
                let mode = request.mode_id.to_string();
                self.send(&request.session_id, Command::SetMode(id, mode)).await?;
            }
            "session/set_config_option" => {
                let request: acp::SetSessionConfigOptionRequest = message.params()?;
                let value = request.value.as_value_id();
                let value = value.ok_or_else(|| rpc::invalid("`value` must be a string"))?;
                let command = Command::SetOption {
                    id,
                    option: request.config_id.to_string(),
                    value: value.to_string(),
                };
                self.send(&request.session_id, command).await?;
            }
            _ => return Err(acp::Error::method_not_found()),
        }
        Ok(())
    }

    async fn cancel(&self, message: &Incoming) -> Result<()> {
        let notification: acp::CancelNotification = message.params()?;
        self.send(&notification.session_id, Command::Cancel).await
    }

    /// Starts the session's task, which replies. An agent can take minutes to start.
    fn open(&mut self, id: RequestId, opening: Opening, params: OpenParams) -> Result<()> {
        let mut request = self.defaults.clone();
        let updates = Updates::new(self.draws_terminals);
        let mut notes = Vec::new();
        for server in params.mcp_servers.into_iter().flatten() {
            match mcp::server(server) {
                Ok(server) => request.caller.mcp_servers.push(server),
                Err(note) => notes.push(note),
            }
        }
        let required = |value: Option<String>, name: &str| {
            value.ok_or_else(|| rpc::invalid(format!("`{name}` must be a string")))
        };
        let existing = match opening {
            Opening::New => {
                request.cwd = Some(required(params.cwd, "cwd")?);
                None
            }
            Opening::Load | Opening::Resume => Some(required(params.session_id, "sessionId")?),
        };
        let client = self.client.clone();
        let connection = self.connection.clone();
        let sessions = self.sessions.clone();
        let shows_forms = self.shows_forms;
        self.tasks.spawn(async move {
            let found = match &existing {
                Some(session) => client.summary(session).await,
                None => client.open(&new_request_id(), &request).await,
            };
            let view = match found {
                Ok(view) => view,
                Err(error) => return connection.fail(id, rpc::from_daemon(error)).await,
            };
            let known_as = acp::SessionId::new(existing.unwrap_or_else(|| view.id.to_string()));
            let (commands, inbox) = mpsc::channel(WAITING_COMMANDS);
            // An earlier task of this session ends when its sender is dropped here.
            lock(&sessions).insert(known_as.clone(), commands);
            OpenSession::new(client, connection, known_as, view, request.caller, updates)
                .showing_forms(shows_forms)
                .run(id, opening, notes, inbox)
                .await;
        });
        Ok(())
    }

    async fn send(&self, session: &acp::SessionId, command: Command) -> Result<()> {
        let unknown = || rpc::not_found(format!("the session {session} is not loaded"));
        let task = lock(&self.sessions).get(session).cloned().ok_or_else(unknown)?;
        task.send(command).await.map_err(|_| unknown())
    }
}

fn about() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .mcp_capabilities(acp::McpCapabilities::new().http(true).sse(true))
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(
            acp::Implementation::new("downbeat", env!("CARGO_PKG_VERSION")).title("Downbeat"),
        )
        .agent_capabilities(capabilities)
}
