//! Changes to files, as clients see them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much has changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Changes {
    /// How many files were added, modified, deleted or renamed.
    pub files: u64,
    /// How many lines were added.
    pub added: u64,
    /// How many lines were removed.
    pub removed: u64,
}

impl Changes {
    /// The sum over `files`.
    pub fn of(files: &[FileChange]) -> Self {
        Self {
            files: files.len() as u64,
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
        }
    }
}

/// Such as `2 files +10 -3`.
impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.files == 1 { "file" } else { "files" };
        write!(f, "{} {noun} +{} -{}", self.files, self.added, self.removed)
    }
}

/// What a turn or a session changed, file by file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Changeset {
    /// The changed files, by path.
    pub files: Vec<FileChange>,
    /// What the snapshots do not hold, so that a change to it is neither shown nor undone.
    pub skipped: Vec<SkippedPath>,
    /// The files that were captured before, and are ignored or skipped after. They may have changed.
    #[serde(skip)]
    pub no_longer_captured: Vec<String>,
    /// Why this may hold more or less than the agent did, in sentences for a person.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// The change to one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FileChange {
    /// Its path from the session's folder. Bytes that are not UTF-8 are replaced.
    pub path: String,
    /// The path that it was renamed from.
    pub old_path: Option<String>,
    /// What happened to it.
    pub status: FileStatus,
    /// How many lines were added.
    pub added: u64,
    /// How many lines were removed.
    pub removed: u64,
    /// Whether it is not text, and so has no lines.
    pub binary: bool,
    /// Its mode before, as git writes it: `100644`, `100755`, or `120000` for a link.
    pub old_mode: Option<String>,
    /// Its mode after.
    pub new_mode: Option<String>,
    /// The changed lines, if they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hunks: Option<Vec<Hunk>>,
    /// Whether `hunks` was cut for size. The patch holds the whole.
    #[serde(default)]
    pub truncated: bool,
}

impl FileChange {
    /// A change to `path`, with no lines yet.
    pub fn new(path: impl Into<String>, status: FileStatus) -> Self {
        Self {
            path: path.into(),
            old_path: None,
            status,
            added: 0,
            removed: 0,
            binary: false,
            old_mode: None,
            new_mode: None,
            hunks: None,
            truncated: false,
        }
    }
}

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FileStatus {
    /// It is new.
    Added,
    /// Its content, its mode or its kind changed.
    Modified,
    /// It is gone.
    Deleted,
    /// It has another path, and may have been modified too.
    Renamed,
}

/// A run of changed lines, with some unchanged ones around it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Hunk {
    /// The number of its first line in the old file.
    pub old_start: u64,
    /// How many lines of the old file it covers.
    pub old_lines: u64,
    /// The number of its first line in the new file.
    pub new_start: u64,
    /// How many lines of the new file it covers.
    pub new_lines: u64,
    /// The line that begins the function or section that it lies in. It may be empty.
    pub heading: String,
    /// Its lines.
    pub lines: Vec<HunkLine>,
}

/// One line of a [`Hunk`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct HunkLine {
    /// Which of the two files have it.
    pub kind: LineKind,
    /// Its number in the old file, from 1.
    pub old: Option<u64>,
    /// Its number in the new file, from 1.
    pub new: Option<u64>,
    /// Its text, without the newline.
    pub text: String,
    /// Whether it ends its file with no newline.
    pub no_newline: bool,
}

impl HunkLine {
    /// The line that has these numbers in the old and the new file.
    pub fn new(old: Option<u64>, new: Option<u64>, text: impl Into<String>) -> Self {
        let kind = match (old, new) {
            (Some(_), Some(_)) => LineKind::Context,
            (Some(_), None) => LineKind::Removed,
            (None, _) => LineKind::Added,
        };
        Self { kind, old, new, text: text.into(), no_newline: false }
    }
}

/// Which of two files have a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LineKind {
    /// Both.
    Context,
    /// Only the new one.
    Added,
    /// Only the old one.
    Removed,
}

/// A file or folder that was left out, or left alone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SkippedPath {
    /// Its path from the session's folder.
    pub path: String,
    /// Why, for a person.
    pub reason: String,
}

impl SkippedPath {
    /// `path`, which was skipped for `reason`.
    pub fn new(path: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { path: path.into(), reason: reason.into() }
    }
}

impl fmt::Display for SkippedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path, self.reason)
    }
}
