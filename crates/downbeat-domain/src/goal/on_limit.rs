//! What a goal does when its agent meets a usage limit: stop, wait, or hand off.
//!
//! # Invariant: a goal that waits sends nothing before the reset
//!
//! Its timer reserves the session's queue. Only a cancel or a spent budget has that ring early, and
//! then the goal's next step is to stop.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Goal, GoalStatus, RoundEnd, Stop};
use crate::error::refuse;
use crate::operation::{AgentSwitch, TimerPurpose};
use crate::{Agent, Failure, OperationId, Result, Session, SessionKey, Timestamp, Tx, limits};

/// How long each wait in a row lasts if no reset time is known. After the last, the goal pauses.
/// Together they outlast a limit that resets every five hours.
const WAIT_MINUTES: [u64; 6] = [1, 5, 30, 60, 120, 240];
/// A goal pauses rather than wait for a reset that is further off than this.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
/// Added to a reset time, since the provider's clock is not ours.
const MARGIN: Duration = Duration::from_secs(2);

/// What to do at a provider's usage limit. In JSON it is `"stop"`, `"wait"` or an agent's name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum OnLimit {
    /// The turn fails. A goal with a check pauses.
    #[default]
    Stop,
    /// Wait until the limit resets, and go on.
    Wait,
    /// Go on with the agent of this name, in the same session.
    HandOff(String),
}

impl OnLimit {
    /// Whether it is the default.
    pub fn is_stop(&self) -> bool {
        *self == Self::Stop
    }

    /// The agent that would take over.
    pub fn agent(&self) -> Option<Agent> {
        if let Self::HandOff(name) = self { Some(Agent::named(name)) } else { None }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self::HandOff(name) = self else { return Ok(()) };
        if name.trim().is_empty() || name.len() > limits::ID_BYTES {
            refuse!(InvalidArgument, "--on-limit takes stop, wait or the name of an agent");
        }
        if Agent::named(name).is_shell() {
            refuse!(
                InvalidArgument,
                "`shell` runs its prompt as a command, so it cannot take over"
            );
        }
        Ok(())
    }
}

impl From<String> for OnLimit {
    fn from(text: String) -> Self {
        match text.as_str() {
            "stop" => Self::Stop,
            "wait" => Self::Wait,
            _ => Self::HandOff(text),
        }
    }
}

impl From<OnLimit> for String {
    fn from(choice: OnLimit) -> Self {
        match choice {
            OnLimit::Stop => "stop".to_owned(),
            OnLimit::Wait => "wait".to_owned(),
            OnLimit::HandOff(agent) => agent,
        }
    }
}

/// The latest usage limit that a goal met, and what it did about that.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct LimitMet {
    /// The agent that met it.
    pub agent: String,
    /// When it resets, if the agent said.
    pub resets_at: Option<Timestamp>,
    /// When the goal goes on, while it waits.
    pub waits_until: Option<Timestamp>,
    /// The agent that takes over.
    pub handed_to: Option<String>,
}

impl Goal {
    /// Whether it sends prompts of its own, and so stands for its turns.
    pub(crate) fn has_rounds(&self) -> bool {
        self.has_check() || !self.spec.on_limit.is_stop()
    }

    /// Whether a resume at `now` is to wait for the reset first. After a cancel it never is.
    pub(super) fn resumes_into_a_wait(&self, now: Timestamp) -> bool {
        let RoundEnd::Limited(failure) = &self.last_end else { return false };
        let is_near = |reset: Timestamp| reset > now && reset <= now + LONGEST_WAIT;
        self.status == GoalStatus::Paused
            && self.spec.on_limit == OnLimit::Wait
            && reset_of(failure).is_some_and(is_near)
    }
}

/// When to go on after `waits` waits in a row, or why not to wait.
fn end_of_wait(reset: Option<Timestamp>, waits: u32, now: Timestamp) -> Result<Timestamp, String> {
    let Some(minutes) = WAIT_MINUTES.get(waits as usize) else {
        return Err(format!("it has waited {waits} times in a row"));
    };
    match reset {
        Some(reset) if reset > now + LONGEST_WAIT => Err("that is over a day away".to_owned()),
        // A reset that has passed says nothing once the agent has been refused after it.
        Some(reset) if reset > now || waits == 0 => Ok(reset.max(now) + MARGIN),
        _ => Ok(now + Duration::from_secs(minutes * 60)),
    }
}

fn reset_of(failure: &Failure) -> Option<Timestamp> {
    failure.usage_limit?.resets_at
}

