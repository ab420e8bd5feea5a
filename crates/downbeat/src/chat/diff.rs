//! Highlighted diffs: of one edit, and of all that `/diff` finds.

use downbeat_domain::{Changes, Changeset, Diff, FileChange, LineKind};
use downbeat_markdown::terminal::{self as markdown, Change};
use similar::{ChangeTag, TextDiff};

use crate::display::question::DIFF_TIMEOUT;
use crate::display::{changes, units};
use crate::terminal::{clean, paint};

const CONTEXT_LINES: usize = 2;
/// How much the conversation shows of one edit.
const EDIT_LINES: usize = 30;
/// After this many lines `/diff` only names the files.
const CHANGESET_LINES: usize = 2000;

/// The start of what a tool has done to a file.
pub fn edit(diff: &Diff, width: usize) -> String {
    let old = diff.old_text.as_deref().unwrap_or_default();
    let changes =
        TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, diff.new_text.as_str());
    let (mut rows, mut room, mut left_out) = (Vec::new(), EDIT_LINES, 0);
    for group in changes.grouped_ops(CONTEXT_LINES) {
        let lines = group.iter().flat_map(|op| changes.iter_changes(op)).map(|line| {
            let change = match line.tag() {
                ChangeTag::Equal => Change::Same,
                ChangeTag::Insert => Change::Added,
                ChangeTag::Delete => Change::Removed,
            };
            (change, line.value().trim_end_matches(['\r', '\n']))
        });
        let lines: Vec<_> = lines.collect();
        let shown = &lines[..lines.len().min(room)];
        (room, left_out) = (room - shown.len(), left_out + lines.len() - shown.len());
        rows.extend((!rows.is_empty() && !shown.is_empty()).then(|| paint::dim("  ⋮")));
        rows.extend(hunk(&diff.path, shown, width));
    }
    let more = format!("  and {}, which /diff has", units::count(left_out, "more line"));
    rows.extend((left_out > 0).then(|| paint::dim(more)));
    rows.join("\n")
}

pub fn changeset(changeset: &Changeset, width: usize) -> String {
    let mut rows = Vec::new();
    for change in &changeset.files {
        rows.push(paint::bold(changes::files(std::slice::from_ref(change))));
        match rows.len() < CHANGESET_LINES {
            true => rows.extend(file(change, width)),
            false => rows.push(paint::dim("  too much to show here; name it after /diff")),
        }
        rows.push(String::new());
    }
    rows.push(match changeset.files.is_empty() {
        true => paint::dim("no changes"),
        false => Changes::of(&changeset.files).to_string(),
    });
    rows.extend(changes::caveats(&changeset.skipped, &changeset.warnings));
    rows.join("\n")
}

fn file(change: &FileChange, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for one in change.hunks.iter().flatten() {
        let lines = one.lines.iter().map(|line| match line.kind {
            LineKind::Added => (Change::Added, line.text.as_str()),
            LineKind::Removed => (Change::Removed, line.text.as_str()),
            _ => (Change::Same, line.text.as_str()),
        });
        rows.push(paint::dim(format!("  line {} {}", one.new_start, clean::line(&one.heading))));
        rows.extend(hunk(&change.path, &lines.collect::<Vec<_>>(), width));
    }
    rows.extend(change.truncated.then(|| paint::dim("  cut for size; `downbeat diff` has it all")));
    rows
}

fn hunk(path: &str, lines: &[(Change, &str)], width: usize) -> Vec<String> {
    let lines = markdown::diff(path, lines, width.saturating_sub(2).max(1));
    lines.iter().map(|line| format!("  {line}")).collect()
}
