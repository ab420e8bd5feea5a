//! When a schedule's slots are.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{ErrorCode, Result, Timestamp, Zone, limits, spelling};

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// When a schedule's slots are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cadence {
    /// This many milliseconds apart, counted from when the schedule was added.
    EveryMs(u64),
    /// Whenever a clock in the schedule's zone matches this cron line.
    Cron(String),
}

impl Cadence {
    /// The first slot of a schedule that is added at `now`.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the interval is under a second or over ten years, or the line cannot
    /// be read or never matches.
    pub fn first_slot(&self, zone: &Zone, now: Timestamp) -> Result<Timestamp> {
        match self {
            Self::EveryMs(every) => {
                let every = Duration::from_millis(*every);
                if !(SHORTEST_INTERVAL..=spelling::LONGEST_DURATION).contains(&every) {
                    refuse!(InvalidArgument, "the interval must be from one second to ten years");
                }
                Ok(now + every)
            }
            Self::Cron(line) => next_match(&parse(line)?, zone, now).ok_or_else(|| {
                ErrorCode::InvalidArgument.because(format!("the cron line {line:?} never matches"))
            }),
        }
    }

    /// The first slot that is later than both the slot `last` and `now`, if there is one.
    pub(crate) fn next_slot(
        &self,
        zone: &Zone,
        last: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        match self {
            Self::EveryMs(every) => {
                let missed = spelling::millis(now.since(last)).checked_div(*every)?;
                Some(last + Duration::from_millis(every.saturating_mul(missed + 1)))
            }
            Self::Cron(line) => next_match(&parse(line).ok()?, zone, now.max(last)),
        }
    }
}

fn parse(line: &str) -> Result<Cron> {
    if line.len() > limits::ID_BYTES {
        refuse!(InvalidArgument, "a cron line can be at most {} bytes long", limits::ID_BYTES);
    }
    let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed);
    // As in Vixie cron, a list of fixed hours runs once for each, whatever the clocks do.
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(line).map_err(|error| {
        let cause = error.to_string();
        ErrorCode::InvalidArgument.because(format!(
            "{line:?} is not a cron line ({}); write minute, hour, day, month and weekday, \
             like '0 3 * * 1-5'",
            cause.trim_end_matches('.')
        ))
    })
}

fn next_match(cron: &Cron, zone: &Zone, after: Timestamp) -> Option<Timestamp> {
    let whole_second = Timestamp::from_millis(after.millis() / 1000 * 1000);
    let next = cron.find_next_occurrence(&zone.local(whole_second), false).ok()?;
    Some(Timestamp::from_millis(next.timestamp().as_millisecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first `N` slots of `line` in New York after `start`.
    fn slots<const N: usize>(line: &str, start: &str) -> [String; N] {
        let zone: Zone = "America/New_York".parse().unwrap();
        let mut slot = zone.read_time(start, Timestamp::default()).unwrap();
        std::array::from_fn(|_| {
            slot = Cadence::Cron(line.into()).next_slot(&zone, slot, slot).unwrap();
            zone.show(slot)[9..].to_owned()
        })
    }

    #[test]
    fn a_fixed_time_runs_once_on_the_days_that_the_clocks_change() {
        assert_eq!(slots("30 2 * * *", "2027-03-13 noon"), ["03-14 03:00 EDT", "03-15 02:30 EDT"]);
        assert_eq!(slots("30 1 * * *", "2027-11-06 noon"), ["11-07 01:30 EDT", "11-08 01:30 EST"]);
        assert_eq!(
            slots("30 1,13 * * *", "2027-11-07 0:00"),
            ["11-07 01:30 EDT", "11-07 13:30 EST"]
        );
    }

    #[test]
    fn an_hourly_line_follows_real_time_through_a_repeated_hour() {
        let hourly = slots("@hourly", "2027-11-07 0:30");
        assert_eq!(hourly, ["11-07 01:00 EDT", "11-07 01:00 EST", "11-07 02:00 EST"]);
    }

    #[test]
    fn an_interval_keeps_its_beat_after_missed_slots_and_a_clock_set_back() {
        let next = |now| {
            let [last, now] = [5000, now].map(Timestamp::from_millis);
            Cadence::EveryMs(1000).next_slot(&Zone::default(), last, now).unwrap().millis()
        };
        assert_eq!([5000, 5999, 9500, 100].map(next), [6000, 6000, 10_000, 6000]);
    }

    #[test]
    fn a_cadence_that_cannot_be_kept_is_refused() {
        let lines =
            ["", "* * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *", "@reboot", "é * * * *"];
        let lines = lines.map(|line| Cadence::Cron(line.into()));
        for cadence in lines.into_iter().chain([0, 999, u64::MAX].map(Cadence::EveryMs)) {
            let first = cadence.first_slot(&Zone::default(), Timestamp::default());
            assert_eq!(first.map_err(|it| it.code), Err(ErrorCode::InvalidArgument), "{cadence:?}");
        }
    }
}
