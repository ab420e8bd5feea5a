//! The flags that say when a prompt starts, and in which time zone.

use anyhow::Result;
use downbeat_api::TurnRequest;
use downbeat_domain::{SessionName, Zone};

use crate::display::units;
use crate::exit::Refusal;

#[derive(clap::Args)]
pub struct ZoneArgs {
    /// The time zone, such as Europe/Berlin or UTC [default: this machine's]
    #[arg(long, visible_alias = "tz", value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
}

impl ZoneArgs {
    pub fn zone(&self) -> Result<Zone> {
        let unnamed = "this machine's time zone has no name; give one with --time-zone";
        let zone = self.time_zone.clone().or_else(units::local_zone);
        Ok(zone.ok_or_else(|| Refusal::invalid(unnamed))?)
    }
}

#[derive(clap::Args)]
pub struct HoldArgs {
    /// Start at this time, such as 3am, 'tomorrow 9:30' or 'in 2h'
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Start once this session has succeeded; if it does not, fail without sending the prompt
    #[arg(long, value_name = "SESSION")]
    after: Option<SessionName>,
    #[command(flatten)]
    zone: ZoneArgs,
}

impl HoldArgs {
    pub fn apply_to(&self, request: &mut TurnRequest) -> Result<()> {
        if let Some(at) = &self.at {
            let zone = self.zone.zone()?;
            // The host reads it again, by its own clock.
            zone.read_time(at, units::now())?;
            request.time_zone = Some(zone);
        }
        request.at.clone_from(&self.at);
        request.after = self.after.as_ref().map(SessionName::to_string);
        Ok(())
    }
}
