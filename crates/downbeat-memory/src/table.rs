//! One table: rows by key, the order in which they were first written, and an undo log.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use downbeat_domain::Page;

/// Commits or rolls back a transaction. The cost is proportional to what it wrote.
pub(crate) trait Journal {
    fn commit(&mut self);
    fn roll_back(&mut self);
}

#[derive(Debug, Clone)]
struct Entry<V> {
    /// The order in which the row was first written.
    sequence: u64,
    row: V,
}

#[derive(Debug, Clone)]
pub(crate) struct Table<K, V> {
    rows: BTreeMap<K, Entry<V>>,
    last_sequence: u64,
    /// What each key held before the open transaction wrote it, oldest first.
    undo: Vec<(K, Option<Entry<V>>)>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), last_sequence: 0, undo: Vec::new() }
    }
}

impl<K: Ord + Clone, V: Clone> Table<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.rows.get(key).map(|entry| &entry.row)
    }

    /// The rows in `keys`, in the order of their keys.
    pub(crate) fn range(
        &self,
        keys: impl RangeBounds<K>,
    ) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.rows.range(keys).map(|(key, entry)| (key, &entry.row))
    }

    /// The rows that `keep` picks, in the order first written.
    pub(crate) fn list(&self, keep: impl Fn(&V) -> bool) -> Vec<V> {
        self.page(&Page::oldest(usize::MAX), K::clone, keep)
    }

    /// A page of the rows that `keep` picks. `key_of` makes a key of the id that the page starts after.
    pub(crate) fn page<Id>(
        &self,
        page: &Page<Id>,
        key_of: impl FnOnce(&Id) -> K,
        keep: impl Fn(&V) -> bool,
    ) -> Vec<V> {
        let sequences = match page.beyond.as_ref().map(|id| self.rows.get(&key_of(id))) {
            None => 0..u64::MAX,
            Some(None) => return Vec::new(),
            Some(Some(last)) if page.newest_first => 0..last.sequence,
            Some(Some(last)) => last.sequence + 1..u64::MAX,
        };
        let is_wanted = |entry: &&Entry<V>| sequences.contains(&entry.sequence) && keep(&entry.row);
        let mut found: Vec<_> = self.rows.values().filter(is_wanted).collect();
        found.sort_unstable_by_key(|entry| entry.sequence);
        if page.newest_first {
            found.reverse();
        }
        found.into_iter().take(page.limit).map(|entry| entry.row.clone()).collect()
    }

    /// Inserts `row`, or replaces the row with that key and keeps its position.
    pub(crate) fn put(&mut self, key: K, row: V) {
        self.last_sequence += 1;
        let sequence = self.rows.get(&key).map_or(self.last_sequence, |entry| entry.sequence);
        let before = self.rows.insert(key.clone(), Entry { sequence, row });
        self.undo.push((key, before));
    }

    pub(crate) fn delete(&mut self, key: &K) {
        self.undo.extend(self.rows.remove_entry(key).map(|(key, before)| (key, Some(before))));
    }

    pub(crate) fn delete_where(&mut self, matches: impl Fn(&K, &V) -> bool) {
        let deleted = self.rows.extract_if(.., |key, entry| matches(key, &entry.row));
        self.undo.extend(deleted.map(|(key, before)| (key, Some(before))));
    }
}

impl<K: Ord, V> Journal for Table<K, V> {
    fn commit(&mut self) {
        self.undo.clear();
    }

    fn roll_back(&mut self) {
        while let Some((key, before)) = self.undo.pop() {
            match before {
                Some(entry) => self.rows.insert(key, entry),
                None => self.rows.remove(&key),
            };
        }
    }
}
