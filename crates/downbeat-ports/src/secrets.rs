//! The secret values of a form, on their way to a runtime.

use std::fmt;

use downbeat_domain::form::Values;
use downbeat_domain::{RequestId, TurnRef};
use serde::{Deserialize, Serialize};

/// The values of a form's secret fields. They are never stored or logged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secrets(Values);

impl Secrets {
    /// The values, by the names of their fields.
    pub fn expose(&self) -> &Values {
        &self.0
    }
}

impl From<Values> for Secrets {
    fn from(values: Values) -> Self {
        Self(values)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({} values)", self.0.len())
    }
}

/// Secret values for a runtime to hold, until an answer that names them wins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecretsCall {
    /// The turn that asked.
    pub turn: TurnRef,
    /// The request.
    pub request: RequestId,
    /// The values.
    pub secrets: Secrets,
}

impl SecretsCall {
    /// `secrets` for `request` of `turn`.
    pub fn new(turn: TurnRef, request: RequestId, secrets: Secrets) -> Self {
        Self { turn, request, secrets }
    }
}
