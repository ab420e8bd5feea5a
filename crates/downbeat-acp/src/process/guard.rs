//! The guard: the parent of one agent, and of every orphan under it.
//!
//! # Invariant: the guard exits only when it has no descendant left
//!
//! As a subreaper it inherits whatever detaches, so "no children" means "no descendants". It
//! kills them all when the agent ends, or when its control socket closes, which is how its owner
//! asks for that and also what happens when the owner dies. After [`GuardCommand::Linger`] only a
//! closed socket makes it kill them. Where there are no subreapers, it searches for them instead.
//!
//! The control socket is its stdin. The owner sends the agent's three pipes, then a [`Program`],
//! which keeps the environment out of `argv`, and then any [`GuardCommand`]. The guard sends back
//! [`GuardEvent`]s.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::io::{Errno, FdFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use tokio::net::unix::OwnedWriteHalf;
use tokio::signal::unix::{SignalKind, signal};

use super::os::{self, ProcessId};
use super::tree::{self, MARK_VARIABLE};
use super::{Exit, Program};
use crate::helper::{Helper, Mode};
use crate::limits;
use crate::lines::{self, Lines};

/// How often a process that was missed, or is slow to die, is killed again.
const KILL_INTERVAL: Duration = Duration::from_millis(100);

/// What an owner tells its guard.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardCommand {
    /// Let the agent's descendants outlive it. It may be a wrapper that exits while the program
    /// under it still saves its context, as Claude Code's adapter does. Only a subreaper can, so
    /// this has no effect outside Linux.
    Linger,
}

/// What a guard tells its owner.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardEvent {
    Started { guard: Option<ProcessId>, agent: Option<ProcessId> },
    NotStarted { missing: bool, error: String },
    Lingering,
    Exited(Exit),
}

pub async fn main() -> io::Result<()> {
    os::adopt_orphans()?;
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminated = signal(SignalKind::terminate())?;
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let pipes = receive_pipes(&control)?;
    control.set_nonblocking(true)?;
    let (commands, mut owner) = tokio::net::UnixStream::from_std(control)?.into_split();
    let mut commands = Lines::new(commands, limits::LINE_BYTES);
    let Some(program) = commands.next().await? else { return Ok(()) };

    let program: Program = serde_json::from_slice(program)?;
    let mut marked = program.tree();
    let agent = match spawn(program, pipes) {
        Ok(agent) => agent,
        Err(error) => {
            let missing = error.kind() == io::ErrorKind::NotFound;
            send_event(&mut owner, GuardEvent::NotStarted { missing, error: error.to_string() })
                .await;
            return Ok(());
        }
    };
    let identify = |pid: Pid| Some(os::process(pid.as_raw_pid())?.id);
    let guard = identify(rustix::process::getpid());
    marked.agent = identify(agent);
    send_event(&mut owner, GuardEvent::Started { guard, agent: marked.agent }).await;
    super::release_program_pages();

    let (mut agent_ended, mut lingers, mut ending) = (false, false, false);
    while reap(agent, &mut owner, &mut agent_ended).await? {
        ending |= agent_ended && !lingers;
        if ending {
            let all = os::processes();
            let tree = tree::with_descendants(&all, |p| Some(p.id) == guard, |_| true);
            tree.iter().skip(1).for_each(|descendant| os::kill(descendant.id));
        }
        let asked_to_end = tokio::select! {
            line = commands.next(), if !ending => {
                let line = line.ok().flatten();
                let command = line.and_then(|line| serde_json::from_slice(line).ok());
                lingers = matches!(command, Some(GuardCommand::Linger));
                if lingers {
                    send_event(&mut owner, GuardEvent::Lingering).await;
                }
                !lingers
            }
            _ = terminated.recv(), if !ending => true,
            _ = child_ended.recv() => false,
            () = tokio::time::sleep(KILL_INTERVAL), if ending => false,
        };
        ending |= asked_to_end;
        // The search goes first, while the agent still leads to its children and its group.
        if asked_to_end && !os::SYSTEM.adopts_orphans {
            marked.clone().kill().await;
        }
        // Once the agent is reaped, its pid may be another's.
        if asked_to_end && !agent_ended {
            kill_group(agent);
        }
    }
    if !os::SYSTEM.adopts_orphans {
        marked.kill().await;
    }
    Ok(())
}

fn spawn(program: Program, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Pid> {
    let mut command = match program.command.split_first() {
        Some((name, arguments)) => {
            let mut command = Command::new(name);
            command.args(arguments);
            command
        }
        None => Helper::ThisProgram.command(Mode::Shell)?,
    };
    command.env_clear().envs(program.environment.iter()).env(MARK_VARIABLE, &program.mark);
    command.current_dir(&program.cwd).env("PWD", &program.cwd);
    let agent = command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()?;
    Ok(Pid::from_child(&agent))
}

/// Reaps the children that have ended, and returns whether any is left.
async fn reap(agent: Pid, owner: &mut OwnedWriteHalf, agent_ended: &mut bool) -> io::Result<bool> {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == agent => {
                let exit =
                    Exit { status: status.exit_status(), signal: status.terminating_signal() };
                if !os::SYSTEM.adopts_orphans {
                    kill_group(agent);
                }
                send_event(owner, GuardEvent::Exited(exit)).await;
                *agent_ended = true;
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return Ok(true),
            Err(Errno::CHILD) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
    }
}

fn kill_group(agent: Pid) {
    if let Err(error) = rustix::process::kill_process_group(agent, Signal::KILL) {
        tracing::debug!(%error, "the agent's process group is already gone");
    }
}

async fn send_event(owner: &mut OwnedWriteHalf, event: GuardEvent) {
    if let Err(error) = lines::send(owner, &event).await {
        tracing::debug!(%error, "the guard's owner is gone");
    }
}

/// Sends the agent's stdin, stdout and stderr over a guard's control socket.
pub fn send_pipes(control: &UnixStream, pipes: [BorrowedFd<'_>; 3]) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = SendAncillaryBuffer::new(&mut buffer);
    attached.push(SendAncillaryMessage::ScmRights(&pipes));
    rustix::net::sendmsg(control, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
    Ok(())
}

fn receive_pipes(control: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = RecvAncillaryBuffer::new(&mut buffer);
    let byte = &mut [0];
    rustix::net::recvmsg(control, &mut [IoSliceMut::new(byte)], &mut attached, RecvFlags::empty())?;
    let pipes: Vec<_> = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(pipes)) => pipes.collect(),
        _ => Vec::new(),
    };
    for pipe in &pipes {
        rustix::io::fcntl_setfd(pipe, FdFlags::CLOEXEC)?;
    }
    pipes.try_into().map_err(|_| io::Error::other("the agent's pipes did not arrive"))
}
