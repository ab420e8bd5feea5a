//! The wire types, which are in `downbeat-api`.

pub use downbeat_api::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An agent that a session can use.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct AgentListing {
    /// Its name.
    pub name: String,
    /// Whether its program was found.
    pub installed: bool,
    /// Whether a new session gets it when none is named.
    pub default: bool,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How to install it.
    pub install: Option<String>,
    /// How to log in to it.
    pub login: Option<String>,
}
