//! A disk that takes a millisecond longer to sync, for both SQLites in this program.

#![allow(unsafe_code, reason = "SQLite is linked to the `fsync` that is defined here")]

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::bare::BareSqlite;

const DELAY: Duration = Duration::from_millis(1);

static IS_SLOW: AtomicBool = AtomicBool::new(false);

/// Runs `work` on the slow disk, once `bare` has shown that it is slow.
pub fn with(bare: &BareSqlite, work: impl FnOnce() -> Result<()>) -> Result<()> {
    IS_SLOW.store(true, Ordering::Relaxed);
    let done = bare.rate(100 * DELAY).and_then(|rate| {
        ensure!(rate < 1.0 / DELAY.as_secs_f64(), "syncs cannot be slowed on this system");
        work()
    });
    IS_SLOW.store(false, Ordering::Relaxed);
    done
}

#[cfg(target_os = "linux")]
#[unsafe(no_mangle)]
extern "C" fn fsync(file: libc::c_int) -> libc::c_int {
    if IS_SLOW.load(Ordering::Relaxed) {
        std::thread::sleep(DELAY);
    }
    // SAFETY: This is the call that the C library's own `fsync` makes. It touches no memory.
    unsafe { libc::syscall(libc::SYS_fsync, file) as libc::c_int }
}
