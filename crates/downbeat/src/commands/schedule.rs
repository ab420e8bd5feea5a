//! `schedule`.

use std::time::Duration;

use anyhow::Result;
use downbeat_api::ScheduleRequest;
use downbeat_domain::spelling::{millis, parse_duration};
use downbeat_domain::{Cadence, ClientRequestId, ScheduleName};

use super::Context;
use super::run::TurnArgs;
use super::when::ZoneArgs;
use crate::display::{join_with_dots, schedules, units};
use crate::exit::Exit;
use crate::terminal::{clean, paint};

pub const EXAMPLES: &str = "\
Examples:
  downbeat schedule add nightly --cron '0 3 * * *' --worktree --until 'cargo test' 'Update the crates'
  downbeat schedule add triage --every 2h -a claude --approve reads 'Sum up the new issues'
  downbeat schedule ls
  downbeat schedule rm nightly

Each slot runs once, in a new session unless --session names one. Missed slots become one run, and
a slot is skipped while the last run is at work. `downbeat daemon install` keeps them running.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a prompt at each slot of an interval or a cron line
    #[command(after_help = EXAMPLES)]
    Add(Box<AddArgs>),
    /// List the schedules, each with its next slot and its last run
    Ls,
    /// Let a schedule run again that was paused when the store was restored
    Resume {
        /// The schedule
        name: ScheduleName,
        /// Taken as by other commands; a repeat changes nothing in any case
        #[arg(long, value_name = "ID")]
        request_id: Option<ClientRequestId>,
    },
    /// Remove a schedule; a run that has begun goes on
    Rm {
        /// The schedule
        name: ScheduleName,
        /// Make a repeat of this command succeed too
        #[arg(long, value_name = "ID")]
        request_id: Option<ClientRequestId>,
    },
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The schedule's name
    name: ScheduleName,
    /// The interval, such as 30m, 8h or 1d; the first run is one interval from now
    #[arg(long, value_name = "DURATION", value_parser = parse_interval)]
    #[arg(required_unless_present = "cron", conflicts_with = "cron")]
    every: Option<Duration>,
    /// Minute, hour, day, month and weekday, such as '0 3 * * 1-5', or @daily
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    #[command(flatten)]
    zone: ZoneArgs,
    #[command(flatten)]
    turn: TurnArgs,
    /// Cancel each run after this long, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Taken, and ignored, so that a line of `run` can be pasted
    #[arg(short, long, hide = true)]
    detach: bool,
}

pub async fn schedule(context: &Context, command: Command) -> Result<Exit> {
    match command {
        Command::Add(args) => add(context, *args).await,
        Command::Ls => {
            let all = context.client().await?.schedules().await?;
            let none = "no schedules; add one with `downbeat schedule add`";
            context.print_list(&all, none, || schedules::list(&all))
        }
        Command::Resume { name, request_id: _ } => {
            let resumed = context.client().await?.resume_schedule(&name).await?;
            let next = format!("next {}", schedules::next(&resumed));
            context.print(&resumed, || join_with_dots([clean::line(name.as_str()), next]))
        }
        Command::Rm { name, request_id } => {
            let key = request_id.unwrap_or_else(downbeat_api::new_request_id);
            let removed = context.client().await?.remove_schedule(&name, &key).await?;
            context.print(&removed, || format!("removed {}", clean::line(name.as_str())))
        }
    }
}

async fn add(context: &Context, args: AddArgs) -> Result<Exit> {
    let zone = match &args.cron {
        Some(line) => {
            let zone = args.zone.zone()?;
            Cadence::Cron(line.clone()).first_slot(&zone, units::now())?;
            zone
        }
        // An interval needs a zone only to show its times.
        None => args.zone.zone().unwrap_or_default(),
    };
    let key = args.turn.key();
    let session = args.turn.session.clone();
    let mut request = ScheduleRequest::new(args.name, args.turn.into_request(context)?);
    request.turn.timeout_ms = args.timeout.map(millis);
    request.every = args.every.map(millis);
    request.cron = args.cron;
    request.time_zone = Some(zone);
    request.session = session;
    let added = context.client().await?.add_schedule(&key, &request).await?;
    context.print(&added, || {
        let name = paint::bold(clean::line(added.name.as_str()));
        join_with_dots([
            name,
            schedules::cadence(&added),
            format!("next {}", schedules::next(&added)),
        ])
    })
}

/// A bare number would be seconds, which is a costly surprise to somebody who meant hours.
fn parse_interval(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(number) if number > 0.0 => Err(format!("give a unit, such as {number}m or {number}h")),
        _ => parse_duration(text),
    }
}
