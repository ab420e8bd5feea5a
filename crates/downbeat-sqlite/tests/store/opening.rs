//! Opening a store: the lock, the migrations, and files that must be left alone.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use downbeat_domain::{Error, ErrorCode};
use downbeat_ports::adapter::MigrationState;
use downbeat_sqlite::{SqliteStore, check, migration_status, sqlite_version};

use crate::scratch::{Scratch, head, say, sessions};

async fn used_store() -> Scratch {
    let scratch = Scratch::new();
    say(&scratch.open(), "kept", "hello").await.unwrap();
    scratch
}

/// Why the store cannot be opened, which must name it and leave every byte as it was.
fn refusal(scratch: &Scratch) -> Error {
    let before = scratch.files();
    let error = SqliteStore::open(scratch.path()).unwrap_err();
    assert!(error.message.contains("downbeat.db"), "{error}");
    assert!(scratch.files() == before, "the files changed: {error}");
    error
}

fn states(scratch: &Scratch) -> Vec<MigrationState> {
    let mut states: Vec<_> =
        migration_status(scratch.path()).unwrap().iter().map(|it| it.state).collect();
    states.dedup();
    states
}

#[test]
fn f20_sqlite_has_the_fix_for_a_write_that_races_a_checkpoint() {
    let version: Vec<u32> = sqlite_version().split('.').map(|it| it.parse().unwrap()).collect();
    assert!(version >= vec![3, 51, 3], "{version:?}");
}

#[test]
fn a_second_host_is_refused_under_any_name_until_the_first_has_gone() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let first = scratch.open();
    symlink(scratch.path(), elsewhere.path()).unwrap();

    assert_eq!(refusal(&scratch).code, ErrorCode::StoreLocked);
    assert_eq!(SqliteStore::open(elsewhere.path()).unwrap_err().code, ErrorCode::StoreLocked);

    drop(first);
    elsewhere.open();
}

#[tokio::test]
async fn only_the_owner_can_read_the_files() {
    let scratch = Scratch::new();
    let store = scratch.open();
    store.backup(scratch.file(".copy")).await.unwrap();
    for suffix in ["", "-wal", "-shm", ".lock", ".copy"] {
        let mode = fs::metadata(scratch.file(suffix)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{suffix}");
    }
}

#[tokio::test]
async fn a_path_is_taken_as_it_is_spelt() {
    let scratch = Scratch::new();
    let path = scratch.folder().join("file:größe 100%?mode=memory#'.db");
    say(&SqliteStore::open(&path).unwrap(), "kept", "hello").await.unwrap();
    assert_eq!(sessions(&SqliteStore::open(&path).unwrap()).await, ["kept"]);
}

#[tokio::test]
async fn a_store_from_a_later_version_is_refused_and_left_untouched() {
    let scratch = used_store().await;
    scratch.tamper("INSERT INTO migrations VALUES (9999, 'time_travel')");

    let error = refusal(&scratch);

    assert_eq!(error.code, ErrorCode::StoreTooNew);
    assert!(error.message.contains("time_travel"), "{error}");
    assert_eq!(states(&scratch), [MigrationState::Applied, MigrationState::Unknown]);
}

#[tokio::test]
async fn a_later_versions_store_is_also_refused_when_that_version_crashed() {
    let (running, crashed) = (Scratch::new(), Scratch::new());
    let _store = running.open();
    running.tamper("INSERT INTO migrations VALUES (9999, 'time_travel')");
    let copies = ["", "-wal"].map(|suffix| {
        fs::copy(running.file(suffix), crashed.file(suffix)).unwrap();
        (crashed.file(suffix), fs::read(crashed.file(suffix)).unwrap())
    });

    assert_eq!(SqliteStore::open(crashed.path()).unwrap_err().code, ErrorCode::StoreTooNew);
    assert!(copies.iter().all(|(path, before)| fs::read(path).unwrap() == *before));
}

#[tokio::test]
async fn every_migration_can_run_again_and_loses_nothing() {
    let scratch = used_store().await;
    let before = head(&scratch.open()).await;
    scratch.tamper("DELETE FROM migrations");
    assert_eq!(states(&scratch), [MigrationState::Pending]);

    let store = scratch.open();

    assert_eq!(states(&scratch), [MigrationState::Applied]);
    assert_eq!((sessions(&store).await, head(&store).await), (vec!["kept".to_owned()], before));
    assert_eq!(crate::search::found(&store, "hello").await, ["kept"]);
    assert_eq!(check(scratch.path()).unwrap().problems, [""; 0]);
}

#[test]
fn asking_about_a_missing_store_does_not_make_one() {
    let scratch = Scratch::new();
    assert_eq!(states(&scratch), [MigrationState::Pending]);
    assert_eq!(check(scratch.path()).unwrap_err().code, ErrorCode::NotFound);
    assert_eq!(scratch.files(), []);
}

#[tokio::test]
async fn a_damaged_store_is_named_and_never_overwritten() {
    let sound = fs::read(used_store().await.path()).unwrap();
    let damages: [(&str, Vec<u8>); 5] = [
        ("one byte", b"x".to_vec()),
        ("another kind of file", b"Dear diary, ".repeat(1000)),
        ("no header", [&[0; 100], &sound[100..]].concat()),
        ("no schema", [&sound[..100], &[0xff; 3996], &sound[4096..]].concat()),
        ("cut short", sound[..sound.len() / 2].to_vec()),
    ];
    for (damage, bytes) in damages {
        let scratch = Scratch::new();
        fs::write(scratch.path(), bytes).unwrap();
        let error = refusal(&scratch);
        assert_eq!(error.code, ErrorCode::StoreDamaged, "{damage}: {error}");
        assert!(error.message.contains("restore a backup"), "{damage}: {error}");
    }
}

#[test]
fn another_programs_database_is_left_alone() {
    let scratch = Scratch::new();
    scratch.tamper("CREATE TABLE migrations (version, name)");
    assert_eq!(refusal(&scratch).code, ErrorCode::StoreDamaged);
}

#[test]
fn a_log_without_its_database_is_not_taken_for_a_new_store() {
    let (running, remains) = (Scratch::new(), Scratch::new());
    let _store = running.open();
    fs::copy(running.file("-wal"), remains.file("-wal")).unwrap();
    assert_eq!(refusal(&remains).code, ErrorCode::StoreDamaged);
}

#[tokio::test]
async fn a_check_finds_damage_that_opening_does_not_reach() {
    let scratch = Scratch::new();
    say(&scratch.open(), "long", &"word ".repeat(100_000)).await.unwrap();
    let mut bytes = fs::read(scratch.path()).unwrap();
    let middle = bytes.len() / 2 / 4096 * 4096;
    bytes[middle..middle + 4096].fill(0);
    fs::write(scratch.path(), &bytes).unwrap();

    assert_ne!(check(scratch.path()).unwrap().problems, [""; 0]);
    assert!(scratch.files() == [(scratch.path(), bytes)]);
}

#[tokio::test]
async fn a_check_finds_a_row_whose_parent_is_missing() {
    let scratch = used_store().await;
    scratch.tamper("PRAGMA foreign_keys = OFF; DELETE FROM turns");
    let problems = check(scratch.path()).unwrap().problems;
    assert_eq!(problems, ["row 1 of messages refers to a missing row of turns"]);
}
