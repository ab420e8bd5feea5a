//! What a list says of a session's past: its task, and a failure that later turns would hide.

use super::Reader;
use crate::text::first_line;
use crate::{EarlierFailure, ErrorCode, Message, Page, Prompt, Result, Session, Turn, limits};

impl Reader<'_> {
    /// The first line of a session's first prompt. `last` is its latest turn.
    pub(crate) fn task(
        &self,
        session: &Session,
        last: Option<&Turn>,
        queue: &[Prompt],
    ) -> Result<Option<String>> {
        if let Some(kept) = &session.task {
            return Ok(Some(kept.clone()).filter(|line| !line.is_empty()));
        }
        let key = session.key();
        let first = match last {
            Some(last) if last.number == Some(1) => Some(last.id.clone()),
            Some(_) => self.rows.turns(&key, &Page::oldest(1))?.pop().map(|turn| turn.id),
            None => None,
        };
        let text = match (first, queue.first()) {
            (Some(turn), _) => {
                self.rows.message_text(&key, &Message::prompt_id(&turn), limits::LABEL_BYTES)?
            }
            (None, Some(waiting)) => self.prompt_content(&waiting.key())?.text,
            (None, None) => return Ok(None),
        };
        Ok(Some(first_line(&text, limits::LABEL_BYTES)).filter(|line| !line.is_empty()))
    }

    /// What [`Session::task`] is once `session` has opened another turn.
    pub(crate) fn task_to_keep(&self, session: &Session) -> Result<Option<String>> {
        let Some(last) = session.last_turn.as_ref().filter(|_| session.task.is_none()) else {
            return Ok(session.task.clone());
        };
        match self.task(session, Some(&self.turn(&session.key().turn(last))?), &[]) {
            // Damage to the past must not stop new work.
            Err(error) if error.code == ErrorCode::StoreDamaged => Ok(None),
            task => Ok(Some(task?.unwrap_or_default())),
        }
    }

    /// Its latest turn that failed or was interrupted, unless that is its last or has been rewound.
    pub(super) fn earlier_failure(&self, session: &Session) -> Result<Option<EarlierFailure>> {
        let is_hidden = session.failed_turn != session.last_turn;
        let Some(id) = session.failed_turn.as_ref().filter(|_| is_hidden) else { return Ok(None) };
        let turn = self.turn(&session.key().turn(id))?;
        let Some(result) = turn.result().filter(|_| !turn.files.rewound) else { return Ok(None) };
        Ok(Some(EarlierFailure {
            turn: turn.id.clone(),
            number: self.turn_number(&turn)?,
            outcome: result.outcome,
            error: result.error.clone(),
        }))
    }
}
