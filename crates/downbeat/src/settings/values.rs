//! The kinds of value that settings have. Each is checked as it is read, so errors have a line.

use std::path::Path;
use std::time::Duration;

use downbeat_domain::{Effect, Rule, ToolKind};
use serde::{Deserialize, Deserializer, de};
use toml::Value;

use crate::text::{expand_home, parse_duration};

/// A duration, which may be zero.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct AnyDuration(pub Duration);

impl TryFrom<Value> for AnyDuration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => parse_duration(&text).map(Self),
            Value::Integer(seconds) => parse_duration(&seconds.to_string()).map(Self),
            Value::Float(seconds) => parse_duration(&seconds.to_string()).map(Self),
            _ => Err("write a duration, such as \"30s\"".into()),
        }
    }
}

/// A duration of at least a millisecond.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "AnyDuration")]
pub struct PositiveDuration(pub Duration);

impl TryFrom<AnyDuration> for PositiveDuration {
    type Error = &'static str;

    fn try_from(AnyDuration(duration): AnyDuration) -> Result<Self, Self::Error> {
        if duration.as_millis() > 0 { Ok(Self(duration)) } else { Err("it must be at least 1ms") }
    }
}

/// A program and its arguments: one line that is split as a shell would, or an array of words.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct CommandLine(pub Vec<String>);

impl TryFrom<Value> for CommandLine {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let words = match value {
            Value::String(line) => shlex::split(&line).ok_or("a quote is not closed")?,
            other => other.try_into().map_err(|_| "write a command line, or an array of words")?,
        };
        if words.first().is_none_or(String::is_empty) {
            return Err("the command is empty");
        }
        Ok(Self(words.into_iter().map(expanded).collect()))
    }
}

/// A TCP address, or a port alone.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Address(pub String);

impl TryFrom<Value> for Address {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = match value {
            Value::String(text) => text,
            Value::Integer(port) => port.to_string(),
            _ => String::new(),
        };
        downbeat_server::parse_address(&text).map(|_| Self(text)).map_err(|error| error.message)
    }
}

/// An `http` or `https` URL.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Webhook(pub String);

impl TryFrom<String> for Webhook {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match reqwest::Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(text)),
            _ => Err("write a URL that starts with https:// or http://"),
        }
    }
}

/// One `[[permissions]]`. With `try_from`, an error would get the line of the first of them.
#[derive(Debug, Deserialize)]
pub struct PermissionRule(#[serde(deserialize_with = "checked_rule")] pub Rule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleEntry {
    effect: Effect,
    kind: Option<Kind>,
    command: Option<CommandPattern>,
    path: Option<PathPattern>,
}

fn checked_rule<'de, D: Deserializer<'de>>(source: D) -> Result<Rule, D::Error> {
    let RuleEntry { effect, kind, command, path } = RuleEntry::deserialize(source)?;
    let command = command.and_then(|pattern| pattern.0.command);
    let path = path.and_then(|pattern| pattern.0.path);
    Rule::new(effect, kind.map(|kind| kind.0), command, path).map_err(de::Error::custom)
}

/// A rule's `command`. It is first checked as a rule of its own, so that an error has its line.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct CommandPattern(Rule);

impl TryFrom<String> for CommandPattern {
    type Error = downbeat_domain::Error;

    fn try_from(command: String) -> Result<Self, Self::Error> {
        Rule::new(Effect::Deny, None, Some(command), None).map(Self)
    }
}

/// A rule's `path`, which is checked in the same way.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct PathPattern(Rule);

impl TryFrom<String> for PathPattern {
    type Error = downbeat_domain::Error;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        // Expanding the home drops a last `/`, which has a meaning here.
        let is_folder = path.starts_with("~/") && path.ends_with('/');
        let path = expanded(path) + if is_folder { "/" } else { "" };
        Rule::new(Effect::Deny, None, None, Some(path)).map(Self)
    }
}

/// A kind of tool. An agent's unknown kind reads as `other`, but a misspelt deny rule must not.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Kind(ToolKind);

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| {
            let kinds = "read, edit, delete, move, search, execute, think, fetch, other";
            format!("{text:?} is not a kind of tool; choose one of: {kinds}")
        })
    }
}

fn expanded(word: String) -> String {
    if word.starts_with("~/") { expand_home(Path::new(&word)).display().to_string() } else { word }
}
