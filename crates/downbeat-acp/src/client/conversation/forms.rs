//! Takes an agent's forms, which ACP calls elicitations, as questions.

use downbeat_domain::{Action, ToolCall};
use serde_json::{Value, json};

use super::Conversation;
use crate::client::{questions, wire};

impl Conversation {
    pub(super) fn on_form(&mut self, rpc: Value, params: &Value) {
        let message = params["message"].as_str().unwrap_or("The agent has a question.");
        let is_form = params["mode"].as_str().is_none_or(|mode| mode == "form");
        let session = params["sessionId"].as_str().filter(|_| is_form);
        let Some(index) = session
            .filter(|_| !self.questions.is_full())
            .and_then(|session| self.turn_for_question(session))
        else {
            self.diagnose("a question that could not be put to anybody was declined", message);
            return self.peer.send(questions::form_reply(&rpc, Some(Action::Deny), None));
        };
        // The call's input would only repeat the form.
        let tool = wire::string(&params["toolCallId"]).map(|id| {
            let mut tool = ToolCall::default();
            tool.call = Some(id);
            tool
        });
        let turn = self.turns[index].id().clone();
        let schema = schema(&params["requestedSchema"]);
        self.outbox.push(self.questions.ask_form(turn, rpc, message, schema, tool));
    }
}

/// The schema of a form, with its secret fields marked in the way of JSON Schema itself.
fn schema(requested: &Value) -> Value {
    let mut schema = requested.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    let properties = schema.entry("properties").or_insert_with(|| json!({}));
    for property in properties.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        if property["_meta"]["codex"]["isSecret"] == true {
            property["writeOnly"] = true.into();
        }
    }
    schema.into()
}
