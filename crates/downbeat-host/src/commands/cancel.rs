//! Stopping turns.

use downbeat_domain::{
    CancelReason, Failure, Operation, OperationId, Outcome, Reader, Result, Scope, SessionKey,
    TurnKey,
};

use crate::Host;
use crate::outage::{StopOrder, way_to_stop};

/// Where a cancel stands.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum CancelStatus {
    /// The turn had settled before, so nothing was stored or called.
    AlreadySettled(Outcome),
    /// The prompt had not become a turn, and now never will.
    Removed,
    /// The turn has settled since the cancel was stored, though not always as `canceled`.
    Settled(Outcome),
    /// The cancel is stored, and the worker carries on with it.
    InProgress,
    /// The cancel was given up, and the turn goes on.
    Failed(Failure),
}

/// The result of [`Host::cancel`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CancelReport {
    /// Where it stands.
    pub status: CancelStatus,
    /// The cancel as it stands after its first attempt, if one was stored.
    pub operation: Option<Operation>,
}

impl Host {
    /// Stores a cancel of a turn and every turn below it, and makes the first attempt.
    ///
    /// A prompt that is still queued is removed. `force` kills with no grace period. A repeat
    /// joins the cancel that is stored.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn or prompt.
    pub async fn cancel(&self, turn: &TurnKey, force: bool) -> Result<CancelReport> {
        let core = self.core.clone();
        let turn = turn.clone();
        let command = async move {
            let key = turn.clone();
            if core.is_in_outage().await
                && core
                    .read(move |store| store.find_turn(&key))
                    .await?
                    .is_some_and(|it| it.is_open())
            {
                core.stop_in_outage(StopOrder::Turn(turn.clone()), way_to_stop(force)).await?;
                let outcome = core.read(move |store| store.turn_outcome(&turn)).await?;
                let status = outcome.map_or(CancelStatus::InProgress, CancelStatus::Settled);
                return Ok(CancelReport { status, operation: None });
            }
            let key = turn.clone();
            let claim = core.first_claim();
            let (operation, claimed) = core
                .write(&turn.session, move |tx| {
                    let operation = match tx.read().find_turn(&key)? {
                        Some(_) => tx.cancel(&key, CancelReason::UserRequested, force)?,
                        None => tx.remove_prompt(&key).map(|_| None)?,
                    };
                    Ok((operation.as_ref().map(|o| o.id.clone()), claim(tx, operation.as_ref())?))
                })
                .await?;
            if let Some(claimed) = claimed {
                core.attempt(claimed).await;
            }
            core.read(move |store| cancel_report(store, &turn, operation.as_ref())).await
        };
        self.core.run_to_completion(command).await
    }

    /// Like [`Host::cancel`], but returns only once the turn has settled or the cancel has failed.
    /// While the store [cannot be written](crate::HostBuilder::monitor), it returns once the agents
    /// are dead.
    ///
    /// # Errors
    ///
    /// Those of [`Host::cancel`].
    pub async fn cancel_and_wait(&self, turn: &TurnKey, force: bool) -> Result<CancelReport> {
        let canceled = self.cancel(turn, force).await?;
        let Some(operation) = &canceled.operation else { return Ok(canceled) };
        let canceled = self.wait_for_cancel(turn, operation).await?;
        // What the caller edits before the closing snapshot would count as the turn's.
        let key = turn.clone();
        let is_captured = move |store: Reader<'_>| {
            let turn = store.turn(&key)?;
            Ok((turn.is_open() || turn.is_over()).then_some(()))
        };
        self.wait_until(Scope::Session(turn.session.clone()), is_captured).await?;
        Ok(canceled)
    }

    pub(super) async fn wait_for_cancel(
        &self,
        turn: &TurnKey,
        operation: &Operation,
    ) -> Result<CancelReport> {
        let session = turn.session.clone();
        let root = self.read(move |store| store.session(&session)).await?.root().clone();
        let tree = Scope::Tree(SessionKey::new(&turn.session.workspace, &root));
        let turn = turn.clone();
        let id = operation.id.clone();
        self.wait_until(tree, move |store| {
            let canceled = cancel_report(store, &turn, Some(&id))?;
            Ok((canceled.status != CancelStatus::InProgress).then_some(canceled))
        })
        .await
    }
}

fn cancel_report(
    store: Reader<'_>,
    turn: &TurnKey,
    operation: Option<&OperationId>,
) -> Result<CancelReport> {
    let outcome = store.turn_outcome(turn)?;
    let Some(id) = operation else {
        let status = outcome.map_or(CancelStatus::Removed, CancelStatus::AlreadySettled);
        return Ok(CancelReport { status, operation: None });
    };
    let operation = store.operation(&turn.session.workspace, id)?;
    let status = match (outcome, operation.failure()) {
        (Some(outcome), _) => CancelStatus::Settled(outcome),
        (None, Some(error)) => CancelStatus::Failed(error.clone()),
        (None, None) => CancelStatus::InProgress,
    };
    Ok(CancelReport { status, operation: Some(operation) })
}
