//! Keeps stale copies of rows out of the database file.
//!
//! `secure_delete` zeroes a row that is deleted. But when SQLite repacks a page, the old copies of
//! the rows that it moved stay in the page's unused middle, and outlive those rows. No setting
//! clears them short of rewriting the file. So the writer zeroes that part of each page on its way
//! from the write-ahead log to the file, which costs no extra I/O.

#![allow(unsafe_code, reason = "SQLite offers the hook for writing a file only in C")]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use downbeat_domain::Result;
use downbeat_ports::adapter::unavailable;
use rusqlite::{Connection, ffi};

use crate::error::OrStoreError;

/// The first byte of a leaf page, of an index and of a table.
const LEAF_KINDS: [u8; 2] = [0x0a, 0x0d];
const LEAF_HEADER_BYTES: usize = 8;
/// Overflow and free-list pages start with a page number. Up to this one, none looks like a leaf.
const MOST_PAGES: i64 = 0x09ff_ffff;

type Write = unsafe extern "C" fn(*mut ffi::sqlite3_file, *const c_void, c_int, i64) -> c_int;

/// A file's methods with ours for writing, and the one that it replaces.
#[repr(C)]
struct Methods {
    table: ffi::sqlite3_io_methods,
    write: Write,
}

/// Makes `connection` zero the unused part of each leaf page that it writes to the database file.
pub(crate) fn install(connection: &Connection) -> Result<()> {
    connection.pragma_update(None, "max_page_count", MOST_PAGES).or_store_error()?;
    let mut file: *mut ffi::sqlite3_file = ptr::null_mut();
    // SAFETY: The connection is open, and no other thread uses it. This request stores a pointer to
    // its database file in `file`, which is valid until the connection closes.
    let file = unsafe {
        let request = ffi::SQLITE_FCNTL_FILE_POINTER;
        let answer = (&raw mut file).cast();
        ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), request, answer);
        file.as_mut()
    };
    let not_open = || unavailable("its file is not open");
    let file = file.ok_or_else(not_open)?;
    // SAFETY: This is null, or points to a table that lives as long as the file.
    let original = *unsafe { file.pMethods.as_ref() }.ok_or_else(not_open)?;
    let methods = Methods {
        table: ffi::sqlite3_io_methods { xWrite: Some(write), ..original },
        write: original.xWrite.ok_or_else(not_open)?,
    };
    // Never freed, because closing the connection still uses it.
    file.pMethods = Box::into_raw(Box::new(methods)).cast_const().cast();
    Ok(())
}

unsafe extern "C" fn write(
    file: *mut ffi::sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: SQLite passes `length` readable bytes, and a file whose methods `install` has made.
    let (methods, page) = unsafe {
        let bytes = slice::from_raw_parts(data.cast::<u8>(), length.try_into().unwrap_or(0));
        (&*(*file).pMethods.cast::<Methods>(), bytes)
    };
    let is_page = length >= 512 && offset % i64::from(length) == 0;
    let clean = is_page.then(|| scrubbed(page)).flatten();
    let data = clean.as_ref().map_or(data, |clean| clean.as_ptr().cast());
    // SAFETY: These are SQLite's own arguments, or a copy of the same length that outlives the call.
    unsafe { (methods.write)(file, data, length, offset) }
}

/// A copy of `page` with its unused part zeroed, unless it needs none.
fn scrubbed(page: &[u8]) -> Option<Vec<u8>> {
    let unused = unused_part(page)?;
    let mut clean =
        page.get(unused.clone())?.iter().any(|byte| *byte != 0).then(|| page.to_vec())?;
    clean.get_mut(unused)?.fill(0);
    Some(clean)
}

/// What lies between a leaf's list of cells and the cells: <https://sqlite.org/fileformat.html>.
fn unused_part(page: &[u8]) -> Option<Range<usize>> {
    let header: &[u8; LEAF_HEADER_BYTES] = page.first_chunk()?;
    let cells = usize::from(u16::from_be_bytes([header[3], header[4]]));
    let content = usize::from(u16::from_be_bytes([header[5], header[6]]));
    LEAF_KINDS.contains(&header[0]).then_some(LEAF_HEADER_BYTES + 2 * cells..content)
}
