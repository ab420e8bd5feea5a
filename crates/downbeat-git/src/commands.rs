//! Running a user's shell commands.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use downbeat_domain::{Result, SandboxSpec};
use downbeat_ports::{CommandCall, CommandOutcome, Commands, Environment};
use downbeat_sandbox::{Builder, Enforcer, off_thread};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::error::cannot;
use crate::git::{REPOSITORY_VARIABLES, read_tail, wait_while_reading};

/// How much of the end of a command's output is kept.
const OUTPUT_BYTES: usize = 16 << 10;
/// How much of its start is kept besides.
const BEGINNING_BYTES: u64 = 4 << 10;
/// How many refused connections are added to it.
const REFUSALS: usize = 10;

/// Runs the command line from `$2` on, beside a watcher that kills the whole process group once stdin has a line or is closed.
/// Only this process holds the other end, so that also happens after `kill -9`.
///
/// No line means that the command was cut off. Where there is a `/proc`, the watcher then also kills
/// what has left the group, which it knows by the variable `$1`. A command that has ended by itself
/// keeps those, as it may have meant to start a server.
const WITH_WATCHER: &str = r#"exec 3<&0 </dev/null 2>&1
(
    trap '' HUP INT TERM
    read -r _ <&3 || for _ in 1 2 3 4 5; do
        kill -s TERM 0
        marked=$(PATH=$PATH:/usr/bin:/bin; grep -l "$1=1" /proc/[0-9]*/environ | cut -d/ -f3)
        [ -n "$marked" ] || break
        kill -s KILL $marked
    done
    kill -s KILL 0
) >/dev/null 2>&1 &
export "$1=1"
shift
exec "$@" 3<&-"#;

/// [`Commands`] that runs `/bin/sh`, in a process group of its own.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ShellCommands;

#[async_trait]
impl Commands for ShellCommands {
    async fn run(&self, call: &CommandCall) -> Result<CommandOutcome> {
        Self::run_through(&[], call, &own_environment(call)).await
    }

    async fn run_confined(&self, call: &CommandCall, spec: &SandboxSpec) -> Result<CommandOutcome> {
        let launcher = downbeat_sandbox::launcher()?;
        let refusals = Arc::new(Mutex::new(BTreeSet::new()));
        let (spec, environment, noted) = (spec.clone(), own_environment(call), refusals.clone());
        let prepare = move || {
            let mut builder = Builder::new(&spec, Enforcer::choose(&spec.settings)?, &environment)?;
            builder.work_in_folder()?;
            builder.on_refusal(move |said| {
                let mut noted = noted.lock().unwrap_or_else(PoisonError::into_inner);
                if noted.len() < REFUSALS {
                    noted.insert(said);
                }
            });
            builder.build()
        };
        let sandbox = off_thread(prepare).await?;
        let mut outcome = Self::run_through(&launcher, call, sandbox.environment()).await?;
        let restored = sandbox.close().await;
        let refusals = refusals.lock().unwrap_or_else(PoisonError::into_inner);
        outcome.output.extend(refusals.iter().chain(&restored).map(|said| format!("\n{said}")));
        Ok(outcome)
    }
}

impl ShellCommands {
    /// Runs `call` with the words `launcher` before its shell, and `environment` in place of its own.
    async fn run_through(
        launcher: &[String],
        call: &CommandCall,
        environment: &Environment,
    ) -> Result<CommandOutcome> {
        let mut child = Command::new("/bin/sh")
            .args(["-c", WITH_WATCHER, "sh", &unique_variable()])
            .args(launcher)
            .args(["/bin/sh", "-c", &call.command])
            .current_dir(&call.cwd)
            .env_clear()
            .envs(environment.iter())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot("run a command in", &call.cwd))?;
        let mut to_watcher = child.stdin.take();

        let child_output = child.stdout.take();
        let mut output = Vec::new();
        let mut beginning = Vec::new();
        let read = async {
            let Some(mut pipe) = child_output else { return Ok(()) };
            (&mut pipe).take(BEGINNING_BYTES).read_to_end(&mut beginning).await?;
            read_tail(Some(pipe), &mut output, OUTPUT_BYTES).await
        };
        let ended = tokio::time::timeout(call.timeout, wait_while_reading(&mut child, read)).await;
        let mut outcome = CommandOutcome::default();
        outcome.failure = match ended {
            Ok(status) => {
                let status = status.map_err(cannot("wait for a command in", &call.cwd))?;
                if let Some(watcher) = &mut to_watcher {
                    // This fails only if the command has killed its own group, watcher and all.
                    watcher.write_all(b"\n").await.ok();
                }
                (!status.success()).then(|| status.to_string())
            }
            Err(_) => Some(format!("it was killed after {:?}", call.timeout)),
        };
        // Unless the output is long, its end takes in its beginning.
        let room = OUTPUT_BYTES.saturating_sub(output.len());
        output.splice(..0, beginning.split_off(beginning.len().saturating_sub(room)));
        outcome.beginning = String::from_utf8_lossy(&beginning).into_owned();
        outcome.output = String::from_utf8_lossy(&output).into_owned();
        Ok(outcome)
    }
}

fn own_environment(call: &CommandCall) -> Environment {
    call.environment.iter().filter(|(name, _)| !REPOSITORY_VARIABLES.contains(name)).collect()
}

/// The name of a variable that no other command on this machine has.
fn unique_variable() -> String {
    static COMMANDS: AtomicU64 = AtomicU64::new(0);
    let number = COMMANDS.fetch_add(1, Ordering::Relaxed);
    let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("DOWNBEAT_COMMAND_{}_{time}_{number}", std::process::id())
}
