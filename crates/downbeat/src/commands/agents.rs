//! `agents`.

use anyhow::Result;
use downbeat_ports::Environment;
use downbeat_server::AgentListing;

use super::Context;
use crate::display;
use crate::exit::Exit;
use crate::settings::Settings;
use crate::terminal::{Table, clean, paint};

/// Needs no daemon: an agent is found with its caller's PATH, which is this process's.
pub fn agents(context: &Context) -> Result<Exit> {
    let agents = Settings::load(&context.home)?.agents(&Environment::of_this_process());
    context.print(&agents, || Table::new(["AGENT", "STATUS", "COMMAND"], agents.iter().map(row)))
}

fn row(agent: &AgentListing) -> [String; 3] {
    let is_default = if agent.default { " (default)" } else { "" };
    let words: Vec<_> = agent.command.iter().map(|word| display::quoted(word)).collect();
    let (status, command) = match (agent.installed, &agent.install) {
        (true, _) => (paint::green("installed"), words.join(" ")),
        (false, Some(install)) => (paint::dim("missing"), format!("to install: {install}")),
        (false, None) => (paint::red("missing"), words.join(" ")),
    };
    [format!("{}{is_default}", paint::bold(clean::line(&agent.name))), status, command]
}
