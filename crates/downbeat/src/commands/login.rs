//! `login`.

use anyhow::Result;
use downbeat_acp::{Login, LoginMethod};
use downbeat_domain::{Agent, Failure};
use downbeat_ports::Environment;
use serde_json::json;

use super::Context;
use super::turn::split_command;
use crate::exit::{Exit, Refusal};
use crate::settings::Settings;
use crate::terminal::{self, Table, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat login claude
  downbeat login codex --list
  downbeat login codex --method api-key

The agent keeps the login itself. One that is running may need `close` before it sees a new one.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The agent: claude, codex, gemini, opencode, or one from the settings
    #[arg(required_unless_present = "agent_cmd")]
    agent: Option<String>,
    /// The command line of any ACP agent, in place of a name
    #[arg(long, value_name = "COMMAND LINE", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// The way to log in [default: the first that --list shows]
    #[arg(long, value_name = "ID")]
    method: Option<String>,
    /// Only list the ways to log in
    #[arg(long, conflicts_with = "method")]
    list: bool,
}

/// Needs no daemon: the agent talks to the person at this terminal.
pub async fn login(context: &Context, args: Args) -> Result<Exit> {
    let agent = match &args.agent_cmd {
        Some(line) => Agent::from_command(split_command(line)?),
        None => Agent::named(args.agent.unwrap_or_default()),
    };
    let settings = Settings::load(&context.home)?;
    let cwd = std::env::current_dir()?;
    let found = downbeat_acp::resolve(&settings, &agent, &cwd, &Environment::of_this_process());
    let found = found.map_err(|failure| Refusal::invalid(failure.message))?;
    let login = Login::of(found, &cwd).await.map_err(refusal)?;
    let methods = login.methods();
    let name = clean::line(&agent.name);
    let none = format!("{name} offers no way to log in");
    if args.list {
        let row = |it: &LoginMethod| [paint::bold(clean::line(&it.id)), clean::line(&it.name)];
        let table = || Table::new(["METHOD", "NAME"], methods.iter().map(row));
        return context.print_list(methods, &none, table);
    }
    let first = methods.first().ok_or_else(|| Refusal::invalid(none))?;
    let method = match &args.method {
        None => first,
        Some(id) => methods.iter().find(|method| &method.id == id).ok_or_else(|| {
            let ids = methods.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(", ");
            Refusal::invalid(format!(
                "{name} has no way to log in called {id:?}; choose one of: {ids}"
            ))
        })?,
    };
    terminal::print_stderr(paint::dim(format!("{name}: {}", clean::line(&method.name))));
    login.run(method).await.map_err(refusal)?;
    let done = json!({ "agent": agent.name, "method": method.id });
    context.print(&done, || format!("{name} has finished its login"))
}

fn refusal(failure: Failure) -> Refusal {
    Refusal::new(failure.code, failure.message)
}
