//! The machines under test: a home on a small disk for each node, and a folder to work in.

pub mod disk;
mod http;
mod node;
pub mod process;
pub mod sandbox;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::RwLockReadGuard;

use anyhow::{Context, Result, ensure};
use scratch_postgres::Server;
use scripted_agent::{Entry, Log};
use tempfile::TempDir;

use self::disk::{Disk, FileSystem};
pub use self::http::Request;
pub use self::node::Node;
use crate::history::History;
use crate::script::FINISHED;

/// The first argument that makes this program the scripted agent.
const AGENT_MODE: &str = "__agent";
const AGENT_LOG: &str = "agent.log";

pub fn run_agent_if_asked() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|word| word == AGENT_MODE) {
        // Its log is evidence, so it must not inherit the failing writes of its daemon.
        process::limit_file_size(None, None)?;
        scripted_agent::main_with(arguments);
    }
    Ok(())
}

pub struct Rig {
    pub nodes: Vec<Node>,
    /// What several nodes share. A single one has its store in its home.
    pub database: Option<Server>,
    /// The disk of the home and the projects, if its power is to be cut.
    pub disk: Option<Disk>,
    scratch: TempDir,
    projects: TempDir,
}

impl Rig {
    pub fn new(downbeat: &Path, nodes: u8) -> Result<Self> {
        Self::build(downbeat, nodes, None)
    }

    /// One node whose power can be cut. What agents note down is off its disk, and so survives.
    pub fn on_disk(
        downbeat: &Path,
        file_system: FileSystem,
        preload: Option<PathBuf>,
    ) -> Result<Self> {
        let mut rig = Self::build(downbeat, 1, Some(file_system))?;
        rig.nodes[0].preload = preload;
        Ok(rig)
    }

    fn build(downbeat: &Path, nodes: u8, file_system: Option<FileSystem>) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("downbeat-torture-").tempdir()?;
        let folder = scratch.path();
        fs::create_dir(folder.join(FINISHED))?;
        let (agent, log) = (std::env::current_exe()?, folder.join(AGENT_LOG));
        // Short times, so that agents are often killed, shut down and restored. A daemon that is
        // killed every second must not use up an operation's attempts.
        let settings = format!(
            "default_agent = 'scripted'\n\
             cancel_grace = '2s'\n\
             idle_timeout = '2s'\n\
             first_backoff = '100ms'\n\
             longest_backoff = '1s'\n\
             attempt_cap = 1000\n\
             agents.scripted.command = [{agent:?}, '{AGENT_MODE}', '--log', {log:?}]\n"
        );
        let database = (nodes > 1).then(Server::new);
        let projects = tempfile::Builder::new().prefix("downbeat-projects-").tempdir()?;
        let disk = file_system.map(|it| Disk::new(it, projects.path())).transpose()?;
        let node = |number| {
            let store = database.as_ref().map(Server::url);
            let disk = disk.as_ref().map(Disk::top);
            Node::new(downbeat, folder, format!("node{number}"), store, &settings, disk)
        };
        Ok(Self {
            nodes: (1..=nodes).map(node).collect::<Result<_>>()?,
            database,
            disk,
            scratch,
            projects,
        })
    }

    /// Where agents work.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// A new folder for one session. It lies apart from [`Rig::folder`], in which all others work.
    pub fn project(&self, name: &str) -> Result<PathBuf> {
        let folder = self.projects.path().join(name);
        Ok(fs::create_dir(&folder).map(|()| folder)?)
    }

    /// Waits until the power is on, and keeps it on while a client works in the projects.
    pub fn powered(&self) -> RwLockReadGuard<'_, ()> {
        self.nodes[0].powered()
    }

    /// Whether the only faults are power cuts, which are no reason to refuse an undo or a landing.
    pub fn has_power_cuts(&self) -> bool {
        self.disk.is_some()
    }

    /// Where a hook must be for git to run it whenever a ref changes in the user's repository.
    pub fn git_hook(&self) -> PathBuf {
        self.folder().join("reference-transaction")
    }

    /// The lock files of the repositories among the projects.
    pub fn git_locks(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for project in fs::read_dir(self.projects.path())? {
            let repository = project?.path().join(".git");
            if repository.exists() {
                files.extend(disk::walk(&repository)?);
            }
        }
        files.retain(|file| file.extension().is_some_and(|extension| extension == "lock"));
        Ok(files)
    }

    pub fn received(&self) -> Vec<Entry> {
        Log::new(self.folder().join(AGENT_LOG)).entries()
    }

    pub fn finished(&self) -> Result<BTreeSet<String>> {
        names_in(&self.folder().join(FINISHED))
    }

    /// Saves the history and each home, whose disks go with the sandbox.
    pub fn keep_evidence(&self, history: &History) -> Result<PathBuf> {
        let kept = tempfile::Builder::new().prefix("downbeat-evidence-").tempdir()?.keep();
        serde_json::to_writer(BufWriter::new(File::create(kept.join("history.json"))?), history)?;
        run(Command::new("cp").arg("--archive").arg(self.folder().join(".")).arg(&kept))?;
        if let Some(disk) = &self.disk {
            run(Command::new("cp").arg("--archive").arg(disk.top()).arg(kept.join("disk")))?;
        }
        Ok(kept)
    }
}

fn names_in(folder: &Path) -> Result<BTreeSet<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let ran = command.output().with_context(|| format!("cannot run `{program}`"))?;
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    ensure!(ran.status.success(), "`{program}` failed: {said}");
    Ok(())
}
