//! Refusing a goal that could not be kept, and resuming one.

use downbeat_domain::{Agent, Budget, ClientRequestId, GoalSpec, GoalView, Result, Session};
use downbeat_host::Caller;

use crate::App;

impl App {
    /// Refuses a goal that this host could not keep for `agent`.
    ///
    /// # Errors
    ///
    /// Those of [`Host::check_goal`](downbeat_host::Host::check_goal), and `invalid_argument` if it
    /// limits cost and the agent is known to report none.
    pub async fn check_goal(&self, goal: &GoalSpec, agent: &Agent) -> Result<()> {
        self.host.check_goal(goal)?;
        self.check_cost_limit(&goal.budget, agent).await
    }

    /// Has a session's goal go on under the new limits of `budget`, and returns it.
    ///
    /// # Errors
    ///
    /// Those of [`Host::resume_goal`](downbeat_host::Host::resume_goal), and `invalid_argument` if
    /// it gets its first limit on cost and the agent is known to report none.
    pub async fn resume_goal(
        &self,
        session: &Session,
        budget: Budget,
        request: ClientRequestId,
        caller: Caller,
    ) -> Result<GoalView> {
        if session.goal.as_ref().is_some_and(|goal| goal.spec.budget.max_cost.is_none()) {
            self.check_cost_limit(&budget, &session.agent).await?;
        }
        let caller =
            if self.other_node(&session.node).is_none() { caller } else { Caller::default() };
        self.host.resume_goal(&session.key(), budget, request, &caller).await
    }

    async fn check_cost_limit(&self, budget: &Budget, agent: &Agent) -> Result<()> {
        if budget.max_cost.is_some() && self.platform.reports_no_cost(agent).await? {
            return Err(Budget::cost_refusal(agent));
        }
        Ok(())
    }
}
