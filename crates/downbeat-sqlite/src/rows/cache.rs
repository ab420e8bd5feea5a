//! What the writer remembers of the rows that it has lately read or written.
//!
//! # Invariant: it holds only what the open transaction would read
//!
//! So it is cleared by a deletion, by a rollback, and by a commit of any other program.

use std::any::Any;
use std::collections::HashMap;

use downbeat_domain::Cursor;

use super::codec::Stored;

/// Past this, counted as JSON, it starts afresh. The rows of a few hundred busy sessions fit.
const MOST_BYTES: usize = 1 << 20;
const LARGEST_ROW_BYTES: usize = 16 << 10;
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Cache {
    /// Each is an `Option` of a record, with its size: that a row is missing is remembered too.
    rows: HashMap<RowKey, (Box<dyn Any + Send>, usize)>,
    /// The numbers of names, by what they are within.
    names: HashMap<i64, HashMap<String, i64>>,
    pub(super) head: Option<Cursor>,
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct RowKey(String);

impl RowKey {
    /// No id holds a control character.
    pub(super) fn of<T: Stored>(ids: &[&str]) -> Self {
        let mut key = String::with_capacity(ENTRY_BYTES * 2);
        key.extend(ids.iter().flat_map(|id| [id, "\n"]).chain([T::TABLE]));
        Self(key)
    }
}

impl Cache {
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn row<T: Stored>(&self, key: &RowKey) -> Option<Option<T>> {
        self.rows.get(key)?.0.downcast_ref().cloned()
    }

    pub(super) fn keep_row<T: Stored>(&mut self, key: RowKey, row: Option<&T>, bytes: usize) {
        self.bytes -= self.rows.remove(&key).map_or(0, |(_, bytes)| ENTRY_BYTES + bytes);
        if bytes <= LARGEST_ROW_BYTES {
            self.grow(bytes);
            self.rows.insert(key, (Box::new(row.cloned()), bytes));
        }
    }

    pub(super) fn number(&self, within: i64, name: &str) -> Option<i64> {
        self.names.get(&within)?.get(name).copied()
    }

    pub(super) fn keep_number(&mut self, within: i64, name: &str, number: i64) {
        self.grow(name.len());
        self.names.entry(within).or_default().insert(name.to_owned(), number);
    }

    fn grow(&mut self, bytes: usize) {
        if self.bytes > MOST_BYTES {
            self.clear();
        }
        self.bytes += ENTRY_BYTES + bytes;
    }
}
