//! `goal`, and the flags that give a prompt a goal or a budget.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use downbeat_api::ResumeGoalRequest;
use downbeat_domain::spelling::{millis, parse_cost, parse_count, parse_duration};
use downbeat_domain::{Budget, ClientRequestId, GoalSpec, Policy, SessionName, SessionView};

use super::Context;
use crate::display;
use crate::exit::{Exit, Refusal};

const EXAMPLES: &str = "\
Examples:
  downbeat run -d -s api --until 'cargo test' --max-cost 5 'Fix the failing tests'
  downbeat goal api
  downbeat goal api --resume --max-cost 10

A limit is a total, so the last example allows $5 more. `wait` and `attach` follow the goal, and
`cancel` ends it.";

trait HelpOrder {
    /// Moves the global options below [`HEADING`]. A command has them before it gets its own.
    fn list_globals_last(self) -> Self;
}

impl HelpOrder for clap::Command {
    fn list_globals_last(self) -> Self {
        let globals = self.get_arguments().filter(|arg| arg.is_global_set());
        let globals = Vec::from_iter(globals.map(|arg| arg.get_id().clone()));
        globals.into_iter().fold(self, |command, id| command.mut_arg(id, |arg| arg))
    }
}

// The limits that the host keeps.
#[derive(clap::Args)]
#[group(skip)]
#[command(list_globals_last())]
pub struct BudgetArgs {
    /// Pause once this many turns have run, children's included [default: 20 with --until]
    #[arg(long, value_name = "N", value_parser = turns, help_heading = HEADING)]
    max_turns: Option<u32>,
    /// Stop and pause at this cost, such as 5 or '$0.50'
    #[arg(long, value_name = "USD", value_parser = parse_cost, help_heading = HEADING)]
    max_cost: Option<f64>,
    /// Stop and pause at this many tokens, in and out, such as 500k or 2M
    #[arg(long, value_name = "N", value_parser = parse_count, help_heading = HEADING)]
    max_tokens: Option<u64>,
    /// Stop and pause after working for this long, such as 30m or 8h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = HEADING)]
    max_time: Option<Duration>,
}

const HEADING: &str = "Goal and budget";

impl BudgetArgs {
    pub fn budget(&self) -> Budget {
        let mut budget = Budget::default();
        budget.max_turns = self.max_turns;
        budget.max_cost = self.max_cost;
        budget.max_tokens = self.max_tokens;
        budget.max_time_ms = self.max_time.map(millis);
        budget
    }
}

fn turns(text: &str) -> Result<u32, String> {
    parse_count(text)?.try_into().map_err(|_| format!("{text:?} is too many turns"))
}

// What a prompt is to achieve, and within which limits.
#[derive(clap::Args)]
#[group(skip)]
pub struct GoalArgs {
    /// Run this command after each turn, and send its failure back to the agent, until it passes
    #[arg(long, value_name = "COMMAND", help_heading = HEADING)]
    until: Option<String>,
    /// Let no round pass while these paths differ from how they began; may be repeated
    #[arg(long, value_name = "GLOB", requires = "until", help_heading = HEADING)]
    protect: Vec<String>,
    /// Kill a check after this long, which fails it [default: command_timeout, 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = HEADING)]
    #[arg(requires = "until")]
    check_timeout: Option<Duration>,
    /// At a provider's usage limit: stop, wait for its reset, or hand off to this agent [default: stop]
    #[arg(long, value_name = "stop|wait|AGENT", help_heading = HEADING)]
    on_limit: Option<String>,
    #[command(flatten)]
    budget: BudgetArgs,
}

impl GoalArgs {
    /// The goal, unless no flag asks for one.
    pub fn spec(&self) -> Option<GoalSpec> {
        let mut spec = GoalSpec::default();
        spec.until.clone_from(&self.until);
        spec.protect.clone_from(&self.protect);
        spec.check_timeout_ms = self.check_timeout.map(millis);
        spec.on_limit = self.on_limit.clone().map(Into::into).unwrap_or_default();
        spec.budget = self.budget.budget();
        (!spec.is_empty()).then_some(spec)
    }
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// Go on with a goal that has paused or stopped short, or give an active one new limits
    #[arg(long)]
    resume: bool,
    /// Make a repeat of this command change nothing
    #[arg(long, value_name = "ID", requires = "resume")]
    request_id: Option<ClientRequestId>,
    #[command(flatten)]
    budget: BudgetArgs,
}

pub async fn goal(context: &Context, args: Args) -> Result<Exit> {
    let mut request = ResumeGoalRequest::default();
    request.budget = args.budget.budget();
    if !args.resume && !request.budget.is_empty() {
        return Err(Refusal::invalid("new limits need --resume").into());
    }
    let client = context.client().await?;
    let session = args.session.as_str();
    let goal = if args.resume {
        request.caller = context.caller();
        let key = args.request_id.unwrap_or_else(downbeat_api::new_request_id);
        client.resume_goal(session, &key, &request).await?
    } else {
        client.goal(session).await?
    };
    context.print(&goal, || display::goal::account(context, &args.session, &goal))
}

/// Warns of what would leave a new goal waiting all night, or passing for no reason.
///
/// `is_local` says whether the session's folder is on this machine.
pub fn warn_of_mistakes(goal: &GoalSpec, session: &SessionView, is_attended: bool, is_local: bool) {
    let warn = |text: &str| crate::terminal::print_stderr(crate::display::notice(text));
    if goal.until.is_some() && !is_attended && session.approve == Policy::Ask {
        warn("it will wait at any permission question; --approve or rules let it work alone");
    }
    for pattern in goal.protect.iter().filter(|pattern| is_local && pattern.contains('/')) {
        let is_plain = |part: &&str| !part.contains(['*', '?', '[', '{', '\\']);
        let folder = PathBuf::from_iter(pattern.split('/').take_while(is_plain));
        if !Path::new(&session.cwd).join(&folder).exists() {
            warn(&format!("--protect {pattern} matches no file in {}", session.cwd));
        }
    }
}
