//! Which files differ between two snapshots.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};
use downbeat_domain::{Result, Span};

use super::process::Process;
use super::store::Store;
use super::tree::{Item, Version, ancestors};
use crate::error::failed;

/// A file before and after. `None` is no file.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Change {
    pub(super) old: Option<Version>,
    pub(super) new: Option<Version>,
}

pub(super) type Files = BTreeMap<BString, Change>;

/// What changed in one span.
#[derive(Debug, Default)]
pub(super) struct SpanChanges {
    pub(super) files: Files,
    /// The paths that only one of the snapshots captured. What became of them is not known.
    pub(super) unknown: BTreeSet<BString>,
    /// The files that only the first snapshot captured, though they may still be there.
    pub(super) no_longer_captured: BTreeSet<BString>,
    /// The paths that were there but not captured, and are gone.
    pub(super) vanished: BTreeSet<BString>,
    pub(super) added_folders: BTreeSet<BString>,
    pub(super) removed_folders: BTreeSet<BString>,
    /// Whether the two trees differ in nothing but `files`.
    pub(super) is_only_files: bool,
}

impl SpanChanges {
    pub(super) fn of(store: &Store, span: &Span) -> Result<Self> {
        Ok(Self::of_each(store, std::slice::from_ref(span))?.pop().unwrap_or_default())
    }

    pub(super) fn of_each(store: &Store, spans: &[Span]) -> Result<Vec<Self>> {
        let mut pairs = String::new();
        for span in spans {
            pairs += &format!("{} {}\n", store.require(&span.after)?, store.require(&span.before)?);
        }
        let mut command = store.git(["diff-tree", "--stdin", "--always", "-r", "-t", "-z"]);
        let output = Process::run(&mut command, pairs.as_bytes())?;

        // Each span's entries follow a line with its commit.
        let mut all: Vec<Vec<Difference<'_>>> = Vec::new();
        let mut fields = output.split_str("\0").filter(|field| !field.is_empty());
        while let Some(field) = fields.next() {
            match (field.strip_prefix(b":"), all.last_mut()) {
                (Some(header), Some(span)) => span.push(Difference::parse(header, fields.next())?),
                _ => all.push(Vec::new()),
            }
        }
        if all.len() != spans.len() {
            return Err(failed("the snapshots are damaged: git cannot compare them"));
        }
        Ok(all.iter().map(|differences| Self::from_differences(differences)).collect())
    }

    fn from_differences(differences: &[Difference<'_>]) -> Self {
        let paths_where = |is: fn(&Difference<'_>) -> bool| {
            BTreeSet::from_iter(differences.iter().filter(|it| is(it)).map(|it| it.path))
        };
        let uncaptured = paths_where(|it| it.items().any(Item::is_uncaptured));
        // A folder that is replaced is listed twice, once as removed and once as added.
        let old_folders = paths_where(|it| it.old.as_ref().is_some_and(Item::is_folder));
        let new_folders = paths_where(|it| it.new.as_ref().is_some_and(Item::is_folder));
        let only_in = |these: &BTreeSet<&[u8]>, those: &BTreeSet<&[u8]>| {
            let folders = these
                .iter()
                .filter(|path| !those.contains(**path) && first_in(&uncaptured, path).is_none());
            folders.map(|path| BString::from(*path)).collect()
        };
        let vanished = paths_where(|it| it.new.is_none() && it.items().any(Item::is_uncaptured));
        let is_gone = |path: &&[u8]| !new_folders.contains(path);
        let mut changes = Self {
            vanished: vanished.into_iter().filter(is_gone).map(BString::from).collect(),
            added_folders: only_in(&new_folders, &old_folders),
            removed_folders: only_in(&old_folders, &new_folders),
            is_only_files: !differences
                .iter()
                .any(|it| it.items().any(|item| matches!(item, Item::Placeholder(_)))),
            ..Self::default()
        };
        for Difference { path, old, new } in differences {
            let old = old.as_ref().and_then(Item::version).cloned();
            let new = new.as_ref().and_then(Item::version).cloned();
            if old.is_none() && new.is_none() {
                continue;
            }
            match first_in(&uncaptured, path) {
                Some(above) => {
                    changes.unknown.insert(above.into());
                    changes.no_longer_captured.extend(old.map(|_| BString::from(*path)));
                }
                None => drop(changes.files.insert((*path).into(), Change { old, new })),
            }
        }
        changes
    }
}

/// `path` or the nearest folder above it, if one of those is in `paths`.
fn first_in<'a>(paths: &BTreeSet<&[u8]>, path: &'a [u8]) -> Option<&'a [u8]> {
    std::iter::once(path).chain(ancestors(path)).find(|path| paths.contains(*path))
}

/// One entry of git's raw diff.
struct Difference<'a> {
    path: &'a [u8],
    old: Option<Item>,
    new: Option<Item>,
}

impl<'a> Difference<'a> {
    fn parse(header: &[u8], path: Option<&'a [u8]>) -> Result<Self> {
        let header = header.to_str_lossy();
        match (header.split(' ').collect::<Vec<_>>().as_slice(), path) {
            (&[old_mode, new_mode, old_id, new_id, _], Some(path)) => Ok(Self {
                path,
                old: Item::parse(old_mode, old_id),
                new: Item::parse(new_mode, new_id),
            }),
            _ => Err(failed(format!("git diff-tree printed {header:?}"))),
        }
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.old.iter().chain(&self.new)
    }
}

/// Paths that a person has named. Each covers itself and all that is below it.
pub(super) struct PathSet(BTreeSet<String>);

impl PathSet {
    pub(super) fn new(paths: &[String]) -> Self {
        Self(paths.iter().cloned().collect())
    }

    /// As in a command, where no path means all of them.
    pub(super) fn or_all(paths: &[String]) -> Self {
        if paths.is_empty() { Self::new(&[String::new()]) } else { Self::new(paths) }
    }

    pub(super) fn is_all(&self) -> bool {
        self.0.contains("")
    }

    pub(super) fn add(&mut self, path: String) {
        self.0.insert(path);
    }

    /// A name that is not UTF-8 is named as it is shown.
    pub(super) fn covers(&self, path: &[u8]) -> bool {
        let is_named = |path: &[u8]| self.0.contains(&*path.to_str_lossy());
        self.is_all() || is_named(path) || ancestors(path).any(is_named)
    }
}
