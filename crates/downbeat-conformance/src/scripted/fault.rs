//! The ways in which a call to a runtime can go wrong.

use downbeat_domain::SessionKey;
use downbeat_ports::RuntimeError;

/// A method of [`RuntimeController`](downbeat_ports::RuntimeController) that can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the method of that name")]
pub enum Method {
    Start,
    Environment,
    Configure,
    Prompt,
    HasPrompt,
    Answer,
    AnswerStatus,
    Cancel,
    Stop,
    Reports,
    Acknowledge,
    Release,
}

/// What a [`Fault`] does to a call.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum FaultEffect {
    /// It has no effect, and returns this error.
    Fails(RuntimeError),
    /// It has no effect, and never returns.
    Hangs,
    /// It has its effect, and returns [`RuntimeError::Unavailable`].
    LosesReply,
    /// It has its effect, and never returns.
    HangsAfter,
    /// A batch of reports starts with the last one that the host has already applied.
    Replays,
    /// A batch of reports leaves out its first report.
    Skips,
}

impl FaultEffect {
    /// The call never arrives, which the caller cannot know.
    pub fn lost_link() -> Self {
        Self::Fails(RuntimeError::Unavailable("the link was lost".to_owned()))
    }
}

/// A [`FaultEffect`], and the calls that it applies to.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    method: Method,
    effect: FaultEffect,
    session: Option<SessionKey>,
    remaining: usize,
}

impl Fault {
    /// Applies `effect` to every call of `method`.
    pub fn new(method: Method, effect: FaultEffect) -> Self {
        Self { method, effect, session: None, remaining: usize::MAX }
    }

    /// Only for the next `count` calls.
    #[must_use]
    pub fn times(self, count: usize) -> Self {
        Self { remaining: count, ..self }
    }

    /// Only for the agents of `session`.
    #[must_use]
    pub fn in_session(self, session: &SessionKey) -> Self {
        Self { session: Some(session.clone()), ..self }
    }

    /// The effect, if the fault applies to this call. That uses up one of its times.
    pub(super) fn trigger(
        &mut self,
        method: Method,
        session: Option<&SessionKey>,
    ) -> Option<FaultEffect> {
        let matches_session = self.session.as_ref().is_none_or(|only| Some(only) == session);
        (self.method == method && matches_session && self.remaining > 0).then(|| {
            self.remaining -= 1;
            self.effect.clone()
        })
    }
}
