//! Works out what a folder would hold with some changes taken back. It writes only to the store.
//!
//! # Invariant: a plan replaces only what its first snapshot holds
//!
//! A path that is ignored or skipped at present has no content there, so it is a conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::{BString, ByteSlice};
use downbeat_domain::{Result, Selection, SkippedPath, SnapshotId, SnapshotSettings, Span};
use downbeat_ports::RevertPlan;

use super::capture::capture;
use super::changes::{Change, PathSet, SpanChanges};
use super::compare::add_other_names;
use super::import::Import;
use super::merge::{Clash, Merger, OnClash};
use super::process::Process;
use super::store::Store;
use super::tree::{Item, Note, Placeholder, Version, ancestors};
use crate::error::failed;

const EMPTY_FOLDER: Item = Item::Placeholder(Placeholder::EmptyFolder);

pub(super) fn plan(
    store: &Store,
    folder: &Path,
    selections: &[Selection],
    settings: &SnapshotSettings,
) -> Result<RevertPlan> {
    let spans = Vec::from_iter(selections.iter().map(|selection| selection.span.clone()));
    let each = SpanChanges::of_each(store, &spans)?;
    let present = capture(store, folder, settings)?.id;
    let mut draft = Draft::of(store, &present)?;
    let mut plan = RevertPlan::new(Span::new(present.clone(), present.clone()));
    for (selection, mut changes) in selections.iter().zip(each) {
        let except = PathSet::new(&selection.except);
        changes.files.retain(|path, _| !except.covers(path));
        let mut only = PathSet::or_all(&selection.only);
        plan.implied.extend(add_other_names(store, &changes.files, &mut only)?);
        let left = changes.files.len();
        changes.files.retain(|path, _| only.covers(path));
        plan.selected += changes.files.len();
        plan.remaining += left - changes.files.len();
        if changes.files.values().any(|change| change.old.is_none()) {
            plan.vanished.extend(changes.vanished.iter().map(ToString::to_string));
        }
        draft.revert(&selection.span, &changes)?;
    }
    let conflict = |(path, clash): (&BString, &Clash)| SkippedPath::new(path.to_string(), *clash);
    plan.conflicts = draft.conflicts.iter().map(conflict).collect();
    plan.span.after = draft.store(store, &present)?;
    Ok(plan)
}

/// A snapshot that is being edited.
struct Draft<'a> {
    /// Its files and placeholders.
    items: BTreeMap<BString, Item>,
    edited: BTreeSet<BString>,
    conflicts: BTreeMap<BString, Clash>,
    note: Note,
    merger: Merger<'a>,
}

impl<'a> Draft<'a> {
    fn of(store: &'a Store, snapshot: &SnapshotId) -> Result<Self> {
        let listing =
            Process::run(&mut store.git(["ls-tree", "-r", "-z", snapshot.as_str()]), &[])?;
        let parse = |line: &[u8]| {
            let (header, path) = line.split_once_str("\t")?;
            let mut fields = header.to_str().ok()?.split(' ');
            Some((path.into(), Item::parse(fields.next()?, fields.nth(1)?)?))
        };
        let lines = listing.split_str("\0").filter(|line| !line.is_empty());
        let items = lines.map(parse).collect::<Option<_>>();
        Ok(Self {
            items: items.ok_or_else(|| failed("git ls-tree printed a list that cannot be read"))?,
            edited: BTreeSet::new(),
            conflicts: BTreeMap::new(),
            note: Note::default(),
            merger: Merger::new(store, OnClash::Refuse),
        })
    }

    fn revert(&mut self, span: &Span, changes: &SpanChanges) -> Result<()> {
        let note = Note::of(&span.before, &mut self.merger.objects)?;
        // Files go first, since a file may have to take the place of their folder, or the reverse.
        let (added, others): (Vec<_>, Vec<_>) =
            changes.files.iter().partition(|(_, change)| change.old.is_none());
        for (path, change) in added.into_iter().chain(others) {
            match self.without(path, change)? {
                Ok(Some(version)) => {
                    if note.is_private(path) {
                        self.note.add_private(path);
                    }
                    self.put(path, version);
                }
                Ok(None) => self.remove(path, &changes.added_folders),
                Err(clash) => drop(self.conflicts.entry(path.clone()).or_insert(clash)),
            }
        }
        Ok(())
    }

    fn without(&mut self, path: &[u8], change: &Change) -> Result<Result<Option<Version>, Clash>> {
        let above = ancestors(path).find_map(|folder| self.items.get(folder.as_bstr()));
        let present = self.items.get(path.as_bstr());
        if above.into_iter().chain(present).any(Item::is_uncaptured) {
            return Ok(Err("ignored or skipped now, so it could not be brought back"));
        }
        let reverted = self.merger.without(change, present.and_then(Item::version))?;
        Ok(match reverted {
            Ok(Some(_)) if above.is_some_and(|item| item.version().is_some()) => {
                Err("a file has taken the place of its folder")
            }
            Ok(Some(_)) if self.has_items_below(path) => Err("a folder has taken its place"),
            reverted => reverted,
        })
    }

    fn put(&mut self, path: &[u8], version: Version) {
        for folder in ancestors(path) {
            if self.items.remove(folder.as_bstr()).is_some() {
                self.edited.insert(folder.into());
            }
        }
        self.items.insert(path.into(), Item::File(version));
        self.edited.insert(path.into());
    }

    /// Of the folders that this leaves empty, only those in `added_folders` go with the file.
    fn remove(&mut self, path: &[u8], added_folders: &BTreeSet<BString>) {
        if self.items.get(path.as_bstr()).and_then(Item::version).is_none() {
            return;
        }
        self.items.remove(path.as_bstr());
        self.edited.insert(path.into());
        let older = ancestors(path).find(|folder| !added_folders.contains(folder.as_bstr()));
        if let Some(folder) = older.filter(|folder| !self.has_items_below(folder)) {
            self.items.insert(folder.into(), EMPTY_FOLDER);
            self.edited.insert(folder.into());
        }
    }

    fn has_items_below(&self, path: &[u8]) -> bool {
        let folder = BString::from([path, b"/"].concat());
        let next = self.items.range(folder.clone()..).next();
        next.is_some_and(|(path, _)| path.starts_with(&folder))
    }

    fn store(self, store: &Store, base: &SnapshotId) -> Result<SnapshotId> {
        if self.edited.is_empty() {
            return Ok(base.clone());
        }
        let mut objects = self.merger.objects;
        let commit = objects.read(base.as_str())?;
        let tree = commit.lines().next().and_then(|line| line.strip_prefix(b"tree "));
        let tree = tree.ok_or_else(|| failed("the snapshots are damaged: a commit has no tree"))?;

        let scratch = store.scratch()?;
        let mut import = Import::start(&scratch, Some(&tree.to_str_lossy()))?;
        // In this order a folder's own path comes before those within it.
        for path in &self.edited {
            match self.items.get(path) {
                Some(Item::File(version)) => import.put(path, version)?,
                Some(&Item::Placeholder(kind)) => import.put_placeholder(path, kind)?,
                // Its folder has been replaced, and it with that.
                _ if ancestors(path).any(|folder| self.items.contains_key(folder.as_bstr())) => {}
                _ => import.remove(path)?,
            }
        }
        let snapshot = import.commit(&self.note)?;
        scratch.adopt()?;
        store.keep(&snapshot).map(|()| snapshot)
    }
}
