//! The system calls that are refused or brokered, because no mount or Landlock rule covers them.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::c_long;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use crate::enforcer::abi;
use crate::helper::Plan;

/// Calls that `libc` does not name on every architecture. They have one number on all.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
/// Old calls that only some architectures have. Elsewhere they get a number that no call has.
#[cfg(target_arch = "x86_64")]
const OLD_CALLS: [c_long; 3] = [libc::SYS_chmod, libc::SYS_unlink, libc::SYS_open];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: [c_long; 3] = [0xFFFD, 0xFFFE, 0xFFFF];
pub const CHMOD: c_long = OLD_CALLS[0];
pub const UNLINK: c_long = OLD_CALLS[1];
pub const OPEN: c_long = OLD_CALLS[2];
/// The calls whose first argument is the process that gets a signal.
pub const SIGNALS: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;
const TIOCSTI: i32 = 0x5412;
const TIOCLINUX: i32 = 0x541C;
const TIOCGPTPEER: i32 = 0x5441;
/// The part of a socket's type that is not flags.
const SOCKET_KIND: u64 = 0xF;
/// Calls from this number on are the x32 variants, which would get past every rule.
const X32_CALLS: u32 = 0x4000_0000;

/// Which argument is compared, how, and with what.
type Condition = (u8, SeccompCmpOp, i32);

/// Calls, each with the cases in which it matches. A case with no condition always does.
#[derive(Default)]
struct Calls(BTreeMap<c_long, Vec<Vec<Condition>>>);

impl Calls {
    fn all(&mut self, calls: impl IntoIterator<Item = c_long>) {
        calls.into_iter().for_each(|call| self.when(call, []));
    }

    fn when(&mut self, call: c_long, conditions: impl Into<Vec<Condition>>) {
        self.0.entry(call).or_default().push(conditions.into());
    }

    /// A filter that answers these calls with `action`, and allows the rest.
    fn compile(self, action: SeccompAction) -> io::Result<BpfProgram> {
        let condition = |(argument, comparison, value): Condition| {
            let value = value.cast_unsigned().into();
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)
        };
        let rule = |case: Vec<Condition>| {
            SeccompRule::new(case.into_iter().map(condition).collect::<Result<_, _>>()?)
        };
        let compile = || {
            let mut rules = BTreeMap::new();
            for (call, cases) in self.0 {
                let cases = if cases.iter().any(Vec::is_empty) { Vec::new() } else { cases };
                rules.insert(call, cases.into_iter().map(rule).collect::<Result<_, _>>()?);
            }
            let machine = std::env::consts::ARCH.try_into()?;
            SeccompFilter::new(rules, SeccompAction::Allow, action, machine)?.try_into()
        };
        compile().map_err(|error: seccompiler::BackendError| io::Error::other(error))
    }

    fn refuse_with(self, error: i32) -> io::Result<()> {
        apply(&self.compile(SeccompAction::Errno(error.cast_unsigned()))?)
    }
}

fn apply(filter: &BpfProgram) -> io::Result<()> {
    seccompiler::apply_filter(filter).map_err(io::Error::other)
}

/// What both mechanisms refuse.
fn common_filter(plan: &Plan) -> io::Result<BpfProgram> {
    let mut calls = Calls::default();
    // The kernel's keyrings hold credentials, and io_uring makes calls that no filter sees.
    calls.all([libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]);
    calls.all([libc::SYS_io_uring_setup]);
    // These type into a terminal.
    calls.when(libc::SYS_ioctl, [(1, Eq, TIOCSTI)]);
    calls.when(libc::SYS_ioctl, [(1, Eq, TIOCLINUX)]);
    calls.when(libc::SYS_socket, [(0, Eq, libc::AF_VSOCK)]);
    if plan.enforcer.abi < abi::UNIX_SOCKETS {
        calls.when(libc::SYS_socket, [(0, Eq, libc::AF_UNIX)]);
        // One of a pair of datagram sockets can send to any other.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            calls.when(libc::SYS_socketpair, [(1, MaskedEq(SOCKET_KIND), kind)]);
        }
    }
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_CALLS),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    filter.extend(calls.compile(SeccompAction::Errno(libc::EPERM as u32))?);
    Ok(filter)
}

