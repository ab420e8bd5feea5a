//! Reads the time at which a usage limit resets from an agent's own words.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

/// What agents say just before the time.
const CUES: [&str; 4] = ["try again", "retry", "resets", "reset"];
/// The most words that a time takes, as in `at Dec 31st, 2026 6:43 AM (UTC)`.
const WORDS: usize = 8;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// A time with no date that passed less than this ago has passed, and does not mean tomorrow's.
const JUST_PASSED: SignedDuration = SignedDuration::from_mins(10);

/// The reset time that `text` names. `now` is in the time zone of the agent that wrote it.
pub fn in_text(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = text.to_lowercase();
    // Earlier versions of Claude Code end the message with `|` and Unix seconds.
    if let Some((_, seconds)) = text.split_once("limit reached|") {
        return Timestamp::from_second(words(seconds).first()?.parse().ok()?).ok();
    }
    let mut cues = CUES.iter().flat_map(|cue| text.match_indices(cue));
    cues.find_map(|(start, cue)| match words(&text[start + cue.len()..]).as_slice() {
        ["in" | "after", length @ ..] => after(length, now),
        ["at" | "on", time @ ..] | time => at(time, now),
    })
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split_whitespace().map(|word| word.trim_matches(['.', ',', ';', '"']));
    words.filter(|word| *word != "and").take(WORDS).collect()
}

/// Reads `2 hours 5 minutes` or `34.5s`, whatever follows it.
fn after(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let parsed = |count| words[..count].join(" ").parse::<Span>().ok();
    let span = (1..=words.len()).rev().find_map(parsed)?;
    Some(now.checked_add(span).ok()?.timestamp())
}

/// Reads `6:43 am`, `3pm (europe/berlin)`, `dec 31st 2026 6:43 am` or an RFC 3339 time.
fn at(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    if let Ok(exact) = words.first()?.parse() {
        return Some(exact);
    }
    let (day, words) = day_of_year(words);
    let (year, words) = match words {
        [year, rest @ ..] if day.is_some() && year.parse::<i16>().is_ok_and(|it| it > 1970) => {
            (year.parse().ok(), rest)
        }
        _ => (None, words),
    };
    let (time, words) = time_of_day(words.strip_prefix(&["at"]).unwrap_or(words))?;
    let zone = match words.first().map(|word| word.trim_matches(['(', ')'])) {
        Some("utc" | "gmt") => TimeZone::UTC,
        Some(name) if name.contains('/') => TimeZone::get(name).ok()?,
        _ => now.time_zone().clone(),
    };

    let today = now.with_time_zone(zone.clone()).date();
    let dates = match day {
        None => [Ok(today), today.tomorrow()],
        Some((month, day)) => [today.year(), today.year().saturating_add(1)]
            .map(|guess| Date::new(year.unwrap_or(guess), month, day)),
    };
    // Agents leave the seconds out, so only the end of that minute is sure to be late enough.
    // So is only the later of the two, on a night when the clocks go back.
    let end_of_minute = |date: Date| {
        let start = zone.to_ambiguous_timestamp(date.to_datetime(time)).later().ok()?;
        start.checked_add(SignedDuration::from_mins(1)).ok()
    };
    let mut times = dates.into_iter().flatten().filter_map(end_of_minute);
    times.find(|time| now.timestamp().duration_since(*time) < JUST_PASSED)
}

/// The month and the day that `words` start with, if they do, and the words after those.
fn day_of_year<'a>(words: &'a [&'a str]) -> (Option<(i8, i8)>, &'a [&'a str]) {
    let [month, day, rest @ ..] = words else { return (None, words) };
    let month = (1..).zip(MONTHS).find(|(_, name)| month.starts_with(name));
    match (month, day.trim_end_matches(char::is_alphabetic).parse()) {
        (Some((month, _)), Ok(day)) => (Some((month, day)), rest),
        _ => (None, words),
    }
}

/// The time of day that `words` start with, and the words after it. A bare number is none.
fn time_of_day<'a>(words: &'a [&'a str]) -> Option<(Time, &'a [&'a str])> {
    let (digits, half, rest) = match words {
        [digits, half @ ("am" | "pm"), rest @ ..] => (*digits, *half, rest),
        [word, rest @ ..] => {
            let digits = word.trim_end_matches(char::is_alphabetic);
            (digits, &word[digits.len()..], rest)
        }
        [] => return None,
    };
    let mut numbers = digits.split(':').map(str::parse::<i8>);
    let hour = numbers.next()?.ok()?;
    let minute = numbers.next().transpose().ok()?;
    let hour = match (half, hour) {
        ("am", 1..=12) => hour % 12,
        ("pm", 1..=12) => hour % 12 + 12,
        ("", _) if minute.is_some() => hour,
        _ => return None,
    };
    Some((Time::new(hour, minute.unwrap_or(0), 0, 0).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `text` at 23:30 on the 30th of December, on a machine that is two hours ahead of UTC.
    fn read(text: &str) -> Option<String> {
        let now: Timestamp = "2026-12-30T21:30:00Z".parse().unwrap();
        let now = now.to_zoned_datetime(TimeZone::fixed(jiff::tz::offset(2)));
        in_text(text, &now).map(|time| time.to_string())
    }

    #[test]
    fn each_way_to_name_a_reset_is_read() {
        for (text, reset) in [
            ("or try again at 11:45 PM.", "2026-12-30T21:46:00Z"),
            ("or try again at 11:29 PM.", "2026-12-30T21:30:00Z"),
            ("or try again at 12:05 AM.", "2026-12-30T22:06:00Z"),
            ("Try again at Jan 2nd, 2027 6:43 AM.", "2027-01-02T04:44:00Z"),
            ("You've hit your limit · resets 3pm (UTC)", "2026-12-31T15:01:00Z"),
            ("resets 3:30pm (America/New_York)", "2026-12-31T20:31:00Z"),
            ("resets Jan 3 at 9am (Europe/Berlin)", "2027-01-03T08:01:00Z"),
            ("Your limit will reset at 14:00.", "2026-12-31T12:01:00Z"),
            ("It resets at 2027-01-01T00:00:00Z.", "2027-01-01T00:00:00Z"),
            ("Try again in 1 day, 2 hours and 5 minutes. Thanks", "2026-12-31T23:35:00Z"),
            ("Please retry in 34.5s.", "2026-12-30T21:30:34.5Z"),
            ("Your quota will reset after 1h2m3s.", "2026-12-30T22:32:03Z"),
            ("Claude AI usage limit reached|1798761600", "2027-01-01T00:00:00Z"),
        ] {
            assert_eq!(read(text).as_deref(), Some(reset), "{text}");
        }
    }

    #[test]
    fn no_time_is_made_up() {
        for text in [
            "Try again later.",
            "Retry 3 of 10",
            "retry",
            "try again in a while",
            "resets 25:61",
            "resets 13pm",
            "resets Feb 31st 9am",
            "resets 3pm (Mars/Olympus)",
            "try again in 99999999999 years",
            "İİİ reset é",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
