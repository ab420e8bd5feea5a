//! Times and amounts.

use std::time::{Duration, UNIX_EPOCH};

use downbeat_domain::{Timestamp, Usage, Zone};

use super::join_with_dots;
use crate::terminal::clean;

pub fn now() -> Timestamp {
    Timestamp::default() + UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// This machine's time zone, if it can be named to another.
pub fn local_zone() -> Option<Zone> {
    let system = jiff::tz::TimeZone::system();
    if system.is_unknown() {
        return Some(Zone::default());
    }
    let named = system.iana_name().map(str::to_owned).into_iter().chain(std::env::var("TZ"));
    let now = jiff::Timestamp::now();
    let is_fixed = system.following(now).next().is_none();
    let offset =
        is_fixed.then(|| now.to_zoned_datetime(system.clone()).strftime("%:z").to_string());
    named.chain(offset).find_map(|name| name.parse().ok())
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..10 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// How long ago `time` was, in its largest unit.
pub fn age(time: Timestamp) -> String {
    match now().since(time).as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Such as `1 prompt` and `2 prompts`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The cost, or nothing if the agent reports none.
pub fn cost(usage: &Usage) -> String {
    usage.cost.map(|cost| money(cost, usage.currency.as_deref())).unwrap_or_default()
}

/// An amount in `currency`, by default in dollars.
pub fn money(cost: f64, currency: Option<&str>) -> String {
    let places = if cost > 0.0 && cost < 0.01 { 4 } else { 2 };
    match currency {
        None | Some("USD") => format!("${cost:.places$}"),
        Some(currency) => format!("{cost:.places$} {}", clean::line(currency)),
    }
}

/// Tokens, context use and cost, as far as the agent reports them.
pub fn usage(usage: &Usage) -> String {
    let sent = usage.input_tokens.map(|count| format!("{} in", tokens(count)));
    let produced = usage.output_tokens.map(|count| format!("{} out", tokens(count)));
    join_with_dots([sent, produced, Some(context(usage)), Some(cost(usage))].into_iter().flatten())
}

/// How full the context is, or nothing if the agent does not say.
pub fn context(usage: &Usage) -> String {
    let used = usage.context_used.zip(usage.context_size);
    let percent = used.and_then(|(used, size)| used.saturating_mul(100).checked_div(size));
    percent.map(|percent| format!("{percent}% of context")).unwrap_or_default()
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{}.{}k", count / 1000, count / 100 % 10),
        _ => format!("{}.{}M", count / 1_000_000, count / 100_000 % 10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_never_rounds_up_into_the_next_unit() {
        let shown = [90, 9999, 59_999, 61_000, 3_725_000].map(Duration::from_millis).map(duration);
        assert_eq!(shown, ["0.0s", "9.9s", "59s", "1m01s", "1h02m"]);
    }

    #[test]
    fn usage_shows_only_what_was_reported() {
        let mut used = Usage::default();
        assert_eq!(usage(&used), "");
        used.input_tokens = Some(12_345);
        used.cost = Some(0.0012);
        used.context_used = Some(5);
        used.context_size = Some(0);
        assert_eq!(usage(&used), "12.3k in · $0.0012");
    }
}
