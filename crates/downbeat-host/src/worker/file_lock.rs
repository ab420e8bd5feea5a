//! Keeping two attempts from changing a session's files at once.
//!
//! # Invariant: an attempt that has lost its lease never changes files after a later one
//!
//! A file system does not check leases. So an attempt takes its session's lock, checks its lease,
//! and keeps the lock until it is done with the files. Only the session's own node claims its
//! operations, so a lock in memory is enough.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use downbeat_domain::{Lease, Result};
use tokio::sync::OwnedMutexGuard;

use crate::core::{Core, locked};

/// One lock for each key that is in use. Waiters get it in the order in which they came.
pub(crate) struct Locks<K>(Mutex<BTreeMap<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K: Ord + Clone> Locks<K> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn of(&self, key: &K) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = locked(&self.0);
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(key.clone(), Arc::downgrade(&lock));
        lock
    }
}

impl Core {
    /// Waits until no other attempt is changing the session's files, and then renews `lease`.
    pub(super) async fn lock_files(&self, lease: &Lease) -> Result<OwnedMutexGuard<()>> {
        let guard = self.file_locks.of(&lease.session).lock_owned().await;
        let duration = self.timing().lease;
        self.write_leased(lease, move |tx, lease| tx.renew(lease, tx.now() + duration)).await?;
        Ok(guard)
    }
}
