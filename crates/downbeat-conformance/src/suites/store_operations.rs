//! The life of an operation in the store.

use downbeat_domain::{
    Action, Answer, AnswerDelivery, Cancel, CancelReason, CancelSummary, Disposition, ErrorCode,
    Event, EventBody, FailureCode, FollowUp, InteractionStatus, Lease, MessageKind, MessageStatus,
    Operation, OperationResult, OperationState, OperationStatus, Outcome, Page, Phase, Scope,
    SessionKey, Stopped, TargetOutcome, Task, ToolCall, TurnKey, TurnResult,
};
use serde_json::json;

use super::{prepare_answer, prepared, race, retry_later, subject, waiting_on};
use crate::terms::{ended, id, ms, refusal, session, spawned, turn, update, workspace, wrote};
use crate::{DurableFixture, Fixture, TestStore, block_on};

const ANSWERED: Disposition = Disposition::Answered;

/// A repeat returns the stored operation, which a reopened store still lists.
pub fn prepare_is_idempotent_and_survives_crash(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let yes =
        AnswerDelivery::new(id("request-1"), Answer::default().with_data(json!({"answer": "yes"})));

    let first = store.at(10).prepare(&turn, "operation-1", yes.clone()).unwrap();
    assert!(first.created);
    assert_eq!(first.operation.status(), OperationStatus::Prepared);
    let repeat = store.at(10).prepare(&turn, "operation-1", yes).unwrap();
    assert!(!repeat.created);
    assert_eq!(repeat.operation.id, first.operation.id);

    drop(store);
    let claimable = TestStore::open(fixture).at(20).claimable(&Scope::Workspace(workspace()), 10);
    assert_eq!(claimable, [first.operation]);
}

/// A checkpoint can neither change the answer nor drop the follow-up.
pub fn answer_checkpoint_only_adds_follow_up(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let answered =
        store.at(10).answer(&turn, "request-1", option("deny"), Some("operation-follow-up"));
    let operation = answered.unwrap().operation.unwrap();
    let lease = store.at(20).claim(&operation, "worker-follow-up", 100);
    let Task::Answer(mut task) = operation.task.clone() else { panic!("{operation:?}") };

    let text = "Please split the work into smaller steps.";
    task.follow_up = Some(FollowUp::new(&operation.id, text.to_owned(), Disposition::Answered));
    assert_eq!(store.at(30).checkpoint(&lease, Task::Answer(task.clone())), Ok(true));
    let Task::Answer(stored) = store.reread(&operation).task else { panic!("{operation:?}") };
    let follow_up = stored.follow_up.unwrap();
    assert_eq!(follow_up.text, text);
    assert_eq!(follow_up.request.as_str(), "interactive-deny:operation-follow-up");
    assert_eq!(follow_up.disposition, Disposition::Answered);

    let (approve, kept) = (Some(Action::Approve), task.follow_up.clone());
    for (action, follow_up) in [(approve, None), (approve, kept), (None, None)] {
        let mut changed = task.clone();
        (changed.answer.action, changed.follow_up) = (action, follow_up);
        let checkpoint = store.at(31).checkpoint(&lease, Task::Answer(changed));
        assert_eq!(refusal(checkpoint), ErrorCode::SubjectState);
    }
    assert_eq!(store.reread(&operation).task, Task::Answer(task));
}

/// Both racers see the answer that won.
pub fn claiming_prepare_has_one_winner(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let answer = |at, choice| {
        store.at(at).answer(&turn, "request-1", option(choice), Some("operation-claim")).unwrap()
    };

    let (approve, deny) = race(|| answer(10, "approve"), || answer(11, "deny"));

    assert_ne!(approve.operation.is_some(), deny.operation.is_some(), "exactly one is applied");
    let winner = Some(option(if approve.operation.is_some() { "approve" } else { "deny" }));
    assert_eq!((&approve.interaction.answer, &deny.interaction.answer), (&winner, &winner));
    assert_eq!(statuses(&store, &turn), [InteractionStatus::Answered]);
}

