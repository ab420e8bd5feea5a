//! A scratch home with the built `downbeat`, and the benchmarks' agent as its default.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const SHARED_SETTINGS: &str = "shared.toml";

/// Dropping it ends its daemon and its agents.
pub struct ScratchHome {
    pub path: PathBuf,
    program: PathBuf,
}

/// The program and arguments of the agent. A shim in front of Python would be measured too.
pub fn agent() -> Result<[String; 3]> {
    let python = output(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))?;
    Ok([python.trim().into(), "-S".into(), concat!(env!("CARGO_MANIFEST_DIR"), "/agent.py").into()])
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let ran = command.stdin(Stdio::null()).output();
    let ran = ran.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(ran.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?)
}

/// Has every home that is made in `scratch` begin its settings with `lines`.
pub fn share_settings(scratch: &Path, lines: &[String]) -> Result<()> {
    Ok(fs::write(scratch.join(SHARED_SETTINGS), lines.join("\n"))?)
}

/// The `downbeat` that was built with the benchmark `bench`.
fn program_beside(bench: &Path) -> PathBuf {
    bench.with_file_name("downbeat")
}

/// Drops the program that was built with `bench` from the page cache.
///
/// Linux caches a file that was just written in larger pieces, which changes how much of it a
/// process maps. So each build is measured as it is after a reboot.
pub fn evict_program(bench: &Path) -> Result<()> {
    let program = fs::File::open(program_beside(bench))?;
    program.sync_all()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(program, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

impl ScratchHome {
    pub fn new(scratch: &Path, name: &str) -> Result<Self> {
        let path = scratch.join(name);
        fs::create_dir(&path)?;
        let shared = fs::read_to_string(scratch.join(SHARED_SETTINGS))?;
        let settings =
            format!("{shared}\ndefault_agent = 'bench'\nagents.bench.command = {:?}", agent()?);
        fs::write(path.join("config.toml"), settings)?;
        Ok(Self { path, program: program_beside(&std::env::current_exe()?) })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).env("DOWNBEAT_HOME", &self.path).env_remove("DOWNBEAT_STORE");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        output(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&output(self.command(arguments).arg("--json"))?)?)
    }

    /// The body of the daemon's successful reply to `request`, such as `GET /v1/events`.
    pub fn http(&self, request: &str, body: &str) -> Result<BufReader<UnixStream>> {
        let mut socket = UnixStream::connect(self.path.join("daemon.sock"))?;
        socket.set_read_timeout(Some(Duration::from_secs(120)))?;
        // HTTP/1.0, so that the body is not in chunks.
        let message = format!("{request} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        socket.write_all(message.as_bytes())?;
        let mut reply = BufReader::with_capacity(1 << 16, socket);
        let head = (&mut reply).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<_> = head.collect();
        ensure!(head.first().is_some_and(|status| status.contains(" 200 ")), "{request}: {head:?}");
        Ok(reply)
    }

    /// Starts `count` sessions, named by their numbers, and leaves their agents warm.
    pub fn warm(&self, count: usize) -> Result<()> {
        (0..count).try_for_each(|number| self.follow_up(&format!("s{number}")))
    }

    /// Runs the shortest of turns.
    pub fn follow_up(&self, session: &str) -> Result<()> {
        ensure!(self.run(&["run", "--session", session, "hi"])?.trim() == "ok", "no answer came");
        Ok(())
    }

    /// Sends `prompt` to each of the first `count` warm sessions.
    pub fn prompt_all(&self, count: usize, prompt: &str) -> Result<()> {
        let body = serde_json::json!({ "prompt": prompt }).to_string();
        (0..count)
            .try_for_each(|n| self.http(&format!("POST /v1/sessions/s{n}/turns"), &body).map(drop))
    }
}

impl Drop for ScratchHome {
    fn drop(&mut self) {
        if let Err(error) = self.run(&["daemon", "stop", "--all"]) {
            eprintln!("a daemon may be left running: {error:#}");
        }
    }
}
