#![doc = include_str!("../README.md")]

mod read;
mod table;
mod tables;
mod write;

use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use downbeat_domain::{Cursor, Event, ReadRows, Result, Rows};
use downbeat_ports::{Lock, Output, ReadJob, Signals, Store, WriteJob};

use crate::tables::Tables;

/// A [`Store`] that keeps its rows in memory, and loses them when it is dropped.
#[derive(Debug)]
pub struct MemoryStore {
    tables: Mutex<Tables>,
    signals: Signals,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self { tables: Mutex::default(), signals: Signals::new(Cursor::default()) }
    }

    /// From now on, appending an event that `fails` picks is `store_unavailable`.
    ///
    /// This is how a test breaks a transaction in the middle.
    pub fn fail_appends(&self, fails: fn(&Event) -> bool) {
        self.tables().fail_append = Some(fails);
    }

    /// Runs `job` as one transaction. Nothing in this store waits, so it needs no async runtime.
    pub fn write_now<T>(&self, job: impl FnOnce(&mut dyn Rows) -> Result<T>) -> Result<T> {
        let mut tables = self.tables();
        let output = job(&mut *tables);
        match output {
            // Announced under the lock, so that commits are seen in cursor order.
            Ok(_) => self.signals.committed(tables.commit()),
            Err(_) => tables.roll_back(),
        }
        output
    }

    /// Runs `job` on the present state.
    pub fn read_now<T>(&self, job: impl FnOnce(&dyn ReadRows) -> T) -> T {
        job(&*self.tables())
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(|poisoned| {
            // A job panicked halfway.
            self.tables.clear_poison();
            let mut tables = poisoned.into_inner();
            tables.roll_back();
            tables
        })
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

/// A copy starts with the same rows, and is independent from then on.
impl Clone for MemoryStore {
    fn clone(&self) -> Self {
        let tables = self.tables().clone();
        Self { signals: Signals::new(tables.head), tables: Mutex::new(tables) }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn write(&self, _: Lock, job: WriteJob) -> Result<Output> {
        self.write_now(job)
    }

    async fn read(&self, job: ReadJob) -> Result<Output> {
        self.read_now(job)
    }

    fn signals(&self) -> &Signals {
        &self.signals
    }
}
