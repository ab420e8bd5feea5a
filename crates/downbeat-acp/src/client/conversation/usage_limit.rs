//! Tells a provider's usage limit from other errors, by its shape and whichever agent sends it.
//!
//! Only the error that ends a turn is looked at. What a model or a tool says of limits is not.

use downbeat_domain::{Failure, FailureCode, Timestamp, TurnResult};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::Conversation;
use crate::Profile;
use crate::client::reset_time;
use crate::rpc::RpcError;

const TOO_MANY_REQUESTS: i64 = 429;
/// The names that Claude Code, Codex and the providers themselves have for a limit.
const KINDS: [&str; 8] = [
    "rate_limit",
    "billing_error",
    "usageLimitExceeded",
    "rateLimitExceeded",
    "rate_limit_error",
    "usage_limit_reached",
    "insufficient_quota",
    "RESOURCE_EXHAUSTED",
];
const PHRASES: [&str; 11] = [
    "usage limit",
    "rate limit",
    "too many requests",
    "hit your limit",
    "hit your session limit",
    "hit your weekly limit",
    "out of usage",
    "out of extra usage",
    "exceeded your current quota",
    "exhausted your",
    "credit balance is too low",
];
/// A Unix time above this is in milliseconds: in seconds it would be after the year 5000.
const MOST_SECONDS: f64 = 1e11;

impl Conversation {
    /// Keeps the reset time of an update about a limit, for the error that may follow it.
    pub(super) fn note_reset(&mut self, update: &Value) {
        self.limit_resets_at = reset_field(update).filter(|_| update["status"] == "rejected");
    }

    /// The failure that `error` is, if it is a usage limit.
    pub(super) fn usage_limit_in(&self, error: &RpcError) -> Option<Failure> {
        let failure = FailureCode::AgentError.because(error.to_string());
        let is_a_limit = has_the_shape(error) || self.says_limit(&failure.message);
        is_a_limit.then(|| self.with_reset(failure, reset_field(&error.data)))
    }

    /// Marks the error of `result` as a usage limit, if its words say so. That is all there is to
    /// go by where the agent sent no JSON-RPC error, as in a turn that it began by itself.
    pub(super) fn mark_usage_limit(&self, result: &mut TurnResult) {
        let is_unmarked = |error: &mut Failure| {
            error.code == FailureCode::AgentError
                && error.usage_limit.is_none()
                && self.says_limit(&error.message)
        };
        if let Some(error) = result.error.take_if(is_unmarked) {
            result.error = Some(self.with_reset(error, None));
        }
    }

    fn says_limit(&self, message: &str) -> bool {
        let said = message.to_lowercase();
        // It has no provider, and its errors are those of the user's commands.
        self.profile != Some(Profile::Shell) && PHRASES.iter().any(|phrase| said.contains(phrase))
    }

    fn with_reset(&self, failure: Failure, in_error: Option<Timestamp>) -> Failure {
        let in_words = || {
            let now = jiff::Timestamp::now().to_zoned_datetime(self.time_zone());
            let time = reset_time::in_text(&failure.message, &now)?;
            Some(Timestamp::from_millis(time.as_millisecond()))
        };
        // An update may be from an earlier turn, and about a limit that has reset since.
        let is_ahead = |time: &Timestamp| *time > crate::now();
        let announced = self.limit_resets_at;
        let reset = in_error.or(announced.filter(is_ahead)).or_else(in_words).or(announced);
        failure.at_usage_limit(reset)
    }

    /// The time zone in which the agent writes times.
    fn time_zone(&self) -> TimeZone {
        let named = self.tz_variable.as_deref().map(|name| name.trim_start_matches(':'));
        let zone = named.and_then(|it| TimeZone::get(it).or_else(|_| TimeZone::posix(it)).ok());
        zone.unwrap_or_else(TimeZone::system)
    }
}

fn has_the_shape(error: &RpcError) -> bool {
    let data = &error.data;
    let kinds = ["errorKind", "codexErrorInfo", "type", "code", "status"].map(|name| &data[name]);
    // Codex wraps a status in an object that is named after the step that failed.
    let steps = data["codexErrorInfo"].as_object().into_iter().flat_map(|steps| steps.values());
    let statuses = [&data["status"], &data["statusCode"], &data["code"]];
    let mut statuses = steps.map(|step| &step["httpStatusCode"]).chain(statuses);
    error.code == TOO_MANY_REQUESTS
        || kinds.into_iter().filter_map(Value::as_str).any(|kind| KINDS.contains(&kind))
        || statuses.any(|status| *status == TOO_MANY_REQUESTS)
}

/// The reset time in `fields`: Unix seconds or milliseconds, or RFC 3339.
pub(super) fn reset_field(fields: &Value) -> Option<Timestamp> {
    let field = fields.get("resetsAt").or(fields.get("resets_at"))?;
    match field.as_f64() {
        Some(millis) if millis > MOST_SECONDS => Some(Timestamp::from_millis(millis as i64)),
        Some(seconds) if seconds > 0.0 => Some(Timestamp::from_millis((seconds * 1000.0) as i64)),
        Some(_) => None,
        None => serde_json::from_value(field.clone()).ok(),
    }
}
