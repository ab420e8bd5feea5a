//! The port's locks, as advisory locks.
//!
//! # Invariant: two transactions on one tree never overlap
//!
//! A tree's lock is named after its root, and a session that does not exist counts as its own root.
//! Inserting a session takes that lock too. So a name that is still the same once its lock is held
//! stays so until the commit.

use downbeat_domain::{NodeId, Result};
use downbeat_ports::Lock;

use crate::connection::{Call, Connection, column, single_row};
use crate::error::DatabaseError;
use crate::rows::Transaction;

/// The SQL for the key of a lock, from SQL for its parts.
macro_rules! key {
    ($kind:literal, $workspace:literal, $id:literal) => {
        concat!(
            "hashtextextended(concat_ws(E'\\n', 'downbeat', ",
            $kind,
            ", ",
            $workspace,
            ", ",
            $id,
            "), 0)"
        )
    };
}
pub(crate) use key;

/// Selects `$columns` for each wanted lock, from its `key` and the `record` of its session.
///
/// Only the primary key can serve that range. For `=`, a plan that is made in a new store reads the
/// whole workspace, until the server first analyzes the table.
macro_rules! over_keys {
    ($columns:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM (SELECT record, ",
            key!("kind", "space", "coalesce(root, it)"),
            " AS key FROM unnest($1::text[], $2::text[], $3::text[])
                 WITH ORDINALITY AS wanted (kind, space, it, place)
             LEFT JOIN LATERAL (
                 SELECT root, record FROM sessions
                 WHERE (id, workspace) BETWEEN (it, space) AND (it, space) LIMIT 1
             ) AS session ON true
             ORDER BY place OFFSET 0) AS keys"
        )
    };
}

const LOCK_STORE: &str = concat!("SELECT pg_advisory_xact_lock(", key!("'store'", "''", "''"), ")");
const LOCK_STORE_SHARED: &str =
    concat!("SELECT pg_advisory_xact_lock_shared(", key!("'store'", "''", "''"), ")");
const TRY_LOCKS: &str = over_keys!("pg_try_advisory_xact_lock(key), key");
const KEYS: &str = over_keys!("record, key");
const HOLD_NODE: &str = concat!("SELECT pg_advisory_lock(", key!("'host'", "''", "$1::text"), ")");
const TRY_HOLD_NODE: &str =
    concat!("SELECT pg_try_advisory_lock(", key!("'host'", "''", "$1::text"), ")");

/// Whether holders of `a` and `b` exclude each other, as far as is known without the database.
pub(crate) fn conflict(a: &Lock, b: &Lock) -> bool {
    a == b || key_parts(a).is_none() || key_parts(b).is_none()
}

/// The parts of a lock's key, or `None` if it takes the whole store.
fn key_parts(lock: &Lock) -> Option<[&str; 3]> {
    match lock {
        Lock::Tree(key) => Some(["tree", key.workspace.as_str(), key.id.as_str()]),
        Lock::Node(id) => Some(["node", "", id.as_str()]),
        Lock::Outbox => Some(["outbox", "", ""]),
        _ => None,
    }
}

/// Takes those of `wanted` that are free, and returns them.
///
/// It waits for no tree, so a node that freezes holds up only the trees that it has locked.
/// Nearly every rule begins by reading its session, so that is fetched in the same round trip.
pub(crate) fn try_take<'l>(rows: &Transaction<'_>, wanted: &[&'l Lock]) -> Result<Vec<&'l Lock>> {
    let mut parts: [Vec<String>; 3] = Default::default();
    for lock in wanted {
        let Some(name) = key_parts(lock) else {
            return rows.exchange([Call::new(LOCK_STORE, [])]).map(|_| wanted.to_vec());
        };
        parts.iter_mut().zip(name).for_each(|(column, part)| column.push(part.to_owned()));
    }
    let call = |sql| parts.iter().cloned().fold(Call::new(sql, []), Call::and);
    let [_, tried, keys] =
        rows.exchange([Call::new(LOCK_STORE_SHARED, []), call(TRY_LOCKS), call(KEYS)])?;
    let mut taken = Vec::new();
    for ((lock, tried), now) in wanted.iter().zip(&tried).zip(&keys) {
        if column(tried, 0)? && column::<i64>(tried, 1)? == column::<i64>(now, 1)? {
            taken.push(*lock);
            if let Lock::Tree(key) = lock {
                rows.cache_session(key, now);
            }
        }
    }
    Ok(taken)
}

/// Takes the lock that one host of `node` holds for life.
pub(crate) fn hold_node(connection: &mut Connection, node: &NodeId) -> Result<(), DatabaseError> {
    // The server takes a moment to notice that a killed host has gone.
    let calls = [
        Call::new("BEGIN", []),
        Call::new("SET LOCAL lock_timeout = '2s'", []),
        Call::new(HOLD_NODE, [node.as_str()]),
        Call::new("COMMIT", []),
    ];
    connection.exchange(&calls).map(drop)
}

pub(crate) fn try_hold_node(connection: &mut Connection, node: &NodeId) -> Result<bool> {
    column(single_row(&connection.query(Call::new(TRY_HOLD_NODE, [node.as_str()]))?)?, 0)
}
