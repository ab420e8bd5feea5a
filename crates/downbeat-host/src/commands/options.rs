//! Asking what an agent offers.

use downbeat_domain::{
    Agent, AgentSettings, ErrorCode, FailureCode, OptionsView, Result, SessionKey, WorkspaceId,
};
use downbeat_ports::{Launch, RuntimeError};

use super::{Caller, new_request_id};
use crate::Host;

impl Host {
    /// The modes, models, options and slash commands that a session's agent last offered.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub async fn options(&self, session: &SessionKey) -> Result<OptionsView> {
        let key = session.clone();
        self.read(move |store| store.options_view(&key)).await
    }

    /// Starts `agent` in `cwd` only to learn what it offers with `model`, and ends it again.
    ///
    /// Nothing is stored, and a repeat asks again.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if it has no such model, and `subject_state` if it does not start.
    pub async fn options_of_agent(
        &self,
        agent: Agent,
        cwd: String,
        model: Option<String>,
        caller: &Caller,
    ) -> Result<OptionsView> {
        let timing = self.core.timing();
        let unstored = SessionKey::made_by(&WorkspaceId::default(), None, &new_request_id());
        let mut launch = Launch::new(unstored, agent, cwd, timing.start_timeout);
        launch.environment.clone_from(&caller.environment);
        let mut settings = AgentSettings::default();
        settings.model = model;
        let deadline = self.core.after(timing.start_timeout.saturating_add(timing.call_timeout));
        let described = self.core.runtime.describe(launch, settings);
        self.core.call_until(deadline, described).await.map_err(|error| match error {
            RuntimeError::Refused(failure) if failure.code == FailureCode::InvalidSetting => {
                ErrorCode::InvalidArgument.because(failure.message)
            }
            error => ErrorCode::SubjectState.because(error.to_string()),
        })
    }
}
