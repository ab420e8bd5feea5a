//! Sessions as a tree, each with its state, time and cost.

use std::collections::HashMap;
use std::time::Duration;

use downbeat_domain::{GoalStatus, NodeStatus, Outcome, SessionId, SessionStatus, SessionView};

use super::{folder, units};
use crate::terminal::{Table, clean, paint};

/// An agent that has said nothing for this long is shown as silent.
pub const SILENT_AFTER: Duration = Duration::from_secs(10);
const TASK_WIDTH: usize = 60;

/// `sessions` in their order, except that each child comes under its parent.
pub fn tree(sessions: &[SessionView]) -> Table<11> {
    let by_id: HashMap<&SessionId, _> = sessions.iter().map(|one| (&one.id, one)).collect();
    let is_top = |session: &&SessionView| {
        session.parent.as_ref().is_none_or(|parent| !by_id.contains_key(parent))
    };
    let mut rows = Vec::new();
    // Each with what comes before its name, and before those of its children.
    let mut stack: Vec<_> = sessions
        .iter()
        .filter(is_top)
        .rev()
        .map(|top| (top, String::new(), String::new()))
        .collect();
    while let Some((session, branch, trunk)) = stack.pop() {
        rows.push(row(session, &branch));
        let children = session.children.iter().filter_map(|child| by_id.get(child).copied());
        for (index, child) in children.rev().enumerate() {
            let (branch, below) = if index == 0 { ("└ ", "  ") } else { ("├ ", "│ ") };
            stack.push((child, format!("{trunk}{branch}"), format!("{trunk}{below}")));
        }
    }
    Table::new(
        [
            "SESSION", "STATUS", "PENDING", "AGENT", "AGE", "TIME", "COST", "CHANGES", "NODE",
            "FOLDER", "TASK",
        ],
        rows,
    )
}

/// What it is doing or how it ended, and any failure that its later turns would hide.
pub fn status(session: &SessionView) -> String {
    match &session.earlier_failure {
        Some(failure) => format!("{}, {}", present_status(session), paint::red(failure)),
        None => present_status(session),
    }
}

fn present_status(session: &SessionView) -> String {
    let status = session.status;
    let is_silent = units::now().since(session.last_event_at) >= SILENT_AFTER;
    match (status, session.last_outcome) {
        _ if let Some(away) = session.node_status.filter(|it| *it != NodeStatus::Up) => {
            format!("{}, node {}", paint::dim(status), super::node_status(away))
        }
        _ if session.stopping => paint::yellow("stopping"),
        _ if let Some(goal) = goal_status(session) => goal,
        (SessionStatus::Running, _) if is_silent => {
            format!("{}, silent {}", paint::cyan(status), units::age(session.last_event_at))
        }
        (SessionStatus::Running, _) => paint::cyan(status),
        (SessionStatus::Waiting, _) => paint::yellow(status),
        (SessionStatus::Idle, Some(outcome @ (Outcome::Failed | Outcome::Interrupted))) => {
            format!("{status}, {}", paint::red(outcome))
        }
        (SessionStatus::Idle, Some(outcome @ Outcome::Canceled)) => format!("{status}, {outcome}"),
        (SessionStatus::Idle, _) => status.to_string(),
        _ => paint::dim(status),
    }
}

/// The status of its goal, unless the turn that is open says more.
fn goal_status(session: &SessionView) -> Option<String> {
    let is_between_turns = session.active_turn.is_none() && session.status != SessionStatus::Closed;
    let goal = session.goal.as_ref().filter(|goal| goal.current && is_between_turns)?;
    let has_won = session.race.as_ref().is_some_and(|it| it.winner.as_ref() == Some(&session.id));
    let reason =
        goal.reason.as_ref().map(|it| format!(" ({})", clean::line(it))).unwrap_or_default();
    Some(match goal.status {
        GoalStatus::Active if goal.stopping => paint::yellow("stopping"),
        GoalStatus::Active if goal.checking => paint::cyan("checking"),
        GoalStatus::Active => {
            let until = goal.limit.as_ref()?.waits_until?;
            paint::cyan(format!(
                "usage limit, {} to go",
                units::duration(until.since(units::now()))
            ))
        }
        GoalStatus::Passed => paint::green(if has_won { "passed, won" } else { "passed" }),
        GoalStatus::Paused => paint::yellow(format!("paused{reason}")),
        GoalStatus::GaveUp => paint::red(format!("gave up{reason}")),
        GoalStatus::Canceled => format!("canceled{reason}"),
        _ => return None,
    })
}

fn task(session: &SessionView) -> String {
    let task = clean::line(session.title.as_ref().or(session.task.as_ref()).map_or("", |it| it));
    console::truncate_str(&task, TASK_WIDTH, "…").into_owned()
}

/// The cells of `session`, with `branch` before its name.
pub fn row(session: &SessionView, branch: &str) -> [String; 11] {
    let (started, ended, changes) = match session.goal.as_ref().filter(|goal| goal.current) {
        Some(goal) => (Some(goal.started_at), goal.ended_at, goal.changes),
        None => (session.last_started_at, session.last_settled_at, session.last_changes),
    };
    let ended = ended.unwrap_or_else(units::now);
    let taken = started.map(|started| units::duration(ended.since(started)));
    let is_child = !branch.is_empty();
    let role = session.collaboration.filter(|_| is_child).map(|kind| format!(" ({kind})"));
    [
        format!("{}{}", paint::dim(branch), paint::bold(clean::line(session.name.as_str()))),
        status(session),
        pending(session),
        clean::line(&session.agent) + &role.unwrap_or_default(),
        units::age(session.created_at),
        taken.unwrap_or_default(),
        units::cost(&session.usage),
        super::changes::summary(changes),
        session.node.iter().filter(|_| !is_child).map(|node| clean::line(node.as_str())).collect(),
        match &session.worktree {
            Some(worktree) => {
                format!(
                    "{} (worktree)",
                    folder(worktree.origin.as_ref().unwrap_or(&worktree.repository))
                )
            }
            None if is_child => String::new(),
            None => folder(&session.cwd),
        },
        task(session),
    ]
}

fn pending(session: &SessionView) -> String {
    let held = usize::from(session.hold.is_some());
    let queued = session.queued.saturating_sub(session.paused + held);
    let hold = session.hold.as_ref().map(super::schedules::hold);
    let round =
        session.goal.as_ref().filter(|it| it.status == GoalStatus::Active && it.check.is_some());
    let round = round.map_or(0, |goal| goal.rounds as usize);
    let parts = [
        (round, format!("round {round}")),
        (held, hold.unwrap_or_default()),
        (session.pending, paint::yellow(units::count(session.pending, "question"))),
        (queued, format!("{queued} queued")),
        (session.paused, format!("{} paused", session.paused)),
    ];
    let present = parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, part)| part);
    present.collect::<Vec<_>>().join(", ")
}
