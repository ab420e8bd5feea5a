//! Reads and writes the bodies of ACP messages.
//!
//! Agents in use speak older and newer ACP than any one release of its schema, and some of what
//! matters is in `_meta`. So fields are read one by one, and a malformed one is skipped.

use std::fmt::Write;

use downbeat_domain::{
    Diff, InteractionOption, MessageStatus, OptionKind, PlanEntry, PlanEntryStatus, ToolCall, Usage,
};
use serde::Deserialize;
use serde_json::Value;

use crate::Profile;

pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The text of a content block, if it has any.
pub fn text(block: &Value) -> Option<&str> {
    block["text"].as_str().or(block["resource"]["text"].as_str())
}

/// The text of one content block, or of a list of them.
pub fn texts(content: &Value) -> String {
    items(content).chain([content]).filter_map(text).collect::<Vec<_>>().join("\n")
}

/// A `tool_call` or a `tool_call_update`, or the call in a request for permission.
pub struct ToolUpdate {
    pub id: String,
    pub call: ToolCall,
    pub progress: Option<Progress>,
    /// All of its output so far.
    pub output: Option<String>,
    /// Output that follows what came before.
    pub more_output: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    Pending,
    Running,
    Ended(MessageStatus),
}

impl ToolUpdate {
    /// A call with no id gets the empty one, so that it is recorded all the same.
    pub fn read(update: &Value) -> Self {
        let id = match &update["toolCallId"] {
            Value::Number(number) => number.to_string(),
            id => string(id).unwrap_or_default(),
        };
        let mut call = ToolCall::default();
        call.call = Some(id.clone());
        call.name = string(&update["name"]);
        call.title = string(&update["title"]);
        call.kind = Deserialize::deserialize(&update["kind"]).ok();
        call.input = Some(&update["rawInput"]).filter(|input| has_content(input)).cloned();
        call.diffs = items(&update["content"]).filter_map(diff).collect();
        let locations = items(&update["locations"]).filter_map(|place| string(&place["path"]));
        call.paths = locations.chain(call.diffs.iter().map(|diff| diff.path.clone())).collect();
        call.paths.sort();
        call.paths.dedup();
        call.exit_code =
            Deserialize::deserialize(&update["_meta"]["terminal_exit"]["exit_code"]).ok();
        let progress = match update["status"].as_str() {
            Some("pending") => Some(Progress::Pending),
            Some("in_progress") => Some(Progress::Running),
            Some("completed") => Some(Progress::Ended(MessageStatus::Completed)),
            Some("failed" | "cancelled") => Some(Progress::Ended(MessageStatus::Failed)),
            _ => None,
        };
        let deltas = ["terminal_output_delta", "terminal_output"];
        let more_output = deltas.iter().find_map(|name| string(&update["_meta"][name]["data"]));
        Self { id, call, progress, output: output(update), more_output }
    }
}

/// An empty input must not replace one that came earlier.
fn has_content(input: &Value) -> bool {
    !input.is_null() && input.as_object().is_none_or(|fields| !fields.is_empty())
}

fn diff(content: &Value) -> Option<Diff> {
    let (path, new_text) = (string(&content["path"])?, string(&content["newText"])?);
    Some(Diff::new(path, string(&content["oldText"]), new_text))
}

/// Content is made for display, so where it is a Markdown fence the raw output is better.
fn output(update: &Value) -> Option<String> {
    let texts: Vec<_> = items(&update["content"]).filter_map(|c| text(&c["content"])).collect();
    let shown = (!texts.is_empty()).then(|| texts.join("\n"));
    match shown {
        Some(shown) if !shown.starts_with("```") => Some(shown),
        _ => string(&update["rawOutput"]).or(shown),
    }
}

/// The shell command in a tool's input.
pub fn command(input: &Value) -> Option<String> {
    match &input["command"] {
        Value::Array(words) => {
            shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
        }
        command => string(command),
    }
}

pub fn plan(update: &Value) -> Vec<PlanEntry> {
    let entry = |entry: &Value| {
        let status = Deserialize::deserialize(&entry["status"]).unwrap_or(PlanEntryStatus::Pending);
        Some(PlanEntry::new(string(&entry["content"])?, status))
    };
    items(&update["entries"]).filter_map(entry).collect()
}

pub fn options(request: &Value) -> Vec<InteractionOption> {
    let option = |option: &Value| {
        let id = option["optionId"].as_str()?;
        let kind = Deserialize::deserialize(&option["kind"]).unwrap_or(OptionKind::Other);
        Some(InteractionOption::new(id, option["name"].as_str().unwrap_or(id), kind))
    };
    items(&request["options"]).filter_map(option).collect()
}

/// The token counts that come with the end of a turn. Most agents count cached input apart.
pub fn tokens(end: &Value, profile: Option<Profile>) -> Option<Usage> {
    let count = |name: &str| end["usage"][name].as_u64();
    let input: &[&str] = match profile.is_some_and(Profile::input_includes_cached_tokens) {
        true => &["inputTokens"],
        false => &["inputTokens", "cachedReadTokens", "cachedWriteTokens"],
    };
    let mut usage = Usage::default();
    usage.input_tokens = input.iter().copied().filter_map(count).reduce(u64::saturating_add);
    usage.output_tokens = count("outputTokens");
    (usage != Usage::default()).then_some(usage)
}

/// A `usage_update`. Its cost is the whole session's.
pub fn usage(update: &Value) -> Usage {
    let mut usage = Usage::default();
    usage.context_used = update["used"].as_u64();
    usage.context_size = update["size"].as_u64();
    usage.cost = update["cost"]["amount"].as_f64();
    usage.currency = string(&update["cost"]["currency"]);
    usage
}

/// The URI of an attachment. An editor's may be one already, such as `https://…` or `untitled:1`.
pub fn file_uri(path: &str) -> String {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter))
    };
    if path.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme)) {
        return path.to_owned();
    }
    path.trim_start_matches('/').bytes().fold("file:///".to_owned(), |mut uri, byte| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            // Writing to a string cannot fail.
            let _ = write!(uri, "%{byte:02X}");
        }
        uri
    })
}
