//! The sandbox as Landlock rules, which can only grant.
//!
//! So to hide a path, each of its neighbors is granted in place of the folders above it.

use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use crate::enforcer::abi;
use crate::helper::Plan;
use crate::paths::{Access, Paths};

/// All of `/dev` that is granted. The rest has disks, and the user's terminals and shared memory.
const DEVICES: [&str; 8] = ["full", "null", "ptmx", "pts/ptmx", "random", "tty", "urandom", "zero"];

/// The latest version that both the kernel and this module have, or 0.
pub fn version() -> u8 {
    let works = |&version: &u8| {
        let rights = AccessFs::from_all(ABI::from(i32::from(version)));
        let ruleset = strict().handle_access(rights);
        ruleset.and_then(|it| with_tcp(with_scopes(it, version)?, version >= abi::TCP)).is_ok()
    };
    (1..=abi::UNIX_SOCKETS).rev().find(works).unwrap_or(0)
}

/// Enforces all of `plan` that Landlock can.
pub fn restrict(plan: &Plan) -> io::Result<()> {
    let version = plan.enforcer.abi;
    let all = AccessFs::from_all(ABI::from(i32::from(version)));
    let create = || {
        let ruleset = with_scopes(strict().handle_access(all)?, version)?;
        let ruleset = with_tcp(ruleset, plan.only_port.is_some())?.create()?;
        match plan.only_port {
            Some(port) => ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp)),
            None => Ok(ruleset),
        }
    };
    let mut rules = create().map_err(io::Error::other)?;

    let read = AccessFs::ReadFile | AccessFs::Execute;
    // A socket that was made in the sandbox needs no grant, and no other may be reached.
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
    let mut paths = plan.paths.clone();
    paths.set("/dev".into(), Access::Hidden);
    grant(&mut rules, Path::new("/"), AccessFs::ReadDir.into())?;
    grant(&mut rules, Path::new("/proc/self/exe"), read)?;
    for device in DEVICES {
        grant(&mut rules, &Path::new("/dev").join(device), write)?;
    }
    grant_around_hidden(&mut rules, &paths, Path::new("/"), read)?;
    for (path, access) in paths.iter() {
        match access {
            Access::Write => grant(&mut rules, path, write)?,
            Access::Read => grant_around_hidden(&mut rules, &paths, path, read)?,
            Access::Hidden => {}
        }
    }
    rules.restrict_self().map(drop).map_err(io::Error::other)
}

/// Under bubblewrap: lets only the sandbox's own Unix sockets be reached, if the kernel can.
pub fn restrict_sockets(plan: &Plan) -> io::Result<()> {
    if plan.enforcer.abi < abi::UNIX_SOCKETS {
        return Ok(());
    }
    // Any ruleset forbids moving a file between folders, unless it grants that.
    let ruleset = strict().handle_access(AccessFs::ResolveUnix | AccessFs::Refer);
    let created = ruleset.and_then(|it| with_scopes(it, abi::UNIX_SOCKETS)?.create());
    let mut rules = created.map_err(io::Error::other)?;
    grant(&mut rules, Path::new("/"), AccessFs::Refer.into())?;
    rules.restrict_self().map(drop).map_err(io::Error::other)
}

/// A ruleset that fails, rather than leave out what the kernel lacks.
fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn with_scopes(ruleset: Ruleset, version: u8) -> Result<Ruleset, RulesetError> {
    match version {
        abi::SIGNALS.. => ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket),
        _ => Ok(ruleset),
    }
}

fn with_tcp(ruleset: Ruleset, is_limited: bool) -> Result<Ruleset, RulesetError> {
    if is_limited { ruleset.handle_access(AccessNet::ConnectTcp) } else { Ok(ruleset) }
}

fn grant_around_hidden(
    rules: &mut RulesetCreated,
    paths: &Paths,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> io::Result<()> {
    if !paths.iter().any(|(other, access)| access == Access::Hidden && other.starts_with(path)) {
        return grant(rules, path, rights);
    }
    if paths.rule(path) == Some(Access::Hidden) {
        return Ok(());
    }
    // A link is left out: what it leads to has rights by its own place.
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        grant_around_hidden(rules, paths, &entry.path(), rights)?;
    }
    Ok(())
}

/// A path that cannot be opened gets no rights.
fn grant(rules: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    // The path may have been swapped for a link since it was listed.
    let follow = if path == "/proc/self/exe" { OFlags::empty() } else { OFlags::NOFOLLOW };
    let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | follow, Mode::empty())
    else {
        return Ok(());
    };
    let rights = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
        FileType::Directory => rights,
        _ => rights & AccessFs::from_file(ABI::V9),
    };
    rules.add_rule(PathBeneath::new(file, rights)).map(drop).map_err(io::Error::other)
}
