//! `options`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use downbeat_api::OptionsRequest;
use downbeat_domain::{AgentCommand, OptionsView, SessionName};

use super::Context;
use super::turn::split_command;
use crate::exit::Exit;
use crate::input;
use crate::terminal::{self, Table, clean, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat options api
  downbeat options --agent claude --model haiku

Choose with `run --mode`, `--model`, `--effort` and `--option ID=VALUE`. A command is a prompt.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session whose agent's options to list
    #[arg(conflicts_with_all = ["agent", "agent_cmd", "model", "cwd"])]
    session: Option<SessionName>,
    /// Start this agent only to ask it [default: that of a new session]
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,
    /// The command line of any ACP agent, in place of a name
    #[arg(long, value_name = "COMMAND LINE", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// List the options that it has with this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// The folder to start it in, which may have commands of its own [default: this one]
    #[arg(short = 'C', long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

pub async fn options(context: &Context, args: Args) -> Result<Exit> {
    let view = match &args.session {
        Some(session) => context.client().await?.options(session.as_str()).await?,
        None => {
            let request = request(context, args)?;
            context.client().await?.options_of_agent(&request).await?
        }
    };
    let parts = parts(&view);
    if !view.listed {
        let why = "the agent lists its options when it next starts; `options --agent` asks now";
        terminal::print_stderr(paint::dim(why));
    }
    match context.json {
        true => terminal::print_json(&view).map(|()| Exit::Done),
        false => context.print_list(&parts, "there is nothing to choose", || parts.join("\n\n")),
    }
}

fn request(context: &Context, args: Args) -> Result<OptionsRequest> {
    let mut request = OptionsRequest::default();
    request.agent = args.agent;
    request.agent_command = args.agent_cmd.as_deref().map(split_command).transpose()?;
    request.model = args.model;
    request.caller = context.caller();
    request.cwd = match (&context.url, args.cwd) {
        // The path is on the daemon's machine, so it is not resolved here.
        (Some(_), cwd) => cwd.map(|cwd| cwd.display().to_string()),
        (None, cwd) => Some(input::absolute(cwd.as_deref().unwrap_or(Path::new(".")))?),
    };
    Ok(request)
}

/// A paragraph for each setting, since a table would cut its choices, and then the commands.
fn parts(view: &OptionsView) -> Vec<String> {
    let mut settings = vec![
        setting("mode", view.mode.as_deref(), &view.modes),
        setting("model", view.model.as_deref(), &view.models),
    ];
    settings.extend(view.options.iter().map(|it| setting(&it.id, Some(&it.value), &it.choices)));
    let commands = Table::new(["COMMAND", "WHAT IT DOES"], view.commands.iter().map(command));
    let commands = (!view.commands.is_empty()).then(|| commands.to_string());
    settings.into_iter().flatten().chain(commands).collect()
}

fn setting(id: &str, value: Option<&str>, choices: &[String]) -> Option<String> {
    let id = paint::bold(clean::line(id));
    let value = value.map(|value| format!(" = {}", clean::line(value))).unwrap_or_default();
    (!choices.is_empty()).then(|| format!("{id}{value}\n  {}", clean::line(&choices.join(", "))))
}

fn command(command: &AgentCommand) -> [String; 2] {
    [paint::bold(format!("/{}", clean::line(&command.name))), clean::line(&command.description)]
}
