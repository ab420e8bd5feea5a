//! S1 to S15: the life of an operation, on a real SQLite file.
//!
//! Each step is one call of `transact`, with the session that it locks and the time in milliseconds.
//! `downbeat-conformance` builds its suite for other stores from this file, so each test opens with
//! the same line.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panic")]

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;

use downbeat_conformance::{DurableFixture, Fixture};
use downbeat_domain::{
    Action, Agent, Answer, AnswerDelivery, Answered, Cancel, CancelReason, CancelSummary,
    Disposition, ErrorCode, Event, EventBody, FailureCode, FollowUp, Interaction, InteractionKind,
    InteractionRequest, InteractionStatus, Lease, MessageKind, MessageStatus, MessageUpdate,
    NativeChild, NewSession, Operation, OperationResult, OperationState, OperationStatus, Outcome,
    Page, Phase, Report, Result, Role, Rows, Scope, Session, SessionKey, Stopped, TargetOutcome,
    Task, Timestamp, ToolCall, Turn, TurnKey, TurnResult, Tx, WorkspaceId,
};
use downbeat_ports::{Lock, Store};
use downbeat_tests::SqliteFile;
use serde_json::json;
use tokio::sync::Barrier;

/// S1. A repeated prepare returns the stored operation, which a reopened store still lists.
#[tokio::test]
async fn prepare_is_idempotent_and_survives_crash() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    waiting_on(&store, &turn(), "request-1").await?;
    let prepare = |tx: &mut Tx<'_>| {
        let yes = Answer::default().with_data(json!({"answer": "yes"}));
        tx.prepare(&turn(), Some(&id("operation-1")), AnswerDelivery::new(id("request-1"), yes))
    };

    let first = store.transact(&session(), ms(10), prepare).await?;
    assert!(first.created);
    assert_eq!(first.operation.status(), OperationStatus::Prepared);

    let repeat = store.transact(&session(), ms(10), prepare).await?;
    assert!(!repeat.created);
    assert_eq!(repeat.operation.id, first.operation.id);

    drop(store);
    let store = database.open().await?;
    let claimable = store.query(|read| read.claimable(&in_workspace(), ms(20), 10)).await?;
    assert_eq!(claimable, [first.operation]);
    Ok(())
}

/// S2. The checkpoint of an answer can add a follow-up. It cannot change the answer, or drop that.
#[tokio::test]
async fn answer_checkpoint_only_adds_follow_up() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    waiting_on(&store, &turn(), "request-1").await?;
    let answered = answer(&store, ms(10), option("deny"), "operation-follow-up").await?;
    let operation = answered.operation.expect("the answer is applied");
    let lease = claim(&store, ms(20), &operation, "worker-follow-up", ms(100)).await?.unwrap();
    let checkpoint = |now, task| {
        let lease = lease.clone();
        let task = Task::Answer(task);
        store.transact(Lock::from(&session()), now, move |tx| tx.checkpoint(&lease, &task))
    };
    let Task::Answer(mut task) = operation.task.clone() else { panic!("{operation:?}") };

    let text = "Please split the work into smaller steps.";
    task.follow_up = Some(FollowUp::new(&operation.id, text.to_owned(), Disposition::Answered));
    assert_eq!(checkpoint(ms(30), task.clone()).await, Ok(true));

    let Task::Answer(stored) = reread(&store, &operation).await?.task else { panic!() };
    let follow_up = stored.follow_up.expect("the follow-up is stored");
    assert_eq!(follow_up.text, text);
    assert_eq!(follow_up.request.as_str(), "interactive-deny:operation-follow-up");
    assert_eq!(follow_up.disposition, Disposition::Answered);

    let approve = Some(Action::Approve);
    for (action, follow_up) in [(approve, None), (approve, task.follow_up.clone()), (None, None)] {
        let mut changed = task.clone();
        changed.answer.action = action;
        changed.follow_up = follow_up;
        assert_eq!(checkpoint(ms(31), changed).await.unwrap_err().code, ErrorCode::SubjectState);
    }
    assert_eq!(reread(&store, &operation).await?.task, Task::Answer(task));
    Ok(())
}

