#![doc = include_str!("../README.md")]

mod agent;
mod collaboration;
mod error;
mod event;
mod failure;
mod id;
mod interaction;
pub mod limits;
mod message;
mod node;
mod operation;
mod permission;
mod prompt;
mod read;
mod report;
mod rows;
mod runtime;
mod search;
mod session;
mod text;
mod time;
mod turn;
mod tx;
mod usage;
mod view;

pub use agent::{Agent, AgentInfo, AgentSettings, Context, Supervision};
pub use collaboration::{
    Asker, Collaboration, CollaborationKind, CollaborationRequest, CollaborationStatus, TreeLimits,
};
pub use error::{Error, ErrorCode, Result};
pub use event::{Chunk, Cursor, Event, EventBody, EventPage, Scope};
pub use failure::{Failure, FailureCode};
pub use id::{
    ClientRequestId, InteractionId, MessageId, NodeId, OperationId, RequestId, RuntimeId,
    SessionId, SessionKey, SessionName, TurnId, TurnKey, TurnRef, WorkerId, WorkspaceId,
};
pub use interaction::{
    Action, Answer, Decider, Disposition, Interaction, InteractionKind, InteractionOption,
    InteractionStatus, OptionKind, Request,
};
pub use message::{
    Diff, Message, MessageKind, MessageStatus, MessageUpdate, PlanEntry, PlanEntryStatus, Role,
    ToolCall, ToolKind,
};
pub use node::{Membership, Node, NodeStatus, NodeView};
pub use operation::{
    AgentTargets, Answering, Cancel, CancelReason, CancelStage, CancelSummary, CancelVerdict,
    Completion, Delivery, Dispatched, Ending, FollowUp, Intent, Lease, Operation, OperationKind,
    OperationResult, OperationRow, OperationState, OperationStatus, PlanDecision, PlanStep,
    Schedule, Subject, TargetOutcome, Task, Timing,
};
pub use permission::{Effect, Permissions, Policy, Rule};
pub use prompt::{Attachment, Encoding, Prompt, PromptContent, PromptState, Submission};
pub use read::Reader;
pub use report::{NativeChild, NumberedReport, Report};
pub use rows::{Page, ReadRows, Rows};
pub use runtime::{Loss, Runtime, RuntimeState};
pub use search::search_words;
pub use session::{ChildKind, Lineage, NewSession, Session, Worktree};
pub use time::Timestamp;
pub use turn::{Outcome, Phase, Turn, TurnResult, TurnState};
pub use tx::{Answered, Completed, Prepared, Tx};
pub use usage::Usage;
pub use view::{
    MessagePage, MessageView, SearchHit, SessionStatus, SessionView, TurnEnd, TurnPhase, TurnView,
};
