//! What turns do to files: snapshots, and the differences between them.

mod diff;
mod snapshot;

pub use self::diff::{
    Changes, Changeset, FileChange, FileStatus, Hunk, HunkLine, LineKind, SkippedPath,
};
pub use self::snapshot::{Selection, SnapshotId, SnapshotSettings, Span, path_in_folder};
