//! The further scenarios that need a host as well as a store.

mod cancels;
mod collaborations;
mod crashes;
mod worker;

use downbeat_domain::{FailureCode, Outcome, ToolKind, TurnKey};

pub use self::{cancels::*, collaborations::*, crashes::*, worker::*};
use crate::terms::{approval, asked, ended, said};
use crate::{Method, Stage};

const COMPLETED: Option<(Outcome, Option<FailureCode>)> = Some((Outcome::Completed, None));
const CANCELED: Option<(Outcome, Option<FailureCode>)> = Some((Outcome::Canceled, None));
const UNKNOWN: Option<(Outcome, Option<FailureCode>)> =
    Some((Outcome::Failed, Some(FailureCode::ExecutionStatusUnknown)));

/// A turn of the session `name` that waits for the approvals `requests`.
fn asking(stage: &Stage<'_>, name: &str, requests: &[&str]) -> TurnKey {
    let turn = stage.run(name, &format!("edit in {name}"));
    for request in requests {
        stage.report(&turn, asked(&turn, approval(request, ToolKind::Edit)));
    }
    turn
}

/// Has the agent give `answer`, and complete the turn.
fn finish(stage: &Stage<'_>, turn: &TurnKey, answer: &str) {
    stage.report(turn, said(turn, &format!("answer-{}", turn.id), answer));
    stage.report(turn, ended(turn, Outcome::Completed));
}

/// Steps at each whole second from `first` to `last`, and a millisecond before each but the first.
fn step_seconds(stage: &Stage<'_>, first: i64, last: i64) {
    stage.at(first * 1000).step();
    for second in first + 1..=last {
        stage.at(second * 1000 - 1).step();
        stage.at(second * 1000).step();
    }
}

/// When each call of `method` was made.
fn call_times(stage: &Stage<'_>, method: Method) -> Vec<i64> {
    stage.agents().calls(method).iter().map(|call| call.at.millis()).collect()
}
