//! The commands, each with its arguments.

mod acp;
mod agents;
mod attach;
mod cancel;
mod chat;
mod close;
mod collaborate;
mod completions;
mod context;
mod daemon;
mod diff;
mod embedded;
mod export;
mod goal;
mod import;
mod land;
mod login;
mod ls;
mod maintenance;
mod missing;
mod new_session;
mod nodes;
mod options;
mod questions;
mod queue;
mod race;
mod report;
mod run;
mod schedule;
mod search;
mod service;
mod several;
mod show;
mod steer;
mod store;
mod transcript;
mod trust;
mod turn;
mod ui;
mod undo;
mod upkeep;
mod wait;
mod watch;
mod when;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use downbeat_domain::{CollaborationKind, WorkspaceId};

pub use self::completions::complete_if_asked;
pub use self::context::Context;
pub use self::goal::GoalArgs;
use crate::exit::{Exit, Refusal};
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  downbeat run --agent shell 'echo hello'          try it, with no account
  downbeat run -a claude -s api 'Fix the tests'    start or carry on the session `api`
  downbeat chat api                                talk to it in this terminal
  downbeat ls                                      see who is working, and who waits for you
  downbeat attach api                              rejoin a turn from any shell

A SESSION is a name, an id, or a unique prefix of an id.
A TURN is an id, a unique prefix of one, its number in the session, or `last`.

Exit codes:
  0 done   1 failed   2 bad input   3 timed out   4 not found   6 conflict   7 paused   130 canceled";

/// A durable host for coding agents
#[derive(Parser)]
#[command(name = "downbeat", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON: one value, or one on each line for a stream
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Whether the command has `--result`, and it was given.
    #[arg(skip)]
    result: bool,
    /// The workspace, which has sessions of its own
    #[arg(long, global = true, help_heading = "Global options", value_name = "NAME")]
    #[arg(default_value_t)]
    workspace: WorkspaceId,
    /// Keep the record in PostgreSQL, such as postgres://host/downbeat
    #[arg(long, global = true, help_heading = "Global options", value_name = "URL")]
    #[arg(env = "DOWNBEAT_STORE", hide_env_values = true)]
    store: Option<String>,
    /// Talk to the daemon at this http or https address, with the token in DOWNBEAT_TOKEN
    #[arg(long, global = true, help_heading = "Global options", env = "DOWNBEAT_URL")]
    url: Option<String>,
    /// Take the token for --url from this file
    #[arg(long, global = true, help_heading = "Global options", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

