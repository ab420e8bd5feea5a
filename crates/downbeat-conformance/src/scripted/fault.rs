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

/// What happens to a call.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Mishap {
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
    /// A batch of reports lacks its first.
    Skips,
}

impl Mishap {
    /// The call never arrives, which the caller cannot know.
    pub fn lost_link() -> Self {
        Self::Fails(RuntimeError::Unavailable("the link was lost".to_owned()))
    }
}

/// A mishap, and the calls that meet it.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    method: Method,
    mishap: Mishap,
    session: Option<SessionKey>,
    remaining: usize,
}

impl Fault {
    /// `mishap` for every call of `method`.
    pub fn new(method: Method, mishap: Mishap) -> Self {
        Self { method, mishap, session: None, remaining: usize::MAX }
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

    /// The mishap, if this call meets it.
    pub(super) fn strike(
        &mut self,
        method: Method,
        session: Option<&SessionKey>,
    ) -> Option<Mishap> {
        let is_meant = self.session.as_ref().is_none_or(|only| Some(only) == session);
        (self.method == method && is_meant && self.remaining > 0).then(|| {
            self.remaining -= 1;
            self.mishap.clone()
        })
    }
}
