//! `ls`.

use std::collections::HashSet;

use anyhow::Result;
use downbeat_api::Client;
use downbeat_domain::{ErrorCode, SessionView, StoreFaultKind};

use super::Context;
use crate::display::{sessions, units};
use crate::exit::Exit;
use crate::terminal::{self, paint};

#[derive(clap::Args)]
pub struct Args {
    /// List this many of the newest, any older ones that are at work, and their parents
    #[arg(short = 'n', long, value_name = "N", default_value_t = 500)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// List every session
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// List the sessions in the trash instead
    #[arg(long)]
    deleted: bool,
}

pub async fn ls(context: &Context, args: Args) -> Result<Exit> {
    if args.deleted {
        return super::upkeep::list_deleted(context).await;
    }
    let client = context.client().await?;
    let (mut listed, has_older) = match args.all {
        true => (client.sessions().await?, false),
        false => client.recent_sessions(args.limit).await?,
    };
    add_ancestors(&client, &mut listed).await?;
    // After the list, since making that is what may have met the damage.
    let fault = client.store_fault().await?;
    if let Some(damage) = fault.as_ref().filter(|fault| fault.is_damage() && listed.is_empty()) {
        return Err(damage.to_error().into());
    }
    let none = "no sessions yet; try: downbeat run --agent shell 'echo hello'";
    context.print_list(&listed, none, || sessions::tree(&listed))?;
    if has_older {
        let all = context.line("ls --all");
        terminal::print_stderr(paint::dim(format!(
            "older sessions at rest are left out; see `{all}`"
        )));
    }
    let pending = listed.iter().map(|session| session.pending).sum();
    if pending > 0 && !context.json {
        let questions = units::count(pending, "open question");
        terminal::print_stderr(paint::dim(format!(
            "{questions}; see `{}`",
            context.line("pending")
        )));
    }
    let Some(fault) = fault else { return Ok(Exit::Done) };
    terminal::print_stderr(crate::display::notice(&fault.message));
    Ok(if fault.kind == StoreFaultKind::Damaged { Exit::Failed } else { Exit::Done })
}

/// Adds the sessions above those in `listed`, so that no child looks like a root.
async fn add_ancestors(client: &Client, listed: &mut Vec<SessionView>) -> Result<()> {
    let mut known: HashSet<_> = listed.iter().map(|session| session.id.clone()).collect();
    let mut next = 0;
    while let Some(session) = listed.get(next) {
        next += 1;
        let Some(parent) = session.parent.clone().filter(|id| known.insert(id.clone())) else {
            continue;
        };
        match client.summary(parent.as_str()).await {
            // It was deleted just now, with its children.
            Err(error) if matches!(error.code().parse(), Ok(ErrorCode::NotFound)) => {}
            found => listed.push(found?),
        }
    }
    Ok(())
}
