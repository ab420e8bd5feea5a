//! Accounts of work: what a stretch of time brought, and how one run ended.
//!
//! Both are read from the turns, so nothing is stored for them and they cannot drift from the record.

mod run_result;
mod standing;
mod tally;
mod work_report;

pub use self::run_result::RunResult;
pub use self::standing::Standing;
pub use self::tally::Tally;
pub use self::work_report::{AgentTally, DayTally, SessionTally, WorkReport};
