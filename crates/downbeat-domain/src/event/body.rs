//! The kinds of event in the log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CancelReason, CancelSummary, CollaborationKind, CollaborationStatus, Failure, Interaction,
    MessageId, MessageKind, MessageStatus, NodeId, NodeStatus, OperationId, OperationKind,
    OperationResult, OperationStatus, Phase, PlanEntry, Policy, PromptState, Role, RuntimeId,
    RuntimeState, SessionId, SessionName, ToolCall, TurnRef, TurnResult, Usage,
};

/// A piece of a message's text. The log is the only place where that text is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Chunk {
    /// The message.
    pub message: MessageId,
    /// The new part only.
    pub text: String,
    /// Whether it came after its turn had settled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
}

impl Chunk {
    /// The piece `text` of `message`.
    pub fn new(message: MessageId, text: String, late: bool) -> Self {
        Self { message, text, late }
    }
}

/// What an event says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
#[serde(tag = "type", rename_all = "snake_case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum EventBody {
    /// A session was made.
    #[non_exhaustive]
    SessionCreated {
        /// Its name.
        name: SessionName,
        /// Its agent's name.
        agent: String,
        /// Its folder.
        cwd: String,
        /// The turn that it is a child of.
        parent: Option<TurnRef>,
    },
    /// A session's settings changed, or it was closed or reopened.
    #[non_exhaustive]
    SessionChanged {
        /// Its policy.
        approve: Policy,
        /// Its chosen mode.
        mode: Option<String>,
        /// Its chosen model.
        model: Option<String>,
        /// Its chosen options.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        options: BTreeMap<String, String>,
        /// Whether it is closed.
        closed: bool,
    },
    /// A session was moved to the trash or erased. Its earlier events are no longer served.
    SessionRemoved,
    /// A prompt joined the queue, was edited, paused or resumed there, or was removed from it.
    #[non_exhaustive]
    QueueChanged {
        /// Where the prompt stands now.
        state: PromptState,
    },
    /// A turn was opened, in the phase `submitted`.
    TurnStarted,
    /// A turn moved to another open phase.
    #[non_exhaustive]
    TurnPhase {
        /// The phase.
        phase: Phase,
        /// Whether it has ended, and only waits for its children.
        held: bool,
    },
    /// A cancel that targets the turn was stored or forced.
    #[non_exhaustive]
    CancelRequested {
        /// The cancel.
        operation: OperationId,
        /// Why.
        reason: CancelReason,
        /// Whether it has no grace.
        forced: bool,
    },
    /// A turn has its outcome.
    TurnSettled(TurnResult),
    /// A canceled turn's error was cleared.
    TurnErrorCleared,
    /// It is known what a turn changed in its folder, or why not; or that was undone or redone.
    #[non_exhaustive]
    TurnChanges {
        /// How much it changed.
        changes: Option<crate::Changes>,
        /// Why that is not known.
        changes_error: Option<String>,
        /// Whether all its changes are undone.
        undone: bool,
        /// Whether the conversation has been taken back to before it.
        rewound: bool,
    },
    /// A message appeared.
    #[non_exhaustive]
    MessageOpened {
        /// The message.
        message: MessageId,
        /// Who it is from.
        role: Role,
        /// What it is.
        kind: MessageKind,
        /// Whether its turn had settled.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        late: bool,
    },
    /// A message ended, or a late result replaced `aborted`.
    #[non_exhaustive]
    MessageClosed {
        /// The message.
        message: MessageId,
        /// How it ended.
        status: MessageStatus,
    },
    /// The text of a prompt.
    Prompt(Chunk),
    /// More of the agent's answer.
    Text(Chunk),
    /// More of the agent's reasoning.
    Thought(Chunk),
    /// More of a tool's output.
    ToolOutput(Chunk),
    /// More of a plan's text.
    PlanText(Chunk),
    /// The text of a notice.
    Notice(Chunk),
    /// What a consult or a delegate brought back.
    CollaborationResult(Chunk),
    /// A tool call began, changed or ended.
    #[non_exhaustive]
    ToolCall {
        /// The message.
        message: MessageId,
        /// Its status.
        status: MessageStatus,
        /// The call. `input` and `diffs` are there only when they have changed.
        #[serde(flatten)]
        tool: Box<ToolCall>,
    },
    /// The agent's list of steps changed.
    #[non_exhaustive]
    Plan {
        /// The message.
        message: MessageId,
        /// All the steps.
        entries: Vec<PlanEntry>,
    },
    /// What the turn has used so far, in all.
    Usage(Usage),
    /// The agent asked something. Only if its status is `pending` does it need a person.
    #[non_exhaustive]
    InteractionOpened {
        /// The interaction.
        interaction: Box<Interaction>,
    },
    /// An interaction was answered or superseded.
    #[non_exhaustive]
    InteractionClosed {
        /// The interaction, without its tool call.
        interaction: Box<Interaction>,
    },
    /// A collaboration of this session began or moved on.
    #[non_exhaustive]
    CollaborationChanged {
        /// What it is for.
        kind: CollaborationKind,
        /// The session that it made.
        target: SessionId,
        /// How far it has got.
        status: CollaborationStatus,
    },
    /// The session's agent process moved on.
    #[non_exhaustive]
    AgentChanged {
        /// The process.
        runtime: RuntimeId,
        /// How far it has got.
        state: RuntimeState,
    },
    /// The node that runs the turn went silent, came back or was declared lost.
    #[non_exhaustive]
    NodeChanged {
        /// The node.
        node: NodeId,
        /// Whether it is heard from now.
        status: NodeStatus,
    },
    /// Output that is not part of the protocol, or a remark about it.
    #[non_exhaustive]
    Diagnostic {
        /// The text.
        detail: String,
    },
    /// An update of a kind that Downbeat has no use for yet.
    #[non_exhaustive]
    AgentUpdate {
        /// The update, as the agent sent it.
        update: Value,
    },
    /// The rules refused a report, or it could not be decoded.
    #[non_exhaustive]
    ReportRejected {
        /// The runtime that made it.
        runtime: RuntimeId,
        /// Its number there.
        number: u64,
        /// Why.
        reason: String,
    },
    /// An open operation was stored, claimed, checkpointed or given back.
    #[non_exhaustive]
    OperationChanged {
        /// The operation.
        operation: OperationId,
        /// What it does.
        kind: OperationKind,
        /// Its status.
        status: OperationStatus,
        /// How often it has been claimed.
        attempt: u32,
    },
    /// The delivery of a prompt completed.
    #[non_exhaustive]
    DeliveryCompleted {
        /// The operation.
        operation: OperationId,
        /// Its result.
        result: OperationResult,
    },
    /// The delivery of an answer completed.
    #[non_exhaustive]
    InteractionCompleted {
        /// The operation.
        operation: OperationId,
        /// Its result.
        result: OperationResult,
    },
    /// A cancel completed.
    #[non_exhaustive]
    TurnCanceled {
        /// The operation.
        operation: OperationId,
        /// Its result.
        result: OperationResult,
        /// What became of its targets.
        #[serde(flatten)]
        summary: CancelSummary,
    },
    /// A plan decision completed.
    #[non_exhaustive]
    PlanDecisionCompleted {
        /// The operation.
        operation: OperationId,
        /// Its result.
        result: OperationResult,
    },
    /// An operation completed, of a kind that has no event of its own for that.
    #[non_exhaustive]
    OperationCompleted {
        /// The operation.
        operation: OperationId,
        /// What it did.
        kind: OperationKind,
        /// Its result.
        result: OperationResult,
    },
    /// An operation was given up.
    #[non_exhaustive]
    OperationFailed {
        /// The operation.
        operation: OperationId,
        /// What it was to do.
        kind: OperationKind,
        /// Why.
        error: Failure,
    },
    /// The agent gave the conversation a title, or took it away.
    #[non_exhaustive]
    SessionTitled {
        /// The title.
        title: Option<String>,
    },
    /// The agent's modes, models, options or slash commands changed.
    OptionsChanged,
    /// The session's goal began, moved on, paused or ended.
    #[non_exhaustive]
    GoalChanged {
        /// The goal as it now stands.
        goal: Box<crate::GoalView>,
    },
    /// Another agent has taken over the session, because its own met a usage limit.
    #[non_exhaustive]
    SessionAgentChanged {
        /// The name of the agent that it had.
        from: String,
        /// The name of the one that it has now.
        to: String,
    },
    /// The race that the session is in has a winner.
    #[non_exhaustive]
    RaceWon {
        /// The race's id.
        race: String,
        /// The entrant that passed first.
        winner: SessionId,
    },
    /// A schedule was added or removed, or a slot of it was run or skipped. The event's session is
    /// `schedule:NAME`, which no session is.
    #[non_exhaustive]
    ScheduleChanged {
        /// The schedule.
        schedule: crate::ScheduleName,
    },
    /// The session has a new name.
    #[non_exhaustive]
    SessionRenamed {
        /// That name.
        name: SessionName,
    },
    /// The session is back from the trash, with its earlier events.
    #[non_exhaustive]
    SessionRestored {
        /// The name that it has now.
        name: SessionName,
    },
    /// A tool's output so far is replaced by the chunks that follow.
    #[non_exhaustive]
    ToolOutputCleared {
        /// The message.
        message: MessageId,
    },
    /// A tool call has a version that the log does not keep, because it has had so many. The event
    /// stream fills in the latest, unless a later event has it.
    #[non_exhaustive]
    ToolCallRevised {
        /// The message.
        message: MessageId,
        /// All of the call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool: Option<Box<ToolCall>>,
        /// All of its output.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<String>,
    },
    /// An entry that cannot be decoded, or that a later version wrote.
    #[serde(other)]
    Unreadable,
}

