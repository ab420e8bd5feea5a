//! Namespaces of the run's own. In them it may mount disks, it can see and kill no process but
//! those that it started, and none of those outlives it.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

const ENTERED: &str = "DOWNBEAT_TORTURE_SANDBOX";

pub fn is_entered() -> bool {
    let has_its_own_init = rustix::process::getppid().is_some_and(|parent| parent.is_init());
    env::var_os(ENTERED).is_some() && has_its_own_init
}

/// Replaces this process, so that killing it still ends all. It returns only if that fails.
pub fn run_again_inside() -> Result<ExitCode> {
    let error = Command::new("unshare")
        // Not as root, whom PostgreSQL refuses.
        .args(["--map-user=65534", "--map-group=65534", "--keep-caps"])
        .args(["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"])
        // The shell is the init process, which reaps orphans.
        .args(["sh", "-c", r#""$@"; exit"#, "init"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(ENTERED, "1")
        .exec();
    Err(error).context("cannot run `unshare`, which comes with util-linux")
}
