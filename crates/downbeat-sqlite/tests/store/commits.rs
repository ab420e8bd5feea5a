//! The writer: what shares a commit, and what does not share a fate.

use std::fs;

use downbeat_domain::{Cursor, ErrorCode, Scope};
use downbeat_ports::{Lock, Store};
use futures_util::poll;

use crate::scratch::{
    Gate, Scratch, create, head, hold_writer, key, say, sessions, together, write,
};

/// Counts the frames of the write-ahead log that end a transaction.
fn commits(scratch: &Scratch) -> usize {
    const LOG_HEADER: usize = 32;
    const FRAME_HEADER: usize = 24;
    let log = fs::read(scratch.file("-wal")).unwrap();
    let page = u32::from_be_bytes(log[8..12].try_into().unwrap()) as usize;
    log[LOG_HEADER..].chunks(FRAME_HEADER + page).filter(|frame| frame[4..8] != [0; 4]).count()
}

#[tokio::test]
async fn writes_that_wait_together_share_one_commit() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let before = commits(&scratch);
    let names: Vec<_> = (0..64).map(|n| format!("s{n}")).collect();

    let results = together(&store, names.iter().map(|name| say(&store, name, "hello"))).await;

    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(commits(&scratch) - before, 1);
    assert_eq!(sessions(&store).await, names);
}

#[tokio::test]
async fn a_write_that_arrives_while_another_runs_shares_its_commit() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let before = commits(&scratch);
    let (gate, wait) = Gate::new();
    let mut early = Box::pin(write(&store, move |tx| {
        wait();
        create(tx, "early")
    }));
    let gate = gate.holding(&mut early).await;
    let mut late = Box::pin(say(&store, "late", "hello"));
    assert!(poll!(&mut late).is_pending());

    drop(gate);
    early.await.unwrap();
    late.await.unwrap();
    assert_eq!(commits(&scratch) - before, 1);
}

/// Each size is written differently: in one call, in several, and in part before its commit.
#[tokio::test]
async fn a_commit_of_any_size_is_whole_in_the_log_once_it_is_acknowledged() {
    let scratch = Scratch::new();
    let store = scratch.open();
    for (name, words) in [("small", 1), ("medium", 50_000), ("spilled", 500_000)] {
        say(&store, name, &"word ".repeat(words)).await.unwrap();

        let crashed = Scratch::new();
        fs::copy(scratch.path(), crashed.path()).unwrap();
        fs::copy(scratch.file("-wal"), crashed.file("-wal")).unwrap();
        assert_eq!(sessions(&crashed.open()).await, sessions(&store).await);
        assert_eq!(downbeat_sqlite::check(crashed.path()).unwrap().problems, [""; 0]);
    }
}

#[tokio::test]
async fn a_write_that_changes_nothing_costs_no_commit() {
    let scratch = Scratch::new();
    let store = scratch.open();
    say(&store, "a", "hello").await.unwrap();
    let before = commits(&scratch);

    write(&store, |tx| tx.resume_queue(&key("a")).map(drop)).await.unwrap();
    say(&store, "a", "again").await.unwrap_err();

    assert_eq!(commits(&scratch), before);
}

#[tokio::test]
async fn a_refusal_or_a_panic_undoes_only_its_own_part_of_a_commit() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let job = |name: &'static str| {
        write(&store, move |tx| {
            create(tx, name)?;
            match name {
                "refused" => Err(ErrorCode::SubjectState.because("no")),
                "panics" => panic!("a bug in a rule"),
                _ => Ok(()),
            }
        })
    };

    let results = together(&store, ["first", "refused", "panics", "last"].map(job)).await;

    let codes: Vec<_> = results.into_iter().map(|it| it.err().map(|error| error.code)).collect();
    assert_eq!(codes, [None, Some(ErrorCode::SubjectState), Some(ErrorCode::Internal), None]);
    assert_eq!(sessions(&store).await, ["first", "last"]);
    let stored = (&store as &dyn Store).query(|it| it.events(&Scope::Store, Cursor(0), 10));
    let stored = stored.await.unwrap();
    let log: Vec<_> = stored.events.iter().map(|it| (it.cursor.0, it.session.as_str())).collect();
    assert_eq!(log, [(1, "first"), (2, "last")]);
    assert_eq!(store.signals().recent(&Scope::Store, Cursor(0)), Some(stored));
}

