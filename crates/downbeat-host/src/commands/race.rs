//! Starting, awaiting and canceling races.

use downbeat_domain::{NewRace, RaceStatus, RaceView, Result, Scope, SessionKey};
use downbeat_ports::Lock;
use futures_util::FutureExt;

use super::Caller;
use crate::Host;

impl Host {
    /// Stores a race with all its entrants at once, and returns it.
    ///
    /// A repeat of its request id returns the same race, as it now stands.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::start_race`](downbeat_domain::Tx::start_race).
    pub async fn start_race(&self, race: NewRace, caller: &Caller) -> Result<RaceView> {
        let keys = Vec::from_iter(race.entrants.iter().map(|it| it.session.key.clone()));
        let commit = self.core.write(Lock::Store, move |tx| {
            let entrant = tx.start_race(&race)?;
            tx.read().race_view(&entrant)
        });
        let with_caller = |commit, key| self.core.callers.with_caller(key, caller, commit).boxed();
        keys.iter().fold(commit.boxed(), with_caller).await
    }

    /// Waits until no entrant is at work in the race that `entrant` is in.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session or it is in no race, and `shutting_down` if the host
    /// stops first.
    pub async fn wait_for_race(&self, entrant: &SessionKey) -> Result<RaceView> {
        let key = entrant.clone();
        self.wait_until(Scope::Workspace(key.workspace.clone()), move |store| {
            Ok(Some(store.race_view(&key)?).filter(|race| race.status != RaceStatus::Active))
        })
        .await
    }

    /// Stores a cancel of each goal in the race that `entrant` is in, and returns that race.
    ///
    /// `force` ends the grace period. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, or it is in no race.
    pub async fn cancel_race(&self, entrant: &SessionKey, force: bool) -> Result<RaceView> {
        let key = entrant.clone();
        let canceled = self.core.write(Lock::Store, move |tx| {
            tx.cancel_race(&key, force)?;
            tx.read().race_view(&key)
        });
        canceled.await
    }
}
