//! `completions`, and answering the shell when its script asks what fits at the cursor.

use std::any::TypeId;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::{Arg, ArgMatches, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell};
use downbeat_api::Client;
use downbeat_domain::{SessionName, SessionView};

use super::{Cli, Context};
use crate::exit::Exit;
use crate::home::Home;
use crate::terminal::{self, clean};

const PROGRAM: &str = "downbeat";
/// The script runs this program with the shell's name in this variable.
const VARIABLE: &str = "DOWNBEAT_COMPLETE";
/// How many of the newest sessions are offered.
const SESSIONS: u32 = 500;
/// How long a key press waits for the daemon.
const PATIENCE: Duration = Duration::from_secs(5);

pub fn print_script(context: &Context, shell: Shell) -> Result<Exit> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_string()).context("that shell is not supported")?;
    let mut script = Vec::new();
    completer.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)?;
    let script = String::from_utf8(script)?;
    match context.json {
        true => terminal::print_json(&serde_json::json!({ "script": script }))?,
        false => terminal::print_verbatim(&script)?,
    }
    Ok(Exit::Done)
}

/// Prints the candidates and exits, if the script ran this program.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(|| with_session_names(public_commands())).var(VARIABLE).complete();
}

/// A hidden command would be offered when no other fits.
fn public_commands() -> clap::Command {
    let mut all = Cli::command().disable_help_subcommand(true);
    // This adds each command's arguments, and the flags for help and version.
    all.build();
    clap::Command::new(PROGRAM)
        .version(env!("CARGO_PKG_VERSION"))
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()))
}

fn with_session_names(command: clap::Command) -> clap::Command {
    let offer = |arg: Arg| {
        // A `name` is one to give, so it must not be in use.
        let is_session = arg.get_value_parser().type_id() == TypeId::of::<SessionName>();
        match is_session && arg.get_id() != "name" {
            true => arg.add(ArgValueCandidates::new(session_names)),
            false => arg,
        }
    };
    command.mut_args(offer).mut_subcommands(with_session_names)
}

/// With no daemon there are none: a key press starts nothing, and has nowhere to show an error.
fn session_names() -> Vec<CompletionCandidate> {
    let candidate = |session: SessionView| {
        let task = session.title.or(session.task).map(|task| clean::line(&task).into());
        CompletionCandidate::new(session.name.as_str()).help(task)
    };
    // Bash puts a candidate on the line as it is, where it must not mean anything else.
    let is_plain = |c: char| c.is_alphanumeric() || "-_./+@".contains(c);
    let sessions = sessions().unwrap_or_default().into_iter();
    sessions.filter(|session| session.name.as_str().chars().all(is_plain)).map(candidate).collect()
}

fn sessions() -> Result<Vec<SessionView>> {
    let context = context_of_line()?;
    let daemon = context.daemon();
    let list = async {
        let client = match context.url {
            Some(_) => context.client().await?,
            None => Client::connect(daemon.endpoint()?.clone(), context.workspace.clone()).await?,
        };
        anyhow::Ok(client.recent_sessions(SESSIONS).await?.0)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { tokio::time::timeout(PATIENCE, list).await? })
}

/// The workspace and the daemon that the unfinished line means.
fn context_of_line() -> Result<Context> {
    let words = std::env::args_os().skip_while(|word| word != "--").skip(1);
    let words: Vec<OsString> = words.filter(|word| !word.is_empty()).collect();
    let given = Cli::command().ignore_errors(true).try_get_matches_from(words)?;
    Ok(Context {
        home: Home::locate()?,
        store: None,
        url: flag::<String>(&given, "url").filter(|url| !url.is_empty()),
        token_file: flag(&given, "token_file"),
        workspace: flag(&given, "workspace").unwrap_or_default(),
        json: false,
        result: false,
    })
}

fn flag<T: Clone + Send + Sync + 'static>(given: &ArgMatches, id: &str) -> Option<T> {
    given.try_get_one(id).ok()?.cloned()
}
