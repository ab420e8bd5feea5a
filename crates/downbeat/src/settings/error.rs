//! Saying what is wrong with the settings, and where.

use std::fmt::Display;
use std::path::Path;

use downbeat_domain::ErrorCode;

use crate::text::line_after;

/// Settings that cannot be used. The message names the file, the line and the key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl SettingsError {
    pub(super) fn whole_file(file: &Path, why: &dyn Display) -> Self {
        Self(format!("cannot read the settings in {}: {why}", file.display()))
    }

    pub(super) fn at(file: &Path, text: &str, offset: usize, key: &str, why: &str) -> Self {
        let line = line_after(text.as_bytes().get(..offset).unwrap_or_default());
        let key = if key.is_empty() { String::new() } else { format!("`{key}`: ") };
        Self(format!("{}, line {line}: {key}{why}", file.display()))
    }

    pub(super) fn from_toml(
        file: &Path,
        text: &str,
        key: Option<String>,
        error: &toml::de::Error,
    ) -> Self {
        let offset = error.span().map_or(0, |span| span.start);
        let key = key.as_deref().or_else(|| key_on_line(text, offset)).unwrap_or_default();
        // Reading a value with its position adds a step to the path.
        let key = key.replace(".$__serde_spanned_private_value", "");
        let value = error.span().and_then(|span| text.get(span)).unwrap_or_default();
        let why = misspelling(error.message())
            .or_else(|| not_a_table(error.message(), &key, value))
            .unwrap_or_else(|| error.message().into());
        Self::at(file, text, offset, &key, &why)
    }
}

impl From<SettingsError> for downbeat_domain::Error {
    fn from(error: SettingsError) -> Self {
        ErrorCode::InvalidArgument.because(error.0)
    }
}

/// The key before the `=` on the line of `offset`, for errors that come before any key is read.
fn key_on_line(text: &str, offset: usize) -> Option<&str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |newline| newline + 1);
    Some(text.get(start..)?.lines().next()?.split_once('=')?.0.trim())
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`".
fn misspelling(message: &str) -> Option<String> {
    let mut names = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let written = names.next()?.to_lowercase();
    let known: Vec<_> = names.collect();
    let likeness = |name: &&str| (strsim::jaro_winkler(&written, name) * 100.0) as u8;
    Some(match known.iter().copied().max_by_key(likeness).filter(|name| likeness(name) >= 80) {
        Some(nearest) => format!("there is no such setting; did you mean `{nearest}`?"),
        None => format!("there is no such setting; here you can set {}", known.join(", ")),
    })
}

/// Rewords serde's "invalid type: string "a", expected struct B", where `key` was set to `value`.
fn not_a_table(message: &str, key: &str, value: &str) -> Option<String> {
    let (found, expected) = message.strip_prefix("invalid type: ")?.rsplit_once(", expected ")?;
    let wants_table = expected.starts_with("struct ") || expected == "a map";
    let below = match key {
        _ if !wants_table || key.contains('[') => return None,
        "sandbox" if found.starts_with("string ") => format!("`default = {value}`"),
        _ => "its settings".to_owned(),
    };
    Some(format!("this is a table; write `[{key}]` at the end of the file, and {below} below it"))
}
