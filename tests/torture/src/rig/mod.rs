//! The machines under test: a home on a small disk for each node, and a folder to work in.

mod http;
mod node;
pub mod process;
pub mod sandbox;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use scratch_postgres::Server;
use scripted_agent::{Entry, Log};
use tempfile::TempDir;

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
    scratch: TempDir,
    projects: TempDir,
}

impl Rig {
    pub fn new(downbeat: &Path, nodes: u8) -> Result<Self> {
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
        let node = |number| {
            let store = database.as_ref().map(Server::url);
            Node::new(downbeat, folder, format!("node{number}"), store, &settings)
        };
        let projects = tempfile::Builder::new().prefix("downbeat-projects-").tempdir()?;
        Ok(Self {
            nodes: (1..=nodes).map(node).collect::<Result<_>>()?,
            database,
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
        Ok(kept)
    }
}

fn names_in(folder: &Path) -> Result<BTreeSet<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let ran = command.output().with_context(|| format!("cannot run `{program}`"))?;
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    ensure!(ran.status.success(), "`{program}` failed: {said}");
    Ok(())
}
