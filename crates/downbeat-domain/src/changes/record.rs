//! What a turn's record says of its folder, and how that begins.

use serde::{Deserialize, Serialize};

use super::{Changes, Overlap, SnapshotId, Span};
use crate::{
    Dispatched, EventBody, Lease, Operation, PromptDelivery, Result, RuntimeId, Turn, TurnKey, Tx,
};

/// What is known of the files of one turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TurnFiles {
    /// The folder just before the prompt was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<SnapshotId>,
    /// The folder once the turn had settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<SnapshotId>,
    /// The commit that was checked out then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// How much those two differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// Why a snapshot could not be taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether the conversation has been taken back to before this turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rewound: bool,
    /// Whether `after` may hold edits that were made after the turn had ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_late: bool,
    /// What else was at work in the folder meanwhile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) overlaps: Vec<Overlap>,
    /// The paths whose changes have been undone. The empty path stands for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) undone: Vec<String>,
    /// What the session's undos and redos changed between this turn and the next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) undos_after: Vec<Span>,
}

impl TurnFiles {
    /// From the opening snapshot to the closing one, if there are both.
    pub fn span(&self) -> Option<Span> {
        Some(Span::new(self.before.clone()?, self.after.clone()?))
    }

    /// Whether it has an opening snapshot, and the closing one is still to come.
    pub fn is_open(&self) -> bool {
        self.before.is_some() && self.after.is_none() && self.error.is_none()
    }

    /// Whether all its changes have been undone.
    pub fn is_undone(&self) -> bool {
        self.undone.iter().any(String::is_empty)
    }

    pub(crate) fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn event(&self) -> EventBody {
        EventBody::TurnChanges {
            changes: self.changes,
            changes_error: self.error.clone(),
            undone: self.is_undone(),
            rewound: self.rewound,
        }
    }
}

impl Turn {
    /// Whether it has settled, and its closing snapshot has been taken or given up.
    pub fn is_over(&self) -> bool {
        !self.is_open() && !self.files.is_open()
    }

    /// Why it is not known what it changed, unless that is known.
    pub(crate) fn changes_error(&self) -> Option<String> {
        let reason = match &self.files.error {
            _ if self.files.changes.is_some() => return None,
            Some(error) => error,
            None if self.is_open() => "the turn has not ended",
            None if self.files.is_open() => "its closing snapshot is being taken",
            None if self.dispatched => "snapshots were off when it began",
            None => "no snapshot was taken, because no prompt was sent to its agent",
        };
        Some(reason.to_owned())
    }
}

/// What a host has found in a turn's folder, just before it sends the prompt.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Opening {
    /// The snapshot, or why there is none.
    pub snapshot: Result<SnapshotId, String>,
    /// What else is at work there. See [`Reader::neighbors`](crate::Reader::neighbors).
    pub overlaps: Vec<Overlap>,
    /// What the agent is to read before the prompt.
    pub briefing: Option<String>,
}

impl Opening {
    /// The folder was captured as `snapshot`, or could not be.
    pub fn new(snapshot: Result<SnapshotId, String>) -> Self {
        Self { snapshot, overlaps: Vec::new(), briefing: None }
    }
}

/// # Snapshots
impl Tx<'_> {
    /// [`Tx::dispatch`], which also records the turn's opening snapshot.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::dispatch`].
    pub fn dispatch_with(
        &mut self,
        lease: &Lease,
        runtime: &RuntimeId,
        opening: &Opening,
    ) -> Result<Option<Dispatched>> {
        let Some(mut dispatched) = self.dispatch(lease, runtime)? else { return Ok(None) };
        let operation = self.leased(lease)?;
        let turn = operation.subject.turn.clone();
        self.open_files(&turn, opening)?;
        opening.overlaps.iter().try_for_each(|overlap| self.record_overlap(&turn, overlap))?;
        self.open_files_above(&turn, opening)?;
        if let Some(briefing) = &opening.briefing {
            dispatched.notes.push(briefing.clone());
            let task = PromptDelivery { dispatched: Some(dispatched.clone()) }.into();
            self.rows.put_operation(&Operation { task, ..operation })?;
        }
        Ok(Some(dispatched))
    }

    /// A turn's changes include its children's. So a parent that has not been sent a prompt, as
    /// one that only holds a user's `delegate`, begins with its child's snapshot.
    fn open_files_above(&mut self, turn: &TurnKey, opening: &Opening) -> Result<()> {
        let own = self.read().session(&turn.session)?;
        let mut above = own.parent_key();
        while let Some(key) = above {
            let parent = self.read().turn(&key)?;
            let session = self.read().session(&key.session)?;
            let has_not_worked = parent.is_unsent() || (parent.is_held() && !parent.dispatched);
            if has_not_worked && session.cwd == own.cwd && !session.is_native() {
                self.open_files(&key, opening)?;
            }
            above = session.parent_key();
        }
        Ok(())
    }

    fn open_files(&mut self, turn: &TurnKey, opening: &Opening) -> Result<()> {
        let files = self.read().turn(turn)?.files;
        match &opening.snapshot {
            _ if files.before.is_some() || files.error.is_some() => Ok(()),
            Ok(id) => self.edit_turn(turn, |turn| turn.files.before = Some(id.clone())).map(drop),
            Err(error) => self.change_files(turn, |files| files.error = Some(error.clone())),
        }
    }

    /// Changes what is known of a turn's files, with the event that says so.
    pub(crate) fn change_files(
        &mut self,
        turn: &TurnKey,
        edit: impl FnOnce(&mut TurnFiles),
    ) -> Result<()> {
        let files = self.edit_turn(turn, |turn| edit(&mut turn.files))?.files;
        self.emit_on(turn, files.event())
    }
}