/// The same, as bubblewrap reads it.
pub fn common_filter_bytes(plan: &Plan) -> io::Result<Vec<u8>> {
    let bytes = |it: sock_filter| {
        [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat()
    };
    Ok(common_filter(plan)?.into_iter().flat_map(bytes).collect())
}

/// Refuses what namespaces would have kept out of reach.
pub fn fill_landlocks_gaps(plan: &Plan) -> io::Result<()> {
    apply(&common_filter(plan)?)?;
    let (mut forbidden, mut absent, mut unsupported) = <(Calls, Calls, Calls)>::default();
    // Other processes' limits, shared memory and queues.
    forbidden.when(libc::SYS_prlimit64, [(0, Ne, 0)]);
    forbidden.all([libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_semop, libc::SYS_semtimedop]);
    forbidden.all([libc::SYS_semctl, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl]);
    // Programs fall back on the older call, which is brokered.
    absent.all([FCHMODAT2]);
    // An access list in an attribute would change a file's mode.
    unsupported.all([libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SETXATTRAT]);
    unsupported.all([libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr]);
    unsupported.all([REMOVEXATTRAT]);
    if plan.enforcer.abi < abi::SIGNALS {
        absent.all([libc::SYS_pidfd_send_signal]);
        // These have the kernel signal a process when a file is ready.
        for command in [libc::F_SETOWN, F_SETOWN_EX] {
            forbidden.when(libc::SYS_fcntl, [(1, Eq, command)]);
        }
        for command in [FIOSETOWN, SIOCSPGRP] {
            forbidden.when(libc::SYS_ioctl, [(1, Eq, command)]);
        }
    }
    if plan.only_port.is_some() {
        forbid_all_but_tcp(&mut forbidden);
    }
    forbidden.refuse_with(libc::EPERM)?;
    absent.refuse_with(libc::ENOSYS)?;
    unsupported.refuse_with(libc::EOPNOTSUPP)
}

/// Landlock sees only `connect` on plain TCP.
fn forbid_all_but_tcp(calls: &mut Calls) {
    let known = [libc::AF_UNIX, libc::AF_NETLINK, libc::AF_INET, libc::AF_INET6];
    calls.when(libc::SYS_socket, known.map(|family| (0, Ne, family)));
    for family in [libc::AF_INET, libc::AF_INET6] {
        for kind in (0..=SOCKET_KIND as i32).filter(|&kind| kind != libc::SOCK_STREAM) {
            calls.when(libc::SYS_socket, [(0, Eq, family), (1, MaskedEq(SOCKET_KIND), kind)]);
        }
        calls.when(libc::SYS_socket, [(0, Eq, family), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)]);
    }
    let fast_open = MaskedEq(libc::MSG_FASTOPEN as u64);
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        calls.when(call, [(flags, fast_open.clone(), libc::MSG_FASTOPEN)]);
    }
}

/// Has the calls that need a decision wait for the [broker](super::broker), if there are any.
/// Returns the descriptor that it listens on.
pub fn call_broker(plan: &Plan) -> io::Result<Option<OwnedFd>> {
    let mut calls = Calls::default();
    if plan.packed_refs_lock.is_some() {
        // Just as git takes a lock and gives it back, so that few other calls are slowed.
        let flags = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL | libc::O_CLOEXEC;
        let compared = (flags | libc::O_ACCMODE | libc::O_TRUNC | libc::O_NOFOLLOW) as u64;
        calls.when(libc::SYS_openat, [(2, MaskedEq(compared), flags), (3, Eq, 0o666)]);
        calls.when(libc::SYS_unlinkat, [(0, Eq, libc::AT_FDCWD), (2, Eq, 0)]);
        calls.all([UNLINK]);
    }
    if !plan.enforcer.has_mounts() {
        calls.all([CHMOD, libc::SYS_fchmod, libc::SYS_fchmodat]);
        // The ways in which C libraries open the other end of a terminal.
        let flags = libc::O_RDWR | libc::O_NOCTTY;
        let compared = MaskedEq((flags | libc::O_ACCMODE | libc::O_CREAT) as u64);
        calls.when(libc::SYS_ioctl, [(1, Eq, TIOCGPTPEER)]);
        calls.when(libc::SYS_openat, [(2, compared.clone(), flags)]);
        calls.when(OPEN, [(1, compared, flags)]);
        if plan.enforcer.abi < abi::SIGNALS {
            calls.all(SIGNALS);
        }
        for family in
            [libc::AF_INET, libc::AF_INET6].into_iter().filter(|_| plan.only_port.is_some())
        {
            calls.when(libc::SYS_socket, [(0, Eq, family)]);
        }
    }
    if calls.0.is_empty() {
        return Ok(None);
    }
    // The compiler has no action for this, so another stands in for it.
    let mut filter = calls.compile(SeccompAction::Trace(0))?;
    let is_return = |step: &&mut sock_filter| u32::from(step.code) == libc::BPF_RET | libc::BPF_K;
    for step in filter.iter_mut().filter(is_return).filter(|it| it.k == libc::SECCOMP_RET_TRACE) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    match listen(&mut filter) {
        // Under bubblewrap the broker only quiets git, and forbids nothing.
        Err(_) if plan.enforcer.has_mounts() => Ok(None),
        Err(error) => Err(io::Error::other(format!(
            "cannot supervise system calls ({error}), which Landlock needs; use bubblewrap"
        ))),
        Ok(listener) => Ok(Some(listener)),
    }
}

#[expect(unsafe_code, reason = "no crate in use installs a filter with a listener")]
fn listen(filter: &mut BpfProgram) -> io::Result<OwnedFd> {
    let len = filter.len().try_into().map_err(io::Error::other)?;
    let program = libc::sock_fprog { len, filter: filter.as_mut_ptr().cast() };
    // Without the second flag, a signal would interrupt a call that the broker is carrying out.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: `program` points at `len` instructions in the kernel's layout, which outlive the call.
    let listener = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}
