//! Snapshots of a folder, as the record names them. A port takes and keeps them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;

/// Names the content of a folder at one moment. An unchanged folder gives the same id again.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SnapshotId(String);

impl SnapshotId {
    /// The id that an adapter has chosen.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The changes that lead from one snapshot to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The earlier snapshot.
    pub before: SnapshotId,
    /// The later one.
    pub after: SnapshotId,
}

impl Span {
    /// From `before` to `after`.
    pub fn new(before: SnapshotId, after: SnapshotId) -> Self {
        Self { before, after }
    }

    /// The changes that take these back.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self::new(self.after.clone(), self.before.clone())
    }

    /// Whether both ends are the same snapshot.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }
}

/// The changes of a span to some of its paths. A folder's path covers all that is in it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// The span.
    pub span: Span,
    /// The paths that are meant. With none, all are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// The paths that are not meant, even if `only` covers them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
}

impl From<Span> for Selection {
    fn from(span: Span) -> Self {
        Self { span, only: Vec::new(), except: Vec::new() }
    }
}

/// Whether snapshots are taken, and what they may cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotSettings {
    /// Whether a turn's folder is captured before and after it.
    pub enabled: bool,
    /// A larger file is skipped. In bytes.
    pub max_file_size: u64,
    /// The disk space of all snapshots, in bytes. One snapshot holds at most half of it.
    pub max_size: u64,
    /// How long a snapshot is kept after it was last taken.
    pub keep: Duration,
    /// How long a turn waits for each of its two snapshots.
    pub timeout: Duration,
}

impl Default for SnapshotSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            max_file_size: 10_000_000,
            max_size: 5_000_000_000,
            keep: Duration::from_secs(30 * 24 * 60 * 60),
            timeout: Duration::from_secs(30),
        }
    }
}

/// The plain form of a path that a person gave, from the session's folder `cwd`.
///
/// The folder itself is the empty path.
///
/// # Errors
///
/// `invalid_argument` if the path is empty, or leads out of the folder.
pub fn path_in_folder(cwd: &str, path: &str) -> Result<String> {
    if path.is_empty() {
        refuse!(InvalidArgument, "a path cannot be empty; `.` is the session's whole folder");
    }
    let folder = Vec::from_iter(cwd.split('/').filter(|part| !part.is_empty()));
    let mut parts = if path.starts_with('/') { Vec::new() } else { folder.clone() };
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    match parts.strip_prefix(folder.as_slice()) {
        Some(inside) => Ok(inside.join("/")),
        None => refuse!(InvalidArgument, "{path} is outside the session's folder, {cwd}"),
    }
}

#[cfg(test)]
mod tests {
    use super::path_in_folder;

    #[test]
    fn a_path_is_made_plain_and_must_stay_in_the_folder() {
        for path in ["src/a", "./src//a/", "/work/src/a", "../work/src/x/../a"] {
            assert_eq!(path_in_folder("/work", path).unwrap(), "src/a");
        }
        assert_eq!(path_in_folder("/work", ".").unwrap(), "");
        for path in ["", "..", "../other", "/workshop/a"] {
            assert!(path_in_folder("/work", path).is_err(), "{path}");
        }
    }
}
