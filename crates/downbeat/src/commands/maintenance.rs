//! `doctor` and `backup`.

use std::path::PathBuf;

use anyhow::Result;
use downbeat_api::BackupRequest;
use serde_json::json;

use super::Context;
use crate::daemon::Check;
use crate::display;
use crate::exit::Exit;
use crate::input;
use crate::terminal::paint;

pub async fn doctor(context: &Context) -> Result<Exit> {
    let checks = context.daemon().diagnose().await;
    let ok = checks.iter().all(|check| check.ok);
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    let line = |Check { name, ok, detail }: &Check| {
        let mark = if *ok { paint::green("✓") } else { paint::red("✗") };
        let detail = display::indented(&" ".repeat(width + 4), detail);
        format!("{mark} {name:width$}  {}", detail.trim_start())
    };
    let lines = || checks.iter().map(line).collect::<Vec<_>>().join("\n");
    context.print(&json!({ "ok": ok, "checks": checks }), lines)?;
    Ok(if ok { Exit::Done } else { Exit::Failed })
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  downbeat backup ~/downbeat-monday.db")]
pub struct BackupArgs {
    /// The file to make, which must not exist
    file: PathBuf,
}

pub async fn backup(context: &Context, args: BackupArgs) -> Result<Exit> {
    let mut request = BackupRequest::default();
    request.path = input::absolute(&args.file)?;
    let written = context.client().await?.backup(&request).await?;
    context.print(&written, || format!("wrote {}", display::folder(&written.path)))
}
