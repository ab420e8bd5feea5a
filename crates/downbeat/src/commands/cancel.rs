//! `cancel`.

use anyhow::Result;
use downbeat_api::{CancelState, Client};
use downbeat_domain::{GoalView, NodeStatus, SessionName, SessionView, TurnId};

use super::Context;
use crate::display::{self, units};
use crate::exit::{Exit, Refusal};
use crate::terminal::{self, Stream, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat cancel api
  downbeat cancel api --force

It returns once the turn has settled. A goal ends with it, and prompts that wait are paused.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// This turn, or this queued prompt [default: the active turn]
    #[arg(long, value_name = "TURN")]
    turn: Option<TurnId>,
    /// Kill the agent at once, rather than ask it first
    #[arg(long)]
    force: bool,
}

pub async fn cancel(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let session = client.summary(args.session.as_str()).await?;
    // By its id, since a number or `last` could mean another turn by the time of a retry.
    let turn = match &args.turn {
        Some(turn) => Some(client.turn(session.id.as_str(), turn).await?.id),
        None => session.active_turn.clone(),
    };
    let goal = session.goal.as_ref().filter(|goal| goal.status.is_open() && args.turn.is_none());
    if turn.is_some() || goal.is_some() {
        warn_if_unreachable(&session);
    }
    if let Some(goal) = goal {
        let goal = client.cancel_goal(session.id.as_str(), &goal.id, args.force).await?;
        if goal.stopping {
            mention_late_record(&client).await?;
        }
        return report_goal(context, &client, &goal).await;
    }
    let turn = match turn {
        None if session.hold.is_some() => {
            let queue = client.brief_queue(session.id.as_str()).await?;
            queue.into_iter().find(|prompt| prompt.hold.is_some()).map(|prompt| prompt.id)
        }
        turn => turn,
    };
    let Some(turn) = turn else {
        let was_landing = session.worktree.is_some()
            && client.stop_landing(session.id.as_str()).await?.was_landing;
        let said = if was_landing { "its landing has ended" } else { "nothing is running" };
        terminal::print_stderr(paint::dim(said));
        return if context.json { context.print_turn(None) } else { Ok(()) }.map(|()| Exit::Done);
    };
    let reply = client.cancel(session.id.as_str(), &turn, args.force).await?;
    if let Some(error) = reply.error {
        let message = format!("the turn could not be canceled: {error}; try --force");
        return Err(Refusal::new(error.code, message).into());
    }
    if reply.status == CancelState::AlreadySettled {
        terminal::print_stderr(paint::dim("the turn had ended already"));
    }
    if reply.status == CancelState::InProgress {
        mention_late_record(&client).await?;
    }
    match &reply.turn {
        Some(turn) if !context.json && Stream::Out.is_terminal() => {
            terminal::print(display::turn_status(turn))?;
        }
        turn => context.print_turn(turn.as_ref())?,
    }
    mention_paused(context, &session.name, reply.paused);
    Ok(Exit::Done)
}

/// Prints the goal for a person, and for a script the session's last turn, as any cancel does.
async fn report_goal(context: &Context, client: &Client, goal: &GoalView) -> Result<Exit> {
    let session = client.summary(goal.session.as_str()).await?;
    match session.last_turn.filter(|_| context.json || !Stream::Out.is_terminal()) {
        Some(last) => {
            context.print_turn(Some(&client.turn(goal.session.as_str(), &last).await?))?
        }
        None => terminal::print(display::goal::line(goal))?,
    }
    mention_paused(context, &session.name, session.paused);
    Ok(Exit::Done)
}

/// Says why a turn whose agent was ended has not settled.
async fn mention_late_record(client: &Client) -> Result<()> {
    if let Some(fault) = client.store_fault().await? {
        let late = format!("the agent is ended, and the record will catch up: {}", fault.message);
        terminal::print_stderr(display::notice(&late));
    }
    Ok(())
}

fn warn_if_unreachable(session: &SessionView) {
    if let (Some(node), Some(NodeStatus::Unreachable)) = (&session.node, session.node_status) {
        let waiting = format!("the node {node} is unreachable; the cancel waits until it is back");
        terminal::print_stderr(display::notice(&waiting));
    }
}

fn mention_paused(context: &Context, session: &SessionName, count: usize) {
    if count > 0 {
        let paused = format!("{} paused; to resume:", units::count(count, "queued prompt"));
        let resume = context.command("queue resume", session);
        terminal::print_stderr(format!("{} {resume}", paint::dim(paused)));
    }
}
