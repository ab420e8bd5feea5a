//! A report: its totals, its sessions by where they stand, and its tables by agent and by day.

use downbeat_domain::account::SessionTally;
use downbeat_domain::{GoalStatus, Standing, Tally, WorkReport};

use super::{join_with_dots, units};
use crate::commands::Context;
use crate::terminal::{Table, clean, paint};

pub fn report(context: &Context, report: &WorkReport) -> String {
    let since = report.time_zone.show(report.since);
    if report.sessions.is_empty() && report.failing_schedules.is_empty() {
        return format!("No turn has ended since {since}, and nothing waits.");
    }
    let mut blocks = vec![format!("{} {}", paint::bold(format!("Since {since}:")), totals(report))];
    if !report.failing_schedules.is_empty() {
        let schedules = super::schedules::list(&report.failing_schedules);
        blocks.push(format!("{}\n{schedules}", paint::red("Could not start")));
    }
    for group in report.sessions.chunk_by(|one, next| one.standing == next.standing) {
        let entries = group.iter().map(|session| entry(context, session));
        let heading = group.first().map(|first| heading(first.standing));
        blocks.push(Vec::from_iter(heading.into_iter().chain(entries)).join("\n"));
    }
    if report.omitted > 0 {
        let omitted = units::count(report.omitted, "more session");
        blocks.push(paint::dim(format!("{omitted} in the figures, and not listed")));
    }
    if !report.agents.is_empty() {
        let agents = report.agents.iter().map(|it| (clean::line(&it.agent), &it.tally));
        let days = report.days.iter().map(|it| (it.day.clone(), &it.tally));
        blocks.extend([table("AGENT", agents), table("DAY", days)]);
    }
    if let turns @ 1.. = report.totals.turns_without_cost {
        let turns = units::count(turns, "turn");
        blocks.push(paint::dim(format!("The costs leave out {turns} that reported only tokens.")));
    }
    blocks.join("\n\n")
}

fn totals(report: &WorkReport) -> String {
    let sessions = units::count(report.sessions.len() + report.omitted, "session");
    join_with_dots([sessions, figures(&report.totals)])
}

fn heading(standing: Standing) -> String {
    match standing {
        Standing::NeedsYou => paint::yellow("Needs you"),
        Standing::Failed => paint::red("Went wrong"),
        Standing::Done => paint::green("Done"),
        Standing::Canceled => paint::bold("Canceled"),
        Standing::Working => paint::cyan("Working"),
        _ => paint::bold("Scheduled"),
    }
}

/// A session's name and task, with its figures and why it stands so beneath.
fn entry(context: &Context, session: &SessionTally) -> String {
    let name = paint::bold(clean::line(session.name.as_str()));
    let task = clean::line(session.task.as_deref().unwrap_or_default());
    let details = join_with_dots([clean::line(&session.agent), figures(&session.tally)]);
    let mut lines = vec![format!("  {name}  {task}").trim_end().to_owned()];
    lines.extend((!session.summary.is_empty()).then(|| clean::line(&session.summary)));
    lines.push(paint::dim(details));
    if session.standing == Standing::NeedsYou {
        let is_paused = session.goal.as_ref().is_some_and(|it| it.status == GoalStatus::Paused);
        let command = context.command(if is_paused { "goal" } else { "show" }, &session.name);
        lines.push(format!("{} {command}", paint::dim("see:")));
    }
    lines.join("\n    ")
}

fn table<'a>(heading: &'static str, rows: impl Iterator<Item = (String, &'a Tally)>) -> String {
    let row = |(name, tally): (String, &Tally)| {
        let failed = Some(tally.failed + tally.interrupted).filter(|&count| count > 0);
        let tokens = Some(tally.input_tokens.saturating_add(tally.output_tokens));
        [
            name,
            tally.turns.to_string(),
            failed.map(paint::red).unwrap_or_default(),
            changes(tally),
            tokens.filter(|&count| count > 0).map(units::tokens).unwrap_or_default(),
            costs(tally),
        ]
    };
    Table::new([heading, "TURNS", "FAILED", "CHANGES", "TOKENS", "COST"], rows.map(row)).to_string()
}

fn figures(tally: &Tally) -> String {
    let turns = (tally.turns > 0).then(|| units::count(tally.turns, "turn"));
    join_with_dots([turns.unwrap_or_default(), changes(tally), costs(tally)])
}

/// Several turns may have changed one file, so their files are not counted.
fn changes(tally: &Tally) -> String {
    match tally.turns_with_changes {
        0 => String::new(),
        1 => tally.changes.to_string(),
        _ => format!("+{} -{}", tally.changes.added, tally.changes.removed),
    }
}

fn costs(tally: &Tally) -> String {
    let dollars = tally.cost.map(|cost| units::money(cost, None));
    let others =
        tally.other_costs.iter().map(|(currency, cost)| units::money(*cost, Some(currency)));
    Vec::from_iter(dollars.into_iter().chain(others)).join(" + ")
}
