//! The writer's cache of the rows that it has recently read or written.
//!
//! # Invariant: it holds only what the open transaction would read
//!
//! So it is cleared by a deletion, by a rollback, and by a commit of any other program.

use std::any::Any;
use std::collections::HashMap;

use downbeat_domain::Cursor;
use downbeat_ports::adapter::codec::Record;

/// The cache is cleared when it passes this size, counted as JSON.
/// The rows of a few hundred busy sessions fit.
const MAX_BYTES: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 16 << 10;
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Cache {
    /// An `Option` of a record, and its size. `None` records that the row does not exist.
    rows: HashMap<RowKey, (Box<dyn Any + Send>, usize)>,
    /// The interned ids of the event log, by parent and then by name.
    names: HashMap<i64, HashMap<String, i64>>,
    pub(super) head: Option<Cursor>,
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct RowKey(String);

impl RowKey {
    /// Joins `ids` with newlines, which is unambiguous because no id holds a control character.
    pub(super) fn of<T: Record>(ids: &[&str]) -> Self {
        let mut key = String::with_capacity(ENTRY_BYTES * 2);
        key.extend(ids.iter().flat_map(|id| [id, "\n"]).chain([T::TABLE]));
        Self(key)
    }
}

impl Cache {
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn row<T: Record>(&self, key: &RowKey) -> Option<Option<T>> {
        self.rows.get(key)?.0.downcast_ref().cloned()
    }

    pub(super) fn insert_row<T: Record>(&mut self, key: RowKey, row: Option<&T>, bytes: usize) {
        self.bytes -= self.rows.remove(&key).map_or(0, |(_, bytes)| ENTRY_BYTES + bytes);
        if bytes <= MAX_ROW_BYTES {
            self.reserve(bytes);
            self.rows.insert(key, (Box::new(row.cloned()), bytes));
        }
    }

    pub(super) fn interned_id(&self, parent: i64, name: &str) -> Option<i64> {
        self.names.get(&parent)?.get(name).copied()
    }

    pub(super) fn insert_interned_id(&mut self, parent: i64, name: &str, id: i64) {
        self.reserve(name.len());
        self.names.entry(parent).or_default().insert(name.to_owned(), id);
    }

    fn reserve(&mut self, bytes: usize) {
        if self.bytes > MAX_BYTES {
            self.clear();
        }
        self.bytes += ENTRY_BYTES + bytes;
    }
}
