//! Formatting the record for a person. Everything here returns painted text that is safe to print.

pub mod changes;
pub mod form;
pub mod goal;
pub mod question;
pub mod race;
pub mod report;
pub mod schedules;
pub mod sessions;
pub mod units;

use std::time::Duration;

use downbeat_domain::{
    Failure, MessageStatus, NodeStatus, Outcome, PlanEntry, PlanEntryStatus, ToolCall, TurnPhase,
    TurnView,
};

use crate::terminal::{clean, paint};

/// How much of the end of a failed tool's output is shown.
pub const FAILURE_LINES: usize = 5;

/// The parts that are not empty, with dots between them.
pub fn join_with_dots(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// `text`, cleaned, with `margin` before each line.
pub fn indented(margin: &str, text: &str) -> String {
    let cleaned = clean::text(text);
    cleaned.trim_end().lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
}

pub fn outcome(outcome: Outcome) -> String {
    match outcome {
        Outcome::Completed => paint::green("✓ completed"),
        Outcome::Failed => paint::red("✗ failed"),
        Outcome::Interrupted => paint::red("✗ interrupted"),
        Outcome::Canceled => paint::yellow("■ canceled"),
    }
}

/// How a turn ended, with `details` beside it and any error beneath.
pub fn ending(ended: Outcome, error: Option<&Failure>, details: &str) -> String {
    let Some(error) = error else { return format!("{} {}", outcome(ended), paint::dim(details)) };
    let heading = match ended {
        Outcome::Completed => paint::yellow("! completed"),
        _ => outcome(ended),
    };
    let message = indented("  ", &error.message);
    format!("{heading} ({}) {}\n{message}", error.code, paint::dim(details))
}

/// A turn's phase, or how it ended.
pub fn turn_status(turn: &TurnView) -> String {
    let taken = units::duration(turn.settled_at.unwrap_or_else(units::now).since(turn.created_at));
    let taken_back = match (turn.rewound, turn.undone) {
        (true, _) => "rewound",
        (false, true) => "undone",
        (false, false) => "",
    };
    let changed = changes::summary(turn.changes);
    let details = join_with_dots([taken, units::usage(&turn.usage), changed, taken_back.into()]);
    match (turn.outcome, turn.phase) {
        (Some(outcome), _) => ending(outcome, turn.error.as_ref(), &details),
        (None, TurnPhase::Queued) if turn.paused => paint::yellow("‖ paused in the queue"),
        (None, TurnPhase::Queued) => paint::dim("○ queued"),
        (None, TurnPhase::Removed) => paint::yellow("■ removed from the queue"),
        (None, _) if turn.unreachable => paint::red("? its node is unreachable"),
        (None, _) if turn.stopping => paint::yellow("■ stopping"),
        (None, phase) => format!("{} {}", paint::cyan(format!("● {phase}")), paint::dim(details)),
    }
}

pub fn node_status(status: NodeStatus) -> String {
    if status == NodeStatus::Up { paint::green(status) } else { paint::red(status) }
}

/// What a tool call does, on one line.
pub fn tool_label(tool: &ToolCall) -> String {
    let shell = if tool.command.is_some() { "$ " } else { "" };
    format!("{shell}{}", clean::line(tool.label()))
}

pub fn tool_line(tool: &ToolCall, status: MessageStatus, taken: Option<Duration>) -> String {
    let mark = match status {
        _ if tool.denied => paint::yellow("⊘ denied"),
        MessageStatus::Open => paint::cyan("▸"),
        MessageStatus::Completed => paint::green("✓"),
        MessageStatus::Failed => paint::red("✗"),
        _ => paint::yellow("■"),
    };
    let taken = taken.map(|taken| paint::dim(format!(" {}", units::duration(taken))));
    format!("{mark} {}{}", tool_label(tool), taken.unwrap_or_default())
}

/// The last `count` lines of a tool's output or of a thought.
pub fn output(text: &str, count: usize) -> Vec<String> {
    let mut lines: Vec<_> =
        indented("  ", text).lines().rev().take(count).map(paint::dim).collect();
    lines.reverse();
    lines
}

pub fn plan(entries: &[PlanEntry]) -> String {
    let line = |entry: &PlanEntry| {
        let text = clean::line(&entry.text);
        match entry.status {
            PlanEntryStatus::Completed => paint::dim(format!("  [x] {text}")),
            PlanEntryStatus::InProgress => paint::cyan(format!("  [>] {text}")),
            _ => format!("  [ ] {text}"),
        }
    };
    entries.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn notice(text: &str) -> String {
    format!("{} {}", paint::yellow("!"), indented("  ", text).trim_start())
}

/// `word` as a shell would need it typed.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| clean::exact(word), |quoted| clean::exact(&quoted))
}

/// `path`, with `~` for the user's home.
pub fn folder(path: &str) -> String {
    let below_home = std::env::home_dir()
        .filter(|home| home.parent().is_some())
        .and_then(|home| Some(std::path::Path::new(path).strip_prefix(home).ok()?.to_owned()));
    match below_home {
        Some(rest) => clean::line(format!("~/{}", rest.display()).trim_end_matches('/')),
        None => clean::line(path),
    }
}
