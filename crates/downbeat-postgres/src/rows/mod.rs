//! The domain's row access, on one PostgreSQL transaction.
//!
//! Round trips are what a rule pays for. So a row that was read or written is remembered, and
//! writes wait until a query or the commit has to go to the server anyway.

mod codec;
mod log;
#[cfg(test)]
mod plans;
mod read;
mod sql;
mod write;

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use downbeat_domain::{Event, NodeId, Result};
use downbeat_ports::adapter::damaged;
use tokio_postgres::Row;

use self::codec::Stored;
use crate::connection::{Call, Connection};
use crate::fault::{Fault, Kind};

/// How long a call waits for a database that is away, as it is during a restart.
const PATIENCE: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// A table, and the key of one of its rows.
type RowKey = (&'static str, String);

/// Dropping it rolls it back.
pub(crate) struct Transaction<'c>(RefCell<State<'c>>);

struct State<'c> {
    connection: &'c mut Connection,
    /// Until when to try for a connection, as long as nothing has been sent.
    patient_until: Option<Instant>,
    is_open: bool,
    /// What broke the transaction. Every later call fails with it.
    fault: Option<Fault>,
    unsent: Vec<Call>,
    /// Where in `unsent` each row is written, so that a second write can take the first one's place.
    unsent_rows: HashMap<RowKey, usize>,
    /// Each is an `Option` of a record: that a row is missing is remembered too.
    known: HashMap<RowKey, Box<dyn Any>>,
    writes: usize,
    /// Events that have no cursor yet.
    unlogged: Vec<Event>,
    logged: Vec<Event>,
}

impl<'c> Transaction<'c> {
    /// One that begins with the statement `begin`, for a caller who has waited `since` then.
    pub(crate) fn begin(
        connection: &'c mut Connection,
        begin: &'static str,
        since: Instant,
    ) -> Self {
        let mut rows = Self::none(connection);
        rows.0.get_mut().unsent.push(Call::new(begin, []));
        rows.0.get_mut().patient_until = Some(since + PATIENCE);
        rows
    }

    /// No transaction: each read sees what is committed by then.
    pub(crate) fn none(connection: &'c mut Connection) -> Self {
        let (patient_until, is_open, fault, unsent, unsent_rows, known, writes, unlogged, logged) =
            Default::default();
        Self(RefCell::new(State {
            connection,
            patient_until,
            is_open,
            fault,
            unsent,
            unsent_rows,
            known,
            writes,
            unlogged,
            logged,
        }))
    }

    /// A number that grows with each write.
    pub(crate) fn writes(&self) -> usize {
        self.0.borrow().writes
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        self.0.borrow().fault.clone()
    }

    /// Sends the writes that wait, and then `calls`. Returns the rows of those.
    pub(crate) fn exchange<const N: usize>(&self, calls: [Call; N]) -> Result<[Vec<Row>; N]> {
        Ok(self.0.borrow_mut().exchange(calls)?)
    }

    /// Commits, tells the other nodes, and returns the events with their cursors.
    pub(crate) fn commit(self, node: &NodeId) -> Result<Vec<Event>, Fault> {
        let mut state = self.0.borrow_mut();
        if state.writes == 0 {
            return Ok(Vec::new());
        }
        // In one round trip, so that the head of the log is never held while the server waits.
        let has_events = !state.unlogged.is_empty() || !state.logged.is_empty();
        let notify = has_events.then(|| Call::new(sql::NOTIFY, [node.as_str()]));
        state.log(notify.into_iter().chain([Call::new("COMMIT", [])]))?;
        state.is_open = false;
        Ok(std::mem::take(&mut state.logged))
    }

    fn query(&self, call: Call) -> Result<Vec<Row>> {
        self.exchange([call]).map(|[rows]| rows)
    }

    /// The row with this key, which `sql` selects.
    fn get<T: Stored, const N: usize>(
        &self,
        sql: &'static str,
        key: [&str; N],
    ) -> Result<Option<T>> {
        let row_key = row_key::<T>(&key);
        if let Some(known) = self.known(&row_key) {
            return Ok(known);
        }
        let found: Option<T> = self.one(Call::new(sql, key))?;
        self.0.borrow_mut().known.insert(row_key, Box::new(found.clone()));
        Ok(found)
    }

