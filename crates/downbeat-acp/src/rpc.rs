//! JSON-RPC 2.0 messages, read as leniently as agents need.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::limits;

/// The version of ACP that is spoken.
pub const ACP_VERSION: u64 = 1;
/// ACP's error code for an agent that needs a person to log in.
pub const AUTH_REQUIRED: i64 = -32000;
/// ACP's error code for something that the agent does not have, such as a session.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INTERNAL_ERROR: i64 = -32603;

/// What stands in for a part of a message that is nested over the limit.
const TOO_DEEP: &str = "(nested too deeply)";

/// One message from the other side.
#[derive(Debug, PartialEq)]
pub enum Incoming {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, result: Result<Value, RpcError> },
}

/// The error in a response.
#[derive(Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl Incoming {
    /// The message on `line`, or `None` if it is not JSON-RPC.
    pub fn parse(line: &str) -> Option<Self> {
        let read = |line: &str| serde_json::from_str(line).ok().or_else(|| repaired(line));
        let mut message: Value = read(line).or_else(|| read(&flattened(line)?))?;
        prune(&mut message, limits::JSON_DEPTH);
        let fields = message.as_object_mut()?;
        let mut take = |name| fields.get_mut(name).map(Value::take);
        let (id, params) = (take("id"), take("params").unwrap_or_default());
        Some(match (take("method"), id) {
            (Some(Value::String(method)), Some(id)) => Self::Request { id, method, params },
            (Some(Value::String(method)), None) => Self::Notification { method, params },
            (_, id) => {
                let result = match take("error").filter(|error| !error.is_null()) {
                    Some(error) => Err(RpcError::read(&error)),
                    None => Ok(take("result")?),
                };
                Self::Response { id: id?, result }
            }
        })
    }
}

/// Puts a placeholder in place of what is nested over `depth` levels deep.
fn prune(value: &mut Value, depth: usize) {
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => *value = TOO_DEEP.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| prune(item, depth - 1)),
        Value::Object(fields) => fields.values_mut().for_each(|field| prune(field, depth - 1)),
        _ => {}
    }
}

/// Does to the text what [`prune`] does to a value, for a line that is too deep to be parsed.
///
/// Returns `None` if nothing in it is too deep.
fn flattened(line: &str) -> Option<String> {
    let mut flat = String::new();
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut is_escaped = false;
    let mut is_changed = false;
    for letter in line.chars() {
        if !in_string && matches!(letter, '[' | '{') {
            depth += 1;
            if depth == limits::JSON_DEPTH + 1 {
                flat.extend(["\"", TOO_DEEP, "\""]);
                is_changed = true;
            }
        }
        if depth <= limits::JSON_DEPTH {
            flat.push(letter);
        }
        match letter {
            ']' | '}' if !in_string => depth = depth.saturating_sub(1),
            '"' if !is_escaped => in_string = !in_string,
            _ => {}
        }
        is_escaped = in_string && !is_escaped && letter == '\\';
    }
    is_changed.then_some(flat)
}

/// The id of a request whose parameters cannot be parsed, such as for a number out of range.
pub fn unreadable_request(line: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Envelope {
        id: Value,
        #[serde(rename = "method")]
        _method: String,
    }
    serde_json::from_str::<Envelope>(line).ok().map(|envelope| envelope.id)
}

/// Reads a message behind noise that lacked a newline, or one with half a surrogate pair in it,
/// which JavaScript writes when it cuts a string.
fn repaired(line: &str) -> Option<Value> {
    let start = if line.starts_with('{') { 0 } else { line.find(r#"{"jsonrpc""#)? };
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut rest, mut whole) = (&line[start..], String::new());
    while let Some(at) = rest.find('\\') {
        whole.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, lone) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, false),
            (Some(0xD800..=0xDFFF), _) => (6, true),
            _ => (2, false),
        };
        let (escape, after) = rest.split_at_checked(length)?;
        whole.push_str(if lone { "\u{FFFD}" } else { escape });
        rest = after;
    }
    serde_json::from_str(&(whole + rest)).ok()
}

impl RpcError {
    pub fn read(error: &Value) -> Self {
        let message = error["message"].as_str().or(error.as_str());
        Self {
            code: error["code"].as_i64().unwrap_or(INTERNAL_ERROR),
            message: message.unwrap_or("the agent reported an error").to_owned(),
            data: error["data"].clone(),
        }
    }
}

impl fmt::Display for RpcError {
    /// The message, with the detail that agents hide in `data` behind "Internal error".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = [&self.data, &self.data["details"], &self.data["message"]];
        match places.into_iter().find_map(Value::as_str) {
            Some(detail) if !self.message.contains(detail) => {
                write!(f, "{}: {detail}", self.message)
            }
            _ => f.write_str(&self.message),
        }
    }
}

pub fn request(id: u64, method: &str, params: Value) -> Vec<u8> {
    line(json!({ "jsonrpc": "2.0", "id": id, "method": method }), "params", params)
}

pub fn notification(method: &str, params: Value) -> Vec<u8> {
    line(json!({ "jsonrpc": "2.0", "method": method }), "params", params)
}

pub fn response(id: &Value, result: Value) -> Vec<u8> {
    line(json!({ "jsonrpc": "2.0", "id": id }), "result", result)
}

pub fn error(id: &Value, code: i64, message: &str) -> Vec<u8> {
    line(
        json!({ "jsonrpc": "2.0", "id": id }),
        "error",
        json!({ "code": code, "message": message }),
    )
}

fn line(mut message: Value, name: &str, body: Value) -> Vec<u8> {
    message[name] = body;
    (message.to_string() + "\n").into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params(line: &str) -> Value {
        match Incoming::parse(line) {
            Some(Incoming::Notification { params, .. }) => params,
            other => panic!("not a notification: {other:?}"),
        }
    }

    #[test]
    fn json_that_is_no_message_is_noise() {
        for line in ["42", "[]", "{}", r#"{"id":1,"level":"info"}"#, r#"{"error":"x"}"#, "{\\é"] {
            assert_eq!(Incoming::parse(line), None, "{line}");
        }
    }

    #[test]
    fn a_message_survives_noise_before_it_and_half_a_surrogate_pair() {
        assert_eq!(params(r#"Loading...{"jsonrpc":"2.0","method":"m","params":1}"#), 1);
        let cut = r#"{"method":"m","params":"\ud83d\ude00 \\ud83d \ud83d"}"#;
        assert_eq!(params(cut), "😀 \\ud83d \u{FFFD}");
    }

    #[test]
    fn a_message_of_any_depth_is_read_down_to_the_limit() {
        for depth in [limits::JSON_DEPTH, 128, 100_000] {
            let deep = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
            let line = format!(r#"{{"method":"m","params":{{"a":"\\\"[","b":{deep},"c":1}}}}"#);
            let params = params(&line);
            assert_eq!((&params["a"], &params["c"]), (&json!("\\\"["), &json!(1)));
            assert!(params["b"].to_string().contains(TOO_DEEP));
        }
    }

    #[test]
    fn an_error_shows_its_detail_once() {
        let shown = |error| RpcError::read(&error).to_string();
        let hidden = json!({ "message": "Internal error", "data": { "details": "no quota" } });
        assert_eq!(shown(hidden), "Internal error: no quota");
        assert_eq!(
            shown(json!({ "message": "no quota left", "data": "no quota" })),
            "no quota left"
        );
    }
}
