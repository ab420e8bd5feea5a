//! The connection that holds the node's lock, hears of commits and reads the time.
//!
//! A notification only makes this node look sooner. It also looks every second, so one that is
//! lost, as all are while a connection is down, costs no more than that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use downbeat_domain::{Cursor, ErrorCode, NodeId, Result, Timestamp};
use tokio_util::sync::CancellationToken;

use crate::clock::Reading;
use crate::connection::{Call, Connection, column, only};
use crate::fault::{Fault, Kind};
use crate::feed::Feed;
use crate::{Address, DatabaseClock, locks, migrations};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Watch {
    connection: Connection,
    node: NodeId,
    holds_lock: bool,
    pub(crate) feed: Arc<Feed>,
    pub(crate) clock: DatabaseClock,
}

impl Watch {
    /// Takes the lock of `node`, and then migrates.
    pub(crate) fn open(address: Address, node: NodeId) -> Result<Self> {
        let mut connection = Connection::new(address)?;
        connection.connect()?;
        match locks::hold_node(&mut connection, &node) {
            Err(Fault { kind: Kind::Locked, .. }) => {
                return Err(ErrorCode::StoreLocked.because(format!(
                    "another host is the node {node}; stop it, or give this one another name"
                )));
            }
            held => held?,
        }
        migrations::apply_pending(&mut connection)?;
        connection.run("LISTEN downbeat")?;
        let (head, reading) = look(&mut connection)?;
        let (feed, clock) = (Arc::new(Feed::new(head)), DatabaseClock::new(reading));
        Ok(Self { connection, node, holds_lock: true, feed, clock })
    }

    pub(crate) fn keep(mut self, closing: &CancellationToken) {
        let mut was_reachable = true;
        while !closing.is_cancelled() {
            self.listen_until(Instant::now() + LOOK_EVERY, closing);
            match (self.tend(), was_reachable) {
                (Ok(()), false) => tracing::info!("the database is back"),
                (Err(error), true) => tracing::warn!(%error, "the database is out of reach"),
                _ => continue,
            }
            was_reachable = !was_reachable;
        }
        // Hanging up frees it too, but only some time after this has returned.
        if let Err(fault) = self.connection.run("SELECT pg_advisory_unlock_all()") {
            tracing::debug!(error = %fault.error, "the node's lock goes with its connection");
        }
    }

    fn listen_until(&mut self, deadline: Instant, closing: &CancellationToken) {
        let over = async || tokio::time::timeout_at(deadline.into(), closing.cancelled()).await;
        while let Some(payload) = self.connection.hear(over()) {
            // This node's writers announce their own commits, and all before those.
            if let Some((head, from)) = payload.split_once(' ')
                && from != self.node.as_str()
                && let Ok(head) = head.parse()
            {
                self.feed.catch_up(&mut self.connection, Cursor(head));
            }
        }
    }

    fn tend(&mut self) -> Result<()> {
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
        let (head, reading) = look(&mut self.connection)?;
        self.clock.compare(reading);
        self.feed.catch_up(&mut self.connection, head);
        Ok(())
    }
}

fn look(connection: &mut Connection) -> Result<(Cursor, Reading)> {
    let sql = "SELECT cursor, (extract(epoch FROM clock_timestamp()) * 1000)::bigint FROM head";
    let asked = Instant::now();
    let rows = connection.query(Call::new(sql, []))?;
    let (row, at) = (only(&rows)?, Instant::now());
    let time = Timestamp::from_millis(column(row, 1)?);
    let head = Cursor(column::<i64>(row, 0)?.unsigned_abs());
    Ok((head, Reading { time, at, round_trip: at - asked }))
}
