//! Why a request failed.

use downbeat_domain::ErrorCode;
use reqwest::StatusCode;

use crate::ErrorBody;

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The code of an error that has no more exact one.
const NO_CODE: &str = "error";

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The daemon refused the request, or the client did before sending it.
    #[error("{message}")]
    #[non_exhaustive]
    Refused {
        /// What to match on, such as `not_found`. A newer daemon may have new codes.
        code: String,
        /// The cause and what to do next, for a person.
        message: String,
    },
    /// A [`Launcher`](super::Launcher) could not start the daemon.
    #[error("{message}")]
    #[non_exhaustive]
    NotStarted {
        /// What to match on, such as `store_locked`.
        code: String,
        /// The cause and what to do next, for a person.
        message: String,
    },
    /// No daemon answered.
    #[error("cannot reach a daemon at {address}")]
    #[non_exhaustive]
    Unreachable {
        /// The URL, or the path of the socket.
        address: String,
        /// What the connection failed with.
        source: Cause,
    },
    /// The connection broke too often in a row. The request may have taken effect, so repeat it
    /// only with the same key.
    #[error("the daemon keeps hanging up; run `downbeat doctor`")]
    #[non_exhaustive]
    Disconnected {
        /// What the last connection failed with.
        source: Cause,
    },
    /// The reply is not what this version expects.
    #[error("the daemon's reply cannot be read; run `downbeat daemon restart`")]
    #[non_exhaustive]
    UnreadableReply {
        /// What is wrong with it.
        source: Cause,
    },
}

impl Error {
    /// The error with which a [`Launcher`](super::Launcher) gives up.
    pub fn not_started(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::NotStarted { code: code.into(), message: message.into() }
    }

    /// What to match on, such as `not_found`. It is `error` where the connection is at fault.
    pub fn code(&self) -> &str {
        match self {
            Self::Refused { code, .. } | Self::NotStarted { code, .. } => code,
            Self::Unreachable { .. } | Self::Disconnected { .. } | Self::UnreadableReply { .. } => {
                NO_CODE
            }
        }
    }

    /// Whether its code is `code`.
    pub fn is(&self, code: ErrorCode) -> bool {
        self.code().parse() == Ok(code)
    }

    pub(super) fn refused(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::Refused { code: code.to_string(), message: message.into() }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::refused(ErrorCode::InvalidArgument, message.to_string())
    }

    pub(super) fn unreadable(cause: impl Into<Cause>) -> Self {
        Self::UnreadableReply { source: cause.into() }
    }

    /// The error in a response that is no success.
    pub(super) fn from_response(status: StatusCode, body: &[u8]) -> Self {
        match serde_json::from_slice(body) {
            Ok(ErrorBody { error }) => Self::Refused { code: error.code, message: error.message },
            Err(_) if status == StatusCode::URI_TOO_LONG => {
                Self::refused(ErrorCode::LimitExceeded, "an argument is too long; shorten it")
            }
            Err(_) => {
                let message = format!("the daemon answered {status}");
                Self::Refused { code: NO_CODE.into(), message }
            }
        }
    }
}
