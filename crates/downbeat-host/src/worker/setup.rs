//! Runs a project's set-up command in a new worktree.

use std::sync::Arc;

use downbeat_domain::{
    FailureCode, Lease, ProjectSetup, Reader, Result, Scope, Session, SetupOutcome,
};
use downbeat_ports::{CommandCall, Environment};

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

impl Core {
    pub(super) async fn set_up(
        self: &Arc<Self>,
        lease: &Lease,
        task: &ProjectSetup,
    ) -> AttemptResult<SetupOutcome> {
        let _files = self.lock_files(lease).await?;
        let key = lease.session.clone();
        let (session, is_wanted) =
            self.read(move |store| Ok((store.session(&key)?, store.wants_setup(&key)?))).await?;
        let command = &task.command;
        let Some(worktree) = session.worktree.as_ref().filter(|_| is_wanted) else {
            return Ok(SetupOutcome::Skipped);
        };
        if !task.trusted {
            let text = format!(
                "The project's set-up was not run: {command}\n\
                 To allow it for new worktrees, run `downbeat trust` in {}.",
                session.started_in()
            );
            self.notify_open_turn(lease, "setup", text).await?;
            return Ok(SetupOutcome::Skipped);
        }

        self.notify_open_turn(lease, "setup", format!("Setting up: {command}")).await?;
        let key = lease.session.clone();
        let is_unwanted = move |store: Reader<'_>| Ok((!store.wants_setup(&key)?).then_some(()));
        let failure = tokio::select! {
            biased;
            unwanted = self.wait_until(Scope::Session(session.key()), is_unwanted) => {
                return Ok(unwanted.map(|()| SetupOutcome::Skipped)?);
            }
            ran = self.run_command(&session, command, &worktree.path, &worktree.path) => ran?,
        };
        match failure {
            None => Ok(SetupOutcome::Succeeded),
            Some(failure) => Err(AttemptError::Permanent(
                FailureCode::SetupFailed.because(format!("the project's set-up {failure}")),
            )),
        }
    }

    /// Runs a user's command for `session` in `cwd`, which is in `checkout`. If it fails, returns
    /// how, with the end of its output.
    pub(super) async fn run_command(
        &self,
        session: &Session,
        command: &str,
        checkout: &str,
        cwd: &str,
    ) -> Result<Option<String>> {
        let environment = self.command_environment(session).await?;
        let timeout = self.timing().command_timeout;
        let call = CommandCall::new(command.to_owned(), cwd.to_owned(), environment, timeout);
        let sandbox = self.command_sandbox(session).map(|it| it.writing_in(checkout));
        let outcome = self.run_in(sandbox, &call).await?;
        Ok(outcome.failure.map(|failure| {
            format!("`{command}` failed ({failure})\n{}", outcome.output).trim_end().to_owned()
        }))
    }

    /// The environment of the user's commands and git hooks: the caller's, or else the host's.
    pub(super) async fn command_environment(&self, session: &Session) -> Result<Environment> {
        Ok(self.environment_for(session).await?.unwrap_or_else(Environment::of_this_process))
    }

    /// Adds a notice to the open turn of the session of `lease`, if it has one.
    pub(super) async fn notify_open_turn(
        &self,
        lease: &Lease,
        topic: &'static str,
        text: String,
    ) -> Result<()> {
        self.write_leased(lease, move |tx, lease| {
            let turn = tx.read().session(&lease.session)?.active_turn_key();
            turn.map_or(Ok(()), |turn| tx.notice(&turn, topic, &text))
        })
        .await
    }
}
