//! Reports, and the result of a run.

use downbeat_domain::{RunResult, TurnId, WorkReport};

use super::{Client, Result};
use crate::{ReportQuery, ResultQuery};

impl Client {
    /// What ended, what waits, what changed and what it cost.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if `since` is no duration.
    pub async fn report(&self, query: &ReportQuery) -> Result<WorkReport> {
        self.get(&["report"])?.query(query).json().await
    }

    /// The answer, the changes and the cost of `turn` or the goal that it began, or with none of
    /// the session's latest work. It does not wait for the end.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn, or the session has had no prompt.
    pub async fn result(&self, session: &str, turn: Option<&TurnId>) -> Result<RunResult> {
        let query = ResultQuery { turn: turn.cloned() };
        self.get(&["sessions", session, "result"])?.query(&query).json().await
    }
}
