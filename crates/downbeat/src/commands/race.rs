//! `race`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use downbeat_api::{EntrantRequest, RaceRequest};
use downbeat_domain::spelling::{millis, parse_duration};
use downbeat_domain::{ClientRequestId, Policy, QuestionPolicy, SandboxLevel, SessionName};
use tokio::signal::unix::{SignalKind, signal};

use super::Context;
use super::goal::GoalArgs;
use super::turn::{policy, split_command};
use crate::display;
use crate::exit::{Exit, Refusal};
use crate::follow::follow_race;
use crate::input::{self, PromptArgs};
use crate::terminal::{self, Stream};

const EXAMPLES: &str = "\
Examples:
  downbeat race -a claude -a codex --approve all --until 'cargo test' 'Fix the failing tests'
  downbeat race -a claude:opus -a claude:sonnet --until 'npm test' --max-cost 10 -d --name fix 'Fix it'
  downbeat race --join fix-1-claude
  downbeat race --cancel fix-1-claude

Each entrant gets a worktree of the same commit, and all share one budget. The first to pass the
check wins, and is ready to `land`. Ctrl-C cancels the race, and a second one forces it.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    prompt: PromptArgs,
    /// An entrant's agent, with its model if you like; repeat it for each
    #[arg(short, long = "agent", value_name = "NAME[:MODEL]")]
    agents: Vec<String>,
    /// An entrant that is any ACP agent's command line; may be repeated
    #[arg(long = "agent-cmd", value_name = "COMMAND LINE")]
    commands: Vec<String>,
    /// Enter each agent that has no model once with this one; may be repeated
    #[arg(long = "model", value_name = "ID")]
    models: Vec<String>,
    /// What the entrants' session names start with [default: race-ID]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The folder that the worktrees are made from [default: this one]
    #[arg(short = 'C', long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The branch, tag or commit that the worktrees start from [default: the one checked out]
    #[arg(long, value_name = "REF")]
    from: Option<String>,
    /// Send a file with the prompt, or stdin with `-`; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Which permissions are given without asking; `none` denies all [default: ask]
    #[arg(long, value_name = "POLICY", value_parser = policy())]
    approve: Option<Policy>,
    /// What the system lets the entrants write [default: the settings', or off]
    #[arg(long, value_name = "LEVEL", value_parser = super::turn::sandbox_level())]
    sandbox: Option<SandboxLevel>,
    /// Make a repeat of this command join the same race
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
    /// Have the host cancel the race after this long, such as 30m, and exit with 3
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the race as it stands, and leave it running
    #[arg(short, long)]
    detach: bool,
    /// Show only the result, questions and errors
    #[arg(short, long)]
    quiet: bool,
    /// Follow the race that this session is in, and start none; Ctrl-C only leaves
    #[arg(long, value_name = "SESSION", conflicts_with_all = STARTING)]
    join: Option<SessionName>,
    /// Cancel the race that this session is in, and start none
    #[arg(long, value_name = "SESSION", conflicts_with_all = STARTING, conflicts_with = "join")]
    cancel: Option<SessionName>,
    #[command(flatten)]
    goal: GoalArgs,
}

/// The flags that only a new race can use.
const STARTING: [&str; 18] = [
    "PromptArgs",
    "agents",
    "commands",
    "models",
    "name",
    "cwd",
    "from",
    "attach",
    "approve",
    "sandbox",
    "request_id",
    "timeout",
    "until",
    "on_limit",
    "max_turns",
    "max_cost",
    "max_tokens",
    "max_time",
];

pub async fn race(context: &Context, args: Args) -> Result<Exit> {
    let (detach, quiet) = (args.detach, args.quiet);
    let is_a_cancel = args.cancel.is_some();
    let (client, race, interrupts) =
        if let Some(entrant) = args.join.as_ref().or(args.cancel.as_ref()) {
            let client = context.client().await?;
            let race = match is_a_cancel {
                true => client.cancel_race(entrant.as_str(), false).await?,
                false => client.race(entrant.as_str()).await?,
            };
            (client, race, None)
        } else {
            let key = args.request_id.clone().unwrap_or_else(downbeat_api::new_request_id);
            let request = request_for(context, args)?;
            let client = context.client().await?;
            // Before the race is asked for, so that no Ctrl-C is missed.
            let interrupts = (!detach).then(|| signal(SignalKind::interrupt())).transpose()?;
            let race = client.start_race(&key, &request).await?;
            (client, race, interrupts)
        };
    let race = if detach { race } else { follow_race(&client, race, quiet, interrupts).await? };
    if context.json || !Stream::Out.is_terminal() {
        terminal::print_json(&race)?;
    } else {
        terminal::print(display::race::standings(&race))?;
    }
    if !context.json {
        terminal::print_stderr(display::race::verdict(context, &race));
    }
    Ok(if detach || is_a_cancel { Exit::Done } else { Exit::from(&race) })
}

fn request_for(context: &Context, args: Args) -> Result<RaceRequest> {
    let mut request = RaceRequest::default();
    request.entrants = entrants(&args)?;
    if request.entrants.len() < 2 {
        return Err(Refusal::invalid("a race needs two entrants; repeat --agent or --model").into());
    }
    request.name = args.name;
    let turn = &mut request.turn;
    turn.goal = args.goal.spec();
    (turn.prompt, turn.attachments) = args.prompt.with_attachments(&args.attach)?;
    turn.caller = context.caller();
    turn.cwd = match args.cwd {
        // The path is on the daemon's machine, so it is not resolved here.
        cwd if context.url.is_some() => cwd.map(|it| it.display().to_string()),
        cwd => Some(input::absolute(cwd.as_deref().unwrap_or(Path::new(".")))?),
    };
    turn.from = args.from;
    turn.approve = args.approve;
    turn.sandbox = args.sandbox;
    turn.questions = (!args.detach && Stream::Err.is_terminal()).then_some(QuestionPolicy::Ask);
    turn.timeout_ms = args.timeout.map(millis);
    Ok(request)
}

/// Each agent once for each model. With no agent named, the models race on the default one.
fn entrants(args: &Args) -> Result<Vec<EntrantRequest>> {
    let mut agents = Vec::new();
    for given in &args.agents {
        let (name, model) =
            given.split_once(':').map_or((given.as_str(), None), |(a, m)| (a, Some(m)));
        let mut entrant = EntrantRequest::default();
        entrant.agent = Some(name.to_owned());
        entrant.model = model.map(str::to_owned);
        agents.push(entrant);
    }
    for line in &args.commands {
        let mut entrant = EntrantRequest::default();
        entrant.agent_command = Some(split_command(line)?);
        agents.push(entrant);
    }
    if agents.is_empty() {
        agents.push(EntrantRequest::default());
    }

    let mut entrants = Vec::new();
    for mut entrant in agents {
        if entrant.model.is_some() || args.models.is_empty() {
            entrants.push(entrant);
            continue;
        }
        for model in &args.models {
            entrant.model = Some(model.clone());
            entrants.push(entrant.clone());
        }
    }
    Ok(entrants)
}
