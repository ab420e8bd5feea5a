//! What the commands that start a turn have in common.

use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use downbeat_api::{Accepted, CallerFields, Client};
use downbeat_domain::{AgentOption, ClientRequestId, OptionValues, Policy, SandboxLevel};
use downbeat_ports::Environment;

use super::Context;
use crate::display::units;
use crate::exit::{Exit, Refusal};
use crate::follow::{Canceler, FollowedTurn, follow, follow_goal};
use crate::terminal::{self, Stream, paint};
use crate::{input, text};

// Which agent works, and how.
#[derive(clap::Args)]
pub struct AgentArgs {
    /// The agent: claude, codex, gemini, opencode, shell, or one from the settings
    #[arg(short, long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The command line of any ACP agent, in place of a name
    #[arg(long, value_name = "COMMAND LINE", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// The agent's model
    #[arg(long, value_name = "ID")]
    pub model: Option<String>,
    /// How hard the model thinks, such as low or high
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Set one of the agent's options, which `options` lists; may be repeated
    #[arg(long = "option", value_name = "ID=VALUE", value_parser = id_and_value)]
    options: Vec<(String, String)>,
    /// Which permissions are given without asking; `none` denies all [default: the session's, or ask]
    #[arg(long, value_name = "POLICY", value_parser = policy())]
    pub approve: Option<Policy>,
    /// What the system lets the agent write [default: the session's, or the settings', or off]
    #[arg(long, value_name = "LEVEL", value_parser = sandbox_level())]
    pub sandbox: Option<SandboxLevel>,
    /// Give the new session a git worktree and a branch of its own
    #[arg(long)]
    pub worktree: bool,
    /// The branch, tag or commit that the worktree starts from [default: the one checked out]
    #[arg(long, value_name = "REF", requires = "worktree")]
    pub from: Option<String>,
    /// Make a repeat of this command join the same turn
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

impl AgentArgs {
    /// The words of `--agent-cmd`.
    pub fn command(&self) -> Result<Option<Vec<String>>> {
        self.agent_cmd.as_deref().map(split_command).transpose()
    }

    /// `--option` and `--effort`, as one map. Of two values for one id, the later wins.
    pub fn options(&self) -> OptionValues {
        let effort = self.effort.clone().map(|level| (AgentOption::EFFORT.to_owned(), level));
        self.options.iter().cloned().chain(effort).collect()
    }

    pub fn key(&self) -> ClientRequestId {
        self.request_id.clone().unwrap_or_else(downbeat_api::new_request_id)
    }
}

fn id_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=').map(|(id, value)| (id.trim(), value.trim())) {
        Some((id, value)) if !id.is_empty() => Ok((id.to_owned(), value.to_owned())),
        _ => Err("write it as ID=VALUE, such as fast=on"),
    }
}

pub fn split_command(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line)
        .ok_or_else(|| Refusal::invalid("--agent-cmd has a quote that is never closed"))?;
    let expanded = |word: String| match word.starts_with("~/") {
        true => input::absolute(word.as_ref()),
        false => Ok(word),
    };
    words.into_iter().map(expanded).collect()
}

// How a turn is followed once it is on disk.
#[derive(clap::Args)]
pub struct FollowArgs {
    /// Print the turn as soon as its prompt is on disk, and leave it running
    #[arg(short, long)]
    detach: bool,
    /// Have the host cancel the turn or the goal after this long, such as 30s or 5m, and exit with 3
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    timeout: Option<Duration>,
    /// Show only the answer, questions and errors
    #[arg(short, long)]
    pub quiet: bool,
    /// Print only one JSON object, at the end, with the answer, the changes and the cost
    #[arg(long, conflicts_with = "detach")]
    result: bool,
}

impl FollowArgs {
    /// To be called before the turn is asked for, so that no Ctrl-C is missed.
    pub fn canceler(&self) -> Result<Canceler> {
        Canceler::listen(self.timeout)
    }

    pub fn timeout_ms(&self) -> Option<u64> {
        self.timeout.map(downbeat_domain::spelling::millis)
    }

    /// Whether the turn will be followed on a terminal, where a person can answer it.
    pub fn is_attended(&self) -> bool {
        !self.detach && Stream::Err.is_terminal()
    }

    /// Streams `accepted` to its end, or with `--detach` prints it.
    pub async fn follow_or_detach(
        &self,
        context: &Context,
        client: &Client,
        canceler: Canceler,
        accepted: Accepted,
    ) -> Result<Exit> {
        input::warn_if_stdin_is_unread();
        if self.detach && !canceler.was_interrupted() {
            return detach(context, &accepted);
        }
        let (session, turn) = (accepted.turn.session.clone(), accepted.turn.id.clone());
        let exit = self.follow(context, client, canceler, accepted).await?;
        if self.result && !matches!(exit, Exit::Terminated | Exit::BrokenPipe) {
            terminal::print_json(&client.result(session.as_str(), Some(&turn)).await?)?;
        }
        Ok(exit)
    }

    async fn follow(
        &self,
        context: &Context,
        client: &Client,
        mut canceler: Canceler,
        accepted: Accepted,
    ) -> Result<Exit> {
        let goal = accepted.turn.goal_id.clone().filter(|goal| *goal == accepted.turn.id);
        let followed = FollowedTurn::from(accepted);
        let stop = canceler.cancel_when_asked(client, &followed.turn, goal.is_some());
        let ended = match &goal {
            Some(goal) => follow_goal(context, client, &followed, goal, self.quiet, stop).await,
            None => follow(context, client, &followed, self.quiet, stop).await,
        };
        let was_canceled = match &ended {
            Ok(exit) => *exit == Exit::Canceled,
            Err(error) => Refusal::of(error).code == Refusal::CANCELED,
        };
        let timeout = self.timeout.filter(|_| was_canceled && canceler.timed_out());
        let Some(timeout) = timeout else { return ended };
        let message = format!("timed out after {}", units::duration(timeout));
        match ended {
            Ok(_) => terminal::print_stderr(paint::yellow(message)),
            Err(error) => {
                return Err(
                    Refusal::new(Refusal::TIMED_OUT, format!("{message}: {error:#}")).into()
                );
            }
        }
        Ok(Exit::TimedOut)
    }
}

/// This process's environment, for the agent to start with.
pub fn caller() -> CallerFields {
    let environment = Environment::of_this_process();
    let variables = environment.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
    let mut caller = CallerFields::default();
    caller.environment = Some(variables.collect());
    caller
}

fn detach(context: &Context, accepted: &Accepted) -> Result<Exit> {
    if context.json || !Stream::Out.is_terminal() {
        return terminal::print_json(accepted).map(|()| Exit::Done);
    }
    context.print_turn(Some(&accepted.turn))?;
    let attach = context.command("attach", &accepted.session_name);
    terminal::print_stderr(format!("{} {attach}", paint::dim("to follow it:")));
    Ok(Exit::Done)
}

pub fn sandbox_level() -> impl TypedValueParser<Value = SandboxLevel> {
    PossibleValuesParser::new(["off", "workspace", "read-only"])
        .try_map(|level| level.parse::<SandboxLevel>())
}

pub fn policy() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(["ask", "all", "reads", "none"])
        .try_map(|policy| policy.parse::<Policy>())
}
