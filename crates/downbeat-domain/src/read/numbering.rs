//! Turns by their number, and by whatever else a person calls them.

use super::{BATCH, Reader};
use crate::error::refuse;
use crate::{Page, Result, Session, SessionKey, Turn, TurnId, TurnKey};

/// # Finding turns
impl Reader<'_> {
    /// The turn that `text` names: its id, its number (1 is the first), a unique prefix of its
    /// id, or `last`.
    ///
    /// # Errors
    ///
    /// `not_found` if no turn fits, and `invalid_argument` if several do.
    pub fn resolve_turn(&self, session: &SessionKey, text: &str) -> Result<TurnKey> {
        self.resolve_among(session, text, Vec::new())
    }

    /// Like [`Reader::resolve_turn`], but the prompts that wait count too, after the turns.
    ///
    /// # Errors
    ///
    /// `not_found` if no turn or prompt fits, and `invalid_argument` if several do.
    pub fn resolve_prompt(&self, session: &SessionKey, text: &str) -> Result<TurnKey> {
        let waiting = self.rows.queue(session)?.into_iter().map(|prompt| prompt.turn);
        self.resolve_among(session, text, waiting.collect())
    }

    /// A turn's number in its session. 1 is the first.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn turn_number(&self, turn: &Turn) -> Result<u32> {
        match turn.number {
            Some(number) => Ok(number),
            None => {
                let earlier = self.turn_ids(&turn.key().session, Some(&turn.id))?.len();
                Ok(u32::try_from(earlier + 1).unwrap_or(u32::MAX))
            }
        }
    }

    /// How many turns a session has had.
    pub(crate) fn turn_count(&self, session: &Session) -> Result<u32> {
        match &session.last_turn {
            Some(last) => self.turn_number(&self.turn(&session.key().turn(last))?),
            None => Ok(0),
        }
    }

    fn resolve_among(&self, key: &SessionKey, text: &str, waiting: Vec<TurnId>) -> Result<TurnKey> {
        let session = self.session(key)?;
        let exact = key.turn(&text.parse()?);
        // A prompt that was removed from the queue is still found by its id.
        let is_prompt = || self.rows.prompt(&exact).map(|prompt| prompt.is_some());
        if self.rows.turn(&exact)?.is_some() || is_prompt()? {
            return Ok(exact);
        }
        let name = &session.name;
        if text == "last" {
            return match waiting.last().or(session.last_turn.as_ref()) {
                Some(last) => Ok(key.turn(last)),
                None => refuse!(NotFound, "{name} has no turn yet"),
            };
        }

        let mut ids = self.turn_ids(key, None)?;
        ids.extend(waiting);
        if let Ok(number) = text.parse::<usize>() {
            match number.checked_sub(1).and_then(|index| ids.get(index)) {
                Some(id) => return Ok(key.turn(id)),
                // A mistaken number must not hit a turn whose id happens to start with it.
                None if text.len() < super::SHORTEST_PREFIX => {
                    refuse!(NotFound, "{name} has no turn {number}; it has {}", ids.len())
                }
                None => {}
            }
        }
        ids.retain(|id| id.as_str().starts_with(text));
        match ids.as_slice() {
            [] => refuse!(NotFound, "{name} has no turn {text:?}"),
            [id] => Ok(key.turn(id)),
            _ => refuse!(InvalidArgument, "several turn ids start with {text:?}; give more of it"),
        }
    }

    /// The ids of a session's turns, or of those before `before`, oldest first.
    fn turn_ids(&self, session: &SessionKey, before: Option<&TurnId>) -> Result<Vec<TurnId>> {
        let mut ids = Vec::new();
        let mut page = Page::newest(BATCH).beyond(before.cloned());
        loop {
            let turns = self.rows.turns(session, &page)?;
            let Some(oldest) = turns.last() else { break };
            page = page.beyond(Some(oldest.id.clone()));
            ids.extend(turns.into_iter().map(|turn| turn.id));
        }
        ids.reverse();
        Ok(ids)
    }
}
