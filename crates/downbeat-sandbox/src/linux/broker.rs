//! Decides, from outside the sandbox, the system calls that a fixed filter cannot.
//!
//! | Call | Why |
//! |---|---|
//! | `kill` and its kin | Before Linux 6.12, Landlock lets any of the user's processes be signaled |
//! | `chmod` | Landlock lets the mode of any of the user's files be changed |
//! | `socket` | Landlock limits ports and not hosts, so each socket is tied to loopback |
//! | Opening a terminal | Landlock cannot tell the sandbox's own from the user's |
//! | Locking `packed-refs` | Git does that to delete any ref, even a worktree's own |
//!
//! # Invariant: no call goes on because of what was read from the caller's memory
//!
//! Another of its threads could change that meanwhile. Where it matters, the broker does the work
//! itself. With no broker, the kernel fails these calls.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{c_long, seccomp_notif};
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Resource, Rlimit};

use super::seccomp::{CHMOD, OPEN, SIGNALS, UNLINK};
use crate::helper::Plan;
use crate::paths::Access;

const PATH_BYTES: usize = 4096;

pub struct Broker {
    listener: OwnedFd,
    plan: Plan,
}

enum Verdict {
    /// The kernel carries the call out, under the sandbox's other rules.
    Continue,
    Done,
    /// The call returns this descriptor, which is closed by `exec` if the flag is set.
    Give(OwnedFd, bool),
}

/// Gives this process and all below it the plan's mark, as a limit that Linux no longer applies.
/// None of them can raise it, or set it on a process outside.
pub fn mark_this_process(plan: &Plan) -> io::Result<()> {
    let limit = Rlimit { current: Some(plan.mark), maximum: Some(plan.mark) };
    Ok(rustix::process::setrlimit(Resource::Locks, limit)?)
}

impl Broker {
    pub fn new(listener: OwnedFd, plan: Plan) -> Self {
        Self { listener, plan }
    }

    /// Serves on a thread of its own, until the sandbox has no process left.
    pub fn start(self) -> io::Result<()> {
        let serve = move || {
            if let Err(error) = self.serve() {
                tracing::warn!(%error, "a sandbox's broker has stopped");
            }
        };
        std::thread::Builder::new().name("sandbox-broker".into()).spawn(serve).map(drop)
    }

    fn serve(&self) -> io::Result<()> {
        loop {
            let mut ready = [PollFd::new(&self.listener, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut ready, None))?;
            if !ready[0].revents().contains(PollFlags::IN) {
                return Ok(());
            }
            match self.receive().and_then(|call| self.reply(call.id, self.decide(&call))) {
                // The caller was killed or interrupted.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                replied => replied?,
            }
        }
    }

    fn decide(&self, call: &seccomp_notif) -> io::Result<Verdict> {
        let [first, second, third, ..] = call.data.args;
        let process = Path::new("/proc").join(call.pid.to_string());
        let path_at = |address| read_path(&process, address);
        let is_the_lock = |address| {
            path_at(address).is_ok_and(|path| Some(&path) == self.plan.packed_refs_lock.as_ref())
        };
        let terminal_at =
            |address| path_at(address).ok()?.strip_prefix("/dev/pts").ok()?.to_str()?.parse().ok();
        match c_long::from(call.data.nr) {
            number if SIGNALS.contains(&number) => self.signal(call.pid as i32, first as i32),
            libc::SYS_socket => loopback_socket(first as i32, second as i32),
            CHMOD => self.chmod(&as_seen_by(&process, libc::AT_FDCWD, &path_at(first)?), second),
            libc::SYS_fchmodat => {
                self.chmod(&as_seen_by(&process, first as i32, &path_at(second)?), third)
            }
            libc::SYS_fchmod => self.chmod(&process.join(format!("fd/{}", first as i32)), second),
            // The sandbox cannot rewrite the packed refs, so it needs no real lock on them.
            libc::SYS_openat if is_the_lock(second) => {
                Ok(Verdict::Give(File::options().write(true).open("/dev/null")?.into(), true))
            }
            libc::SYS_unlinkat if is_the_lock(second) => Ok(Verdict::Done),
            UNLINK if is_the_lock(first) => Ok(Verdict::Done),
            libc::SYS_ioctl => {
                let index = terminal_index(&process.join(format!("fdinfo/{}", first as i32)));
                own_terminal(&process, index.ok_or(Errno::NOTTY)?, third)
            }
            libc::SYS_openat if let Some(index) = terminal_at(second) => {
                own_terminal(&process, index, third)
            }
            OPEN if let Some(index) = terminal_at(first) => own_terminal(&process, index, second),
            _ => Ok(Verdict::Continue),
        }
    }

    /// Lets a signal go to `target`, as `kill` means that, if it reaches only this sandbox.
    fn signal(&self, caller: i32, target: i32) -> io::Result<Verdict> {
        let targets = match target {
            1.. => vec![target],
            -1 => return Err(Errno::PERM.into()),
            _ => {
                let group = if target == 0 { group_of(caller) } else { target.checked_neg() };
                let entries = fs::read_dir("/proc")?.flatten();
                let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
                pids.filter(|&pid| group.is_some() && group_of(pid) == group).collect()
            }
        };
        let marks = Vec::from_iter(targets.into_iter().filter_map(mark_of));
        if marks.is_empty() {
            return Err(Errno::SRCH.into());
        }
        let own = self.plan.mark.to_string();
        if marks.iter().all(|mark| *mark == own) {
            Ok(Verdict::Continue)
        } else {
            Err(Errno::PERM.into())
        }
    }

