//! What the host may do to files, and when it must capture them.

use downbeat_domain::operation::UndoKind;
use downbeat_domain::{FileStatus, OperationKind, Span, Task, Turn, TurnKey};

use super::{Audit, Checked, require};
use crate::folder::{changes, file_of};

impl Audit {
    /// An agent has just taken the prompt of `key`, from a host that takes snapshots.
    pub fn working_on_files(&self, key: &TurnKey) -> Checked {
        let files = &self.record.turns[key].files;
        let is_captured = files.before.is_some() || files.error.is_some();
        require!(NothingLost, is_captured, "{key:?} was sent with no opening snapshot");
        let earlier = self.record.open_operations().find(|operation| {
            let kind = operation.subject.kind;
            *operation.session() == key.session
                && matches!(kind, OperationKind::Snapshot | OperationKind::Undo)
        });
        require!(NoFalseOutcome, earlier.is_none(), "{key:?} was sent before {earlier:?}");
        Ok(())
    }

    /// The changes of `span` are about to be made in the folder.
    pub fn changing_files(&self, span: &Span) -> Checked {
        let mut is_planned = self.record.operations.values().any(|operation| {
            operation.subject.kind == OperationKind::Undo && operation.task.kind().is_none()
        });
        for operation in self.record.open_operations() {
            let Task::Undo(undo) = &operation.task else { continue };
            if undo.plan.as_ref().and_then(|plan| plan.span.as_ref()) != Some(span) {
                continue;
            }
            is_planned = true;
            if undo.request.force || undo.request.kind == UndoKind::Redo {
                return Ok(());
            }
            let is_target = |turn: &Turn| {
                turn.key().session == *operation.session()
                    && undo.targets.iter().any(|target| target.turn == turn.id)
            };
            let is_below_a_target = |turn: &&Turn| {
                std::iter::successors(Some(*turn), |turn| self.record.parent(turn)).any(is_target)
            };
            let own = self.record.turns.values().filter(is_below_a_target);
            let own = Vec::from_iter(own.map(|turn| file_of(&turn.key())));
            let mut deleted =
                changes(span).into_iter().filter(|it| it.status == FileStatus::Deleted);
            let foreign = deleted.find(|file| !own.contains(&file.path));
            require!(NothingLost, foreign.is_none(), "{operation:?} takes another's {foreign:?}");
        }
        require!(NothingTwice, is_planned, "no open undo has planned {span:?}");
        Ok(())
    }

    /// Everything has come to rest.
    pub(super) fn check_final_files(&self) -> Checked {
        let unclosed = self.record.turns.values().find(|turn| turn.files.is_open());
        require!(NothingStuck, unclosed.is_none(), "{unclosed:?} never got its closing snapshot");
        let half_done = self.record.operations.values().find(|operation| {
            matches!(&operation.task, Task::Undo(undo) if undo.plan.is_some())
                && operation.result().is_none()
        });
        require!(NothingLost, half_done.is_none(), "{half_done:?} was begun and given up");
        Ok(())
    }
}