/// Expiry lets another claim, and until then the holder may still release.
pub fn lease_follows_clock_and_allows_takeover(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let operation = prepared(&store, &subject(&store));
    let scope = Scope::Workspace(workspace());

    assert_eq!(store.at(20).claim(&operation, "worker-a", 30).attempt, 1);
    assert_eq!(store.at(29).try_claim(&operation, "worker-b", 40), Ok(None));
    let taken_over = store.at(30).claim(&operation, "worker-b", 50);
    assert_eq!((taken_over.attempt, taken_over.owner.as_str()), (2, "worker-b"));

    let released = store.at(60).release(&taken_over, retry_later(), 100).unwrap();
    assert_eq!(released.state, OperationState::Prepared { due: ms(100) });
    assert_eq!(released.last_error, Some(retry_later()));
    assert_eq!(store.at(99).claimable(&scope, 10), []);
    assert_eq!(store.at(100).claimable(&scope, 10), [released]);

    let third = store.at(100).claim(&operation, "worker-c", 120);
    store.at(110).release(&third, retry_later(), 110).unwrap();
    assert_eq!(store.reread(&operation).state, OperationState::Prepared { due: ms(110) });
}

/// The operation loses its owner and keeps its attempt.
pub fn startup_requeues_unexpired_lease(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let operation = prepared(&store, &subject(&store));
    store.at(20).claim(&operation, "dead-worker", 1000);

    assert_eq!(store.at(30).write(&(), |tx, ()| tx.requeue()), Ok(1));

    let requeued = store.reread(&operation);
    assert_eq!(requeued.state, OperationState::Prepared { due: ms(30) });
    assert_eq!((requeued.lease(), requeued.attempt), (None, 1));
    assert_eq!(store.at(30).claimable(&Scope::Store, 10), [requeued]);
}

/// The same request id in another session stays pending.
pub fn answer_completion_is_atomic_and_session_scoped(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let (first, second) = (turn("session-1", "turn-1"), turn("session-2", "turn-1"));
    waiting_on(&store, &first, "same-request");
    waiting_on(&store, &second, "same-request");
    let operation = prepare_answer(&store.at(10), &first, "same-request", "operation-1");

    let completed = store.at(30).complete(&claimed(&store, &operation), ANSWERED).unwrap();

    assert_eq!((completed.changed, completed.result), (true, OperationResult::Answered));
    assert_eq!(statuses(&store, &first), [InteractionStatus::Answered]);
    assert_eq!(statuses(&store, &second), [InteractionStatus::Pending]);
    assert_eq!(only_pending(&store).ended_operation(), Some(&id("operation-1")));
}

/// The result says that the request was gone, and the interaction stays answered.
pub fn superseded_result_keeps_claimed_answer(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let approve = Action::Approve.into();

    let answered = store.at(10).answer(&turn, "request-1", approve, Some("operation-1")).unwrap();
    assert_eq!(answered.interaction.status, InteractionStatus::Answered);
    let lease = claimed(&store, &answered.operation.expect("it is applied"));

    let gone = Disposition::Superseded;
    let completed = store.at(30).complete(&lease, gone).unwrap();
    assert_eq!((completed.changed, completed.result), (true, OperationResult::Superseded));
    assert_eq!(statuses(&store, &turn), [InteractionStatus::Answered]);
}