    fn chmod(&self, path: &Path, mode: u64) -> io::Result<Verdict> {
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let held = format!("/proc/self/fd/{}", file.as_raw_fd());
        if self.plan.paths.access(&fs::read_link(&held)?) != Access::Write {
            return Err(Errno::ACCESS.into());
        }
        rustix::fs::chmod(held, Mode::from_raw_mode(mode as u32))?;
        Ok(Verdict::Done)
    }

    fn receive(&self) -> io::Result<seccomp_notif> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        self.ioctl(Request::Receive(&mut call))?;
        Ok(call)
    }

    fn reply(&self, id: u64, verdict: io::Result<Verdict>) -> io::Result<()> {
        let mut reply = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        let carried_out = verdict.and_then(|verdict| match verdict {
            Verdict::Continue => {
                reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                Ok(())
            }
            Verdict::Done => Ok(()),
            Verdict::Give(descriptor, closes_on_exec) => {
                let srcfd = descriptor.as_raw_fd().cast_unsigned();
                let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
                let gift = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
                self.ioctl(Request::AddDescriptor(&gift)).map(|number| reply.val = number.into())
            }
        });
        if let Err(error) = carried_out {
            reply.error = -error.raw_os_error().unwrap_or(libc::EPERM);
        }
        self.ioctl(Request::Reply(&reply)).map(drop)
    }

    #[expect(unsafe_code, reason = "no crate in use has these requests")]
    fn ioctl(&self, request: Request<'_>) -> io::Result<i32> {
        let listener = self.listener.as_raw_fd();
        // SAFETY: each request gets a live value of the very type that the kernel reads or fills.
        let result = unsafe {
            match request {
                Request::Receive(it) => {
                    libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut *it)
                }
                Request::Reply(it) => {
                    libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const *it)
                }
                Request::AddDescriptor(it) => {
                    libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const *it)
                }
            }
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
    }
}

enum Request<'a> {
    Receive(&'a mut seccomp_notif),
    Reply(&'a libc::seccomp_notif_resp),
    AddDescriptor(&'a libc::seccomp_notif_addfd),
}

/// A TCP socket that reaches only this machine. Undoing that takes a capability.
#[expect(unsafe_code, reason = "no crate in use sets this option")]
fn loopback_socket(family: i32, kind: i32) -> io::Result<Verdict> {
    let family = if family == libc::AF_INET6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let mut flags = SocketFlags::CLOEXEC;
    flags.set(SocketFlags::NONBLOCK, kind & libc::SOCK_NONBLOCK != 0);
    let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
    let (number, device) = (socket.as_raw_fd(), c"lo");
    // SAFETY: `device` has the three bytes that the call is told of, and the socket is open.
    let result = unsafe {
        libc::setsockopt(number, libc::SOL_SOCKET, libc::SO_BINDTODEVICE, device.as_ptr().cast(), 3)
    };
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Verdict::Give(socket, kind & libc::SOCK_CLOEXEC != 0))
}

/// Opens the terminal `index` with `flags`, if `process` holds its master.
fn own_terminal(process: &Path, index: u32, flags: u64) -> io::Result<Verdict> {
    let open = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(format!("/dev/pts/{index}"), open, Mode::empty())?;
    // Asked only now, when the number can no longer pass to another terminal.
    let mut held = fs::read_dir(process.join("fdinfo"))?.flatten();
    if !held.any(|info| terminal_index(&info.path()) == Some(index)) {
        return Err(Errno::ACCESS.into());
    }
    Ok(Verdict::Give(terminal, flags as i32 & libc::O_CLOEXEC != 0))
}

/// The number of the terminal whose master the file `info` in `/proc` describes, if it is one.
fn terminal_index(info: &Path) -> Option<u32> {
    let info = fs::read_to_string(info).ok()?;
    info.lines().find_map(|line| line.strip_prefix("tty-index:"))?.trim().parse().ok()
}

/// The process group of `pid`. It is 0 for the kernel's own threads, which `getpgid` cannot say.
fn group_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last parenthesis may hold anything.
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(2)?.parse().ok()
}

/// The hard limit on file locks of `pid`, unless there is no such process.
fn mark_of(pid: i32) -> Option<String> {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
    values.split_whitespace().nth(1).map(str::to_owned)
}

/// The path at `address` in the memory of `process`, which is its folder in `/proc`.
fn read_path(process: &Path, address: u64) -> io::Result<PathBuf> {
    let mut bytes = [0; PATH_BYTES];
    // The read is cut short where the mapping ends.
    let count = File::open(process.join("mem"))?.read_at(&mut bytes, address)?;
    let length = bytes[..count].iter().position(|&byte| byte == 0).ok_or(Errno::NAMETOOLONG)?;
    if length == 0 {
        return Err(Errno::NOENT.into());
    }
    Ok(OsStr::from_bytes(&bytes[..length]).into())
}

/// The way from here to what `process` means by `path` in its open `folder`.
fn as_seen_by(process: &Path, folder: i32, path: &Path) -> PathBuf {
    match path.strip_prefix("/proc/self") {
        Ok(own) => process.join(own),
        Err(_) if folder == libc::AT_FDCWD => process.join("cwd").join(path),
        Err(_) => process.join(format!("fd/{folder}")).join(path),
    }
}
