//! Resuming, canceling and awaiting goals, and giving a turn a timeout.

use std::time::Duration;

use downbeat_domain::goal::Stop;
use downbeat_domain::{
    Budget, ClientRequestId, ErrorCode, GoalSpec, GoalStatus, GoalView, Result, Scope, SessionKey,
    TurnId, TurnKey,
};

use super::{Caller, CancelStatus};
use crate::Host;
use crate::outage::{StopOrder, way_to_stop};

impl Host {
    /// Refuses a goal that is not valid, or that this host has no means to keep.
    ///
    /// # Errors
    ///
    /// Those of [`GoalSpec::check`], and `invalid_argument` if it has a check and the host runs no
    /// commands, or protects paths and the host takes no snapshots.
    pub fn check_goal(&self, goal: &GoalSpec) -> Result<()> {
        goal.check()?;
        if goal.until.is_some() {
            self.core.commands()?;
        }
        let has_snapshots = self.core.snapshots.is_some() && self.core.config().snapshots.enabled;
        if !goal.protect.is_empty() && !has_snapshots {
            let message = "--protect compares snapshots, which are off; enable [snapshots]";
            return Err(ErrorCode::InvalidArgument.because(message));
        }
        Ok(())
    }

    /// Has a session's goal go on under the new limits of `budget`, and returns it.
    ///
    /// Its checks, and its next agent, get the environment of `caller`. A repeat of `request`
    /// changes nothing.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::resume_goal`](downbeat_domain::Tx::resume_goal).
    pub async fn resume_goal(
        &self,
        session: &SessionKey,
        budget: Budget,
        request: ClientRequestId,
        caller: &Caller,
    ) -> Result<GoalView> {
        let key = session.clone();
        let commit = self.core.write(session, move |tx| {
            tx.resume_goal(&key, &budget, &request)?;
            tx.read().goal_view(&key)
        });
        self.core.callers.with_caller(session, caller, commit).await
    }

    /// Cancels a session's goal with its turn or its check, and returns it once that has stopped.
    ///
    /// It changes nothing if the goal has ended, or `only` is given and is another goal's id.
    /// `force` kills the agent with no grace period.
    ///
    /// # Errors
    ///
    /// `not_found` if the session has no goal, and `subject_state` if its turn goes on.
    pub async fn cancel_goal(
        &self,
        session: &SessionKey,
        only: Option<TurnId>,
        force: bool,
    ) -> Result<GoalView> {
        if self.core.is_in_outage().await {
            return self.cancel_goal_in_outage(session, only, force).await;
        }
        let key = session.clone();
        let commit = self.core.write(session, move |tx| {
            let goal = tx.read().goal_view(&key)?;
            if only.as_ref().is_some_and(|id| id != &goal.id) {
                return Ok(None);
            }
            tx.cancel_goal(&key, Stop::requested(), force)
        });
        if let Some(cancel) = commit.await?
            && let CancelStatus::Failed(error) =
                self.wait_for_cancel(&cancel.subject.turn, &cancel).await?.status
        {
            let message = format!("the goal's turn could not be canceled: {error}; try --force");
            return Err(ErrorCode::SubjectState.because(message));
        }
        self.wait_for_goal_to_stop(session).await?;
        let key = session.clone();
        self.read(move |store| store.goal_view(&key)).await
    }

    async fn cancel_goal_in_outage(
        &self,
        session: &SessionKey,
        only: Option<TurnId>,
        force: bool,
    ) -> Result<GoalView> {
        let view = || {
            let key = session.clone();
            self.read(move |store| store.goal_view(&key))
        };
        let goal = view().await?;
        if goal.status.is_open() && only.is_none_or(|id| id == goal.id) {
            self.core.stop_in_outage(StopOrder::Goal(session.clone()), way_to_stop(force)).await?;
        }
        view().await
    }

    /// Waits until a session's goal has paused or ended, and returns it.
    ///
    /// # Errors
    ///
    /// `not_found` if the session has no goal, or `shutting_down` if the host stops first.
    pub async fn wait_for_goal(&self, session: &SessionKey) -> Result<GoalView> {
        let key = session.clone();
        self.wait_until(Scope::Session(key.clone()), move |store| {
            Ok(Some(store.goal_view(&key)?).filter(|goal| goal.status != GoalStatus::Active))
        })
        .await
    }

    /// Has a turn canceled after `timeout`. See [`Tx::set_timeout`](downbeat_domain::Tx::set_timeout).
    pub async fn set_timeout(&self, turn: &TurnKey, timeout: Duration) -> Result<()> {
        let key = turn.clone();
        self.core.write(&turn.session, move |tx| tx.set_timeout(&key, timeout)).await
    }

    /// Waits until a cancel of the session's goal, if there is one, has taken effect. The caller
    /// has seen its turn stop, so one that is open now came later and is not waited for.
    pub(super) async fn wait_for_goal_to_stop(&self, session: &SessionKey) -> Result<()> {
        let key = session.clone();
        self.wait_until(Scope::Session(key.clone()), move |store| {
            let session = store.session(&key)?;
            let has_stopped = session.goal_view().is_none_or(|goal| !goal.stopping);
            Ok((has_stopped || session.active_turn.is_some()).then_some(()))
        })
        .await
    }
}
