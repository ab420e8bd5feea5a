//! Comparing two texts, for a client that has no diff library.

use std::time::Duration;

use axum::Json;
use downbeat_api::{CompareRequest, CompareResponse};
use downbeat_domain::{ErrorCode, Hunk, HunkLine, LineKind, Result};
use similar::{Change, DiffOp, TextDiff};

use crate::error::Reply;
use crate::extract::Body;

/// The most lines that either text may have.
const MOST_LINES: usize = 200_000;
/// How many unchanged lines are given on each side of a change.
const CONTEXT_LINES: usize = 3;
/// After this long a diff is no longer the shortest one, though it is still right.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Which lines differ between two texts, such as those of a tool call's diff. It stores nothing.
#[utoipa::path(
    post, path = "/v1/compare", request_body = CompareRequest,
    responses((status = 200, body = CompareResponse))
)]
pub(super) async fn compare_texts(Body(body): Body<CompareRequest>) -> Reply<CompareResponse> {
    let compared = tokio::task::spawn_blocking(move || compare(&body.old_text, &body.new_text));
    Ok(Json(compared.await.map_err(|fault| ErrorCode::Internal.because(fault.to_string()))??))
}

fn compare(old: &str, new: &str) -> Result<CompareResponse> {
    let old = lines(old)?;
    let new = lines(new)?;
    let diff = TextDiff::configure().timeout(TIMEOUT).diff_slices(&old, &new);

    let mut response = CompareResponse::default();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        let Some(first) = group.first() else { continue };
        let lines = group.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect();
        response.hunks.push(hunk(first, lines));
    }
    for line in response.hunks.iter().flat_map(|hunk| &hunk.lines) {
        response.added += u64::from(line.kind == LineKind::Added);
        response.removed += u64::from(line.kind == LineKind::Removed);
    }
    Ok(response)
}

/// Each line with its newline. As in git, a carriage return alone ends no line.
fn lines(text: &str) -> Result<Vec<&str>> {
    let lines: Vec<_> = text.split_inclusive('\n').take(MOST_LINES + 1).collect();
    if lines.len() > MOST_LINES {
        let message = format!("a text of over {MOST_LINES} lines is not compared");
        return Err(ErrorCode::LimitExceeded.because(message));
    }
    Ok(lines)
}

fn line(change: Change<&str>) -> HunkLine {
    let number = |index: usize| index as u64 + 1;
    let whole = change.value();
    let text = whole.strip_suffix('\n').unwrap_or(whole);
    let mut line =
        HunkLine::new(change.old_index().map(number), change.new_index().map(number), text);
    line.no_newline = text.len() == whole.len();
    line
}

/// As in git, a side that has no lines starts at the line before.
fn hunk(first: &DiffOp, lines: Vec<HunkLine>) -> Hunk {
    let mut hunk = Hunk::default();
    hunk.old_lines = lines.iter().filter(|line| line.old.is_some()).count() as u64;
    hunk.new_lines = lines.iter().filter(|line| line.new.is_some()).count() as u64;
    hunk.old_start = first.old_range().start as u64 + u64::from(hunk.old_lines > 0);
    hunk.new_start = first.new_range().start as u64 + u64::from(hunk.new_lines > 0);
    hunk.lines = lines;
    hunk
}
