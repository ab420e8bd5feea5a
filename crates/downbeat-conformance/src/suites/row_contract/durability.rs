//! How a durable store treats its rows after reopening, damaged ones included.

use downbeat_domain::{Cursor, ErrorCode, EventBody, Outcome, Page, Phase, Scope, Task};

use super::{ids, populate, rows_of};
use crate::suites::{prepared, retry_later, subject};
use crate::terms::{asked, ended, entered, id, question, refusal, said, session, turn, workspace};
use crate::{DurableFixture, Record, TestStore, block_on};

/// Rows of every kind, the log and the outbox.
pub fn everything_survives_reopening(fixture: &dyn DurableFixture) {
    let store = TestStore::open(fixture);
    let turn = populate(&store, "a needle");
    let before = (store.read(&turn, rows_of), store.head());

    drop(store);
    let store = TestStore::open(fixture);

    assert_eq!((store.read(&turn, rows_of), store.head()), before);
}

/// Asking for such a row itself is `store_damaged`, and it does not use up a page.
pub fn damaged_rows_are_left_out_of_lists(fixture: &dyn DurableFixture) {
    let store = TestStore::open(fixture);
    let (bad, good) = (turn("good", "bad"), turn("good", "good"));
    store.create(&session("bad"));
    store.create_running(&bad);
    store.accept(&bad, ended(&bad, Outcome::Completed));
    store.accept(&good, entered(&good, Phase::Running));
    for name in ["bad", "good"] {
        store.accept(&good, said(&good, name, "text"));
        store.accept(&good, asked(&good, question(name)));
    }
    let asked = store.interaction(&good, "bad").id;
    for record in [Record::Session, Record::Turn, Record::Message] {
        block_on(fixture.corrupt(record, "bad"));
    }
    block_on(fixture.corrupt(Record::Interaction, asked.as_str()));

    let lists = store.read(&good, |read, good| {
        let (rows, key) = (read.rows(), &good.session);
        Ok([
            ids(&rows.sessions(&workspace(), &Page::oldest(1))?, |row| &row.id),
            ids(&rows.turns(key, &Page::oldest(1))?, |row| &row.id),
            ids(&rows.messages(key, None, &Page::oldest(1))?, |row| &row.id),
            ids(&rows.open_messages(good)?, |row| &row.id),
            ids(&rows.interactions(good)?, |row| &row.asked.request),
            ids(&rows.pending_interactions(&Scope::Store)?, |row| &row.asked.request),
        ])
    });
    assert_eq!(lists, [["good"]; 6]);
    let lookups = [
        refusal(store.try_read(&session("bad"), |read, key| read.session(key))),
        refusal(store.try_read(&bad, |read, key| read.turn(key))),
        refusal(store.try_read(&good.session, |read, key| read.rows().message(key, &id("bad")))),
        refusal(store.try_read(&asked, |read, id| read.interaction(id))),
    ];
    assert_eq!(lookups, [ErrorCode::StoreDamaged; 4]);
}

/// A damaged operation can still be claimed and given up like any other.
pub fn damaged_operation_is_listed_and_keeps_its_payload(fixture: &dyn DurableFixture) {
    let store = TestStore::open(fixture);
    let operation = prepared(&store, &subject(&store));
    block_on(fixture.corrupt_operation(&operation.id, "{not json"));
    let raw = Task::Unreadable("{not json".to_owned());

    let listed = store.at(20).claimable(&Scope::Store, 10);
    assert_eq!(listed.iter().map(|found| &found.task).collect::<Vec<_>>(), [&raw]);
    store.at(30).fail(&store.at(20).claim(&operation, "worker", 40), retry_later()).unwrap();
    assert_eq!(store.reread(&operation).task, raw);
}

/// Its neighbours are read as they were.
pub fn damaged_event_is_unreadable_at_its_cursor(fixture: &dyn DurableFixture) {
    let store = TestStore::open(fixture);
    subject(&store);
    let mut log = store.events_after(Cursor(0));

    block_on(fixture.corrupt_event(log[2].cursor));

    log[2].body = EventBody::Unreadable;
    assert_eq!(store.events_after(Cursor(0)), log);
}
