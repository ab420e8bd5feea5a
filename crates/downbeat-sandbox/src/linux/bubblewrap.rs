//! The sandbox as namespaces: a read-only view of the machine, with the plan's paths on top.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::FdFlags;

use super::seccomp;
use crate::helper::{INSIDE_MODE, Plan};
use crate::paths::{Access, Paths};

/// Where systems install it. `PATH` is not searched, since it may lead into an agent's folder.
const PLACES: [&str; 4] =
    ["/usr/bin/bwrap", "/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"];
const NAMESPACES: [&str; 9] =
    ["--unshare-pid", "--unshare-ipc", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
/// What root keeps: its power over the files that it can reach.
const CAPABILITIES: [&str; 3] = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"];
/// How long the result of a probe holds.
const PROBE_LIFE: Duration = Duration::from_secs(60);

type Probed = Result<PathBuf, String>;

/// The program, if it can make a sandbox here, or else the remedy.
pub fn probe() -> Probed {
    static LAST: Mutex<Option<(Instant, Probed)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(at, _)| at.elapsed() > PROBE_LIFE);
    last.get_or_insert_with(|| (Instant::now(), try_out())).1.clone()
}

fn try_out() -> Probed {
    let Some(bwrap) = PLACES.iter().map(PathBuf::from).find(|path| path.is_file()) else {
        return Err("bubblewrap is not installed; install the package `bubblewrap`".into());
    };
    let mut trial = Command::new(&bwrap);
    trial.args(NAMESPACES).args(["/bin/sh", "-c", ""]).env_clear().stdin(Stdio::null());
    let why = match trial.current_dir("/").output() {
        Ok(ran) if ran.status.success() => return Ok(bwrap),
        Ok(ran) => String::from_utf8_lossy(&ran.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!(
        "bubblewrap cannot make a sandbox ({why}); let it use user namespaces, which on Ubuntu \
         takes an AppArmor profile"
    ))
}

/// Becomes bubblewrap, which runs this program again inside, with `owner` still open.
pub fn start(
    bwrap: &Path,
    plan: &Plan,
    owner: UnixStream,
    command: &[OsString],
) -> io::Result<Infallible> {
    // Bubblewrap loads the filter itself, so that its own process in the sandbox has it too.
    let mut filter = File::from(rustix::fs::memfd_create("seccomp", MemfdFlags::empty())?);
    filter.write_all(&seccomp::common_filter_bytes(plan)?)?;
    filter.rewind()?;
    let this_program = rustix::fs::open("/proc/self/exe", OFlags::PATH, Mode::empty())?;
    rustix::io::fcntl_setfd(&owner, FdFlags::empty())?;
    let [filter_number, program_number, owner_number] =
        [filter.as_fd(), this_program.as_fd(), owner.as_fd()].map(|it| it.as_raw_fd().to_string());

    let mut sandbox = Command::new(bwrap);
    sandbox.args(NAMESPACES).args(plan.only_port.map(|_| "--unshare-net"));
    if rustix::process::getuid().is_root() {
        sandbox
            .args(["--cap-drop", "ALL"])
            .args(CAPABILITIES.iter().flat_map(|it| ["--cap-add", it]));
    }
    mount(&mut sandbox, plan.paths.clone());
    sandbox.args(["--seccomp", &filter_number, "--chdir"]).arg(std::env::current_dir()?);
    sandbox.args([&format!("/proc/self/fd/{program_number}"), INSIDE_MODE]);
    Err(sandbox.args([program_number, owner_number]).args(command).exec())
}

/// Takes the numbers that [`start`] put before the command. Returns the socket to the owner.
pub fn take_descriptors(arguments: &mut Vec<OsString>) -> io::Result<UnixStream> {
    let mut take = || {
        let word = (!arguments.is_empty()).then(|| arguments.remove(0));
        let number: Option<RawFd> = word.and_then(|word| word.to_str()?.parse().ok());
        let number = number.filter(|&it| it > 2).ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: `start` left this descriptor open for this process, in which nothing owns it yet.
        #[expect(unsafe_code, reason = "an inherited descriptor comes as a number")]
        io::Result::Ok(unsafe { OwnedFd::from_raw_fd(number) })
    };
    let (_this_program, owner) = (take()?, take()?);
    rustix::io::fcntl_setfd(&owner, FdFlags::CLOEXEC)?;
    Ok(owner.into())
}

fn mount(sandbox: &mut Command, mut paths: Paths) {
    // A folder that is a mount cannot be renamed, so what is below it cannot be moved out of the way.
    let mut pinned = Vec::new();
    for exception in paths.exceptions() {
        let above = exception.ancestors().skip(1).take_while(|it| paths.rule(it).is_none());
        pinned.extend(above.map(Path::to_owned));
    }
    pinned.into_iter().for_each(|folder| paths.set(folder, Access::Write));

    let mut emptied = Vec::new();
    for (path, access) in paths.iter().filter(|(path, _)| path.exists()) {
        match access {
            Access::Write if path.starts_with("/dev") => {
                sandbox.arg("--dev-bind").args([path, path])
            }
            Access::Write => sandbox.arg("--bind").args([path, path]),
            _ if access == paths.inherited(path) && !path.starts_with("/dev") => continue,
            Access::Read => sandbox.arg("--ro-bind").args([path, path]),
            Access::Hidden if path.is_dir() => {
                emptied.push(path);
                sandbox.arg("--tmpfs").arg(path)
            }
            Access::Hidden => sandbox.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    for folder in emptied {
        sandbox.arg("--remount-ro").arg(folder);
    }
}
