//! What every command is given.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use downbeat_api::{CallerFields, Client, Endpoint};
use downbeat_domain::{SessionName, TurnView, WorkspaceId};
use serde::Serialize;

use crate::daemon::Daemon;
use crate::exit::{Exit, Refusal};
use crate::home::Home;
use crate::terminal::{self, Stream, paint};
use crate::{display, text};

const TOKEN_VARIABLE: &str = "DOWNBEAT_TOKEN";

pub struct Context {
    pub home: Home,
    pub store: Option<String>,
    /// The daemon of another machine, in place of this home's.
    pub url: Option<String>,
    pub token_file: Option<PathBuf>,
    pub workspace: WorkspaceId,
    pub json: bool,
    /// Whether stdout is kept for the one object of `--result`.
    pub result: bool,
}

impl Context {
    pub fn daemon(&self) -> Daemon {
        Daemon::new(self.home.clone(), self.store.clone())
    }

    /// Starts the daemon if none is running.
    pub async fn client(&self) -> Result<Client> {
        let workspace = self.workspace.clone();
        let Some(url) = &self.url else {
            let daemon = self.daemon();
            let endpoint = daemon.endpoint()?.clone();
            return Ok(Client::launch(endpoint, workspace, Arc::new(daemon)).await?);
        };
        // A mistake in the address is named before a missing token.
        let token = self.token();
        let endpoint = Endpoint::tcp(url, token.as_deref().unwrap_or_default())?;
        token?;
        Ok(Client::connect(endpoint, workspace).await?)
    }

    /// The token for `--url`: the content of `--token-file`, or else the variable's.
    fn token(&self) -> Result<String, Refusal> {
        match &self.token_file {
            Some(file) => std::fs::read_to_string(text::expand_home(file)).map_err(|error| {
                Refusal::invalid(format!("cannot read {}: {error}", file.display()))
            }),
            None => std::env::var(TOKEN_VARIABLE).map_err(|_| {
                Refusal::invalid(format!(
                    "--url needs the content of `token` in that daemon's home; \
                     set {TOKEN_VARIABLE}, or give --token-file"
                ))
            }),
        }
    }

    /// This process's environment, for the agent to start with. It is not sent to another machine.
    pub fn caller(&self) -> CallerFields {
        if self.url.is_some() { CallerFields::default() } else { super::turn::caller() }
    }

    /// What to type to apply `command` to `session`.
    pub fn command(&self, command: &str, session: &SessionName) -> String {
        self.line(&format!("{command} {}", display::quoted(session.as_str())))
    }

    /// What to type to run `command` on the same workspace and daemon.
    pub fn line(&self, command: &str) -> String {
        let mut line = format!("downbeat {command}");
        if self.workspace != WorkspaceId::default() {
            line += &format!(" --workspace {}", display::quoted(self.workspace.as_str()));
        }
        if let Some(url) = &self.url {
            line += &format!(" --url {}", display::quoted(url));
        }
        line
    }

    /// Prints `value` as JSON, or as `painted` shows it.
    pub(super) fn print<T: Display>(
        &self,
        value: &impl Serialize,
        painted: impl FnOnce() -> T,
    ) -> Result<Exit> {
        if self.json { terminal::print_json(value) } else { terminal::print(painted()) }?;
        Ok(Exit::Done)
    }

    /// Prints a list. If it is empty, stdout stays empty too, and stderr says `none`.
    pub(super) fn print_list<T: Display>(
        &self,
        list: &[impl Serialize],
        none: &str,
        painted: impl FnOnce() -> T,
    ) -> Result<Exit> {
        if list.is_empty() && !self.json {
            terminal::print_stderr(paint::dim(none));
            return Ok(Exit::Done);
        }
        self.print(&list, painted)
    }

    /// Prints the turn object, or for a person its answer and its status.
    pub(super) fn print_turn(&self, turn: Option<&TurnView>) -> Result<()> {
        if self.json || !Stream::Out.is_terminal() {
            return terminal::print_json(&turn);
        }
        let Some(turn) = turn else { return Ok(()) };
        if !turn.text.trim().is_empty() {
            terminal::print(display::indented("", &turn.text))?;
        }
        terminal::print(format!(
            "{} {}",
            paint::dim(format!("turn {}", turn.id)),
            display::turn_status(turn)
        ))
    }
}
