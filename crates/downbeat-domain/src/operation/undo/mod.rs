//! Taking back changes to files, and turns of the conversation.
//!
//! # Invariant: an undo is finished, or has not begun
//!
//! No file is touched until its [`UndoPlan`] is checkpointed, and the plan names a snapshot of what
//! it replaces. From then on the operation is never given up for its age or for crashes: each
//! attempt carries out the same plan, until one completes or has put everything back. Only a folder
//! or a snapshot that stays out of reach ends it otherwise, and its error then says so.

mod targets;
mod task;

pub use self::task::{Undo, UndoKind, UndoPlan, UndoReport, UndoRequest, UndoTarget, Undone};
use super::rules::{Complete, Kind, Rank, Rules};
use super::{Completion, Ending, Operation, OperationResult, Subject, Task, Timing};
use crate::error::refuse;
use crate::{
    OperationId, Reader, RequestId, Result, Scope, Session, SessionKey, Span, Timestamp, TurnId,
    TurnKey, Tx,
};

/// How many undos of a session can be redone.
const MOST_REDOS: usize = 100;
/// How many undos an agent is told of with one prompt.
const MOST_NOTES: usize = 20;
/// How many files it is told of for each.
const NAMED_FILES: usize = 50;

impl Rules for Undo {
    fn intent(&self) -> Task {
        Self::from(self.request.clone()).into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::labeled("undo", &self.request.key))
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, _: &OperationId) -> Result<Task> {
        let session = tx.read().session(&turn.session)?;
        tx.check_node(&session)?;
        let name = &session.name;
        if session.is_native() {
            refuse!(SubjectState, "{name} is an agent's own sub-agent; undo its parent's turn");
        }
        if is_working(&session) || tx.read().is_finishing(&turn.session)? {
            refuse!(TurnActive, "{name} is at work; wait for it or cancel it, and then try again");
        }
        tx.read().undo_for(&session, &self.request).map(Task::from)
    }

    /// It may get a plan, and then the files that it had to leave.
    fn may_become(&self, next: &Task) -> bool {
        let Some(next) = Self::from_task(next) else { return false };
        let keeps_plan = match (&self.plan, &next.plan) {
            (None, _) => true,
            (Some(now), Some(next)) => UndoPlan { left: next.left.clone(), ..now.clone() } == *next,
            (Some(_), None) => false,
        };
        keeps_plan && Self { plan: next.plan.clone(), ..self.clone() } == *next
    }

    /// The attempt may have stored a plan since this task was read, so there is always another.
    fn retry_at(
        &self,
        timing: &Timing,
        operation: &Operation,
        _: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        Some(now + timing.backoff(operation.attempt))
    }

    fn counted_attempts(&self, operation: &Operation) -> u32 {
        if self.plan.is_some() { 0 } else { operation.attempt }
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn rank() -> Rank {
        Rank::AboutFiles
    }
}

impl Completion for Undone {}

impl Complete for Undone {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let undo = operation.task_as::<Undo>()?;
        let Some(plan) = &undo.plan else {
            refuse!(SubjectState, "operation {} has no plan", operation.id);
        };
        let session = operation.session();
        for target in &undo.targets {
            tx.change_files(&session.turn(&target.turn), |files| {
                files.rewound |= undo.request.kind == UndoKind::Rewind;
                match (undo.request.kind, &plan.only) {
                    _ if !target.has_changes => {}
                    (UndoKind::Redo, _) => files.undone.clone_from(&target.undone_before),
                    (_, Some(paths)) => files.undone.extend(paths.iter().cloned()),
                    (_, None) => files.undone = vec![String::new()],
                }
            })?;
        }
        if let (Some(target), [_, ..]) = (undo.targets.last(), &plan.left[..]) {
            let left = Vec::from_iter(plan.left.iter().take(NAMED_FILES).map(ToString::to_string));
            let (kind, left) = (undo.request.kind, left.join(", "));
            let text = format!(
                "The {kind} left files as they were, since they were edited meanwhile: {left}"
            );
            tx.notice(&session.turn(&target.turn), operation.id.as_str(), &text)?;
        }
        if let Some(span) = &plan.span {
            tx.record_undo_span(session, span)?;
        }
        if undo.request.kind == UndoKind::Rewind {
            tx.forget_rewound_turns(session, undo)?;
        }
        tx.edit_session(session, |session| {
            match &undo.redone {
                Some(redone) => session.undos.retain(|id| id != redone),
                None if undo.selections.is_empty() => {}
                None => push_bounded(&mut session.undos, operation.id.clone(), MOST_REDOS),
            }
            if let Some(note) = note(undo, plan) {
                push_bounded(&mut session.notes, note, MOST_NOTES);
            }
        })?;
        Ok(OperationResult::Applied.into())
    }
}

