//! An open form, as an editor is asked it.
//!
//! An editor that shows forms gets the agent's own. Any other gets a request for permission, in
//! which it can decline, and can pick the answer if that is a single choice.

use downbeat_api::{AnswerRequest, Client};
use downbeat_domain::form::{Field, FieldKind, Form, Values};
use downbeat_domain::{ErrorCode, Interaction};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::acp::{self, PermissionOption, PermissionOptionKind, RequestId};
use crate::permission;
use crate::rpc::{self, Connection, Result};

const DECLINE: &str = "deny";

/// The editor's answer to a form, or `None` if it gives none.
pub type Reply = BoxFuture<'static, Option<AnswerRequest>>;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum FormResponse {
    Accept {
        content: Option<Values>,
    },
    Decline,
    /// An editor that closes replies with this too, so it is no answer.
    Cancel,
}

/// Whether the parameters of `initialize` say that the editor shows forms.
pub fn are_shown(params: &Value) -> bool {
    params["clientCapabilities"]["elicitation"]["form"].is_object()
}

/// Asks an editor that shows forms.
pub async fn ask(
    connection: &Connection,
    session: &acp::SessionId,
    question: &Interaction,
    title: &str,
) -> (RequestId, Reply) {
    let params = json!({
        "sessionId": session,
        "mode": "form",
        "message": title,
        "requestedSchema": question.asked.schema,
    });
    let (request, response) = connection.request("elicitation/create", params).await;
    let reply = response.map(|response| match response? {
        FormResponse::Accept { content } => {
            Some(AnswerRequest::filling(content.unwrap_or_default()))
        }
        FormResponse::Decline => Some(AnswerRequest::choosing(DECLINE)),
        FormResponse::Cancel => None,
    });
    (request, reply.boxed())
}

/// Asks an editor that shows no forms.
pub async fn ask_for_a_choice(
    connection: &Connection,
    session: &acp::SessionId,
    question: &Interaction,
    title: &str,
) -> (RequestId, Reply) {
    let field = question.asked.form().and_then(only_choice);
    let choices = field.iter().flat_map(|field| &field.choices).enumerate();
    let offered = choices.map(|(at, choice)| {
        PermissionOption::new(at.to_string(), &choice.title, PermissionOptionKind::AllowOnce)
    });
    let decline = PermissionOption::new(DECLINE, "Decline", PermissionOptionKind::RejectOnce);
    let label = field.as_ref().and_then(|field| field.title.as_ref());
    let title = label.map_or_else(|| title.to_owned(), |label| format!("{title} ({label})"));
    let fields = acp::ToolCallUpdateFields::new().title(title);
    let call = acp::ToolCallUpdate::new(question.id.to_string(), fields);
    let options = offered.chain([decline]).collect();
    let params = acp::RequestPermissionRequest::new(session.clone(), call, options);

    let (request, response) = connection.request("session/request_permission", params).await;
    let reply = response.map(|response| {
        let picked = permission::choice(response?)?;
        if picked == DECLINE {
            return Some(AnswerRequest::choosing(DECLINE));
        }
        let field = field?;
        let value = field.choices.get(picked.parse::<usize>().ok()?)?.value.clone();
        Some(AnswerRequest::filling(Values::from_iter([(field.name, value)])))
    });
    (request, reply.boxed())
}

/// Sends the editor's `reply` to the daemon. Returns why it does not fit, if it does not.
pub async fn pass_on(
    client: Client,
    question: &Interaction,
    reply: Reply,
) -> Result<Option<String>> {
    let Some(answer) = reply.await else { return Ok(None) };
    match client.answer(&question.id, &answer).await {
        Ok(_) => Ok(None),
        Err(error) if error.is(ErrorCode::InvalidArgument) => Ok(Some(error.to_string())),
        Err(error) => Err(rpc::from_daemon(error)),
    }
}

/// How to answer `question` without the editor.
pub fn elsewhere(question: &Interaction) -> String {
    format!(
        "The agent waits for the form {}. `downbeat pending` shows how to fill it in, and so does \
         `downbeat ui`.",
        question.id
    )
}

/// The one field with choices, if picking one of them is a whole answer.
fn only_choice(form: Form) -> Option<Field> {
    let mut needed = form.fields.into_iter().filter(|it| it.is_required || !it.choices.is_empty());
    let field = needed.next().filter(|_| needed.next().is_none())?;
    (field.kind != FieldKind::List && !field.choices.is_empty()).then_some(field)
}
