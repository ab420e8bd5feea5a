//! Accepting prompts, and the durable queue in which they wait for their turn.

use super::Tx;
use crate::error::refuse;
use crate::{
    ClientRequestId, EventBody, Intent, Message, MessageKind, MessageStatus, MessageUpdate,
    OperationId, Permissions, Prompt, PromptContent, PromptState, Result, Role, SessionKey,
    Submission, TurnKey, limits,
};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Front,
    Back,
}

impl Tx<'_> {
    /// Accepts a prompt. It becomes a turn at once if the session is free, and waits otherwise.
    ///
    /// A repeat returns the prompt as it now stands, and changes nothing.
    pub fn submit(&mut self, session: &SessionKey, submission: &Submission) -> Result<Prompt> {
        submission.content.check()?;
        if let Some(prompt) = self.earlier_try(session, submission)? {
            return Ok(prompt);
        }
        let now = self.now;
        let session = self.edit_session(session, |session| {
            session.policy = submission.policy.unwrap_or(session.policy);
            session.closed = false;
            session.updated_at = now;
        })?;
        if session.is_native() {
            let name = &session.name;
            refuse!(
                SubjectState,
                "{name} is an agent's own sub-agent; send the prompt to its parent"
            );
        }
        if let Some(parent) = session.parent_key() {
            self.read().admit_child(&parent)?;
        }
        let (policy, read_only) = (session.policy, session.read_only);
        let permissions = Permissions { policy, rules: submission.rules.clone(), read_only };
        self.enqueue(&session.key(), submission, permissions, Place::Back)
    }

    /// Lets a session's paused prompts run. Returns how many there were.
    #[doc(hidden)]
    pub fn resume_queue(&mut self, session: &SessionKey) -> Result<usize> {
        let resumed = self.restate_queue(session, PromptState::Queued)?;
        self.advance_queue(session)?;
        Ok(resumed)
    }

    /// Removes every prompt that waits in a session. Returns how many there were.
    #[doc(hidden)]
    pub fn drop_queue(&mut self, session: &SessionKey) -> Result<usize> {
        self.restate_queue(session, PromptState::Removed)
    }

    /// Removes one prompt from the queue. Returns whether it was still waiting there.
    #[doc(hidden)]
    pub fn remove_prompt(&mut self, key: &TurnKey) -> Result<bool> {
        match self.rows.prompt(key)?.filter(Prompt::is_waiting) {
            Some(prompt) => self.restate(prompt, PromptState::Removed).map(|()| true),
            None => Ok(false),
        }
    }

    pub(super) fn pause_queue(&mut self, session: &SessionKey) -> Result<usize> {
        self.restate_queue(session, PromptState::Paused)
    }

    /// Puts `text` at the front of the queue, with the permissions of the turn that led to it.
    pub(super) fn submit_sequel(
        &mut self,
        after: &TurnKey,
        operation: &OperationId,
        request: ClientRequestId,
        text: &str,
    ) -> Result<()> {
        let session = self.read().process_owner(&after.session)?.key();
        let submission = Submission::new(request, PromptContent::new(text));
        if self.earlier_try(&session, &submission)?.is_none() {
            let permissions = self.read().permissions(after)?;
            self.enqueue(&session, &submission, permissions, Place::Front)?;
        }
        self.unreserve(&session, operation)
    }

    /// Holds the queue for `operation`, so that no prompt slips in ahead of the one it will bring.
    pub(super) fn reserve(&mut self, session: &SessionKey, operation: &OperationId) -> Result<()> {
        let owner = self.read().process_owner(session)?.key();
        self.edit_session(&owner, |session| session.reservations.push(operation.clone())).map(drop)
    }

    pub(super) fn unreserve(
        &mut self,
        session: &SessionKey,
        operation: &OperationId,
    ) -> Result<()> {
        let owner = self.read().process_owner(session)?;
        if owner.reservations.contains(operation) {
            let owner = owner.key();
            self.edit_session(&owner, |session| session.reservations.retain(|id| id != operation))?;
            self.advance_queue(&owner)?;
        }
        Ok(())
    }

    /// Starts the first prompt that is not paused, if the session is free to take it.
    pub(super) fn advance_queue(&mut self, key: &SessionKey) -> Result<()> {
        let session = self.read().session(key)?;
        if session.active_turn.is_some() || !session.reservations.is_empty() {
            return Ok(());
        }
        if !self.read().may_open_turn(&session)? {
            return self.drop_queue(key).map(drop);
        }
        let queue = self.rows.queue(key)?;
        match queue.into_iter().find(|prompt| prompt.state == PromptState::Queued) {
            Some(prompt) => {
                let content = self.read().prompt_content(&prompt.key())?;
                self.start(prompt, &content).map(drop)
            }
            None => Ok(()),
        }
    }

    /// Writes the user's message of a turn.
    pub(super) fn record_prompt(&mut self, turn: &TurnKey, text: &str) -> Result<()> {
        let message =
            MessageUpdate::new(Message::prompt_id(&turn.id), Role::User, MessageKind::Text);
        self.update_message(turn, &message.appending(text).with_status(MessageStatus::Completed))
    }

    fn earlier_try(&self, session: &SessionKey, submission: &Submission) -> Result<Option<Prompt>> {
        let earlier = self.rows.prompt(&Prompt::turn_for(session, &submission.request))?;
        if earlier.as_ref().is_some_and(|prompt| prompt.digest != submission.content.digest()) {
            let request = &submission.request;
            refuse!(Conflict, "the request id {request} was used for another prompt; use a new id");
        }
        Ok(earlier)
    }

    fn enqueue(
        &mut self,
        key: &SessionKey,
        submission: &Submission,
        permissions: Permissions,
        place: Place,
    ) -> Result<Prompt> {
        let session = self.read().session(key)?;
        let queue = self.rows.queue(key)?;
        if place == Place::Back && queue.len() >= limits::QUEUED_PROMPTS {
            let (name, limit) = (&session.name, limits::QUEUED_PROMPTS);
            refuse!(
                LimitExceeded,
                "{name} has {limit} prompts waiting; let some run, or drop them"
            );
        }
        let prompt = Prompt {
            workspace: key.workspace.clone(),
            session: key.id.clone(),
            turn: Prompt::turn_for(key, &submission.request).id,
            request: submission.request.clone(),
            digest: submission.content.digest(),
            state: PromptState::Queued,
            position: match place {
                Place::Front => queue.first().map_or(0, |first| first.position - 1),
                Place::Back => queue.last().map_or(0, |last| last.position + 1),
            },
            mode: submission.mode.clone(),
            model: submission.model.clone(),
            permissions,
            allow_restart: submission.allow_restart,
            created_at: self.now,
        };
        self.rows.put_prompt(&prompt)?;
        self.rows.put_prompt_content(&prompt.key(), &submission.content)?;

        // A prompt that is not paused only ever waits behind a turn or a reservation.
        if session.active_turn.is_none() && session.reservations.is_empty() {
            return self.start(prompt, &submission.content);
        }
        self.emit_on(&prompt.key(), EventBody::QueueChanged { state: prompt.state })?;
        Ok(prompt)
    }

    fn start(&mut self, prompt: Prompt, content: &PromptContent) -> Result<Prompt> {
        let prompt = Prompt { state: PromptState::Started, ..prompt };
        let turn = prompt.key();
        self.rows.put_prompt(&prompt)?;
        self.open_turn(&turn)?;
        self.record_prompt(&turn, &content.text)?;
        let files = Vec::from_iter(content.attachments.iter().map(|file| file.path.as_str()));
        if !files.is_empty() {
            self.notice(&turn, "attachments", &format!("Attached: {}", files.join(", ")))?;
        }
        self.prepare(&turn, None, &Intent::Deliver)?;
        Ok(prompt)
    }

    fn restate_queue(&mut self, session: &SessionKey, state: PromptState) -> Result<usize> {
        let mut changing = self.rows.queue(session)?;
        changing.retain(|prompt| prompt.state != state);
        let count = changing.len();
        changing.into_iter().try_for_each(|prompt| self.restate(prompt, state))?;
        Ok(count)
    }

    fn restate(&mut self, prompt: Prompt, state: PromptState) -> Result<()> {
        let prompt = Prompt { state, ..prompt };
        self.rows.put_prompt(&prompt)?;
        self.emit_on(&prompt.key(), EventBody::QueueChanged { state })
    }
}
