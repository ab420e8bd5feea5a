//! One table: rows by key, the order in which they were first written, and an undo log.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use downbeat_domain::Page;

/// Ends a transaction, at a cost in proportion to what it wrote.
pub(crate) trait Journal {
    fn commit(&mut self);
    fn roll_back(&mut self);
}

#[derive(Debug, Clone)]
struct Placed<V> {
    place: u64,
    row: V,
}

#[derive(Debug, Clone)]
pub(crate) struct Table<K, V> {
    rows: BTreeMap<K, Placed<V>>,
    places_used: u64,
    /// What each key held before the open transaction wrote it, oldest first.
    undo: Vec<(K, Option<Placed<V>>)>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), places_used: 0, undo: Vec::new() }
    }
}

impl<K: Ord + Clone, V: Clone> Table<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.rows.get(key).map(|placed| &placed.row)
    }

    /// The rows in `keys`, in the order of their keys.
    pub(crate) fn range(
        &self,
        keys: impl RangeBounds<K>,
    ) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.rows.range(keys).map(|(key, placed)| (key, &placed.row))
    }

    /// The rows that `keep` picks, in the order first written.
    pub(crate) fn list(&self, keep: impl Fn(&V) -> bool) -> Vec<V> {
        self.page(&Page::oldest(usize::MAX), K::clone, keep)
    }

    /// A page of the rows that `keep` picks. `key_of` completes the id that the page goes on from.
    pub(crate) fn page<Id>(
        &self,
        page: &Page<Id>,
        key_of: impl FnOnce(&Id) -> K,
        keep: impl Fn(&V) -> bool,
    ) -> Vec<V> {
        let places = match page.beyond.as_ref().map(|id| self.rows.get(&key_of(id))) {
            None => 0..u64::MAX,
            Some(None) => return Vec::new(),
            Some(Some(last)) if page.newest_first => 0..last.place,
            Some(Some(last)) => last.place + 1..u64::MAX,
        };
        let is_wanted = |placed: &&Placed<V>| places.contains(&placed.place) && keep(&placed.row);
        let mut found: Vec<_> = self.rows.values().filter(is_wanted).collect();
        found.sort_unstable_by_key(|placed| placed.place);
        if page.newest_first {
            found.reverse();
        }
        found.into_iter().take(page.limit).map(|placed| placed.row.clone()).collect()
    }

    /// Inserts `row`, or puts it in the place of the one with its key.
    pub(crate) fn put(&mut self, key: K, row: V) {
        self.places_used += 1;
        let place = self.rows.get(&key).map_or(self.places_used, |placed| placed.place);
        let before = self.rows.insert(key.clone(), Placed { place, row });
        self.undo.push((key, before));
    }

    pub(crate) fn delete(&mut self, key: &K) {
        self.undo.extend(self.rows.remove_entry(key).map(|(key, before)| (key, Some(before))));
    }

    pub(crate) fn delete_where(&mut self, picks: impl Fn(&K, &V) -> bool) {
        let deleted = self.rows.extract_if(.., |key, placed| picks(key, &placed.row));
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
                Some(placed) => self.rows.insert(key, placed),
                None => self.rows.remove(&key),
            };
        }
    }
}
