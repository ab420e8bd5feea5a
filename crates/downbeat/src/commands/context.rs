//! What every command is given.

use std::fmt::Display;

use anyhow::Result;
use downbeat_domain::{SessionName, TurnView, WorkspaceId};
use serde::Serialize;

use crate::client::Client;
use crate::daemon::Daemon;
use crate::display;
use crate::exit::Exit;
use crate::home::Home;
use crate::terminal::{self, Stream, paint};

pub struct Context {
    pub home: Home,
    pub store: Option<String>,
    pub workspace: WorkspaceId,
    pub json: bool,
}

impl Context {
    pub(super) fn new(store: Option<String>, workspace: WorkspaceId, json: bool) -> Result<Self> {
        Ok(Self { home: Home::locate()?, store, workspace, json })
    }

    pub fn daemon(&self) -> Daemon {
        Daemon::new(self.home.clone(), self.store.clone())
    }

    /// Starts the daemon if none is running.
    pub async fn client(&self) -> Result<Client> {
        Client::connect(self.daemon(), self.workspace.clone()).await
    }

    /// What to type to apply `command` to `session`.
    pub fn command(&self, command: &str, session: &SessionName) -> String {
        let mut line = format!("downbeat {command} {}", display::quoted(session.as_str()));
        if self.workspace != WorkspaceId::default() {
            line += &format!(" --workspace {}", display::quoted(self.workspace.as_str()));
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
            terminal::tell(paint::dim(none));
            return Ok(Exit::Done);
        }
        self.print(&list, painted)
    }

    /// Prints the turn object, or for a person its answer and how it stands.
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
            display::standing(turn)
        ))
    }
}
