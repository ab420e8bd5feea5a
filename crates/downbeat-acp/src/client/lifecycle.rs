//! Starts one agent, reads it until its process tree is dead, and then reports it gone.
//!
//! # Invariant: a runtime is gone only when its whole tree is dead
//!
//! [`run`] is the only place that sets `gone` for an agent that was started, and it does so
//! after the guard has ended and the last line has been read.

use std::io;
use std::sync::Arc;

use downbeat_domain::{AgentInfo, Failure, FailureCode, Report};
use downbeat_ports::{RuntimeError, Stop};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::handshake::{Handshake, HandshakeError};
use super::reader::Reader;
use super::{Client, State};
use crate::call::LaunchPlan;
use crate::lines::{self, Lines};
use crate::process::{Exit, Guard, Pipes, with_stderr};
use crate::sandbox::{SandboxPlan, known_agent};
use crate::{limits, off_thread};

/// Why an agent did not start.
enum StartError {
    Refused(Failure),
    /// The step at which the agent ended.
    Ended(&'static str),
    /// The step at which time ran out.
    TimedOut(&'static str),
}

pub async fn run(client: Arc<Client>, plan: Box<LaunchPlan>) {
    let plan = match client.confine(plan).await {
        Ok(plan) => plan,
        Err(failure) => return client.update(|state| state.refuse(failure)),
    };
    let deadline = Instant::now().checked_add(plan.timeout).unwrap_or_else(far_future);
    let (mut guard, Pipes { stdin, stdout, stderr }) = match spawn(&client, &plan, deadline).await {
        Ok(started) => started,
        Err(failure) => return client.update(|state| state.refuse(failure)),
    };
    let (sender, unsent) = mpsc::channel(limits::UNSENT_LINES);
    let mut pipe_tasks = JoinSet::new();
    pipe_tasks.spawn(lines::write_all(unsent, stdin));
    pipe_tasks.spawn(Arc::clone(&stderr).drain());
    client.update(|state| {
        state.conversation.peer.open(sender);
        state.tree = Some(guard.tree.clone());
    });

    let stdout = Lines::new(stdout, limits::LINE_BYTES);
    let reader =
        Reader { client: &client, plan: &plan, tree: guard.tree.clone(), stdout, stderr: &stderr };
    let read = async {
        reader.run().await;
        client.update(|state| state.stdout_closed = true);
    };
    let (start_error, (), ()) = tokio::join!(
        handshake_or_kill(&client, &plan, deadline),
        read,
        supervise(&client, &mut guard)
    );
    client.close_sandbox().await;

    client.update(|state| {
        match start_error {
            None => {
                let cause = exit_cause(state, "the agent", &stderr.tail());
                state.conversation.outbox.push(Report::Exited { cause });
            }
            Some(StartError::Ended(_)) if state.stop.is_some() => {
                state.started = Some(Err(RuntimeError::Gone))
            }
            Some(start_error) => {
                state.refuse(describe_start_error(start_error, state, &plan, &stderr.tail()))
            }
        }
        state.gone = true;
    });
}

fn far_future() -> Instant {
    Instant::now() + std::time::Duration::from_secs(u32::MAX.into())
}

async fn spawn(
    client: &Client,
    plan: &LaunchPlan,
    deadline: Instant,
) -> Result<(Guard, Pipes), Failure> {
    let (name, cwd) = (&plan.name, plan.program.cwd.clone());
    if !off_thread(move || std::path::Path::new(&cwd).is_dir()).await {
        let message = format!("the folder {} does not exist; create it again", plan.program.cwd);
        return Err(FailureCode::AgentStartFailed.because(message));
    }
    // Dropping a guard kills what it started, so a timeout leaves no process behind.
    let started =
        timeout_at(deadline + limits::EXIT_GRACE, Guard::start(&client.helper, &plan.program));
    started.await.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
        match error.kind() {
            io::ErrorKind::NotFound => FailureCode::AgentNotFound.because(format!(
                "{name} or its interpreter is missing ({error}); install it again"
            )),
            _ => FailureCode::AgentStartFailed
                .because(format!("{name} could not be started: {error}")),
        }
    })
}

