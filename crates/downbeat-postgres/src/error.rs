//! Classifies a failed database call by whether its transaction can be retried.

use std::error::Error as _;

use downbeat_domain::{Error, ErrorCode};
use downbeat_ports::adapter::{contradiction, damaged, unavailable};
use tokio_postgres::error::{Severity, SqlState};

#[derive(Debug, Clone)]
pub(crate) struct DatabaseError {
    pub(crate) kind: ErrorKind,
    pub(crate) error: Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The connection is broken. A commit that was in flight may have succeeded.
    ConnectionLost,
    /// It conflicted with another transaction. A retry will see what that one committed.
    Conflict,
    /// A lock could not be taken in time.
    Locked,
    /// A retry would fail in the same way.
    Permanent,
}

impl DatabaseError {
    pub(crate) fn connection_lost(cause: impl std::fmt::Display) -> Self {
        Self { kind: ErrorKind::ConnectionLost, error: unavailable(cause) }
    }
}

impl From<tokio_postgres::Error> for DatabaseError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(server_error) = error.as_db_error() else {
            return match error.source() {
                Some(cause) => Self::connection_lost(format_args!("{error}: {cause}")),
                None => Self::connection_lost(error),
            };
        };
        // Only the message: the detail can quote a row.
        let message = server_error.message();
        let closes_connection =
            matches!(server_error.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
        let (kind, error) = match *server_error.code() {
            SqlState::INVALID_PASSWORD
            | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | SqlState::INVALID_CATALOG_NAME
            | SqlState::INSUFFICIENT_PRIVILEGE => (ErrorKind::Permanent, unavailable(message)),
            _ if closes_connection => (ErrorKind::ConnectionLost, unavailable(message)),
            // This server has become a standby, and its name may lead to the new primary by now.
            SqlState::READ_ONLY_SQL_TRANSACTION => {
                (ErrorKind::ConnectionLost, unavailable(message))
            }
            SqlState::T_R_DEADLOCK_DETECTED => (ErrorKind::Conflict, unavailable(message)),
            SqlState::UNIQUE_VIOLATION => (ErrorKind::Conflict, contradiction(message)),
            SqlState::LOCK_NOT_AVAILABLE => (ErrorKind::Locked, unavailable(message)),
            SqlState::FOREIGN_KEY_VIOLATION => (ErrorKind::Permanent, contradiction(message)),
            SqlState::PROGRAM_LIMIT_EXCEEDED => (
                ErrorKind::Permanent,
                ErrorCode::LimitExceeded.because("that is too large to store"),
            ),
            SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => {
                (ErrorKind::Permanent, damaged(message))
            }
            _ => (ErrorKind::Permanent, unavailable(message)),
        };
        Self { kind, error }
    }
}

impl From<Error> for DatabaseError {
    fn from(error: Error) -> Self {
        Self { kind: ErrorKind::Permanent, error }
    }
}

impl From<DatabaseError> for Error {
    fn from(failure: DatabaseError) -> Self {
        failure.error
    }
}
