//! A provider's usage limit, as a turn's failure tells of it.

use serde::{Deserialize, Serialize};

use crate::{Failure, Page, Reader, Result, Timestamp, TurnKey};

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

impl Reader<'_> {
    /// Whether a usage limit ended the turn before `key`.
    pub(crate) fn follows_a_usage_limit(&self, key: &TurnKey) -> Result<bool> {
        let page = Page::newest(1).beyond(Some(key.id.clone()));
        let before = self.rows.turns(&key.session, &page)?.pop();
        let error = before.as_ref().and_then(|turn| turn.result()?.error.as_ref());
        Ok(error.is_some_and(|error| error.usage_limit.is_some()))
    }
}
