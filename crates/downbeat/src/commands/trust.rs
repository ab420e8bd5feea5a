//! `trust`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use downbeat_git::Checkout;
use serde_json::json;

use super::Context;
use crate::exit::{Exit, Refusal};
use crate::input;
use crate::settings::ProjectFile;
use crate::terminal::clean;

const EXAMPLES: &str = "\
Example:
  downbeat trust

Read the file first: its commands run as you. Any change to it needs a new `trust`.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder in the repository
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

pub async fn trust(context: &Context, args: Args) -> Result<Exit> {
    let checkout = Checkout::of(input::absolute(&args.folder)?.as_ref()).await?;
    if args.revoke {
        ProjectFile::revoke(&context.home, &checkout).context("cannot take the trust back")?;
        let said = || format!("no longer trusted: {}", clean::line(&checkout.repository));
        return context.print(&json!({ "trusted": false }), said);
    }
    let Some(file) = ProjectFile::read(&context.home, &checkout)? else {
        return Err(Refusal::invalid(format!("{} has no .downbeat.toml", checkout.top)).into());
    };
    context.home.prepare()?;
    file.trust().context("cannot record the trust")?;

    let path = file.path.display().to_string();
    let commands = [("setup", &file.settings.setup), ("check", &file.settings.check)];
    let value = json!({
        "file": path, "trusted": true, "setup": commands[0].1, "check": commands[1].1,
    });
    context.print(&value, || {
        let lines = commands.iter().filter_map(|(key, command)| {
            Some(format!("\n  {key}: {}", clean::text(command.as_ref()?)))
        });
        format!("trusted {}{}", clean::line(&path), lines.collect::<String>())
    })
}
