//! Accepting prompts, and the durable queue in which they wait for their turn.

use super::Tx;
use crate::error::refuse;
use crate::options::Choices;
use crate::{
    ClientRequestId, EventBody, GoalSpec, Message, MessageKind, MessageStatus, MessageUpdate,
    OperationId, Permissions, Prompt, PromptContent, PromptDelivery, PromptState, Result, Role,
    Session, SessionKey, Submission, Timestamp, TurnKey, limits,
};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Front,
    /// At the front, but behind the messages that were sent to steer a turn before this time.
    Steered(Timestamp),
    Back,
}

/// # Prompts and the queue
impl Tx<'_> {
    /// Accepts a prompt. It becomes a turn at once if the session is free, and waits otherwise.
    ///
    /// A repeat returns the prompt as it now stands, and changes nothing.
    ///
    /// # Errors
    ///
    /// - `invalid_argument` if the prompt is empty, and `limit_exceeded` if it is too large or the
    ///   queue is full.
    /// - `not_found` if there is no such session.
    /// - `conflict` if the request id was used for another prompt.
    /// - `subject_state` if the session takes no prompts: it is an agent's own sub-agent, its parent
    ///   turn has ended, or its node is lost. `cancel_started` if that turn is being canceled.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let next = Submission::new("second".parse()?, PromptContent::new("Now add a test"));
    /// let prompt = tx.submit(&session, &next)?;
    /// assert_eq!(prompt.state, PromptState::Queued, "another turn is open");
    /// assert_eq!(tx.submit(&session, &next)?, prompt);
    /// # Ok(()) }) }
    /// ```
    pub fn submit(&mut self, session: &SessionKey, submission: &Submission) -> Result<Prompt> {
        self.accept(session, submission, Place::Back)
    }

    /// Accepts a message that has no running turn to steer, ahead of the ordinary prompts.
    pub(crate) fn submit_next(
        &mut self,
        session: &SessionKey,
        submission: &Submission,
    ) -> Result<Prompt> {
        self.accept(session, submission, Place::Steered(self.now))
    }

    fn accept(
        &mut self,
        session: &SessionKey,
        submission: &Submission,
        place: Place,
    ) -> Result<Prompt> {
        submission.content.check()?;
        submission.goal.as_ref().map_or(Ok(()), GoalSpec::check)?;
        if let Some(prompt) = self.earlier_submission(session, submission)? {
            return Ok(prompt);
        }
        let now = self.now;
        let session = self.edit_session(session, |session| {
            session.policy = submission.policy.unwrap_or(session.policy);
            submission.sandbox.into_iter().for_each(|level| session.choose_sandbox(level));
            session.closed = false;
            session.schedule = submission.schedule.clone().or(session.schedule.take());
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
            self.read().permissions(&parent)?.sandbox.narrowed_to(submission.sandbox)?;
            if submission.effective_goal().is_some() {
                let name = &session.name;
                refuse!(InvalidArgument, "{name} is a child; give the goal or budget to its root");
            }
            if let Some(stop) = self.read().budget_forbidding_child(&session)? {
                refuse!(LimitExceeded, "the budget allows no more turns: {}", stop.message);
            }
        }
        let Session { policy, read_only, sandbox, sandbox_waived, .. } = session;
        let (rules, questions) = (submission.rules.clone(), submission.questions);
        let permissions =
            Permissions { policy, rules, read_only, questions, sandbox, sandbox_waived };
        let prompt = self.enqueue(&session.key(), submission, permissions, place)?;
        let timeout = submission.timeout.filter(|_| prompt.hold().is_none());
        let Some(timeout) = timeout else { return Ok(prompt) };
        self.set_timeout(&prompt.key(), timeout)?;
        Ok(self.rows.prompt(&prompt.key())?.unwrap_or(prompt))
    }

    /// Lets a session's paused prompts run. Returns how many there were.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, and `subject_state` if its goal is paused.
    pub fn resume_queue(&mut self, session: &SessionKey) -> Result<usize> {
        let stored = self.read().session(session)?;
        if stored.paused_goal().is_some() {
            let name = &stored.name;
            refuse!(SubjectState, "the goal of {name} is paused; resume or cancel that first");
        }
        let resumed = self.set_queue_state(session, PromptState::Queued)?;
        self.advance_queue(session)?;
        Ok(resumed)
    }

    /// Removes every prompt that waits in a session. Returns how many there were.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn drop_queue(&mut self, session: &SessionKey) -> Result<usize> {
        self.set_queue_state(session, PromptState::Removed)
    }

    /// Removes one prompt from the queue. Returns whether it was still waiting there.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn remove_prompt(&mut self, key: &TurnKey) -> Result<bool> {
        match self.rows.prompt(key)?.filter(Prompt::is_waiting) {
            Some(prompt) => self.set_prompt_state(prompt, PromptState::Removed).map(|()| true),
            None => Ok(false),
        }
    }

    pub(crate) fn pause_queue(&mut self, session: &SessionKey) -> Result<usize> {
        self.set_queue_state(session, PromptState::Paused)
    }

    /// Puts `text` at the front of the queue, with the permissions of the turn that led to it.
    ///
    /// A denial's message goes behind the earlier ones, so that they run in the order given.
    pub(crate) fn submit_at_front(
        &mut self,
        after: &TurnKey,
        operation: &OperationId,
        request: ClientRequestId,
        text: &str,
    ) -> Result<()> {
        let session = self.read().process_owner(&after.session)?.key();
        let submission = Submission::new(request, PromptContent::new(text));
        if self.earlier_submission(&session, &submission)?.is_none() {
            let permissions = self.read().permissions(after)?;
            let sender = self.read().operation(&session.workspace, operation)?;
            let is_answer = sender.subject.request.is_some();
            let place = if is_answer { Place::Steered(sender.created_at) } else { Place::Front };
            self.enqueue(&session, &submission, permissions, place)?;
        }
        self.unreserve_queue(&session, operation)
    }

    /// Queues a message that the turn `after` did not take, with the permissions of that turn.
    ///
    /// The caller has reserved the queue, so the prompt has its `state` before it could start.
    pub(crate) fn queue_next(
        &mut self,
        after: &TurnKey,
        submission: &Submission,
        sent_at: Timestamp,
        state: PromptState,
    ) -> Result<()> {
        let permissions = self.read().permissions(after)?;
        let place = Place::Steered(sent_at);
        let prompt = self.enqueue(&after.session, submission, permissions, place)?;
        if prompt.state == state { Ok(()) } else { self.set_prompt_state(prompt, state) }
    }

    /// Refuses one more prompt in a session that has `waiting` of them, and others on their way.
    pub(crate) fn check_queue_room(&self, session: &Session, waiting: usize) -> Result<()> {
        let limit = limits::QUEUED_PROMPTS;
        if waiting + session.reservations.len() >= limit {
            let name = &session.name;
            refuse!(
                LimitExceeded,
                "{name} has {limit} prompts waiting; let some run, or drop them"
            );
        }
        Ok(())
    }

    /// Keeps queued prompts from starting until `operation` ends, or has put its own in front.
    pub(crate) fn reserve_queue(
        &mut self,
        session: &SessionKey,
        operation: &OperationId,
    ) -> Result<()> {
        let owner = self.read().process_owner(session)?.key();
        self.edit_session(&owner, |session| session.reservations.push(operation.clone())).map(drop)
    }

    pub(crate) fn unreserve_queue(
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

    /// Starts the first prompt that is not paused, if the session is free to take it. An active
    /// goal takes its next step instead.
    pub(crate) fn advance_queue(&mut self, key: &SessionKey) -> Result<()> {
        let session = self.read().session(key)?;
        if session.active_turn.is_some() || !session.reservations.is_empty() {
            return Ok(());
        }
        if let Some(goal) = session.active_goal() {
            return self.advance_goal(&session, goal);
        }
        if !self.read().may_open_turn(&session)? {
            return self.drop_queue(key).map(drop);
        }
        for prompt in self.rows.queue(key)? {
            match prompt.state {
                PromptState::Queued if !prompt.is_ready() => {}
                PromptState::Queued if is_held_by_goal(&session, &prompt) => {
                    self.set_prompt_state(prompt, PromptState::Paused)?;
                }
                PromptState::Queued => return self.start_waiting(prompt),
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes a waiting prompt the turn of its session, which is free.
    pub(crate) fn start_waiting(&mut self, prompt: Prompt) -> Result<()> {
        let content = self.read().prompt_content(&prompt.key())?;
        self.start(prompt, &content).map(drop)
    }

    /// Makes `submission` the turn of a session that is free, ahead of all that waits.
    pub(crate) fn start_now(
        &mut self,
        session: &SessionKey,
        submission: &Submission,
        permissions: Permissions,
    ) -> Result<()> {
        self.enqueue(session, submission, permissions, Place::Front).map(drop)
    }

    /// Writes the user's message of a turn.
    pub(crate) fn record_prompt(&mut self, turn: &TurnKey, text: &str) -> Result<()> {
        let message =
            MessageUpdate::new(Message::prompt_id(&turn.id), Role::User, MessageKind::Text);
        self.update_message(turn, &message.appending(text).with_status(MessageStatus::Completed))
    }

    fn earlier_submission(
        &self,
        session: &SessionKey,
        submission: &Submission,
    ) -> Result<Option<Prompt>> {
        let earlier = self.rows.prompt(&Prompt::turn_for(session, &submission.request))?;
        let is_another = |prompt: &Prompt| {
            prompt.digest != submission.content.digest()
                || prompt.goal.as_deref() != submission.effective_goal()
        };
        if earlier.as_ref().is_some_and(is_another) {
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
        if place == Place::Back {
            self.check_queue_room(&session, queue.len())?;
        }
        let Choices { mode, model, options } =
            Choices::new(&submission.mode, &submission.model, &submission.options)?;
        let mut prompt = Prompt {
            workspace: key.workspace.clone(),
            session: key.id.clone(),
            turn: Prompt::turn_for(key, &submission.request).id,
            request: submission.request.clone(),
            digest: submission.content.digest(),
            state: PromptState::Queued,
            position: match place {
                Place::Front => queue.first().map_or(0, |first| first.position - 1),
                Place::Steered(at) => self.make_room_behind_steered(&queue, at)?,
                Place::Back => queue.last().map_or(0, |last| last.position + 1),
            },
            steered_at: if let Place::Steered(at) = place { Some(at) } else { None },
            mode,
            model,
            options,
            permissions,
            allow_restart: submission.allow_restart,
            origin: submission.origin,
            goal: submission.effective_goal().cloned().map(Box::new),
            cuts_in: place != Place::Back,
            timeout: None,
            hold: self.begin_hold(&session, &queue, submission)?,
            preview: None,
            created_at: self.now,
        };
        if prompt.is_ready() && is_held_by_goal(&session, &prompt) {
            prompt.state = PromptState::Paused;
        }
        // A prompt that is ready only ever waits behind a turn or a reservation.
        let starts_now =
            prompt.is_ready() && session.active_turn.is_none() && session.reservations.is_empty();
        if !starts_now {
            prompt.preview = Prompt::preview_of(&submission.content.text);
        }
        self.rows.put_prompt(&prompt)?;
        self.rows.put_prompt_content(&prompt.key(), &submission.content)?;
        if starts_now {
            return self.start(prompt, &submission.content);
        }
        // Also for one that is paused at once, so that the log tells new work from a stop.
        self.emit_on(&prompt.key(), EventBody::QueueChanged { state: PromptState::Queued })?;
        if prompt.state != PromptState::Queued {
            self.emit_on(&prompt.key(), EventBody::QueueChanged { state: prompt.state })?;
        }
        Ok(prompt)
    }

    /// Frees the position behind the leading prompts that were sent to steer a turn by `at`.
    fn make_room_behind_steered(&mut self, queue: &[Prompt], at: Timestamp) -> Result<i64> {
        let mut free = queue.first().map_or(0, |first| first.position - 1);
        for earlier in queue.iter().take_while(|it| it.steered_at.is_some_and(|sent| sent <= at)) {
            self.rows.put_prompt(&Prompt { position: free, ..earlier.clone() })?;
            free = earlier.position;
        }
        Ok(free)
    }

    fn start(&mut self, prompt: Prompt, content: &PromptContent) -> Result<Prompt> {
        let prompt = Prompt { state: PromptState::Started, ..prompt };
        let turn = prompt.key();
        self.rows.put_prompt(&prompt)?;
        self.begin_goal(&prompt)?;
        let opened = self.open_turn_from(&turn, prompt.origin)?;
        self.count_turn(&opened, true)?;
        if let Some(timer) = prompt.timeout.clone() {
            self.attach_timeout(&turn, timer)?;
        }
        self.record_prompt(&turn, &content.text)?;
        let files = Vec::from_iter(content.attachments.iter().map(|file| file.path.as_str()));
        if !files.is_empty() {
            self.notice(&turn, "attachments", &format!("Attached: {}", files.join(", ")))?;
        }
        match prompt.broken_hold() {
            Some(failure) => drop(self.end_turn(&turn, failure.into())?),
            None => drop(self.prepare(&turn, None, PromptDelivery::default())?),
        }
        Ok(prompt)
    }

    fn set_queue_state(&mut self, session: &SessionKey, state: PromptState) -> Result<usize> {
        let mut changing = self.rows.queue(session)?;
        changing.retain(|prompt| prompt.state != state);
        let count = changing.len();
        changing.into_iter().try_for_each(|prompt| self.set_prompt_state(prompt, state))?;
        Ok(count)
    }

    fn set_prompt_state(&mut self, prompt: Prompt, state: PromptState) -> Result<()> {
        if state == PromptState::Removed && prompt.hold().is_some() {
            let now = Some(self.now);
            self.edit_session(&prompt.key().session, |session| session.hold_removed_at = now)?;
        }
        let prompt = Prompt { state, ..prompt };
        self.rows.put_prompt(&prompt)?;
        if state == PromptState::Removed {
            self.dismiss_timer(&prompt.key().session, prompt.timeout.clone())?;
            self.dismiss_timer(&prompt.key().session, prompt.hold_timer())?;
        }
        self.emit_on(&prompt.key(), EventBody::QueueChanged { state })
    }
}

/// Whether `prompt` must wait for the paused goal of `session`. One with a goal of its own does not.
fn is_held_by_goal(session: &Session, prompt: &Prompt) -> bool {
    session.paused_goal().is_some() && prompt.goal.is_none()
}
