//! Time zones, and times of day as people write them.
//!
//! The zone database is compiled in. So this reads no file, and all nodes of one version agree.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::spelling::parse_duration;
use crate::{Error, ErrorCode, Result, Timestamp, limits};

const WEEKDAYS: [(&str, Weekday); 7] = [
    ("monday", Weekday::Monday),
    ("tuesday", Weekday::Tuesday),
    ("wednesday", Weekday::Wednesday),
    ("thursday", Weekday::Thursday),
    ("friday", Weekday::Friday),
    ("saturday", Weekday::Saturday),
    ("sunday", Weekday::Sunday),
];

/// A time zone: a name such as `Europe/Berlin`, an offset such as `+05:30`, or a POSIX rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

impl Zone {
    /// Its offsets from UTC, and when they change.
    #[doc(hidden)]
    pub fn rules(&self) -> &TimeZone {
        &self.rules
    }

    /// `time` as a clock in this zone shows it, such as `Tue 2027-01-05 03:00 CET`.
    pub fn show(&self, time: Timestamp) -> String {
        let local = self.local(time);
        let form = if local.second() == 0 { "%a %F %H:%M %Z" } else { "%a %F %T %Z" };
        local.strftime(form).to_string()
    }

    /// Reads a time as it is meant at `now` in this zone: `3am`, `15:30`, `tomorrow noon`,
    /// `mon 9am`, `2027-01-05 09:00`, `in 2h`, or RFC 3339.
    ///
    /// A time of day means its next occurrence. One that a clock change skips is moved on by the
    /// length of the gap, and one that it repeats means the first.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if it is none of those.
    ///
    /// # Example
    ///
    /// ```
    /// use downbeat_domain::{Timestamp, Zone};
    ///
    /// let zone: Zone = "Asia/Tokyo".parse()?;
    /// let time = zone.read_time("3am", Timestamp::default())?;
    /// assert_eq!(zone.show(time), "Fri 1970-01-02 03:00 JST");
    /// # Ok::<(), downbeat_domain::Error>(())
    /// ```
    pub fn read_time(&self, text: &str, now: Timestamp) -> Result<Timestamp> {
        let lower = text.trim().to_lowercase();
        let exact = text.trim().parse::<jiff::Timestamp>().ok();
        (exact.map(|time| Timestamp::from_millis(time.as_millisecond())))
            .or_else(|| delay(&lower).map(|delay| now + delay))
            .or_else(|| self.read_local(&lower, now))
            .ok_or_else(|| {
                ErrorCode::InvalidArgument.because(format!(
                    "{text:?} is not a time; write one like 3am, 15:30, 'tomorrow 9am', \
                     'mon 8am', '2027-01-05 09:00' or 'in 2h'"
                ))
            })
    }

    pub(crate) fn local(&self, time: Timestamp) -> ZonedDateTime {
        let time = jiff::Timestamp::from_millisecond(time.millis());
        time.unwrap_or(jiff::Timestamp::MAX).to_zoned_datetime(self.rules.clone())
    }

    fn read_local(&self, text: &str, now: Timestamp) -> Option<Timestamp> {
        let words = Vec::from_iter(text.split_whitespace().filter(|word| *word != "at"));
        let today = self.local(now).date();
        if let [word] = words[..]
            && !word.contains('[')
            && let Ok(whole) = word.parse::<DateTime>()
        {
            return self.instant(whole);
        }
        let (first, rest) = words.split_first()?;
        let (last, start) = words.split_last()?;
        let (days, clock) = (days(first, today).map(|days| (days, rest)))
            .or_else(|| days(last, today).map(|days| (days, start)))
            .unwrap_or((vec![today, today.tomorrow().ok()?], &words));
        let clock = time_of_day(&clock.concat())?;
        let times =
            Vec::from_iter(days.iter().flat_map(|day| self.instant(day.to_datetime(clock))));
        times.iter().find(|time| **time > now).or(times.last()).copied()
    }

    fn instant(&self, local: DateTime) -> Option<Timestamp> {
        let time = self.rules.to_timestamp(local).ok()?;
        Some(Timestamp::from_millis(time.as_millisecond()))
    }
}

/// Reads `now`, `in 2h`, `+2h` or `2h`. A bare number could as well be an hour, so it is refused.
fn delay(text: &str) -> Option<Duration> {
    let length = text.strip_prefix("in ").or(text.strip_prefix('+')).unwrap_or(text);
    let has_unit = length.ends_with(char::is_alphabetic);
    if text == "now" {
        Some(Duration::ZERO)
    } else {
        parse_duration(length).ok().filter(|_| has_unit)
    }
}

