//! What commits, what rolls back, and how commits are announced.

use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;

use downbeat_domain::{Agent, ErrorCode, NewSession, Outcome, Page, Scope, Tx};

use super::{is_absent, populate, rows_of};
use crate::terms::{ended, id, ms, refusal, said, session, turn, workspace};
use crate::{Fixture, TestStore, block_on};

/// A cursor is never used again, even if it was the last and its event is gone.
pub fn delete_takes_one_session_whole_and_keeps_the_head(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let (kept, deleted) = (populate(&store, "kept needle"), populate(&store, "deleted needle"));
    let (before, head) = (store.read(&kept, rows_of), store.head());
    assert!(!store.read(&deleted, rows_of).iter().any(|entry| is_absent(entry)));

    store.write_rows(&deleted.session, |rows, key| rows.delete_session(key)).unwrap();

    let left = store.read(&deleted, rows_of);
    assert!(left.iter().all(|entry| is_absent(entry)), "{left:?}");
    assert_eq!(store.read(&kept, rows_of), before);
    assert_eq!(store.head(), head);

    drop(store);
    let store = TestStore::open(fixture);
    assert_eq!((store.head(), store.store().signals().head()), (head, head));
    store.create(&deleted.session);
    assert_eq!(store.event_names_after(head), ["session_created"]);
    let text =
        store.read(&deleted.session, |read, key| read.rows().message_text(key, &id("answer"), 9));
    assert_eq!(text, "", "a new session with the same id inherits nothing");
}

/// Inside the transaction, reads see the writes before them.
pub fn failed_transaction_leaves_nothing(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turns = [populate(&store, "changed needle"), populate(&store, "deleted needle")];
    let state = || turns.clone().map(|turn| store.read(&turn, rows_of));
    let (before, head) = (state(), store.head());

    let failed = store.write_rows(&turns, |rows, [changed, deleted]| {
        let pending = rows.outbox(None, 1)?;
        pending.iter().try_for_each(|event| rows.acknowledge(event.cursor))?;
        rows.delete_session(&deleted.session)?;
        let mut tx = Tx::new(rows, ms(50));
        tx.apply_report(&changed.session, &said(changed, "answer", " A needle."))?;
        tx.apply_report(&changed.session, &ended(changed, Outcome::Completed))?;
        Err(ErrorCode::Conflict.because(tx.read().turn_view(changed)?.text))
    });

    assert_eq!(failed, Err(ErrorCode::Conflict.because("Working on it. A needle.")));
    assert_eq!(state(), before);
    assert_eq!((store.head(), store.store().signals().head()), (head, head));
}

/// A store that commits waiting transactions together must still keep them apart.
pub fn a_failure_does_not_undo_its_neighbours(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let create = |n: usize| {
        let new = NewSession::new(session(&format!("s{n}")), Agent::named("codex"), "/");
        store.write(&new, move |tx, new| {
            tx.create_session(new)?;
            if n % 2 == 1 { tx.create_session(new).map(drop) } else { Ok(()) }
        })
    };

    thread::scope(|scope| {
        for n in (0..16).step_by(2) {
            scope.spawn(move || create(n).unwrap());
            scope.spawn(move || assert_eq!(refusal(create(n + 1)), ErrorCode::Conflict));
        }
    });

    let sessions = store.read(&workspace(), |read, ws| read.rows().sessions(ws, &Page::oldest(99)));
    let mut made = super::ids(&sessions, |session| &session.id);
    made.sort();
    assert_eq!(made, ["s0", "s10", "s12", "s14", "s2", "s4", "s6", "s8"]);
    assert_eq!(store.event_names_after(Default::default()), ["session_created"; 8]);
}

/// A commit is announced even if its caller has stopped waiting for it.
pub fn commits_are_announced_with_their_cursors(fixture: &dyn Fixture) {
    let (store, turn) = (TestStore::open(fixture), turn("s", "t"));
    let signals = store.store().signals();
    store.create_running(&turn);
    let (start, work) = (store.head(), signals.work_version());

    store.cancel(&turn);
    block_on(async {
        let (key, report) = (turn.session.clone(), said(&turn, "answer", "unheeded"));
        let write =
            store.store().transact(&turn.session, ms(9), move |tx| tx.apply_report(&key, &report));
        drop(pin!(write).poll(&mut Context::from_waker(Waker::noop())));
    });
    store.accept(&turn, said(&turn, "another", "heeded"));

    assert_eq!(signals.head(), store.head());
    assert_ne!(signals.work_version(), work);
    // A store may announce only the head, and leave its readers to fetch the events.
    if let Some(page) = signals.recent(&Scope::Store, start) {
        assert_eq!(page.events, store.events_after(start));
    }
    assert!(store.messages(&turn.session).iter().all(|view| view.text.ends_with("heeded")));
}
