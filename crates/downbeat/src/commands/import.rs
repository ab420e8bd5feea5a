//! `import`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use downbeat_api::{ConversationSource, ImportRequest};
use downbeat_domain::{AgentConversation, ClientRequestId, SessionName};

use super::Context;
use super::turn::split_command;
use crate::display::units;
use crate::exit::Exit;
use crate::input;
use crate::terminal::{self, Table, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat import --agent claude                    list its conversations of this folder
  downbeat import --agent claude last --name api    adopt the latest as the session `api`

Importing a conversation again gives the same session.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The agent's id for the conversation, or `last` [default: list them]
    id: Option<String>,
    /// The agent: claude, codex, gemini, opencode, or one from the settings
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,
    /// The command line of any ACP agent, in place of a name
    #[arg(long, value_name = "COMMAND LINE", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// The folder that the conversation is in [default: this one]
    #[arg(short = 'C', long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The name of the new session
    #[arg(short, long, value_name = "NAME", requires = "id")]
    name: Option<SessionName>,
    /// Make a repeat of this command give the same session, even if `last` has moved on
    #[arg(long, value_name = "ID", requires = "id")]
    request_id: Option<ClientRequestId>,
}

pub async fn import(context: &Context, args: Args) -> Result<Exit> {
    let mut source = ConversationSource::default();
    source.agent = args.agent;
    source.agent_command = args.agent_cmd.as_deref().map(split_command).transpose()?;
    source.caller = context.caller();
    source.cwd = match args.cwd {
        // The path is on the daemon's machine, so it is not resolved here.
        cwd if context.url.is_some() => cwd.map(|it| it.display().to_string()),
        cwd => Some(input::absolute(cwd.as_deref().unwrap_or(Path::new(".")))?),
    };
    let client = context.client().await?;
    let Some(id) = args.id else {
        let listed = client.conversations(&source).await?;
        let none = "the agent has no conversation in this folder";
        return context.print_list(&listed, none, || table(&listed));
    };

    let mut request = ImportRequest::new(id, source);
    request.name = args.name;
    let key = args.request_id.unwrap_or_else(downbeat_api::new_request_id);
    let session = client.import(&key, &request).await?;
    if request.name.is_some_and(|name| name != session.name) {
        terminal::print_stderr(paint::dim(
            "a session already has this conversation, and keeps its name",
        ));
    }
    context.print(&session, || clean::line(session.name.as_str()))
}

fn table(conversations: &[AgentConversation]) -> Table<4> {
    let row = |conversation: &AgentConversation| {
        [
            clean::line(&conversation.id),
            conversation.updated_at.map(units::age).unwrap_or_default(),
            conversation.session.as_ref().map(|id| clean::line(id.as_str())).unwrap_or_default(),
            conversation.title.as_deref().map(clean::line).unwrap_or_default(),
        ]
    };
    Table::new(["ID", "AGE", "SESSION", "TITLE"], conversations.iter().map(row))
}
