//! One runtime in a folder of its own, driven as a host would drive it.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use downbeat_acp::Profile::{self, Claude, Codex, Gemini, OpenCode};
use downbeat_acp::{AcpRuntime, BuiltInAgents};
use downbeat_domain::{
    Agent, AgentInfo, Answer, Disposition, Failure, FailureCode, OperationId, PromptContent,
    Request, RuntimeId, SessionId, SessionKey, TurnId, TurnRef, TurnResult, WorkspaceId,
};
use downbeat_ports::{
    AnswerCall, CancelCall, CancelVerdict, Launch, PromptCall, RuntimeController, RuntimeError,
    RuntimeResult,
};
use libtest_mimic::Trial;
use scripted_agent::Log;

use self::Flavour::{InProcess, Keepers, Real};
use crate::process::{self, until};
use crate::seen::Seen;

pub const AS_AGENT: &str = "--as-agent";
pub const AS_HOST: &str = "--as-host";

/// Far more than any test takes, on a machine however busy.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Flavour {
    InProcess,
    Keepers,
    /// A real agent, in a keeper.
    #[strum(to_string = "real_{0}")]
    Real(Profile),
}

pub const BOTH: &[Flavour] = &[InProcess, Keepers];
pub const IN_PROCESS: &[Flavour] = &[InProcess];
pub const KEEPERS: &[Flavour] = &[Keepers];
pub const REAL: &[Flavour] = &[Real(Claude), Real(Codex), Real(Gemini), Real(OpenCode)];
pub const ALL_BUT_OPENCODE: &[Flavour] = &[Real(Claude), Real(Codex), Real(Gemini)];
pub const CLAUDE_AND_OPENCODE: &[Flavour] = &[Real(Claude), Real(OpenCode)];
pub const GEMINI: &[Flavour] = &[Real(Gemini)];

/// Every test ends with a release, which must leave no process and no file.
pub fn trial(
    module: &str,
    name: &str,
    flavour: Flavour,
    test: impl AsyncFnOnce(&mut Rig) + Send + 'static,
) -> Trial {
    Trial::test(format!("{module}::{name}::{flavour}"), move || {
        let folder = tempfile::tempdir()?;
        let mut rig = Rig::new(folder.path(), flavour);
        let finished = block_on(async {
            let run = async {
                test(&mut rig).await;
                rig.runtime.release(&rig.id).await.unwrap();
            };
            tokio::time::timeout(PATIENCE, run).await
        });
        finished.map_err(|_| format!("timed out after {} reports", rig.seen.last()))?;
        rig.assert_all_dead();
        assert_eq!(rig.keeper_folders(), [""; 0].map(PathBuf::from));
        Ok(())
    })
    // These need `tests/real-agents/install.sh`.
    .with_ignored_flag(matches!(flavour, Real(_)))
}

