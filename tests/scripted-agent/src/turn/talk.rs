//! The directives that put a form to the user, and that wait to be steered.

use serde_json::{Value, json};

use super::{Step, Turn};
use crate::peer::Error;
use crate::{lock, string};

/// The title under which the answer to a form is logged.
const FORM: &str = "form";

impl Turn {
    /// Sends the form whose schema is `schema`, and says the reply.
    pub(super) fn ask_form(&self, schema: &str) -> Step {
        let schema: Value = serde_json::from_str(schema)?;
        let params = json!({
            "sessionId": self.session,
            "mode": "form",
            "message": "Fill this in.",
            "requestedSchema": schema,
        });
        let (_, reply) = self.agent.questions.send(FORM, "elicitation/create", params);
        // One character at a time, as a model's tokens may split any word.
        let reply = self.receive(&reply)?.unwrap_or_default();
        reply.chars().for_each(|letter| self.say(&letter.to_string()));
        Ok(())
    }

    /// Waits for the next message that steers this turn, and says it.
    pub(super) fn await_steering(&self) -> Step {
        let mut message = None;
        self.wait_until(|| {
            message = message.take().or_else(|| lock(&self.agent.steering).pop_front());
            message.is_some()
        })?;
        self.say(&format!("steered: {}", message.ok_or(Error::script("no message came"))?));
        Ok(())
    }
}

/// What a reply to a form says: its content as JSON, or else its action.
pub fn form_reply(result: &Value) -> String {
    result.get("content").map_or_else(|| string(&result["action"]), Value::to_string)
}
