//! What a failed call means for its transaction.

use std::error::Error as _;

use downbeat_domain::{Error, ErrorCode};
use downbeat_ports::adapter::{contradiction, damaged, unavailable};
use tokio_postgres::error::{Severity, SqlState};

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) kind: Kind,
    pub(crate) error: Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The connection is of no more use. A commit that was on its way may have happened.
    Lost,
    /// Another transaction got in the way. A second try will see what that did.
    Clash,
    /// A lock was not to be had in time.
    Locked,
    /// Another try would fare no better.
    Final,
}

impl Fault {
    pub(crate) fn lost(cause: impl std::fmt::Display) -> Self {
        Self { kind: Kind::Lost, error: unavailable(cause) }
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            return match error.source() {
                Some(cause) => Self::lost(format_args!("{error}: {cause}")),
                None => Self::lost(error),
            };
        };
        // Only the message: the detail can quote a row.
        let message = refusal.message();
        let hangs_up = matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
        let (kind, error) = match *refusal.code() {
            SqlState::INVALID_PASSWORD
            | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | SqlState::INVALID_CATALOG_NAME
            | SqlState::INSUFFICIENT_PRIVILEGE => (Kind::Final, unavailable(message)),
            _ if hangs_up => (Kind::Lost, unavailable(message)),
            // This server has become a standby, and its name may lead to the new primary by now.
            SqlState::READ_ONLY_SQL_TRANSACTION => (Kind::Lost, unavailable(message)),
            SqlState::T_R_DEADLOCK_DETECTED => (Kind::Clash, unavailable(message)),
            SqlState::UNIQUE_VIOLATION => (Kind::Clash, contradiction(message)),
            SqlState::LOCK_NOT_AVAILABLE => (Kind::Locked, unavailable(message)),
            SqlState::FOREIGN_KEY_VIOLATION => (Kind::Final, contradiction(message)),
            SqlState::PROGRAM_LIMIT_EXCEEDED => {
                (Kind::Final, ErrorCode::LimitExceeded.because("that is too large to store"))
            }
            SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => (Kind::Final, damaged(message)),
            _ => (Kind::Final, unavailable(message)),
        };
        Self { kind, error }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { kind: Kind::Final, error }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}
