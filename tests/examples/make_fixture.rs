//! Writes a store with every kind of row and event, for `tests/stored_fixtures.rs`.
//!
//! ```sh
//! cargo run -p downbeat-tests --example make_fixture -- tests/fixtures/store-format-2.db
//! cargo run -p downbeat-tests --example make_fixture -- tests/fixtures/store-format-2.sql
//! ```
//!
//! A `.db` file is a SQLite store. A `.sql` file is the dump of a PostgreSQL store, which is written
//! on the server that `DOWNBEAT_TEST_POSTGRES` names.
//!
//! Once a version is released its files stay as they are, and the next gets its own beside them.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a fault here is a bug in this file")]

use std::time::Duration;

use downbeat_conformance::TestStore;
use downbeat_conformance::terms::{
    approval, asked, collaboration, deny, ended, id, ms, prompt, question, said, session, spawned,
    turn, update, wrote,
};
use downbeat_domain::changes::Opening;
use downbeat_domain::operation::{Captured, UndoKind, UndoPlan, UndoRequest, Undone};
use downbeat_domain::{
    Action, Agent, AgentInfo, Answer, Attachment, Cadence, Candidate, Changes, Check,
    CollaborationKind, DeliveryOutcome, Disposition, Effect, Encoding, FailureCode, FileChange,
    FileStatus, FollowUp, ForkPoint, Hold, Landed, Landing, Lease, MessageKind, MessageStatus,
    NewSchedule, NewSession, NumberedReport, OperationKind, Outcome, PlanApproved, PlanDecision,
    Policy, ProjectSetup, Report, Rule, RunTemplate, RuntimeId, ScheduleKey, Scope, SessionKey,
    SetupOutcome, SnapshotId, Span, SteerOutcome, Stopped, Submission, TargetOutcome, Task,
    ToolKind, TurnKey, TurnResult, Worktree, WorktreeCreated,
};
use downbeat_tests::{SqliteFile, open_postgres};
use scratch_postgres::Database;
use serde_json::{from_value, json};

fn main() {
    let target = std::env::args().nth(1).expect("name the file to write");
    if target.ends_with(".sql") {
        let database = Database::default();
        write_every_kind_of_row(&open_postgres(&database.url()));
        std::fs::write(target, database.dump()).unwrap();
    } else {
        let file = SqliteFile::default();
        write_every_kind_of_row(&TestStore::open(&file));
        std::fs::copy(file.path(), target).unwrap();
    }
}

fn write_every_kind_of_row(store: &TestStore) {
    let planned = planned_turn(&store.at(1000));
    approve(&store.at(2000), &planned);
    tree_and_cancel(&store.at(3000));
    work_in_progress(&store.at(4000));
    revised_and_lost_output(&store.at(4100));
    steering_forms_and_options(&store.at(4200));
    changes_and_landing(&store.at(4400));
    schedule_and_holds(&store.at(4600));
    node_and_removal(&store.at(5000));
}

/// Delivers a prompt to an agent, which is started if need be.
fn run(store: &TestStore, key: &SessionKey, submission: Submission) -> TurnKey {
    let turn = store.submit(key, submission).unwrap().key();
    deliver(store, &turn);
    turn
}

fn deliver(store: &TestStore, turn: &TurnKey) {
    let runtime = start_agent(store, &turn.session);
    let lease = claim(store, turn, OperationKind::DeliverPrompt, None);
    store.write(&lease, move |tx, lease| tx.dispatch(lease, &runtime)).unwrap().unwrap();
    store.complete(&lease, DeliveryOutcome::Delivered).unwrap();
}

fn start_agent(store: &TestStore, key: &SessionKey) -> RuntimeId {
    let info = json!({
        "context": "c-1", "can_resume": true, "can_steer": true,
        "modes": ["plan"], "plan_mode": "plan",
    });
    store.start_agent(key, from_value::<AgentInfo>(info).unwrap())
}

fn claim(store: &TestStore, turn: &TurnKey, kind: OperationKind, request: Option<&str>) -> Lease {
    store.claim(&store.operation_on(turn, kind, request), "worker", 99_000)
}

