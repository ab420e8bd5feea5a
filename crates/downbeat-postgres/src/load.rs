//! Fills an empty database from another store's rows.
//!
//! # Invariant: the database gets every row, or none
//!
//! One transaction writes them all, reads each back and compares it with its source, and commits
//! only then.

use std::collections::{BTreeMap, VecDeque};

use downbeat_domain::{ErrorCode, Node, NodeId, Result, Timestamp};
use downbeat_ports::adapter::{Dump, DumpRow, Table, damaged, json};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Address;
use crate::connection::{Connection, column, single_row};
use crate::migrations::{apply_pending, with_connection};
use crate::rows::index_old_messages;

/// About how much JSON one statement inserts.
const BATCH_BYTES: usize = 1 << 20;
const FETCH_BATCH: &str = "FETCH 64 FROM stored";

/// What [`load`] has written and checked.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loaded {
    /// How many rows each table got, by its name.
    pub rows: BTreeMap<String, u64>,
}

/// Copies all of `source` into the empty store at `address`, with its cursors. It blocks.
///
/// The sessions and schedules that had no node become those of `node`. That counts as lost until a
/// host starts under its name.
///
/// # Errors
/// `conflict` if the store is not empty, `store_damaged` if a row cannot be read or comes back
/// changed, and those of [`check`](crate::check). The store then holds none of the rows.
pub fn load(address: &Address, source: &dyn Dump, node: &NodeId) -> Result<Loaded> {
    with_connection(address, |connection| {
        apply_pending(connection)?;
        connection.run("BEGIN; SET LOCAL bytea_output = hex; LOCK TABLE nodes, sessions, head")?;
        let state = "SELECT (extract(epoch FROM now()) * 1000)::bigint, cursor > 0
                     OR EXISTS (SELECT FROM nodes) OR EXISTS (SELECT FROM sessions) FROM head";
        let state = connection.query_once(state, &[])?;
        if column(single_row(&state)?, 1)? {
            let message = "it has been used; copy to a new database, or drop its schema `downbeat`";
            return Err(ErrorCode::Conflict.because(message));
        }
        let now = Timestamp::from_millis(column(single_row(&state)?, 0)?);
        connection.run("DELETE FROM head")?;

        let mut copy = Loader { source, node, other_nodes: BTreeMap::new() };
        let mut rows = BTreeMap::new();
        for &table in Table::ALL {
            copy.write(connection, table)?;
            rows.insert(table.name(), copy.compare(connection, table)?);
        }
        let awaited = json(&Node::awaited(node.clone(), now))?;
        let add_node = "INSERT INTO nodes (id, record) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        connection.query_once(add_node, &[&node.as_str(), &awaited])?;
        connection.run(
            "INSERT INTO search (workspace, session, message, words)
                 SELECT workspace, session, id, '{}' FROM messages WHERE NOT open;
             COMMIT",
        )?;
        // A node that starts goes on with this, should it be cut off.
        while index_old_messages(connection, node)? {}
        Ok(Loaded { rows })
    })
}

struct Loader<'a> {
    source: &'a dyn Dump,
    node: &'a NodeId,
    /// The nodes of the sessions that had one, by workspace and id.
    other_nodes: BTreeMap<(String, String), Value>,
}

impl Loader<'_> {
    fn write(&mut self, connection: &mut Connection, table: Table) -> Result<()> {
        let name = table.name();
        let insert = format!(
            "INSERT INTO {name} OVERRIDING SYSTEM VALUE
             SELECT * FROM json_populate_recordset(NULL::{name}, $1::text::json)"
        );
        let mut batch = String::new();
        let mut flush = |batch: &mut String| {
            let rows = format!("[{}]", std::mem::take(batch).trim_end_matches(','));
            Result::Ok(connection.query_once(&insert, &[&rows]).map(drop)?)
        };
        let source = self.source;
        source.for_each(table, &mut |row| {
            batch += &json(&self.adapt(table, row)?)?;
            batch.push(',');
            if batch.len() < BATCH_BYTES { Ok(()) } else { flush(&mut batch) }
        })?;
        flush(&mut batch)?;
        if order(table) == "n" {
            let sequence = format!("pg_get_serial_sequence('{name}', 'n')");
            connection.run(&format!("SELECT setval({sequence}, max(n)) FROM {name}"))?;
        }
        Ok(())
    }

    /// Checks that `table` holds the source's rows and no others. Returns how many.
    fn compare(&mut self, connection: &mut Connection, table: Table) -> Result<u64> {
        let (name, order) = (table.name(), order(table));
        connection.run(&format!(
            "DECLARE stored CURSOR FOR SELECT to_json(it)::text FROM {name} AS it ORDER BY {order}"
        ))?;
        let mut fetched = VecDeque::new();
        let mut next = || -> Result<Option<DumpRow>> {
            if fetched.is_empty() {
                fetched.extend(connection.query_once(FETCH_BATCH, &[])?);
            }
            let Some(row) = fetched.pop_front() else { return Ok(None) };
            serde_json::from_str(column(&row, 0)?).map_err(damaged)
        };
        let differs = |number| damaged(format!("row {number} of {name} differs from its source"));
        let mut count = 0;
        let source = self.source;
        source.for_each(table, &mut |row| {
            count += 1;
            if next()? == Some(self.adapt(table, row)?) { Ok(()) } else { Err(differs(count)) }
        })?;
        if next()?.is_some() {
            return Err(differs(count + 1));
        }
        connection.run("CLOSE stored")?;
        Ok(count)
    }

    /// `row` with the columns that only this schema has, and with its node.
    fn adapt(&mut self, table: Table, mut row: DumpRow) -> Result<DumpRow> {
        let own = Value::from(self.node.as_str());
        match table {
            Table::Sessions => {
                let node = give_node(&mut row, &own)?;
                if node != own {
                    self.other_nodes.insert((text(&row, "workspace")?, text(&row, "id")?), node);
                }
                let folder = format!("\\x{:x}", Sha256::digest(text(&row, "folder")?));
                row.insert("folder".to_owned(), folder.into());
            }
            Table::Schedules => drop(give_node(&mut row, &own)?),
            Table::Operations => {
                let session = (text(&row, "workspace")?, text(&row, "session")?);
                row.insert(
                    "node".to_owned(),
                    self.other_nodes.get(&session).cloned().unwrap_or(own),
                );
            }
            Table::Head => drop(row.insert("id".to_owned(), true.into())),
            _ => {}
        }
        Ok(row)
    }
}

/// Gives the record in `row` the node `own` unless it has one. Returns the one that it then has.
fn give_node(row: &mut DumpRow, own: &Value) -> Result<Value> {
    let mut record: DumpRow = serde_json::from_str(&text(row, "record")?).map_err(damaged)?;
    let node = record.get("node").filter(|node| !node.is_null()).unwrap_or(own).clone();
    record.insert("node".to_owned(), node.clone());
    row.insert("record".to_owned(), json(&record)?.into());
    row.insert("node".to_owned(), node.clone());
    Ok(node)
}

fn text(row: &DumpRow, column: &str) -> Result<String> {
    let text = row.get(column).and_then(Value::as_str).map(str::to_owned);
    text.ok_or_else(|| damaged(format!("a row has no {column}")))
}

/// The columns that a dump of `table` is ordered by.
fn order(table: Table) -> &'static str {
    match table {
        Table::Events | Table::Outbox | Table::Head => "cursor",
        Table::Schedules => "workspace, name",
        _ => "n",
    }
}
