//! What an undo is asked to do, how far it has got, and what it has done.

use serde::{Deserialize, Serialize};

use crate::{
    Changes, ClientRequestId, FileChange, OperationId, Selection, SkippedPath, Span, TurnId,
};

/// The most files that an undo lists. It counts them all.
const LISTED_FILES: usize = 1000;

/// The ways to take something back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum UndoKind {
    /// Takes back one turn's changes to files.
    Undo,
    /// Takes back what the latest undo or rewind did to files.
    Redo,
    /// Takes files and conversation back to before a turn.
    Rewind,
}

/// What a client asks to take back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UndoRequest {
    /// What to do.
    pub kind: UndoKind,
    /// The client's id for it, which makes a retry harmless.
    pub key: ClientRequestId,
    /// The turn, as [`Reader::resolve_turn`](crate::Reader::resolve_turn) takes it. A rewind needs
    /// one, and an undo takes by default the last that has any changes left.
    pub turn: Option<String>,
    /// For an undo, the files and folders to take back, from the session's folder. By default all.
    pub paths: Vec<String>,
    /// Whether to go on even if some of the changes may be another's, or are not known.
    pub force: bool,
}

impl UndoRequest {
    /// The request of this `kind` that the client calls `key`.
    pub fn new(kind: UndoKind, key: ClientRequestId) -> Self {
        Self { kind, key, turn: None, paths: Vec::new(), force: false }
    }
}

/// The task of an undo, a redo or a rewind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Undo {
    /// What was asked.
    pub request: UndoRequest,
    /// The turns that it is about, newest first. They are fixed when it is stored.
    pub targets: Vec<UndoTarget>,
    /// The changes to take back, in that order.
    pub selections: Vec<Selection>,
    /// For a redo, the undo that it takes back.
    pub(super) redone: Option<OperationId>,
    /// What a person should know that it leaves out.
    pub(super) warnings: Vec<String>,
    /// Checkpointed before the first file is touched. Without it, the undo has not begun.
    pub plan: Option<UndoPlan>,
}

impl From<UndoRequest> for Undo {
    fn from(request: UndoRequest) -> Self {
        Self {
            request,
            targets: Vec::new(),
            selections: Vec::new(),
            redone: None,
            warnings: Vec::new(),
            plan: None,
        }
    }
}

/// A turn that an undo is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UndoTarget {
    /// The turn.
    pub turn: TurnId,
    /// Its number.
    pub number: u32,
    /// Whether it has changes that are still to be taken back.
    pub has_changes: bool,
    /// Which of its paths had been undone before, which a redo restores.
    pub(super) undone_before: Vec<String>,
}

/// What an undo does to its folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UndoPlan {
    /// From the folder as it was to how it is to be. There is none if nothing is to change.
    pub span: Option<Span>,
    /// The paths that are undone by it, if that is not all that were left.
    pub only: Option<Vec<String>>,
    /// The files that were edited after it was planned, in a way that clashes.
    pub left: Vec<SkippedPath>,
    /// What the snapshots do not hold, and so stays as it is.
    pub skipped: Vec<SkippedPath>,
    pub(super) changes: Changes,
    pub(super) files: Vec<FileChange>,
}

impl UndoPlan {
    /// The plan to make the changes of `span`, which are `files`.
    pub fn new(span: Span, mut files: Vec<FileChange>) -> Self {
        let changes = Changes::of(&files);
        files.truncate(LISTED_FILES);
        Self { span: (!span.is_empty()).then_some(span), changes, files, ..Self::default() }
    }
}

/// The [`Completion`](crate::Completion) of an [`Undo`] whose plan has been carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Undone;

/// What an undo, a redo or a rewind has done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct UndoReport {
    /// Which it was.
    pub kind: UndoKind,
    /// The numbers of the turns that it was about, in order.
    pub turns: Vec<u32>,
    /// How much it changed in the folder.
    pub changes: Changes,
    /// What it did to each file, for the first 1000.
    pub files: Vec<FileChange>,
    /// What it left as it was: what no snapshot holds, and what was edited while it ran.
    pub skipped: Vec<SkippedPath>,
    /// What else it left out, in sentences for a person.
    pub warnings: Vec<String>,
}

impl Undo {
    /// What it does, once it has a plan.
    pub fn report(&self) -> Option<UndoReport> {
        let plan = self.plan.as_ref()?;
        Some(UndoReport {
            kind: self.request.kind,
            turns: self.targets.iter().rev().map(|target| target.number).collect(),
            changes: plan.changes,
            files: plan.files.clone(),
            skipped: plan.left.iter().chain(&plan.skipped).cloned().collect(),
            warnings: self.warnings.clone(),
        })
    }
}
