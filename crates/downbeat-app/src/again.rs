//! Second thoughts about a prompt: sending it again, and withdrawing one that starts a session.

use downbeat_domain::{ClientRequestId, Result, SessionKey, TurnKey, WorkspaceId};
use downbeat_host::Caller;

use crate::app::session_name;
use crate::{AcceptedTurn, App, RunRequest, RunTarget};

impl App {
    /// Sends the prompt of `turn` again as a new turn, with its attachments and its settings.
    ///
    /// With `allow_restart`, a fresh agent may take over a conversation that is lost. A repeat of
    /// `request` returns the same turn.
    ///
    /// # Errors
    ///
    /// `subject_state` if the turn is open or had no prompt, and those of [`App::run`].
    pub async fn send_again(
        &self,
        turn: &TurnKey,
        request: ClientRequestId,
        allow_restart: bool,
        caller: Caller,
    ) -> Result<AcceptedTurn> {
        let key = turn.clone();
        let submission = self.host.read(move |store| store.resubmission(&key, request)).await?;
        let mut run = RunRequest::new(submission);
        run.submission.allow_restart = allow_restart;
        run.workspace = turn.session.workspace.clone();
        run.target = RunTarget::Named(turn.session.id.to_string());
        run.caller = caller;
        self.run(run).await
    }

    /// Closes the new session that [`App::run`] makes for `request` and `name`, and returns its key.
    ///
    /// This does not wait for that run to return, so it stops a prompt whose worktree is still being
    /// made before any agent sees it.
    ///
    /// # Errors
    ///
    /// `not_found` if that request has made no session so far, and those of
    /// [`Host::close`](downbeat_host::Host::close).
    pub async fn withdraw(
        &self,
        workspace: &WorkspaceId,
        name: Option<&str>,
        request: &ClientRequestId,
    ) -> Result<SessionKey> {
        let name = name.map(session_name).transpose()?;
        let key = self.new_key(workspace, name.as_ref(), request).await?;
        self.host.close(&key).await?;
        Ok(key)
    }
}
