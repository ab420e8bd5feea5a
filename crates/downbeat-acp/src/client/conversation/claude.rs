//! Claude Code's own events, which its adapter passes on beside ACP.
//!
//! They tell what ACP leaves out: retries, usage limits, work between prompts, and a change of
//! conversation.

use downbeat_domain::{FailureCode, Outcome, Report, TurnResult, Usage};
use serde_json::Value;

use super::Conversation;
use super::usage_limit::reset_field;
use crate::client::wire;

/// The notification that carries them. [`crate::Profile::session_meta`] asks for it.
pub const EVENT_METHOD: &str = "_claude/sdkMessage";

#[derive(Default)]
pub struct ClaudeState {
    /// The latest warning about a usage limit, so that it is given once.
    limit_warning: Option<String>,
    /// What the last background task that ended had to say.
    wake_reason: String,
    /// Whether a new conversation that it began now would be a blank one.
    pub may_clear: bool,
}

impl Conversation {
    pub(super) fn on_claude_event(&mut self, event: &Value) {
        let name = if event["type"] == "system" { &event["subtype"] } else { &event["type"] };
        match name.as_str().unwrap_or_default() {
            "api_retry" => self.notify(retry_text(event)),
            "rate_limit_event" => self.on_usage_limit(&event["rate_limit_info"]),
            // Its `new_conversation_id` is not the id to resume. The next `init` has that.
            "conversation_reset" => self.claude.may_clear = true,
            "init" => self.on_cycle_started(event),
            "result" => self.on_work_result(result_of(event), &tokens_of(event)),
            "session_state_changed" => {
                self.says_it_works = event["state"] != "idle";
                if !self.says_it_works {
                    self.claude.wake_reason.clear();
                    self.on_work_ended(Outcome::Interrupted.into());
                }
            }
            "task_notification" => {
                self.claude.wake_reason = wire::string(&event["summary"]).unwrap_or_default();
            }
            "background_tasks_changed" => {
                let is_work = |task: &Value| task["ambient"] != true;
                self.on_background_work(wire::items(&event["tasks"]).any(is_work));
            }
            _ => {}
        }
    }

    /// Each stretch of its work opens with an `init`, whether or not a prompt asked for it.
    fn on_cycle_started(&mut self, init: &Value) {
        if self.says_it_works {
            let reason = std::mem::take(&mut self.claude.wake_reason);
            self.on_work_started(reason);
        }
        let is_cleared = std::mem::take(&mut self.claude.may_clear);
        let context =
            init["session_id"].as_str().filter(|&id| !id.is_empty() && id != self.context());
        if let Some((context, index)) = context.zip(self.latest(&self.session)) {
            self.moved_to = Some(context.to_owned());
            let turn = self.turns[index].id().clone();
            self.outbox.push(Report::ConversationChanged {
                turn,
                context: context.to_owned(),
                is_cleared,
            });
            if is_cleared {
                self.restart_cost(index);
            }
        }
    }

    /// A blank conversation counts its cost from zero. Turn `index` keeps what it has cost so far.
    fn restart_cost(&mut self, index: usize) {
        let turn = &mut self.turns[index];
        turn.cost_before -= self.cost;
        turn.transcript.has_cleared = true;
        self.cost = 0.0;
        self.has_unknown_cost = false;
        let mut usage = Usage::default();
        usage.context_cost = Some(0.0);
        usage.context_used = Some(0);
        self.outbox.push(Report::Usage { turn: turn.id().clone(), usage });
    }

    /// Warns of a usage limit that is near or reached, once for each change.
    pub(super) fn on_usage_limit(&mut self, limit: &Value) {
        let Some(status) = limit["status"].as_str() else { return };
        self.note_reset(limit);
        let warning = limit_text(status, limit);
        let is_new = warning != self.claude.limit_warning;
        self.claude.limit_warning.clone_from(&warning);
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

fn result_of(result: &Value) -> TurnResult {
    if result["terminal_reason"].as_str().is_some_and(|reason| reason.starts_with("aborted")) {
        return Outcome::Canceled.into();
    }
    if result["is_error"] != true {
        return Outcome::Completed.into();
    }
    let said = result["result"].as_str().or(result["errors"][0].as_str());
    FailureCode::AgentError.because(said.unwrap_or("the agent reported an error")).into()
}

fn tokens_of(result: &Value) -> Usage {
    let count = |name: &str| result["usage"][name].as_u64();
    let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let mut usage = Usage::default();
    usage.input_tokens = input.into_iter().filter_map(count).reduce(u64::saturating_add);
    usage.output_tokens = count("output_tokens");
    usage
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
    if let Some(reset) = reset_field(limit) {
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
