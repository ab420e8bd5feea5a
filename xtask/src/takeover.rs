//! `cargo xtask takeover`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cargo::{build_dir, cargo, run};
use crate::checkout::{Checkout, RELEASE, cache, commit_id};

/// Only a run that is about to fail waits this long.
const TIMEOUT: Duration = Duration::from_secs(120);
/// With an example, the dependencies get the features of a test build, and are not built again.
const BUILD: &str = "build --quiet --locked --workspace --bins --example embed";

/// Check that this daemon takes over a keeper of the release in mid-turn, and loses nothing
#[derive(clap::Args)]
pub struct Takeover;

impl Takeover {
    pub fn run(self) -> Result<()> {
        let old = released_binary()?;
        run(&mut cargo(BUILD))?;
        let new = build_dir().join("debug/downbeat");
        let home = ScratchHome::create(&new)?;

        // The release starts a turn, and queues another.
        let first = "[[say before ]] [[touch begun]] [[wait orphaned]] [[stream 200]] \
                     [[touch spooled]] [[ask make]] [[say after]]";
        home.call(&old, &["run", "--detach", "--session", "a", first])?;
        home.call(&old, &["run", "--detach", "--session", "a", "[[count]]"])?;
        home.wait_for_file("begun")?;

        // Its daemon dies, and the agent goes on into the spool.
        let daemon = home.call(&old, &["daemon", "status"])?["pid"].to_string();
        run(Command::new("kill").args(["-KILL", &daemon]))?;
        fs::write(home.folder().join("orphaned"), "")?;
        home.wait_for_file("spooled")?;

        // The new daemon applies the spool, and then answers, prompts and cancels.
        let question = wait_for("the question", || {
            Ok(home.call(&new, &["pending"])?[0]["id"].as_str().map(str::to_owned))
        })?;
        // The agent offers steering, but that keeper cannot pass a message on.
        let steered = home.call(&new, &["steer", "a", "[[say steered]]"])?;
        ensure!(steered["delivery"] == "queued", "the message was not queued: {steered}");
        home.call(&new, &["answer", &question, "allow"])?;
        home.call(&new, &["wait", "a"])?;
        let last = "[[say last]] [[touch hanging]] [[hang]]";
        home.call(&new, &["run", "--detach", "--session", "a", last])?;
        home.wait_for_file("hanging")?;
        home.call(&new, &["cancel", "a"])?;

        let shown = home.call(&new, &["show", "a"])?;
        let turns = shown["turns"].as_array().context("`show` lists no turns")?;
        let turns: Vec<_> = turns.iter().map(|it| json!([it["outcome"], it["text"]])).collect();
        let streamed: String = (0..200).map(|number| format!("{number} ")).collect();
        let expected = [
            json!(["completed", format!("before {streamed}make: yes\nafter")]),
            json!(["completed", "steered"]),
            json!(["completed", "count=3"]),
            json!(["canceled", "last"]),
        ];
        ensure!(turns == expected, "the record is {turns:#?}, and should be {expected:#?}");
        let starts = fs::read_to_string(home.folder().join("starts"))?.lines().count();
        ensure!(starts == 1, "the agent was started {starts} times, so its keeper was replaced");
        println!("a keeper of {RELEASE} was taken over in mid-turn, and nothing was lost");
        Ok(())
    }
}

/// The program of the release. It is built once, and then kept in the cache.
fn released_binary() -> Result<PathBuf> {
    let commit = commit_id(RELEASE)?;
    let cached = cache()?.join(format!("downbeat-{commit}"));
    if !cached.exists() {
        let checkout = Checkout::of_commit(&commit)?;
        run(&mut checkout.cargo(BUILD))?;
        fs::create_dir_all(cache()?)?;
        let partial = cached.with_extension("partial");
        fs::copy(checkout.folder().join("target/debug/downbeat"), &partial)?;
        fs::rename(partial, &cached)?;
    }
    Ok(cached)
}

/// A home whose only agent is the scripted one. Dropping it stops its daemon and its agents.
struct ScratchHome {
    scratch: TempDir,
    program: PathBuf,
}

impl ScratchHome {
    fn create(program: &Path) -> Result<Self> {
        let home = Self { scratch: tempfile::tempdir()?, program: program.to_owned() };
        fs::create_dir(home.folder().join("home"))?;
        fs::copy(program.with_file_name("scripted-agent"), home.folder().join("agent"))?;
        let settings = "default_agent = 'scripted'\n[agents.scripted]\n\
                        command = \"sh -c 'echo >> starts; exec ./agent --log agent.log'\"\n";
        fs::write(home.folder().join("home/config.toml"), settings)?;
        Ok(home)
    }

    fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Runs a command that must succeed, and returns its JSON.
    fn call(&self, program: &Path, arguments: &[&str]) -> Result<Value> {
        let mut command = Command::new(program);
        command.arg("--json").args(arguments).current_dir(self.folder());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.folder());
        let output = command.env("DOWNBEAT_HOME", self.folder().join("home")).output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{arguments:?} failed: {printed}{stderr}");
        serde_json::from_str(&printed).with_context(|| format!("{arguments:?} printed {printed}"))
    }

    fn wait_for_file(&self, name: &str) -> Result<()> {
        wait_for(name, || Ok(self.folder().join(name).exists().then_some(())))
    }
}

impl Drop for ScratchHome {
    fn drop(&mut self) {
        if let Err(error) = self.call(&self.program, &["daemon", "stop", "--all"]) {
            eprintln!("cannot stop the scratch daemon: {error:#}");
        }
    }
}

fn wait_for<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = look()? {
            return Ok(found);
        }
        ensure!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
