//! Shows that the cost of a statement does not grow with the history in the store.

use rusqlite::Connection;

use super::sql;
use crate::{SqliteStore, connection};

/// Indexes that hold only the work in progress. These may be scanned, and their rows sorted.
const OPEN_WORK: [&str; 3] = ["open_turns", "open_operations", "pending_interactions"];
/// Scans that read no row that they do not return.
const HARMLESS_SCANS: [(&str, &str); 4] = [
    ("NODES", "SCAN nodes"),
    ("RUNTIMES", "SCAN runtimes"),
    ("OUTBOX", "SCAN o"),
    ("HEAD", "SCAN CONSTANT ROW"),
];

fn migrated() -> (tempfile::TempDir, Connection) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plans.db");
    drop(SqliteStore::open(&path).unwrap());
    (folder, connection::open_for_writing(&path).unwrap())
}

fn plan(connection: &Connection, sql: &str) -> Vec<String> {
    let mut statement = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
    statement.raw_query().mapped(|row| row.get(3)).map(Result::unwrap).collect()
}

/// The steps of a plan whose cost follows the size of a table or of a workspace.
fn costly_steps(name: &str, plan: &[String]) -> Vec<String> {
    let is_open_work =
        |step: &String| OPEN_WORK.iter().any(|index| step.contains(&format!("INDEX {index}")));
    let lists_workspace = name.starts_with("SESSIONS_") || name.ends_with("_WORKSPACE");
    let is_costly = |step: &&String| match step.split(' ').next() {
        _ if is_open_work(step) || HARMLESS_SCANS.contains(&(name, step)) => false,
        // After the colon come the constraints that FTS5 was given.
        Some("SCAN") => !step.contains("VIRTUAL TABLE") || step.ends_with(':'),
        Some("SEARCH") => {
            step.contains("AUTOMATIC") || (step.ends_with("(workspace=?)") && !lists_workspace)
        }
        _ => step.contains("TEMP B-TREE") && !plan.iter().any(is_open_work),
    };
    plan.iter().filter(is_costly).cloned().collect()
}

#[test]
fn no_statement_scans_a_table_or_sorts_history() {
    let (_folder, connection) = migrated();
    let costly: Vec<_> = (sql::ALL.iter())
        .map(|(name, sql)| (name, costly_steps(name, &plan(&connection, sql))))
        .filter(|(_, steps)| !steps.is_empty())
        .collect();
    assert!(costly.is_empty(), "{costly:#?}");
}

#[test]
fn a_scan_and_a_sort_are_both_noticed() {
    let (_folder, connection) = migrated();
    for sql in [
        "SELECT body FROM events WHERE at = 1",
        "SELECT body FROM events WHERE session = 1 ORDER BY at",
        "SELECT record FROM sessions WHERE workspace = 'w' AND root = 'r'",
        "SELECT rowid FROM terms",
    ] {
        assert_eq!(costly_steps("", &plan(&connection, sql)).len(), 1, "{sql}");
    }
}

#[test]
fn narrow_reads_use_their_own_index() {
    let (_folder, connection) = migrated();
    for (sql, step) in [
        (sql::EVENTS_IN_WORKSPACE, "events_by_workspace (workspace=? AND rowid>?)"),
        (sql::EVENTS_IN_SESSION, "events_by_session (session=? AND rowid>?)"),
        (sql::EVENTS_IN_TREE, "events_by_session (session=? AND rowid>?)"),
        (sql::EVENTS_IN_TREE, "events_below_root (root=? AND rowid>?)"),
        (sql::CHUNKS, "chunks (message=?)"),
        (sql::TURN_MESSAGES_BEFORE, "(workspace=? AND session=? AND turn=? AND rowid<?)"),
        (sql::SESSION_IDS, "(workspace=? AND id>? AND id<?)"),
    ] {
        let plan = plan(&connection, sql);
        assert!(plan.iter().any(|it| it.ends_with(step)), "{sql}: {plan:#?}");
    }
}

#[test]
fn every_statement_fits_in_the_cache() {
    let transaction_control = 8;
    assert!(sql::ALL.len() + transaction_control <= connection::CACHED_STATEMENTS);
}
