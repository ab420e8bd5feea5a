//! Reading, resuming and canceling goals.

use downbeat_domain::{ClientRequestId, GoalView, TurnId};

use super::{Client, Result};
use crate::{CancelGoalRequest, ResumeGoalRequest};

impl Client {
    /// A session's latest goal or budget.
    ///
    /// # Errors
    ///
    /// `not_found` if it has had none.
    pub async fn goal(&self, session: &str) -> Result<GoalView> {
        self.get(&["sessions", session, "goal"])?.json().await
    }

    /// Has a goal go on under new limits. A repeat with the same `key` changes nothing.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if its limits leave no room, and `subject_state` if it has succeeded.
    pub async fn resume_goal(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &ResumeGoalRequest,
    ) -> Result<GoalView> {
        self.post(&["sessions", session, "goal", "resume"])?.key(key).body(request)?.json().await
    }

    /// Ends the goal with the id `goal`, and returns once its turn or its check has stopped.
    pub async fn cancel_goal(&self, session: &str, goal: &TurnId, force: bool) -> Result<GoalView> {
        let request = CancelGoalRequest { goal: Some(goal.clone()), force };
        self.post(&["sessions", session, "goal", "cancel"])?.body(&request)?.json().await
    }
}
