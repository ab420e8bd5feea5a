//! What started a turn.

use serde::{Deserialize, Serialize};

/// What started a turn.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum TurnOrigin {
    /// A prompt, from a person or a program.
    #[default]
    User,
    /// The agent, which began work by itself or started a sub-agent.
    Agent,
    /// A goal that has not been met yet.
    Goal,
    /// A schedule.
    Schedule,
    /// It ran in the agent's own program, and was imported.
    Import,
}

impl TurnOrigin {
    pub(crate) fn is_user(&self) -> bool {
        *self == Self::User
    }
}
