//! Hooks on how the writer's connection writes its two files.

#![allow(unsafe_code, reason = "SQLite offers the hooks for its files only in C")]

pub(crate) mod gather;
pub(crate) mod scrub;

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use downbeat_domain::Result;
use downbeat_ports::adapter::unavailable;
use rusqlite::Connection;
use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods};

/// A file's methods with the hooks in, and as they were.
#[repr(C)]
struct Methods {
    hooked: sqlite3_io_methods,
    original: sqlite3_io_methods,
}

/// Gives the file that `request` points to the methods that `hook` makes of its own.
fn install(
    connection: &Connection,
    request: c_int,
    hook: impl FnOnce(sqlite3_io_methods) -> sqlite3_io_methods,
) -> Result<()> {
    let mut file: *mut sqlite3_file = ptr::null_mut();
    // SAFETY: The connection is open, and no other thread uses it. Each request that is passed here
    // stores a pointer to one of its files in `file`, which stays valid during this call.
    let file = unsafe {
        let answer = (&raw mut file).cast();
        ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), request, answer);
        file.as_mut()
    };
    let not_open = || unavailable("its file is not open");
    let file = file.ok_or_else(not_open)?;
    // SAFETY: This is null, or points to a table that lives as long as the file.
    let original = *unsafe { file.pMethods.as_ref() }.ok_or_else(not_open)?;
    // Never freed, because closing the connection still uses it.
    let methods = Box::new(Methods { hooked: hook(original), original });
    file.pMethods = Box::into_raw(methods).cast_const().cast();
    Ok(())
}

/// # Safety
/// `file` must be open, with methods that [`install`] has made.
unsafe fn original(file: *mut sqlite3_file) -> &'static sqlite3_io_methods {
    // SAFETY: Such methods are the first field of a `Methods` that is never freed.
    unsafe { &(*(*file).pMethods.cast::<Methods>()).original }
}

/// Writes `bytes` with the file's own method.
///
/// # Safety
/// As for [`original`].
unsafe fn write_through(file: *mut sqlite3_file, bytes: &[u8], offset: i64) -> c_int {
    // SAFETY: The caller vouches for `file`, and `bytes` outlives the call.
    unsafe {
        match (original(file).xWrite, bytes.len().try_into()) {
            (Some(write), Ok(length)) => write(file, bytes.as_ptr().cast(), length, offset),
            _ => ffi::SQLITE_IOERR_WRITE,
        }
    }
}

/// # Safety
/// `data` must point to `length` bytes that stay as they are during `'a`.
unsafe fn bytes<'a>(data: *const c_void, length: c_int) -> &'a [u8] {
    // SAFETY: The caller vouches for it.
    unsafe { slice::from_raw_parts(data.cast(), length.try_into().unwrap_or(0)) }
}
