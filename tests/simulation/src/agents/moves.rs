//! What an agent does by itself.

use std::time::Duration;

use downbeat_domain::{
    AgentOption, Disposition, FailureCode, InteractionKind, InteractionRequest, MessageId,
    MessageKind, MessageUpdate, NativeChild, Outcome, Report, RequestId, Role, SessionId,
    SessionKey, Timestamp, ToolCall, ToolKind, TurnId, Usage,
};
use serde_json::json;

use super::keeper::Question;
use super::{End, Job, Keeper, OnCancel};
use crate::random::Random;

enum Move {
    Say,
    UseTool,
    Spend,
    Ask,
    Withdraw,
    Spawn,
    Clear,
    SendNoise,
    ChangeEffort,
    End(Outcome),
}

impl Keeper {
    /// The jobs that can go on without an answer.
    pub fn unblocked(&self) -> impl Iterator<Item = usize> {
        let can_go_on = |job: &Job| job.waiting().next().is_none() || self.obeys_cancel(job);
        (0..self.jobs.len()).filter(move |&j| self.has_begun(j) && can_go_on(&self.jobs[j]))
    }

    /// Ends a job, as an agent does that has no more to add.
    pub fn finish(&mut self, job: usize, now: Timestamp) {
        let outcome =
            if self.obeys_cancel(&self.jobs[job]) { Outcome::Canceled } else { Outcome::Completed };
        self.end(job, End::Reported(outcome), now);
    }

    /// Makes one move in one of its jobs. An idle agent may add late output to its last, or wake.
    pub fn make_move(&mut self, now: Timestamp, random: &mut Random) {
        let is_free = self.jobs.iter().all(|job| job.parent.is_some() || !job.is_running());
        if is_free && !self.jobs.is_empty() && random.chance(120) {
            return self.wake(now);
        }
        let running = (0..self.jobs.len()).filter(|&job| self.has_begun(job));
        let Some(job) = random.pick(running) else {
            if !self.jobs.is_empty() && random.chance(50) {
                self.say(self.jobs.len() - 1, now);
            }
            return;
        };
        let waits = u32::from(self.jobs[job].waiting().next().is_some());
        let obeys_cancel = u32::from(self.obeys_cancel(&self.jobs[job]));
        let next = random.weighted([
            (30, Move::Say),
            (4, Move::UseTool),
            (14, Move::Spend),
            (16 - 12 * waits, Move::Ask),
            (4 * waits, Move::Withdraw),
            (8, Move::Spawn),
            (2 * u32::from(self.jobs[job].prompt.is_some()), Move::Clear),
            (1, Move::SendNoise),
            (2 * u32::from(self.jobs[job].prompt.is_some()), Move::ChangeEffort),
            (22 - 20 * waits, Move::End(Outcome::Completed)),
            (3, Move::End(Outcome::Failed)),
            (1 + 60 * obeys_cancel, Move::End(Outcome::Canceled)),
        ]);
        match next.expect("there are weights") {
            Move::Say => self.say(job, now),
            Move::UseTool => self.use_tool(job, now),
            Move::Spend => self.spend(job, now),
            Move::Ask => {
                self.ask(job, random.one_of([ToolKind::Read, ToolKind::Edit, ToolKind::Other]), now)
            }
            Move::Withdraw => self.withdraw(job, now),
            Move::Spawn => self.spawn(job, now),
            Move::Clear => self.clear(job, now),
            Move::SendNoise => self.report(now, Report::Unreadable { reason: "noise".to_owned() }),
            Move::ChangeEffort => self.change_effort(job, now),
            Move::End(outcome) => self.end(job, End::Reported(outcome), now),
        }
    }

    /// Only a job that completes leaves its sub-agents running.
    pub(super) fn end(&mut self, job: usize, end: End, now: Timestamp) {
        if !self.jobs[job].is_running() {
            return;
        }
        if end != End::Reported(Outcome::Completed) {
            self.cut_off_below(job);
        }
        self.close(job, end);
        if let End::Reported(outcome) = end {
            let turn = self.jobs[job].turn.to_ref();
            self.report(now, Report::Ended { turn, result: outcome.into() });
        }
    }

    /// Ends the job of its prompt at a usage limit, if it is at work on one.
    pub fn meet_limit(&mut self, now: Timestamp, random: &mut Random) {
        let is_prompted = |&job: &usize| self.has_begun(job) && self.jobs[job].prompt.is_some();
        let Some(job) = (0..self.jobs.len()).find(is_prompted) else { return };
        let wait = Duration::from_millis(random.within(1..=20_000).into());
        let resets_at = random.chance(800).then(|| now + wait);
        self.cut_off_below(job);
        self.close(job, End::Reported(Outcome::Failed));
        self.jobs[job].resets_at = resets_at;
        let failure = FailureCode::AgentError.because("refused").at_usage_limit(resets_at);
        self.report(
            now,
            Report::Ended { turn: self.jobs[job].turn.to_ref(), result: failure.into() },
        );
    }

