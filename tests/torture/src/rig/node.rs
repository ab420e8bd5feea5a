//! One machine: its home, its disk and its processes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use anyhow::Result;
use rustix::process::Signal;

use super::disk::write_synced;
use super::process::{self, Process};
use super::{names_in, run};

/// The variable that names a process's node. Everything that a command starts inherits it.
pub const NODE_MARK: &str = "TORTURE_NODE";
const DISK: &str = "size=64m,mode=700";
const FILLER_FILE: &str = "ballast";

/// Dropping it kills its processes.
pub struct Node {
    name: String,
    downbeat: PathBuf,
    folder: PathBuf,
    home: PathBuf,
    store: Option<String>,
    /// Whether its home is a small disk that was mounted for it alone.
    has_own_disk: bool,
    /// A library that its processes load first.
    pub(super) preload: Option<PathBuf>,
    /// Held for writing while the power is off.
    power: RwLock<()>,
}

impl Node {
    pub(super) fn new(
        downbeat: &Path,
        folder: &Path,
        name: String,
        store: Option<String>,
        settings: &str,
        disk: Option<&Path>,
    ) -> Result<Self> {
        let (home, has_own_disk) = (disk.unwrap_or(folder).join(&name), disk.is_none());
        fs::create_dir(&home)?;
        if has_own_disk {
            run(Command::new("mount").args(["-t", "tmpfs", "-o", DISK, "disk"]).arg(&home))?;
        }
        write_synced(&home.join("config.toml"), &format!("node_name = '{name}'\n{settings}"))?;
        let (downbeat, folder) = (downbeat.canonicalize()?, folder.to_owned());
        let (preload, power) = Default::default();
        Ok(Self { name, downbeat, folder, home, store, has_own_disk, preload, power })
    }

    /// Waits until the power is on, and keeps it on until the guard is dropped.
    pub fn powered(&self) -> RwLockReadGuard<'_, ()> {
        self.power.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps clients away from the node and its disk, until the guard is dropped.
    pub fn switch_off(&self) -> RwLockWriteGuard<'_, ()> {
        self.power.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// `downbeat --json`, as this node's user would run it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.downbeat);
        command.arg("--json").args(arguments).current_dir(&self.folder);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &self.folder);
        command.env("DOWNBEAT_HOME", &self.home).env(NODE_MARK, &self.name);
        command.envs(self.store.iter().map(|url| ("DOWNBEAT_STORE", url)));
        command.envs(self.preload.iter().map(|library| ("LD_PRELOAD", library)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    pub(super) fn connect(&self) -> io::Result<UnixStream> {
        let _powered = self.powered();
        UnixStream::connect(self.home.join("daemon.sock"))
    }

    /// Starts a daemon if there is none, as any command does. Under faults that may fail.
    pub fn ensure_daemon(&self) -> Result<()> {
        if self.connect().is_err() {
            let powered = self.powered();
            let client = self.command(&["pending"]).spawn()?;
            drop(powered);
            client.wait_with_output()?;
        }
        Ok(())
    }

    /// The same while there are no faults, so that it is an error if none starts.
    pub fn start(&self) -> Result<()> {
        run(self.command(&["pending"]).stderr(Stdio::piped()))
    }

    /// Fails if `downbeat doctor` finds a problem in the store.
    pub fn run_doctor(&self) -> Result<()> {
        run(&mut self.command(&["doctor"]))
    }

    pub fn processes(&self) -> Vec<Process> {
        let is_here = |process: &Process| process.variable(NODE_MARK) == Some(&self.name);
        process::all().into_iter().filter(is_here).collect()
    }

    /// Kills all its processes. They are stopped first, so that none sees another die.
    pub fn crash(&self) {
        while let left @ [_, ..] = self.processes().as_slice() {
            left.iter().for_each(|process| _ = process.signal(Signal::STOP));
            left.iter().for_each(|process| _ = process.signal(Signal::KILL));
        }
    }

    pub fn keeper_folders(&self) -> Result<BTreeSet<String>> {
        let keepers = self.home.join("keepers");
        if keepers.exists() { names_in(&keepers) } else { Ok(BTreeSet::new()) }
    }

    /// Takes all of the disk but `room` bytes.
    pub fn fill_disk(&self, room: u64) -> Result<()> {
        let mut ballast = File::create(self.home.join(FILLER_FILE))?;
        let mut zeros = io::BufReader::with_capacity(1 << 20, io::repeat(0).take(u64::MAX));
        match io::copy(&mut zeros, &mut ballast) {
            Err(error) if error.kind() != io::ErrorKind::StorageFull => Err(error.into()),
            _ => Ok(ballast.set_len(ballast.metadata()?.len().saturating_sub(room))?),
        }
    }

    pub fn free_disk(&self) -> Result<()> {
        Ok(fs::remove_file(self.home.join(FILLER_FILE))?)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.crash();
        if self.has_own_disk
            && let Err(error) = run(Command::new("umount").arg("--lazy").arg(&self.home))
        {
            eprintln!("{error:#}");
        }
    }
}
