//! A goal: where it stands, its receipt, and what to do next.

use std::time::Duration;

use downbeat_domain::goal::CheckView;
use downbeat_domain::{GoalStatus, GoalView, SessionName};

use super::{FAILURE_LINES, changes, indented, join_with_dots, output, units};
use crate::commands::Context;
use crate::terminal::{clean, paint};

/// How much of a snapshot's id a person is shown.
const SNAPSHOT_CHARS: usize = 12;

/// Its status, with the reason and what it has used.
pub fn line(goal: &GoalView) -> String {
    let noun = if goal.check.is_some() { "goal" } else { "work" };
    let status = match goal.status {
        GoalStatus::Active if goal.stopping => paint::yellow(format!("■ {noun} stopping")),
        GoalStatus::Active if goal.checking => paint::cyan("● goal being checked"),
        GoalStatus::Active => wait(goal).unwrap_or_else(|| paint::cyan(format!("● {noun} active"))),
        GoalStatus::Paused => paint::yellow(format!("‖ {noun} paused")),
        GoalStatus::Canceled => paint::yellow(format!("■ {noun} canceled")),
        GoalStatus::GaveUp => paint::red(format!("✗ {noun} given up")),
        status => paint::green(format!("✓ {noun} {status}")),
    };
    let reason = goal.reason.as_ref().map(|reason| format!(" ({})", clean::line(reason)));
    let running = goal.active_since.map(|since| units::now().since(since)).unwrap_or_default();
    let details = join_with_dots([
        units::count(goal.rounds as usize, if goal.check.is_some() { "round" } else { "turn" }),
        units::duration(Duration::from_millis(goal.time_ms).saturating_add(running)),
        units::usage(&goal.usage),
        changes::summary(goal.changes),
    ]);
    format!("{status}{} {}", reason.unwrap_or_default(), paint::dim(details))
}

/// For how long it still waits for a usage limit, if it does.
pub fn wait(goal: &GoalView) -> Option<String> {
    let until = goal.limit.as_ref()?.waits_until?;
    let left = units::duration(until.since(units::now()));
    Some(paint::yellow(format!("‖ waiting for a usage limit, until {until} ({left} from now)")))
}

/// Which agent takes over, if a usage limit has led to that.
pub fn hand_off(goal: &GoalView) -> Option<String> {
    let limit = goal.limit.as_ref()?;
    let (from, to) = (clean::line(&limit.agent), clean::line(limit.handed_to.as_ref()?));
    Some(paint::yellow(format!("→ handed to {to}, at the usage limit of {from}")))
}

/// What its latest check found, with the end of a failure's output.
pub fn check(check: &CheckView) -> String {
    let command = clean::line(&check.command);
    let snapshot = check.snapshot.as_ref().map(|id| {
        let digest = id.rsplit(|it: char| !it.is_alphanumeric()).next().unwrap_or(id);
        format!(
            " on snapshot {}",
            clean::line(&String::from_iter(digest.chars().take(SNAPSHOT_CHARS)))
        )
    });
    match (check.passed, &check.failure) {
        (None, _) => paint::dim(format!("○ $ {command} has not run yet")),
        (Some(_), None) => {
            format!("{} $ {command} passed{}", paint::green("✓"), snapshot.unwrap_or_default())
        }
        (Some(_), Some(failure)) => {
            let first = format!("{} $ {command} ({})", paint::red("✗"), clean::line(failure));
            [vec![first], output(&check.output, FAILURE_LINES)].concat().join("\n")
        }
    }
}

/// Its status, why it has stopped, and the command that goes on with it.
pub fn ending(context: &Context, session: &SessionName, goal: &GoalView) -> String {
    let mut lines = vec![line(goal)];
    lines.extend(goal.message.as_ref().map(|message| indented("  ", message)));
    if goal.status == GoalStatus::Paused {
        let limit = match goal.reason.as_deref() {
            Some("max_turns") => " --max-turns N",
            Some("max_cost") => " --max-cost USD",
            Some("max_tokens") => " --max-tokens N",
            Some("max_time") => " --max-time DURATION",
            _ => "",
        };
        let resume = context.command("goal", session);
        lines.push(format!("{} {resume} --resume{limit}", paint::dim("to go on:")));
    }
    lines.join("\n")
}

/// All that `goal` shows.
pub fn account(context: &Context, session: &SessionName, goal: &GoalView) -> String {
    let budget = &goal.budget;
    let limits = [
        budget.max_turns.map(|turns| format!("{} of {turns} turns", goal.turns)),
        budget.max_cost.map(|cost| format!("${cost}")),
        budget.max_tokens.map(|count| format!("{} tokens", units::tokens(count))),
        budget.max_time_ms.map(|millis| units::duration(Duration::from_millis(millis))),
    ];
    let limits = join_with_dots(limits.into_iter().flatten());
    let mut lines = Vec::from_iter(goal.check.as_ref().map(check));
    if let Some(protect) = goal.check.as_ref().map(|it| &it.protect).filter(|it| !it.is_empty()) {
        lines.push(paint::dim(format!("protected: {}", clean::line(&protect.join(", ")))));
    }
    lines.extend((!limits.is_empty()).then(|| paint::dim(format!("budget: {limits}"))));
    lines.extend(hand_off(goal));
    lines.push(ending(context, session, goal));
    lines.join("\n")
}
