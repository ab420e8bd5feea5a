//! `search`.

use anyhow::Result;
use downbeat_api::SearchQuery;
use downbeat_domain::{MessageKind, Role, SearchHit};

use super::Context;
use crate::display::units;
use crate::exit::Exit;
use crate::terminal::{self, Table, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat search rate limit
  downbeat search -- '--force-with-lease'

Any text will do. Each word must start a word of the message, or a part of an identifier:
`auth` finds authentication, and `config` finds parseConfigFile.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to look for
    #[arg(required = true)]
    text: Vec<String>,
    /// The most messages to list, newest first
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
}

pub async fn search(context: &Context, args: Args) -> Result<Exit> {
    let mut query = SearchQuery::default();
    query.q = args.text.join(" ");
    query.limit = Some(args.limit);
    let hits = context.client().await?.search(&query).await?;
    let table = || Table::new(["SESSION", "AGE", "IN", "TEXT"], hits.iter().map(row));
    context.print_list(&hits, "nothing found", table)?;
    if hits.len() == args.limit as usize {
        terminal::print_stderr(paint::dim("there may be more; add a word, or raise --limit"));
    }
    Ok(Exit::Done)
}

fn row(hit: &SearchHit) -> [String; 4] {
    let place = match (hit.kind, hit.role) {
        (MessageKind::Text, Role::User) => "prompt",
        (MessageKind::Text, _) => "answer",
        (MessageKind::ToolCall, _) => "tool",
        (MessageKind::CollaborationResult, _) => "result",
        (kind, _) => kind.into(),
    };
    let name = paint::bold(clean::line(hit.session_name.as_str()));
    [name, units::age(hit.at), paint::dim(place), clean::line(&hit.snippet)]
}
