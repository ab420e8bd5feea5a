//! What one keeper knows about its agent.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_domain::{
    AgentInfo, CancelVerdict, Disposition, NumberedReport, Outcome, Report, RequestId, RuntimeId,
    Timestamp, TurnRef,
};
use downbeat_ports::{AnswerReply, Launch};

/// How far the agent has got with a turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Running,
    Ended(Outcome),
    /// It was canceled before its prompt came.
    CanceledEarly,
}

pub(super) struct Keeper {
    pub(super) id: RuntimeId,
    pub(super) launch: Launch,
    pub(super) info: AgentInfo,
    pub(super) is_alive: bool,
    pub(super) is_released: bool,
    pub(super) last_report: u64,
    pub(super) acknowledged: u64,
    /// Every report, acknowledged or not, so that any can be replayed.
    pub(super) spool: Vec<NumberedReport>,
    pub(super) turns: BTreeMap<TurnRef, Progress>,
    pub(super) waiting: BTreeSet<(TurnRef, RequestId)>,
    pub(super) replies: BTreeMap<(TurnRef, RequestId), AnswerReply>,
}

impl Keeper {
    pub(super) fn new(id: RuntimeId, launch: Launch, info: AgentInfo) -> Self {
        Self {
            id,
            launch,
            info,
            is_alive: true,
            is_released: false,
            last_report: 0,
            acknowledged: 0,
            spool: Vec::new(),
            turns: BTreeMap::new(),
            waiting: BTreeSet::new(),
            replies: BTreeMap::new(),
        }
    }

    pub(super) fn report(&mut self, at: Timestamp, report: Report) -> u64 {
        match &report {
            Report::Phase { turn, .. } => self.begin(turn),
            Report::ChildStarted(native) => self.begin(&native.child),
            Report::Ended { turn, result } => {
                self.turns.insert(turn.clone(), Progress::Ended(result.outcome));
                self.waiting.retain(|(asking, _)| asking != turn);
            }
            Report::Asked { turn, request } => {
                self.waiting.insert((turn.clone(), request.request.clone()));
            }
            Report::Withdrawn { turn, request } => {
                self.waiting.remove(&(turn.clone(), request.clone()));
            }
            Report::Exited { .. } => self.is_alive = false,
            _ => {}
        }
        self.last_report += 1;
        self.spool.push(NumberedReport::new(self.last_report, at, report));
        self.last_report
    }

    pub(super) fn begin(&mut self, turn: &TurnRef) {
        self.turns.entry(turn.clone()).or_insert(Progress::Running);
    }

    /// What became of a request: `None` while it waits.
    pub(super) fn reply_to(&self, request: &(TurnRef, RequestId)) -> Option<AnswerReply> {
        let gone = || (!self.waiting.contains(request)).then(|| Disposition::Superseded.into());
        self.replies.get(request).cloned().or_else(gone)
    }

    /// Stops `turns`, as an obedient agent does.
    pub(super) fn cancel(&mut self, now: Timestamp, turns: &[TurnRef]) -> CancelVerdict {
        let mut stopped = Vec::new();
        for turn in turns {
            match *self.turns.entry(turn.clone()).or_insert(Progress::CanceledEarly) {
                Progress::Running => {
                    let result = Outcome::Canceled.into();
                    self.report(now, Report::Ended { turn: turn.clone(), result });
                }
                Progress::CanceledEarly | Progress::Ended(Outcome::Canceled) => {}
                Progress::Ended(_) => continue,
            }
            stopped.push(turn.clone());
        }
        if stopped.is_empty() {
            CancelVerdict::TargetAbsent
        } else {
            CancelVerdict::Confirmed(stopped)
        }
    }
}
