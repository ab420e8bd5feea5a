//! The daemon's async runtime, which lets go of the program's pages when it comes to rest.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// Two are enough, because the store does its work on threads of its own.
const ASYNC_THREADS: usize = 2;
/// How long a thread for blocking work waits for more.
const KEEP_ALIVE: Duration = Duration::from_secs(3);

/// Nearly all work uses a blocking thread, so the end of the last one marks rest without a timer.
pub fn build() -> io::Result<Runtime> {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    Builder::new_multi_thread()
        .worker_threads(ASYNC_THREADS)
        .thread_keep_alive(KEEP_ALIVE)
        .on_thread_start(|| {
            THREADS.fetch_add(1, Ordering::Relaxed);
        })
        .on_thread_stop(|| {
            if THREADS.fetch_sub(1, Ordering::Relaxed) == ASYNC_THREADS + 1 {
                downbeat_acp::release_program_pages();
            }
        })
        .enable_all()
        .build()
}
