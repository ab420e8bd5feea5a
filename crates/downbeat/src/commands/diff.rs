//! `diff`.

use anyhow::Result;
use downbeat_api::ChangesQuery;
use downbeat_domain::{Changes, SessionName};

use super::Context;
use crate::display::changes;
use crate::exit::Exit;
use crate::terminal::{self, Stream, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat diff api
  downbeat diff api --turn last --stat
  downbeat diff api -- src README.md
  downbeat diff api | git apply";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// Only this turn, with its children: an id, a unique prefix, a number, or `last`
    #[arg(long, value_name = "TURN")]
    turn: Option<String>,
    /// List the files, without their lines
    #[arg(long)]
    stat: bool,
    /// Only these files and folders, from the session's folder
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

pub async fn diff(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let session = args.session.as_str();
    let mut query = ChangesQuery::default();
    query.turn = args.turn;
    let list = client.changes(session, &query, &args.paths);
    if context.json {
        return terminal::print_json(&list.await?).map(|()| Exit::Done);
    }
    let patch = async {
        match args.stat {
            true => Ok(Vec::new()),
            false => client.patch(session, &query, &args.paths).await,
        }
    };
    let (changeset, patch) = tokio::try_join!(list, patch)?;
    if changeset.files.is_empty() && patch.is_empty() {
        terminal::print_stderr(paint::dim("no changes"));
    } else if args.stat {
        terminal::print(changes::files(&changeset.files))?;
        terminal::print(Changes::of(&changeset.files))?;
    } else if Stream::Out.is_terminal() {
        terminal::page(&changes::patch(&String::from_utf8_lossy(&patch)))?;
    } else {
        terminal::print_bytes(&patch)?;
    }
    changes::caveats(&changeset.skipped, &changeset.warnings)
        .iter()
        .for_each(terminal::print_stderr);
    Ok(Exit::Done)
}
