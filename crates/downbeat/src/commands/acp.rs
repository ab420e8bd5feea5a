//! `acp`: the daemon's sessions, behind the agent that an editor talks to.

use anyhow::Result;
use downbeat_api::OpenRequest;
use downbeat_domain::Policy;

use super::Context;
use super::turn::{policy, split_command};
use crate::exit::Exit;

const EXAMPLES: &str = "\
Example, as the agent's command in an editor:
  downbeat acp --agent claude

The editor's sessions go on when it closes, and it can load any session with its history.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The agent of the sessions that the editor makes
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,
    /// The command line of any ACP agent, in place of a name
    #[arg(long, value_name = "COMMAND LINE", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// Who answers when the agent asks permission
    #[arg(long, value_name = "POLICY", value_parser = policy())]
    approve: Option<Policy>,
}

pub async fn acp(context: &Context, args: Args) -> Result<Exit> {
    let mut defaults = OpenRequest::default();
    defaults.agent = args.agent;
    defaults.agent_command = args.agent_cmd.as_deref().map(split_command).transpose()?;
    defaults.approve = args.approve;
    defaults.caller = context.caller();
    let client = context.client().await?;
    downbeat_editor::serve(client, defaults, tokio::io::stdin(), tokio::io::stdout()).await?;
    Ok(Exit::Done)
}
