//! Entering a sandbox on Linux.

mod broker;
pub mod bubblewrap;
pub mod control;
pub mod landlock;
mod seccomp;

use std::convert::Infallible;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use rustix::thread::{CapabilitySet, CapabilitySets};

use self::control::Descriptor;
use crate::helper::{INNER_PREFIX, PLAN_VARIABLE, Plan};
use crate::with_short_path;

/// The helper's `main`. `is_inside` says that bubblewrap has started it.
pub fn enter(is_inside: bool, mut command: Vec<OsString>) -> io::Result<Infallible> {
    let plan =
        env::var(PLAN_VARIABLE).map_err(|_| io::Error::other("only Downbeat starts this"))?;
    let plan: Plan = serde_json::from_str(&plan)?;
    let connect = || with_short_path(&plan.control, |path| UnixStream::connect(path));
    let owner = match &plan.enforcer.bwrap {
        Some(bwrap) if !is_inside => return bubblewrap::start(bwrap, &plan, connect()?, &command),
        Some(_) => {
            let owner = bubblewrap::take_descriptors(&mut command)?;
            if let Some(port) = plan.only_port {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
                control::send(&owner, Descriptor::Gateway, listener.as_fd())?;
            }
            landlock::restrict_sockets(&plan)?;
            owner
        }
        None => {
            let owner = connect()?;
            broker::mark_this_process(&plan)?;
            landlock::restrict(&plan)?;
            drop_capabilities()?;
            seccomp::fill_landlocks_gaps(&plan)?;
            owner
        }
    };
    // From inside, since the agent may have planted links in the cache.
    for (original, place) in plan.seeds.iter().filter(|it| it.1.symlink_metadata().is_err()) {
        // A tool downloads what is missing, and another sandbox may be doing this just now.
        link_tree(original, place).ok();
    }
    if let Some(listener) = seccomp::call_broker(&plan)? {
        control::send(&owner, Descriptor::Broker, listener.as_fd())?;
    }
    Err(become_program(&command))
}

/// Root keeps only its way past files' modes, which Landlock does not heed.
fn drop_capabilities() -> io::Result<()> {
    let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Makes `place` a tree of folders like `original`, with a link for each file.
fn link_tree(original: &Path, place: &Path) -> io::Result<()> {
    if !fs::metadata(original)?.is_dir() {
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        return std::os::unix::fs::symlink(original, place);
    }
    fs::create_dir_all(place)?;
    for entry in fs::read_dir(original)? {
        let entry = entry?;
        let place = place.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => link_tree(&entry.path(), &place)?,
            false => std::os::unix::fs::symlink(entry.path(), place)?,
        }
    }
    Ok(())
}

fn become_program(words: &[OsString]) -> io::Error {
    let Some((program, arguments)) = words.split_first() else {
        return io::Error::other("no program was named");
    };
    let mut command = Command::new(program);
    command.args(arguments).env_clear();
    let variables = || env::vars_os().filter_map(|(name, it)| Some((name.into_string().ok()?, it)));
    for (name, value) in variables() {
        command.envs(name.strip_prefix(INNER_PREFIX).map(|name| (name, value)));
    }
    // What was set on the way here, such as the mark of a process tree, is the later word.
    command.envs(variables().filter(|it| !it.0.starts_with(INNER_PREFIX) && it.0 != PLAN_VARIABLE));
    let error = command.exec();
    io::Error::other(format!("cannot run {}: {error}", program.display()))
}
