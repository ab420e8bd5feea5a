#![doc = include_str!("../README.md")]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]

mod builder;
mod defaults;
mod enforcer;
mod gateway;
mod helper;
mod hosts;
#[cfg(target_os = "linux")]
mod linux;
mod paths;
mod repository;
mod sandbox;
mod scratch;
mod self_test;
mod watch;

use std::fmt::Display;
use std::io;
use std::path::Path;

pub use builder::{Builder, Protection, protected_in};
pub use enforcer::Enforcer;
pub use helper::{HELPER_MODE, launcher, run_helper_if_asked};
pub use hosts::HostPattern;
pub use repository::Repository;
pub use sandbox::Sandbox;
pub use self_test::self_test;

/// Why a sandbox cannot be had, with the remedy where there is one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// A refusal by whoever makes a sandbox. `why` has the remedy.
    pub fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}

impl From<Error> for downbeat_domain::Failure {
    fn from(error: Error) -> Self {
        let message = format!("the sandbox cannot be enforced: {error}");
        downbeat_domain::FailureCode::SandboxUnavailable.because(message)
    }
}

impl From<Error> for downbeat_domain::Error {
    fn from(error: Error) -> Self {
        let failure = downbeat_domain::Failure::from(error);
        downbeat_domain::ErrorCode::SubjectState.because(failure.message)
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// For `map_err`: says that `action`, such as "make", could not be done to `path`.
fn cannot<E: Display>(action: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |error| Error(format!("cannot {action} {}: {error}", path.display()))
}

/// Runs `work`, which may block, off the async threads.
///
/// # Errors
///
/// Those of `work`, and one of its own if the async runtime is shutting down.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|fault| Error(fault.to_string()))?
}

/// Calls `with` on a path to the socket `path` that is short enough for an address.
fn with_short_path<T>(path: &Path, with: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    use std::os::fd::AsRawFd;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = std::fs::File::open(folder)?;
    with(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}
