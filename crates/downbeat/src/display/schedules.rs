//! Schedules, and what held prompts wait for.

use std::time::Duration;

use downbeat_domain::{Hold, RunStatus, ScheduleRun, ScheduleView};

use super::units;
use crate::terminal::{Table, clean, paint};

const PROMPT_CHARS: usize = 40;

/// Such as `starts after api, at Tue 2027-01-05 03:00 CET`.
pub fn hold(hold: &Hold) -> String {
    clean::line(&hold.describe(&units::local_zone().unwrap_or_default()))
}

/// The table, and below it why any last run could not be started.
pub fn list(schedules: &[ScheduleView]) -> String {
    let columns = ["SCHEDULE", "WHEN", "NEXT", "RUNS", "LAST", "PROMPT"];
    let mut lines = vec![Table::new(columns, schedules.iter().map(row)).to_string()];
    for schedule in schedules {
        let error = schedule.last.as_ref().and_then(|run| run.error.as_ref());
        let name = &schedule.name;
        lines.extend(error.map(|error| paint::red(clean::line(&format!("{name}: {error}")))));
    }
    lines.join("\n")
}

pub fn cadence(schedule: &ScheduleView) -> String {
    match &schedule.cron {
        Some(line) => clean::line(&format!("{line} {}", schedule.time_zone)),
        None => format!("every {}", interval(schedule.every_ms.unwrap_or_default())),
    }
}

pub fn next(schedule: &ScheduleView) -> String {
    let none = if schedule.paused { "paused" } else { "never" };
    schedule.next_at.map_or(none.to_owned(), |at| schedule.time_zone.show(at))
}

fn row(schedule: &ScheduleView) -> [String; 6] {
    let runs = match schedule.skipped {
        0 => schedule.runs.to_string(),
        skipped => format!("{} ({skipped} skipped)", schedule.runs),
    };
    let prompt = clean::line(&schedule.prompt);
    [
        paint::bold(clean::line(schedule.name.as_str())),
        cadence(schedule),
        next(schedule),
        runs,
        schedule.last.as_ref().map(last_run).unwrap_or_default(),
        console::truncate_str(&prompt, PROMPT_CHARS, "…").into_owned(),
    ]
}

fn last_run(run: &ScheduleRun) -> String {
    let status = run.status.to_string().replace('_', " ");
    let status = match run.status {
        RunStatus::Succeeded => paint::green(status),
        RunStatus::Failed | RunStatus::NotStarted => paint::red(status),
        RunStatus::Paused => paint::yellow(status),
        _ => status,
    };
    format!("{status} {}", paint::dim(format!("{} ago", units::age(run.slot))))
}

/// An interval in the largest unit that divides it.
fn interval(millis: u64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    match units.into_iter().find(|(length, _)| millis.is_multiple_of(*length)) {
        Some((length, unit)) => format!("{}{unit}", millis / length),
        None => units::duration(Duration::from_millis(millis)),
    }
}
