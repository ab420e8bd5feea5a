//! One keeper, which does what the runtime port requires and no more.

use std::collections::BTreeMap;

use downbeat_domain::{
    AgentInfo, AgentOption, Answer, CancelVerdict, Disposition, Failure, FailureCode,
    NumberedReport, OperationId, Outcome, Report, RequestId, RuntimeId, SessionKey, SteerOutcome,
    Timestamp, TurnKey, TurnRef,
};
use downbeat_ports::{
    AnswerCall, AnswerReply, CancelReply, Environment, Output, PromptCall, RuntimeError,
    RuntimeResult,
};

use crate::ports::Call;
use crate::random::Random;

/// What an agent does when it is asked to stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnCancel {
    /// It has stopped by the time of the reply.
    StopsAtOnce,
    /// It stops some time later, unless it finishes first.
    StopsLater,
    /// It carries on.
    Ignores,
    /// Its runtime refuses the call.
    Refuses,
    /// Its runtime has lost track of it.
    LosesState,
    /// Its runtime no longer lists the turn, whose end it has yet to report.
    ReportsLate,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    /// The agent reported this outcome.
    Reported(Outcome),
    /// It stopped with no report.
    CutOff,
}

/// A turn as its agent knows it.
#[derive(Debug, Clone)]
pub struct Job {
    pub turn: TurnKey,
    /// For a sub-agent, the index of the job that started it. Otherwise it has a prompt, or
    /// the agent began it by itself.
    pub parent: Option<usize>,
    pub prompt: Option<String>,
    pub output: String,
    /// The messages that steered it.
    pub messages: Vec<String>,
    /// The effort that its prompt asked for, that it inherited, or that the agent chose in it.
    pub effort: Option<String>,
    pub questions: Vec<Question>,
    pub is_asked_to_stop: bool,
    pub end: Option<End>,
    /// When the usage limit resets that ended it, if it said.
    pub resets_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub request: RequestId,
    pub answer: Option<Answer>,
    /// None while the agent waits.
    pub reply: Option<AnswerReply>,
}

#[derive(Clone)]
pub struct Keeper {
    pub id: RuntimeId,
    pub session: SessionKey,
    /// The name of its agent.
    pub agent: String,
    /// Its index among the keepers, oldest first.
    pub serial: usize,
    pub info: AgentInfo,
    /// Its one option. It forgets that unless it is given it before each prompt.
    pub effort: Option<String>,
    /// The conversations that its agent has cleared.
    pub cleared: Vec<String>,
    pub on_cancel: OnCancel,
    pub refusal: Option<Failure>,
    pub is_alive: bool,
    pub is_frozen: bool,
    pub is_released: bool,
    pub jobs: Vec<Job>,
    /// Every report, acknowledged or not.
    pub spool: Vec<NumberedReport>,
    /// What became of each message for a running turn.
    pub steered: BTreeMap<OperationId, SteerOutcome>,
    /// The receipts of the secrets that it holds.
    pub receipts: Vec<String>,
    acknowledged: u64,
    /// Turns that were canceled before their prompt came.
    canceled_early: Vec<TurnRef>,
}

impl Job {
    pub(super) fn new(turn: TurnKey, parent: Option<usize>, prompt: Option<String>) -> Self {
        let (output, questions, is_asked_to_stop, end) = Default::default();
        Self {
            turn,
            parent,
            prompt,
            output,
            effort: None,
            messages: Vec::new(),
            questions,
            is_asked_to_stop,
            end,
            resets_at: None,
        }
    }

    pub fn is_the_agents_own(&self) -> bool {
        self.parent.is_none() && self.prompt.is_none()
    }

    /// The record may have the agent's own work in a child session.
    pub fn is(&self, turn: &TurnRef) -> bool {
        self.turn.id == turn.turn
            && (self.is_the_agents_own() || self.turn.session.id == turn.session)
    }

    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Question> {
        self.questions.iter().filter(|question| question.reply.is_none())
    }
}

impl Keeper {
    pub(super) fn new(id: RuntimeId, session: SessionKey, serial: usize) -> Self {
        Self {
            id,
            session,
            agent: String::new(),
            serial,
            info: AgentInfo::default(),
            effort: None,
            cleared: Vec::new(),
            on_cancel: OnCancel::StopsAtOnce,
            refusal: None,
            is_alive: true,
            is_frozen: false,
            is_released: false,
            jobs: Vec::new(),
            spool: Vec::new(),
            steered: BTreeMap::new(),
            receipts: Vec::new(),
            acknowledged: 0,
            canceled_early: Vec::new(),
        }
    }

    pub fn last_report(&self) -> u64 {
        self.spool.len() as u64
    }

    /// Whether the agent would get `call` as a new prompt.
    pub fn would_take(&self, call: &PromptCall) -> bool {
        self.is_alive
            && self.find(&call.turn).is_none()
            && !self.canceled_early.contains(&call.turn)
    }

    /// The agent dies, and its keeper says so.
    pub fn exit(&mut self, now: Timestamp) {
        self.report(now, Report::Exited { cause: FailureCode::AgentExited.because("it died") });
        self.die();
    }

    /// The keeper dies, and its agent with it. The spool is left.
    pub fn die(&mut self) {
        self.is_alive = false;
        self.jobs.iter_mut().for_each(|job| job.end = job.end.or(Some(End::CutOff)));
    }

