//! Turns that an agent begins by itself, with no prompt.
//!
//! ACP marks neither their start nor their end. Claude Code and Codex tell both in their own ways.
//! For any other agent such a turn starts when it wants a permission, and ends once it has no
//! question and no tool call under way and has gone quiet.

use std::time::SystemTime;

use downbeat_domain::{FailureCode, Outcome, Report, TurnId, TurnRef, TurnResult, Usage};
use serde_json::Value;

use super::Conversation;
use super::turns::{Stage, TurnSource};
use crate::limits;

/// What is known of a turn that the agent began by itself.
#[derive(Default)]
pub struct AgentWork {
    /// Whether the agent said that it had begun, and so will say when it has ended.
    is_announced: bool,
    /// How it has gone so far, if the agent has said.
    result: Option<TurnResult>,
    tokens: Usage,
}

impl Conversation {
    /// The turn that a question from the agent's `session` belongs to, opened if there is none.
    ///
    /// There is none for an agent that is being canceled, or was and has had no prompt since.
    pub(super) fn turn_for_question(&mut self, session: &str) -> Option<usize> {
        // A sub-agent that is not followed as a child asks through the turn that it works for.
        let running = [session, &self.session].into_iter().find_map(|it| self.running(it));
        match running {
            Some(index) => Some(index).filter(|&index| !self.turns[index].canceling),
            None => self.open_unannounced_turn(),
        }
    }

    /// Opens or ends a turn of the agent's own, if `update` shows that one began or ended.
    pub(super) fn follow_own_work(&mut self, update: &Value) {
        let Some(profile) = self.profile else {
            let wants_a_tool =
                update["sessionUpdate"] == "tool_call" && update["status"] == "pending";
            if wants_a_tool && self.running(&self.session).is_none() {
                self.open_unannounced_turn();
            }
            return;
        };
        let Some(is_at_work) = profile.is_at_work_by(update) else { return };
        let was_at_work = std::mem::replace(&mut self.says_it_works, is_at_work);
        if !is_at_work {
            let has_failed = profile.signals_failure(update);
            let failure = FailureCode::AgentError.because("the agent reported an error");
            self.on_work_ended(if has_failed { failure.into() } else { Outcome::Completed.into() });
        } else if !was_at_work {
            self.on_work_started(String::new());
        }
    }

    /// Opens a turn for work that the agent did not announce, unless it was told to stop.
    fn open_unannounced_turn(&mut self) -> Option<usize> {
        let last = &self.turns[self.latest(&self.session)?];
        if last.canceling || last.stage == Stage::Ended(Outcome::Canceled) {
            return None;
        }
        self.open_agent_turn(String::new())
    }

    /// The agent says that it is at work. That opens a turn, unless one is running.
    pub(super) fn on_work_started(&mut self, reason: String) {
        let index = self.running(&self.session).or_else(|| self.open_agent_turn(reason));
        if let Some(TurnSource::Agent(work)) = index.map(|index| &mut self.turns[index].source) {
            work.is_announced = true;
        }
        self.stop_awaiting_waking();
    }

    /// The agent says how a stretch of its own work went, and what that used.
    pub(super) fn on_work_result(&mut self, result: TurnResult, tokens: &Usage) {
        let Some(turn) = self.running(&self.session).map(|index| &mut self.turns[index]) else {
            return;
        };
        let id = turn.id().clone();
        let TurnSource::Agent(work) = &mut turn.source else { return };
        let sum =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        work.tokens.input_tokens = sum(work.tokens.input_tokens, tokens.input_tokens);
        work.tokens.output_tokens = sum(work.tokens.output_tokens, tokens.output_tokens);
        work.result = Some(result);
        self.outbox.push(Report::Usage { turn: id, usage: work.tokens.clone() });
    }

    /// The agent says that it is idle. That ends a turn which it announced.
    ///
    /// `otherwise` is the result if it has given none.
    pub(super) fn on_work_ended(&mut self, otherwise: TurnResult) {
        let Some(index) = self.running(&self.session) else { return };
        let turn = &self.turns[index];
        let TurnSource::Agent(work @ AgentWork { is_announced: true, .. }) = &turn.source else {
            return;
        };
        let result = match &work.result {
            Some(result) if result.outcome == Outcome::Completed => result.clone(),
            _ if turn.canceling => Outcome::Canceled.into(),
            result => result.clone().unwrap_or(otherwise),
        };
        self.stop(index, result);
    }

    /// The agent has written nothing since the last call. In the end that stops unannounced work.
    pub fn on_silence(&mut self) {
        self.silences = self.silences.saturating_add(1);
        if self.silences >= limits::SILENCES_TO_WAKE {
            self.stop_awaiting_waking();
        }
        let Some(index) = self.running(&self.session) else { return };
        let turn = &self.turns[index];
        if !matches!(turn.source, TurnSource::Agent(AgentWork { is_announced: false, .. })) {
            return;
        }
        let is_busy = self.questions.has_pending() || turn.transcript.has_a_call_under_way();
        if is_busy && !turn.canceling {
            self.silences = 0;
        } else if self.silences >= limits::SILENCES_TO_END {
            let outcome = if turn.canceling { Outcome::Canceled } else { Outcome::Completed };
            let mut result = TurnResult::from(outcome);
            result.stop_reason = Some("went_quiet".to_owned());
            self.stop(index, result);
        }
    }

    /// Reports whether the agent has work in the background, if that has changed.
    ///
    /// The end of that work is about to wake an idle agent, so it still counts until then.
    pub(super) fn on_background_work(&mut self, is_running: bool) {
        self.awaits_waking =
            self.has_background_work && !is_running && self.running(&self.session).is_none();
        if !self.awaits_waking {
            self.report_background_work(is_running);
        }
    }

    fn stop_awaiting_waking(&mut self) {
        if std::mem::take(&mut self.awaits_waking) {
            self.report_background_work(false);
        }
    }

    fn report_background_work(&mut self, is_running: bool) {
        if std::mem::replace(&mut self.has_background_work, is_running) != is_running {
            self.outbox.push(Report::BackgroundWork { is_running });
        }
    }

    /// There is none before the first prompt, which names the host's session.
    fn open_agent_turn(&mut self, reason: String) -> Option<usize> {
        let last = self.turns[self.latest(&self.session)?].id();
        // The time keeps it apart from the turns of other hosts' sessions with the same ids.
        let unique = format!("{} {:?}", self.outbox.last(), SystemTime::now());
        let id = TurnId::derived(["agent", last.turn.as_str(), &unique]);
        let turn = TurnRef { session: last.session.clone(), turn: id };
        self.outbox.push(Report::AgentTurnStarted { turn: turn.clone(), reason });
        self.open_root(turn, TurnSource::Agent(AgentWork::default()));
        Some(self.turns.len() - 1)
    }
}
