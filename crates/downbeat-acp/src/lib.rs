#![doc = include_str!("../README.md")]
#![warn(clippy::print_stderr, reason = "it panics on a full disk; use `complain`")]

mod call;
mod catalog;
mod client;
mod helper;
mod keeper;
mod limits;
mod lines;
mod login;
mod process;
mod profile;
mod rpc;
mod runtime;
mod sandbox;
mod shell;

pub use catalog::{
    AgentCatalog, AgentDefinition, BuiltInAgents, ResolvedAgent, profile_of, resolve,
};
pub use helper::run_helper_if_asked;
pub use login::{Login, LoginMethod};
#[doc(hidden)]
pub use process::{os::ShortPath, release_program_pages};
pub use profile::Profile;
pub use runtime::AcpRuntime;

/// Runs `work`, which may block, off the async threads.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The async runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Locks `mutex`. No value here is left half changed by a panic, so poison is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Writes a line to a helper's stderr. That may be a file on a full disk, which must end no agent.
fn complain(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    writeln!(std::io::stderr(), "{message}").ok();
}

/// The time that a report is stamped with.
fn now() -> downbeat_domain::Timestamp {
    let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    downbeat_domain::Timestamp::from_millis(elapsed.as_millis() as i64)
}