impl EventBody {
    /// The event that appends `chunk` to a message of this `role` and `kind`.
    pub fn appending(role: Role, kind: MessageKind, chunk: Chunk) -> Self {
        match (kind, role) {
            (MessageKind::Text, Role::User) => Self::Prompt(chunk),
            (MessageKind::Text, Role::Assistant) => Self::Text(chunk),
            (MessageKind::Text, Role::System) | (MessageKind::Notice, _) => Self::Notice(chunk),
            (MessageKind::Thought, _) => Self::Thought(chunk),
            (MessageKind::ToolCall, _) => Self::ToolOutput(chunk),
            (MessageKind::Plan, _) => Self::PlanText(chunk),
            (MessageKind::CollaborationResult, _) => Self::CollaborationResult(chunk),
        }
    }

    /// The text that it appends to a message.
    pub fn chunk(&self) -> Option<&Chunk> {
        match self {
            Self::Prompt(chunk)
            | Self::Text(chunk)
            | Self::Thought(chunk)
            | Self::ToolOutput(chunk)
            | Self::PlanText(chunk)
            | Self::Notice(chunk)
            | Self::CollaborationResult(chunk) => Some(chunk),
            _ => None,
        }
    }

    /// The operation that it ends. These events, and no others, go through the outbox.
    pub fn ended_operation(&self) -> Option<&OperationId> {
        match self {
            Self::DeliveryCompleted { operation, .. }
            | Self::InteractionCompleted { operation, .. }
            | Self::TurnCanceled { operation, .. }
            | Self::PlanDecisionCompleted { operation, .. }
            | Self::OperationCompleted { operation, .. }
            | Self::OperationFailed { operation, .. } => Some(operation),
            _ => None,
        }
    }

    /// Its `type` in JSON.
    pub fn name(&self) -> &'static str {
        self.into()
    }
}
