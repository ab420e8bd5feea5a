//! Claude Code's own events, which its adapter passes on beside ACP.
//!
//! They tell what ACP leaves out: retries and usage limits.

use downbeat_domain::Timestamp;
use serde_json::Value;

use super::Conversation;

/// The notification that carries them. [`crate::Profile::session_meta`] asks for it.
pub const EVENT_METHOD: &str = "_claude/sdkMessage";

impl Conversation {
    pub(super) fn on_claude_event(&mut self, event: &Value) {
        let name = if event["type"] == "system" { &event["subtype"] } else { &event["type"] };
        match name.as_str().unwrap_or_default() {
            "api_retry" => self.notify(retry_text(event)),
            "rate_limit_event" => self.on_usage_limit(&event["rate_limit_info"]),
            _ => {}
        }
    }

    /// Warns of a usage limit that is near or reached, once for each change.
    pub(super) fn on_usage_limit(&mut self, limit: &Value) {
        let Some(status) = limit["status"].as_str() else { return };
        let warning = limit_text(status, limit);
        let is_new = warning != self.limit_warning;
        self.limit_warning.clone_from(&warning);
        // Each turn that the limit stops needs the reason.
        let is_silent = |index: usize| self.turns[index].transcript.is_empty();
        let is_unexplained =
            status == "rejected" && self.latest(&self.session).is_some_and(is_silent);
        if let Some(text) = warning.filter(|_| is_new || is_unexplained) {
            self.notify(text);
        }
    }

    /// Adds a notice to the agent's latest turn.
    pub(super) fn notify(&mut self, text: String) {
        if let Some(index) = self.latest(&self.session) {
            self.turns[index].transcript.notice(text, &mut self.outbox);
        }
    }
}

fn limit_text(status: &str, limit: &Value) -> Option<String> {
    let state = match status {
        "allowed_warning" => "nearly reached",
        "rejected" => "reached",
        _ => return None,
    };
    let mut text = match limit["rateLimitType"].as_str() {
        Some(kind) => format!("The usage limit ({}) is {state}.", kind.replace('_', " ")),
        None => format!("The usage limit is {state}."),
    };
    if let Some(seconds) = limit["resetsAt"].as_i64() {
        let reset = Timestamp::from_millis(seconds.saturating_mul(1000));
        text += &format!(" It resets at {reset}.");
    }
    Some(text)
}

fn retry_text(event: &Value) -> String {
    let cause = match (event["error_status"].as_u64(), event["error"].as_str()) {
        (Some(status), Some(error)) => format!("The provider answered {status} ({error})"),
        (Some(status), None) => format!("The provider answered {status}"),
        (None, _) => "The provider did not answer".to_owned(),
    };
    let seconds = event["retry_delay_ms"].as_f64().unwrap_or(0.0) / 1000.0;
    format!("{cause}. Retry {} of {} in {seconds:.0} s.", event["attempt"], event["max_retries"])
}
