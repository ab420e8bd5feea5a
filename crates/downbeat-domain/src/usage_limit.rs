//! A provider's usage limit, as a turn's failure tells of it.

use serde::{Deserialize, Serialize};

use crate::{Failure, Timestamp};

/// A provider's refusal to do more work for this account for now.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct UsageLimit {
    /// When the provider takes work again, if the agent said.
    pub resets_at: Option<Timestamp>,
}

impl Failure {
    /// This failure, marked as a usage limit that resets at `resets_at`. Its message says so too.
    #[must_use]
    pub fn at_usage_limit(self, resets_at: Option<Timestamp>) -> Self {
        let message = match resets_at {
            Some(time) => format!("{} (a usage limit, which resets at {time})", self.message),
            None => format!("{} (a usage limit, with no reset time given)", self.message),
        };
        Self { message, usage_limit: Some(UsageLimit { resets_at }), ..self }
    }
}
