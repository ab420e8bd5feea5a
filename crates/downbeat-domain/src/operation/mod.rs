//! Operations: how every effect on the world is stored first, and then carried out.
//!
//! ```text
//!                           claim                    complete
//!  prepare ──▶ Prepared ───────────▶ Leased ──────────────────────▶ Completed
//!                 ▲                  │ │ ▲ │           fail
//!                 └──────────────────┘ └─┘ └──────────────────────▶ Failed
//!                  release, requeue    renew, checkpoint, or a claim after expiry
//! ```
//!
//! | Rule | From | To | Condition |
//! |---|---|---|---|
//! | [`Tx::prepare`] | | `Prepared` | Its [`Subject`] has no other operation, except failed ones |
//! | [`Tx::claim`] | `Prepared` | `Leased` | It is due |
//! | [`Tx::claim`] | `Leased` | `Leased` | The lease has expired |
//! | [`Tx::renew`], [`Tx::checkpoint`] | `Leased` | `Leased` | The caller has the latest [`Lease`] |
//! | [`Tx::release`] | `Leased` | `Prepared` | The same |
//! | [`Tx::complete`] | `Leased` | `Completed` | The same |
//! | [`Tx::fail`] | `Leased` | `Failed` | The same |
//! | [`Tx::requeue`] | `Leased` | `Prepared` | The host has restarted |
//!
//! `Completed` and `Failed` are final. The event that announces either also enters the outbox.
//!
//! # The kinds
//!
//! | [`Task`] | Usually stored by | Steps under the lease | [`Completion`] |
//! |---|---|---|---|
//! | [`PromptDelivery`] | [`Tx::submit`] | [`Tx::dispatch`] | [`DeliveryOutcome`] |
//! | [`AnswerDelivery`] | [`Tx::answer`] | [`Tx::submit_follow_up`] | [`Disposition`](crate::Disposition) |
//! | [`Cancel`] | [`Tx::cancel`] | [`Tx::mark_for_kill`] | [`Stopped`] |
//! | [`PlanDecision`] | [`Tx::prepare`] | [`Tx::take_plan_step`] | [`PlanApproved`] |
//! | [`WorktreeCreation`] | [`Tx::create_session`] | | [`WorktreeCreated`] |
//! | [`Steering`] | [`Tx::steer`] | [`Tx::dispatch_steering`] | [`SteerOutcome`] |
//! | [`ProjectSetup`] | [`Tx::create_session`] | | [`SetupOutcome`] |
//! | [`Landing`] | [`Tx::prepare_for_session`] | [`Tx::record_candidate`], [`Tx::ask_for_fix`] | [`Landed`] |
//! | [`ClosingSnapshot`] | Whatever settles a turn | | [`Captured`] |
//! | [`Undo`] | [`Tx::undo`] | [`Tx::checkpoint`] | [`Undone`] |
//! | [`Comparison`] | [`Tx::prepare_for_session`] | [`Tx::checkpoint`] | [`Compared`] |
//! | [`GoalCheck`] | Whatever frees the session of a [goal](crate::goal) | | [`Checked`] |
//! | [`Timer`] | [`Tx::set_timeout`], or a limit on time | | [`Rang`] |
//! | [`AgentSwitch`] | A goal that meets a usage limit | | [`AgentEnded`] |
//! | [`RaceReview`] | The goal of an entrant of a [race](crate::race) | | [`Reviewed`] |
//!
//! # The life of one operation
//!
//! `downbeat-host` has a worker that does all this. To write your own, run each step as one
//! transaction, and call the agent between them. This runs on the store in memory; the README of
//! `downbeat-sqlite` does the same on a file.
//!
//! ```
//! use downbeat_domain::operation::{DeliveryOutcome, OperationResult};
//! use downbeat_domain::*;
//!
//! # fn main() -> Result<()> {
//! let store = downbeat_memory::MemoryStore::new();
//! let at = Timestamp::from_millis;
//! let session = SessionKey::new(&WorkspaceId::default(), &"review".parse()?);
//!
//! // Prepare: accepting a prompt stores its turn and the operation that will deliver it.
//! let operation = store.write_now(|rows| {
//!     let mut tx = Tx::new(rows, at(0));
//!     tx.create_session(&NewSession::new(session.clone(), Agent::named("claude"), "/src"))?;
//!     tx.submit(&session, &Submission::new("first".parse()?, PromptContent::new("Hello")))?;
//!     Ok(tx.read().claimable(&Scope::Store, tx.now(), 1)?.remove(0))
//! })?;
//! let claim = |worker: &str, now: i64| {
//!     store.write_now(|rows| {
//!         let mut tx = Tx::new(rows, at(now));
//!         let claimed = tx.claim_in_order(&operation, &worker.parse()?, at(now + 100))?;
//!         Ok(claimed.and_then(|operation| operation.lease()))
//!     })
//! };
//!
//! // Claim: a second worker gets it only once the first one's lease has expired.
//! let stalled = claim("a", 10)?.expect("it is due");
//! assert_eq!(claim("b", 50)?, None);
//! let lease = claim("b", 110)?.expect("the lease has expired");
//!
//! // From then on the first worker can change nothing.
//! let late = store.write_now(|rows| Tx::new(rows, at(120)).renew(&stalled, at(300)));
//! assert_eq!(late.unwrap_err().code, ErrorCode::LeaseLost);
//!
//! // Checkpoint: record that the prompt is about to be sent, so that no retry sends it again.
//! store.write_now(|rows| {
//!     let mut tx = Tx::new(rows, at(130));
//!     let runtime = tx.register_runtime(&session, &ConversationStart::Fresh)?;
//!     tx.runtime_ready(&runtime.id, &AgentInfo::default())?;
//!     tx.dispatch(&lease, &runtime.id)
//! })?;
//!
//! // Send the prompt to the agent here. Then complete: the turn and the operation move together.
//! store.write_now(|rows| {
//!     let mut tx = Tx::new(rows, at(140));
//!     let completed = tx.complete(&lease, &DeliveryOutcome::Delivered)?;
//!     assert_eq!(completed.result, OperationResult::Delivered);
//!     assert_eq!(tx.read().turn(&operation.subject.turn)?.phase(), Phase::Running);
//!     Ok(())
//! })
//! # }
//! ```

