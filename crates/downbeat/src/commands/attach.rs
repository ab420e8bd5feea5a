//! `attach`.

use anyhow::Result;
use downbeat_domain::{Cursor, ErrorCode, SessionName, SessionStatus, TurnRef};
use tokio::signal::unix::{SignalKind, signal};

use super::Context;
use crate::exit::{Exit, Refusal};
use crate::follow::{FollowedTurn, follow, follow_goal};
use crate::terminal::{self, paint};

const EXAMPLES: &str = "\
Example:
  downbeat attach api

The turn is shown from its start, and then the rest of its goal. Ctrl-C only leaves;
`downbeat cancel` stops it.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// Show only the answer, questions and errors
    #[arg(short, long)]
    quiet: bool,
}

pub async fn attach(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let session = client.summary(args.session.as_str()).await?;
    let Some(turn) = session.last_turn else {
        let run = context.command("run --session", &session.name);
        let message = format!("{} has had no turn; start one with `{run}`", session.name);
        return Err(Refusal::new(ErrorCode::NotFound, message).into());
    };
    // Whether the turn ends just before or just after this command starts makes no difference.
    let goal = session.goal.filter(|goal| goal.current && goal.has_rounds());
    if session.status != SessionStatus::Running && session.active_turn.is_none() {
        terminal::print_stderr(paint::dim("nothing is running; this is the last turn"));
    }
    let followed = FollowedTurn {
        turn: TurnRef { session: session.id, turn },
        session_name: session.name,
        after: Cursor::default(),
        is_queued: false,
        cancels_on_interrupt: false,
    };
    let mut interrupts = signal(SignalKind::interrupt())?;
    let leave = async {
        interrupts.recv().await;
        Ok(Exit::Done)
    };
    match goal {
        Some(goal) => follow_goal(context, &client, &followed, &goal.id, args.quiet, leave).await,
        None => follow(context, &client, &followed, args.quiet, leave).await,
    }
}
