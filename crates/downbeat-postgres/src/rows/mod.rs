//! The domain's row access, on one PostgreSQL transaction.
//!
//! Round trips dominate the cost of a rule. So each row that was read or written is cached, and
//! writes are buffered until a query or the commit has to go to the server anyway.

mod columns;
mod log;
#[cfg(test)]
mod plans;
mod read;
mod search;
mod sql;
mod write;

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use downbeat_domain::{Event, NodeId, Result, Session, SessionKey};
use downbeat_ports::adapter::codec::{Record, decode_required, session_columns};
use tokio_postgres::Row;

use self::columns::PostgresRow;
pub(crate) use self::search::index_old_messages;
use crate::connection::{Call, Connection};
use crate::error::{DatabaseError, ErrorKind};

/// How long a call waits for a database that is unreachable, as it is during a restart.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// A table, and the key of one of its rows.
type RowKey = (&'static str, String);

/// A database transaction. Dropping it rolls it back.
pub(crate) struct Transaction<'c>(RefCell<State<'c>>);

struct State<'c> {
    connection: &'c mut Connection,
    /// The deadline for reconnecting. It is `None` once anything has been sent.
    reconnect_until: Option<Instant>,
    is_open: bool,
    /// What broke the transaction. Every later call fails with it.
    failure: Option<DatabaseError>,
    unsent: Vec<Call>,
    /// Where in `unsent` each row is written, so that a second write can take the first one's place.
    unsent_rows: HashMap<RowKey, usize>,
    /// An `Option` of a record for each row. `None` records that the row does not exist.
    cached: HashMap<RowKey, Box<dyn Any>>,
    writes: usize,
    /// Events that have no cursor yet.
    unlogged: Vec<Event>,
    logged: Vec<Event>,
}

impl<'c> Transaction<'c> {
    /// Starts a transaction with the statement `begin`, for a request that arrived at `since`.
    pub(crate) fn begin(
        connection: &'c mut Connection,
        begin: &'static str,
        since: Instant,
    ) -> Self {
        let mut rows = Self::autocommit(connection);
        rows.0.get_mut().unsent.push(Call::new(begin, []));
        rows.0.get_mut().reconnect_until = Some(since + RECONNECT_TIMEOUT);
        rows
    }

    /// Reads outside any transaction: each sees what is committed by then.
    pub(crate) fn autocommit(connection: &'c mut Connection) -> Self {
        Self(RefCell::new(State {
            connection,
            reconnect_until: None,
            is_open: false,
            failure: None,
            unsent: Vec::new(),
            unsent_rows: HashMap::new(),
            cached: HashMap::new(),
            writes: 0,
            unlogged: Vec::new(),
            logged: Vec::new(),
        }))
    }

    /// A number that grows with each write.
    pub(crate) fn writes(&self) -> usize {
        self.0.borrow().writes
    }

    pub(crate) fn failure(&self) -> Option<DatabaseError> {
        self.0.borrow().failure.clone()
    }

    /// Sends the buffered writes and then `calls`, in one round trip. Returns the rows of `calls`.
    pub(crate) fn exchange<const N: usize>(&self, calls: [Call; N]) -> Result<[Vec<Row>; N]> {
        Ok(self.0.borrow_mut().exchange(calls)?)
    }

    /// Commits, tells the other nodes, and returns the events with their cursors.
    pub(crate) fn commit(self, node: &NodeId) -> Result<Vec<Event>, DatabaseError> {
        let mut state = self.0.borrow_mut();
        if state.writes == 0 {
            return Ok(Vec::new());
        }
        // In one round trip, so that the head of the log is never held while the server waits.
        let has_events = !state.unlogged.is_empty() || !state.logged.is_empty();
        let notify = has_events.then(|| Call::new(sql::NOTIFY, [node.as_str()]));
        state.flush_events(notify.into_iter().chain([Call::new("COMMIT", [])]))?;
        state.is_open = false;
        Ok(std::mem::take(&mut state.logged))
    }

    /// Caches the session in the first column of `row`. One that is missing or damaged is left
    /// for the rule to find so.
    pub(crate) fn cache_session(&self, key: &SessionKey, row: &Row) {
        if let Ok(session) = Session::decode(&PostgresRow(row)) {
            let key = row_key::<Session>(&session_columns(key));
            self.0.borrow_mut().cached.insert(key, Box::new(Some(session)));
        }
    }

    fn query(&self, call: Call) -> Result<Vec<Row>> {
        self.exchange([call]).map(|[rows]| rows)
    }

    /// The row with this key, which `sql` selects.
    fn get<T: Record, const N: usize>(
        &self,
        sql: &'static str,
        key: [&str; N],
    ) -> Result<Option<T>> {
        let row_key = row_key::<T>(&key);
        if let Some(cached) = self.cached(&row_key) {
            return Ok(cached);
        }
        let found: Option<T> = self.one(Call::new(sql, key))?;
        self.0.borrow_mut().cached.insert(row_key, Box::new(found.clone()));
        Ok(found)
    }

