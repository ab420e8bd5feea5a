//! The port through which the application asks the program that runs it for settings and upkeep.

use std::path::Path;

use async_trait::async_trait;
use downbeat_domain::{Agent, Result, Rule, SandboxLevel};
use serde::{Deserialize, Serialize};

use crate::Environment;

/// The settings, the installed agents and the upkeep of the store.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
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

    /// The settings of the repository that `folder` is in. By default there are none.
    async fn project(&self, _folder: &Path) -> Result<Project> {
        Ok(Project::default())
    }

    /// The sandbox that the project of `folder` wants for new sessions. By default it wants none.
    async fn project_sandbox(&self, _folder: &Path) -> Result<SandboxLevel> {
        Ok(SandboxLevel::Off)
    }

    /// Whether `agent` is known never to report what its work costs. By default none is.
    async fn reports_no_cost(&self, _agent: &Agent) -> Result<bool> {
        Ok(false)
    }
}

/// The settings of one repository.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Project {
    /// The command that makes a new checkout ready to work in.
    pub setup: Option<String>,
    /// The command that work must pass to be landed.
    pub check: Option<String>,
    /// Whether the user lets these commands run.
    pub is_trusted: bool,
}

/// An agent that a session can use.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AgentListing {
    /// Its name.
    pub name: String,
    /// Whether its program was found.
    pub installed: bool,
    /// Whether a new session gets it when none is named.
    pub default: bool,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How to install it.
    pub install: Option<String>,
    /// How to log in to it.
    pub login: Option<String>,
}

/// The user's settings that the application applies.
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
    /// The sandbox of a new session that names none.
    pub sandbox: SandboxLevel,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NotifyOn {
    /// A question waits for a person.
    NeedsAnswer,
    /// The turn of a root session has settled. A goal's end or pause stands for its rounds.
    TurnEnded,
    /// A goal has passed, been given up or been canceled.
    GoalEnded,
    /// A goal or a budget has paused.
    GoalPaused,
}
