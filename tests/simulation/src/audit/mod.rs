//! The invariants. The audit keeps its own copy of the record, and calls none of the rules.

mod calls;
mod commits;
mod ending;
mod files;
mod goals;
mod journal;
mod limits;
mod log;
mod options;
mod outcomes;
mod races;
mod replies;
mod sandbox;
mod schedules;
mod talk;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use downbeat_domain::{
    Collaboration, Interaction, InteractionId, Operation, OperationId, Prompt, Runtime, RuntimeId,
    ScheduleKey, ScheduleRecord, Session, SessionKey, SteerDelivery, Task, Turn, TurnKey,
    WorkspaceId,
};

pub use self::journal::{Change, Journal};
pub use self::log::Log;
pub use self::outcomes::is_unknown;
pub use self::schedules::starting;
use crate::agents::Job;
use crate::clients::Command;

/// What must hold in every history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Invariant {
    /// Intent is stored before an agent is touched, and nothing accepted is lost.
    NothingLost,
    /// A state change and its events commit together.
    EventsWithState,
    /// A session has at most one open turn, and what has ended never changes.
    EndsAreFinal,
    /// No prompt, answer, plan decision or report takes effect twice.
    NothingTwice,
    /// The record says only what is known.
    NoFalseOutcome,
    /// No turn settles above an open one, and nothing appears below one that is being canceled.
    TreesHold,
    /// Every operation ends, and once the faults stop everything settles.
    NothingStuck,
    /// A reader gets every event once and in order, from any cursor.
    LogIsWhole,
    /// The value of a secret field is in no row.
    NoSecretStored,
    /// No prompt becomes a turn once its goal has reached a limit.
    BudgetsHold,
    /// A goal passes only on a snapshot that its check has passed, after its last turn.
    PassedIsProven,
    /// Nothing is sent before a usage limit resets, and an agent that takes over gets the transcript.
    LimitsAreKept,
    /// A race has one winner for good, which has passed, and the others start no more rounds.
    OneWinner,
    /// No prompt goes to an agent that is confined less than it asks, or than its parent's did.
    SandboxHolds,
}

/// A broken invariant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    /// What was seen.
    pub evidence: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.evidence)
    }
}

pub type Checked<T = ()> = Result<T, Violation>;

/// Returns a violation of the invariant unless the condition holds.
macro_rules! require {
    ($invariant:ident, $condition:expr, $($evidence:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let invariant = $crate::Invariant::$invariant;
            return Err($crate::Violation { invariant, evidence: format!($($evidence)+) });
        }
    };
}
pub(crate) use require;

/// The last committed value of each row.
#[derive(Default)]
pub struct Record {
    pub sessions: BTreeMap<SessionKey, Session>,
    pub turns: BTreeMap<TurnKey, Turn>,
    pub prompts: BTreeMap<TurnKey, Prompt>,
    pub interactions: BTreeMap<InteractionId, Interaction>,
    pub operations: BTreeMap<(WorkspaceId, OperationId), Operation>,
    pub collaborations: BTreeMap<SessionKey, Collaboration>,
    pub schedules: BTreeMap<ScheduleKey, ScheduleRecord>,
    /// With those that have been deleted.
    pub runtimes: BTreeMap<RuntimeId, Runtime>,
}

impl Record {
    pub fn open_operations(&self) -> impl Iterator<Item = &Operation> {
        self.operations.values().filter(|operation| operation.is_open())
    }

    pub fn open_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.values().filter(|turn| turn.is_open())
    }

    /// The turn that `job` is recorded as, unless the rules refused it or have yet to hear of it.
    pub fn turn_of(&self, job: &Job) -> Option<&Turn> {
        let nested =
            || self.turns.values().find(|turn| job.is_the_agents_own() && job.is(&turn.to_ref()));
        self.turns.get(&job.turn).or_else(nested)
    }

    fn has(&self, operation: &Operation) -> bool {
        self.operations.contains_key(&key_of(operation))
    }

    fn parent(&self, turn: &Turn) -> Option<&Turn> {
        self.turns.get(&turn.parent.as_ref()?.key(&turn.workspace))
    }

    fn is_being_canceled(&self, turn: &Turn) -> bool {
        self.open_operations().any(|operation| match &operation.task {
            Task::Cancel(cancel) => {
                operation.session().workspace == turn.workspace
                    && cancel.targets.contains(&turn.to_ref())
            }
            _ => false,
        })
    }
}

fn key_of(operation: &Operation) -> (WorkspaceId, OperationId) {
    (operation.session().workspace.clone(), operation.id.clone())
}

#[derive(Default)]
pub struct Audit {
    pub record: Record,
    pub log: Log,
    checks: goals::Checks,
    /// The turns that have waited for their children.
    held: BTreeSet<TurnKey>,
    released: BTreeSet<RuntimeId>,
    slots_taken: usize,
    slots_finished: usize,
    sent: Vec<Command>,
    /// The text of each message that a client was told of, with what it was told.
    steered: Vec<(String, SteerDelivery, TurnKey)>,
    /// The prompts whose edit was acknowledged.
    edited: Vec<TurnKey>,
}
