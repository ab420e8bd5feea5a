//! Sending prompts, and managing those that wait.

use std::sync::Arc;

use downbeat_domain::{
    Agent, ClientRequestId, Cursor, ErrorCode, NewSession, PromptContent, Result, SessionKey,
    Submission, TurnKey, WorkspaceId,
};
use downbeat_ports::Environment;

use super::{Caller, new_request_id};
use crate::Host;

/// The session that a prompt goes to.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a box would change the public type")]
pub enum Destination {
    /// One that exists.
    Existing(SessionKey),
    /// One that is made with the prompt, unless its key or its name is there already.
    New(NewSession),
    /// One that is made with the prompt. If another session has its name, that is a `conflict`.
    OnlyNew(NewSession),
}

/// A prompt with its destination.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Submit {
    /// The session.
    pub destination: Destination,
    /// The prompt.
    pub submission: Submission,
    /// What the caller wants the agent to have.
    pub caller: Caller,
}

impl Submit {
    /// `submission` for `destination`, from a caller that brings nothing for the agent.
    pub fn new(destination: Destination, submission: Submission) -> Self {
        Self { destination, submission, caller: Caller::default() }
    }

    /// `prompt` for a new session of `agent` in `cwd`, with this process's environment.
    pub fn to_new_session(agent: Agent, cwd: impl Into<String>, prompt: impl Into<String>) -> Self {
        let submission = Submission::new(new_request_id(), PromptContent::new(prompt));
        let key = SessionKey::made_by(&WorkspaceId::default(), None, &submission.request);
        let destination = Destination::New(NewSession::new(key, agent, cwd));
        Self { destination, submission, caller: Environment::of_this_process().into() }
    }
}

impl Host {
    /// Stores a prompt, and returns the key that its turn has or will have.
    ///
    /// A repeat of its request id returns the same key, and the prompt runs once.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::submit`](downbeat_domain::Tx::submit) and [`Host::check_goal`].
    pub async fn submit(&self, submit: Submit) -> Result<TurnKey> {
        let Submit { destination, submission, caller } = submit;
        submission.goal.as_ref().map_or(Ok(()), |goal| self.check_goal(goal))?;
        let submission = Arc::new(submission);
        let (new, may_join) = match destination {
            Destination::Existing(key) => {
                return self.submit_to(key, None, submission, &caller).await;
            }
            Destination::New(new) => (new, true),
            Destination::OnlyNew(new) => (new, false),
        };
        let key = new.key.clone();
        let name = new.name.clone().filter(|_| may_join);
        let conflict =
            match self.submit_to(key.clone(), Some(new), submission.clone(), &caller).await {
                Err(error) if error.code == ErrorCode::Conflict => error,
                result => return result,
            };
        // Another caller may have made a session of this name first.
        let Some(name) = name else { return Err(conflict) };
        match self.read(move |store| store.find_session_named(&key.workspace, &name)).await? {
            Some(session) => self.submit_to(session.key(), None, submission, &caller).await,
            None => Err(conflict),
        }
    }

    /// Lets a session's paused prompts run. Returns how many there were.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub async fn resume_queue(&self, session: &SessionKey) -> Result<usize> {
        let key = session.clone();
        self.core.write(session, move |tx| tx.resume_queue(&key)).await
    }

    /// Removes every prompt that waits in a session. Returns how many there were.
    pub async fn drop_queue(&self, session: &SessionKey) -> Result<usize> {
        let key = session.clone();
        self.core.write(session, move |tx| tx.drop_queue(&key)).await
    }

    /// Removes one prompt from its queue. Returns whether it was still waiting there.
    pub async fn remove_prompt(&self, turn: &TurnKey) -> Result<bool> {
        let key = turn.clone();
        self.core.write(&turn.session, move |tx| tx.remove_prompt(&key)).await
    }

    /// Replaces the text of the waiting prompt that `turn` names, and returns its key.
    ///
    /// A repeat of `request` returns the same key, and changes nothing.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::edit_queued`](downbeat_domain::Tx::edit_queued).
    pub async fn edit_queued(
        &self,
        session: &SessionKey,
        turn: String,
        text: String,
        request: ClientRequestId,
    ) -> Result<TurnKey> {
        let key = session.clone();
        self.core.write(session, move |tx| tx.edit_queued(&key, &turn, &text, &request)).await
    }

    /// Removes the waiting prompt that `turn` names. Returns `false` if another request has.
    ///
    /// A repeat of `request` returns the same, and changes nothing.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::drop_queued`](downbeat_domain::Tx::drop_queued).
    pub async fn drop_queued(
        &self,
        session: &SessionKey,
        turn: String,
        request: ClientRequestId,
    ) -> Result<bool> {
        let key = session.clone();
        self.core.write(session, move |tx| tx.drop_queued(&key, &turn, &request)).await
    }

    /// The end of the log. Every event of a command that is sent later comes after it.
    pub fn head(&self) -> Cursor {
        self.core.store.signals().head()
    }

    async fn submit_to(
        &self,
        session: SessionKey,
        new: Option<NewSession>,
        submission: Arc<Submission>,
        caller: &Caller,
    ) -> Result<TurnKey> {
        let key = session.clone();
        let commit = self.core.write(&session, move |tx| {
            if let Some(new) = &new
                && tx.read().find_session(&key)?.is_none()
            {
                tx.create_session(new)?;
            }
            Ok(tx.submit(&key, &submission)?.key())
        });
        self.core.callers.with_caller(&session, caller, commit).await
    }
}
