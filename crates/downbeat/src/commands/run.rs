//! `run` and `implement`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use downbeat_api::{ImplementRequest, TurnRequest};
use downbeat_domain::{Attachment, ClientRequestId, NodeId, QuestionPolicy, SessionName};

use super::goal::GoalArgs;
use super::turn::{AgentArgs, FollowArgs};
use super::when::HoldArgs;
use super::{Context, new_session};
use crate::exit::Exit;
use crate::input::{self, PromptArgs};
use crate::terminal::{self, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat run --agent shell 'echo hello'
  downbeat run -a claude -s api --approve reads 'Why does the login test fail?'
  downbeat run --continue 'Fix it'
  git diff | downbeat run --attach - 'Review this'
  downbeat run -a codex --worktree --approve all --sandbox workspace --detach --file task.md
  downbeat run -d --after api --at 3am 'Write the changelog'
  downbeat run -d --worktree --until 'cargo test' --protect 'tests/**' --max-cost 20 'Fix the tests'

The answer goes to stdout, and the rest to stderr. Ctrl-C cancels the turn, and a second one
forces it. If this command is killed or its terminal closes, the turn goes on.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    turn: TurnArgs,
    #[command(flatten)]
    hold: HoldArgs,
    #[command(flatten)]
    follow: FollowArgs,
}

// What to send and where, for `run` and for each run of a schedule.
#[derive(clap::Args)]
pub struct TurnArgs {
    #[command(flatten)]
    prompt: PromptArgs,
    /// The session, which is made if it is new
    #[arg(short, long, value_name = "NAME")]
    pub session: Option<SessionName>,
    /// Carry on this folder's latest session, or the one whose worktree it is
    #[arg(short, long = "continue", conflicts_with = "session")]
    continue_latest: bool,
    /// The folder that a new session works in [default: this one]
    #[arg(short = 'C', long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The node that a new session runs on [default: the one that is asked]
    #[arg(long, value_name = "NAME")]
    node: Option<NodeId>,
    /// Send a file with the prompt, or stdin with `-`; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    #[command(flatten)]
    agent: AgentArgs,
    /// The agent's mode, such as plan
    #[arg(long, value_name = "ID")]
    mode: Option<String>,
    /// Whether the agent's forms wait for a person [default: decline under `--approve all` or
    /// `none` with no terminal attached, and otherwise ask]
    #[arg(long, value_name = "POLICY", value_parser = question_policy())]
    questions: Option<QuestionPolicy>,
    /// If the agent cannot restore the conversation, start a fresh one from the transcript
    #[arg(long)]
    allow_restart: bool,
    #[command(flatten)]
    goal: GoalArgs,
}

impl TurnArgs {
    pub fn key(&self) -> ClientRequestId {
        self.agent.key()
    }

    pub fn into_request(self, context: &Context) -> Result<TurnRequest> {
        self.into_request_with(context, PromptArgs::with_attachments)
    }

    /// The same, with the prompt and the attachments as `read` gets them.
    pub fn into_request_with(
        self,
        context: &Context,
        read: impl FnOnce(PromptArgs, &[PathBuf]) -> Result<(String, Vec<Attachment>)>,
    ) -> Result<TurnRequest> {
        let mut request = TurnRequest::default();
        request.agent_command = self.agent.command()?;
        request.options = self.agent.options();
        (request.prompt, request.attachments) = read(self.prompt, &self.attach)?;
        request.caller = context.caller();
        request.node = self.node;
        match &self.cwd {
            // The path is on the daemon's machine, so it is not resolved here.
            cwd if context.url.is_some() => {
                request.cwd = cwd.as_ref().map(|it| it.display().to_string())
            }
            Some(cwd) => request.cwd = Some(input::absolute(cwd)?),
            None => request.caller.cwd = Some(input::absolute(Path::new("."))?),
        }
        let AgentArgs { agent, model, approve, sandbox, worktree, from, .. } = self.agent;
        request.agent = agent;
        request.model = model;
        request.mode = self.mode;
        request.approve = approve;
        request.sandbox = sandbox;
        request.questions = self.questions;
        request.worktree = worktree;
        request.from = from;
        request.continue_latest = self.continue_latest;
        request.allow_restart = self.allow_restart;
        request.goal = self.goal.spec();
        Ok(request)
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let key = args.turn.key();
    let session = args.turn.session.clone();
    let mut request = args.turn.into_request(context)?;
    request.questions =
        request.questions.or(args.follow.is_attended().then_some(QuestionPolicy::Ask));
    request.timeout_ms = args.follow.timeout_ms();
    args.hold.apply_to(&mut request)?;

    let client = context.client().await?;
    let mut canceler = args.follow.canceler()?;
    let session = session.as_ref().map(SessionName::as_str);
    let accepted = canceler.wait_for_reply(client.submit(session, &key, &request)).await?;
    let goal = request.goal.take();
    drop(request);
    match session {
        None => print_session_name(&accepted.session_name),
        Some(_) => new_session::announce(context, &client, &accepted, args.follow.quiet).await,
    }
    if let Some(hold) = &accepted.turn.hold {
        terminal::print_stderr(paint::dim(crate::display::schedules::hold(hold)));
    }
    if let Some(goal) = goal {
        let session = client.summary(accepted.turn.session.as_str()).await?;
        let is_local = context.url.is_none() && session.node.is_none();
        super::goal::warn_of_mistakes(&goal, &session, args.follow.is_attended(), is_local);
    }
    args.follow.follow_or_detach(context, &client, canceler, accepted).await
}

fn question_policy() -> impl TypedValueParser<Value = QuestionPolicy> {
    PossibleValuesParser::new(["ask", "decline"]).try_map(|word| word.parse::<QuestionPolicy>())
}

/// Says which session the daemon made or picked.
pub fn print_session_name(name: &SessionName) {
    terminal::print_stderr(paint::dim(format!("session {}", clean::line(name.as_str()))));
}

const IMPLEMENT_EXAMPLES: &str = "\
Example:
  downbeat run -s api --mode plan 'Add rate limiting'
  downbeat implement api";

#[derive(clap::Args)]
#[command(after_help = IMPLEMENT_EXAMPLES)]
pub struct ImplementArgs {
    /// The session whose last turn made the plan
    session: SessionName,
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn implement(context: &Context, args: ImplementArgs) -> Result<Exit> {
    let client = context.client().await?;
    let session = client.summary(args.session.as_str()).await?;
    let mut request = ImplementRequest::default();
    request.turn = session.last_turn;
    request.timeout_ms = args.follow.timeout_ms();
    request.caller = context.caller();
    let key = downbeat_api::new_request_id();
    let mut canceler = args.follow.canceler()?;
    let accepted =
        canceler.wait_for_reply(client.implement(session.id.as_str(), &key, &request)).await?;
    args.follow.follow_or_detach(context, &client, canceler, accepted).await
}
