//! The hidden modes of the embedding program, and how they are started.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::process::{guard, os};
use crate::{keeper, shell};

/// Whether this program has shown that it offers the helper modes.
static OFFERED: AtomicBool = AtomicBool::new(false);

/// Runs this process as a keeper, a guard, the way into a sandbox or the `shell` agent, if it was
/// started as one, and then exits. Otherwise it returns at once.
///
/// Call it at the top of `main`, before any async runtime or thread is started.
pub fn run_helper_if_asked() {
    downbeat_sandbox::run_helper_if_asked();
    OFFERED.store(true, Ordering::Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    let mode = arguments.next().and_then(|word| word.to_str()?.strip_prefix("__")?.parse().ok());
    let Some(mode) = mode else { return };
    let result = run(mode, arguments.collect());
    if let Err(error) = &result {
        crate::complain(format_args!("{mode}: {error}"));
    }
    std::process::exit(result.is_err().into());
}

fn run(mode: Mode, arguments: Vec<OsString>) -> io::Result<()> {
    os::set_name(&mode.to_string());
    if mode != Mode::Shell {
        // Out of reach of the terminal's Ctrl-C and hang-up.
        rustix::process::setsid()?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_millis(100))
        .build()?;
    let result = match mode {
        Mode::Keeper => runtime.block_on(keeper::main(arguments)),
        Mode::Guard => runtime.block_on(guard::main()),
        Mode::Shell => runtime.block_on(shell::main()),
    };
    runtime.shutdown_background();
    result
}

/// What a helper process does. It is also the name that `ps` shows.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
pub enum Mode {
    #[strum(serialize = "downbeat-keeper")]
    Keeper,
    #[strum(serialize = "downbeat-guard")]
    Guard,
    #[strum(serialize = "downbeat-shell")]
    Shell,
}

/// The program that offers the helper modes.
#[derive(Debug, Clone)]
pub enum Helper {
    ThisProgram,
    At(PathBuf),
}

impl Helper {
    /// The command that starts it in `mode`.
    pub fn command(&self, mode: Mode) -> io::Result<Command> {
        let mut command = Command::new(match self {
            Self::At(path) => std::path::absolute(path)?,
            Self::ThisProgram if OFFERED.load(Ordering::Relaxed) => os::this_program()?,
            // Started anyway, it would run its own `main` again, and perhaps start itself again.
            Self::ThisProgram => {
                return Err(io::Error::other(
                    "call `downbeat_acp::run_helper_if_asked()` at the top of `main`, \
                     or name a helper program with `AcpRuntime::with_helper`",
                ));
            }
        });
        command.arg0(mode.to_string()).arg(format!("__{mode}")).current_dir("/");
        Ok(command)
    }
}
