//! `acp`: the daemon's sessions, behind the agent that an editor talks to.

use anyhow::Result;
use async_trait::async_trait;
use downbeat_acp::editor::{self, Sessions};
use downbeat_api::{
    AnswerRequest, CallerFields, Client, EventsQuery, McpServerSpec, OpenRequest, TurnRequest,
};
use downbeat_domain::{
    Cursor, Error, ErrorCode, Event, InteractionId, Policy, PromptContent, SessionId, SessionView,
    TurnId,
};
use downbeat_ports::McpServer;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};

use super::Context;
use super::turn::{caller, policy, split_command};
use crate::exit::{Exit, Refusal};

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
    let mut new_session = OpenRequest::default();
    new_session.agent_command = args.agent_cmd.as_deref().map(split_command).transpose()?;
    new_session.agent = args.agent;
    new_session.approve = args.approve;
    let sessions = DaemonSessions { client: context.client().await?, new_session };
    editor::serve(sessions, tokio::io::stdin(), tokio::io::stdout()).await?;
    Ok(Exit::Done)
}

struct DaemonSessions {
    client: Client,
    new_session: OpenRequest,
}

#[async_trait]
impl Sessions for DaemonSessions {
    async fn open(&self, cwd: String, servers: &[McpServer]) -> Result<SessionView, Error> {
        let mut request = self.new_session.clone();
        request.cwd = Some(cwd);
        request.caller = caller_with(servers);
        self.client.open(&downbeat_api::new_request_id(), &request).await.map_err(coded)
    }

    async fn find(&self, session: &str) -> Result<SessionView, Error> {
        self.client.summary(session).await.map_err(coded)
    }

    async fn list(&self) -> Result<Vec<SessionView>, Error> {
        self.client.sessions().await.map_err(coded)
    }

    fn events(
        &self,
        session: &SessionId,
        after: Cursor,
        follow: bool,
    ) -> BoxStream<'static, Result<Vec<Event>, Error>> {
        let mut query = EventsQuery::default();
        query.session = Some(session.to_string());
        query.tree = Some(true);
        query.after = Some(after.0);
        query.follow = Some(follow);
        let batches = self.client.events(query).map_err(coded);
        batches.map_ok(|batch| batch.into_iter().map(|entry| entry.event).collect()).boxed()
    }

    async fn submit(
        &self,
        session: &SessionId,
        content: PromptContent,
        mode: Option<String>,
        servers: &[McpServer],
    ) -> Result<TurnId, Error> {
        let mut request = TurnRequest::default();
        request.prompt = content.text;
        request.attachments = content.attachments;
        request.mode = mode;
        request.caller = caller_with(servers);
        let key = downbeat_api::new_request_id();
        let accepted = self.client.submit(Some(session.as_str()), &key, &request).await;
        Ok(accepted.map_err(coded)?.turn.id)
    }

    async fn cancel(&self, session: &SessionId, turn: &TurnId) -> Result<(), Error> {
        match self.client.cancel(session.as_str(), turn, false).await.map_err(coded)?.error {
            Some(why) => Err(ErrorCode::SubjectState.because(format!("the turn goes on: {why}"))),
            None => Ok(()),
        }
    }

    async fn answer(&self, question: &InteractionId, option: String) -> Result<(), Error> {
        let mut request = AnswerRequest::default();
        request.choice = option;
        self.client.answer(question, &request).await.map(drop).map_err(coded)
    }
}

fn caller_with(servers: &[McpServer]) -> CallerFields {
    let describe = |server: &McpServer| {
        let mut spec = McpServerSpec::default();
        spec.name = server.name.clone();
        spec.command = server.command.clone();
        spec.environment = server.environment.iter().map(|(k, v)| (k.into(), v.into())).collect();
        spec
    };
    let mut caller = caller();
    caller.mcp_servers = servers.iter().map(describe).collect();
    caller
}

fn coded(error: downbeat_api::Error) -> Error {
    let Refusal { code, message } = Refusal::of(&error.into());
    code.parse().unwrap_or(ErrorCode::StoreUnavailable).because(message)
}
