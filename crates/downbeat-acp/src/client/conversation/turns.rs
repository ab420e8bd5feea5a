//! The states of a turn, from its prompt to the report of its end.
//!
//! # Invariant: a turn is reported canceled only once its commands are dead
//!
//! What the agent says only moves a turn to [`Stage::Stopping`]. The reader then kills what
//! [`Conversation::commands_to_kill`] names, and only after that calls
//! [`Conversation::report_stopped`].

use downbeat_domain::{Failure, FailureCode, ForkPoint, Outcome, Report, TurnRef, TurnResult};
use downbeat_ports::PromptCall;
use serde_json::{Value, json};

use super::Conversation;
use super::agent_turns::AgentWork;
use crate::client::attachments::File;
use crate::client::peer::Reply;
use crate::client::transcript::Transcript;
use crate::client::wire;
use crate::process::{SpawnTime, with_stderr};
use crate::rpc::RpcError;
use crate::{Profile, limits};

pub struct Turn {
    /// The agent's id for the session that it runs in.
    pub session: String,
    pub source: TurnSource,
    pub stage: Stage,
    /// The end that was reported.
    result: Option<TurnResult>,
    pub transcript: Transcript,
    pub canceling: bool,
    /// A cancel kills the processes that started after this time.
    pub kill_since: Option<SpawnTime>,
    /// When the oldest command began that steering may have moved to the background.
    background_since: Option<SpawnTime>,
    /// Whether the agent has signaled a failure that its stop reason will not show.
    pub failed: bool,
    /// Whether it has started a sub-agent.
    pub has_children: bool,
    /// Whether its prompt is a slash command, which need not have an answer.
    pub is_command: bool,
    /// What the sandbox has had to say in it.
    pub notices: Vec<String>,
    /// What its session had cost when it began.
    pub cost_before: f64,
}

pub enum TurnSource {
    /// Our prompt, sent as the request with this id.
    Prompt(u64),
    /// The agent began it by itself.
    Agent(AgentWork),
    Subagent {
        parent: TurnRef,
        title: String,
        can_cancel: bool,
        /// Whether the agent says that it is working. If so, it may outlast its parent.
        working: bool,
    },
}

/// A prompt that the host has handed over, and the agent has not been sent yet.
pub struct WaitingPrompt {
    pub turn: TurnRef,
    params: Value,
    /// The slash command that it is, with its arguments.
    command: Option<String>,
}

#[derive(PartialEq)]
pub enum Stage {
    Running,
    Stopping(TurnResult),
    Ended(Outcome),
}

impl Turn {
    pub fn id(&self) -> &TurnRef {
        &self.transcript.turn
    }

    /// Whether the host means this turn by `id`. It may record the agent's own in a child session.
    pub fn is_called(&self, id: &TurnRef) -> bool {
        match self.source {
            TurnSource::Agent(_) => self.id().turn == id.turn,
            TurnSource::Prompt(_) | TurnSource::Subagent { .. } => self.id() == id,
        }
    }

    pub fn parent(&self) -> Option<&TurnRef> {
        match &self.source {
            TurnSource::Prompt(_) | TurnSource::Agent(_) => None,
            TurnSource::Subagent { parent, .. } => Some(parent),
        }
    }

    pub fn is_running(&self) -> bool {
        self.stage == Stage::Running
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended(_))
    }

    fn is_empty(&self) -> bool {
        self.transcript.is_empty()
            && !self.transcript.has_cleared
            && !self.has_children
            && !self.is_command
    }

    /// Marks the commands of its open tool calls to be killed when it stops.
    pub fn mark_commands_for_kill(&mut self) {
        let open = self.transcript.open_tools().map(|tool| tool.since);
        self.kill_since = open.chain(self.kill_since).chain(self.background_since).min();
    }

    /// Notes the commands that are running now. An agent that is steered may close their tool calls
    /// and leave them running, and a cancel must still reach them.
    pub fn note_commands_in_background(&mut self) {
        let open = self.transcript.open_tools().map(|tool| tool.since);
        self.background_since = open.chain(self.background_since).min();
    }
}

impl Conversation {
    pub fn has_prompt(&self, turn: &TurnRef) -> bool {
        self.find(turn).is_some() || self.waiting_prompt.as_ref().is_some_and(|it| &it.turn == turn)
    }

    /// Whether a turn goes on, or is about to begin, once those that have stopped are reported.
    pub fn has_more_work(&self) -> bool {
        self.turns.iter().any(Turn::is_running) || self.waiting_prompt.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.turns.iter().all(Turn::has_ended)
    }