/// A completed turn with every kind of output.
fn planned_turn(store: &TestStore) -> TurnKey {
    let command = Agent::from_command(vec!["my agent".into(), "--acp".into()]);
    let mut new = NewSession::new(session("planner"), command, "/srv/é");
    new.worktree = Some(Worktree::new("/repo".into(), "/srv/é".into(), "topic".into()));
    store.write(&new, |tx, new| tx.create_session(new)).unwrap();
    let mut first = prompt("Plan it, in few words.");
    let image =
        Attachment::new("a.png".into(), "image/png".into(), Encoding::Base64, "AA==".into());
    first.content.attachments.push(image);
    first.rules.push(Rule::new(Effect::Deny, None, None, Some("**/.env".into())).unwrap());
    (first.policy, first.allow_restart) = (Some(Policy::Reads), true);
    (first.mode, first.model) = (Some("plan".into()), Some("large".into()));
    let turn = run(store, &new.key, first);

    let tool = json!({
        "call": "c", "name": "Edit", "title": "Edit a.rs", "kind": "edit", "command": "ed a.rs",
        "paths": ["a.rs"], "input": {"n": 1},
        "diffs": [{"path": "a.rs", "old_text": "a", "new_text": "b"}],
    });
    let tool = update("tool", MessageKind::ToolCall).with_tool(from_value(tool).unwrap());
    let steps = from_value(json!([{"text": "Do it", "status": "in_progress"}])).unwrap();
    let usage = json!({"input_tokens": 10, "output_tokens": 2, "cost": 0.25, "currency": "USD"});
    let mut result = TurnResult::from(Outcome::Completed);
    result.stop_reason = Some("end_turn".into());
    for report in [
        wrote(&turn, update("thought", MessageKind::Thought).appending("Hm.")),
        wrote(&turn, tool.appending("ok").with_status(MessageStatus::Failed)),
        wrote(&turn, update("plan", MessageKind::Plan).with_plan(steps).appending("A plan.")),
        asked(&turn, approval("read", ToolKind::Read)),
        asked(&turn, question("unanswered")),
        said(&turn, "answer", "Here are the words."),
        Report::Usage { turn: turn.to_ref(), usage: from_value(usage).unwrap() },
        Report::Diagnostic { turn: Some(turn.to_ref()), text: "a banner".into() },
        Report::Other { turn: None, update: json!({"kind": "new"}) },
        ended(&turn, result),
        said(&turn, "answer", "Late."),
    ] {
        store.accept(&turn, report);
    }
    let lease = claim(store, &turn, OperationKind::AnswerInteraction, Some("read"));
    store.fail(&lease, FailureCode::RuntimeUnavailable.because("no reply")).unwrap();
    turn
}

fn approve(store: &TestStore, turn: &TurnKey) {
    store.collaborate(collaboration(CollaborationKind::Fork, &turn.session, "Fork.")).unwrap();
    store.prepare(turn, "decision", PlanDecision::new(id("key"))).unwrap();
    let lease = claim(store, turn, OperationKind::PlanDecision, None);
    for _ in 0..2 {
        store.write(&lease, |tx, lease| tx.take_plan_step(lease)).unwrap();
    }
    store.complete(&lease, PlanApproved).unwrap();
    store.collaborate(collaboration(CollaborationKind::Handoff, &turn.session, "Go on.")).unwrap();
}

fn tree_and_cancel(store: &TestStore) {
    store.create(&session("tree"));
    let root = run(store, &session("tree"), prompt("Share the work."));
    let native = turn("native", "turn-1");
    store.accept(&root, spawned(&root, &native, "spawn-1"));
    let [consult, delegate] =
        [CollaborationKind::Consult, CollaborationKind::Delegate].map(|kind| {
            let made = store.collaborate(collaboration(kind, &root.session, kind.into())).unwrap();
            made.target_turn_key().inspect(|child| deliver(store, child)).unwrap()
        });
    store.accept(&consult, said(&consult, "answer", "It is safe."));
    store.accept(&consult, ended(&consult, Outcome::Completed));
    store.submit(&root.session, prompt("Paused.")).unwrap();
    store.accept(&root, ended(&root, Outcome::Completed));

    let lease = store.claim(&store.cancel(&delegate), "worker", 99_000);
    let error = FailureCode::AgentError.because("aborted");
    store
        .accept(&delegate, ended(&delegate, TurnResult::from(Outcome::Canceled).with_error(error)));
    let stopped = vec![TargetOutcome::new(delegate.to_ref(), Outcome::Canceled)];
    store.complete(&lease, Stopped(stopped)).unwrap();
    let lease = store.claim(&store.cancel(&root), "worker", 99_000);
    store.release(&lease, FailureCode::RuntimeUnavailable.because("not yet"), 9000).unwrap();
}

