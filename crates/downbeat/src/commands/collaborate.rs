//! `delegate`, `consult`, `handoff` and `fork`.

use anyhow::Result;
use downbeat_api::CollaborateRequest;
use downbeat_domain::{CollaborationKind, SessionName, TurnId};

use super::Context;
use super::run::print_session_name;
use super::turn::{AgentArgs, FollowArgs};
use crate::exit::Exit;
use crate::input::PromptArgs;
use crate::terminal::clean;

pub const DELEGATE_EXAMPLES: &str = "\
Examples:
  downbeat delegate api -a gemini --name tests 'Write tests for src/auth.rs'
  downbeat delegate api -a codex --worktree --detach 'Try the other design'

The child hangs under the session's turn: canceling that turn stops it too.";

pub const CONSULT_EXAMPLES: &str = "\
Example:
  downbeat consult api -a codex 'Review the last commit'";

pub const HANDOFF_EXAMPLES: &str = "\
Examples:
  downbeat handoff api -a codex --name api-2
  downbeat handoff api -a gemini 'Finish the migration'";

const FORK_EXAMPLES: &str = "\
Examples:
  downbeat fork api --name api-b
  downbeat fork api --name api-c --worktree 'Try it with a queue instead'";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The session that it comes from
    session: SessionName,
    #[command(flatten)]
    prompt: PromptArgs,
    /// The name of the new session
    #[arg(short, long, value_name = "NAME")]
    name: Option<SessionName>,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    follow: FollowArgs,
}

#[derive(clap::Args)]
#[command(after_help = FORK_EXAMPLES)]
pub struct ForkArgs {
    #[command(flatten)]
    common: Args,
    /// The last turn to keep [default: the latest]
    #[arg(long, value_name = "TURN")]
    turn: Option<TurnId>,
}

impl ForkArgs {
    pub async fn start(self, context: &Context) -> Result<Exit> {
        let mut request = CollaborateRequest::new(CollaborationKind::Fork);
        request.turn = self.turn;
        self.common.send(context, request).await
    }
}

impl Args {
    pub async fn start(self, context: &Context, kind: CollaborationKind) -> Result<Exit> {
        self.send(context, CollaborateRequest::new(kind)).await
    }

    async fn send(self, context: &Context, mut request: CollaborateRequest) -> Result<Exit> {
        let key = self.agent.key();
        request.agent_command = self.agent.command()?;
        request.options = self.agent.options();
        request.prompt = match request.kind.makes_a_child() {
            true => Some(self.prompt.required()?),
            false => self.prompt.optional()?,
        };
        let AgentArgs { agent, model, approve, sandbox, worktree, from, .. } = self.agent;
        request.agent = agent;
        request.model = model;
        request.name = self.name;
        request.approve = approve;
        request.sandbox = sandbox;
        request.worktree = worktree;
        request.from = from;
        request.timeout_ms = self.follow.timeout_ms();
        request.caller = context.caller();

        let client = context.client().await?;
        let mut canceler = self.follow.canceler()?;
        let made = canceler
            .wait_for_reply(client.collaborate(self.session.as_str(), &key, &request))
            .await?;
        if let Some(turn) = request.turn.as_ref().filter(|_| request.worktree)
            && let Some(reason) =
                client.wait_for_turn(self.session.as_str(), turn).await?.changes_error
        {
            let notice =
                format!("the worktree has the last commit's files, not that turn's: {reason}");
            crate::terminal::print_stderr(crate::display::notice(&notice));
        }
        let Some(accepted) = made.turn else {
            let session = client.session(made.session.id.as_str()).await?;
            return context.print(&session, || clean::line(session.name.as_str()));
        };
        if request.name.is_none() {
            print_session_name(&accepted.session_name);
        }
        self.follow.follow_or_detach(context, &client, canceler, accepted).await
    }
}