    pub fn prompt(&mut self, call: PromptCall, files: &[File]) -> Result<(), Failure> {
        let refuse = |why| Err(FailureCode::PromptRefused.because(why));
        let id = call.turn.clone();
        if self.has_prompt(&id) {
            return Ok(());
        }
        if self.canceled_early.contains(&id) {
            return refuse("the turn was canceled before its prompt arrived");
        }
        // Agents differ on a second prompt: some queue it, and some cancel the first.
        let is_a_prompt = |turn: &Turn| matches!(turn.source, TurnSource::Prompt(_));
        let has_an_open_prompt = self.turns.iter().any(|it| is_a_prompt(it) && !it.has_ended());
        if has_an_open_prompt || self.waiting_prompt.is_some() {
            return refuse("the agent is still at work on an earlier turn; cancel that first");
        }
        let command = call.content.command().map(|it| format!("{} {}", it.name, it.arguments));
        let mut params = json!({ "sessionId": self.session });
        params["prompt"] = self.prompt_capabilities.blocks(call, files)?.into();
        self.waiting_prompt = Some(WaitingPrompt { turn: id, params, command });
        self.send_waiting_prompt();
        Ok(())
    }

    /// Sends the prompt that waits, unless the agent is at work by itself.
    fn send_waiting_prompt(&mut self) {
        let is_busy = self.turns.iter().any(|turn| turn.parent().is_none() && !turn.has_ended());
        if let Some(WaitingPrompt { turn, params, command }) =
            self.waiting_prompt.take_if(|_| !is_busy)
        {
            let request = self.peer.request("session/prompt", params);
            self.open_root(turn, TurnSource::Prompt(request));
            self.after_prompt(command.as_deref());
        }
    }

    /// Opens a turn of the agent's own session.
    pub(super) fn open_root(&mut self, id: TurnRef, source: TurnSource) {
        self.watermark.reset();
        self.diagnostics = 0;
        self.claude.may_clear = false;
        // Of the turns before the last, only tool calls that never ended are still followed.
        let previous = self.latest(&self.session).unwrap_or(0);
        let older = self.turns.range_mut(..previous).filter(|turn| turn.has_ended());
        older.for_each(|turn| turn.transcript.forget());
        self.open(id, self.session.clone(), source);
    }

    pub(super) fn open(&mut self, id: TurnRef, session: String, source: TurnSource) {
        if self.turns.len() >= limits::RECENT_ITEMS
            && let Some(oldest) = self.turns.iter().position(Turn::has_ended)
        {
            self.turns.remove(oldest);
        }
        self.turns.push_back(Turn {
            session,
            source,
            stage: Stage::Running,
            result: None,
            transcript: Transcript::new(id),
            canceling: false,
            kill_since: None,
            background_since: None,
            failed: false,
            has_children: false,
            is_command: false,
            notices: Vec::new(),
            cost_before: self.cost,
        });
    }

    pub(super) fn find(&self, id: &TurnRef) -> Option<usize> {
        self.turns.iter().rposition(|turn| turn.is_called(id))
    }

    /// The latest turn of the agent's `session`.
    pub(super) fn latest(&self, session: &str) -> Option<usize> {
        self.turns.iter().rposition(|turn| turn.session == session)
    }

    /// The latest turn of the agent's `session`, if that is running.
    pub(super) fn running(&self, session: &str) -> Option<usize> {
        self.latest(session).filter(|&index| self.turns[index].is_running())
    }

    /// The agent's id for the conversation that it is in.
    pub(super) fn context(&self) -> &str {
        self.moved_to.as_deref().unwrap_or(&self.session)
    }

    /// Handles the reply to request `id`. Returns whether anything was waiting for it.
    pub(super) fn on_reply(&mut self, id: u64, reply: Reply) -> bool {
        let asked =
            |turn: &Turn| matches!(turn.source, TurnSource::Prompt(request) if request == id);
        match self.turns.iter().rposition(|turn| turn.is_running() && asked(turn)) {
            Some(index) => self.on_end(index, reply),
            None => return self.peer.deliver(id, reply),
        }
        true
    }

    /// Handles the agent's report that a turn is over.
    pub(super) fn on_end(&mut self, index: usize, end: Reply) {
        let turn = &self.turns[index];
        if let Some(usage) = end.as_ref().ok().and_then(|end| wire::tokens(end, self.profile)) {
            self.outbox.push(Report::Usage { turn: turn.id().clone(), usage });
        }
        let result = match end {
            Ok(end) => result_of(turn, &end),
            Err(_) if turn.canceling => Outcome::Canceled.into(),
            Err(error) => {
                let other = || failure(self.profile, &error, FailureCode::AgentError, "");
                self.usage_limit_in(&error).unwrap_or_else(other).into()
            }
        };
        self.stop(index, result);
    }

    /// Stops a turn, and those of its sub-agents that cannot go on without it.
    pub(super) fn stop(&mut self, index: usize, mut result: TurnResult) {
        if result.outcome != Outcome::Completed {
            self.mark_usage_limit(&mut result);
            self.warn_of_unread_messages(index);
        }
        let turn = &mut self.turns[index];
        let (id, completed) = (turn.id().clone(), result.outcome == Outcome::Completed);
        if result.outcome == Outcome::Canceled {
            turn.mark_commands_for_kill();
        }
        turn.stage = Stage::Stopping(result);
        self.stopping = true;
        self.questions.withdraw(|question| question.turn == id, &mut self.peer, &mut self.outbox);
        for child in index + 1..self.turns.len() {
            let turn = &self.turns[child];
            let outlives_parent =
                completed && matches!(turn.source, TurnSource::Subagent { working: true, .. });
            if turn.is_running() && turn.parent() == Some(&id) && !outlives_parent {
                self.stop(child, Outcome::Interrupted.into());
            }
        }
    }

