//! The table of the kinds of operation.
//!
//! To add a kind, write its [`Rules`] in a file beside this one and add a row to the table. Then
//! write its work in a file of the host's `worker` module.

use serde::{Deserialize, Serialize};

use super::compare::Comparison;
use super::rules::{Kind, Rank, Rules};
use super::snapshot::ClosingSnapshot;
use super::undo::Undo;
use super::{
    AgentSwitch, AnswerDelivery, Cancel, Ending, GoalCheck, Landing, Operation, PlanDecision,
    ProjectSetup, PromptDelivery, RaceReview, Steering, Timer, WorktreeCreation,
};
use crate::{EventBody, Failure, OperationId, Result, Tx};

/// Makes [`OperationKind`] and [`Task`] from rows of `Kind => Variant(TaskType)`, and passes calls
/// on them to the task's [`Rules`]. The two names of a row are stored, so they never change.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident => $variant:ident($task:ident),)+) => {
        /// What an operation does.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum OperationKind {
            $($(#[$doc])* $kind,)+
        }

        /// What an operation is to do, and the progress that its checkpoints have recorded.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Task {
            $($(#[$doc])* $variant($task),)+
            /// A stored task that could not be decoded, as its row holds it.
            #[serde(skip)]
            Unreadable(String),
        }

        impl OperationKind {
            /// Whether an operation of this kind is about one turn, and not a session as a whole.
            pub fn is_about_a_turn(self) -> bool {
                match self { $(Self::$kind => $task::is_about_a_turn(),)+ }
            }

            pub(super) fn runs_in_order(self) -> bool {
                match self { $(Self::$kind => $task::runs_in_order(),)+ }
            }

            pub(super) fn holds_up_other_kinds(self) -> bool {
                match self { $(Self::$kind => $task::holds_up_other_kinds(),)+ }
            }

            pub(crate) fn rank(self) -> Rank {
                match self { $(Self::$kind => $task::rank(),)+ }
            }

            pub(crate) fn is_about_files(self) -> bool {
                self.rank() == Rank::AboutFiles
            }

            pub(super) fn completed_event(self, id: OperationId, ending: Ending) -> EventBody {
                match self { $(Self::$kind => $task::completed_event(id, self, ending),)+ }
            }

            pub(crate) fn fail(
                self,
                tx: &mut Tx<'_>,
                operation: Operation,
                error: &Failure,
            ) -> Result<Operation> {
                match self { $(Self::$kind => $task::fail(tx, operation, error),)+ }
            }

            pub(crate) fn abandon(
                self,
                tx: &mut Tx<'_>,
                operation: Operation,
                error: &Failure,
            ) -> Result<Operation> {
                match self { $(Self::$kind => $task::abandon(tx, operation, error),)+ }
            }
        }

        impl Task {
            /// Its kind, unless it is unreadable.
            pub fn kind(&self) -> Option<OperationKind> {
                match self {
                    $(Self::$variant(_) => Some(OperationKind::$kind),)+
                    Self::Unreadable(_) => None,
                }
            }

            /// Its rules, unless it is unreadable.
            pub(super) fn rules(&self) -> Option<&dyn Rules> {
                match self {
                    $(Self::$variant(task) => Some(task),)+
                    Self::Unreadable(_) => None,
                }
            }
        }

        $(
            impl Kind for $task {
                const KIND: OperationKind = OperationKind::$kind;

                fn from_task(task: &Task) -> Option<&Self> {
                    if let Task::$variant(task) = task { Some(task) } else { None }
                }
            }

            impl From<$task> for Task {
                fn from(task: $task) -> Self {
                    Self::$variant(task)
                }
            }
        )+
    };
}

kinds! {
    /// Gives an agent a prompt.
    DeliverPrompt => Deliver(PromptDelivery),
    /// Gives an agent an answer.
    AnswerInteraction => Answer(AnswerDelivery),
    /// Stops a turn and the turns below it.
    CancelTurn => Cancel(Cancel),
    /// Leaves plan mode and has the plan implemented.
    PlanDecision => ApprovePlan(PlanDecision),
    /// Makes a new session's git worktree.
    CreateWorktree => CreateWorktree(WorktreeCreation),
    /// Gives a running turn a message.
    SteerTurn => Steer(Steering),
    /// Runs a project's set-up command in a new worktree.
    Setup => Setup(ProjectSetup),
    /// Commits a worktree's work onto a branch.
    Land => Land(Landing),
    /// Captures the folder of a turn that has settled.
    Snapshot => Snapshot(ClosingSnapshot),
    /// Takes back changes to files, or turns of the conversation.
    Undo => Undo(Undo),
    /// Works out a session's changes on its node, for a client of another.
    Compare => Compare(Comparison),
    /// Runs the check of a session's goal.
    CheckGoal => CheckGoal(GoalCheck),
    /// Applies a timeout or a limit on time, when that is due.
    Timer => Timer(Timer),
    /// Gives a session another agent.
    SwitchAgent => SwitchAgent(AgentSwitch),
    /// Names the winner of a race, or holds its entrants to their budget.
    ReviewRace => ReviewRace(RaceReview),
}
