//! The further scenarios and the row contract, on a real SQLite file.

use downbeat_conformance::terms::{collaboration, ended, entered, turn};
use downbeat_conformance::{
    DurableFixture, Record, TestStore, block_on, host_scenarios, row_contract, store_scenarios,
};
use downbeat_domain::{
    CollaborationKind, CollaborationStatus, OperationStatus, Outcome, Phase, Report, TurnKey,
};
use downbeat_tests::SqliteFile;

mod host {
    super::host_scenarios!(durable super::SqliteFile::default());
}

mod store {
    super::store_scenarios!(durable super::SqliteFile::default());
}

mod nodes {
    downbeat_conformance::nodes!(durable super::SqliteFile::default());
}

downbeat_conformance::schedule_conformance!(durable SqliteFile::default());
downbeat_conformance::upkeep_conformance!(durable SqliteFile::default());

mod rows {
    super::row_contract!(durable super::SqliteFile::default());
}

#[test]
fn collaboration_follows_its_turn_for_every_status_and_event() {
    use CollaborationStatus::{Canceled, Completed, Failed, Requested, Running};
    type Event = fn(&TurnKey) -> Report;
    let events: [Event; 8] = [
        |turn| entered(turn, Phase::Submitted),
        |turn| entered(turn, Phase::Running),
        |turn| entered(turn, Phase::Waiting),
        |turn| entered(turn, Phase::Settling),
        |turn| ended(turn, Outcome::Completed),
        |turn| ended(turn, Outcome::Failed),
        |turn| ended(turn, Outcome::Interrupted),
        |turn| ended(turn, Outcome::Canceled),
    ];
    // Each status, the event that leads to it, and the status after each event from there.
    let table = [
        (Requested, 0, [Requested, Running, Running, Running, Completed, Failed, Failed, Canceled]),
        (Running, 1, [Running, Running, Running, Running, Completed, Failed, Failed, Canceled]),
        (Completed, 4, [Completed; 8]),
        (Failed, 5, [Failed; 8]),
        (Canceled, 7, [Canceled; 8]),
    ];
    let file = SqliteFile::default();
    let store = TestStore::open(&file);
    for (from, lead_in, expected) in table {
        for (index, to) in expected.into_iter().enumerate() {
            let source = turn(&format!("{from}-{index}"), "turn-1");
            store.create_running(&source);
            let task = collaboration(CollaborationKind::Delegate, &source.session, "task");
            let target = store.collaborate(task).unwrap().target_turn_key().unwrap();
            // An agent's `canceled` counts only after a cancel.
            store.cancel(&target);
            let status_after = |event: Event| {
                store.report(&target, event(&target)).unwrap();
                store.collaboration(&target.session).status
            };

            assert_eq!(status_after(events[lead_in]), from);
            assert_eq!(status_after(events[index]), to, "event {index} when {from}");
        }
    }
}

#[test]
fn a_damaged_session_stops_neither_the_requeue_nor_a_list() {
    let file = SqliteFile::default();
    let store = TestStore::open(&file);
    let [damaged, blurred, sound] = ["damaged", "blurred", "sound"].map(|name| {
        let turn = turn(name, name);
        store.create_running(&turn);
        let cancel = store.cancel(&turn);
        store.claim(&cancel, "worker", 100);
        (turn, cancel)
    });
    let sessions = [&blurred, &sound].map(|(turn, _)| store.session(&turn.session));
    block_on(file.corrupt(Record::Session, damaged.0.session.id.as_str()));
    block_on(file.corrupt(Record::Turn, blurred.0.id.as_str()));

    assert_eq!(store.write(&(), |tx, ()| tx.requeue()), Ok(3));
    assert_eq!(store.reread(&sound.1).status(), OperationStatus::Prepared);
    assert_eq!(store.read(&(), |read, ()| read.node_views()), []);
    let listed = store.read(&sessions, |read, sessions| read.session_summaries(sessions));
    assert!(listed.iter().map(|view| &view.id).eq([&sound.0.session.id]));
}
