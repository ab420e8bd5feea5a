//! `queue`.

use anyhow::Result;
use downbeat_domain::{SessionName, TurnView};

use super::Context;
use crate::display::units;
use crate::exit::Exit;
use crate::terminal::{Table, clean, paint};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the prompts that wait, the next one first
    Ls(Args),
    /// Let the prompts that a cancel paused run
    Resume(Args),
    /// Remove every prompt that waits; `cancel --turn` removes one
    Drop(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The session
    session: SessionName,
}

pub async fn queue(context: &Context, command: Command) -> Result<Exit> {
    let client = context.client().await?;
    let (verb, change) = match command {
        Command::Ls(Args { session }) => {
            let waiting = client.queue(session.as_str()).await?;
            let table = || Table::new(["TURN", "STATE", "AGE", "PROMPT"], waiting.iter().map(row));
            return context.print_list(&waiting, "no prompt waits", table);
        }
        Command::Resume(Args { session }) => {
            ("resumed", client.resume_queue(session.as_str()).await?)
        }
        Command::Drop(Args { session }) => ("dropped", client.drop_queue(session.as_str()).await?),
    };
    context.print(&change, || format!("{verb} {}", units::count(change.count, "prompt")))
}

fn row(turn: &TurnView) -> [String; 4] {
    let state = if turn.paused { paint::yellow("paused") } else { "queued".to_owned() };
    [turn.id.to_string(), state, units::age(turn.created_at), clean::line(&turn.prompt)]
}
