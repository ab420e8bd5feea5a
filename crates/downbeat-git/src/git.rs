//! Runs git in the user's repository, from async code. Snapshots have a way of their own, since
//! they hold a dialogue with git from a blocking thread.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use downbeat_domain::{Error, Result};
use downbeat_ports::Environment;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::error::failed;
use crate::lock::Lock;
use crate::sandbox::{Confined, GitSandbox};

/// Checking out a large repository takes minutes.
pub(crate) const GIT_TIMEOUT: Duration = Duration::from_secs(600);
/// How long git gets to remove its lock files, before it is killed.
const KILL_GRACE: Duration = Duration::from_secs(2);
/// How long to go on reading stderr once git has ended. A hook may leave a process that holds it.
const STDERR_GRACE: Duration = Duration::from_millis(500);
/// How much of the end of stderr is kept.
const STDERR_BYTES: usize = 16 << 10;

/// These point git at a repository. They are set when Downbeat was started from a git hook.
pub(crate) const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// One git command.
///
/// It has a process group of its own. That is killed when the time limit passes, and is told to end
/// when the future is dropped.
pub(crate) struct Git<'a> {
    folder: PathBuf,
    arguments: Vec<OsString>,
    environment: Option<&'a Environment>,
    variables: Vec<(String, String)>,
    input: Input<'a>,
    written: Vec<PathBuf>,
    timeout: Duration,
}

enum Input<'a> {
    Nothing,
    Bytes(Vec<u8>),
    Lock(&'a Lock),
}

/// `git ARGUMENTS` in `folder`.
pub(crate) fn git<'a>(
    folder: impl AsRef<Path>,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Git<'a> {
    Git::new(folder).args(arguments)
}

impl<'a> Git<'a> {
    /// A command that runs in `folder`, with this process's environment less Downbeat's secrets.
    pub(crate) fn new(folder: impl AsRef<Path>) -> Self {
        Self {
            folder: folder.as_ref().to_owned(),
            arguments: Vec::new(),
            environment: None,
            variables: Vec::new(),
            input: Input::Nothing,
            written: Vec::new(),
            timeout: GIT_TIMEOUT,
        }
    }

