//! The files over time: the log's length, a full disk, backups and reclaiming.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use downbeat_domain::{Cursor, ErrorCode, Outcome, Report, Result, Scope};
use downbeat_ports::Store;
use downbeat_sqlite::check;

use crate::scratch::{Gate, MIB, Scratch, head, key, say, sessions, together, write};
use crate::search::found;

/// Where the writer insists on emptying the log, with room for the commits that take it there.
const LOG_BOUND: usize = 24 * MIB;

/// Adds about `mebibytes` to the store, one in each commit. A prompt is stored twice.
async fn grow(store: &dyn Store, label: &str, mebibytes: usize) {
    let text = "x".repeat(MIB / 2);
    for n in 0..mebibytes {
        say(store, &format!("{label}{n}"), &text).await.unwrap();
    }
}

async fn remove(store: &dyn Store, name: &'static str) -> Result<()> {
    write(store, move |tx| {
        let turn = tx.read().session(&key(name))?.active_turn_key().unwrap().to_ref();
        tx.apply_report(&key(name), &Report::Ended { turn, result: Outcome::Completed.into() })?;
        tx.remove_session(&key(name))
    })
    .await
}

#[tokio::test]
async fn f19_a_client_that_stalls_between_pages_does_not_make_the_log_grow() {
    let scratch = Scratch::new();
    let store: &dyn Store = &scratch.open();
    grow(store, "old", 4).await;
    let first = store.query(|it| it.events(&Scope::Store, Cursor(0), 1000)).await.unwrap();
    assert!(first.cursor < head(store).await);

    for round in 0..32 {
        grow(store, &format!("new{round}-"), 1).await;
        assert!(scratch.size("-wal") < 8 * MIB, "{} bytes", scratch.size("-wal"));
    }

    let next = store.query(move |it| it.events(&Scope::Store, first.cursor, 1)).await.unwrap();
    assert_eq!(next.cursor.0, first.cursor.0 + 1);
}

#[tokio::test]
async fn reads_that_always_overlap_do_not_make_the_log_grow() {
    let scratch = Scratch::new();
    let store: Arc<dyn Store> = Arc::new(scratch.open());
    let mut readers = tokio::task::JoinSet::new();
    for _ in 0..3 {
        let store = store.clone();
        readers.spawn(async move {
            while store.query(|it| it.events(&Scope::Store, Cursor(0), 1000)).await.is_ok() {}
        });
    }
    // A busy machine may make a read outlast one wait of the writer, but not every one.
    let mut rounds_over_the_bound = 0;
    for round in 0..64 {
        grow(&*store, &format!("{round}-"), 1).await;
        rounds_over_the_bound += usize::from(scratch.size("-wal") > LOG_BOUND);
    }
    assert!(rounds_over_the_bound < 32, "{rounds_over_the_bound}");
    assert!(readers.try_join_next().is_none(), "a read failed");
}

#[tokio::test]
async fn a_stuck_read_stops_no_write_and_the_log_shrinks_with_the_first_write_after_it() {
    let scratch = Scratch::new();
    let store: &dyn Store = &scratch.open();
    let (gate, wait) = Gate::new();
    let mut stuck = Box::pin(store.query(move |it| {
        it.rows().head()?;
        wait();
        it.rows().head()
    }));
    let gate = gate.holding(&mut stuck).await;

    grow(store, "s", 26).await;
    assert!(scratch.size("-wal") > LOG_BOUND);
    drop(gate);
    assert_eq!(stuck.await, Ok(Cursor(0)), "a read keeps its snapshot");

    say(store, "small", "hello").await.unwrap();
    write(store, |_| Ok(())).await.unwrap();
    assert!(scratch.size("-wal") < MIB, "{} bytes", scratch.size("-wal"));
}

/// A file system of a few megabytes, mounted over a folder.
struct SmallDisk<'a>(&'a Path);

impl<'a> SmallDisk<'a> {
    fn mount(folder: &'a Path) -> Self {
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(folder);
        assert!(mount.status().unwrap().success());
        Self(folder)
    }