/// S3. Of two answers that race, one is applied, and both callers see that one.
#[tokio::test(flavor = "multi_thread")]
async fn claiming_prepare_has_one_winner() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    waiting_on(&store, &turn(), "request-1").await?;
    let choose = |now, choice| {
        let store = store.clone();
        async move { answer(&store, now, option(choice), "operation-claim").await }
    };

    let (approve, deny) = race(choose(ms(10), "approve"), choose(ms(11), "deny")).await?;

    assert_ne!(approve.operation.is_some(), deny.operation.is_some(), "exactly one is applied");
    let winner = Some(option(if approve.operation.is_some() { "approve" } else { "deny" }));
    assert_eq!(approve.interaction.answer, winner);
    assert_eq!(deny.interaction.answer, winner);
    assert_eq!(interaction_statuses(&store, turn()).await?, [InteractionStatus::Answered]);
    Ok(())
}

/// S4. Once a lease expires another worker may claim. Until one does, its holder may still release.
#[tokio::test]
async fn lease_follows_clock_and_allows_takeover() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let operation = prepared_answer(&store).await?;
    let claim = |now, worker, until| claim(&store, now, &operation, worker, until);
    let claimable = |now| store.query(move |read| read.claimable(&in_workspace(), now, 10));
    let retry_later = || FailureCode::RuntimeUnavailable.because("retry later");

    assert_eq!(claim(ms(20), "worker-a", ms(30)).await?.unwrap().attempt, 1);
    assert_eq!(claim(ms(29), "worker-b", ms(40)).await?, None);
    let second = claim(ms(30), "worker-b", ms(50)).await?.unwrap();
    assert_eq!((second.attempt, second.owner.as_str()), (2, "worker-b"));

    let release = move |tx: &mut Tx<'_>| tx.release(&second, &retry_later(), ms(100));
    let released = store.transact(&session(), ms(60), release).await?;
    assert_eq!(released.state, OperationState::Prepared { due: ms(100) });
    assert_eq!(released.last_error, Some(retry_later()));
    assert_eq!(claimable(ms(99)).await?, []);
    assert_eq!(claimable(ms(100)).await?, [released]);

    let third = claim(ms(100), "worker-c", ms(120)).await?.unwrap();
    let release = move |tx: &mut Tx<'_>| tx.release(&third, &retry_later(), ms(110));
    store.transact(&session(), ms(110), release).await?;
    assert_eq!(reread(&store, &operation).await?.state, OperationState::Prepared { due: ms(110) });
    Ok(())
}

/// S5. At start-up an operation loses its lease, expired or not, and keeps its count of attempts.
#[tokio::test]
async fn startup_requeues_unexpired_lease() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let operation = prepared_answer(&store).await?;
    claim(&store, ms(20), &operation, "dead-worker", ms(1000)).await?.unwrap();

    assert_eq!(store.transact(Lock::Store, ms(30), |tx| tx.requeue()).await, Ok(1));

    let requeued = reread(&store, &operation).await?;
    assert_eq!(requeued.state, OperationState::Prepared { due: ms(30) });
    assert_eq!((requeued.lease(), requeued.attempt), (None, 1));
    assert_eq!(store.query(|read| read.claimable(&Scope::Store, ms(30), 10)).await?, [requeued]);
    Ok(())
}

/// S6. Completing an answer closes its interaction and writes its event, in that session only.
#[tokio::test]
async fn answer_completion_is_atomic_and_session_scoped() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let other = turn_of("session-2", "turn-1");
    waiting_on(&store, &turn(), "same-request").await?;
    waiting_on(&store, &other, "same-request").await?;
    let operation = prepare_answer(&store, ms(10), &turn(), "same-request", "operation-1").await?;
    let lease = leased(&store, &operation).await?;

    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &Disposition::Answered);
    let completed = store.transact(&session(), ms(30), complete).await?;

    assert_eq!((completed.changed, completed.result), (true, OperationResult::Answered));
    assert_eq!(interaction_statuses(&store, turn()).await?, [InteractionStatus::Answered]);
    assert_eq!(interaction_statuses(&store, other).await?, [InteractionStatus::Pending]);
    assert_eq!(only_outbox_event(&store).await?.ended_operation(), Some(&id("operation-1")));
    Ok(())
}

