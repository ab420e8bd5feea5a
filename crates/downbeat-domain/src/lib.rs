#![doc = include_str!("../README.md")]

pub mod account;
mod agent;
pub mod changes;
pub mod collaboration;
mod error;
mod event;
mod failure;
pub mod form;
pub mod goal;
mod hold;
mod id;
mod import;
pub mod interaction;
pub mod limits;
mod message;
mod node;
pub mod operation;
mod options;
mod permission;
mod prompt;
pub mod race;
mod read;
mod report;
mod revision;
mod rows;
mod runtime;
mod sandbox;
pub mod schedule;
mod search;
mod session;
pub mod spelling;
mod store_fault;
mod text;
mod time;
pub mod trash;
pub mod turn;
mod tx;
mod usage;
mod usage_limit;
mod view;
mod zone;

pub use account::{RunResult, Standing, Tally, WorkReport};
pub use agent::{Agent, AgentInfo, AgentSettings, ConversationStart, ForkPoint, Supervision};
pub use changes::{
    Changes, Changeset, FileChange, FileStatus, Hunk, HunkLine, LineKind, Selection, SkippedPath,
    SnapshotId, SnapshotSettings, Span,
};
pub use collaboration::{
    Asker, Collaboration, CollaborationKind, CollaborationRequest, CollaborationStatus, TreeLimits,
};
pub use error::{Error, ErrorCode, Result};
pub use event::{Chunk, Cursor, Event, EventBody, EventPage, Scope};
pub use failure::{Failure, FailureCode};
pub use goal::{Budget, GoalSpec, GoalStatus, GoalView, OnLimit};
pub use hold::Hold;
pub use id::{
    ClientRequestId, InteractionId, MessageId, NodeId, OperationId, RequestId, RuntimeId,
    ScheduleName, SessionId, SessionKey, SessionName, TurnId, TurnKey, TurnRef, WorkerId,
    WorkspaceId,
};
pub use import::{AgentConversation, ImportedConversation, ImportedTurn};
pub use interaction::{
    Action, Answer, Decider, Disposition, Interaction, InteractionKind, InteractionOption,
    InteractionRequest, InteractionStatus, OptionKind,
};
pub use message::{
    Diff, Message, MessageKind, MessageStatus, MessageUpdate, PlanEntry, PlanEntryStatus, Role,
    ToolCall, ToolKind,
};
pub use node::{Membership, Node, NodeStatus, NodeView};
pub use operation::{
    AgentTargets, AnswerDelivery, Answered, Cancel, CancelReason, CancelStage, CancelSummary,
    CancelVerdict, Candidate, Check, Completed, Completion, DeliveryOutcome, Dispatched, Ending,
    FollowUp, Landed, Landing, Lease, Operation, OperationKind, OperationResult, OperationRow,
    OperationState, OperationStatus, PlanApproved, PlanDecision, PlanStep, Prepared, ProjectSetup,
    PromptDelivery, Schedule, SetupOutcome, SteerDelivery, SteerOutcome, Steered, Steering,
    Stopped, Subject, TargetOutcome, Task, Timing, WorktreeCreated, WorktreeCreation,
};
pub use options::{AgentCommand, AgentOffer, AgentOption, OptionValues, OptionsView};
pub use permission::{Effect, Permissions, Policy, QuestionPolicy, Rule};
pub use prompt::{
    Attachment, Encoding, Prompt, PromptContent, PromptState, SlashCommand, Submission,
};
pub use race::{NewEntrant, NewRace, RaceStatus, RaceView};
pub use read::{Reader, Removal, Workload};
pub use report::{NativeChild, NumberedReport, Report};
pub use rows::{Page, ReadRows, Rows};
pub use runtime::{ExitCause, Runtime, RuntimeState};
pub use sandbox::{
    Confinement, SandboxFit, SandboxLevel, SandboxMechanism, SandboxSettings, SandboxSpec,
};
pub use schedule::{
    Cadence, NewSchedule, RunStatus, RunTemplate, ScheduleKey, ScheduleRecord, ScheduleRun,
    ScheduleView, Slot,
};
pub use search::{QueryTerm, index_terms, query_terms, search_words};
pub use session::{ChildKind, Lineage, NewSession, Session, Worktree};
pub use store_fault::{StoreFault, StoreFaultKind};
pub use time::Timestamp;
pub use trash::{DeletedSession, OldSession, Pruned};
pub use turn::{Outcome, Phase, Turn, TurnOrigin, TurnResult, TurnState};
pub use tx::Tx;
pub use usage::Usage;
pub use usage_limit::UsageLimit;
pub use view::{
    EarlierFailure, MessagePage, MessageView, SearchHit, SessionStatus, SessionView, TurnEnd,
    TurnPhase, TurnView,
};
pub use zone::Zone;

// Earlier names, which keep working.
#[doc(no_inline)]
pub use self::{ConversationStart as Context, InteractionRequest as Request};
