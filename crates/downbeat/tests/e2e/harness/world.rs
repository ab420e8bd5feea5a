//! One user's machine: a home, a folder to work in, and the agents in the settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;
use scripted_agent::Log;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    Ran, Running, Terminal, built, each, eventually, found, items, patiently, process, string,
};

const DOWNBEAT: &str = env!("CARGO_BIN_EXE_downbeat");

static SCRIPTED_AGENT: LazyLock<String> = LazyLock::new(|| built("--package scripted-agent"));

/// Its default agent is the scripted one. Dropping it ends every process that it started.
///
/// A command is given as a shell would read it, without the leading `downbeat`.
pub struct World {
    scratch: TempDir,
    /// `DOWNBEAT_HOME`.
    pub home: PathBuf,
    /// Where commands run.
    pub folder: PathBuf,
    /// What `~` means to them. At first it is `folder`.
    pub user_home: PathBuf,
    /// What the scripted agents have received.
    pub agent: Log,
    /// `DOWNBEAT_STORE`, if it is set.
    pub store: Option<String>,
}

impl World {
    pub fn new() -> Self {
        Self::with_settings("")
    }

    /// A world whose `config.toml` also holds `settings`.
    pub fn with_settings(settings: &str) -> Self {
        let scratch =
            tempfile::Builder::new().prefix("downbeat-e2e-").rand_bytes(10).tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, folder) = (root.join("home"), root.join("work"));
        [&home, &folder].iter().try_for_each(fs::create_dir).unwrap();
        // A sandbox can be given only a file that exists.
        fs::write(root.join("agent.log"), "").unwrap();
        let agent = Log::new(root.join("agent.log"));
        let world = Self { home, user_home: folder.clone(), folder, agent, store: None, scratch };
        world.set_settings(settings);
        world
    }

    /// Replaces what `config.toml` holds beside the scripted agent.
    pub fn set_settings(&self, settings: &str) {
        let agent = format!("[agents.scripted]\ncommand = {:?}", self.agent_line(""));
        let mut text = format!("default_agent = \"scripted\"\n{settings}\n{agent}\n");
        if !settings.contains("[sandbox]") {
            // A consult runs in a sandbox, and keeps its memory there.
            text += &format!("[sandbox]\nwrite = [{:?}]\n", self.scratch.path().join("agent.log"));
        }
        fs::write(self.home.join("config.toml"), text).unwrap();
    }

    /// Makes the settings hold scripted agents, each as a name and what it does at a plain prompt.
    pub fn add_agents(&self, agents: &[(&str, &str)]) {
        let table = |(name, script): &(&str, &str)| {
            let line = self.agent_line(&format!("--default {}", shlex::try_quote(script).unwrap()));
            format!("[agents.{name}]\ncommand = {line:?}\n")
        };
        self.set_settings(&agents.iter().map(table).collect::<String>());
    }

    /// The flag that picks a scripted agent with `flags` of its own.
    pub fn agent_with(&self, flags: &str) -> String {
        format!("--agent-cmd {}", shlex::try_quote(&self.agent_line(flags)).unwrap())
    }

    /// `program`, in the folder and with the environment of this world's user.
    pub fn program(&self, program: &str) -> Command {
        let path = format!("{}:/usr/bin:/bin", Path::new(DOWNBEAT).parent().unwrap().display());
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().env("PATH", path).env("TERM", "xterm");
        command.env("HOME", &self.user_home).env("DOWNBEAT_HOME", &self.home);
        command.envs(self.store.iter().map(|url| ("DOWNBEAT_STORE", url)));
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(DOWNBEAT);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn launch(&self, command: Command, input: &[u8]) -> Running {
        Running::start(command, input, self.scratch.path())
    }

    pub fn start(&self, line: &str) -> Running {
        self.launch(self.command(line), b"")
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    /// The result of a command that must succeed, with `--json`.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// Runs a command that must exit with `exit` and the error `code`. Returns its message.
    #[track_caller]
    pub fn refused(&self, line: &str, exit: i32, code: &str) -> String {
        let error = self.run(&format!("--json {line}")).exits(exit).json()["error"].take();
        assert_eq!(error["code"], code, "{error}");
        string(&error["message"]).to_owned()
    }

    /// Runs a shell script, which finds `downbeat` on its PATH.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        let mut shell = self.program("sh");
        shell.args(["-c", script]);
        self.launch(shell, b"").finish()
    }

    /// Starts a shell script on a terminal.
    pub fn terminal(&self, script: &str) -> Terminal {
        Terminal::start(self.program("sh").args(["-c", script]))
    }

    /// Sends `prompt` to `session` and leaves it running. Returns the turn's id.
    #[track_caller]
    pub fn detach(&self, session: &str, prompt: &str) -> String {
        let prompt = shlex::try_quote(prompt).unwrap();
        string(&self.json(&format!("run --detach --session {session} {prompt}"))["id"]).to_owned()
    }

    /// The field `name` of each turn of `session`.
    #[track_caller]
    pub fn turns(&self, session: &str, name: &str) -> Vec<String> {
        each(items(&self.json(&format!("show {session}"))["turns"]), name)
    }

    /// The whole log so far.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.ok("watch --json --after 0 --no-follow").events()
    }

    /// Waits until `count` questions are open, and returns their ids, oldest first.
    #[track_caller]
    pub fn questions<const COUNT: usize>(&self) -> [String; COUNT] {
        found("open questions", || each(items(&self.json("pending")), "id").try_into().ok())
    }

    /// Lets an agent get past `[[wait name]]`.
    pub fn touch(&self, name: &str) {
        fs::write(self.folder.join(name), "").unwrap();
    }

    /// Waits until an agent has got to `[[touch name]]`.
    #[track_caller]
    pub fn until_touched(&self, name: &str) {
        eventually(name, || self.folder.join(name).exists());
    }

    /// Waits until a command has written its pid to the file `name`.
    #[track_caller]
    pub fn pid_in(&self, name: &str) -> u32 {
        found(name, || {
            fs::read_to_string(self.folder.join(name)).ok()?.strip_suffix('\n')?.parse().ok()
        })
    }

    /// The pid of the daemon, once one is running.
    #[track_caller]
    pub fn daemon(&self) -> u32 {
        found("a daemon", || self.json("daemon status")["pid"].as_u64()).try_into().unwrap()
    }

    #[track_caller]
    pub fn kill_daemon(&self) {
        process::kill(self.daemon());
    }

    /// The pids of the latest scripted agent's keeper, its guard, and itself.
    pub fn agent_processes(&self) -> [u32; 3] {
        let agent = *self.agent.agents().last().unwrap();
        let guard = process::parent(agent);
        [process::parent(guard), guard, agent]
    }

    /// Every live process that was started here. Each carries the name of the scratch folder.
    pub fn processes(&self) -> Vec<u32> {
        process::marked(self.scratch.path().file_name().unwrap().to_str().unwrap())
    }

    pub fn agent_line(&self, flags: &str) -> String {
        let log = self.scratch.path().join("agent.log");
        let words = [SCRIPTED_AGENT.as_str(), "--log", log.to_str().unwrap()];
        format!("{} {flags}", shlex::try_join(words).unwrap())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.home.join("daemon.log")).unwrap_or_default();
            let start = log.floor_char_boundary(log.len().saturating_sub(2000));
            eprintln!("--- daemon.log\n{}", &log[start..]);
        }
        // Not `daemon stop`: a test may have left the store or the settings unusable.
        patiently(|| {
            let left = self.processes();
            left.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            left.is_empty().then_some(())
        });
    }
}
