//! The baseline of durability: SQLite with nothing on top.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::Connection;

/// Enough commits for the log to have started over, after which it syncs fastest.
const WARM_UP: usize = 1500;

pub struct BareSqlite(Connection);

impl BareSqlite {
    pub fn open(file: &Path) -> Result<Self> {
        let bare = Self(Connection::open(file)?);
        bare.0.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             CREATE TABLE rows (n INTEGER PRIMARY KEY, text TEXT) STRICT;",
        )?;
        (0..WARM_UP).try_for_each(|_| bare.commit())?;
        Ok(bare)
    }

    /// Commits one row of 40 bytes.
    pub fn commit(&self) -> Result<()> {
        let mut insert = self.0.prepare_cached("INSERT INTO rows (text) VALUES (?1)")?;
        Ok(insert.execute(["0123456789012345678901234567890123456789"]).map(drop)?)
    }

    /// Commits a second, over `period`.
    pub fn rate(&self, period: Duration) -> Result<f64> {
        let (start, mut commits) = (Instant::now(), 0.0);
        while start.elapsed() < period {
            self.commit()?;
            commits += 1.0;
        }
        Ok(commits / start.elapsed().as_secs_f64())
    }
}
