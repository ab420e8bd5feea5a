//! The port through which the host runs a user's checks and set-up commands.

use std::time::Duration;

use async_trait::async_trait;
use downbeat_domain::{ErrorCode, Result, SandboxSpec};

use crate::Environment;

/// Runs shell commands.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Commands: Send + Sync {
    /// Runs a command to its end, with nothing on its stdin.
    ///
    /// What it has started is killed when it ends, when the future is dropped and when the host dies.
    ///
    /// # Errors
    /// `io` if it cannot be started. A command that fails is no error.
    async fn run(&self, call: &CommandCall) -> Result<CommandOutcome>;

    /// Like [`Commands::run`], inside `sandbox`.
    ///
    /// # Errors
    /// `subject_state` if the sandbox cannot be enforced, as by default. Nothing has run then.
    async fn run_confined(
        &self,
        _call: &CommandCall,
        _sandbox: &SandboxSpec,
    ) -> Result<CommandOutcome> {
        Err(ErrorCode::SubjectState.because("this host cannot run a command in a sandbox"))
    }
}

/// A command, and where it runs.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CommandCall {
    /// The command, for `sh`.
    pub command: String,
    /// Its folder.
    pub cwd: String,
    /// Its environment.
    pub environment: Environment,
    /// When it is killed.
    pub timeout: Duration,
}

impl CommandCall {
    /// `command` in `cwd`.
    pub fn new(command: String, cwd: String, environment: Environment, timeout: Duration) -> Self {
        Self { command, cwd, environment, timeout }
    }
}

/// How a command ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutcome {
    /// Unless it succeeded, how it failed: such as "exit status: 1".
    pub failure: Option<String>,
    /// The end of what it wrote to stdout and stderr.
    pub output: String,
    /// The start of what it wrote, if that is not in `output`. The middle may be in neither.
    pub beginning: String,
}
