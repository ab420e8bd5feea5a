//! An agent's processes, as their owner sees them.

pub mod guard;
pub mod os;
mod program_pages;
mod stderr;
mod tree;

use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::sync::Arc;
use std::{fmt, io};

use downbeat_ports::Environment;
use serde::{Deserialize, Serialize};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::process::{Child, Command};

use self::guard::{GuardCommand, GuardEvent};
pub use self::program_pages::release_program_pages;
pub use self::stderr::{Stderr, with_stderr};
pub use self::tree::{SpawnTime, Tree};
use crate::helper::{Helper, Mode};
use crate::limits;
use crate::lines::{self, Lines};

/// What a guard is to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    /// With no words, the built-in shell agent.
    pub command: Vec<String>,
    pub cwd: String,
    environment: Environment,
    mark: String,
}

impl Program {
    pub fn new(command: Vec<String>, cwd: String, environment: Environment) -> Self {
        Self { command, cwd, environment, mark: uuid::Uuid::new_v4().to_string() }
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Has the guard's own program start it in the sandbox that has `environment`.
    pub fn confine(&mut self, environment: Environment) {
        const THIS_PROGRAM: &str = "/proc/self/exe";
        if self.command.is_empty() {
            self.command = vec![THIS_PROGRAM.into(), format!("__{}", Mode::Shell)];
        }
        self.command.splice(..0, [THIS_PROGRAM, downbeat_sandbox::HELPER_MODE].map(String::from));
        self.environment = environment;
    }

    /// Its tree, as far as that is known before it starts.
    pub fn tree(&self) -> Tree {
        Tree::marked(&self.mark)
    }
}

/// How a process ended. With neither field, nobody saw it.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Exit {
    pub status: Option<i32>,
    pub signal: Option<i32>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |signal| match signal {
            1 => " (SIGHUP)",
            2 => " (SIGINT)",
            6 => " (SIGABRT)",
            9 => " (SIGKILL)",
            11 => " (SIGSEGV)",
            13 => " (SIGPIPE)",
            15 => " (SIGTERM)",
            _ => "",
        };
        match (self.status, self.signal) {
            (Some(status), _) => write!(f, "exited with status {status}"),
            (None, Some(signal)) => write!(f, "was killed by signal {signal}{}", name(signal)),
            (None, None) => f.write_str("was killed because its guard process died"),
        }
    }
}

/// Our ends of an agent's pipes.
pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: Arc<Stderr>,
}

/// The link to a guard. Dropping it kills the guard's tree.
pub struct Guard {
    process: Child,
    commands: Option<OwnedWriteHalf>,
    events: Lines<OwnedReadHalf>,
    /// Set once the guard has reported the agent's exit, or has closed its socket.
    exit: Option<Exit>,
    pub tree: Tree,
}

impl Guard {
    /// Starts `program` under a new guard. `NotFound` means that the agent's program is missing.
    pub async fn start(helper: &Helper, program: &Program) -> io::Result<(Self, Pipes)> {
        let (control, guard_control) = std::os::unix::net::UnixStream::pair()?;
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        guard::send_pipes(&control, [stdin.0.as_fd(), stdout.1.as_fd(), stderr.1.as_fd()])?;
        let pipes = Pipes {
            stdin: pipe::Sender::from_owned_fd(stdin.1.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.0.into())?,
            stderr: Stderr::new(pipe::Receiver::from_owned_fd(stderr.0.into())?),
        };
        let process = Command::from(helper.command(Mode::Guard)?)
            .stdin(OwnedFd::from(guard_control))
            .stdout(Stdio::null())
            .stderr(stderr.1)
            .spawn()
            .map_err(|error| io::Error::other(format!("its guard did not start: {error}")))?;
        control.set_nonblocking(true)?;
        let (events, mut commands) = tokio::net::UnixStream::from_std(control)?.into_split();
        lines::send(&mut commands, program).await?;

        let (events, exit, tree) = (Lines::new(events, limits::LINE_BYTES), None, program.tree());
        let mut this = Self { process, commands: Some(commands), events, exit, tree };
        match this.next_event().await {
            Some(GuardEvent::Started { guard, agent }) => {
                (this.tree.guard, this.tree.agent) = (guard, agent)
            }
            Some(GuardEvent::NotStarted { missing, error }) => {
                this.ended().await;
                let kind = if missing { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
                return Err(io::Error::new(kind, error));
            }
            Some(GuardEvent::Lingering | GuardEvent::Exited(_)) | None => {
                this.kill();
                this.ended().await;
                return Err(io::Error::other(with_stderr("its guard ended", &pipes.stderr.tail())));
            }
        }
        Ok((this, pipes))
    }

    /// Has the guard leave the rest of the tree alive when the agent ends, until [`Self::kill`].
    pub async fn linger(&mut self) {
        let Some(commands) = &mut self.commands else { return };
        if let Err(error) = lines::send(commands, &GuardCommand::Linger).await {
            return tracing::debug!(%error, "the guard has already ended");
        }
        // Without its reply, it might see the agent's exit before the command.
        if tokio::time::timeout(limits::GUARD_REPLY, self.next_event()).await.is_err() {
            tracing::debug!("the guard did not confirm a command");
        }
    }

    /// Tells the guard to kill its tree.
    pub fn kill(&mut self) {
        self.commands = None;
    }

    /// Waits until the whole tree is dead, and returns the agent's exit. Safe to drop and repeat.
    pub async fn ended(&mut self) -> Exit {
        while self.next_event().await.is_some() {}
        let exit = *self.exit.get_or_insert_default();
        if !self.process.wait().await.is_ok_and(|status| status.success()) {
            self.tree.clone().kill().await;
        }
        exit
    }

    /// Whether the guard has not yet reported the agent's exit.
    pub fn agent_runs(&self) -> bool {
        self.exit.is_none()
    }

    /// Reads the next event. An exit is saved, so that no caller can miss it.
    async fn next_event(&mut self) -> Option<GuardEvent> {
        let event = serde_json::from_slice(self.events.next().await.ok()??).ok()?;
        if let GuardEvent::Exited(exit) = event {
            self.exit = Some(exit);
        }
        Some(event)
    }
}
