//! What store adapters have in common: their errors, row decoding and migration status.

#[doc(hidden)]
pub mod codec;
mod dump;
mod migrations;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use downbeat_domain::{Error, ErrorCode, Result};

pub use self::dump::{Dump, DumpRow, Table};
pub use self::migrations::{Migration, MigrationState, Script, Scripts};

/// The store cannot be used at present.
pub fn unavailable(cause: impl fmt::Display) -> Error {
    ErrorCode::StoreUnavailable.because(format!("the store is unavailable: {cause}"))
}

/// The store, or one row of it, cannot be read.
pub fn damaged(cause: impl fmt::Display) -> Error {
    ErrorCode::StoreDamaged.because(format!("the store is damaged: {cause}"))
}

/// A write broke a constraint. It would do so again, so it must not look like something to retry.
pub fn contradiction(cause: impl fmt::Display) -> Error {
    ErrorCode::Conflict.because(format!("that contradicts what is stored: {cause}"))
}

/// A record as JSON.
#[doc(hidden)]
pub fn json(record: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(record)
        .map_err(|error| ErrorCode::InvalidArgument.because(format!("cannot store that: {error}")))
}

/// Runs a caller's job, so that a panic in it fails that call only.
#[doc(hidden)]
pub fn catch_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(ErrorCode::Internal
            .because(format!("a store call panicked ({text}) and changed nothing; this is a bug")))
    })
}