    pub(crate) fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub(crate) fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|it| it.as_ref().to_owned()));
        self
    }

    /// Runs git, and so its hooks, with a caller's environment in place of this process's.
    pub(crate) fn environment(mut self, environment: &'a Environment) -> Self {
        self.environment = Some(environment);
        self
    }

    /// Sets one more variable.
    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_string_lossy().into_owned()));
        self
    }

    /// Lets git write `folder` even in a sandbox, for which that is made if need be.
    pub(crate) fn writing(mut self, folder: impl AsRef<Path>) -> Self {
        self.written.push(folder.as_ref().to_owned());
        self
    }

    /// Gives git `bytes` on stdin. This replaces [`Git::holding`].
    pub(crate) fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Input::Bytes(bytes.into());
        self
    }

    /// Lets git finish even if this process ends, and hold `lock` until then.
    ///
    /// Git gets the lock's empty file as its stdin, so this replaces [`Git::input`].
    pub(crate) fn holding(mut self, lock: &'a Lock) -> Self {
        self.input = Input::Lock(lock);
        self
    }

    /// Replaces the time limit, [`GIT_TIMEOUT`].
    #[cfg(test)]
    pub(crate) fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Runs it for its effect. Any status but 0 is an error.
    pub(crate) async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    /// Its stdout. Any status but 0 is an error.
    pub(crate) async fn bytes(self) -> Result<Vec<u8>> {
        let output = self.execute().await?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// Its stdout without the last newline. Any status but 0 is an error.
    pub(crate) async fn text(self) -> Result<String> {
        Ok(line(&self.bytes().await?))
    }

    /// Its stdout as [`Git::text`], or `None` for the status 1, which is how git says "no".
    pub(crate) async fn optional(self) -> Result<Option<String>> {
        let output = self.execute().await?;
        match output.status.code() {
            Some(0) => Ok(Some(line(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// Whether its status is 0.
    pub(crate) async fn succeeds(self) -> Result<bool> {
        Ok(self.execute().await?.status.success())
    }

    /// Its status and output. It is an error only if git cannot be run, or runs out of time.
    pub(crate) async fn output(self) -> Result<Output> {
        self.execute().await
    }

    async fn execute(&self) -> Result<Output> {
        let Some(sandbox) = GitSandbox::current() else {
            let (git, environment) =
                GitSandbox::unconfined(&self.folder, self.own_environment()).await;
            return self.execute_as(git, &environment).await;
        };
        let confined =
            sandbox.confine(self.folder.clone(), self.written.clone(), self.own_environment());
        let Confined { sandbox, launcher, arguments } = confined.await?;
        let mut command = Command::new(launcher);
        command.args(arguments).current_dir("/");
        let output = self.execute_as(command, sandbox.environment()).await;
        sandbox.close().await.iter().for_each(|said| tracing::warn!("{said}"));
        output
    }

    fn own_environment(&self) -> Environment {
        let given = self.environment.cloned().unwrap_or_else(Environment::of_this_process);
        let kept = given.iter().filter(|(name, _)| !REPOSITORY_VARIABLES.contains(name));
        // Nobody is there to type a password, and a read must not take the user's index lock.
        let quiet = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0")];
        let own = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        kept.chain(quiet).chain(own).collect()
    }

    /// `git` is the command line up to git's own arguments.
    async fn execute_as(&self, git: Command, environment: &Environment) -> Result<Output> {
        let mut child = self.spawn(git, environment).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.error(format!("{error}; is git installed?")),
            _ => self.error(error),
        })?;
        let mut group = ProcessGroup::of(&child);
        group.ends_on_drop = !matches!(self.input, Input::Lock(_));
        let output = tokio::time::timeout(self.timeout, self.exchange(&mut child)).await;
        let Ok(output) = output else {
            group.signal(Signal::TERM);
            let _ = tokio::time::timeout(KILL_GRACE, child.wait()).await;
            group.signal(Signal::KILL);
            return Err(self.error(format!("it was killed after {:?}", self.timeout)));
        };
        group.ends_on_drop = output.is_err();
        output.map_err(|error| self.error(error))
    }

    fn spawn(&self, mut git: Command, environment: &Environment) -> io::Result<Child> {
        let stdin = match self.input {
            Input::Nothing => Stdio::null(),
            Input::Bytes(_) => Stdio::piped(),
            Input::Lock(lock) => lock.share()?.into(),
        };
        // By default git syncs no loose object, ref or index, and a power cut empties them.
        git.args(["-c", "core.fsync=all", "-C"])
            .arg(&self.folder)
            .args(&self.arguments)
            .env_clear()
            .envs(environment.iter())
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
    }

    /// Writes the input and reads the output at once, so that neither pipe can fill up.
    async fn exchange(&self, child: &mut Child) -> io::Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let stdin_pipe = child.stdin.take();
        let stdout_pipe = child.stdout.take();
        let stderr_pipe = child.stderr.take();
        let write = async {
            if let (Some(mut pipe), Input::Bytes(bytes)) = (stdin_pipe, &self.input) {
                match pipe.write_all(bytes).await {
                    // Git has stopped reading, and its status says why.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
                    written => written?,
                }
            }
            Ok(())
        };
        let read = async {
            match stdout_pipe {
                Some(mut pipe) => pipe.read_to_end(&mut stdout).await,
                None => Ok(0),
            }
        };
        let wait = async {
            let read = read_tail(stderr_pipe, &mut stderr, STDERR_BYTES);
            wait_while_reading(child, read).await
        };
        let ((), _, status) = tokio::try_join!(write, read, wait)?;
        Ok(Output { status, stdout, stderr })
    }

    fn failure(&self, output: &Output) -> Error {
        self.error(error_output(output))
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        let mut words = self.arguments.iter().map(|word| word.to_string_lossy());
        let command = words.find(|word| !word.starts_with('-') && !word.contains(['=', '/']));
        let folder = self.folder.display();
        failed(format!("git {} failed in {folder}: {cause}", command.unwrap_or_default()))
    }
}

/// Why a command failed: what it said on stderr, or else its status.
pub(crate) fn error_output(output: &Output) -> String {
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => output.status.to_string(),
        said => said.to_owned(),
    }
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}

/// Reads `pipe` to its end, and keeps the last `limit` bytes in `tail`.
pub(crate) async fn read_tail(
    pipe: Option<impl AsyncRead + Unpin>,
    tail: &mut Vec<u8>,
    limit: usize,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    tail.reserve(2 * limit);
    while pipe.read_buf(tail).await? > 0 {
        tail.drain(..tail.len().saturating_sub(limit));
    }
    Ok(())
}

/// Waits for `child`, and then a moment for `read`, whose pipe another process may keep open.
pub(crate) async fn wait_while_reading(
    child: &mut Child,
    read: impl Future<Output = io::Result<()>>,
) -> io::Result<std::process::ExitStatus> {
    tokio::pin!(read);
    tokio::select! {
        read = &mut read => {
            read?;
            child.wait().await
        }
        status = child.wait() => {
            tokio::time::timeout(STDERR_GRACE, read).await.unwrap_or(Ok(()))?;
            status
        }
    }
}

/// A child and all that it has started.
struct ProcessGroup {
    leader: Option<Pid>,
    ends_on_drop: bool,
}

impl ProcessGroup {
    fn of(child: &Child) -> Self {
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Self { leader, ends_on_drop: true }
    }

    fn signal(&self, signal: Signal) {
        if let Some(Err(error)) = self.leader.map(|leader| kill_process_group(leader, signal)) {
            tracing::debug!(%error, "git had ended already");
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if self.ends_on_drop {
            self.signal(Signal::TERM);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script<'a>(folder: &Path, script: &str) -> Git<'a> {
        git(folder, ["-c", &format!("alias.script=!{script}"), "script"])
    }

    #[tokio::test]
    async fn a_command_that_times_out_is_killed_with_all_that_it_started() {
        let dir = tempfile::tempdir().unwrap();
        let locks = crate::lock::Locks::new(dir.path().into());
        let lock = locks.acquire("key").await.unwrap();
        let stubborn = script(dir.path(), "trap '' TERM; sleep 3600").holding(&lock);
        let error = stubborn.timeout(Duration::from_millis(300)).run().await.unwrap_err();
        assert!(error.message.contains("was killed after"), "{error}");

        // `sleep` has the lock for as long as it lives.
        drop(lock);
        tokio::time::timeout(Duration::from_secs(60), locks.acquire("key")).await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn input_and_output_may_both_be_larger_than_a_pipe() {
        let input = vec![b'x'; 1 << 20];
        let echo = script(Path::new("/"), "cat; yes | head -c 300000 >&2").input(input.clone());
        let output = echo.output().await.unwrap();
        assert!(output.stdout == input);
        assert_eq!(output.stderr.len(), STDERR_BYTES);
    }

    #[tokio::test]
    async fn the_callers_repository_is_not_passed_on() {
        let environment = [("GIT_DIR", "/other"), ("KEPT", "yes"), ("PATH", env!("PATH"))];
        let environment = environment.into_iter().collect();
        let echo = script(Path::new("/"), "echo $GIT_DIR$KEPT").environment(&environment);
        assert_eq!(echo.text().await.unwrap(), "yes");
    }
}
