//! Why a call was refused, or could not be carried out.

use serde::{Deserialize, Serialize};

/// The result of a call that the rules or the store may refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a fault. A refused call has changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What to match on.
    pub code: ErrorCode,
    /// The cause and what to do next, for a person.
    pub message: String,
}

/// One variant for each thing that a caller would do differently.
#[derive(
    Debug,
    Clone,
    Copy,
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
pub enum ErrorCode {
    /// The input is wrong in itself.
    InvalidArgument,
    /// No such session, turn, interaction or operation.
    NotFound,
    /// The id was used before, for something else.
    Conflict,
    /// The thing acted on is missing, or in a state that does not allow this.
    SubjectState,
    /// Another attempt holds the operation now.
    LeaseLost,
    /// The session already has an open turn.
    TurnActive,
    /// Nothing new may appear below a turn that is being canceled.
    CancelStarted,
    /// A limit was passed.
    LimitExceeded,
    /// Another host holds the store.
    StoreLocked,
    /// A later version of Downbeat has migrated the store.
    StoreTooNew,
    /// The store cannot be used at present. A write may or may not have committed.
    StoreUnavailable,
    /// The store, or one row of it, cannot be read.
    StoreDamaged,
    /// The host is stopping. The call may or may not have committed, so repeat it with the next.
    ShuttingDown,
    /// A file or a program that the call needed has failed, though the input was right.
    Io,
    /// Downbeat has a bug, such as a panic.
    Internal,
}

impl ErrorCode {
    /// An error with this code.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into() }
    }
}

impl Error {
    /// Whether the call was refused, and so changed nothing. Any other error is a fault of the
    /// store, the machine or Downbeat.
    pub fn is_refusal(&self) -> bool {
        use ErrorCode::*;
        match self.code {
            InvalidArgument | NotFound | Conflict | SubjectState | LeaseLost | TurnActive
            | CancelStarted | LimitExceeded => true,
            StoreLocked | StoreTooNew | StoreUnavailable | StoreDamaged | ShuttingDown | Io
            | Internal => false,
        }
    }

    /// Whether the same call may succeed later, with nothing put right in between.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, ErrorCode::StoreUnavailable | ErrorCode::ShuttingDown)
    }
}

/// Returns early with a refusal.
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::ErrorCode::$code.because(format!($($message)+)))
    };
}
pub(crate) use refuse;