/// S7. If the agent no longer has the request, the result says so, and the user's answer stays.
#[tokio::test]
async fn superseded_result_keeps_claimed_answer() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    waiting_on(&store, &turn(), "request-1").await?;
    let answered = answer(&store, ms(10), Action::Approve.into(), "operation-1").await?;
    assert_eq!(answered.interaction.status, InteractionStatus::Answered);
    let lease = leased(&store, &answered.operation.expect("the answer is applied")).await?;

    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &Disposition::Superseded);
    let completed = store.transact(&session(), ms(30), complete).await?;

    assert_eq!((completed.changed, completed.result), (true, OperationResult::Superseded));
    assert_eq!(interaction_statuses(&store, turn()).await?, [InteractionStatus::Answered]);
    Ok(())
}

/// S8. An answer and the end of its tool call both take effect, whichever commits first.
#[tokio::test(flavor = "multi_thread")]
async fn answer_and_tool_completion_converge() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let lease = leased(&store, &prepared_answer(&store).await?).await?;
    let mut tool = ToolCall::default();
    tool.call = Some("call-1".to_owned());
    tool.name = Some("AskUserQuestion".to_owned());
    let update = MessageUpdate::new(id("toolcall:call-1"), Role::Assistant, MessageKind::ToolCall)
        .with_tool(tool)
        .with_status(MessageStatus::Completed);
    let call_ended = Report::Message { turn: turn().to_ref(), update };
    let worker = store.clone();
    let agent = store.clone();

    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &Disposition::Answered);
    let report = move |tx: &mut Tx<'_>| tx.apply_report(&session(), &call_ended);
    let (completed, is_accepted) =
        race(async move { worker.transact(&session(), ms(30), complete).await }, async move {
            agent.transact(&session(), ms(31), report).await
        })
        .await?;

    assert!(completed.changed);
    assert!(is_accepted);
    assert_eq!(interaction_statuses(&store, turn()).await?, [InteractionStatus::Answered]);
    let page = store.query(|read| read.transcript(&session(), None, &Page::oldest(10))).await?;
    let statuses: Vec<_> = page.messages.iter().map(|view| view.message.status).collect();
    assert_eq!(statuses, [MessageStatus::Completed]);
    Ok(())
}

/// S9. If its event cannot be written, a completion changes nothing.
#[tokio::test]
async fn completion_rolls_back_when_event_write_fails() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let operation = prepared_answer(&store).await?;
    let lease = leased(&store, &operation).await?;
    let head = store.query(|read| read.head()).await?;
    database.abort_operation_events().await;

    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &Disposition::Answered);
    store.transact(&session(), ms(30), complete).await.unwrap_err();

    assert_eq!(store.query(move |read| read.events(&Scope::Store, head, 10)).await?.events, []);
    assert_eq!(interaction_statuses(&store, turn()).await?, [InteractionStatus::Pending]);
    assert_eq!(reread(&store, &operation).await?.status(), OperationStatus::Leased);
    Ok(())
}

/// S10. Completing the cancel of a turn that its agent has ended as canceled clears the turn's error.
/// The turn had settled before, so it is not among the settled targets.
#[tokio::test]
async fn cancel_completion_on_canceled_turn_clears_error() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    waiting_on(&store, &turn(), "request-1").await?;
    let cancel = prepare_cancel(&store, ms(10), "cancel-1", &[turn()]).await?;
    let lease = leased(&store, &cancel).await?;
    let error = FailureCode::AgentError.because("context canceled");
    let result = TurnResult::from(Outcome::Canceled).with_error(error);
    let ended = Report::Ended { turn: turn().to_ref(), result: result.clone() };
    accept(&store, ms(25), &session(), ended).await?;
    assert_eq!(read_turn(&store, turn()).await?.result(), Some(&result));

    let stopped = Stopped(vec![TargetOutcome::new(turn().to_ref(), Outcome::Canceled)]);
    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &stopped);
    let completed = store.transact(&session(), ms(30), complete).await?;

    assert_eq!((completed.changed, completed.result), (true, OperationResult::Canceled));
    assert_eq!(json!(only_outbox_event(&store).await?).get("settled_targets"), Some(&json!([])));
    let settled = read_turn(&store, turn()).await?;
    assert_eq!(settled.outcome(), Some(Outcome::Canceled));
    assert_eq!(settled.result().unwrap().error, None);
    assert_eq!(read_session(&store, session()).await?.active_turn, None);
    assert_eq!(interaction_statuses(&store, turn()).await?, [InteractionStatus::Superseded]);
    Ok(())
}

