//! The connection that holds the node's lock, listens for commits and reads the database's time.
//!
//! The head of the log is also polled every second. A notification that is lost, as all are while
//! the connection is down, therefore only delays events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use downbeat_domain::{Cursor, ErrorCode, NodeId, Result, Timestamp};
use tokio_util::sync::CancellationToken;

use crate::clock::Reading;
use crate::connection::{Call, Connection, column, single_row};
use crate::error::{DatabaseError, ErrorKind};
use crate::feed::Feed;
use crate::{Address, DatabaseClock, locks, migrations};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Listener {
    connection: Connection,
    node: NodeId,
    holds_lock: bool,
    pub(crate) feed: Arc<Feed>,
    pub(crate) clock: DatabaseClock,
}

impl Listener {
    /// Takes the lock of `node`, and then migrates.
    pub(crate) fn open(address: Address, node: NodeId) -> Result<Self> {
        let mut connection = Connection::new(address.clone())?;
        connection.connect()?;
        crate::pooler::check(&mut connection, &address)?;
        match locks::hold_node(&mut connection, &node) {
            Err(DatabaseError { kind: ErrorKind::Locked, .. }) => {
                return Err(ErrorCode::StoreLocked.because(format!(
                    "another host is the node {node}; stop it, or give this one another name"
                )));
            }
            held => held?,
        }
        migrations::apply_pending(&mut connection)?;
        connection.run("LISTEN downbeat")?;
        let (head, reading) = read_head_and_time(&mut connection)?;
        let feed = Arc::new(Feed::new(head));
        let clock = DatabaseClock::new(reading);
        Ok(Self { connection, node, holds_lock: true, feed, clock })
    }

    pub(crate) fn run(mut self, closing: &CancellationToken) {
        let mut was_reachable = true;
        while !closing.is_cancelled() {
            self.listen_until(Instant::now() + POLL_INTERVAL, closing);
            match (self.reconnect_and_poll(), was_reachable) {
                (Ok(()), false) => tracing::info!("the database is back"),
                (Err(error), true) => tracing::warn!(%error, "the database is out of reach"),
                _ => continue,
            }
            was_reachable = !was_reachable;
        }
        // Closing the connection frees the lock too, but only some time after this has returned.
        if let Err(failure) = self.connection.run("SELECT pg_advisory_unlock_all()") {
            tracing::debug!(error = %failure.error, "the node's lock goes with its connection");
        }
    }

    fn listen_until(&mut self, deadline: Instant, closing: &CancellationToken) {
        let stop = async || tokio::time::timeout_at(deadline.into(), closing.cancelled()).await;
        while let Some(payload) = self.connection.next_notification(stop()) {
            // This node's writers announce their own commits, and all before those.
            if let Some((head, from)) = payload.split_once(' ')
                && from != self.node.as_str()
                && let Ok(head) = head.parse()
            {
                self.feed.catch_up(&mut self.connection, Cursor(head));
            }
        }
    }

    fn reconnect_and_poll(&mut self) -> Result<()> {
        if !self.connection.is_connected() {
            self.holds_lock = false;
            self.connection.connect()?;
            self.connection.run("LISTEN downbeat").inspect_err(|_| self.connection.disconnect())?;
        }
        // The server may not have noticed yet that the old connection is dead. If instead another
        // host has become this node meanwhile, its joining has fenced this one.
        if !self.holds_lock {
            self.holds_lock = locks::try_hold_node(&mut self.connection, &self.node)?;
        }
        let (head, reading) = read_head_and_time(&mut self.connection)?;
        self.clock.correct(reading);
        self.feed.catch_up(&mut self.connection, head);
        Ok(())
    }
}

fn read_head_and_time(connection: &mut Connection) -> Result<(Cursor, Reading)> {
    let sql = "SELECT cursor, (extract(epoch FROM clock_timestamp()) * 1000)::bigint FROM head";
    let sent_at = Instant::now();
    let rows = connection.query(Call::new(sql, []))?;
    let at = Instant::now();
    let row = single_row(&rows)?;
    let time = Timestamp::from_millis(column(row, 1)?);
    let head = Cursor(column::<i64>(row, 0)?.unsigned_abs());
    Ok((head, Reading { time, at, round_trip: at - sent_at }))
}