    /// Whether a job is running, and is not a prompt that waits for the agent's own work to end.
    fn has_begun(&self, job: usize) -> bool {
        let is_busy = || self.jobs.iter().any(|it| it.is_the_agents_own() && it.is_running());
        self.jobs[job].is_running() && (self.jobs[job].prompt.is_none() || !is_busy())
    }

    fn wake(&mut self, now: Timestamp) {
        let turn = self.session.turn(&TurnId::labeled("own", self.word()));
        self.report(now, Report::AgentTurnStarted { turn: turn.to_ref(), reason: String::new() });
        self.jobs.push(Job::new(turn, None, None));
    }

    fn clear(&mut self, job: usize, now: Timestamp) {
        let context = format!("context-{}", self.word());
        self.cleared.push(std::mem::replace(&mut self.info.context, context.clone()));
        let turn = self.jobs[job].turn.to_ref();
        self.report(now, Report::ConversationChanged { turn, context, is_cleared: true });
    }

    fn cut_off_below(&mut self, job: usize) {
        for child in job..self.jobs.len() {
            if self.jobs[child].parent == Some(job) {
                self.cut_off_below(child);
                self.close(child, End::CutOff);
            }
        }
    }

    fn close(&mut self, job: usize, end: End) {
        self.jobs[job].end.get_or_insert(end);
        for question in &mut self.jobs[job].questions {
            question.reply.get_or_insert(Disposition::Superseded.into());
        }
    }

    fn obeys_cancel(&self, job: &Job) -> bool {
        job.is_asked_to_stop && !matches!(self.on_cancel, OnCancel::Ignores | OnCancel::ReportsLate)
    }

    /// A word that no other report has.
    fn word(&self) -> String {
        format!("{}.{}", self.serial, self.last_report() + 1)
    }

    fn say(&mut self, job: usize, now: Timestamp) {
        let (text, turn) = (format!("{} ", self.word()), self.jobs[job].turn.to_ref());
        self.jobs[job].output.push_str(&text);
        let id = MessageId::labeled("text", &turn.turn);
        let update = MessageUpdate::new(id, Role::Assistant, MessageKind::Text).appending(text);
        self.report(now, Report::Message { turn, update });
    }

    /// Reports a job's totals, which grow with what it has said.
    fn spend(&mut self, job: usize, now: Timestamp) {
        let units = self.jobs[job].output.split(' ').count() as u32;
        let mut usage = Usage::default();
        usage.cost = Some(3.0 * f64::from(units));
        usage.output_tokens = Some(units.into());
        self.report(now, Report::Usage { turn: self.jobs[job].turn.to_ref(), usage });
    }

    fn change_effort(&mut self, job: usize, now: Timestamp) {
        let value = self.word();
        self.effort = Some(value.clone());
        self.jobs[job].effort = Some(value.clone());
        self.report(now, Report::OptionChanged { id: AgentOption::EFFORT.to_owned(), value });
    }

    fn use_tool(&mut self, job: usize, now: Timestamp) {
        let id = MessageId::labeled("tool", self.word());
        let update = MessageUpdate::new(id, Role::Assistant, MessageKind::ToolCall);
        self.report(now, Report::Message { turn: self.jobs[job].turn.to_ref(), update });
    }

    /// Asks to use a tool of this `kind`, or for `Other` sends a form with a secret field.
    fn ask(&mut self, job: usize, kind: ToolKind, now: Timestamp) {
        let id = RequestId::labeled("ask", self.jobs[job].questions.len());
        let mut tool = ToolCall::default();
        tool.kind = Some(kind);
        let mut request =
            InteractionRequest::new(id.clone(), InteractionKind::Approval, "Use a tool");
        request.tool = Some(Box::new(tool));
        if kind == ToolKind::Other {
            request.kind = InteractionKind::Question;
            request.schema = Some(json!({ "properties": { "token": { "writeOnly": true } } }));
        }
        self.jobs[job].questions.push(Question { request: id, answer: None, reply: None });
        self.report(now, Report::Asked { turn: self.jobs[job].turn.to_ref(), request });
    }

    fn withdraw(&mut self, job: usize, now: Timestamp) {
        let turn = self.jobs[job].turn.to_ref();
        let question = self.jobs[job].questions.iter_mut().find(|asked| asked.reply.is_none());
        let question = question.expect("the job waits");
        question.reply = Some(Disposition::Superseded.into());
        let request = question.request.clone();
        self.report(now, Report::Withdrawn { turn, request });
    }

    fn spawn(&mut self, job: usize, now: Timestamp) {
        let session = SessionId::labeled("sub", self.word());
        let turn =
            SessionKey::new(&self.session.workspace, &session).turn(&TurnId::labeled("t", 1));
        let child = NativeChild::new(self.jobs[job].turn.to_ref(), turn.to_ref(), "spawn");
        self.jobs.push(Job::new(turn, Some(job), None));
        self.report(now, Report::ChildStarted(child));
    }
}
