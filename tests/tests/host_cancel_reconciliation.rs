//! H1 to H3: what the host records when a runtime cannot confirm a cancel, on a real SQLite file.
//!
//! The host has no worker, so an operation is retried only when the test calls `step`.
//! `downbeat-conformance` builds its suite for other stores from this file, so each test opens with
//! the same line.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panic")]

use std::sync::Arc;
use std::time::Duration;

use downbeat_conformance::{Fixture, ManualClock, Method, ScriptedRuntime};
use downbeat_domain::{
    Agent, AgentInfo, CancelReason, CancelVerdict, ConversationStart, FailureCode, NewSession,
    Operation, OperationResult, OperationStatus, Outcome, Phase, Report, Result, SessionKey, Task,
    Timestamp, Turn, TurnKey, Tx,
};
use downbeat_host::{CancelStatus, Config, Host};
use downbeat_ports::{Launch, RuntimeController, Store};
use downbeat_tests::SqliteFile;

/// H1. The agent reports a success from before the cancel, and that outcome stands.
#[tokio::test]
async fn unconfirmed_cancel_keeps_earlier_success() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let clock = Arc::new(ManualClock::new(ms(1000)));
    let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
    let turn = start_turn(&store, &agents).await?;
    agents.reply_to_cancels([CancelVerdict::DeliveryUnconfirmed]);
    let host = Host::builder(store, agents.clone()).clock(clock.clone()).open().await?;

    let report = host.cancel(&turn, false).await?;
    assert_eq!(report.status, CancelStatus::InProgress);
    let cancel = report.operation.expect("the cancel is stored");
    assert_waits_for_confirmation(&host, &cancel).await?;
    assert_eq!(agents.calls(Method::Cancel).len(), 1);

    complete_at_3(&host, &agents, &turn).await?;
    clock.set(ms(2000));
    host.step().await?;
    assert_found_turn_completed(&host, &cancel).await?;
    assert_eq!(agents.calls(Method::Cancel).len(), 1);

    host.shutdown().await;
    Ok(())
}

/// H2. A runtime that no longer has the turn has not seen it stop: it may have finished.
#[tokio::test]
async fn target_absent_after_unconfirmed_is_not_canceled() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let clock = Arc::new(ManualClock::new(ms(1000)));
    let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
    let turn = start_turn(&store, &agents).await?;
    agents.reply_to_cancels([CancelVerdict::DeliveryUnconfirmed, CancelVerdict::TargetAbsent]);
    let host = Host::builder(store, agents.clone()).clock(clock.clone()).open().await?;

    let report = host.cancel(&turn, false).await?;
    assert_eq!(report.status, CancelStatus::InProgress);
    let cancel = report.operation.expect("the cancel is stored");
    assert_eq!(agents.calls(Method::Cancel).len(), 1);

    clock.set(ms(2000));
    host.step().await?;
    assert_waits_for_confirmation(&host, &cancel).await?;
    assert_eq!(read_turn(&host, &turn).await?.phase(), Phase::Running);
    assert_eq!(agents.calls(Method::Cancel).len(), 2);

    complete_at_3(&host, &agents, &turn).await?;
    clock.set(ms(4000));
    host.step().await?;
    assert_found_turn_completed(&host, &cancel).await?;
    assert_eq!(agents.calls(Method::Cancel).len(), 2);

    host.shutdown().await;
    Ok(())
}

/// H3. A runtime that has lost its state fails the turn as unknown. The call itself is no error.
#[tokio::test]
async fn cancel_with_lost_state_fails_as_unknown() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let agents = Arc::new(ScriptedRuntime::new(Arc::new(ManualClock::new(ms(0)))));
    let turn = start_turn(&store, &agents).await?;
    agents.reply_to_cancels([CancelVerdict::StateLost]);
    // This host is on the system's clock. No timeout may end the attempt on a slow machine.
    let mut config = Config::default();
    config.timing.cancel_grace = Duration::from_secs(3600);
    config.timing.call_timeout = Duration::from_secs(3600);
    let host = Host::builder(store, agents).config(config).open().await?;

    let report = host.cancel(&turn, false).await?;

    assert_eq!(report.status, CancelStatus::Settled(Outcome::Failed));
    let result = read_turn(&host, &turn).await?.result().cloned().expect("the turn has settled");
    assert_eq!(result.outcome, Outcome::Failed);
    assert_eq!(result.error.map(|error| error.code), Some(FailureCode::ExecutionStatusUnknown));

    host.shutdown().await;
    Ok(())
}

fn ms(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

/// Stores a turn that has been running since 2, and starts its agent.
async fn start_turn(store: &Arc<dyn Store>, agents: &ScriptedRuntime) -> Result<TurnKey> {
    let session = SessionKey::new(&"workspace".parse()?, &"session".parse()?);
    let turn = session.turn(&"turn-1".parse()?);
    let agent = Agent::named("claude-code");

    let new = NewSession::new(session.clone(), agent.clone(), "/project");
    let create = move |tx: &mut Tx<'_>| {
        tx.create_session(&new)?;
        let runtime = tx.register_runtime(&new.key, &ConversationStart::Fresh)?.id;
        tx.runtime_ready(&runtime, &AgentInfo::default())?;
        Ok(runtime)
    };
    let runtime = store.transact(&session, ms(1), create).await?;

    let key = session.clone();
    let running = Report::Phase { turn: turn.to_ref(), phase: Phase::Running };
    assert!(store.transact(&session, ms(2), move |tx| tx.apply_report(&key, &running)).await?);

    let launch = Launch::new(session, agent, "/project".to_owned(), Duration::MAX);
    agents.start(&runtime, launch).await.expect("the agent starts");
    Ok(turn)
}

/// Has the agent report that the turn completed at 3, and waits until the host has committed that.
async fn complete_at_3(host: &Host, agents: &ScriptedRuntime, turn: &TurnKey) -> Result<()> {
    let ended = Report::Ended { turn: turn.to_ref(), result: Outcome::Completed.into() };
    agents.report_at(&turn.session, ms(3), ended);
    let settled = tokio::time::timeout(Duration::from_secs(120), host.wait_for_turn(turn));
    settled.await.expect("the report ends the turn")?;
    assert_eq!(read_turn(host, turn).await?.settled_at, Some(ms(3)));
    Ok(())
}

async fn assert_waits_for_confirmation(host: &Host, cancel: &Operation) -> Result<()> {
    let stored = reread(host, cancel).await?;
    assert_eq!(stored.status(), OperationStatus::Prepared);
    let Task::Cancel(task) = &stored.task else { panic!("{stored:?}") };
    assert!(task.delivery_unconfirmed);
    assert_eq!(task.reason, CancelReason::UserRequested);
    Ok(())
}

async fn assert_found_turn_completed(host: &Host, cancel: &Operation) -> Result<()> {
    let stored = reread(host, cancel).await?;
    assert_eq!(stored.status(), OperationStatus::Completed);
    assert_eq!(stored.result(), Some(OperationResult::AlreadySettled));
    let turn = read_turn(host, &cancel.subject.turn).await?;
    assert_eq!(turn.outcome(), Some(Outcome::Completed));
    assert_eq!(turn.result().unwrap().error, None);
    Ok(())
}

async fn reread(host: &Host, operation: &Operation) -> Result<Operation> {
    let was = operation.clone();
    host.read(move |read| read.operation(&was.session().workspace, &was.id)).await
}

async fn read_turn(host: &Host, turn: &TurnKey) -> Result<Turn> {
    let key = turn.clone();
    host.read(move |read| read.turn(&key)).await
}
