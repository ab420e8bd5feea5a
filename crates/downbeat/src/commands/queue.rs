//! `queue`.

use anyhow::Result;
use downbeat_api::{EditPromptRequest, new_request_id};
use downbeat_domain::{ClientRequestId, SessionName, TurnId, TurnView};

use super::Context;
use crate::display::units;
use crate::exit::Exit;
use crate::input::PromptArgs;
use crate::terminal::{Table, clean, paint};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the prompts that wait, the next one first
    Ls(Args),
    /// Let the prompts that a cancel paused run
    Resume(Args),
    /// Change the text of a prompt that waits
    Edit(EditArgs),
    /// Remove every prompt that waits, or one of them
    Drop(DropArgs),
}

#[derive(clap::Args)]
pub struct Args {
    /// The session
    session: SessionName,
}

#[derive(clap::Args)]
pub struct EditArgs {
    /// The session
    session: SessionName,
    /// The prompt: its number in `queue ls`, its id or the start of that, or `last`
    turn: TurnId,
    #[command(flatten)]
    text: PromptArgs,
    /// Make a repeat of this command change nothing
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

#[derive(clap::Args)]
pub struct DropArgs {
    /// The session
    session: SessionName,
    /// Only this prompt: its number in `queue ls`, its id or the start of that, or `last`
    #[arg(long, value_name = "TURN")]
    turn: Option<TurnId>,
    /// Make a repeat of this command remove no other prompt
    #[arg(long, value_name = "ID", requires = "turn")]
    request_id: Option<ClientRequestId>,
}

pub async fn queue(context: &Context, command: Command) -> Result<Exit> {
    let client = context.client().await?;
    let (verb, change) = match command {
        Command::Ls(Args { session }) => {
            let waiting = match context.json {
                true => client.queue(session.as_str()).await?,
                false => client.brief_queue(session.as_str()).await?,
            };
            let headings = ["#", "TURN", "STATE", "AGE", "PROMPT"];
            let table = || Table::new(headings, waiting.iter().map(row));
            return context.print_list(&waiting, "no prompt waits", table);
        }
        Command::Resume(Args { session }) => {
            ("resumed", client.resume_queue(session.as_str()).await?)
        }
        Command::Edit(EditArgs { session, turn, text, request_id }) => {
            let request = EditPromptRequest::new(text.required()?);
            let key = request_id.unwrap_or_else(new_request_id);
            let edited = client.edit_queued(session.as_str(), &turn, &key, &request).await?;
            return context.print(&edited, || {
                format!("turn {} is now: {}", edited.id, clean::line(&edited.prompt))
            });
        }
        Command::Drop(DropArgs { session, turn: Some(turn), request_id }) => {
            let key = request_id.unwrap_or_else(new_request_id);
            ("dropped", client.drop_queued(session.as_str(), &turn, &key).await?)
        }
        Command::Drop(DropArgs { session, turn: None, .. }) => {
            ("dropped", client.drop_queue(session.as_str()).await?)
        }
    };
    context.print(&change, || format!("{verb} {}", units::count(change.count, "prompt")))
}

fn row(turn: &TurnView) -> [String; 5] {
    let number = turn.number.map(|number| number.to_string()).unwrap_or_default();
    let state = if turn.paused { paint::yellow("paused") } else { "queued".to_owned() };
    let prompt = clean::line(&turn.prompt) + if turn.truncated { "…" } else { "" };
    [number, turn.id.to_string(), state, units::age(turn.created_at), prompt]
}
