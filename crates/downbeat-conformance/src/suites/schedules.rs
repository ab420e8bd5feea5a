//! Schedules: their rows, and their slots through a host.

use std::sync::Arc;

use downbeat_domain::{
    Agent, Cadence, ErrorCode, NewSchedule, NewSession, NodeId, Outcome, Result, RunStatus,
    RunTemplate, ScheduleKey, ScheduleView, Slot, TurnKey, TurnOrigin,
};
use downbeat_host::{Caller, Host};

use crate::terms::{ended, id, ms, prompt, refusal, session, workspace};
use crate::{Fixture, ManualClock, ScriptedRuntime, TestStore, block_on, eventually};

fn key(name: &str) -> ScheduleKey {
    ScheduleKey::new(&workspace(), &id(name))
}

fn every(name: &str, millis: u64) -> NewSchedule {
    let mut tidy = prompt("Tidy up.");
    tidy.content.text.push_str(" \0é");
    let run = RunTemplate::new(tidy, "/project").unwrap();
    NewSchedule::new(key(name), id("add"), Cadence::EveryMs(millis), run)
}

fn add(store: &TestStore, new: &NewSchedule) -> Result<()> {
    store.write(new, |tx, new| tx.add_schedule(new).map(drop))
}

fn take(store: &TestStore, name: &str) -> Option<Slot> {
    store.write(&key(name), |tx, key| tx.take_slot(key)).unwrap()
}

/// Submits the prompt of `slot` to a session of its own, and records that.
fn run(store: &TestStore, slot: &Slot) -> TurnKey {
    let key = session(&slot.session_name());
    let run = store.write(slot, move |tx, slot| {
        tx.create_session(&NewSession::new(key.clone(), Agent::named("codex"), &slot.run.cwd))?;
        let turn = tx.submit(&key, &slot.submission)?.key();
        tx.finish_slot(slot, &Ok(turn.clone())).map(|()| turn)
    });
    run.unwrap()
}

fn view(store: &TestStore, name: &str) -> ScheduleView {
    store.read(&key(name), |read, key| read.schedule_view(&read.schedule(key)?))
}

/// Each list has its own rows, in its own order.
pub fn schedules_are_listed_by_name_and_by_node_and_time(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture).at(0);
    store.write(&(), |tx, ()| tx.join(&id("far"), "home")).unwrap();
    let mut far = every("far", 1000);
    far.node = Some(id("far"));
    let mut other = every("a", 4000);
    other.key.workspace = id("ws-2");
    for new in
        [every("b", 3000), every("Z", 5000), every("gone", 1000), every("a", 2000), far, other]
    {
        add(&store, &new).unwrap();
    }
    store.write(&key("gone"), |tx, key| tx.remove_schedule(key, &id("rm"))).unwrap();

    let listed = store.read(&workspace(), |read, workspace| read.schedule_views(workspace));
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.name.as_str())), ["Z", "a", "b", "far"]);
    assert_eq!(listed[0].prompt, "Tidy up. \0é");
    let due = |node: Option<NodeId>, limit| {
        let next = store.read(&node, move |read, node| read.next_schedules(node.as_ref(), limit));
        Vec::from_iter(next.iter().map(|it| it.due().unwrap().millis()))
    };
    assert_eq!(due(None, 9), [2000, 3000, 4000, 5000]);
    assert_eq!(due(None, 1), [2000]);
    assert_eq!(due(Some(id("far")), 9), [1000]);
    assert_eq!(take(&store.at(9000), "far"), None, "it is another node's");
}

/// A late repeat of either request neither revives nor removes anything.
pub fn adding_and_removing_a_schedule_can_be_repeated(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture).at(0);
    let first = every("tidy", 1000);
    let mut second = first.clone();
    second.request = id("another");
    let remove = |request| store.write(&id(request), |tx, id| tx.remove_schedule(&key("tidy"), id));

    add(&store, &first).unwrap();
    store.without_events(|| add(&store, &first)).unwrap();
    assert_eq!(refusal(add(&store, &second)), ErrorCode::Conflict);
    assert_eq!(refusal(add(&store, &every("tidy", 2000))), ErrorCode::Conflict);

    remove("rm").unwrap();
    store.without_events(|| remove("rm").and(add(&store, &first))).unwrap();
    assert_eq!(refusal(remove("other")), ErrorCode::NotFound);
    assert_eq!(take(&store.at(9000), "tidy"), None);

    add(&store, &second).unwrap();
    store.without_events(|| remove("rm")).unwrap();
    assert!(take(&store.at(9000), "tidy").is_some());
}

/// The whole life of a schedule's slots.
pub fn missed_slots_become_one_and_a_slot_is_skipped_while_the_last_works(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture).at(0);
    add(&store, &every("tidy", 1000)).unwrap();
    assert_eq!(take(&store.at(999), "tidy"), None);

    let slot = take(&store.at(7500), "tidy").unwrap();
    assert_eq!(take(&store.at(7600), "tidy").as_ref(), Some(&slot), "as after a crash");
    let turn = run(&store.at(7600), &slot);
    assert_eq!(store.turn(&turn).origin, TurnOrigin::Schedule);
    assert_eq!(take(&store.at(7999), "tidy"), None);

    assert_eq!(take(&store.at(8000), "tidy"), None);
    let busy = view(&store, "tidy");
    assert_eq!((busy.runs, busy.skipped, busy.next_at), (1, 1, Some(ms(9000))));

    store.accept(&turn, ended(&turn, Outcome::Completed));
    assert_eq!(view(&store, "tidy").last.unwrap().status, RunStatus::Succeeded);
    let next = take(&store.at(9000), "tidy").unwrap();
    assert_ne!(next.submission.request, slot.submission.request);
}

/// It wakes for a schedule that is added while it sleeps, and goes on after a refusal.
pub fn a_host_starts_each_slot_and_records_one_that_was_refused(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let clock = Arc::new(ManualClock::new(ms(0)));
    let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
    let host = block_on(Host::builder(store.store().clone(), agents).clock(clock.clone()).start());
    let host = host.unwrap();
    let refuse =
        async |slot: Slot, _| Err(ErrorCode::NotFound.because(slot.at.millis().to_string()));

    let runner = host.clone();
    let runner = std::thread::spawn(move || block_on(runner.run_schedules(refuse)));
    block_on(host.add_schedule(every("tidy", 1000), &Caller::default())).unwrap();
    for slot in [1000, 2000] {
        clock.set(ms(slot));
        eventually(|| {
            view(&store, "tidy").last.and_then(|run| run.error) == Some(slot.to_string())
        });
    }
    assert_eq!(view(&store, "tidy").last.unwrap().status, RunStatus::NotStarted);
    block_on(host.shutdown());
    runner.join().unwrap();
}
