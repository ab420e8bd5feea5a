//! A race: how each entrant stands, who won, and what to do next.

use downbeat_domain::race::EntrantView;
use downbeat_domain::{GoalStatus, RaceStatus, RaceView};

use super::{changes, goal, units};
use crate::commands::Context;
use crate::terminal::{Table, clean, paint};

/// What an entrant is doing, or how it has ended.
pub fn state(entrant: &EntrantView) -> String {
    let Some(own) = &entrant.goal else { return paint::dim("has another goal") };
    let status = own.status.to_string().replace('_', " ");
    let why = own.message.as_ref().map(|why| format!(": {}", clean::line(why))).unwrap_or_default();
    match own.status {
        GoalStatus::Active if own.stopping => paint::yellow("stopping"),
        GoalStatus::Active if own.checking => {
            paint::cyan(format!("round {}, checking", own.rounds))
        }
        GoalStatus::Active => {
            goal::wait(own).unwrap_or_else(|| paint::cyan(format!("round {}", own.rounds)))
        }
        GoalStatus::Passed => paint::green(status),
        GoalStatus::GaveUp => paint::red(status) + &why,
        _ => paint::yellow(status) + &why,
    }
}

/// A row for each entrant.
pub fn standings(race: &RaceView) -> String {
    let row = |entrant: &EntrantView| {
        let own = entrant.goal.as_ref();
        [
            clean::line(entrant.name.as_str()),
            clean::line(&entrant.agent),
            clean::line(entrant.model.as_deref().unwrap_or_default()),
            own.map(|own| own.rounds.to_string()).unwrap_or_default(),
            own.map(|own| units::cost(&own.usage)).unwrap_or_default(),
            changes::summary(own.and_then(|own| own.changes)),
            state(entrant),
        ]
    };
    let headings = ["SESSION", "AGENT", "MODEL", "ROUNDS", "COST", "CHANGES", "STATUS"];
    Table::new(headings, race.entrants.iter().map(row)).to_string()
}

/// How the race stands as a whole, with the command that comes next.
pub fn verdict(context: &Context, race: &RaceView) -> String {
    let first = |status| race.entrants.iter().find(|entrant| entrant.status == Some(status));
    let paused = first(GoalStatus::Paused).and_then(|it| Some((&it.name, it.goal.as_ref()?)));
    match (race.status, &race.winner_name, race.entrants.first(), paused) {
        (RaceStatus::Active, _, Some(any), _) => {
            format!("{} {}", paint::dim("to follow it:"), context.command("race --join", &any.name))
        }
        (RaceStatus::Won, Some(name), ..) => {
            let won = paint::green(format!("✓ {} won", clean::line(name.as_str())));
            format!("{won}\n{} {}", paint::dim("to land it:"), context.command("land", name))
        }
        (RaceStatus::Won, None, ..) => paint::dim("its winner has been removed"),
        (RaceStatus::Paused, _, _, Some((name, own))) => goal::ending(context, name, own),
        (RaceStatus::Canceled, ..) => paint::yellow("■ race canceled"),
        _ => paint::red("✗ no entrant passed"),
    }
}