impl Tx<'_> {
    /// Takes the step of a goal whose last turn ended with `failure`, which is a usage limit.
    pub(super) fn meet_limit(
        &mut self,
        session: &Session,
        goal: &Goal,
        failure: &Failure,
    ) -> Result<()> {
        let key = session.key();
        let agent = &session.agent.name;
        let resets_at = reset_of(failure);
        let met = LimitMet { agent: agent.clone(), resets_at, ..LimitMet::default() };
        self.edit_goal(&key, |goal| goal.limit = Some(met))?;

        let reset = resets_at.map(|time| format!(", which resets at {time}")).unwrap_or_default();
        let reached = format!("{agent} has reached its usage limit{reset}");
        let stop = |message| Stop::new("usage_limit", message);
        match &goal.spec.on_limit {
            OnLimit::Wait => match end_of_wait(resets_at, goal.limit_waits, self.now) {
                Ok(due) => self.wait_for_reset(&key, goal, due),
                Err(cause) => self.pause_goal(&key, stop(format!("{reached}; {cause}"))),
            },
            OnLimit::HandOff(other) if other != agent => self.hand_off(&key, goal, other),
            OnLimit::Stop if !goal.has_check() => {
                self.stop_goal(&key, GoalStatus::GaveUp, Some(stop(reached)))?;
                self.advance_queue(&key)
            }
            OnLimit::Stop | OnLimit::HandOff(_) => self.pause_goal(&key, stop(reached)),
        }
    }

    /// Lets the goal go on, if `timer` is the one that it waits for. Returns whether it is.
    pub(crate) fn end_limit_wait(&mut self, key: &SessionKey, timer: &OperationId) -> Result<bool> {
        let goal = self.read().session(key)?.goal;
        if goal.is_none_or(|goal| goal.limit_timer.as_ref() != Some(timer)) {
            return Ok(false);
        }
        self.edit_goal(key, |goal| goal.last_end = RoundEnd::LimitReset)?;
        self.withdraw_limit_wait(key).map(|()| true)
    }

    /// Has a goal stop waiting for a reset, if it does.
    pub(crate) fn withdraw_limit_wait(&mut self, key: &SessionKey) -> Result<()> {
        let timer = self.read().session(key)?.goal.and_then(|goal| goal.limit_timer);
        if timer.is_none() {
            return Ok(());
        }
        self.edit_goal(key, |goal| {
            goal.limit_timer = None;
            goal.limit.iter_mut().for_each(|limit| limit.waits_until = None);
        })?;
        self.dismiss_timer(key, timer)?;
        self.announce_goal(key)
    }

    fn wait_for_reset(&mut self, key: &SessionKey, goal: &Goal, due: Timestamp) -> Result<()> {
        let purpose = TimerPurpose::LimitReset(self.name_goal_operation(key)?);
        let timer = self.set_timer(key, due, purpose)?;
        self.reserve_queue(key, &timer)?;
        self.edit_goal(key, |goal| {
            goal.limit_timer = Some(timer);
            goal.limit_waits += 1;
            goal.limit.iter_mut().for_each(|limit| limit.waits_until = Some(due));
        })?;
        let text = format!("The work waits for the usage limit, and goes on at {due}.");
        self.notice(&key.turn(&goal.last_turn), &format!("wait-{}", goal.operations), &text)?;
        self.announce_goal(key)
    }

    fn hand_off(&mut self, key: &SessionKey, goal: &Goal, to: &str) -> Result<()> {
        let switch = AgentSwitch { name: self.name_goal_operation(key)?, to: Agent::named(to) };
        self.prepare_for_session(key, None, switch)?;
        self.edit_goal(key, |goal| {
            goal.limit.iter_mut().for_each(|limit| limit.handed_to = Some(to.to_owned()));
        })?;
        let text = format!("The usage limit stops this agent, so {to} takes over.");
        self.notice(&key.turn(&goal.last_turn), &format!("hand-off-{}", goal.operations), &text)?;
        self.announce_goal(key)
    }

    /// A name for an operation of a session's goal that none before has had.
    pub(crate) fn name_goal_operation(&mut self, key: &SessionKey) -> Result<String> {
        let mut name = String::new();
        self.edit_goal(key, |goal| name = goal.next_operation_name())?;
        Ok(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_after_the_reset_and_is_bounded() {
        let at = |seconds: i64| Timestamp::from_millis(seconds * 1000);
        let now = at(1000);
        let end = |reset: Option<i64>, waits| end_of_wait(reset.map(at), waits, now).ok();
        assert_eq!(end(Some(5000), 3), Some(at(5002)));
        assert_eq!(end(Some(900), 0), Some(at(1002)), "it reset while no daemon ran");
        assert_eq!(end(Some(900), 1), Some(at(1300)), "it was refused after that reset");
        assert_eq!([end(None, 0), end(None, 5)], [Some(at(1060)), Some(at(1000 + 4 * 3600))]);
        assert_eq!([end(None, 6), end(Some(5000), 6), end(Some(90_000), 0)], [None; 3]);
    }
}
