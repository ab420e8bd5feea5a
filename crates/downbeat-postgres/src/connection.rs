//! One connection, with blocking calls for the thread that owns it.
//!
//! The calls block because the rules are synchronous. The client underneath is asynchronous, as it
//! can send many statements in one round trip, and give up on a server that does not answer.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use downbeat_domain::Result;
use downbeat_ports::adapter::{damaged, unavailable};
use futures_util::{TryStreamExt, poll};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{AsyncMessage, Client, Row, SimpleQueryMessage, Statement};

use crate::Address;
use crate::error::{DatabaseError, ErrorKind};

/// The longest that connecting, with its handshakes, may take.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The longest that one round trip may take. Deleting a huge session is the slowest.
const ROUND_TRIP_TIMEOUT: Duration = Duration::from_secs(300);

/// Statements are prepared once and planned once, often while their tables are still empty, so
/// scans and sorts are ruled out. The timeouts free the locks of a node that froze or vanished.
/// A role's or a server's own timeouts are turned off: they would cut a wait for a lock, a migration
/// or an idle connection short.
pub(crate) const SETTINGS: &str = "
    SET search_path = downbeat;
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_sort = off;
    SET jit = off;
    SET statement_timeout = 0;
    SELECT set_config(name, '0', false) FROM pg_settings
        WHERE name IN ('idle_session_timeout', 'transaction_timeout');
    SET lock_timeout = '60s';
    SET idle_in_transaction_session_timeout = '30s';
    SET tcp_user_timeout = '30s';
    SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';";

/// A statement with its parameters.
pub(crate) struct Call {
    sql: &'static str,
    params: Vec<Box<dyn ToSql + Sync>>,
}

impl Call {
    /// `sql`, whose first parameters are the ids in `key`.
    pub(crate) fn new<const N: usize>(sql: &'static str, key: [&str; N]) -> Self {
        key.into_iter().fold(Self { sql, params: Vec::new() }, |call, id| call.and(id.to_owned()))
    }

    pub(crate) fn and(mut self, param: impl ToSql + Sync + 'static) -> Self {
        self.params.push(Box::new(param));
        self
    }

    pub(crate) fn take_params_of(&mut self, other: Self) {
        self.params = other.params;
    }
}

pub(crate) struct Connection {
    address: Address,
    open: Option<OpenClient>,
    runtime: Runtime,
}

struct OpenClient {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    /// The last notification. It closes with the connection.
    last_notification: watch::Receiver<String>,
}

