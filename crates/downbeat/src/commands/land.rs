//! `land` and `path`.

use std::path::PathBuf;

use anyhow::Result;
use downbeat_api::LandRequest;
use downbeat_domain::{ClientRequestId, SessionName};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::Context;
use crate::display::units;
use crate::exit::{Exit, Refusal};
use crate::input;
use crate::terminal::{self, Stream, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat land api --check 'cargo test'
  downbeat land api --into release --message 'Fix the login test' --fix

A conflict exits with 6 and a failed check with 1, and the branch stays where it is.
Ctrl-C stops it. If this command is killed or its terminal closes, the landing goes on.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A session that works in a worktree
    session: SessionName,
    /// A command that the merged commit must pass [default: the project's]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// The branch to land on [default: the one that the worktree came from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// The commit's message [default: the first line of the session's first prompt]
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Send a conflict or a failed check to the agent and try again, up to three times
    #[arg(long)]
    fix: bool,
    /// Make a repeat of this command join the same landing
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

pub async fn land(context: &Context, args: Args) -> Result<Exit> {
    let mut request = LandRequest::default();
    request.check = args.check;
    request.into = args.into;
    request.message = args.message;
    request.fix = args.fix;
    request.caller = context.caller();
    let key = args.request_id.unwrap_or_else(downbeat_api::new_request_id);

    let client = context.client().await?;
    let session = client.summary(args.session.as_str()).await?;
    let id = session.id.as_str();
    if let Some(goal) = session.goal.as_ref().filter(|it| it.current && !it.status.is_success()) {
        terminal::print_stderr(crate::display::goal::line(goal));
    }
    let mut interrupts = signal(SignalKind::interrupt())?;
    if Stream::Err.is_terminal() {
        let attach = context.command("attach", &session.name);
        let hint = if args.fix { format!("; to follow a fix: {attach}") } else { String::new() };
        terminal::print_stderr(paint::dim(format!("merging and checking{hint}")));
    }
    let mut landing = std::pin::pin!(client.land(id, &key, &request));
    let landed = tokio::select! {
        landed = &mut landing => landed?,
        _ = interrupts.recv() => {
            client.stop_landing(id).await?;
            // It may have been too late.
            landing.await.map_err(|error| Refusal::new(Refusal::CANCELED, error.to_string()))?
        }
    };
    context.print(&landed, || {
        let (name, branch) = (clean::line(session.name.as_str()), clean::line(&landed.branch));
        match (landed.moved, landed.fixes) {
            (false, _) => format!("{branch} has all the work of {name} already"),
            (true, 0) => format!("landed {name} on {branch} as {:.12}", landed.commit),
            (true, fixes) => {
                let turns = units::count(fixes, "turn");
                format!(
                    "landed {name} on {branch} as {:.12}, after {turns} of fixes",
                    landed.commit
                )
            }
        }
    })
}

const PATH_EXAMPLES: &str = "\
Examples:
  cd \"$(downbeat path api)\"
  downbeat path api --set ~/src/renamed";

#[derive(clap::Args)]
#[command(after_help = PATH_EXAMPLES)]
pub struct PathArgs {
    /// The session
    session: SessionName,
    /// Say where its folder is now, after it was renamed or moved
    #[arg(long, value_name = "DIR")]
    set: Option<PathBuf>,
}

pub async fn path(context: &Context, args: PathArgs) -> Result<Exit> {
    let client = context.client().await?;
    let name = args.session.as_str();
    let session = match args.set {
        // The path is on the daemon's machine, so it is not resolved here.
        Some(to) if context.url.is_some() => {
            client.move_session(name, &to.to_string_lossy()).await?
        }
        Some(to) => client.move_session(name, &input::absolute(&to)?).await?,
        None => client.summary(name).await?,
    };
    if context.json {
        terminal::print_json(&json!({ "path": session.cwd }))?;
    } else if Stream::Out.is_terminal() {
        terminal::print(clean::line(&session.cwd))?;
    } else {
        terminal::print_verbatim(&format!("{}\n", session.cwd))?;
    }
    Ok(Exit::Done)
}
