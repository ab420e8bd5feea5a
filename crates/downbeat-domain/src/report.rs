//! What a runtime tells the host.
//!
//! Keepers write these to disk, and an old keeper meets a new host, so the JSON only ever grows.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AgentCommand, AgentOffer, Failure, ForkPoint, InteractionRequest, MessageUpdate, OperationId,
    Phase, RequestId, Timestamp, TurnRef, TurnResult, Usage,
};

/// One thing that happened at an agent.
///
/// Runtime controllers build these, so a variant never gains a field. Add a variant instead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// A turn is in an open phase. An unknown turn is created.
    Phase {
        /// The turn.
        turn: TurnRef,
        /// Any phase but `settled`, which is [`Report::Ended`].
        phase: Phase,
    },
    /// The agent's own work on a turn has ended. An unknown turn is created.
    Ended {
        /// The turn.
        turn: TurnRef,
        /// How it ended.
        result: TurnResult,
    },
    /// A message appeared or grew.
    Message {
        /// Its turn.
        turn: TurnRef,
        /// What changed.
        update: MessageUpdate,
    },
    /// The agent asks something and waits.
    Asked {
        /// The turn that waits.
        turn: TurnRef,
        /// What it asks.
        request: InteractionRequest,
    },
    /// The agent no longer waits for an answer.
    Withdrawn {
        /// The turn that asked.
        turn: TurnRef,
        /// The request.
        request: RequestId,
    },
    /// The agent took a message into a running turn. This places it in the transcript.
    Steered {
        /// The turn.
        turn: TurnRef,
        /// The operation that delivered it.
        operation: OperationId,
    },
    /// The agent started a sub-agent of its own.
    ChildStarted(NativeChild),
    /// What a turn has used so far, in all. Fields that are absent keep their value.
    Usage {
        /// The turn.
        turn: TurnRef,
        /// The figures.
        usage: Usage,
    },
    /// The agent changed its mode by itself.
    ModeChanged {
        /// The new mode.
        mode: String,
    },
    /// The agent began work with no prompt, as when a background command ends.
    ///
    /// If the session has an open turn, this one is recorded in a child session of that. Calls
    /// then name it with that session, so match them by the turn's id alone. If the rules refuse
    /// it, the host asks the runtime to cancel it.
    AgentTurnStarted {
        /// The new turn, whose id must be unique in the workspace.
        turn: TurnRef,
        /// What woke the agent, if it said.
        reason: String,
    },
    /// Whether the agent has work in the background, which an idle stop would kill.
    BackgroundWork {
        /// Whether it has any now.
        is_running: bool,
    },
    /// The agent moved to another conversation, which is the one to resume from now on.
    ConversationChanged {
        /// The turn in which it did.
        turn: TurnRef,
        /// Its id for that conversation.
        context: String,
        /// Whether the earlier turns were left behind, as by `/clear`.
        is_cleared: bool,
    },
    /// The agent can later make a copy of its conversation that ends with this turn.
    ForkPoint {
        /// The turn.
        turn: TurnRef,
        /// Where it ends in the agent's history.
        point: ForkPoint,
    },
    /// Output that is not part of the protocol, or a remark about it.
    Diagnostic {
        /// The turn that it came in.
        turn: Option<TurnRef>,
        /// The text.
        text: String,
    },
    /// An update of a kind that Downbeat has no use for yet, kept whole.
    Other {
        /// The turn that it came in.
        turn: Option<TurnRef>,
        /// The update, as the agent sent it.
        update: Value,
    },
    /// The agent and every process under it are dead. This is a runtime's last report.
    Exited {
        /// What an open turn ends with: the exit status or signal, and the end of stderr.
        cause: Failure,
    },
    /// A report that could not be decoded. It keeps its number, and is recorded as rejected.
    Unreadable {
        /// Why it could not be.
        reason: String,
    },
    /// What the agent offers differs from what it last did.
    Offered(AgentOffer),
    /// The agent listed its slash commands.
    CommandsListed {
        /// All of them.
        commands: Vec<AgentCommand>,
    },
    /// The agent changed its model by itself.
    ModelChanged {
        /// The new model.
        model: String,
    },
    /// The agent changed one of its options by itself.
    OptionChanged {
        /// The option.
        id: String,
        /// Its new value.
        value: String,
    },
    /// The agent gave the conversation a title.
    Titled {
        /// The title. An empty one takes it away.
        title: String,
    },
    /// Stands in for reports that were made and can no longer be read. It has the number of the
    /// first of them, and the next report comes after the last.
    Lost {
        /// The number of the last of them.
        through: u64,
    },
}

impl Report {
    /// The turn that it is about.
    pub fn turn(&self) -> Option<&TurnRef> {
        match self {
            Self::Phase { turn, .. }
            | Self::Ended { turn, .. }
            | Self::Message { turn, .. }
            | Self::Asked { turn, .. }
            | Self::Withdrawn { turn, .. }
            | Self::Steered { turn, .. }
            | Self::AgentTurnStarted { turn, .. }
            | Self::ConversationChanged { turn, .. }
            | Self::ForkPoint { turn, .. }
            | Self::Usage { turn, .. } => Some(turn),
            Self::ChildStarted(child) => Some(&child.parent),
            Self::Diagnostic { turn, .. } | Self::Other { turn, .. } => turn.as_ref(),
            Self::Offered(_)
            | Self::BackgroundWork { .. }
            | Self::CommandsListed { .. }
            | Self::ModelChanged { .. }
            | Self::OptionChanged { .. }
            | Self::Lost { .. }
            | Self::Titled { .. } => None,
            Self::ModeChanged { .. } | Self::Exited { .. } | Self::Unreadable { .. } => None,
        }
    }
}

/// A sub-agent that lives in its parent's process, with its first turn running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NativeChild {
    /// The turn that started it.
    pub parent: TurnRef,
    /// Its own session and turn. The session's id must be unique in the workspace.
    pub child: TurnRef,
    /// The agent's id for the tool call that started it.
    pub tool_call: String,
    /// What it was asked to do.
    #[serde(default)]
    pub task: String,
}

impl NativeChild {
    /// The sub-agent `child` that `tool_call` of `parent` started.
    pub fn new(parent: TurnRef, child: TurnRef, tool_call: impl Into<String>) -> Self {
        Self { parent, child, tool_call: tool_call.into(), task: String::new() }
    }
}

/// A report with its place in its runtime's sequence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NumberedReport {
    /// From 1, with no gaps.
    pub number: u64,
    /// When it happened. Order comes from `number` alone.
    pub at: Timestamp,
    /// What happened.
    pub report: Report,
}

impl NumberedReport {
    /// `report` as the `number`th of its runtime.
    pub fn new(number: u64, at: Timestamp, report: Report) -> Self {
        Self { number, at, report }
    }

    /// The last number that it stands for: its own, unless it is [`Report::Lost`].
    pub fn last_number(&self) -> u64 {
        match self.report {
            Report::Lost { through } => through.max(self.number),
            _ => self.number,
        }
    }
}