fn revised_and_lost_output(store: &TestStore) {
    let key = session("revised");
    store.create(&key);
    let turn = run(store, &key, prompt("Build."));
    // Enough versions that the last is only in the message's row.
    for version in 0..12 {
        let output = format!("{version}{}", " line".repeat(500));
        store.accept(&turn, wrote(&turn, update("tool", MessageKind::ToolCall).replacing(output)));
    }
    store.accept(&turn, Report::Lost { through: 1 });
}

/// The session that the test takes further.
fn work_in_progress(store: &TestStore) {
    let key = session("busy");
    store.create(&key);
    let turn = run(store, &key, prompt("Carry on."));
    store.submit(&key, prompt("Queued.")).unwrap();
    let removed = store.submit(&key, prompt("Removed.")).unwrap().key();
    store.write(&removed, |tx, key| tx.remove_prompt(key)).unwrap();
    ["Half a sentence,", " \0é"]
        .iter()
        .for_each(|text| store.accept(&turn, said(&turn, "answer", text)));
    for request in ["denied", "leased", "pending"] {
        store.accept(&turn, asked(&turn, approval(request, ToolKind::Edit)));
    }

    let denial =
        store.answer(&turn, "denied", deny(Some("Not so.")), None).unwrap().operation.unwrap();
    let lease = store.claim(&denial, "worker", 99_000);
    if let Task::Answer(mut task) = denial.task {
        task.follow_up = Some(FollowUp::new(&denial.id, "Not so.".into(), Disposition::Answered));
        store.checkpoint(&lease, Task::Answer(task)).unwrap();
    }
    store.complete(&lease, Disposition::Answered).unwrap();
    let leased = store.answer(&turn, "leased", deny(None), None).unwrap().operation.unwrap();
    store.claim(&leased, "worker", 99_000);

    let runtime = store.session(&key).runtime.unwrap();
    let noise = NumberedReport::new(1, ms(4000), Report::Unreadable { reason: "noise".into() });
    store.write(&runtime, move |tx, id| tx.reject_report(id, &noise, "noise")).unwrap();
    store.write(&turn, |tx, turn| tx.notice(turn, "topic", "A notice.")).unwrap();
}

fn steering_forms_and_options(store: &TestStore) {
    let key = session("talk");
    store.create(&key);
    let mut first = prompt("Ask me.");
    first.options.insert("effort".into(), "low".into());
    let turn = run(store, &key, first);

    let steering = store.write(&key, |tx, key| tx.steer(key, &prompt("Be brief.")));
    let lease = store.claim(&steering.unwrap().unwrap(), "worker", 99_000);
    store.write(&lease, |tx, lease| tx.dispatch_steering(lease)).unwrap().unwrap();
    store.complete(&lease, SteerOutcome::Injected).unwrap();

    let mut form = question("form");
    form.schema = Some(json!({"properties": {"size": {"type": "integer"}}}));
    store.accept(&turn, asked(&turn, form));
    let answer = Answer::from(Action::Approve).with_data(json!({"size": 3}));
    let delivery = store.answer(&turn, "form", answer, None).unwrap().operation.unwrap();
    store.complete(&store.claim(&delivery, "worker", 99_000), Disposition::Answered).unwrap();

    store.submit(&key, prompt("Mistyped.")).unwrap();
    store.write(&key, |tx, key| tx.drop_queued(key, "2", &id("drop"))).unwrap();

    let effort =
        json!({"id": "effort", "name": "Effort", "value": "low", "choices": ["low", "high"]});
    let commands = from_value(json!([{"name": "review", "description": "Review it"}])).unwrap();
    for report in [
        Report::Offered(from_value(json!({"models": ["large"], "options": [effort]})).unwrap()),
        Report::CommandsListed { commands },
        Report::OptionChanged { id: "effort".into(), value: "high".into() },
        Report::Titled { title: "A talk".into() },
        Report::ForkPoint { turn: turn.to_ref(), point: ForkPoint::new("c-1", "m-1") },
        ended(&turn, Outcome::Completed),
    ] {
        store.accept(&turn, report);
    }
}

