//! Starting, reading and canceling races.

use downbeat_domain::{ClientRequestId, RaceView};

use super::{Client, Result};
use crate::{CancelRaceRequest, RaceRequest};

impl Client {
    /// Starts a race, and returns once its worktrees are made. A repeat with the same `key` returns
    /// the same race.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the folder, an agent or the goal cannot be used, and `conflict` if a
    /// name is taken or `key` started another race.
    pub async fn start_race(
        &self,
        key: &ClientRequestId,
        request: &RaceRequest,
    ) -> Result<RaceView> {
        self.post(&["races"])?.key(key).body(request)?.json().await
    }

    /// The race that the session `entrant` is in.
    pub async fn race(&self, entrant: &str) -> Result<RaceView> {
        self.get(&["sessions", entrant, "race"])?.json().await
    }

    /// Has every entrant stop, in the race that `entrant` is in. It does not wait for that.
    pub async fn cancel_race(&self, entrant: &str, force: bool) -> Result<RaceView> {
        let request = CancelRaceRequest { force };
        self.post(&["sessions", entrant, "race", "cancel"])?.body(&request)?.json().await
    }
}
