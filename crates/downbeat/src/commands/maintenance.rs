//! `doctor` and `backup`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use downbeat_api::BackupRequest;
use serde_json::json;

use super::Context;
use crate::daemon::{Check, CheckStatus};
use crate::display;
use crate::exit::Exit;
use crate::input;
use crate::terminal::paint;

pub async fn doctor(context: &Context) -> Result<Exit> {
    let checks = context.daemon().diagnose().await;
    let ok = checks.iter().all(|check| check.ok);
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    let line = |Check { name, status, detail, .. }: &Check| {
        let mark = match status {
            CheckStatus::Passed => paint::green("✓"),
            CheckStatus::Absent => paint::dim("-"),
            CheckStatus::Warning => paint::yellow("!"),
            CheckStatus::Fault => paint::red("✗"),
        };
        let detail = display::indented(&" ".repeat(width + 4), detail);
        format!("{mark} {name:width$}  {}", detail.trim_start())
    };
    let lines = || checks.iter().map(line).collect::<Vec<_>>().join("\n");
    context.print(&json!({ "ok": ok, "checks": checks }), lines)?;
    Ok(if ok { Exit::Done } else { Exit::Failed })
}

#[derive(clap::Args)]
#[command(after_help = BACKUP_EXAMPLES)]
pub struct BackupArgs {
    /// The file to make, which must not exist
    file: PathBuf,
    /// Replace the store with FILE, and keep the old one beside it
    #[arg(long)]
    restore: bool,
}

const BACKUP_EXAMPLES: &str = "\
Examples:
  downbeat backup ~/downbeat-monday.db
  downbeat backup --restore ~/downbeat-monday.db

A restore ends every agent, and pauses the queues, goals and schedules of the backup.";

pub async fn backup(context: &Context, args: BackupArgs) -> Result<Exit> {
    if args.restore {
        return restore(context, &args.file).await;
    }
    let mut request = BackupRequest::default();
    request.path = input::absolute(&args.file)?;
    let written = context.client().await?.backup(&request).await?;
    context.print(&written, || format!("wrote {}", display::folder(&written.path)))
}

async fn restore(context: &Context, file: &Path) -> Result<Exit> {
    let path = input::absolute(file)?;
    let kept = context.daemon().restore(Path::new(&path)).await?;
    let kept = kept.map(|kept| kept.display().to_string());
    context.print(&json!({ "path": path, "replaced": kept }), || {
        let mut lines = vec![format!("restored {}", display::folder(&path))];
        lines.extend(kept.iter().map(|kept| format!("the old store is {}", display::folder(kept))));
        let see = format!("see `{}` and `{}`", context.line("ls"), context.line("schedule ls"));
        lines.push(paint::dim(format!("queues, goals and schedules are paused; {see}")));
        lines.join("\n")
    })
}
