//! Writes a commit to the write-ahead log in one system call, where SQLite makes two for each page.
//!
//! # Invariant: all that was gathered is written before the log is synced, read or measured
//!
//! A commit syncs the log before anyone can see it, so it is as durable as without this. Only a
//! commit gathers, up to its sync: a write that fails late then fails all of it, and leaves no hole.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use downbeat_domain::Result;
use rusqlite::Connection;
use rusqlite::ffi::{self, SQLITE_IOERR, SQLITE_OK, sqlite3_file};

use super::{original, write_through};
use crate::connection::run;

/// SQLite's own method writes less than 128 KiB at once.
const MOST_BYTES: usize = 120 << 10;

thread_local! {
    /// Of the one log that this thread writes.
    static GATHERED: RefCell<Gathered> = RefCell::default();
}

#[derive(Default)]
struct Gathered {
    is_on: bool,
    offset: i64,
    bytes: Vec<u8>,
    /// Why some of this commit could not be written.
    failure: Option<c_int>,
}

/// Lets [`commit`] gather the writes of `connection`, whose log must be open.
pub(crate) fn install(connection: &Connection) -> Result<()> {
    super::install(connection, ffi::SQLITE_FCNTL_JOURNAL_POINTER, |original| {
        ffi::sqlite3_io_methods {
            xWrite: Some(write),
            xRead: Some(read),
            xSync: Some(sync),
            xTruncate: Some(truncate),
            xFileSize: Some(size),
            ..original
        }
    })
}

/// Commits the transaction of `connection`, which must have `synchronous = FULL`.
pub(crate) fn commit(connection: &Connection) -> Result<()> {
    GATHERED.with_borrow_mut(|gathered| gathered.is_on = true);
    let committed = run(connection, "COMMIT");
    GATHERED.with_borrow_mut(|gathered| {
        debug_assert!(committed.is_err() || gathered.bytes.is_empty());
        gathered.is_on = false;
        gathered.bytes.clear();
        gathered.failure = None;
    });
    committed
}

impl Gathered {
    /// # Safety
    /// `file` must be the log that was gathered for.
    unsafe fn flush(&mut self, file: *mut sqlite3_file) -> c_int {
        if self.bytes.is_empty() {
            return SQLITE_OK;
        }
        // SAFETY: The caller vouches for `file`.
        let status = unsafe { write_through(file, &self.bytes, self.offset) };
        self.bytes.clear();
        if status != SQLITE_OK {
            self.failure = Some(status);
        }
        status
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: SQLite passes `length` readable bytes, and the log whose methods these are.
    GATHERED.with_borrow_mut(|gathered| unsafe {
        let bytes = super::bytes(data, length);
        if let Some(failure) = gathered.failure {
            return failure;
        }
        if !gathered.is_on {
            return write_through(file, bytes, offset);
        }
        let held = gathered.bytes.len();
        let follows = usize::try_from(offset - gathered.offset) == Ok(held);
        if held == 0 || !follows || held + bytes.len() > MOST_BYTES {
            match gathered.flush(file) {
                SQLITE_OK => gathered.offset = offset,
                failure => return failure,
            }
        }
        gathered.bytes.extend_from_slice(bytes);
        SQLITE_OK
    })
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
    // SAFETY: These are SQLite's own arguments, for the log whose methods these are.
    GATHERED.with_borrow_mut(|gathered| unsafe {
        gathered.is_on = false;
        gathered.flush(file);
        let sync = || original(file).xSync.map_or(SQLITE_IOERR, |sync| sync(file, flags));
        gathered.failure.unwrap_or_else(sync)
    })
}

/// Defines methods that write what was gathered, and then do as the file's own.
macro_rules! after_flush {
    ($($name:ident = $method:ident($($argument:ident: $type:ty),*);)+) => {$(
        unsafe extern "C" fn $name(file: *mut sqlite3_file, $($argument: $type),*) -> c_int {
            // SAFETY: These are SQLite's own arguments, for the log whose methods these are.
            unsafe {
                match (GATHERED.with_borrow_mut(|it| it.flush(file)), original(file).$method) {
                    (SQLITE_OK, Some(method)) => method(file, $($argument),*),
                    (SQLITE_OK, None) => SQLITE_IOERR,
                    (failure, _) => failure,
                }
            }
        }
    )+};
}

after_flush! {
    read = xRead(data: *mut c_void, length: c_int, offset: i64);
    truncate = xTruncate(size: i64);
    size = xFileSize(size: *mut i64);
}
