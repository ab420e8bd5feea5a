//! `undo`, `redo` and `rewind`.

use anyhow::Result;
use downbeat_api::TakeBackRequest;
use downbeat_domain::operation::{UndoKind, UndoReport};
use downbeat_domain::{ClientRequestId, SessionName};

use super::Context;
use crate::display::changes;
use crate::exit::Exit;
use crate::terminal;

const UNDO_EXAMPLES: &str = "\
Examples:
  downbeat undo api
  downbeat undo api --turn 2 -- src/main.rs

Every other edit is kept. If one clashes, it exits with 6 and changes nothing.";

const REWIND_EXAMPLES: &str = "\
Examples:
  downbeat rewind api --turn last
  downbeat rewind api --turn 3";

#[derive(clap::Args)]
pub struct SessionArgs {
    /// The session
    session: SessionName,
    /// Make a repeat of this command change nothing more
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

#[derive(clap::Args)]
#[command(after_help = UNDO_EXAMPLES)]
pub struct UndoArgs {
    #[command(flatten)]
    target: SessionArgs,
    /// An id, a unique prefix, a number, or `last` [default: the last with any changes left]
    #[arg(long, value_name = "TURN")]
    turn: Option<String>,
    /// Also take back changes that may be those of other work in the folder
    #[arg(long)]
    force: bool,
    /// Only these files and folders, from the session's folder
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = REWIND_EXAMPLES)]
pub struct RewindArgs {
    #[command(flatten)]
    target: SessionArgs,
    /// The first turn to take back: an id, a unique prefix, a number, or `last`
    #[arg(long, value_name = "TURN")]
    turn: String,
    /// Go on even if some changes may be those of other work in the folder, or are not known
    #[arg(long)]
    force: bool,
}

pub async fn undo(context: &Context, args: UndoArgs) -> Result<Exit> {
    let mut request = TakeBackRequest::default();
    request.turn = args.turn;
    request.paths = args.paths;
    request.force = args.force;
    take_back(context, args.target, UndoKind::Undo, &request).await
}

pub async fn redo(context: &Context, args: SessionArgs) -> Result<Exit> {
    take_back(context, args, UndoKind::Redo, &TakeBackRequest::default()).await
}

pub async fn rewind(context: &Context, args: RewindArgs) -> Result<Exit> {
    let mut request = TakeBackRequest::default();
    request.turn = Some(args.turn);
    request.force = args.force;
    take_back(context, args.target, UndoKind::Rewind, &request).await
}

async fn take_back(
    context: &Context,
    SessionArgs { session, request_id }: SessionArgs,
    kind: UndoKind,
    request: &TakeBackRequest,
) -> Result<Exit> {
    let key = request_id.unwrap_or_else(downbeat_api::new_request_id);
    let report = context.client().await?.take_back(session.as_str(), kind, &key, request).await?;
    context.print(&report, || describe(&report))?;
    if !context.json {
        changes::caveats(&report.skipped, &report.warnings).iter().for_each(terminal::print_stderr);
    }
    Ok(Exit::Done)
}

fn describe(report: &UndoReport) -> String {
    let verb = match report.kind {
        UndoKind::Redo => "redid",
        UndoKind::Rewind => "rewound",
        _ => "undid",
    };
    let numbers = Vec::from_iter(report.turns.iter().map(u32::to_string)).join(", ");
    let noun = if report.turns.len() == 1 { "turn" } else { "turns" };
    match report.files.as_slice() {
        [] => format!("{verb} {noun} {numbers}: no file changed"),
        files => format!("{}\n{verb} {noun} {numbers}: {}", changes::files(files), report.changes),
    }
}