// Only the command that is run has its arguments built. They come last then, so a doc comment on
// a struct of arguments would replace the command's description.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Talk to an agent in this terminal
    Chat(Box<chat::Args>),
    /// Watch every session live, and answer, open or stop one
    Top,
    /// Send a prompt and stream the turn
    Run(Box<run::Args>),
    /// Tell the agent something while its turn is running
    Steer(steer::Args),
    /// List sessions, newest first
    Ls(ls::Args),
    /// Show what ended, what waits, what changed and what it cost
    Report(report::Args),
    /// Show a session's transcript and its children
    Show(show::Args),
    /// Rejoin a session's turn, questions included
    Attach(attach::Args),
    /// Stream the event log
    Watch(watch::Args),
    /// Wait until sessions have nothing left to run
    Wait(wait::Args),
    /// Show a session's goal or budget, or resume it with more
    Goal(goal::Args),
    /// Have several agents or models try for the same goal; the first to pass wins
    Race(race::Args),
    /// List the questions that wait for an answer
    Pending(questions::PendingArgs),
    /// Answer a question, or fill in a form
    Answer(questions::AnswerArgs),
    /// Stop a turn or a goal, with its children and their commands
    Cancel(cancel::Args),
    /// List, edit, resume or drop the prompts that wait in a session
    #[command(subcommand)]
    Queue(queue::Command),
    /// Send a prompt again and again, at an interval or by a cron line
    #[command(subcommand, after_help = schedule::EXAMPLES)]
    Schedule(schedule::Command),
    /// Approve the plan of a session's last turn, and stream the work
    Implement(run::ImplementArgs),
    /// Show what a session or a turn changed in its folder
    Diff(diff::Args),
    /// Take back a turn's changes to files, and keep every other edit
    Undo(undo::UndoArgs),
    /// Bring back the changes that the latest undo or rewind took back
    Redo(undo::SessionArgs),
    /// Take files and conversation back to before a turn
    Rewind(undo::RewindArgs),
    /// Start a child session that does a task
    #[command(after_help = collaborate::DELEGATE_EXAMPLES)]
    Delegate(collaborate::Args),
    /// Start a child session that may only read, and brings back an answer
    #[command(after_help = collaborate::CONSULT_EXAMPLES)]
    Consult(collaborate::Args),
    /// Carry a session's work on in a new one, with another agent
    #[command(after_help = collaborate::HANDOFF_EXAMPLES)]
    Handoff(collaborate::Args),
    /// Copy a session's history into a new one
    Fork(collaborate::ForkArgs),
    /// List an agent's own conversations, or adopt one with its history
    Import(import::Args),
    /// Commit a worktree session's work onto the branch that it came from
    Land(land::Args),
    /// Print a session's folder
    Path(land::PathArgs),
    /// Let the commands in a repository's .downbeat.toml run
    Trust(trust::Args),
    /// Stop a session's work and end its agent; a later `run` reopens it
    Close(close::CloseArgs),
    /// Change a session's name
    Rename(upkeep::RenameArgs),
    /// Close a session and move it to the trash, or erase it with --purge
    Rm(upkeep::RemoveArgs),
    /// Bring a session back from the trash, with its files
    Restore(upkeep::RestoreArgs),
    /// Erase old sessions, and give their disk space back
    Prune(upkeep::PruneArgs),
    /// Search all transcripts
    Search(search::Args),
    /// Write a transcript as Markdown or JSON
    Export(export::Args),
    /// List the nodes that share the store
    Nodes(nodes::Args),
    /// Open the web page
    Ui(ui::Args),
    /// Check, stop or restart the daemon, or install it as a service
    #[command(subcommand)]
    Daemon(daemon::Command),
    /// Run the daemon in the foreground
    Serve(daemon::ServeArgs),
    /// Be an editor's agent, over ACP on stdio
    Acp(acp::Args),
    /// Serve an agent its tools, over MCP on stdio
    #[command(hide = true)]
    Mcp,
    /// Start the daemon in the background, for another command
    #[command(hide = true)]
    Launch,
    /// List the agents, and which of them are installed
    Agents,
    /// List an agent's modes, models, options and slash commands
    Options(options::Args),
    /// Log in to an agent, in its own way
    Login(login::Args),
    /// Check the store, the settings and the agents
    Doctor,
    /// Write a consistent copy of the store, or restore one
    Backup(maintenance::BackupArgs),
    /// Copy the whole record to PostgreSQL
    #[command(subcommand)]
    Store(store::Command),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(downbeat completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn is_for_this_machine(&self) -> bool {
        matches!(
            self,
            Self::Daemon(_)
                | Self::Serve(_)
                | Self::Acp(_)
                | Self::Agents
                | Self::Login(_)
                | Self::Trust(_)
                | Self::Doctor
                | Self::Backup(_)
                | Self::Store(_)
        )
    }
}

