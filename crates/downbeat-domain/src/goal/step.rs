//! What an active goal does next, once its session is free.

use super::{Baseline, Goal, GoalStatus, RoundEnd, Spent, Stop};
use crate::{Failure, FailureCode, Outcome, Turn};

/// A goal gives up after this many rounds running that change no file and fail the check.
const MOST_IDLE_ROUNDS: u32 = 2;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Step {
    /// Run the check.
    Check,
    /// Send the goal's own next prompt.
    Round,
    /// Let the prompt that waits run, as a turn of the goal.
    WaitingPrompt,
    /// Wait, hand off or stop, because of the usage limit that this failure is.
    MeetLimit(Failure),
    Pause(Stop),
    End(GoalStatus, Option<Stop>),
}

impl Goal {
    /// `has_prompt` says whether a prompt waits that would run under this goal.
    pub(super) fn next_step(&self, spent: &Spent, has_prompt: bool) -> Step {
        let budget = &self.spec.budget;
        if self.is_checked && self.checked.as_ref().is_some_and(|it| it.has_passed()) {
            return Step::End(GoalStatus::Passed, None);
        }
        if let Some(stop) = &self.canceling {
            return Step::End(GoalStatus::Canceled, Some(stop.clone()));
        }
        // A check costs only time, so work that the agent has finished still gets one.
        let may_check = self.has_check() && self.last_end != RoundEnd::Stopped;
        let reached =
            if may_check { budget.stops_all_work(spent) } else { budget.stops_a_turn(spent) };
        if let Some(stop) = reached {
            return Step::Pause(stop);
        }
        if self.has_check() && !self.is_checked && self.baseline != Baseline::Unsent {
            return Step::Check;
        }
        // The work that a usage limit cut short comes before any prompt that waits.
        let is_cut_short = matches!(self.last_end, RoundEnd::LimitReset | RoundEnd::HandedOff);
        let next_turn = if has_prompt && !is_cut_short { Step::WaitingPrompt } else { Step::Round };
        match (self.ending(has_prompt), budget.forbids_a_turn(spent)) {
            (Some(Step::MeetLimit(_)), Some(stop)) if !self.spec.on_limit.is_stop() => {
                Step::Pause(stop)
            }
            (Some(end), _) => end,
            (None, Some(stop)) => Step::Pause(stop),
            (None, None) => next_turn,
        }
    }

    /// How it ends, if it has no use for another turn.
    fn ending(&self, has_prompt: bool) -> Option<Step> {
        let give_up = |stop| Some(Step::End(GoalStatus::GaveUp, Some(stop)));
        let is_stuck = self.idle_rounds >= MOST_IDLE_ROUNDS && !has_prompt;
        match (&self.last_end, self.has_check()) {
            (RoundEnd::Stopped | RoundEnd::Resumed, _) => None,
            (RoundEnd::LimitReset | RoundEnd::HandedOff, _) => None,
            (RoundEnd::Limited(failure), _) if self.has_rounds() || !has_prompt => {
                Some(Step::MeetLimit(failure.clone()))
            }
            (RoundEnd::Limited(_), _) => None,
            (_, false) if has_prompt => None,
            (RoundEnd::Finished, false) => Some(Step::End(GoalStatus::Completed, None)),
            (RoundEnd::Fatal(failure), _)
            | (RoundEnd::CutOff(failure) | RoundEnd::Faltered(failure), false) => {
                give_up(failure.into())
            }
            (RoundEnd::Faltered(failure), true) if is_stuck => give_up(failure.into()),
            (RoundEnd::Finished, true) if is_stuck => give_up(Stop::new(
                "no_progress",
                format!("{MOST_IDLE_ROUNDS} rounds running changed no file, and the check fails"),
            )),
            (RoundEnd::Finished | RoundEnd::CutOff(_) | RoundEnd::Faltered(_), true) => None,
        }
    }
}

impl RoundEnd {
    /// How the settled `turn` ended. `has_agent` says whether its agent's process may be alive.
    pub(super) fn of(turn: &Turn, has_agent: bool) -> Self {
        let Some(result) = turn.result().filter(|it| it.outcome != Outcome::Completed) else {
            return Self::Finished;
        };
        let failure = result.error.clone().unwrap_or_else(|| {
            FailureCode::AgentStopped.because("the agent stopped before it had finished")
        });
        match failure.code {
            // It may still be at work in the folder.
            FailureCode::ExecutionStatusUnknown if has_agent => Self::Fatal(failure),
            _ if !turn.cancels.is_empty() => Self::Stopped,
            _ if failure.usage_limit.is_some() => Self::Limited(failure),
            _ if !turn.dispatched => Self::Fatal(failure),
            FailureCode::AgentLost | FailureCode::ExecutionStatusUnknown => Self::CutOff(failure),
            FailureCode::AgentExited
            | FailureCode::AgentStopped
            | FailureCode::EmptyResponse
            | FailureCode::LineTooLong
            | FailureCode::PermissionDenied => Self::Faltered(failure),
            _ => Self::Fatal(failure),
        }
    }
}
