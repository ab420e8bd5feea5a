//! The `downbeat` command: a client of the daemon's HTTP API, and the daemon itself.

mod ask;
mod chat;
mod commands;
mod daemon;
mod display;
mod exit;
mod follow;
mod home;
mod input;
mod settings;
mod terminal;
mod text;
mod top;

use std::process::ExitCode;

use crate::commands::Cli;
use crate::exit::Refusal;

fn main() -> ExitCode {
    downbeat_acp::run_helper_if_asked();
    commands::complete_if_asked();
    let cli = match Cli::read() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && asks_for_json() => {
            let usage = error.to_string();
            let refusal = Refusal::invalid(usage.trim_start_matches("error: ").trim_end());
            return exit::report(&refusal.into(), true).into();
        }
        Err(error) => error.exit(),
    };
    let as_json = cli.prints_json();
    let ended = cli.execute();
    input::warn_if_stdin_is_unread();
    ended.unwrap_or_else(|error| exit::report(&error, as_json)).into()
}

/// Whether `--json` or `--result` is among arguments that cannot be parsed.
fn asks_for_json() -> bool {
    std::env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json" || word == "--result")
}