fn changes_and_landing(store: &TestStore) {
    let key = session("files");
    let mut new = NewSession::new(key.clone(), Agent::named("codex"), "/tree");
    new.worktree = Some(Worktree::new("/repo".into(), "/tree".into(), "files".into()));
    new.make_worktree = true;
    new.setup = Some(ProjectSetup::new("make".into(), true));
    store.write(&new, |tx, new| tx.create_session(new)).unwrap();
    let turn = store.submit(&key, prompt("Edit it.")).unwrap().key();
    let next = || store.claim(&store.claimable(&Scope::Session(key.clone()), 100)[0], "w", 99_000);
    store.complete(&next(), WorktreeCreated).unwrap();
    store.complete(&next(), SetupOutcome::Succeeded).unwrap();

    let span = Span::new(SnapshotId::new("before"), SnapshotId::new("after"));
    let files = vec![FileChange::new("a.rs", FileStatus::Modified)];
    let (runtime, opening) = (start_agent(store, &key), Opening::new(Ok(span.before.clone())));
    let lease = next();
    store.write(&lease, move |tx, lease| tx.dispatch_with(lease, &runtime, &opening)).unwrap();
    store.complete(&lease, DeliveryOutcome::Delivered).unwrap();
    store.accept(&turn, ended(&turn, Outcome::Completed));
    store.complete(&next(), Captured::new(span.after.clone(), Changes::of(&files))).unwrap();

    let request = UndoRequest::new(UndoKind::Undo, id("undo"));
    let undo = store.write(&key, move |tx, key| tx.undo(key, &request)).unwrap();
    let lease = next();
    let Task::Undo(mut task) = undo.task else { unreachable!("{undo:?} is no undo") };
    task.plan = Some(UndoPlan::new(span.reversed(), files));
    store.checkpoint(&lease, Task::Undo(task)).unwrap();
    store.complete(&lease, Undone).unwrap();

    let mut landing = Landing::new(id("land"));
    landing.check = Some(Check::new("make check".into(), true));
    store.write(&key, move |tx, key| tx.prepare_for_session(key, None, landing.clone())).unwrap();
    let lease = next();
    let commits = json!({"branch": "main", "tip": "1", "commit": "2", "head": "3", "work": "4"});
    let candidate: Candidate = from_value(commits).unwrap();
    store.write(&lease, move |tx, lease| tx.record_candidate(lease, &candidate)).unwrap();
    store.complete(&lease, Landed).unwrap();
}

/// A schedule that has run once, and prompts that wait for that run and for a time.
fn schedule_and_holds(store: &TestStore) {
    let (ran, held) = (session("scheduled"), session("held"));
    [&ran, &held].into_iter().for_each(|key| store.create(key));
    let key = ScheduleKey::new(&ran.workspace, &id("nightly"));
    let run = RunTemplate::new(prompt("Tidy up."), "/repo").unwrap();
    let mut new = NewSchedule::new(key, id("add"), Cadence::Cron("*/5 * * * * *".into()), run);
    new.zone = id("Europe/Berlin");
    store.write(&new, |tx, new| tx.add_schedule(new)).unwrap();
    let slot = store.at(5000).write(&new.key, |tx, key| tx.take_slot(key)).unwrap().unwrap();
    let turn = store.submit(&ran, slot.submission.clone()).map(|prompt| prompt.key());
    store.write(&slot, move |tx, slot| tx.finish_slot(slot, &turn)).unwrap();

    for (text, hold) in
        [("After.", json!({"after": ran.id})), ("Later.", json!({"at": ms(9_000_000)}))]
    {
        let mut later = prompt(text);
        later.hold = Some(from_value::<Hold>(hold).unwrap());
        store.submit(&held, later).unwrap();
    }
}

fn node_and_removal(store: &TestStore) {
    let remote = SessionKey::new(&id("ws-2"), &id("remote"));
    let made = store.write(&remote, |tx, key| {
        let member = tx.join(&id("node-1"), "home")?;
        tx.act_as(&member)?;
        tx.create_session(&NewSession::new(key.clone(), Agent::named("codex"), "/"))?;
        tx.submit(key, &prompt("Far away."))?;
        tx.mark_if_silent(&member.node, Duration::ZERO)?;
        tx.lose_node(&member.node)
    });
    made.unwrap();

    for name in ["trashed", "restored"] {
        store.create(&session(name));
        let trashed = store.write(&session(name), |tx, key| {
            tx.rename_session(key, &id("renamed"), &id("rename"))?;
            tx.trash_session(key, &id("rm"))
        });
        trashed.unwrap();
    }
    let restored = store
        .write(&session("restored"), |tx, key| tx.restore_session(key, None, &[], &id("back")));
    restored.unwrap();

    store.create(&session("removed"));
    store.write(&session("removed"), |tx, key| tx.remove_session(key)).unwrap();
}