#[tokio::test]
async fn nothing_of_a_group_is_seen_before_all_of_it_is_committed() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let busy = hold_writer(&store).await;
    let mut early = Box::pin(say(&store, "early", "hello"));
    let (gate, wait) = Gate::new();
    let mut late = Box::pin(write(&store, move |tx| {
        wait();
        create(tx, "late")
    }));
    assert!(poll!(&mut early).is_pending() && poll!(&mut late).is_pending());
    drop(busy);
    let gate = gate.holding(&mut late).await;

    assert!(poll!(&mut early).is_pending());
    assert_eq!(sessions(&store).await, [""; 0]);
    assert_eq!(store.signals().head(), Cursor(0));

    drop(gate);
    early.await.unwrap();
    assert_eq!(sessions(&store).await, ["early", "late"]);
}

#[tokio::test]
async fn a_write_whose_caller_has_gone_commits_whole_and_is_announced() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let (gate, wait) = Gate::new();
    let mut abandoned = Box::pin(write(&store, move |tx| {
        create(tx, "before")?;
        wait();
        create(tx, "after")
    }));
    let gate = gate.holding(&mut abandoned).await;

    drop(abandoned);
    drop(gate);

    store.signals().logged_after(Cursor(0)).await;
    assert_eq!(store.signals().head(), Cursor(2));
    assert_eq!(sessions(&store).await, ["before", "after"]);
}

#[tokio::test]
async fn reads_that_are_abandoned_or_panic_give_their_connections_back() {
    let scratch = Scratch::new();
    let store: &dyn Store = &scratch.open();
    for _ in 0..10 {
        let (gate, wait) = Gate::new();
        let mut read = Box::pin(store.query(move |it| it.rows().head().inspect(|_| wait())));
        drop(gate.holding(&mut read).await);
        drop(read);
        let panicked = store.query::<()>(|_| panic!("a bug in a query")).await;
        assert_eq!(panicked.unwrap_err().code, ErrorCode::Internal);
    }
    write(store, |tx| create(tx, "a")).await.unwrap();
    assert_eq!(head(store).await, Cursor(1));
}

#[tokio::test]
async fn closing_the_store_finishes_the_writes_in_its_queue() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let busy = hold_writer(&store).await;
    assert!(poll!(Box::pin(say(&store, "queued", "hello"))).is_pending());

    drop(busy);
    drop(store);

    assert_eq!(sessions(&scratch.open()).await, ["queued"]);
}

#[tokio::test]
async fn a_cursor_is_not_used_again_after_its_event_was_deleted() {
    let scratch = Scratch::new();
    let store = scratch.open();
    write(&store, |tx| create(tx, "a")).await.unwrap();
    write(&store, |tx| tx.remove_session(&key("a"))).await.unwrap();
    store.reclaim().await.unwrap();
    drop(store);

    let store = scratch.open();
    assert_eq!(store.signals().head(), Cursor(2));
    write(&store, |tx| create(tx, "a")).await.unwrap();
    assert_eq!(head(&store).await, Cursor(3));
}

#[tokio::test]
async fn the_writer_forgets_rows_that_were_rolled_back_or_that_another_program_changed() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let folder_of_a = || {
        (&store as &dyn Store)
            .transact(Lock::Store, Default::default(), |tx| Ok(tx.read().session(&key("a"))?.cwd))
    };
    let undone = write(&store, |tx| {
        create(tx, "a")?;
        Err::<(), _>(ErrorCode::SubjectState.because("no"))
    });
    undone.await.unwrap_err();
    assert_eq!(folder_of_a().await.unwrap_err().code, ErrorCode::NotFound);

    write(&store, |tx| create(tx, "a")).await.unwrap();
    let other = rusqlite::Connection::open(scratch.file("")).unwrap();
    other.execute("UPDATE sessions SET record = json_set(record, '$.cwd', '/moved')", []).unwrap();

    assert_eq!(folder_of_a().await.unwrap(), "/moved");
    assert_eq!(head(&store).await, Cursor(1));
}