/// The days that `word` can mean, earliest first.
fn days(word: &str, today: Date) -> Option<Vec<Date>> {
    let weekday = WEEKDAYS.iter().find(|(name, _)| word.len() >= 3 && name.starts_with(word));
    match (word, weekday) {
        ("today", _) => Some(vec![today]),
        ("tomorrow", _) => Some(vec![today.tomorrow().ok()?]),
        (_, Some((_, weekday))) => {
            let week = today.series(1.day()).take(8);
            Some(week.filter(|day| day.weekday() == *weekday).collect())
        }
        _ => Some(vec![word.parse().ok().filter(|_| !word.contains(['t', '[']))?]),
    }
}

/// Reads `3am`, `3:30pm`, `15:30`, `15:30:10`, `noon` or `midnight`.
fn time_of_day(text: &str) -> Option<Time> {
    let text = text.replace("noon", "12pm").replace("midnight", "12am");
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(suffix, hours)| Some((text.strip_suffix(suffix)?, hours)));
    let digits = half.map_or(text.as_str(), |(digits, _)| digits);
    let parts: Vec<i8> = digits.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let hour = match (half, &parts[..]) {
        (_, [_, _, _, _, ..]) => return None,
        (Some((_, hours)), [hour @ 1..=12, ..]) => hour % 12 + hours,
        (None, [hour, _, ..]) => *hour,
        _ => return None,
    };
    let part = |index| parts.get(index).copied().unwrap_or(0);
    Time::new(hour, part(1), part(2), 0).ok()
}

impl Default for Zone {
    fn default() -> Self {
        Self { name: "UTC".to_owned(), rules: TimeZone::UTC }
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let named = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
        // POSIX reads `UTC+2` as two hours behind, so only a rule with its dates is taken as one.
        let is_rule = text.contains(',');
        match named {
            Ok(rules)
                if text.len() <= limits::ID_BYTES
                    && (is_rule || rules.iana_name().is_some() || text.starts_with(['+', '-'])) =>
            {
                Ok(Self { name: rules.iana_name().unwrap_or(text).to_owned(), rules })
            }
            _ => Err(ErrorCode::InvalidArgument.because(format!(
                "{text:?} is not a time zone; write one like Europe/Berlin, UTC or +05:30"
            ))),
        }
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` as read in Berlin at 22:00 on the Saturday before the clocks go forward.
    fn read(text: &str) -> Result<String> {
        let zone: Zone = "europe/berlin".parse()?;
        let now = zone.read_time("2027-03-27T21:00:00Z", Timestamp::default())?;
        Ok(zone.show(zone.read_time(text, now)?))
    }

    #[test]
    fn times_are_read_as_people_write_them() {
        for (text, meant) in [
            ("3am", "Sun 2027-03-28 03:00 CEST"),
            ("11:30 PM", "Sat 2027-03-27 23:30 CET"),
            ("22:00", "Sun 2027-03-28 22:00 CEST"),
            ("2:30", "Sun 2027-03-28 03:30 CEST"),
            ("midnight", "Sun 2027-03-28 00:00 CET"),
            ("tomorrow at noon", "Sun 2027-03-28 12:00 CEST"),
            ("9am monday", "Mon 2027-03-29 09:00 CEST"),
            ("sat 9am", "Sat 2027-04-03 09:00 CEST"),
            ("2027-10-31 2:30am", "Sun 2027-10-31 02:30 CEST"),
            ("2027-05-01T09:00", "Sat 2027-05-01 09:00 CEST"),
            ("2027-05-01T09:00:05-04:00", "Sat 2027-05-01 15:00:05 CEST"),
            ("in 8h", "Sun 2027-03-28 07:00 CEST"),
            ("+90m", "Sat 2027-03-27 23:30 CET"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(meant), "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in
            ["", "3", "13pm", "0am", "25:00", "1:2:3:4", "tomorrow", "-2h", "2027-02-30 9am"]
        {
            assert!(read(text).is_err(), "{text}");
        }
        for zone in ["", "Mars/Olympus", "UTC+2", "../etc/passwd"] {
            assert!(zone.parse::<Zone>().is_err(), "{zone}");
        }
        for zone in ["UTC", "+05:30", "CET-1CEST,M3.5.0,M10.5.0/3"] {
            assert_eq!(zone.parse::<Zone>().unwrap().to_string(), zone);
        }
    }
}
