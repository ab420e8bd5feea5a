//! Where a session's work stands, in one word and in one phrase.

use serde::{Deserialize, Serialize};

use crate::{GoalStatus, GoalView, Outcome, SessionView, Zone};

/// How much of an error a phrase holds.
const ERROR_BYTES: usize = 200;

/// Where a session's work stands. They are ordered as a report lists them.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It has an open question, a paused goal or paused prompts.
    NeedsYou,
    /// Its goal was given up, or its last turn failed or was interrupted.
    Failed,
    /// Its goal has passed, or its last turn has completed.
    Done,
    /// Its goal or its last turn was canceled.
    Canceled,
    /// A turn or a check is under way, or it waits for a usage limit to reset.
    Working,
    /// Its next prompt waits for a time, or for another session.
    Scheduled,
}

/// Where the root `session` stands and why, with `questions` open in its tree. One that has never
/// had a prompt stands nowhere. Times are shown in `zone`.
pub(super) fn standing_of(
    session: &SessionView,
    questions: usize,
    zone: &Zone,
) -> Option<(Standing, String)> {
    let goal = session.goal.as_ref().filter(|goal| goal.current);
    let error = session.last_error.as_ref().map(|error| one_line(&error.message));
    let ending = match (goal, session.last_outcome) {
        (Some(goal), _) => Some(of_goal(session, goal, zone)),
        (None, Some(Outcome::Completed)) => Some((Standing::Done, error.unwrap_or_default())),
        (None, Some(Outcome::Canceled)) => Some((Standing::Canceled, error.unwrap_or_default())),
        (None, Some(ended)) => Some((Standing::Failed, error.unwrap_or_else(|| ended.to_string()))),
        (None, None) => None,
    };
    let phrase = ending.as_ref().map(|(_, phrase)| phrase.clone()).unwrap_or_default();
    let has_failed = ending.as_ref().is_some_and(|(standing, _)| *standing == Standing::Failed);
    let hold = session.hold.as_ref().map(|hold| hold.describe(zone));
    let (standing, phrase) = match hold {
        _ if questions > 0 => (Standing::NeedsYou, count(questions, "open question")),
        _ if goal.is_some_and(|goal| goal.status.is_open()) => ending?,
        _ if session.active_turn.is_some() || session.landing => (Standing::Working, String::new()),
        _ if session.paused > 0 => {
            (Standing::NeedsYou, joined([phrase, count(session.paused, "paused prompt")]))
        }
        // Work that is still to come must not hide what went wrong.
        Some(hold) if has_failed => (Standing::Failed, joined([phrase, hold])),
        Some(hold) => (Standing::Scheduled, joined([phrase, hold])),
        // Its first prompt waits for its worktree.
        None if session.queued > 0 => (Standing::Working, String::new()),
        None => ending?,
    };
    let earlier = session.earlier_failure.as_ref().map(ToString::to_string);
    Some((standing, joined([phrase, earlier.unwrap_or_default()])))
}

fn of_goal(session: &SessionView, goal: &GoalView, zone: &Zone) -> (Standing, String) {
    let rounds = count(goal.rounds as usize, "round");
    let command = goal.check.as_ref().map(|check| one_line(&check.command));
    let message = one_line(goal.message.as_deref().unwrap_or_default());
    let has_won = session.race.as_ref().is_some_and(|it| it.winner.as_ref() == Some(&session.id));
    let limit = goal.limit.as_ref();
    let (standing, phrase) = match (goal.status, command) {
        (GoalStatus::Active, _) if let Some(time) = limit.and_then(|it| it.waits_until) => {
            (Standing::Working, format!("waits out a usage limit until {}", zone.show(time)))
        }
        (GoalStatus::Active, Some(command)) => {
            (Standing::Working, format!("in round {} until `{command}` passes", goal.rounds))
        }
        (GoalStatus::Active, None) => (Standing::Working, String::new()),
        (GoalStatus::Passed | GoalStatus::Completed, Some(command)) => {
            let race = if has_won { "won its race: " } else { "" };
            (Standing::Done, format!("{race}passed `{command}` after {rounds}"))
        }
        (GoalStatus::Passed | GoalStatus::Completed, None) => (Standing::Done, String::new()),
        (GoalStatus::Paused, _) => (Standing::NeedsYou, format!("paused: {message}")),
        (GoalStatus::GaveUp, Some(_)) => {
            (Standing::Failed, format!("gave up after {rounds}: {message}"))
        }
        (GoalStatus::GaveUp, None) => (Standing::Failed, message),
        (GoalStatus::Canceled, _) => (Standing::Canceled, message),
    };
    let takeover = limit.and_then(|limit| {
        Some(format!(
            "{} took over at the usage limit of {}",
            limit.handed_to.as_ref()?,
            limit.agent
        ))
    });
    (standing, joined([phrase, takeover.unwrap_or_default()]))
}

fn one_line(text: &str) -> String {
    crate::text::first_line(text, ERROR_BYTES)
}

fn joined(parts: [String; 2]) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
}

fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