/// Carries out the handshake. An agent that fails it is killed.
async fn handshake_or_kill(
    client: &Client,
    plan: &LaunchPlan,
    deadline: Instant,
) -> Option<StartError> {
    let mut handshake = Handshake::new(client, plan);
    let result: Result<AgentInfo, _> = match timeout_at(deadline, handshake.run()).await {
        Ok(Ok(info)) => Ok(info),
        Ok(Err(HandshakeError::Refused(failure))) => Err(StartError::Refused(failure)),
        Ok(Err(HandshakeError::Ended)) => return Some(StartError::Ended(handshake.step)),
        Err(_) => Err(StartError::TimedOut(handshake.step)),
    };
    client.restore_settings().await;
    client.update(|state| {
        match &result {
            Ok(info) => state.started = Some(Ok(info.clone())),
            Err(_) => state.stop = Some(Stop::Now),
        }
        result.err()
    })
}

/// Waits until the tree is dead, and kills it on a stop or when stdout closes.
async fn supervise(client: &Client, guard: &mut Guard) {
    let exit = tokio::select! {
        exit = guard.ended() => exit,
        () = client.until(|state| state.stop.is_some() || state.stdout_closed) => {
            shut_down(client, guard).await
        }
    };
    client.update(|state| state.exit = Some(exit));
}

/// Closes the agent's stdin, and kills what does not end by itself in time.
async fn shut_down(client: &Client, guard: &mut Guard) -> Exit {
    if client.inspect(|state| state.stop == Some(Stop::Gently)) {
        guard.linger().await;
    }
    client.update(|state| state.conversation.peer.close());
    let now = client.until(|state| state.stop == Some(Stop::Now) || state.fault.is_some());
    tokio::select! {
        exit = guard.ended() => return exit,
        _ = timeout(limits::EXIT_GRACE, now) => {}
    }
    client.update(|state| {
        if state.stop.is_none() && guard.agent_runs() {
            let message = "the agent closed its stdout, and was stopped";
            state.fault.get_or_insert(FailureCode::AgentExited.because(message));
        }
    });
    guard.kill();
    if let Ok(exit) = timeout(limits::EXIT_GRACE, guard.ended()).await {
        return exit;
    }
    tracing::warn!("a guard did not end its tree in time");
    guard.tree.clone().kill().await;
    guard.ended().await
}

fn exit_cause(state: &State, who: &str, stderr: &str) -> Failure {
    let what = match state.stop {
        Some(_) => format!("{who} was stopped"),
        None => format!("{who} {}", state.exit.unwrap_or_default()),
    };
    let cause = state.fault.clone().unwrap_or_else(|| FailureCode::AgentExited.because(what));
    cause.code.because(with_stderr(cause.message, stderr))
}

fn describe_start_error(
    start_error: StartError,
    state: &State,
    plan: &LaunchPlan,
    stderr: &str,
) -> Failure {
    let name = &plan.name;
    let has_timed_out = matches!(start_error, StartError::TimedOut(_));
    let mut message = match (start_error, &state.fault) {
        (StartError::Refused(failure), _) if failure.code != FailureCode::AgentStartFailed => {
            return failure;
        }
        (StartError::Refused(failure), _) => failure.message,
        (StartError::Ended(step), Some(fault)) => {
            format!("{name} did not answer `{step}`: {fault}")
        }
        (StartError::Ended(step), None) => {
            format!("{name} {} before it answered `{step}`", state.exit.unwrap_or_default())
        }
        (StartError::TimedOut(step), _) => format!(
            "{name} did not answer `{step}` within {:?}; check that it speaks ACP, or allow it longer",
            plan.timeout
        ),
    };
    if !state.conversation.last_stray_line.is_empty() {
        message += &format!("; it printed {:?}", state.conversation.last_stray_line);
    }
    let mut code = FailureCode::AgentStartFailed;
    if plan.sandbox.as_ref().is_some_and(SandboxPlan::is_unasked) {
        message += "; it ran in a read-only sandbox, so name the folders that it needs in `write` \
                    under [sandbox]";
        // The sandbox has room only for the state of known agents, so the host may try without.
        match known_agent(plan.profile, &plan.program) {
            None if !has_timed_out => code = FailureCode::StartFailedInSandbox,
            _ => message += ", or use --sandbox off",
        }
    }
    code.because(with_stderr(message, stderr))
}
