//! Which turns and changes a request to take something back is about.

use super::{Undo, UndoKind, UndoRequest, UndoTarget};
use crate::changes::path_in_folder;
use crate::error::refuse;
use crate::{Reader, Result, Selection, Session, Turn};

/// The most paths that one undo may name.
const MOST_PATHS: usize = 10_000;

impl Reader<'_> {
    /// The task that `request` means for `session` at present.
    pub(super) fn undo_for(&self, session: &Session, request: &UndoRequest) -> Result<Undo> {
        if request.kind != UndoKind::Undo && !request.paths.is_empty() {
            refuse!(InvalidArgument, "a {} takes no paths", request.kind);
        }
        if request.paths.len() > MOST_PATHS {
            refuse!(LimitExceeded, "an undo takes at most {MOST_PATHS} paths; name their folders");
        }
        let named = request.turn.as_ref().map(|text| self.resolve_turn(&session.key(), text));
        let named = named.transpose()?.map(|key| self.turn(&key)).transpose()?;
        let mut undo = Undo::from(request.clone());
        match (request.kind, named) {
            (UndoKind::Undo, Some(turn)) => self.undo_turn(&mut undo, session, &turn)?,
            (UndoKind::Undo, None) => {
                self.undo_turn(&mut undo, session, &self.last_with_changes(session)?)?;
            }
            (UndoKind::Redo, None) => self.redo_latest(&mut undo, session)?,
            (UndoKind::Redo, Some(_)) => refuse!(InvalidArgument, "a redo takes no turn"),
            (UndoKind::Rewind, Some(turn)) => self.rewind_to(&mut undo, session, &turn)?,
            (UndoKind::Rewind, None) => refuse!(InvalidArgument, "a rewind needs a turn"),
        }
        Ok(undo)
    }

    /// It does not pass over a turn whose changes are unknown, since that may be the one meant.
    fn last_with_changes(&self, session: &Session) -> Result<Turn> {
        for turn in self.all_turns(&session.key())?.into_iter().rev() {
            if changes_left(&turn).is_some() {
                return Ok(turn);
            }
            if let Some(reason) = self.unknown_changes(&turn)?.filter(|_| !turn.files.rewound) {
                let force = match turn.files.before.is_some() && session.last_turn == Some(turn.id)
                {
                    true => ", or give --force to take back every edit since it began",
                    false => "",
                };
                refuse!(
                    SubjectState,
                    "{reason}; to undo an earlier turn, name it with --turn{force}"
                );
            }
        }
        refuse!(SubjectState, "{} has no changes left to undo", session.name)
    }

    fn undo_turn(&self, undo: &mut Undo, session: &Session, turn: &Turn) -> Result<()> {
        if let Some(reason) = self.unknown_changes(turn)? {
            refuse!(SubjectState, "{reason}");
        }
        let number = self.turn_number(turn)?;
        let Some(mut selection) = changes_left(turn) else {
            let why = if turn.files.is_undone() { "is undone already" } else { "changed no file" };
            refuse!(SubjectState, "turn {number} {why}");
        };
        let paths = undo.request.paths.iter().map(|path| path_in_folder(&session.cwd, path));
        selection.only = paths.collect::<Result<_>>()?;
        undo.selections.push(selection);
        self.add_target(undo, turn)
    }

    fn rewind_to(&self, undo: &mut Undo, session: &Session, first: &Turn) -> Result<()> {
        if first.files.rewound {
            refuse!(SubjectState, "turn {} is rewound already", self.turn_number(first)?);
        }
        let turns = self.all_turns(&session.key())?;
        let since = Vec::from_iter(turns.iter().skip_while(|turn| turn.id != first.id));
        for turn in since.into_iter().rev() {
            // A turn that was rewound has changes left only after a redo.
            if turn.files.rewound && changes_left(turn).is_none() {
                continue;
            }
            match self.unknown_changes(turn)? {
                Some(reason) if undo.request.force => undo.warnings.push(reason),
                Some(reason) => {
                    refuse!(SubjectState, "{reason}; --force rewinds, and leaves those changes")
                }
                None => {}
            }
            undo.selections.extend(changes_left(turn));
            self.add_target(undo, turn)?;
        }
        Ok(())
    }

    fn redo_latest(&self, redo: &mut Undo, session: &Session) -> Result<()> {
        let Some(id) = session.undos.last() else {
            refuse!(SubjectState, "{} has no undo to take back", session.name);
        };
        let operation = self.operation(&session.workspace, id)?;
        let undo = operation.task_as::<Undo>()?;
        if let Some(plan) = &undo.plan
            && let Some(span) = plan.span.clone()
        {
            let except = plan.left.iter().map(|left| left.path.clone()).collect();
            redo.selections.push(Selection { except, ..span.into() });
        }
        if undo.request.kind == UndoKind::Rewind {
            redo.warnings.push("only the files come back; the turns stay rewound".to_owned());
        }
        redo.targets = undo.targets.iter().filter(|target| target.has_changes).cloned().collect();
        redo.redone = Some(id.clone());
        Ok(())
    }

    fn add_target(&self, undo: &mut Undo, turn: &Turn) -> Result<()> {
        undo.warnings.extend(self.children_elsewhere(&turn.key())?);
        undo.targets.push(UndoTarget {
            turn: turn.id.clone(),
            number: self.turn_number(turn)?,
            has_changes: changes_left(turn).is_some(),
            undone_before: turn.files.undone.clone(),
        });
        Ok(())
    }
}

/// The changes of `turn` that have not been undone, if there are any.
fn changes_left(turn: &Turn) -> Option<Selection> {
    let has_any = turn.files.changes.is_some_and(|it| it.files > 0) && !turn.files.is_undone();
    let span = turn.files.span().filter(|_| has_any)?;
    Some(Selection { except: turn.files.undone.clone(), ..span.into() })
}