impl Cli {
    /// Reads this process's arguments.
    pub fn read() -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches()?;
        let flag = matches.subcommand().and_then(|(_, args)| args.try_get_one("result").ok()?);
        Ok(Self { result: flag == Some(&true), ..Self::from_arg_matches(&matches)? })
    }

    /// Whether stdout is for JSON, so that an error is printed there too.
    pub fn prints_json(&self) -> bool {
        self.json || self.result
    }

    pub fn execute(self) -> Result<Exit> {
        let Self { command, json, result, workspace, store, url, token_file } = self;
        let [store, url] = [store, url].map(|given| given.filter(|given| !given.is_empty()));
        if url.is_some() && command.is_for_this_machine() {
            let message = "this command works on this machine; leave out --url and DOWNBEAT_URL";
            return Err(Refusal::invalid(message).into());
        }
        // The result takes the place of the events that `--json` would stream.
        let json = json && !result;
        let context =
            &Context { home: Home::locate()?, store, url, token_file, workspace, json, result };
        let ended = match command {
            Command::Chat(args) => block_on(chat::chat(context, *args)),
            Command::Top => block_on(chat::top(context)),
            Command::Run(args) => block_on(run::run(context, *args)),
            Command::Steer(args) => block_on(steer::steer(context, args)),
            Command::Ls(args) => block_on(ls::ls(context, args)),
            Command::Report(args) => block_on(report::report(context, args)),
            Command::Show(args) => block_on(show::show(context, args)),
            Command::Attach(args) => block_on(attach::attach(context, args)),
            Command::Watch(args) => block_on(watch::watch(context, args)),
            Command::Wait(args) => block_on(wait::wait(context, args)),
            Command::Race(args) => block_on(race::race(context, args)),
            Command::Goal(args) => block_on(goal::goal(context, args)),
            Command::Pending(args) => block_on(questions::pending(context, args)),
            Command::Answer(args) => block_on(questions::answer(context, args)),
            Command::Cancel(args) => block_on(cancel::cancel(context, args)),
            Command::Queue(command) => block_on(queue::queue(context, command)),
            Command::Schedule(command) => block_on(schedule::schedule(context, command)),
            Command::Implement(args) => block_on(run::implement(context, args)),
            Command::Diff(args) => block_on(diff::diff(context, args)),
            Command::Undo(args) => block_on(undo::undo(context, args)),
            Command::Redo(args) => block_on(undo::redo(context, args)),
            Command::Rewind(args) => block_on(undo::rewind(context, args)),
            Command::Delegate(args) => block_on(args.start(context, CollaborationKind::Delegate)),
            Command::Consult(args) => block_on(args.start(context, CollaborationKind::Consult)),
            Command::Handoff(args) => block_on(args.start(context, CollaborationKind::Handoff)),
            Command::Fork(args) => block_on(args.start(context)),
            Command::Import(args) => block_on(import::import(context, args)),
            Command::Land(args) => block_on(land::land(context, args)),
            Command::Path(args) => block_on(land::path(context, args)),
            Command::Trust(args) => block_on(trust::trust(context, args)),
            Command::Close(args) => block_on(close::close(context, args)),
            Command::Rm(args) => block_on(upkeep::remove(context, args)),
            Command::Rename(args) => block_on(upkeep::rename(context, args)),
            Command::Restore(args) => block_on(upkeep::restore(context, args)),
            Command::Prune(args) => block_on(upkeep::prune(context, args)),
            Command::Store(command) => block_on(store::store(context, command)),
            Command::Search(args) => block_on(search::search(context, args)),
            Command::Export(args) => block_on(export::export(context, args)),
            Command::Nodes(args) => block_on(nodes::nodes(context, args)),
            Command::Ui(args) => block_on(ui::ui(context, args)),
            Command::Daemon(command) => block_on(daemon::control(context, command)),
            Command::Serve(args) => daemon::serve(context, args),
            Command::Acp(args) => block_on(acp::acp(context, args)),
            Command::Mcp => block_on(async {
                crate::daemon::relay_tools(context.home.clone()).await.map(|()| Exit::Done)
            }),
            Command::Launch => crate::daemon::launch().map(|()| Exit::Done),
            Command::Agents => agents::agents(context),
            Command::Options(args) => block_on(options::options(context, args)),
            Command::Login(args) => block_on(login::login(context, args)),
            Command::Doctor => block_on(maintenance::doctor(context)),
            Command::Backup(args) => block_on(maintenance::backup(context, args)),
            Command::Completions { shell } => completions::print_script(context, shell),
        };
        ended.or_else(|error| block_on(async { Err(missing::with_advice(context, error).await) }))
    }
}

fn block_on(command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(command);
    // A write may be stuck on a reader that has stalled.
    runtime.shutdown_background();
    ended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_in_the_help_parses() {
        Cli::command().debug_assert();
        let mut root = Cli::command();
        root.build();
        let helps = root.get_subcommands().chain([&root]).filter_map(clap::Command::get_after_help);
        let help: String = helps.map(|help| format!("{help}\n")).collect();
        let examples: Vec<_> =
            help.lines().filter_map(|line| line.strip_prefix("  downbeat ")).collect();
        assert!(examples.len() > 20, "{help}");
        for example in examples {
            let command = example.split("  ").next().unwrap().split(['|', '>']).next().unwrap();
            let words = shlex::split(&format!("downbeat {command}")).unwrap();
            assert!(Cli::try_parse_from(words).is_ok(), "{example}");
        }
    }
}
