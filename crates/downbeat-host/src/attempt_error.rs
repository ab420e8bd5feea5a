//! Why a piece of background work failed, by what is to be done about it.

use std::fmt;

use downbeat_domain::{Error, ErrorCode, Failure, FailureCode};
use downbeat_ports::RuntimeError;

pub(crate) type AttemptResult<T> = Result<T, AttemptError>;

#[derive(Debug)]
pub(crate) enum AttemptError {
    /// It is worth another try.
    Transient(Failure),
    /// Another try would fail in the same way.
    Permanent(Failure),
    /// The operation belongs to another attempt now.
    LeaseLost,
}

impl AttemptError {
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::Transient(FailureCode::RuntimeUnavailable.because(message))
    }
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        match error.code {
            ErrorCode::LeaseLost => Self::LeaseLost,
            ErrorCode::StoreUnavailable | ErrorCode::ShuttingDown | ErrorCode::Internal => {
                Self::transient(error.message)
            }
            _ => Self::Permanent(FailureCode::Rejected.because(error.message)),
        }
    }
}

impl From<RuntimeError> for AttemptError {
    fn from(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Refused(failure) => Self::Permanent(failure),
            other => Self::transient(other.to_string()),
        }
    }
}

impl fmt::Display for AttemptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transient(failure) | Self::Permanent(failure) => failure.fmt(f),
            Self::LeaseLost => f.write_str("another attempt has taken the operation over"),
        }
    }
}