    fn known<T: Stored>(&self, key: &RowKey) -> Option<Option<T>> {
        self.0.borrow().known.get(key)?.downcast_ref().cloned()
    }

    fn one<T: Stored>(&self, call: Call) -> Result<Option<T>> {
        let unreadable = |cause| damaged(format!("a row of {} is unreadable: {cause}", T::TABLE));
        self.query(call)?.first().map(T::decode).transpose().map_err(unreadable)
    }

    /// The rows that can be decoded.
    fn all<T: Stored>(&self, call: Call) -> Result<Vec<T>> {
        Ok(decodable(&self.query(call)?))
    }

    /// The first `limit` rows that can be decoded. The last parameter of `call` is its `LIMIT`.
    fn first<T: Stored>(&self, limit: usize, call: impl Fn() -> Call) -> Result<Vec<T>> {
        let mut asked = limit;
        loop {
            let rows = self.query(call().and(number(asked)))?;
            let mut found = decodable(&rows);
            if found.len() >= limit || rows.len() < asked {
                found.truncate(limit);
                return Ok(found);
            }
            asked = asked.saturating_mul(2);
        }
    }

    /// Writes `record` with the call that `write` makes, given whether its row is known to be new.
    fn put<T: Stored>(&mut self, key: &[&str], record: &T, write: impl FnOnce(bool) -> Call) {
        let (key, state) = (row_key::<T>(key), self.0.get_mut());
        let before = state.known.insert(key.clone(), Box::new(Some(record.clone())));
        let is_new = before.is_some_and(|it| matches!(it.downcast_ref(), Some(None::<T>)));
        state.writes += 1;
        match state.unsent_rows.get(&key) {
            Some(&place) => state.unsent[place].take_params_of(write(false)),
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

    /// Deletes rows, and forgets them all: a later read or write must go to the server.
    fn delete(&mut self, call: Call) {
        self.write(call);
        self.0.get_mut().known.clear();
        self.0.get_mut().unsent_rows.clear();
    }
}

impl State<'_> {
    fn exchange<const N: usize>(&mut self, calls: [Call; N]) -> Result<[Vec<Row>; N], Fault> {
        let mut replies = self.send(calls)?.into_iter();
        Ok(std::array::from_fn(|_| replies.next().unwrap_or_default()))
    }

    fn send(&mut self, calls: impl IntoIterator<Item = Call>) -> Result<Vec<Vec<Row>>, Fault> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let mut all = std::mem::take(&mut self.unsent);
        let writes = all.len();
        all.extend(calls);
        self.unsent_rows.clear();
        let replies = match self.patient_until.take() {
            Some(deadline) => self.send_first(&all, deadline),
            None => self.connection.exchange(&all),
        };
        Ok(replies.inspect_err(|fault| self.fault = Some(fault.clone()))?.split_off(writes))
    }

    /// The first calls commit nothing, so they can be sent again on a new connection.
    fn send_first(&mut self, calls: &[Call], deadline: Instant) -> Result<Vec<Vec<Row>>, Fault> {
        self.is_open = true;
        loop {
            let is_old = self.connection.is_connected();
            match self.connection.connect().and_then(|()| self.connection.exchange(calls)) {
                Err(fault) if fault.kind == Kind::Lost && is_old => {}
                Err(fault) if fault.kind == Kind::Lost && Instant::now() < deadline => {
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

/// No id holds a control character.
fn row_key<T: Stored>(key: &[&str]) -> RowKey {
    (T::TABLE, key.join("\n"))
}

fn decodable<T: Stored>(rows: &[Row]) -> Vec<T> {
    let skipped = |cause: &_| tracing::warn!(table = T::TABLE, %cause, "skipped a damaged row");
    rows.iter().filter_map(|row| T::decode(row).inspect_err(skipped).ok()).collect()
}

/// A count or a cursor as a `bigint`. One too large for that is past every row.
fn number(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
