//! `watch`.

use std::collections::HashMap;
use std::pin::pin;

use anyhow::Result;
use downbeat_api::{Client, EventsQuery};
use downbeat_domain::{ErrorCode, Event, EventBody, SessionId, SessionName};
use futures_util::TryStreamExt;
use serde_json::Value;

use super::Context;
use crate::display::{self, question};
use crate::exit::Exit;
use crate::terminal::{self, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat watch
  downbeat watch api --no-follow
  downbeat watch --json --after 1200 | jq 'select(.type == \"turn_settled\")'";

/// The fields of every event, which a line shows in its own columns or leaves out.
const COMMON_FIELDS: [&str; 7] = ["cursor", "at", "workspace", "root", "session", "turn", "type"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this session [default: the whole workspace]
    session: Option<SessionName>,
    /// The session's whole tree, from its root down
    #[arg(long, requires = "session")]
    tree: bool,
    /// Start after this cursor; 0 is the start [default: the present, or 0 with --no-follow]
    #[arg(long, value_name = "CURSOR")]
    after: Option<u64>,
    /// Stop at the present
    #[arg(long)]
    no_follow: bool,
}

pub async fn watch(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let mut query = EventsQuery::default();
    query.session = args.session.map(|session| session.to_string());
    query.tree = Some(args.tree);
    query.follow = Some(!args.no_follow);
    query.after = args.after.or(args.no_follow.then_some(0));
    tokio::select! {
        printed = print_all(&client, query, context.json) => printed.map(|()| Exit::Done),
        closed = terminal::output_closed() => Err(closed.into()),
    }
}

async fn print_all(client: &Client, query: EventsQuery, as_json: bool) -> Result<()> {
    let mut events = pin!(client.events(query));
    let mut names = HashMap::new();
    while let Some(batch) = events.try_next().await? {
        if as_json {
            let lines = batch.iter().fold(String::new(), |lines, entry| lines + &entry.json + "\n");
            terminal::print_json_lines(&lines)?;
            continue;
        }
        let mut lines = Vec::new();
        for entry in &batch {
            let Event { cursor, at, session, body, .. } = &entry.event;
            if !names.contains_key(session) {
                names.insert(session.clone(), name_of(client, session).await?);
            }
            let place = paint::dim(format!("{:>6} {at}", cursor.0));
            let name = paint::bold(&names[session]);
            let detail = detail(body, &entry.json)?;
            lines.push(format!("{place} {name} {}{detail}", paint::cyan(body.name())));
        }
        terminal::print(lines.join("\n"))?;
    }
    Ok(())
}

async fn name_of(client: &Client, session: &SessionId) -> Result<String> {
    match client.summary(session.as_str()).await {
        Ok(found) => Ok(clean::line(found.name.as_str())),
        Err(error) if error.is(ErrorCode::NotFound) => Ok(clean::line(session.as_str())),
        Err(error) => Err(error.into()),
    }
}

fn detail(body: &EventBody, json: &str) -> Result<String> {
    Ok(match (body, body.chunk()) {
        (_, Some(chunk)) => format!(" {:?}", chunk.text),
        (EventBody::ToolCall { tool, status, .. }, _) => {
            format!(" {}", display::tool_line(tool, *status, None))
        }
        (EventBody::InteractionOpened { interaction, .. }, _) => {
            format!(" {} {}", interaction.id, question::subject(&interaction.asked))
        }
        (EventBody::InteractionClosed { interaction, .. }, _) => {
            format!(" {} {}", interaction.id, question::decision(interaction))
        }
        _ => {
            let fields: serde_json::Map<String, Value> = serde_json::from_str(json)?;
            let is_shown = |(name, value): &(String, Value)| {
                !COMMON_FIELDS.contains(&name.as_str()) && !value.is_null()
            };
            let shown = fields.into_iter().filter(is_shown).map(|(name, value)| match value {
                Value::String(text) => clean::line(&format!("{name}={text}")),
                other => clean::line(&format!("{name}={other}")),
            });
            shown.fold(String::new(), |line, field| line + " " + &field)
        }
    })
}
