//! Turns faults of SQLite and of the file system into the store's error codes.

use std::io;
use std::path::Path;

use downbeat_domain::{Error, ErrorCode, Result, StoreFaultKind};
use downbeat_ports::adapter::{contradiction, damaged, unavailable};
use rusqlite::{ErrorCode as Sqlite, ffi};

use crate::condition;

const DISK_FULL: &str = "its disk is full";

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
        (Sqlite::DatabaseCorrupt | Sqlite::NotADatabase, _) => {
            condition::note(StoreFaultKind::Damaged, &error);
            damaged(error)
        }
        (Sqlite::DiskFull, _) => disk_full(),
        // A quota looks like this.
        (_, ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMSIZE) => {
            unavailable(format_args!("{DISK_FULL}, or is failing ({error})"))
        }
        (Sqlite::TooBig, _) => ErrorCode::LimitExceeded.because("that is too large to store"),
        (
            _,
            ffi::SQLITE_CONSTRAINT_UNIQUE
            | ffi::SQLITE_CONSTRAINT_PRIMARYKEY
            | ffi::SQLITE_CONSTRAINT_FOREIGNKEY,
        ) => contradiction(error),
        _ => unavailable(error),
    }
}

pub(crate) fn disk_full() -> Error {
    unavailable(format_args!("{DISK_FULL}; make room and try again"))
}

pub(crate) fn is_out_of_room(error: &Error) -> bool {
    error.code == ErrorCode::StoreUnavailable && error.message.contains(DISK_FULL)
}

/// For `map_err`: the file system refused to `verb` the file at `path`.
pub(crate) fn io_error(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        ErrorCode::StoreUnavailable.because(format!("cannot {verb} {}: {error}", path.display()))
    }
}

/// For `map_err`: names the file that could not be opened, and what to do if it is damaged.
pub(crate) fn with_path(path: &Path) -> impl FnOnce(Error) -> Error {
    move |error| {
        let advice = match error.code {
            ErrorCode::StoreDamaged => "; it was left as it is: restore a backup, or move it away",
            _ => "",
        };
        error.code.because(format!("{}: {error}{advice}", path.display()))
    }
}
