//! Running another program.

use downbeat_ports::Environment;
use tokio::process::Command;

/// `program`, with this process's environment less Downbeat's own secrets. An agent can write a
/// git hook or a script that it runs.
pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(Environment::of_this_process().iter());
    command
}
