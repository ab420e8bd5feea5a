//! Opening a session before it has a prompt.

use downbeat_domain::{ConversationStart, ErrorCode, NewSession, Policy, Result, Session};

use super::Caller;
use crate::Host;

impl Host {
    /// Stores a session and starts its agent, so that its modes are known before the first prompt.
    ///
    /// A repeat waits for the same start.
    ///
    /// # Errors
    ///
    /// `conflict` if its name is taken. `subject_state` if the agent does not start, and `io` if its
    /// worktree cannot be made: the session is then deleted again, unless somebody has used it.
    pub async fn open_session(
        &self,
        new: NewSession,
        policy: Policy,
        caller: &Caller,
    ) -> Result<()> {
        if new.make_worktree {
            self.create_with_worktree(new.clone(), policy, caller).await?;
        }
        let core = self.core.clone();
        let key = new.key.clone();
        let commit = self.core.write(&key, move |tx| {
            let session = match tx.read().find_session(&new.key)? {
                Some(used) if used.last_turn.is_some() => return Ok(None),
                Some(session) => session,
                None => tx.create_session_with(&new, policy)?,
            };
            Ok(Some((session, tx.register_runtime(&new.key, &ConversationStart::Fresh)?)))
        });
        let Some((session, runtime)) = self.core.callers.with_caller(&key, caller, commit).await?
        else {
            return Ok(());
        };
        let start = async move {
            let ready = async {
                core.record_start(&runtime, core.start(None, session, &runtime, None).await?).await
            };
            // An agent that went away at once is started again by the first prompt.
            let Err(error) = ready.await else { return Ok(()) };
            let key = runtime.session.clone();
            let unused = runtime.session;
            core.write(&key, move |tx| {
                let Session { last_turn, runtime, .. } = tx.read().session(&unused)?;
                if last_turn.is_none() && runtime.is_none() {
                    tx.remove_session(&unused)
                } else {
                    Ok(())
                }
            })
            .await?;
            Err(ErrorCode::SubjectState.because(error.to_string()))
        };
        self.core.run_to_completion(start).await
    }

    /// Stores a session and waits for its worktree, in which its agent is to start.
    async fn create_with_worktree(
        &self,
        new: NewSession,
        policy: Policy,
        caller: &Caller,
    ) -> Result<()> {
        let key = new.key.clone();
        let commit = self.core.write(&key, move |tx| match tx.read().find_session(&new.key)? {
            Some(_) => Ok(()),
            None => tx.create_session_with(&new, policy).map(drop),
        });
        self.core.callers.with_caller(&key, caller, commit).await?;
        self.require_worktree(&key, None).await
    }
}
