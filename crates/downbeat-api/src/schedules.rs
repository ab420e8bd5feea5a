//! Adding and removing schedules.

#[cfg(feature = "openapi")]
use downbeat_domain::spelling::Amount;
use downbeat_domain::spelling::read_millis;
use downbeat_domain::{ScheduleName, SessionName, Zone};
use serde::{Deserialize, Serialize};

use crate::TurnRequest;

/// A request to send a prompt at each slot of an interval or of a cron line.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ScheduleRequest {
    /// The schedule's name.
    pub name: ScheduleName,
    /// The interval, in milliseconds or spelled like `8h`.
    #[serde(default, deserialize_with = "read_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub every: Option<u64>,
    /// The cron line, in place of an interval.
    pub cron: Option<String>,
    /// The zone of the cron line; by default that of `turn`, or UTC.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub time_zone: Option<Zone>,
    /// The session of every run, which is made if it is new. With none, each run makes its own.
    pub session: Option<SessionName>,
    /// What each run sends.
    pub turn: TurnRequest,
}

impl ScheduleRequest {
    /// A request for the schedule `name`. It still needs `every` or `cron`.
    pub fn new(name: ScheduleName, turn: TurnRequest) -> Self {
        Self { name, every: None, cron: None, time_zone: None, session: None, turn }
    }
}

/// A schedule that is gone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ScheduleRemoved {
    /// Its name.
    pub removed: ScheduleName,
}

impl ScheduleRemoved {
    /// The reply that says that `removed` is gone.
    pub fn new(removed: ScheduleName) -> Self {
        Self { removed }
    }
}