    pub(super) fn report(&mut self, now: Timestamp, report: Report) {
        self.spool.push(NumberedReport::new(self.last_report() + 1, now, report));
    }

    pub(super) fn serve(
        &mut self,
        call: &Call,
        now: Timestamp,
        random: &mut Random,
    ) -> RuntimeResult<Output> {
        Ok(match call {
            Call::IsAlive => Box::new(self.is_alive),
            &Call::Reports(after) if after < self.last_report() => {
                let unsent = self.spool.iter().skip(after.max(self.acknowledged) as usize);
                Box::new(unsent.take(random.one_of([1, 2, 100])).cloned().collect::<Vec<_>>())
            }
            Call::Release => {
                self.die();
                self.is_released = true;
                Box::new(())
            }
            Call::Start(_) if !self.is_alive => {
                return Err(self.refusal.clone().map_or(RuntimeError::Gone, RuntimeError::Refused));
            }
            _ if !self.is_alive => return Err(RuntimeError::Gone),
            Call::Reports(_) => Box::new(Vec::<NumberedReport>::new()),
            Call::Start(_) => Box::new(self.info.clone()),
            Call::Environment => Box::new(Some(Environment::default())),
            Call::Configure(settings) => {
                let mut wanted = [&settings.options, &settings.kept_options].into_iter();
                self.effort = wanted.find_map(|it| it.get(AgentOption::EFFORT)).cloned();
                Box::new(())
            }
            Call::Prompt(call) => Box::new(self.prompt(call)?),
            Call::HasPrompt(turn) => Box::new(self.find(turn).is_some()),
            Call::Answer(call) => Box::new(self.answer(call)),
            Call::AnswerStatus(turn, request) => Box::new(match self.question(turn, request) {
                Some(question) => question.reply.clone(),
                None => Some(Disposition::Superseded.into()),
            }),
            Call::HoldSecrets(call) => Box::new(self.hold_secrets(call)),
            Call::Steer(call) => Box::new(self.steer(call, now, random)),
            Call::Cancel(turns) => {
                Box::new(CancelReply::new(self.cancel(turns, now)?, self.last_report()))
            }
            Call::Stop => {
                self.exit(now);
                Box::new(self.last_report())
            }
            &Call::Acknowledge(number) => {
                self.acknowledged = self.acknowledged.max(number);
                Box::new(())
            }
        })
    }

    fn find(&self, turn: &TurnRef) -> Option<usize> {
        self.jobs.iter().position(|job| job.is(turn))
    }

    fn question(&mut self, turn: &TurnRef, request: &RequestId) -> Option<&mut Question> {
        let job = self.find(turn)?;
        self.jobs[job].questions.iter_mut().find(|question| &question.request == request)
    }

    fn prompt(&mut self, call: &PromptCall) -> RuntimeResult<()> {
        if self.would_take(call) {
            let turn = call.turn.key(&self.session.workspace);
            let job = Job::new(turn, None, Some(call.content.text.clone()));
            self.jobs.push(Job { effort: self.effort.clone(), ..job });
        }
        let refusal =
            || RuntimeError::Refused(FailureCode::PromptRefused.because("it is canceled"));
        self.find(&call.turn).map(drop).ok_or_else(refusal)
    }

    fn answer(&mut self, call: &AnswerCall) -> AnswerReply {
        let Some(question) = self.question(&call.turn, &call.request) else {
            return Disposition::Superseded.into();
        };
        if question.reply.is_none() {
            question.answer = Some(call.answer.clone());
        }
        question.reply.get_or_insert(Disposition::Answered.into()).clone()
    }

    fn cancel(&mut self, turns: &[TurnRef], now: Timestamp) -> RuntimeResult<CancelVerdict> {
        match self.on_cancel {
            OnCancel::Refuses => {
                return Err(RuntimeError::Refused(FailureCode::Unsupported.because("it cannot")));
            }
            OnCancel::LosesState => return Ok(CancelVerdict::StateLost),
            OnCancel::StopsAtOnce
            | OnCancel::StopsLater
            | OnCancel::Ignores
            | OnCancel::ReportsLate => {}
        }
        let (mut stopped, mut is_running) = (Vec::new(), false);
        for turn in turns {
            let Some(job) = self.find(turn) else {
                self.canceled_early.push(turn.clone());
                stopped.push(turn.clone());
                continue;
            };
            let was_asked = std::mem::replace(&mut self.jobs[job].is_asked_to_stop, true);
            if self.on_cancel == OnCancel::StopsAtOnce {
                self.end(job, End::Reported(Outcome::Canceled), now);
            }
            match self.jobs[job].end {
                None if was_asked && self.on_cancel == OnCancel::ReportsLate => {}
                None => is_running = true,
                Some(End::Reported(Outcome::Canceled)) => stopped.push(turn.clone()),
                Some(_) => {}
            }
        }
        Ok(match (is_running, stopped.is_empty()) {
            (true, _) => CancelVerdict::DeliveryUnconfirmed,
            (false, true) => CancelVerdict::TargetAbsent,
            // A confirmation would also cover the turns that it leaves out.
            (false, false) if self.on_cancel == OnCancel::ReportsLate => {
                CancelVerdict::DeliveryUnconfirmed
            }
            (false, false) => CancelVerdict::Confirmed(stopped),
        })
    }
}
