//! Shows that the cost of a statement does not grow with the history in the store.

use scratch_postgres::Database;

use super::sql;
use crate::connection::SETTINGS;

/// 300 sessions of ten settled turns each, all in one workspace, and a little open work.
const HISTORY: &str = "
    CREATE TEMP VIEW t AS SELECT 'w' AS w, md5(s::text) AS s, md5(s || '.' || t) AS t,
        s * 10 + t AS i, (s, t) > (297, 9) AND t = 10 AS open
        FROM generate_series(1, 300) AS s, generate_series(1, 10) AS t;
    INSERT INTO sessions (workspace, id, name, root, folder, record)
        SELECT DISTINCT w, s, s, s, sha256(left(s, 1)::bytea), '' FROM t;
    INSERT INTO turns (workspace, session, id, open, record) SELECT w, s, t, open, '' FROM t;
    INSERT INTO prompts (workspace, session, turn, waiting, position, record)
        SELECT w, s, t, open, 0, '' FROM t;
    INSERT INTO messages (workspace, session, id, turn, open, record)
        SELECT w, s, t || m, t, open, '' FROM t, generate_series(1, 4) AS m;
    INSERT INTO search SELECT workspace, session, id, ARRAY[id, 'the'] FROM messages;
    INSERT INTO interactions (id, workspace, session, turn, pending, record)
        SELECT t, w, s, t, open, '' FROM t;
    INSERT INTO operations (workspace, id, session, turn, kind, open, created_at, progress, payload)
        SELECT w, t, s, t, 'deliver_prompt', open, i, '', '' FROM t;
    INSERT INTO collaborations (workspace, target, source, owed, record)
        SELECT DISTINCT w, s, s, false, '' FROM t;
    INSERT INTO events SELECT n * 3 + c, 0, workspace, session, session, turn, id, ''
        FROM messages, generate_series(0, 2) AS c;
    ANALYZE";

/// Indexes that hold only the work in progress, or of which a statement returns every row it reads.
const SMALL: [&str; 12] = [
    "search_without_parts",
    "open_turns",
    "open_child_turns",
    "open_messages",
    "open_operations",
    "open_operations_by_node",
    "pending_interactions",
    "head_pkey",
    "nodes_pkey",
    "outbox_pkey",
    "outbox_by_workspace",
    "runtimes_by_session",
];

/// Each scan in the plan of `sql`: its table, its index, what that narrows down and what is left.
fn scans(database: &Database, sql: &str) -> Vec<serde_json::Value> {
    let nulls = (1..).take_while(|n| sql.contains(&format!("${n}"))).map(|_| "NULL");
    let params = format!("({})", nulls.collect::<Vec<_>>().join(",")).replace("()", "");
    let output = database.psql(&format!(
        "{SETTINGS} PREPARE it AS {sql}; EXPLAIN (FORMAT JSON) EXECUTE it {params}"
    ));
    // The settings print a line of their own first.
    let plan = &output[output.find('[').unwrap()..];
    let mut steps =
        vec![serde_json::from_str::<serde_json::Value>(plan).unwrap()[0]["Plan"].take()];
    let mut scans = Vec::new();
    while let Some(mut step) = steps.pop() {
        steps.extend(step["Plans"].take().as_array().cloned().unwrap_or_default());
        let is_scan = step["Node Type"] == "Seq Scan" || step["Index Name"].is_string();
        scans.extend((is_scan || step["Node Type"] == "Bitmap Heap Scan").then_some(step));
    }
    scans
}

/// The scans that pass over rows of the history.
fn costly_scans(database: &Database, name: &str, sql: &str) -> Vec<String> {
    let is_costly = |scan: &serde_json::Value| {
        let text = |field: &str| scan[field].as_str().unwrap_or_default();
        let is_small = SMALL.contains(&text("Index Name"))
            || ["runtimes", "nodes", "head"].contains(&text("Relation Name"))
            || ["open", "pending"].iter().any(|it| text("Recheck Cond").contains(it));
        let passes_over = ["(id", "(session", "(turn", "(root", "(message", "(name", "(parent"]
            .iter()
            .any(|column| text("Filter").contains(column));
        let is_whole = text("Index Cond").is_empty() && text("Recheck Cond").is_empty();
        !is_small && (passes_over || is_whole)
    };
    let describe = |scan: &serde_json::Value| {
        format!("{name}: {} on {} less {}", scan["Index Name"], scan["Index Cond"], scan["Filter"])
    };
    scans(database, sql).iter().filter(|scan| is_costly(scan)).map(describe).collect()
}

#[test]
#[ignore = "needs a database server"]
fn no_statement_passes_over_history() {
    let database = Database::default();
    crate::migrate(&database.url().parse().unwrap()).unwrap();
    database.psql(HISTORY);

    let costly: Vec<_> =
        sql::ALL.iter().flat_map(|(name, sql)| costly_scans(&database, name, sql)).collect();

    assert!(costly.is_empty(), "{costly:#?}");
    for sql in [
        "SELECT body FROM events WHERE at = $1",
        "SELECT record FROM sessions WHERE workspace = $1 AND root = $2",
    ] {
        assert_eq!(costly_scans(&database, "", sql).len(), 1, "{sql}");
    }
}
