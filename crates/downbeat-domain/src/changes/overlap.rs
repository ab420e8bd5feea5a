//! Work that overlaps in one folder, whose changes a snapshot cannot tell apart.
//!
//! # Invariant: of two turns that overlap, each has a record of the other
//!
//! A host asks for a turn's [`Neighbors`] after the turn is stored and before its opening snapshot,
//! and marks both sides before it sends the prompt. So whichever of the two asks later sees the
//! other. The marks are separate transactions, since the turns may lie in different trees.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Span;
use crate::{
    ErrorCode, OperationKind, Reader, Result, Scope, Session, SessionKey, SessionName, Turn,
    TurnKey, Tx,
};

/// A turn with this many overlaps records no more, and all its changes are in doubt.
const MOST_OVERLAPS: usize = 8;

/// Something else that may have changed a turn's folder while it ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Overlap {
    /// Another turn.
    Turn(TurnKey),
    /// An undo in the session of this name.
    Undo(SessionName),
    /// A landing of the session of this name.
    Landing(SessionName),
}

/// What is going on around the folder of a session that is about to change it.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Neighbors {
    /// What may change the folder too.
    pub at_work: Vec<Overlap>,
    /// The turns whose closing snapshot will hold the session's changes. Give each to
    /// [`Tx::record_overlap`].
    pub affected: Vec<TurnKey>,
}

/// Why a turn's changes may not all be its own.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Doubt {
    /// A sentence for a person.
    pub reason: String,
    /// If this is known, only the files that changed in it are in doubt.
    pub within: Option<FolderSpan>,
}

/// A span, with the folder that it is of.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FolderSpan {
    /// The folder.
    pub folder: String,
    /// The span.
    pub span: Span,
}

/// # Overlapping work
impl Reader<'_> {
    /// The work of other sessions in the folder of `key`, in one above it or in one within it.
    pub fn neighbors(&self, key: &SessionKey) -> Result<Neighbors> {
        self.neighbors_of(&self.session(key)?)
    }

    /// [`Reader::neighbors`] of a session that is about to change `folder`, and not its own.
    pub fn neighbors_in(&self, key: &SessionKey, folder: &str) -> Result<Neighbors> {
        self.neighbors_of(&Session { cwd: folder.to_owned(), ..self.session(key)? })
    }

    fn neighbors_of(&self, own: &Session) -> Result<Neighbors> {
        let key = &own.key();
        let mut neighbors = Neighbors::default();
        let mut turns = self.rows.open_turns()?;
        for operation in self.rows.open_operations(&Scope::Store)? {
            let kind = operation.subject.kind;
            if kind.is_about_files()
                && let Some(other) = self.neighbor(own, operation.session())?
            {
                match kind {
                    OperationKind::Undo => neighbors.at_work.push(Overlap::Undo(other.name)),
                    _ => turns.extend(self.rows.turn(&operation.subject.turn)?),
                }
            }
        }
        for turn in turns {
            let Some(other) = self.neighbor(own, &turn.key().session)? else { continue };
            if !other.read_only && !turn.has_ended() {
                neighbors.at_work.push(Overlap::Turn(turn.key()));
            }
            // The changes of a child are its parent's too.
            let can_be_marked = turn.files.error.is_none() && !has_most_overlaps(&turn);
            if !own.read_only && can_be_marked && !self.is_within(key, &other.key())? {
                neighbors.affected.push(turn.key());
            }
        }
        neighbors.at_work.truncate(MOST_OVERLAPS);
        Ok(neighbors)
    }

    /// The session `key`, if it is another with an agent of its own, and shares files with `own`.
    fn neighbor(&self, own: &Session, key: &SessionKey) -> Result<Option<Session>> {
        let other = match self.find_session(key) {
            // A session that cannot be read must not stop the turns of all the others.
            Err(error) if error.code == ErrorCode::StoreDamaged => None,
            found => found?,
        };
        Ok(other.filter(|other| {
            let is_nested = Path::new(&own.cwd).starts_with(&other.cwd)
                || Path::new(&other.cwd).starts_with(&own.cwd);
            is_nested && other.node == own.node && !other.is_native() && *key != own.key()
        }))
    }

    /// Why the changes of a turn may not all be its own or its children's.
    pub fn doubts(&self, key: &TurnKey) -> Result<Vec<Doubt>> {
        let turn = self.turn(key)?;
        let number = self.turn_number(&turn)?;
        let doubt = |what: &str, within| Doubt { reason: format!("turn {number} {what}"), within };
        let mut doubts = Vec::new();
        if turn.files.is_late {
            let what =
                "had ended some time before its closing snapshot, which may hold later edits";
            doubts.push(doubt(what, None));
        }

        let folder = self.session(&key.session)?.cwd;
        let mut family = vec![key.session.clone()];
        let mut turns = vec![turn];
        for child in self.sessions_below(key)?.into_iter().filter(|child| child.cwd == folder) {
            turns.extend(self.all_turns(&child.key())?);
            family.push(child.key());
        }
        if turns.iter().any(has_most_overlaps) {
            doubts.push(doubt("overlapped with many others in one folder", None));
            return Ok(doubts);
        }
        for overlap in turns.iter().flat_map(|turn| &turn.files.overlaps) {
            let found = match overlap {
                Overlap::Turn(other) if family.contains(&other.session) => None,
                Overlap::Turn(other) => self.describe_overlap(other)?,
                Overlap::Undo(name) => {
                    Some(Doubt { reason: format!("an undo in {name}"), within: None })
                }
                Overlap::Landing(name) => {
                    Some(Doubt { reason: format!("the landing of {name}"), within: None })
                }
            };
            let found = found.map(|other| {
                doubt(&format!("overlapped with {} in one folder", other.reason), other.within)
            });
            doubts.extend(found.filter(|found| !doubts.contains(found)));
        }
        Ok(doubts)
    }

    /// Names the turn `key`, unless it is certain that it changed nothing.
    fn describe_overlap(&self, key: &TurnKey) -> Result<Option<Doubt>> {
        let (Some(session), Some(turn)) = (self.find_session(&key.session)?, self.rows.turn(key)?)
        else {
            return Ok(Some(Doubt {
                reason: "a session that was since removed".into(),
                within: None,
            }));
        };
        let span = turn.files.span();
        let has_prompt = self.rows.prompt(key)?.is_some();
        if span.as_ref().is_some_and(Span::is_empty) || (has_prompt && !turn.dispatched) {
            return Ok(None);
        }
        Ok(Some(Doubt {
            reason: format!("turn {} of {}", self.turn_number(&turn)?, session.name),
            within: span.map(|span| FolderSpan { folder: session.cwd, span }),
        }))
    }
}

impl Tx<'_> {
    /// Records that `overlap` may change the folder of `turn` before its closing snapshot.
    ///
    /// It changes nothing if it is a repeat, or if that snapshot has been taken.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn record_overlap(&mut self, turn: &TurnKey, overlap: &Overlap) -> Result<()> {
        let Some(mut turn) = self.rows.turn(turn)? else { return Ok(()) };
        if turn.is_over() || has_most_overlaps(&turn) || turn.files.overlaps.contains(overlap) {
            return Ok(());
        }
        turn.files.overlaps.push(overlap.clone());
        self.rows.put_turn(&turn)
    }
}

fn has_most_overlaps(turn: &Turn) -> bool {
    turn.files.overlaps.len() >= MOST_OVERLAPS
}