/// Whichever commits first, both take effect.
pub fn answer_and_tool_completion_converge(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let lease = claimed(&store, &prepared(&store, &turn));
    let mut tool = ToolCall::default();
    (tool.call, tool.name) = (Some("call-1".to_owned()), Some("AskUserQuestion".to_owned()));
    let call = update("toolcall:call-1", MessageKind::ToolCall).with_tool(tool);
    let report = wrote(&turn, call.with_status(MessageStatus::Completed));

    let (completed, accepted) =
        race(|| store.at(30).complete(&lease, ANSWERED), || store.at(31).report(&turn, report));

    assert!(completed.unwrap().changed);
    assert_eq!(accepted, Ok(true));
    assert_eq!(statuses(&store, &turn), [InteractionStatus::Answered]);
    let page = store.read(&turn.session, |read, key| read.transcript(key, None, &Page::oldest(10)));
    let messages: Vec<_> = page.messages.iter().map(|view| view.message.status).collect();
    assert_eq!(messages, [MessageStatus::Completed]);
}

/// The interaction stays pending, and the operation leased.
pub fn completion_rolls_back_when_event_write_fails(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let operation = prepared(&store, &turn);
    let lease = claimed(&store, &operation);
    block_on(fixture.abort_operation_events());

    store.without_events(|| store.at(30).complete(&lease, ANSWERED).unwrap_err());

    assert_eq!(statuses(&store, &turn), [InteractionStatus::Pending]);
    assert_eq!(store.reread(&operation).status(), OperationStatus::Leased);
}

/// The turn had settled before, so it is not among the settled targets.
pub fn cancel_completion_on_canceled_turn_clears_error(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turn = subject(&store);
    let lease = claimed(&store, &cancel(&store.at(10), "cancel-1", &[&turn]));
    let error = FailureCode::AgentError.because("context canceled");
    let result = TurnResult::from(Outcome::Canceled).with_error(error);
    store.at(25).accept(&turn, ended(&turn, result.clone()));
    assert_eq!(store.turn(&turn).result(), Some(&result));

    let stopped = Stopped(vec![outcome(&turn, Outcome::Canceled)]);
    let completed = store.at(30).complete(&lease, stopped).unwrap();

    assert_eq!((completed.changed, completed.result), (true, OperationResult::Canceled));
    assert_eq!(json!(only_pending(&store)).get("settled_targets"), Some(&json!([])));
    assert_eq!(store.ending(&turn), Some((Outcome::Canceled, None)));
    assert_eq!(store.session(&turn.session).active_turn, None);
    assert_eq!(statuses(&store, &turn), [InteractionStatus::Superseded]);
}

/// Each target gets its own outcome, in one transaction.
pub fn cancel_settles_root_and_unconfirmed_child_together(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let root = root(&store);
    let child = child(&store, &root);
    let lease = claimed(&store, &cancel(&store.at(20), "cancel-tree", &[&child, &root]));
    let outcomes = vec![outcome(&child, Outcome::Interrupted), outcome(&root, Outcome::Canceled)];

    let completed = store.at(30).complete(&lease, Stopped(outcomes.clone())).unwrap();

    assert!(completed.changed);
    assert_eq!(summary(completed.event).settled_targets, outcomes);
    assert_eq!(store.turn(&child).outcome(), Some(Outcome::Interrupted));
    assert_eq!(store.turn(&root).outcome(), Some(Outcome::Canceled));
    assert_eq!(store.session(&child.session).active_turn, None);
    assert_eq!(store.session(&root.session).active_turn, None);
}

/// The refusal leaves no session behind.
pub fn stored_root_cancel_rejects_late_child(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let root = root(&store);
    cancel(&store.at(20), "cancel-root", &[&root]);

    let late = spawned(&root, &turn("late-child", "late-child-turn"), "spawn-late");
    let error = store.at(21).report(&root, late).unwrap_err();

    assert_eq!(error.code, ErrorCode::CancelStarted);
    assert!(error.message.contains("root turn cancellation started"), "{error}");
    assert_eq!(store.read(&session("late-child"), |read, key| read.rows().session(key)), None);
}

