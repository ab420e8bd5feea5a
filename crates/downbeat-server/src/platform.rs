//! What the server needs from the program that runs it.

use std::path::Path;

use async_trait::async_trait;
use downbeat_domain::{Agent, Result, Rule};
use downbeat_ports::Environment;
use serde::Deserialize;

use crate::api::AgentListing;

/// The settings, the installed agents and the upkeep of the store.
///
/// A method that is added later comes with a default.
#[async_trait]
pub trait Platform: Send + Sync {
    /// The user's settings as they are now. While this fails, no prompt is taken.
    async fn preferences(&self) -> Result<Preferences>;

    /// Refuses an agent that is unknown, or that could not be started in `cwd` with `environment`.
    async fn check_agent(&self, agent: &Agent, cwd: &Path, environment: &Environment)
    -> Result<()>;

    /// The agents that a session can use.
    async fn agents(&self, environment: &Environment) -> Result<Vec<AgentListing>>;

    /// Writes a consistent copy of the store to the new file `path`.
    async fn backup(&self, path: &Path) -> Result<()>;

    /// Gives back the space of deleted sessions.
    async fn reclaim(&self) -> Result<()>;
}

/// The settings that the server applies.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Preferences {
    /// The agent of a new session that names none.
    pub default_agent: String,
    /// The permission rules for each new prompt.
    pub rules: Vec<Rule>,
    /// The host names that a tunnel or a proxy may use.
    pub allowed_hosts: Vec<String>,
    /// Who is told when a person is needed.
    pub notify: Notify,
}

/// Where notifications go.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Notify {
    /// A program and its arguments, which gets each one as JSON on stdin.
    pub command: Vec<String>,
    /// A URL that each one is posted to.
    pub webhook: Option<String>,
    /// Which ones are sent.
    pub on: Vec<NotifyOn>,
}

/// What a notification can be about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NotifyOn {
    /// A question waits for a person.
    NeedsAnswer,
    /// The turn of a root session has settled.
    TurnEnded,
}