/// # Undoing
impl Tx<'_> {
    /// Stores an undo, a redo or a rewind of `session`.
    ///
    /// A repeat returns the operation as it now stands, unless that has failed and so changed
    /// nothing. Then it is tried anew.
    ///
    /// # Errors
    ///
    /// - `not_found` if there is no such session or turn.
    /// - `turn_active` if the session has an open turn or an active goal, or
    ///   [is finishing](Reader::is_finishing).
    /// - `subject_state` if there is nothing to take back, or it is not known what that is.
    /// - `invalid_argument` if a path lies outside the session's folder.
    /// - `conflict` if the request id was used for something else.
    pub fn undo(&mut self, session: &SessionKey, request: &UndoRequest) -> Result<Operation> {
        let undo = Undo::from(request.clone());
        let subject = Subject {
            turn: Subject::whole_session(session),
            kind: Undo::KIND,
            request: undo.request(),
        };
        let is_another = |earlier: &Operation| {
            let earlier = Undo::from_task(&earlier.task).filter(|_| earlier.failure().is_none());
            earlier.is_some_and(|earlier| earlier.request != *request)
        };
        if self.rows.operations_on(&subject)?.iter().any(is_another) {
            let id = &request.key;
            refuse!(Conflict, "the request id {id} was used for something else; use a new id");
        }
        Ok(self.prepare_for_session(session, None, undo)?.operation)
    }

    /// Gives `span` its place among the session's changes: after the last turn that has ended.
    fn record_undo_span(&mut self, session: &SessionKey, span: &Span) -> Result<()> {
        let turns = self.read().all_turns(session)?;
        let Some(last) = turns.iter().rfind(|turn| turn.is_over()) else { return Ok(()) };
        let edited = self.edit_turn(&last.key(), |turn| {
            let spans = &mut turn.files.undos_after;
            if spans.pop_if(|latest| latest.reversed() == *span).is_none() {
                spans.push(span.clone());
            }
        });
        edited.map(drop)
    }

    /// Has the conversation go on from before the turns that `rewind` has marked as rewound.
    fn forget_rewound_turns(&mut self, key: &SessionKey, rewind: &Undo) -> Result<()> {
        let is_target = |id: &TurnId| rewind.targets.iter().any(|target| target.turn == *id);
        for owed in self.rows.owed_collaborations(key)? {
            if owed.source_turn.as_ref().is_some_and(is_target) {
                self.collect(&owed.target_key())?;
            }
        }
        for target in &rewind.targets {
            // Or a later fork could copy the agent's own history of it.
            self.edit_turn(&key.turn(&target.turn), |turn| turn.fork_point = None)?;
        }
        let earlier = self.read().all_turns(key)?.into_iter().take_while(|it| !is_target(&it.id));
        let last_kept = earlier.filter(|turn| !turn.files.rewound).last();
        self.finish_rewind(key, last_kept.as_ref().map(|turn| &turn.id))
    }
}

impl Reader<'_> {
    /// The open undo of a session that asks for the same as `request`, if there is one.
    pub fn open_undo(&self, key: &SessionKey, request: &UndoRequest) -> Result<Option<Operation>> {
        let asks_the_same = |operation: &Operation| {
            Undo::from_task(&operation.task).is_some_and(|undo| {
                UndoRequest { key: request.key.clone(), ..undo.request.clone() } == *request
            })
        };
        Ok(self.rows.open_operations(&Scope::Session(key.clone()))?.into_iter().find(asks_the_same))
    }

    /// Whether a session has no open turn or active goal, but an operation that others wait for.
    pub fn is_finishing(&self, key: &SessionKey) -> Result<bool> {
        let open = self.rows.open_operations(&Scope::Session(key.clone()))?;
        Ok(!is_working(&self.session(key)?)
            && open.iter().any(|operation| operation.subject.kind.runs_in_order()))
    }
}

fn is_working(session: &Session) -> bool {
    session.active_turn.is_some() || session.active_goal().is_some()
}

/// What the agent is told. After a rewind it has no memory of those changes, so it needs no word.
fn note(undo: &Undo, plan: &UndoPlan) -> Option<String> {
    let what = match undo.request.kind {
        UndoKind::Undo => "undid changes that you had made",
        UndoKind::Redo => "restored changes that had been undone",
        UndoKind::Rewind => return None,
    };
    plan.span.as_ref()?;
    let named = plan.files.iter().take(NAMED_FILES);
    let mut list: String =
        named.map(|file| format!("- {}: {:?}\n", file.status, file.path)).collect();
    if let more @ 1.. = plan.changes.files.saturating_sub(NAMED_FILES as u64) {
        list += &format!("- and {more} more\n");
    }
    Some(format!(
        "<files-changed>\nThe user {what}. This is what that did to the files, so read them again \
         before you rely on them:\n{list}</files-changed>"
    ))
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}