impl Connection {
    /// Makes a connection that is not connected yet.
    pub(crate) fn new(address: Address) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(unavailable)?;
        Ok(Self { address, open: None, runtime })
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.open.is_some()
    }

    /// Connects, unless it is connected.
    pub(crate) fn connect(&mut self) -> Result<(), DatabaseError> {
        if self.open.is_none() {
            self.open = Some(block_on_with_timeout(
                &self.runtime,
                CONNECT_TIMEOUT,
                OpenClient::open(&self.address),
            )?);
        }
        Ok(())
    }

    /// Closes the connection, which rolls back what is open and frees every lock.
    pub(crate) fn disconnect(&mut self) {
        if self.open.take().is_some() {
            // Lets the task that has the socket see that it is no longer wanted.
            self.runtime.block_on(tokio::task::yield_now());
        }
    }

    /// Runs `calls` in order, in one round trip. Returns the rows of each.
    pub(crate) fn exchange(&mut self, calls: &[Call]) -> Result<Vec<Vec<Row>>, DatabaseError> {
        self.with_client(async |open| open.exchange(calls).await)
    }

    pub(crate) fn query(&mut self, call: Call) -> Result<Vec<Row>, DatabaseError> {
        Ok(self.exchange(&[call])?.pop().unwrap_or_default())
    }

    /// Runs statements that have no parameters.
    pub(crate) fn run(&mut self, sql: &str) -> Result<(), DatabaseError> {
        self.with_client(async |open| Ok(open.client.batch_execute(sql).await?))
    }

    /// Runs a statement that is not worth preparing.
    pub(crate) fn query_once(
        &mut self,
        sql: &str,
        params: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.with_client(async |open| Ok(open.client.query(sql, params).await?))
    }

    /// The first value that `sql` gives. Nothing is prepared, so this works through any pooler.
    pub(crate) fn first_value(&mut self, sql: &str) -> Result<Option<String>, DatabaseError> {
        let replies = self.with_client(async |open| Ok(open.client.simple_query(sql).await?))?;
        Ok(replies.iter().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.map(str::to_owned),
            _ => None,
        }))
    }

    /// Waits for a notification. Returns its payload, or `None` if `stop` completes first.
    pub(crate) fn next_notification(&mut self, stop: impl Future) -> Option<String> {
        let notified = async {
            let last_notification = &mut self.open.as_mut()?.last_notification;
            last_notification.changed().await.ok()?;
            Some(last_notification.borrow_and_update().clone())
        };
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = stop => None,
                Some(payload) = notified => Some(payload),
            }
        })
    }

    fn with_client<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut OpenClient) -> Result<T, DatabaseError>,
    ) -> Result<T, DatabaseError> {
        let open = self
            .open
            .as_mut()
            .ok_or_else(|| DatabaseError::connection_lost("its connection was cut"))?;
        let result = block_on_with_timeout(&self.runtime, ROUND_TRIP_TIMEOUT, work(open));
        if result.as_ref().is_err_and(|failure| failure.kind == ErrorKind::ConnectionLost) {
            self.disconnect();
        }
        result
    }
}

fn block_on_with_timeout<T>(
    runtime: &Runtime,
    limit: Duration,
    work: impl Future<Output = Result<T, DatabaseError>>,
) -> Result<T, DatabaseError> {
    let timed = runtime.block_on(async { tokio::time::timeout(limit, work).await });
    timed.unwrap_or_else(|_| Err(DatabaseError::connection_lost("the database does not answer")))
}

impl OpenClient {
    async fn open(address: &Address) -> Result<Self, DatabaseError> {
        let (client, mut socket) = address.connect().await?;
        let (notify, last_notification) = watch::channel(String::new());
        tokio::spawn(async move {
            let pump = async {
                while let Some(Ok(message)) = poll_fn(|cx| socket.poll_message(cx)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        notify.send_replace(notification.payload().to_owned());
                    }
                }
            };
            tokio::select! {
                biased;
                () = pump => {}
                () = notify.closed() => {}
            }
        });
        client.batch_execute(SETTINGS).await?;
        Ok(Self { client, statements: HashMap::new(), last_notification })
    }

    async fn exchange(&mut self, calls: &[Call]) -> Result<Vec<Vec<Row>>, DatabaseError> {
        let mut statements = Vec::with_capacity(calls.len());
        for call in calls {
            statements.push(match self.statements.entry(call.sql) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new.insert(self.client.prepare(call.sql).await?).clone(),
            });
        }
        // The first poll queues a call. If one cannot be encoded, no `COMMIT` may follow it.
        let mut sent = Vec::with_capacity(calls.len());
        for (call, statement) in calls.iter().zip(&statements) {
            let params = call.params.iter().map(|param| &**param);
            let mut reply = Box::pin(self.client.query_raw(statement, params));
            if let Poll::Ready(early) = poll!(&mut reply) {
                early?;
                return Err(DatabaseError::connection_lost("the database answered out of turn"));
            }
            sent.push(reply);
        }
        let mut rows = Vec::with_capacity(calls.len());
        for reply in sent {
            rows.push(reply.await?.try_collect().await?);
        }
        Ok(rows)
    }
}

/// The value in the column `index`.
pub(crate) fn column<'r, T: FromSql<'r>>(row: &'r Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(damaged)
}

/// The row of a statement that gives exactly one.
pub(crate) fn single_row(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| damaged("the head of its log is missing"))
}
