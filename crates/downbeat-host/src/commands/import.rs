//! Adopting conversations that began in an agent's own program.

use std::cmp::Reverse;

use downbeat_domain::{
    AgentConversation, Error, ErrorCode, FailureCode, NewSession, Result, Session,
};
use downbeat_ports::{Launch, Lock, RuntimeError, RuntimeResult};

use super::Caller;
use crate::Host;

/// What stands for the latest conversation, in place of an id.
const LAST: &str = "last";
/// How many conversations are read in search of the latest that is not empty.
const MOST_EMPTY: usize = 20;

impl Host {
    /// The conversations that could be [imported](Host::import) as `new`: those that its agent
    /// keeps for its folder, newest first. This starts the agent for a moment, and stores nothing.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if there is no such agent or it cannot list them, and `subject_state` if
    /// it fails.
    pub async fn conversations(
        &self,
        new: &NewSession,
        caller: &Caller,
    ) -> Result<Vec<AgentConversation>> {
        let listing = self.core.runtime.list_conversations(self.launch_for(new, caller));
        let mut conversations = self.ask_agent(listing).await?;
        let new = new.clone();
        let sessions = self
            .read(move |store| store.sessions_by_conversation(&new.key.workspace, &new.agent))
            .await?;
        for conversation in &mut conversations {
            conversation.session = sessions.get(&conversation.id).cloned();
        }
        conversations.sort_by_key(|conversation| Reverse(conversation.updated_at));
        Ok(conversations)
    }

    /// Stores the agent's conversation `id`, or its `last`, as the session `new` with its history.
    ///
    /// A repeat returns the same session, and so does a conversation that a session already has.
    ///
    /// # Errors
    ///
    /// `not_found` if the agent has no such conversation, `conflict` if the name is taken or
    /// `new` was made for something else, and
    /// those of [`Host::conversations`].
    pub async fn import(&self, new: NewSession, id: &str, caller: &Caller) -> Result<Session> {
        if id.trim().is_empty() {
            return Err(ErrorCode::InvalidArgument.because("the conversation's id is empty"));
        }
        if let Some(earlier) = self.earlier_import(&new, None).await? {
            if id != LAST && earlier.imported.as_deref() != Some(id.trim()) {
                let message = "the request id was used for another conversation; use a new id";
                return Err(ErrorCode::Conflict.because(message));
            }
            return Ok(earlier);
        }
        let ids = match id {
            LAST => self.conversations(&new, caller).await?.into_iter().map(|it| it.id).collect(),
            id => vec![id.trim().to_owned()],
        };
        for candidate in ids.into_iter().take(MOST_EMPTY) {
            if let Some(earlier) = self.earlier_import(&new, Some(candidate.clone())).await? {
                return Ok(earlier);
            }
            let launch = self.launch_for(&new, caller);
            let conversation =
                self.ask_agent(self.core.runtime.read_conversation(launch, &candidate)).await?;
            // Some agents save a conversation that was only opened, as to list their options.
            if id == LAST && conversation.turns.is_empty() {
                continue;
            }
            let key = new.key.clone();
            let commit = self.core.write(Lock::Store, move |tx| tx.import(&new, &conversation));
            return self.core.callers.with_caller(&key, caller, commit).await;
        }
        let message = format!("{} has no conversation in {}", new.agent.name, new.cwd);
        Err(ErrorCode::NotFound.because(message))
    }

    async fn earlier_import(
        &self,
        new: &NewSession,
        id: Option<String>,
    ) -> Result<Option<Session>> {
        let new = new.clone();
        self.read(move |store| store.earlier_import(&new, id.as_deref())).await
    }

    fn launch_for(&self, new: &NewSession, caller: &Caller) -> Launch {
        let timeout = self.core.timing().start_timeout;
        let mut launch = Launch::new(new.key.clone(), new.agent.clone(), new.cwd.clone(), timeout);
        launch.environment.clone_from(&caller.environment);
        launch
    }

    async fn ask_agent<T>(&self, call: impl Future<Output = RuntimeResult<T>>) -> Result<T> {
        let timing = self.core.timing();
        let deadline = self.core.after(timing.start_timeout.saturating_add(timing.call_timeout));
        self.core.call_until(deadline, call).await.map_err(to_error)
    }
}

fn to_error(error: RuntimeError) -> Error {
    let code = match &error {
        RuntimeError::Refused(failure) => match failure.code {
            FailureCode::ContextLost => ErrorCode::NotFound,
            FailureCode::AgentNotFound | FailureCode::Unsupported => ErrorCode::InvalidArgument,
            _ => ErrorCode::SubjectState,
        },
        _ => ErrorCode::SubjectState,
    };
    code.because(error.to_string())
}
