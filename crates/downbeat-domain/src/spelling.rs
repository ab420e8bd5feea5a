//! Durations and amounts as people write them. Each error says how to write one.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub(crate) const LONGEST_DURATION: Duration = Duration::from_secs(10 * 366 * 24 * 3600);
/// Every whole number up to this is exact as an `f64`.
pub(crate) const LARGEST_COUNT: f64 = 1e15;

/// Reads `500ms`, `30s`, `5m`, `1h30m`, or a bare number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (text.trim().parse::<jiff::Span>())
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|duration| duration.try_into().ok()),
    };
    duration.filter(|&duration| duration <= LONGEST_DURATION).ok_or_else(|| {
        format!("{text:?} is not a duration; write one like 500ms, 30s, 5m, 2h or 7d")
    })
}

/// Reads a number of dollars above zero: `5`, `$5`, `0.50`, `1,000` or `5 USD`.
pub fn parse_cost(text: &str) -> Result<f64, String> {
    let lower = text.trim().to_lowercase();
    let units = ["$", "usd"].into_iter();
    let mut bare = units.filter_map(|unit| lower.strip_prefix(unit).or(lower.strip_suffix(unit)));
    decimal(bare.next().unwrap_or(&lower)).filter(|&cost| cost > 0.0).ok_or_else(|| {
        format!("{text:?} is not a cost above zero; write one like 5, 0.50 or '$20'")
    })
}

/// Reads a whole number above zero: `20`, `500k`, `2M`, `1.5m` or `1,000,000`.
pub fn parse_count(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_lowercase();
    let (digits, factor) = [("k", 1e3), ("m", 1e6), ("b", 1e9)]
        .into_iter()
        .find_map(|(suffix, factor)| Some((lower.strip_suffix(suffix)?, factor)))
        .unwrap_or((&lower, 1.0));
    let is_whole = |count: &f64| (count - count.round()).abs() < 1e-3;
    let count = decimal(digits).map(|number| number * factor).filter(is_whole).map(f64::round);
    count
        .filter(|count| (1.0..=LARGEST_COUNT).contains(count))
        .map(|count| count as u64)
        .ok_or_else(|| {
            format!("{text:?} is not a whole number above zero; write one like 20, 500k or 2M")
        })
}

/// A duration in whole milliseconds, as records and JSON hold one.
pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Plain digits with a decimal point. A comma must separate thousands, so `1,5` is never 15.
fn decimal(text: &str) -> Option<f64> {
    let text = text.trim().replace('_', "");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let is_grouped = !whole.contains(',')
        || (!whole.starts_with(['0', ',']) && whole.split(',').skip(1).all(|it| it.len() == 3));
    let whole = whole.replace(',', "");
    let is_plain = whole.chars().chain(fraction.chars()).all(|digit| digit.is_ascii_digit());
    let number: f64 = format!("{whole}.{fraction}").parse().ok()?;
    (is_grouped && is_plain && number.is_finite()).then_some(number)
}

/// A number, or a string that spells one as the command line does, such as `$5`, `2M` or `8h`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged, expecting = "expected a number, or a string that spells one")]
#[doc(hidden)]
pub enum Amount {
    Number(f64),
    Spelled(String),
}

/// Reads an optional cost in JSON.
pub(crate) fn read_cost<'de, D: Deserializer<'de>>(json: D) -> Result<Option<f64>, D::Error> {
    let cost = Option::deserialize(json)?.map(|amount| match amount {
        Amount::Number(number) => Ok(number),
        Amount::Spelled(text) => parse_cost(&text),
    });
    cost.transpose().map_err(D::Error::custom)
}

/// Reads an optional count in JSON.
pub(crate) fn read_count<'de, D: Deserializer<'de>, N: TryFrom<u64>>(
    json: D,
) -> Result<Option<N>, D::Error> {
    let count = Option::deserialize(json)?.map(|amount| {
        let count = match amount {
            Amount::Number(number) => parse_count(&number.to_string())?,
            Amount::Spelled(text) => parse_count(&text)?,
        };
        N::try_from(count).map_err(|_| format!("{count} is too large"))
    });
    count.transpose().map_err(D::Error::custom)
}

/// Reads an optional duration in JSON, where a number is in milliseconds.
#[doc(hidden)]
pub fn read_millis<'de, D: Deserializer<'de>>(json: D) -> Result<Option<u64>, D::Error> {
    let duration = Option::deserialize(json)?.map(|amount| match amount {
        Amount::Number(number) => parse_duration(&format!("{number}ms")),
        Amount::Spelled(text) => parse_duration(&text),
    });
    Ok(duration.transpose().map_err(D::Error::custom)?.map(millis))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_and_counts_are_read_as_people_write_them() {
        let costs = ["5", "$5", " 5$ ", "5 USD", "$.5", "$1,000.25"].map(|it| parse_cost(it).ok());
        assert_eq!(costs, [5.0, 5.0, 5.0, 5.0, 0.5, 1000.25].map(Some));
        let counts = ["20", "500k", "2M", "1.1m", "1,000", "1_000"].map(|it| parse_count(it).ok());
        assert_eq!(counts, [20, 500_000, 2_000_000, 1_100_000, 1000, 1000].map(Some));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["", "$", ".", "0", "-1", "1,5", "0,500", "nan", "inf", "1e3", "€5", "1.2.3"]
        {
            assert!(parse_cost(text).is_err() && parse_count(text).is_err(), "{text}");
        }
        assert!(["1.5", "0.0001k", "9999999b"].iter().all(|text| parse_count(text).is_err()));
    }
}