/// Starts the agent on one prompt, and waits to be killed.
pub fn be_a_host() -> ! {
    let [_, _, folder, flavour, script] = &Vec::from_iter(std::env::args())[..] else { panic!() };
    block_on(async {
        let mut rig = Rig::new(
            folder.as_ref(),
            if *flavour == Keepers.to_string() { Keepers } else { InProcess },
        );
        rig.start(&["--ignore-eof"]).await;
        rig.send(script).await;
        tokio::time::sleep(PATIENCE).await;
    });
    panic!("nobody killed this host")
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

pub fn turn(number: u32) -> TurnRef {
    TurnRef { session: SessionId::new("session").unwrap(), turn: TurnId::labeled("turn", number) }
}

pub fn prompt(turn: &TurnRef, text: &str) -> PromptCall {
    PromptCall::new(operation(), turn.clone(), PromptContent::new(text))
}

pub fn cancel(turns: &[&TurnRef]) -> CancelCall {
    CancelCall::new(operation(), turns.iter().copied().cloned().collect())
}

pub fn answer(turn: &TurnRef, request: &Request, answer: impl Into<Answer>) -> AnswerCall {
    AnswerCall::new(operation(), turn.clone(), request.request.clone(), answer.into())
}

fn operation() -> OperationId {
    OperationId::new("operation").unwrap()
}

#[track_caller]
pub fn refusal<T: Debug>(result: RuntimeResult<T>) -> Failure {
    match result {
        Err(RuntimeError::Refused(failure)) => failure,
        other => panic!("not refused: {other:?}"),
    }
}

#[track_caller]
pub fn assert_failure(failure: &Failure, code: FailureCode, mentions: &[&str]) {
    assert_eq!(failure.code, code, "{failure}");
    for mention in mentions {
        assert!(failure.message.contains(mention), "no {mention:?} in: {failure}");
    }
}

pub struct Rig {
    pub folder: PathBuf,
    /// Where the keepers' folders go.
    pub keepers: PathBuf,
    flavour: Flavour,
    pub runtime: AcpRuntime,
    pub id: RuntimeId,
    pub log: Log,
    pub seen: Seen,
    turns: u32,
}

impl Rig {
    fn new(folder: &Path, flavour: Flavour) -> Self {
        let mut rig = Self {
            folder: folder.to_owned(),
            // Too long for a socket's address, and not ASCII.
            keepers: folder.join("très profond ".repeat(12)),
            flavour,
            runtime: AcpRuntime::in_process(BuiltInAgents),
            id: RuntimeId::new("runtime").unwrap(),
            log: Log::new(folder.join("agent.log")),
            seen: Seen::default(),
            turns: 0,
        };
        rig.replace_host();
        rig
    }

    /// A controller as a new host would make it.
    pub fn new_host(&self) -> AcpRuntime {
        match self.flavour {
            InProcess => AcpRuntime::in_process(BuiltInAgents),
            Keepers | Real(_) => AcpRuntime::with_keepers(&self.keepers, BuiltInAgents),
        }
    }

    pub fn profile(&self) -> Profile {
        let Real(profile) = self.flavour else { panic!("the agent is scripted") };
        profile
    }

    pub fn replace_host(&mut self) {
        self.runtime = self.new_host();
    }

    /// Another process that runs `script` as turn 1 of this rig's runtime.
    pub fn spawn_host(&self, script: &str) -> Child {
        let mut host = Command::new(std::env::current_exe().unwrap());
        host.arg(AS_HOST).arg(&self.folder).args([&self.flavour.to_string(), script]);
        host.spawn().unwrap()
    }

    /// Releases the runtime, and goes on with a new one that is not started yet.
    pub async fn next_runtime(&mut self) {
        self.runtime.release(&self.id).await.unwrap();
        (self.id, self.seen) = (RuntimeId::labeled("after", &self.id), Seen::default());
    }

    pub fn launch_of(&self, agent: Agent) -> Launch {
        let session = SessionKey::new(&WorkspaceId::new("workspace").unwrap(), &turn(0).session);
        Launch::new(session, agent, self.folder.to_str().unwrap().into(), PATIENCE)
    }

    /// A launch of the scripted agent.
    pub fn launch(&self, flags: &[&str]) -> Launch {
        let program = std::env::current_exe().unwrap();
        let words = [program.to_str().unwrap(), AS_AGENT, "--log", "agent.log"];
        let command = words.iter().chain(flags).map(|&word| word.to_owned());
        self.launch_of(Agent::from_command(command.collect()))
    }

    pub async fn try_start(&self, launch: Launch) -> RuntimeResult<AgentInfo> {
        self.runtime.start(&self.id, launch).await
    }

    pub async fn start(&self, flags: &[&str]) -> AgentInfo {
        self.try_start(self.launch(flags)).await.unwrap()
    }

    /// Sends `text` as the next turn.
    pub async fn send(&mut self, text: &str) -> TurnRef {
        self.turns += 1;
        let turn = turn(self.turns);
        self.runtime.prompt(&self.id, prompt(&turn, text)).await.unwrap();
        turn
    }

    /// Runs a turn to its end.
    pub async fn run(&mut self, text: &str) -> (TurnRef, TurnResult) {
        let turn = self.send(text).await;
        let result = self.end_of(&turn).await;
        (turn, result)
    }

    /// Runs a turn that must complete, and returns its text.
    pub async fn reply_to(&mut self, text: &str) -> String {
        let (turn, result) = self.run(text).await;
        assert_eq!((result.outcome, result.error), (downbeat_domain::Outcome::Completed, None));
        self.seen.text(&turn)
    }

    /// Takes and acknowledges one batch, and says whether there may be more.
    async fn take(&mut self) -> bool {
        match self.runtime.reports(&self.id, self.seen.last()).await {
            Ok(batch) => self.seen.add(batch),
            Err(RuntimeError::Gone) => return false,
            Err(RuntimeError::Unavailable(_)) => return true,
            Err(error) => panic!("{error}"),
        }
        match self.runtime.acknowledge(&self.id, self.seen.last()).await {
            Ok(()) | Err(RuntimeError::Unavailable(_)) => true,
            Err(error) => panic!("{error}"),
        }
    }

    /// Takes reports until `find` finds something in them.
    pub async fn see<T>(&mut self, find: impl Fn(&Seen) -> Option<T>) -> T {
        loop {
            if let Some(found) = find(&self.seen) {
                return found;
            }
            assert!(self.take().await, "the runtime is gone: {:?}", self.seen.exit());
        }
    }

    pub async fn see_text(&mut self, turn: &TurnRef, text: &str) {
        self.see(|seen| seen.text(turn).contains(text).then_some(())).await;
    }

    pub async fn end_of(&mut self, turn: &TurnRef) -> TurnResult {
        self.see(|seen| seen.end(turn)).await
    }

    /// The question at `index`, once it is asked.
    pub async fn question(&mut self, index: usize) -> Request {
        self.see(|seen| Some(seen.asked().get(index)?.1.clone())).await
    }

    /// Takes all that is left, until the runtime is gone.
    pub async fn drain(&mut self) {
        while self.take().await {}
    }

    pub async fn answer(
        &self,
        turn: &TurnRef,
        request: &Request,
        choice: impl Into<Answer>,
    ) -> Disposition {
        self.runtime.answer(&self.id, answer(turn, request, choice)).await.unwrap().disposition
    }

    /// Cancels until the runtime knows what became of `turns`, and takes the reports up to there.
    pub async fn cancel(&mut self, turns: &[&TurnRef]) -> CancelVerdict {
        loop {
            let reply = self.runtime.cancel(&self.id, cancel(turns)).await.unwrap();
            self.see(|seen| (seen.last() >= reply.last_report).then_some(())).await;
            if reply.verdict != CancelVerdict::DeliveryUnconfirmed {
                return reply.verdict;
            }
        }
    }

    pub fn touch(&self, file: &str) {
        std::fs::write(self.folder.join(file), "").unwrap();
    }

    pub fn has_file(&self, file: &str) -> bool {
        self.folder.join(file).exists()
    }

    /// The pid that a command writes to `file`, once it has.
    pub async fn pid_in(&self, file: &str) -> u32 {
        let read = || std::fs::read_to_string(self.folder.join(file)).unwrap_or_default();
        until(|| read().ends_with('\n')).await;
        read().trim().parse().unwrap()
    }

    pub fn agent(&self) -> u32 {
        *self.log.agents().last().unwrap()
    }

    pub fn guard(&self) -> u32 {
        process::parent(self.agent(), "downbeat-guard")
    }

    pub fn keeper(&self) -> u32 {
        process::parent(self.guard(), "downbeat-keeper")
    }

    pub fn keeper_folders(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(&self.keepers).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// The agents, and the commands that they started, which are alive.
    pub fn alive(&self) -> Vec<u32> {
        let all = self.log.agents().into_iter().chain(self.log.commands());
        all.filter(|&pid| process::is_alive(pid)).collect()
    }

    #[track_caller]
    pub fn assert_all_dead(&self) {
        assert_eq!(self.alive(), [0; 0]);
    }
}

/// A command that leaves an orphan in a session of its own, with its pid in `file`.
pub fn detach(file: &str) -> String {
    format!("(setsid sh -c 'echo $$ >{file}; exec sleep 600' >/dev/null 2>&1 &)")
}