mod answer;
mod cancel;
mod check;
mod compare;
mod deliver;
mod kinds;
mod land;
mod lifecycle;
mod plan;
mod record;
mod review;
mod row;
mod rules;
mod schedule;
mod setup;
mod snapshot;
mod state;
mod steer;
mod switch;
mod timer;
mod timing;
mod undo;
mod worktree;

pub use self::answer::{AnswerDelivery, Answered, FollowUp};
pub use self::cancel::{
    AgentTargets, Cancel, CancelReason, CancelStage, CancelSummary, CancelVerdict, Stopped,
    TargetOutcome,
};
pub use self::check::{Checked, GoalCheck};
pub use self::compare::{Compared, Comparison, DiffAnswer, DiffFormat};
pub use self::deliver::{DeliveryOutcome, Dispatched, PromptDelivery};
pub use self::kinds::{OperationKind, Task};
pub use self::land::{Candidate, Check, Landed, Landing, LandingProgress};
pub use self::lifecycle::{Completed, Prepared};
pub use self::plan::{PlanApproved, PlanDecision, PlanStep};
pub use self::record::{Lease, Operation, Subject};
pub use self::review::{RaceReview, Reviewed};
pub use self::row::OperationRow;
pub use self::rules::Completion;
pub use self::schedule::Schedule;
pub use self::setup::{ProjectSetup, SetupOutcome};
pub use self::snapshot::{Captured, ClosingSnapshot};
pub use self::state::{Ending, OperationResult, OperationState, OperationStatus};
pub use self::steer::{SteerDelivery, SteerOutcome, Steered, Steering};
pub use self::switch::{AgentEnded, AgentSwitch};
pub use self::timer::{Rang, Timer, TimerPurpose};
pub use self::timing::Timing;
pub use self::undo::{Undo, UndoKind, UndoPlan, UndoReport, UndoRequest, UndoTarget, Undone};
pub use self::worktree::{WorktreeCreated, WorktreeCreation};
#[cfg(doc)]
use crate::Tx;
