//! The writer's cache of the rows that it has recently read or written.
//!
//! # Invariant: it holds only what the open transaction would read
//!
//! So it is cleared by a deletion, by a rollback, and by a commit of any other program.

use std::any::Any;
use std::collections::HashMap;

use downbeat_domain::Cursor;
use downbeat_ports::adapter::codec::Record;
use foldhash::fast::RandomState;

/// The size of a generation, counted as JSON. The rows of a few hundred busy sessions fit.
const GENERATION_BYTES: usize = 1 << 19;
const MAX_ROW_BYTES: usize = 16 << 10;
const ENTRY_BYTES: usize = 64;

/// When the newer generation is full, the older is dropped. An entry that is used moves to the
/// newer, so the rows of open work stay while those of finished work pass through.
#[derive(Default)]
pub(crate) struct Cache {
    newer: Generation,
    older: Generation,
    newer_bytes: usize,
    /// The key that is being looked up. It is kept so that a hit allocates none.
    key: Vec<u8>,
    pub(super) head: Option<Cursor>,
}

type Generation = HashMap<Box<[u8]>, Entry, RandomState>;

struct Entry {
    /// An interned id, or an `Option` of a record. `None` records that the row does not exist.
    value: Box<dyn Any + Send>,
    bytes: usize,
}

impl Cache {
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn row<T: Record>(&mut self, ids: &[&str]) -> Option<Option<T>> {
        self.select_row::<T>(ids);
        self.get()
    }

    pub(super) fn insert_row<T: Record>(&mut self, ids: &[&str], row: Option<&T>, bytes: usize) {
        self.select_row::<T>(ids);
        if bytes <= MAX_ROW_BYTES {
            self.put(row.cloned(), bytes);
        } else {
            self.older.remove(&*self.key);
            self.newer_bytes -= self.newer.remove(&*self.key).map_or(0, |entry| entry.bytes);
        }
    }

    pub(super) fn interned_id(&mut self, parent: i64, name: &str) -> Option<i64> {
        self.select_name(parent, name);
        self.get()
    }

    pub(super) fn insert_interned_id(&mut self, parent: i64, name: &str, id: i64) {
        self.select_name(parent, name);
        self.put(id, name.len());
    }

    /// Joins `ids` with newlines, which is unambiguous because no id holds a control character.
    fn select_row<T: Record>(&mut self, ids: &[&str]) {
        self.key.clear();
        self.key.extend_from_slice(T::TABLE.as_bytes());
        for id in ids {
            self.key.push(b'\n');
            self.key.extend_from_slice(id.as_bytes());
        }
    }

    /// Starts with a newline, unlike the key of any row.
    fn select_name(&mut self, parent: i64, name: &str) {
        self.key.clear();
        self.key.push(b'\n');
        self.key.extend_from_slice(&parent.to_le_bytes());
        self.key.extend_from_slice(name.as_bytes());
    }

    fn get<V: Any + Clone>(&mut self) -> Option<V> {
        if let Some(entry) = self.newer.get(&*self.key) {
            return entry.value.downcast_ref().cloned();
        }
        let (key, entry) = self.older.remove_entry(&*self.key)?;
        let value = entry.value.downcast_ref().cloned();
        self.add(key, entry);
        value
    }

    fn put<V: Any + Send>(&mut self, value: V, bytes: usize) {
        let bytes = ENTRY_BYTES + bytes;
        if let Some(entry) = self.newer.get_mut(&*self.key) {
            self.newer_bytes = self.newer_bytes - entry.bytes + bytes;
            *entry = Entry { value: Box::new(value), bytes };
        } else {
            self.older.remove(&*self.key);
            self.add(self.key.as_slice().into(), Entry { value: Box::new(value), bytes });
        }
    }

    fn add(&mut self, key: Box<[u8]>, entry: Entry) {
        if self.newer_bytes > GENERATION_BYTES {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.newer_bytes = 0;
        }
        self.newer_bytes += entry.bytes;
        self.newer.insert(key, entry);
    }
}

#[cfg(test)]
mod tests {
    use downbeat_domain::SessionId;

    use super::*;

    #[test]
    fn a_row_that_is_used_stays_and_one_that_is_not_goes() {
        let (mut cache, id) = (Cache::default(), SessionId::labeled("session", 1));
        cache.insert_row(&["used"], Some(&id), 1);
        cache.insert_row(&["unused"], Some(&id), 1);
        let filler = "x".repeat(GENERATION_BYTES / 4);
        for parent in 0..20 {
            cache.insert_interned_id(parent, &filler, 1);
            assert_eq!(cache.row(&["used"]), Some(Some(id.clone())));
        }
        assert_eq!(cache.row::<SessionId>(&["unused"]), None);
    }

    #[test]
    fn a_row_that_has_grown_too_large_is_not_served_as_it_was() {
        let (mut cache, id) = (Cache::default(), SessionId::labeled("session", 1));
        for is_older in [false, true] {
            cache.insert_row(&["row"], Some(&id), 1);
            if is_older {
                cache.older = std::mem::take(&mut cache.newer);
                cache.newer_bytes = 0;
            }
            cache.insert_row(&["row"], Some(&id), MAX_ROW_BYTES + 1);
            assert_eq!(cache.row::<SessionId>(&["row"]), None);
        }
    }
}
