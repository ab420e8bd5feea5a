//! Adding, listing and removing schedules.

use downbeat_domain::{ClientRequestId, ScheduleName, ScheduleView};
use reqwest::Method;

use super::{Client, Result};
use crate::{ScheduleRemoved, ScheduleRequest};

impl Client {
    /// Adds a schedule. A repeat with the same `key` returns the same one.
    ///
    /// # Errors
    ///
    /// `conflict` if its name is taken, and `invalid_argument` if its times, its folder or its agent
    /// cannot be used.
    pub async fn add_schedule(
        &self,
        key: &ClientRequestId,
        request: &ScheduleRequest,
    ) -> Result<ScheduleView> {
        self.post(&["schedules"])?.key(key).body(request)?.json().await
    }

    /// The schedules, by name.
    pub async fn schedules(&self) -> Result<Vec<ScheduleView>> {
        self.get(&["schedules"])?.json().await
    }

    /// One schedule, with all of its prompt.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule.
    pub async fn schedule(&self, name: &ScheduleName) -> Result<ScheduleView> {
        self.get(&["schedules", name.as_str()])?.json().await
    }

    /// Lets a paused schedule run again, from its next slot on. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule.
    pub async fn resume_schedule(&self, name: &ScheduleName) -> Result<ScheduleView> {
        self.post(&["schedules", name.as_str(), "resume"])?.json().await
    }

    /// Removes a schedule. A run that has begun goes on. A repeat with the same `key` succeeds.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule.
    pub async fn remove_schedule(
        &self,
        name: &ScheduleName,
        key: &ClientRequestId,
    ) -> Result<ScheduleRemoved> {
        self.call(Method::DELETE, &["schedules", name.as_str()])?.key(key).json().await
    }
}
