//! Held prompts: those that start at a set time, or once another session has succeeded.
//!
//! A held prompt is in its session's queue, and others go past it. It has one [timer](crate::operation::Timer),
//! which is due at its time. With a predecessor the timer is never due by itself: the host watches
//! that session and [wakes](Tx::wake_follower) the prompt. The predecessor knows nothing of its followers,
//! so no transaction writes to two trees.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::operation::TimerPurpose;
use crate::{
    EventBody, Failure, FailureCode, OperationId, Outcome, Prompt, PromptState, Reader, Result,
    Session, SessionId, SessionKey, SessionName, Submission, Timestamp, TurnKey, Tx, limits,
    spelling,
};

/// How far in the past a time may be, since a request takes a while to arrive.
const LATE_AT_MOST: Duration = Duration::from_secs(60);

/// What a prompt waits for. With both a time and a session, it waits for both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Hold {
    /// The time before which it does not start.
    pub at: Option<Timestamp>,
    /// The session of the same workspace that must succeed first.
    pub after: Option<SessionId>,
    /// The name of that session, which the store fills in.
    pub after_name: Option<SessionName>,
}

impl Hold {
    /// Such as `starts after api, at Tue 2027-01-05 03:00 CET`, with the time as in `zone`.
    pub fn describe(&self, zone: &crate::Zone) -> String {
        let after = self.after_name.iter().map(|name| format!("after {name}"));
        let at = self.at.map(|at| format!("at {}", zone.show(at)));
        format!("starts {}", Vec::from_iter(after.chain(at)).join(", "))
    }
}

/// The record of a prompt's hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HoldState {
    Waiting {
        hold: Hold,
        timer: OperationId,
        /// Its timeout, which counts from the release.
        timeout_ms: Option<u64>,
    },
    /// Its predecessor did not succeed, or its timer was damaged, so its turn fails unsent.
    Broken(Failure),
}

/// How a predecessor's work has ended.
enum Verdict {
    Succeeded,
    Failed(Failure),
}

impl Prompt {
    /// What it waits for, besides its place in the queue.
    pub fn hold(&self) -> Option<&Hold> {
        match self.hold.as_deref() {
            Some(HoldState::Waiting { hold, .. }) if self.is_waiting() => Some(hold),
            _ => None,
        }
    }

    /// Whether it starts as soon as its session is free.
    pub(crate) fn is_ready(&self) -> bool {
        self.state == PromptState::Queued && self.hold().is_none()
    }

    pub(crate) fn hold_timer(&self) -> Option<OperationId> {
        match self.hold.as_deref() {
            Some(HoldState::Waiting { timer, .. }) => Some(timer.clone()),
            _ => None,
        }
    }

    /// Why it must not be sent.
    pub(crate) fn broken_hold(&self) -> Option<Failure> {
        match self.hold.as_deref() {
            Some(HoldState::Broken(failure)) => Some(failure.clone()),
            _ => None,
        }
    }
}

/// # Held prompts
impl Reader<'_> {
    /// Whether the predecessor of the held prompt `key` has ended, or nothing waits for it now.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn predecessor_has_ended(&self, key: &TurnKey) -> Result<bool> {
        self.rows.prompt(key)?.map_or(Ok(true), |prompt| Ok(self.verdict(&prompt)?.is_some()))
    }

    /// The first prompt of `session` that waits for a time or for another session.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn first_held_prompt(&self, session: &SessionKey) -> Result<Option<TurnKey>> {
        Ok(self.rows.queue(session)?.iter().find(|it| it.hold().is_some()).map(Prompt::key))
    }

    /// How the predecessor of `prompt` has ended. It is `None` while that works or is paused.
    fn verdict(&self, prompt: &Prompt) -> Result<Option<Verdict>> {
        let Some(Hold { after: Some(after), after_name, .. }) = prompt.hold() else {
            return Ok(Some(Verdict::Succeeded));
        };
        let failed = |how: &str| {
            let name = after_name.as_ref().map_or(after.as_str(), SessionName::as_str);
            let message = format!("this was to run after {name}, which {how}; it was not sent");
            Ok(Some(Verdict::Failed(FailureCode::PredecessorFailed.because(message))))
        };
        let key = SessionKey::new(&prompt.workspace, after);
        let Some(session) = self.find_session(&key)? else { return failed("was removed") };
        // A prompt that follows its own session waits only for what is ahead of it.
        let is_ahead = |it: &Prompt| *after != prompt.session || it.position < prompt.position;
        let is_coming = |it: &Prompt| it.state == PromptState::Queued || it.hold().is_some();
        let has_more = self.rows.queue(&key)?.iter().any(|it| is_coming(it) && is_ahead(it));
        if has_more || session.paused_goal().is_some() || !self.is_between_turns(&session)? {
            return Ok(None);
        }
        // An older turn's success must not stand in for the work that was waited for.
        if *after != prompt.session && session.hold_removed_at >= Some(prompt.created_at) {
            return failed("had its prompt canceled");
        }
        if let Some(goal) = session.goal_view().filter(|goal| goal.current) {
            let how = format!("ended with its goal {}", goal.status);
            return if goal.status.is_success() {
                Ok(Some(Verdict::Succeeded))
            } else {
                failed(&how)
            };
        }
        let last = session.last_turn.map(|last| self.turn(&key.turn(&last))).transpose()?;
        match last.and_then(|turn| turn.outcome()) {
            Some(Outcome::Completed) => Ok(Some(Verdict::Succeeded)),
            Some(Outcome::Failed) => failed("failed"),
            Some(outcome) => failed(&format!("was {outcome}")),
            None => failed("has run nothing"),
        }
    }

    /// Refuses to let `follower` wait for `after`, if that waits for `follower` in its turn.
    fn check_no_cycle(&self, follower: &Session, after: &Session) -> Result<()> {
        let mut seen = BTreeSet::new();
        let mut next = vec![after.id.clone()];
        while let Some(id) = next.pop().filter(|_| follower.id != after.id) {
            if id == follower.id {
                let (name, other) = (&follower.name, &after.name);
                refuse!(InvalidArgument, "{other} waits for {name}, so neither would ever start");
            }
            if seen.insert(id.clone()) {
                let queue = self.rows.queue(&SessionKey::new(&follower.workspace, &id))?;
                next.extend(queue.iter().filter_map(|prompt| prompt.hold()?.after.clone()));
            }
        }
        Ok(())
    }
}

