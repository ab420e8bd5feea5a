//! Namespaces of the run's own. In them it may mount disks, it can see and kill no process but
//! those that it started, and none of those outlives it.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

const ENTERED: &str = "DOWNBEAT_TORTURE_SANDBOX";

pub fn is_entered() -> bool {
    let has_its_own_init = rustix::process::getppid().is_some_and(|parent| parent.is_init());
    env::var_os(ENTERED).is_some() && has_its_own_init
}

/// Replaces this process, so that killing it still ends all. It returns only if that fails.
pub fn run_again_inside(needs_loop_devices: bool) -> Result<ExitCode> {
    let is_root = rustix::process::geteuid().is_root();
    ensure!(is_root || !needs_loop_devices, "power cuts need root, to mount a loop device");
    // Not as root, whom PostgreSQL refuses. But no loop device can be mounted in a user namespace.
    let as_nobody = ["--map-user=65534", "--map-group=65534", "--keep-caps"];
    let error = Command::new("unshare")
        .args(if needs_loop_devices { &[][..] } else { &as_nobody })
        .args(["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"])
        // The shell is the init process, which reaps orphans.
        .args(["sh", "-c", r#""$@"; exit"#, "init"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(ENTERED, "1")
        .exec();
    Err(error).context("cannot run `unshare`, which comes with util-linux")
}
