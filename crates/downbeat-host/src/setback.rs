//! Why a piece of background work did not get through, sorted by what to do about it.

use std::fmt;

use downbeat_domain::{Error, ErrorCode, Failure, FailureCode};
use downbeat_ports::RuntimeError;

pub(crate) type Attempt<T> = Result<T, Setback>;

#[derive(Debug)]
pub(crate) enum Setback {
    /// It is worth another try.
    Passing(Failure),
    /// Another try would fare no better.
    Permanent(Failure),
    /// The operation belongs to another attempt now.
    LeaseLost,
}

impl Setback {
    pub(crate) fn passing(message: impl Into<String>) -> Self {
        Self::Passing(FailureCode::RuntimeUnavailable.because(message))
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error.code {
            ErrorCode::LeaseLost => Self::LeaseLost,
            ErrorCode::StoreUnavailable => Self::passing(error.message),
            _ => Self::Permanent(FailureCode::Rejected.because(error.message)),
        }
    }
}

impl From<RuntimeError> for Setback {
    fn from(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Refused(failure) => Self::Permanent(failure),
            other => Self::passing(other.to_string()),
        }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passing(failure) | Self::Permanent(failure) => failure.fmt(f),
            Self::LeaseLost => f.write_str("another attempt has taken the operation over"),
        }
    }
}
