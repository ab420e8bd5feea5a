//! `report`.

use std::time::Duration;

use anyhow::Result;
use downbeat_api::ReportQuery;

use super::Context;
use super::when::ZoneArgs;
use crate::display;
use crate::exit::Exit;
use crate::text;

const EXAMPLES: &str = "\
Examples:
  downbeat report
  downbeat report --since 7d
  downbeat report --json | jq .totals.cost";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How far back to go, such as 8h or 7d [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    since: Option<Duration>,
    #[command(flatten)]
    zone: ZoneArgs,
}

pub async fn report(context: &Context, args: Args) -> Result<Exit> {
    let mut query = ReportQuery::default();
    query.since = args.since.map(|period| format!("{}ms", period.as_millis()));
    query.time_zone = Some(args.zone.zone()?);
    let report = context.client().await?.report(&query).await?;
    context.print(&report, || display::report::report(context, &report))
}
