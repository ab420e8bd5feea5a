//! Schedules: a prompt that runs again at each slot of an interval or a cron line.
//!
//! # Invariant: a slot runs at most once, and one that was taken runs
//!
//! ```text
//!  waiting ── due: [take_slot] ──▶ starting ── the prompt is submitted ── [finish_slot] ──▶ waiting
//!     ▲              │
//!     └── the last run is still at work, so the slot is skipped
//! ```
//!
//! [`Tx::take_slot`](crate::Tx::take_slot) stores the slot as the intent, and moves the next one
//! past the present, so missed slots become one. The prompt's request id follows from the slot. A
//! host that dies while it is starting therefore submits the same prompt again, which is harmless.
//!
//! A schedule is no operation, so it costs the worker nothing. It belongs to the node that has its
//! folder, and only that node takes its slots.

mod cadence;
mod record;
mod rules;
mod view;

pub use self::cadence::Cadence;
pub use self::record::{NewSchedule, RunTemplate, ScheduleKey, ScheduleRecord, Slot};
pub use self::view::{RunStatus, ScheduleRun, ScheduleView};
