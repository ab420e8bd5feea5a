//! The hidden mode of the embedding program that enters a sandbox, and what it is told.
//!
//! # Invariant: the program runs confined, or not at all
//!
//! The helper becomes the program only after every restriction has been applied.
//!
//! # Invariant: the program's environment has no effect outside the sandbox
//!
//! Its `PATH` or `LD_LIBRARY_PATH` may lead into a folder that the agent writes. So each variable
//! travels under [`INNER_PREFIX`], and gets its own name back inside.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::paths::Paths;
use crate::{Enforcer, Error, Result};

/// The first argument of the helper. The program to confine and its own arguments follow.
pub const HELPER_MODE: &str = "__downbeat-sandbox";
/// The same for the helper's second half, which bubblewrap starts.
pub(crate) const INSIDE_MODE: &str = "__downbeat-sandbox-inside";
pub(crate) const PLAN_VARIABLE: &str = "DOWNBEAT_SANDBOX_PLAN";
pub(crate) const INNER_PREFIX: &str = "DOWNBEAT_INNER_";
/// As a shell says that it could not run a command.
const CANNOT_RUN: i32 = 126;

/// Whether this program has shown that it offers the mode.
static OFFERED: AtomicBool = AtomicBool::new(false);

/// All that the helper enforces.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub enforcer: Enforcer,
    pub paths: Paths,
    /// The gateway's port, if nothing else on the network may be reached.
    pub only_port: Option<u16>,
    /// The socket on which the owner takes the descriptors that it is to serve.
    pub control: PathBuf,
    /// A number that tells this sandbox's processes from all others.
    pub mark: u64,
    /// Git's lock on packed branches, where it must seem to be taken and cannot be.
    pub packed_refs_lock: Option<PathBuf>,
    /// Files of the user's caches, and the places in the sandbox's own that are to link to them.
    pub seeds: Vec<(PathBuf, PathBuf)>,
}

/// Enters a sandbox and becomes the program in its arguments, if this process was started for that.
/// Otherwise it returns at once.
///
/// Call it at the top of `main`, before any thread is started.
pub fn run_helper_if_asked() {
    OFFERED.store(true, Ordering::Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    let Some(mode) = arguments.next().filter(|it| it == HELPER_MODE || it == INSIDE_MODE) else {
        return;
    };
    #[cfg(target_os = "linux")]
    let Err(error) = crate::linux::enter(mode == INSIDE_MODE, arguments.collect());
    #[cfg(not(target_os = "linux"))]
    let error = format!("{} needs Linux", mode.display());
    eprintln!("downbeat sandbox: {error}");
    std::process::exit(CANNOT_RUN);
}

/// The two words to put before a command line, so that this program runs it in a sandbox.
///
/// # Errors
///
/// If `main` has not called [`run_helper_if_asked`].
pub fn launcher() -> Result<[String; 2]> {
    if !OFFERED.load(Ordering::Relaxed) {
        return Err(Error(
            "call `downbeat_acp::run_helper_if_asked()` at the top of `main`".into(),
        ));
    }
    // This path holds even after an upgrade has replaced the program's file.
    Ok([format!("/proc/{}/exe", std::process::id()), HELPER_MODE.to_owned()])
}
