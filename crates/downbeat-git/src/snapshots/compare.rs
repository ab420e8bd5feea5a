//! Shows what spans changed: as a list of files, with their hunks, or as a patch.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use downbeat_domain::{Changeset, FileChange, FileStatus, Result, SkippedPath, Span};

use super::changes::{Change, Files, PathSet, SpanChanges};
use super::hunks;
use super::import::Import;
use super::merge::{Merger, OnClash};
use super::process::Process;
use super::store::Store;
use super::tree::Note;
use crate::error::failed;

pub(super) fn changeset(
    store: &Store,
    spans: &[Span],
    paths: &[String],
    with_hunks: bool,
) -> Result<Changeset> {
    let comparison = Comparison::new(store, spans, paths)?;
    let mut changeset = Changeset::default();
    changeset.files = list(store, &comparison.files, comparison.same_as)?;
    if with_hunks {
        let patch = diff(store, &comparison.files, comparison.same_as, &["--patch"])?;
        hunks::attach(&mut changeset.files, &patch);
    }
    changeset.no_longer_captured.clone_from(&comparison.no_longer_captured);
    changeset.skipped = comparison.skipped(store, spans)?;
    Ok(changeset)
}

pub(super) fn patch(store: &Store, spans: &[Span], paths: &[String]) -> Result<Vec<u8>> {
    let comparison = Comparison::new(store, spans, paths)?;
    diff(store, &comparison.files, comparison.same_as, &["--patch", "--binary"])
}

struct Comparison<'a> {
    files: Files,
    /// A span whose trees differ in just these files, so that git can compare it as it is.
    same_as: Option<&'a Span>,
    unknown: BTreeSet<String>,
    vanished: BTreeSet<String>,
    no_longer_captured: Vec<String>,
    paths: PathSet,
}

impl<'a> Comparison<'a> {
    fn new(store: &Store, spans: &'a [Span], paths: &[String]) -> Result<Self> {
        let each = SpanChanges::of_each(store, spans)?;
        let mut paths = PathSet::or_all(paths);
        let same_as = match (spans, each.as_slice()) {
            ([span], [changes]) if changes.is_only_files && paths.is_all() => Some(span),
            _ => None,
        };
        let unknown = each.iter().flat_map(|changes| &changes.unknown);
        let unknown = unknown.map(ToString::to_string).collect();
        let vanished = each.iter().flat_map(|changes| &changes.vanished);
        let vanished = vanished.map(ToString::to_string).collect();
        let dropped = each.iter().flat_map(|changes| &changes.no_longer_captured);
        let no_longer_captured = dropped.map(ToString::to_string).collect();
        let mut files = combine(store, each)?;
        add_other_names(store, &files, &mut paths)?;
        files.retain(|path, _| paths.covers(path));
        Ok(Self { files, same_as, unknown, vanished, no_longer_captured, paths })
    }

    fn skipped(self, store: &Store, spans: &[Span]) -> Result<Vec<SkippedPath>> {
        let ignored = |path| (path, "ignored, before or after the changes".to_owned());
        let mut reasons = BTreeMap::from_iter(self.unknown.into_iter().map(ignored));
        let mut objects = store.objects();
        for id in BTreeSet::from_iter(spans.iter().flat_map(|span| [&span.before, &span.after])) {
            let skipped = Note::of(id, &mut objects)?.skipped;
            reasons.extend(skipped.into_iter().map(|it| (it.path, it.reason)));
        }
        let gone = "removed or moved while it was ignored or skipped, so no snapshot has it";
        reasons.extend(self.vanished.into_iter().map(|path| (path, gone.to_owned())));
        reasons.retain(|path, _| self.paths.covers(path.as_bytes()));
        Ok(reasons.into_iter().map(|(path, reason)| SkippedPath::new(path, reason)).collect())
    }
}

