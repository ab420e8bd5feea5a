//! What a runtime is given to steer a turn, and what it replies.

use downbeat_domain::{OperationId, SteerOutcome, TurnRef};
use serde::{Deserialize, Serialize};

/// A message for a turn that is running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SteerCall {
    /// The operation that delivers it, by which a repeat is recognised.
    pub operation: OperationId,
    /// The only turn that may get it.
    pub turn: TurnRef,
    /// What it says.
    pub text: String,
}

impl SteerCall {
    /// The message `text` for `turn`.
    pub fn new(operation: OperationId, turn: TurnRef, text: String) -> Self {
        Self { operation, turn, text }
    }
}

/// What became of a message for a running turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SteerReply {
    /// Whether the agent took it.
    pub outcome: SteerOutcome,
    /// The runtime's last report so far. The host commits up to there before the message.
    pub last_report: u64,
}

impl SteerReply {
    /// `outcome`, as of the report `last_report`.
    pub fn new(outcome: SteerOutcome, last_report: u64) -> Self {
        Self { outcome, last_report }
    }
}
