//! Walking through a session's transcript, one page in memory at a time.

use anyhow::Result;
use downbeat_api::{Client, MessagesQuery};
use downbeat_domain::{Interaction, MessageView, SessionView, TurnView};

pub enum Item<'a> {
    /// A message, with the questions that were asked about it.
    Message(&'a MessageView, Vec<Interaction>),
    /// The end of a turn, or a prompt that waits, with the questions that no message had.
    Turn(&'a TurnView, Vec<Interaction>),
}

/// Visits each message in order, and each of `session`'s turns after its messages.
pub async fn walk(
    client: &Client,
    session: &SessionView,
    mut visit: impl FnMut(Item<'_>) -> Result<()>,
) -> Result<()> {
    let mut questions = client.interactions(session.id.as_str()).await?;
    let mut take = |belongs: &dyn Fn(&Interaction) -> bool| {
        questions.extract_if(.., |question| belongs(question)).collect::<Vec<_>>()
    };
    let mut turns = session.turns.as_deref().unwrap_or_default();
    let mut query = MessagesQuery::default();
    query.limit = Some(u32::MAX);
    loop {
        let page = client.messages(session.id.as_str(), &query).await?;
        for view in &page.messages {
            let message = &view.message;
            let (ended, rest) =
                turns.split_at(turns.iter().position(|turn| turn.id == message.turn).unwrap_or(0));
            for turn in ended {
                visit(Item::Turn(turn, take(&|question| question.turn == turn.id)))?;
            }
            turns = rest;
            let about_it = match message.tool.as_ref().and_then(|tool| tool.call.as_ref()) {
                Some(call) => take(&|question| {
                    let asked = question.asked.tool.as_ref().and_then(|tool| tool.call.as_ref());
                    question.turn == message.turn && asked == Some(call)
                }),
                None => Vec::new(),
            };
            visit(Item::Message(view, about_it))?;
        }
        query.after = page.next;
        if query.after.is_none() {
            break;
        }
    }
    turns.iter().try_for_each(|turn| visit(Item::Turn(turn, take(&|asked| asked.turn == turn.id))))
}