/// The held root takes its recorded result, and the event names it.
pub fn child_cancel_settles_finished_root(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let root = root(&store);
    let child = child(&store, &root);

    store.at(30).accept(&root, ended(&root, Outcome::Completed));
    assert_eq!(store.turn(&root).phase(), Phase::Waiting);

    let lease = claimed(&store, &cancel(&store.at(20), "cancel-child", &[&child]));
    let stopped = Stopped(vec![outcome(&child, Outcome::Canceled)]);
    assert!(store.at(30).complete(&lease, stopped).unwrap().changed);
    assert_eq!(store.turn(&root).outcome(), Some(Outcome::Completed));
    assert_eq!(summary(only_pending(&store)).reconciled_root, Some(root.to_ref()));
}

/// No row is lost.
pub fn migration_reruns_without_its_row(fixture: &dyn DurableFixture) {
    let store = TestStore::open(fixture);
    let operation = prepared(&store, &subject(&store));
    drop(store);

    block_on(fixture.forget_operations_migration());

    assert_eq!(TestStore::open(fixture).reread(&operation), operation);
}

/// Across workspaces the oldest comes first.
pub fn global_lists_are_ordered_and_limited(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let mut stored = Vec::new();
    for (workspace, name, at) in [("ws-1", "operation-1", 10), ("ws-2", "operation-2", 11)] {
        let turn = SessionKey::new(&id(workspace), &id("session-1")).turn(&id("turn-1"));
        waiting_on(&store, &turn, "request-1");
        let operation = prepare_answer(&store.at(at), &turn, "request-1", name);
        let body =
            json!({"type": "interaction_completed", "operation": name, "result": "answered"});
        let body = serde_json::from_value(body).unwrap();
        let mut event = Event::new(ms(at), turn.session, id("session-1"), Some(turn.id), body);
        store.write_rows(&event, |rows, event| rows.append(event.clone())).unwrap();
        event.cursor = store.head();
        stored.push((operation, event));
    }

    assert_eq!(store.pending(None, 10).len(), 2);
    let (operation, event) = stored.remove(0);
    assert_eq!(store.at(20).claimable(&Scope::Store, 1), [operation]);
    assert_eq!(store.pending(None, 1), [event]);
}

fn claimed(store: &TestStore, operation: &Operation) -> Lease {
    store.at(20).claim(operation, "worker-a", 40)
}

fn root(store: &TestStore) -> TurnKey {
    let root = turn("root", "root-turn");
    store.at(10).create_running(&root);
    root
}

fn child(store: &TestStore, root: &TurnKey) -> TurnKey {
    let child = turn("child", "child-turn");
    store.at(20).accept(root, spawned(root, &child, "spawn-1"));
    assert_eq!(store.turn(&child).phase(), Phase::Running);
    child
}

/// Stores the cancel `name` of the last of `targets`, which must be its targets.
fn cancel(store: &TestStore, name: &str, targets: &[&TurnKey]) -> Operation {
    let intent = Cancel::new(CancelReason::UserRequested);
    let prepared = store.prepare(targets.last().unwrap(), name, intent).unwrap();
    assert!(prepared.created);
    let Task::Cancel(task) = &prepared.operation.task else { panic!("{prepared:?}") };
    assert_eq!(task.targets, targets.iter().map(|turn| turn.to_ref()).collect::<Vec<_>>());
    prepared.operation
}

fn option(name: &str) -> Answer {
    let mut answer = Answer::default();
    answer.option = Some(name.to_owned());
    answer
}

fn outcome(target: &TurnKey, outcome: Outcome) -> TargetOutcome {
    TargetOutcome::new(target.to_ref(), outcome)
}

fn statuses(store: &TestStore, turn: &TurnKey) -> Vec<InteractionStatus> {
    store.interactions(turn).iter().map(|interaction| interaction.status).collect()
}

fn only_pending(store: &TestStore) -> EventBody {
    let mut pending = store.pending(Some(workspace()), 10);
    assert_eq!(pending.len(), 1, "{pending:?}");
    pending.remove(0).body
}

fn summary(event: EventBody) -> CancelSummary {
    let EventBody::TurnCanceled { summary, .. } = event else { panic!("{event:?}") };
    summary
}
