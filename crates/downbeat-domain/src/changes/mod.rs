//! What turns do to files: snapshots, the differences between them, and taking those back.
//!
//! | When | What is stored | By |
//! |---|---|---|
//! | A prompt is about to be sent | The opening snapshot, in the commit that marks it dispatched | [`Tx::dispatch_with`] |
//! | Its turn settles | A [`ClosingSnapshot`], which runs before the session's next delivery | any rule that ends a turn |
//! | That completes | The closing snapshot, and how much changed | [`Tx::complete`] |
//! | A person asks | An [`Undo`] | [`Tx::undo`] |
//!
//! A turn with no opening snapshot gets no closing one, so a host that takes none stores nothing
//! of this.

mod diff;
mod overlap;
mod queries;
mod record;
mod snapshot;

pub use self::diff::{
    Changes, Changeset, FileChange, FileStatus, Hunk, HunkLine, LineKind, SkippedPath,
};
pub use self::overlap::{Doubt, FolderSpan, Neighbors, Overlap};
pub use self::queries::{Briefing, DiffSource};
pub use self::record::{Opening, TurnFiles};
pub use self::snapshot::{Selection, SnapshotId, SnapshotSettings, Span, path_in_folder};
#[cfg(doc)]
use crate::{
    Tx,
    operation::{ClosingSnapshot, Undo},
};
