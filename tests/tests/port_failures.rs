//! What the host does when a port fails. The failing port is a `mockall` mock, which also fails the
//! test on any call that it does not expect.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

use std::sync::Arc;
use std::time::Duration;

use downbeat_conformance::{Fixture, ManualClock, ScriptedRuntime};
use downbeat_domain::{
    Agent, Cursor, ErrorCode, FailureCode, Outcome, Result, SandboxLevel, Scope, Timestamp,
};
use downbeat_host::{Host, Submit};
use downbeat_memory::MemoryStore;
use downbeat_ports::{MockPublisher, MockRuntimeController, MockStore, RuntimeError, Signals};
use downbeat_tests::SqliteFile;

fn hello() -> Submit {
    Submit::to_new_session(Agent::named("claude"), "/project", "Hello")
}

fn stopped_clock() -> Arc<ManualClock> {
    Arc::new(ManualClock::new(Timestamp::from_millis(0)))
}

#[tokio::test]
async fn a_prompt_that_the_store_cannot_commit_is_refused_and_reaches_no_agent() -> Result<()> {
    let rows = Arc::new(MemoryStore::new());
    let full = ErrorCode::StoreUnavailable.because("the disk is full");
    let mut store = MockStore::new();
    store.expect_signals().return_const(Signals::new(Cursor(0)));
    let (readable, writable) = (rows.clone(), rows);
    store.expect_read().returning(move |job| readable.read_now(job));
    // Start-up's write succeeds, and the prompt's does not.
    store.expect_write().once().returning(move |_, job| writable.write_now(job));
    let error = full.clone();
    store.expect_write().once().returning(move |_, _| Err(error.clone()));
    let no_agents = MockRuntimeController::new();
    let host = Host::builder(Arc::new(store), Arc::new(no_agents)).open().await?;

    assert_eq!(host.submit(hello()).await, Err(full));

    host.step().await?;
    assert_eq!(host.read(|read| read.workload()).await?.open_operations, 0);
    Ok(())
}

#[tokio::test]
async fn an_agent_that_cannot_start_fails_its_turn_with_the_cause_and_is_released() -> Result<()> {
    let database = SqliteFile::default();
    let cause = FailureCode::AgentNotFound.because("claude is not installed");
    let mut agents = MockRuntimeController::new();
    let refusal = RuntimeError::Refused(cause.clone());
    agents.expect_start().once().returning(move |_, _| Err(refusal.clone()));
    agents.expect_is_alive().return_const(false);
    agents.expect_stop().returning(|_, _| Err(RuntimeError::Gone));
    agents.expect_reports().returning(|_, _| Err(RuntimeError::Gone));
    agents.expect_release().once().returning(|_| Ok(()));
    let clock = stopped_clock();
    let builder = Host::builder(database.open().await?, Arc::new(agents));
    let host = builder.clock(clock.clone()).open().await?;

    let turn = host.submit(hello()).await?;
    host.step().await?;
    clock.advance(Duration::from_secs(60));
    host.step().await?;

    let ended = host.read(move |read| read.turn_view(&turn)).await?;
    assert_eq!((ended.outcome, ended.error), (Some(Outcome::Failed), Some(cause)));
    assert_eq!(host.read(|read| read.workload()).await?.agents, 0);
    host.shutdown().await;
    Ok(())
}

#[tokio::test]
async fn an_agent_whose_runtime_does_not_confirm_the_sandbox_gets_no_prompt() -> Result<()> {
    let (database, clock) = (SqliteFile::default(), stopped_clock());
    let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
    let host = Host::builder(database.open().await?, agents.clone()).clock(clock).open().await?;
    let mut confined = hello();
    confined.submission.sandbox = Some(SandboxLevel::Workspace);

    let turn = host.submit(confined).await?;
    host.step().await?;

    assert!(agents.launches()[0].sandbox.is_some());
    assert_eq!((agents.prompts(), agents.is_running(&turn.session)), (vec![], false));
    let ended = host.read(move |read| read.turn_view(&turn)).await?;
    assert_eq!(ended.error.map(|error| error.code), Some(FailureCode::SandboxUnavailable));
    host.shutdown().await;
    Ok(())
}

#[tokio::test]
async fn an_event_stays_in_the_outbox_until_the_publisher_takes_it() -> Result<()> {
    let database = SqliteFile::default();
    let mut publisher = MockPublisher::new();
    publisher.expect_publish().once().returning(|_| Err("the receiver is down".into()));
    publisher.expect_publish().once().returning(|_| Ok(()));
    let clock = stopped_clock();
    let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
    let builder = Host::builder(database.open().await?, agents.clone()).clock(clock);
    let host = builder.publisher(Arc::new(publisher)).open().await?;
    host.submit(hello()).await?;

    host.step().await?;
    assert_eq!(host.read(|read| read.outbox(10)).await?.len(), 1);

    host.step().await?;
    assert_eq!(host.read(|read| read.outbox(10)).await?, []);
    assert_eq!(agents.prompts().len(), 1, "the delivery itself is not repeated");
    host.shutdown().await;
    Ok(())
}

#[tokio::test]
async fn a_host_that_discards_its_outbox_keeps_the_events_in_the_log() -> Result<()> {
    let database = SqliteFile::default();
    let clock = stopped_clock();
    let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
    let builder = Host::builder(database.open().await?, agents).clock(clock);
    let host = builder.discard_outbox().open().await?;
    host.submit(hello()).await?;

    host.step().await?;

    assert_eq!(host.read(|read| read.outbox(10)).await?, []);
    let log = host.read(|read| read.events(&Scope::Store, Cursor(0), 100)).await?.events;
    assert!(log.iter().any(|event| event.body.ended_operation().is_some()));
    host.shutdown().await;
    Ok(())
}
