//! `pending` and `answer`.

use std::collections::HashMap;

use anyhow::Result;
use downbeat_api::AnswerRequest;
use downbeat_domain::{InteractionId, SessionName};

use super::Context;
use crate::display::question;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct PendingArgs {
    /// Only this session and those below it
    session: Option<SessionName>,
}

pub async fn pending(context: &Context, args: PendingArgs) -> Result<Exit> {
    let client = context.client().await?;
    let open = client.pending(args.session.as_ref().map(SessionName::as_str)).await?;
    let mut names = HashMap::new();
    let mut blocks = Vec::new();
    for one in open.iter().filter(|_| !context.json) {
        if !names.contains_key(&one.session) {
            names.insert(&one.session, client.summary(one.session.as_str()).await?.name);
        }
        let asked = question::asked(names[&one.session].as_str(), &one.asked);
        blocks.push(format!("{asked}\n{}", question::how_to_answer(one)));
    }
    context.print_list(&open, "no open questions", || blocks.join("\n\n"))
}

const ANSWER_EXAMPLES: &str = "\
Examples:
  downbeat answer 5f1c09a2b7e44d30c6aa allow
  downbeat answer 5f1c09a2b7e44d30c6aa deny --message 'Use the staging database'

`downbeat pending` lists the ids. Of two different answers the first wins, and the other exits
with 6.";

#[derive(clap::Args)]
#[command(after_help = ANSWER_EXAMPLES)]
pub struct AnswerArgs {
    /// The question
    id: InteractionId,
    /// `allow`, `deny`, or the id of one of its options
    choice: String,
    /// With a denial: what to do instead, which is sent as the next prompt
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

pub async fn answer(context: &Context, args: AnswerArgs) -> Result<Exit> {
    let mut request = AnswerRequest::default();
    request.choice = args.choice;
    request.message = args.message;
    let answered = context.client().await?.answer(&args.id, &request).await?;
    context.print(&answered, || {
        format!("{}: {}", question::decision(&answered), question::subject(&answered.asked))
    })
}
