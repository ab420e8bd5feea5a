//! Turns faults of SQLite and of the file system into the store's error codes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{fmt, io};

use downbeat_domain::{Error, ErrorCode, Result};
use rusqlite::{ErrorCode as Sqlite, ffi};

pub(crate) trait OrStoreError<T> {
    fn or_store_error(self) -> Result<T>;
}

impl<T> OrStoreError<T> for rusqlite::Result<T> {
    fn or_store_error(self) -> Result<T> {
        self.map_err(classify)
    }
}

fn classify(error: rusqlite::Error) -> Error {
    let Some(fault) = error.sqlite_error() else {
        return match error {
            rusqlite::Error::InvalidColumnType(..)
            | rusqlite::Error::IntegralValueOutOfRange(..)
            | rusqlite::Error::FromSqlConversionFailure(..)
            | rusqlite::Error::Utf8Error(..) => damaged(error),
            _ => unavailable(error),
        };
    };
    match (fault.code, fault.extended_code) {
        (Sqlite::DatabaseCorrupt | Sqlite::NotADatabase, _) => damaged(error),
        (Sqlite::DiskFull, _) => unavailable("its disk is full; make room and try again"),
        (Sqlite::TooBig, _) => ErrorCode::LimitExceeded.because("that is too large to store"),
        // The same write would fail again, so it must not look like something to retry.
        (
            _,
            ffi::SQLITE_CONSTRAINT_UNIQUE
            | ffi::SQLITE_CONSTRAINT_PRIMARYKEY
            | ffi::SQLITE_CONSTRAINT_FOREIGNKEY,
        ) => ErrorCode::Conflict.because(format!("that contradicts what is stored: {error}")),
        _ => unavailable(error),
    }
}

pub(crate) fn unavailable(cause: impl fmt::Display) -> Error {
    ErrorCode::StoreUnavailable.because(format!("the store is unavailable: {cause}"))
}

pub(crate) fn damaged(cause: impl fmt::Display) -> Error {
    ErrorCode::StoreDamaged.because(format!("the store is damaged: {cause}"))
}

/// For `map_err`: the file system refused to `verb` the file at `path`.
pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        ErrorCode::StoreUnavailable.because(format!("cannot {verb} {}: {error}", path.display()))
    }
}

/// For `map_err`: names the file that could not be opened, and what to do if it is damaged.
pub(crate) fn naming(path: &Path) -> impl FnOnce(Error) -> Error {
    move |error| {
        let advice = match error.code {
            ErrorCode::StoreDamaged => "; it was left as it is: restore a backup, or move it away",
            _ => "",
        };
        error.code.because(format!("{}: {error}{advice}", path.display()))
    }
}

/// Runs a caller's code, so that a panic in it fails that call only.
pub(crate) fn contain<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(ErrorCode::StoreUnavailable
            .because(format!("a store call panicked ({text}) and changed nothing; this is a bug")))
    })
}