    fn cached<T: Record>(&self, key: &RowKey) -> Option<Option<T>> {
        self.0.borrow().cached.get(key)?.downcast_ref().cloned()
    }

    fn one<T: Record>(&self, call: Call) -> Result<Option<T>> {
        self.query(call)?.first().map(|row| decode_required(&PostgresRow(row))).transpose()
    }

    /// The rows that can be decoded.
    fn all<T: Record>(&self, call: Call) -> Result<Vec<T>> {
        Ok(decode_undamaged(&self.query(call)?))
    }

    /// The first `limit` rows that can be decoded. The last parameter of `call` is its `LIMIT`.
    fn first<T: Record>(&self, limit: usize, call: impl Fn() -> Call) -> Result<Vec<T>> {
        let mut fetch_limit = limit;
        loop {
            let rows = self.query(call().and(bigint(fetch_limit)))?;
            let mut found = decode_undamaged(&rows);
            if found.len() >= limit || rows.len() < fetch_limit {
                found.truncate(limit);
                return Ok(found);
            }
            fetch_limit = fetch_limit.saturating_mul(2);
        }
    }

    /// Writes `record` with the call that `write` makes, given whether its row is known to be new.
    fn put<T: Record>(&mut self, key: &[&str], record: &T, write: impl FnOnce(bool) -> Call) {
        let (key, state) = (row_key::<T>(key), self.0.get_mut());
        let before = state.cached.insert(key.clone(), Box::new(Some(record.clone())));
        let is_new = before.is_some_and(|it| matches!(it.downcast_ref(), Some(None::<T>)));
        state.writes += 1;
        match state.unsent_rows.get(&key) {
            Some(&index) => state.unsent[index].take_params_of(write(false)),
            None => {
                state.unsent_rows.insert(key, state.unsent.len());
                state.unsent.push(write(is_new));
            }
        }
    }

    fn write(&mut self, call: Call) {
        let state = self.0.get_mut();
        state.writes += 1;
        state.unsent.push(call);
    }

    /// Deletes rows, and clears the cache: a later read or write must go to the server.
    fn delete(&mut self, call: Call) {
        self.write(call);
        self.0.get_mut().cached.clear();
        self.0.get_mut().unsent_rows.clear();
    }
}

impl State<'_> {
    fn exchange<const N: usize>(
        &mut self,
        calls: [Call; N],
    ) -> Result<[Vec<Row>; N], DatabaseError> {
        let mut replies = self.send(calls)?.into_iter();
        Ok(std::array::from_fn(|_| replies.next().unwrap_or_default()))
    }

    fn send(
        &mut self,
        calls: impl IntoIterator<Item = Call>,
    ) -> Result<Vec<Vec<Row>>, DatabaseError> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let mut all = std::mem::take(&mut self.unsent);
        let writes = all.len();
        all.extend(calls);
        self.unsent_rows.clear();
        let replies = match self.reconnect_until.take() {
            Some(deadline) => self.send_first(&all, deadline),
            None => self.connection.exchange(&all),
        };
        Ok(replies.inspect_err(|failure| self.failure = Some(failure.clone()))?.split_off(writes))
    }

    /// The first calls commit nothing, so they can be sent again on a new connection.
    fn send_first(
        &mut self,
        calls: &[Call],
        deadline: Instant,
    ) -> Result<Vec<Vec<Row>>, DatabaseError> {
        self.is_open = true;
        loop {
            let was_connected = self.connection.is_connected();
            match self.connection.connect().and_then(|()| self.connection.exchange(calls)) {
                Err(failure) if failure.kind == ErrorKind::ConnectionLost && was_connected => {}
                Err(failure)
                    if failure.kind == ErrorKind::ConnectionLost && Instant::now() < deadline =>
                {
                    thread::sleep(RECONNECT_PAUSE);
                }
                replies => return replies,
            }
        }
    }
}

impl Drop for State<'_> {
    fn drop(&mut self) {
        if self.is_open && self.connection.run("ROLLBACK").is_err() {
            self.connection.disconnect();
        }
    }
}

/// Joins `key` with newlines, which is unambiguous because no id holds a control character.
fn row_key<T: Record>(key: &[&str]) -> RowKey {
    (T::TABLE, key.join("\n"))
}

fn decode_undamaged<T: Record>(rows: &[Row]) -> Vec<T> {
    let skipped = |cause: &_| tracing::warn!(table = T::TABLE, %cause, "skipped a damaged row");
    rows.iter().filter_map(|row| T::decode(&PostgresRow(row)).inspect_err(skipped).ok()).collect()
}

/// A count or a cursor as a `bigint`. One too large for that is past every row.
fn bigint(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
