//! Saying where a session that is not found may be: in the trash, or under a name nearly the same.

use downbeat_domain::{ErrorCode, SessionName};

use super::Context;
use super::new_session::{COMPARED, nearest};
use crate::exit::Refusal;

/// `error`, with advice if it is about a session that was not found.
pub async fn with_advice(context: &Context, error: anyhow::Error) -> anyhow::Error {
    let Refusal { code, message } = Refusal::of(&error);
    let Some(name) = name_in(&message).filter(|_| code.parse() == Ok(ErrorCode::NotFound)) else {
        return error;
    };
    match advice(context, &name).await {
        Ok(Some(advice)) => Refusal::new(code, format!("{message}; {advice}")).into(),
        // The error stands without it.
        Ok(None) | Err(_) => error,
    }
}

/// The name in the message of [`Reader::resolve`](downbeat_domain::Reader::resolve).
fn name_in(message: &str) -> Option<SessionName> {
    let quoted = message.strip_prefix("there is no session ")?.rsplit_once(" in the workspace ")?.0;
    serde_json::from_str(quoted).ok()
}

async fn advice(context: &Context, name: &SessionName) -> anyhow::Result<Option<String>> {
    let client = context.client().await?;
    if client.deleted_sessions().await?.iter().any(|deleted| deleted.name == *name) {
        let restore = context.command("restore", name);
        return Ok(Some(format!("it is in the trash, and `{restore}` brings it back")));
    }
    let (sessions, _) = client.recent_sessions(COMPARED).await?;
    Ok(nearest(name, &sessions).map(|meant| format!("did you mean {}?", meant.name)))
}
