//! Goals and budgets: work that the host keeps going, or stops, with no client attached.
//!
//! A [`Goal`] is a [`Budget`] and, usually, a command that must pass. One with no command only
//! keeps its budget, until its session has nothing left to run.
//!
//! ```text
//!              ┌──────── it fails: the next round ────────┐
//!              ▼                                          │
//!  begin ──▶ a turn ──▶ the closing snapshot ──▶ the check ── it passes ──▶ Passed
//!            └─────────────────── Active ────────────────┘
//!                 │ a limit          │ no progress, an error      │ a cancel
//!                 ▼                  ▼                            ▼
//!               Paused             GaveUp                      Canceled
//!                 └──────────────────┴──── a resume: Active ──────┘
//! ```
//!
//! | From | When | To |
//! |---|---|---|
//! | | A prompt with a [`GoalSpec`] becomes a turn | `Active` |
//! | `Active` | Its check passes, and no protected path has changed | `Passed` |
//! | `Active` | It has no check, and its last turn has completed | `Completed` |
//! | `Active` | It has reached a limit, and its turn has been seen to stop | `Paused` |
//! | `Active` | It meets a usage limit, and is [not to wait or hand off](OnLimit), or cannot | `Paused` |
//! | `Active` | Two rounds running change no file; or a turn fails as the next one would | `GaveUp` |
//! | `Active`, `Paused` | It is [canceled](crate::Tx::cancel_goal), and its turn or check has stopped | `Canceled` |
//! | `Paused`, `GaveUp`, `Canceled` | It is [resumed](crate::Tx::resume_goal) within its budget | `Active` |
//!
//! # Invariant: an active goal always has something under way
//!
//! Whatever frees a session asks its goal for the next step, in the same transaction. So the
//! session of an active goal has an open turn or a reserved queue, and a crash finds ordinary
//! operations to go on with.
//!
//! # Example
//!
//! ```
//! # use downbeat_domain::*;
//! # fn main() -> Result<()> {
//! # downbeat_memory::MemoryStore::new().write_now(|rows| {
//! let mut tx = Tx::new(rows, Timestamp::default());
//! let session = SessionKey::new(&WorkspaceId::default(), &"api".parse()?);
//! tx.create_session(&NewSession::new(session.clone(), Agent::named("claude"), "/src"))?;
//!
//! let mut submission = Submission::new("first".parse()?, PromptContent::new("Fix the tests"));
//! submission.goal = Some(GoalSpec::until("cargo test"));
//! tx.submit(&session, &submission)?;
//!
//! let goal = tx.read().goal_view(&session)?;
//! assert_eq!((goal.status, goal.rounds, goal.budget.max_turns), (GoalStatus::Active, 1, Some(20)));
//! # Ok(()) }) }
//! ```

mod budget;
mod on_limit;
mod prompts;
mod record;
mod rules;
mod spec;
mod spending;
mod step;
mod view;

pub use self::budget::{Budget, Spent};
pub use self::on_limit::{LimitMet, OnLimit};
pub(crate) use self::prompts::excerpt;
pub(crate) use self::record::{Baseline, RoundEnd};
pub use self::record::{CheckResult, Goal, GoalStatus, Stop};
pub use self::spec::GoalSpec;
pub use self::view::{CheckView, GoalView};