/// S11. Each target of a cancel gets its own outcome, in one transaction.
#[tokio::test]
async fn cancel_settles_root_and_unconfirmed_child_together() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    start_root(&store).await?;
    start_child(&store).await?;
    let cancel = prepare_cancel(&store, ms(20), "cancel-tree", &[child(), root()]).await?;
    let lease = leased(&store, &cancel).await?;
    let outcomes = vec![
        TargetOutcome::new(child().to_ref(), Outcome::Interrupted),
        TargetOutcome::new(root().to_ref(), Outcome::Canceled),
    ];

    let stopped = Stopped(outcomes.clone());
    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &stopped);
    let completed = store.transact(&root().session, ms(30), complete).await?;

    assert!(completed.changed);
    assert_eq!(cancel_summary(completed.event).settled_targets, outcomes);
    assert_eq!(read_turn(&store, child()).await?.outcome(), Some(Outcome::Interrupted));
    assert_eq!(read_turn(&store, root()).await?.outcome(), Some(Outcome::Canceled));
    assert_eq!(read_session(&store, child().session).await?.active_turn, None);
    assert_eq!(read_session(&store, root().session).await?.active_turn, None);
    Ok(())
}

/// S12. Once the cancel of a root is stored, a new child is refused and leaves no session behind.
#[tokio::test]
async fn stored_root_cancel_rejects_late_child() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    start_root(&store).await?;
    prepare_cancel(&store, ms(20), "cancel-root", &[root()]).await?;

    let late = turn_of("late-child", "late-child-turn");
    let spawn = NativeChild::new(root().to_ref(), late.to_ref(), "spawn-late");
    let refused = accept(&store, ms(21), &root().session, Report::ChildStarted(spawn)).await;

    let error = refused.unwrap_err();
    assert_eq!(error.code, ErrorCode::CancelStarted);
    assert!(error.message.contains("root turn cancellation started"), "{error}");
    assert_eq!(store.query(move |read| read.find_session(&late.session)).await?, None);
    Ok(())
}

/// S13. A root that waits only for its child settles with the child's cancel, whose event names it.
#[tokio::test]
async fn child_cancel_settles_finished_root() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    start_root(&store).await?;
    start_child(&store).await?;
    let ended = Report::Ended { turn: root().to_ref(), result: Outcome::Completed.into() };
    accept(&store, ms(30), &root().session, ended).await?;
    assert_eq!(read_turn(&store, root()).await?.phase(), Phase::Waiting);
    let cancel = prepare_cancel(&store, ms(20), "cancel-child", &[child()]).await?;
    let lease = leased(&store, &cancel).await?;

    let stopped = Stopped(vec![TargetOutcome::new(child().to_ref(), Outcome::Canceled)]);
    let complete = move |tx: &mut Tx<'_>| tx.complete(&lease, &stopped);
    let completed = store.transact(&child().session, ms(30), complete).await?;

    assert!(completed.changed);
    assert_eq!(read_turn(&store, root()).await?.outcome(), Some(Outcome::Completed));
    let summary = cancel_summary(only_outbox_event(&store).await?);
    assert_eq!(summary.reconciled_root, Some(root().to_ref()));
    Ok(())
}

/// S14. A migration whose record is missing runs again, and loses no row.
#[tokio::test]
async fn migration_reruns_without_its_row() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let operation = prepared_answer(&store).await?;
    drop(store);

    database.forget_operations_migration().await;

    let store = database.open().await?;
    assert_eq!(reread(&store, &operation).await?, operation);
    Ok(())
}

/// S15. The lists of operations and of outbox events span workspaces, oldest first, up to a limit.
#[tokio::test]
async fn global_lists_are_ordered_and_limited() -> Result<()> {
    let database = SqliteFile::default();
    let store = database.open().await?;
    let mut stored = Vec::new();
    for (workspace, name, now) in [("ws-1", "operation-1", ms(10)), ("ws-2", "operation-2", ms(11))]
    {
        let turn = SessionKey::new(&id(workspace), &id("session-1")).turn(&id("turn-1"));
        waiting_on(&store, &turn, "request-1").await?;
        let operation = prepare_answer(&store, now, &turn, "request-1", name).await?;

        // Written as a raw row, since the rules would end the operation with it.
        let body =
            json!({"type": "interaction_completed", "operation": name, "result": "answered"});
        let body = serde_json::from_value(body).unwrap();
        let mut event = Event::new(now, turn.session, id("session-1"), Some(turn.id), body);
        let row = event.clone();
        let append =
            move |rows: &mut dyn Rows| rows.append(row.clone()).map(|()| Box::new(()) as _);
        store.write(Lock::Store, Box::new(append)).await?;
        event.cursor = store.query(|read| read.head()).await?;
        stored.push((operation, event));
    }

    assert_eq!(store.query(|read| read.outbox(10)).await?.len(), 2);
    let (operation, event) = stored.remove(0);
    assert_eq!(store.query(|read| read.claimable(&Scope::Store, ms(20), 1)).await?, [operation]);
    assert_eq!(store.query(|read| read.outbox(1)).await?, [event]);
    Ok(())
}

