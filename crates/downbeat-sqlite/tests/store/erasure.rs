//! What an erasure leaves in the files, and what it costs.

use std::sync::Arc;

use downbeat_domain::{
    MessageKind, MessageStatus, MessageUpdate, Outcome, Report, Role, Timestamp, Tx,
};
use downbeat_ports::{Lock, Store};
use downbeat_sqlite::check;

use crate::scratch::{MIB, Scratch, key, say, write};
use crate::search::found;

const NAMES: [&str; 4] = ["aardvark", "basilisk", "capybara", "dormouse"];

fn report(tx: &mut Tx<'_>, name: &str, message: &str, text: String, ends: bool) {
    let turn = key(name).turn(&tx.read().session(&key(name)).unwrap().last_turn.unwrap()).to_ref();
    let mut update =
        MessageUpdate::new(message.parse().unwrap(), Role::Assistant, MessageKind::Thought);
    update.text = text;
    update.status = ends.then_some(MessageStatus::Completed);
    tx.apply_report(&key(name), &Report::Message { turn, update }).unwrap();
}

/// Purges a session as a host does. Returns how many steps that took, and the log's largest size.
async fn purge(scratch: &Scratch, store: &dyn Store, name: &'static str) -> (usize, usize) {
    let begin = store.transact(Lock::Store, Timestamp::default(), move |tx| {
        let turn = tx.read().session(&key(name))?.active_turn_key().unwrap().to_ref();
        tx.apply_report(&key(name), &Report::Ended { turn, result: Outcome::Completed.into() })?;
        tx.purge_session(&key(name))
    });
    let (mut is_done, mut steps, mut log) = (begin.await.unwrap(), 1, 0);
    loop {
        log = log.max(scratch.size("-wal"));
        store.release_space().await.unwrap();
        if is_done {
            return (steps, log);
        }
        let step =
            store.transact(Lock::Store, Timestamp::default(), move |tx| tx.erase_step(&key(name)));
        is_done = step.await.unwrap();
        steps += 1;
    }
}

fn is_in_files(scratch: &Scratch, word: &str) -> bool {
    // The index drops the start that a term shares with the one before it.
    let word = &word.as_bytes()[2..];
    scratch.files().iter().any(|(_, bytes)| bytes.windows(word.len()).any(|it| it == word))
}

/// Sessions that stream at once share pages, and erasing one repacks the rows of the others.
#[tokio::test]
async fn a_purge_leaves_no_text_of_sessions_that_shared_their_pages() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let secret = |name: &str| name.to_uppercase().chars().rev().collect::<String>();
    for name in NAMES {
        say(&store, name, &secret(name)).await.unwrap();
    }
    let stream = write(&store, move |tx| {
        for n in 0..3000_usize {
            let name = NAMES[n * n / 7 % NAMES.len()];
            let text = format!("{} ", secret(name)).repeat([2, 3, 5, 12, 40, 130][n * 5 / 3 % 6]);
            // Some chunks come after their message has closed, which indexes it again.
            report(tx, name, &format!("m{}", n / 40), format!("{text}w{n}"), n % 40 > 30);
        }
        Ok(())
    });
    stream.await.unwrap();

    for (gone, name) in NAMES.into_iter().enumerate() {
        store.release_space().await.unwrap();
        assert!(is_in_files(&scratch, &secret(name)));
        assert!(is_in_files(&scratch, &secret(name).to_lowercase()));
        purge(&scratch, &store, name).await;

        assert!(!is_in_files(&scratch, &secret(name)), "{name} is in a row");
        assert!(!is_in_files(&scratch, &secret(name).to_lowercase()), "{name} is in the index");
        for kept in &NAMES[gone + 1..] {
            assert!(found(&store, &secret(kept)).await.contains(&(*kept).to_owned()));
        }
    }
    assert_eq!(check(scratch.path()).unwrap().problems, [""; 0]);
    let terms = "SELECT count(*) FROM term_uses";
    let connection = rusqlite::Connection::open(scratch.path()).unwrap();
    assert_eq!(connection.query_row(terms, [], |row| row.get(0)), Ok(0));
}

#[tokio::test]
async fn a_purge_writes_in_proportion_to_what_it_erases_and_in_small_steps() {
    let scratch = Scratch::new();
    let store: Arc<dyn Store> = Arc::new(scratch.open());
    say(&*store, "large", "hello").await.unwrap();
    let grow = write(&*store, |tx| {
        (0..64).for_each(|_| report(tx, "large", "long", "x".repeat(MIB / 8), false));
        report(tx, "large", "wordy", (0..5000).map(|n| format!("w{n} ")).collect(), true);
        Ok(())
    });
    grow.await.unwrap();
    say(&*store, "small", "hello").await.unwrap();
    store.release_space().await.unwrap();

    let (steps, log) = purge(&scratch, &*store, "small").await;
    assert!(steps == 1 && log < MIB / 2, "{steps} steps, {log} bytes");
    let (steps, log) = purge(&scratch, &*store, "large").await;
    assert!(steps > 8 && log < 2 * MIB, "{steps} steps, {log} bytes");
    assert!(scratch.size("") < MIB / 2 && scratch.size("-wal") == 0);
}

#[tokio::test]
async fn a_message_whose_text_is_damaged_still_leaves_the_index() {
    let scratch = Scratch::new();
    let store = scratch.open();
    say(&store, "a", "zebrafish").await.unwrap();
    scratch.tamper(
        "PRAGMA secure_delete = ON; UPDATE events SET body = 'other' WHERE chunk IS NOT NULL",
    );

    purge(&scratch, &store, "a").await;

    assert!(!is_in_files(&scratch, "zebrafish"));
}

#[tokio::test]
async fn a_file_that_could_not_shrink_is_rewritten_once_as_it_is_opened() {
    let scratch = Scratch::new();
    say(&scratch.open(), "old", &"x".repeat(MIB)).await.unwrap();
    scratch.tamper("PRAGMA auto_vacuum = NONE; VACUUM");

    purge(&scratch, &scratch.open(), "old").await;

    assert!(scratch.size("") < MIB / 2, "{} bytes", scratch.size(""));
}
