//! Changing and removing one waiting prompt.
//!
//! A person names a prompt by its number or as `last`, and those move as the queue does. So a
//! session remembers its latest edits, and a repeat of one finds the prompt that it first meant.

use serde::{Deserialize, Serialize};

use super::Tx;
use crate::error::refuse;
use crate::{
    ClientRequestId, EventBody, Prompt, PromptContent, PromptState, Result, SessionKey, TurnId,
    TurnKey, limits,
};

/// An edit that was made, as its session remembers it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct QueueEdit {
    request: ClientRequestId,
    /// A digest of what was asked, which tells a retry from a reused id.
    digest: String,
    turn: TurnId,
}

/// # Editing the queue
impl Tx<'_> {
    /// Replaces the text of the waiting prompt that `turn` [names](crate::Reader::resolve_prompt).
    /// It keeps its place, its id and its attachments. Returns its key.
    ///
    /// A repeat of `request` returns the same key, and changes nothing.
    ///
    /// # Errors
    ///
    /// - `not_found` if there is no such prompt.
    /// - `conflict` if it no longer waits, or `request` was used for another edit.
    /// - `invalid_argument` if `text` is empty, and `limit_exceeded` if it is too large.
    pub fn edit_queued(
        &mut self,
        session: &SessionKey,
        turn: &str,
        text: &str,
        request: &ClientRequestId,
    ) -> Result<TurnKey> {
        let digest = crate::id::digest(["edit", turn, text]);
        if let Some(earlier) = self.earlier_edit(session, request, &digest)? {
            return Ok(earlier);
        }
        let key = self.read().resolve_prompt(session, turn)?;
        let prompt = self.unstarted_prompt(&key, turn)?;
        if !prompt.is_waiting() {
            refuse!(Conflict, "the prompt {turn} was removed from the queue; send it again");
        }
        let content = PromptContent { text: text.to_owned(), ..self.read().prompt_content(&key)? };
        content.check()?;
        // Its digest stays, so that a retry of the request which sent it is still recognised.
        self.rows.put_prompt_content(&key, &content)?;
        self.rows.put_prompt(&Prompt { preview: Prompt::preview_of(text), ..prompt.clone() })?;
        self.emit_on(&key, EventBody::QueueChanged { state: prompt.state })?;
        self.remember_edit(&key, request, digest)?;
        Ok(key)
    }

    /// Removes the waiting prompt that `turn` [names](crate::Reader::resolve_prompt). Returns
    /// `false` if another request has removed it.
    ///
    /// A repeat of `request` returns the same, and changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such prompt, and `conflict` if it has started or `request` was
    /// used for another edit.
    pub fn drop_queued(
        &mut self,
        session: &SessionKey,
        turn: &str,
        request: &ClientRequestId,
    ) -> Result<bool> {
        let digest = crate::id::digest(["drop", turn]);
        if self.earlier_edit(session, request, &digest)?.is_some() {
            return Ok(true);
        }
        let key = self.read().resolve_prompt(session, turn)?;
        self.unstarted_prompt(&key, turn)?;
        let was_waiting = self.remove_prompt(&key)?;
        if was_waiting {
            self.remember_edit(&key, request, digest)?;
        }
        Ok(was_waiting)
    }

    fn unstarted_prompt(&self, key: &TurnKey, called: &str) -> Result<Prompt> {
        match self.rows.prompt(key)?.filter(|prompt| prompt.state != PromptState::Started) {
            Some(prompt) => Ok(prompt),
            None => refuse!(Conflict, "turn {called} has started, so it is no longer in the queue"),
        }
    }

    fn earlier_edit(
        &self,
        session: &SessionKey,
        request: &ClientRequestId,
        digest: &str,
    ) -> Result<Option<TurnKey>> {
        let edits = self.read().session(session)?.queue_edits;
        match edits.iter().find(|edit| &edit.request == request) {
            Some(edit) if edit.digest != digest => {
                refuse!(
                    Conflict,
                    "the request id {request} was used for another edit; use a new id"
                )
            }
            found => Ok(found.map(|edit| session.turn(&edit.turn))),
        }
    }

    fn remember_edit(
        &mut self,
        key: &TurnKey,
        request: &ClientRequestId,
        digest: String,
    ) -> Result<()> {
        let edit = QueueEdit { request: request.clone(), digest, turn: key.id.clone() };
        let remember = |edits: &mut Vec<QueueEdit>| {
            edits.insert(0, edit);
            edits.truncate(limits::REMEMBERED_QUEUE_EDITS);
        };
        self.edit_session(&key.session, |session| remember(&mut session.queue_edits)).map(drop)
    }
}