// Names.

fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn ms(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

fn workspace() -> WorkspaceId {
    id("ws-1")
}

fn in_workspace() -> Scope {
    Scope::Workspace(workspace())
}

fn turn_of(session: &str, turn: &str) -> TurnKey {
    SessionKey::new(&workspace(), &id(session)).turn(&id(turn))
}

fn turn() -> TurnKey {
    turn_of("session-1", "turn-1")
}

fn session() -> SessionKey {
    turn().session
}

fn root() -> TurnKey {
    turn_of("root", "root-turn")
}

fn child() -> TurnKey {
    turn_of("child", "child-turn")
}

fn option(name: &str) -> Answer {
    let mut answer = Answer::default();
    answer.option = Some(name.to_owned());
    answer
}

// Set-up and shared steps.

async fn create_session(store: &Arc<dyn Store>, now: Timestamp, key: &SessionKey) -> Result<()> {
    let new = NewSession::new(key.clone(), Agent::named("claude-code"), "/project");
    store.transact(key, now, move |tx| tx.create_session(&new).map(drop)).await
}

/// Applies a report of the session's agent, and asserts that it is not ignored.
async fn accept(
    store: &Arc<dyn Store>,
    now: Timestamp,
    session: &SessionKey,
    report: Report,
) -> Result<()> {
    let key = session.clone();
    assert!(store.transact(session, now, move |tx| tx.apply_report(&key, &report)).await?);
    Ok(())
}

/// Makes the session of `turn` at 1. The turn waits from 2, and asks the question `request` at 3.
async fn waiting_on(store: &Arc<dyn Store>, turn: &TurnKey, request: &str) -> Result<()> {
    create_session(store, ms(1), &turn.session).await?;
    let waiting = Report::Phase { turn: turn.to_ref(), phase: Phase::Waiting };
    accept(store, ms(2), &turn.session, waiting).await?;
    let request = InteractionRequest::new(id(request), InteractionKind::Question, "Which one?");
    accept(store, ms(3), &turn.session, Report::Asked { turn: turn.to_ref(), request }).await
}

/// Has `root()` run from 10.
async fn start_root(store: &Arc<dyn Store>) -> Result<()> {
    create_session(store, ms(10), &root().session).await?;
    let running = Report::Phase { turn: root().to_ref(), phase: Phase::Running };
    accept(store, ms(10), &root().session, running).await
}

/// Has the agent of `root()` start the sub-agent `child()` at 20.
async fn start_child(store: &Arc<dyn Store>) -> Result<()> {
    let spawn = NativeChild::new(root().to_ref(), child().to_ref(), "spawn-1");
    accept(store, ms(20), &root().session, Report::ChildStarted(spawn)).await?;
    assert_eq!(read_turn(store, child()).await?.phase(), Phase::Running);
    Ok(())
}

/// Stores `task` as the new operation `name`.
async fn prepare(
    store: &Arc<dyn Store>,
    now: Timestamp,
    turn: &TurnKey,
    name: &str,
    task: Task,
) -> Result<Operation> {
    let key = turn.clone();
    let name = id(name);
    let prepare = move |tx: &mut Tx<'_>| tx.prepare(&key, Some(&name), task.clone());
    let prepared = store.transact(&turn.session, now, prepare).await?;
    assert!(prepared.created);
    Ok(prepared.operation)
}

/// Stores an empty answer to `request` as the operation `name`. The question stays pending.
async fn prepare_answer(
    store: &Arc<dyn Store>,
    now: Timestamp,
    turn: &TurnKey,
    request: &str,
    name: &str,
) -> Result<Operation> {
    let task = AnswerDelivery::new(id(request), Answer::default());
    prepare(store, now, turn, name, task.into()).await
}

/// Has `turn()` wait on `request-1`, whose answer is prepared at 10 as `operation-1`.
async fn prepared_answer(store: &Arc<dyn Store>) -> Result<Operation> {
    waiting_on(store, &turn(), "request-1").await?;
    prepare_answer(store, ms(10), &turn(), "request-1", "operation-1").await
}

/// Stores the cancel `name` of the last of `targets`, and asserts that it covers exactly those.
async fn prepare_cancel(
    store: &Arc<dyn Store>,
    now: Timestamp,
    name: &str,
    targets: &[TurnKey],
) -> Result<Operation> {
    let task = Cancel::new(CancelReason::UserRequested);
    let operation = prepare(store, now, targets.last().unwrap(), name, task.into()).await?;
    let Task::Cancel(cancel) = &operation.task else { panic!("{operation:?}") };
    assert_eq!(cancel.targets, targets.iter().map(TurnKey::to_ref).collect::<Vec<_>>());
    Ok(operation)
}

/// Answers `request-1` of `turn()` as a user does. If that wins, it stores the operation `name`.
async fn answer(
    store: &Arc<dyn Store>,
    now: Timestamp,
    answer: Answer,
    name: &'static str,
) -> Result<Answered> {
    let question = Interaction::id_for(&turn(), &id("request-1"));
    store.transact(&session(), now, move |tx| tx.answer(&question, &answer, Some(&id(name)))).await
}

/// The lease that `worker` gets, if it can claim the operation.
async fn claim(
    store: &Arc<dyn Store>,
    now: Timestamp,
    operation: &Operation,
    worker: &'static str,
    until: Timestamp,
) -> Result<Option<Lease>> {
    let name = operation.id.clone();
    let claim = move |tx: &mut Tx<'_>| tx.claim(&workspace(), &name, &id(worker), until);
    let claimed = store.transact(operation.session(), now, claim).await?;
    Ok(claimed.map(|operation| operation.lease().expect("a claimed operation has a lease")))
}

/// Has `worker-a` claim the operation from 20 until 40.
async fn leased(store: &Arc<dyn Store>, operation: &Operation) -> Result<Lease> {
    Ok(claim(store, ms(20), operation, "worker-a", ms(40)).await?.expect("it is claimable"))
}

/// Runs two calls as tasks that start together.
async fn race<A: Send + 'static, B: Send + 'static>(
    first: impl Future<Output = Result<A>> + Send + 'static,
    second: impl Future<Output = Result<B>> + Send + 'static,
) -> Result<(A, B)> {
    async fn after<T>(start: Arc<Barrier>, call: impl Future<Output = T>) -> T {
        start.wait().await;
        call.await
    }
    let start = Arc::new(Barrier::new(2));
    let first = tokio::spawn(after(start.clone(), first));
    let second = after(start, second).await;
    Ok((first.await.unwrap()?, second?))
}

// Reads.

async fn reread(store: &Arc<dyn Store>, operation: &Operation) -> Result<Operation> {
    let name = operation.id.clone();
    store.query(move |read| read.operation(&workspace(), &name)).await
}

async fn read_turn(store: &Arc<dyn Store>, key: TurnKey) -> Result<Turn> {
    store.query(move |read| read.turn(&key)).await
}

async fn read_session(store: &Arc<dyn Store>, key: SessionKey) -> Result<Session> {
    store.query(move |read| read.session(&key)).await
}

async fn interaction_statuses(
    store: &Arc<dyn Store>,
    turn: TurnKey,
) -> Result<Vec<InteractionStatus>> {
    let interactions = store.query(move |read| read.interactions_of(&turn.session)).await?;
    Ok(interactions.iter().map(|interaction| interaction.status).collect())
}

async fn only_outbox_event(store: &Arc<dyn Store>) -> Result<EventBody> {
    let mut events = store.query(|read| read.rows().outbox(Some(&workspace()), 10)).await?;
    assert_eq!(events.len(), 1, "{events:?}");
    Ok(events.remove(0).body)
}

fn cancel_summary(event: EventBody) -> CancelSummary {
    let EventBody::TurnCanceled { summary, .. } = event else { panic!("{event:?}") };
    summary
}
