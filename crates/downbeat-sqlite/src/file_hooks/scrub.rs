//! Keeps stale copies of rows out of the database file.
//!
//! `secure_delete` zeroes a row that is deleted. But when SQLite repacks a page, the old copies of
//! the rows that it moved stay in the page's unused middle, and outlive those rows. No setting
//! clears them short of rewriting the file. So the writer zeroes that part of each page on its way
//! from the write-ahead log to the file, which costs no extra I/O.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use downbeat_domain::Result;
use rusqlite::{Connection, ffi};

use crate::error::OrStoreError;

/// The first byte of a leaf page, of an index and of a table.
const LEAF_KINDS: [u8; 2] = [0x0a, 0x0d];
const LEAF_HEADER_BYTES: usize = 8;
/// Overflow and free-list pages start with a page number. Up to this one, none looks like a leaf.
const MOST_PAGES: i64 = 0x09ff_ffff;

/// Makes `connection` zero the unused part of each leaf page that it writes to the database file.
pub(crate) fn install(connection: &Connection) -> Result<()> {
    connection.pragma_update(None, "max_page_count", MOST_PAGES).or_store_error()?;
    super::install(connection, ffi::SQLITE_FCNTL_FILE_POINTER, |original| ffi::sqlite3_io_methods {
        xWrite: Some(write),
        ..original
    })
}

unsafe extern "C" fn write(
    file: *mut ffi::sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: SQLite passes `length` readable bytes.
    let page = unsafe { super::bytes(data, length) };
    let is_page = length >= 512 && offset % i64::from(length) == 0;
    let clean = is_page.then(|| scrubbed(page)).flatten();
    // SAFETY: SQLite found this function among the methods of `file`.
    unsafe { super::write_through(file, clean.as_deref().unwrap_or(page), offset) }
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