/// # Held prompts
impl Tx<'_> {
    /// Ends the wait of the held prompt `key` for its predecessor, if that has ended.
    ///
    /// Returns `false` if it still waits for that. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn wake_follower(&mut self, key: &TurnKey) -> Result<bool> {
        let Some(prompt) = self.rows.prompt(key)? else { return Ok(true) };
        let Some(HoldState::Waiting { hold, timer, timeout_ms }) = prompt.hold.as_deref().cloned()
        else {
            return Ok(true);
        };
        if !prompt.is_waiting() || hold.after.is_none() {
            return Ok(true);
        }
        let state = match (self.read().verdict(&prompt)?, hold.at) {
            (None, _) => return Ok(false),
            (Some(Verdict::Failed(failure)), _) => Some(HoldState::Broken(failure)),
            (Some(Verdict::Succeeded), Some(at)) if at > self.now => {
                let hold = Hold { at: Some(at), ..Hold::default() };
                let timer = self.set_hold_timer(key, &hold)?;
                Some(HoldState::Waiting { hold, timer, timeout_ms })
            }
            (Some(Verdict::Succeeded), _) => None,
        };
        self.dismiss_timer(&key.session, Some(timer))?;
        self.change_hold(prompt, state, timeout_ms).map(|()| true)
    }

    /// Checks the hold of a new prompt, and sets its timer.
    pub(crate) fn begin_hold(
        &mut self,
        session: &Session,
        queue: &[Prompt],
        submission: &Submission,
    ) -> Result<Option<Box<HoldState>>> {
        let Some(mut hold) = submission.effective_hold().cloned() else { return Ok(None) };
        let name = &session.name;
        if session.lineage.is_some() {
            refuse!(InvalidArgument, "{name} is a child, so its prompts cannot be put off");
        }
        let limit = limits::HELD_PROMPTS;
        if queue.iter().filter(|prompt| prompt.hold.is_some()).count() >= limit {
            refuse!(
                LimitExceeded,
                "{name} has {limit} prompts put off; drop some, or use a schedule"
            );
        }
        if let Some(at) = hold.at.filter(|at| self.now.since(*at) > LATE_AT_MOST) {
            refuse!(InvalidArgument, "{at} is in the past; give a time that is still to come");
        }
        hold.after_name = None;
        if let Some(after) = &hold.after {
            let after = self.read().session(&SessionKey::new(&session.workspace, after))?;
            self.read().check_no_cycle(session, &after)?;
            hold.after_name = Some(after.name);
        }
        let key = Prompt::turn_for(&session.key(), &submission.request);
        let timer = self.set_hold_timer(&key, &hold)?;
        let timeout_ms = submission.timeout.map(spelling::millis);
        Ok(Some(Box::new(HoldState::Waiting { hold, timer, timeout_ms })))
    }

    /// Releases a prompt whose time has come. Returns whether it still waited for `timer`.
    pub(crate) fn release_prompt(&mut self, key: &TurnKey, timer: &OperationId) -> Result<bool> {
        let Some(prompt) = self.rows.prompt(key)?.filter(Prompt::is_waiting) else {
            return Ok(false);
        };
        match prompt.hold.as_deref().cloned() {
            Some(HoldState::Waiting { hold, timer: own, timeout_ms })
                if own == *timer && hold.after.is_none() =>
            {
                self.change_hold(prompt, None, timeout_ms).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Fails the prompt that waits for `timer`, if one does, since nothing would release it now.
    pub(crate) fn break_hold(
        &mut self,
        session: &SessionKey,
        timer: &OperationId,
        error: &Failure,
    ) -> Result<()> {
        let mut queue = self.rows.queue(session)?.into_iter();
        match queue.find(|prompt| prompt.hold_timer().as_ref() == Some(timer)) {
            Some(prompt) => self.change_hold(prompt, Some(HoldState::Broken(error.clone())), None),
            None => Ok(()),
        }
    }

    fn set_hold_timer(&mut self, key: &TurnKey, hold: &Hold) -> Result<OperationId> {
        let turn = key.id.clone();
        let (due, purpose) = match hold.after.clone() {
            Some(after) => (Timestamp::NEVER, TimerPurpose::Follow { turn, after }),
            None => (hold.at.unwrap_or(self.now), TimerPurpose::Release(turn)),
        };
        self.set_timer(&key.session, due, purpose)
    }

    fn change_hold(
        &mut self,
        mut prompt: Prompt,
        state: Option<HoldState>,
        timeout_ms: Option<u64>,
    ) -> Result<()> {
        let key = prompt.key();
        prompt.hold = state.map(Box::new);
        if prompt.broken_hold().is_some() {
            // A check that happens to pass must not make this a success.
            prompt.goal = None;
        }
        self.rows.put_prompt(&prompt)?;
        self.emit_on(&key, EventBody::QueueChanged { state: prompt.state })?;
        if let Some(timeout) = timeout_ms.filter(|_| prompt.hold.is_none()) {
            self.set_timeout(&key, Duration::from_millis(timeout))?;
        }
        self.advance_queue(&key.session)
    }
}
