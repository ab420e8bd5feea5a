//! Reporting on the work of a stretch of time.

use std::time::Duration;

use downbeat_domain::{Result, WorkReport, WorkspaceId, Zone};

use crate::Host;

impl Host {
    /// What ended in the last `period`, what waits, what changed and what it cost, with the days
    /// of `zone`.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub async fn report(
        &self,
        workspace: WorkspaceId,
        period: Duration,
        zone: Zone,
    ) -> Result<WorkReport> {
        let now = self.core.clock.now();
        self.read(move |store| store.work_report(&workspace, period, now, &zone)).await
    }
}
