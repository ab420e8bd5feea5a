//! What is recorded when a turn or an operation goes wrong.

use serde::{Deserialize, Serialize};

use crate::UsageLimit;

/// The error that a turn or an operation ended with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What to match on.
    pub code: FailureCode,
    /// The cause and what to do next, for a person.
    pub message: String,
    /// Set if the cause is a provider's usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_limit: Option<UsageLimit>,
}

/// The kinds of [`Failure`].
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FailureCode {
    /// Nobody can tell whether the work ran, or whether it has stopped.
    ExecutionStatusUnknown,
    /// The agent cannot restore the session's earlier conversation.
    ContextLost,
    /// The agent's program is not installed, or its name is not known.
    AgentNotFound,
    /// The agent did not get through its handshake.
    AgentStartFailed,
    /// The agent needs a person to log in.
    AuthRequired,
    /// The agent's process ended during the turn.
    AgentExited,
    /// The agent's process was gone when the host came back.
    AgentLost,
    /// The agent reported an error.
    AgentError,
    /// The agent stopped early, for the stop reason recorded beside the outcome.
    AgentStopped,
    /// The agent ended its turn without any output.
    EmptyResponse,
    /// The agent wrote a line longer than the limit.
    LineTooLong,
    /// The agent has no such mode, model or option.
    InvalidSetting,
    /// The runtime refused the prompt, so the agent never got it.
    PromptRefused,
    /// The agent gave up its turn because a permission was denied.
    PermissionDenied,
    /// The runtime cannot do what was asked.
    Unsupported,
    /// The runtime could not be reached in time.
    RuntimeUnavailable,
    /// The rules refused the report that ended the turn, or a step of the operation.
    Rejected,
    /// The operation could not be decoded, or kept killing its worker.
    Quarantined,
    /// The agent could not take up the conversation this time. Nothing says that it is lost.
    ContextUnavailable = 19,
    /// The session's git worktree could not be made, and nothing of it is left.
    WorktreeFailed,
    /// The user's own hook refused the session's git worktree, and nothing of it is left.
    WorktreeRefused,
    /// The project's set-up command failed.
    SetupFailed,
    /// The work conflicts with the branch, or with the state of that branch's checkout.
    MergeConflict,
    /// The merged work did not pass a commit hook or its check.
    CheckFailed,
    /// There is no branch to land on.
    NoSuchBranch,
    /// The operation was asked to stop, and did so before it had any effect.
    Stopped,
    /// Some of the agent's output was lost before it was stored. The outcome is still the agent's.
    OutputLost,
    /// A snapshot could not be taken, or a file could not be changed.
    FilesUnavailable,
    /// Changes cannot be taken back, because they clash with later ones or may be another's.
    FilesConflict,
    /// The session that the prompt was to run after did not succeed, so it was not sent.
    PredecessorFailed,
    /// The turn was opened only for a consult or a delegate, and that failed.
    ChildFailed,
    /// The sandbox that was asked for cannot be enforced, so nothing was run.
    SandboxUnavailable,
    /// The agent did not start in a sandbox that nobody asked for, and which has no room for its
    /// own files.
    StartFailedInSandbox,
    /// A code from a later version.
    // Serde needs this last, and a cast must give the released number. New codes go just above.
    #[serde(other)]
    Other = 18,
}

impl FailureCode {
    /// A failure with this code.
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into(), usage_limit: None }
    }
}
