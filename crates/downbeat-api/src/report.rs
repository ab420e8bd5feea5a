//! Asking for a report, and for the result of a run.

use downbeat_domain::{TurnId, Zone};
use serde::{Deserialize, Serialize};

/// What a report covers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct ReportQuery {
    /// How far back it goes, such as `8h` or `7d`. The default is `24h`.
    pub since: Option<String>,
    /// The time zone of its days, such as `Europe/Paris`. The default is UTC.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub time_zone: Option<Zone>,
}

/// Whose result to return.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct ResultQuery {
    /// That of this turn, or of the goal that it began. By default, that of the latest work.
    pub turn: Option<TurnId>,
}