    fn fill(&self) {
        let filling = fs::write(self.0.join("filler"), vec![1; 4 * MIB]).unwrap_err();
        assert_eq!(filling.kind(), std::io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(self.0).status().unwrap();
    }
}

#[tokio::test]
#[ignore = "mounts a small file system, which needs root"]
async fn a_full_disk_refuses_writes_loses_nothing_and_recovers_without_a_restart() {
    let scratch = Scratch::new();
    let disk = SmallDisk::mount(scratch.folder());
    let store = scratch.open();
    say(&store, "before", "hello").await.unwrap();
    let announced = store.signals().head();
    disk.fill();

    let error = say(&store, "during", "hello").await.unwrap_err();

    assert_eq!(error.code, ErrorCode::StoreUnavailable);
    assert!(error.message.contains("disk is full"), "{error}");
    assert_eq!(sessions(&store).await, ["before"]);
    assert_eq!((head(&store).await, store.signals().head()), (announced, announced));
    assert_eq!(store.backup(scratch.file(".copy")).await.unwrap_err().code, error.code);
    assert!(!scratch.file(".copy").exists());

    disk.make_room();
    say(&store, "during", "hello").await.unwrap();
    drop(store);
    assert_eq!(sessions(&scratch.open()).await, ["before", "during"]);
    assert_eq!(check(scratch.path()).unwrap().problems, [""; 0]);
}

#[tokio::test]
#[ignore = "mounts a small file system, which needs root"]
async fn a_write_that_does_not_fit_does_not_fail_the_others_of_its_commit() {
    let scratch = Scratch::new();
    let _disk = SmallDisk::mount(scratch.folder());
    let store = scratch.open();
    let huge = "x".repeat(5 * MIB);
    let writes = [("a", "hello"), ("huge", &huge), ("b", "hello")];

    let results = together(&store, writes.map(|(name, text)| say(&store, name, text))).await;

    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(sessions(&store).await, ["a", "b"]);
    assert_eq!(store.signals().head(), head(&store).await);
}

#[tokio::test]
async fn a_backup_taken_while_writing_is_one_whole_moment() {
    let (scratch, copy) = (Scratch::new(), Scratch::new());
    let store = scratch.open();
    grow(&store, "old", 8).await;
    let events_each = head(&store).await.0 / 8;

    tokio::select! {
        biased;
        () = grow(&store, "new", usize::MAX) => unreachable!(),
        backup = store.backup(copy.path()) => backup.unwrap(),
    }

    assert_eq!(check(copy.path()).unwrap().problems, [""; 0]);
    let restored = copy.open();
    let copied = sessions(&restored).await;
    assert!(copied.len() >= 8 && sessions(&store).await.starts_with(&copied), "{copied:?}");
    assert_eq!(head(&restored).await.0, events_each * copied.len() as u64);
    say(&restored, "restored", "hello").await.unwrap();
}

#[tokio::test]
async fn a_backup_overwrites_nothing() {
    let scratch = Scratch::new();
    let store = scratch.open();
    fs::write(scratch.file(".copy"), "mine").unwrap();
    for (target, code) in [
        (scratch.file(".copy"), ErrorCode::Conflict),
        (scratch.path(), ErrorCode::Conflict),
        (scratch.folder().join("missing/copy"), ErrorCode::InvalidArgument),
    ] {
        assert_eq!(store.backup(target).await.unwrap_err().code, code);
    }
    assert_eq!(fs::read(scratch.file(".copy")).unwrap(), b"mine");
}

#[tokio::test]
async fn reclaiming_frees_the_space_and_the_words_of_a_removed_session() {
    let scratch = Scratch::new();
    let store = scratch.open();
    say(&store, "kept", "a marmoset").await.unwrap();
    store.reclaim().await.unwrap();
    let before = scratch.size("");
    say(&store, "secret", &"zebrafish ".repeat(MIB / 4)).await.unwrap();
    store.reclaim().await.unwrap();
    assert!(scratch.size("") > before + 4 * MIB);

    remove(&store, "secret").await.unwrap();
    store.reclaim().await.unwrap();

    assert_eq!((scratch.size(""), scratch.size("-wal")), (before, 0));
    assert_eq!(found(&store, "marmoset").await, ["kept"]);
    drop(store);
    for (path, bytes) in scratch.files() {
        assert!(!bytes.windows(8).any(|it| it == b"ebrafish"), "{}", path.display());
    }
}
