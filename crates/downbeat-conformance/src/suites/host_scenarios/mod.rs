//! The further scenarios that need a host as well as a store.

mod cancels;
mod collaborations;
mod crashes;
mod worker;

use downbeat_domain::{FailureCode, Outcome, ToolKind, TurnKey};

pub use self::{cancels::*, collaborations::*, crashes::*, worker::*};
use crate::terms::{approval, asked, ended, said};
use crate::{Harness, Method};

const COMPLETED: Option<(Outcome, Option<FailureCode>)> = Some((Outcome::Completed, None));
const CANCELED: Option<(Outcome, Option<FailureCode>)> = Some((Outcome::Canceled, None));
const UNKNOWN: Option<(Outcome, Option<FailureCode>)> =
    Some((Outcome::Failed, Some(FailureCode::ExecutionStatusUnknown)));

/// A turn of the session `name` that waits for the approvals `requests`.
fn asking(harness: &Harness<'_>, name: &str, requests: &[&str]) -> TurnKey {
    let turn = harness.run(name, &format!("edit in {name}"));
    for request in requests {
        harness.report(&turn, asked(&turn, approval(request, ToolKind::Edit)));
    }
    turn
}

/// Has the agent give `answer`, and complete the turn.
fn finish(harness: &Harness<'_>, turn: &TurnKey, answer: &str) {
    harness.report(turn, said(turn, &format!("answer-{}", turn.id), answer));
    harness.report(turn, ended(turn, Outcome::Completed));
}

/// Steps at each whole second from `first` to `last`, and a millisecond before each but the first.
fn step_seconds(harness: &Harness<'_>, first: i64, last: i64) {
    harness.at(first * 1000).step();
    for second in first + 1..=last {
        harness.at(second * 1000 - 1).step();
        harness.at(second * 1000).step();
    }
}

/// When each call of `method` was made.
fn call_times(harness: &Harness<'_>, method: Method) -> Vec<i64> {
    harness.agents().calls(method).iter().map(|call| call.at.millis()).collect()
}