/// The changes of several spans as one.
///
/// A file ends as the last span to change it left it, and begins as that with every span's change
/// taken back. So an edit that was made between two spans is on both sides, and is not shown.
fn combine(store: &Store, spans: Vec<SpanChanges>) -> Result<Files> {
    let mut merger = Merger::new(store, OnClash::TakeOld);
    let mut files = Files::new();
    for (path, change) in spans.into_iter().rev().flat_map(|changes| changes.files) {
        let combined = match files.remove(&path) {
            Some(Change { old, new }) => {
                Change { old: merger.without(&change, old.as_ref())?.unwrap_or(change.old), new }
            }
            None => change,
        };
        files.insert(path, combined);
    }
    Ok(files)
}

/// Where `paths` covers one name of a renamed file, adds the other. Returns those that it added.
pub(super) fn add_other_names(
    store: &Store,
    files: &Files,
    paths: &mut PathSet,
) -> Result<Vec<String>> {
    let has_added = files.values().any(|change| change.old.is_none());
    let has_deleted = files.values().any(|change| change.new.is_none());
    let mut added = Vec::new();
    if paths.is_all() || !has_added || !has_deleted {
        return Ok(added);
    }
    for file in list(store, files, None)? {
        let Some(old_path) = file.old_path else { continue };
        match (paths.covers(old_path.as_bytes()), paths.covers(file.path.as_bytes())) {
            (true, false) => added.push(file.path),
            (false, true) => added.push(old_path),
            _ => {}
        }
    }
    added.iter().for_each(|path| paths.add(path.clone()));
    Ok(added)
}

/// What `git diff-tree FORMAT` prints for `files`.
fn diff(store: &Store, files: &Files, same_as: Option<&Span>, format: &[&str]) -> Result<Vec<u8>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let arguments = ["diff-tree", "-r", "--find-renames"].into_iter().chain(format.iter().copied());
    if let Some(span) = same_as {
        let ends = [span.before.as_str(), span.after.as_str()];
        return Process::run(store.git(arguments).args(ends), &[]);
    }
    // Two trees that hold only these files, and are never added to the store.
    let scratch = store.scratch()?;
    let mut import = Import::start(&scratch, None)?;
    let mut trees = Vec::new();
    for is_new in [false, true] {
        import.clear()?;
        for (path, change) in files {
            let version = if is_new { &change.new } else { &change.old };
            version.iter().try_for_each(|version| import.put(path, version))?;
        }
        trees.push(import.tree()?);
    }
    import.finish()?;
    Process::run(scratch.git(arguments).args(trees), &[])
}

fn list(store: &Store, files: &Files, same_as: Option<&Span>) -> Result<Vec<FileChange>> {
    let output = diff(store, files, same_as, &["--raw", "--numstat", "-z"])?;
    parse_list(&output).ok_or_else(|| failed("git diff-tree printed a list that cannot be read"))
}

/// Reads a raw entry for each file, and then a count of lines for each, in the same order.
fn parse_list(output: &[u8]) -> Option<Vec<FileChange>> {
    let mut fields = output.split_str("\0").map(|field| field.to_str_lossy()).peekable();
    let mut files = Vec::new();
    while let Some(header) = fields.next_if(|field| field.starts_with(':')) {
        let header = Vec::from_iter(header[1..].split(' '));
        let &[old_mode, new_mode, _, _, status] = header.as_slice() else { return None };
        let status = match status.chars().next()? {
            'A' => FileStatus::Added,
            'D' => FileStatus::Deleted,
            'R' => FileStatus::Renamed,
            _ => FileStatus::Modified,
        };
        let old_path = if status == FileStatus::Renamed { fields.next() } else { None };
        let mode = |mode: &str| (mode != "000000").then(|| mode.to_owned());
        let mut file = FileChange::new(fields.next()?, status);
        file.old_path = old_path.map(String::from);
        file.old_mode = mode(old_mode);
        file.new_mode = mode(new_mode);
        files.push(file);
    }
    for file in &mut files {
        let line = fields.next()?;
        let mut counts = line.split('\t').map(str::parse);
        match (counts.next()?, counts.next()?) {
            (Ok(added), Ok(removed)) => {
                file.added = added;
                file.removed = removed;
            }
            _ => file.binary = true,
        }
        if file.status == FileStatus::Renamed {
            // Its two paths come again.
            fields.nth(1)?;
        }
    }
    Some(files)
}
