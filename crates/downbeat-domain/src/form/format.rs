//! The `format` and the `pattern` of a text field.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use serde_json::Value;

/// What `schema` wants of `text`, unless it is that.
pub(super) fn unmet(schema: &Value, text: &str) -> Option<String> {
    let is_one_word = !text.contains(char::is_whitespace);
    let has_two_parts = |mark: char| {
        is_one_word && text.split_once(mark).is_some_and(|(a, b)| !a.is_empty() && !b.is_empty())
    };
    let wanted = match schema["format"].as_str() {
        Some("email") if !has_two_parts('@') => "an email address",
        Some("uri") if !has_two_parts(':') => "an address such as https://example.com",
        Some("date") if !is_date(text) => "a date such as 2030-12-31",
        Some("date-time") if text.parse::<jiff::Timestamp>().is_err() => {
            "a time such as 2030-12-31T09:00:00Z"
        }
        _ => {
            let pattern = schema["pattern"].as_str()?;
            return (!matches(pattern, text)?).then(|| format!("text that matches {pattern}"));
        }
    };
    Some(wanted.to_owned())
}

fn is_date(text: &str) -> bool {
    text.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == text)
}

/// `None` if that cannot be told here, as for a look-ahead. The agent then judges it.
fn matches(pattern: &str, text: &str) -> Option<bool> {
    // In JSON Schema `\d` and `\w` are ASCII. With Unicode off, `.` would match a single byte.
    let config = syntax::Config::new().unicode(!text.is_ascii()).utf8(false);
    Some(Regex::builder().syntax(config).build(pattern).ok()?.is_match(text))
}