    /// Whether ends are waiting to be reported. While a root turn is being canceled, the ends of
    /// its sub-agents are held back until it has stopped too.
    pub fn has_stopped_turns(&self) -> bool {
        let is_canceling_root =
            |turn: &Turn| turn.parent().is_none() && turn.canceling && turn.is_running();
        self.stopping && !self.turns.iter().any(is_canceling_root)
    }

    /// The time after which new processes belong to the stopped turns.
    ///
    /// There is none while another turn runs a command, because the two cannot be told apart.
    pub fn commands_to_kill(&self) -> Option<SpawnTime> {
        let shared =
            |turn: &Turn| turn.is_running() && !turn.canceling && turn.transcript.runs_a_command();
        let stopped = self.turns.iter().filter(|turn| matches!(turn.stage, Stage::Stopping(_)));
        let since = stopped.filter_map(|turn| turn.kill_since).min();
        since.filter(|_| !self.turns.iter().any(shared))
    }

    /// Reports again the open questions, and the ends of the latest turn and its sub-agents.
    pub fn restate(&mut self) {
        self.questions.restate(&mut self.outbox);
        for turn in self.turns.range(self.latest(&self.session).unwrap_or(0)..).rev() {
            if let Some(result) = turn.result.clone() {
                self.outbox.push(Report::Ended { turn: turn.id().clone(), result });
            }
        }
    }

    /// Reports the end of each stopped turn, children first. `stderr` returns new stderr output.
    pub fn report_stopped(&mut self, stderr: impl Fn() -> String) {
        self.stopping = false;
        let forks_at_messages = self.profile.is_some_and(Profile::forks_at_messages);
        let context = self.context().to_owned();
        for turn in self.turns.iter_mut().rev() {
            let Stage::Stopping(result) = &turn.stage else { continue };
            let (id, mut result) = (turn.id().clone(), result.clone());
            let stderr = if turn.parent().is_none() { stderr() } else { String::new() };
            match &mut result.error {
                Some(error) if error.code == FailureCode::EmptyResponse => {
                    error.message = with_stderr(&error.message, &stderr);
                }
                _ if stderr.is_empty() => {}
                _ => {
                    let text = format!("the agent's stderr: {stderr}");
                    self.outbox.push(Report::Diagnostic { turn: Some(id.clone()), text });
                }
            }
            if let Some(message) = turn.transcript.closing_message()
                && forks_at_messages
                && turn.parent().is_none()
            {
                let point = ForkPoint::new(&context, message);
                self.outbox.push(Report::ForkPoint { turn: id.clone(), point });
            }
            turn.stage = Stage::Ended(result.outcome);
            turn.result = Some(result.clone());
            turn.transcript.end();
            self.outbox.push(Report::Ended { turn: id, result });
        }
        self.send_waiting_prompt();
    }
}

fn result_of(turn: &Turn, end: &Value) -> TurnResult {
    let reason = end["stopReason"].as_str();
    let mut result = match reason {
        Some("cancelled") => Outcome::Canceled.into(),
        Some("end_turn") if turn.failed => {
            let said = turn.transcript.last_text.trim();
            let message = if said.is_empty() { "the agent reported an error" } else { said };
            FailureCode::AgentError.because(message).into()
        }
        Some("end_turn") if turn.is_empty() && turn.parent().is_none() => {
            let error =
                FailureCode::EmptyResponse.because("the agent ended its turn with no output");
            TurnResult::from(Outcome::Completed).with_error(error)
        }
        Some("end_turn") => Outcome::Completed.into(),
        Some(other) => {
            FailureCode::AgentStopped.because(format!("the agent stopped early: {other}")).into()
        }
        None => {
            FailureCode::AgentError.because("the agent ended its turn with no stop reason").into()
        }
    };
    result.stop_reason = reason.map(str::to_owned);
    result
}

/// Converts an agent's error to a failure with `code`, whose message starts with `context`.
///
/// An error that asks for a login becomes `auth_required` instead.
pub fn failure(
    profile: Option<Profile>,
    error: &RpcError,
    code: FailureCode,
    context: &str,
) -> Failure {
    if !Profile::needs_login(profile, error) {
        return code.because(format!("{context}{error}"));
    }
    let hint = profile
        .and_then(Profile::login_hint)
        .unwrap_or("run `downbeat login` for it, or use the agent's own program");
    FailureCode::AuthRequired
        .because(format!("the agent is not logged in ({error}); to log in, {hint}"))
}
